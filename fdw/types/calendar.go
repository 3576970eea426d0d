package types

import (
	"math"
	"time"

	"github.com/jackc/pgerrcode"
)

// Lengths of time, and the instant 2000-01-01 from which PostgreSQL counts.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour

	PostgresEpochDays = 10957
	PostgresEpoch     = PostgresEpochDays * MicrosPerDay

	// JulianEpoch is the Julian day number of 1970-01-01.
	JulianEpoch = 2440588
)

const (
	firstDay = -JulianEpoch // 4714-11-24 BC
	endDay   = 2145042906   // 5874898-01-01
	// PostgreSQL's timestamps go on for 30 more years, which 64 bits from 1970 cannot hold.
	endTimestampDay = 106751982 // 294247-01-01
)

// The finite timestamps are those from FirstTimestamp up to, but without, EndTimestamp.
const (
	FirstTimestamp Micros = firstDay * MicrosPerDay
	EndTimestamp   Micros = endTimestampDay * MicrosPerDay
)

// The errors for results that their type cannot hold.
var (
	ErrDateRange      = Errorf(pgerrcode.DatetimeFieldOverflow, "date out of range")
	ErrTimestampRange = Errorf(pgerrcode.DatetimeFieldOverflow, "timestamp out of range")
	ErrIntervalRange  = Errorf(pgerrcode.DatetimeFieldOverflow, "interval out of range")
)

// The infinite intervals.
var (
	InfiniteSpan      = Span{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	MinusInfiniteSpan = Span{math.MinInt32, math.MinInt32, math.MinInt64}
)

// Finite reports whether s is neither infinity nor -infinity.
func (s Span) Finite() bool { return s != InfiniteSpan && s != MinusInfiniteSpan }

// NewSpan makes a finite interval, if its months and days fit.
func NewSpan(months, days, micros int64) (Span, error) {
	s := Span{int32(months), int32(days), micros}
	if int64(s.Months) != months || int64(s.Days) != days || !s.Finite() {
		return s, ErrIntervalRange
	}
	return s, nil
}

// FloorDiv divides by a positive number, rounding down, so the remainder is never negative.
func FloorDiv[T ~int | ~int64](n, by T) (quotient, remainder T) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

const secondsPerDay = MicrosPerDay / MicrosPerSecond

// DayNumber counts the days from 1970-01-01 to a date. Year 0 is 1 BC, and a month or
// day out of its range carries over.
func DayNumber(year, month, day int) int64 {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// DaysInMonth is the length of a month.
func DaysInMonth(year, month int) int {
	return int(DayNumber(year, month+1, 1) - DayNumber(year, month, 1))
}

// CheckDays makes a finite date of a day number, if it is in range.
func CheckDays(n int64) (Days, error) {
	if n < firstDay || n >= endDay {
		return 0, ErrDateRange
	}
	return Days(n), nil
}

// Time is the start of a finite date, in UTC.
func (d Days) Time() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// Date splits a finite date. Year 0 is 1 BC.
func (d Days) Date() (year, month, day int) {
	year, m, day := d.Time().Date()
	return year, int(m), day
}

// Parts splits a time of day, or an interval's time, with the sign in every part.
func (c Clock) Parts() (hour, minute, second, micro int) {
	n := int(c)
	return n / MicrosPerHour, n / MicrosPerMinute % 60, n / MicrosPerSecond % 60, n % MicrosPerSecond
}

// Split gives the date and the time of day of a finite timestamp.
func (m Micros) Split() (Days, Clock) {
	days, clock := FloorDiv(m, MicrosPerDay)
	return Days(days), Clock(clock)
}

// Add moves a finite timestamp, if the result is in range.
func (m Micros) Add(micros int64) (Micros, error) {
	sum := m + Micros(micros)
	if (sum > m) != (micros > 0) || sum < FirstTimestamp || sum >= EndTimestamp {
		return 0, ErrTimestampRange
	}
	return sum, nil
}

// MakeTimestamp gives the timestamp of a day number and a time of day, if it is
// in range. With a zone it is the instant at which the zone's clocks show them.
func MakeTimestamp(day int64, clock Clock, zone *time.Location) (Micros, error) {
	const slack = 7 // days by which a zone may bring a local time back into range
	if day < firstDay-slack || day > endTimestampDay+slack {
		return 0, ErrTimestampRange
	}
	midnight := Micros(day * MicrosPerDay)
	if zone != nil {
		clock -= Clock(LocalOffset(zone, midnight+Micros(clock))) * MicrosPerSecond
	}
	return midnight.Add(int64(clock))
}

// At is MakeTimestamp for a date, which may be infinite.
func (d Days) At(clock Clock, zone *time.Location) (Micros, error) {
	if !d.Finite() {
		return Micros(d/InfiniteDays) * InfiniteMicros, nil
	}
	m, err := MakeTimestamp(int64(d), clock, zone)
	if err != nil {
		return 0, Errorf(pgerrcode.DatetimeFieldOverflow, "date out of range for timestamp")
	}
	return m, nil
}

// ISOWeekday counts a finite date's day of the week from 1 for Monday.
func (d Days) ISOWeekday() int {
	_, day := FloorDiv(int(d)+3, 7)
	return day + 1
}
