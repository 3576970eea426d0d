package datetime

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
)

func defineExtract(t kernel.Table) {
	defineField(t, types.Date, dateField)
	defineField(t, types.Time, timeField)
	defineField(t, types.TimeTZ, zonedTimeField)
	defineField(t, types.Timestamp, timestampField)
	defineField(t, types.TimestampTZ, timestampField)
	defineField(t, types.Interval, intervalField)
	// Unlike extract, date_part takes a date for its midnight.
	t.Define("date_part", extracting(types.Timestamp, func(env *types.Env, f *field, d types.Days) (reading, error) {
		m, err := d.At(0, nil)
		if err != nil {
			return reading{}, err
		}
		return timestampField(env, f, m)
	}, putFloat), "text,date")
}

type reader[T any] func(*types.Env, *field, T) (reading, error)

func defineField[T any](t kernel.Table, of types.OID, read reader[T]) {
	t.Define("extract", extracting(of, read, putDecimal), "text,"+of.Name())
	t.Define("date_part", extracting(of, read, putFloat), "text,"+of.Name())
}

// reading is the value of a field, both as date_part and as extract give it.
type reading struct {
	float float64 // NaN stands for NULL
	// The exact value is whole + fraction / unit. Without a unit it is an integer.
	whole, fraction, unit int64
}

func integer[T ~int | ~int64](n T) reading { return reading{float: float64(n), whole: int64(n)} }

// ofInfinity is a field of an infinite value: that infinity, or NULL if the field goes round.
func ofInfinity(grows bool, sign int) reading {
	if grows {
		return reading{float: math.Inf(sign)}
	}
	return reading{float: math.NaN()}
}

func inSeconds(micros int64) reading {
	return reading{float: float64(micros) / 1e6, fraction: micros, unit: 1e6}
}

type writer func(out kernel.Vector, rows int) func(row int, r reading) error

func extracting[T any](of types.OID, read reader[T], newWriter writer) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		return func(args []kernel.Vector, out kernel.Vector, rows int) error {
			name, value := kernel.Reader[string](args[0]), kernel.Reader[T](args[1])
			parse, write := kernel.Memo(fieldParser(of, otherFields)), newWriter(out, rows)
			for row := range rows {
				r := reading{float: math.NaN()}
				if !args[0].IsNull(row) && !args[1].IsNull(row) {
					f, err := parse(name(row))
					if err != nil {
						return err
					}
					if r, err = read(site.Env, f, value(row)); err != nil {
						return err
					}
				}
				var err error
				if math.IsNaN(r.float) {
					err = out.SetValue(row, nil)
				} else {
					err = write(row, r)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}, nil
	}
}

func putFloat(out kernel.Vector, _ int) func(int, reading) error {
	if typed, ok := out.(kernel.Typed[float64]); ok {
		return func(row int, r reading) error { typed.Put(row, r.float); return nil }
	}
	return func(row int, r reading) error { return out.SetValue(row, r.float) }
}

func putDecimal(out kernel.Vector, rows int) func(int, reading) error {
	decimals := make([]apd.Decimal, rows)
	return func(row int, r reading) (err error) {
		d := &decimals[row]
		switch {
		case math.IsInf(r.float, 0):
			d.Form, d.Negative = apd.Infinite, r.float < 0
		case r.unit == 0:
			d.SetFinite(r.whole, 0)
		case r.unit == 1e3:
			d.SetFinite(r.fraction, -3)
		case r.unit == 1e6:
			d.SetFinite(r.fraction, -6)
		default:
			d, err = numbers.Div(apd.New(r.fraction, 0), apd.New(r.unit, 0))
		}
		if err == nil && r.unit != 0 && r.whole != 0 {
			d, err = numbers.Add(apd.New(r.whole, 0), d)
		}
		if err != nil {
			return err
		}
		return out.SetValue(row, d)
	}
}

func clockField(unit types.Unit, clock types.Clock) reading {
	hour, minute, second, micro := clock.Parts()
	micros := int64(clock % types.MicrosPerMinute)
	switch unit {
	case types.Hour:
		return integer(hour)
	case types.Minute:
		return integer(minute)
	case types.Second:
		return reading{float: float64(second) + float64(micro)/1e6, fraction: micros, unit: 1e6}
	case types.Millisecond:
		return reading{float: float64(second*1000) + float64(micro)/1e3, fraction: micros, unit: 1e3}
	default:
		return integer(micros)
	}
}

func zoneField(unit types.Unit, east int) reading {
	switch unit {
	case zoneHour:
		return integer(east / 3600)
	case zoneMinute:
		return integer(east / 60 % 60)
	default:
		return integer(east)
	}
}

