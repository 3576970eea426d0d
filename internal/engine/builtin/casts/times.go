package casts

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func (c cast) betweenTimes() kernel.Kernel {
	switch from, to := c.from.OID, c.to.OID; {
	case c.from.Layout() == types.LayoutTimestamp:
		return c.fromTimestamp()
	case from == types.Date && c.to.Layout() == types.LayoutTimestamp:
		zone := c.env.ZoneOf(to)
		return lift(c, func(d types.Days) (types.Micros, error) { return d.At(0, zone) })
	case from == types.Time && to == types.Interval:
		return total(c, func(t types.Clock) types.Span { return types.Span{Micros: int64(t)} })
	case from == types.Time && to == types.TimeTZ:
		today := types.Micros(c.env.Today()) * types.MicrosPerDay
		return total(c, func(t types.Clock) types.ZonedClock {
			return types.NewZonedClock(t, types.LocalOffset(c.env.Zone, today+types.Micros(t)))
		})
	case from == types.TimeTZ && to == types.Time:
		return total(c, func(t types.ZonedClock) types.Clock {
			local, _ := t.Parts()
			return local
		})
	case from == types.Interval && to == types.Time:
		return lift(c, intervalToTime)
	}
	return nil
}

func (c cast) fromTimestamp() kernel.Kernel {
	zone := c.env.ZoneOf(c.from.OID)
	switch c.to.OID {
	case types.Timestamp:
		return lift(c, func(m types.Micros) (types.Micros, error) { return m.ToLocal(zone) })
	case types.TimestampTZ:
		return lift(c, func(m types.Micros) (types.Micros, error) { return m.FromLocal(c.env.Zone) })
	case types.Date:
		return total(c, func(m types.Micros) types.Days {
			if !m.Finite() {
				return types.Days(m/types.InfiniteMicros) * types.InfiniteDays
			}
			date, _ := m.In(zone).Split()
			return date
		})
	case types.Time, types.TimeTZ:
		return total(c, func(m types.Micros) types.Value {
			if !m.Finite() {
				return nil
			}
			local := m.In(zone)
			_, clock := local.Split()
			if c.to.OID == types.Time {
				return clock
			}
			return types.NewZonedClock(clock, int((local-m)/types.MicrosPerSecond))
		})
	}
	return nil
}

func intervalToTime(s types.Span) (types.Clock, error) {
	if !s.Finite() {
		return 0, types.Errorf(pgerrcode.DatetimeFieldOverflow, "cannot convert infinite interval to time")
	}
	_, clock := types.FloorDiv(s.Micros, types.MicrosPerDay)
	return types.Clock(clock), nil
}
