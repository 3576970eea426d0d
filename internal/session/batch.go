package session

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/spool"
	"github.com/pgweave/pgweave/sqlfront"
)

const maxBatchRows = 1 << 15

// insertBatch gathers the single-row INSERTs that follow one like them, while the client
// sends on without waiting. They go to the source together, before any other statement
// runs and before the client is told that the server is ready.
type insertBatch struct {
	first *sqlfront.Write
	env   *types.Env
	rows  *spool.Spool // nil before the second
}

func isSingleRow(insert *sqlfront.Write) bool {
	values, ok := insert.Query.Root.(*plan.Values)
	return ok && len(values.Rows) == 1 && insert.Conflict == nil && !slices.ContainsFunc(values.Rows[0], plan.HasSubquery)
}

// startBatch follows an INSERT that was sent alone.
func (x *execution) startBatch(insert *sqlfront.Write) {
	if insert.Table.Server == "" || !isSingleRow(insert) {
		return
	}
	w := x.tx.writes
	if filter, ok := w.tx.(fdw.RowFilter); !ok || !filter.MaySkipRows(x.ctx, insert.Table) {
		w.batch = &insertBatch{first: insert, env: x.env}
	}
}

// batchFor gives the batch that an INSERT may join, or nil.
func (w *writes) batchFor(insert *sqlfront.Write) *insertBatch {
	if w == nil || w.batch == nil || w.batch.first.Table != insert.Table || !slices.Equal(w.batch.first.Columns, insert.Columns) || !isSingleRow(insert) {
		return nil
	}
	return w.batch
}

func (x *execution) addToBatch(b *insertBatch, reader fdw.Reader) error {
	if b.rows == nil {
		b.rows = spool.New(x.hub.Host, plan.Types(b.first.Query.Root.Output()))
	}
	row := x.checked(x.ctx, fdw.Rows{Table: b.first.Table, Columns: b.first.Columns, Reader: reader}, 0)
	if _, err := x.drain(row.Reader, b.rows.Append); err != nil || b.rows.Len() < maxBatchRows {
		return err
	}
	return x.sendBatch()
}

// sendBatch ends the batch, if there is one.
func (s *Session) sendBatch() error {
	w := s.tx.writes
	if w == nil || w.batch == nil {
		return nil
	}
	defer w.dropBatch()
	b := w.batch
	if b.rows == nil {
		return nil
	}
	ctx, cancel := s.newContext()
	defer cancel(nil)
	_, err := w.tx.Insert(ctx, b.env, fdw.Rows{Table: b.first.Table, Columns: b.first.Columns, Reader: readSpool(ctx, b.rows)})
	return err
}

func (w *writes) dropBatch() {
	if w.batch != nil && w.batch.rows != nil {
		w.batch.rows.Close()
	}
	w.batch = nil
}
