package postgres

import (
	"slices"
	"strings"
	"sync"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// guard tells whether a call is exact at this source.
type guard func(d *dialect, args []sqlgen.Value) bool

func always(*dialect, []sqlgen.Value) bool { return true }

// unicodeLetters is for functions that follow the locale's idea of letters and their case.
// A name has the collation C instead, which the statement does not keep.
func unicodeLetters(d *dialect, args []sqlgen.Value) bool {
	return d.unicode && args[0].Type.OID != types.Name
}

// printing is for functions that turn any value into text.
func printing(d *dialect, args []sqlgen.Value) bool {
	return d.sameSettings() || !slices.ContainsFunc(args, func(v sqlgen.Value) bool { return slices.Contains(styledTypes, scalarOf(v.Type)) })
}

// unzoned keeps zones other than UTC away from the source, whose rules for them may be older.
func unzoned(d *dialect, args []sqlgen.Value) bool {
	return d.env.InUTC() || !slices.ContainsFunc(args, func(v sqlgen.Value) bool { return v.Type.OID == types.TimestampTZ })
}

// families lists the functions that are sent, by name. Each name stands for all its
// signatures over portable types, less the exceptions.
var families = []struct {
	since int // the first version that computes them as 17 does
	guard guard
	names string
}{
	{12, always, `* / % ^ @ & | # << >> |/ ||/ ~~ !~~ ^@ -> ->> #> #>> ? ?| ?& @> <@ && #-
		abs sign ceil ceiling floor round trunc mod div sqrt cbrt power pow exp ln log log10 width_bucket
		length char_length character_length octet_length bit_length left right lpad rpad btrim ltrim rtrim repeat replace reverse
		translate position strpos starts_with substr substring overlay ascii md5 like_escape
		array_length cardinality array_position array_append array_cat
		jsonb_typeof jsonb_array_length jsonb_extract_path jsonb_extract_path_text isfinite make_date make_time
		count sum avg min max bool_and bool_or every bit_and bit_or stddev stddev_pop stddev_samp variance var_pop var_samp
		corr covar_pop covar_samp regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
		string_agg array_agg percentile_cont percentile_disc mode
		row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value`},
	{12, unzoned, `+ - date_trunc date_part age date`},
	{12, printing, `|| concat concat_ws array_to_string`},
	{12, unicodeLetters, `lower upper initcap ~~* !~~* ~ !~ ~* !~* similar_to_escape`},
	{12, func(d *dialect, args []sqlgen.Value) bool {
		return sqlgen.WordIn(1, "utc")(d.env, args) && args[len(args)-1].Type.OID != types.TimeTZ
	}, `timezone`},
	{14, always, `split_part gcd lcm bit_xor date_bin string_to_array`},
	{14, unzoned, `extract`},
	{15, unicodeLetters, `regexp_replace regexp_like regexp_count regexp_substr regexp_instr regexp_match`},
}

// exceptions read the source's clock or zone rules, or hide a pattern behind a plain name.
var exceptions = []string{
	"age(timestamp)", "age(timestamptz)", "date_trunc(text,timestamptz,text)", "substring(text,text)", "substring(text,text,text)",
}

// row is one signature that is sent.
type row struct {
	since    int
	guard    guard
	operator bool
	variadic bool // its last argument is an array in the plan
	ordered  bool // it takes WITHIN GROUP
}

var rows = sync.OnceValue(func() map[string]row {
	table := map[string]row{}
	for _, family := range families {
		for name := range strings.FieldsSeq(family.names) {
			for _, op := range pgdef.OperatorsNamed(name) {
				table[op.Sig] = row{since: family.since, guard: family.guard, operator: true}
			}
			for _, f := range pgdef.FunctionsNamed(pgdef.CatalogSchema, name) {
				variadic := f.Variadic && f.Args[len(f.Args)-1].Type != pgdef.Any
				if !f.Hypothetical {
					table[f.Sig] = row{since: family.since, guard: family.guard, variadic: variadic, ordered: f.OrderedSet}
				}
			}
		}
	}
	for _, sig := range exceptions {
		delete(table, sig)
	}
	return table
})

func (d *dialect) row(f *plan.Func, args []sqlgen.Value) (row, error) {
	r, ok := rows()[f.Sig]
	switch {
	case !ok || d.version < r.since:
		return r, fdw.Refuse("the source has no exact %s", f.Sig)
	case !d.utf8 && slices.ContainsFunc(args, func(v sqlgen.Value) bool { return collatable(v.Type) }):
		return r, fdw.Refuse("the source's encoding is not UTF8")
	case !r.guard(d, args):
		return r, fdw.Refuse("%s depends on the source's locale, time zone or settings", f.Sig)
	}
	return r, nil
}

func (d *dialect) call(w *sqlgen.Writer, e *plan.Call) (sqlgen.Value, error) {
	v := sqlgen.Value{Type: e.T}
	args, err := w.Exprs(e.Args)
	if err != nil {
		return v, err
	}
	switch e.Func.Sig {
	case plan.NullIf.Sig:
		v.SQL = "NULLIF(" + sqlgen.List(args) + ")"
		return v, nil
	case plan.Subscript.Sig:
		v.SQL = sqlgen.Fill("(($1)[$2])", args...)
		return v, nil
	case plan.Greatest.Sig, plan.Least.Sig:
		keys, err := d.Keys(args, true)
		v.SQL = e.Func.Name + "(" + sqlgen.List(keys) + ")"
		return d.uncollated(v), err
	}
	r, err := d.row(e.Func, args)
	switch {
	case err != nil:
	case r.operator && len(args) == 1:
		v.SQL = "(" + e.Func.Name + " " + args[0].SQL + ")"
	case r.operator:
		d.replan = d.replan || e.T.OID == types.Bool
		v.SQL = "(" + args[0].SQL + " " + e.Func.Name + " " + args[1].SQL + ")"
	default:
		if r.variadic {
			args[len(args)-1].SQL = "VARIADIC " + args[len(args)-1].SQL
		}
		v.SQL = pgdef.QuoteIdent(e.Func.Name) + "(" + sqlgen.List(args) + ")"
	}
	return v, err
}

// Aggregate implements sqlgen.Dialect.
func (d *dialect) Aggregate(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	name, args := use.Call.Func.Name, use.Args
	v := sqlgen.Value{Type: use.Call.Column.T}
	r, err := d.row(use.Call.Func, args)
	if err != nil {
		return v, err
	}
	if !isPortable(v.Type.OID) || r.ordered && use.Call.Filter != nil || use.Call.Func.Sig == "array_agg(anyarray)" {
		return v, fdw.Refuse("this use of %s is not sent to the source", name)
	}
	// DISTINCT sorts, and the order shows in what these gather.
	sorts := name == "min" || name == "max" || use.Call.Distinct && strings.HasSuffix(name, "_agg")
	if sorts {
		key, err := d.Keys(args[:1], true)
		if err != nil {
			return v, err
		}
		args = slices.Concat(key, args[1:])
	}
	switch {
	case r.ordered:
		v.SQL = name + "(" + sqlgen.List(args) + ") WITHIN GROUP (ORDER BY " + use.Order + ")"
	case name == "count" && len(args) == 0:
		v.SQL = use.Apply(name, "*")
	default:
		v.SQL = use.ApplyInOrder(name, sqlgen.List(args))
	}
	if sorts || r.ordered {
		v = d.uncollated(v)
	}
	return v, nil
}
