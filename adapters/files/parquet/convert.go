package parquet

import (
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// shape is the SQL side of a stored type.
type shape struct {
	natural  types.Type // of the values that valuesOf gives
	inferred types.Type // differs for JSON, which is read as text and then parsed
	nested   bool       // it is read as JSON
}

var naturalTypes = map[arrow.Type]types.OID{
	arrow.BOOL: types.Bool, arrow.INT8: types.Int2, arrow.UINT8: types.Int2, arrow.INT16: types.Int2, arrow.UINT16: types.Int4,
	arrow.INT32: types.Int4, arrow.UINT32: types.Int8, arrow.INT64: types.Int8, arrow.UINT64: types.Numeric, arrow.DECIMAL256: types.Numeric,
	arrow.FLOAT16: types.Float4, arrow.FLOAT32: types.Float4, arrow.FLOAT64: types.Float8,
	arrow.STRING: types.Text, arrow.LARGE_STRING: types.Text, arrow.STRING_VIEW: types.Text, arrow.NULL: types.Text,
	arrow.BINARY: types.Bytea, arrow.LARGE_BINARY: types.Bytea, arrow.BINARY_VIEW: types.Bytea, arrow.FIXED_SIZE_BINARY: types.Bytea,
	arrow.DATE32: types.Date, arrow.DATE64: types.Date, arrow.TIME32: types.Time, arrow.TIME64: types.Time, arrow.DURATION: types.Interval,
}

func shapeOf(stored arrow.DataType, logical schema.LogicalType) shape {
	of := func(t types.Type) shape { return shape{natural: t, inferred: t} }
	asJSON := shape{natural: types.Text.Type(), inferred: types.JSONB.Type(), nested: true}
	switch t := stored.(type) {
	case arrow.ExtensionType:
		return shapeOf(t.StorageType(), logical)
	case *arrow.DictionaryType:
		return shapeOf(t.ValueType, logical)
	case *arrow.MapType, *arrow.StructType:
		return asJSON
	case arrow.ListLikeType:
		if elem := shapeOf(t.Elem(), logical); !elem.nested && elem.natural.OID.Elem() == 0 {
			return shape{natural: types.ArrayOf(elem.natural.Bare()), inferred: types.ArrayOf(elem.inferred)}
		}
		return asJSON
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return of(types.TimestampTZ.Type())
		}
		return of(types.Timestamp.Type())
	case *arrow.Decimal128Type:
		return of(types.NumericOf(int(t.Precision), int(t.Scale)))
	}
	switch logical.(type) {
	case schema.JSONLogicalType:
		return shape{natural: types.Text.Type(), inferred: types.JSONB.Type()}
	case schema.EnumLogicalType:
		return of(types.Text.Type())
	case schema.UUIDLogicalType:
		return of(types.UUID.Type())
	case schema.IntervalLogicalType:
		return of(types.Interval.Type())
	}
	if oid, ok := naturalTypes[stored.ID()]; ok {
		return of(oid.Type())
	}
	return of(types.Text.Type())
}

// toMicros rounds nanoseconds, as PostgreSQL's input does. The infinities stay as they are.
func toMicros(n int64, unit arrow.TimeUnit) (_ int64, ok bool) {
	switch {
	case unit == arrow.Microsecond || n == math.MaxInt64 || n == -math.MaxInt64:
		return n, true
	case unit == arrow.Nanosecond:
		micros, rest := types.FloorDiv(n, 1000)
		return micros + rest/500, true
	}
	factor := int64(unit.Multiplier() / 1000)
	return n * factor, n < math.MaxInt64/factor && n > -math.MaxInt64/factor
}

// convert gives stored values as a column of type t.
func (s shape) convert(stored arrow.Array, t types.Type, style format.Style, misfit format.Misfit) arrow.Array {
	if ready := s.asItIs(stored, t); ready != nil {
		return ready
	}
	if s.natural.OID == types.Bytea && t.Layout() == types.LayoutString { // older programs do not mark their strings
		s.natural = types.Text.Type()
	}
	builder, value := types.NewBuilder(t), s.valuesOf(stored)
	builder.Reserve(stored.Len())
	for row := range stored.Len() {
		v, err := value(row)
		if err == nil && v != nil && s.natural != t {
			v, err = s.cast(v, t, style)
		}
		if err == nil {
			err = types.Append(builder, v)
		}
		if err != nil {
			if builder.AppendNull(); !misfit(row, err) {
				break
			}
		}
	}
	return builder.NewArray()
}

