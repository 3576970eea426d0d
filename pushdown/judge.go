package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// recheck is a condition on one scan that is evaluated locally.
type recheck struct {
	cond    plan.Expr
	verdict fdw.Verdict
}

const reasonDisabled = "pgweave.pushdown is off"

func (p *planner) source(table *plan.Table) fdw.Source {
	source, known := p.sources[table]
	if !known {
		var err error
		if source, err = p.Sources(p.ctx, table); err != nil {
			p.fail(err)
			source = nil
		}
		if p.sources == nil {
			p.sources = map[*plan.Table]fdw.Source{}
		}
		p.sources[table] = source
	}
	return source
}

// judge moves into each scan the filters that its source accepts.
func (p *planner) judge(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		return p.judgeScan(n, nil)
	case *plan.Filter:
		if scan, ok := n.Input.(*plan.Scan); ok && !plan.HasSubquery(n.Cond) {
			return p.judgeScan(scan, plan.Conjuncts(n.Cond))
		}
	}
	return plan.MapChildren(node, p.judge)
}

func (p *planner) judgeScan(scan *plan.Scan, conds []plan.Expr) plan.Node {
	out := &plan.Scan{Table: scan.Table, Fields: scan.Fields}
	columns := plan.ColumnsOf(scan)
	var local []plan.Expr
	for _, cond := range conds {
		if !within(cond, columns) {
			local = append(local, cond)
			continue
		}
		verdict := p.verdict(scan, cond)
		if verdict.Support != fdw.No {
			out.Filters = append(out.Filters, cond)
		} else if p.Enabled && matchesConstants(cond) {
			out.Hints = append(out.Hints, cond)
		}
		if verdict.Support != fdw.Exact {
			local, p.rechecks = append(local, cond), append(p.rechecks, recheck{cond, verdict})
		}
	}
	for _, hint := range scan.Hints {
		switch {
		case !p.Enabled || hasEqual(out.Filters, hint):
		case (!scan.Table.Untidy || matchesConstants(hint)) && p.verdict(scan, hint).Support == fdw.Exact:
			out.Filters = append(out.Filters, hint)
		default:
			out.Hints = append(out.Hints, hint)
		}
	}
	return filtered(out, local)
}

func (p *planner) verdict(scan *plan.Scan, cond plan.Expr) fdw.Verdict {
	source := p.source(scan.Table)
	if !p.Enabled || p.err != nil {
		return fdw.Verdict{Reason: reasonDisabled}
	}
	verdict, err := source.Judge(p.ctx, p.Env, scan, cond)
	if err != nil {
		p.fail(err)
	}
	return verdict
}

// matchesConstants tells column = constant and column IN (constants).
func matchesConstants(cond plan.Expr) bool {
	compare, _ := cond.(*plan.Compare)
	if _, in := cond.(*plan.In); !in && (compare == nil || compare.Op != plan.Eq) {
		return false
	}
	args := plan.Args(cond)
	_, constant := plan.Constants(args[1:])
	return constant && keyColumn(args[0]) != nil
}

// rechecksOf lists the conditions that a scan's rows have yet to pass.
func (p *planner) rechecksOf(scan *plan.Scan) []recheck {
	if len(p.rechecks) == 0 {
		return nil
	}
	columns := plan.ColumnsOf(scan)
	return slices.DeleteFunc(slices.Clone(p.rechecks), func(r recheck) bool { return !touches(r.cond, columns) })
}
