package tpch_test

import (
	"fmt"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/e2e/tpch"
)

func TestQueriesAcrossMongoDBAndPostgres(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	data, err := tpch.Generate(ctx, 0.02, tpch.Exact)
	must(err)
	defer data.Close()

	w := harness.New(t)
	must(data.ToPostgres(ctx, w.Oracle, tpch.Tables...))
	// Without it, PostgreSQL scans lineitem once for each part in Q17 and Q20.
	w.Exec(w.Oracle, "CREATE INDEX ON lineitem (l_partkey)")

	relational := []string{"region", "nation", "supplier", "customer", "partsupp"}
	must(data.ToPostgres(ctx, testserver.Connect(t, w.Source(harness.Postgres)), relational...))
	w.Import(harness.Postgres, relational...)
	for _, table := range []string{"orders", "lineitem", "part"} {
		must(data.ToMongoDB(ctx, w.Mongo(), table))
		columns, err := data.Definition(ctx, table)
		must(err)
		w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE %[1]s (%[2]s) SERVER mongodb OPTIONS (table '%[1]s')", table, columns))
	}

	queries, err := data.Queries(ctx)
	must(err)
	if len(queries) != 22 {
		t.Fatalf("the generator has %d queries", len(queries))
	}
	for i, sql := range queries {
		t.Run(fmt.Sprintf("Q%02d", i+1), func(t *testing.T) {
			want, difference := w.Diff(harness.Query{SQL: sql})
			switch {
			case difference != nil:
				t.Error(difference)
			case len(want.Rows) == 0 || want.Rows[0][0] == harness.Null:
				t.Errorf("the answer at this scale proves nothing: %s", want)
			}
		})
	}
}
