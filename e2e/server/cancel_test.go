package server_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// await polls until a count is the wanted one.
func await(t *testing.T, what string, count func() int, wanted func(int) bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if n := count(); wanted(n) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s: still %d", what, n)
		}
	}
}

func some(n int) bool { return n > 0 }
func none(n int) bool { return n == 0 }

// busyAtPostgres counts pgweave's connections to the source that are not idle.
func busyAtPostgres(t *testing.T, w *harness.World) func() int {
	source := testserver.Connect(t, w.Source(harness.Postgres))
	return func() (n int) {
		check(t, source.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'pgweave' AND state <> 'idle' AND query ~ 'slow|many'`).Scan(&n))
		return n
	}
}

// busyAtMongoDB counts the operations and the open cursors on a collection.
func busyAtMongoDB(t *testing.T, w *harness.World, collections ...string) func() int {
	db := w.Mongo()
	pipeline := bson.A{
		bson.M{"$currentOp": bson.M{"idleCursors": true}},
		bson.M{"$match": bson.M{"ns": bson.Regex{Pattern: "^" + db.Name() + `\.(` + strings.Join(collections, "|") + ")$"}}},
	}
	return func() int {
		var operations []bson.M
		check(t, must(db.Client().Database("admin").Aggregate(t.Context(), pipeline))(t).All(t.Context(), &operations))
		return len(operations)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCancelReachesTheSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Native(harness.Postgres, "CREATE VIEW slow_postgres AS SELECT 1::bigint AS id FROM pg_sleep(600)")
	w.Load(harness.MongoDB, "CREATE TABLE many AS SELECT generate_series(1, 20000)::bigint AS id")
	sum := bson.M{"$reduce": bson.M{"input": bson.M{"$range": bson.A{"$id", 200000}}, "initialValue": 0, "in": bson.M{"$add": bson.A{"$$value", "$$this"}}}}
	check(t, w.Mongo().CreateView(t.Context(), "slow_mongodb", "many", bson.A{bson.M{"$match": bson.M{"$expr": bson.M{"$lt": bson.A{sum, 0}}}}}))
	w.Exec(w.Ours, "CREATE FOREIGN TABLE slow_mongodb (id bigint) SERVER mongodb")

	signal := func(function string) func(*pgconn.PgConn) {
		return func(*pgconn.PgConn) {
			w.Exec(w.Ours, "SELECT "+function+"(pid) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%slow%' AND pid <> pg_backend_pid()")
		}
	}
	ways := []struct {
		name, want string
		stop       func(*pgconn.PgConn)
	}{
		{"request", "57014", func(conn *pgconn.PgConn) { check(t, conn.CancelRequest(t.Context())) }},
		{"pg_cancel_backend", "57014", signal("pg_cancel_backend")},
		{"pg_terminate_backend", "57P01", signal("pg_terminate_backend")},
		{"disconnect", "closed", func(conn *pgconn.PgConn) { check(t, conn.Conn().Close()) }},
	}
	for table, busy := range map[string]func() int{"slow_postgres": busyAtPostgres(t, w), "slow_mongodb": busyAtMongoDB(t, w, "many", "slow_mongodb")} {
		for _, sql := range []string{"SELECT id FROM " + table, "SELECT count(*) FROM " + table + " FULL JOIN generate_series(1, 3) n ON n = id"} {
			for _, way := range ways {
				t.Run(table+"/"+way.name, func(t *testing.T) {
					conn := testserver.Connect(t, w.URL).PgConn()
					answer := make(chan harness.Result)
					go func() { answer <- harness.Run(conn, sql, nil, false) }()
					await(t, "no query has reached the source", busy, some)
					way.stop(conn)
					if got := (<-answer).Code(); !strings.Contains(got, way.want) {
						t.Errorf("%s: got %s", sql, got)
					}
					await(t, "queries at the source", busy, none)
					if way.want == "57014" {
						check(t, conn.Exec(t.Context(), "SELECT * FROM nums JOIN docs ON id = n").Close())
					}
				})
			}
		}
	}
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, url := range []string{w.OracleURL, w.URL} {
		for _, sql := range []string{"SELECT pg_sleep(600)", "SELECT sum(a * b % 7) FROM generate_series(1::bigint, 1000000) a, generate_series(1, 1000000) b"} {
			d := dial(t, url)
			d.expect("ERROR 57014 · Ready E", "BEGIN; SET LOCAL statement_timeout = 200; "+sql)
			d.expect("(1)", "ROLLBACK; SELECT 1")
		}
		for setting, want := range map[string]string{
			"SET idle_session_timeout = 20": "FATAL 57P05", "BEGIN; SET idle_in_transaction_session_timeout = 20": "FATAL 25P03",
		} {
			d := dial(t, url)
			d.expect("SET", setting)
			if got := d.answer(1); got != want {
				t.Errorf("%s: got %s", setting, got)
			}
		}
	}
}

func TestCancelOfAnIdleClientIsForgotten(t *testing.T) {
	t.Parallel()
	conn := testserver.Connect(t, harness.Start(t).URL("db")).PgConn()
	check(t, conn.CancelRequest(t.Context()))
	check(t, conn.Exec(t.Context(), "SELECT pg_sleep(0.01)").Close())
}

func get(t *testing.T, proxy *harness.Proxy, path string) string {
	response := must(http.Get("http://" + proxy.HTTP + path))(t)
	defer response.Body.Close()
	return response.Status + "\n" + string(must(io.ReadAll(response.Body))(t))
}

func gauge(t *testing.T, proxy *harness.Proxy, name string) func() int {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`)
	return func() int {
		return int(must(strconv.ParseFloat(line.FindStringSubmatch(get(t, proxy, "/metrics"))[1], 64))(t))
	}
}

// Clients leave in the middle of every kind of work. After the first round the pools are warm.
func TestClientsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Native(harness.Postgres, "CREATE VIEW many_rows AS SELECT generate_series(1, 1000000000) AS id")
	w.Load(harness.MongoDB, "CREATE TABLE many AS SELECT n AS id, repeat('x', 2000) AS pad FROM generate_series(1, 20000) n")
	round := func() {
		for _, sql := range []string{"SELECT * FROM many", "SELECT * FROM many_rows", "SELECT pad FROM many UNION ALL SELECT id::text FROM many_rows"} {
			for _, lines := range [][]string{
				{"BEGIN", "Parse - " + sql, "Bind p -", "Execute p 1", "Sync"},
				{"BEGIN; DECLARE c SCROLL CURSOR FOR " + sql + "; MOVE 5000 IN c"},
				{"CREATE TEMP TABLE t AS " + sql + " LIMIT 5000"},
			} {
				d := dial(t, w.URL)
				if got := d.say(lines...); strings.Contains(got, "ERROR") {
					t.Fatalf("%s: %.200s", lines, got)
				}
				check(t, d.Close())
			}
			d := dial(t, w.URL)
			d.send("COPY (" + sql + ") TO STDOUT")
			d.awaited = 0
			d.answer(10)
			check(t, d.Close())
		}
		await(t, "clients", gauge(t, w.Proxy, "pgweave_connections"), func(n int) bool { return n == 1 })
		await(t, "queries at PostgreSQL", busyAtPostgres(t, w), none)
		await(t, "cursors at MongoDB", busyAtMongoDB(t, w, "many"), none)
	}
	round()
	goroutines, files := gauge(t, w.Proxy, "go_goroutines"), gauge(t, w.Proxy, "process_open_fds")
	// A leak of one for each client of some kind would show as at least 9.
	const pooled = 8
	mostGoroutines, mostFiles := goroutines()+pooled, files()+pooled
	for range 3 {
		round()
	}
	await(t, fmt.Sprint("goroutines, of at most ", mostGoroutines), goroutines, func(n int) bool { return n <= mostGoroutines })
	await(t, fmt.Sprint("open files, of at most ", mostFiles), files, func(n int) bool { return n <= mostFiles })
}

// The results have no end in sight, so they would take all the memory unless the scans wait for the clients.
func TestStalledClientsHoldUpOnlyTheirScans(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Native(harness.Postgres, "CREATE VIEW many AS SELECT generate_series(1, 1000000000) AS id, repeat('x', 1000) AS pad")
	for _, sql := range []string{"TABLE many", "SELECT pad, title FROM many LEFT JOIN docs USING (id)", "SELECT pg_backend_pid() + id, reverse(pad), random() FROM many"} {
		d := dial(t, w.URL)
		d.send(sql)
		d.awaited = 0
		d.answer(2)
	}
	source := testserver.Connect(t, w.Source(harness.Postgres))
	await(t, "scans that wait", func() (n int) {
		check(t, source.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'").Scan(&n))
		return n
	}, func(n int) bool { return n == 3 })
	w.Check("SELECT name, title FROM nums JOIN docs ON id = n")
	memory := gauge(t, w.Proxy, "process_resident_memory_bytes")
	before := memory()
	await(t, "growth in bytes", func() (growth int) {
		time.Sleep(300 * time.Millisecond)
		now := memory()
		growth, before = now-before, now
		return growth
	}, func(n int) bool { return n < 1<<20 })
	if before > 500<<20 {
		t.Errorf("pgweave holds %d MB", before>>20)
	}
}
