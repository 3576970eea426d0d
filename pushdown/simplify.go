package pushdown

import (
	"math"
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// simplify rewrites one node whose inputs are simple already, and keeps its output.
// A part of the plan that can have no rows disappears, and so touches no source.
func (p *planner) simplify(node plan.Node) plan.Node {
	if yieldsNothing(node) {
		return nothing(node)
	}
	switch n := node.(type) {
	case *plan.Filter:
		if len(plan.Conjuncts(n.Cond)) == 0 {
			return n.Input
		}
	case *plan.Project:
		return p.simplifyProject(n)
	case *plan.Aggregate:
		return p.spellOutAverages(p.inlineInput(n, n.Input).(*plan.Aggregate), false)
	case *plan.Sort:
		return p.simplifySort(n)
	case *plan.Limit:
		return p.simplifyLimit(n)
	case *plan.Join:
		if n.Lateral && !plan.NodeContains(n.Right, isIn(plan.ColumnsOf(n.Left))) {
			return &plan.Join{Kind: n.Kind, Left: n.Left, Right: n.Right, On: n.On}
		}
	}
	return node
}

func nothing(like plan.Node) plan.Node { return &plan.Values{Columns: like.Output()} }

func isEmpty(node plan.Node) bool {
	values, ok := node.(*plan.Values)
	return ok && len(values.Rows) == 0
}

func neverTrue(cond plan.Expr) bool {
	return slices.ContainsFunc(plan.Conjuncts(cond), isConst)
}

func yieldsNothing(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Filter:
		return isEmpty(n.Input) || neverTrue(n.Cond)
	case *plan.Project, *plan.Sort, *plan.Window, *plan.Expand:
		return isEmpty(plan.Inputs(n)[0])
	case *plan.Aggregate:
		return isEmpty(n.Input) && len(n.Groups) > 0 && n.Sets == nil
	case *plan.Limit:
		count, _, known := limitOf(n)
		return known && (count == 0 || isEmpty(n.Input))
	case *plan.Join:
		needsMatch := n.Kind == plan.InnerJoin || n.Kind == plan.SemiJoin
		return isEmpty(n.Left) && n.Kind != plan.FullJoin || needsMatch && (isEmpty(n.Right) || neverTrue(n.On))
	}
	return false
}

// limitOf gives a LIMIT's numbers, if they are valid constants.
func limitOf(n *plan.Limit) (count, offset int64, known bool) {
	number := func(e plan.Expr, absent int64) int64 {
		if e == nil || isNull(e) {
			return absent
		}
		if c, ok := e.(*plan.Const); ok {
			return c.Value.(int64)
		}
		return -1
	}
	count, offset = number(n.Count, math.MaxInt64), number(n.Offset, 0)
	return count, offset, count >= 0 && offset >= 0
}

func (p *planner) simplifyProject(n *plan.Project) plan.Node {
	n = p.inlineInput(n, n.Input).(*plan.Project)
	row, ok := n.Input.(*plan.Values)
	if !ok || len(row.Rows) != 1 {
		return n
	}
	if _, constant := plan.Constants(row.Rows[0]); !constant {
		return n
	}
	known := map[plan.ColumnID]plan.Expr{}
	for i, c := range row.Columns {
		known[c.ID] = row.Rows[0][i]
	}
	exprs := mapSlice(plan.Exprs(n), func(e plan.Expr) plan.Expr { return p.inline(e, known) })
	if _, constant := plan.Constants(exprs); !constant {
		return n
	}
	return &plan.Values{Columns: n.Output(), Rows: [][]plan.Expr{exprs}}
}

// inline replaces columns by their definitions, and folds what that made constant.
func (p *planner) inline(e plan.Expr, definitions map[plan.ColumnID]plan.Expr) plan.Expr {
	constant := false
	e = plan.Replace(e, func(e plan.Expr) plan.Expr {
		c, ok := e.(*plan.Column)
		if !ok {
			return nil
		}
		constant = constant || isConst(definitions[c.ID])
		return definitions[c.ID]
	})
	if constant {
		return p.fold(e)
	}
	return e
}

// inlineInput merges a projection into the node that consumes it, unless that
// would compute something twice.
func (p *planner) inlineInput(node, input plan.Node) plan.Node {
	project, ok := input.(*plan.Project)
	if !ok || !inlinable(project, plan.Exprs(node)) {
		return node
	}
	exprs := definitions(project.Items)
	return plan.MapExprs(withInput(node, project.Input), func(e plan.Expr) plan.Expr { return p.inline(e, exprs) })
}

// repeatedTerms bounds all the copies of one expression, so that stacked projections
// cannot double the plan at each level.
const repeatedTerms = 48

func inlinable(project *plan.Project, into []plan.Expr) bool {
	for _, item := range project.Items {
		if _, plain := item.Expr.(*plan.Column); plain {
			continue
		}
		if !movable(item.Expr) {
			return false
		}
		terms, uses := count(item.Expr, func(plan.Expr) bool { return true }), 0
		for _, e := range into {
			uses += count(e, isIn(plan.ColumnSet{item.Column.ID: true}))
		}
		if uses > 1 && terms > 1 && uses*terms > repeatedTerms {
			return false
		}
	}
	return true
}

