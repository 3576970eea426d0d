package sqlfront_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/sqlfront"
)

func TestDescribesAsPostgres(t *testing.T) {
	o := newOracle(t)
	_, err := o.Exec(t.Context(), `
		CREATE TABLE t (id int PRIMARY KEY, s text, v varchar(9), c char(3), n numeric(8,2), f float8, b bool, d date, ts timestamp, a int[], j jsonb);
		CREATE TABLE u (id bigint, s text)`)
	if err != nil {
		t.Fatal(err)
	}
	statements, err := os.ReadFile("testdata/describe.sql")
	if err != nil {
		t.Fatal(err)
	}
	all := o.tables()
	for line := range strings.Lines(string(statements)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		if got, want := all.describe(line), o.describe(line); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", line, got, want)
		}
	}
}

func table(oid uint32, name string, columns ...string) *plan.Table {
	t := &plan.Table{OID: oid, Schema: "public", Name: name}
	for i, c := range columns {
		t.Columns = append(t.Columns, plan.TableColumn{Name: c, Number: int16(i + 1), Type: types.Int4.Type(), Hidden: c == "_doc"})
	}
	return t
}

// expect checks the result names of each statement, or its SQLSTATE.
func (all tables) expect(t *testing.T, want map[string]string) {
	t.Helper()
	for sql, want := range want {
		got := all.describe(sql)[:5]
		if q, err := all.bind(sql); err == nil {
			var names []string
			for _, r := range q.Results {
				names = append(names, r.Name)
			}
			got = strings.Join(names, " ")
		}
		if got != want {
			t.Errorf("%.200s: got %s, want %s", sql, all.describe(sql), want)
		}
	}
}

func TestUnquotedNamesMayDifferInCase(t *testing.T) {
	tables{
		table(1, "Orders", "userId", "Total", "TOTAL", "Zip", "zip", "_doc"), table(2, "users", "userid"),
		table(3, "Twin"), table(4, "TWIN"),
	}.expect(t, map[string]string{
		`SELECT userid FROM orders`:                                "userId",
		`SELECT ORDERS.USERID FROM public.orders`:                  "userId",
		`SELECT "Orders" . userid FROM "Orders"`:                   "userId",
		`SELECT userid FROM orders GROUP BY userid ORDER BY 1`:     "userId",
		`SELECT DISTINCT userid FROM orders ORDER BY userid`:       "userId",
		`SELECT userid FROM orders UNION SELECT 1 ORDER BY userid`: "userId",
		`SELECT userid FROM orders JOIN users USING (userid)`:      "userId",
		`SELECT zip FROM orders`:                                   "zip",
		`SELECT userid FROM orders, users`:                         "userid",
		`SELECT (SELECT userid FROM orders) FROM users`:            "userid",
		`SELECT total FROM orders`:                                 "42702",
		`SELECT "userid" FROM orders`:                              "42703",
		`SELECT o."userid" FROM orders o`:                          "42703",
		`SELECT U&"userid" FROM orders`:                            "42703",
		`SELECT 1 FROM "orders"`:                                   "42P01",
		`SELECT 1 FROM twin`:                                       "42P01",
	})
}

func TestHiddenColumnsAreLeftOutOfStars(t *testing.T) {
	tables{table(1, "a", "x", "_doc"), table(2, "b", "x", "_doc")}.expect(t, map[string]string{
		`SELECT * FROM a`:                 "x",
		`SELECT a.*, _doc FROM a`:         "x _doc",
		`SELECT * FROM a NATURAL JOIN b`:  "x",
		`SELECT y, _doc FROM a q (y)`:     "y _doc",
		`SELECT * FROM a q (y, z)`:        "42P10",
		`SELECT _doc FROM (TABLE a) AS q`: "42703",
	})
}

func (all tables) view(t *testing.T, oid uint32, name, sql string) *plan.Table {
	t.Helper()
	definition, results, err := sqlfront.BindView(sqlfront.Context{Catalog: all, Env: types.DefaultEnv()}, sql)
	if err != nil {
		t.Fatal(err)
	}
	view := table(oid, name)
	view.View = definition
	for i, r := range results {
		view.Columns = append(view.Columns, plan.TableColumn{Name: r.Name, Number: int16(i + 1), Type: r.Type})
	}
	return view
}

func TestViewKeepsTheMeaningOfItsNames(t *testing.T) {
	view := tables{table(1, "t", "a", "b")}.view(t, 9, "v", "SELECT * FROM t WHERE t.a > 0")
	renamed, impostor := table(1, "renamed", "b", "a", "later"), table(2, "t", "a", "b")
	q, err := tables{impostor, renamed, view}.bind("TABLE v")
	if err != nil {
		t.Fatal(err)
	}
	if len(q.Results) != 2 {
		t.Errorf("the view has %d columns", len(q.Results))
	}
	var tested []int
	plan.Walk(q.Root, func(n plan.Node) {
		if filter, ok := n.(*plan.Filter); ok && filter.Input.(*plan.Scan).Table == renamed {
			tested = append(tested, slices.Index(filter.Output(), filter.Cond.(*plan.Compare).Left.(*plan.Column)))
		}
	})
	if !slices.Equal(tested, []int{0}) {
		t.Errorf("the view tests columns %v of its table, not the first", tested)
	}
}

func BenchmarkPointLookup(b *testing.B) {
	all := tables{table(1, "orders", "key", "customer", "status", "total", "day", "priority", "clerk", "shipping", "comment")}
	for b.Loop() {
		if _, err := all.bind("SELECT key, total FROM orders WHERE key = 32001"); err != nil {
			b.Fatal(err)
		}
	}
}
