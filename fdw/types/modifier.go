package types

import (
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgerrcode"
)

// The bits of an interval modifier's upper half, one for each field that it keeps.
const (
	maskMonth  = 1 << 1
	maskYear   = 1 << 2
	maskDay    = 1 << 3
	maskHour   = 1 << 10
	maskMinute = 1 << 11
	maskSecond = 1 << 12

	anyPrecision = 0xffff
)

var intervalFields = map[int32]string{
	maskYear: " year", maskMonth: " month", maskDay: " day", maskHour: " hour", maskMinute: " minute", maskSecond: " second",
	maskYear | maskMonth:                         " year to month",
	maskDay | maskHour:                           " day to hour",
	maskDay | maskHour | maskMinute:              " day to minute",
	maskDay | maskHour | maskMinute | maskSecond: " day to second",
	maskHour | maskMinute:                        " hour to minute",
	maskHour | maskMinute | maskSecond:           " hour to second",
	maskMinute | maskSecond:                      " minute to second",
}

// String is the type as format_type prints it.
func (t Type) String() string {
	if elem := t.OID.Elem(); elem != 0 && elem.Array() == t.OID {
		return Type{OID: elem, Mod: t.Mod}.String() + "[]"
	}
	name := t.OID.SQLName()
	if t.Mod < 0 {
		if t.OID == BPChar {
			return t.OID.Name()
		}
		return name
	}
	switch t.OID {
	case BPChar, Varchar:
		if t.Mod > 4 {
			return fmt.Sprintf("%s(%d)", name, t.Mod-4)
		}
	case Numeric:
		if precision, scale, ok := t.Digits(); ok {
			return fmt.Sprintf("%s(%d,%d)", name, precision, scale)
		}
	case Time, TimeTZ, Timestamp, TimestampTZ:
		return strings.Replace(name, " ", fmt.Sprintf("(%d) ", t.Mod), 1)
	case Interval:
		name += intervalFields[t.Mod>>16]
		if precision := t.Mod & anyPrecision; precision != anyPrecision {
			return fmt.Sprintf("%s(%d)", name, precision)
		}
	}
	return name
}

// ApplyMod fits v to t's modifier. Only an explicit cast cuts a string that is too long.
func ApplyMod(t Type, v Value, explicit bool) (Value, error) {
	if t.Mod < 0 {
		return v, nil
	}
	switch v := v.(type) {
	case string:
		if (t.OID == BPChar || t.OID == Varchar) && t.Mod >= 4 {
			return FitString(t, v, explicit)
		}
	case Decimal:
		if precision, scale, ok := t.Digits(); ok {
			return fitDecimal(v, precision, scale)
		}
	case Clock:
		return Clock(roundMicros(int64(v), t.Mod)), nil
	case ZonedClock:
		local, east := v.Parts()
		return NewZonedClock(Clock(roundMicros(int64(local), t.Mod)), east), nil
	case Micros:
		return v.Round(t.Mod), nil
	case Span:
		return fitSpan(v, t.Mod)
	case []Value:
		if t.OID != Record {
			return fitElems(Type{OID: t.OID.Elem(), Mod: t.Mod, Row: t.Row}, v, explicit)
		}
	}
	return v, nil
}

func fitElems(t Type, elems []Value, explicit bool) (fitted []Value, err error) {
	fitted = make([]Value, len(elems))
	for i, elem := range elems {
		if fitted[i], err = ApplyMod(t, elem, explicit); err != nil {
			return nil, err
		}
	}
	return fitted, nil
}

// FitString is ApplyMod for character(n) and character varying(n).
func FitString(t Type, s string, explicit bool) (string, error) {
	room := int(t.Mod - 4)
	if t.OID == Varchar && len(s) <= room {
		return s, nil
	}
	for i := range s {
		if room--; room >= 0 {
			continue
		}
		if !explicit && strings.TrimLeft(s[i:], " ") != "" {
			return "", Errorf(pgerrcode.StringDataRightTruncationDataException, "value too long for type %s", t)
		}
		return s[:i], nil
	}
	if t.OID == BPChar {
		s += strings.Repeat(" ", room)
	}
	return s, nil
}

// Round keeps some digits of the second. Halves round away from PostgreSQL's epoch, not from ours.
func (m Micros) Round(precision int32) Micros {
	if !m.Finite() {
		return m
	}
	return Micros(roundMicros(int64(m-PostgresEpoch), precision)) + PostgresEpoch
}

// roundMicros keeps some digits of the second, rounding halves away from zero.
func roundMicros(n int64, precision int32) int64 {
	if precision >= 6 {
		return n
	}
	unit := int64(powersOfTen[6-precision])
	if n < 0 {
		return (n - unit/2) / unit * unit
	}
	return (n + unit/2) / unit * unit
}

func fitSpan(s Span, mod int32) (Span, error) {
	if !s.Finite() {
		return s, nil
	}
	switch fields := mod >> 16; {
	case fields&maskSecond != 0:
	case fields&maskMinute != 0:
		s.Micros -= s.Micros % MicrosPerMinute
	case fields&maskHour != 0:
		s.Micros -= s.Micros % MicrosPerHour
	case fields&maskDay != 0:
		s.Micros = 0
	case fields&maskMonth != 0:
		s = Span{Months: s.Months}
	default:
		s = Span{Months: s.Months / 12 * 12}
	}
	rounded := roundMicros(s.Micros, mod&anyPrecision)
	if math.Abs(float64(rounded)-float64(s.Micros)) > MicrosPerMinute {
		return s, ErrIntervalRange
	}
	s.Micros = rounded
	return s, nil
}
