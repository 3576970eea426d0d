package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	"golang.org/x/text/unicode/norm"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineUnicode(t kernel.Table) {
	t.Define("lower", kernel.Total1(strings.ToLower), "text")
	t.Define("upper", kernel.Total1(strings.ToUpper), "text")
	t.Define("initcap", kernel.Total1(initcap), "text")
	t.Define("ascii", kernel.Total1(func(s string) int64 {
		first, size := utf8.DecodeRuneInString(s)
		return int64(first) * int64(min(size, 1))
	}), "text")
	t.Define("chr", kernel.Of1(chr), "int4")
	t.Define("unistr", kernel.Of1(unistr), "text")
	t.Define("normalize", kernel.Of2(normalize), "text,text")
	t.Define("is_normalized", kernel.Of2(func(s, form string) (bool, error) {
		normal, err := normalize(s, form)
		return normal == s, err
	}), "text,text")
}

// IsAlphanumeric is the locale's class alnum.
func IsAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Nd, unicode.Nl, unicode.Other_Alphabetic)
}

func initcap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		convert := unicode.ToUpper
		if inWord {
			convert = unicode.ToLower
		}
		inWord = IsAlphanumeric(r)
		return convert(r)
	}, s)
}

func chr(code int64) (string, error) {
	switch {
	case code < 0:
		return "", invalidParameter("character number must be positive")
	case code == 0:
		return "", types.Errorf(pgerrcode.ProgramLimitExceeded, "null character not permitted")
	case !utf8.ValidRune(rune(code)):
		return "", types.Errorf(pgerrcode.ProgramLimitExceeded, "requested character not valid for encoding: %d", code)
	}
	return string(rune(code)), nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func normalize(s, name string) (string, error) {
	form, ok := normalForms[strings.ToUpper(name)]
	if !ok {
		return "", invalidParameter("invalid normalization form: %s", name)
	}
	// The library breaks long runs of combining marks with a joiner, and PostgreSQL does not.
	normal := form.String(s)
	if strings.Count(normal, norm.GraphemeJoiner) != strings.Count(s, norm.GraphemeJoiner) {
		return "", types.Unsupported("normalizing more than 30 combining marks in a row")
	}
	return normal, nil
}

var errSurrogatePair = types.Errorf(pgerrcode.SyntaxError, "invalid Unicode surrogate pair")

func unistr(s string) (string, error) {
	var out strings.Builder
	var high rune // the first half of a surrogate pair
	for s != "" {
		r, size, err := nextEscaped(s)
		if err != nil {
			return "", err
		}
		s = s[size:]
		switch isLow := r >= 0xDC00 && r <= 0xDFFF; {
		case isLow != (high != 0):
			return "", errSurrogatePair
		case isLow:
			out.WriteRune(utf16.DecodeRune(high, r))
			high = 0
		case utf16.IsSurrogate(r):
			high = r
		default:
			out.WriteRune(r)
		}
	}
	if high != 0 {
		return "", errSurrogatePair
	}
	return out.String(), nil
}

func nextEscaped(s string) (r rune, size int, err error) {
	if s[0] != '\\' {
		r, size = utf8.DecodeRuneInString(s)
		return r, size, nil
	}
	if strings.HasPrefix(s, `\\`) {
		return '\\', 2, nil
	}
	for prefix, digits := range map[string]int{`\`: 4, `\u`: 4, `\+`: 6, `\U`: 8} {
		rest, ok := strings.CutPrefix(s, prefix)
		if code, err := strconv.ParseUint(rest[:min(digits, len(rest))], 16, 32); ok && len(rest) >= digits && err == nil {
			if code == 0 || code > unicode.MaxRune {
				return 0, 0, invalidParameter("invalid Unicode code point: %04X", code)
			}
			return rune(code), len(prefix) + digits, nil
		}
	}
	return 0, 0, types.Errorf(pgerrcode.SyntaxError, "invalid Unicode escape").
		WithHint(`Unicode escapes must be \XXXX, \+XXXXXX, \uXXXX, or \UXXXXXXXX.`)
}
