package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// fewValues is the most that go as parameters of one statement. More go by COPY.
const fewValues = 400

// target is a table that a statement writes.
type target struct {
	*shape
	table  *plan.Table
	name   relational.Name
	server string
}

func (t *tx) target(ctx context.Context, env *types.Env, table *plan.Table) (target, *dialect, error) {
	name := relational.NameOf(table, t.schema)
	shape, err := t.shape(ctx, name)
	if err != nil {
		return target{}, nil, err
	}
	return target{shape, table, name, t.name}, &dialect{database: shape.database, ctx: ctx, env: env, server: t.server}, nil
}

// remote finds some of the table's columns at the server.
func (t target) remote(indexes ...int) ([]columnRow, error) {
	columns := make([]columnRow, len(indexes))
	for i, index := range indexes {
		declared := t.table.Columns[index]
		var ok bool
		if columns[i], ok = t.columns[relational.ColumnName(declared)]; !ok {
			return nil, relational.MissingColumn(t.server, t.name, relational.ColumnName(declared))
		}
		if !isPortable(declared.Type.OID) {
			return nil, types.Unsupported("writing a PostgreSQL column as %s", declared.Type)
		}
	}
	return columns, nil
}

// stored converts a value for assignment to the column. As in reading, another type goes through text.
func (c columnRow) stored(sql string, from types.Type) string {
	if types.OID(c.OID) == from.OID {
		return sql
	}
	return sql + "::text::" + c.TypeName
}

func (c columnRow) quoted() string { return pgdef.QuoteIdent(c.Name) }

// Insert implements fdw.Tx.
func (t *tx) Insert(ctx context.Context, env *types.Env, rows fdw.Rows) (int64, error) {
	into, d, err := t.target(ctx, env, rows.Table)
	if err != nil {
		return 0, err
	}
	return t.insert(d, into, rows, "")
}

// MaySkipRows implements fdw.RowFilter.
func (t *tx) MaySkipRows(ctx context.Context, table *plan.Table) bool {
	into, _, err := t.target(ctx, nil, table)
	return err != nil || into.rewritten || into.triggered
}

func (t *tx) insert(d *dialect, into target, rows fdw.Rows, onConflict string) (int64, error) {
	columns, err := into.remote(rows.Columns...)
	if err != nil {
		return 0, err
	}
	declared, names := relational.ColumnTypes(rows), ""
	if len(columns) > 0 {
		names = " (" + relational.Join(columns, columnRow.quoted) + ")"
	}
	few, many, err := relational.Few(rows, fewValues/(len(columns)+1))
	if err != nil || few == nil && many == nil {
		return 0, err
	}
	// COPY ignores rules, and would overwrite an identity.
	if many != nil && onConflict == "" && names != "" && !into.rewritten && !slices.ContainsFunc(columns, func(c columnRow) bool { return c.AlwaysIdentity }) {
		if same, err := t.hasTypes(d.ctx, into.name, columns, declared); err != nil {
			return 0, err
		} else if same {
			return t.copy(d.ctx, qualified(into.name)+names, declared, many)
		}
	}
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = column.stored(stagedColumn(i), declared[i])
	}
	return t.withRows(d, declared, few, many, func(from string) string {
		return fmt.Sprintf("INSERT INTO %s AS %s%s SELECT %s FROM %s%s", qualified(into.name), existing, names, strings.Join(values, ", "), from, onConflict)
	})
}

// hasTypes asks the server, since COPY would take the bytes of one type for another's. The lock
// that parsing takes keeps the answer true.
func (t *tx) hasTypes(ctx context.Context, name relational.Name, columns []columnRow, declared []types.Type) (bool, error) {
	described, err := t.conn.Prepare(ctx, "", "SELECT "+relational.Join(columns, columnRow.quoted)+" FROM "+qualified(name), nil)
	if err != nil {
		return false, t.failure(ctx, err)
	}
	for i, field := range described.Fields {
		if types.OID(field.DataTypeOID) != declared[i].OID {
			return false, nil
		}
	}
	return true, nil
}

func stagedColumn(i int) string { return "v.c" + strconv.Itoa(i) }

// withRows runs one statement over rows, which are a list of VALUES or else a temporary table.
func (t *tx) withRows(d *dialect, columns []types.Type, few [][]types.Value, many fdw.Reader, statement func(from string) string) (int64, error) {
	var names, definitions []string
	for i, column := range columns {
		names, definitions = append(names, "c"+strconv.Itoa(i)), append(definitions, "c"+strconv.Itoa(i)+" "+column.Bare().String())
	}
	if many == nil {
		list := relational.Join(few, func(row []types.Value) string { return "(" + d.parameters(columns, row) + ")" })
		if names == nil {
			return t.run(d.ctx, d, statement(fmt.Sprintf("pg_catalog.generate_series(1, %d)", len(few))))
		}
		return t.run(d.ctx, d, statement("(VALUES "+list+") v ("+strings.Join(names, ", ")+")"))
	}
	t.staged++
	table := "pg_temp.pgweave_rows" + strconv.Itoa(t.staged)
	if err := t.exec(d.ctx, "CREATE TABLE "+table+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return 0, err
	}
	if _, err := t.copy(d.ctx, table, columns, many); err != nil {
		return 0, err
	}
	count, err := t.run(d.ctx, d, statement(table+" v"))
	if err != nil {
		return 0, err
	}
	return count, t.exec(d.ctx, "DROP TABLE "+table)
}

// parameters makes a parameter of each value.
func (d *dialect) parameters(columns []types.Type, values []types.Value) string {
	list := make([]string, len(values))
	for i, value := range values {
		if value == nil {
			list[i] = "NULL::" + columns[i].Bare().String()
			continue
		}
		d.params = append(d.params, param{columns[i].OID, types.FormatText(pinnedEnv, columns[i], value)})
		list[i] = "$" + strconv.Itoa(len(d.params))
	}
	return strings.Join(list, ", ")
}

const copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"

func (t *tx) copy(ctx context.Context, into string, columns []types.Type, rows fdw.Reader) (int64, error) {
	data := &relational.Stream{Rows: rows, Pending: []byte(copyHeader), Encode: func(dst []byte, batch arrow.RecordBatch) ([]byte, error) {
		return appendTuples(dst, columns, batch), nil
	}}
	tag, err := t.conn.CopyFrom(ctx, data, "COPY "+into+" FROM STDIN (FORMAT binary)")
	if err != nil {
		err = t.failure(ctx, err)
	}
	return tag.RowsAffected(), cmp.Or(data.End(), err)
}

func appendTuples(dst []byte, columns []types.Type, batch arrow.RecordBatch) []byte {
	arrays, encoders := batch.Columns(), make([]func([]byte, int) []byte, len(columns))
	hasNulls := make([]bool, len(columns))
	for i, t := range columns {
		encoders[i], hasNulls[i] = types.NewEncoder(pinnedEnv, t, true, arrays[i]), arrays[i].NullN() > 0
	}
	for row := range int(batch.NumRows()) {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(columns)))
		for i, encode := range encoders {
			if dst = append(dst, 0xff, 0xff, 0xff, 0xff); hasNulls[i] && arrays[i].IsNull(row) {
				continue
			}
			start := len(dst)
			dst = encode(dst, row)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}
