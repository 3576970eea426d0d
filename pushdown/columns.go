package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// isIn tests whether an expression is one of the columns.
func isIn(columns plan.ColumnSet) func(plan.Expr) bool {
	return func(e plan.Expr) bool {
		c, ok := e.(*plan.Column)
		return ok && columns[c.ID]
	}
}

func touches(e plan.Expr, columns plan.ColumnSet) bool { return plan.Contains(e, isIn(columns)) }

// within reports whether e uses some of the columns, and nothing else that varies.
func within(e plan.Expr, columns plan.ColumnSet) bool {
	var elements []plan.ColumnID
	return touches(e, columns) && !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.AnyElement:
			elements = append(elements, e.Elem.ID)
		case *plan.Column:
			return !columns[e.ID] && !slices.Contains(elements, e.ID)
		}
		return isUnmovable(e)
	})
}

// isUnmovable tells the expressions that must not be repeated: they may give
// another value, or read their tables again.
func isUnmovable(e plan.Expr) bool {
	_, subquery := e.(*plan.Subquery)
	return subquery || plan.IsVolatileCall(e)
}

func movable(e plan.Expr) bool { return !plan.Contains(e, isUnmovable) }

// infallible reports whether e only compares columns and constants, so that it
// may be evaluated on rows that it would not have seen.
func infallible(e plan.Expr) bool {
	return !plan.Contains(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case *plan.Call:
			return e.Func.Name != "~~" || !isConst(e.Args[1])
		case *plan.Cast:
			return !keepsValue(e)
		}
		return isUnmovable(e)
	})
}

func isConst(e plan.Expr) bool {
	_, ok := e.(*plan.Const)
	return ok
}

// keepsValue tells the casts that change only the label of a value.
func keepsValue(c *plan.Cast) bool {
	from, to := c.Arg.Type().OID, c.T.OID
	if from.IsInteger() && to.IsInteger() {
		return types.IntegerBits(from) <= types.IntegerBits(to)
	}
	return (from == types.Varchar || from == types.Name) && to == types.Text
}

// keyColumn finds the column beneath the casts that a comparison put around it.
func keyColumn(e plan.Expr) *plan.Column {
	for cast, ok := e.(*plan.Cast); ok && (!cast.Explicit || keepsValue(cast)); cast, ok = e.(*plan.Cast) {
		e = cast.Arg
	}
	column, _ := e.(*plan.Column)
	return column
}

// equalsAreSame reports whether equal values of t cannot be told apart, as 1.0 and 1.00 can.
func equalsAreSame(t types.Type) bool {
	switch t.Layout() {
	case types.LayoutFloat32, types.LayoutFloat64, types.LayoutNumeric, types.LayoutInterval, types.LayoutArray, types.LayoutRecord:
		return false
	default:
		return t.OID != types.JSONB && t.OID != types.JSON && (t.OID != types.BPChar || t.Mod != types.NoMod)
	}
}

// shaped gives node with exactly these columns, in this order.
func shaped(node plan.Node, columns []*plan.Column) plan.Node {
	if slices.EqualFunc(node.Output(), columns, func(a, b *plan.Column) bool { return a.ID == b.ID }) {
		return node
	}
	project, ok := node.(*plan.Project)
	if !ok || slices.ContainsFunc(project.Items, func(item plan.Item) bool { return !movable(item.Expr) }) {
		return &plan.Project{Input: node, Items: plan.PassThrough(columns)}
	}
	items, exprs := make([]plan.Item, len(columns)), definitions(project.Items)
	for i, c := range columns {
		items[i] = plan.Item{Column: c, Expr: exprs[c.ID]}
	}
	return &plan.Project{Input: project.Input, Items: items}
}

func definitions(items []plan.Item) map[plan.ColumnID]plan.Expr {
	exprs := make(map[plan.ColumnID]plan.Expr, len(items))
	for _, item := range items {
		exprs[item.Column.ID] = item.Expr
	}
	return exprs
}

func passesThrough(n *plan.Project) bool {
	return !slices.ContainsFunc(n.Items, func(item plan.Item) bool { return !plan.Equal(item.Column, item.Expr) })
}

func withInput(node, input plan.Node) plan.Node {
	return plan.MapInputs(node, func(plan.Node) plan.Node { return input })
}

func mapSlice[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}

// partition splits a list into what passes test and the rest.
func partition[T any](list []T, test func(T) bool) (passed, rest []T) {
	for _, item := range list {
		if test(item) {
			passed = append(passed, item)
		} else {
			rest = append(rest, item)
		}
	}
	return passed, rest
}

// mapSubqueries copies node with f applied to the plans of its subqueries.
func mapSubqueries(node plan.Node, f func(plan.Node) plan.Node) plan.Node {
	if !slices.ContainsFunc(plan.Exprs(node), plan.HasSubquery) {
		return node
	}
	inputs := plan.Inputs(node)
	return plan.MapChildren(node, func(child plan.Node) plan.Node {
		if slices.Contains(inputs, child) {
			return child
		}
		return f(child)
	})
}
