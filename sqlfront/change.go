package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var (
	inSet      = clause{name: "UPDATE", hoisting: true}
	inConflict = clause{name: "ON CONFLICT"}
)

// change is an UPDATE, or a DELETE if it has no set.
type change struct {
	Write
	relation             *pg.RangeVar
	with                 *pg.WithClause
	from, set, returning []*pg.Node
	where                *pg.Node
	key                  []int
}

// BindChange binds an UPDATE or a DELETE. Its query is the new values, projected from the
// WHERE over the target's scan, which is the left side of a join if there are other tables.
func BindChange(ctx Context, node *pg.Node) (*Write, error) { return BindEdit(ctx, node, nil, nil) }

// BindEdit is BindChange for a table as fdw.Editor identified it. The query yields each
// row once, with the old values of the key ahead of the new values.
func BindEdit(ctx Context, node *pg.Node, identified *plan.Table, key []int) (*Write, error) {
	c := &change{Write: Write{Table: identified}, key: key}
	if u := node.GetUpdateStmt(); u != nil {
		c.relation, c.with, c.from, c.where, c.returning, c.set = u.Relation, u.WithClause, u.FromClause, u.WhereClause, u.ReturningList, u.TargetList
	} else {
		d := node.GetDeleteStmt()
		c.relation, c.with, c.from, c.where, c.returning = d.Relation, d.WithClause, d.UsingClause, d.WhereClause, d.ReturningList
	}
	switch {
	case c.returning != nil:
		return nil, types.Unsupported("UPDATE or DELETE with RETURNING")
	case !c.relation.Inh:
		return nil, types.Unsupported("UPDATE or DELETE with ONLY")
	}
	s := newScope(ctx)
	q, err := s.with(c.with, c.bind)
	if err != nil {
		return nil, err
	}
	c.Query, err = s.finish(q)
	return &c.Write, err
}

func (c *change) bind(s *scope) (*query, error) {
	b := &block{scope: s.child(), stmt: &pg.SelectStmt{WhereClause: c.where}}
	table, _, err := b.tableOf(c.relation)
	if err != nil {
		return nil, err
	}
	target, err := b.written(table, c.relation.Alias)
	if err != nil {
		return nil, err
	}
	values := c.identify(b.binder, target.node.(*plan.Scan))
	if err := c.bindRows(b, target); err != nil {
		return nil, err
	}
	if c.from != nil && c.key != nil {
		b.node = b.keepRanked("row_number()", values, &plan.Const{T: bigint, Value: int64(1)})
	}
	b.clause = inSet
	set, err := b.assignments(table, c.set)
	if err != nil {
		return nil, err
	}
	for _, each := range set {
		if each.Expr == nil {
			c.Defaults = append(c.Defaults, each.Column)
		} else {
			c.Columns, values = append(c.Columns, each.Column), append(values, each.Expr)
		}
	}
	return b.project(b.placeAll(b.node), c.named(values)), nil
}

// identify makes the target's scan read the identified table, and gives its key.
func (c *change) identify(b *binder, scan *plan.Scan) []plan.Expr {
	if c.Table == nil {
		c.Table = scan.Table
	}
	scan.Table, c.Columns = c.Table, slices.Clone(c.key)
	for i := len(scan.Fields); i < len(c.Table.Columns); i++ {
		scan.Fields = append(scan.Fields, plan.ScanField{Column: b.newColumn(c.Table.Columns[i].Name, c.Table.Columns[i].Type), Index: i})
	}
	return plan.Columns(pick(scan.Output(), c.key))
}

func (c *change) bindRows(b *block, target *fromItem) error {
	b.node = target.node
	if c.from != nil {
		others, err := b.from(c.from)
		if err != nil {
			return err
		}
		if err := checkNames(target.names, b.visible); err != nil {
			return err
		}
		b.node = &plan.Join{Left: target.node, Right: others, On: plan.True}
	}
	b.visible = target.names.with(b.visible)
	return b.where()
}

