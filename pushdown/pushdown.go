// Package pushdown decides where the parts of a query run. It rewrites a bound
// plan so that sources can do more of it, and cuts it into fragments that they
// have accepted, beneath a remainder that runs locally.
//
// It runs at each execution, so that parameters and now() are pushed as constants.
package pushdown

import (
	"context"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Request is one execution of a bound query.
type Request struct {
	Query     *plan.Query
	Params    []types.Value
	Env       *types.Env
	Sources   fdw.Resolver
	Copies    fdw.Copies // nil for none
	Evaluator fdw.Evaluator
	// Enabled is pgweave.pushdown. Without it, sources only read the wanted columns.
	Enabled bool
}

// Plan is a cut query. Its tables have become *fdw.Fragment, whose Query is a *Remote.
type Plan struct {
	plan.Query
	remotes []*Remote
}

// Close frees what was read ahead of the fragments' readers. Those must be closed first.
func (p *Plan) Close() {
	for _, remote := range p.remotes {
		remote.release()
	}
}

// planner holds the state of one Cut. After the first error its passes go on with
// whatever they have, and Cut reports that error.
type planner struct {
	Request
	ctx     context.Context
	plan    Plan
	err     error
	sources map[*plan.Table]fdw.Source
	// rechecks holds the filters that a source does not apply exactly.
	rechecks []recheck
	// uncopied tells why an accelerated table is read at its source.
	uncopied map[*plan.Table]string
}

// Cut plans one execution. It reads no rows.
func Cut(ctx context.Context, req Request) (*Plan, error) {
	p := &planner{Request: req, ctx: ctx, plan: Plan{Query: *req.Query}}
	output := req.Query.Root.Output()
	root := p.foldNode(req.Query.Root)
	if p.err != nil {
		// As in PostgreSQL, a constant that fails is harmless in a column that nobody reads.
		p.err = nil
		root = p.foldNode(p.pruneTo(req.Query.Root, output))
	}
	if root = p.pushWhole(root); p.err != nil {
		return nil, p.err
	}
	root = p.cut(p.pruneTo(p.judge(p.preferCopies(p.liftBarriers(root), output)), output), "")
	if _, whole := root.(*fdw.Fragment); !whole && len(p.plan.remotes) > 0 && p.err == nil {
		root = p.pruneTo(p.deferMisfits(root), output)
		p.routeKeys(root)
	}
	p.plan.Root = shaped(root, output)
	return &p.plan, p.err
}

func (p *planner) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}
