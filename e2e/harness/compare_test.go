package harness

import (
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// A comparer that is too lenient would let every other test pass.
func TestCompareTellsAnswersApart(t *testing.T) {
	conn := testserver.Connect(t, testserver.Postgres(t)).PgConn()
	const pairs = "SELECT * FROM (VALUES (1, 'a'), (1, 'b'), (2, 'c')) t(n, s) "
	for _, c := range []struct{ want, got, reason string }{
		{pairs, pairs + "ORDER BY s DESC", ""},
		{pairs + "ORDER BY n", pairs + "ORDER BY n, s DESC", ""},
		{pairs + "ORDER BY 1", pairs + "ORDER BY n DESC", "order"},
		{pairs + "ORDER BY n + 0, s", pairs + "ORDER BY n, s DESC", "order"},
		{"SELECT -n, s FROM (" + pairs + ") t ORDER BY -n", "SELECT -n, s FROM (" + pairs + ") t ORDER BY -n, s DESC", ""},
		{"VALUES (1), (1), (2)", "VALUES (1), (2), (2)", "rows"},
		{"SELECT NULL::text AS a", "SELECT 'NULL'::text AS a", "rows"},
		{"SELECT NULL::text AS a", "SELECT ''::text AS a", "rows"},
		{"SELECT 1.0 AS a", "SELECT 1.00 AS a", "rows"},
		{"SELECT 0::float8 AS a", "SELECT '-0'::float8 AS a", "rows"},
		{"SELECT 0.3::float8 AS a", "SELECT 0.1::float8 + 0.2 AS a", "rows"},
		{"SELECT sum(0.3::float8) AS a", "SELECT 0.1::float8 + 0.2 AS a", ""},
		{"SELECT sum(0.3::float8) AS a", "SELECT 0.30001::float8 AS a", "rows"},
		{"SELECT sum('inf'::float8) AS a", "SELECT '-inf'::float8 AS a", "rows"},
		{"SELECT 1 AS a", "SELECT 1 AS b", "columns"},
		{"SELECT 1 AS a WHERE false", "SELECT 1::int8 AS a WHERE false", "columns"},
		{"SELECT 1::numeric(3) AS a", "SELECT 1::numeric AS a", "columns"},
		{"SELECT 1/0", "SELECT 'x'::int", "SQLSTATE"},
		{"SELECT 1/0", "SELECT 2/0", ""},
	} {
		for _, binary := range []bool{false, true} {
			want := Run(conn, c.want, nil, binary)
			reason := RulesFor(c.want, want.Columns).Compare(Run(conn, c.got, nil, binary), want)
			if !strings.Contains(reason, c.reason) || (reason == "") != (c.reason == "") {
				t.Errorf("%s against %s: got %q, want %q", c.got, c.want, reason, c.reason)
			}
		}
	}
}
