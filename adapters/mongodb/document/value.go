// Package document reads raw BSON in place: its elements, the paths to them, and
// their forms as text and as JSON.
package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Value is a BSON value inside a document's bytes. The zero Value is a missing field.
type Value struct {
	Type bson.Type
	Data []byte
}

// Of is a whole document as a value.
func Of(doc []byte) Value { return Value{bson.TypeEmbeddedDocument, doc} }

// Size is the length of the document that data starts with.
func Size(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

// Elements is the part of a document or an array that Next reads.
func (v Value) Elements() []byte { return v.Data[4 : len(v.Data)-1] }

// fixedSizes holds one more than the size of each type that has one size.
var fixedSizes = [256]uint8{
	bson.TypeDouble: 9, bson.TypeUndefined: 1, bson.TypeObjectID: 13, bson.TypeBoolean: 2, bson.TypeDateTime: 9,
	bson.TypeNull: 1, bson.TypeInt32: 5, bson.TypeTimestamp: 9, bson.TypeInt64: 9, bson.TypeDecimal128: 17,
	bson.TypeMinKey: 1, bson.TypeMaxKey: 1,
}

// Next cuts the first element from elements, which must not be empty. If they are
// damaged, the value is missing and nothing is left.
func Next(elements []byte) (key []byte, v Value, rest []byte) {
	kind := bson.Type(elements[0])
	end := bytes.IndexByte(elements[1:], 0) + 1
	data := elements[end+1:]
	size := int(fixedSizes[kind]) - 1
	if size < 0 {
		size = variableSize(kind, data)
	}
	if end == 0 || size < 0 || size > len(data) {
		return nil, Value{}, nil
	}
	return elements[1:end], Value{kind, data[:size]}, data[size:]
}

func variableSize(kind bson.Type, data []byte) int {
	if kind == bson.TypeRegex {
		pattern := bytes.IndexByte(data, 0) + 1
		if flags := bytes.IndexByte(data[pattern:], 0) + 1; flags > 0 {
			return pattern + flags
		}
		return -1
	}
	if len(data) < 5 {
		return -1
	}
	switch n := Size(data); {
	case (kind == bson.TypeString || kind == bson.TypeSymbol || kind == bson.TypeJavaScript) && n >= 1:
		return 4 + n
	case (kind == bson.TypeEmbeddedDocument || kind == bson.TypeArray || kind == bson.TypeCodeWithScope) && n >= 5:
		return n
	case kind == bson.TypeBinary:
		return 5 + n
	case kind == bson.TypeDBPointer && n >= 1:
		return 16 + n
	}
	return -1
}

// All yields the keys and values of a document or an array.
func (v Value) All() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		for rest := v.Elements(); len(rest) > 0; {
			var key []byte
			var item Value
			if key, item, rest = Next(rest); !yield(key, item) {
				return
			}
		}
	}
}

// Field is the first field of that name. It is missing unless v is a document.
func (v Value) Field(name string) Value {
	if v.Type == bson.TypeEmbeddedDocument {
		for key, item := range v.All() {
			if string(key) == name {
				return item
			}
		}
	}
	return Value{}
}

// At follows a path through subdocuments.
func (v Value) At(path Path) Value {
	for _, name := range path {
		v = v.Field(name)
	}
	return v
}

// maxDepth is the nesting that MongoDB itself allows.
const maxDepth = 200

// Check finds damage in a document that did not come from a server.
func Check(v Value) error { return check(v, 0) }

func check(v Value, depth int) error {
	switch {
	case v.Type == 0 || v.Nested() && v.Data[len(v.Data)-1] != 0:
		return errors.New("it is not valid BSON")
	case depth > maxDepth:
		return errors.New("it is nested more than 200 levels deep")
	case v.Type == bson.TypeCodeWithScope:
		_, scope, ok := v.Raw().CodeWithScopeOK()
		if !ok || len(scope) < 5 {
			return check(Value{}, depth)
		}
		return check(Of(scope), depth+1)
	case v.Nested():
		for _, item := range v.All() {
			if err := check(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// Raw is v as the driver holds it.
func (v Value) Raw() bson.RawValue { return bson.RawValue{Type: v.Type, Value: v.Data} }

// Nested reports whether v is a document or an array.
func (v Value) Nested() bool { return v.Type == bson.TypeEmbeddedDocument || v.Type == bson.TypeArray }

// Null reports whether v is missing, null or undefined.
func (v Value) Null() bool {
	return v.Type == 0 || v.Type == bson.TypeNull || v.Type == bson.TypeUndefined
}

// Int reads an int32, an int64, or the milliseconds of a date.
func (v Value) Int() int64 {
	if v.Type == bson.TypeInt32 {
		return int64(int32(binary.LittleEndian.Uint32(v.Data)))
	}
	return int64(binary.LittleEndian.Uint64(v.Data))
}

// Float reads a double.
func (v Value) Float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(v.Data)) }

// IsString reports whether v is a string or a symbol, which MongoDB compares as one.
func (v Value) IsString() bool { return v.Type == bson.TypeString || v.Type == bson.TypeSymbol }

// Bytes reads a string, a symbol, code or binary data.
func (v Value) Bytes() []byte {
	switch {
	case v.Type != bson.TypeBinary:
		return v.Data[4 : len(v.Data)-1]
	case v.Subtype() == bson.TypeBinaryBinaryOld && len(v.Data) >= 9 && Size(v.Data[5:]) == len(v.Data)-9:
		return v.Data[9:] // this subtype repeats its length
	}
	return v.Data[5:]
}

// Subtype reads the subtype of binary data.
func (v Value) Subtype() byte { return v.Data[4] }

// IsUUID reports whether v is a UUID, standard or legacy.
func (v Value) IsUUID() bool {
	return v.Type == bson.TypeBinary && len(v.Data) == 5+16 &&
		(v.Subtype() == bson.TypeBinaryUUID || v.Subtype() == bson.TypeBinaryUUIDOld)
}

// ValidText reports whether PostgreSQL's text can hold s.
func ValidText(s []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Most text is ASCII: a word of it has no high bit, before or after each byte loses 1.
	for ; len(s) >= 8; s = s[8:] {
		if word := binary.LittleEndian.Uint64(s); (word|(word-ones))&highs != 0 {
			break
		}
	}
	for i, c := range s {
		if c-1 >= utf8.RuneSelf-1 {
			return utf8.Valid(s[i:]) && bytes.IndexByte(s[i:], 0) < 0
		}
	}
	return true
}

// ExactFloat reports whether a double holds n without losing a digit.
func ExactFloat(n int64) bool {
	f := float64(n)
	return f < 1<<63 && int64(f) == n
}

// The dates that PostgreSQL's timestamps hold, and those that have four-digit years, in milliseconds.
const (
	MinDate     = -210866803200000
	MaxDate     = math.MaxInt64/1000 - 1
	MinISODate  = -62167219200000
	PastISODate = 253402300800000
)

// ISODate reports whether a date has a form as text.
func ISODate(millis int64) bool { return millis >= MinISODate && millis < PastISODate }

// Text is the string that v holds, or "" if it holds none that text can.
func (v Value) Text() string {
	if v.IsString() && ValidText(v.Bytes()) {
		return string(v.Bytes())
	}
	return ""
}

// Number is an int32, an int64 or a double as a float, and 0 for anything else.
func (v Value) Number() float64 {
	f, _ := v.Raw().AsFloat64OK()
	return f
}
