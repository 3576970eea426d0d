package server_test

import (
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// Cancels land at every moment of a statement, while DDL replaces its sources. Each answer must be whole, or 57014.
func TestCancelsNeverCutAResultShort(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Load(harness.Postgres, "CREATE TABLE nums AS SELECT generate_series(1, 20000) AS n")
	w.Load(harness.MongoDB, "CREATE TABLE docs AS SELECT generate_series(1, 20000)::bigint AS id")
	w.Exec(w.Ours, "ALTER SERVER postgres OPTIONS (ADD max_connections '20')")
	tags := map[string]string{
		"TABLE nums": "SELECT 20000", "TABLE docs": "SELECT 20000", "SELECT n FROM nums WHERE n = 7": "SELECT 1",
		"SELECT n, id FROM nums JOIN docs ON id = n":                    "SELECT 20000",
		"SELECT n FROM nums UNION SELECT id + 1 FROM docs ORDER BY 1":   "SELECT 20001",
		"CREATE TEMP TABLE t ON COMMIT DROP AS SELECT id % 7 FROM docs": "SELECT 20000",
	}
	var clients sync.WaitGroup
	for sql, tag := range tags {
		conn := testserver.Connect(t, w.URL).PgConn()
		clients.Go(func() {
			began := time.Now()
			whole := harness.Run(conn, sql, nil, false)
			took := time.Since(began)
			for i := 0; i < 25 && whole.Tag == tag; i++ {
				var cancelling sync.WaitGroup
				cancelling.Go(func() {
					time.Sleep(rand.N(took / time.Duration(1+i%5)))
					_ = conn.CancelRequest(t.Context())
				})
				got := harness.Run(conn, sql, nil, false)
				if got.Code() != "57014" && (got.Tag != tag || len(got.Rows) != len(whole.Rows)) {
					t.Errorf("%s: %s", sql, got)
				}
				cancelling.Wait()
				whole = harness.Run(conn, sql, nil, false)
			}
			if whole.Tag != tag {
				t.Errorf("%s, without a cancel: %s", sql, whole)
			}
		})
	}
	for _, limit := range []string{"21", "22", "23", "24"} {
		w.Exec(w.Ours, "ALTER SERVER postgres OPTIONS (SET max_connections '"+limit+"')")
		time.Sleep(100 * time.Millisecond)
	}
	clients.Wait()
}

func TestShutdownWhileClientsWork(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, "--drain-timeout", "100ms")
	var clients []*dialogue
	for _, sql := range []string{
		"SELECT pg_sleep(600)", "SELECT sum(a * b % 7) FROM generate_series(1::bigint, 1000000) a, generate_series(1, 1000000) b",
		"BEGIN; DECLARE c CURSOR FOR SELECT generate_series(1, 1000000); FETCH c; CREATE TEMP TABLE t (n int); COPY t FROM STDIN",
	} {
		d := dial(t, proxy.URL("db"))
		d.send(sql)
		check(t, d.frontend.Flush())
		clients = append(clients, d)
	}
	watcher := dial(t, proxy.URL("db"))
	await(t, "working clients", func() int {
		return strings.Count(watcher.say("SELECT state FROM pg_stat_activity WHERE pid <> pg_backend_pid()"), "(active)")
	}, func(n int) bool { return n == len(clients) })
	proxy.StopWith(syscall.SIGTERM)
	for _, d := range clients {
		if got := d.answer(0) + d.answer(0); !strings.Contains(got, "FATAL 57P01") {
			t.Errorf("got %s", got)
		}
	}
	if log := proxy.Log(); !strings.Contains(log, "msg=stopped") {
		t.Errorf("the log ends:\n%s", log)
	}
}
