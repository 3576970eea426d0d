package segments

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

var statements = flag.Int("statements", 150, "how many random queries to run")

var (
	conditions = []string{
		"few = 'a'", "few <> 'a'", "few IN ('', 'é', 'none')", "few NOT IN ('b', 'B')", "few NOT IN ('b', NULL)", "few IS NULL", "few > 'a'",
		`few < U&'\FFFD'`, `few >= U&'\+01F600'`, "few IS DISTINCT FROM 'b'", "few LIKE 'a%'", "few NOT LIKE '_'", "upper(few) = 'B'",
		"many = 'u42'", "many = 'none'", "many IN ('u1', 'u2', 'u3')", "many < 'u1004'", "many >= 'u995'", "many LIKE 'u12_'", "many LIKE '%77'", "many IS NOT NULL",
		"small = 3", "small <> 3", "small IN (0, 6, 9)", "small < 2", "big > 99000", "big <= 0", "big IS NULL", "big >= 9223372036854775807",
		"big < -9223372036854775807", "big NOT IN (1, 2)", "big IS DISTINCT FROM 7", "big % 2 = 0",
		"d = 0", "d < 0", "d >= '-0'", "d > 6", "d = 'NaN'", "d < 'Infinity'", "d IN (0, 0.125, 'NaN')", "f > 1.3", "f = 0.5", "f IS NULL",
		"drifted = '7'", "drifted < '2'", "dropped = 1", "dropped IS NULL", "dropped <> 1",
		"'y' = ANY (tags)", "tags && '{x,z}'", "tags @> '{x,y}'", "tags @> '{}'", "tags IS NULL", "2 = ANY (numbers)", "numbers @> '{3}'",
		"doc IS NULL", "doc ->> 'a' = 'x'",
		"__time < '2026-03-28 12:00:00.0005Z'", "__time >= '2026-03-29 01:00Z'", "__time > '2026-04-20Z'", "__time = '2026-04-01 00:41Z'",
		"__time <> '2026-04-01Z'", "__time IN ('2026-04-01Z', '2026-05-01 00:14Z', '2026-03-28 00:00:05.003Z')", "__time < 'infinity'",
		"__time::date = '2026-03-29'", "extract(hour FROM __time) = 3",
	}
	keys = []string{
		"few", "many", "small", "big", "d", "f", "drifted", "dropped", "tags", "length(many)", "doc ->> 'a'", "doc -> 'b' ->> 'c'", "doc ->> 'b.c'", "doc ->> 'b'",
		"date_trunc('day', __time)", "date_trunc('hour', __time)", "date_trunc('month', __time)", "date_trunc('week', __time)", "__time::date",
		"extract(minute FROM __time)", "extract(dow FROM __time)",
	}
	calls = []string{
		"count(*)", "count(big)", "count(few)", "count(tags)", "count(doc)", "count(dropped)", "sum(big)", "sum(small)", "sum(d)", "sum(f)", "sum(dropped)",
		"avg(big)", "avg(f)", "min(big)", "max(big)", "min(d)", "max(d)", "max(f)", "min(__time)", "max(__time)", "min(many)", "count(DISTINCT many)",
		"count(*) FILTER (WHERE small = 1)", "sum(big) FILTER (WHERE few = 'a')", "sum(small * 2)",
	}
	zones = []string{"UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"}
)

func some(r *rand.Rand, from []string, n int) (picked []string) {
	for _, i := range r.Perm(len(from))[:n] {
		picked = append(picked, from[i])
	}
	return picked
}

func condition(r *rand.Rand, depth int) string {
	if depth == 0 {
		return some(r, conditions, 1)[0]
	}
	a, b := condition(r, depth-1), condition(r, r.IntN(depth))
	return fmt.Sprintf([]string{"(%s AND %s)", "(%s AND %s)", "(%s OR %s)", "NOT (%s OR %s)", "(%s OR NOT %s)"}[r.IntN(5)], a, b)
}

func query(r *rand.Rand) string {
	where := " FROM t WHERE " + condition(r, r.IntN(3))
	switch r.IntN(6) {
	case 0:
		return "SELECT " + strings.Join(some(r, names, 3), ", ") + where + " AND small = 1"
	case 1:
		return fmt.Sprintf("SELECT __time, many, big%s ORDER BY 1 %s, 2, 3 LIMIT %d OFFSET %d", where, []string{"ASC", "DESC"}[r.IntN(2)], 1<<r.IntN(13), r.IntN(3))
	}
	groups := some(r, keys, r.IntN(3))
	return "SELECT " + strings.Join(append(some(r, calls, 1+r.IntN(3)), groups...), ", ") + where + " GROUP BY (" + strings.Join(groups, ", ") + ")"
}

func TestQueries(t *testing.T) {
	w := newWorld(t)
	w.Check("SELECT * FROM t")
	w.Check("SELECT few, many, count(*) FROM t a JOIN (VALUES ('u7'), ('u8')) v(k) ON many = k GROUP BY 1, 2")
	w.Check("SELECT a.few, sum(a.big) FROM t a JOIN generate_series(1, 3) s ON small = s GROUP BY 1")
	w.Check("SELECT count(*), count(DISTINCT few || drifted), count(tags[2]) FROM t WHERE length(few) < small")
	for _, cond := range conditions {
		w.Check("SELECT count(*), sum(big) FROM t WHERE " + cond)
	}
	for i := range *statements {
		r := rand.New(rand.NewPCG(uint64(i), 0))
		zone := "SET TimeZone = '" + some(r, zones, 1)[0] + "'"
		w.Exec(w.Ours, zone)
		w.Exec(w.Oracle, zone)
		if w.Check(query(r)); t.Failed() {
			t.Fatalf("statement %d, after %s", i, zone)
		}
	}
}

func TestWorkIsDoneInTheSegments(t *testing.T) {
	w := newWorld(t)
	for sql, want := range map[string][]string{
		"SELECT count(*) FROM t WHERE __time >= '2026-04-02Z' AND __time < '2026-04-03Z'": {"1 of 3 read; pruned 2 by time", "actual rows=1 "},
		"SELECT * FROM t WHERE many = 'none'":                                             {"0 of 3 read", "3 by dictionary"},
		"SELECT few, avg(big) FROM t GROUP BY 1":                                          {"grouped by few", "actual rows=27 "},
		"SELECT date_trunc('year', __time), count(*) FROM t GROUP BY 1":                   {"actual rows=3 "},
		"SELECT doc -> 'b' ->> 'c', count(*) FROM t GROUP BY 1":                           {"actual rows=9 "},
		"SELECT * FROM t ORDER BY __time LIMIT 5":                                         {"1 of 3 read"},
		"SELECT * FROM t ORDER BY __time DESC LIMIT 5":                                    {"pruned 1 by time"}, // April is cheaper to sort than to rule out
	} {
		explained := strings.Join(harness.Run(w.Ours.PgConn(), "EXPLAIN ANALYZE "+sql, nil, false).Lines(), "\n")
		for _, part := range want {
			if !strings.Contains(explained, part) {
				t.Errorf("%s\nlacks %q:\n%s", sql, part, explained)
			}
		}
	}
}
