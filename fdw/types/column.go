package types

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// encoder appends one row of a column.
type encoder = func(dst []byte, row int) []byte

// NewEncoder gives a function that appends the text or binary form of a column's
// row, which must not be NULL. The common types are neither boxed nor allocated.
func NewEncoder(env *Env, t Type, binaryForm bool, column arrow.Array) func(dst []byte, row int) []byte {
	direct, boxed := textEncoder, AppendText
	if binaryForm {
		direct, boxed = binaryEncoder, AppendBinary
	}
	if encode := direct(env, t, column); encode != nil {
		return encode
	}
	return func(dst []byte, row int) []byte { return boxed(dst, env, t, ValueAt(column, t, row)) }
}

func integerEncoder[T int16 | int32 | int64](values []T) encoder {
	return func(dst []byte, row int) []byte { return strconv.AppendInt(dst, int64(values[row]), 10) }
}

func scaleOf(column *array.Decimal128) int {
	return int(column.DataType().(*arrow.Decimal128Type).Scale)
}

func textEncoder(env *Env, t Type, column arrow.Array) encoder {
	switch c := column.(type) {
	case *array.String:
		return func(dst []byte, row int) []byte { return append(dst, c.Value(row)...) }
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return appendBool(dst, c.Value(row), 't', 'f') }
	case *array.Int16:
		return integerEncoder(c.Values())
	case *array.Int32:
		return integerEncoder(c.Values())
	case *array.Int64:
		if t.OID != TimeTZ && !isObjectName(t.OID) {
			return integerEncoder(c.Values())
		}
	case *array.Float32:
		return func(dst []byte, row int) []byte {
			return appendFloat(dst, float64(c.Value(row)), 32, env.ExtraFloatDigits)
		}
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendFloat(dst, c.Value(row), 64, env.ExtraFloatDigits) }
	case *array.Decimal128:
		scale := scaleOf(c)
		return func(dst []byte, row int) []byte { return appendPacked(dst, c.Value(row), scale) }
	case *array.Binary:
		return func(dst []byte, row int) []byte { return appendBytea(dst, c.Value(row), env.ByteaEscape) }
	case *array.Date32:
		style := dateStyleOf(env)
		return func(dst []byte, row int) []byte { return style.appendDate(dst, Days(c.Value(row))) }
	case *array.Time64:
		return func(dst []byte, row int) []byte { return appendClock(dst, Clock(c.Value(row))) }
	case *array.Timestamp:
		style, zone := dateStyleOf(env), env.ZoneOf(t.OID)
		return func(dst []byte, row int) []byte { return style.appendTimestamp(dst, Micros(c.Value(row)), zone) }
	case *array.FixedSizeBinary:
		if t.OID == UUID {
			return func(dst []byte, row int) []byte { return appendUUID(dst, c.Value(row)) }
		}
	}
	return nil
}

func binaryEncoder(_ *Env, t Type, column arrow.Array) encoder {
	order := binary.BigEndian
	switch c := column.(type) {
	case *array.String:
		switch t.OID {
		case Char:
		case Numeric:
			return func(dst []byte, row int) []byte { return appendNumericBinary(dst, c.Value(row)) }
		case JSONB, JSONPath:
			return func(dst []byte, row int) []byte { return append(append(dst, jsonbVersion), c.Value(row)...) }
		default:
			return func(dst []byte, row int) []byte { return append(dst, c.Value(row)...) }
		}
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return appendBool(dst, c.Value(row), 1, 0) }
	case *array.Int16:
		return func(dst []byte, row int) []byte { return order.AppendUint16(dst, uint16(c.Value(row))) }
	case *array.Int32:
		return func(dst []byte, row int) []byte { return order.AppendUint32(dst, uint32(c.Value(row))) }
	case *array.Int64:
		if t.OID == Int8 {
			return func(dst []byte, row int) []byte { return appendInt64(dst, c.Value(row)) }
		}
	case *array.Float32:
		return func(dst []byte, row int) []byte { return order.AppendUint32(dst, math.Float32bits(c.Value(row))) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return order.AppendUint64(dst, math.Float64bits(c.Value(row))) }
	case *array.Decimal128:
		scale := scaleOf(c)
		return func(dst []byte, row int) []byte {
			return appendPackedBinary(dst, c.Value(row), scale)
		}
	case *array.Binary:
		return func(dst []byte, row int) []byte { return append(dst, c.Value(row)...) }
	case *array.Date32:
		return func(dst []byte, row int) []byte { return appendDateBinary(dst, Days(c.Value(row))) }
	case *array.Time64:
		return func(dst []byte, row int) []byte { return appendInt64(dst, int64(c.Value(row))) }
	case *array.Timestamp:
		return func(dst []byte, row int) []byte { return appendTimestampBinary(dst, Micros(c.Value(row))) }
	case *array.FixedSizeBinary:
		if t.OID == UUID {
			return func(dst []byte, row int) []byte { return append(dst, c.Value(row)...) }
		}
	}
	return nil
}

