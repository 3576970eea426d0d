package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/spool"
)

// ownWrites is what a statement must see of the transaction's earlier writes.
type ownWrites struct {
	*writes
	tables []uint32
}

func (w *writes) sofar() ownWrites {
	if w == nil {
		return ownWrites{}
	}
	return ownWrites{w, w.written}
}

// ownSource gives the source that reads a table with the earlier writes, or nil if they cannot touch it.
func (x *execution) ownSource(table *plan.Table) (fdw.Source, error) {
	switch own := x.own; {
	case own.writes == nil || own.server != table.Server:
		return nil, nil
	case (own.view == nil || own.login != x.loginFor(table)) && slices.Contains(own.tables, table.OID):
		return nil, types.Unsupported(`reading "%s" in the transaction that wrote to it`, table.Name).
			WithDetail(`Server "%s" shows this reader the writes only once they are committed.`, own.server)
	case own.login != x.loginFor(table):
		return nil, nil
	default:
		return own.reader(), nil
	}
}

func (w *writes) reader() fdw.Source { return cmp.Or(w.view, w.options.Snapshot, w.source) }

// readsThroughWrites reports whether a query shares its connection with the writes.
func (x *execution) readsThroughWrites(bound *plan.Query) bool {
	return x.own.writes != nil && x.own.view != nil && readsServer(bound, x.own.server)
}

func readsServer(bound *plan.Query, server string) bool {
	return slices.ContainsFunc(bound.Reads, func(read *plan.Read) bool { return read.Table.Server == server })
}

// inFull gives a reader of a query's result that no longer needs its sources.
func (x *execution) inFull(reader fdw.Reader, bound *plan.Query) (fdw.Reader, error) {
	if _, already := reader.(*spooled); already {
		return reader, nil
	}
	return orNil(x.spool(x.ctx, reader, bound.Root.Output()))
}

// spool reads a result to its end, and closes it.
func (s *Session) spool(ctx context.Context, reader fdw.Reader, columns []*plan.Column) (*spooled, error) {
	defer reader.Close()
	rows := spool.New(s.hub.Host, plan.Types(columns))
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return readSpool(ctx, rows), nil
		}
		if err == nil {
			err = rows.Append(batch)
		}
		if err != nil {
			rows.Close()
			return nil, err
		}
	}
}

// spooled is a fdw.Reader that owns its spool.
type spooled struct {
	fdw.Reader
	rows *spool.Spool
}

func readSpool(ctx context.Context, rows *spool.Spool) *spooled {
	return &spooled{rows.Read(ctx, rows.Len(), func(batch arrow.RecordBatch) arrow.RecordBatch { return batch }), rows}
}

func (s *spooled) Close() { s.rows.Close() }

// serialSource lets the fragments of a query take turns on the one connection of a fdw.Viewer.
type serialSource struct {
	turn   sync.Mutex
	source fdw.Source
	spool  func(context.Context, fdw.Reader, []*plan.Column) (*spooled, error)
}

func (s *serialSource) Describe(ctx context.Context, req fdw.DescribeRequest) (fdw.Description, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.source.Describe(ctx, req)
}

func (s *serialSource) Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.source.Judge(ctx, env, scan, cond)
}

func (s *serialSource) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	query, err := s.source.Compile(ctx, env, node)
	if err != nil {
		return nil, err
	}
	return serialQuery{query, s, node.Output()}, nil
}

func (*serialSource) Close() {}

type serialQuery struct {
	fdw.Query
	of      *serialSource
	columns []*plan.Column
}

func (q serialQuery) Rows(ctx context.Context) float64 {
	q.of.turn.Lock()
	defer q.of.turn.Unlock()
	return q.Query.Rows(ctx)
}

func (q serialQuery) Open(ctx context.Context) (fdw.Reader, error) {
	q.of.turn.Lock()
	defer q.of.turn.Unlock()
	reader, err := q.Query.Open(ctx)
	if err != nil {
		return nil, err
	}
	return orNil(q.of.spool(ctx, reader, q.columns))
}

func orNil(rows *spooled, err error) (fdw.Reader, error) {
	if err != nil {
		return nil, err
	}
	return rows, nil
}
