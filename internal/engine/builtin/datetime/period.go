package datetime

import (
	"cmp"
	"time"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func definePeriods(t kernel.Table) {
	t.Define("generate_series", kernel.Strict(series),
		"timestamp,timestamp,interval", "timestamptz,timestamptz,interval", "timestamptz,timestamptz,interval,text")
	defineOverlaps(t, "time", shiftTime)
	defineOverlaps(t, "timestamp", shiftBound)
	defineOverlaps(t, "timestamptz", shiftBound)
	t.Define("overlaps", overlapping(shiftZonedTime), "timetz,timetz,timetz,timetz")
}

func series(site *kernel.Site, args []types.Value) (_ types.Value, err error) {
	at, stop, step := args[0].(types.Micros), args[1].(types.Micros), args[2].(types.Span)
	var zone *time.Location
	if len(args) < 4 {
		zone = site.Env.ZoneOf(site.Args[0].OID)
	} else if zone, err = calendarZone(args[3].(string)); err != nil {
		return nil, err
	}
	direction := spanSign(step)
	switch {
	case direction == 0:
		return nil, invalid("step size cannot equal zero")
	case !step.Finite():
		return nil, invalid("step size cannot be infinite")
	}
	rows := []types.Value{}
	for cmp.Compare(at, stop)*direction <= 0 {
		if len(rows) == kernel.MaxElements {
			return nil, kernel.ErrTooManyElements
		}
		rows = append(rows, at)
		if at, err = addSpan(at, step, zone); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func shiftBound(site *kernel.Site, m types.Micros, s types.Span) (types.Micros, error) {
	return addSpan(m, s, site.Env.ZoneOf(site.Args[0].OID))
}

func defineOverlaps[T ~int64](t kernel.Table, name string, add shift[T, T]) {
	for _, first := range []string{name, "interval"} {
		for _, second := range []string{name, "interval"} {
			t.Define("overlaps", overlapping(add), name+","+first+","+name+","+second)
		}
	}
}

// period holds the known bounds of a period, in order. With one, it is taken for the start.
type period[T ~int64] struct {
	start, end T
	bounds     int
}

func newPeriod[T ~int64](site *kernel.Site, start, end types.Value, add shift[T, T]) (p period[T], err error) {
	if length, ok := end.(types.Span); ok {
		if start == nil {
			return p, nil
		}
		if end, err = add(site, start.(T), length); err != nil {
			return p, err
		}
	}
	switch {
	case start != nil && end != nil:
		return period[T]{min(start.(T), end.(T)), max(start.(T), end.(T)), 2}, nil
	case start != nil || end != nil:
		return period[T]{start: cmp.Or(start, end).(T), bounds: 1}, nil
	}
	return p, nil
}

func overlapping[T ~int64](add shift[T, T]) kernel.Kernel {
	return kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		early, earlyErr := newPeriod(site, args[0], args[1], add)
		late, lateErr := newPeriod(site, args[2], args[3], add)
		if err := cmp.Or(earlyErr, lateErr); err != nil || early.bounds == 0 || late.bounds == 0 {
			return nil, err
		}
		if early.start > late.start {
			early, late = late, early
		}
		switch {
		case early.bounds == 2 && early.start < late.start && late.start < early.end:
			return true, nil
		case early.bounds == 2 && late.bounds == 2:
			return early.start == late.start, nil
		}
		return nil, nil
	})
}
