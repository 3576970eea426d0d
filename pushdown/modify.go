package pushdown

import (
	"context"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Modification recasts the query of an UPDATE or a DELETE, which projects the new values of
// some columns, as one statement for the target's source. Or it gives a *fdw.Refusal.
func Modification(ctx context.Context, req Request, columns []int) (m fdw.Modification, _ error) {
	p := &planner{Request: req, ctx: ctx, plan: Plan{Query: *req.Query}}
	if view := req.Query.Concealed; view != "" {
		return m, fdw.Refuse("view %q hides rows from the client", view)
	}
	project, ok := req.Query.Root.(*plan.Project)
	if !ok {
		return m, fdw.Refuse("it has a WITH query that is computed once")
	}
	rows, where := project.Input, plan.Expr(plan.True)
	if filter, ok := rows.(*plan.Filter); ok {
		rows, where = filter.Input, filter.Cond
	}
	if join, ok := rows.(*plan.Join); ok {
		rows, m.From = join.Left, p.foldNode(join.Right)
	}
	target, ok := rows.(*plan.Scan)
	if !ok {
		return m, fdw.Refuse("it has a volatile operand that is computed once")
	}
	if reason := p.spansSources(project, p.source(target.Table)); reason != "" && p.err == nil {
		return m, fdw.Refuse("%s", reason)
	}
	used := p.conditions(p.fold(where))
	m.Scan = &plan.Scan{Table: target.Table}
	for _, cond := range used {
		if !isConst(cond) && !plan.HasSubquery(cond) && within(cond, plan.ColumnsOf(target)) && p.verdict(target, cond).Support == fdw.Exact {
			m.Scan.Filters = append(m.Scan.Filters, cond)
		} else {
			m.Where = append(m.Where, cond)
		}
	}
	for i, item := range project.Items {
		m.Set = append(m.Set, fdw.Assignment{Column: columns[i], Expr: p.fold(item.Expr)})
		used = append(used, m.Set[i].Expr)
	}
	unused := func(c *plan.Column) bool {
		return !slices.ContainsFunc(used, func(e plan.Expr) bool { return touches(e, plan.ColumnSet{c.ID: true}) })
	}
	m.Scan.Fields = slices.DeleteFunc(slices.Clone(target.Fields), func(f plan.ScanField) bool { return unused(f.Column) })
	if m.From != nil {
		m.From = p.pruneTo(m.From, slices.DeleteFunc(slices.Clone(m.From.Output()), unused))
	}
	return m, p.err
}

// spansSources tells why a plan cannot be sent to a source, or gives "".
func (p *planner) spansSources(root plan.Node, source fdw.Source) (reason string) {
	plan.Walk(root, func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Scan:
			if p.source(n.Table) != source {
				reason = "it combines tables of different sources"
			}
		case *plan.Values:
			if len(n.Rows) > maxSentRows {
				reason = "a long VALUES list is not sent to a source"
			}
		}
	})
	return reason
}

// FoldConflict computes the constant parts of an ON CONFLICT clause.
func FoldConflict(ctx context.Context, req Request, on fdw.Conflict) (fdw.Conflict, error) {
	p := &planner{Request: req, ctx: ctx, plan: Plan{Query: *req.Query}}
	if on.Where != nil {
		on.Where = p.fold(on.Where)
	}
	on.Set = slices.Clone(on.Set)
	for i, assignment := range on.Set {
		if assignment.Expr != nil {
			on.Set[i].Expr = p.fold(assignment.Expr)
		}
	}
	on.Evaluate = func(e plan.Expr) (types.Value, error) {
		p.err = nil
		constant, ok := p.fold(e).(*plan.Const)
		if p.err != nil {
			return nil, p.err
		} else if !ok {
			return nil, types.Unsupported("%s in ON CONFLICT", plan.Describe(e))
		}
		return constant.Value, nil
	}
	return on, p.err
}
