package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

func (c *localCopy) Source(ctx context.Context, table int, columns []int, label string) fdw.Source {
	if !c.hold() {
		return nil
	}
	context.AfterFunc(ctx, c.release)
	return &storedSource{fdw.Local{Label: "local copy"}, c, table, columns, label}
}

// storedSource is one table of a copy.
type storedSource struct {
	fdw.Local
	copy    *localCopy
	table   int
	columns []int
	label   string
}

// Judge takes plain tests, so that a scan which they make small can send its keys to a
// source. Any other filter runs in the engine just the same.
func (s *storedSource) Judge(_ context.Context, _ *types.Env, _ *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	if plan.HasSubquery(cond) || plan.Contains(cond, func(e plan.Expr) bool {
		_, calls := e.(*plan.Call)
		return calls
	}) {
		return fdw.Verdict{Reason: "a local copy computes no functions"}, nil
	}
	return fdw.Verdict{Support: fdw.Exact}, nil
}

func (s *storedSource) Compile(_ context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	scan, ok := node.(*plan.Scan)
	if !ok {
		return nil, fdw.Refuse("the engine reads the local copy in place")
	}
	return &storedQuery{s, env, scan}, nil
}

type storedQuery struct {
	*storedSource
	env  *types.Env
	scan *plan.Scan
}

func (q *storedQuery) Native() string {
	if len(q.scan.Filters) == 0 {
		return q.label
	}
	return q.label + ", where " + plan.DescribeList(q.scan.Filters, " AND ")
}

func (q *storedQuery) Rows(context.Context) float64 {
	const keptByFilter = 0.33
	rows := float64(q.copy.Rows(q.table))
	for range q.scan.Filters {
		rows *= keptByFilter
	}
	return max(1, rows)
}

func (q *storedQuery) InEngine() plan.Node {
	leaf := &storedScan{q.storedSource, slices.Concat(q.scan.Fields, q.scan.Tested)}
	if len(q.scan.Filters) == 0 && len(q.scan.Tested) == 0 {
		return leaf
	}
	return &plan.Project{Input: &plan.Filter{Input: leaf, Cond: plan.AllOf(q.scan.Filters...)}, Items: plan.PassThrough(q.scan.Output())}
}

func (q *storedQuery) Open(ctx context.Context) (fdw.Reader, error) {
	query := plan.Query{Root: q.InEngine()}
	for _, f := range slices.Concat(q.scan.Fields, q.scan.Tested) {
		query.NextID = max(query.NextID, f.Column.ID+1)
	}
	return q.copy.store.engine.Run(ctx, query, &Functions{Env: q.env, Done: ctx.Done()})
}

// storedScan is the leaf that reads a table of a copy.
type storedScan struct {
	*storedSource
	fields []plan.ScanField
}

func (n *storedScan) Output() []*plan.Column { return (&plan.Scan{Fields: n.fields}).Output() }

func (n *storedScan) sql() string {
	items := []string{"true"}[:max(0, 1-len(n.fields))]
	for i, f := range n.fields {
		column := f.Index
		if n.columns != nil {
			column = n.columns[column]
		}
		items = append(items, "stored."+duck.FieldName(column)+" AS "+duck.FieldName(i))
	}
	return fmt.Sprintf("(SELECT %s FROM %s stored)", strings.Join(items, ", "), n.copy.table(n.table))
}

// inPlace puts the plans of resident fragments in their place, and notes the copies that are read.
func (r *result) inPlace(node plan.Node) plan.Node {
	switch n := node.(type) {
	case *fdw.Fragment:
		if resident := fdw.InEngine(n.Query); resident != nil {
			return r.inPlace(resident)
		}
	case *storedScan:
		r.copies = append(r.copies, n.copy)
	}
	return plan.MapChildren(node, r.inPlace)
}

// blame finds out whether a failure of DuckDB itself comes from a damaged copy.
func (r *result) blame(err error) error {
	if err == nil || len(r.copies) == 0 || errors.Is(err, io.EOF) {
		return err
	}
	if coded, ok := errors.AsType[*types.Error](err); ok && coded.Code != pgerrcode.IOError {
		return err
	}
	for _, c := range r.copies {
		if _, cause := c.verify(r.feeds.ctx); cause != nil && r.feeds.ctx.Err() == nil && !isOutOfMemory(cause) {
			c.damaged.Store(true)
			return damage(cause)
		}
	}
	return err
}
