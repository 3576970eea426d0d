package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// cut replaces the largest subtrees that a source accepts by fragments. The reason
// tells why node's parent stays local.
func (p *planner) cut(node plan.Node, reason string) plan.Node {
	if p.err != nil {
		return node
	}
	fragment, refusal := p.offer(node, reason == "")
	if fragment != nil {
		remoteOf(fragment).LocalReason = reason
		return fragment
	}
	if isInnerJoin(node) {
		return p.cutInnerJoins(node, refusal)
	}
	node = plan.MapChildren(node, p.cutInPlace(refusal))
	if limit, ok := node.(*plan.Limit); ok && p.Enabled && p.err == nil {
		tellFirst(limit)
	}
	if aggregate, ok := node.(*plan.Aggregate); ok && p.Enabled && p.err == nil {
		if inParts := p.aggregateInParts(aggregate); inParts != nil {
			return inParts
		}
		return p.aggregateBelowJoins(aggregate)
	}
	return node
}

// cutInPlace cuts a child and keeps the order of its columns, which a new join order changes.
func (p *planner) cutInPlace(reason string) func(plan.Node) plan.Node {
	return func(child plan.Node) plan.Node { return shaped(p.cut(child, reason), child.Output()) }
}

// maxSentRows bounds the VALUES that a source gets. Its parser nests one level for each row.
const maxSentRows = 200

// offer asks the one source of a subtree to run all of it.
func (p *planner) offer(node plan.Node, isRoot bool) (_ *fdw.Fragment, refusal string) {
	var scans []*plan.Scan
	listedRows := 0
	plan.Walk(node, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			scans = append(scans, n)
		case *plan.Values:
			listedRows = max(listedRows, len(n.Rows))
		}
	})
	if len(scans) == 0 {
		return nil, "it reads no table"
	}
	source := p.source(scans[0].Table)
	if _, bare := node.(*plan.Scan); !bare {
		join, _ := node.(*plan.Join)
		switch {
		case !p.Enabled:
			return nil, reasonDisabled
		case slices.ContainsFunc(scans, func(s *plan.Scan) bool { return p.source(s.Table) != source }):
			return nil, "it combines tables of different sources"
		case slices.ContainsFunc(scans, func(s *plan.Scan) bool { return len(p.rechecksOf(s)) > 0 }):
			return nil, "a filter beneath it is local"
		case p.Query.Concealed != "" && anyNode(node, isBarrier):
			return nil, "it must not see the rows that a view hides"
		case listedRows > maxSentRows:
			return nil, "a long VALUES list is not sent to a source"
		case !isRoot && plan.IsCorrelated(node):
			return nil, "it depends on the enclosing query's row"
		case join != nil && !isRoot && !linksSides(plan.Conjuncts(join.On), plan.ColumnsOf(join.Left), plan.ColumnsOf(join.Right)):
			return nil, "a join without keys has more rows than its tables"
		}
	}
	remote := &Remote{Tables: mapSlice(scans, func(s *plan.Scan) *plan.Table { return s.Table }), planner: p, source: source, node: node}
	if remote.query, refusal = p.compile(source, node); remote.query == nil {
		return nil, refusal
	}
	p.plan.remotes = append(p.plan.remotes, remote)
	return &fdw.Fragment{Columns: node.Output(), Query: remote}, ""
}

func (p *planner) compile(source fdw.Source, node plan.Node) (_ fdw.Query, refusal string) {
	if p.err != nil {
		return nil, p.err.Error()
	}
	query, err := source.Compile(p.ctx, p.Env, node)
	if err == nil {
		return query, ""
	}
	_, bare := node.(*plan.Scan)
	if _, refused := fdw.Refused(err); !refused || bare {
		p.fail(err)
	}
	return nil, err.Error()
}

// revise gives a fragment other work, if its source accepts that.
func (p *planner) revise(fragment *fdw.Fragment, node plan.Node) bool {
	remote := remoteOf(fragment)
	query, _ := p.compile(remote.source, node)
	if query != nil {
		fragment.Columns, remote.node, remote.query = node.Output(), node, query
	}
	return query != nil
}

// joinGrowth is how many times more rows than its two sides a join may give, and
// still be sent to their source while other tables are joined locally.
const joinGrowth = 2

// cutInnerJoins sends each source the joins among its own tables, wherever the query put them.
func (p *planner) cutInnerJoins(node plan.Node, reason string) plan.Node {
	var j innerJoins
	j.add(node, plan.Conjuncts)
	for i, input := range j.inputs {
		j.inputs[i] = p.cut(input, reason)
	}
	for a := 0; a < len(j.inputs) && len(j.inputs) > 2 && p.Enabled && p.err == nil; a++ {
		for b := a + 1; b < len(j.inputs); b++ {
			if p.merge(&j, a, b) {
				b = a
			}
		}
	}
	for i, cond := range j.conds {
		j.conds[i] = plan.MapSubqueries(cond, p.cutInPlace(reason))
	}
	return j.join()
}

func (p *planner) merge(j *innerJoins, a, b int) bool {
	left, _ := j.inputs[a].(*fdw.Fragment)
	right, _ := j.inputs[b].(*fdw.Fragment)
	if left == nil || right == nil || remoteOf(left).source != remoteOf(right).source {
		return false
	}
	rest := innerJoins{inputs: j.inputs, conds: j.conds}
	on := rest.take(left, right)
	joined, _ := p.offer(&plan.Join{Left: remoteOf(left).node, Right: remoteOf(right).node, On: plan.AllOf(on...)}, false)
	if joined == nil || joined.Query.Rows(p.ctx) > joinGrowth*(left.Query.Rows(p.ctx)+right.Query.Rows(p.ctx)) {
		return false
	}
	remoteOf(joined).LocalReason = remoteOf(left).LocalReason
	j.inputs[a] = joined
	j.inputs, j.conds = slices.Delete(j.inputs, b, b+1), rest.conds
	return true
}

// tableRows estimates a whole table.
func (p *planner) tableRows(table *plan.Table) float64 {
	if whole, _ := p.compile(p.source(table), &plan.Scan{Table: table}); whole != nil {
		return whole.Rows(p.ctx)
	}
	return 0
}
