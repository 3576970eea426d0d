package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// orderItem sorts by a target, whose expression changes as the plan is stacked.
type orderItem struct {
	target *column
	key    plan.SortKey
}

func (b *block) sortKeys() []plan.SortKey {
	return collect(b.order, func(item orderItem) plan.SortKey {
		item.key.Expr = item.target.expr
		return item.key
	})
}

// target resolves an item of ORDER BY, GROUP BY or DISTINCT ON: a result column's
// name or number, or an expression. What the select list lacks comes back hidden.
func (b *block) target(node *pg.Node) (*column, error) {
	found, err := b.namedTarget(node)
	if err != nil {
		return nil, err
	}
	if found != nil {
		found.expr, err = b.typed(found.expr)
		return found, err
	}
	e, err := b.value(node)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(b.targets, func(t *column) bool { return b.same(t.expr, e) }); i >= 0 {
		return b.targets[i], nil
	}
	return &column{name: b.resultName(node), expr: e, hidden: true}, nil
}

func (b *block) namedTarget(node *pg.Node) (found *column, _ error) {
	if constant := node.GetAConst(); constant != nil {
		if constant.GetIval() == nil {
			return nil, b.errorAt(constant.Location, pgerrcode.SyntaxError, "non-integer constant in %s", b.clause.name)
		}
		n := int(constant.GetIval().Ival)
		if n < 1 || n > len(b.targets) || b.targets[n-1].hidden {
			return nil, b.errorAt(constant.Location, pgerrcode.InvalidColumnReference, "%s position %d is not in select list", b.clause.name, n)
		}
		return b.targets[n-1], nil
	}
	ref := node.GetColumnRef()
	if len(ref.GetFields()) != 1 {
		return nil, nil
	}
	name := identifiers(ref.Fields)[0]
	if b.clause == inGroupBy {
		if input, err := b.columnAmong(b.visible.open, name, exactly, ref.Location); input != nil || err != nil {
			return nil, err
		}
	}
	for _, t := range b.targets {
		switch {
		case t.hidden || t.name != name:
		case found == nil:
			found = t
		case !b.same(found.expr, t.expr):
			return nil, b.errorAt(ref.Location, pgerrcode.AmbiguousColumn, `%s "%s" is ambiguous`, b.clause.name, name)
		}
	}
	return found, nil
}

// keyTarget is target for a key that has to be computed with the select list.
func (b *block) keyTarget(node *pg.Node) (*column, error) {
	t, err := b.target(node)
	if err == nil && !slices.Contains(b.targets, t) {
		b.targets = append(b.targets, t)
	}
	return t, err
}

func (b *block) orderBy() error {
	b.clause = inOrderBy
	for _, node := range b.stmt.SortClause {
		t, err := b.keyTarget(node.GetSortBy().Node)
		if err != nil {
			return err
		}
		key, err := b.sortKey(t.expr, node.GetSortBy())
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(b.order, func(item orderItem) bool { return item.target == t }) {
			b.order = append(b.order, orderItem{t, key})
		}
	}
	return nil
}

// sortList binds the ORDER BY of an aggregate or a window, which takes expressions only.
func (s *scope) sortList(nodes []*pg.Node) ([]plan.SortKey, error) {
	if nodes == nil {
		return nil, nil
	}
	return each(nodes, func(node *pg.Node) (plan.SortKey, error) {
		e, err := s.value(node.GetSortBy().Node)
		if err != nil {
			return plan.SortKey{}, err
		}
		return s.sortKey(e, node.GetSortBy())
	})
}

func (b *binder) sortKey(e plan.Expr, by *pg.SortBy) (plan.SortKey, error) {
	key := plan.SortKey{Expr: e, Desc: by.SortbyDir == pg.SortByDir_SORTBY_DESC}
	if by.UseOp != nil {
		name, err := b.operatorName(by.UseOp, by.Location)
		if err == nil {
			_, err = b.operate(name, e, e, by.Location)
		}
		switch {
		case err != nil:
			return key, err
		case name == "~<~" || name == "~>~" || name == "*<" || name == "*>":
			return key, b.unsupported(by.Location, "ORDER BY USING %s", name)
		case name != "<" && name != ">":
			return key, b.errorAt(by.Location, pgerrcode.WrongObjectType, "operator %s is not a valid ordering operator", name)
		}
		key.Desc = name == ">"
	}
	if !ordered(e.Type()) {
		return key, b.errorAt(start(by.Node), pgerrcode.UndefinedFunction, "could not identify an ordering operator for type %s", typeNameOf(e)).
			WithHint("Use an explicit ordering operator or modify the query.")
	}
	key.NullsFirst = by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Desc && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return key, nil
}

// lacking reports whether values of t are, or hold, values of one of the types.
func lacking(t types.Type, oids ...types.OID) bool {
	if t.Row != nil {
		return slices.ContainsFunc(t.Row.Fields, func(f types.Field) bool { return lacking(f.Type, oids...) })
	}
	return slices.Contains(oids, t.OID) || slices.Contains(oids, t.OID.Elem())
}

