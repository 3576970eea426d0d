package mysql

import (
	"bytes"
	"database/sql/driver"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pgweave/pgweave/fdw/types"
)

// decoder adds a value, as the driver gives it, to a column.
type decoder func(driver.Value) error

// newDecoder reads values of type t. The type that is sent may have the modifier that t lacks.
// A value that is not in its usual form is read as text, as an assignment would read it.
func newDecoder(t, sent types.Type, column array.Builder) decoder {
	if t.Mod != types.NoMod || sent.OID != t.OID {
		sent = t
	}
	direct := directDecoder(sent, column)
	return func(value driver.Value) error {
		if value == nil {
			column.AppendNull()
			return nil
		}
		if direct(value) {
			return nil
		}
		text := textOf(value)
		if err := types.CheckText(text); err != nil {
			return err
		}
		parsed, err := types.ParseText(pinnedEnv, sent, text)
		if err != nil {
			return err
		}
		return types.Append(column, parsed)
	}
}

// directDecoder gives a function that adds a value in its usual form, and else returns false.
func directDecoder(t types.Type, column array.Builder) func(driver.Value) bool {
	switch b := column.(type) {
	case *array.BooleanBuilder:
		return decoding(b.Append, func(n int64) (bool, bool) { return n == 1, n == 0 || n == 1 })
	case *array.Int16Builder:
		return decoding(b.Append, narrow[int16])
	case *array.Int32Builder:
		return decoding(b.Append, narrow[int32])
	case *array.Int64Builder:
		if t.OID == types.Int8 {
			return decoding(b.Append, narrow[int64])
		}
	case *array.Float32Builder:
		return decoding(b.Append, func(f float64) (float32, bool) { return float32(f), float64(float32(f)) == f })
	case *array.Float64Builder:
		return decoding(b.Append, func(f float64) (float64, bool) { return f, true })
	case *array.Decimal128Builder:
		precision, scale, _ := t.Digits()
		return decoding(b.Append, func(text []byte) (decimal128.Num, bool) { return readDecimal(text, precision, scale) })
	case *array.BinaryBuilder:
		return decoding(b.Append, func(data []byte) ([]byte, bool) { return data, true })
	case *array.StringBuilder:
		if isText(t) {
			return decoding(b.BinaryBuilder.Append, textReader(t))
		}
	case *array.Date32Builder:
		return decoding(b.Append, readDate)
	case *array.TimestampBuilder:
		if t.Mod == types.NoMod {
			return decoding(b.Append, readTimestamp)
		}
	}
	return func(driver.Value) bool { return false }
}

func decoding[From, To any](add func(To), read func(From) (To, bool)) func(driver.Value) bool {
	return func(value driver.Value) bool {
		from, ok := value.(From)
		if !ok {
			return false
		}
		to, ok := read(from)
		if ok {
			add(to)
		}
		return ok
	}
}

func narrow[T int16 | int32 | int64](n int64) (T, bool) { return T(n), int64(T(n)) == n }

func textReader(t types.Type) func([]byte) ([]byte, bool) {
	var padded []byte
	return func(text []byte) ([]byte, bool) {
		ok := utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
		if t.Mod == types.NoMod {
			return text, ok
		}
		spare := int(t.Mod-varlenaHeader) - utf8.RuneCount(text)
		if t.OID == types.BPChar && spare > 0 {
			for padded = append(padded[:0], text...); spare > 0; spare-- {
				padded = append(padded, ' ')
			}
			text = padded
		}
		return text, ok && spare >= 0
	}
}

// readDigits reads a number that has 1 to 18 digits, and nothing else.
func readDigits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) > 0 && len(text) <= 18
}

func readDecimal(text []byte, precision, scale int) (decimal128.Num, bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	var joined [40]byte
	n, ok := readDigits(append(append(joined[:0], whole...), fraction...))
	if negative {
		n = -n
	}
	return decimal128.FromI64(n), ok && len(fraction) == scale && len(whole)+scale <= precision
}

func readDate(text []byte) (arrow.Date32, bool) {
	day, ok := types.PlainDate(text)
	return arrow.Date32(day), ok
}

func readTimestamp(text []byte) (arrow.Timestamp, bool) {
	micros, zoned, ok := types.PlainTimestamp(text)
	return arrow.Timestamp(micros), ok && !zoned
}
