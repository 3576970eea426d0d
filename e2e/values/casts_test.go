package values_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
)

// modifiers are those that each type is cast to, besides none.
var modifiers = map[types.OID][]int32{
	types.Varchar: {4 + 3}, types.BPChar: {4 + 3},
	types.Numeric: {types.NumericOf(7, 2).Mod, types.NumericOf(3, -2).Mod, types.NumericOf(2, 4).Mod},
	types.Time:    {0, 3}, types.TimeTZ: {0}, types.Timestamp: {0, 4}, types.TimestampTZ: {0},
	// second(2), year, day to minute
	types.Interval: {1<<28 | 2, 1<<18 | 0xffff, (1<<3|1<<10|1<<11)<<16 | 0xffff},
}

func hasCast(from, to types.OID) bool {
	isString := func(t types.OID) bool { return pgdef.TypeByOID(t).Category == 'S' }
	return from == to || pgdef.CastBetween(from, to) != nil || isString(from) || isString(to)
}

func (o *oracle) checkCast(from types.OID, to types.Type) {
	o.t.Helper()
	texts := append(o.samples(from, 40), null)
	if from == types.Numeric && to.Layout() == types.LayoutDecimal {
		texts = slices.DeleteFunc(texts, func(s string) bool { return s == "NaN" })
	}
	if (from == types.Char || from.Elem() == types.Char) && (to.OID == types.BPChar || to.OID.Elem() == types.BPChar) {
		// PostgreSQL makes text with a NUL or invalid UTF-8 of these.
		texts = slices.DeleteFunc(texts, func(s string) bool { return s == "" || strings.Contains(s, `""`) || strings.Contains(s, `\`) })
	}
	o.checkKernel("%s::"+to.String(), casts.Kernel(true), []types.Type{from.Type()}, to, each(texts))
}

func TestCasts(t *testing.T) {
	o := newOracle(t)
	o.useZone("America/Sao_Paulo")
	for _, from := range scalars {
		for _, to := range scalars {
			if !hasCast(from, to) {
				continue
			}
			for _, mod := range append(modifiers[to], types.NoMod) {
				o.checkCast(from, types.Type{OID: to, Mod: mod})
				o.checkCast(from.Array(), types.Type{OID: to.Array(), Mod: mod})
			}
		}
		o.checkCast(from.Array(), types.Text.Type())
	}
}

func TestOnlyExplicitCastsCutStrings(t *testing.T) {
	o := newOracle(t)
	for _, from := range []types.OID{types.Text, types.BPChar, types.Int4, types.Bool} {
		for _, to := range []types.Type{{OID: types.Varchar, Mod: 4 + 3}, {OID: types.BPChar, Mod: 4 + 3}} {
			assign := `pg_catalog."` + to.OID.Name() + `"(%s::` + to.OID.Name() + ", 7, false)"
			o.checkKernel(assign, casts.Kernel(false), []types.Type{from.Type()}, to, each(o.samples(from, 0)))
		}
	}
}

func TestRecordsAsText(t *testing.T) {
	o := newOracle(t)
	record := types.RecordOf(types.Field{Type: types.Text.Type()}, types.Field{Type: types.Text.Array().Type()})
	asText := kernel.Lenient(func(site *kernel.Site, fields []types.Value) (types.Value, error) {
		return casts.Kernel(true).Call(&kernel.Site{Env: site.Env, Args: []types.Type{record}, Result: site.Result}, fields)
	})
	o.checkKernel("ROW(%s, %s)::text", asText, record.Fields(), types.Text.Type(),
		o.combine(500, append(o.samples(types.Text, 0), null, "(", "a,b"), append(o.samples(types.Text.Array(), 0), null)))
}
