package sqlfront

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// PostgreSQL's limits.
const (
	maxGroupingSets = 4096
	maxCubeElements = 12
)

// grouping is a GROUP BY clause. It rewrites expressions over FROM into
// expressions over the groups, and keeps the first error.
type grouping struct {
	*block
	groups   []plan.Item
	sets     [][]int
	ofTarget map[*column]int
	err      error
}

func (b *block) groupBy() (*grouping, error) {
	b.clause = inGroupBy
	g := &grouping{block: b, sets: [][]int{{}}, ofTarget: map[*column]int{}}
	for _, node := range b.stmt.GroupClause {
		sets, err := g.setsOf(node)
		if err != nil {
			return nil, err
		}
		if len(g.sets)*len(sets) > maxGroupingSets {
			return nil, b.errorAt(start(node), pgerrcode.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
		}
		g.sets = crossSets(g.sets, sets)
	}
	if b.stmt.GroupDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	return g, nil
}

func crossSets(left, right [][]int) (product [][]int) {
	for _, l := range left {
		for _, r := range right {
			set := append(append([]int{}, l...), r...)
			slices.Sort(set)
			product = append(product, slices.Compact(set))
		}
	}
	return product
}

func (g *grouping) setsOf(node *pg.Node) ([][]int, error) {
	set := node.GetGroupingSet()
	if set == nil {
		members, err := g.members(node)
		return [][]int{members}, err
	}
	if set.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		lists, err := each(set.Content, g.setsOf)
		return slices.Concat(lists...), err
	}
	if set.Kind == pg.GroupingSetKind_GROUPING_SET_CUBE && len(set.Content) > maxCubeElements {
		return nil, g.errorAt(set.Location, pgerrcode.TooManyColumns, "CUBE is limited to %d elements", maxCubeElements)
	}
	if len(set.Content) >= maxGroupingSets {
		return nil, tooComplex("A query may have %d grouping sets.", maxGroupingSets)
	}
	elements, err := each(set.Content, g.members)
	sets := [][]int{{}}
	for i, element := range elements {
		if set.Kind == pg.GroupingSetKind_GROUPING_SET_CUBE {
			sets = crossSets(sets, [][]int{element, {}})
		} else {
			sets = slices.Insert(sets, 0, slices.Concat(elements[:i+1]...))
		}
	}
	return sets, err
}

