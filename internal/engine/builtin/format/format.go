// Package format holds to_char, to_date, to_timestamp and to_number, which write
// and read values by a template. Names and symbols are those of the locale C.
package format

import (
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	t.Define("to_char", toChar(compileTime, appendTimestamp), "timestamp,text", "timestamptz,text")
	t.Define("to_char", toChar(compileTime, appendInterval), "interval,text")
	t.Define("to_char", toChar(compileNumber, appendInteger), "int4,text", "int8,text")
	t.Define("to_char", toChar(compileNumber, appendFloat), "float4,text", "float8,text")
	t.Define("to_char", toChar(compileNumber, appendDecimal), "numeric,text")
	t.Define("to_date", fromChar(compileTime, toDate), "text,text")
	t.Define("to_timestamp", fromChar(compileTime, toTimestamp), "text,text")
	t.Define("to_number", fromChar(compileNumber, toNumber), "text,text")
	return t
}()

// printer appends a value by a compiled template. It gives nil for NULL.
type printer[T, V any] func(dst []byte, site *kernel.Site, template T, v V) ([]byte, error)

func toChar[T, V any](compile func(string) (T, error), write printer[T, V]) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		return func(args []kernel.Vector, out kernel.Vector, rows int) error {
			value, source := kernel.Reader[V](args[0]), kernel.Reader[string](args[1])
			compile := kernel.Memo(compile)
			typed, isTyped := out.(kernel.Typed[string])
			// The rows' texts share a few large allocations.
			var texts strings.Builder
			scratch := make([]byte, 0, 64)
			for row := range rows {
				var text []byte
				if !args[0].IsNull(row) && !args[1].IsNull(row) {
					template, err := compile(source(row))
					if err != nil {
						return err
					}
					if text, err = write(scratch, site, template, value(row)); err != nil {
						return err
					}
				}
				start := texts.Len()
				texts.Write(text)
				var err error
				switch {
				case text == nil:
					err = out.SetValue(row, nil)
				case isTyped:
					typed.Put(row, texts.String()[start:])
				default:
					err = out.SetValue(row, texts.String()[start:])
				}
				if err != nil {
					return err
				}
			}
			return nil
		}, nil
	}
}

func fromChar[T, R any](compile func(string) (T, error), read func(*kernel.Site, T, string) (R, error)) kernel.Kernel {
	return kernel.PerBatch(func(*kernel.Site) kernel.Kernel {
		compile := kernel.Memo(compile)
		return kernel.At2(func(site *kernel.Site, text, source string) (result R, err error) {
			template, err := compile(source)
			if err != nil {
				return result, err
			}
			return read(site, template, text)
		})
	})
}

// cutCharacter splits s after its first character, if it has one.
func cutCharacter(s string) (character, rest string) {
	_, size := utf8.DecodeRuneInString(s)
	return s[:size], s[size:]
}

// cutLiteral takes from a template one character, or the characters between double quotes.
func cutLiteral(s string) (characters []string, quoted bool, rest string) {
	var c string
	if s[0] != '"' {
		if strings.HasPrefix(s, `\"`) {
			s = s[1:]
		}
		c, s = cutCharacter(s)
		return []string{c}, false, s
	}
	for s = s[1:]; s != "" && s[0] != '"'; characters = append(characters, c) {
		if len(s) > 1 && s[0] == '\\' {
			s = s[1:]
		}
		c, s = cutCharacter(s)
	}
	return characters, true, strings.TrimPrefix(s, `"`)
}

// cutWord removes a word that s starts with, if it is all in upper or all in lower case.
func cutWord(s, upper string) (rest string, lower, found bool) {
	if len(s) < len(upper) || s[0]|0x20 != upper[0]|0x20 {
		return s, false, false
	}
	word := s[:len(upper)]
	if word != upper && word != strings.ToLower(upper) {
		return s, false, false
	}
	return s[len(upper):], word != upper, true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// appendCased appends ASCII text in upper or in lower case.
func appendCased(dst []byte, s string, lower bool) []byte {
	for _, c := range []byte(s) {
		if letter := c | 0x20; letter >= 'a' && letter <= 'z' {
			if c = letter; !lower {
				c -= 0x20
			}
		}
		dst = append(dst, c)
	}
	return dst
}

// ordinalSuffix is what follows digits, as in 1st or 12th.
func ordinalSuffix(digits []byte) string {
	last := len(digits) - 1
	if n := digits[last] - '0'; n <= 3 && (last == 0 || digits[last-1] != '1') {
		return [...]string{"th", "st", "nd", "rd"}[n]
	}
	return "th"
}

func appendRepeated(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}

func roman(n int) string {
	var out string
	for i, symbol := range [...]string{"M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"} {
		worth := [...]int{1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1}[i]
		out, n = out+strings.Repeat(symbol, n/worth), n%worth
	}
	return out
}

func pow10(n int) int {
	return [...]int{1, 10, 100, 1000, 10_000, 100_000, types.MicrosPerSecond}[n]
}
