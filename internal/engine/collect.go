package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
)

// The aggregates here need a group's rows together: DuckDB collects them in order,
// and Go makes the result.

func init() {
	define("array_agg", (*dialect).arrayAgg, "anynonarray")
	define("string_agg", (*dialect).stringAgg, "text,text", "bytea,bytea")
	define("json_agg", collected(jsonArray), "anyelement")
	define("jsonb_agg", collected(jsonArray), "anyelement")
	define("json_object_agg", collected(jsonObject), "any,any")
	define("jsonb_object_agg", collected(jsonObject), "any,any")

	define("mode", withinGroup(mode), "anyelement")
	define("percentile_disc", withinGroup(percentiles(discrete)), "float8,anyelement", "_float8,anyelement")
	define("percentile_cont", withinGroup(percentiles(continuous)), "float8,float8", "float8,interval", "_float8,float8", "_float8,interval")
	for _, name := range []string{"rank", "dense_rank", "percent_rank", "cume_dist"} {
		define(name, withinGroup(hypothetical), "any")
	}
}

// group is what a finisher knows of one group.
type group struct {
	*kernel.Site
	call   plan.AggregateCall
	fields []types.Type
	rows   []types.Value // records of fields
	direct []types.Value // an ordered-set aggregate's own arguments
}

func (g *group) field(row, index int) types.Value { return g.rows[row].([]types.Value)[index] }

// apply runs a function or a cast on single values.
func (g *group) apply(k kernel.Kernel, result types.Type, argTypes []types.Type, args ...types.Value) (types.Value, error) {
	return k.Call(&kernel.Site{Env: g.Env, Args: argTypes, Result: result, Done: g.Done}, args...)
}

type finisher func(*group) (types.Value, error)

func (d *dialect) collect(use *sqlgen.AggregateUse, fields, direct []sqlgen.Value, finish finisher) (sqlgen.Value, error) {
	fields, err := mapValues(fields, d.general)
	if err != nil {
		return sqlgen.Value{}, err
	}
	var members []types.Field
	for _, field := range fields {
		members = append(members, types.Field{Type: field.Type})
	}
	row := record(fields, types.RecordOf(members...))
	list := sqlgen.Value{SQL: use.ApplyInOrder("list", row.SQL), Type: types.ArrayOf(row.Type)}
	k := kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		rows, _ := args[0].([]types.Value)
		return finish(&group{Site: site, call: use.Call, fields: row.Type.Fields(), rows: rows, direct: args[1:]})
	})
	return d.call(k, use.Call.Column.T.Bare(), append([]sqlgen.Value{list}, direct...)...)
}

// collected is an aggregate over its arguments, which is NULL for no rows.
func collected(finish finisher) aggregateWriter {
	return func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		return d.collect(use, use.Args, nil, func(g *group) (types.Value, error) {
			if len(g.rows) == 0 {
				return nil, nil
			}
			return finish(g)
		})
	}
}

// withinGroup is an aggregate over the keys of its WITHIN GROUP.
func withinGroup(finish finisher) aggregateWriter {
	return func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		values, err := use.Writer.Exprs(slices.Concat(use.Call.Args, plan.KeyExprs(use.Call.Order)))
		if err != nil {
			return sqlgen.Value{}, err
		}
		return d.collect(use, values[len(use.Args):], values[:len(use.Args)], finish)
	}
}

func (d *dialect) arrayAgg(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	elem, err := d.general(use.Args[0])
	return sqlgen.Value{SQL: use.ApplyInOrder("list", elem.SQL), Type: use.Call.Column.T}, err
}

func (d *dialect) stringAgg(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	if separator, _ := use.Args[1].Constant(); separator != nil && use.Args[0].Type.OID != types.Bytea {
		return sqlgen.Value{SQL: use.ApplyInOrder("string_agg", sqlgen.List(use.Args)), Type: use.Call.Column.T}, nil
	}
	return collected(concatenate)(d, use)
}

func concatenate(g *group) (types.Value, error) {
	var joined []byte
	add := func(v types.Value) {
		text, _ := v.(string)
		raw, _ := v.([]byte)
		joined = append(append(joined, text...), raw...)
	}
	for row := range g.rows {
		if g.field(row, 0) == nil {
			continue
		}
		if joined == nil {
			joined = []byte{}
		} else {
			add(g.field(row, 1))
		}
		add(g.field(row, 0))
	}
	switch {
	case joined == nil:
		return nil, nil
	case g.Result.OID == types.Bytea:
		return joined, nil
	}
	return string(joined), nil
}

// asResult reads JSON text as the aggregate's type, which for jsonb is canonical.
func (g *group) asResult(text string) (types.Value, error) {
	return g.apply(casts.Kernel(true), g.Result, []types.Type{types.JSON.Type()}, text)
}

func (g *group) json(row, index int) (string, error) {
	v, err := g.apply(builtins()["to_json(anyelement)"], types.JSON.Type(), g.fields[index:index+1], g.field(row, index))
	if v == nil {
		return "null", err
	}
	return v.(string), err
}

