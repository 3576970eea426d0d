package text

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineStrings(t kernel.Table) {
	const lengths = "length char_length character_length"
	t.Define(lengths, kernel.Total1(Length), "text")
	t.Define(lengths, kernel.Total1(func(s string) int64 { return Length(unpadded(s)) }), "bpchar")
	t.Define("octet_length", kernel.Total1(func(s string) int64 { return int64(len(s)) }), "text", "bpchar")
	t.Define("bit_length", kernel.Total1(func(s string) int64 { return int64(len(s)) * 8 }), "text")
	t.Define("|| textcat", kernel.Total2(func(a, b string) string { return a + b }), "text,text")
	t.Define("^@ starts_with", kernel.Total2(strings.HasPrefix), "text,text")
	t.Define("strpos position", kernel.Total2(position), "text,text")
	t.Define("repeat", kernel.Of2(repeat), "text,int4")
	t.Define("replace", kernel.Of3(replace), "text,text,text")
	t.Define("reverse", kernel.Total1(reverse), "text")
	t.Define("translate", kernel.Total3(translate), "text,text,text")
	t.Define("split_part", kernel.Of3(splitPart), "text,text,int4")
	t.Define("string_to_array string_to_table", kernel.Lenient(split), "text,text", "text,text,text")
	for name, trim := range map[string]func(s, set string) string{"btrim": strings.Trim, "ltrim": strings.TrimLeft, "rtrim": strings.TrimRight} {
		t.Define(name, kernel.Total2(trim), "text,text")
		t.Define(name, kernel.Total1(func(s string) string { return trim(s, " ") }), "text")
	}
	for name, before := range map[string]bool{"lpad": true, "rpad": false} {
		t.Define(name, kernel.Strict(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
			return pad(args[0].(string), args[1].(int64), kernel.Optional(args, 2, " "), before)
		}), "text,int4", "text,int4,text")
	}
	for name, signs := range map[string][2]int{"~<~": {-1, -1}, "~<=~": {-1, 0}, "~>=~": {0, 1}, "~>~": {1, 1}} {
		holds := func(a, b string) bool { return slices.Contains(signs[:], strings.Compare(a, b)) }
		t.Define(name, kernel.Total2(holds), "text,text")
		t.Define(name, kernel.Total2(func(a, b string) bool { return holds(unpadded(a), unpadded(b)) }), "bpchar,bpchar")
	}
}

// Length counts the characters of s.
func Length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// Offset is the number of bytes in the first n characters of s.
func Offset(s string, n int64) int {
	for i := range s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(s)
}

func unpadded(s string) string { return strings.TrimRight(s, " ") }

func position(s, part string) int64 {
	if i := strings.Index(s, part); i >= 0 {
		return Length(s[:i]) + 1
	}
	return 0
}

func repeat(s string, count int64) (string, error) {
	if int64(len(s))*count > maxBytes {
		return "", errTooLarge
	}
	return strings.Repeat(s, int(max(count, 0))), nil
}

func replace(s, from, to string) (string, error) {
	if from == "" {
		return s, nil
	}
	if len(s)*len(to) > maxBytes && len(s)+strings.Count(s, from)*(len(to)-len(from)) > maxBytes {
		return "", errTooLarge
	}
	return strings.ReplaceAll(s, from, to), nil
}

func reverse(s string) string {
	characters := []rune(s)
	slices.Reverse(characters)
	return string(characters)
}

func translate(s, from, to string) string {
	return strings.Map(func(r rune) rune {
		i := strings.IndexRune(from, r)
		if i < 0 {
			return r
		}
		if replacement, size := utf8.DecodeRuneInString(to[Offset(to, Length(from[:i])):]); size > 0 {
			return replacement
		}
		return -1
	}, s)
}

func pad(s string, length int64, fill string, before bool) (string, error) {
	missing := length - Length(s)
	if missing <= 0 || fill == "" {
		return s[:Offset(s, length)], nil
	}
	if length*utf8.UTFMax > maxBytes {
		return "", errTooLarge
	}
	filling := strings.Repeat(fill, int(missing/Length(fill))) + fill[:Offset(fill, missing%Length(fill))]
	if before {
		return filling + s, nil
	}
	return s + filling, nil
}

func splitPart(s, delimiter string, n int64) (string, error) {
	if n == 0 {
		return "", invalidParameter("field position must not be zero")
	}
	if delimiter == "" {
		delimiter = "\x00" // in no text
	}
	if n < 0 {
		n += int64(strings.Count(s, delimiter)) + 2
	}
	for part := range strings.SplitSeq(s, delimiter) {
		if n--; n == 0 {
			return part, nil
		}
	}
	return "", nil
}

func split(_ *kernel.Site, args []types.Value) (types.Value, error) {
	s, ok := args[0].(string)
	if !ok {
		return nil, nil
	}
	parts := []types.Value{}
	if s == "" {
		return parts, nil
	}
	// A NULL delimiter splits between characters, and an empty one nowhere.
	delimiter, given := args[1].(string)
	if given && delimiter == "" {
		delimiter = "\x00"
	}
	for part := range strings.SplitSeq(s, delimiter) {
		if len(args) > 2 && args[2] == part {
			parts = append(parts, nil)
		} else {
			parts = append(parts, part)
		}
	}
	return parts, nil
}