func (s shape) cast(v types.Value, t types.Type, style format.Style) (types.Value, error) {
	switch from := s.natural; {
	case from.OID == t.OID, from.Layout() == types.LayoutTimestamp && t.Layout() == types.LayoutTimestamp:
		return types.ApplyMod(t, v, false)
	case from.OID == types.Float4 && t.OID == types.Float8, from.OID.IsInteger() && t.OID == types.Int8:
		return v, nil
	}
	return style.Parse(t, types.FormatText(format.Neutral, s.natural, v))
}

// asItIs gives the stored buffers as a column of type t, or nil if they need more than a check.
func (s shape) asItIs(stored arrow.Array, t types.Type) arrow.Array {
	switch values := stored.(type) {
	case *array.Timestamp:
		if t.Layout() != types.LayoutTimestamp || t.Mod != types.NoMod {
			return nil
		}
		unit, micros := values.DataType().(*arrow.TimestampType).Unit, make([]int64, values.Offset()+values.Len())
		for row, n := range values.Values() {
			var ok bool
			if micros[values.Offset()+row], ok = toMicros(int64(n), unit); !ok || !inRange(micros[values.Offset()+row]) {
				return nil
			}
		}
		buffers := []*memory.Buffer{values.Data().Buffers()[0], memory.NewBufferBytes(arrow.GetBytes(micros))}
		return array.MakeFromData(array.NewData(t.Arrow(), values.Len(), buffers, nil, values.NullN(), values.Offset()))
	case *array.String:
		if !sameValues(s.natural, t) || !document.ValidText(values.ValueBytes()) {
			return nil
		}
		for row := range values.Len() { // two broken values may make one whole character
			if text := values.Value(row); text != "" && !utf8.RuneStart(text[0]) {
				return nil
			}
		}
		return stored
	case *array.Boolean, *array.Int16, *array.Int32, *array.Int64, *array.Float32, *array.Float64, *array.Decimal128, *array.Binary, *array.Date32:
		if s.natural == t && arrow.TypeEqual(stored.DataType(), t.Arrow()) {
			return stored
		}
	}
	return nil
}

func inRange(micros int64) bool {
	return micros >= -types.JulianEpoch*types.MicrosPerDay || micros == -math.MaxInt64
}

type getter = func(row int) (types.Value, error)

// valuesOf reads stored values as the natural type.
func (s shape) valuesOf(stored arrow.Array) getter {
	get := s.getter(stored)
	return func(row int) (types.Value, error) {
		if stored.DataType().ID() == arrow.NULL || stored.IsNull(row) {
			return nil, nil
		}
		return get(row)
	}
}

func plain[T any](at func(int) T, convert func(T) types.Value) getter {
	return func(row int) (types.Value, error) { return convert(at(row)), nil }
}

func widened[T int8 | uint8 | uint16 | uint32](n T) types.Value { return int64(n) }

func timed[T ~int32 | ~int64](at func(int) T, unit arrow.TimeUnit, convert func(micros int64) (types.Value, bool)) getter {
	return func(row int) (types.Value, error) {
		micros, fits := toMicros(int64(at(row)), unit)
		if v, ok := convert(micros); ok && fits {
			return v, nil
		}
		return nil, types.ErrTimestampRange
	}
}

func clock(micros int64) (types.Value, bool) {
	return types.Clock(micros), micros >= 0 && micros <= types.MicrosPerDay
}

