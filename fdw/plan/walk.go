package plan

import "slices"

// MapArgs copies e with f applied to each of its operands. A subquery's plan is
// not an operand. An expression without operands is returned as it is.
func MapArgs(e Expr, f func(Expr) Expr) Expr {
	switch e := e.(type) {
	case *Call:
		return &Call{e.Func, mapSlice(e.Args, f), e.T}
	case *Cast:
		return &Cast{f(e.Arg), e.T, e.Explicit}
	case *Compare:
		return &Compare{e.Op, f(e.Left), f(e.Right)}
	case *And:
		return &And{mapSlice(e.Args, f)}
	case *Or:
		return &Or{mapSlice(e.Args, f)}
	case *Not:
		return &Not{f(e.Arg)}
	case *IsNull:
		return &IsNull{f(e.Arg)}
	case *In:
		return &In{f(e.Arg), mapSlice(e.List, f)}
	case *Case:
		return &Case{mapSlice(e.Whens, func(w When) When { return When{f(w.Cond), f(w.Then)} }), f(e.Else), e.T}
	case *Coalesce:
		return &Coalesce{mapSlice(e.Args, f), e.T}
	case *Array:
		return &Array{mapSlice(e.Elems, f), e.T}
	case *Row:
		return &Row{mapSlice(e.Fields, f), e.T}
	case *Field:
		return &Field{f(e.Arg), e.Index}
	case *AnyElement:
		return &AnyElement{f(e.Array), e.Elem, f(e.Test)}
	case *Subquery:
		return &Subquery{e.Kind, e.Plan, optional(e.Test, f), e.T}
	}
	return e
}

// Args lists e's operands, in the order of MapArgs. The caller must not change the list.
func Args(e Expr) []Expr {
	switch e := e.(type) {
	case *Column, *Const, *Param:
		return nil
	case *Call:
		return e.Args
	case *And:
		return e.Args
	case *Compare:
		return []Expr{e.Left, e.Right}
	}
	var args []Expr
	MapArgs(e, func(arg Expr) Expr {
		args = append(args, arg)
		return arg
	})
	return args
}

// MapInputs copies n with f applied to each of its inputs. A leaf is returned as it is.
func MapInputs(n Node, f func(Node) Node) Node {
	switch n := n.(type) {
	case *Filter:
		return &Filter{f(n.Input), n.Cond}
	case *Project:
		return &Project{f(n.Input), n.Items}
	case *Join:
		return &Join{n.Kind, f(n.Left), f(n.Right), n.On, n.Lateral}
	case *Aggregate:
		return &Aggregate{f(n.Input), n.Groups, n.Sets, n.Calls, n.Partial}
	case *Window:
		return &Window{f(n.Input), n.Calls}
	case *Sort:
		return &Sort{f(n.Input), n.Keys}
	case *Limit:
		return &Limit{f(n.Input), n.Count, n.Offset, n.Barrier}
	case *SetOp:
		return &SetOp{n.Kind, n.All, f(n.Left), f(n.Right), n.Columns}
	case *With:
		return &With{n.ID, n.Name, f(n.Body), n.Recursive, f(n.Input)}
	case *Expand:
		return &Expand{f(n.Input), n.Calls, n.Ordinality}
	}
	return n
}

// Inputs lists n's inputs.
func Inputs(n Node) []Node {
	var inputs []Node
	MapInputs(n, func(input Node) Node {
		inputs = append(inputs, input)
		return input
	})
	return inputs
}

// MapExprs copies n with f applied to each of its own expressions.
func MapExprs(n Node, f func(Expr) Expr) Node {
	exprs := func(list []Expr) []Expr { return mapSlice(list, f) }
	items := func(list []Item) []Item {
		return mapSlice(list, func(item Item) Item { return Item{item.Column, f(item.Expr)} })
	}
	keys := func(list []SortKey) []SortKey {
		return mapSlice(list, func(k SortKey) SortKey { return SortKey{f(k.Expr), k.Desc, k.NullsFirst} })
	}
	aggregate := func(c AggregateCall) AggregateCall {
		return AggregateCall{c.Column, c.Func, exprs(c.Args), c.Distinct, keys(c.Order), optional(c.Filter, f)}
	}
	switch n := n.(type) {
	case *Scan:
		return &Scan{n.Table, n.Fields, exprs(n.Filters), n.Tested, exprs(n.Hints)}
	case *Values:
		return &Values{n.Columns, mapSlice(n.Rows, exprs)}
	case *Filter:
		return &Filter{n.Input, f(n.Cond)}
	case *Project:
		return &Project{n.Input, items(n.Items)}
	case *Join:
		return &Join{n.Kind, n.Left, n.Right, f(n.On), n.Lateral}
	case *Aggregate:
		return &Aggregate{n.Input, items(n.Groups), n.Sets, mapSlice(n.Calls, aggregate), n.Partial}
	case *Window:
		return &Window{n.Input, mapSlice(n.Calls, func(c WindowCall) WindowCall {
			c.Frame.Start.Offset, c.Frame.End.Offset = optional(c.Frame.Start.Offset, f), optional(c.Frame.End.Offset, f)
			return WindowCall{aggregate(c.Call), exprs(c.Partition), keys(c.Order), c.Frame}
		})}
	case *Sort:
		return &Sort{n.Input, keys(n.Keys)}
	case *Limit:
		return &Limit{n.Input, optional(n.Count, f), optional(n.Offset, f), n.Barrier}
	case *Expand:
		return &Expand{n.Input, items(n.Calls), n.Ordinality}
	}
	return n
}

