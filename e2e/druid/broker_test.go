package druid

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// Hourly rows around changes of the clocks in 2025 and before 1970, with the values on which Druid departs from PostgreSQL.
const trapRows = `SET TimeZone = 'UTC';
CREATE TABLE t AS SELECT n::bigint AS id, at,
	(ARRAY['a', 'ab', 'a' || U&'\FFFF' || 'z', E'ab\n', '', '😀', U&'\FFFD', U&'\D7FF', 'B', 'a%', NULL])[1 + n % 11] AS s,
	(ARRAY[9223372036854775807, -9223372036854775808, 9007199254740993, 1, -1, 9223372036854775806, NULL])[1 + n % 7]::bigint AS big,
	(ARRAY['NaN', 'Infinity', '-Infinity', '0', '-0', '0.1', '5e-324', '-2.5', NULL])[1 + n % 9]::float8 AS d,
	(ARRAY['NaN', '-0', '0.1', '2.5', NULL])[1 + n % 5]::real AS f,
	(ARRAY['NaN', 'Infinity', '-Infinity', '0', '-2.5', NULL])[1 + n % 6]::float8 AS indexed, 1e308::float8 AS huge, (n % 4)::bigint AS k,
	(ARRAY['{}', '{a}', '{b,a}', '{NULL}', '{b,NULL}', NULL])[1 + n % 6]::text[] AS tags,
	(ARRAY['{1,2}', '{}', '{NULL,3}', NULL])[1 + n % 4]::bigint[] AS counts
FROM (SELECT row_number() OVER ()::int AS n, day + step * interval '77 min 0.001 s' AS at
	FROM unnest('{2025-03-09,2025-11-02,2025-12-31,2025-10-04 12:00}'::timestamptz[]) day, generate_series(0, 18) step) r;
CREATE TABLE old AS SELECT timestamptz '1969-12-28 22:00' + n * interval '9 h 1 min' AS at FROM generate_series(0, 12) n`

// Each is answered by one native query that returns just the result's rows.
const pushedWhole = `
SELECT * FROM t
SELECT id FROM t WHERE at >= '2025-03-09 01:17:00.0005' AND at < '2025-11-02 01:17:00.0015'
SELECT id FROM t WHERE at IN ('2025-03-09', '2025-03-09 01:17:00.0011', '2025-11-02') OR s = 'a'
SELECT id FROM t WHERE at <> '2025-03-09' AND at < 'infinity'
SELECT id FROM t WHERE at < '2025-03-09 05:00' OR at::date = '2025-12-31'
SELECT id FROM t WHERE s = '' OR s IS NULL
SELECT id FROM t WHERE s NOT IN ('a', '') AND s > 'B'
SELECT id FROM t WHERE NOT (s = 'a' AND big > 0)
SELECT id FROM t WHERE s IS DISTINCT FROM '😀'
SELECT id FROM t WHERE s LIKE 'a%'
SELECT id FROM t WHERE s LIKE '%b' OR s LIKE 'a\%'
SELECT id FROM t WHERE s NOT LIKE '_' AND s NOT LIKE 'ab' AND s NOT LIKE ''
SELECT id FROM t WHERE s LIKE 'a_%z' OR starts_with(s, '😀')
SELECT id FROM t WHERE big = 9007199254740993 OR big > 9223372036854775806
SELECT id FROM t WHERE big < 0 OR big > 9223372036854775807
SELECT id FROM t WHERE d = 0 OR d = 'NaN'
SELECT id FROM t WHERE d > 0
SELECT id FROM t WHERE indexed <> 'Infinity' AND indexed >= '-Infinity' AND indexed < 'NaN'
SELECT id FROM t WHERE indexed <> -2.5 OR s NOT LIKE 'a_%z'
SELECT id FROM t WHERE indexed = '-0' OR indexed = 'NaN' OR indexed < -3
SELECT id FROM t WHERE d < 0
SELECT id FROM t WHERE d <> 'Infinity' AND d >= '-Infinity' AND d < 'NaN'
SELECT id FROM t WHERE d NOT IN (0.1, '-0')
SELECT id FROM t WHERE f > 0.1 AND f <> 0.1
SELECT id FROM t WHERE f = 0.1::real OR f <= 0
SELECT id FROM t WHERE 'a' = ANY (tags) OR counts && '{3,4}'
SELECT id FROM t WHERE tags @> '{a,b}' OR counts IS NULL
SELECT at, s, d, f FROM t ORDER BY at DESC LIMIT 25 OFFSET 2
SELECT count(*), count(s), sum(big), min(big), max(at), min(d), max(d), sum(k), avg(big) FROM t
SELECT count(*), sum(big), min(d), sum(f), count(DISTINCT s) FROM t WHERE id < 0
SELECT count(*), max(at) FROM t WHERE at > '2030-01-01' AND at < '2020-01-01'
SELECT s, sum(big), min(d), max(f), sum(d), count(*) FILTER (WHERE at > '2025-06-01' AND k = 1) FROM t GROUP BY s
SELECT id, min(d), sum(f) FROM t GROUP BY id ORDER BY 2 DESC, 1 LIMIT 50
SELECT s, count(*) FROM t GROUP BY s ORDER BY s LIMIT 10
SELECT s, count(*) FROM t GROUP BY s ORDER BY s DESC LIMIT 3
SELECT s FROM t GROUP BY s ORDER BY s DESC NULLS LAST LIMIT 3 OFFSET 1
SELECT big, sum(big) FROM t GROUP BY 1 ORDER BY 2 DESC LIMIT 5
SELECT big, k, sum(big) FROM t GROUP BY 1, 2 ORDER BY 3, 1 NULLS FIRST, 2 DESC LIMIT 26
SELECT id, max(big) FROM t GROUP BY 1 ORDER BY 2 DESC NULLS LAST, 1 LIMIT 25
SELECT s, k FROM t GROUP BY 1, 2 HAVING count(*) > 1 AND (max(big) < 2 OR s = '')
SELECT count(DISTINCT s) FROM t
SELECT k, count(DISTINCT big), count(*), sum(big), min(d) FILTER (WHERE id > 9) FROM t GROUP BY k ORDER BY 2, 1 LIMIT 3
SELECT DISTINCT at FROM t`