func count(e plan.Expr, test func(plan.Expr) bool) (n int) {
	plan.Contains(e, func(e plan.Expr) bool {
		if test(e) {
			n++
		}
		return false
	})
	return n
}

func (p *planner) simplifySort(n *plan.Sort) plan.Node {
	keys := slices.DeleteFunc(slices.Clone(n.Keys), func(k plan.SortKey) bool { return isConst(k.Expr) })
	if len(keys) == 0 {
		return n.Input
	}
	return &plan.Sort{Input: n.Input, Keys: keys}
}

// simplifyLimit moves a LIMIT, with its sort, towards the tables.
func (p *planner) simplifyLimit(n *plan.Limit) plan.Node {
	count, offset, known := limitOf(n)
	if !known || n.Barrier {
		return n
	}
	if count == math.MaxInt64 && offset == 0 {
		return n.Input
	}
	top := topN{input: n.Input, count: count, offset: offset}
	if sort, ok := n.Input.(*plan.Sort); ok {
		top.input, top.keys = sort.Input, sort.Keys
	}
	return p.lower(top)
}

// topN is a LIMIT, and the sort beneath it if it has keys.
type topN struct {
	input         plan.Node
	keys          []plan.SortKey
	count, offset int64
}

func (t topN) node() plan.Node {
	limit := &plan.Limit{Input: t.input}
	if len(t.keys) > 0 {
		limit.Input = &plan.Sort{Input: t.input, Keys: t.keys}
	}
	if t.count != math.MaxInt64 {
		limit.Count = &plan.Const{T: types.Int8.Type(), Value: t.count}
	}
	if t.offset != 0 {
		limit.Offset = &plan.Const{T: types.Int8.Type(), Value: t.offset}
	}
	return limit
}

// over gives t on another input, if its keys are plain columns there.
func (t topN) over(input plan.Node, renamed map[plan.ColumnID]plan.Expr) (topN, bool) {
	t.input, t.keys = input, mapSlice(t.keys, func(k plan.SortKey) plan.SortKey {
		k.Expr = plan.Substitute(k.Expr, renamed)
		return k
	})
	return t, plan.AllColumnsOf(plan.KeyExprs(t.keys), input)
}

// overKeysOf computes only the sort keys beneath t, and the rest of a projection above it.
func (t topN) overKeysOf(n *plan.Project) plan.Node {
	keys := usedItems(n.Items, plan.AllOf(plan.KeyExprs(t.keys)...))
	t.input = &plan.Project{Input: n.Input, Items: append(plan.PassThrough(n.Input.Output()), keys...)}
	renamed := map[plan.ColumnID]plan.Expr{}
	items := slices.Clone(n.Items)
	for i, item := range items {
		if slices.Contains(keys, item) {
			items[i].Expr = item.Column
		}
		renamed[item.Column.ID] = items[i].Expr
	}
	t, _ = t.over(t.input, renamed)
	return &plan.Project{Input: t.node(), Items: items}
}

// lower puts a top-N beneath a projection, which a source may be unable to compute.
// Each arm of a UNION ALL, and the left side of a left join, gets a copy: no row
// that they have beyond it can be among the first.
func (p *planner) lower(t topN) plan.Node {
	first := func(side plan.Node, renamed map[plan.ColumnID]plan.Expr) plan.Node {
		copied, ok := t.over(side, renamed)
		if !ok || t.count > math.MaxInt32 || t.offset > math.MaxInt32 {
			return side
		}
		copied.count, copied.offset = t.count+t.offset, 0
		return p.lower(copied)
	}
	switch n := t.input.(type) {
	case *plan.Project:
		if !movable(plan.AllOf(plan.Exprs(n)...)) {
			break
		}
		if lower, ok := t.over(n.Input, definitions(n.Items)); ok {
			return &plan.Project{Input: p.lower(lower), Items: n.Items}
		}
		return t.overKeysOf(n)
	case *plan.SetOp:
		if n.Kind == plan.Union && n.All {
			t.input = plan.MapInputs(n, func(arm plan.Node) plan.Node { return first(arm, armColumns(n, arm)) })
		}
	case *plan.Join:
		if n.Kind == plan.LeftJoin {
			t.input = &plan.Join{Kind: n.Kind, Left: first(n.Left, nil), Right: n.Right, On: n.On, Lateral: n.Lateral}
		}
	}
	return t.node()
}

// armColumns maps a set operation's columns to those of one of its inputs.
func armColumns(n *plan.SetOp, arm plan.Node) map[plan.ColumnID]plan.Expr {
	columns := map[plan.ColumnID]plan.Expr{}
	for i, c := range arm.Output() {
		columns[n.Columns[i].ID] = c
	}
	return columns
}
