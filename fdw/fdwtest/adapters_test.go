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

func TestAdapters(t *testing.T) {
	for _, adapter := range []fdwtest.Adapter{
		{Kind: harness.Postgres},
		{Kind: harness.MySQL, Gaps: mysqlGaps},
		{Kind: harness.MariaDB, Gaps: mysqlGaps},
	} {
		t.Run(string(adapter.Kind), func(t *testing.T) {
			t.Parallel()
			fdwtest.Run(t, adapter)
		})
	}
}
