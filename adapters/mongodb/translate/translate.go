// Package translate writes plans as MongoDB queries that give PostgreSQL's answer.
//
// No query fails at the server because of a stored value. A misfit that must be
// raised is let through each filter, sorted first, or kept by its group as a
// witness, until it reaches the decoder, which alone reports misfits.
package translate

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Translator serves one call of Judge or Compile.
type Translator struct {
	Context context.Context
	Env     *types.Env
	Client  *remote.Client
	Table   func(*plan.Table) (*schema.Table, error)
}

// Query is a translated plan.
type Query struct {
	// Requests together yield the documents. If there are several, they run at once.
	Requests []remote.Request
	// Shortcut, if set, is quicker, and yields the same if it yields Enough documents.
	Shortcut *remote.Request
	Enough   int
	// Empty, if set, is the document that stands for none.
	Empty  bson.Raw
	Layout decode.Layout
	Skip   int64 // rows to drop after decoding

	pipeline *pipeline
}

// Rows estimates the size of the result.
func (q *Query) Rows() float64 { return max(1, q.pipeline.rows()) }

// Judge tells whether a scan can apply a condition.
func (t *Translator) Judge(scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	p, err := t.newPipeline(scan)
	if err != nil {
		return fdw.Verdict{}, err
	}
	if !manageable(cond) {
		return verdictOn(errTooLarge)
	}
	var out filter
	if p.inElements(cond) {
		err = p.unwindable()
		p.placePositions()
	}
	if err == nil {
		out, err = matcher{pipeline: p}.where(cond, false)
	}
	if err != nil {
		return verdictOn(err)
	}
	if out.inexact == "" && p.table.NullMisfits && len(distinct(out.checks)) > 0 {
		out.inexact = misfitsAreNull
	}
	if out.inexact != "" {
		return fdw.Verdict{Support: fdw.Inexact, Reason: out.inexact}, nil
	}
	return fdw.Verdict{Support: fdw.Exact}, nil
}

func verdictOn(err error) (fdw.Verdict, error) {
	if refusal, ok := errors.AsType[*fdw.Refusal](err); ok {
		return fdw.Verdict{Support: fdw.No, Reason: refusal.Reason}, nil
	}
	return fdw.Verdict{}, err
}

// Compile translates a plan, or refuses it.
func (t *Translator) Compile(node plan.Node) (*Query, error) {
	p, err := t.node(node)
	if err != nil {
		return nil, err
	}
	return p.query(node.Output()), nil
}

// Search makes the query that reads one column of q's rows again, with their _id.
// It is nil for a column that q reads through $lookup.
func (t *Translator) Search(q *Query, column *schema.Column) (*Query, error) {
	p, err := t.scan(q.pipeline.scans...)
	if err != nil {
		return nil, err
	}
	p.checks, p.wantsID = nil, true
	for id, f := range p.fields {
		if f.Table == column.Table && f.Name == column.Name && f.Mode == plan.RaiseMisfit {
			return p.query([]*plan.Column{{ID: id}}), nil
		}
	}
	return nil, nil
}

func (t *Translator) node(node plan.Node) (*pipeline, error) {
	switch n := node.(type) {
	case *plan.Scan:
		return t.scan(n)
	case *plan.Project:
		return t.then(n.Input, func(p *pipeline) error { return p.project(n.Items, false) })
	case *plan.Filter:
		return t.then(n.Input, func(p *pipeline) error { return p.having(n.Cond) })
	case *plan.Aggregate:
		if inner := distinctCounts(n); inner != nil {
			n = inner
		}
		return t.then(n.Input, func(p *pipeline) error { return p.aggregate(n) })
	case *plan.Sort:
		return t.then(n.Input, func(p *pipeline) error { return p.sortAll(n.Keys) })
	case *plan.Limit:
		return t.limit(n)
	case *plan.Join:
		return t.join(n)
	}
	return nil, fdw.Refuse("MongoDB has no exact form of it")
}

func (t *Translator) then(input plan.Node, step func(*pipeline) error) (*pipeline, error) {
	p, err := t.node(input)
	if err != nil {
		return nil, err
	}
	return p, step(p)
}
