package session

import (
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/copyfmt"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/sqlfront"
	"github.com/pgweave/pgweave/wire"
)

// COPY FROM stores a batch once it has this many rows or bytes.
const (
	copyBatchRows  = 2048
	copyBatchBytes = 1 << 20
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
		options[i] = copyfmt.Option{Name: option.Defname, Value: optionValue(option), Columns: names(option.Arg.GetList().GetItems()), Bare: option.Arg == nil}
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
	table, err := x.findTemporary("COPY FROM", stmt.Relation)
	if err != nil {
		return 0, err
	}
	targets, err := copiedColumns(table, stmt.Attlist)
	if err != nil {
		return 0, err
	}
	columns := make([]wire.Column, len(targets))
	for i, target := range targets {
		columns[i] = wire.Column{Name: table.Columns[target].Name, Type: table.Columns[target].Type}
	}
	format, err := copyFormat(stmt, table, columns)
	if err != nil {
		return 0, err
	}
	data, err := x.conn.StartCopyIn(len(columns), format.Binary)
	if err != nil {
		return 0, err
	}
	return x.drain(&copiedRows{format.NewReader(data, x.env), table, targets}, x.inserter(table))
}

// copiedRows gathers the client's rows into batches of all the table's columns.
type copiedRows struct {
	reader  *copyfmt.Reader
	table   *plan.Table
	targets []int
}

func (c *copiedRows) Next() (arrow.RecordBatch, error) {
	var rows [][]types.Value
	for start := c.reader.Bytes; len(rows) < copyBatchRows && c.reader.Bytes-start < copyBatchBytes; {
		values, err := c.reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, wire.ClientError(err).WithHint("The error is in row %d of the data.", c.reader.Line)
		}
		row := make([]types.Value, len(c.table.Columns))
		for i, target := range c.targets {
			row[target] = values[i]
		}
		rows = append(rows, row)
	}
	if rows == nil {
		return nil, io.EOF
	}
	return types.BatchOf(temp.ColumnTypes(c.table), rows)
}

func (c *copiedRows) Close() {}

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
