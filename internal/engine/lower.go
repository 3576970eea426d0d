package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// lowering rewrites the constructs that DuckDB lacks, or reads differently, into
// ones that it runs as PostgreSQL would.
type lowering struct {
	query *plan.Query
	env   *types.Env
	err   error
}

func lower(query *plan.Query, env *types.Env) (plan.Node, error) {
	l := &lowering{query: query, env: env}
	root := l.node(l.tellApart(query.Root))
	return root, l.err
}

func (l *lowering) node(node plan.Node) plan.Node {
	if with, ok := node.(*plan.With); ok && with.Recursive {
		return &plan.With{ID: with.ID, Name: with.Name, Recursive: true, Body: plan.MapInputs(with.Body, l.node), Input: l.node(with.Input)}
	}
	switch n := node.(type) {
	case *plan.Aggregate:
		if faster := l.groupByYears(n); faster != nil {
			return l.node(faster)
		}
		node = l.keepInputOrder(n)
	case *plan.Join:
		if faster := withoutJoin(n); faster != nil {
			return l.node(faster)
		}
	case *plan.Limit:
		node = l.limitInOrder(n)
	case *plan.Project:
		node = plan.MapExprs(n, func(e plan.Expr) plan.Expr { return leftToRight(e, lazyLevels) })
	}
	node = plan.MapChildren(plan.MapExprs(node, func(e plan.Expr) plan.Expr { return l.correlatedAny(l.expr(e)) }), l.node)
	switch n := node.(type) {
	case *plan.Values:
		return l.values(n)
	case *plan.Aggregate:
		return l.distinctCalls(n)
	case *plan.Window:
		return l.window(n)
	case *plan.SetOp:
		return l.setOp(n)
	case *plan.Expand:
		return l.expand(n)
	case *plan.Limit:
		if n.Barrier {
			// DuckDB moves no filter beneath an OFFSET.
			n.Offset = &plan.Const{T: types.Int8.Type(), Value: int64(0)}
		}
		return &plan.Limit{Input: n.Input, Count: checked(checkLimit, n.Count), Offset: checked(checkOffset, n.Offset)}
	}
	return node
}

// checked wraps an argument in its check, unless it plainly passes.
func checked(check *plan.Func, e plan.Expr) plan.Expr {
	if c, ok := e.(*plan.Const); ok {
		if n, ok := c.Value.(int64); ok && n > 0 {
			return e
		}
	}
	if e == nil {
		return nil
	}
	return &plan.Call{Func: check, Args: []plan.Expr{e}, T: e.Type()}
}

// values turns a long list of constant rows into a batch.
func (l *lowering) values(n *plan.Values) plan.Node {
	if len(n.Rows) >= longList {
		if rows, constant := fdw.ConstantRows(n); constant {
			return &fdw.Fragment{Columns: n.Columns, Query: rows}
		}
	}
	return n
}

// numbered adds a column that counts the rows which agree on the keys.
func (l *lowering) numbered(input plan.Node, keys []plan.Expr) (plan.Node, *plan.Column) {
	number := l.query.NewColumn("row_number", types.Int8.Type())
	call := plan.AggregateCall{Column: number, Func: plan.Builtin("row_number()")}
	return &plan.Window{Input: input, Calls: []plan.WindowCall{{Call: call, Partition: keys, Frame: plan.DefaultFrame}}}, number
}

func isFirst(number *plan.Column) plan.Expr {
	return &plan.Compare{Op: plan.Eq, Left: number, Right: &plan.Const{T: number.T, Value: int64(1)}}
}

// setOp spells out a set operation over types that compare by a key.
func (l *lowering) setOp(n *plan.SetOp) plan.Node {
	keyed := slices.ContainsFunc(n.Columns, func(c *plan.Column) bool { return needsKey(c.T.Bare()) })
	if !keyed || n.Kind == plan.Union && n.All {
		return n
	}
	rows := n.Left
	if n.Kind == plan.Union {
		columns := make([]*plan.Column, len(n.Columns))
		for i, c := range n.Columns {
			columns[i] = l.query.NewColumn(c.Name, c.T)
		}
		rows = &plan.SetOp{Kind: plan.Union, All: true, Left: n.Left, Right: n.Right, Columns: columns}
	}
	items := make([]plan.Item, len(n.Columns))
	for i, c := range rows.Output() {
		items[i] = plan.Item{Column: n.Columns[i], Expr: c}
	}
	if n.Kind != plan.Union {
		rows = l.matching(n)
	}
	if n.All {
		return &plan.Project{Input: rows, Items: items}
	}
	return &plan.Aggregate{Input: rows, Groups: items}
}

// matching gives the left rows that INTERSECT or EXCEPT keeps. With ALL, the n-th
// copy of a row matches only an n-th copy.
func (l *lowering) matching(n *plan.SetOp) plan.Node {
	join := &plan.Join{Kind: plan.SemiJoin, Left: n.Left, Right: n.Right}
	if n.Kind == plan.Except {
		join.Kind = plan.AntiJoin
	}
	if n.All {
		join.Left, _ = l.numbered(n.Left, plan.Columns(n.Left.Output()))
		join.Right, _ = l.numbered(n.Right, plan.Columns(n.Right.Output()))
	}
	var same []plan.Expr
	right := join.Right.Output()
	for i, left := range join.Left.Output() {
		same = append(same, &plan.Compare{Op: plan.NotDistinct, Left: left, Right: right[i]})
	}
	join.On = plan.AllOf(same...)
	return join
}

// lazyLevels bounds leftToRight, which doubles an expression at each level.
const lazyLevels = 5

// leftToRight makes a selected AND or OR stop at the operand that decides it, as DuckDB
// does only in a condition: x <> 0 AND 1 / x > 2 must not fail.
func leftToRight(e plan.Expr, levels int) plan.Expr {
	deeper := func(arg plan.Expr) plan.Expr { return leftToRight(arg, levels-1) }
	var decisive *plan.Const
	switch e.(type) {
	case *plan.Not:
		return plan.MapArgs(e, deeper)
	case *plan.And:
		decisive = plan.False
	case *plan.Or:
		decisive = plan.True
	}
	if decisive == nil || levels <= 0 || !plan.Contains(e, computes) || plan.IsVolatile(e) || plan.HasSubquery(e) {
		return e
	}
	lazy := &plan.Case{Else: plan.MapArgs(e, deeper), T: e.Type()}
	args := plan.Args(lazy.Else)
	for _, arg := range args[:len(args)-1] {
		lazy.Whens = append(lazy.Whens, plan.When{Cond: &plan.Compare{Op: plan.Eq, Left: arg, Right: decisive}, Then: decisive})
	}
	return lazy
}
