package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// numbered joins count copies of a format, in which %[1]d counts from 1 and %[2]d from 0.
func numbered(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format+"%.0[3]s", i+1, i, "")
	}
	return strings.Join(items, separator)
}

func nested(depth int, before, middle, after string) string {
	return strings.Repeat(before, depth) + middle + strings.Repeat(after, depth)
}

var largeStatements = map[string]string{
	"IN":               "SELECT id FROM t WHERE id IN (" + numbered(100_000, "%d0", ",") + ")",
	"NOT IN":           "SELECT id FROM t WHERE name NOT IN (" + numbered(20_000, "'n%d0'", ",") + ")",
	"rows IN":          "SELECT id FROM t WHERE (id, name) IN (" + numbered(1000, "(%[1]d0, 'n%[1]d0')", ",") + ")",
	"rows with NULL":   "SELECT id, (nullif(id % 9, 0), nullif(price, 3)) IN (" + numbered(70, "(%d, %d.0)", ",") + ") FROM t",
	"OR":               "SELECT id FROM t WHERE " + numbered(2000, "id = %d0", " OR "),
	"AND":              "SELECT id FROM t WHERE " + numbered(500, "id <> %d0", " AND "),
	"CASE":             "SELECT CASE id " + numbered(300, "WHEN %[1]d0 THEN 'a%[1]d'", " ") + " END FROM t",
	"VALUES":           "SELECT word FROM t JOIN (VALUES " + numbered(20_000, "(%[1]d, 'w%[1]d')", ",") + ") v (id, word) USING (id)",
	"columns":          "SELECT " + numbered(1600, "id + %d", ",") + " FROM t",
	"aggregates":       "SELECT " + numbered(200, "sum(CASE WHEN id = %d THEN price END)", ",") + " FROM t",
	"UNION ALL":        numbered(200, "SELECT name FROM t WHERE id = %d", " UNION ALL "),
	"UNION":            numbered(50, "SELECT %d / 2", " UNION "),
	"joins":            "SELECT count(*) FROM t t0 " + numbered(40, "JOIN t t%[1]d ON t%[1]d.id = t%[2]d.id", " "),
	"left joins":       "SELECT count(t40.id) FROM t t0 " + numbered(40, "LEFT JOIN t t%[1]d ON t%[1]d.id = t%[2]d.id + 1", " "),
	"WITH":             "WITH w0 AS (TABLE t), " + numbered(50, "w%d AS (SELECT id + 1 AS id FROM w%d WHERE id > 3)", ",") + " TABLE w50",
	"sum":              "SELECT id" + strings.Repeat(" + id", 500) + " FROM t",
	"calls":            "SELECT " + nested(300, "replace(", "name", ", '1', '2')") + " FROM t",
	"nested CASE":      "SELECT " + nested(100, "CASE WHEN id % 7 = 0 THEN price ELSE ", "0", " END") + " FROM t",
	"nested FROM":      nested(100, "SELECT id * 3 / 2 % 99 AS id FROM (", "TABLE t", ") s"),
	"nested IN":        "SELECT id FROM t" + nested(30, " WHERE id IN (SELECT id + 1 FROM t", "", ")"),
	"nested subselect": "SELECT " + nested(30, "(SELECT 1 + ", "id", ")") + " FROM t",
	"subquery CASE":    "SELECT CASE " + numbered(12, "WHEN EXISTS (SELECT FROM t u WHERE u.id = t.id * %[1]d + 90) THEN %[1]d", " ") + " END FROM t",
}

func TestLargeStatements(t *testing.T) {
	for _, kind := range []harness.Kind{harness.MongoDB, harness.Postgres} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.Load(kind, `CREATE TABLE t AS SELECT id, 'n' || id AS name, (id / 4.0)::numeric(6,2) AS price FROM generate_series(1, 100) id; ANALYZE t`)
			w.Exec(w.Oracle, "SET jit = off; SET statement_timeout = '20s'")
			for name, sql := range largeStatements {
				t.Run(name, func(t *testing.T) {
					if want, difference := w.Diff(harness.Query{SQL: sql, TextOnly: true}); difference != nil {
						difference.SQL = name
						t.Errorf("%.600s", difference)
					} else if want.Err != nil {
						t.Errorf("it fails on PostgreSQL too: %v", want.Err)
					}
				})
			}
		})
	}
}
