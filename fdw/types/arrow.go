package types

import (
	"fmt"
	"strconv"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/cockroachdb/apd/v3"
)

// Arrow's own interval type counts nanoseconds, which cannot hold every Span.
var sixteenBytes = &arrow.FixedSizeBinaryType{ByteWidth: 16}

var arrowTypes = [...]arrow.DataType{
	LayoutBool:      arrow.FixedWidthTypes.Boolean,
	LayoutInt16:     arrow.PrimitiveTypes.Int16,
	LayoutInt32:     arrow.PrimitiveTypes.Int32,
	LayoutInt64:     arrow.PrimitiveTypes.Int64,
	LayoutFloat32:   arrow.PrimitiveTypes.Float32,
	LayoutFloat64:   arrow.PrimitiveTypes.Float64,
	LayoutNumeric:   arrow.BinaryTypes.String,
	LayoutString:    arrow.BinaryTypes.String,
	LayoutNone:      arrow.BinaryTypes.String,
	LayoutBytes:     arrow.BinaryTypes.Binary,
	LayoutDate:      arrow.FixedWidthTypes.Date32,
	LayoutTime:      arrow.FixedWidthTypes.Time64us,
	LayoutTimeTZ:    arrow.PrimitiveTypes.Int64,
	LayoutTimestamp: &arrow.TimestampType{Unit: arrow.Microsecond},
	LayoutInterval:  sixteenBytes,
	LayoutUUID:      sixteenBytes,
}

// Arrow is the type of t's columns in batches. Batches live on the Go heap, so
// nobody retains or releases them. A query's result may hold any numeric column
// as Decimal128 or as text, whatever its modifier.
func (t Type) Arrow() arrow.DataType {
	switch layout := t.Layout(); layout {
	case LayoutDecimal:
		precision, scale, _ := t.Digits()
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
	case LayoutArray:
		return arrow.ListOf(t.Elem().Arrow())
	case LayoutRecord:
		var fields []arrow.Field
		for i, f := range t.Fields() {
			fields = append(fields, arrow.Field{Name: strconv.Itoa(i), Type: f.Arrow(), Nullable: true})
		}
		return arrow.StructOf(fields...)
	default:
		return arrowTypes[layout]
	}
}

// Fields gives the types of a record's fields, without modifiers.
func (t Type) Fields() []Type {
	if t.Row == nil {
		return nil
	}
	fields := make([]Type, len(t.Row.Fields))
	for i, f := range t.Row.Fields {
		fields[i] = f.Type.Bare()
	}
	return fields
}

// NewBuilder starts a column of type t.
func NewBuilder(t Type) array.Builder { return array.NewBuilder(memory.DefaultAllocator, t.Arrow()) }

// NewBatch joins columns, of which there may be none, into a batch.
func NewBatch(columns []arrow.Array, rows int) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Type: c.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(rows))
}

// BatchOf builds a batch from rows of values.
func BatchOf(columns []Type, rows [][]Value) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(columns))
	for i, t := range columns {
		builder := NewBuilder(t)
		for _, row := range rows {
			if err := Append(builder, row[i]); err != nil {
				return nil, err
			}
		}
		arrays[i] = builder.NewArray()
	}
	return NewBatch(arrays, len(rows)), nil
}

