package operations_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
)

const (
	heavyRunning = "pgweave_heavy_queries_running"
	heavyWaiting = "pgweave_heavy_queries_waiting"
)

func TestHeavyQueriesQueueAndCheapOnesPass(t *testing.T) {
	t.Parallel()
	w := harness.New(t, "--max-heavy-queries", "1")
	w.Load(harness.Postgres, "CREATE TABLE t AS SELECT generate_series(1, 300000) AS id; CREATE INDEX ON t (id); ANALYZE t")
	const sent = `pgweave_source_queries_total{server="postgres"}`
	w.Check("SELECT id FROM t WHERE id = 5")
	first := start(t, w.Proxy, endless)
	w.Proxy.AwaitMetric(t, heavyRunning, 1, 1)
	second := start(t, w.Proxy, endless)
	w.Proxy.AwaitMetric(t, heavyWaiting, 1, 1)
	before := w.Proxy.Metric(t, sent)
	large := start(t, w.Proxy, "SELECT count(*) FROM t WHERE id > random() - 1")
	w.Proxy.AwaitMetric(t, heavyWaiting, 2, 2)
	if w.Proxy.Metric(t, sent) != before {
		t.Error("a query that was expected to be heavy holds a connection while it waits")
	}

	conn := w.Ours.PgConn()
	expect(t, conn, "SELECT id FROM t WHERE id = 5", "", "5")
	expect(t, conn, "CREATE TEMP TABLE few AS SELECT generate_series(1, 10) AS id", "")
	expect(t, conn, "SELECT sum(id) FROM t JOIN few USING (id)", "", "55")
	expect(t, conn, "SELECT count(*) FROM (SELECT FROM t WHERE random() < 2 LIMIT 3) some_rows", "", "3")
	second.cancel(t)
	w.Proxy.AwaitMetric(t, heavyWaiting, 1, 1)
	first.cancel(t)
	checkResult(t, "the query that waited", <-large.answer, "", "300000")
	w.Proxy.AwaitMetric(t, heavyRunning, 0, 0)
}

func TestAnIdleCursorLendsItsPlace(t *testing.T) {
	t.Parallel()
	conn := connect(t, harness.Start(t, "--max-heavy-queries", "1"))
	expect(t, conn, "BEGIN", "")
	for _, name := range []string{"a", "b"} {
		expect(t, conn, "DECLARE "+name+" CURSOR FOR SELECT n FROM generate_series(1, 100000) n, (SELECT sum(m % 2) FROM generate_series(1, 60000000) m) s(s) WHERE n < s ORDER BY n", "")
		expect(t, conn, "FETCH "+name, "", "1")
	}
	expect(t, conn, "FETCH ABSOLUTE 100000 FROM a", "", "100000")
}

func TestSpillLimit(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, "--memory-limit", "128MiB", "--spill-limit", "8MiB")
	conn := connect(t, proxy)
	const wide = "SELECT n, md5(n::text) || repeat('x', 1000) AS s FROM generate_series(1, 1000000) n"
	expect(t, conn, wide+" ORDER BY s OFFSET 999999", "53200")
	if got := run(conn, "CREATE TEMP TABLE t AS "+wide); got.Code() != "53200" || !strings.Contains(got.Message(), "--spill-limit") {
		t.Error(got)
	}
	proxy.AwaitNoSpill(t)
	expect(t, conn, "SELECT sum(n) FROM generate_series(1, 4) n", "", "10")
}

func TestLimitsOnClients(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, "--max-connections", "1", "--max-statement-size", "1KiB", "--max-message-size", "64KiB",
		"--statement-timeout", "1h", "--idle-timeout", "2h", "--idle-in-transaction-timeout", "3h")
	conn := connect(t, proxy)
	for setting, want := range map[string]string{
		"max_connections": "1", "statement_timeout": "1h", "idle_session_timeout": "2h", "idle_in_transaction_session_timeout": "3h",
	} {
		expect(t, conn, "SHOW "+setting, "", want)
	}
	_, err := pgconn.Connect(t.Context(), proxy.URL("db"))
	checkResult(t, "one client too many", harness.Result{Err: err}, "53300")
	proxy.AwaitMetric(t, `pgweave_connections_refused_total{sqlstate="53300"}`, 1, 1)

	longest := fmt.Sprintf("%1024s", "SELECT 1")
	expect(t, conn, longest, "", "1")
	expect(t, conn, longest+" ", "54000")
	checkResult(t, "a long simple query", harness.Result{Err: conn.Exec(t.Context(), longest+" ").Close()}, "54000")
	checkResult(t, "a long message", harness.Run(conn, "SELECT $1", []string{strings.Repeat("x", 65<<10)}, false), "54000")
}