// decoder adds one value in binary form to a column.
type decoder = func(data []byte) error

// NewBinaryDecoder gives a function that adds a value, as a PostgreSQL server
// sends it in binary for type t, to a column that NewBuilder(t) started. It does
// not keep data, and nil is NULL. The common types are neither boxed nor allocated.
func NewBinaryDecoder(t Type, column array.Builder) func(data []byte) error {
	env := DefaultEnv()
	boxed := func(data []byte) error {
		v, err := ParseBinary(env, t, data)
		if err != nil {
			return err
		}
		return Append(column, v)
	}
	decode := directDecoder(t, column, boxed)
	size := int(t.OID.Size())
	if t.Layout() == LayoutString {
		size = -1
	}
	return func(data []byte) error {
		if data == nil {
			column.AppendNull()
			return nil
		}
		if size > 0 && len(data) != size {
			return checkSize(data, size)
		}
		return decode(data)
	}
}

func directDecoder(t Type, column array.Builder, boxed decoder) decoder {
	switch b := column.(type) {
	case *array.BooleanBuilder:
		return func(data []byte) error { b.Append(data[0] != 0); return nil }
	case *array.Int16Builder:
		return func(data []byte) error { b.Append(readInt16(data)); return nil }
	case *array.Int32Builder:
		return func(data []byte) error { b.Append(readInt32(data)); return nil }
	case *array.Int64Builder:
		if t.OID == Int8 {
			return func(data []byte) error { b.Append(readInt64(data)); return nil }
		}
	case *array.Float32Builder:
		return func(data []byte) error { b.Append(readFloat32(data)); return nil }
	case *array.Float64Builder:
		return func(data []byte) error { b.Append(readFloat64(data)); return nil }
	case *array.BinaryBuilder:
		return func(data []byte) error { b.Append(data); return nil }
	case *array.Date32Builder:
		return checkedDecoder(readDate, b.Append)
	case *array.Time64Builder:
		return checkedDecoder(readClock, b.Append)
	case *array.TimestampBuilder:
		return checkedDecoder(readTimestamp, b.Append)
	case *array.FixedSizeBinaryBuilder:
		if t.OID == UUID {
			return func(data []byte) error { b.Append(data); return nil }
		}
	case *array.Decimal128Builder:
		precision, scale, _ := t.Digits()
		return func(data []byte) error {
			if n, err := readNumericBinary(data); err == nil {
				if packed, ok := n.packed(precision, scale); ok {
					b.Append(packed)
					return nil
				}
			}
			return boxed(data)
		}
	case *array.StringBuilder:
		if t.OID != Char {
			return stringDecoder(t.OID, b.BinaryBuilder)
		}
	}
	return boxed
}

func checkedDecoder[From, To ~int32 | ~int64](read func([]byte) (From, error), add func(To)) decoder {
	return func(data []byte) error {
		v, err := read(data)
		if err == nil {
			add(To(v))
		}
		return err
	}
}

func stringDecoder(oid OID, column *array.BinaryBuilder) decoder {
	switch oid {
	case Numeric:
		var text []byte
		return func(data []byte) error {
			n, err := readNumericBinary(data)
			if err == nil {
				text = n.appendText(text[:0])
				column.Append(text)
			}
			return err
		}
	case JSONB, JSONPath:
		return func(data []byte) error {
			text, err := cutJSONBVersion(data)
			if err == nil {
				column.Append(text)
			}
			return err
		}
	default:
		return func(data []byte) error { column.Append(data); return nil }
	}
}

// BatchBytes is the size of a batch's buffers.
func BatchBytes(batch arrow.RecordBatch) (bytes int64) {
	for _, column := range batch.Columns() {
		if coded, ok := column.(*array.Dictionary); ok { // batches share their dictionary
			column = coded.Indices()
		}
		bytes += int64(column.Data().SizeInBytes())
	}
	return bytes
}
