package jsonpath

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types/internal/plain"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

type tokenKind int

const (
	end tokenKind = iota
	symbol
	word
	text
	number
	variable
)

type token struct {
	kind tokenKind
	text string
}

// MaxTokens bounds a path, and so the depth of whatever walks it.
const MaxTokens = 10000

const (
	wordCharacter = `[^?%$.\[\]{}()|&!=<>@#,*:\-+/\\" \t\n\r\f]`
	digits        = `\d(?:_?\d)*`
	stringLiteral = `"(?:[^"\\]|\\.)*"`
)

var (
	blanks  = regexp.MustCompile(`^(?s:[ \t\n\r\f]|/\*.*?\*/)*`)
	lexeme  = regexp.MustCompile(`^(?s:\$?` + stringLiteral + `|\$?` + wordCharacter + `+|&&|\|\||\*\*|<>|[<>=!]=|.)`)
	inWord  = regexp.MustCompile(`^` + wordCharacter)
	radix   = regexp.MustCompile(`^0(?:[xX][[:xdigit:]](?:_?[[:xdigit:]])*|[oO][0-7](?:_?[0-7])*|[bB][01](?:_?[01])*)`)
	decimal = regexp.MustCompile(`^(?:(0|[1-9](?:_?\d)*)(?:\.(` + digits + `)?)?|\.(` + digits + `))(?:[eE]([+-]?` + digits + `))?`)
	escape  = regexp.MustCompile(`(?s)\\(?:u[[:xdigit:]]{4}|u\{[[:xdigit:]]{1,6}\}|x[[:xdigit:]]{2}|.)|[\x01-\x1f]`)
)

func refusal(code, format string, args ...any) error {
	return &jsonb.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func syntaxError(near string) error {
	if near == "" {
		return refusal(pgerrcode.SyntaxError, "syntax error at end of jsonpath input")
	}
	return refusal(pgerrcode.SyntaxError, `syntax error at or near "%s" of jsonpath input`, near)
}

func tokenize(source string) (tokens []token, err error) {
	for len(tokens) < MaxTokens {
		if source = source[len(blanks.FindString(source)):]; source == "" {
			return append(tokens, token{}), nil
		}
		next, length, err := nextToken(source)
		if err != nil {
			return nil, err
		}
		tokens, source = append(tokens, next), source[length:]
	}
	return nil, refusal(pgerrcode.StatementTooComplex, "a jsonpath may have %d tokens", MaxTokens)
}

func nextToken(source string) (_ token, length int, _ error) {
	if spelled := radix.FindString(source); spelled != "" {
		value, _ := new(big.Int).SetString(spelled, 0)
		return token{number, value.String()}, len(spelled), nil
	}
	if parts := decimal.FindStringSubmatch(source); parts != nil {
		bare := strings.NewReplacer("_", "").Replace
		value, fits := plain.Number(false, bare(parts[1]), bare(parts[2]+parts[3]), bare(parts[4]))
		if length = len(parts[0]); inWord.MatchString(source[length:]) {
			return token{}, 0, syntaxError(parts[0])
		}
		if !fits {
			return token{}, 0, refusal(pgerrcode.NumericValueOutOfRange, "value overflows numeric format")
		}
		return token{number, value}, length, nil
	}
	spelled := lexeme.FindString(source)
	name, isVariable := strings.CutPrefix(spelled, "$")
	next, err := token{symbol, strings.Replace(spelled, "<>", "!=", 1)}, error(nil)
	if inWord.MatchString(name) {
		next = token{word, name}
	} else if len(name) > 1 && name[0] == '"' {
		next.kind = text
		next.text, err = unquote(name)
	}
	if isVariable && next.kind != symbol {
		next.kind = variable
	}
	return next, len(spelled), err
}

// unquote reads a string, whose escapes are JavaScript's, by turning them into JSON's.
func unquote(literal string) (_ string, err error) {
	literal = escape.ReplaceAllStringFunc(literal, func(sequence string) string {
		r, _ := utf8.DecodeLastRuneInString(sequence)
		switch {
		case len(sequence) == 1:
		case sequence == `\u` || sequence == `\x`:
			err = syntaxError(sequence)
		case sequence[1] == 'u' || sequence[1] == 'x':
			code, _ := strconv.ParseInt(strings.Trim(sequence[2:], "{}"), 16, 32)
			if r = rune(code); r > utf8.MaxRune {
				err = syntaxError(sequence)
			}
		case strings.ContainsRune("bfnrt", r):
			return sequence
		case r == 'v':
			r = '\v'
		}
		if r > 0xffff {
			return string(r)
		}
		return fmt.Sprintf(`\u%04x`, r)
	})
	if err != nil {
		return "", err
	}
	value, err := jsonb.Parse(literal)
	return value.Text, err
}
