package datetime

import (
	"strings"
	"time"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineZones(t kernel.Table) {
	defineConversion(t, "timestamptz", types.Micros.Finite, func(_ *types.Env, m types.Micros, zone *time.Location) (types.Micros, error) {
		return m.ToLocal(zone)
	})
	defineConversion(t, "timestamp", types.Micros.Finite, func(_ *types.Env, m types.Micros, zone *time.Location) (types.Micros, error) {
		return m.FromLocal(zone)
	})
	defineConversion(t, "timetz", func(types.ZonedClock) bool { return true }, timeInZone)
}

// defineConversion defines AT LOCAL, and AT TIME ZONE with a name or an interval.
// The zone of an infinite value is not looked at.
func defineConversion[T any](t kernel.Table, name string, finite func(T) bool, convert func(*types.Env, T, *time.Location) (T, error)) {
	t.Define("timezone", kernel.At1(func(site *kernel.Site, v T) (T, error) { return convert(site.Env, v, site.Env.Zone) }), name)
	t.Define("timezone", kernel.PerBatch(func(*kernel.Site) kernel.Kernel {
		return converting(kernel.Memo(types.ResolveZone), finite, convert)
	}), "text,"+name)
	t.Define("timezone", kernel.PerBatch(func(site *kernel.Site) kernel.Kernel {
		return converting(kernel.Memo(func(s types.Span) (*time.Location, error) { return zoneAtOffset(site.Env, s) }), finite, convert)
	}), "interval,"+name)
}

func converting[Z, T any](find func(Z) (*time.Location, error), finite func(T) bool, convert func(*types.Env, T, *time.Location) (T, error)) kernel.Kernel {
	return kernel.At2(func(site *kernel.Site, z Z, v T) (T, error) {
		if !finite(v) {
			return v, nil
		}
		zone, err := find(z)
		if err != nil {
			return v, err
		}
		return convert(site.Env, v, zone)
	})
}

func zoneAtOffset(env *types.Env, s types.Span) (*time.Location, error) {
	switch text := types.FormatText(env, types.Interval.Type(), s); {
	case !s.Finite():
		return nil, invalid(`interval time zone "%s" must be finite`, text)
	case s.Months != 0 || s.Days != 0:
		return nil, invalid(`interval time zone "%s" must not include months or days`, text)
	}
	return time.FixedZone("", int(int32(s.Micros/types.MicrosPerSecond))), nil
}

func timeInZone(env *types.Env, t types.ZonedClock, zone *time.Location) (types.ZonedClock, error) {
	local, from := t.Parts()
	_, to := types.ZoneAt(zone, env.TransactionStart)
	if max(to, -to) > 7*secondsPerDay {
		return 0, types.Unsupported("a time with a zone more than a week from UTC")
	}
	return types.NewZonedClock(wrap(local+types.Clock(to-from)*types.MicrosPerSecond), to), nil
}

// calendarZone finds the zone in which days are counted. MSK is Moscow with its summer
// times here, and only its standard time in a conversion.
func calendarZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "msk") {
		name = "Europe/Moscow"
	}
	return types.ResolveZone(name)
}

// inNamedZone lifts a function whose last argument is the name of a zone.
func inNamedZone[A, B, R any](f func(A, B, *time.Location) (R, error)) kernel.Kernel {
	return kernel.PerBatch(func(*kernel.Site) kernel.Kernel {
		find := kernel.Memo(calendarZone)
		return kernel.At3(func(_ *kernel.Site, a A, b B, name string) (result R, err error) {
			zone, err := find(name)
			if err != nil {
				return result, err
			}
			return f(a, b, zone)
		})
	})
}
