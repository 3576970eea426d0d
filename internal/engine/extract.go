package engine

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// extract gives a numeric, which is slow to group by and to cast. Where its field
// is a whole number, date_part gives the same number as a float.

// asDatePart gives the date_part for an extract of a whole field, or nil. The year
// of an infinite date is infinite, and the other fields are NULL.
func asDatePart(e plan.Expr) (part *plan.Call, mayBeInfinite bool) {
	call, ok := e.(*plan.Call)
	if ok && call.Func.Sig == "trunc(numeric)" {
		return asDatePart(call.Args[0])
	}
	if !ok || call.Func.Name != "extract" {
		return nil, false
	}
	unit, _ := plan.Constants(call.Args[:1])
	of, fields := call.Args[1].Type().OID, dateFields
	if of == types.Timestamp || of == types.TimestampTZ {
		fields = slices.Concat(dateFields, clockFields)
	} else if of != types.Date {
		return nil, false
	}
	if unit == nil || unit[0] == nil {
		return nil, false
	}
	field := strings.ToLower(unit[0].(string))
	if field != "year" && !slices.Contains(fields, field) {
		return nil, false
	}
	return &plan.Call{Func: plan.Builtin("date_part(text," + of.Name() + ")"), Args: call.Args, T: float8}, field == "year"
}

// extractCheaply rewrites an extract that is a small integer, or is cast to one. It
// gives nil for any other expression.
func extractCheaply(e plan.Expr) plan.Expr {
	cast := func(arg plan.Expr, t types.Type) plan.Expr { return &plan.Cast{Arg: arg, T: t} }
	if part, mayBeInfinite := asDatePart(e); part != nil && !mayBeInfinite {
		return cast(cast(part, types.Int4.Type()), e.Type())
	}
	integer, ok := e.(*plan.Cast)
	if !ok || !integer.T.OID.IsInteger() {
		return nil
	}
	part, mayBeInfinite := asDatePart(integer.Arg)
	if part == nil || plan.IsVolatile(part) || plan.HasSubquery(part) {
		return nil
	}
	if !mayBeInfinite {
		return cast(part, integer.T)
	}
	// Infinity must fail as a numeric does.
	finite := &plan.Call{Func: plan.Builtin("isfinite(" + part.Args[1].Type().OID.Name() + ")"), Args: part.Args[1:], T: types.Bool.Type()}
	return &plan.Case{Whens: []plan.When{{Cond: finite, Then: cast(part, integer.T)}}, Else: cast(cast(part, generalNumeric), integer.T), T: integer.T}
}

// groupByYears groups by a year as a float, and makes each group's a numeric. It
// gives nil if there is no such year.
func (l *lowering) groupByYears(n *plan.Aggregate) plan.Node {
	grouped := &plan.Aggregate{Input: n.Input, Groups: slices.Clone(n.Groups), Calls: n.Calls}
	result, changed := &plan.Project{Input: grouped, Items: plan.PassThrough(n.Output())}, false
	for i, group := range n.Groups {
		if part, mayBeInfinite := asDatePart(group.Expr); mayBeInfinite {
			year := l.query.NewColumn(group.Column.Name, float8)
			grouped.Groups[i], result.Items[i].Expr, changed = plan.Item{Column: year, Expr: part}, &plan.Cast{Arg: year, T: group.Column.T}, true
		}
	}
	if !changed || n.Sets != nil || slices.ContainsFunc(n.Calls, func(c plan.AggregateCall) bool { return c.Func == plan.Grouping }) {
		return nil
	}
	return result
}
