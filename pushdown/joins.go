package pushdown

import (
	"maps"
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
)

// innerJoins is a tree of inner joins, taken apart: its order and the places of its
// conditions mean nothing.
type innerJoins struct {
	inputs []plan.Node
	conds  []plan.Expr
}

func isInnerJoin(node plan.Node) bool {
	join, ok := node.(*plan.Join)
	return ok && join.Kind == plan.InnerJoin && !join.Lateral && !plan.IsVolatile(join.On)
}

func (j *innerJoins) add(node plan.Node, split func(plan.Expr) []plan.Expr) {
	if !isInnerJoin(node) {
		j.inputs = append(j.inputs, node)
		return
	}
	join := node.(*plan.Join)
	j.add(join.Left, split)
	j.add(join.Right, split)
	j.conds = append(j.conds, split(join.On)...)
}

// take removes the conditions that need no input but these.
func (j *innerJoins) take(inputs ...plan.Node) []plan.Expr {
	others := plan.ColumnSet{}
	for _, input := range j.inputs {
		if !slices.Contains(inputs, input) {
			maps.Copy(others, plan.ColumnsOf(input))
		}
	}
	var taken []plan.Expr
	j.conds, taken = partition(j.conds, func(cond plan.Expr) bool { return touches(cond, others) })
	return taken
}

// join puts the tree together again, with no cross join that can be avoided.
func (j *innerJoins) join() plan.Node {
	for len(j.inputs) > 1 {
		left := j.inputs[0]
		joined := plan.ColumnsOf(left)
		next := 1 + max(0, slices.IndexFunc(j.inputs[1:], func(input plan.Node) bool {
			return linksSides(j.conds, joined, plan.ColumnsOf(input))
		}))
		right := j.inputs[next]
		j.inputs[0] = &plan.Join{Left: left, Right: right, On: plan.AllOf(j.take(left, right)...)}
		j.inputs = slices.Delete(j.inputs, next, next+1)
	}
	return filtered(j.inputs[0], j.conds)
}

// equality gives a condition as a comparison by which rows can be matched, or nil.
func equality(cond plan.Expr) *plan.Compare {
	if e, ok := cond.(*plan.Compare); ok && (e.Op == plan.Eq || e.Op == plan.NotDistinct) {
		return e
	}
	return nil
}

// linksSides reports whether some condition equates the two sets of columns.
func linksSides(conds []plan.Expr, a, b plan.ColumnSet) bool {
	return slices.ContainsFunc(conds, func(cond plan.Expr) bool {
		e := equality(cond)
		return e != nil && (within(e.Left, a) && within(e.Right, b) || within(e.Left, b) && within(e.Right, a))
	})
}

func (p *planner) pushIntoJoin(n *plan.Join, conds []plan.Expr) plan.Node {
	n = tightened(n, conds)
	if isInnerJoin(n) {
		return p.pushIntoInnerJoins(n, conds)
	}
	rightColumns, leftColumns := plan.ColumnsOf(n.Right), plan.ColumnsOf(n.Left)
	var toLeft, toRight []plan.Expr
	on := p.conditions(n.On)
	if n.Kind != plan.FullJoin {
		conds, toLeft = partition(conds, func(cond plan.Expr) bool { return touches(cond, rightColumns) })
		on, toRight = partition(on, func(cond plan.Expr) bool { return touches(cond, leftColumns) || plan.IsVolatile(cond) })
	}
	out := &plan.Join{Kind: n.Kind, Left: p.push(n.Left, toLeft), Right: p.push(n.Right, toRight), On: plan.AllOf(on...), Lateral: n.Lateral}
	if yieldsNothing(out) {
		return nothing(out)
	}
	if n.Kind != plan.FullJoin {
		out.Right = p.hintImplied(out.Right, slices.Concat(toLeft, on))
	}
	return p.filter(mapSubqueries(out, p.pushWhole), conds)
}

// tightened makes an outer join inner on each side whose padding the conditions reject.
func tightened(n *plan.Join, conds []plan.Expr) *plan.Join {
	rejects := func(side plan.Node) bool { return rejectsNulls(plan.AllOf(conds...), plan.ColumnsOf(side)) }
	out := *n
	if out.Kind == plan.FullJoin && rejects(out.Right) {
		out.Kind, out.Left, out.Right = plan.LeftJoin, out.Right, out.Left
	} else if out.Kind == plan.FullJoin && rejects(out.Left) {
		out.Kind = plan.LeftJoin
	}
	if out.Kind == plan.LeftJoin && rejects(out.Right) {
		out.Kind = plan.InnerJoin
	}
	return &out
}

func (p *planner) pushIntoInnerJoins(n *plan.Join, conds []plan.Expr) plan.Node {
	var j innerJoins
	j.add(n, p.conditions)
	j.conds = append(j.conds, conds...)
	known := j.conds
	unrelated := j.take()
	for i, input := range j.inputs {
		own := j.take(input)
		// A condition that an outer join beneath could not keep to itself may still reject its padding.
		if outer, ok := input.(*plan.Join); ok {
			input = tightened(outer, j.conds)
		}
		if j.inputs[i] = p.hintImplied(p.push(input, own), known); isEmpty(j.inputs[i]) {
			return nothing(n)
		}
	}
	if slices.ContainsFunc(unrelated, isConst) {
		return nothing(n)
	}
	var subqueries []plan.Expr
	subqueries, j.conds = partition(j.conds, plan.HasSubquery)
	return p.filter(j.join(), append(unrelated, subqueries...))
}
