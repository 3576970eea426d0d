package types

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
)

var (
	errDimensions      = Unsupported("an array of more than one dimension")
	errLowerBound      = Unsupported("an array whose lower bound is not 1")
	errAnonymousRecord = Errorf(pgerrcode.FeatureNotSupported, "input of anonymous composite types is not implemented")

	arrayBounds = regexp.MustCompile(`^\[(?:([-+]?\d+):)?([-+]?\d+)\]\s*(\[|=\s*)`)
)

// lowerBound is the subscript of the first element in an array or vector type.
func lowerBound(oid OID) uint32 {
	if oid == Int2Vector || oid == OidVector {
		return 0
	}
	return 1
}

func parseVector(env *Env, t Type, text string) ([]Value, error) {
	elems := []Value{}
	for word := range strings.FieldsSeq(text) {
		elem, err := ParseText(env, t.Elem(), word)
		if err != nil {
			return nil, err
		}
		elems = append(elems, elem)
	}
	return elems, nil
}

func parseArray(env *Env, t Type, text string) ([]Value, error) {
	malformed := func() error {
		return Errorf(pgerrcode.InvalidTextRepresentation, `malformed array literal: "%s"`, text)
	}
	s, declared := trimBlanks(text), -1
	if bounds := arrayBounds.FindStringSubmatch(s); bounds != nil {
		if bounds[3] == "[" {
			return nil, errDimensions
		}
		if bounds[1] != "" && bounds[1] != "1" {
			return nil, errLowerBound
		}
		if declared, _ = strconv.Atoi(bounds[2]); declared < 1 {
			return nil, Errorf(pgerrcode.ArraySubscriptError, "upper bound cannot be less than lower bound")
		}
		s = s[len(bounds[0]):]
	}
	s, ok := strings.CutPrefix(s, "{")
	if !ok {
		return nil, malformed()
	}
	if s = skipBlanks(s); strings.HasPrefix(s, "{") {
		return nil, errDimensions
	}
	elems := []Value{}
	for s != "}" {
		if len(elems) > 0 {
			if s, ok = strings.CutPrefix(s, ","); !ok {
				return nil, malformed()
			}
		}
		item, literal, rest := cutArrayItem(skipBlanks(s))
		if s = skipBlanks(rest); s == "" || item == "" && !literal || s[0] != ',' && s[0] != '}' {
			return nil, malformed()
		}
		var elem Value
		if literal || !strings.EqualFold(item, "null") {
			var err error
			if elem, err = parseText(env, Type{OID: t.OID.Elem(), Mod: t.Mod, Row: t.Row}, item); err != nil {
				return nil, err
			}
		}
		elems = append(elems, elem)
	}
	if declared >= 0 && declared != len(elems) {
		return nil, malformed()
	}
	return elems, nil
}

// cutArrayItem reads one element. It is literal if it had quotes or a backslash.
func cutArrayItem(s string) (item string, literal bool, rest string) {
	s, quoted := strings.CutPrefix(s, `"`)
	var out []byte
	kept := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			i++
			out, literal = append(out, s[i]), true
			kept = len(out)
		case quoted && c == '"':
			return string(out), true, s[i+1:]
		case !quoted && strings.IndexByte(`,{}"`, c) >= 0:
			return string(out[:kept]), literal, s[i:]
		default:
			if out = append(out, c); !isBlank(c) {
				kept = len(out)
			}
		}
	}
	return "", false, ""
}

func parseRecord(env *Env, t Type, text string) ([]Value, error) {
	if t.Row == nil {
		return nil, errAnonymousRecord
	}
	s, ok := trimBlanks(text), true
	fields := make([]Value, len(t.Row.Fields))
	opening := "("
	for i, f := range t.Row.Fields {
		if s, ok = strings.CutPrefix(s, opening); !ok {
			break
		}
		item, rest := cutRecordItem(s)
		if rest != s && rest != "" {
			var err error
			if fields[i], err = ParseText(env, f.Type, item); err != nil {
				return nil, err
			}
		}
		s, opening = rest, ","
	}
	if closing := strings.TrimPrefix(opening, ",") + ")"; !ok || s != closing {
		return nil, Errorf(pgerrcode.InvalidTextRepresentation, `malformed record literal: "%s"`, text)
	}
	return fields, nil
}

func cutRecordItem(s string) (item, rest string) {
	var out []byte
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s), quoted && strings.HasPrefix(s[i:], `""`):
			i++
			out = append(out, s[i])
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == ')'):
			return string(out), s[i:]
		default:
			out = append(out, c)
		}
	}
	return "", ""
}

