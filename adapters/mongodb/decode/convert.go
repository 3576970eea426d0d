package decode

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// A converter reports whether a value that is not null fits a column, and if so
// adds it to the builder. With no builder it only tests.
type converter func(document.Value) bool

// Fits makes the test of whether a column holds a value exactly.
func Fits(c *schema.Column) func(document.Value) bool { return newConverter(c, c.Type, nil) }

func newConverter(c *schema.Column, t types.Type, b array.Builder) converter {
	switch t.OID {
	case types.Bool:
		return into(b, func(v document.Value) (bool, bool) {
			return v.Type == bson.TypeBoolean && v.Data[0] != 0, v.Type == bson.TypeBoolean
		})
	case types.Int2:
		return into(b, readInteger[int16])
	case types.Int4:
		return into(b, readInteger[int32])
	case types.Int8:
		return into(b, readInteger[int64])
	case types.Float4:
		return into(b, func(v document.Value) (float32, bool) {
			f, ok := readFloat(v)
			return float32(f), ok && (float64(float32(f)) == f || math.IsNaN(f))
		})
	case types.Float8:
		return into(b, readFloat)
	case types.Numeric:
		if t.Layout() == types.LayoutDecimal {
			return into(b, decimalReader(t))
		}
		return intoText(b, numericReader(t))
	case types.Text, types.Varchar, types.BPChar:
		return intoText(b, textReader(c, t))
	case types.JSON, types.JSONB:
		var text []byte
		return intoText(b, func(v document.Value) ([]byte, bool) {
			text = document.AppendJSON(text[:0], v)
			return text, true
		})
	case types.Bytea:
		return into(b, func(v document.Value) ([]byte, bool) {
			if v.Type != bson.TypeBinary && !v.IsString() {
				return v.Data, c.Raw
			}
			return v.Bytes(), true
		})
	case types.UUID:
		return into(b, uuidReader(c))
	case types.Date:
		return into(b, func(v document.Value) (arrow.Date32, bool) {
			millis, ok := readDate(v, dayMillis)
			return arrow.Date32(millis / dayMillis), ok
		})
	case types.Timestamp, types.TimestampTZ:
		step := DateStep(t)
		return into(b, func(v document.Value) (arrow.Timestamp, bool) {
			millis, ok := readDate(v, step)
			return arrow.Timestamp(millis * 1000), ok
		})
	case types.Time:
		return into(b, timeReader(t))
	}
	return arrayConverter(c, t, b)
}

func into[T any](b array.Builder, read func(document.Value) (T, bool)) converter {
	target, _ := b.(interface{ Append(T) })
	return func(v document.Value) bool {
		value, ok := read(v)
		if ok && target != nil {
			target.Append(value)
		}
		return ok
	}
}

func intoText(b array.Builder, read func(document.Value) ([]byte, bool)) converter {
	if text, ok := b.(*array.StringBuilder); ok {
		b = text.BinaryBuilder
	}
	return into(b, read)
}

func arrayConverter(c *schema.Column, t types.Type, b array.Builder) converter {
	fits := newConverter(c, types.Type{OID: t.OID.Elem(), Mod: t.Mod}, nil)
	list, _ := b.(*array.ListBuilder)
	var add converter
	if list != nil {
		elem := types.Type{OID: t.OID.Elem(), Mod: t.Mod}
		if elem.OID == types.Numeric { // in an array, every numeric is text
			add = intoText(list.ValueBuilder(), numericReader(elem))
		} else {
			add = newConverter(c, elem, list.ValueBuilder())
		}
	}
	return func(v document.Value) bool {
		if v.Type != bson.TypeArray {
			return false
		}
		for _, item := range v.All() {
			if !item.Null() && !fits(item) {
				return false
			}
		}
		if list == nil {
			return true
		}
		list.Append(true)
		for _, item := range v.All() {
			if item.Null() || !add(item) {
				list.ValueBuilder().AppendNull()
			}
		}
		return true
	}
}

func readInteger[T int16 | int32 | int64](v document.Value) (T, bool) {
	var n int64
	ok := false
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		n, ok = v.Int(), true
	case bson.TypeDouble:
		f := v.Float()
		n, ok = int64(f), f == math.Trunc(f) && f >= -1<<63 && f < 1<<63
	case bson.TypeDecimal128:
		if d, isNumber := document.Decimal(v); isNumber {
			var err error
			n, err = d.Int64()
			ok = err == nil
		}
	}
	return T(n), ok && int64(T(n)) == n
}

