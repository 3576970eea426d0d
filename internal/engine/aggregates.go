package engine

import (
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// aggregateWriter writes one signature of an aggregate or a window function.
type aggregateWriter func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error)

var aggregates = map[string]aggregateWriter{}

// define adds a function for each of its argument lists.
func define(name string, write aggregateWriter, argumentLists ...string) {
	for _, args := range argumentLists {
		aggregates[name+"("+args+")"] = write
	}
}

func init() {
	exact := []string{"int2", "int4", "int8", "numeric"}
	ordered := append([]string{
		"float4", "float8", "text", "bpchar", "oid", "date", "time", "timetz", "timestamp", "timestamptz", "interval", "anyarray",
	}, exact...)

	define("count", (*dialect).count, "", "any")
	define("min", extremum("min"), ordered...)
	define("max", extremum("max"), ordered...)
	define("any_value", direct("any_value"), "anyelement")
	define("bool_and", direct("bool_and"), "bool")
	define("every", direct("bool_and"), "bool")
	define("bool_or", direct("bool_or"), "bool")
	for _, name := range []string{"bit_and", "bit_or", "bit_xor"} {
		define(name, direct(name), "int2", "int4", "int8")
	}

	define("sum", (*dialect).sum, append([]string{"float8", "interval"}, exact...)...)
	define("sum", accumulated(float4Sum, finishing(finishRealSum)), "float4")
	define("avg", (*dialect).average, append([]string{"float4", "float8", "interval"}, exact...)...)
	for name, form := range map[string]struct{ sample, root bool }{
		"var_pop": {}, "var_samp": {sample: true}, "variance": {sample: true},
		"stddev_pop": {root: true}, "stddev_samp": {true, true}, "stddev": {true, true},
	} {
		define(name, accumulated(variance, spread(form.sample, form.root)), "float4", "float8")
		define(name, exactSpread(form.sample, form.root), exact...)
	}
	define("regr_count", direct("regr_count"), "float8,float8")
	for name, finish := range regressions {
		define(name, accumulated(regression, finish), "float8,float8")
	}

	for _, name := range []string{"row_number", "rank", "dense_rank", "percent_rank", "cume_dist"} {
		define(name, direct(name), "")
	}
	define("ntile", direct("ntile"), "int4")
	define("first_value", direct("first_value"), "anyelement")
	define("last_value", direct("last_value"), "anyelement")
	define("nth_value", direct("nth_value"), "anyelement,int4")
	for _, name := range []string{"lag", "lead"} {
		define(name, direct(name), "anyelement", "anyelement,int4")
		define(name, (*dialect).shiftWithDefault, "anycompatible,int4,anycompatible")
	}
}

func (d *dialect) Aggregate(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	write, ok := aggregates[use.Call.Func.Sig]
	if !ok {
		return sqlgen.Value{}, types.Unsupported("function %s", use.Call.Func.Sig)
	}
	return write(d, use)
}

// direct is a function that DuckDB has. Its result is an argument's value, or of the plan's type.
func direct(name string) aggregateWriter {
	return func(_ *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		t := use.Call.Column.T
		if t.OID == types.Numeric {
			t = use.Args[0].Type
		}
		return as(use.Apply(name, sqlgen.List(use.Args)), t), nil
	}
}

func (d *dialect) shiftWithDefault(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	merged, err := d.Merge([]sqlgen.Value{use.Args[0], use.Args[2]})
	if err != nil {
		return sqlgen.Value{}, err
	}
	use.Args[0], use.Args[2] = merged[0], merged[1]
	return direct(use.Call.Func.Name)(d, use)
}

func (d *dialect) count(use *sqlgen.AggregateUse) (_ sqlgen.Value, err error) {
	args := []sqlgen.Value{{SQL: "*"}}
	if use.Call.Distinct {
		args, err = d.Keys(use.Args, false)
	} else if len(use.Args) > 0 {
		args = use.Args
	}
	return sqlgen.Value{SQL: use.Apply("count", sqlgen.List(args)), Type: types.Int8.Type()}, err
}

func extremum(name string) aggregateWriter {
	return func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		arg := use.Args[0]
		if !needsKey(arg.Type) {
			return sqlgen.Value{SQL: use.Apply(name, arg.SQL), Type: arg.Type}, nil
		}
		keys, err := d.Keys(use.Args, true)
		if err != nil {
			return arg, err
		}
		return sqlgen.Value{SQL: use.Apply("arg_"+name, arg.SQL+", "+keys[0].SQL), Type: arg.Type}, nil
	}
}