// Append adds v to a column that NewBuilder started for v's type.
func Append(column array.Builder, v Value) error {
	if v == nil {
		column.AppendNull()
		return nil
	}
	switch b := column.(type) {
	case *array.BooleanBuilder:
		b.Append(v.(bool))
	case *array.Int16Builder:
		b.Append(int16(v.(int64)))
	case *array.Int32Builder:
		b.Append(int32(v.(int64)))
	case *array.Int64Builder:
		if z, ok := v.(ZonedClock); ok {
			v = int64(z)
		}
		b.Append(v.(int64))
	case *array.Float32Builder:
		b.Append(float32(v.(float64)))
	case *array.Float64Builder:
		b.Append(v.(float64))
	case *array.Decimal128Builder:
		n, err := PackDecimal(v.(Decimal), b.Type().(*arrow.Decimal128Type).Scale)
		if err != nil {
			return err
		}
		b.Append(n)
	case *array.StringBuilder:
		if d, ok := v.(Decimal); ok {
			var text [48]byte
			b.BinaryBuilder.Append(appendDecimal(text[:0], d))
		} else {
			b.Append(v.(string))
		}
	case *array.BinaryBuilder:
		b.Append(v.([]byte))
	case *array.Date32Builder:
		b.Append(arrow.Date32(v.(Days)))
	case *array.Time64Builder:
		b.Append(arrow.Time64(v.(Clock)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(v.(Micros)))
	case *array.FixedSizeBinaryBuilder:
		if span, ok := v.(Span); ok {
			v = *(*[16]byte)(unsafe.Pointer(&span))
		}
		raw := v.([16]byte)
		b.Append(raw[:])
	case *array.ListBuilder:
		b.Append(true)
		for _, elem := range v.([]Value) {
			if err := Append(b.ValueBuilder(), elem); err != nil {
				return err
			}
		}
	case *array.StructBuilder:
		b.Append(true)
		for i, field := range v.([]Value) {
			if err := Append(b.FieldBuilder(i), field); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("no value can be added to a column of %s", column.Type())
	}
	return nil
}

// ValueAt reads one value from a column of type t.
func ValueAt(column arrow.Array, t Type, row int) Value {
	if column.IsNull(row) {
		return nil
	}
	switch c := column.(type) {
	case *array.Boolean:
		return c.Value(row)
	case *array.Int16:
		return int64(c.Value(row))
	case *array.Int32:
		return int64(c.Value(row))
	case *array.Int64:
		if t.OID == TimeTZ {
			return ZonedClock(c.Value(row))
		}
		return c.Value(row)
	case *array.Float32:
		return float64(c.Value(row))
	case *array.Float64:
		return c.Value(row)
	case *array.Decimal128:
		return UnpackDecimal(c.Value(row), c.DataType().(*arrow.Decimal128Type).Scale)
	case *array.String:
		if t.OID == Numeric {
			return StoredDecimal(c.Value(row))
		}
		return c.Value(row)
	case *array.Binary:
		return c.Value(row)
	case *array.Dictionary:
		return ValueAt(c.Dictionary(), t, c.GetValueIndex(row))
	case *array.Date32:
		return Days(c.Value(row))
	case *array.Time64:
		return Clock(c.Value(row))
	case *array.Timestamp:
		return Micros(c.Value(row))
	case *array.FixedSizeBinary:
		raw := [16]byte(c.Value(row))
		if t.OID == Interval {
			var span Span
			*(*[16]byte)(unsafe.Pointer(&span)) = raw
			return span
		}
		return raw
	case *array.List:
		start, end := c.ValueOffsets(row)
		elems := make([]Value, end-start)
		for i := range elems {
			elems[i] = ValueAt(c.ListValues(), t.Elem(), int(start)+i)
		}
		return elems
	default:
		fields := make([]Value, len(t.Row.Fields))
		for i, f := range t.Row.Fields {
			fields[i] = ValueAt(column.(*array.Struct).Field(i), f.Type, row)
		}
		return fields
	}
}

// PackDecimal gives d, which has at most the given scale and fits, in LayoutDecimal.
func PackDecimal(d Decimal, scale int32) (decimal128.Num, error) {
	if d.Form != apd.Finite {
		return decimal128.Num{}, Unsupported("%s in a numeric of fixed scale", d.Text('f')).
			WithHint("Declare the column, or cast the value, as numeric without a precision.")
	}
	var n decimal128.Num
	if d.Coeff.IsUint64() {
		n = decimal128.FromU64(d.Coeff.Uint64())
	} else {
		n = decimal128.FromBigInt(d.Coeff.MathBigInt())
	}
	if pad := scale + d.Exponent; pad > 0 {
		n = n.IncreaseScaleBy(pad)
	}
	if d.Negative {
		n = n.Negate()
	}
	return n, nil
}

// UnpackDecimal is the inverse of PackDecimal.
func UnpackDecimal(n decimal128.Num, scale int32) Decimal {
	if low := int64(n.LowBits()); n.HighBits() == low>>63 {
		return apd.New(low, -scale)
	}
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n.BigInt()), -scale)
}

// StoredDecimal reads a value in LayoutNumeric, which is its text output.
func StoredDecimal(text string) Decimal {
	d := new(apd.Decimal)
	if text[0] == '-' {
		d.Negative, text = true, text[1:]
	}
	switch text[0] {
	case 'N':
		d.Form = apd.NaN
		return d
	case 'I':
		d.Form = apd.Infinite
		return d
	}
	var small uint64
	point := -1
	for i := range len(text) {
		if text[i] == '.' {
			point, d.Exponent = i, int32(i+1-len(text))
		} else {
			small = small*10 + uint64(text[i]-'0')
		}
	}
	switch {
	case len(text) <= 19:
		d.Coeff.SetUint64(small)
	case point < 0:
		d.Coeff.SetString(text, 10)
	default:
		d.Coeff.SetString(text[:point]+text[point+1:], 10)
	}
	return d
}
