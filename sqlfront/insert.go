package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// BindInsert binds an INSERT. The query yields every column of the table, in its
// type. Columns have no defaults, so one that is left out is NULL.
func BindInsert(ctx Context, stmt *pg.InsertStmt) (*plan.Table, *plan.Query, error) {
	s := newScope(ctx)
	table, _, err := s.tableOf(stmt.Relation)
	switch {
	case err != nil:
		return nil, nil, err
	case stmt.OnConflictClause != nil:
		return nil, nil, types.Unsupported("INSERT with ON CONFLICT")
	case stmt.ReturningList != nil:
		return nil, nil, types.Unsupported("INSERT with RETURNING")
	}
	into := &insertion{stmt: stmt, table: table}
	if err := into.listColumns(s.binder); err != nil {
		return nil, nil, err
	}
	q, err := s.with(stmt.WithClause, into.bindRows)
	if err != nil {
		return nil, nil, err
	}
	bound, err := s.finish(q)
	return table, bound, err
}

type insertion struct {
	stmt    *pg.InsertStmt
	table   *plan.Table
	columns []int // the indexes that the values are for
}

func (in *insertion) listColumns(b *binder) error {
	for i, c := range in.table.Columns {
		if in.stmt.Cols == nil && !c.Hidden {
			in.columns = append(in.columns, i)
		}
	}
	for _, node := range in.stmt.Cols {
		target, index := node.GetResTarget(), -1
		for match := range b.matchersAt(target.Location, 0) {
			for i, c := range in.table.Columns {
				if !match(c.Name, target.Name) {
					continue
				}
				if index >= 0 {
					return b.errorAt(target.Location, pgerrcode.AmbiguousColumn, `column reference "%s" is ambiguous`, target.Name)
				}
				index = i
			}
			if index >= 0 {
				break
			}
		}
		switch {
		case index < 0:
			return b.errorAt(target.Location, pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, target.Name, in.table.Name)
		case target.Indirection != nil:
			return b.unsupported(target.Location, "INSERT into a part of a column")
		case slices.Contains(in.columns, index):
			return b.errorAt(target.Location, pgerrcode.DuplicateColumn, `column "%s" specified more than once`, target.Name)
		}
		in.columns = append(in.columns, index)
	}
	return nil
}

func (in *insertion) bindRows(s *scope) (*query, error) {
	source := in.stmt.SelectStmt.GetSelectStmt()
	if source.GetValuesLists() != nil && !sortsOrLimits(source) && source.WithClause == nil && source.LockingClause == nil {
		return in.bindValues(s.child(), source.ValuesLists)
	}
	q := &query{node: plan.OneRow()}
	if source != nil {
		var err error
		if q, err = s.query(source, literalsWait); err != nil {
			return nil, err
		}
	}
	row, err := in.assign(s.binder, exprsOf(q.columns))
	if err != nil {
		return nil, err
	}
	return s.project(q.node, in.named(row)), nil
}

// bindValues converts each value straight to its column's type, not to a type common to the rows.
func (in *insertion) bindValues(s *scope, lists []*pg.Node) (*query, error) {
	rows, err := s.valueRows(lists, func(node *pg.Node) ([]*column, error) {
		if node.GetSetToDefault() != nil {
			return []*column{{expr: &literal{null: true}}}, nil
		}
		return s.listItem(node)
	})
	if err != nil {
		return nil, err
	}
	if rows, err = each(rows, func(row []plan.Expr) ([]plan.Expr, error) { return in.assign(s.binder, row) }); err != nil {
		return nil, err
	}
	columns, outputs := s.renewed(in.named(rows[0]))
	return &query{&plan.Values{Columns: outputs, Rows: rows}, columns}, nil
}

func (in *insertion) named(row []plan.Expr) []*column {
	columns := make([]*column, len(row))
	for i, e := range row {
		columns[i] = &column{name: in.table.Columns[i].Name, expr: e}
	}
	return columns
}

// assign spreads values over a whole row of the table.
func (in *insertion) assign(b *binder, values []plan.Expr) ([]plan.Expr, error) {
	if len(values) > len(in.columns) {
		return nil, b.errorAt(b.locate(values[len(in.columns)]), pgerrcode.SyntaxError, "INSERT has more expressions than target columns")
	}
	if len(values) < len(in.stmt.Cols) {
		return nil, b.errorAt(start(in.stmt.Cols[len(values)]), pgerrcode.SyntaxError, "INSERT has more target columns than expressions")
	}
	row := collect(in.table.Columns, func(c plan.TableColumn) plan.Expr { return plan.Null(c.Type) })
	for i, e := range values {
		c := in.table.Columns[in.columns[i]]
		if !assignable(e, c.Type.OID) {
			return nil, b.errorAt(b.locate(e), pgerrcode.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`,
				c.Name, typeName(c.Type.OID), typeNameOf(e)).WithHint(rewriteHint)
		}
		converted, err := b.convert(e, c.Type)
		if err != nil {
			return nil, err
		}
		row[in.columns[i]] = cast(converted, c.Type, false)
	}
	return row, nil
}
