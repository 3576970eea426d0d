package sqlgen

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

func (w *Writer) node(node plan.Node) (*block, error) {
	switch n := node.(type) {
	case *plan.Filter:
		return w.filter(n)
	case *plan.Project:
		return w.project(n)
	case *plan.Join:
		return w.join(n)
	case *plan.Aggregate:
		return w.aggregate(n)
	case *plan.Window:
		return w.window(n)
	case *plan.Sort:
		return w.sort(n)
	case *plan.Limit:
		return w.limit(n)
	case *plan.Values:
		return w.rows(n)
	case *plan.SetOp:
		return w.setOp(n)
	case *plan.With:
		return w.with(n)
	case *plan.CTERef:
		return w.cteRef(n)
	}
	relation, err := w.dialect.Leaf(w, node)
	if err != nil {
		return nil, err
	}
	maps.Copy(w.columns, relation.Columns)
	b := &block{from: relation.From}
	if scan, ok := node.(*plan.Scan); ok {
		return b, w.restrict(b, scan.Filters)
	}
	return b, nil
}

// unordered writes the input of a node that needs plain rows, in any order.
func (w *Writer) unordered(input plan.Node) (*block, error) {
	b, err := w.node(input)
	if err != nil || b.open() && b.order == "" {
		return b, err
	}
	return w.nest(b, input.Output()), nil
}

// nestInOrder nests b under a parent that must keep its order.
func (w *Writer) nestInOrder(b *block, input plan.Node) (*block, error) {
	if b.order != "" && !w.features.NestedOrder {
		return nil, fdw.Refuse("the source does not keep the order of a subquery")
	}
	return w.nest(b, input.Output()), nil
}

func (w *Writer) restrict(b *block, conds []plan.Expr) error {
	values, err := w.Exprs(conds)
	b.where = append(b.where, SQLs(values)...)
	return err
}

func (w *Writer) filter(n *plan.Filter) (*block, error) {
	b, err := w.node(n.Input)
	if err == nil && !b.open() {
		b, err = w.nestInOrder(b, n.Input)
	}
	if err != nil {
		return nil, err
	}
	return b, w.restrict(b, plan.Conjuncts(n.Cond))
}

func (w *Writer) project(n *plan.Project) (*block, error) {
	b, err := w.node(n.Input)
	if err != nil {
		return nil, err
	}
	exprs := plan.Exprs(n)
	plain := plan.AllColumnsOf(exprs, n.Input)
	if b.pinned || !plain && (!b.open() || b.order != "" && w.features.NestedOrder) {
		if b, err = w.nestInOrder(b, n.Input); err != nil {
			return nil, err
		}
	}
	values, err := w.Exprs(exprs)
	if err != nil {
		return nil, err
	}
	for i, item := range n.Items {
		w.Bind(item.Column, values[i])
	}
	b.computed = b.computed || !plain
	b.pinned = slices.ContainsFunc(exprs, evaluateOnce)
	return b, nil
}

func evaluateOnce(e plan.Expr) bool { return plan.IsVolatile(e) || plan.HasSubquery(e) }

var joinKeywords = [...]string{
	plan.InnerJoin: " JOIN ", plan.LeftJoin: " LEFT JOIN ", plan.FullJoin: " FULL JOIN ",
	plan.SemiJoin: " SEMI JOIN ", plan.AntiJoin: " ANTI JOIN ",
}

func (w *Writer) join(n *plan.Join) (*block, error) {
	switch {
	case n.Kind == plan.FullJoin && !w.features.FullJoin:
		return nil, fdw.Refuse("the source has no FULL JOIN")
	case n.Lateral && !w.features.Lateral:
		return nil, fdw.Refuse("the source has no LATERAL")
	}
	left, err := w.joinSide(n.Left, n.Kind == plan.FullJoin)
	if err != nil {
		return nil, err
	}
	right, err := w.joinSide(n.Right, n.Kind == plan.FullJoin || n.Kind != plan.InnerJoin && w.features.SemiJoin)
	if err != nil {
		return nil, err
	}
	if n.Lateral {
		right = w.nest(right, n.Right.Output())
	}
	if err := w.restrict(right, plan.Conjuncts(n.On)); err != nil {
		return nil, err
	}
	if (n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin) && !w.features.SemiJoin {
		test := "EXISTS (" + right.print(nil) + ")"
		if n.Kind == plan.AntiJoin {
			test = "NOT " + test
		}
		left.where = append(left.where, test)
		return left, nil
	}
	switch {
	case n.Lateral:
		right.from = "LATERAL " + right.from
	case right.joined:
		right.from = "(" + right.from + ")"
	}
	if len(right.where) == 0 {
		right.where = []string{"TRUE"}
	}
	left.from += joinKeywords[n.Kind] + right.from + " ON " + strings.Join(right.where, " AND ")
	left.joined = true
	return left, nil
}

// joinSide writes one side of a join. A left side's WHERE stays where it is and a
// right side's moves into ON, unless sealed says that it must run before the join.
func (w *Writer) joinSide(side plan.Node, sealed bool) (*block, error) {
	b, err := w.unordered(side)
	if err == nil && (b.from == "" || sealed && len(b.where) > 0) {
		b = w.nest(b, side.Output())
	}
	return b, err
}

func (w *Writer) sort(n *plan.Sort) (*block, error) {
	b, err := w.node(n.Input)
	if err != nil {
		return nil, err
	}
	if b.limit != "" || b.pinned || b.single || b.computed && !plan.AllColumnsOf(plan.Exprs(n), n.Input) {
		b = w.nest(b, n.Input.Output())
	}
	b.order, err = w.OrderBy(n.Keys)
	return b, err
}

// OrderBy writes the keys of an ORDER BY.
func (w *Writer) OrderBy(keys []plan.SortKey) (string, error) {
	list := make([]string, len(keys))
	for i, k := range keys {
		key, err := w.key(k.Expr, true)
		if err != nil {
			return "", err
		}
		list[i] = w.dialect.Order(key, k.Desc, k.NullsFirst)
	}
	return strings.Join(list, ", "), nil
}

func (w *Writer) limit(n *plan.Limit) (*block, error) {
	b, err := w.node(n.Input)
	if err == nil && b.limit != "" {
		b, err = w.nestInOrder(b, n.Input)
	}
	if err != nil {
		return nil, err
	}
	count, err := w.count(n.Count)
	if err != nil {
		return nil, err
	}
	offset, err := w.count(n.Offset)
	if count != "" || offset != "" {
		b.limit = w.dialect.Limit(count, offset)
	}
	return b, err
}

// count writes a number of rows, as a plain number where it is one.
func (w *Writer) count(e plan.Expr) (string, error) {
	if e == nil {
		return "", nil
	}
	if c, ok := e.(*plan.Const); ok {
		if n, ok := c.Value.(int64); ok && n >= 0 {
			return strconv.FormatInt(n, 10), nil
		}
	}
	v, err := w.Expr(e)
	return v.SQL, err
}
