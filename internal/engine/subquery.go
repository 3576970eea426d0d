package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// expr lowers the subqueries in an expression. DuckDB runs a subquery as a join:
// whether or not its CASE arm is taken, and in no particular order.
func (l *lowering) expr(expr plan.Expr) plan.Expr {
	if !plan.HasSubquery(expr) {
		return expr
	}
	switch e := plan.MapArgs(l.decideFirst(expr), l.expr).(type) {
	case *plan.Case:
		var untaken []plan.Expr
		for i, when := range e.Whens {
			e.Whens[i] = plan.When{Cond: guard(when.Cond, untaken), Then: guard(when.Then, append(untaken, when.Cond))}
			untaken = append(untaken, &plan.Compare{Op: plan.Distinct, Left: when.Cond, Right: plan.True})
		}
		e.Else = guard(e.Else, untaken)
		return e
	case *plan.Coalesce:
		var nulls []plan.Expr
		for i, arg := range e.Args {
			e.Args[i] = guard(arg, nulls)
			nulls = append(nulls, &plan.IsNull{Arg: arg})
		}
		return e
	case *plan.AnyElement:
		return l.outOfLambda(e)
	case *plan.Subquery:
		if e.Kind == plan.ArraySubquery {
			return l.arraySubquery(e)
		}
		return e
	default:
		return e
	}
}

// outOfLambda computes the subqueries of "x LIKE ANY (array)" first, as the only row of
// another array, because the test becomes a lambda and that can hold none.
func (l *lowering) outOfLambda(e *plan.AnyElement) plan.Expr {
	if _, isComparison := e.Test.(*plan.Compare); isComparison || !plan.HasSubquery(e.Test) {
		return e
	}
	row := &plan.Row{T: types.RecordOf()}
	computed := l.query.NewColumn("subqueries", row.T)
	test := plan.Replace(e, func(e plan.Expr) plan.Expr {
		if _, ok := e.(*plan.Subquery); !ok {
			return nil
		}
		row.Fields, row.T.Row.Fields = append(row.Fields, e), append(row.T.Row.Fields, types.Field{Type: e.Type().Bare()})
		return &plan.Field{Arg: computed, Index: len(row.Fields) - 1}
	})
	return &plan.AnyElement{Array: &plan.Array{Elems: []plan.Expr{row}, T: types.ArrayOf(row.T)}, Elem: computed, Test: test}
}

// correlatedAny turns "x = ANY (subquery)" into an aggregate where DuckDB would mix up the
// NULLs of different outer rows: if the subquery is correlated and holds something
// volatile, as it takes a scalar subquery to be.
func (l *lowering) correlatedAny(expr plan.Expr) plan.Expr {
	if !plan.HasSubquery(expr) {
		return expr
	}
	expr = plan.MapArgs(expr, l.correlatedAny)
	sub, ok := expr.(*plan.Subquery)
	if !ok || sub.Kind != plan.AnySubquery {
		return expr
	}
	volatile := func(e plan.Expr) bool { return plan.HasSubquery(e) || plan.IsVolatile(e) }
	if !plan.NodeContains(sub.Plan, volatile) && !plan.HasSubquery(sub.Test) || !plan.IsCorrelated(sub.Plan) {
		return sub
	}
	test, holds, unknown := l.query.NewColumn("test", sub.T), l.query.NewColumn("holds", sub.T), l.query.NewColumn("unknown", sub.T)
	some := plan.Builtin("bool_or(bool)")
	verdicts := &plan.Aggregate{
		Input: &plan.Project{Input: sub.Plan, Items: []plan.Item{{Column: test, Expr: sub.Test}}},
		Calls: []plan.AggregateCall{
			{Column: holds, Func: some, Args: []plan.Expr{test}}, {Column: unknown, Func: some, Args: []plan.Expr{&plan.IsNull{Arg: test}}},
		},
	}
	verdict := &plan.Case{Whens: []plan.When{{Cond: holds, Then: plan.True}, {Cond: unknown, Then: &plan.Const{T: sub.T}}}, Else: plan.False, T: sub.T}
	result := &plan.Project{Input: verdicts, Items: []plan.Item{{Column: l.query.NewColumn("any", sub.T), Expr: verdict}}}
	return &plan.Subquery{Kind: plan.ScalarSubquery, Plan: result, T: sub.T}
}

