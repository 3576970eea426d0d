package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
)

// hintImplied tells the scans in a join's input what follows for them from
// conditions that hold for every joined row. These are hints, not filters: they
// never need to be checked locally, and must not raise for a misfit.
func (p *planner) hintImplied(input plan.Node, known []plan.Expr) plan.Node {
	columns := plan.ColumnsOf(input)
	for _, cond := range known {
		if within(cond, columns) {
			continue
		}
		var implied []plan.Expr
		if or, ok := cond.(*plan.Or); ok {
			implied = []plan.Expr{restriction(or, columns)}
		} else {
			implied = carried(cond, known)
		}
		for _, hint := range implied {
			if within(hint, columns) {
				input = p.hint(input, p.whenTrue(hint))
			}
		}
	}
	return input
}

// restriction is what an OR demands of some columns: (a = 1 AND b = 2) OR
// (a = 3 AND b = 4) needs a = 1 OR a = 3.
func restriction(or *plan.Or, columns plan.ColumnSet) plan.Expr {
	return anyOf(mapSlice(or.Args, func(arm plan.Expr) plan.Expr {
		own, _ := partition(plan.Conjuncts(arm), func(c plan.Expr) bool { return within(c, columns) && infallible(c) })
		return plan.AllOf(own...)
	})...)
}

// carried repeats a comparison of a column with constants for each column that equals it.
func carried(cond plan.Expr, known []plan.Expr) []plan.Expr {
	switch e := cond.(type) {
	case *plan.Compare, *plan.In:
		if _, constant := plan.Constants(plan.Args(e)[1:]); !constant || !infallible(e) {
			return nil
		}
	default:
		return nil
	}
	tested := keyColumn(plan.Args(cond)[0])
	if tested == nil {
		return nil
	}
	var copies []plan.Expr
	equal := []*plan.Column{tested}
	for i := 0; i < len(equal); i++ {
		for _, other := range equated(equal[i], known) {
			if c := keyColumn(other); !slices.ContainsFunc(equal, func(seen *plan.Column) bool { return seen.ID == c.ID }) {
				equal, copies = append(equal, c), append(copies, withOperand(cond, other))
			}
		}
	}
	return copies
}

// equated lists the other sides of the equalities between column and another column.
func equated(column *plan.Column, known []plan.Expr) (others []plan.Expr) {
	for _, cond := range known {
		e := equality(cond)
		if e == nil || !infallible(e) {
			continue
		}
		left, right := keyColumn(e.Left), keyColumn(e.Right)
		switch {
		case left == nil || right == nil:
		case left.ID == column.ID:
			others = append(others, e.Right)
		case right.ID == column.ID:
			others = append(others, e.Left)
		}
	}
	return others
}

// withOperand compares another operand with the same constants. Only casts that keep
// values lie between the two, but the constants may be too wide for it.
func withOperand(cond, operand plan.Expr) plan.Expr {
	old := plan.Args(cond)[0].Type()
	if widened := (&plan.Cast{Arg: operand, T: old}); old.OID != operand.Type().OID && keepsValue(widened) {
		operand = widened
	}
	return plan.MapArgs(cond, func(arg plan.Expr) plan.Expr {
		if c, ok := arg.(*plan.Const); ok {
			return &plan.Const{T: operand.Type().Bare(), Value: c.Value}
		}
		return operand
	})
}

// hint hands a condition on a node's output to the scan from which its columns come.
func (p *planner) hint(node plan.Node, cond plan.Expr) plan.Node {
	return p.descend(node, cond, func(leaf plan.Node, cond plan.Expr) plan.Node {
		scan, ok := leaf.(*plan.Scan)
		if !ok || !infallible(cond) {
			return leaf
		}
		hinted := *scan
		hinted.Hints = slices.Concat(scan.Hints, plan.Conjuncts(cond))
		return &hinted
	})
}

// descend follows a condition down as far as a filter could go, and lets at replace the node there.
func (p *planner) descend(node plan.Node, cond plan.Expr, at func(plan.Node, plan.Expr) plan.Node) plan.Node {
	if join, ok := node.(*plan.Join); ok {
		out := *join
		switch {
		case join.Kind != plan.FullJoin && within(cond, plan.ColumnsOf(join.Left)):
			out.Left = p.descend(join.Left, cond, at)
		case join.Kind == plan.InnerJoin && within(cond, plan.ColumnsOf(join.Right)):
			out.Right = p.descend(join.Right, cond, at)
		}
		return &out
	}
	lower := p.beneath(node, cond)
	if lower == nil {
		if !within(cond, plan.ColumnsOf(node)) {
			return node
		}
		return at(node, cond)
	}
	return plan.MapInputs(node, func(input plan.Node) plan.Node { return p.descend(input, lower, at) })
}
