package pushdown

import (
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// asRanges turns a comparison of f(column) with constants into one of the column
// itself, which an index can serve: extract(year FROM ts) = 2024 becomes a range
// of ts. The result is the same for NULL too.
//
// It needs an f that never decreases. The bounds are then found by bisection, with
// the same kernels that a row would meet.
func (p *planner) asRanges(cond plan.Expr) (plan.Expr, bool) {
	op := plan.Eq
	switch e := cond.(type) {
	case *plan.Compare:
		op = e.Op
	case *plan.In:
	default:
		return nil, false
	}
	args := plan.Args(cond)
	if _, plain := args[0].(*plan.Column); plain || op == plan.Distinct || op == plan.NotDistinct {
		return nil, false
	}
	values, constant := plan.Constants(args[1:])
	f := rising{planner: p, expr: args[0]}
	if !constant || slices.ContainsFunc(args, isNull) || !f.trace(f.expr) {
		return nil, false
	}
	if narrow, ok := f.narrowed(op, values); ok {
		return narrow, true
	}
	if len(values) > spelledOutElements {
		return nil, false
	}
	arms := make([]plan.Expr, len(values))
	for i, v := range values {
		if arms[i] = f.solve(op, v); arms[i] == nil {
			return nil, false
		}
	}
	return plan.AnyOf(arms...), true
}

// rising is an expression that never decreases as its one column grows, except
// where the clocks of its zones change.
type rising struct {
	*planner
	expr   plan.Expr
	column *plan.Column
	zones  []*time.Location
}

func isMoment(t types.Type) bool {
	return t.Layout() == types.LayoutDate || t.Layout() == types.LayoutTimestamp
}

func isNumber(t types.OID) bool {
	return t.IsInteger() || t == types.Numeric || t == types.Float4 || t == types.Float8
}

func (f *rising) trace(expr plan.Expr) bool {
	if expr.Type().OID == types.TimestampTZ {
		f.zones = append(f.zones, f.Env.Zone)
	}
	switch e := expr.(type) {
	case *plan.Column:
		f.column = e
		return isMoment(e.T) || e.T.OID.IsInteger()
	case *plan.Cast:
		from := e.Arg.Type()
		// An explicit cast of a stored integer may be there to fail.
		numbers := isNumber(from.OID) && isNumber(e.T.OID) && (!e.Explicit || keyColumn(e.Arg) == nil || keepsValue(e))
		return (isMoment(from) && isMoment(e.T) || numbers) && f.trace(e.Arg)
	case *plan.Call:
		operand := f.risingOperand(e)
		return operand != nil && f.trace(operand)
	}
	return false
}

// risingOperand gives the argument in which a call never decreases, if the others are constant.
func (f *rising) risingOperand(call *plan.Call) plan.Expr {
	args := call.Args
	if name := call.Func.Name; len(args) == 1 && (name == "trunc" || name == "floor" || name == "date") {
		return args[0]
	}
	if len(args) != 2 {
		return nil
	}
	if first, ok := args[0].(*plan.Const); ok && isMoment(args[1].Type()) {
		word, _ := first.Value.(string)
		switch call.Func.Name {
		case "date_trunc":
			return args[1]
		case "extract", "date_part":
			if types.UnitNamed(strings.ToLower(word)) >= types.Year {
				return args[1]
			}
		case "timezone":
			if zone, err := types.ResolveZone(word); err == nil && word != "" {
				f.zones = append(f.zones, zone)
				return args[1]
			}
		}
	}
	if second, ok := args[1].(*plan.Const); ok && isMoment(call.T) && (call.Func.Name == "+" || call.Func.Name == "-") {
		// A month later, January 30 at night comes after January 31 in the morning.
		span, isSpan := second.Value.(types.Span)
		if isMoment(args[0].Type()) && (second.T.OID.IsInteger() || isSpan && span.Months == 0) && f.Env.InUTC() {
			return args[0]
		}
	}
	return nil
}

// narrowed drops the widening of an integer column, if the constants fit without it.
func (f *rising) narrowed(op plan.CompareOp, values []types.Value) (plan.Expr, bool) {
	cast, ok := f.expr.(*plan.Cast)
	if !ok || !keepsValue(cast) || !plan.Equal(cast.Arg, f.column) {
		return nil, false
	}
	low, high := f.domain()
	if slices.ContainsFunc(values, func(v types.Value) bool { return v.(int64) < low || v.(int64) > high }) {
		return nil, false
	}
	list := mapSlice(values, func(v types.Value) plan.Expr { return f.at(v.(int64)) })
	if len(list) == 1 {
		return &plan.Compare{Op: op, Left: f.column, Right: list[0]}, true
	}
	return &plan.In{Arg: f.column, List: list}, true
}

// domain bounds the search, to values that every source can be sent.
func (f *rising) domain() (low, high int64) {
	low, high = types.DayNumber(1000, 1, 1), types.DayNumber(9999, 1, 1)
	switch t := f.column.T; t.Layout() {
	case types.LayoutDate:
		return low, high
	case types.LayoutTimestamp:
		return low * types.MicrosPerDay, high * types.MicrosPerDay
	default:
		high = 1<<min(types.IntegerBits(t.OID)-1, 61) - 1
		return -high, high
	}
}

func (f *rising) at(n int64) *plan.Const {
	c := &plan.Const{T: f.column.T.Bare(), Value: n}
	switch c.T.Layout() {
	case types.LayoutDate:
		c.Value = types.Days(n)
	case types.LayoutTimestamp:
		c.Value = types.Micros(n)
	default:
	}
	return c
}

// solve gives the column's values for which expr op v holds, or nil.
func (f *rising) solve(op plan.CompareOp, v types.Value) plan.Expr {
	compare := func(op plan.CompareOp, n int64) plan.Expr {
		return &plan.Compare{Op: op, Left: f.column, Right: f.at(n)}
	}
	if moment, ok := v.(types.Micros); ok && moment.Finite() && f.clocksChangeNear(moment) {
		return nil
	}
	if op.Orders() {
		passed := op
		if op == plan.Lt || op == plan.Le {
			passed = op.Negated()
		}
		bound, ok := f.least(passed, v)
		switch {
		case !ok:
			return nil
		case passed == op:
			return compare(plan.Ge, bound)
		}
		return compare(plan.Lt, bound)
	}
	first, found := f.least(plan.Ge, v)
	end, ok := f.least(plan.Gt, v)
	switch {
	case !found || !ok:
		return nil
	case end == first+1:
		return compare(op, first)
	case f.column.T.OID.IsInteger():
		// A range would raise for a misfit, which to = is just not equal.
		return nil
	case op == plan.Eq:
		return plan.AllOf(compare(plan.Ge, first), compare(plan.Lt, end))
	}
	return plan.AnyOf(compare(plan.Lt, first), compare(plan.Ge, end))
}

// least finds the column's first value for which expr op v holds, where op is > or >=.
func (f *rising) least(op plan.CompareOp, v types.Value) (int64, bool) {
	failed := false
	holds := func(n int64) bool {
		value, err := f.valueAt(f.expr, f.at(n))
		failed = failed || err != nil || value == nil
		return !failed && op.Holds(types.Compare(f.expr.Type(), value, v))
	}
	low, high := f.domain()
	if holds(low) || !holds(high) {
		return 0, false
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; holds(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	switch bound := f.at(high).Value.(type) {
	case types.Days:
		failed = failed || f.clocksChangeNear(types.Micros(high*types.MicrosPerDay))
	case types.Micros:
		failed = failed || f.clocksChangeNear(bound)
	}
	return high, !failed
}

// clocksChangeNear reports whether local time may run backwards, or skip, across a bound.
func (f *rising) clocksChangeNear(moment types.Micros) bool {
	const margin = 2 * types.MicrosPerDay
	return slices.ContainsFunc(f.zones, func(zone *time.Location) bool {
		_, before := types.ZoneAt(zone, moment-margin)
		_, after := types.ZoneAt(zone, moment+margin)
		return before != after
	})
}

// valueAt computes strict calls and casts of one column, for one value of it.
func (p *planner) valueAt(expr plan.Expr, column *plan.Const) (value types.Value, err error) {
	switch e := expr.(type) {
	case *plan.Column:
		return column.Value, nil
	case *plan.Const:
		return e.Value, nil
	case *plan.Cast:
		if keepsValue(e) {
			return p.valueAt(e.Arg, column)
		}
	}
	expr = plan.MapArgs(expr, func(arg plan.Expr) plan.Expr {
		if err == nil {
			value, err = p.valueAt(arg, column)
		}
		return &plan.Const{T: arg.Type(), Value: value}
	})
	if err != nil {
		return nil, err
	}
	return p.Evaluator.Evaluate(expr)
}
