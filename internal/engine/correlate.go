package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// decideFirst computes a subquery that decides whether a later one is reached, and
// makes it a column by which that one can be guarded.
func (l *lowering) decideFirst(expr plan.Expr) plan.Expr {
	switch e := expr.(type) {
	case *plan.Case:
		i := slices.IndexFunc(e.Whens, func(w plan.When) bool { return plan.HasSubquery(w.Cond) })
		if i < 0 || plan.IsVolatile(e) || !anyMayFail(plan.Args(e)[2*i+1:]) {
			return e
		}
		rest := &plan.Case{Whens: slices.Clone(e.Whens[i:]), Else: e.Else, T: e.T}
		if i > 0 {
			return &plan.Case{Whens: e.Whens[:i], Else: rest, T: e.T}
		}
		return l.computeFirst(&rest.Whens[0].Cond, rest)
	case *plan.Coalesce:
		i := slices.IndexFunc(e.Args, plan.HasSubquery)
		if plan.IsVolatile(e) || !anyMayFail(e.Args[i+1:]) {
			return e
		}
		rest := &plan.Coalesce{Args: slices.Clone(e.Args[i:]), T: e.T}
		if i > 0 {
			return &plan.Coalesce{Args: append(e.Args[:i:i], rest), T: e.T}
		}
		return l.computeFirst(&rest.Args[0], rest)
	}
	return expr
}

func anyMayFail(exprs []plan.Expr) bool {
	return plan.Contains(plan.AllOf(exprs...), func(e plan.Expr) bool {
		sub, ok := e.(*plan.Subquery)
		return ok && mayFail(sub)
	})
}

// computeFirst gives (SELECT whole FROM (SELECT part)), with the part replaced by its column.
func (l *lowering) computeFirst(part *plan.Expr, whole plan.Expr) plan.Expr {
	first := plan.Item{Column: l.query.NewColumn("first", (*part).Type()), Expr: *part}
	*part = first.Column
	result := plan.Item{Column: l.query.NewColumn("result", whole.Type()), Expr: whole}
	row := &plan.Project{Input: plan.OneRow(), Items: []plan.Item{first}}
	return &plan.Subquery{Kind: plan.ScalarSubquery, Plan: &plan.Project{Input: row, Items: []plan.Item{result}}, T: whole.Type()}
}

// tellApart makes a node's subqueries depend on the text of the outer intervals and floats
// that they read. DuckDB runs a subquery once for all equal values, but '1 month' and
// '30 days' are equal, and so are 0 and -0.
func (l *lowering) tellApart(node plan.Node) plan.Node {
	node = plan.MapChildren(node, l.tellApart)
	inputs, dependents := plan.Inputs(node), dependentsOf(node)
	if dependents == nil {
		return node
	}
	tagged := map[plan.ColumnID]plan.Expr{}
	tag := func(input plan.Node) plan.Node {
		var texts []plan.Item
		for _, c := range input.Output() {
			if t := c.T.OID; t != types.Interval && t != types.Float4 && t != types.Float8 || !slices.ContainsFunc(dependents, reads(c)) {
				continue
			}
			text := l.query.NewColumn("text", types.Text.Type())
			texts = append(texts, plan.Item{Column: text, Expr: &plan.Cast{Arg: c, T: text.T}})
			tagged[c.ID] = &plan.Case{Whens: []plan.When{{Cond: &plan.IsNull{Arg: text}, Then: plan.Null(c.T)}}, Else: c, T: c.T}
		}
		if texts == nil {
			return input
		}
		return &plan.Project{Input: input, Items: append(plan.PassThrough(input.Output()), texts...)}
	}
	out := plan.MapChildren(node, func(child plan.Node) plan.Node {
		if slices.Contains(dependents, child) {
			child = plan.ReplaceInNode(child, func(e plan.Expr) plan.Expr {
				if c, ok := e.(*plan.Column); ok {
					return tagged[c.ID]
				}
				return nil
			})
		} else if slices.Contains(inputs, child) {
			child = tag(child)
		}
		return child
	})
	if len(tagged) == 0 {
		return node
	}
	return &plan.Project{Input: out, Items: plan.PassThrough(node.Output())}
}

// dependentsOf lists the plans that may read a node's input: its subqueries, and a lateral side.
func dependentsOf(node plan.Node) (plans []plan.Node) {
	if join, ok := node.(*plan.Join); ok && join.Lateral {
		plans = append(plans, join.Right)
	}
	var visit func(plan.Expr)
	visit = func(e plan.Expr) {
		if sub, ok := e.(*plan.Subquery); ok {
			plans = append(plans, sub.Plan)
		}
		for _, arg := range plan.Args(e) {
			visit(arg)
		}
	}
	visit(plan.AllOf(plan.Exprs(node)...))
	return plans
}

func reads(c *plan.Column) func(plan.Node) bool {
	return func(node plan.Node) bool {
		return plan.NodeContains(node, func(e plan.Expr) bool { return plan.Equal(e, c) })
	}
}
