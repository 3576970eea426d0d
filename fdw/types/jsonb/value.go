// Package jsonb is the tree form of a jsonb value, with its parser and its writer.
// Between operators a jsonb value is the text that Value.String gives.
package jsonb

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a value's JSON type. Kinds are declared in the order in which jsonb sorts them.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Bool
	Array
	Object
)

// String is the kind as jsonb_typeof names it.
func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// Value is a JSON value. The zero Value is JSON's null.
type Value struct {
	Kind Kind
	// Text is a string's content, a number as numeric prints it, or "true" or "false".
	Text    string
	Elems   []Value
	Members []Member // distinct, and in the order of CompareKeys
}

// Member is one key of an object, with its value.
type Member struct {
	Key   string
	Value Value
}

// NewString makes a string.
func NewString(s string) Value { return Value{Kind: String, Text: s} }

// NewNumber makes a number from the text output of a finite numeric.
func NewNumber(text string) Value { return Value{Kind: Number, Text: text} }

// NewBool makes true or false.
func NewBool(b bool) Value { return Value{Kind: Bool, Text: strconv.FormatBool(b)} }

// NewArray makes an array that keeps elems.
func NewArray(elems []Value) Value { return Value{Kind: Array, Elems: elems} }

// NewObject makes an object, reordering and keeping members. Of equal keys the last wins.
func NewObject(members []Member) Value {
	slices.SortStableFunc(members, func(a, b Member) int { return CompareKeys(a.Key, b.Key) })
	kept := members[:0]
	for i, m := range members {
		if i+1 == len(members) || members[i+1].Key != m.Key {
			kept = append(kept, m)
		}
	}
	return Value{Kind: Object, Members: kept}
}

// CompareKeys is the order of an object's keys: shorter first, then by bytes.
func CompareKeys(a, b string) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

// IsScalar reports whether v is neither an array nor an object.
func (v Value) IsScalar() bool { return v.Kind < Array }

// Get finds a key in an object. Other kinds have no keys.
func (v Value) Get(key string) (Value, bool) {
	i, found := slices.BinarySearchFunc(v.Members, key, func(m Member, key string) int { return CompareKeys(m.Key, key) })
	if !found {
		return Value{}, false
	}
	return v.Members[i].Value, true
}

// String is jsonb's output form.
func (v Value) String() string { return string(v.Append(nil)) }

// Append appends jsonb's output form.
func (v Value) Append(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case String:
		return AppendString(dst, v.Text)
	case Array:
		dst = append(dst, '[')
		for i, elem := range v.Elems {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = elem.Append(dst)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		for i, m := range v.Members {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = m.Value.Append(append(AppendString(dst, m.Key), ": "...))
		}
		return append(dst, '}')
	default:
		return append(dst, v.Text...)
	}
}

// The characters with a short escape, and the letter of each.
const escaped, escapeLetters = "\"\\\b\f\n\r\t/", `"\bfnrt/`

// AppendString appends s as a JSON string, escaped as PostgreSQL escapes it.
func AppendString[S string | []byte](dst []byte, s S) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		if short := strings.IndexByte(escaped, c); short >= 0 {
			dst = append(dst, '\\', escapeLetters[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}
