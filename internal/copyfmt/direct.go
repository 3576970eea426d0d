package copyfmt

import (
	"bytes"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw/types"
)

// direct adds a value in its usual spelling to a column, without boxing it. It gives false for any other text.
type direct func(text []byte) bool

// newDirect gives nil for a type that has no such way.
func newDirect(env *types.Env, t types.Type, column array.Builder) direct {
	switch b := column.(type) {
	case *array.Int16Builder:
		return integers(b.UnsafeAppend)
	case *array.Int32Builder:
		return integers(b.UnsafeAppend)
	case *array.Int64Builder:
		if t.OID == types.Int8 {
			return integers(b.UnsafeAppend)
		}
	case *array.Float64Builder:
		return adding(b.UnsafeAppend, func(text []byte) (float64, bool) {
			const longest = 32 // without an exponent, it is in range
			if len(text) > longest || bytes.ContainsFunc(text, func(r rune) bool { return r > '9' }) {
				return 0, false
			}
			f, err := strconv.ParseFloat(string(text), 64)
			return f, err == nil
		})
	case *array.Date32Builder:
		return adding(b.UnsafeAppend, func(text []byte) (arrow.Date32, bool) {
			day, ok := types.PlainDate(text)
			return arrow.Date32(day), ok
		})
	case *array.TimestampBuilder:
		return adding(b.UnsafeAppend, func(text []byte) (arrow.Timestamp, bool) {
			micros, zoned, ok := types.PlainTimestamp(text)
			return arrow.Timestamp(micros), ok && t.Mod == types.NoMod && (zoned == (t.OID == types.TimestampTZ) || !zoned && env.Zone == time.UTC)
		})
	case *array.StringBuilder:
		if t.OID == types.Text || t.OID == types.Varchar {
			const header = 4 // of a modifier
			return adding(b.BinaryBuilder.Append, func(text []byte) ([]byte, bool) {
				return text, (t.Mod == types.NoMod || len(text) <= int(t.Mod-header)) && utf8.Valid(text) && bytes.IndexByte(text, 0) < 0
			})
		}
	}
	return nil
}

func adding[T any](add func(T), read func([]byte) (T, bool)) direct {
	return func(text []byte) bool {
		value, ok := read(text)
		if ok {
			add(value)
		}
		return ok
	}
}

func integers[T int16 | int32 | int64](add func(T)) direct {
	return adding(add, func(text []byte) (T, bool) {
		n, err := strconv.Atoi(string(text))
		return T(n), err == nil && int(T(n)) == n
	})
}