func readFloat(v document.Value) (float64, bool) {
	switch v.Type {
	case bson.TypeDouble:
		return v.Float(), true
	case bson.TypeInt32, bson.TypeInt64:
		return float64(v.Int()), document.ExactFloat(v.Int())
	case bson.TypeDecimal128:
		text := v.Raw().Decimal128().String()
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return f, err == nil
		}
		d, _ := document.Decimal(v)
		return f, d.Cmp(ExactDecimal(f)) == 0
	}
	return 0, false
}

// ExactDecimal is a finite double to 34 digits, which is how MongoDB compares it with a Decimal128.
func ExactDecimal(f float64) *apd.Decimal {
	d, _, _ := apd.NewFromString(strconv.FormatFloat(f, 'e', 33, 64))
	return d
}

// readNumeric reads a number that the type's precision and scale leave unchanged.
func readNumeric(v document.Value, t types.Type) (types.Decimal, bool) {
	d, ok := document.Decimal(v)
	if !ok || t.Mod == types.NoMod {
		return d, ok
	}
	value, err := types.ApplyMod(t, d, false)
	if err != nil {
		return nil, false
	}
	scaled := value.(types.Decimal)
	return scaled, scaled.Form == apd.Finite && scaled.Cmp(d) == 0
}

func numericReader(t types.Type) func(document.Value) ([]byte, bool) {
	var text []byte
	return func(v document.Value) ([]byte, bool) {
		d, ok := readNumeric(v, t)
		if ok {
			text = d.Append(text[:0], 'f')
		}
		return text, ok
	}
}

func decimalReader(t types.Type) func(document.Value) (decimal128.Num, bool) {
	precision, scale, _ := t.Digits()
	// A double tells all decimals of up to 15 digits apart, so money needs no big number.
	unit, limit := math.Pow10(scale), math.Pow10(min(precision, 15))
	return func(v document.Value) (decimal128.Num, bool) {
		if v.Type != bson.TypeDecimal128 && scale <= 15 {
			f, ok := readFloat(v)
			if n := math.Round(f * unit); ok && math.Abs(n) < limit && n/unit == f {
				return decimal128.FromI64(int64(n)), true
			}
		}
		d, ok := readNumeric(v, t)
		if !ok {
			return decimal128.Num{}, false
		}
		n, err := types.PackDecimal(d, int32(scale))
		return n, err == nil
	}
}

// MaxLength is the most characters that a text type holds.
func MaxLength(t types.Type) (int, bool) { return int(t.Mod) - 4, t.Mod != types.NoMod }

func textReader(c *schema.Column, t types.Type) func(document.Value) ([]byte, bool) {
	write := document.AppendText
	if c.AnyScalar {
		write = document.AppendAnyText
	}
	var text []byte
	limit, limited := MaxLength(t)
	return func(v document.Value) (out []byte, ok bool) {
		if v.Type == bson.TypeString && t.OID != types.BPChar {
			out, ok = v.Bytes(), document.ValidText(v.Bytes())
		} else {
			text, ok = write(text[:0], v)
			out = text
		}
		if !limited || !ok {
			return out, ok
		}
		length := utf8.RuneCount(out)
		for ; t.OID == types.BPChar && length < limit; length++ {
			text = append(text, ' ')
			out = text
		}
		return out, length <= limit
	}
}

func uuidReader(c *schema.Column) func(document.Value) ([]byte, bool) {
	return func(v document.Value) ([]byte, bool) {
		if !v.IsUUID() {
			return nil, false
		}
		if v.Subtype() == bson.TypeBinaryUUIDOld {
			id := c.SwapLegacyUUID([16]byte(v.Bytes()))
			return id[:], true
		}
		return v.Bytes(), true
	}
}

const dayMillis = 24 * 60 * 60 * 1000

// DateStep is the distance between the values of a date or timestamp type, in milliseconds.
func DateStep(t types.Type) int64 {
	switch {
	case t.OID == types.Date:
		return dayMillis
	case t.Mod >= 0 && t.Mod < 3:
		return int64(math.Pow10(3 - int(t.Mod)))
	}
	return 1
}

func readDate(v document.Value, step int64) (int64, bool) {
	if v.Type != bson.TypeDateTime {
		return 0, false
	}
	millis := v.Int()
	return millis, millis >= document.MinDate && millis <= document.MaxDate && (step == 1 || millis%step == 0)
}

func timeReader(t types.Type) func(document.Value) (arrow.Time64, bool) {
	env := types.DefaultEnv()
	return func(v document.Value) (arrow.Time64, bool) {
		if !v.IsString() {
			return 0, false
		}
		exact, err := types.ParseText(env, t.Bare(), string(v.Bytes()))
		if err != nil {
			return 0, false
		}
		rounded, err := types.ApplyMod(t, exact, false)
		return arrow.Time64(exact.(types.Clock)), err == nil && rounded == exact
	}
}
