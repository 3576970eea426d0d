package query

import (
	"context"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/engine"
	"github.com/pgweave/pgweave/pushdown"
)

func (r Request) planning(ctx context.Context) pushdown.Request {
	functions := &engine.Functions{Env: r.Env, Client: r.Kernels, Done: ctx.Done()}
	return pushdown.Request{Query: r.Query, Params: r.Params, Env: r.Env, Sources: r.Sources, Evaluator: functions, Enabled: true}
}

// Modification is pushdown.Modification.
func (r Request) Modification(ctx context.Context, columns []int) (fdw.Modification, error) {
	return pushdown.Modification(ctx, r.planning(ctx), columns)
}

// FoldConflict is pushdown.FoldConflict.
func (r Request) FoldConflict(ctx context.Context, on fdw.Conflict) (fdw.Conflict, error) {
	return pushdown.FoldConflict(ctx, r.planning(ctx), on)
}
