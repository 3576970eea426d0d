package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// statementBytes keeps an INSERT below the least max_allowed_packet that is common.
	statementBytes = 512 << 10
	// fewRows is the most that are not worth LOAD DATA and the check of its warnings.
	fewRows = 100
)

// target is a table that a statement writes.
type target struct {
	*shape
	table  *plan.Table
	name   relational.Name
	server string
}

// target refuses a write that could be left half done.
func (t *tx) target(ctx context.Context, table *plan.Table) (target, error) {
	name := t.nameOf(table)
	shape, err := t.shape(ctx, name)
	if err != nil {
		return target{}, err
	}
	if !shape.transactional {
		reason := fmt.Sprintf("Table %s has the engine %s, which has no transactions.", name, shape.engine)
		if shape.engine == "" {
			reason = fmt.Sprintf("The view %s may stand on tables without transactions.", name)
		}
		if t.options.Block {
			return target{}, fdw.NoRollback(t.name, reason)
		} else if !t.options.Partial {
			return target{}, fdw.NotAtomic(t.name, reason)
		}
	}
	t.changed = t.changed || name == relational.NameOf(table, t.schema)
	return target{shape, table, name, t.name}, t.checkUnmixed(t.changed && t.defines())
}

func (t target) fields(indexes ...int) ([]field, error) {
	fields := make([]field, len(indexes))
	for i, index := range indexes {
		declared := t.table.Columns[index]
		remote, ok := t.declaredColumn(declared)
		if !ok {
			return nil, relational.MissingColumn(t.server, t.name, relational.ColumnName(declared))
		}
		fields[i] = field{remote, declared.Type, t.flavor}
	}
	return fields, nil
}

// Insert implements fdw.Tx.
func (t *tx) Insert(ctx context.Context, _ *types.Env, rows fdw.Rows) (int64, error) {
	into, err := t.target(ctx, rows.Table)
	if err != nil {
		return 0, err
	}
	fields, err := into.fields(rows.Columns...)
	if err != nil {
		return 0, err
	}
	return t.store(ctx, into.name, into.transactional, fields, rows.Reader)
}

// store uses LOAD DATA where it can. That forgives bad rows, so what it did must be undoable.
func (t *tx) store(ctx context.Context, name relational.Name, undoable bool, fields []field, rows fdw.Reader) (count int64, _ error) {
	rows, few, err := relational.Peek(rows, fewRows)
	if err != nil {
		return 0, err
	}
	if !few && undoable && len(fields) > 0 && t.writing.Value().loadsData {
		return t.loadData(ctx, name, fields, rows)
	}
	head := insertInto(name, fields)
	sql, waiting := []byte(head), false
	flush := func() error {
		stored, err := t.exec(ctx, string(sql[:len(sql)-1]))
		count, sql, waiting = count+stored, sql[:len(head)], false
		return err
	}
	for batch, err := range relational.Batches(rows) {
		if err != nil {
			return 0, err
		}
		w := newRowWriter(fields, batch)
		for row := range int(batch.NumRows()) {
			if sql, err = w.tuple(sql, row); err != nil {
				return 0, err
			}
			if sql, waiting = append(sql, ','), true; len(sql) > statementBytes {
				if err := flush(); err != nil {
					return 0, err
				}
			}
		}
	}
	if waiting {
		err = flush()
	}
	return count, err
}

func insertInto(name relational.Name, fields []field) string {
	return "INSERT INTO " + qualified(name) + " (" + relational.Join(fields, field.quoted) + ") VALUES "
}

func (t *tx) loadData(ctx context.Context, name relational.Name, fields []field, rows fdw.Reader) (int64, error) {
	data := &relational.Stream{Rows: rows, Encode: func(dst []byte, batch arrow.RecordBatch) (_ []byte, err error) {
		w := newRowWriter(fields, batch)
		for row := 0; row < int(batch.NumRows()) && err == nil; row++ {
			dst, err = w.line(dst, row)
		}
		return dst, err
	}}
	// Any server may ask the driver for any handler, so the name is a secret. A failure of the
	// rows must look like their end, or the driver would drop the connection and its savepoints.
	handler := rand.Text()
	mysql.RegisterReaderHandler(handler, func() io.Reader { return untilFailure{data} })
	defer mysql.DeregisterReaderHandler(handler)
	var columns, conversions []string
	for i, f := range fields {
		if before, after := f.conversion(); before == "" {
			columns = append(columns, f.quoted())
		} else {
			variable := "@pgweave" + strconv.Itoa(i)
			columns, conversions = append(columns, variable), append(conversions, f.quoted()+" = "+before+variable+after)
		}
	}
	sql := fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4 (%s)", handler, qualified(name), strings.Join(columns, ", "))
	if conversions != nil {
		sql += " SET " + strings.Join(conversions, ", ")
	}
	count, err := t.exec(ctx, sql)
	if err := cmp.Or(data.End(), err); err != nil {
		return 0, err
	}
	warnings, err := t.collect(ctx, "SHOW WARNINGS LIMIT 1")
	if len(warnings) > 0 {
		number, _ := strconv.ParseUint(warnings[0]["code"], 10, 16)
		return 0, t.failure(ctx, &mysql.MySQLError{Number: uint16(number), Message: warnings[0]["message"]})
	}
	if err == nil && count != data.Count {
		err = types.Errorf(pgerrcode.FDWError, "server %q stored %d of %d rows", t.name, count, data.Count)
	}
	return count, err
}

type untilFailure struct{ io.Reader }

func (r untilFailure) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}
