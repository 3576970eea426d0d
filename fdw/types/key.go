package types

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// Compare orders two values, neither of them NULL, as PostgreSQL's btree does.
func Compare(t Type, a, b Value) int {
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case string:
		if t.OID == Text || t.OID == Varchar || t.OID == Name {
			return strings.Compare(a, b.(string))
		}
	}
	var left, right [64]byte
	return bytes.Compare(AppendKey(left[:0], t, a), AppendKey(right[:0], t, b))
}

// AppendKey appends bytes that sort and equal as v, which is not NULL, does in
// PostgreSQL's btree. No key is the start of another, so keys can be joined.
func AppendKey(dst []byte, t Type, v Value) []byte {
	switch v := v.(type) {
	case bool:
		return appendBool(dst, v, 1, 0)
	case int64:
		return appendIntKey(dst, v)
	case Days:
		return appendIntKey(dst, int64(v))
	case Clock:
		return appendIntKey(dst, int64(v))
	case ZonedClock:
		return appendIntKey(dst, int64(v))
	case Micros:
		return appendIntKey(dst, int64(v))
	case float64:
		return appendFloatKey(dst, v)
	case Decimal:
		var text [48]byte
		return AppendNumericKey(dst, appendDecimal(text[:0], v))
	case string:
		return appendStringKey(dst, t.OID, v)
	case []byte:
		for _, c := range v {
			if dst = append(dst, c); c == 0 {
				dst = append(dst, 1)
			}
		}
		return append(dst, 0, 0)
	case [16]byte:
		return append(dst, v[:]...)
	case Span:
		return appendSpanKey(dst, v)
	case []Value:
		return appendListKey(dst, t, v)
	default:
		panic(notAValue(t, v))
	}
}

func appendIntKey(dst []byte, n int64) []byte { return appendInt64(dst, n^math.MinInt64) }

func appendFloatKey(dst []byte, f float64) []byte {
	n := int64(math.Float64bits(math.Abs(f)))
	if math.IsNaN(f) {
		n = math.MaxInt64
	} else if f < 0 {
		n = -n
	}
	return appendIntKey(dst, n)
}

// A span counts as its length, with months of 30 days, which needs 128 bits.
func appendSpanKey(dst []byte, s Span) []byte {
	days := int64(s.Months)*30 + int64(s.Days)
	high, low := bits.Mul64(uint64(days), MicrosPerDay)
	low, carry := bits.Add64(low, uint64(s.Micros), 0)
	return binary.BigEndian.AppendUint64(appendIntKey(dst, int64(high+carry)+days>>63*MicrosPerDay+s.Micros>>63), low)
}

// The first byte of a numeric's key.
const (
	keyMinusInfinity = iota
	keyNegative
	keyZero
	keyPositive
	keyInfinity
	keyNaN
)

// AppendNumericKey is AppendKey for a numeric in its text form.
func AppendNumericKey[S string | []byte](dst []byte, text S) []byte {
	class, flip := byte(keyPositive), byte(0)
	if text[0] == '-' {
		class, flip, text = keyNegative, 0xff, text[1:]
	}
	switch {
	case text[0] == 'N':
		return append(dst, keyNaN)
	case text[0] == 'I' && class == keyNegative:
		return append(dst, keyMinusInfinity)
	case text[0] == 'I':
		return append(dst, keyInfinity)
	}
	point, first, last := len(text), -1, -1
	for i := range len(text) {
		if text[i] == '.' {
			point = i
		} else if text[i] != '0' {
			if last = i; first < 0 {
				first = i
			}
		}
	}
	if first < 0 {
		return append(dst, keyZero)
	}
	magnitude := point - first + 1<<23
	dst = append(dst, class, byte(magnitude>>16)^flip, byte(magnitude>>8)^flip, byte(magnitude)^flip)
	for i := first; i <= last; i++ {
		if i != point {
			dst = append(dst, text[i]^flip)
		}
	}
	return append(dst, flip)
}

func appendStringKey(dst []byte, oid OID, s string) []byte {
	switch oid {
	case BPChar:
		s = strings.TrimRight(s, " ")
	case Char:
		return append(dst, CharByte(s))
	case JSONB:
		// Only a value nested too deeply fails here, and its text still tells it from others.
		tree, err := jsonb.Parse(s)
		if err != nil {
			dst = append(dst, 0xff)
			break
		}
		// At the top, an empty array sorts before every scalar.
		return appendJSONKey(appendBool(dst, s == "[]", 0, 1), tree)
	}
	return append(append(dst, s...), 0)
}

func appendJSONKey(dst []byte, v jsonb.Value) []byte {
	dst = append(dst, byte(v.Kind))
	switch v.Kind {
	case jsonb.Number:
		return AppendNumericKey(dst, v.Text)
	case jsonb.Array, jsonb.Object:
		dst = appendWords(dst, uint32(len(v.Elems)+len(v.Members)))
		for _, elem := range v.Elems {
			dst = appendJSONKey(dst, elem)
		}
		for _, m := range v.Members {
			dst = appendJSONKey(appendStringKey(dst, Text, m.Key), m.Value)
		}
		return dst
	default:
		return appendStringKey(dst, Text, v.Text)
	}
}

// In an array or a record, NULL equals NULL and sorts last.
func appendListKey(dst []byte, t Type, items []Value) []byte {
	const end, present, null = 0, 1, 2
	itemType := t.Elem()
	if t.OID == OidVector {
		dst = appendWords(dst, uint32(len(items)))
	}
	for i, item := range items {
		if t.OID == Record {
			itemType = t.Row.Fields[i].Type
		}
		if item == nil {
			dst = append(dst, null)
		} else {
			dst = AppendKey(append(dst, present), itemType, item)
		}
	}
	return append(dst, end)
}
