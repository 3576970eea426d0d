package access_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// Each query fails if it is ever evaluated on row 2, which no view shows.
var probes = []string{
	"SELECT id FROM %s WHERE code::int > 0",
	"SELECT id FROM %s WHERE 1 / (id - 2) < 5",
	"SELECT id FROM %s WHERE id = 2 AND code::int > 0 OR id = 1",
	"SELECT id FROM (SELECT id, code::int AS n FROM %s) x WHERE n > 0",
	"SELECT id FROM %s WHERE number > 0",
	"SELECT id FROM %s WHERE number = 7",
	"SELECT id FROM %s JOIN (VALUES (7), (8)) k (n) ON code::int = n",
	"SELECT id FROM %s WHERE 10 / (2 - id) IN (SELECT 10 * id FROM allowed)",
	"SELECT id FROM allowed a WHERE EXISTS (SELECT FROM %s v WHERE v.code::int = a.id + 6)",
	"SELECT (SELECT id FROM %s v WHERE 1 / (v.id - 2) < a.id) FROM allowed a",
	"WITH c AS MATERIALIZED (SELECT * FROM %s) SELECT id FROM c WHERE code::int > 0",
	"WITH c AS (SELECT * FROM %s) SELECT x.id FROM c x, c y WHERE x.code::int = y.code::int",
	"SELECT min(id) FROM %s GROUP BY code HAVING code::int > 0",
	"SELECT sum(1 / (2 - id)) FROM %s",
	"SELECT id FROM (SELECT id, code FROM %s UNION ALL SELECT 5, '0') u WHERE code::int > 0",
	"SELECT id FROM %s ORDER BY code::int LIMIT 1",
}

var hidingViews = map[string]string{
	"cheap":  "staff WHERE team = 'open'",
	"costly": "staff WHERE md5(team || 'x') || reverse(team) = md5('openx') || 'nepo'",
	"joined": "staff JOIN allowed USING (id)",
	"listed": "staff WHERE id IN (SELECT id FROM allowed)",
}

func TestViewsLeakNoHiddenRow(t *testing.T) {
	t.Parallel()
	for _, kind := range []harness.Kind{harness.Postgres, harness.MongoDB} {
		t.Run(string(kind), func(t *testing.T) {
			w := harness.New(t)
			w.Load(kind, `CREATE TABLE staff (id int, team text, code text); INSERT INTO staff VALUES (1, 'open', '7'), (2, 'closed', 'hidden');
				CREATE TABLE allowed AS SELECT 1 AS id`)
			c := client{w.Ours, t}
			for name, from := range hidingViews {
				c.do("CREATE VIEW " + name + " AS SELECT id, code, code::int AS number FROM " + from)
			}
			if !slices.ContainsFunc(probes, func(probe string) bool { return c.run(fmt.Sprintf(probe, "joined")).Err != nil }) {
				t.Error("no probe reaches the hidden row even without a barrier")
			}
			c.do("CREATE ROLE ann; GRANT SELECT ON cheap, costly, joined, listed, allowed TO ann; SET ROLE ann")
			for _, pushdown := range []string{"off", "on"} {
				c.do("SET pgweave.pushdown = " + pushdown)
				for name := range hidingViews {
					for _, probe := range probes {
						c.expect(fmt.Sprintf(probe, name), "1")
					}
				}
			}
			c.refused("EXPLAIN ANALYZE TABLE costly", "42501", "hides rows")
			if plan := c.rows("EXPLAIN TABLE costly"); strings.Contains(fmt.Sprint(plan), "rows=") {
				t.Errorf("the plan counts hidden rows: %q", plan)
			}
			if sent := fmt.Sprint(w.Remote("SELECT id FROM cheap WHERE id = 12345 AND code::int > 0")); !strings.Contains(sent, "12345") {
				t.Errorf("a harmless filter was not sent: %s", sent)
			}
			if plan := fmt.Sprint(w.Explain("SELECT code, count(*) FROM cheap WHERE id = 1 GROUP BY 1")); strings.Contains(plan, "Barrier") {
				t.Errorf("a harmless query has a barrier: %s", plan)
			}
		})
	}
}

func TestMisfitsOfHiddenRowsAreNotQuoted(t *testing.T) {
	t.Parallel()
	harness.RunScript(t, "misfits", `documents pay unimported
{"_id": "ann", "amount": 5}
{"_id": "hidden", "amount": "classified"}

pgweave
CREATE FOREIGN TABLE pay (_id text, amount bigint) SERVER mongodb;
CREATE VIEW own AS SELECT * FROM pay WHERE _id = current_user;
CREATE ROLE ann; CREATE ROLE bob; GRANT SELECT ON own TO ann; GRANT SELECT (amount) ON pay TO bob; SET ROLE ann

query pgweave
SELECT amount FROM own WHERE amount > 1
---- rows
5

pgweave
SET ROLE bob

query pgweave
SELECT amount FROM pay
---- error 22000
a stored value does not fit its column
`)
}
