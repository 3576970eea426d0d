package datetime

import (
	"math"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	daysPerMonth  = 30
	secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
)

func defineIntervals(t kernel.Table) {
	t.Define("+", kernel.Of2(addSpans), "interval,interval")
	t.Define("-", kernel.Of2(subtractSpans), "interval,interval")
	t.Define("-", kernel.Of1(negate), "interval")
	commutative(t, "*", "interval", "float8", multiply)
	t.Define("/", kernel.Of2(divide), "interval,float8")
	t.Define("justify_hours", justifying(justifyHours), "interval")
	t.Define("justify_days", justifying(justifyDays), "interval")
	t.Define("justify_interval", justifying(justify), "interval")
}

// spanInfinity is 1 or -1 for the infinities, and otherwise 0.
func spanInfinity(s types.Span) int {
	switch s {
	case types.InfiniteSpan:
		return 1
	case types.MinusInfiniteSpan:
		return -1
	}
	return 0
}

func spanSign(s types.Span) int { return types.Compare(types.Interval.Type(), s, types.Span{}) }

// infiniteSpan is the infinity of a sign. Zero and NaN have none.
func infiniteSpan(sign float64) (types.Span, error) {
	switch {
	case sign > 0:
		return types.InfiniteSpan, nil
	case sign < 0:
		return types.MinusInfiniteSpan, nil
	}
	return types.Span{}, types.ErrIntervalRange
}

func sumOfInfinities(a, b int) (types.Span, error) { return infiniteSpan(float64(a + b)) }

func addSpans(a, b types.Span) (types.Span, error) {
	if !a.Finite() || !b.Finite() {
		return sumOfInfinities(spanInfinity(a), spanInfinity(b))
	}
	var c checked
	return c.span(int64(a.Months)+int64(b.Months), int64(a.Days)+int64(b.Days), c.add(a.Micros, b.Micros))
}

func subtractSpans(a, b types.Span) (types.Span, error) {
	if !a.Finite() || !b.Finite() {
		return sumOfInfinities(spanInfinity(a), -spanInfinity(b))
	}
	var c checked
	return c.span(int64(a.Months)-int64(b.Months), int64(a.Days)-int64(b.Days), c.sub(a.Micros, b.Micros))
}

func negate(s types.Span) (types.Span, error) { return subtractSpans(types.Span{}, s) }

func multiply(_ *kernel.Site, s types.Span, factor float64) (types.Span, error) {
	if !s.Finite() || math.IsInf(factor, 0) {
		return infiniteSpan(float64(spanSign(s)) * factor)
	}
	return spill(float64(float64(s.Months)*factor), float64(float64(s.Days)*factor), float64(float64(s.Micros)*factor))
}

func divide(s types.Span, by float64) (types.Span, error) {
	switch {
	case by == 0:
		return s, types.Errorf(pgerrcode.DivisionByZero, "division by zero")
	case !s.Finite():
		return infiniteSpan(1 / by * float64(spanInfinity(s)))
	}
	return spill(float64(s.Months)/by, float64(s.Days)/by, float64(s.Micros)/by)
}

// spill makes an interval of fractional fields: what is left of the months goes to the
// days, and what is left of the days to the time. Conversions to float64 here and in
// its callers keep the compiler from fusing operations, which would round differently.
func spill(months, days, micros float64) (types.Span, error) {
	if !fits(months, 32) || !fits(days, 32) {
		return types.Span{}, types.ErrIntervalRange
	}
	toMicro := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	spareDays := toMicro((months - math.Trunc(months)) * daysPerMonth)
	spareSeconds := toMicro((days - math.Trunc(days) + spareDays - math.Trunc(spareDays)) * secondsPerDay)
	carried := math.Trunc(spareSeconds / secondsPerDay)
	micros = math.RoundToEven(micros + float64((spareSeconds-carried*secondsPerDay)*1e6))
	if !fits(micros, 64) {
		return types.Span{}, types.ErrIntervalRange
	}
	return types.NewSpan(int64(months), int64(days)+int64(carried)+int64(spareDays), int64(micros))
}

func fits(f float64, bits int) bool {
	limit := float64(uint64(1) << (bits - 1))
	return f >= -limit && f < limit
}

// wideSpan is an interval whose months and days cannot overflow.
type wideSpan struct{ months, days, micros int64 }

func justifying(adjust func(wideSpan) wideSpan) kernel.Kernel {
	return kernel.Of1(func(s types.Span) (types.Span, error) {
		if !s.Finite() {
			return s, nil
		}
		w := adjust(wideSpan{int64(s.Months), int64(s.Days), s.Micros})
		return types.NewSpan(w.months, w.days, w.micros)
	})
}

// carry moves whole units from a field to the one above it, and gives both the same sign.
func carry(large, small, unit int64) (newLarge, newSmall int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

func justifyHours(w wideSpan) wideSpan {
	w.days, w.micros = carry(w.days, w.micros, types.MicrosPerDay)
	return w
}

func justifyDays(w wideSpan) wideSpan {
	w.months, w.days = carry(w.months, w.days, daysPerMonth)
	return w
}

func justify(w wideSpan) wideSpan {
	return justifyDays(justifyHours(wideSpan{days: w.months*daysPerMonth + w.days, micros: w.micros}))
}
