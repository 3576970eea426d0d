package pushdown

import (
	"cmp"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

const (
	// maxKeys bounds the rows that are held to send their keys.
	maxKeys = 200_000
	// Keys are sent to a table of at least minKeyedRows, with rowsPerKey rows for each key.
	minKeyedRows = 1000
	rowsPerKey   = 20
	// estimateSlack is how much too large the estimate of a filtered fragment may be.
	estimateSlack = 30
	// guessedRows is what a source may estimate for a tiny table without statistics.
	guessedRows = 3000
)

// route sends the values that one fragment has for a join key to another fragment.
type route struct {
	sender, receiver *Remote
	// Rows join where target op key. Those are over one column each, of the receiver and the sender.
	target, key plan.Expr
	op          plan.CompareOp
	limit       int // with more rows than this, the sender sends nothing
}

// routeKeys lets large fragments wait for the keys of small ones, and then the
// fragments that are left for the keys of those which have become small.
func (p *planner) routeKeys(root plan.Node) {
	if !p.Enabled || p.err != nil {
		return
	}
	rows := func(r *Remote) float64 { return r.Rows(p.ctx) }
	upwards, others := partition(p.possibleRoutes(root), func(r route) bool { return rows(r.sender) < rows(r.receiver) })
	slices.SortStableFunc(upwards, func(a, b route) int { return cmp.Compare(rows(a.receiver), rows(b.receiver)) })
	for _, r := range upwards {
		p.takeIfPaying(r)
	}
	for _, r := range others {
		if len(r.sender.routes) > 0 && len(r.receiver.routes) == 0 && rows(r.sender) <= 2*rows(r.receiver) && !r.sender.waitsFor(r.receiver) {
			p.takeIfPaying(r)
		}
	}
}

func (p *planner) takeIfPaying(r route) {
	from, to := r.sender, r.receiver
	if fdw.InEngine(to.query) != nil {
		return // the engine narrows its own scans by the keys of a join
	}
	stored, expected := p.storedRows(to, r.target), from.Rows(p.ctx)
	if len(from.routes) > 0 || plan.NodeContains(from.node, isComparisonWithConstant) {
		expected /= estimateSlack
	}
	if r.limit = int(min(maxKeys, stored/rowsPerKey)); stored >= minKeyedRows && expected <= max(float64(r.limit), guessedRows) {
		to.routes, from.holdRows = append(to.routes, r), max(from.holdRows, r.limit)
	}
}

func (r *Remote) waitsFor(other *Remote) bool {
	return r == other || slices.ContainsFunc(r.routes, func(from route) bool { return from.sender.waitsFor(other) })
}

func isComparisonWithConstant(e plan.Expr) bool { return slices.ContainsFunc(plan.Args(e), isConst) }

// storedRows estimates the whole table that keys would narrow, or gives 0 if they reach none.
func (p *planner) storedRows(remote *Remote, target plan.Expr) (rows float64) {
	p.descend(remote.node, &plan.IsNull{Arg: target}, func(leaf plan.Node, cond plan.Expr) plan.Node {
		if scan, ok := leaf.(*plan.Scan); ok && infallible(cond) {
			rows = p.tableRows(scan.Table)
		}
		return leaf
	})
	return rows
}

// possibleRoutes finds each comparison that discards those rows of a fragment which
// suit none of another fragment's values.
func (p *planner) possibleRoutes(root plan.Node) (routes []route) {
	origins := p.originsOf(root)
	add := func(cond plan.Expr, narrowed ...plan.Node) {
		for _, conjunct := range plan.Conjuncts(cond) {
			e, ok := conjunct.(*plan.Compare)
			if !ok || e.Op == plan.Ne || e.Op == plan.Distinct {
				continue
			}
			for _, e := range []*plan.Compare{e, {Op: e.Op.Swapped(), Left: e.Right, Right: e.Left}} {
				sender, key := origins.of(e.Right)
				for _, node := range narrowed {
					if to, target := p.trace(node, e.Left); sender != nil && to != nil {
						routes = append(routes, route{sender: sender, receiver: remoteOf(to), target: target, op: e.Op, key: key})
					}
				}
			}
		}
	}
	plan.Walk(root, func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Filter:
			add(n.Cond, n.Input)
		case *plan.Join:
			if n.Kind == plan.InnerJoin || n.Kind == plan.SemiJoin {
				add(n.On, n.Left, n.Right)
			} else if n.Kind != plan.FullJoin {
				add(n.On, n.Right)
			}
		}
	})
	return routes
}

// trace finds the fragment beneath node that a filter on target would reach.
func (p *planner) trace(node plan.Node, target plan.Expr) (fragment *fdw.Fragment, there plan.Expr) {
	if !within(target, plan.ColumnsOf(node)) {
		return nil, nil
	}
	p.descend(node, &plan.IsNull{Arg: target}, func(leaf plan.Node, cond plan.Expr) plan.Node {
		if test, ok := cond.(*plan.IsNull); ok && keyColumn(test.Arg) != nil {
			fragment, _ = leaf.(*fdw.Fragment)
			there = test.Arg
		}
		return leaf
	})
	return fragment, there
}

// origins gives, for a column, the fragment's column that holds all its values apart from NULL.
type origins map[plan.ColumnID]origin

type origin struct {
	remote *Remote
	column *plan.Column
}

// of rewrites a column or a scalar subquery, with the casts around it, over its origin.
func (o origins) of(e plan.Expr) (*Remote, plan.Expr) {
	e = plan.Replace(e, func(e plan.Expr) plan.Expr {
		if sub, ok := e.(*plan.Subquery); ok && sub.Kind == plan.ScalarSubquery {
			return sub.Plan.Output()[0]
		}
		return nil
	})
	column := keyColumn(e)
	if column == nil || o[column.ID].remote == nil {
		return nil, nil
	}
	return o[column.ID].remote, plan.Substitute(e, map[plan.ColumnID]plan.Expr{column.ID: o[column.ID].column})
}

func (p *planner) originsOf(root plan.Node) origins {
	found := origins{}
	var nodes []plan.Node
	plan.Walk(root, func(node plan.Node) { nodes = append(nodes, node) })
	for _, node := range slices.Backward(nodes) {
		var items []plan.Item
		var remote *Remote
		switch n := node.(type) {
		case *fdw.Fragment:
			remote = remoteOf(n)
		case *plan.Values:
			if rows, constant := fdw.ConstantRows(n); constant {
				remote = &Remote{Tables: []*plan.Table{{Name: "VALUES"}}, planner: p, node: n, query: rows}
			}
		case *plan.Project:
			items = n.Items
		case *plan.Aggregate:
			items = n.Groups
		}
		if remote != nil {
			for _, c := range node.Output() {
				found[c.ID] = origin{remote, c}
			}
		}
		for _, item := range items {
			if c, ok := item.Expr.(*plan.Column); ok {
				found[item.Column.ID] = found[c.ID]
			}
		}
	}
	return found
}
