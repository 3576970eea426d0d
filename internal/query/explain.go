package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/pushdown"
)

// ExplainOptions are the options of EXPLAIN.
type ExplainOptions struct{ Analyze, Costs bool }

// Explain describes where each part of a query runs, and why. With Analyze it runs the query.
func (r *Runner) Explain(ctx context.Context, req Request, options ExplainOptions) ([]string, error) {
	start := time.Now()
	cut, functions, err := prepare(ctx, req)
	if err != nil {
		return nil, err
	}
	planning := time.Since(start)
	var fetched float64
	plan.Walk(cut.Root, func(node plan.Node) {
		if fragment, ok := node.(*fdw.Fragment); ok {
			if remote, ok := fragment.Query.(*pushdown.Remote); ok {
				fragment.Query = &measured{Remote: remote}
				fetched += remote.Rows(ctx)
			}
		}
	})
	e := explainer{ctx: ctx, options: options}
	var totals []string
	if options.Analyze {
		start = time.Now()
		reader, err := r.open(ctx, cut, functions)
		if err != nil {
			return nil, err
		}
		rows, err := drain(reader)
		if err != nil {
			return nil, err
		}
		totals = []string{fmt.Sprint("Rows: ", rows), "Planning Time: " + millis(planning), "Execution Time: " + millis(time.Since(start))}
	}
	e.node(cut.Root, "")
	if options.Costs {
		// Superset and postgres_fdw read the first line, in this form. Our cost is the number of rows that sources should send.
		e.lines[0] += fmt.Sprintf("  (cost=0.00..%.2f rows=%.0f width=%d)", fetched, max(fetched, 1), 8*len(cut.Root.Output()))
	}
	return append(e.lines, totals...), nil
}

func millis(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }

func drain(reader fdw.Reader) (rows int64, _ error) {
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return 0, err
		}
		rows += batch.NumRows()
	}
}

type explainer struct {
	ctx     context.Context
	options ExplainOptions
	lines   []string
}

func (e *explainer) node(node plan.Node, indent string) {
	title, details := describe(node), []string(nil)
	if fragment, ok := node.(*fdw.Fragment); ok {
		title, details = e.fragment(fragment.Query.(*measured))
	}
	if indent != "" {
		title, indent = indent+"->  "+title, indent+"    "
	}
	indent += "  "
	e.lines = append(e.lines, title)
	for _, detail := range details {
		e.lines = append(e.lines, indent+detail)
	}
	plan.MapChildren(node, func(child plan.Node) plan.Node {
		e.node(child, indent)
		return child
	})
}

func (e *explainer) fragment(m *measured) (title string, details []string) {
	var names []string
	for _, table := range m.Tables {
		if name := table.Schema + "." + table.Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	title = "Foreign Scan on " + strings.Join(names, ", ")
	if e.options.Costs {
		title += fmt.Sprintf("  (rows=%.0f)", m.Rows(e.ctx))
	}
	switch {
	case m.opened.IsZero() && m.InEngine() != nil: // its rows do not pass through here
	case m.opened.IsZero() && e.options.Analyze:
		title += " (never executed)"
	case e.options.Analyze:
		title += fmt.Sprintf(" (actual rows=%d bytes=%d time=%s)", m.rows, m.bytes, millis(m.elapsed))
	}
	details = append([]string{"Remote: " + m.Native()}, m.Notes()...)
	if m.LocalReason != "" {
		details = append(details, "Next step is local: "+m.LocalReason)
	}
	return title, details
}

var joinNames = [...]string{
	plan.InnerJoin: "Join", plan.LeftJoin: "Left Join", plan.FullJoin: "Full Join", plan.SemiJoin: "Semi Join", plan.AntiJoin: "Anti Join",
}

func describe(node plan.Node) string {
	name, exprs := "", plan.Exprs(node)
	switch n := node.(type) {
	case *plan.Values:
		return fmt.Sprintf("Values: %d rows", len(n.Rows))
	case *plan.CTERef:
		return "CTE Scan on " + n.Name
	case *plan.With:
		return "Local With: " + n.Name
	case *plan.SetOp:
		if name = "Local " + string(n.Kind); n.All {
			name += " ALL"
		}
		return name
	case *plan.Aggregate:
		name, exprs = "Aggregate", nil
		for _, group := range n.Groups {
			exprs = append(exprs, group.Expr)
		}
		for _, call := range n.Calls {
			exprs = append(exprs, &plan.Call{Func: call.Func, Args: call.Args})
		}
	case *plan.Window:
		name, exprs = "Window", nil
		for _, window := range n.Calls {
			exprs = append(exprs, &plan.Call{Func: window.Call.Func, Args: window.Call.Args})
		}
	case *plan.Limit:
		if name = "Limit"; n.Barrier {
			name = "Security Barrier"
		}
	case *plan.Join:
		name = joinNames[n.Kind]
	default:
		_, name, _ = strings.Cut(fmt.Sprintf("%T", n), ".")
	}
	return strings.TrimSuffix("Local "+name+": "+plan.DescribeList(exprs, ", "), ": ")
}

// measured counts what a fragment yields. It is its own reader, as it is opened once.
type measured struct {
	*pushdown.Remote
	reader      fdw.Reader
	opened      time.Time
	elapsed     time.Duration
	rows, bytes int64
}

func (m *measured) Open(ctx context.Context) (_ fdw.Reader, err error) {
	m.opened = time.Now()
	if m.reader, err = m.Remote.Open(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *measured) Next() (arrow.RecordBatch, error) {
	batch, err := m.reader.Next()
	if m.elapsed = time.Since(m.opened); err == nil {
		m.rows, m.bytes = m.rows+batch.NumRows(), m.bytes+types.BatchBytes(batch)
	}
	return batch, err
}

func (m *measured) Close() { m.reader.Close() }
