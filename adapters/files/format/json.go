package format

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// Encoder appends one row of a column.
type Encoder = func(dst []byte, row int) []byte

// Neutral is the settings that values are written with, whatever the client's are.
var Neutral = types.DefaultEnv()

// NewJSONEncoder writes a column's rows as JSON values, on one line.
func NewJSONEncoder(t types.Type, column arrow.Array) Encoder {
	encode := jsonEncoder(t, column)
	if column.NullN() == 0 {
		return encode
	}
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, "null"...)
		}
		return encode(dst, row)
	}
}

func jsonEncoder(t types.Type, column arrow.Array) Encoder {
	text := types.NewEncoder(Neutral, t, false, column)
	switch c := column.(type) {
	case *array.List:
		return ListEncoder(c, NewJSONEncoder(t.Elem(), c.ListValues()))
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if c.Value(row) {
				return append(dst, "true"...)
			}
			return append(dst, "false"...)
		}
	case *array.String:
		if t.OID == types.JSON || t.OID == types.JSONB {
			return func(dst []byte, row int) []byte { return onOneLine(text(dst, row), len(dst)) }
		} else if t.OID != types.Numeric {
			return func(dst []byte, row int) []byte { return jsonb.AppendString(dst, c.Value(row)) }
		}
	}
	if IsNumber(t.OID) {
		return func(dst []byte, row int) []byte {
			out := text(dst, row)
			if out[len(out)-1]-'0' > 9 { // NaN or an infinity
				return append(slices.Insert(out, len(dst), '"'), '"')
			}
			return out
		}
	}
	var scratch []byte
	stamp := t.OID == types.Timestamp || t.OID == types.TimestampTZ
	return func(dst []byte, row int) []byte {
		if scratch = text(scratch[:0], row); stamp && scratch[len(scratch)-1]-'0' <= 9 {
			scratch[bytes.IndexByte(scratch, ' ')] = 'T'
			if t.OID == types.TimestampTZ {
				scratch = append(scratch, ":00"...)
			}
		}
		return jsonb.AppendString(dst, scratch)
	}
}

// ListEncoder writes lists as JSON arrays.
func ListEncoder(list array.ListLike, element Encoder) Encoder {
	return func(dst []byte, row int) []byte {
		dst = append(dst, '[')
		start, end := list.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = element(dst, int(i))
		}
		return append(dst, ']')
	}
}

// onOneLine changes only white space, since a JSON string holds no raw line end.
func onOneLine(dst []byte, start int) []byte {
	for i, c := range dst[start:] {
		if c == '\n' || c == '\r' {
			dst[start+i] = ' '
		}
	}
	return dst
}
