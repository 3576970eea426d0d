package druid

import (
	"maps"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/random"
	"github.com/pgweave/pgweave/fdw/fdwtest"
)

var routes = []harness.Kind{harness.Druid, harness.DruidSegments}

func gaps(reasons map[string][]string) map[string]string {
	all := map[string]string{}
	for reason, cases := range reasons {
		for _, name := range cases {
			all[name] = reason
		}
	}
	return all
}

func TestAdapterSuite(t *testing.T) {
	t.Parallel()
	both := gaps(map[string][]string{
		"Druid has no such type": {
			"numeric range", "boolean", "date range", "year", "day", "null test", "aggregates", "average", "groups", "groups by month", "filtered aggregate",
		},
		"only a column and constants are compared": {"regular expression", "two columns", "arithmetic"},
		"rows are sorted only by __time":           {"top n", "top n descending", "top n by text", "offset"},
		"a native query reads one datasource once": {
			"rollup", "join", "join on text", "left join", "full join", "join and groups", "exists", "in subquery", "scalar subquery", "union all", "except", "window",
		},
	})
	for _, kind := range routes {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			adapter := fdwtest.Adapter{Kind: kind, Gaps: maps.Clone(both), Rewrite: (*harness.World).Reindex, Offline: kind == harness.DruidSegments}
			if kind == harness.DruidSegments {
				maps.Copy(adapter.Gaps, gaps(map[string][]string{"the engine combines the segments' results": {"limit", "count", "having", "distinct", "count distinct"}}))
			}
			fdwtest.Run(t, adapter)
		})
	}
}

func TestRandomQueries(t *testing.T) {
	t.Parallel()
	for _, kind := range routes {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			random.Pushdown(t, kind, (*harness.World).Reindex)
		})
	}
}
