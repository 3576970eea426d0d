package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
)

// A barrier stands over a view that hides rows. Whatever can fail stays above it, since
// WHERE secret::int = 0 would quote a hidden row in its error. Sources and the engine
// reorder conditions as they like, so a barrier that remains is also the end of a fragment.

func isBarrier(node plan.Node) bool {
	limit, ok := node.(*plan.Limit)
	return ok && limit.Barrier
}

func anyNode(root plan.Node, test func(plan.Node) bool) (found bool) {
	plan.Walk(root, func(node plan.Node) { found = found || test(node) })
	return found
}

// hazards holds the columns whose use may raise an error.
type hazards struct {
	computed plan.ColumnSet // by an expression that can fail
	untidy   plan.ColumnSet // a stored value may not fit, which troubles all but a match with constants
}

func hazardsIn(root plan.Node) hazards {
	h := hazards{plan.ColumnSet{}, plan.ColumnSet{}}
	h.add(root)
	return h
}

func (h hazards) add(node plan.Node) {
	plan.MapChildren(node, func(child plan.Node) plan.Node {
		h.add(child)
		return child
	})
	var items []plan.Item
	switch n := node.(type) {
	case *plan.Scan:
		for _, c := range n.Output() {
			h.untidy[c.ID] = n.Table.Untidy
		}
	case *plan.Project:
		items = n.Items
	case *plan.Aggregate:
		items = n.Groups
	case *plan.SetOp:
		for _, arm := range plan.Inputs(n) {
			for i, c := range arm.Output() {
				items = append(items, plan.Item{Column: n.Columns[i], Expr: c})
			}
		}
	case *plan.CTERef:
		for _, c := range n.Columns {
			h.computed[c.ID] = true
		}
	}
	for _, item := range items {
		id := item.Column.ID
		h.computed[id] = h.computed[id] || !infallible(item.Expr) || touches(item.Expr, h.computed)
		h.untidy[id] = h.untidy[id] || touches(item.Expr, h.untidy)
	}
}

// harmless reports whether e may be evaluated on a hidden row.
func (h hazards) harmless(e plan.Expr) bool {
	return infallible(e) && !touches(e, h.computed) && (matchesConstants(e) || !touches(e, h.untidy))
}

// liftBarriers removes the barriers over which nothing harmful could move down, so that
// sources can still group, sort and join the views' rows.
func (p *planner) liftBarriers(root plan.Node) plan.Node {
	if p.Query.Concealed == "" {
		return root
	}
	return hazardsIn(root).lift(root, false, false)
}

// lift is told whether a condition, and whether an aggregate, above node is harmful.
// An aggregate may move beneath a join, but never beneath a filter.
func (h hazards) lift(node plan.Node, byCondition, byAggregate bool) plan.Node {
	harmful := slices.ContainsFunc(plan.Exprs(node), func(e plan.Expr) bool {
		return slices.ContainsFunc(plan.Conjuncts(e), func(e plan.Expr) bool { return !h.harmless(e) })
	})
	switch n := node.(type) {
	case *plan.Limit:
		joins := func(node plan.Node) bool { _, ok := node.(*plan.Join); return ok }
		if n.Barrier && !byCondition && (!byAggregate || !anyNode(n, joins)) {
			return h.lift(n.Input, false, byAggregate)
		}
		byCondition = byCondition && !n.Barrier
	case *plan.Filter, *plan.Join:
		byCondition = byCondition || harmful
	case *plan.Aggregate:
		byAggregate = byAggregate || harmful
	case *plan.With:
		byCondition = true
	}
	byCondition = byCondition || slices.ContainsFunc(plan.Exprs(node), plan.HasSubquery)
	return plan.MapChildren(node, func(child plan.Node) plan.Node { return h.lift(child, byCondition, byAggregate) })
}
