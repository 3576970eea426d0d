package session

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/copyfmt"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/sqlfront"
	"github.com/pgweave/pgweave/wire"
)

func (x *execution) copy(stmt *pg_query.CopyStmt) (tag string, err error) {
	if stmt.Filename != "" || stmt.IsProgram {
		return "", types.Unsupported("COPY with a file or a program on the server").
			WithHint(`Use STDOUT or STDIN, or psql's \copy.`)
	}
	transfer := x.copyOut
	if stmt.IsFrom {
		transfer = x.copyIn
	}
	rows, err := transfer(stmt)
	return countedTag("COPY", rows), err
}

// copyFormat reads the options of a COPY of some columns of a table.
func copyFormat(stmt *pg_query.CopyStmt, table *plan.Table, columns []wire.Column) (*copyfmt.Format, error) {
	options := make([]copyfmt.Option, len(stmt.Options))
	for i, node := range stmt.Options {
		option := node.GetDefElem()
		options[i] = copyfmt.Option{Name: option.Defname, Value: ddl.OptionText(option), Columns: names(option.Arg.GetList().GetItems()), Bare: option.Arg == nil}
		if _, err := distinctColumns(table, options[i].Columns); err != nil {
			return nil, err
		}
	}
	return copyfmt.NewFormat(options, columns, stmt.IsFrom)
}

// copiedResult binds the query of COPY (SELECT ...), and describes its result as a table.
func (x *execution) copiedResult(stmt *pg_query.CopyStmt) (*plan.Table, *plan.Query, error) {
	if selected := stmt.Query.GetSelectStmt(); selected == nil || intoClause(selected) != nil {
		return nil, nil, types.Unsupported("COPY of a statement other than a plain SELECT")
	}
	bound, err := sqlfront.BindSelect(x.binder(), stmt.Query)
	if err != nil {
		return nil, nil, err
	}
	table := &plan.Table{Name: "query"}
	for _, column := range bound.Results {
		table.Columns = append(table.Columns, plan.TableColumn{Name: column.Name})
	}
	return table, bound, nil
}

func (x *execution) copiedQuery(stmt *pg_query.CopyStmt) (*plan.Table, *plan.Query, error) {
	if stmt.Query != nil {
		return x.copiedResult(stmt)
	}
	table, err := x.findTable(stmt.Relation)
	if err != nil {
		return nil, nil, err
	}
	columns, err := copiedColumns(table, stmt.Attlist)
	if err != nil {
		return nil, nil, err
	}
	selected := &pg_query.SelectStmt{
		FromClause: []*pg_query.Node{{Node: &pg_query.Node_RangeVar{RangeVar: stmt.Relation}}},
		Op:         pg_query.SetOperation_SETOP_NONE, LimitOption: pg_query.LimitOption_LIMIT_OPTION_DEFAULT,
	}
	for _, i := range columns {
		column := pg_query.MakeColumnRefNode([]*pg_query.Node{pg_query.MakeStrNode(table.Columns[i].Name)}, -1)
		selected.TargetList = append(selected.TargetList, pg_query.MakeResTargetNodeWithVal(column, -1))
	}
	bound, err := sqlfront.BindSelect(x.binder(), &pg_query.Node{Node: &pg_query.Node_SelectStmt{SelectStmt: selected}})
	return table, bound, err
}

func copiedColumns(table *plan.Table, list []*pg_query.Node) (columns []int, err error) {
	if len(list) > 0 {
		return distinctColumns(table, names(list))
	}
	for i, column := range table.Columns {
		if !column.Hidden {
			columns = append(columns, i)
		}
	}
	return columns, nil
}

func (x *execution) copyOut(stmt *pg_query.CopyStmt) (int64, error) {
	table, bound, err := x.copiedQuery(stmt)
	if err != nil {
		return 0, err
	}
	format, err := copyFormat(stmt, table, describe(bound))
	if err != nil {
		return 0, err
	}
	reader, err := x.open(bound)
	if err != nil {
		return 0, err
	}
	writer := format.NewWriter(x.conn, x.env)
	rows, err := x.drain(reader, func(batch arrow.RecordBatch) error {
		rowsSent.Add(float64(batch.NumRows()))
		return writer.Write(batch)
	})
	if err == nil {
		writer.Finish()
	}
	return rows, err
}

func (x *execution) copyIn(stmt *pg_query.CopyStmt) (int64, error) {
	if stmt.WhereClause != nil {
		return 0, types.Unsupported("COPY FROM with WHERE")
	}
	table, err := x.findTable(stmt.Relation)
	if err != nil {
		return 0, err
	}
	targets, err := copiedColumns(table, stmt.Attlist)
	if err != nil {
		return 0, err
	}
	columns, notNull := make([]wire.Column, len(targets)), make([]bool, len(targets))
	for i, target := range targets {
		column := table.Columns[target]
		columns[i], notNull[i] = wire.Column{Name: column.Name, Type: column.Type}, column.NotNull
	}
	format, err := copyFormat(stmt, table, columns)
	if err != nil {
		return 0, err
	}
	load, err := x.loader("COPY FROM", &sqlfront.Write{Table: table, Columns: targets})
	if err != nil {
		return 0, err
	}
	data, err := x.conn.StartCopyIn(len(columns), format.Binary)
	if err != nil {
		return 0, err
	}
	defer x.showProgress(table, "PIPE")()
	reader, progress := format.NewReader(data, x.env, table.Name, notNull), x.progress.Load()
	return load(fdw.Rows{Table: table, Columns: targets, Reader: readerFunc(func() (arrow.RecordBatch, error) {
		batch, err := reader.Next()
		progress.bytes.Store(reader.Bytes)
		progress.skipped.Store(reader.Skipped)
		return batch, err
	})})
}

func names(list []*pg_query.Node) []string {
	all := make([]string, len(list))
	for i, node := range list {
		all[i] = node.GetString_().GetSval()
	}
	return all
}

func findColumn(table *plan.Table, name string) (int, error) {
	i := slices.IndexFunc(table.Columns, func(c plan.TableColumn) bool { return c.Name == name })
	if i < 0 {
		return 0, types.Errorf(pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, table.Name)
	}
	return i, nil
}

func distinctColumns(table *plan.Table, list []string) (columns []int, err error) {
	for _, name := range list {
		i, err := findColumn(table, name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(columns, i) {
			return nil, repeatedColumn(name)
		}
		columns = append(columns, i)
	}
	return columns, nil
}

func repeatedColumn(name string) error {
	return types.Errorf(pgerrcode.DuplicateColumn, `column "%s" specified more than once`, name)
}