// These are not sent, or only in part. Druid's own SQL gets each of them wrong.
const keptLocal = `
SELECT id FROM t WHERE s > U&'\FFFD'
SELECT id FROM t WHERE NOT 'a' = ANY (tags)
SELECT d + 0, count(*) FROM t GROUP BY 1
SELECT count(DISTINCT s), count(DISTINCT big), count(DISTINCT d), max(s) FROM t
SELECT tags, count(*) FROM t GROUP BY 1
SELECT id FROM t ORDER BY big DESC, id LIMIT 12
SELECT sum(huge) FROM t
SELECT sum(big + 1) FROM t`

var fetchedRows = regexp.MustCompile(`actual rows=(\d+)`)

func ask(w *harness.World, sql string) harness.Result {
	return harness.Run(w.Ours.PgConn(), sql, nil, false)
}

func checkPushed(t *testing.T, w *harness.World, sql string) {
	t.Helper()
	want, difference := w.Diff(harness.Query{SQL: sql})
	plan := strings.Join(ask(w, "EXPLAIN ANALYZE "+sql).Lines(), "\n")
	switch fetched := fetchedRows.FindAllStringSubmatch(plan, -1); {
	case difference != nil:
		t.Errorf("%s\n%s\n%s", difference, difference.Got.Message(), plan)
	case len(want.Rows) == 0:
		t.Errorf("%s proves nothing: %s", sql, want)
	case len(fetched) != 1 || fetched[0][1] != fmt.Sprint(len(want.Rows)) || strings.Contains(plan, "topN"):
		t.Errorf("%s is not pushed:\n%s", sql, plan)
	}
}

func TestBrokerAnswersExactly(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Load(harness.Druid, trapRows)
	check := func(t *testing.T) {
		for sql := range strings.Lines(strings.TrimSpace(pushedWhole)) {
			checkPushed(t, w, sql)
		}
		for sql := range strings.Lines(strings.TrimSpace(keptLocal)) {
			w.Check(sql)
		}
	}
	t.Run("plain columns", check)
	t.Run("time buckets", func(t *testing.T) {
		for _, zone := range []string{"America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "XYZ3:30ABC,M3.2.0/0,M11.1.0/0", "UTC"} {
			w.Exec(w.Ours, "SET TimeZone = "+harness.Literal(zone))
			w.Exec(w.Oracle, "SET TimeZone = "+harness.Literal(zone))
			for _, table := range []string{"t", "old"} {
				for unit := range strings.FieldsSeq("second hour day week month quarter year") {
					checkPushed(t, w, fmt.Sprintf("SELECT date_trunc('%s', at), count(*) FROM %s GROUP BY 1 ORDER BY 1", unit, table))
				}
				checkPushed(t, w, "SELECT at::date, max(at) FROM "+table+" GROUP BY 1 ORDER BY 1 DESC LIMIT 4")
				w.Check("SELECT extract(hour FROM at), extract(dow FROM at), count(*) FROM " + table + " GROUP BY 1, 2")
				w.Check("SELECT date_trunc('month', at::timestamp), count(*) FROM " + table + " GROUP BY 1")
			}
		}
	})
	w.Reindex()
	t.Run("auto columns", check)
}
