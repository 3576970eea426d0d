package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
)

// pushWhole moves the filters within a plan towards its tables, and keeps its output.
func (p *planner) pushWhole(node plan.Node) plan.Node {
	return shaped(p.push(node, nil), node.Output())
}

// push applies conditions to a node, as far down as each may go. The result has
// the node's columns, in any order.
func (p *planner) push(node plan.Node, conds []plan.Expr) plan.Node {
	if slices.ContainsFunc(conds, isConst) {
		return nothing(node)
	}
	switch n := node.(type) {
	case *plan.Filter:
		// A volatile condition must see just the rows that it was written over.
		volatile, own := partition(p.conditions(n.Cond), plan.IsVolatile)
		return p.filter(p.push(n.Input, append(own, conds...)), volatile)
	case *plan.Join:
		return p.pushIntoJoin(n, conds)
	case *plan.SetOp:
		return p.pushIntoSetOp(n, conds)
	case *plan.With:
		return &plan.With{ID: n.ID, Name: n.Name, Recursive: n.Recursive, Body: p.pushWhole(n.Body), Input: p.push(n.Input, conds)}
	}
	var passed, kept []plan.Expr
	for _, cond := range conds {
		if lower := p.beneath(node, cond); lower == nil {
			kept = append(kept, cond)
		} else {
			passed = append(passed, p.conditions(lower)...)
		}
	}
	node = plan.MapInputs(mapSubqueries(node, p.pushWhole), func(input plan.Node) plan.Node { return p.push(input, passed) })
	if yieldsNothing(node) {
		return nothing(node)
	}
	return p.filter(node, kept)
}

// beneath rewrites a condition on a node's output as one on its only input, or gives
// nil if it cannot go there. It cannot pass a LIMIT, and passes a grouping or a
// window only if it keeps or drops whole groups.
func (p *planner) beneath(node plan.Node, cond plan.Expr) plan.Expr {
	blocked := plan.ColumnSet{}
	var items []plan.Item
	switch n := node.(type) {
	case *plan.Sort, *plan.Filter:
	case *plan.Limit:
		if !n.Barrier || !hazardsIn(n).harmless(cond) {
			return nil
		}
	case *plan.Project:
		items = n.Items
	case *plan.Aggregate:
		if n.Sets != nil || len(n.Groups) == 0 {
			return nil
		}
		items, blocked = n.Groups, plan.ColumnsOf(n)
		for _, group := range n.Groups {
			blocked[group.Column.ID] = !equalsAreSame(group.Column.T) && !infallible(cond)
		}
	case *plan.Window:
		for _, c := range n.Output() {
			blocked[c.ID] = !equalsAreSame(c.T) || slices.ContainsFunc(n.Calls, func(call plan.WindowCall) bool { return !hasEqual(call.Partition, c) })
		}
	case *plan.Expand:
		for _, c := range n.Output()[len(n.Input.Output()):] {
			blocked[c.ID] = true
		}
	default:
		return nil
	}
	for _, item := range items {
		if !movable(item.Expr) {
			blocked[item.Column.ID] = true
		}
	}
	switch {
	case touches(cond, blocked) || !inlinable(&plan.Project{Items: usedItems(items, cond)}, []plan.Expr{cond}):
		return nil
	case items == nil:
		return cond
	}
	return p.inline(cond, definitions(items))
}

// usedItems keeps the computed items that e refers to.
func usedItems(items []plan.Item, e plan.Expr) []plan.Item {
	used, _ := partition(items, func(item plan.Item) bool {
		_, plain := item.Expr.(*plan.Column)
		return !plain && touches(e, plan.ColumnSet{item.Column.ID: true})
	})
	return used
}

func (p *planner) pushIntoSetOp(n *plan.SetOp, conds []plan.Expr) plan.Node {
	distinguishable := plan.ColumnSet{}
	for _, c := range n.Columns {
		distinguishable[c.ID] = !equalsAreSame(c.T) && (n.Kind != plan.Union || !n.All)
	}
	passed, kept := partition(conds, func(cond plan.Expr) bool { return movable(cond) && !touches(cond, distinguishable) })
	return p.filter(plan.MapInputs(n, func(arm plan.Node) plan.Node {
		renamed := p.inline(plan.AllOf(passed...), armColumns(n, arm))
		return shaped(p.push(arm, plan.Conjuncts(renamed)), arm.Output())
	}), kept)
}

// filter applies conditions directly over a node whose own filters are in place.
func (p *planner) filter(node plan.Node, conds []plan.Expr) plan.Node {
	if isEmpty(node) {
		return node
	}
	subqueries, plain := partition(conds, plan.HasSubquery)
	node = filtered(node, plain)
	var kept []plan.Expr
	for _, cond := range subqueries {
		if join := p.asSemiJoin(node, cond); join != nil {
			node = join
		} else {
			kept = append(kept, cond)
		}
	}
	if len(kept) == 0 {
		return node
	}
	return mapSubqueries(filtered(node, kept), p.pushWhole)
}

func filtered(node plan.Node, conds []plan.Expr) plan.Node {
	if len(conds) == 0 {
		return node
	}
	return &plan.Filter{Input: node, Cond: plan.AllOf(conds...)}
}

// asSemiJoin turns a filter by EXISTS, NOT EXISTS or IN into a join, along which
// keys can travel both ways. NOT IN is no anti join: one NULL makes it drop every row.
func (p *planner) asSemiJoin(outer plan.Node, cond plan.Expr) plan.Node {
	kind := plan.SemiJoin
	if not, ok := cond.(*plan.Not); ok {
		kind, cond = plan.AntiJoin, not.Arg
	}
	sub, ok := cond.(*plan.Subquery)
	if !ok || plan.IsVolatile(sub) || sub.Kind != plan.ExistsSubquery && (sub.Kind != plan.AnySubquery || kind == plan.AntiJoin) {
		return nil
	}
	inner, test := sub.Plan, sub.Test
	if test == nil {
		test = plan.True
	}
	if project, ok := inner.(*plan.Project); ok && inlinable(project, []plan.Expr{test}) {
		inner, test = project.Input, p.inline(test, definitions(project.Items))
	}
	on, outerColumns := p.conditions(test), plan.ColumnsOf(outer)
	var own []plan.Expr
	if filter, ok := inner.(*plan.Filter); ok {
		var correlated []plan.Expr
		correlated, own = partition(p.conditions(filter.Cond), func(c plan.Expr) bool { return touches(c, outerColumns) })
		inner, on = filter.Input, append(correlated, on...)
	}
	both := plan.ColumnsOf(&plan.Join{Left: outer, Right: inner})
	if plan.NodeContains(inner, isIn(outerColumns)) || !within(plan.AllOf(on...), both) || !linksSides(on, outerColumns, plan.ColumnsOf(inner)) {
		return nil
	}
	join := &plan.Join{Kind: kind, Left: outer, Right: p.push(inner, own), On: plan.AllOf(on...)}
	if yieldsNothing(join) {
		return nothing(join)
	}
	return join
}
