// Package query runs a bound query: it cuts the plan into fragments, and starts the
// engine if anything is left for it.
package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine"
	"github.com/pgweave/pgweave/pushdown"
)

// Config sets up a Runner.
type Config = engine.Config

// Runner runs the queries of all clients.
type Runner struct{ engine *engine.Engine }

// NewRunner starts the engine.
func NewRunner(config Config) (*Runner, error) {
	e, err := engine.New(config)
	if err != nil {
		return nil, err
	}
	return &Runner{e}, nil
}

// Store holds the local copies.
func (r *Runner) Store() fdw.Store { return r.engine.Store() }

// Usage tells what the engine holds.
func (r *Runner) Usage(ctx context.Context) (engine.Usage, error) { return r.engine.Usage(ctx) }

// Close stops the engine. Every result must be closed first.
func (r *Runner) Close() { r.engine.Close() }

// Request is one execution of a query.
type Request struct {
	Query   *plan.Query
	Params  []types.Value
	Env     *types.Env
	Sources fdw.Resolver
	Copies  fdw.Copies // nil for none
	// Kernels finds the functions that depend on the catalog or the client's state.
	Kernels  func(sig string) kernel.Kernel
	Pushdown bool
}

// Open starts a query. Cancelling ctx stops it, at its sources too.
func (r *Runner) Open(ctx context.Context, req Request) (fdw.Reader, error) {
	if reader, err := find(ctx, req); reader != nil || err != nil {
		pushedQueries.Inc()
		return reader, err
	}
	if req.Copies != nil {
		return r.openWithCopies(ctx, req)
	}
	return r.planAndOpen(ctx, req)
}

func (r *Runner) planAndOpen(ctx context.Context, req Request) (fdw.Reader, error) {
	cut, functions, err := prepare(ctx, req)
	if err != nil {
		return nil, err
	}
	return r.open(ctx, cut, functions)
}

func prepare(ctx context.Context, req Request) (*pushdown.Plan, *engine.Functions, error) {
	functions := &engine.Functions{Env: req.Env, Client: req.Kernels, Done: ctx.Done()}
	request := pushdown.Request{
		Query: req.Query, Params: req.Params, Env: req.Env, Sources: req.Sources, Copies: req.Copies, Evaluator: functions, Enabled: req.Pushdown,
	}
	cut, err := pushdown.Cut(ctx, request)
	if fdw.IsLost(err) {
		cut, err = pushdown.Cut(ctx, request) // a pool's connections may have died with a server that is back
	}
	return cut, functions, err
}

func (r *Runner) open(ctx context.Context, cut *pushdown.Plan, functions *engine.Functions) (fdw.Reader, error) {
	direct := withoutEngine(cut.Root)
	if countQuery(cut.Root, direct != nil); direct != nil {
		return direct(ctx)
	}
	reader, err := r.engine.Run(ctx, cut.Query, functions)
	if err != nil {
		cut.Close()
		return nil, err
	}
	return planReader{reader, cut}, nil
}

type opener func(context.Context) (fdw.Reader, error)

// withoutEngine opens constant rows, or some columns of one fragment. It is nil for
// any other plan.
func withoutEngine(node plan.Node) opener {
	switch n := node.(type) {
	case *fdw.Fragment:
		return n.Query.Open
	case *plan.Values:
		if rows, constant := fdw.ConstantRows(n); constant {
			return rows.Open
		}
	case *plan.Project:
		open := withoutEngine(n.Input)
		if open == nil || !plan.AllColumnsOf(plan.Exprs(n), n.Input) {
			return nil
		}
		input, positions := n.Input.Output(), make([]int, len(n.Items))
		for i, item := range n.Items {
			positions[i] = slices.IndexFunc(input, func(c *plan.Column) bool { return plan.Equal(c, item.Expr) })
		}
		return func(ctx context.Context) (fdw.Reader, error) {
			reader, err := open(ctx)
			if err != nil {
				return nil, err
			}
			return columnPicker{reader, positions}, nil
		}
	}
	return nil
}

type columnPicker struct {
	fdw.Reader
	positions []int
}

func (p columnPicker) Next() (arrow.RecordBatch, error) {
	batch, err := p.Reader.Next()
	if err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, len(p.positions))
	for i, position := range p.positions {
		columns[i] = batch.Column(position)
	}
	return types.NewBatch(columns, int(batch.NumRows())), nil
}

type planReader struct {
	fdw.Reader
	plan *pushdown.Plan
}

func (r planReader) Close() {
	r.Reader.Close()
	r.plan.Close()
}
