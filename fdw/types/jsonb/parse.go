package jsonb

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types/internal/plain"
)

// MaxDepth is the deepest nesting of arrays and objects that is read.
const MaxDepth = 10000

// Error says why a text is refused. types.ParseJSONB gives it as a types.Error.
type Error struct{ Code, Message, Detail string }

func (e *Error) Error() string { return e.Message }

// Parse reads a jsonb value. The result's strings may share memory with text.
func Parse(text string) (Value, error) { return (&parser{text: text, build: true}).document() }

// Validate checks text as the json type does, which does not look at what
// numbers and \u escapes stand for.
func Validate(text string) error {
	_, err := (&parser{text: text}).document()
	return err
}

type parser struct {
	text  string
	at    int
	build bool
}

func syntaxError(format string, args ...any) error {
	return &Error{pgerrcode.InvalidTextRepresentation, "invalid input syntax for type json", fmt.Sprintf(format, args...)}
}

func (p *parser) expected(what string) error {
	if p.at >= len(p.text) {
		return syntaxError("The input string ended unexpectedly.")
	}
	found, _ := utf8.DecodeRuneInString(p.text[p.at:])
	return syntaxError(`Expected %s, but found "%c".`, what, found)
}

func (p *parser) document() (Value, error) {
	v, err := p.value(0)
	if p.peek(); err == nil && p.at < len(p.text) {
		err = p.expected("end of input")
	}
	return v, err
}

// peek skips white space and gives the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.at < len(p.text) && p.text[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *parser) token(c byte) bool { return p.peek() == c && p.take(c) }

func (p *parser) word(w string) bool {
	if !strings.HasPrefix(p.text[p.at:], w) {
		return false
	}
	p.at += len(w)
	return true
}

func (p *parser) value(depth int) (Value, error) {
	switch c := p.peek(); {
	case c == '"':
		s, err := p.string()
		return NewString(s), err
	case c == '-' || c >= '0' && c <= '9':
		return p.number()
	case (c == '[' || c == '{') && depth == MaxDepth:
		return Value{}, &Error{pgerrcode.StatementTooComplex, "stack depth limit exceeded",
			fmt.Sprintf("JSON may be nested %d levels deep.", MaxDepth)}
	case p.take('['):
		return p.array(depth + 1)
	case p.take('{'):
		return p.object(depth + 1)
	case p.word("true"), p.word("false"):
		return NewBool(c == 't'), nil
	case p.word("null"):
		return Value{}, nil
	default:
		return Value{}, p.expected("JSON value")
	}
}

func (p *parser) array(depth int) (Value, error) {
	var elems []Value
	for first := true; !p.token(']'); first = false {
		if !first && !p.token(',') {
			return Value{}, p.expected(`"," or "]"`)
		}
		elem, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		if p.build {
			elems = append(elems, elem)
		}
	}
	return NewArray(elems), nil
}

func (p *parser) object(depth int) (Value, error) {
	var members []Member
	for first := true; !p.token('}'); first = false {
		if !first && !p.token(',') {
			return Value{}, p.expected(`"," or "}"`)
		}
		if p.peek() != '"' {
			return Value{}, p.expected("string")
		}
		key, err := p.string()
		if err != nil {
			return Value{}, err
		}
		if !p.token(':') {
			return Value{}, p.expected(`":"`)
		}
		v, err := p.value(depth)
		if err != nil {
			return Value{}, err
		}
		if p.build {
			members = append(members, Member{key, v})
		}
	}
	return NewObject(members), nil
}

func (p *parser) digits() string {
	start := p.at
	for p.at < len(p.text) && p.text[p.at]-'0' <= 9 {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) number() (Value, error) {
	start := p.at
	negative := p.take('-')
	whole, fraction, exponent := p.digits(), "", ""
	valid := whole == "0" || whole != "" && whole[0] != '0'
	if p.take('.') {
		fraction = p.digits()
		valid = valid && fraction != ""
	}
	if p.take('e') || p.take('E') {
		from := p.at
		_ = p.take('+') || p.take('-')
		valid = p.digits() != "" && valid
		exponent = p.text[from:p.at]
	}
	text := p.text[start:p.at]
	if !valid {
		return Value{}, syntaxError(`Token "%s" is invalid.`, text)
	}
	if alreadyPlain := exponent == "" && (!negative || whole != "0") && len(text) <= plain.MaxScale; p.build && !alreadyPlain {
		if text, valid = plain.Number(negative, whole, fraction, exponent); !valid {
			return Value{}, &Error{Code: pgerrcode.NumericValueOutOfRange, Message: "value overflows numeric format"}
		}
	}
	return NewNumber(text), nil
}

func (p *parser) string() (string, error) {
	p.at++
	start := p.at
	var unescaped []byte
	for p.at < len(p.text) {
		c := p.text[p.at]
		p.at++
		switch {
		case c == '"' && unescaped == nil:
			return p.text[start : p.at-1], nil
		case c == '"':
			return string(append(unescaped, p.text[start:p.at-1]...)), nil
		case c < ' ':
			return "", syntaxError("Character with value 0x%02x must be escaped.", c)
		case c == '\\' && p.at < len(p.text):
			unescaped = append(unescaped, p.text[start:p.at-1]...)
			r, err := p.escape()
			if err != nil {
				return "", err
			}
			unescaped, start = utf8.AppendRune(unescaped, r), p.at
		}
	}
	return "", p.expected("a closing quote")
}

func (p *parser) escape() (rune, error) {
	if !p.take('u') {
		short := strings.IndexByte(escapeLetters, p.text[p.at])
		if short < 0 {
			r, _ := utf8.DecodeRuneInString(p.text[p.at:])
			return 0, syntaxError(`Escape sequence "\%c" is invalid.`, r)
		}
		p.at++
		return rune(escaped[short]), nil
	}
	r, err := p.codeUnit()
	switch {
	case err != nil || !p.build:
		return r, err
	case r == 0:
		return 0, &Error{pgerrcode.UntranslatableCharacter, "unsupported Unicode escape sequence", `\u0000 cannot be converted to text.`}
	case !utf16.IsSurrogate(r):
		return r, nil
	case p.word(`\u`):
		low, err := p.codeUnit()
		if r = utf16.DecodeRune(r, low); err != nil || r != utf8.RuneError {
			return r, err
		}
	}
	return 0, syntaxError("Unicode low surrogate must follow a high surrogate.")
}

func (p *parser) codeUnit() (rune, error) {
	hex := p.text[p.at:min(p.at+4, len(p.text))]
	unit, err := strconv.ParseUint(hex, 16, 16)
	if err != nil || len(hex) < 4 {
		return 0, syntaxError(`"\u" must be followed by four hexadecimal digits.`)
	}
	p.at += 4
	return rune(unit), nil
}
