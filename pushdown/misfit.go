package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// deferMisfits gives local work the meaning that pushed work has for a stored value
// that its column cannot hold: it is not equal to anything, it is not NULL, and it
// is an error only where it is used in another way.
//
// A scan normally fails on the first one. Here it yields NULL instead, beside a
// column with the error's message, which travels up the plan with it.
func (p *planner) deferMisfits(root plan.Node) plan.Node {
	untidy := func(r *Remote) bool {
		return slices.ContainsFunc(r.Tables, func(t *plan.Table) bool { return t.Untidy })
	}
	if !slices.ContainsFunc(p.plan.remotes, untidy) {
		return root
	}
	m := &misfits{planner: p, compared: comparedColumns(root), messages: map[plan.ColumnID]*plan.Column{}}
	return m.settled(root)
}

type misfits struct {
	*planner
	compared plan.ColumnSet
	// messages has an entry for each column that may be NULL in place of a misfit.
	messages map[plan.ColumnID]*plan.Column
}

// tolerantOperands lists the operands of e that a misfit does not trouble.
func tolerantOperands(expr plan.Expr) []plan.Expr {
	switch e := expr.(type) {
	case *plan.IsNull:
		return []plan.Expr{e.Arg}
	case *plan.In:
		return []plan.Expr{e.Arg}
	case *plan.Compare:
		if e.Op != plan.Ne && !e.Op.Orders() {
			return []plan.Expr{e.Left, e.Right}
		}
	}
	return nil
}

// comparedColumns finds the columns that are a tolerant operand, under any name.
func comparedColumns(root plan.Node) plan.ColumnSet {
	compared := plan.ColumnSet{}
	plan.NodeContains(root, func(e plan.Expr) bool {
		for _, operand := range tolerantOperands(e) {
			if c := keyColumn(operand); c != nil {
				compared[c.ID] = true
			}
		}
		return false
	})
	plan.Walk(root, func(node plan.Node) {
		if project, ok := node.(*plan.Project); ok {
			for _, item := range project.Items {
				if c, ok := item.Expr.(*plan.Column); ok && compared[item.Column.ID] {
					compared[c.ID] = true
				}
			}
		}
	})
	return compared
}

// matchedColumns finds the columns that equal something in each row that passes.
func matchedColumns(conds []plan.Expr) plan.ColumnSet {
	matched := plan.ColumnSet{}
	for _, cond := range conds {
		if isMatch(cond) {
			for _, operand := range tolerantOperands(cond) {
				if c := keyColumn(operand); c != nil {
					matched[c.ID] = true
				}
			}
		}
	}
	return matched
}

func isMatch(cond plan.Expr) bool {
	_, in := cond.(*plan.In)
	e := equality(cond)
	return in || e != nil && e.Op == plan.Eq
}

// spareMisfits makes a source's plan yield NULL for the misfits of an output column,
// and adds the column of their messages. That is nil if there is nothing to spare,
// or the source does more with the column than filter by it and return it.
func (p *planner) spareMisfits(node plan.Node, c *plan.Column) (_ plan.Node, message *plan.Column) {
	switch n := node.(type) {
	case *plan.Scan:
		at := slices.IndexFunc(n.Fields, func(f plan.ScanField) bool { return f.Column.ID == c.ID })
		if at < 0 || !n.Table.Untidy || n.Fields[at].Mode != plan.RaiseMisfit {
			return n, nil
		}
		message, index := p.plan.NewColumn(c.Name+" misfit", types.Text.Type()), n.Fields[at].Index
		// The scan's own filters keep the field as it was.
		tested := p.plan.NewColumn(c.Name, c.T)
		out := plan.MapExprs(n, func(e plan.Expr) plan.Expr { return plan.Substitute(e, map[plan.ColumnID]plan.Expr{c.ID: tested}) }).(*plan.Scan)
		if plan.NodeContains(out, isIn(plan.ColumnSet{tested.ID: true})) {
			out.Tested = append(slices.Clone(n.Tested), plan.ScanField{Column: tested, Index: index})
		}
		out.Fields = append(slices.Clone(n.Fields), plan.ScanField{Column: message, Index: index, Mode: plan.DescribeMisfit})
		out.Fields[at].Mode = plan.NullMisfit
		return out, message
	case *plan.Project:
		from, plain := definitions(n.Items)[c.ID].(*plan.Column)
		if !plain || count(plan.AllOf(plan.Exprs(n)...), isIn(plan.ColumnSet{from.ID: true})) > 1 {
			return n, nil
		}
		if input, message := p.spareMisfits(n.Input, from); message != nil {
			return &plan.Project{Input: input, Items: append(slices.Clone(n.Items), plan.Item{Column: message, Expr: message})}, message
		}
	case *plan.Join:
		if touches(n.On, plan.ColumnSet{c.ID: true}) {
			return n, nil
		}
		node = plan.MapInputs(n, func(side plan.Node) plan.Node {
			if message == nil {
				side, message = p.spareMisfits(side, c)
			}
			return side
		})
	}
	return node, message
}