func jsonArray(g *group) (types.Value, error) {
	// PostgreSQL starts a new line before each element that is an array or a record.
	nested := g.fields[0].Layout() == types.LayoutArray || g.fields[0].Layout() == types.LayoutRecord
	elems := make([]string, len(g.rows))
	for row := range g.rows {
		var err error
		if elems[row], err = g.json(row, 0); err != nil {
			return nil, err
		}
		if nested && row > 0 && g.field(row, 0) != nil {
			elems[row] = "\n " + elems[row]
		}
	}
	return g.asResult("[" + strings.Join(elems, ", ") + "]")
}

func jsonObject(g *group) (types.Value, error) {
	members := make([]string, len(g.rows))
	for row := range g.rows {
		if g.field(row, 0) == nil && g.Result.OID == types.JSONB {
			return nil, types.Errorf(pgerrcode.InvalidParameterValue, "field name must not be null")
		}
		object, err := g.apply(builtins()["json_build_object(any)"], types.JSON.Type(), g.fields, g.rows[row].([]types.Value)...)
		if err != nil {
			return nil, err
		}
		members[row] = object.(string)[1 : len(object.(string))-1]
	}
	return g.asResult("{ " + strings.Join(members, ", ") + " }")
}

// present lists the sorted values other than NULL.
func (g *group) present() []types.Value {
	values := make([]types.Value, 0, len(g.rows))
	for row := range g.rows {
		if v := g.field(row, 0); v != nil {
			values = append(values, v)
		}
	}
	return values
}

func mode(g *group) (best types.Value, _ error) {
	values, longest, start := g.present(), 0, 0
	for i, v := range values {
		if types.Compare(g.fields[0], v, values[start]) != 0 {
			start = i
		}
		if i-start+1 > longest {
			best, longest = values[start], i-start+1
		}
	}
	return best, nil
}

// percentiles picks one fraction of the sorted values, or each of an array of them.
func percentiles(pick func(g *group, values []types.Value, fraction float64) (types.Value, error)) finisher {
	return func(g *group) (_ types.Value, err error) {
		fractions, several := g.direct[0].([]types.Value)
		if !several {
			fractions = g.direct
		}
		values, picked := g.present(), make([]types.Value, len(fractions))
		if several && len(values) == 0 {
			return nil, nil
		}
		for i, v := range fractions {
			fraction, ok := v.(float64)
			if ok && !(fraction >= 0 && fraction <= 1) {
				return nil, types.Errorf(pgerrcode.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", fraction)
			}
			if ok && len(values) > 0 {
				if picked[i], err = pick(g, values, fraction); err != nil {
					return nil, err
				}
			}
		}
		if several {
			return picked, nil
		}
		return picked[0], nil
	}
}

func discrete(_ *group, values []types.Value, fraction float64) (types.Value, error) {
	return values[max(0, int(math.Ceil(fraction*float64(len(values))))-1)], nil
}

func continuous(g *group, values []types.Value, fraction float64) (types.Value, error) {
	position := fraction * float64(len(values)-1)
	low, high, part := values[int(position)], values[int(math.Ceil(position))], position-math.Floor(position)
	if part == 0 {
		return low, nil
	}
	if low, ok := low.(float64); ok {
		return low + float64(part*(high.(float64)-low)), nil
	}
	span := types.Interval.Type()
	step, err := g.apply(builtins()["-(interval,interval)"], span, []types.Type{span, span}, high, low)
	if err == nil {
		step, err = g.apply(builtins()["*(interval,float8)"], span, []types.Type{span, float8}, step, part)
	}
	if err != nil {
		return nil, err
	}
	return g.apply(builtins()["+(interval,interval)"], span, []types.Type{span, span}, step, low)
}

// order compares two rows by the aggregate's WITHIN GROUP.
func (g *group) order(a, b []types.Value) int {
	for i, key := range g.call.Order {
		var order int
		flip := key.Desc
		switch {
		case a[i] != nil && b[i] != nil:
			order = types.Compare(g.fields[i], a[i], b[i])
		case a[i] != nil:
			order, flip = -1, key.NullsFirst
		case b[i] != nil:
			order, flip = 1, key.NullsFirst
		}
		if flip {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// hypothetical ranks the direct arguments as if they were one more row.
func hypothetical(g *group) (types.Value, error) {
	var before, distinctBefore, peers int64
	for i, row := range g.rows {
		switch order := g.order(row.([]types.Value), g.direct); {
		case order == 0:
			peers++
		case order < 0:
			if before++; i == 0 || g.order(g.rows[i-1].([]types.Value), row.([]types.Value)) != 0 {
				distinctBefore++
			}
		}
	}
	switch g.call.Func.Name {
	case "rank":
		return before + 1, nil
	case "dense_rank":
		return distinctBefore + 1, nil
	case "percent_rank":
		return float64(before) / float64(max(1, len(g.rows))), nil
	}
	return float64(before+peers+1) / float64(len(g.rows)+1), nil
}
