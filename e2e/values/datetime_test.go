package values_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/datetime"
)

// call describes a signature: its types, and its SQL with a %s for each argument.
func call(t *testing.T, sig string) (name, expr string, args []types.Type, result types.Type) {
	name, _, _ = strings.Cut(sig, "(")
	for _, f := range pgdef.FunctionsNamed(pgdef.CatalogSchema, name) {
		if f.Sig == sig {
			for _, arg := range f.Args {
				args = append(args, arg.Type.Type())
			}
			return name, `pg_catalog."` + name + `"(` + strings.TrimPrefix(strings.Repeat(",%s", len(args)), ",") + ")", args, f.Result.Type()
		}
	}
	for _, op := range pgdef.OperatorsNamed(name) {
		if op.Sig == sig && op.Left == 0 {
			return name, name + " %s", []types.Type{op.Right.Type()}, op.Result.Type()
		} else if op.Sig == sig {
			return name, "%s " + name + " %s", []types.Type{op.Left.Type(), op.Right.Type()}, op.Result.Type()
		}
	}
	t.Fatalf("PostgreSQL has no %s", sig)
	return
}

var (
	fieldNames = list(`microseconds|milliseconds|second|minute|hour|day|week|month|quarter|year|decade|century|millennium|
epoch|julian|dow|isodow|doy|isoyear|timezone|timezone_hour|timezone_minute|YEARS|m|mm|now|fortnight|`)
	zoneNames = append(list("utc|EST|msk|europe/paris|UTC+3|+05:30|-8|3|+16:00|Mars/Base"), zones...)
)

func (o *oracle) arguments(name string, position int, t types.OID) []string {
	switch {
	case t == types.Text && position == 0 && name != "timezone":
		return fieldNames
	case t == types.Text:
		return zoneNames
	case t == types.Int4 && name == "make_interval":
		return list("0|0|0|1|-1|25|-400|0|0|2|-7|2147483647")
	case t == types.Int4 && strings.HasPrefix(name, "make_"):
		return list("0|1|1|2|2|3|4|7|10|11|12|12|24|29|60|-1|2024|6000000")
	case t == types.Float8 && strings.HasPrefix(name, "make_"):
		return list("0|1.5|59.9999995|60|7.0000005|30|-1|1e13|1e308|NaN|Infinity")
	case t == types.Date && name == "date_part":
		// With both a wrong unit and a date that no timestamp holds, either error is right.
		return o.samples(types.Timestamp, 20)
	case name == "overlaps":
		return append(o.samples(t, 0)[:5], null)
	case t == types.Interval && name == "timezone":
		return list("0|5:30|-8:00|00:00:01.5|1 day|1 mon|infinity")
	}
	return append(o.samples(t, 20), null)
}

func TestDateAndTimeFunctions(t *testing.T) {
	o := newOracle(t)
	for i, zone := range zones {
		o.useZone(zone)
		for _, sig := range slices.Sorted(maps.Keys(datetime.Kernels)) {
			name, expr, args, result := call(t, sig)
			if len(args) == 0 || name == "generate_series" || result.OID == types.Void || i > 1 && !strings.Contains(sig, "timestamptz") {
				continue
			}
			columns := make([][]string, len(args))
			for position, arg := range args {
				columns[position] = o.arguments(name, position, arg.OID)
			}
			o.checkKernel(expr, datetime.Kernels[sig], args, result, o.combine(600, columns...))
		}
	}
}

func TestSeriesOfTimestamps(t *testing.T) {
	o := newOracle(t)
	o.useZone("America/New_York")
	bounds := list("2024-01-31|2024-03-09 02:30|2024-03-12|2024-04-30")
	columns := [][]string{bounds, bounds, list("1 day|24:00|-1 day|1 mon|-1 mon 1 day|0|1 mon -30 days|infinity"), list("Europe/Paris|Mars/Base")}
	for sig, k := range datetime.Kernels {
		if name, expr, args, result := call(t, sig); name == "generate_series" {
			o.checkKernel("ARRAY(SELECT "+expr+")", k, args, types.ArrayOf(result), o.combine(300, columns[:len(args)]...))
		}
	}
}

func TestThePresent(t *testing.T) {
	env := types.DefaultEnv()
	env.TransactionStart, env.StatementStart = 1, 2
	at := func(sig string) types.Value {
		v, err := datetime.Kernels[sig].Call(&kernel.Site{Env: env})
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	if at("now()") != env.TransactionStart || at("transaction_timestamp()") != env.TransactionStart || at("statement_timestamp()") != env.StatementStart {
		t.Error("the present is not that of the Env")
	}
	before := time.Now().Truncate(time.Microsecond)
	printed, err := time.Parse("Mon Jan 02 15:04:05.000000 2006 MST", at("timeofday()").(string))
	if clock := time.UnixMicro(int64(at("clock_timestamp()").(types.Micros))); err != nil || printed.Before(before) || clock.Before(printed) {
		t.Errorf("the clock went from %v to %v and %v: %v", before, printed, clock, err)
	}
}

func TestCancellingEndsSleep(t *testing.T) {
	done := make(chan struct{})
	close(done)
	for sig, forever := range map[string]types.Value{
		"pg_sleep(float8)": 1e300, "pg_sleep_for(interval)": types.InfiniteSpan, "pg_sleep_until(timestamptz)": types.InfiniteMicros,
	} {
		_, err := datetime.Kernels[sig].Call(&kernel.Site{Env: types.DefaultEnv(), Done: done}, forever)
		if err == nil || !strings.Contains(err.Error(), "canceling") {
			t.Errorf("%s gave %v", sig, err)
		}
	}
}