// Exprs lists n's own expressions.
func Exprs(n Node) []Expr {
	// The nodes of a lookup, whose planning is a large part of its time, are not copied.
	switch n := n.(type) {
	case *Scan:
		if len(n.Hints) == 0 {
			return slices.Clip(n.Filters)
		}
	case *Filter:
		return []Expr{n.Cond}
	case *Project:
		return mapSlice(n.Items, func(item Item) Expr { return item.Expr })
	}
	var exprs []Expr
	MapExprs(n, func(e Expr) Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

func optional(e Expr, f func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	return f(e)
}

// Contains reports whether test holds for e or any expression within it, in subqueries too.
func Contains(e Expr, test func(Expr) bool) bool {
	if test(e) {
		return true
	}
	if sub, ok := e.(*Subquery); ok && NodeContains(sub.Plan, test) {
		return true
	}
	if c, ok := e.(*Compare); ok { // without a list of its operands
		return Contains(c.Left, test) || Contains(c.Right, test)
	}
	for _, arg := range Args(e) {
		if Contains(arg, test) {
			return true
		}
	}
	return false
}

// NodeContains is Contains for all the expressions of n and its inputs.
func NodeContains(n Node, test func(Expr) bool) bool {
	for _, e := range Exprs(n) {
		if Contains(e, test) {
			return true
		}
	}
	for _, input := range Inputs(n) {
		if NodeContains(input, test) {
			return true
		}
	}
	return false
}

// Walk visits n and every node beneath it, in subqueries too, parents first.
func Walk(n Node, visit func(Node)) {
	visit(n)
	for _, e := range Exprs(n) {
		walkSubqueries(e, visit)
	}
	for _, input := range Inputs(n) {
		Walk(input, visit)
	}
}

func walkSubqueries(e Expr, visit func(Node)) {
	if sub, ok := e.(*Subquery); ok {
		Walk(sub.Plan, visit)
	}
	for _, arg := range Args(e) {
		walkSubqueries(arg, visit)
	}
}

// MapChildren copies n with f applied to its inputs and to the plans of its subqueries.
func MapChildren(n Node, f func(Node) Node) Node {
	return MapExprs(MapInputs(n, f), func(e Expr) Expr { return MapSubqueries(e, f) })
}

// MapSubqueries replaces the plans of the subqueries in an expression.
func MapSubqueries(e Expr, f func(Node) Node) Expr {
	if !HasSubquery(e) {
		return e
	}
	var inExpr func(Expr) Expr
	inExpr = func(e Expr) Expr {
		e = MapArgs(e, inExpr)
		if sub, ok := e.(*Subquery); ok {
			return &Subquery{sub.Kind, f(sub.Plan), sub.Test, sub.T}
		}
		return e
	}
	return inExpr(e)
}

// Replace rewrites e from the top, in subqueries too. Where f returns nil it goes deeper.
func Replace(e Expr, f func(Expr) Expr) Expr {
	if out := f(e); out != nil {
		return out
	}
	e = MapArgs(e, func(arg Expr) Expr { return Replace(arg, f) })
	if sub, ok := e.(*Subquery); ok {
		return &Subquery{sub.Kind, ReplaceInNode(sub.Plan, f), sub.Test, sub.T}
	}
	return e
}

// ReplaceInNode is Replace for all the expressions of n and its inputs.
func ReplaceInNode(n Node, f func(Expr) Expr) Node {
	n = MapInputs(n, func(input Node) Node { return ReplaceInNode(input, f) })
	return MapExprs(n, func(e Expr) Expr { return Replace(e, f) })
}

// IsCorrelated reports whether node reads a column that nothing within it produces.
func IsCorrelated(node Node) bool {
	produced := ColumnSet{}
	Walk(node, func(n Node) {
		switch n := n.(type) {
		case *Project:
			for _, item := range n.Items {
				produced[item.Column.ID] = produced[item.Column.ID] || !Equal(item.Column, item.Expr)
			}
			return
		case *Scan:
			for _, field := range n.Tested {
				produced[field.Column.ID] = true
			}
		case *Filter, *Join, *Sort, *Limit:
			return
		}
		for _, c := range n.Output() {
			produced[c.ID] = true
		}
	})
	return NodeContains(node, func(expr Expr) bool {
		if each, ok := expr.(*AnyElement); ok {
			produced[each.Elem.ID] = true
		}
		c, ok := expr.(*Column)
		return ok && !produced[c.ID]
	})
}
