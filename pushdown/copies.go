package pushdown

import (
	"github.com/pgweave/pgweave/fdw/plan"
)

// preferCopies lets each scan of an accelerated table read its local copy, where that is current and faster.
func (p *planner) preferCopies(root plan.Node, output []*plan.Column) plan.Node {
	if !p.Enabled || p.Copies == nil {
		return root
	}
	accelerated := false
	plan.Walk(root, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		accelerated = accelerated || ok && p.Copies.Has(scan.Table)
	})
	if !accelerated {
		return root
	}
	return p.chooseCopies(p.pruneTo(root, output))
}

func (p *planner) chooseCopies(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *plan.Scan:
		return p.chooseCopy(n, nil)
	case *plan.Filter:
		if scan, ok := n.Input.(*plan.Scan); ok && !plan.HasSubquery(n.Cond) {
			return &plan.Filter{Input: p.chooseCopy(scan, plan.Conjuncts(n.Cond)), Cond: n.Cond}
		}
	}
	return plan.MapChildren(node, p.chooseCopies)
}

// chooseCopy gives the scan a table of its own, since a source is chosen by table.
func (p *planner) chooseCopy(scan *plan.Scan, conds []plan.Expr) plan.Node {
	if !p.Copies.Has(scan.Table) || p.source(scan.Table) == nil {
		return scan
	}
	out := *scan
	out.Filters = conds
	source, reason := p.Copies.Find(p.ctx, &out)
	if source == nil {
		if p.uncopied == nil {
			p.uncopied = map[*plan.Table]string{}
		}
		p.uncopied[scan.Table] = reason
		return scan
	}
	out.Filters, out.Table = nil, new(*scan.Table)
	out.Table.Untidy, p.sources[out.Table] = false, source
	return &out
}
