package query

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/pushdown"
)

var (
	queries = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "pgweave_queries_total", Help: "Queries, by where they ran: pushed to one source whole, split between sources and the engine, or local.",
	}, []string{"work"})
	pushedQueries, splitQueries, localQueries = queries.WithLabelValues("pushed"), queries.WithLabelValues("split"), queries.WithLabelValues("local")
)

func countQuery(root plan.Node, withoutEngine bool) {
	counter := localQueries
	plan.Walk(root, func(node plan.Node) {
		fragment, ok := node.(*fdw.Fragment)
		if !ok {
			return
		}
		remote, _ := fragment.Query.(*pushdown.Remote)
		if m, ok := fragment.Query.(*measured); ok {
			remote = m.Remote
		}
		if remote != nil && remote.Server() != "" {
			if counter = splitQueries; withoutEngine {
				counter = pushedQueries
			}
		}
	})
	counter.Inc()
}
