package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// maxColumns is PostgreSQL's limit on a select list and on a row.
const maxColumns = 1664

// literals tells what becomes of a query's columns that are untyped literals or parameters.
type literals bool

const (
	literalsAreText literals = false
	literalsWait    literals = true // for a set operation or an INSERT to give them a type
)

// subquery binds a query within s.
func (s *scope) subquery(node *pg.Node) (*query, error) {
	if node.GetSelectStmt() == nil {
		return nil, s.unsupportedSyntax(node)
	}
	return s.query(node.GetSelectStmt(), literalsAreText)
}

func (s *scope) query(stmt *pg.SelectStmt, untyped literals) (*query, error) {
	if err := s.checkClauses(stmt); err != nil {
		return nil, err
	}
	return s.with(stmt.WithClause, func(s *scope) (*query, error) {
		b := &block{scope: s.child(), stmt: stmt, untyped: untyped}
		if stmt.Op == pg.SetOperation_SETOP_NONE && stmt.ValuesLists == nil {
			return b.bindSelect()
		}
		bind := b.values
		if stmt.ValuesLists == nil {
			bind = b.setOperation
		}
		q, err := bind(stmt)
		if err != nil || !sortsOrLimits(stmt) {
			return q, err
		}
		return b.bindOrdered(q)
	})
}

func sortsOrLimits(stmt *pg.SelectStmt) bool {
	return stmt.SortClause != nil || stmt.LimitCount != nil || stmt.LimitOffset != nil
}

func (b *binder) checkClauses(stmt *pg.SelectStmt) error {
	if stmt.LockingClause != nil {
		return types.Unsupported("row locking with FOR UPDATE or FOR SHARE")
	}
	if stmt.IntoClause != nil && stmt != b.into {
		return b.errorAt(stmt.IntoClause.Rel.Location, pgerrcode.SyntaxError, "SELECT ... INTO is not allowed here")
	}
	return nil
}

// block is one SELECT on its way to a plan. Its clauses are first bound over the
// columns of FROM, and then stacked on node in the order of their evaluation.
type block struct {
	*scope
	stmt    *pg.SelectStmt
	untyped literals
	node    plan.Node

	targets    []*column // the select list, then hidden columns to sort by
	having     plan.Expr
	order      []orderItem
	distinct   bool
	distinctOn []*column
}

func (b *block) bindSelect() (_ *query, err error) {
	if b.node, err = b.from(b.stmt.FromClause); err != nil {
		return nil, err
	}
	var groups *grouping
	for _, bind := range []func() error{b.nameWindows, b.selectList, b.where, b.bindHaving, b.orderBy} {
		if err := bind(); err != nil {
			return nil, err
		}
	}
	if groups, err = b.groupBy(); err != nil {
		return nil, err
	}
	if err := b.bindDistinct(); err != nil {
		return nil, err
	}
	if err := b.checkNamedWindows(); err != nil {
		return nil, err
	}
	if err := b.typeTargets(); err != nil {
		return nil, err
	}
	if b.stmt.GroupClause != nil || b.having != nil || b.aggregates != nil {
		if err := b.aggregate(groups); err != nil {
			return nil, err
		}
	}
	if b.having != nil {
		b.node = &plan.Filter{Input: b.place(b.node, b.having), Cond: b.having}
	}
	if b.windows != nil {
		window := &plan.Window{Calls: b.windows}
		window.Input = b.place(b.node, plan.Exprs(window)...)
		b.node = window
	}
	return b.output()
}

