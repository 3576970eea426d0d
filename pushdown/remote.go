package pushdown

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// maxHeldBytes bounds the rows of one fragment that are held to send their keys.
	maxHeldBytes = 32 << 20
	// From rangeFromKeys keys on, a source is also offered their range.
	rangeFromKeys = 1000
)

// Remote is the fdw.Query of a fragment. It may wait for the join keys of smaller
// fragments, and be read ahead to give its own to larger ones.
type Remote struct {
	Tables []*plan.Table
	// LocalReason tells why the step above this fragment was not sent with it.
	LocalReason string

	planner *planner
	source  fdw.Source
	node    plan.Node
	query   fdw.Query

	estimate sync.Once
	rows     float64

	routes   []route
	holdRows int // how many rows another fragment will wait for
	hold     sync.Once
	held     *heldRows
}

func remoteOf(fragment *fdw.Fragment) *Remote { return fragment.Query.(*Remote) }

// Native implements fdw.Query. Once the fragment has run, it shows the keys that it was sent.
func (r *Remote) Native() string { return r.query.Native() }

// InEngine implements fdw.Resident. Rows whose keys another fragment waits for must pass through Open.
func (r *Remote) InEngine() plan.Node {
	if r.holdRows > 0 {
		return nil
	}
	return fdw.InEngine(r.query)
}

// Server names the foreign server that is asked. It is empty for local rows, a local copy's too.
func (r *Remote) Server() string {
	if _, copied := r.query.(fdw.Resident); copied {
		return ""
	}
	return r.Tables[0].Server
}

// Rows implements fdw.Query.
func (r *Remote) Rows(ctx context.Context) float64 {
	r.estimate.Do(func() { r.rows = r.query.Rows(ctx) })
	return r.rows
}

// Notes tells, for EXPLAIN, which filters stay local and where join keys come from.
func (r *Remote) Notes() (notes []string) {
	if annotated, ok := r.query.(fdw.Annotated); ok {
		notes = annotated.Notes()
	}
	node := r.node
	if aggregate, ok := node.(*plan.Aggregate); ok && aggregate.Partial {
		node = aggregate.Input
	}
	if scan, ok := node.(*plan.Scan); ok {
		for _, c := range r.planner.rechecksOf(scan) {
			label := "Not sent: "
			if c.verdict.Support == fdw.Inexact {
				label = "Checked again: "
			}
			notes = append(notes, label+plan.Describe(c.cond)+": "+c.verdict.Reason)
		}
	}
	for _, table := range r.Tables {
		if note := "Copy not used: " + r.planner.uncopied[table]; r.planner.uncopied[table] != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for _, route := range r.routes {
		notes = append(notes, "Join keys: "+plan.Describe(route.target)+" from "+route.sender.Tables[0].Name+"."+plan.Describe(route.key))
	}
	return notes
}

// Open implements fdw.Query.
func (r *Remote) Open(ctx context.Context) (fdw.Reader, error) {
	if r.holdRows == 0 {
		return r.open(ctx)
	}
	return r.readAhead(ctx), nil
}

func (r *Remote) open(ctx context.Context) (fdw.Reader, error) {
	node := r.node
	for _, route := range r.routes {
		held := route.sender.readAhead(ctx)
		// A sender that failed reports that to its own reader.
		if !errors.Is(held.err, io.EOF) || held.rows > route.limit {
			continue
		}
		hints := r.planner.keyHints(route, held.batches)
		if slices.ContainsFunc(hints, isConst) {
			return fdw.Batches(), nil
		}
		for _, hint := range hints {
			node = r.planner.hint(node, hint)
		}
	}
	if node != r.node {
		r.Rows(ctx)
		query, err := r.source.Compile(ctx, r.planner.Env, node)
		if err == nil {
			r.query = query
		} else if _, refused := fdw.Refused(err); !refused {
			return nil, err
		}
	}
	return fdw.Watch(ctx, r.Server(), r.query.Open)
}

// keyHints gives the conditions that a route's target meets in each row that joins.
func (p *planner) keyHints(r route, batches []arrow.RecordBatch) []plan.Expr {
	column, t := keyColumn(r.key), r.target.Type().Bare()
	index := slices.IndexFunc(r.sender.node.Output(), func(c *plan.Column) bool { return c.ID == column.ID })
	var values []types.Value
	for _, batch := range batches {
		for row := range int(batch.NumRows()) {
			stored := types.ValueAt(batch.Column(index), column.T, row)
			if stored == nil {
				continue
			}
			value, err := p.valueAt(r.key, &plan.Const{T: column.T, Value: stored})
			if err != nil {
				return nil
			}
			values = append(values, value)
		}
	}
	slices.SortFunc(values, func(a, b types.Value) int { return types.Compare(t, a, b) })
	values = slices.CompactFunc(values, func(a, b types.Value) bool { return types.Compare(t, a, b) == 0 })
	keys := mapSlice(values, func(v types.Value) plan.Expr { return &plan.Const{T: t, Value: v} })
	null := plan.Expr(plan.False)
	if r.op == plan.NotDistinct {
		null = &plan.IsNull{Arg: r.target}
	}
	if len(keys) == 0 {
		return []plan.Expr{null}
	}
	bound := func(op plan.CompareOp) plan.Expr {
		key := keys[0]
		if op == plan.Lt || op == plan.Le {
			key = keys[len(keys)-1]
		}
		return p.whenTrue(&plan.Compare{Op: op, Left: r.target, Right: key})
	}
	if r.op.Orders() {
		return []plan.Expr{bound(r.op)}
	}
	hints := []plan.Expr{anyOf(p.whenTrue(&plan.In{Arg: r.target, List: keys}), null)}
	if r.op == plan.Eq && len(keys) >= rangeFromKeys {
		hints = append(hints, bound(plan.Ge), bound(plan.Le))
	}
	return hints
}

// heldRows is a result whose first rows have been read. Those stay as they are,
// for other fragments to take keys from, while its one reader goes on.
type heldRows struct {
	batches []arrow.RecordBatch
	rows    int
	err     error // what ended the reading ahead: nil for a limit, io.EOF for the end

	rest fdw.Reader
	next int
}

func (r *Remote) readAhead(ctx context.Context) *heldRows {
	r.hold.Do(func() {
		h := &heldRows{}
		r.held = h
		if h.rest, h.err = r.open(ctx); h.err != nil {
			h.rest = nil
			return
		}
		for bytes := int64(0); h.rows <= r.holdRows && bytes <= maxHeldBytes; {
			var batch arrow.RecordBatch
			if batch, h.err = h.rest.Next(); h.err != nil {
				h.Close()
				return
			}
			h.batches, h.rows, bytes = append(h.batches, batch), h.rows+int(batch.NumRows()), bytes+types.BatchBytes(batch)
		}
	})
	return r.held
}

func (r *Remote) release() {
	if r.held != nil {
		r.held.Close()
	}
}

func (h *heldRows) Next() (arrow.RecordBatch, error) {
	if h.next < len(h.batches) {
		h.next++
		return h.batches[h.next-1], nil
	}
	if h.err != nil {
		return nil, h.err
	}
	return h.rest.Next()
}

func (h *heldRows) Close() {
	if h.rest != nil {
		h.rest.Close()
		h.rest = nil
	}
}
