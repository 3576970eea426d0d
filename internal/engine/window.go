package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func (l *lowering) window(n *plan.Window) plan.Node {
	calls := slices.Clone(n.Calls)
	for i := range calls {
		call, frame := &calls[i].Call, &calls[i].Frame
		switch call.Func.Name {
		case "ntile":
			call.Args = []plan.Expr{checked(checkBuckets, call.Args[0])}
		case "nth_value":
			call.Args = []plan.Expr{call.Args[0], checked(checkPosition, call.Args[1])}
		}
		for _, bound := range []*plan.Bound{&frame.Start, &frame.End} {
			if bound.Offset = checked(checkFrameOffset, bound.Offset); bound.Offset != nil && frame.Mode == plan.RangeFrame {
				key := n.Calls[i].Order[0]
				bound.Offset = l.rangeOffset(*bound, key)
				key.Expr = l.rangeKey(key.Expr)
				calls[i].Order = []plan.SortKey{key}
			}
		}
	}
	return &plan.Window{Input: n.Input, Calls: calls}
}

// rangeKey prepares a sort key to which DuckDB will add a frame's offset.
func (l *lowering) rangeKey(key plan.Expr) plan.Expr {
	switch t := key.Type().OID; t {
	case types.Int2, types.Int4:
		return &plan.Cast{Arg: key, T: types.Int8.Type()}
	case types.Float4:
		return &plan.Cast{Arg: key, T: float8}
	case types.Numeric:
		return asFixedPoint(key)
	case types.Date:
		return &plan.Cast{Arg: key, T: types.Timestamp.Type()}
	case types.Time, types.TimeTZ, types.Interval:
		l.err = types.Unsupported("RANGE with an offset over %s", t.SQLName())
	}
	return key
}

func (l *lowering) rangeOffset(bound plan.Bound, key plan.SortKey) plan.Expr {
	switch t := key.Expr.Type().OID; {
	case t == types.Numeric:
		return asFixedPoint(bound.Offset)
	case t != types.TimestampTZ || l.env.InUTC():
		return bound.Offset
	case plan.HasSubquery(key.Expr) || plan.IsVolatile(key.Expr):
		l.err = types.Unsupported("RANGE with an offset over a subquery or a volatile function of type timestamptz")
	}
	return elapsed(key.Expr, bound.Offset, (bound.Kind == plan.Preceding) != key.Desc)
}

// elapsed is how long an interval lasts before or after an instant. DuckDB's day
// has 24 hours, and one in the client's zone may not.
func elapsed(instant, interval plan.Expr, before bool) plan.Expr {
	call := func(sig string, result types.OID, args ...plan.Expr) plan.Expr {
		return &plan.Call{Func: plan.Builtin(sig), Args: args, T: result.Type()}
	}
	from, to := instant, call("+(timestamptz,interval)", types.TimestampTZ, instant, interval)
	if before {
		from, to = call("-(timestamptz,interval)", types.TimestampTZ, instant, interval), instant
	}
	finite := plan.When{Cond: call("isfinite(timestamptz)", types.Bool, instant), Then: call("-(timestamptz,timestamptz)", types.Interval, to, from)}
	return &plan.Case{Whens: []plan.When{finite}, Else: interval, T: types.Interval.Type()}
}

// asFixedPoint gives any numeric a type that DuckDB can add in.
func asFixedPoint(e plan.Expr) plan.Expr {
	return &plan.Call{Func: fixedPoint, Args: []plan.Expr{e}, T: fixedPointType}
}
