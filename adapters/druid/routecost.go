package druid

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/pgweave/pgweave/adapters/druid/broker"
	"github.com/pgweave/pgweave/adapters/druid/scan"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// rates are the nanoseconds that one core takes, as the benchmarks show them.
type rates struct {
	query, segment float64
	read           float64 // for each value that is read from a segment
	group          float64 // for each group that a segment hands on
	result         float64 // for each value that reaches pgweave's engine
}

var (
	brokerRates  = rates{query: 2e6, segment: 300e3, read: 6, group: 600, result: 450}
	segmentRates = rates{query: 0.5e6, segment: 50e3, read: 2.5, group: 50, result: 15}
)

// requestTime is what an object store takes before the first byte.
const requestTime = 5 * time.Millisecond

// costs compares the routes.
type costs struct {
	broker, segments time.Duration
	missing          int64 // bytes to download
	unserved         int
}

func (c costs) String() string {
	if c.unserved > 0 {
		return "no Druid server has loaded some of the segments"
	}
	text := fmt.Sprintf("about %s from the files, and %s through the broker", roughly(c.segments), roughly(c.broker))
	if c.missing > 0 {
		text += "; " + humanize.IBytes(uint64(c.missing)) + " of them are not cached"
	}
	return text
}

func roughly(d time.Duration) string { return humanize.Comma(d.Milliseconds()+1) + " ms" }

// costs takes each historical to have as many cores as this machine.
func (s *source) costs(ctx context.Context, env *types.Env, node plan.Node, native *broker.Query) (c costs, err error) {
	shape := shapeOf(node)
	work, err := scan.Compile(env, shape.scan)
	if err != nil {
		return c, err
	}
	view, err := s.lastView(ctx, schema.Datasource(shape.scan.Table))
	if err != nil {
		return c, err
	}
	rows, groups := s.rowsOf(ctx, env, shape.scan), 0.0
	parts := partsOf(timeline.Prune(view.Pieces(work.Intervals), work.Domain()))
	handedOn := rows
	if shape.aggregate != nil {
		groups = min(rows, s.groupsOf(ctx, env, shape.aggregate)*float64(len(parts)))
		handedOn = groups
	} else if shape.limit < rows && len(parts) > 0 { // both routes stop early
		needed := 1 + int(float64(len(parts)-1)*shape.limit/rows)
		parts, rows, handedOn = parts[len(parts)-needed:], shape.limit, shape.limit
	}
	columns, cores := float64(len(shape.scan.Fields)+len(shape.scan.Tested)), fdw.Cores
	width := widthOf(node)
	took := func(r rates, cores int, results float64) time.Duration {
		parallel := float64(len(parts))*r.segment + rows*columns*r.read
		return time.Duration(r.query + parallel/float64(max(1, min(cores, len(parts)))) + groups*r.group + results*width*r.result)
	}
	c.broker, c.segments = took(brokerRates, cores*max(view.Historicals(), 1), native.Rows(ctx)), took(segmentRates, cores, handedOn)
	c.unserved = len(view.Unserved(work.Intervals))
	downloads := 0
	for _, part := range parts {
		if bytes := s.store.Missing(part.segment); bytes > 0 {
			c.missing, downloads = c.missing+bytes, downloads+1
		}
	}
	if downloads > 0 {
		fetching := time.Duration(float64(c.missing)/s.store.Speed()*float64(time.Second)) + time.Duration(downloads)*requestTime
		c.segments += fetching / time.Duration(min(downloads, cores))
	}
	return c, nil
}

// widthOf counts a row's values. A document or an array takes as long as a dozen others.
func widthOf(node plan.Node) (values float64) {
	for _, column := range node.Output() {
		if values++; schema.KindFor(column.T) > schema.String {
			values += 11
		}
	}
	return values
}

// shape is what matters to the cost of a fragment that the broker accepts. It sorts rows only by time.
type shape struct {
	scan      *plan.Scan
	aggregate *plan.Aggregate
	limit     float64
}

func shapeOf(node plan.Node) shape {
	s := shape{limit: 1 << 62}
	plan.Walk(node, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			s.scan = n
		case *plan.Aggregate:
			s.aggregate = n
		case *plan.Limit:
			s.limit = 0
			for _, e := range plan.Exprs(n) {
				rows, _ := e.(*plan.Const).Value.(int64)
				s.limit += float64(rows)
			}
		}
	})
	return s
}

// groupsOf counts the values of DISTINCT calls too, since both routes group by them first.
func (s *source) groupsOf(ctx context.Context, env *types.Env, n *plan.Aggregate) float64 {
	groups := &plan.Aggregate{Input: n.Input, Groups: n.Groups, Partial: n.Partial}
	for _, call := range n.Calls {
		if call.Distinct {
			groups.Groups = append(groups.Groups[:len(groups.Groups):len(groups.Groups)], plan.Item{Column: call.Column, Expr: call.Args[0]})
		}
	}
	return s.rowsOf(ctx, env, groups)
}

// rowsOf gives the broker's estimate, which knows the segments' sizes and dictionaries, or 0.
func (s *source) rowsOf(ctx context.Context, env *types.Env, node plan.Node) float64 {
	if s.broker == nil {
		return 0
	}
	query, err := s.broker.Compile(ctx, env, node)
	if err != nil {
		return 0
	}
	return query.Rows(ctx)
}
