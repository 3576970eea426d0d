package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// distinctCalls replaces DISTINCT by a filter on the first of equal rows, wherever
// DuckDB's own would compare representations or one call becomes several.
func (l *lowering) distinctCalls(n *plan.Aggregate) plan.Node {
	out := &plan.Aggregate{Input: n.Input, Groups: n.Groups, Sets: n.Sets}
	results := map[plan.ColumnID]plan.Expr{}
	for _, call := range n.Calls {
		switch name := call.Func.Name; {
		case name == "min" || name == "max":
			call.Distinct = false
			out.Calls = append(out.Calls, call)
		case !call.Distinct || name == "count" || (name == "sum" || name == "avg") && call.Args[0].Type().OID.IsInteger():
			out.Calls = append(out.Calls, call)
		case n.Sets == nil || len(n.Groups) == 0:
			l.addOnFirstRows(out, call, n.Groups)
		default:
			results[call.Column.ID] = l.addForEachSet(out, call)
		}
	}
	if len(results) == 0 {
		return out
	}
	items := plan.PassThrough(n.Output())
	for i := range items {
		items[i].Expr = plan.Substitute(items[i].Expr, results)
	}
	return &plan.Project{Input: out, Items: items}
}

func (l *lowering) addOnFirstRows(out *plan.Aggregate, call plan.AggregateCall, groups []plan.Item) {
	keys := plan.Exprs(&plan.Project{Items: groups})
	filter := plan.Expr(plan.True)
	if call.Filter != nil {
		filter = call.Filter
	}
	for _, arg := range call.Args {
		keys = append(keys, plan.OnlyIf(filter, arg))
		// PostgreSQL finds distinct values by sorting, which users rely on.
		if _, constant := arg.(*plan.Const); !constant && orderMatters[call.Func.Name] {
			call.Order = append(slices.Clone(call.Order), plan.SortKey{Expr: arg})
		}
	}
	var number *plan.Column
	out.Input, number = l.numbered(out.Input, append(keys, filter))
	call.Distinct, call.Filter = false, plan.AllOf(isFirst(number), filter)
	out.Calls = append(out.Calls, call)
}

// addForEachSet adds a call for each grouping set, since each has its own first rows. It
// gives the expression that picks the result of a row's own set.
func (l *lowering) addForEachSet(out *plan.Aggregate, call plan.AggregateCall) plan.Expr {
	absent := l.query.NewColumn("grouping", types.Int4.Type())
	grouping := plan.AggregateCall{Column: absent, Func: plan.Grouping}
	for _, group := range out.Groups {
		grouping.Args = append(grouping.Args, group.Column)
	}
	out.Calls = append(out.Calls, grouping)
	choice := &plan.Case{Else: &plan.Const{T: call.Column.T}, T: call.Column.T}
	for _, set := range out.Sets {
		var groups []plan.Item
		var mask int64
		for i, group := range out.Groups {
			if mask <<= 1; slices.Contains(set, i) {
				groups = append(groups, group)
			} else {
				mask++
			}
		}
		call.Column = l.query.NewColumn(call.Column.Name, call.Column.T)
		l.addOnFirstRows(out, call, groups)
		inSet := &plan.Compare{Op: plan.Eq, Left: absent, Right: &plan.Const{T: absent.T, Value: mask}}
		choice.Whens = append(choice.Whens, plan.When{Cond: inSet, Then: call.Column})
	}
	return choice
}