func TestLoginTimeout(t *testing.T) {
	t.Parallel()
	silent, err := net.Dial("tcp", harness.Start(t, "--login-timeout", "50ms").Address)
	check(t, err)
	defer silent.Close()
	if words, _ := io.ReadAll(silent); !strings.Contains(string(words), "57014") {
		t.Errorf("got %q", words)
	}
}

func TestConnectionsPerSource(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Native(harness.Postgres, "CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(0.05)")
	w.Exec(w.Ours, "ALTER SERVER postgres OPTIONS (ADD max_connections '2')")
	var all []running
	for range 8 {
		all = append(all, start(t, w.Proxy, "TABLE slow"))
	}
	for _, each := range all {
		checkResult(t, "a query that waits for a connection", <-each.answer, "", "1")
	}
	w.Proxy.AwaitMetric(t, `pgweave_source_connections{server="postgres"}`, 1, 2)
}

// The queries wait for the one connection for longer than a server may take to be found.
func TestABusyMongoDBIsNotDown(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	cable, _ := behindCable(t, w, harness.MongoDB)
	w.Load(harness.MongoDB, "CREATE TABLE t AS SELECT repeat('x', 100000) AS pad")
	w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER mongodb OPTIONS (SET url '%s?maxPoolSize=1')", w.Source(harness.MongoDB)))
	const sql = "SELECT length(reverse(pad)) FROM t"
	expect(t, w.Ours.PgConn(), sql, "", "100000")
	cable.FailAfter(50_000, func(*net.TCPConn) bool {
		time.Sleep(5 * time.Second)
		return true
	})
	for _, each := range []running{start(t, w.Proxy, sql), start(t, w.Proxy, sql)} {
		checkResult(t, sql, <-each.answer, "", "100000")
	}
}

func TestDrain(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, "--drain-timeout", "10m")
	idle, inTransaction := connect(t, proxy), connect(t, proxy)
	expect(t, inTransaction, "BEGIN", "")
	busy := start(t, proxy, "SELECT pg_sleep(600)")
	harness.Await(t, "statements", func() int {
		return len(run(idle, "SELECT FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()").Rows)
	}, 1, 1)
	check(t, syscall.Kill(proxy.Pid(), syscall.SIGTERM))

	_, err := idle.ReceiveMessage(t.Context())
	checkResult(t, "an idle client", harness.Result{Err: err}, "57P01")
	_, err = pgconn.Connect(t.Context(), proxy.URL("db"))
	checkResult(t, "a new client", harness.Result{Err: err}, "57P03")
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
		if status, _ := proxy.Get(t, path); status != want {
			t.Errorf("%s: %d", path, status)
		}
	}
	expect(t, inTransaction, "SELECT sum(n) FROM generate_series(1, 4) n", "", "10")
	busy.cancel(t)
	expect(t, inTransaction, "COMMIT", "")
	awaitExit(t, proxy)
	if log := proxy.Log(); !strings.Contains(log, "msg=stopped") {
		t.Errorf("the log ends:\n%s", log)
	}
}

func awaitExit(t *testing.T, proxy *harness.Proxy) {
	t.Helper()
	harness.Await(t, "processes", func() int {
		if proxy.Exited() {
			return 0
		}
		return 1
	}, 0, 0)
}

// These are the signals of a bad pointer, a failed assertion and a mapped file that has shrunk.
func TestACrashEndsTheProcess(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS} {
		proxy, err := harness.Launch()
		check(t, err)
		t.Cleanup(proxy.Stop)
		busy := start(t, proxy, endless)
		proxy.AwaitMetric(t, heavyRunning, 1, 1)
		check(t, syscall.Kill(proxy.Pid(), signal))
		awaitExit(t, proxy)
		if got := <-busy.answer; got.Err == nil {
			t.Errorf("%s: the client got %s", signal, got)
		}
	}
}