func appendArrayText(dst []byte, env *Env, t Type, elems []Value) []byte {
	elemType := t.Elem()
	if lowerBound(t.OID) == 0 {
		for i, elem := range elems {
			if i > 0 {
				dst = append(dst, ' ')
			}
			dst = AppendText(dst, env, elemType, elem)
		}
		return dst
	}
	dst = append(dst, '{')
	for i, elem := range elems {
		if i > 0 {
			dst = append(dst, ',')
		}
		if elem == nil {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = AppendText(dst, env, elemType, elem)
		if item := dst[start:]; len(item) == 0 || bytes.ContainsAny(item, `{},"\`+blanks) || bytes.EqualFold(item, []byte("null")) {
			dst = appendQuoted(dst[:start], string(item), '\\')
		}
	}
	return append(dst, '}')
}

func appendRecordText(dst []byte, env *Env, t Type, fields []Value) []byte {
	dst = append(dst, '(')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		if field == nil {
			continue
		}
		start := len(dst)
		dst = AppendText(dst, env, t.Row.Fields[i].Type, field)
		if item := dst[start:]; len(item) == 0 || bytes.ContainsAny(item, `(),"\`+blanks) {
			dst = appendQuoted(dst[:start], string(item), '"')
		}
	}
	return append(dst, ')')
}

func appendQuoted(dst []byte, s string, beforeQuote byte) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch s[i] {
		case '"':
			dst = append(dst, beforeQuote)
		case '\\':
			dst = append(dst, '\\')
		}
		dst = append(dst, s[i])
	}
	return append(dst, '"')
}

func appendWords(dst []byte, words ...uint32) []byte {
	for _, word := range words {
		dst = binary.BigEndian.AppendUint32(dst, word)
	}
	return dst
}

const nullLength = ^uint32(0)

// appendItem appends a value's binary form after its length.
func appendItem(dst []byte, env *Env, t Type, v Value) []byte {
	start := len(dst)
	if dst = appendWords(dst, nullLength); v != nil {
		dst = AppendBinary(dst, env, t, v)
		binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	return dst
}

func appendArrayBinary(dst []byte, env *Env, t Type, elems []Value) []byte {
	elemType := t.Elem()
	if len(elems) == 0 && lowerBound(t.OID) == 1 {
		return appendWords(dst, 0, 0, uint32(elemType.OID))
	}
	start := len(dst)
	dst = appendWords(dst, 1, 0, uint32(elemType.OID), uint32(len(elems)), lowerBound(t.OID))
	for _, elem := range elems {
		if dst = appendItem(dst, env, elemType, elem); elem == nil {
			dst[start+7] = 1
		}
	}
	return dst
}

func appendRecordBinary(dst []byte, env *Env, t Type, fields []Value) []byte {
	dst = appendWords(dst, uint32(len(fields)))
	for i, field := range fields {
		fieldType := t.Row.Fields[i].Type
		dst = appendItem(appendWords(dst, uint32(fieldType.OID)), env, fieldType, field)
	}
	return dst
}

// itemReader reads the binary form of an array or a record, and keeps the first error.
type itemReader struct {
	data []byte
	err  error
}

func (r *itemReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *itemReader) word() uint32 {
	if len(r.data) < 4 {
		r.fail(errShortData)
		return 0
	}
	word := binary.BigEndian.Uint32(r.data)
	r.data = r.data[4:]
	return word
}

func (r *itemReader) expectType(want OID) {
	if got := OID(r.word()); got != want {
		r.fail(Errorf(pgerrcode.DatatypeMismatch, "binary data has type %d (%s) instead of expected %d (%s)", got, got.SQLName(), want, want.SQLName()))
	}
}

func (r *itemReader) item(env *Env, t Type) Value {
	size := r.word()
	if size == nullLength || r.err != nil {
		return nil
	}
	if int(size) > len(r.data) {
		r.fail(errBinaryFormat)
		return nil
	}
	v, err := ParseBinary(env, t, r.data[:size])
	r.data, r.err = r.data[size:], err
	return v
}

func (r *itemReader) finish() error {
	r.fail(checkSize(r.data, 0))
	return r.err
}

func parseArrayBinary(env *Env, t Type, data []byte) ([]Value, error) {
	r := itemReader{data: data}
	dimensions := r.word()
	if flags := r.word(); flags > 1 || int32(dimensions) < 0 {
		r.fail(errBinaryFormat)
	}
	r.expectType(t.OID.Elem())
	var count uint32
	if dimensions > 1 {
		r.fail(errDimensions)
	} else if dimensions == 1 {
		if count = r.word(); r.word() != lowerBound(t.OID) && count > 0 {
			r.fail(errLowerBound)
		}
	}
	elems := []Value{}
	for ; count > 0 && r.err == nil; count-- {
		elem := r.item(env, t.Elem())
		if elem == nil && lowerBound(t.OID) == 0 {
			r.fail(errBinaryFormat)
		}
		elems = append(elems, elem)
	}
	return elems, r.finish()
}

func parseRecordBinary(env *Env, t Type, data []byte) ([]Value, error) {
	if t.Row == nil {
		return nil, errAnonymousRecord
	}
	r := itemReader{data: data}
	fields := make([]Value, len(t.Row.Fields))
	if count := r.word(); int(count) != len(fields) {
		r.fail(Errorf(pgerrcode.DatatypeMismatch, "wrong number of columns: %d, expected %d", count, len(fields)))
	}
	for i, f := range t.Row.Fields {
		r.expectType(f.Type.OID)
		fields[i] = r.item(env, f.Type)
	}
	return fields, r.finish()
}
