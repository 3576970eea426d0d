package operations_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/faults"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// The table is larger than what the sockets hold, and than one batch of MongoDB's.
const (
	scanRows  = 6000
	scanTable = "CREATE TABLE t AS SELECT n::bigint AS id, repeat(md5(n::text), 32) AS pad FROM generate_series(1, 6000) n; CREATE INDEX ON t (id)"
)

// work is one query or cursor at a source.
type work struct{ kill func() }

func workAtPostgres(t *testing.T, address string) func() []work {
	conn := testserver.Connect(t, address)
	return func() (all []work) {
		rows, _ := conn.Query(t.Context(), "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgweave' AND state <> 'idle'")
		pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
		if err != nil {
			t.Error(err)
		}
		for _, pid := range pids {
			all = append(all, work{func() { _, _ = conn.Exec(t.Context(), "SELECT pg_terminate_backend($1)", pid) }})
		}
		return all
	}
}

func workAtMySQL(t *testing.T, address string) func() []work {
	db := testserver.ConnectMySQL(t, address)
	return func() (all []work) {
		var ids string
		err := db.QueryRow("SELECT coalesce(group_concat(id SEPARATOR ' '), '') FROM information_schema.processlist " +
			"WHERE command = 'Query' AND id <> connection_id() AND locate(concat('`', database(), '`.'), info)").Scan(&ids)
		if err != nil {
			t.Error(err)
		}
		for id := range strings.FieldsSeq(ids) {
			all = append(all, work{func() { _, _ = db.Exec("KILL " + id) }})
		}
		return all
	}
}

func workAtMongoDB(t *testing.T, address string) func() []work {
	db := testserver.ConnectMongo(t, address)
	admin := db.Client().Database("admin")
	return func() (all []work) {
		var found []struct{ Lsid struct{ ID bson.Binary } }
		cursor, err := admin.Aggregate(t.Context(), bson.A{bson.M{"$currentOp": bson.M{"idleCursors": true}}, bson.M{"$match": bson.M{"ns": db.Name() + ".t"}}})
		if err == nil {
			err = cursor.All(t.Context(), &found)
		}
		if err != nil {
			t.Error(err)
		}
		for _, each := range found {
			all = append(all, work{func() { admin.RunCommand(t.Context(), bson.M{"killSessions": bson.A{each.Lsid}}) }})
		}
		return all
	}
}

func TestFaults(t *testing.T) {
	t.Parallel()
	for kind, workAt := range map[harness.Kind]func(*testing.T, string) func() []work{
		harness.Postgres: workAtPostgres, harness.MongoDB: workAtMongoDB, harness.MySQL: workAtMySQL, harness.MariaDB: workAtMySQL,
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			var s faults.Subject
			w := harness.New(t)
			s.Proxy, s.Server, s.Table, s.Rows, s.Goroutines = w.Proxy, string(kind), "t", scanRows, w.Proxy.Metric(t, "go_goroutines")
			cable, direct := behindCable(t, w, kind)
			w.Load(kind, scanTable)
			if kind == harness.MongoDB {
				check(t, w.Mongo().Client().Disconnect(t.Context())) // it uses the cable too
			}
			list := workAt(t, direct)
			s.Cable, s.Busy = cable, func() int { return len(list()) }
			s.Kill = func() {
				for _, each := range list() {
					each.kill() // which fails if the work has ended
				}
			}
			faults.Run(t, s)
		})
	}
}

func TestRetryOnlyBeforeTheFirstRow(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	cable, _ := behindCable(t, w, harness.Postgres)
	w.Load(harness.Postgres, scanTable)
	const retries = `pgweave_source_retries_total{server="postgres"}`
	w.Check("TABLE t")
	cable.FailAfter(100_000, harness.Reset)
	w.Check("TABLE t")
	w.Proxy.AwaitMetric(t, retries, 1, 1)
	cable.FailAfter(3_000_000, harness.Cut) // a reset would also discard the first rows, if they were not read yet
	expect(t, w.Ours.PgConn(), "TABLE t", "08006")
	w.Proxy.AwaitMetric(t, retries, 1, 1)
	w.Proxy.AwaitMetric(t, `pgweave_source_errors_total{server="postgres"}`, 1, 1)
}

