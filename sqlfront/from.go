package sqlfront

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// fromItem is a bound item of FROM.
type fromItem struct {
	node      plan.Node
	names     namespace
	columns   []*column
	relations []*relation // all within it
}

// from binds a FROM clause and makes its names visible.
func (s *scope) from(nodes []*pg.Node) (plan.Node, error) {
	if len(nodes) == 0 {
		return plan.OneRow(), nil
	}
	if len(nodes) > maxDepth {
		return nil, tooComplex("FROM may list %d items.", maxDepth)
	}
	s.clause = inFrom
	all := &fromItem{}
	for _, node := range nodes {
		item, err := s.fromItem(node, all.names)
		if err != nil {
			return nil, err
		}
		if err := checkNames(all.names, item.names); err != nil {
			return nil, err
		}
		if all.node != nil {
			item.node = &plan.Join{Left: all.node, Right: item.node, On: plan.True, Lateral: s.lateralUse(item, all) != nil}
		}
		all = &fromItem{node: item.node, names: all.names.with(item.names), relations: append(all.relations, item.relations...)}
	}
	s.visible = all.names
	return all.node, nil
}

// fromItem binds one item. Only LATERAL items and functions see the names before it.
func (s *scope) fromItem(node *pg.Node, before namespace) (*fromItem, error) {
	s.visible = namespace{}
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		return s.namedItem(n.RangeVar)
	case *pg.Node_JoinExpr:
		return s.join(n.JoinExpr, before)
	case *pg.Node_RangeTableSample:
		return s.sample(n.RangeTableSample, before)
	case *pg.Node_RangeFunction:
		s.visible = before
		return s.functionItem(n.RangeFunction)
	case *pg.Node_RangeSubselect:
		if n.RangeSubselect.Lateral {
			s.visible = before
		}
		q, err := s.subquery(n.RangeSubselect.Subquery)
		if err != nil {
			return nil, err
		}
		return s.newItem(q.node, &relation{columns: q.columns}, n.RangeSubselect.Alias)
	}
	return nil, s.unsupportedSyntax(node)
}

func (s *scope) newItem(node plan.Node, r *relation, alias *pg.Alias) (*fromItem, error) {
	if alias != nil {
		r.name, r.schema = alias.Aliasname, ""
		if !rename(r.columns, alias.Colnames) {
			return nil, types.Errorf(pgerrcode.InvalidColumnReference, `table "%s" has %d columns available but %d columns specified`,
				r.name, len(shown(r.columns)), len(alias.Colnames))
		}
	}
	s.addRelation(r)
	item := &fromItem{node: node, names: namespace{open: []*relation{r}}, columns: r.columns, relations: []*relation{r}}
	if r.name != "" {
		item.names.named = item.names.open
	}
	return item, s.step(len(r.columns) + 1)
}

// rename gives the first columns new names, and reports false if there are too few.
func rename(columns []*column, aliases []*pg.Node) bool {
	names := identifiers(aliases)
	for i, c := range columns {
		if len(names) > 0 && !c.hidden {
			renamed := *c
			renamed.name, columns[i], names = names[0], &renamed, names[1:]
		}
	}
	return len(names) == 0
}

func checkNames(left, right namespace) error {
	for _, l := range left.named {
		for _, r := range right.named {
			if l.name == r.name && (l.schema == "" || r.schema == "" || l.schema == r.schema) {
				return types.Errorf(pgerrcode.DuplicateAlias, `table name "%s" specified more than once`, l.name)
			}
		}
	}
	return nil
}

// lateralUse finds a column of left that right reads.
func (b *binder) lateralUse(right, left *fromItem) (found *source) {
	plan.NodeContains(right.node, func(e plan.Expr) bool {
		if c, ok := e.(*plan.Column); ok && b.sources[c.ID] != nil && slices.Contains(left.relations, b.sources[c.ID].relation) {
			found = b.sources[c.ID]
		}
		return found != nil
	})
	return found
}

