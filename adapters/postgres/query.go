package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

type query struct {
	source *source
	node   plan.Node
	// dialect is the one that wrote sql, and holds its parameters.
	dialect   *dialect
	sql       string
	tableRows float64 // of all the tables that it reads
}

// Judge implements fdw.Source.
func (s *source) Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	_, err := s.write(ctx, env, relational.Filtered(scan, cond))
	return relational.Judge(err)
}

// Compile implements fdw.Source.
func (s *source) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	q, err := s.write(ctx, env, relational.WithHints(node, func(scan *plan.Scan, hint plan.Expr) bool {
		hinted, err := s.write(ctx, env, relational.Filtered(scan, hint))
		return err == nil && relational.Pays(hint, hinted.tableRows)
	}))
	if err != nil {
		return nil, err
	}
	if q.rescans(ctx) {
		return nil, fdw.Refuse("the source would run a subquery once for each row, without an index")
	}
	return q, nil
}

func (s *source) write(ctx context.Context, env *types.Env, node plan.Node) (_ *query, err error) {
	q := &query{source: s, node: node, dialect: &dialect{ctx: ctx, env: env, server: s.server}}
	plan.Walk(node, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && err == nil {
			var shape *shape
			if shape, err = s.shape(ctx, relational.NameOf(scan.Table, s.schema)); err == nil {
				q.dialect.database, q.tableRows = shape.database, q.tableRows+max(shape.rows, 0)
			}
		}
	})
	if err == nil {
		q.sql, _, err = sqlgen.NewWriter(q.dialect).Select(node)
	}
	return q, err
}

// Native implements fdw.Query. It shows the parameters' values in their places.
func (q *query) Native() string {
	readable := *q.dialect
	readable.readable, readable.ctx = true, context.WithoutCancel(readable.ctx)
	if sql, _, err := sqlgen.NewWriter(&readable).Select(q.node); err == nil {
		return sql
	}
	return q.sql
}

// estimate is the top of the server's own plan.
type estimate struct {
	Rows float64 `json:"Plan Rows"`
	Cost float64 `json:"Total Cost"`
}

// Rows implements fdw.Query.
func (q *query) Rows(ctx context.Context) float64 { return q.estimate(ctx).Rows }

// rescans reports whether the server expects a query with subqueries to cost as much
// as reading its tables hundreds of times. The engine turns such subqueries into joins.
func (q *query) rescans(ctx context.Context) bool {
	const costOfRow, slowCost = 0.03, 1e6
	return relational.HasSubquery(q.node) && q.estimate(ctx).Cost > max(slowCost, 300*costOfRow*q.tableRows)
}

// estimate falls back on the tables' sizes: what stops EXPLAIN will stop the query, and be reported then.
func (q *query) estimate(ctx context.Context) estimate {
	if q.source.writing != nil {
		return estimate{Rows: q.tableRows} // a failure would end the transaction
	}
	// Lookups share an estimate, as they share a plan.
	key := q.sql
	if q.dialect.replan {
		key = fmt.Sprintf("%s %.200v", key, q.dialect.params)
	}
	found, err := q.source.estimates.Get(key, func() (estimate, error) {
		conn, err := q.source.acquire(ctx)
		if err != nil {
			return estimate{}, err
		}
		defer conn.end()
		values, oids := q.dialect.bound()
		result := conn.pg().ExecParams(ctx, "EXPLAIN (FORMAT JSON) "+q.sql, values, oids, nil, nil).Read()
		if result.Err != nil {
			return estimate{}, result.Err
		}
		var plans [1]struct{ Plan estimate }
		err = json.Unmarshal(result.Rows[0][0], &plans)
		return plans[0].Plan, err
	})
	if err != nil {
		return estimate{Rows: q.tableRows}
	}
	return found
}

func (d *dialect) bound() (values [][]byte, oids []uint32) {
	for _, p := range d.params {
		values, oids = append(values, []byte(p.text)), append(oids, uint32(p.oid))
	}
	return values, oids
}
