package mongodb_test

import (
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
)

// examined runs a query, and counts the index keys or documents that the server looked at.
func (w world) examined(sql string) (count int64) {
	w.t.Helper()
	w.exec(sql) // so that its statistics have been drawn
	w.command(`{"profile": 2}`)
	w.exec(sql)
	w.command(`{"profile": 0}`)
	profile := w.Mongo().Collection("system.profile")
	var entries []struct{ KeysExamined, DocsExamined int64 }
	must(0, must(profile.Find(w.t.Context(), bson.D{})).All(w.t.Context(), &entries))
	for _, entry := range entries {
		count += max(entry.KeysExamined, entry.DocsExamined)
	}
	return must(count, profile.Drop(w.t.Context()))
}

// TestLargeCollection has enough documents to be sampled, for inference and for costs.
func TestLargeCollection(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Load(harness.MongoDB, `
		CREATE TABLE t AS SELECT i AS id, i % 5000 AS k, 'name' || i AS s, (i % 3)::text || 'x' AS g, nullif(i * 7919 % 100003, 5)::bigint AS n,
			CASE WHEN i % 40000 = 1 THEN 'NaN' WHEN i % 30000 > 0 THEN i * 7907 % 100003 / 4.0 END::float8 AS f,
			timestamptz '2020-01-01+00' + i * interval '1 hour' AS at, CASE WHEN i % 50000 > 0 THEN i * 0.5::float8 END AS x
		FROM generate_series(1, 110000) i;
		CREATE INDEX ON t (k); CREATE INDEX ON t (s); CREATE INDEX ON t (at); CREATE INDEX ON t (x)`)
	w.Load(harness.Postgres, "CREATE TABLE few AS SELECT i * 7 AS k FROM generate_series(1, 5) i; ANALYZE few")

	for sql, most := range map[string]int64{
		"SELECT id FROM t WHERE k = 7":                                            30,
		"SELECT id FROM t WHERE k BETWEEN 7 AND 8 AND g <> '1x'":                  70,
		"SELECT id FROM t WHERE k IN (1, 2) OR s = 'name9'":                       70,
		"SELECT id FROM t WHERE s LIKE 'name1234%'":                               30,
		"SELECT id FROM t WHERE s ~ '^name1234[0-9]$'":                            30,
		"SELECT id FROM t WHERE s > 'name9999'":                                   30,
		"SELECT id FROM t WHERE x IS NULL":                                        10,
		"SELECT count(*) FROM t WHERE at::date = '2021-03-04'":                    40,
		"SELECT id FROM t ORDER BY at DESC LIMIT 5":                               30,
		"SELECT x FROM t ORDER BY x DESC LIMIT 5":                                 30,
		"SELECT s FROM t ORDER BY s LIMIT 5 OFFSET 3":                             30,
		"SELECT id FROM t WHERE x > 50000 ORDER BY x LIMIT 5":                     40,
		"SELECT id FROM t ORDER BY at DESC, id LIMIT 5":                           3000,
		"SELECT count(*), sum(n) FROM t JOIN few USING (k)":                       150,
		"SELECT a.id, b.id FROM t a JOIN t b ON b.k = a.id WHERE a.s = 'name123'": 40,
	} {
		w.Check(sql)
		if got := w.examined(sql); got > most {
			t.Errorf("%s\nexamined %d, want at most %d", sql, got, most)
		}
	}
	for _, sql := range []string{
		"SELECT count(*) FROM t WHERE f > 24000",
		"SELECT count(*), sum(f) FROM t WHERE f BETWEEN 5 AND 900 AND n < 30000",
		"SELECT count(*) FROM t WHERE f < 900 OR n >= 100000",
		"SELECT count(*) FROM t WHERE upper(g) = '1X' AND n <= 5",
		"SELECT f FROM t ORDER BY f DESC LIMIT 10",
		"SELECT f FROM t ORDER BY f DESC NULLS LAST LIMIT 10",
		"SELECT id FROM t ORDER BY f NULLS FIRST, id LIMIT 10 OFFSET 2",
		"SELECT n FROM t ORDER BY n LIMIT 10",
		"SELECT n FROM t WHERE n < 50000 ORDER BY n DESC LIMIT 3",
		"SELECT g, sum(f), max(n) FROM t GROUP BY g",
	} {
		w.Check(sql)
	}
	w.expectRemote("SELECT count(*) FROM t", "$group", true)
	w.expectRemote("SELECT id, count(*) FROM t GROUP BY id", "$group", false)
	w.expectRemote("SELECT a.id FROM t a JOIN t b ON b.k = a.id", "$lookup", false)
	w.expectRemote("SELECT f FROM t ORDER BY f LIMIT 10", "finds too few", true)

	// Inference misses what lies in the middle, but not the newest document.
	w.command(`{"update": "t", "updates": [{"q": {"id": 110000}, "u": {"$set": {"newest": true}}}]}`)
	w.exec("CREATE FOREIGN TABLE inferred () SERVER mongodb OPTIONS (table 't')")
	const columns = "_id text, id bigint, k bigint, s text, g text, n %s, f float8, at timestamptz, x float8, newest boolean"
	w.expectColumns("inferred", fmt.Sprintf(columns, "bigint"))
	w.command(`{"update": "t", "updates": [{"q": {"id": 55555}, "u": {"$set": {"n": "many", "k": "some"}}}]}`)
	id := must(w.Mongo().Collection("t").FindOne(t.Context(), d("id", 55555)).Raw()).Lookup("_id").ObjectID().Hex()
	for _, sql := range []string{
		"SELECT n FROM inferred", "SELECT id FROM inferred WHERE n < 7", "SELECT count(*) FROM inferred WHERE n > 7",
		"SELECT id FROM inferred ORDER BY n LIMIT 1", "SELECT sum(n) FROM inferred",
		"SELECT id FROM t WHERE k < 1", "SELECT id FROM t ORDER BY k LIMIT 1",
	} {
		w.expectError(sql, "22000", id)
	}
	w.exec("CALL pgweave.refresh('inferred')")
	w.expect("SELECT n, k FROM inferred WHERE id = 55555", "many|some")
}
