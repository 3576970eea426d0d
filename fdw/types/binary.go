package types

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/jackc/pgerrcode"
)

var (
	errShortData    = Errorf(pgerrcode.ProtocolViolation, "insufficient data left in message")
	errBinaryFormat = Errorf(pgerrcode.InvalidBinaryRepresentation, "incorrect binary data format")
)

const jsonbVersion = 1

func checkSize(data []byte, size int) error {
	switch {
	case len(data) < size:
		return errShortData
	case len(data) > size:
		return errBinaryFormat
	default:
		return nil
	}
}

// AppendBinary appends the binary form of v, which is not NULL.
func AppendBinary(dst []byte, env *Env, t Type, v Value) []byte {
	switch v := v.(type) {
	case string:
		switch t.OID {
		case JSONB, JSONPath:
			dst = append(dst, jsonbVersion)
		case Char:
			return append(dst, CharByte(v))
		}
		return append(dst, v...)
	case bool:
		return appendBool(dst, v, 1, 0)
	case int64:
		switch t.OID {
		case Int2:
			return binary.BigEndian.AppendUint16(dst, uint16(v))
		case Int8:
			return appendInt64(dst, v)
		}
		return appendWords(dst, uint32(v))
	case float64:
		if t.OID == Float4 {
			return appendWords(dst, math.Float32bits(float32(v)))
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v))
	case Decimal:
		return appendNumericBinary(dst, v.Append(nil, 'f'))
	case []byte:
		return append(dst, v...)
	case [16]byte:
		return append(dst, v[:]...)
	case Days:
		return appendDateBinary(dst, v)
	case Clock:
		return appendInt64(dst, int64(v))
	case ZonedClock:
		local, east := v.Parts()
		return appendWords(appendInt64(dst, int64(local)), uint32(-east))
	case Micros:
		return appendTimestampBinary(dst, v)
	case Span:
		return appendWords(appendInt64(dst, v.Micros), uint32(v.Days), uint32(v.Months))
	case []Value:
		if t.OID == Record {
			return appendRecordBinary(dst, env, t, v)
		}
		return appendArrayBinary(dst, env, t, v)
	default:
		panic(notAValue(t, v))
	}
}

func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }

func appendDateBinary(dst []byte, d Days) []byte {
	if d.Finite() {
		d -= PostgresEpochDays
	} else if d < 0 {
		d = math.MinInt32
	}
	return binary.BigEndian.AppendUint32(dst, uint32(d))
}

func appendTimestampBinary(dst []byte, m Micros) []byte {
	if m.Finite() {
		m -= PostgresEpoch
	} else if m < 0 {
		m = math.MinInt64
	}
	return appendInt64(dst, int64(m))
}

func readInt16(data []byte) int16     { return int16(binary.BigEndian.Uint16(data)) }
func readInt32(data []byte) int32     { return int32(binary.BigEndian.Uint32(data)) }
func readInt64(data []byte) int64     { return int64(binary.BigEndian.Uint64(data)) }
func readFloat32(data []byte) float32 { return math.Float32frombits(binary.BigEndian.Uint32(data)) }
func readFloat64(data []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(data)) }

func readDate(data []byte) (Days, error) {
	switch n := readInt32(data); n {
	case math.MaxInt32:
		return InfiniteDays, nil
	case math.MinInt32:
		return -InfiniteDays, nil
	default:
		return CheckDays(int64(n) + PostgresEpochDays)
	}
}

func readTimestamp(data []byte) (Micros, error) {
	switch n := readInt64(data); n {
	case math.MaxInt64:
		return InfiniteMicros, nil
	case math.MinInt64:
		return -InfiniteMicros, nil
	default:
		return Micros(PostgresEpoch).Add(n)
	}
}

func readClock(data []byte) (Clock, error) {
	c := Clock(readInt64(data))
	if c < 0 || c > MicrosPerDay {
		return 0, Errorf(pgerrcode.DatetimeFieldOverflow, "time out of range")
	}
	return c, nil
}

// ParseBinary reads a value's binary form, and applies t's modifier as an
// assignment does. It does not keep data.
func ParseBinary(env *Env, t Type, data []byte) (Value, error) {
	v, err := parseBinary(env, t, data)
	if err != nil {
		return nil, err
	}
	return ApplyMod(t, v, false)
}

func parseBinary(env *Env, t Type, data []byte) (Value, error) {
	if size := t.OID.Size(); size > 0 && (t.Layout() != LayoutString || t.OID == Char) {
		if err := checkSize(data, int(size)); err != nil {
			return nil, err
		}
	}
	switch t.Layout() {
	case LayoutBool:
		return data[0] != 0, nil
	case LayoutInt16:
		return int64(readInt16(data)), nil
	case LayoutInt32:
		return int64(readInt32(data)), nil
	case LayoutInt64:
		if t.OID != Int8 {
			return int64(binary.BigEndian.Uint32(data)), nil
		}
		return readInt64(data), nil
	case LayoutFloat32:
		return float64(readFloat32(data)), nil
	case LayoutFloat64:
		return readFloat64(data), nil
	case LayoutDecimal, LayoutNumeric:
		n, err := readNumericBinary(data)
		if err != nil {
			return nil, err
		}
		return StoredDecimal(string(n.appendText(nil))), nil
	case LayoutString:
		return parseStringBinary(env, t, data)
	case LayoutBytes:
		return append([]byte{}, data...), nil
	case LayoutUUID:
		return [16]byte(data), nil
	case LayoutDate:
		return readDate(data)
	case LayoutTime:
		return readClock(data)
	case LayoutTimeTZ:
		local, err := readClock(data)
		east := -int(readInt32(data[8:]))
		if err == nil && max(east, -east) > MaxZoneOffset {
			err = Errorf(pgerrcode.InvalidTimeZoneDisplacementValue, "time zone displacement out of range")
		}
		return NewZonedClock(local, east), err
	case LayoutTimestamp:
		return readTimestamp(data)
	case LayoutInterval:
		return Span{Micros: readInt64(data), Days: readInt32(data[8:]), Months: readInt32(data[12:])}, nil
	case LayoutArray:
		return parseArrayBinary(env, t, data)
	case LayoutRecord:
		return parseRecordBinary(env, t, data)
	default:
		return nil, Unsupported("binary input of %s", t.OID.SQLName())
	}
}

func cutJSONBVersion(data []byte) ([]byte, error) {
	text, ok := bytes.CutPrefix(data, []byte{jsonbVersion})
	if !ok {
		return nil, Errorf(pgerrcode.InvalidBinaryRepresentation, "unsupported jsonb version number")
	}
	return text, nil
}

func parseStringBinary(env *Env, t Type, data []byte) (v Value, err error) {
	switch {
	case t.OID == Char:
		return CharText(data[0]), nil
	case t.OID == Name && len(data) >= int(Name.Size()):
		return nil, Errorf(pgerrcode.NameTooLong, "identifier too long")
	case t.OID == JSONB || t.OID == JSONPath:
		if data, err = cutJSONBVersion(data); err != nil {
			return nil, err
		}
	}
	text := string(data)
	if err := CheckText(text); err != nil {
		return nil, err
	}
	return parseText(env, t, text)
}
