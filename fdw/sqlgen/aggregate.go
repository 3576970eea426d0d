package sqlgen

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// AggregateUse is one call of an aggregate or window function, for a dialect to write.
type AggregateUse struct {
	Writer *Writer
	Call   plan.AggregateCall
	// Args are the arguments. Where the call's FILTER is not true they are NULL, and
	// not evaluated. They are not keys yet: DISTINCT, min and max need Dialect.Keys.
	Args []Value
	// Suffix is the call's FILTER and OVER clauses, each with a space in front.
	Suffix string
	// Order is the call's ORDER BY keys, or empty.
	Order    string
	Windowed bool
}

// Apply calls one of the target's aggregates, with the call's DISTINCT, FILTER and
// OVER. A dialect may combine several of them.
func (u *AggregateUse) Apply(name, args string) string {
	if u.Call.Distinct {
		args = "DISTINCT " + args
	}
	return name + "(" + args + ")" + u.Suffix
}

// ApplyInOrder is Apply with the call's ORDER BY.
func (u *AggregateUse) ApplyInOrder(name, args string) string {
	if u.Order != "" {
		args += " ORDER BY " + u.Order
	}
	return u.Apply(name, args)
}

func (w *Writer) aggregate(n *plan.Aggregate) (*block, error) {
	if n.Sets != nil && !w.features.GroupingSets {
		return nil, fdw.Refuse("the source has no grouping sets")
	}
	outer := outerArguments(n)
	if outer != nil && !w.features.Lateral {
		return nil, fdw.Refuse("the source cannot aggregate the columns of an enclosing query")
	}
	for _, c := range outer {
		defer w.Bind(c, w.columns[c.ID])
	}
	b, err := w.groupInput(n, outer)
	if err != nil {
		return nil, err
	}
	keys := make([]Value, len(n.Groups))
	for i, group := range n.Groups {
		if keys[i], err = w.groupKey(group, n.Sets != nil); err != nil {
			return nil, err
		}
	}
	b.groupBy = groupBy(keys, n.Sets)
	b.computed, b.single = true, b.groupBy == ""
	for _, call := range n.Calls {
		b.pinned = b.pinned || slices.ContainsFunc(call.Args, evaluateOnce)
		if call.Func.Sig == plan.Grouping.Sig {
			w.grouping(call, n.Groups, keys)
		} else if err := w.aggregateCall(call, ""); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// outerArguments lists the columns of the calls that read only an enclosing query's. SQL
// would take such a call for an aggregate of that query, so they must pass through the input.
func outerArguments(n *plan.Aggregate) (outer []*plan.Column) {
	for _, call := range n.Calls {
		read := freeColumns(plan.Exprs(&plan.Aggregate{Calls: []plan.AggregateCall{call}}))
		if call.Func.Sig != plan.Grouping.Sig && !slices.ContainsFunc(read, func(c *plan.Column) bool { return plan.AllColumnsOf([]plan.Expr{c}, n.Input) }) {
			outer = append(outer, read...)
		}
	}
	return distinctColumns(outer)
}

// freeColumns lists the columns that expressions read outside their subqueries.
func freeColumns(exprs []plan.Expr) (columns []*plan.Column) {
	for _, e := range exprs {
		inner := freeColumns(plan.Args(e))
		switch e := e.(type) {
		case *plan.Column:
			inner = append(inner, e)
		case *plan.AnyElement:
			inner = slices.DeleteFunc(inner, func(c *plan.Column) bool { return c.ID == e.Elem.ID })
		case *plan.Subquery:
			inner = slices.DeleteFunc(inner, func(c *plan.Column) bool { return plan.AllColumnsOf([]plan.Expr{c}, e.Plan) })
		}
		columns = append(columns, inner...)
	}
	return columns
}

// groupInput writes an aggregate's input. A group's SQL stands in both GROUP BY and
// the select list, so groups that must not be repeated are computed beneath. In
// grouping sets that also keeps equal groups, and arguments like them, apart.
func (w *Writer) groupInput(n *plan.Aggregate, outer []*plan.Column) (*block, error) {
	input := &plan.Project{Input: n.Input, Items: slices.Concat(plan.PassThrough(n.Input.Output()), plan.PassThrough(outer), n.Groups)}
	if n.Sets != nil || outer != nil || slices.ContainsFunc(n.Groups, func(g plan.Item) bool { return !groupsInline(g.Expr, n.Input) }) {
		b, err := w.node(input)
		if err != nil {
			return nil, err
		}
		return w.nest(b, input.Output()), nil
	}
	b, err := w.unordered(n.Input)
	for i := 0; err == nil && i < len(n.Groups); i++ {
		var v Value
		v, err = w.Expr(n.Groups[i].Expr)
		w.Bind(n.Groups[i].Column, v)
	}
	return b, err
}

func groupsInline(e plan.Expr, input plan.Node) bool {
	return !evaluateOnce(e) && plan.Contains(e, func(e plan.Expr) bool { return plan.AllColumnsOf([]plan.Expr{e}, input) })
}

// groupKey gives what to group by, and binds the group's output.
func (w *Writer) groupKey(group plan.Item, inSets bool) (Value, error) {
	value := w.columns[group.Column.ID]
	key, err := w.key(group.Column, false)
	if err != nil {
		return key, err
	}
	output := key
	if key.Type.OID != value.Type.OID {
		if output, err = w.dialect.Pick(value); err != nil {
			return key, err
		}
		if inSets {
			output.SQL = Fill("(CASE WHEN GROUPING($1) = 0 THEN $2 END)", key, output)
		}
	}
	w.Bind(group.Column, output)
	return key, nil
}

func groupBy(keys []Value, sets [][]int) string {
	if sets == nil {
		return List(keys)
	}
	written := make([]string, len(sets))
	for i, set := range sets {
		members := make([]Value, len(set))
		for m, index := range set {
			members[m] = keys[index]
		}
		written[i] = "(" + List(members) + ")"
	}
	return "GROUPING SETS (" + strings.Join(written, ", ") + ")"
}

func (w *Writer) grouping(call plan.AggregateCall, groups []plan.Item, keys []Value) {
	args := make([]Value, len(call.Args))
	for i, arg := range call.Args {
		args[i] = keys[slices.IndexFunc(groups, func(g plan.Item) bool { return plan.Equal(g.Column, arg) })]
	}
	w.Bind(call.Column, Value{SQL: "CAST(GROUPING(" + List(args) + ") AS INTEGER)", Type: call.Column.T})
}

func (w *Writer) aggregateCall(call plan.AggregateCall, over string) error {
	use := &AggregateUse{Writer: w, Call: call, Suffix: over, Windowed: over != ""}
	args, order := slices.Clone(call.Args), slices.Clone(call.Order)
	if call.Filter != nil {
		if !w.features.Filter {
			return fdw.Refuse("the source has no FILTER on aggregates")
		}
		cond, err := w.Expr(call.Filter)
		if err != nil {
			return err
		}
		use.Suffix = " FILTER (WHERE " + cond.SQL + ")" + over
		for i := range args {
			args[i] = plan.OnlyIf(call.Filter, args[i])
		}
		for i := range order {
			order[i].Expr = plan.OnlyIf(call.Filter, order[i].Expr)
		}
	}
	var err error
	if use.Args, err = w.Exprs(args); err != nil {
		return err
	}
	if use.Order, err = w.OrderBy(order); err != nil {
		return err
	}
	use.Call.Order = order
	v, err := w.dialect.Aggregate(use)
	w.Bind(call.Column, v)
	return err
}

func (w *Writer) window(n *plan.Window) (*block, error) {
	if !w.features.Windows {
		return nil, fdw.Refuse("window functions are not sent to this source")
	}
	b, err := w.unordered(n.Input)
	if err != nil {
		return nil, err
	}
	for _, call := range n.Calls {
		over, err := w.over(call)
		if err != nil {
			return nil, err
		}
		if err := w.aggregateCall(call.Call, " OVER ("+over+")"); err != nil {
			return nil, err
		}
	}
	b.computed, b.pinned = true, true
	return b, nil
}

func (w *Writer) over(call plan.WindowCall) (string, error) {
	call = withoutConstantKeys(call)
	var parts []string
	keys := make([]Value, len(call.Partition))
	for i, e := range call.Partition {
		var err error
		if keys[i], err = w.key(e, false); err != nil {
			return "", err
		}
	}
	if len(keys) > 0 {
		parts = append(parts, "PARTITION BY "+List(keys))
	}
	order, err := w.OrderBy(call.Order)
	if err != nil {
		return "", err
	}
	if order != "" {
		parts = append(parts, "ORDER BY "+order)
	}
	if call.Frame == plan.DefaultFrame {
		return strings.Join(parts, " "), nil
	}
	frame, err := w.frame(call)
	return strings.Join(append(parts, frame), " "), err
}

// withoutConstantKeys drops the keys that tell no rows apart, unless the frame needs one.
// Beside a window with such keys, MariaDB does not sort for the others.
func withoutConstantKeys(call plan.WindowCall) plan.WindowCall {
	constant := func(e plan.Expr) bool {
		_, ok := e.(*plan.Const)
		return ok
	}
	call.Partition = slices.DeleteFunc(slices.Clone(call.Partition), constant)
	if f := call.Frame; f.Mode == plan.RowsFrame || f.Mode == plan.RangeFrame && f.Start.Offset == nil && f.End.Offset == nil {
		call.Order = slices.DeleteFunc(slices.Clone(call.Order), func(k plan.SortKey) bool { return constant(k.Expr) })
	}
	return call
}

func (w *Writer) frame(call plan.WindowCall) (string, error) {
	var bounds [2]string
	for i, bound := range []plan.Bound{call.Frame.Start, call.Frame.End} {
		bounds[i] = string(bound.Kind)
		if bound.Offset == nil {
			continue
		}
		offset, err := w.frameOffset(call, bound.Offset)
		if err != nil {
			return "", err
		}
		bounds[i] = offset + " " + bounds[i]
	}
	sql := string(call.Frame.Mode) + " BETWEEN " + bounds[0] + " AND " + bounds[1]
	if call.Frame.Exclude != "" {
		sql += " EXCLUDE " + call.Frame.Exclude
	}
	return sql, nil
}

func (w *Writer) frameOffset(call plan.WindowCall, offset plan.Expr) (string, error) {
	if call.Frame.Mode != plan.RangeFrame {
		return w.count(offset)
	}
	// The target adds the offset to the sort key, which must therefore be the value.
	ordered := call.Order[0].Expr
	key, err := w.key(ordered, true)
	if err != nil {
		return "", err
	}
	v, err := w.Expr(offset)
	if err == nil && key.Type.OID != ordered.Type().OID {
		err = fdw.Refuse("RANGE with an offset over %s is not exact here", ordered.Type().OID.SQLName())
	}
	return v.SQL, err
}
