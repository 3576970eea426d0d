package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Write is a bound INSERT, UPDATE or DELETE.
type Write struct {
	Table *plan.Table
	// Query yields the values of Columns, which are indexes into Table.Columns, in their types.
	Query   *plan.Query
	Columns []int
	// Defaults are the columns that an UPDATE sets to DEFAULT.
	Defaults []int
	// Runs is set if a column of VALUES is DEFAULT in only some rows. Query has NULL there.
	Runs     []Run
	Conflict *fdw.Conflict
}

// Run is consecutive rows of VALUES that leave the same columns to their defaults.
type Run struct {
	Rows  int64
	Given []int // indexes into Write.Columns
}

// BindInsert binds an INSERT.
func BindInsert(ctx Context, stmt *pg.InsertStmt) (*Write, error) {
	s := newScope(ctx)
	table, _, err := s.tableOf(stmt.Relation)
	switch {
	case err != nil:
		return nil, err
	case stmt.ReturningList != nil:
		return nil, types.Unsupported("INSERT with RETURNING")
	case stmt.Override != pg.OverridingKind_OVERRIDING_NOT_SET:
		return nil, types.Unsupported("INSERT with OVERRIDING")
	}
	in := &insertion{Write{Table: table}, stmt}
	if err := in.listColumns(s.binder); err != nil {
		return nil, err
	}
	q, err := s.with(stmt.WithClause, in.bindRows)
	if err == nil && stmt.OnConflictClause != nil {
		in.Conflict, err = s.child().conflict(stmt.OnConflictClause, table, stmt.Relation.Alias)
	}
	if err != nil {
		return nil, err
	}
	in.Query, err = s.finish(q)
	return &in.Write, err
}

type insertion struct {
	Write
	stmt *pg.InsertStmt
}

func (in *insertion) listColumns(b *binder) error {
	for i, c := range in.Table.Columns {
		if in.stmt.Cols == nil && !c.Hidden {
			in.Columns = append(in.Columns, i)
		}
	}
	for _, node := range in.stmt.Cols {
		target := node.GetResTarget()
		switch index, err := b.targetColumn(in.Table, target.Name, target.Location); {
		case err != nil:
			return err
		case target.Indirection != nil:
			return b.unsupported(target.Location, "INSERT into a part of a column")
		case slices.Contains(in.Columns, index):
			return b.errorAt(target.Location, pgerrcode.DuplicateColumn, `column "%s" specified more than once`, target.Name)
		default:
			in.Columns = append(in.Columns, index)
		}
	}
	return nil
}

// targetColumn finds a column that a statement writes.
func (b *binder) targetColumn(table *plan.Table, name string, at int32) (int, error) {
	for match := range b.matchersAt(at, 0) {
		matches := func(c plan.TableColumn) bool { return match(c.Name, name) }
		if i := slices.IndexFunc(table.Columns, matches); i >= 0 {
			if slices.ContainsFunc(table.Columns[i+1:], matches) {
				return 0, b.errorAt(at, pgerrcode.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
			}
			return i, nil
		}
	}
	return 0, b.errorAt(at, pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, table.Name)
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
	byDefault := &literal{null: true}
	written, err := s.valueRows(lists, func(node *pg.Node) ([]*column, error) {
		if node.GetSetToDefault() != nil {
			return []*column{{expr: byDefault}}, nil
		}
		return s.listItem(node)
	})
	if err != nil {
		return nil, err
	}
	rows, err := each(written, func(row []plan.Expr) ([]plan.Expr, error) { return in.assign(s.binder, row) })
	if err != nil {
		return nil, err
	}
	for _, row := range written {
		in.addToRuns(row, byDefault)
	}
	if len(in.Runs) == 1 {
		given := in.Runs[0].Given
		in.Runs, in.Columns = nil, pick(in.Columns, given)
		rows = collect(rows, func(row []plan.Expr) []plan.Expr { return pick(row, given) })
	}
	columns, outputs := s.renewed(in.named(rows[0]))
	return &query{&plan.Values{Columns: outputs, Rows: rows}, columns}, nil
}

func (in *insertion) addToRuns(row []plan.Expr, byDefault plan.Expr) {
	var given []int
	for i, e := range row {
		if e != byDefault {
			given = append(given, i)
		}
	}
	if len(in.Runs) == 0 || !slices.Equal(in.Runs[len(in.Runs)-1].Given, given) {
		in.Runs = append(in.Runs, Run{Given: given})
	}
	in.Runs[len(in.Runs)-1].Rows++
}

func pick[T any](all []T, indexes []int) []T {
	return collect(indexes, func(i int) T { return all[i] })
}

func (w *Write) named(row []plan.Expr) []*column {
	columns := make([]*column, len(row))
	for i, e := range row {
		columns[i] = &column{name: w.Table.Columns[w.Columns[i]].Name, expr: e}
	}
	return columns
}

// assign converts a row of values. The columns beyond its end are left to their defaults.
func (in *insertion) assign(b *binder, values []plan.Expr) (_ []plan.Expr, err error) {
	if len(values) > len(in.Columns) {
		return nil, b.errorAt(b.locate(values[len(in.Columns)]), pgerrcode.SyntaxError, "INSERT has more expressions than target columns")
	}
	if len(values) < len(in.stmt.Cols) {
		return nil, b.errorAt(start(in.stmt.Cols[len(values)]), pgerrcode.SyntaxError, "INSERT has more target columns than expressions")
	}
	in.Columns = in.Columns[:len(values)]
	row := make([]plan.Expr, len(values))
	for i, e := range values {
		if row[i], err = b.assigned(e, in.Table.Columns[in.Columns[i]]); err != nil {
			return nil, err
		}
	}
	return row, nil
}

func (b *binder) assigned(e plan.Expr, to plan.TableColumn) (plan.Expr, error) {
	if !assignable(e, to.Type.OID) {
		return nil, b.errorAt(b.locate(e), pgerrcode.DatatypeMismatch, `column "%s" is of type %s but expression is of type %s`,
			to.Name, typeName(to.Type.OID), typeNameOf(e)).WithHint(rewriteHint)
	}
	converted, err := b.convert(e, to.Type)
	if err != nil {
		return nil, err
	}
	return cast(converted, to.Type, false), nil
}

// Into makes the INSERT of a query's rows into the first columns of a new table. The source chose
// their types, so any cast may be needed.
func Into(table *plan.Table, rows *plan.Query) *Write {
	w, project := &Write{Table: table, Query: new(*rows)}, &plan.Project{Input: rows.Root}
	w.Query.Root, w.Query.Results = project, nil
	outputs := rows.Root.Output()
	for i, c := range table.Columns {
		if c.Hidden || len(w.Columns) == len(outputs) {
			continue
		}
		value := plan.Expr(outputs[len(w.Columns)])
		if !canCast(value.Type().OID, c.Type.OID, pgdef.Explicit) {
			value = cast(value, text, false)
		}
		project.Items = append(project.Items, plan.Item{Column: w.Query.NewColumn(c.Name, c.Type), Expr: cast(value, c.Type, false)})
		w.Columns, w.Query.Results = append(w.Columns, i), append(w.Query.Results, plan.Result{Name: c.Name, Type: c.Type})
	}
	return w
}
