package session

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/sqlfront"
)

// loader stores rows and counts them. The caller closes their reader.
type loader func(fdw.Rows) (int64, error)

func (x *execution) insert() (tag string, err error) {
	rows, err := x.insertRows(x.statement.bound.write)
	return countedTag("INSERT 0", rows), err
}

func (x *execution) insertRows(insert *sqlfront.Write) (int64, error) {
	batched := x.tx.writes.batchFor(insert)
	if batched == nil {
		if err := x.sendBatch(); err != nil {
			return 0, err
		}
	}
	load, err := x.loader("INSERT", insert)
	if err != nil {
		return 0, err
	}
	reader, err := x.open(insert.Query)
	if w := x.tx.writes; err == nil && w != nil && w.options.Partial && readsServer(insert.Query, w.server) {
		reader, err = x.inFull(reader, insert.Query) // or it might meet the rows that it has written
	}
	if err != nil {
		return 0, err
	}
	if insert.Runs != nil {
		return x.loadRuns(insert, reader, load)
	}
	defer reader.Close()
	if batched != nil {
		return 1, x.addToBatch(batched, reader)
	}
	defer x.showProgress(insert.Table, "CALLBACK")()
	rows, err := load(fdw.Rows{Table: insert.Table, Columns: insert.Columns, Reader: reader})
	if err == nil {
		x.startBatch(insert)
	}
	return rows, err
}

func (x *execution) loader(command string, insert *sqlfront.Write) (loader, error) {
	if err := x.checkPrivileges("INSERT", insert); err != nil {
		return nil, err
	}
	if insert.Table.Schema == catalog.TempSchema {
		if insert.Conflict != nil {
			return nil, types.Unsupported("ON CONFLICT on a temporary table")
		}
		return x.loadTemporary, nil
	}
	w, err := x.writer(command, insert.Table)
	if err != nil {
		return nil, err
	}
	if insert.Conflict == nil {
		return func(rows fdw.Rows) (int64, error) { return w.tx.Insert(x.ctx, x.env, x.checked(x.ctx, rows, 0)) }, nil
	}
	upserter, err := ability[fdw.Upserter](w, "ON CONFLICT")
	if err != nil {
		return nil, err
	}
	request, err := x.request(insert.Query)
	if err != nil {
		return nil, err
	}
	on, err := request.FoldConflict(x.ctx, *insert.Conflict)
	return func(rows fdw.Rows) (int64, error) {
		count, err := upserter.Upsert(x.ctx, x.env, x.checked(x.ctx, rows, 0), on)
		return count, unsupportedIfRefused(err, "this ON CONFLICT", w)
	}, err
}

func unsupportedIfRefused(err error, what string, w *writes) error {
	if reason, refused := fdw.Refused(err); refused {
		return types.Unsupported(`%s on server "%s"`, what, w.server).WithDetail("The reason: %s.", reason)
	}
	return err
}

// loadTemporary stores NULL for the columns that are not listed, as they have no defaults.
func (x *execution) loadTemporary(rows fdw.Rows) (int64, error) {
	return x.drain(unclosed{rows.Reader}, func(batch arrow.RecordBatch) error {
		columns := make([]arrow.Array, len(rows.Table.Columns))
		for i, column := range rows.Table.Columns {
			if given := slices.Index(rows.Columns, i); given >= 0 {
				columns[i] = batch.Column(given)
			} else {
				nulls := types.NewBuilder(column.Type)
				nulls.AppendNulls(int(batch.NumRows()))
				columns[i] = nulls.NewArray()
			}
		}
		x.progress.Load().tuples.Add(batch.NumRows())
		return x.temp.Insert(rows.Table.OID, types.NewBatch(columns, int(batch.NumRows())))
	})
}

type unclosed struct{ fdw.Reader }

func (unclosed) Close() {}

// loadRuns stores the rows of VALUES in runs that list the same columns, and closes the reader.
func (x *execution) loadRuns(insert *sqlfront.Write, reader fdw.Reader, load loader) (count int64, err error) {
	all, err := x.spool(x.ctx, reader, insert.Query.Root.Output())
	if err != nil {
		return 0, err
	}
	defer all.Close()
	defer x.showProgress(insert.Table, "CALLBACK")()
	var next int64
	for _, run := range insert.Runs {
		rows, end := fdw.Rows{Table: insert.Table}, next+run.Rows
		for _, i := range run.Given {
			rows.Columns = append(rows.Columns, insert.Columns[i])
		}
		rows.Reader = readerFunc(func() (arrow.RecordBatch, error) {
			if next == end {
				return nil, io.EOF
			}
			batch, err := all.rows.Slice(next, end)
			if err != nil {
				return nil, err
			}
			next += batch.NumRows()
			columns := make([]arrow.Array, len(run.Given))
			for i, given := range run.Given {
				columns[i] = batch.Column(given)
			}
			return types.NewBatch(columns, int(batch.NumRows())), nil
		})
		stored, err := load(rows)
		if err != nil {
			return 0, err
		}
		count += stored
	}
	return count, nil
}

type readerFunc func() (arrow.RecordBatch, error)

func (f readerFunc) Next() (arrow.RecordBatch, error) { return f() }
func (readerFunc) Close()                             {}

// checked gives rows as a sink takes them. The first columns may be keys, which are not written.
func (s *Session) checked(ctx context.Context, rows fdw.Rows, keys int) fdw.Rows {
	reader, progress := rows.Reader, s.progress.Load()
	rows.Reader = readerFunc(func() (arrow.RecordBatch, error) {
		batch, err := reader.Next()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
		for i := keys; i < len(rows.Columns); i++ {
			if column := rows.Table.Columns[rows.Columns[i]]; column.NotNull && batch.Column(i).NullN() > 0 {
				return nil, fdw.NullViolation(rows.Table.Name, column.Name)
			}
		}
		if progress != nil {
			progress.tuples.Add(batch.NumRows())
		}
		return batch, nil
	})
	return rows
}