// members binds one expression, or a list of them in brackets, to indexes of groups.
func (g *grouping) members(node *pg.Node) ([]int, error) {
	if row := node.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		lists, err := each(row.Args, g.members)
		return slices.Concat(lists...), err
	}
	t, err := g.target(node)
	if err != nil {
		return nil, err
	}
	if src := g.findOwn(fromAggregate, t.expr); src != nil {
		return nil, g.errorAt(src.at, pgerrcode.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	if src := g.findOwn(fromWindow, t.expr); src != nil {
		return nil, g.errorAt(src.at, pgerrcode.WindowingError, "window functions are not allowed in GROUP BY")
	}
	// In grouping sets, two result columns that compute the same can be NULL apart.
	i, ok := g.ofTarget[t]
	if !ok {
		if i = g.indexOf(t.expr); i < 0 || !t.hidden && g.hasSets() {
			i, g.groups = len(g.groups), append(g.groups, g.compute(&column{name: t.name, expr: t.expr}))
		}
		g.ofTarget[t] = i
	}
	if len(g.groups) > maxColumns {
		return nil, types.Errorf(pgerrcode.TooManyColumns, "target lists can have at most %d entries", maxColumns)
	}
	return []int{i}, g.checkEquality(t.expr)
}

func (g *grouping) hasSets() bool {
	return slices.ContainsFunc(g.stmt.GroupClause, func(node *pg.Node) bool { return node.GetGroupingSet() != nil })
}

// indexOf finds the group that computes e. A constant is a group only where
// GROUP BY named it, or ROLLUP (1) would turn every other 1 into NULL.
func (g *grouping) indexOf(e plan.Expr) int {
	_, constant := e.(*plan.Const)
	return slices.IndexFunc(g.groups, func(item plan.Item) bool { return item.Expr == e || !constant && g.same(item.Expr, e) })
}

// aggregate stacks the Aggregate, and moves everything after it onto its output.
func (b *block) aggregate(g *grouping) error {
	if b.readsRecursion && len(b.aggregates) > 0 {
		return b.errorAt(b.sources[b.aggregates[0].Column.ID].at, pgerrcode.InvalidRecursion,
			"aggregate functions are not allowed in a recursive query's recursive term")
	}
	node := &plan.Aggregate{Groups: g.groups, Calls: b.aggregates}
	for i, call := range node.Calls {
		if call.Func == plan.Grouping {
			node.Calls[i].Args = collect(call.Args, g.groupingArgument)
		}
	}
	node.Input = b.place(b.node, plan.Exprs(node)...)
	for _, t := range b.targets {
		rewritten := g.rewrite(t.expr)
		if i, ok := g.ofTarget[t]; ok {
			rewritten = g.groups[i].Column
		}
		b.derive(rewritten, t.expr)
		t.expr = rewritten
	}
	if b.having != nil {
		b.having = g.rewrite(b.having)
	}
	for i, call := range node.Calls {
		if b.sources[call.Column.ID].orderedSet {
			node.Calls[i].Args = collect(call.Args, g.rewrite)
		}
	}
	b.windows = plan.MapExprs(&plan.Window{Calls: b.windows}, g.rewrite).(*plan.Window).Calls
	for _, src := range b.hoisted {
		if !src.placed {
			src.item.Expr = g.rewrite(src.item.Expr)
		}
	}
	node.Groups, b.node = g.groups, node
	switch {
	case len(g.sets) == 1:
	case len(g.groups) == 0:
		// Every set is (), and gives the same row.
		b.node = &plan.Join{Left: node, Right: &plan.Values{Rows: make([][]plan.Expr, len(g.sets))}, On: plan.True}
	default:
		node.Sets = g.sets
	}
	return g.err
}

func (g *grouping) groupingArgument(e plan.Expr) plan.Expr {
	i := slices.IndexFunc(g.groups, func(item plan.Item) bool { return g.same(item.Expr, e) })
	if i < 0 {
		g.err = cmp.Or(g.err, error(g.errorAt(g.locate(e), pgerrcode.GroupingError,
			"arguments to GROUPING must be grouping expressions of the associated query level")))
		return e
	}
	return g.groups[i].Column
}

func (g *grouping) rewrite(e plan.Expr) plan.Expr {
	if i := g.indexOf(e); i >= 0 {
		return g.groups[i].Column
	}
	if c, ok := e.(*plan.Column); ok {
		return g.ungrouped(c, `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`)
	}
	e = plan.MapArgs(e, g.rewrite)
	if sub, ok := e.(*plan.Subquery); ok {
		sub.Plan = plan.ReplaceInNode(sub.Plan, g.rewriteInSubquery)
	}
	return e
}

// rewriteInSubquery accepts grouped columns only, and no grouped expressions.
func (g *grouping) rewriteInSubquery(e plan.Expr) plan.Expr {
	c, ok := e.(*plan.Column)
	if !ok {
		return nil
	}
	if src := g.sources[c.ID]; src == nil || src.scope != g.scope {
		return c
	}
	if i := g.indexOf(c); i >= 0 {
		return g.groups[i].Column
	}
	return g.ungrouped(c, `subquery uses ungrouped column "%s" from outer query`)
}

// ungrouped accepts a column that has one value in each group, and else records the error.
func (g *grouping) ungrouped(c *plan.Column, message string) plan.Expr {
	src := g.sources[c.ID]
	if src == nil || src.scope != g.scope || src.kind != fromRelation && !src.placed {
		return c
	}
	name := c.Name
	if src.kind == fromRelation {
		name = fmt.Sprintf("%s.%s", cmp.Or(src.relation.name, "unnamed_subquery"), src.column.name)
	}
	if src.kind == fromRelation && g.keyIsGrouped(src.relation) {
		for i, set := range g.sets {
			g.sets[i] = append(set, len(g.groups))
		}
		g.groups = append(g.groups, g.compute(&column{name: c.Name, expr: c}))
		return g.groups[len(g.groups)-1].Column
	}
	if g.err == nil {
		at := nowhere
		if i := slices.IndexFunc(g.references, func(r reference) bool { return r.expr == c }); i >= 0 {
			at = g.references[i].at
		}
		g.err = g.errorAt(at, pgerrcode.GroupingError, message, name)
	}
	return c
}

// keyIsGrouped reports whether every grouping set holds a table's primary key.
func (g *grouping) keyIsGrouped(r *relation) bool {
	if r.table == nil || len(r.table.PrimaryKey) == 0 {
		return false
	}
	for _, index := range r.table.PrimaryKey {
		at := slices.IndexFunc(r.columns, func(c *column) bool { return c.number == r.table.Columns[index].Number })
		if at < 0 {
			return false
		}
		group := g.indexOf(r.columns[at].expr)
		if slices.ContainsFunc(g.sets, func(set []int) bool { return !slices.Contains(set, group) }) {
			return false
		}
	}
	return true
}
