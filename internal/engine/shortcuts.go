package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// The functions here take most of the time of an analytic query when they go row by row.

// floatShortcuts give up at any result that may be an overflow or an underflow.
var floatShortcuts = map[string]duck.Shortcut{
	"+(float8,float8)": duck.Shortcut2(func(out, a, b []float64) bool {
		for i := range out {
			if out[i] = a[i] + b[i]; !(math.Abs(out[i]) <= math.MaxFloat64) {
				return false
			}
		}
		return true
	}),
	"-(float8,float8)": duck.Shortcut2(func(out, a, b []float64) bool {
		for i := range out {
			if out[i] = a[i] - b[i]; !(math.Abs(out[i]) <= math.MaxFloat64) {
				return false
			}
		}
		return true
	}),
	"*(float8,float8)": duck.Shortcut2(func(out, a, b []float64) bool {
		for i := range out {
			if out[i] = a[i] * b[i]; !(math.Abs(out[i]) <= math.MaxFloat64) || out[i] == 0 && a[i] != 0 && b[i] != 0 {
				return false
			}
		}
		return true
	}),
	"/(float8,float8)": duck.Shortcut2(func(out, a, b []float64) bool {
		for i := range out {
			if out[i] = a[i] / b[i]; !(math.Abs(out[i]) <= math.MaxFloat64) || out[i] == 0 && a[i] != 0 {
				return false
			}
		}
		return true
	}),
}

var unitsOfDays = []string{"day", "week", "month", "quarter", "year"}

// withShortcut writes a call that has a shortcut, and reports whether it has one.
func (d *dialect) withShortcut(e *plan.Call, k kernel.Kernel, args []sqlgen.Value) (sqlgen.Value, bool, error) {
	shortcut := floatShortcuts[e.Func.Sig]
	if e.Func.Sig == "date_trunc(text,timestamp)" || e.Func.Sig == "date_trunc(text,timestamptz)" && d.functions.Env.InUTC() {
		constant, _ := args[0].Constant()
		if unit, _ := constant.(string); slices.Contains(unitsOfDays, strings.ToLower(unit)) {
			site, general := d.functions.site(typesOf(args), e.T), k
			truncate := func(m types.Micros) (types.Value, error) { return general.Call(site, unit, m) }
			k, args, shortcut = withFirst(general, args[0].Type, unit), args[1:], duck.Shortcut1(byDay(truncate))
		}
	}
	if shortcut == nil {
		return sqlgen.Value{}, false, nil
	}
	site := d.functions.site(typesOf(args), e.T)
	run, err := k(site)
	if err != nil {
		return sqlgen.Value{}, true, err
	}
	sql, err := d.statement.CallWith(shortcut, site, run, sqlgen.SQLs(args))
	return sqlgen.Value{SQL: sql, Type: e.T}, true, err
}

// withFirst fixes a kernel's first argument.
func withFirst(k kernel.Kernel, t types.Type, value types.Value) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		whole := *site
		whole.Args = append([]types.Type{t}, site.Args...)
		run, err := k(&whole)
		return func(args []kernel.Vector, out kernel.Vector, rows int) error {
			return run(append([]kernel.Vector{slices.Repeat(kernel.Values{value}, rows)}, args...), out, rows)
		}, err
	}
}

// byDay remembers the results of a function that is the same all through each day in UTC.
// A statement runs on one thread, so its memory needs no lock.
func byDay(f func(types.Micros) (types.Value, error)) func(out, in []types.Micros) bool {
	const dayMicros, days = 24 * 60 * 60 * 1e6, 1 << 13
	type entry struct {
		day    int64
		result types.Micros
		known  bool
	}
	var memory *[days]entry
	return func(out, in []types.Micros) bool {
		if memory == nil {
			if len(in) < days/32 {
				return false // too few to pay
			}
			memory = new([days]entry)
		}
		for i, m := range in {
			day := int64(m) / dayMicros
			if int64(m) < day*dayMicros {
				day--
			}
			e := &memory[day&(days-1)]
			if !e.known || e.day != day || !m.Finite() {
				result, err := f(m)
				if err != nil {
					return false
				}
				*e = entry{day, result.(types.Micros), m.Finite()}
			}
			out[i] = e.result
		}
		return true
	}
}