func ordered(t types.Type) bool { return !lacking(t, types.JSON, types.Void, types.Xid, types.ACLItem) }

func (b *binder) checkEquality(exprs ...plan.Expr) error {
	for _, e := range exprs {
		if lacking(e.Type(), types.JSON, types.Void) {
			return b.errorAt(b.locate(e), pgerrcode.UndefinedFunction, "could not identify an equality operator for type %s", typeNameOf(e))
		}
	}
	return nil
}

func (b *block) bindDistinct() (err error) {
	nodes := b.stmt.DistinctClause
	if nodes == nil {
		return nil
	}
	if nodes[0].Node != nil {
		return b.bindDistinctOn(nodes)
	}
	b.distinct = true
	for _, t := range b.targets {
		if t.hidden {
			return b.errorAt(b.locate(t.expr), pgerrcode.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		if t.expr, err = b.typed(t.expr); err != nil {
			return err
		}
	}
	return b.checkEquality(exprsOf(b.targets)...)
}

func (b *block) bindDistinctOn(nodes []*pg.Node) (err error) {
	b.clause = inDistinctOn
	if b.distinctOn, err = each(nodes, b.keyTarget); err != nil {
		return err
	}
	// The keys must all come before anything else in ORDER BY.
	other := slices.IndexFunc(b.order, func(item orderItem) bool { return !slices.Contains(b.distinctOn, item.target) })
	for i, t := range b.distinctOn {
		if other >= 0 && !slices.ContainsFunc(b.order[:other], func(item orderItem) bool { return item.target == t }) {
			return b.errorAt(start(nodes[i]), pgerrcode.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
	return b.checkEquality(exprsOf(b.distinctOn)...)
}

// keepRanked keeps the rows that a ranking function puts first, in the order of ORDER BY.
func (b *block) keepRanked(sig string, partition []plan.Expr, last plan.Expr) plan.Node {
	f := pgdef.FuncBySig(sig)
	call := plan.WindowCall{
		Call:      plan.AggregateCall{Column: b.newColumn(f.Name, bigint), Func: f},
		Partition: partition, Order: b.sortKeys(), Frame: plan.DefaultFrame,
	}
	return &plan.Filter{
		Input: &plan.Window{Input: b.node, Calls: []plan.WindowCall{call}},
		Cond:  &plan.Compare{Op: plan.Le, Left: call.Call.Column, Right: last},
	}
}

// limit binds LIMIT and OFFSET, for the caller to stack.
func (b *block) limit(withTies bool) (_ *plan.Limit, err error) {
	limit := &plan.Limit{}
	if limit.Offset, err = b.rowCount(b.stmt.LimitOffset, "OFFSET"); err != nil {
		return nil, err
	}
	if limit.Count, err = b.rowCount(b.stmt.LimitCount, "LIMIT"); err != nil {
		return nil, err
	}
	if withTies {
		return limit, b.keepTies(limit)
	}
	if limit.Count == nil && limit.Offset == nil {
		return nil, nil
	}
	return limit, nil
}

// keepTies turns a count into a filter on rank. A count below one stays with the
// Limit, which then returns no row or raises its error.
func (b *block) keepTies(limit *plan.Limit) error {
	count, zero := limit.Count, &plan.Const{T: bigint, Value: int64(0)}
	if count == nil {
		return types.Errorf(pgerrcode.InvalidRowCountInLimitClause, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
	}
	last := count
	if limit.Offset != nil {
		offset := &plan.Coalesce{Args: []plan.Expr{limit.Offset, zero}, T: bigint}
		last = &plan.Call{Func: pgdef.FuncBySig("+(int8,int8)"), Args: []plan.Expr{count, offset}, T: bigint}
	}
	if plan.HasSubquery(last) || plan.IsVolatile(last) {
		return types.Unsupported("WITH TIES with a subquery or a volatile function as its count or offset")
	}
	b.node = b.keepRanked("rank()", nil, last)
	none := plan.When{Cond: &plan.Compare{Op: plan.Le, Left: count, Right: zero}, Then: count}
	limit.Count = &plan.Case{Whens: []plan.When{none}, Else: plan.Null(bigint), T: bigint}
	return nil
}

func (s *scope) rowCount(node *pg.Node, construct string) (plan.Expr, error) {
	if node == nil {
		return nil, nil
	}
	defer s.enter(clause{name: construct})()
	e, err := s.typedArgument(node, types.Int8, construct)
	if err != nil || isNullConst(e) {
		return nil, err
	}
	return e, s.checkNoColumns(e, node, construct)
}

func (s *scope) checkNoColumns(e plan.Expr, node *pg.Node, construct string) error {
	if s.findOwn(fromRelation, e) != nil {
		return s.errorAt(start(node), pgerrcode.InvalidColumnReference, "argument of %s must not contain variables", construct)
	}
	return nil
}