// guard makes the subqueries of e see no rows unless the conditions hold.
func guard(e plan.Expr, conds []plan.Expr) plan.Expr {
	conds = slices.DeleteFunc(slices.Clone(conds), func(c plan.Expr) bool { return plan.HasSubquery(c) || plan.IsVolatile(c) })
	if len(conds) == 0 || !plan.HasSubquery(e) {
		return e
	}
	return plan.Replace(e, func(e plan.Expr) plan.Expr {
		sub, ok := e.(*plan.Subquery)
		if !ok {
			return nil
		}
		out, cond := *sub, plan.AllOf(conds...)
		if mayFail(sub) {
			out.Plan = guardRows(sub.Plan, cond)
		}
		if sub.Test != nil && plan.Contains(sub.Test, computes) {
			out.Test = guardOperands(guard(sub.Test, conds), cond)
		}
		return &out
	})
}

// mayFail spares the subqueries that raise no error from being correlated with a guard.
func mayFail(sub *plan.Subquery) bool {
	top := sub.Plan
	for project, ok := top.(*plan.Project); ok; project, ok = top.(*plan.Project) {
		top = project.Input
	}
	if aggregate, ok := top.(*plan.Aggregate); sub.Kind == plan.ScalarSubquery && (!ok || len(aggregate.Groups) > 0) {
		return true
	}
	return plan.NodeContains(sub.Plan, computes)
}

func computes(e plan.Expr) bool {
	switch e.(type) {
	case *plan.Call, *plan.Cast, *plan.Subquery:
		return true
	}
	return false
}

// guardRows makes a plan's own expressions conditional, and then drops its rows.
func guardRows(node plan.Node, cond plan.Expr) plan.Node {
	onlyIf := func(e plan.Expr) plan.Expr { return plan.OnlyIf(cond, e) }
	var conditional func(plan.Node) plan.Node
	conditional = func(node plan.Node) plan.Node {
		node = plan.MapInputs(node, conditional)
		switch node.(type) {
		case *plan.Project, *plan.Aggregate, *plan.Values, *plan.Sort:
			return plan.MapExprs(node, onlyIf)
		case *plan.Expand:
			return plan.MapExprs(node, func(call plan.Expr) plan.Expr { return plan.MapArgs(call, onlyIf) })
		case *plan.Filter, *plan.Join:
			return plan.MapExprs(node, func(e plan.Expr) plan.Expr { return guardOperands(e, cond) })
		}
		return node
	}
	return &plan.Filter{Input: conditional(node), Cond: cond}
}

// guardOperands leaves a condition's comparisons in sight, for DuckDB to join on.
func guardOperands(e, cond plan.Expr) plan.Expr {
	switch e.(type) {
	case *plan.And, *plan.Compare:
		return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return guardOperands(arg, cond) })
	case *plan.Cast:
		if to := e.Type().OID; to == types.Text || to == types.Int8 && plan.Args(e)[0].Type().OID.IsInteger() {
			return plan.MapArgs(e, func(arg plan.Expr) plan.Expr { return guardOperands(arg, cond) })
		}
	}
	return plan.OnlyIf(cond, e)
}

func (l *lowering) arraySubquery(e *plan.Subquery) plan.Expr {
	elems := l.query.NewColumn("array", e.T)
	call := plan.AggregateCall{Column: elems, Func: plan.Builtin("array_agg(anynonarray)"), Args: []plan.Expr{e.Plan.Output()[0]}}
	if call.Args[0].Type().OID.Elem() != 0 {
		l.err = types.Unsupported("an array of arrays")
	}
	all := &plan.Subquery{Kind: plan.ScalarSubquery, Plan: &plan.Aggregate{Input: e.Plan, Calls: []plan.AggregateCall{call}}, T: e.T}
	return &plan.Coalesce{Args: []plan.Expr{all, &plan.Const{T: e.T, Value: []types.Value{}}}, T: e.T}
}