// fragment spares the compared columns, or all of them if a local filter may drop their row.
func (m *misfits) fragment(n *fdw.Fragment) {
	node := remoteOf(n).node
	scan, bare := node.(*plan.Scan)
	all := bare && (!m.Enabled || len(m.rechecksOf(scan)) > 0)
	messages := map[plan.ColumnID]*plan.Column{}
	for _, c := range n.Columns {
		if all || m.compared[c.ID] {
			var message *plan.Column
			if node, message = m.spareMisfits(node, c); message != nil {
				messages[c.ID] = message
			}
		}
	}
	if len(messages) > 0 && m.revise(n, node) {
		for id, message := range messages {
			m.messages[id] = message
		}
	}
}

// settled gives a node its old columns, failing for the misfits that reach them.
func (m *misfits) settled(node plan.Node) plan.Node {
	output := node.Output()
	node = m.node(node)
	if !slices.ContainsFunc(output, func(c *plan.Column) bool { return m.messages[c.ID] != nil }) {
		return shaped(node, output)
	}
	return &plan.Project{Input: node, Items: mapSlice(output, func(c *plan.Column) plan.Item { return plan.Item{Column: c, Expr: m.expr(c)} })}
}

func (m *misfits) node(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *fdw.Fragment:
		m.fragment(n)
		return n
	case *plan.SetOp:
		return plan.MapInputs(n, m.settled)
	case *plan.With:
		return &plan.With{ID: n.ID, Name: n.Name, Recursive: n.Recursive, Body: m.settled(n.Body), Input: m.node(n.Input)}
	}
	switch n := plan.MapInputs(node, m.node).(type) {
	case *plan.Filter:
		return m.filtering(n, n.Cond, n.Input)
	case *plan.Join:
		switch n.Kind {
		case plan.InnerJoin, plan.SemiJoin:
			return m.filtering(n, n.On, n.Left, n.Right)
		case plan.LeftJoin:
			return m.filtering(n, n.On, n.Right)
		default:
			return m.filtering(n, n.On)
		}
	case *plan.Project:
		return m.project(n)
	default:
		return plan.MapExprs(n, m.expr)
	}
}

// filtering rewrites a node's condition. The inputs are those whose rows must pass
// it, so that a column of theirs that it matches has no misfits left.
func (m *misfits) filtering(node plan.Node, cond plan.Expr, inputs ...plan.Node) plan.Node {
	conds := plan.Conjuncts(cond)
	matched := matchedColumns(conds)
	node = plan.MapExprs(node, func(plan.Expr) plan.Expr {
		return plan.AllOf(mapSlice(conds, func(cond plan.Expr) plan.Expr {
			if isMatch(cond) {
				return m.sparingOperands(cond)
			}
			return m.expr(cond)
		})...)
	})
	for _, input := range inputs {
		for _, c := range input.Output() {
			if matched[c.ID] {
				delete(m.messages, c.ID)
			}
		}
	}
	return node
}

