package engine

import (
	"math"
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// SQL promises no order without ORDER BY, but queries rely on PostgreSQL to keep that of
// a sorted subquery, a function's rows and VALUES. DuckDB's joins and groups do not.

var orderMatters = map[string]bool{
	"array_agg": true, "string_agg": true, "json_agg": true, "jsonb_agg": true, "json_object_agg": true, "jsonb_object_agg": true,
}

// keepInputOrder spells out the order in which an aggregate such as array_agg takes
// the rows of a sorted subquery.
func (l *lowering) keepInputOrder(n *plan.Aggregate) plan.Node {
	implicit := func(c plan.AggregateCall) bool { return orderMatters[c.Func.Name] && len(c.Order) == 0 && !c.Distinct }
	if !slices.ContainsFunc(n.Calls, implicit) {
		return n
	}
	input, order := l.exposeOrder(n.Input)
	calls := slices.Clone(n.Calls)
	for i := range calls {
		if implicit(calls[i]) {
			calls[i].Order = order
		}
	}
	return &plan.Aggregate{Input: input, Groups: n.Groups, Sets: n.Sets, Calls: calls}
}

// exposeOrder adds the columns by which a node's rows are ordered, if they are.
func (l *lowering) exposeOrder(node plan.Node) (plan.Node, []plan.SortKey) {
	var keys []plan.SortKey
	below := func(input plan.Node) plan.Node {
		input, keys = l.exposeOrder(input)
		return input
	}
	switch n := node.(type) {
	case *plan.Sort:
		return n, n.Keys
	case *plan.Filter, *plan.Limit:
		return plan.MapInputs(n, below), keys
	case *plan.Project:
		out := &plan.Project{Input: below(n.Input), Items: slices.Clone(n.Items)}
		keys = slices.Clone(keys)
		for i, key := range keys {
			column := l.query.NewColumn("order", key.Expr.Type())
			out.Items = append(out.Items, plan.Item{Column: column, Expr: key.Expr})
			keys[i].Expr = column
		}
		return out, keys
	case *plan.Expand:
		out := *n
		if out.Input, keys = l.orderOrNumber(n.Input); out.Ordinality == nil {
			out.Ordinality = l.query.NewColumn("ordinality", types.Int8.Type())
		}
		return &out, append(keys, plan.SortKey{Expr: out.Ordinality})
	case *plan.Values:
		if len(n.Rows) < 2 {
			break
		}
		number := l.query.NewColumn("order", types.Int8.Type())
		out := &plan.Values{Columns: append(slices.Clone(n.Columns), number)}
		for i, row := range n.Rows {
			out.Rows = append(out.Rows, append(slices.Clone(row), &plan.Const{T: number.T, Value: int64(i)}))
		}
		return out, []plan.SortKey{{Expr: number}}
	case *plan.Join:
		if !n.Lateral {
			break
		}
		if right := below(n.Right); keys != nil {
			left, first := l.orderOrNumber(n.Left)
			return &plan.Join{Kind: n.Kind, Left: left, Right: right, On: n.On, Lateral: true}, append(first, keys...)
		}
	}
	return node, nil
}

// orderOrNumber is exposeOrder, which numbers rows that have no order.
func (l *lowering) orderOrNumber(node plan.Node) (plan.Node, []plan.SortKey) {
	node, keys := l.exposeOrder(node)
	if values, ok := node.(*plan.Values); keys != nil || ok && len(values.Rows) < 2 {
		return node, slices.Clone(keys)
	}
	node, number := l.numbered(node, nil)
	return node, []plan.SortKey{{Expr: number}}
}

// limitInOrder spells out which rows come first in a correlated subquery, which DuckDB runs as a join.
func (l *lowering) limitInOrder(n *plan.Limit) plan.Node {
	if plan.IsCorrelated(&plan.Limit{Input: plan.OneRow(), Count: n.Count, Offset: n.Offset}) {
		return l.limitByNumber(n)
	}
	if _, sorted := n.Input.(*plan.Sort); sorted || !plan.IsCorrelated(n.Input) {
		return n
	}
	input, keys := l.exposeOrder(n.Input)
	if keys == nil {
		return n
	}
	limit := &plan.Limit{Input: &plan.Sort{Input: input, Keys: keys}, Count: n.Count, Offset: n.Offset}
	return &plan.Project{Input: limit, Items: plan.PassThrough(n.Output())}
}

// limitByNumber filters by row number, because DuckDB's LIMIT cannot read an outer column.
func (l *lowering) limitByNumber(n *plan.Limit) plan.Node {
	input, keys := l.exposeOrder(n.Input)
	numbered, number := l.numbered(input, nil)
	numbered.(*plan.Window).Calls[0].Order = keys
	orElse := func(e plan.Expr, absent int64) plan.Expr {
		fallback := &plan.Const{T: number.T, Value: absent}
		if e == nil {
			return fallback
		}
		return &plan.Coalesce{Args: []plan.Expr{e, fallback}, T: number.T}
	}
	place := &plan.Call{Func: plan.Builtin("-(int8,int8)"), Args: []plan.Expr{number, orElse(checked(checkOffset, n.Offset), 0)}, T: number.T}
	kept := &plan.Filter{Input: numbered, Cond: plan.AllOf(
		&plan.Compare{Op: plan.Gt, Left: place, Right: orElse(nil, 0)},
		&plan.Compare{Op: plan.Le, Left: place, Right: orElse(checked(checkLimit, n.Count), math.MaxInt64)},
	)}
	return &plan.Project{Input: &plan.Sort{Input: kept, Keys: []plan.SortKey{{Expr: number}}}, Items: plan.PassThrough(n.Output())}
}

// withoutJoin computes a lateral side that reads no table, such as unnest(t.tags), straight
// from the left side's rows. That is faster than a join, and keeps the order. Otherwise it gives nil.
func withoutJoin(n *plan.Join) plan.Node {
	if !n.Lateral || n.Kind != plan.InnerJoin {
		return nil
	}
	var graft func(plan.Node) plan.Node
	graft = func(node plan.Node) plan.Node {
		switch right := node.(type) {
		case *plan.Values:
			if len(right.Rows) == 1 && len(right.Columns) == 0 {
				return n.Left
			}
		case *plan.Project:
			if input := graft(right.Input); input != nil {
				return &plan.Project{Input: input, Items: append(plan.PassThrough(n.Left.Output()), right.Items...)}
			}
		case *plan.Filter, *plan.Expand:
			if input := graft(plan.Inputs(right)[0]); input != nil {
				return plan.MapInputs(right, func(plan.Node) plan.Node { return input })
			}
		}
		return nil
	}
	if rows := graft(n.Right); rows != nil {
		return &plan.Filter{Input: rows, Cond: n.On}
	}
	return nil
}
