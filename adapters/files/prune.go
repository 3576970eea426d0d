package files

import (
	"slices"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// boundsOf gives what is known of a plan's column within a file or a row group.
type boundsOf func(*plan.Column) (format.Bounds, bool)

// prunes reports whether bounds can rule a condition out. Those of an empty row group rule out all that they can.
func prunes(cond plan.Expr) bool {
	return !mayHold(cond, func(*plan.Column) (format.Bounds, bool) { return format.Bounds{}, true })
}

// mayHold is false only if no row within the bounds makes the condition true.
func mayHold(cond plan.Expr, bounds boundsOf) bool {
	switch e := cond.(type) {
	case *plan.And:
		return !slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return !mayHold(arg, bounds) })
	case *plan.Or:
		return slices.ContainsFunc(e.Args, func(arg plan.Expr) bool { return mayHold(arg, bounds) })
	case *plan.In:
		return slices.ContainsFunc(e.List, func(item plan.Expr) bool { return mayCompare(e.Arg, plan.Eq, item, bounds) })
	case *plan.Compare:
		return mayCompare(e.Left, e.Op, e.Right, bounds)
	case *plan.Column:
		return mayCompare(e, plan.Eq, plan.True, bounds)
	case *plan.IsNull:
		b, known := bounds.of(e.Arg)
		return !known || b.Nulls
	case *plan.Not:
		switch arg := e.Arg.(type) {
		case *plan.Column:
			return mayCompare(arg, plan.Eq, plan.False, bounds)
		case *plan.IsNull:
			b, known := bounds.of(arg.Arg)
			return !known || b.Min != nil
		case *plan.In:
			return !slices.ContainsFunc(arg.List, func(item plan.Expr) bool { return !mayCompare(arg.Arg, plan.Ne, item, bounds) })
		}
	}
	return true
}

// of looks through the casts that keep a value and its Go form.
func (bounds boundsOf) of(e plan.Expr) (format.Bounds, bool) {
	if cast, ok := e.(*plan.Cast); ok {
		from, to := cast.Arg.Type().OID, cast.T.OID
		if from.IsInteger() && to.IsInteger() && from.Size() <= to.Size() || from == types.Varchar && to == types.Text {
			e = cast.Arg
		}
	}
	if column, ok := e.(*plan.Column); ok {
		return bounds(column)
	}
	return format.Bounds{}, false
}

func mayCompare(left plan.Expr, op plan.CompareOp, right plan.Expr, bounds boundsOf) bool {
	constant, isConstant := right.(*plan.Const)
	b, known := bounds.of(left)
	switch {
	case !known || !isConstant || constant.Value == nil || op == plan.Distinct && b.Nulls:
		return true
	case b.Min == nil:
		return false
	}
	low, high := types.Compare(left.Type(), b.Min, constant.Value), types.Compare(left.Type(), b.Max, constant.Value)
	return op.Holds(low) || op.Holds(high) || low < 0 && high > 0
}
