package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestStateIsPrivate(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, url := range []string{w.OracleURL, w.URL} {
		a, b := dial(t, url), dial(t, url)
		a.expect("Ready I", "CREATE TEMP TABLE t AS SELECT 1; PREPARE p AS SELECT 1; SET TimeZone = 'Asia/Tokyo'; DECLARE c CURSOR WITH HOLD FOR SELECT 1")
		a.expect("Ready T", "BEGIN; CREATE VIEW v AS SELECT 1")
		for sql, want := range map[string]string{"TABLE t": "42P01", "TABLE v": "42P01", "EXECUTE p": "26000", "FETCH c": "34000", "SHOW TimeZone": "(UTC)"} {
			b.expect(want, sql)
		}
		b.expect("(2)", "CREATE TEMP TABLE t AS SELECT 2; TABLE t")
		a.expect("(1)", "COMMIT; TABLE t")
		b.expect("(1)", "TABLE v")
	}
}

func TestActivity(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t)
	watcher, watched := dial(t, proxy.URL("db")), dial(t, proxy.URL("sales")+"&application_name=watched")
	const activity = "SELECT datname, usename, state, xact_start IS NULL, query FROM pg_stat_activity WHERE application_name = 'watched'"
	watched.expect("Ready T", "BEGIN")
	watcher.expect("(sales|pgweave|idle in transaction|f|BEGIN)", activity)
	watched.expect("Ready E", "SELECT nothing")
	watcher.expect("|idle in transaction (aborted)|", activity)
	watched.expect("Ready I", "ROLLBACK; CREATE SERVER s FOREIGN DATA WRAPPER postgres OPTIONS (url 'postgres://127.0.0.1/x')")
	watched.expect("Ready I", "CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (password 'hunter2')")
	if got := watcher.say(activity); !strings.Contains(got, "|idle|t|CREATE USER MAPPING") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
	watcher.expect("(active)", "SELECT state FROM pg_stat_activity WHERE pid = pg_backend_pid()")
	const encryption = "SELECT ssl, version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	watcher.expect("(f|NULL)", encryption)
	dial(t, strings.Replace(proxy.URL("db"), "sslmode=disable", "sslmode=require", 1)).expect("(t|TLSv1.3)", encryption)
	watcher.expect("(t|t|t|t|scram-sha-256:pgweave)", `SELECT client_port = inet_client_port(), '127.0.0.1:' || inet_server_port() = '`+proxy.Address+`',
		datid = (SELECT oid FROM pg_database), pg_get_userbyid(usesysid) = user, system_user FROM pg_stat_activity WHERE pid = pg_backend_pid()`)
	watcher.expect("WARNING 01000", "SELECT pg_cancel_backend(999999)")
	watcher.expect("(t)", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'watched'")
	watcher.expect("SELECT 0", activity)
	if got := watched.answer(1); got != "FATAL 57P01" {
		t.Errorf("got %s", got)
	}
	if n := gauge(t, proxy, `pgweave_errors_total{sqlstate="42703"}`)(); n != 1 {
		t.Errorf("%d errors were counted", n)
	}
}

