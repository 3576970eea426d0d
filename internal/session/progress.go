package session

import (
	"sync/atomic"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// progress is what pg_stat_progress_copy shows of a load.
type progress struct {
	table                  uint32
	kind                   string // PIPE for a client's data, CALLBACK for a query's
	bytes, tuples, skipped atomic.Int64
}

func (s *Session) showProgress(table *plan.Table, kind string) (hide func()) {
	s.progress.Store(&progress{table: table.OID, kind: kind})
	return func() { s.progress.Store(nil) }
}

func (s *Session) progressRows() (rows []catalog.Row) {
	for _, each := range s.hub.all() {
		if p := each.progress.Load(); p != nil && s.mayWatch(each) {
			rows = append(rows, catalog.Row{
				"pid": int64(each.conn.PID()), "datid": int64(model.DatabaseOID), "datname": each.database,
				"relid": int64(p.table), "command": "COPY FROM", "type": p.kind, "bytes_processed": p.bytes.Load(), "bytes_total": int64(0),
				"tuples_processed": p.tuples.Load(), "tuples_excluded": int64(0), "tuples_skipped": p.skipped.Load(),
			})
		}
	}
	return rows
}