func calendarField(unit types.Unit, d types.Days) int {
	switch unit {
	case julian:
		return int(d) + types.JulianEpoch
	case epoch:
		return int(d) * secondsPerDay
	case dayOfWeek:
		return d.ISOWeekday() % 7
	case isoDayOfWeek:
		return d.ISOWeekday()
	case dayOfYear:
		return d.Time().YearDay()
	case types.Week:
		_, week := d.Time().ISOWeek()
		return week
	case isoYear:
		year, _ := d.Time().ISOWeek()
		return periodOf(year, 1)
	}
	switch year, month, day := d.Date(); unit {
	case types.Day:
		return day
	case types.Month:
		return month
	case types.Quarter:
		return (month + 2) / 3
	case types.Decade:
		decade, _ := types.FloorDiv(year, 10)
		return decade
	default:
		return periodOf(year, int(unit.Length()/12))
	}
}

// periodOf numbers years, centuries or millennia, of which there is no number 0.
func periodOf(year, length int) int {
	if year > 0 {
		return (year-1)/length + 1
	}
	return year/length - 1
}

func dateField(_ *types.Env, f *field, d types.Days) (reading, error) {
	switch {
	case f.ofClock() || f.ofZone() || f.unit == reservedWord:
		return reading{}, f.unsupported()
	case !d.Finite():
		return ofInfinity(f.grows(), int(d)), nil
	}
	return integer(calendarField(f.unit, d)), nil
}

func timeField(_ *types.Env, f *field, t types.Clock) (reading, error) {
	switch {
	case f.ofClock():
		return clockField(f.unit, t), nil
	case f.unit == epoch:
		return inSeconds(int64(t)), nil
	}
	return reading{}, f.unsupported()
}

func zonedTimeField(env *types.Env, f *field, t types.ZonedClock) (reading, error) {
	local, east := t.Parts()
	if f.ofZone() {
		return zoneField(f.unit, east), nil
	}
	r, err := timeField(env, f, local)
	if f.unit == epoch {
		r.float, r.whole = r.float-float64(east), int64(-east)
	}
	return r, err
}

func timestampField(env *types.Env, f *field, m types.Micros) (reading, error) {
	switch {
	case f.unit == reservedWord:
		return reading{}, f.unsupported()
	case !m.Finite():
		return ofInfinity(f.grows(), infinity(m)), nil
	case f.unit == epoch:
		return inSeconds(int64(m)), nil
	}
	local := m.In(env.ZoneOf(f.of))
	switch date, clock := local.Split(); {
	case f.ofClock():
		return clockField(f.unit, clock), nil
	case f.ofZone() && f.of == types.Timestamp:
		return reading{}, f.unsupported()
	case f.ofZone():
		return zoneField(f.unit, int((local-m)/types.MicrosPerSecond)), nil
	case f.unit == julian:
		day := int64(calendarField(julian, date))
		seconds := float64(clock/1e6) + float64(clock%1e6)/1e6
		return reading{float: float64(day) + seconds/secondsPerDay, whole: day, fraction: int64(clock), unit: types.MicrosPerDay}, nil
	default:
		return integer(calendarField(f.unit, date)), nil
	}
}

func intervalField(_ *types.Env, f *field, s types.Span) (reading, error) {
	months := int64(s.Months)
	switch {
	case f.unit == reservedWord && s.Finite():
		return reading{}, f.unrecognized()
	case f.unit == types.Week || f.unit > types.Millennium && f.unit != epoch:
		return reading{}, f.unsupported()
	case !s.Finite():
		return ofInfinity(f.grows() || f.unit == types.Hour || f.unit == types.Day, spanInfinity(s)), nil
	case f.ofClock():
		return clockField(f.unit, types.Clock(s.Micros)), nil
	case f.unit == types.Day:
		return integer(int64(s.Days)), nil
	case f.unit == types.Month:
		return integer(months % 12), nil
	case f.unit == types.Quarter:
		return integer(months%12/3 + 1), nil
	case f.unit != epoch:
		return integer(months / f.unit.Length()), nil
	}
	const secondsPerYear = 365.25 * secondsPerDay
	r := inSeconds(s.Micros)
	for _, seconds := range [...]int64{months / 12 * secondsPerYear, months % 12 * daysPerMonth * secondsPerDay, int64(s.Days) * secondsPerDay} {
		r.float, r.whole = r.float+float64(seconds), r.whole+seconds
	}
	return r, nil
}