func (s *scope) join(j *pg.JoinExpr, before namespace) (*fromItem, error) {
	left, err := s.fromItem(j.Larg, before)
	if err != nil {
		return nil, err
	}
	right, err := s.fromItem(j.Rarg, before.with(left.names))
	if err != nil {
		return nil, err
	}
	if err := checkNames(left.names, right.names); err != nil {
		return nil, err
	}
	lateral := s.lateralUse(right, left)
	if lateral != nil && (j.Jointype == pg.JoinType_JOIN_RIGHT || j.Jointype == pg.JoinType_JOIN_FULL) {
		return nil, types.Errorf(pgerrcode.InvalidColumnReference, `invalid reference to FROM-clause entry for table "%s"`,
			lateral.relation.name).WithDetail("The combining JOIN type must be INNER or LEFT for a LATERAL reference.")
	}
	s.visible = left.names.with(right.names)
	merged, rest, on, err := s.mergeColumns(j, left.columns, right.columns)
	if err == nil && j.Quals != nil {
		leave := s.enter(inJoin)
		on, err = s.condition(j.Quals, "JOIN/ON")
		leave()
	}
	if err != nil {
		return nil, err
	}
	node := joinNode(j.Jointype, left, right)
	node.On, node.Lateral = on, lateral != nil
	item, err := s.newItem(node, &relation{columns: slices.Concat(merged, rest)}, j.Alias)
	if err != nil {
		return nil, err
	}
	item.relations = slices.Concat(left.relations, right.relations, item.relations)
	if j.Alias == nil {
		item.names.named = s.visible.named
	}
	if j.Alias == nil && j.JoinUsingAlias != nil {
		using := namespace{named: []*relation{{name: j.JoinUsingAlias.Aliasname, columns: merged}}}
		err = checkNames(item.names, using)
		item.names, item.relations = item.names.with(using), append(item.relations, using.named...)
	}
	return item, err
}

func joinNode(kind pg.JoinType, left, right *fromItem) *plan.Join {
	if kind == pg.JoinType_JOIN_RIGHT {
		left, right = right, left
	}
	node := &plan.Join{Left: left.node, Right: right.node}
	if kind != pg.JoinType_JOIN_INNER {
		node.Kind = plan.LeftJoin
		right.padAt(&node.Right)
	}
	if kind == pg.JoinType_JOIN_FULL {
		node.Kind = plan.FullJoin
		left.padAt(&node.Left)
	}
	return node
}

func (item *fromItem) padAt(side *plan.Node) {
	for _, r := range item.relations {
		if r.nullable == nil {
			r.nullable = side
		}
	}
}

// mergeColumns handles USING and NATURAL. It returns the merged columns, the other columns and the condition.
func (s *scope) mergeColumns(j *pg.JoinExpr, left, right []*column) (merged, rest []*column, _ plan.Expr, _ error) {
	names := identifiers(j.UsingClause)
	if j.IsNatural {
		for _, l := range shown(left) {
			if slices.ContainsFunc(right, func(r *column) bool { return !r.hidden && r.name == l.name }) {
				names = append(names, l.name)
			}
		}
	}
	rest = slices.Concat(left, right)
	var conds []plan.Expr
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, nil, nil, types.Errorf(pgerrcode.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		l, err := s.usingColumn(left, name, "left")
		if err != nil {
			return nil, nil, nil, err
		}
		r, err := s.usingColumn(right, name, "right")
		if err != nil {
			return nil, nil, nil, err
		}
		value, err := s.mergedValue(j.Jointype, l.read(), r.read())
		if err != nil {
			return nil, nil, nil, err
		}
		cond, err := s.operate("=", l.expr, r.expr, nowhere)
		if err != nil {
			return nil, nil, nil, err
		}
		merged, conds = append(merged, &column{name: l.name, expr: value}), append(conds, cond)
		rest = slices.DeleteFunc(rest, func(c *column) bool { return c == l || c == r })
	}
	return merged, rest, plan.AllOf(conds...), nil
}

func (b *binder) mergedValue(kind pg.JoinType, left, right plan.Expr) (plan.Expr, error) {
	both, t, err := b.unify("JOIN/USING", []plan.Expr{left, right})
	switch {
	case err != nil:
		return nil, err
	case kind == pg.JoinType_JOIN_FULL:
		return &plan.Coalesce{Args: both, T: t}, nil
	case kind == pg.JoinType_JOIN_RIGHT, kind == pg.JoinType_JOIN_INNER && left.Type() != t && right.Type() == t:
		return cast(both[1], t, false), nil
	}
	return cast(both[0], t, false), nil
}

func (b *binder) usingColumn(columns []*column, name, side string) (*column, error) {
	// Names in USING have no location, so one counts as quoted if it is anywhere in the text.
	for match := range matchers(func() bool { return !strings.Contains(b.Source, `"`+name+`"`) }) {
		c, err := b.columnAmong([]*relation{{columns: columns}}, name, match, nowhere)
		if err != nil {
			return nil, types.Errorf(pgerrcode.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name, side)
		}
		if c != nil {
			return c, nil
		}
	}
	return nil, types.Errorf(pgerrcode.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
}
