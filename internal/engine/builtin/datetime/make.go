package datetime

import (
	"math"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineConstructors(t kernel.Table) {
	const timestampArgs = "int4,int4,int4,int4,int4,float8"
	t.Define("make_date", kernel.Of3(makeDate), "int4,int4,int4")
	t.Define("make_time", kernel.Of3(makeTime), "int4,int4,float8")
	t.Define("make_timestamp", kernel.Strict(makeTimestamp), timestampArgs)
	t.Define("make_timestamptz", kernel.Strict(makeTimestamp), timestampArgs, timestampArgs+",text")
	t.Define("make_interval", kernel.Strict(makeInterval), "int4,"+timestampArgs)
	t.Define("to_timestamp", kernel.Of1(fromUnixTime), "float8")
}

// makeDate takes a negative year for one before Christ.
func makeDate(year, month, day int64) (types.Days, error) {
	y := int(year)
	if y < 0 {
		y++
	}
	if year == 0 || month < 1 || month > 12 || day < 1 || day > 28 && int(day) > types.DaysInMonth(y, int(month)) {
		return 0, overflow("date field value out of range: %d-%02d-%02d", year, month, day)
	}
	d, err := types.CheckDays(types.DayNumber(y, int(month), int(day)))
	if err != nil {
		return 0, overflow("date out of range: %d-%02d-%02d", year, month, day)
	}
	return d, nil
}

func makeTime(hour, minute int64, second float64) (types.Clock, error) {
	micros := math.RoundToEven(second * 1e6)
	if hour >= 0 && hour <= 24 && minute >= 0 && minute < 60 && micros >= 0 && micros <= types.MicrosPerMinute {
		if t := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(micros); t <= types.MicrosPerDay {
			return types.Clock(t), nil
		}
	}
	return 0, overflow("time field value out of range: %d:%02d:%02s", hour, minute, types.FormatText(types.DefaultEnv(), types.Float8.Type(), second))
}

func makeTimestamp(site *kernel.Site, args []types.Value) (types.Value, error) {
	date, err := makeDate(args[0].(int64), args[1].(int64), args[2].(int64))
	if err != nil {
		return nil, err
	}
	clock, err := makeTime(args[3].(int64), args[4].(int64), args[5].(float64))
	if err != nil {
		return nil, err
	}
	zone := site.Env.ZoneOf(site.Result.OID)
	if len(args) > 6 {
		if zone, err = offsetOrZone(args[6].(string)); err != nil {
			return nil, err
		}
	}
	return types.MakeTimestamp(int64(date), clock, zone)
}

// offsetOrZone reads +03 as a timestamp's input does: east of UTC, where AT TIME ZONE goes west.
func offsetOrZone(name string) (*time.Location, error) {
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		return nil, types.Errorf(pgerrcode.InvalidParameterValue, `invalid input syntax for type numeric time zone: "%s"`, name).
			WithHint(`Numeric time zones must have "-" or "+" as first character.`)
	}
	if name == "" || name[0] != '+' && name[0] != '-' {
		return types.ResolveZone(name)
	}
	east, err := types.ParseOffset(name)
	if err != nil {
		return nil, invalid(`numeric time zone "%s" out of range`, name)
	}
	return time.FixedZone("", east), nil
}

func makeInterval(_ *kernel.Site, args []types.Value) (types.Value, error) {
	arg := func(i int) int64 { return args[i].(int64) }
	seconds := args[6].(float64)
	micros := math.RoundToEven(seconds * 1e6)
	months, days := arg(0)*12+arg(1), arg(2)*7+arg(3)
	for _, n := range [...]int64{arg(0) * 12, months, arg(2) * 7, days} {
		if n != int64(int32(n)) {
			return nil, types.ErrIntervalRange
		}
	}
	if math.IsInf(micros, 0) && !math.IsInf(seconds, 0) {
		return nil, types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")
	}
	c := checked{overflow: !fits(micros, 64)}
	return c.span(months, days, c.add(arg(4)*types.MicrosPerHour+arg(5)*types.MicrosPerMinute, int64(micros)))
}

func fromUnixTime(seconds float64) (types.Micros, error) {
	switch {
	case math.IsNaN(seconds):
		return 0, overflow("timestamp cannot be NaN")
	case math.IsInf(seconds, 0):
		return types.Micros(math.Copysign(1, seconds)) * types.InfiniteMicros, nil
	}
	// PostgreSQL rounds after moving to its own epoch.
	if micros := math.RoundToEven((seconds - types.PostgresEpoch/1e6) * 1e6); fits(micros, 64) {
		if m, err := types.Micros(types.PostgresEpoch).Add(int64(micros)); err == nil {
			return m, nil
		}
	}
	return 0, overflow(`timestamp out of range: "%.6g"`, seconds)
}
