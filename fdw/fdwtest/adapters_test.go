package fdwtest_test

import (
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/fdw/fdwtest"
)

var mysqlGaps = map[string]string{
	"regular expression": "its syntax and classes differ",
	"rollup":             "it has no grouping sets",
	"full join":          "it has no FULL JOIN",
	"except":             "only recent versions have it",
}

var mongoGaps = map[string]string{
	"rollup":          "it has no grouping sets",
	"join on text":    "no index would serve a $lookup",
	"full join":       "$lookup makes only inner and left joins",
	"exists":          "$lookup makes only inner and left joins",
	"in subquery":     "$lookup makes only inner and left joins",
	"scalar subquery": "subqueries run locally",
	"union all":       "it would send no fewer rows",
	"except":          "it has no such stage",
	"window":          "it would send no fewer rows",
}

var plainScans = []string{"all columns", "no columns"}

func TestAdapters(t *testing.T) {
	for _, adapter := range []fdwtest.Adapter{
		{Kind: harness.Postgres},
		{Kind: harness.MySQL, Gaps: mysqlGaps},
		{Kind: harness.MariaDB, Gaps: mysqlGaps},
		{Kind: harness.MongoDB, Gaps: mongoGaps},
		{Kind: harness.Parquet, Pushed: plainScans},
	} {
		t.Run(string(adapter.Kind), func(t *testing.T) {
			t.Parallel()
			fdwtest.Run(t, adapter)
		})
	}
}
