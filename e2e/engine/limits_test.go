// Package engine_test holds the engine to its promises on memory, streaming and whole results.
package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
)

func connect(t *testing.T, proxy *harness.Proxy) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), proxy.URL("test"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func expect(t *testing.T, conn *pgconn.PgConn, sql, code string, rows ...string) {
	t.Helper()
	if got := harness.Run(conn, sql, nil, false); got.Code() != code || code == "" && !slices.Equal(got.Lines(), rows) {
		t.Errorf("%.200s\ngot  %.500s\nwant %s %v", sql, got, code, rows)
	}
}

func TestWorkBeyondTheMemoryLimit(t *testing.T) {
	conn := connect(t, harness.Start(t, "--memory-limit", "128MiB"))
	// 130 MB of rows.
	const wide = "(SELECT n, n::text || '" + "0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789" + "' AS s FROM generate_series(1, 1000000) n)"
	t.Run("a sort spills", func(t *testing.T) {
		expect(t, conn, "SELECT n FROM "+wide+" w ORDER BY s OFFSET 999999", "", "999999")
	})
	t.Run("a join spills", func(t *testing.T) {
		expect(t, conn, "SELECT count(*) FROM "+wide+" a JOIN "+wide+" b ON a.s = b.s", "", "1000000")
	})
	t.Run("what cannot spill fails alone", func(t *testing.T) {
		expect(t, conn, "SELECT cardinality(array_agg(s)) FROM "+wide+" w", "53200")
		expect(t, conn, "SELECT sum(n) FROM generate_series(1, 4) n", "", "10")
	})
}

func TestResultsStream(t *testing.T) {
	conn := connect(t, harness.Start(t))
	expect(t, conn, "BEGIN", "")
	// Either result would take hours to finish.
	expect(t, conn, "DECLARE a CURSOR FOR SELECT n * 2 FROM generate_series(1, 1000000000000) n", "")
	expect(t, conn, "DECLARE b CURSOR FOR SELECT md5(n::text) < 'g' FROM generate_series(1, 1000000000000) n", "")
	expect(t, conn, "FETCH 2 FROM a", "", "2", "4")
	expect(t, conn, "FETCH 1 FROM b", "", "t")
	expect(t, conn, "FETCH 1 FROM a", "", "6")
	expect(t, conn, "COMMIT", "")
}

func TestAnErrorInMidStreamIsNoShortResult(t *testing.T) {
	conn := connect(t, harness.Start(t))
	expect(t, conn, "SELECT 1 / (n - 1500000) FROM generate_series(1, 1600000) n", "22012")
	expect(t, conn, "SELECT sqrt((1500000 - n)::float8) > 0 FROM generate_series(1, 1600000) n", "2201F")
}

func TestLargeStatements(t *testing.T) {
	conn := connect(t, harness.Start(t))
	list := func(count int, format, separator string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i+1)
		}
		return strings.Join(items, separator)
	}
	expect(t, conn, "SELECT count(*) FROM generate_series(0, 200000, 2) n WHERE n IN ("+list(100_000, "%d", ",")+")", "", "50000")
	expect(t, conn, "SELECT count(*) FROM generate_series(0, 9000, 2) n WHERE "+list(3000, "n = %d", " OR "), "", "1500")
	expect(t, conn, "SELECT sum(n) FROM (VALUES "+list(20_000, "(%d)", ",")+") v(n)", "", "200010000")
	expect(t, conn, "SELECT sum(n) FROM ("+list(300, "SELECT %d AS n", " UNION ALL ")+") u", "", "45150")
	// Written out, each level would double the expression.
	doubling := "SELECT n FROM generate_series(0, 0) n"
	for range 60 {
		doubling = "SELECT n + n AS n FROM (" + doubling + ") t WHERE n + n >= 0"
	}
	expect(t, conn, doubling, "", "0")
}
