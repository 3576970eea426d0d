package types

import (
	"math"

	"github.com/cockroachdb/apd/v3"
)

// Value is one SQL value, and nil is NULL. Values are never changed once made.
//
//	LayoutBool                    bool
//	LayoutInt16, Int32, Int64     int64
//	LayoutFloat32, Float64        float64
//	LayoutDecimal, Numeric        Decimal
//	LayoutString                  string: valid UTF-8 without NUL; jsonb in its output form
//	LayoutBytes                   []byte
//	LayoutDate                    Days
//	LayoutTime                    Clock
//	LayoutTimeTZ                  ZonedClock
//	LayoutTimestamp               Micros
//	LayoutInterval                Span
//	LayoutUUID                    [16]byte
//	LayoutArray, Record           []Value
type Value = any

// Decimal is a numeric value. Its exponent is minus its display scale, so never
// positive, and zero is never negative.
type Decimal = *apd.Decimal

// Days is a date, counted from 1970-01-01.
type Days int32

// Micros is a timestamp, counted from 1970-01-01. With a time zone it is in UTC.
type Micros int64

// The infinities, encoded as the engine encodes them.
const (
	InfiniteDays   Days   = math.MaxInt32
	InfiniteMicros Micros = math.MaxInt64
)

// Finite reports whether d is neither infinity nor -infinity.
func (d Days) Finite() bool { return d != InfiniteDays && d != -InfiniteDays }

// Finite reports whether m is neither infinity nor -infinity.
func (m Micros) Finite() bool { return m != InfiniteMicros && m != -InfiniteMicros }

// Clock is a time of day, in microseconds.
type Clock int64

// ZonedClock is a time with time zone, packed so that it sorts as PostgreSQL
// sorts it: by the instant, then by the zone.
type ZonedClock int64

const (
	zoneBits = 21 // a POSIX zone may be a week from UTC
	zoneBias = 1 << (zoneBits - 1)
)

// NewZonedClock packs a local time with its offset, in seconds east of UTC.
func NewZonedClock(local Clock, east int) ZonedClock {
	return ZonedClock((int64(local)-int64(east)*1e6)<<zoneBits | int64(zoneBias-east))
}

// Parts is the inverse of NewZonedClock.
func (z ZonedClock) Parts() (local Clock, east int) {
	east = zoneBias - int(z&(1<<zoneBits-1))
	return Clock(int64(z>>zoneBits) + int64(east)*1e6), east
}

// Span is an interval. Its memory layout is the engine's and Arrow columns'.
type Span struct {
	Months, Days int32
	Micros       int64
}
