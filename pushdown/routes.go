package pushdown

import (
	"cmp"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

const (
	// maxKeys bounds the rows that are held to send their keys.
	maxKeys = 100_000
	// Keys are sent to a table of at least minKeyedRows, with rowsPerKey rows for each key.
	minKeyedRows = 1000
	rowsPerKey   = 20
	// estimateSlack is how much too large the estimate of a filtered fragment may be.
	estimateSlack = 30
)

// route sends the values that one fragment has for a join key to another fragment.
type route struct {
	sender, receiver *Remote
	// key is over one column of the sender, and target over the receiver's output.
	key, target plan.Expr
	keepsNulls  bool // the join is by IS NOT DISTINCT FROM
	limit       int  // with more rows than this, the sender sends nothing
}

// routeKeys lets large fragments wait for the keys of small ones. Keys go only from
// a smaller estimate to a larger one, so no fragment waits for itself.
func (p *planner) routeKeys(root plan.Node) {
	if !p.Enabled || len(p.plan.remotes) < 2 || p.err != nil {
		return
	}
	routes := p.possibleRoutes(root)
	rows := func(r *Remote) float64 { return r.Rows(p.ctx) }
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(rows(a.receiver), rows(b.receiver)) })
	for _, r := range routes {
		from, to := r.sender, r.receiver
		if rows(from) >= rows(to) {
			continue
		}
		stored, expected := p.storedRows(to, r.target), rows(from)
		if len(from.routes) > 0 || plan.NodeContains(from.node, isComparisonWithConstant) {
			expected /= estimateSlack
		}
		if r.limit = int(min(maxKeys, stored/rowsPerKey)); stored >= minKeyedRows && expected <= float64(r.limit) {
			to.routes, from.holdRows = append(to.routes, r), max(from.holdRows, r.limit)
		}
	}
}

func isComparisonWithConstant(e plan.Expr) bool { return slices.ContainsFunc(plan.Args(e), isConst) }

// storedRows estimates the whole table that keys would narrow, or gives 0 if they reach none.
func (p *planner) storedRows(remote *Remote, target plan.Expr) (rows float64) {
	p.descend(remote.node, &plan.IsNull{Arg: target}, func(leaf plan.Node, cond plan.Expr) plan.Node {
		if scan, ok := leaf.(*plan.Scan); ok && infallible(cond) {
			if len(scan.Filters) == 0 && leaf == remote.node {
				rows = remote.Rows(p.ctx)
			} else if whole, _ := p.compile(remote.source, &plan.Scan{Table: scan.Table}); whole != nil {
				rows = whole.Rows(p.ctx)
			}
		}
		return leaf
	})
	return rows
}

// possibleRoutes finds each equality that discards the rows of a fragment which
// have none of another fragment's values.
func (p *planner) possibleRoutes(root plan.Node) (routes []route) {
	origins := originsOf(root)
	add := func(cond plan.Expr, narrowed ...plan.Node) {
		for _, conjunct := range plan.Conjuncts(cond) {
			e := equality(conjunct)
			if e == nil {
				continue
			}
			for _, sides := range [][2]plan.Expr{{e.Left, e.Right}, {e.Right, e.Left}} {
				column := keyColumn(sides[0])
				if column == nil || origins[column.ID].fragment == nil {
					continue
				}
				from := origins[column.ID]
				key := plan.Substitute(sides[0], map[plan.ColumnID]plan.Expr{column.ID: from.column})
				for _, node := range narrowed {
					if to, target := p.trace(node, sides[1]); to != nil && to != from.fragment {
						routes = append(routes, route{sender: remoteOf(from.fragment), receiver: remoteOf(to), key: key, target: target, keepsNulls: e.Op == plan.NotDistinct})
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

// origin is the fragment's column that holds every value of a column, apart from NULL.
type origin struct {
	fragment *fdw.Fragment
	column   *plan.Column
}

func originsOf(root plan.Node) map[plan.ColumnID]origin {
	origins := map[plan.ColumnID]origin{}
	var nodes []plan.Node
	plan.Walk(root, func(node plan.Node) { nodes = append(nodes, node) })
	for _, node := range slices.Backward(nodes) {
		var items []plan.Item
		switch n := node.(type) {
		case *fdw.Fragment:
			for _, c := range n.Columns {
				origins[c.ID] = origin{n, c}
			}
		case *plan.Project:
			items = n.Items
		case *plan.Aggregate:
			items = n.Groups
		}
		for _, item := range items {
			if c, ok := item.Expr.(*plan.Column); ok {
				origins[item.Column.ID] = origins[c.ID]
			}
		}
	}
	return origins
}
