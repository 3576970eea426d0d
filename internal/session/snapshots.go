package session

import (
	"context"
	"sync"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/settings"
)

// resolver finds the sources of a statement's tables. It may be called long after
// the statement, for a cursor, so it settles now what the cursor will see.
func (x *execution) resolver() fdw.Resolver {
	temporary, isolation := x.temp.State(), x.settings.Get(settings.TransactionIsolation)
	if (isolation == settings.RepeatableRead || isolation == settings.Serializable) && x.tx.snapshots == nil {
		x.tx.snapshots = &snapshots{parent: x.conn.Context(), byServer: map[login]snapshot{}}
	}
	held, refreshes := x.tx.snapshots, x.tx.refreshes
	return func(ctx context.Context, table *plan.Table) (fdw.Source, error) {
		if source, err := x.ownSource(table); source != nil || err != nil {
			return source, err
		}
		switch {
		case table.Materialized:
			return x.storedRows(ctx, table, held, refreshes)
		case table.Schema == catalog.TempSchema:
			return temporary.Source(), nil
		case table.Server != "" && isolation == settings.RepeatableRead:
			return held.source(ctx, login{table.Server, x.view.MappingOf(table)}, table, x.view.Source)
		case table.Server != "" && isolation == settings.Serializable:
			return nil, types.Unsupported("reading a foreign table at the isolation level SERIALIZABLE").
				WithHint("Use REPEATABLE READ or READ COMMITTED.")
		}
		return x.view.Source(ctx, table)
	}
}

// snapshots holds one snapshot of each server that a REPEATABLE READ transaction reads.
type snapshots struct {
	parent context.Context

	mu       sync.Mutex
	byServer map[login]snapshot
}

// login keeps the snapshot of one user mapping from the roles of another.
type login struct {
	server  string
	mapping uint32
}

type snapshot struct {
	source  fdw.Source
	release context.CancelFunc
}

func (s *snapshots) source(ctx context.Context, key login, table *plan.Table, resolve fdw.Resolver) (fdw.Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held, ok := s.byServer[key]; ok {
		return held.source, nil
	}
	// The snapshot outlives the statement, which may only cancel its making.
	lasting, release := context.WithCancel(s.parent)
	defer context.AfterFunc(ctx, release)()
	source, err := takeSnapshot(lasting, table, resolve)
	if err != nil {
		release()
		return nil, err
	}
	s.byServer[key] = snapshot{source, release}
	return source, nil
}

func takeSnapshot(ctx context.Context, table *plan.Table, resolve fdw.Resolver) (fdw.Source, error) {
	source, err := resolve(ctx, table)
	if err != nil {
		return nil, err
	}
	if able, ok := source.(fdw.Snapshotter); ok {
		return able.Snapshot(ctx)
	}
	return nil, types.Unsupported(`REPEATABLE READ on server "%s"`, table.Server).
		WithDetail("The source cannot hold a snapshot for a transaction.").WithHint("Use READ COMMITTED.")
}

func (s *snapshots) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, held := range s.byServer {
		held.source.Close()
		held.release()
	}
}
