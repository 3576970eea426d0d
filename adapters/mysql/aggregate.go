package mysql

import (
	"math"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
)

// sumDigits is how many digits a sum may have beyond those of its terms.
const sumDigits = 12

// needOrder lists the window functions that MariaDB rejects without ORDER BY.
var needOrder = []string{"rank", "dense_rank", "ntile", "lag", "lead"}

// Aggregate implements sqlgen.Dialect.
func (d *dialect) Aggregate(use *sqlgen.AggregateUse) (v sqlgen.Value, err error) {
	f, args := use.Call.Func, use.Args
	v.Type = use.Call.Column.T
	if use.Call.Distinct {
		args, err = d.Keys(args, false)
	} else if f.Name != "count" {
		err = usable(args...)
	}
	if err != nil {
		return v, err
	}
	if slices.Contains(needOrder, f.Name) && !strings.Contains(use.Suffix, "ORDER BY ") {
		return v, fdw.Refuse("the source has no %s over an unordered window", f.Name)
	}
	list := sqlgen.List(args)
	switch f.Sig {
	case "count()":
		v.SQL = use.Apply("COUNT", "*")
	case "count(any)":
		v.SQL = use.Apply("COUNT", list)
	case "sum(int2)", "sum(int4)":
		v.SQL = "CAST(" + use.Apply("SUM", list) + " AS SIGNED)"
	case "sum(int8)", "sum(numeric)":
		whole, scale := digits(args[0].Type)
		v.SQL = use.Apply("SUM", list)
		v.Type, err = decimalType(whole+sumDigits, scale)
	case "sum(float8)", "avg(float8)", "avg(float4)":
		if !use.Windowed { // over a moving frame, the server subtracts what it added
			v.SQL = "(" + use.Apply(strings.ToUpper(f.Name), list) + " * 1e0)" // or an overflow would be sent as 0
		}
	case "bool_and(bool)", "every(bool)":
		v.SQL = use.Apply("MIN", list)
	case "bool_or(bool)":
		v.SQL = use.Apply("MAX", list)
	case "row_number()", "rank()", "dense_rank()":
		v.SQL, v.Note = use.Apply(strings.ToUpper(f.Name), ""), note{unsigned: true}
	case "ntile(int4)":
		if integerIn(1, 1, math.MaxInt32)(d.env, args) {
			v.SQL, v.Note = use.Apply("NTILE", list), note{unsigned: true}
		}
	default:
		if d.picksArgument(f, args) {
			v = pick(use, args)
		}
	}
	if v.SQL == "" {
		return v, fdw.Refuse("the source has no exact %s", f.Sig)
	}
	return v, err
}

// pick writes a function whose result is one of its first argument's values.
func pick(use *sqlgen.AggregateUse, args []sqlgen.Value) sqlgen.Value {
	name, n := strings.ToUpper(use.Call.Func.Name), noteOf(args[0])
	v := sqlgen.Value{SQL: use.Apply(name, sqlgen.List(args)), Type: args[0].Type, Note: note{length: n.length, unsigned: n.unsigned}}
	// MySQL converts the first text of a group twice if it comes from another character set. It leaves bytes alone.
	if (name == "MIN" || name == "MAX") && isText(v.Type) && (n.origin == nil || n.charset != "utf8mb4") {
		v.SQL = "CAST(" + use.Apply(name, "CAST("+args[0].SQL+" AS BINARY)") + " AS CHAR)"
	}
	return v
}

// picksArgument reports whether pick can write the call.
func (d *dialect) picksArgument(f *plan.Func, args []sqlgen.Value) bool {
	switch f.Name {
	case "min", "max", "first_value", "last_value":
		return !noteOf(args[0]).literal
	case "lag", "lead":
		return !noteOf(args[0]).literal && (len(args) == 1 || len(args) == 2 && integerIn(2, 0, math.MaxInt32)(d.env, args))
	}
	return false
}

// term marks a number that is only added up, so that the sign of a zero does not show.
type term struct{ plan.Expr }

func adaptCall(call plan.AggregateCall) plan.AggregateCall {
	if call.Filter != nil && len(call.Args) <= 1 {
		call = withoutFilter(call)
	}
	if (call.Func.Sig == "sum(float8)" || call.Func.Sig == "avg(float8)") && len(plan.Args(call.Args[0])) > 0 && !plan.HasSubquery(call.Args[0]) {
		call.Args = []plan.Expr{term{call.Args[0]}}
	}
	return call
}

// withoutFilter moves a FILTER, which the server lacks, into the argument of an aggregate that skips NULL.
func withoutFilter(call plan.AggregateCall) plan.AggregateCall {
	if len(call.Args) == 0 {
		call.Func, call.Args = plan.Builtin("count(any)"), []plan.Expr{plan.True}
	}
	t := call.Args[0].Type()
	call.Args = []plan.Expr{&plan.Case{Whens: []plan.When{{Cond: call.Filter, Then: call.Args[0]}}, Else: plan.Null(t), T: t}}
	call.Filter = nil
	return call
}

// checkWindow allows the frames that both servers have, and that are never empty.
func checkWindow(call plan.WindowCall) error {
	frame := call.Frame
	switch call.Call.Func.Name {
	case "rank", "dense_rank", "ntile", "lag", "lead":
		if len(call.Order) == 0 {
			return fdw.Refuse("the source has no %s without an order", call.Call.Func.Name)
		}
		fallthrough
	case "row_number":
		if frame != plan.DefaultFrame {
			return fdw.Refuse("the source takes no frame for %s", call.Call.Func.Name)
		}
	}
	offsets := frame.Start.Offset != nil || frame.End.Offset != nil
	if frame.Exclude != "" || frame.Mode == plan.GroupsFrame || frame.Mode == plan.RangeFrame && offsets ||
		frame.Start.Kind == plan.Following || frame.End.Kind == plan.Preceding || !isCount(frame.Start.Offset) || !isCount(frame.End.Offset) {
		return fdw.Refuse("the source has no exact form of this window frame")
	}
	return nil
}

// isCount reports whether a number of rows is absent or a plain number, as the server needs it.
func isCount(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	if !ok {
		return e == nil
	}
	n, ok := c.Value.(int64)
	return ok && n >= 0 && n <= math.MaxInt32
}