func (s shape) getter(stored arrow.Array) getter {
	if s.nested {
		var failure error
		encode := jsonEncoder(stored, &failure)
		return func(row int) (types.Value, error) {
			failure = nil
			text := string(encode(nil, row))
			return text, failure
		}
	}
	switch c := stored.(type) {
	case array.ExtensionArray:
		return s.getter(c.Storage())
	case *array.Dictionary:
		entry := s.valuesOf(c.Dictionary())
		return func(row int) (types.Value, error) { return entry(c.GetValueIndex(row)) }
	case array.ListLike:
		element := shape{natural: s.natural.Elem()}.valuesOf(c.ListValues())
		return func(row int) (_ types.Value, err error) {
			start, end := c.ValueOffsets(row)
			items := make([]types.Value, end-start)
			for i := 0; i < len(items) && err == nil; i++ {
				items[i], err = element(int(start) + i)
			}
			return items, err
		}
	case interface{ Value(int) string }:
		return func(row int) (types.Value, error) { return c.Value(row), types.CheckText(c.Value(row)) }
	case interface{ Value(int) []byte }:
		return func(row int) (types.Value, error) { return s.fromBytes(c.Value(row)) }
	case *array.Int8:
		return plain(c.Value, widened)
	case *array.Uint8:
		return plain(c.Value, widened)
	case *array.Uint16:
		return plain(c.Value, widened)
	case *array.Uint32:
		return plain(c.Value, widened)
	case *array.Uint64:
		return plain(c.Value, func(n uint64) types.Value { return apd.NewWithBigInt(new(apd.BigInt).SetUint64(n), 0) })
	case *array.Decimal256:
		scale := c.DataType().(*arrow.Decimal256Type).Scale
		return func(row int) (types.Value, error) {
			return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(c.Value(row).BigInt()), -scale), nil
		}
	case *array.Float16:
		return func(row int) (types.Value, error) { return float64(c.Value(row).Float32()), nil }
	case *array.Date64:
		return plain(c.Value, func(millis arrow.Date64) types.Value { return types.Days(millis / (types.MicrosPerDay / 1000)) })
	case *array.Time32:
		return timed(c.Value, c.DataType().(*arrow.Time32Type).Unit, clock)
	case *array.Time64:
		return timed(c.Value, c.DataType().(*arrow.Time64Type).Unit, clock)
	case *array.Duration:
		return timed(c.Value, c.DataType().(*arrow.DurationType).Unit, func(n int64) (types.Value, bool) { return types.Span{Micros: n}, true })
	case *array.Timestamp:
		return timed(c.Value, c.DataType().(*arrow.TimestampType).Unit, func(n int64) (types.Value, bool) { return types.Micros(n), inRange(n) })
	case *array.Boolean, *array.Int16, *array.Int32, *array.Int64, *array.Float32, *array.Float64, *array.Decimal128, *array.Date32:
		return func(row int) (types.Value, error) { return types.ValueAt(stored, s.natural, row), nil }
	}
	return func(row int) (types.Value, error) { return stored.ValueStr(row), nil }
}

func (s shape) fromBytes(data []byte) (types.Value, error) {
	switch s.natural.OID {
	case types.Text:
		return string(data), types.CheckText(string(data))
	case types.UUID:
		return [16]byte(data), nil
	case types.Interval:
		word := func(i int) int64 { return int64(binary.LittleEndian.Uint32(data[4*i:])) }
		return types.NewSpan(word(0), word(1), word(2)*1000)
	}
	return data, nil
}

// jsonEncoder writes structs and maps as objects, and lists as arrays. It notes a value that it cannot read in failure.
func jsonEncoder(stored arrow.Array, failure *error) format.Encoder {
	var encode format.Encoder
	switch c := stored.(type) {
	case *array.Map:
		key, item := shapeOf(c.Keys().DataType(), nil), jsonEncoder(c.Items(), failure)
		keyAt := key.valuesOf(c.Keys())
		entries := format.ListEncoder(c, func(dst []byte, i int) []byte {
			name, err := keyAt(i)
			if err != nil {
				*failure = err
				return dst
			}
			return item(append(jsonb.AppendString(dst, types.FormatText(format.Neutral, key.natural, name)), ':'), i)
		})
		encode = func(dst []byte, row int) []byte {
			out := entries(dst, row)
			out[len(dst)], out[len(out)-1] = '{', '}'
			return out
		}
	case array.ListLike:
		encode = format.ListEncoder(c, jsonEncoder(c.ListValues(), failure))
	case *array.Struct:
		fields, members := c.DataType().(*arrow.StructType).Fields(), make([]format.Encoder, c.NumField())
		for i := range members {
			members[i] = jsonEncoder(c.Field(i), failure)
		}
		encode = func(dst []byte, row int) []byte {
			start := len(dst)
			for i, member := range members {
				dst = member(append(jsonb.AppendString(append(dst, ','), fields[i].Name), ':'), row)
			}
			dst[start] = '{'
			return append(dst, '}')
		}
	default:
		s, misfits := shapeOf(stored.DataType(), nil), map[int]error{}
		if extension, ok := stored.DataType().(arrow.ExtensionType); ok && extension.ExtensionName() == "arrow.uuid" {
			s.natural = types.UUID.Type()
		}
		leaf := format.NewJSONEncoder(s.natural, s.convert(stored, s.natural, format.Style{}, func(row int, err error) bool {
			misfits[row] = err
			return true
		}))
		return func(dst []byte, row int) []byte {
			if err := misfits[row]; err != nil {
				*failure = err
			}
			return leaf(dst, row)
		}
	}
	return func(dst []byte, row int) []byte {
		if stored.IsNull(row) {
			return append(dst, "null"...)
		}
		return encode(dst, row)
	}
}