// The stalled query is heavy, and has the only place.
func TestAStalledSourceCostsOnlyItsOwnQueries(t *testing.T) {
	t.Parallel()
	w := harness.New(t, "--memory-limit", "128MiB", "--max-heavy-queries", "1")
	cable, _ := behindCable(t, w, harness.Postgres)
	w.Native(harness.Postgres, "CREATE VIEW wide AS SELECT generate_series(1, 1000000) AS id, repeat('x', 200) AS pad")
	stalled, resume := make(chan struct{}), make(chan struct{})
	cable.FailAfter(100<<20, func(*net.TCPConn) bool {
		close(stalled)
		<-resume
		return false
	})
	sort := start(t, w.Proxy, "SELECT id, pad FROM wide ORDER BY id + random() OFFSET 999999")
	select {
	case <-stalled:
	case early := <-sort.answer:
		t.Fatal(early, early.Message())
	}
	w.Proxy.AwaitMetric(t, `pgweave_spill_used_bytes{by="engine"}`, 1, many)
	expect(t, w.Ours.PgConn(), "SELECT sum(n % 2) FROM generate_series(1, 100000000) n", "", "50000000")
	close(resume)
	checkResult(t, "the sort", <-sort.answer, "08006")
	w.Proxy.AwaitNoSpill(t)
}

func TestRestartedSources(t *testing.T) {
	t.Parallel()
	tables, err := testserver.StartPostgres("synchronous_commit=on")
	check(t, err)
	t.Cleanup(func() { tables.Stop() })
	documents, err := testserver.StartMongo(testserver.Mongo7)
	check(t, err)
	t.Cleanup(documents.Stop)
	check(t, tables.Exec("postgres", "CREATE TABLE t AS SELECT 7 AS id; CREATE VIEW many AS SELECT generate_series(1, 1000000000) AS id"))
	journalled := bson.D{{Key: "insert", Value: "t"}, {Key: "documents", Value: bson.A{bson.M{"id": 7}}}, {Key: "writeConcern", Value: bson.M{"j": true}}}
	check(t, testserver.ConnectMongo(t, documents.URL("shop")).RunCommand(t.Context(), journalled).Err())
	proxy := harness.Start(t, "--source", "crm="+tables.URL("postgres"), "--source", "shop="+documents.URL("shop"))
	conn := connect(t, proxy)
	const both = "SELECT id FROM crm.t JOIN shop.t USING (id)"
	expect(t, conn, both, "", "7")

	scan := start(t, proxy, "SELECT sum(id * random()) FROM crm.many")
	proxy.AwaitMetric(t, `pgweave_source_rows_total{server="crm"}`, 1000, many)
	tables.Stop()
	checkResult(t, "a scan of a server that dies", <-scan.answer, "08006")
	expect(t, conn, "TABLE crm.t", "08001")
	expect(t, conn, "SELECT id FROM shop.t", "", "7")
	check(t, tables.Restart())
	expect(t, conn, both, "", "7")

	// This time no query sees the servers down, so the pools hold dead connections.
	check(t, tables.Restart())
	check(t, documents.Restart())
	expect(t, conn, both, "", "7")
}

func TestMongoDBFailsOver(t *testing.T) {
	t.Parallel()
	set, err := testserver.StartMongoReplicaSet(testserver.Mongo7, "set", 2)
	check(t, err)
	t.Cleanup(set.Stop)
	command := func(member int, database string, command bson.D) error {
		address := url.URL{Scheme: "mongodb", Host: set.Hosts[member], Path: "/" + database, RawQuery: "directConnection=true"}
		db := testserver.ConnectMongo(t, address.String())
		defer func() { check(t, db.Client().Disconnect(context.Background())) }()
		return db.RunCommand(t.Context(), command).Err()
	}
	check(t, command(0, "shop", bson.D{{Key: "insert", Value: "t"}, {Key: "documents", Value: bson.A{bson.M{"id": 7}}}, {Key: "writeConcern", Value: bson.M{"w": 2}}}))
	conn := connect(t, harness.Start(t, "--source", "shop="+set.URL("shop")+"&serverSelectionTimeoutMS=60000"))
	const sql = "SELECT id FROM shop.t"
	expect(t, conn, sql, "", "7")

	// A real step-down cannot be timed to meet a query, so first the primary only says that it has stepped down.
	check(t, command(0, "admin", bson.D{
		{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: bson.M{"times": 1}},
		{Key: "data", Value: bson.M{"failCommands": bson.A{"find", "aggregate"}, "errorCode": 11602, "appName": "pgweave"}},
	}))
	expect(t, conn, sql, "", "7")

	members := bson.A{bson.M{"_id": 0, "host": set.Hosts[0]}, bson.M{"_id": 1, "host": set.Hosts[1]}}
	check(t, command(0, "admin", bson.D{{Key: "replSetReconfig", Value: bson.M{"_id": "set", "version": 100, "members": members}}}))
	harness.Await(t, "elections that were won", func() int {
		expect(t, conn, sql, "", "7")
		return strings.Count(fmt.Sprint(command(1, "admin", bson.D{{Key: "replSetStepUp", Value: 1}})), "<nil>")
	}, 1, 1)
	expect(t, conn, sql, "", "7")
}
