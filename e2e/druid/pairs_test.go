package druid

import (
	"fmt"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// Random values of each type that Druid has go from it into every other store, and back.
func TestEveryTypeThroughEveryOtherStore(t *testing.T) {
	const values = "__time, n, d, f, s, tags, counts, doc"
	stores := []struct{ name, url, with string }{
		{"pg", testserver.Postgres(t), ""},
		{"my", testserver.MariaDB(t), ""},
		{"docs", testserver.MongoDB(t), ""},
		{"csv", "file://" + t.TempDir(), "WITH (format = 'csv')"},
		{"jsonl", "file://" + t.TempDir(), "WITH (format = 'jsonl')"},
		{"parquet", "file://" + t.TempDir(), ""},
	}
	var flags []string
	for _, s := range stores {
		flags = append(flags, "--source", s.name+"="+s.url)
	}
	w := newWriter(t, "n bigint, d float8, f real, s text, tags text[], counts bigint[], doc jsonb, via text", flags...)
	w.Load(harness.Postgres, `SELECT setseed(0.5); CREATE TABLE original AS
		SELECT timestamptz '2026-01-01 00:00Z' + random(0, 172800000) * interval '1 ms' AS __time, n, random_normal() * 10 ^ random(-200, 200) AS d,
			random_normal()::real AS f, s, ARRAY[s, 'a"b'] AS tags, ARRAY[n, NULL] AS counts, jsonb_build_object('s', s, 'list', ARRAY[i, 1]) AS doc
		FROM (SELECT i, random(-9223372036854775807, 9223372036854775807) >> random(0, 63) AS n, substr(E'é😀\t\n\\N,"007 ', random(1, 12), random(0, 6)) AS s
			FROM generate_series(1, 200) i) r;
		INSERT INTO original (__time) VALUES ('2026-01-01 00:00Z')`)
	w.both("INSERT INTO t SELECT " + values + " FROM original")
	for _, s := range stores {
		w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER %s OPTIONS (ADD writable 'true')", s.name))
		w.Exec(w.Ours, fmt.Sprintf("CREATE TABLE %s.copied %s AS SELECT %s FROM t WHERE via IS NULL", s.name, s.with, values))
		w.Exec(w.Ours, fmt.Sprintf("INSERT INTO t SELECT %s, '%s' FROM %[2]s.copied", values, s.name))
		w.Exec(w.Oracle, fmt.Sprintf("INSERT INTO t SELECT %s, '%s' FROM original", values, s.name))
	}
	w.check(everyRow)
}
