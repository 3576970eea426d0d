package mongodb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/translate"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// liveSource reads a running deployment.
type liveSource struct {
	*catalog
	client *remote.Client
	at     *bson.Timestamp // set for a snapshot, which borrows the client
	tx     *tx             // set for the view of a transaction, which does too
}

func (s *liveSource) translator(ctx context.Context, env *types.Env) *translate.Translator {
	t := &translate.Translator{Context: ctx, Env: env, Client: s.client, Table: s.table}
	if s.tx != nil {
		t.Table = s.tx.table
	}
	return t
}

func (s *liveSource) Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	return s.translator(ctx, env).Judge(scan, cond)
}

func (s *liveSource) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	query, err := s.translator(ctx, env).Compile(node)
	if err != nil {
		return nil, err
	}
	return &liveQuery{s, env, query}, nil
}

// Snapshot implements fdw.Snapshotter.
func (s *liveSource) Snapshot(ctx context.Context) (fdw.Source, error) {
	at, err := s.client.Now(ctx)
	if err != nil {
		return nil, err
	}
	if at == nil {
		return nil, types.Unsupported("REPEATABLE READ on a standalone MongoDB server").
			WithHint("Only a replica set or a sharded cluster holds a snapshot.")
	}
	return &liveSource{catalog: s.catalog, client: s.client, at: at}, nil
}

// ForgetStatistics implements fdw.StatisticsKeeper.
func (s *liveSource) ForgetStatistics() { s.client.ForgetStatistics() }

func (s *liveSource) Close() {
	if s.at == nil && s.tx == nil {
		s.client.Close()
	}
}

func (s *liveSource) read(ctx context.Context, requests ...remote.Request) (document.Stream, error) {
	if s.tx != nil {
		return s.tx.read(ctx, requests...)
	}
	if s.at != nil {
		requests = slices.Clone(requests)
		for i := range requests {
			requests[i].At = s.at
		}
	}
	return s.client.Read(ctx, requests...)
}

type liveQuery struct {
	source *liveSource
	env    *types.Env
	query  *translate.Query
}

func (q *liveQuery) Native() string {
	var texts []string
	for _, request := range q.query.Requests {
		texts = append(texts, request.String())
	}
	text := strings.Join(texts, " beside ")
	if q.query.Shortcut != nil {
		return q.query.Shortcut.String() + " or, if that finds too few, " + text
	}
	return text
}

func (q *liveQuery) Rows(context.Context) float64 { return q.query.Rows() }

func (q *liveQuery) Open(ctx context.Context) (fdw.Reader, error) {
	stream, err := q.stream(ctx)
	if err != nil {
		return nil, err
	}
	r := q.source.newReader(q.env, stream, q.query.Layout)
	r.skip, r.identify = q.query.Skip, func(m *decode.Misfit) *decode.Misfit { return q.identify(ctx, m) }
	return r, nil
}

func (q *liveQuery) stream(ctx context.Context) (document.Stream, error) {
	collect := func(requests ...remote.Request) (document.Chunk, error) {
		stream, err := q.source.read(ctx, requests...)
		if err != nil {
			return document.Chunk{}, err
		}
		return document.Collect(stream)
	}
	if q.query.Shortcut != nil {
		if all, err := collect(*q.query.Shortcut); err != nil || all.Count == q.query.Enough {
			return document.Held(all), err
		}
	}
	if q.query.Empty == nil {
		return q.source.read(ctx, q.query.Requests...)
	}
	all, err := collect(q.query.Requests...)
	if all.Count == 0 {
		all.Add(q.query.Empty)
	}
	return document.Held(all), err
}

// identify reads a misfit's column again, with _id. If that fails, the misfit is reported without one.
func (q *liveQuery) identify(ctx context.Context, m *decode.Misfit) *decode.Misfit {
	if m.Column.Table == nil {
		return m
	}
	search, err := q.source.translator(ctx, q.env).Search(q.query, m.Column)
	if err != nil || search == nil {
		return m
	}
	stream, err := q.source.read(ctx, search.Requests...)
	if err != nil {
		return m
	}
	defer stream.Close()
	decoder := decode.New(search.Layout, func(*decode.Misfit) {})
	for err == nil {
		var chunk document.Chunk
		if chunk, err = stream.Next(); err == nil {
			_, err = decoder.Decode(chunk)
		}
	}
	if found, ok := errors.AsType[*decode.Misfit](err); ok {
		return found
	}
	return m
}