// accumulated runs an aggregate written in Go, and finishes its state.
func accumulated(aggregate *duck.Aggregate, finish kernel.Kernel) aggregateWriter {
	return func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		return d.call(finish, use.Call.Column.T, sqlgen.Value{SQL: use.Apply(aggregate.Name, sqlgen.List(use.Args)), Type: aggregate.Result})
	}
}

// sumDigits is how many digits a sum may add: room for ten billion rows.
const sumDigits = 10

func (d *dialect) sum(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	arg := use.Args[0]
	switch arg.Type.OID {
	case types.Int2, types.Int4:
		return as(use.Apply("sum", arg.SQL), types.Int8.Type()), nil
	case types.Float4, types.Float8:
		total := sqlgen.Value{SQL: use.Apply("sum", arg.SQL), Type: float8}
		largest := as(use.Apply("max", "abs("+arg.SQL+")"), float8)
		if !arg.Repeatable() {
			largest = total
		}
		return d.call(kernel.Of2(checkFloatSum), float8, total, largest)
	case types.Interval:
		return accumulated(intervalSum, finishing(finishSpanSum))(d, use)
	}
	return d.exactSum(use, arg)
}

// checkFloatSum raises the overflow that DuckDB turns into an infinity.
func checkFloatSum(total, largest float64) (float64, error) {
	if !finite(total) && finite(largest) {
		return 0, errFloatOverflow
	}
	return total, nil
}

func (d *dialect) exactSum(use *sqlgen.AggregateUse, arg sqlgen.Value) (_ sqlgen.Value, err error) {
	own, isDecimal := digitsOf(arg.Type)
	if arg.Type.OID.IsInteger() {
		own, isDecimal = digits{whole: integerDigits[arg.Type.OID]}, true
	}
	if t, fits := (digits{own.whole + sumDigits, own.scale}).decimal(); isDecimal && fits {
		return as(use.Apply("sum", arg.SQL), t), nil
	}
	arg, err = d.general(arg)
	return sqlgen.Value{SQL: use.Apply(numericSum.Name, arg.SQL), Type: generalNumeric}, err
}

func (d *dialect) average(use *sqlgen.AggregateUse) (sqlgen.Value, error) {
	total, err := d.sum(use)
	if err != nil {
		return total, err
	}
	count := sqlgen.Value{SQL: use.Apply("count", use.Args[0].SQL), Type: types.Int8.Type()}
	result := use.Call.Column.T
	divisor := float8
	if result.OID == types.Numeric {
		divisor = generalNumeric
		if total, err = d.cast(total, generalNumeric, false); err != nil {
			return total, err
		}
	}
	if count, err = d.cast(count, divisor, false); err != nil {
		return total, err
	}
	if result.OID == types.Float8 {
		return sqlgen.Value{SQL: "(" + total.SQL + " / nullif(" + count.SQL + ", 0))", Type: float8}, nil
	}
	return d.builtin("/("+result.OID.Name()+","+divisor.OID.Name()+")", result.Bare(), total, count)
}

func exactSpread(sample, root bool) aggregateWriter {
	finish := kernel.Of3(func(n int64, sum, squares types.Decimal) (types.Value, error) {
		return numbers.Variance(n, sum, squares, sample, root)
	})
	return func(d *dialect, use *sqlgen.AggregateUse) (sqlgen.Value, error) {
		value := &plan.Cast{Arg: use.Args[0].Expr, T: generalNumeric}
		square := &plan.Call{Func: plan.Builtin("*(numeric,numeric)"), Args: []plan.Expr{value, value}, T: generalNumeric}
		terms, err := use.Writer.Exprs([]plan.Expr{value, square})
		if err == nil {
			terms, err = mapValues(terms, func(term sqlgen.Value) (sqlgen.Value, error) { return d.exactSum(use, term) })
		}
		if err != nil {
			return sqlgen.Value{}, err
		}
		count := sqlgen.Value{SQL: use.Apply("count", use.Args[0].SQL), Type: types.Int8.Type()}
		return d.call(finish, generalNumeric, count, terms[0], terms[1])
	}
}