func TestRepeatableReadHoldsASnapshot(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, d := testserver.Connect(t, w.Source(harness.Postgres)), dial(t, w.URL)
	const count = "SELECT count(*) FROM nums"
	d.expect("(5)", "BEGIN ISOLATION LEVEL REPEATABLE READ; "+count)
	w.Exec(source, "DELETE FROM nums WHERE n = 1")
	d.expect("(5)", "SAVEPOINT s; "+count)
	d.expect("ERROR 0A000", "SELECT * FROM docs") // a standalone MongoDB has no snapshots
	d.expect("(5)", "ROLLBACK TO s; "+count)
	d.expect("(4)", "COMMIT; BEGIN; "+count)
	w.Exec(source, "DELETE FROM nums WHERE n = 2")
	d.expect("(3)", count+"; COMMIT")
	d.expect("ERROR 0A000", "BEGIN ISOLATION LEVEL SERIALIZABLE; "+count)
	await(t, "open transactions at the source", func() (n int) {
		check(t, source.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state ~ 'transaction'").Scan(&n))
		return n
	}, none)
}

// Both servers must write the same bytes for awkward text, and pgweave must read them back.
func TestCopyRoundTrip(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Load(harness.Postgres, `CREATE TABLE t AS
		WITH part AS (SELECT unnest(ARRAY['', E'\n', E'\r', E'\t', '\', '.', 'N', ',', '"', '''', 'é', ' ', '|']) AS s)
		SELECT row_number() OVER () AS n, a.s || b.s || c.s AS s, nullif(b.s, '') AS nullable FROM part a, part b, part c`)
	const all = "(SELECT * FROM %s ORDER BY n) TO STDOUT (%s)"
	for _, options := range []string{"FORMAT text", "DELIMITER '|', NULL '', HEADER", "FORMAT csv", `FORMAT csv, QUOTE '''', ESCAPE '\', NULL 'N'`, "FORMAT binary"} {
		var want, got, again bytes.Buffer
		must(w.Oracle.PgConn().CopyTo(t.Context(), &want, "COPY "+fmt.Sprintf(all, "t", options)))(t)
		must(w.Ours.PgConn().CopyTo(t.Context(), &got, "COPY "+fmt.Sprintf(all, "t", options)))(t)
		w.Exec(w.Ours, "DISCARD TEMP; CREATE TEMP TABLE back AS TABLE t WITH NO DATA")
		must(w.Ours.PgConn().CopyFrom(t.Context(), bytes.NewReader(want.Bytes()), "COPY back FROM STDIN ("+options+")"))(t)
		must(w.Ours.PgConn().CopyTo(t.Context(), &again, "COPY "+fmt.Sprintf(all, "back", options)))(t)
		if got.String() != want.String() || again.String() != want.String() {
			t.Errorf("%s: written alike: %v, read back: %v", options, got.String() == want.String(), again.String() == want.String())
		}
	}
}

func TestCopyReadsFilesAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	d := dial(t, harness.Start(t).URL("db"))
	d.expect("Ready I", "CREATE TEMP TABLE t (n int, s text)")
	for _, data := range []string{"1,a\n2,b\n", "1,a\r\n2,b\r\n", "1,a\r2,b", "\ufeff1,a\r\n2,\"b\""} {
		d.expect("CopyIn", "TRUNCATE t; COPY t FROM STDIN CSV; SELECT * FROM t ORDER BY n")
		d.expect("(1|a) · (2|b) · SELECT 2", fmt.Sprintf("CopyData %q", data), "CopyDone")
	}
}

func TestAnalyzeRenewsEstimates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := dial(t, w.URL)
	for _, sql := range []string{"EXPLAIN TABLE nums", "EXPLAIN TABLE docs"} {
		d.expect("rows=", sql)
	}
	w.Native(harness.Postgres, "INSERT INTO nums SELECT generate_series(6, 700); ANALYZE nums")
	w.Documents("docs", `{"id": 6}`, `{"id": 7}`)
	d.expect("rows=700", "ANALYZE nums (n); EXPLAIN TABLE nums")
	d.expect("rows=7", "ANALYZE; EXPLAIN TABLE docs")
	d.expect("ERROR 42P01", "ANALYZE missing")
}

// A position counts characters, from the start of the whole query.
func TestErrorsHavePositionsAndHints(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, sql := range []string{
		"SELECT 'é'; SELECT 'ü' FROM WHERE", "SELECT 'é'; SELECT nme FROM nums", "SELECT 'é'; SELECT lower(1)",
		"PREPARE p AS SELECT 'é' FROM missing", "EXPLAIN SELECT n + name FROM nums", "COPY (SELECT nothing) TO STDOUT",
		"SELECT 1 FROM nums WHERE n = '1'", "SELECT 1 FROM nums WHERE n = '22'", "SELECT 1 FROM nums WHERE n = 'many'",
	} {
		var answers []string
		for _, conn := range []*pgx.Conn{w.Oracle, w.Ours} {
			failure := new(pgconn.PgError)
			errors.As(conn.PgConn().Exec(t.Context(), sql).Close(), &failure)
			answers = append(answers, fmt.Sprintf("%s at %d, hint: %v", failure.Code, failure.Position, failure.Hint != ""))
		}
		if answers[0] != answers[1] {
			t.Errorf("%s: got %s, want %s", sql, answers[1], answers[0])
		}
	}
}

// Each of PostgreSQL's settings is refused by name, or is of the same kind and takes its own value.
func TestEverySettingIsKnown(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, row := range harness.Run(w.Oracle.PgConn(), "SELECT name, context FROM pg_settings", nil, false).Rows {
		shown := harness.Run(w.Ours.PgConn(), "SELECT current_setting($1)", row[:1], false)
		switch {
		case shown.Err != nil:
			if shown.Code() != "0A000" || !strings.Contains(shown.Message(), row[0]) {
				t.Errorf("%s: %s", row[0], shown)
			}
		case row[1] == "user":
			if _, d := w.DiffOnce("SELECT vartype, unit, min_val, max_val, enumvals FROM pg_settings WHERE name = $1", row[0]); d != nil {
				t.Errorf("%s: %s", row[0], d)
			}
			w.Exec(w.Ours, "SET "+row[0]+" FROM CURRENT")
		}
	}
}