// bindOrdered applies ORDER BY and LIMIT to VALUES or a set operation.
func (b *block) bindOrdered(q *query) (*query, error) {
	item, err := b.newItem(q.node, &relation{columns: q.columns}, nil)
	if err != nil {
		return nil, err
	}
	b.node, b.visible, b.targets = q.node, item.names, b.referAll(item.relations[0], nowhere)
	if err := b.orderBy(); err != nil {
		return nil, err
	}
	if len(b.targets) > len(q.columns) && b.stmt.ValuesLists == nil {
		return nil, b.errorAt(b.locate(b.targets[len(q.columns)].expr), pgerrcode.FeatureNotSupported,
			"invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
			WithDetail("Only result column names can be used, not expressions or functions.")
	}
	if b.aggregates != nil || b.windows != nil {
		return nil, types.Unsupported("an aggregate or window function in the ORDER BY of VALUES")
	}
	return b.output()
}

func (b *block) selectList() (err error) {
	b.clause = inSelect
	for _, node := range b.stmt.TargetList {
		target := node.GetResTarget()
		columns, err := b.listItem(target.Val)
		if err != nil {
			return err
		}
		if target.Name != "" && !isStar(target.Val.GetColumnRef().GetFields()) && !isStar(target.Val.GetAIndirection().GetIndirection()) {
			columns[0].name = target.Name
		}
		if b.targets = append(b.targets, columns...); len(b.targets) > maxColumns {
			return types.Errorf(pgerrcode.TooManyColumns, "target lists can have at most %d entries", maxColumns)
		}
	}
	for _, target := range b.targets {
		if c, ok := target.expr.(*plan.Column); ok && b.sources[c.ID].kind == fromRelation && b.syntax[c].GetCollateClause() == nil {
			target.table, target.number = b.sources[c.ID].column.table, b.sources[c.ID].column.number
		}
	}
	return nil
}

// listItem binds an entry of a select list or of a row, which a star makes several columns.
func (s *scope) listItem(node *pg.Node) ([]*column, error) {
	if columns, ok, err := s.expandStar(node); ok {
		return columns, err
	}
	e, err := s.expr(node)
	if err != nil {
		return nil, err
	}
	return []*column{{name: s.resultName(node), expr: e}}, nil
}

func (b *block) where() error {
	if b.stmt.WhereClause == nil {
		return nil
	}
	b.clause = inWhere
	cond, err := b.condition(b.stmt.WhereClause, "WHERE")
	if err == nil {
		b.node = &plan.Filter{Input: b.place(b.node, cond), Cond: cond}
	}
	return err
}

func (b *block) bindHaving() (err error) {
	if b.stmt.HavingClause != nil {
		b.clause = inHaving
		b.having, err = b.condition(b.stmt.HavingClause, "HAVING")
	}
	return err
}

func (b *block) typeTargets() (err error) {
	if b.untyped == literalsWait {
		return nil
	}
	for _, target := range b.targets {
		if target.expr, err = b.typed(target.expr); err != nil {
			return err
		}
	}
	return nil
}

// output stacks the select list, DISTINCT, ORDER BY and LIMIT.
func (b *block) output() (*query, error) {
	keys := slices.Concat(b.distinctOn, collect(b.order, func(item orderItem) *column { return item.target }))
	withTies := b.stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	// Sets that are no keys expand after the sort, so that each keeps its order.
	late := b.setCalls != nil && b.order != nil && !b.distinct && !withTies && b.findOwn(fromSetCall, exprsOf(keys)...) == nil
	var outputs []*plan.Column
	if late {
		b.node = b.place(b.node, exprsOf(keys)...)
		b.node = &plan.Project{Input: b.node, Items: append(plan.PassThrough(b.node.Output()), b.computeAll(keys)...)}
	} else {
		outputs = b.computeTargets()
	}
	if b.distinctOn != nil {
		b.node = b.keepRanked("row_number()", exprsOf(b.distinctOn), &plan.Const{T: bigint, Value: int64(1)})
	}
	limit, err := b.limit(withTies)
	if err != nil {
		return nil, err
	}
	if b.order != nil {
		b.node = &plan.Sort{Input: b.node, Keys: b.sortKeys()}
	}
	if late {
		outputs = b.computeTargets()
	}
	if limit != nil {
		limit.Input, b.node = b.node, limit
	}
	columns := shown(b.targets)
	if len(b.node.Output()) != len(columns) {
		b.node = &plan.Project{Input: b.node, Items: plan.PassThrough(outputs[:len(columns)])}
	}
	return &query{b.node, columns}, nil
}

func (b *block) computeTargets() []*plan.Column {
	input := b.placeAll(b.node)
	if items := b.computeAll(b.targets); b.distinct {
		b.node = &plan.Aggregate{Input: input, Groups: items}
	} else {
		b.node = &plan.Project{Input: input, Items: items}
	}
	return b.node.Output()
}

// computeAll computes each column once, however often it is listed.
func (b *binder) computeAll(columns []*column) (items []plan.Item) {
	for i, c := range columns {
		if !slices.Contains(columns[:i], c) {
			items = append(items, b.compute(c))
		}
	}
	return items
}
