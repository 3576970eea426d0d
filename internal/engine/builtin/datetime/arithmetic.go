package datetime

import (
	"time"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineArithmetic(t kernel.Table) {
	commutative(t, "+", "date", "int4", func(_ *kernel.Site, d types.Days, n int64) (types.Days, error) { return addDays(d, n) })
	t.Define("-", kernel.Of2(func(d types.Days, n int64) (types.Days, error) { return addDays(d, -n) }), "date,int4")
	t.Define("-", kernel.Of2(daysBetween), "date,date")
	commutative(t, "+", "date", "time", dateAtTime)
	commutative(t, "+", "date", "timetz", dateAtZonedTime)
	t.Define("timestamp", kernel.At2(dateAtTime), "date,time")
	t.Define("timestamptz", kernel.At2(dateAtTime), "date,time")
	t.Define("timestamptz", kernel.At2(dateAtZonedTime), "date,timetz")

	defineShift(t, "date", shiftDate, negate)
	defineShift(t, "time", shiftTime, negateTime)
	defineShift(t, "timetz", shiftZonedTime, negateTime)
	defineShift(t, "timestamp", shiftTimestamp, negate)
	defineShift(t, "timestamptz", shiftTimestamp, negate)
	t["date_add(timestamptz,interval)"] = t["+(timestamptz,interval)"]
	t["date_subtract(timestamptz,interval)"] = t["-(timestamptz,interval)"]
	t.Define("date_add", inNamedZone(addSpan), "timestamptz,interval,text")
	t.Define("date_subtract", inNamedZone(func(m types.Micros, s types.Span, zone *time.Location) (types.Micros, error) {
		back, err := negate(s)
		if err != nil {
			return 0, err
		}
		return addSpan(m, back, zone)
	}), "timestamptz,interval,text")

	t.Define("-", kernel.Total2(func(a, b types.Clock) types.Span { return types.Span{Micros: int64(a - b)} }), "time,time")
	t.Define("-", kernel.Of2(elapsed), "timestamp,timestamp", "timestamptz,timestamptz")
	t.Define("age", kernel.At2(age), "timestamp,timestamp", "timestamptz,timestamptz")
	t.Define("age", kernel.At1(func(site *kernel.Site, m types.Micros) (types.Span, error) {
		midnight, err := site.Env.Today().At(0, site.Env.ZoneOf(site.Args[0].OID))
		if err != nil {
			return types.Span{}, err
		}
		return age(site, midnight, m)
	}), "timestamp", "timestamptz")

	t.Define("isfinite", kernel.Total1(types.Days.Finite), "date")
	t.Define("isfinite", kernel.Total1(types.Micros.Finite), "timestamp", "timestamptz")
	t.Define("isfinite", kernel.Total1(types.Span.Finite), "interval")
}

// shift moves a value by an interval.
type shift[T, R any] func(*kernel.Site, T, types.Span) (R, error)

func defineShift[T, R any](t kernel.Table, name string, forward shift[T, R], reverse func(types.Span) (types.Span, error)) {
	commutative(t, "+", name, "interval", forward)
	t.Define("-", kernel.At2(func(site *kernel.Site, v T, s types.Span) (result R, err error) {
		if s, err = reverse(s); err != nil {
			return result, err
		}
		return forward(site, v, s)
	}), name+",interval")
}

func addDays(d types.Days, n int64) (types.Days, error) {
	if !d.Finite() {
		return d, nil
	}
	return types.CheckDays(int64(d) + n)
}

func daysBetween(a, b types.Days) (int64, error) {
	if !a.Finite() || !b.Finite() {
		return 0, overflow("cannot subtract infinite dates")
	}
	return int64(a - b), nil
}

func dateAtTime(site *kernel.Site, d types.Days, t types.Clock) (types.Micros, error) {
	return d.At(t, site.Env.ZoneOf(site.Result.OID))
}

func dateAtZonedTime(_ *kernel.Site, d types.Days, t types.ZonedClock) (types.Micros, error) {
	local, east := t.Parts()
	return d.At(local-types.Clock(east)*types.MicrosPerSecond, nil)
}

func shiftDate(_ *kernel.Site, d types.Days, s types.Span) (types.Micros, error) {
	m, err := d.At(0, nil)
	if err != nil {
		return 0, err
	}
	return addSpan(m, s, nil)
}

func shiftTime(_ *kernel.Site, t types.Clock, s types.Span) (types.Clock, error) {
	if !s.Finite() {
		return 0, overflow("cannot add infinite interval to time")
	}
	return wrap(t + types.Clock(s.Micros)), nil
}

// negateTime drops the months and days, which a time of day ignores and which could overflow.
func negateTime(s types.Span) (types.Span, error) {
	if !s.Finite() {
		return s, overflow("cannot subtract infinite interval from time")
	}
	return types.Span{Micros: -s.Micros}, nil
}

func wrap(t types.Clock) types.Clock {
	_, t = types.FloorDiv(t, types.MicrosPerDay)
	return t
}

func shiftZonedTime(site *kernel.Site, t types.ZonedClock, s types.Span) (types.ZonedClock, error) {
	local, east := t.Parts()
	local, err := shiftTime(site, local, s)
	return types.NewZonedClock(local, east), err
}

func shiftTimestamp(site *kernel.Site, m types.Micros, s types.Span) (types.Micros, error) {
	return addSpan(m, s, site.Env.ZoneOf(site.Result.OID))
}

// addSpan adds the months and then the days on the zone's clocks, and then the elapsed time.
func addSpan(m types.Micros, s types.Span, zone *time.Location) (_ types.Micros, err error) {
	if sign := spanInfinity(s); sign != 0 {
		if infinity(m) == -sign {
			return 0, types.ErrTimestampRange
		}
		return types.Micros(sign) * types.InfiniteMicros, nil
	}
	if !m.Finite() {
		return m, nil
	}
	if s.Months != 0 {
		date, clock := m.In(zone).Split()
		year, month, day := date.Date()
		if month += int(s.Months); day > 28 {
			day = min(day, types.DaysInMonth(year, month))
		}
		if m, err = types.MakeTimestamp(types.DayNumber(year, month, day), clock, zone); err != nil {
			return 0, err
		}
	}
	if s.Days != 0 {
		date, clock := m.In(zone).Split()
		if m, err = types.MakeTimestamp(int64(date)+int64(s.Days), clock, zone); err != nil {
			return 0, err
		}
	}
	return m.Add(s.Micros)
}

// infinity is 1 or -1 for the infinities, and otherwise 0.
func infinity(m types.Micros) int { return int(m / types.InfiniteMicros) }

func elapsed(a, b types.Micros) (types.Span, error) {
	if !a.Finite() || !b.Finite() {
		return sumOfInfinities(infinity(a), -infinity(b))
	}
	var c checked
	micros := c.sub(int64(a), int64(b))
	return c.span(0, micros/types.MicrosPerDay, micros%types.MicrosPerDay)
}

// age subtracts field by field. A borrowed month is as long as that of the earlier date.
func age(site *kernel.Site, a, b types.Micros) (types.Span, error) {
	if !a.Finite() || !b.Finite() {
		return elapsed(a, b)
	}
	zone, sign := site.Env.ZoneOf(site.Args[0].OID), int64(1)
	if a < b {
		a, b, sign = b, a, -1
	}
	lateDate, lateClock := a.In(zone).Split()
	earlyDate, earlyClock := b.In(zone).Split()
	lateYear, lateMonth, lateDay := lateDate.Date()
	year, month, day := earlyDate.Date()
	borrowed, micros := types.FloorDiv(int64(lateClock-earlyClock), types.MicrosPerDay)
	months, days := int64((lateYear-year)*12+lateMonth-month), int64(lateDay-day)+borrowed
	for ; days < 0; months-- {
		days += int64(types.DaysInMonth(year, month))
	}
	return types.NewSpan(sign*months, sign*days, sign*micros)
}
