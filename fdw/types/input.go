package types

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
	"github.com/pgweave/pgweave/fdw/types/jsonpath"
)

// blanks are the characters that input functions skip around a value.
const blanks = " \t\n\r\v\f"

func isBlank(c byte) bool  { return c == ' ' || c-'\t' <= '\r'-'\t' }
func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' <= 'z'-'a' }

func trimBlanks(s string) string {
	for s != "" && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return skipBlanks(s)
}

func skipBlanks(s string) string {
	for s != "" && isBlank(s[0]) {
		s = s[1:]
	}
	return s
}

// cutDigits splits s after its leading decimal digits.
func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

func invalidSyntax(oid OID, text string) *Error {
	return Errorf(pgerrcode.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, oid.SQLName(), text)
}

// ParseText reads a value's text form, and applies t's modifier as an assignment
// does. The text must pass CheckText, and the result may share its memory.
func ParseText(env *Env, t Type, text string) (Value, error) {
	v, err := parseText(env, t, text)
	if err != nil {
		return nil, err
	}
	return ApplyMod(t, v, false)
}

func parseText(env *Env, t Type, text string) (Value, error) {
	switch t.OID {
	case Text, Varchar, BPChar, Unknown, NodeTree, ACLItem:
		return text, nil
	case Bool:
		return ParseBool(text)
	case Int2, Int4, Int8:
		return ParseInt(t.OID, text)
	case Oid, Xid:
		return parseOID(t.OID, text)
	case Float4, Float8:
		return ParseFloat(t.OID, text)
	case Numeric:
		return ParseNumeric(text)
	case Date, Time, TimeTZ, Timestamp, TimestampTZ:
		return parseDateTime(env, t.OID, text)
	case Interval:
		return parseInterval(env, t.Mod, text)
	case Name:
		return ClipName(text), nil
	case Char:
		return CharText(CharByte(text)), nil
	case Void:
		return "", nil
	case Bytea:
		return parseBytea(text)
	case UUID:
		return parseUUID(text)
	case JSON:
		return text, jsonError(jsonb.Validate(text))
	case JSONB:
		tree, err := ParseJSONB(text)
		return tree.String(), err
	case JSONPath:
		path, err := ParseJSONPath(text)
		if err != nil {
			return nil, err
		}
		return path.String(), nil
	case RegProc, RegProcedure, RegClass, RegType, RegNamespace, RegRole:
		return parseObjectName(env, t.OID, text)
	case Int2Vector, OidVector:
		return parseVector(env, t, text)
	case Record:
		return parseRecord(env, t, text)
	}
	if t.OID.Elem() != 0 {
		return parseArray(env, t, text)
	}
	return nil, Unsupported("input of %s", t.OID.SQLName())
}

// CheckText refuses bytes that no text value can hold.
func CheckText(s string) error {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return Errorf(pgerrcode.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, s[0])
		}
		s = s[size:]
	}
}

// ParseBool reads a boolean.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(trimBlanks(text)) {
	case "t", "tr", "tru", "true", "y", "ye", "yes", "on", "1":
		return true, nil
	case "f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0":
		return false, nil
	}
	return false, invalidSyntax(Bool, text)
}

// ParseJSONB is jsonb.Parse with errors that a client can be sent.
func ParseJSONB(text string) (jsonb.Value, error) {
	tree, err := jsonb.Parse(text)
	return tree, jsonError(err)
}

// ParseJSONPath is the same for jsonpath.Parse.
func ParseJSONPath(text string) (jsonpath.Path, error) {
	path, err := jsonpath.Parse(text)
	return path, jsonError(err)
}

func jsonError(err error) error {
	if e, ok := errors.AsType[*jsonb.Error](err); ok {
		return &Error{Code: e.Code, Message: e.Message, Detail: e.Detail}
	}
	return err
}

// ClipName cuts s to the 63 bytes of a name, between characters.
func ClipName(s string) string {
	end := int(Name.Size()) - 1
	if len(s) <= end {
		return s
	}
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// CharByte is the byte that a text stands for as a "char".
func CharByte(text string) byte {
	if c, ok := octalEscape(text); ok && len(text) == 4 {
		return c
	}
	if text == "" {
		return 0
	}
	return text[0]
}

// CharText is the "char" value of a byte.
func CharText(c byte) string {
	switch {
	case c == 0:
		return ""
	case c >= utf8.RuneSelf:
		return fmt.Sprintf(`\%03o`, c)
	default:
		return string(rune(c))
	}
}

func octalEscape(s string) (byte, bool) {
	if len(s) < 4 || s[0] != '\\' || s[1]-'0' > 3 || s[2]-'0' > 7 || s[3]-'0' > 7 {
		return 0, false
	}
	return (s[1]-'0')<<6 | (s[2]-'0')<<3 | (s[3] - '0'), true
}

func parseBytea(text string) ([]byte, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		return DecodeHex(digits)
	}
	return DecodeEscapes(text)
}

// DecodeHex reads pairs of hexadecimal digits, with white space between the pairs.
func DecodeHex(text string) ([]byte, error) {
	out := make([]byte, 0, len(text)/2)
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\r", r) }) {
		var err error
		out, err = hex.AppendDecode(out, []byte(run))
		if bad, ok := errors.AsType[hex.InvalidByteError](err); ok {
			r, _ := utf8.DecodeRuneInString(run[strings.IndexByte(run, byte(bad)):])
			return nil, Errorf(pgerrcode.InvalidParameterValue, `invalid hexadecimal digit: "%c"`, r)
		} else if err != nil {
			return nil, Errorf(pgerrcode.InvalidParameterValue, "invalid hexadecimal data: odd number of digits")
		}
	}
	return out, nil
}

// DecodeEscapes reads bytea's escape format.
func DecodeEscapes(text string) ([]byte, error) {
	out := make([]byte, 0, len(text))
	for text != "" {
		c, size := text[0], 1
		if octal, ok := octalEscape(text); ok {
			c, size = octal, 4
		} else if strings.HasPrefix(text, `\\`) {
			size = 2
		} else if c == '\\' {
			return nil, Errorf(pgerrcode.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		out, text = append(out, c), text[size:]
	}
	return out, nil
}

func parseUUID(text string) (id [16]byte, err error) {
	s := text
	if len(s) > 2 && s[0] == '{' && s[len(s)-1] == '}' {
		s = s[1 : len(s)-1]
	}
	for i := 0; i < len(id); i += 2 {
		if i > 0 {
			s = strings.TrimPrefix(s, "-")
		}
		if n, _ := hex.Decode(id[i:], []byte(s[:min(4, len(s))])); n != 2 {
			return id, invalidSyntax(UUID, text)
		}
		s = s[4:]
	}
	if s != "" {
		return id, invalidSyntax(UUID, text)
	}
	return id, nil
}

func parseObjectName(env *Env, kind OID, text string) (int64, error) {
	if text == "-" {
		return 0, nil
	}
	if digits, rest := cutDigits(text); digits != "" && rest == "" {
		return parseOID(Oid, text)
	}
	if env.Names == nil {
		return 0, Unsupported("input of %s by name in this place", kind.SQLName())
	}
	object, err := env.Names.ObjectID(kind, text)
	return int64(object), err
}
