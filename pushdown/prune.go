package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// pruner drops the columns that nothing reads. It works from the top, and from each
// reader to what it reads, so one growing set says what is needed at every point.
type pruner struct {
	*planner
	needed plan.ColumnSet
	// cteColumns holds the positions that are read of each CTE.
	cteColumns map[plan.ColumnID]map[int]bool
}

// pruneTo gives node with exactly these columns.
func (p *planner) pruneTo(node plan.Node, columns []*plan.Column) plan.Node {
	return (&pruner{planner: p, needed: plan.ColumnSet{}}).exactly(node, columns)
}

func (p *pruner) exactly(node plan.Node, columns []*plan.Column) plan.Node {
	for _, c := range columns {
		p.needed[c.ID] = true
	}
	return shaped(p.prune(node), columns)
}

func (p *pruner) needs(c *plan.Column) bool { return p.needed[c.ID] }

func (p *pruner) prune(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		return p.scan(n)
	case *fdw.Fragment:
		return p.fragment(n)
	case *plan.SetOp:
		return p.setOp(n)
	case *plan.With:
		return p.with(n)
	case *plan.CTERef:
		for i, c := range n.Columns {
			if read := p.cteColumns[n.ID]; read != nil && p.needs(c) {
				read[i] = true
			}
		}
	case *plan.Join:
		on := p.expr(n.On)
		// A lateral side reads the left one.
		right := p.prune(n.Right)
		return &plan.Join{Kind: n.Kind, Left: p.prune(n.Left), Right: right, On: on, Lateral: n.Lateral}
	case *plan.Project:
		items, _ := partition(n.Items, func(item plan.Item) bool { return p.needs(item.Column) || plan.IsVolatile(item.Expr) })
		project := &plan.Project{Input: n.Input, Items: items}
		if passesThrough(project) && plan.AllColumnsOf(plan.Exprs(project), n.Input) {
			return p.prune(n.Input)
		}
		node = project
	case *plan.Aggregate:
		calls, _ := partition(n.Calls, func(call plan.AggregateCall) bool { return p.needs(call.Column) })
		node = &plan.Aggregate{Input: n.Input, Groups: n.Groups, Sets: n.Sets, Calls: calls, Partial: n.Partial}
	case *plan.Window:
		calls, _ := partition(n.Calls, func(call plan.WindowCall) bool { return p.needs(call.Call.Column) })
		if len(calls) == 0 {
			return p.prune(n.Input)
		}
		node = &plan.Window{Input: n.Input, Calls: calls}
	}
	return plan.MapInputs(plan.MapExprs(node, p.expr), p.prune)
}

// expr notes the columns that an expression reads, and prunes its subqueries.
func (p *pruner) expr(expr plan.Expr) plan.Expr {
	if !plan.HasSubquery(expr) {
		plan.Contains(expr, func(e plan.Expr) bool {
			if c, ok := e.(*plan.Column); ok {
				p.needed[c.ID] = true
			}
			return false
		})
		return expr
	}
	expr = plan.MapArgs(expr, p.expr)
	if sub, ok := expr.(*plan.Subquery); ok {
		if sub.Kind == plan.ExistsSubquery || sub.Kind == plan.AnySubquery {
			sub.Plan = p.prune(sub.Plan)
		} else {
			sub.Plan = p.exactly(sub.Plan, sub.Plan.Output())
		}
	}
	return expr
}

// scan fetches the needed columns. Those that only the source's filters use are Tested.
func (p *pruner) scan(n *plan.Scan) plan.Node {
	out := &plan.Scan{Table: n.Table, Filters: n.Filters, Hints: n.Hints}
	var unread []plan.ScanField
	out.Fields, unread = partition(n.Fields, func(f plan.ScanField) bool { return p.needs(f.Column) })
	tested := pruner{needed: plan.ColumnSet{}}
	for _, cond := range slices.Concat(n.Filters, n.Hints) {
		tested.expr(cond)
	}
	out.Tested, _ = partition(append(unread, n.Tested...), func(f plan.ScanField) bool { return tested.needs(f.Column) })
	return out
}

func (p *pruner) fragment(n *fdw.Fragment) plan.Node {
	if columns, unread := partition(n.Columns, p.needs); len(unread) > 0 {
		p.revise(n, p.pruneTo(remoteOf(n).node, columns))
	}
	return n
}

// setOp drops columns only from UNION ALL. The others compare whole rows.
func (p *pruner) setOp(n *plan.SetOp) plan.Node {
	var positions []int
	for i, c := range n.Columns {
		if p.needs(c) || n.Kind != plan.Union || !n.All {
			positions = append(positions, i)
		}
	}
	pick := func(columns []*plan.Column) []*plan.Column {
		return mapSlice(positions, func(i int) *plan.Column { return columns[i] })
	}
	out := &plan.SetOp{Kind: n.Kind, All: n.All, Left: n.Left, Right: n.Right, Columns: pick(n.Columns)}
	return plan.MapInputs(out, func(arm plan.Node) plan.Node { return p.exactly(arm, pick(arm.Output())) })
}

// with puts NULL in place of a CTE's unread columns, so that the others keep their positions.
func (p *pruner) with(n *plan.With) plan.Node {
	if p.cteColumns == nil {
		p.cteColumns = map[plan.ColumnID]map[int]bool{}
	}
	read := map[int]bool{}
	p.cteColumns[n.ID] = read
	out := &plan.With{ID: n.ID, Name: n.Name, Recursive: n.Recursive, Body: n.Body, Input: p.prune(n.Input)}
	if items := plan.PassThrough(n.Body.Output()); !n.Recursive && len(read) < len(items) {
		for i, item := range items {
			if !read[i] {
				items[i] = plan.Item{Column: p.plan.NewColumn(item.Column.Name, item.Column.T), Expr: plan.Null(item.Column.T)}
			}
		}
		out.Body = &plan.Project{Input: n.Body, Items: items}
	}
	out.Body = p.exactly(out.Body, out.Body.Output())
	return out
}
