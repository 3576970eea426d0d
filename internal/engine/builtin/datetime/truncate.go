package datetime

import (
	"math"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineTruncation(t kernel.Table) {
	t.Define("date_trunc", kernel.PerBatch(func(site *kernel.Site) kernel.Kernel {
		truncate, zone := truncator(site), site.Env.ZoneOf(site.Result.OID)
		return kernel.At2(func(_ *kernel.Site, unit string, m types.Micros) (types.Micros, error) {
			return truncate(unit, m, zone)
		})
	}), "text,timestamp", "text,timestamptz")
	t.Define("date_trunc", kernel.PerBatch(func(site *kernel.Site) kernel.Kernel {
		truncate, find := truncator(site), kernel.Memo(calendarZone)
		return kernel.At3(func(_ *kernel.Site, unit string, m types.Micros, name string) (types.Micros, error) {
			zone, err := find(name)
			if err != nil && m.Finite() {
				return 0, err
			}
			return truncate(unit, m, zone)
		})
	}), "text,timestamptz,text")
	t.Define("date_trunc", kernel.PerBatch(func(*kernel.Site) kernel.Kernel {
		parse := kernel.Memo(fieldParser(types.Interval, nil))
		return kernel.Of2(func(unit string, s types.Span) (types.Span, error) {
			if !s.Finite() {
				return s, nil
			}
			f, err := parse(unit)
			if err != nil {
				return s, err
			}
			return truncateSpan(f, s)
		})
	}), "text,interval")
	t.Define("date_bin", kernel.Of3(bin), "interval,timestamp,timestamp", "interval,timestamptz,timestamptz")
}

func truncator(site *kernel.Site) func(string, types.Micros, *time.Location) (types.Micros, error) {
	parse := kernel.Memo(fieldParser(site.Result.OID, nil))
	return func(unit string, m types.Micros, zone *time.Location) (types.Micros, error) {
		if !m.Finite() {
			return m, nil
		}
		f, err := parse(unit)
		if err != nil {
			return 0, err
		}
		switch date, clock := m.In(zone).Split(); {
		case f.ofClock():
			// The offset is kept, so each of the two hours that clocks repeat has its own start.
			return m.Add(-int64(clock) % f.unit.Length())
		case f.ofZone():
			return 0, f.unsupported()
		default:
			return types.MakeTimestamp(firstDay(f.unit, date), 0, zone)
		}
	}
}

// firstDay is the number of the day on which the unit around d starts.
func firstDay(unit types.Unit, d types.Days) int64 {
	switch unit {
	case types.Day:
		return int64(d)
	case types.Week:
		return int64(d) - int64(d.ISOWeekday()-1)
	}
	year, month, day := d.Date()
	if unit == types.Month {
		return int64(d) - int64(day-1)
	}
	origin := 0
	if unit >= types.Century {
		origin = 1 // centuries and millennia count from the year 1
	}
	_, past := types.FloorDiv((year-origin)*12+month-1, int(unit.Length()))
	return types.DayNumber(year, month-past, 1)
}

func truncateSpan(f *field, s types.Span) (types.Span, error) {
	switch {
	case f.unit == types.Week || f.ofZone():
		return s, f.unsupported()
	case f.ofClock():
		s.Micros -= s.Micros % f.unit.Length()
		return s, nil
	case f.unit == types.Day:
		return types.Span{Months: s.Months, Days: s.Days}, nil
	}
	return types.Span{Months: s.Months - s.Months%int32(f.unit.Length())}, nil
}

func bin(stride types.Span, m, origin types.Micros) (types.Micros, error) {
	switch {
	case !m.Finite():
		return m, nil
	case !origin.Finite():
		return 0, overflow("origin out of range")
	case !stride.Finite():
		return 0, overflow("timestamps cannot be binned into infinite intervals")
	case stride.Months != 0:
		return 0, types.Errorf(pgerrcode.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years")
	}
	const mostDays = math.MaxInt64 / types.MicrosPerDay
	c := checked{overflow: stride.Days > mostDays || stride.Days < -mostDays}
	width := c.add(int64(stride.Days)*types.MicrosPerDay, stride.Micros)
	if !c.overflow && width <= 0 {
		return 0, overflow("stride must be greater than zero")
	}
	distance := c.sub(int64(m), int64(origin))
	if c.overflow {
		return 0, types.ErrIntervalRange
	}
	_, past := types.FloorDiv(distance, width)
	return m.Add(-past)
}