func (m *misfits) project(n *plan.Project) plan.Node {
	out := &plan.Project{Input: n.Input}
	var carried []*plan.Column
	own := plan.ColumnsOf(n.Input) // an enclosing query's column cannot be handed on
	for _, item := range n.Items {
		if c, plain := item.Expr.(*plan.Column); !plain || m.messages[c.ID] == nil || !own[c.ID] {
			item.Expr = m.expr(item.Expr)
		} else if m.messages[item.Column.ID] = m.messages[c.ID]; !slices.Contains(carried, m.messages[c.ID]) {
			carried = append(carried, m.messages[c.ID])
		}
		out.Items = append(out.Items, item)
	}
	out.Items = append(out.Items, plan.PassThrough(carried)...)
	return out
}

func (m *misfits) messageOf(operand plan.Expr) *plan.Column {
	if c := keyColumn(operand); c != nil {
		return m.messages[c.ID]
	}
	return nil
}

// sparingOperands lets a comparison see NULL for a misfit.
func (m *misfits) sparingOperands(e plan.Expr) plan.Expr {
	tolerant := tolerantOperands(e)
	return plan.MapArgs(e, func(arg plan.Expr) plan.Expr {
		if slices.Contains(tolerant, arg) && m.messageOf(arg) != nil {
			return arg
		}
		return m.expr(arg)
	})
}

func (m *misfits) expr(expr plan.Expr) plan.Expr {
	switch e := expr.(type) {
	case *plan.Column:
		if message := m.messages[e.ID]; message != nil {
			return &plan.Coalesce{Args: []plan.Expr{e, &plan.Call{Func: plan.RaiseMisfitError, Args: []plan.Expr{message}, T: e.T}}, T: e.T}
		}
		return e
	case *plan.Subquery:
		return m.subquery(e)
	}
	var fits []plan.Expr
	for _, operand := range tolerantOperands(expr) {
		if message := m.messageOf(operand); message != nil {
			fits = append(fits, &plan.IsNull{Arg: message})
		}
	}
	result, fit := m.sparingOperands(expr), plan.AllOf(fits...)
	if compare, ok := expr.(*plan.Compare); len(fits) > 0 && ok && compare.Op == plan.Distinct {
		return plan.AnyOf(result, negate(fit))
	}
	if len(fits) > 0 && isMatch(expr) {
		// Against a real NULL the answer stays NULL.
		unknown := []plan.Expr{fit}
		for _, arg := range plan.Args(expr) {
			if !isConst(arg) && movable(arg) || isNull(arg) {
				unknown = append(unknown, m.expr(&plan.IsNull{Arg: arg}))
			}
		}
		fit = plan.AnyOf(unknown...)
	}
	if len(fits) > 0 {
		return plan.AllOf(result, fit)
	}
	return result
}

// subquery keeps IN a plain comparison, which the engine can hash: misfits inside it
// are left out, and one outside it is in nothing.
func (m *misfits) subquery(e *plan.Subquery) plan.Expr {
	out := *e
	if e.Kind == plan.ScalarSubquery || e.Kind == plan.ArraySubquery {
		out.Plan = m.settled(e.Plan)
		return &out
	}
	out.Plan = m.node(e.Plan)
	test, _ := e.Test.(*plan.Compare)
	if test == nil || test.Op != plan.Eq {
		return plan.MapArgs(&out, m.expr)
	}
	out.Test = m.sparingOperands(test)
	result, inner := []plan.Expr{&out}, plan.ColumnsOf(out.Plan)
	for _, operand := range tolerantOperands(test) {
		if message := m.messageOf(operand); message != nil && inner[message.ID] {
			out.Plan = &plan.Filter{Input: out.Plan, Cond: &plan.IsNull{Arg: message}}
		} else if message != nil {
			result = append(result, &plan.IsNull{Arg: message})
		}
	}
	return plan.AllOf(result...)
}