// written binds the table that a statement changes, as a scan.
func (s *scope) written(table *plan.Table, alias *pg.Alias) (*fromItem, error) {
	if table.Materialized {
		return nil, types.Errorf(pgerrcode.WrongObjectType, `cannot change materialized view "%s"`, table.Name)
	}
	if table.View != nil {
		return nil, types.Unsupported(`writing to the view "%s"`, table.Name)
	}
	q, err := s.readTable(table)
	if err != nil {
		return nil, err
	}
	s.reads[len(s.reads)-1].Target = true
	return s.newItem(q.node, &relation{name: table.Name, schema: table.Schema, table: table, columns: q.columns}, alias)
}

func (s *scope) assignments(table *plan.Table, list []*pg.Node) (set []fdw.Assignment, _ error) {
	for _, node := range list {
		target := node.GetResTarget()
		index, err := s.targetColumn(table, target.Name, target.Location)
		switch {
		case err != nil:
			return nil, err
		case target.Indirection != nil:
			return nil, s.unsupported(target.Location, "UPDATE of a part of a column")
		case slices.ContainsFunc(set, func(a fdw.Assignment) bool { return a.Column == index }):
			return nil, types.Errorf(pgerrcode.SyntaxError, `multiple assignments to same column "%s"`, target.Name)
		}
		value, err := s.newValue(target, table.Columns[index])
		if err != nil {
			return nil, err
		}
		set = append(set, fdw.Assignment{Column: index, Expr: value})
	}
	return set, nil
}

// newValue gives nil for DEFAULT.
func (s *scope) newValue(target *pg.ResTarget, to plan.TableColumn) (plan.Expr, error) {
	value := target.Val
	if several := value.GetMultiAssignRef(); several != nil {
		row := several.Source.GetRowExpr()
		if row == nil {
			return nil, s.unsupported(target.Location, "SET of several columns from anything but a list of values")
		}
		if len(row.Args) != int(several.Ncolumns) {
			return nil, s.errorAt(row.Location, pgerrcode.SyntaxError, "number of columns does not match number of values")
		}
		value = row.Args[several.Colno-1]
	}
	if value.GetSetToDefault() != nil {
		return nil, nil
	}
	e, err := s.expr(value)
	if err != nil {
		return nil, err
	}
	return s.assigned(e, to)
}

func (s *scope) conflict(on *pg.OnConflictClause, table *plan.Table, alias *pg.Alias) (*fdw.Conflict, error) {
	existing, err := s.written(table, alias)
	if err != nil {
		return nil, err
	}
	c := &fdw.Conflict{Constraint: on.Infer.GetConname(), Existing: existing.node.Output()}
	if c.Columns, err = s.conflictColumns(on.Infer, table); err != nil {
		return nil, err
	}
	// A conflict shows what the key holds, so it counts as read.
	if exprsOf(pick(existing.columns, c.Columns)); c.Constraint != "" {
		exprsOf(pick(existing.columns, table.PrimaryKey))
	}
	excluded, err := s.written(table, &pg.Alias{Aliasname: "excluded"})
	if err != nil {
		return nil, err
	}
	if c.Excluded = excluded.node.Output(); on.Action == pg.OnConflictAction_ONCONFLICT_NOTHING {
		return c, nil
	}
	if on.Infer == nil {
		return nil, s.errorAt(on.Location, pgerrcode.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			WithHint("For example, ON CONFLICT (column_name).")
	}
	s.visible, s.clause = existing.names.with(excluded.names), inConflict
	if c.Set, err = s.assignments(table, on.TargetList); err == nil && on.WhereClause != nil {
		c.Where, err = s.condition(on.WhereClause, "WHERE")
	}
	hasSubquery := func(a fdw.Assignment) bool { return a.Expr != nil && plan.HasSubquery(a.Expr) }
	if err == nil && (slices.ContainsFunc(c.Set, hasSubquery) || c.Where != nil && plan.HasSubquery(c.Where)) {
		err = s.unsupported(on.Location, "a subquery in ON CONFLICT")
	}
	return c, err
}

func (s *scope) conflictColumns(infer *pg.InferClause, table *plan.Table) ([]int, error) {
	return each(infer.GetIndexElems(), func(node *pg.Node) (int, error) {
		element := node.GetIndexElem()
		if element.Expr != nil || element.Collation != nil || element.Opclass != nil || infer.WhereClause != nil {
			return 0, s.unsupported(infer.Location, "an expression, collation, operator class or predicate in the key of ON CONFLICT")
		}
		return s.targetColumn(table, element.Name, infer.Location)
	})
}
