package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

type query struct {
	source    *source
	node      plan.Node
	sql       string
	sent      []types.Type // what the server sends for each column
	tableRows float64      // of all the tables that it reads
	raising   []string
}

// maxConditionBytes keeps a query below the least max_allowed_packet that is common.
const maxConditionBytes = 1 << 20

// Judge implements fdw.Source.
func (s *source) Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	_, err := s.writeFilter(ctx, env, scan, cond)
	return relational.Judge(err)
}

func (s *source) writeFilter(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (*query, error) {
	q, err := s.write(ctx, env, relational.Filtered(scan, cond))
	if err == nil && len(q.sql) > maxConditionBytes {
		return nil, fdw.Refuse("the condition is too long to send")
	}
	return q, err
}

// Compile implements fdw.Source.
func (s *source) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	q, err := s.write(ctx, env, relational.WithHints(node, func(scan *plan.Scan, hint plan.Expr) bool {
		hinted, err := s.writeFilter(ctx, env, scan, hint)
		return err == nil && relational.Pays(hint, hinted.tableRows)
	}))
	if err != nil {
		return nil, err
	}
	if relational.HasSubquery(node) {
		if reason := q.estimate(ctx).refusal; reason != "" {
			return nil, fdw.Refuse("%s", reason)
		}
	}
	return q, nil
}

func (s *source) write(ctx context.Context, env *types.Env, node plan.Node) (*query, error) {
	d := &dialect{ctx: ctx, env: env, source: s, returned: returnedColumns(node)}
	if err := d.survey(node); err != nil {
		return nil, err
	}
	sql, sent, err := sqlgen.NewWriter(d).Select(adapt(node))
	if scan, ok := node.(*plan.Scan); ok && scan.Table.Options[lockOption] != "" {
		sql += " FOR UPDATE"
	}
	return &query{source: s, node: node, sql: sql, sent: sent, tableRows: d.tableRows, raising: d.raising}, err
}

// returnedColumns gives a plan's output, under the names that it has beneath the last projections too.
func returnedColumns(node plan.Node) plan.ColumnSet {
	returned := plan.ColumnsOf(node)
	for {
		switch n := node.(type) {
		case *plan.Limit, *plan.Sort:
		case *plan.Project:
			for _, item := range n.Items {
				if c, ok := item.Expr.(*plan.Column); ok && returned[item.Column.ID] {
					returned[c.ID] = true
				}
			}
		default:
			return returned
		}
		node = plan.Inputs(node)[0]
	}
}

// survey learns what the dialect needs to know of a whole plan, and refuses the clauses that the server lacks.
func (d *dialect) survey(root plan.Node) (err error) {
	const maxJoins = 60
	joins := 0
	plan.Walk(root, func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Scan:
			if n != root && n.Table.Options[lockOption] != "" {
				err = fdw.Refuse("only a plain scan locks the rows that are to change")
			}
		case *plan.Join:
			d.outerJoins = d.outerJoins || n.Kind == plan.LeftJoin
			if n.Kind == plan.LeftJoin && (plan.HasSubquery(n.On) || testsRows(n.Right)) {
				err = fdw.Refuse("MySQL may repeat rows for a subquery within an outer join")
			}
			if joins++; joins > maxJoins {
				err = fdw.Refuse("the source joins at most %d tables", maxJoins+1)
			}
		case *plan.Limit:
			if n.Offset != nil {
				d.returned = nil
			}
			if !isCount(n.Count) || !isCount(n.Offset) {
				err = fdw.Refuse("the source's LIMIT takes only plain numbers")
			}
		case *plan.Window:
			d.returned = nil
			for _, call := range n.Calls {
				err = cmp.Or(err, checkWindow(call))
			}
		}
	})
	return err
}

// testsRows reports whether a plan is written with a subquery.
func testsRows(root plan.Node) (found bool) {
	plan.Walk(root, func(node plan.Node) {
		join, ok := node.(*plan.Join)
		found = found || ok && (join.Kind == plan.SemiJoin || join.Kind == plan.AntiJoin)
	})
	return found || relational.HasSubquery(root)
}

// adapt marks a plan's conditions, and rewrites the calls of its aggregates.
func adapt(node plan.Node) plan.Node {
	switch n := plan.MapChildren(node, adapt).(type) {
	case *plan.Scan, *plan.Filter, *plan.Join:
		return plan.MapExprs(n, markConditions)
	case *plan.Aggregate: // a copy, as MapChildren made it
		for i, call := range n.Calls {
			n.Calls[i] = adaptCall(call)
		}
		return n
	case *plan.Window:
		for i, window := range n.Calls {
			n.Calls[i].Call = adaptCall(window.Call)
		}
		return n
	default:
		return n
	}
}

// Native implements fdw.Query.
func (q *query) Native() string { return q.sql }

// estimate is what the server's own plan tells.
type estimate struct {
	rows    float64 // that the outermost SELECT reads
	refusal string  // why the query is better not sent
}

// Rows implements fdw.Query. The server's plan says nothing of groups and limits.
func (q *query) Rows(ctx context.Context) float64 { return reduced(q.node, q.estimate(ctx).rows) }

func reduced(node plan.Node, rows float64) float64 {
	const rowsInGroup = 10
	switch n := node.(type) {
	case *plan.Aggregate:
		if len(n.Groups) == 0 {
			return 1
		}
		return max(rows/rowsInGroup, 1)
	case *plan.Limit:
		if count, ok := n.Count.(*plan.Const); ok {
			return min(reduced(n.Input, rows), float64(count.Value.(int64)))
		}
		return reduced(n.Input, rows)
	case *plan.Project, *plan.Sort:
		return reduced(plan.Inputs(n)[0], rows)
	}
	return rows
}

func (q *query) estimate(ctx context.Context) estimate {
	if scan, ok := q.node.(*plan.Scan); ok && len(scan.Filters) == 0 {
		return estimate{rows: q.tableRows}
	}
	found, err := q.source.estimates.Get(q.sql, func() (estimate, error) {
		steps, err := q.source.collect(ctx, "EXPLAIN "+q.sql)
		return estimateOf(steps), err
	})
	if err != nil {
		return estimate{rows: q.tableRows, refusal: "the source cannot plan this subquery: " + err.Error()}
	}
	return found
}

func estimateOf(steps []record) estimate {
	const smallTable = 1000
	e := estimate{rows: 1}
	for _, step := range steps {
		rows, _ := strconv.ParseFloat(step["rows"], 64)
		percent, _ := strconv.ParseFloat(cmp.Or(step["filtered"], "100"), 64)
		if step["id"] == steps[0]["id"] {
			e.rows *= max(rows*percent/100, 1)
		}
		if strings.HasPrefix(step["select_type"], "DEPENDENT") && slices.Contains([]string{"ALL", "index"}, step["type"]) && rows > smallTable {
			e.refusal = "the source would run a subquery once for each row, without an index"
		}
	}
	return e
}
