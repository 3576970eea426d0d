package mongodb_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func (w world) awaitState(table, state string) {
	w.t.Helper()
	eventually(w.t, "the copy of "+table+" was "+state, func() bool {
		return slices.Equal(slices.Compact(w.run("SELECT state FROM pgweave.accelerations WHERE table_name = '"+table+"'").Lines()), []string{state})
	})
}

func (w world) accelerate(table string) {
	w.t.Helper()
	w.exec("ALTER FOREIGN TABLE " + table + " OPTIONS (ADD accelerate 'true')")
	w.awaitState(table, "ready")
}

// awaitPlan waits, since on a busy machine a query may give up on the copy.
func (w world) awaitPlan(sql, part string) {
	w.t.Helper()
	eventually(w.t, fmt.Sprintf("the plan of %s had %q", sql, part), func() bool { return strings.Contains(w.run("EXPLAIN "+sql).String(), part) })
}

const fromCopy = "Remote: local copy"

// expectCopied compares the copy with the source, which is read with pushdown off.
func (w world) expectCopied(sql string, want ...string) {
	w.t.Helper()
	w.awaitPlan(sql, fromCopy)
	w.expect(sql, want...)
}

// restart kills pgweave, and starts it on the same data folder.
func (w world) restart(meanwhile func(), flags ...string) {
	w.t.Helper()
	w.Proxy.Stop()
	meanwhile()
	dir := w.Proxy.DataDir
	w.Proxy = harness.Start(w.t, append(flags, "--data-dir", dir)...)
	w.Proxy.DataDir, w.URL = dir, w.Proxy.URL("restarted")
	w.Ours = testserver.Connect(w.t, w.URL)
}

func (w world) copyFiles() []string {
	return must(filepath.Glob(filepath.Join(w.Proxy.DataDir, "copies", "*.duckdb")))
}

func (w world) expectCounted(series string) {
	w.t.Helper()
	w.Proxy.AwaitMetric(w.t, series, 1, math.MaxInt)
}

func TestAcceleration(t *testing.T) {
	t.Parallel()
	w := writableWorld(t, replicaSet().URL(databaseFor(t)))
	w.Documents("orders", `{"_id": 1, "n": 10, "items": [{"sku": "a", "tags": ["x"]}, {"sku": "b"}]}`, `{"_id": 2, "n": 20, "items": []}`)
	w.expect("SELECT count(*) FROM orders JOIN orders_items USING (_id) JOIN orders_items_tags USING (_id, items_idx)", "1")
	w.accelerate("orders")
	w.expect("SELECT table_name, state, progress, rows, bytes > 0, user_mapping FROM pgweave.accelerations ORDER BY 1",
		"orders|ready|1|2|t|public", "orders_items|ready|1|2|f|public", "orders_items_tags|ready|1|1|f|public")
	const joined = `SELECT _id, n, items_idx, "items.sku" FROM orders LEFT JOIN orders_items USING (_id) ORDER BY 1, 3`
	w.expectCopied(joined, "1|10|0|a", "1|10|1|b", "2|20|NULL|NULL")

	w.command(`{"update": "orders", "updates": [{"q": {"_id": 1}, "u": {"$pop": {"items": -1}}}, {"q": {"_id": 2}, "u": {"n": 21, "items": [{"sku": "c"}]}}]}`)
	w.exec("INSERT INTO orders (_id, n) VALUES (3, 30)")
	w.expectCopied(joined, "1|10|0|b", "2|21|0|c", "3|30|NULL|NULL")
	w.command(`{"delete": "orders", "deletes": [{"q": {"_id": 1}, "limit": 1}]}`)
	w.expectCopied(joined, "2|21|0|c", "3|30|NULL|NULL")
	w.expectCopied("SELECT count(*) FROM orders_items_tags", "0")

	w.awaitPlan("SELECT n FROM orders WHERE _id = 2", "Copy not used: an index at the source is faster")
	w.awaitPlan("SELECT _doc FROM orders", "Copy not used: it does not hold the column _doc")
	w.exec("BEGIN ISOLATION LEVEL REPEATABLE READ")
	w.expect("SELECT sum(n) FROM orders", "51")
	w.Documents("orders", `{"_id": 4, "n": 1}`)
	w.expect("SELECT sum(n) FROM orders", "51")
	w.exec("COMMIT; BEGIN; DELETE FROM orders WHERE n = 30")
	w.expect("SELECT sum(n) FROM orders", "22")
	w.exec("ROLLBACK")

	// A new field changes the table, and so the copy.
	w.Documents("orders", `{"_id": 5, "fresh": true}`)
	w.exec("CALL pgweave.refresh('public')")
	w.expectCopied("SELECT count(*), count(fresh) FROM orders", "4|1")

	w.Documents("next", `{"_id": 7, "n": 7, "items": [{"sku": "z"}]}`)
	w.admin(fmt.Sprintf(`{"renameCollection": "%s.next", "to": "%[1]s.orders", "dropTarget": true}`, w.Mongo().Name()))
	w.expect(joined, "7|7|0|z")
	w.expectCopied(joined, "7|7|0|z")
	w.expectCounted(`pgweave_copy_failures_total{cause="lost"}`)
	w.expectCounted(`pgweave_copy_bytes{schema="public",table="orders",user_mapping="public"}`)

	w.exec("ALTER FOREIGN TABLE orders OPTIONS (SET accelerate 'false')")
	w.expect("SELECT count(*) FROM pgweave.accelerations", "0")
	eventually(t, "the files were removed", func() bool { return len(w.copyFiles()) == 0 })
}

func TestAcceleratedMisfits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replicaSet().URL(databaseFor(t)))
	w.Documents("t", `{"_id": 1, "a": 1, "b": 1}`, `{"_id": {"x": "y"}, "a": 2, "b": 2}`)
	w.exec(`CREATE FOREIGN TABLE strict (a int, b int) SERVER mongodb OPTIONS (table 't');
		CREATE FOREIGN TABLE lax (a int, b int) SERVER mongodb OPTIONS (table 't', on_mismatch 'null')`)
	w.accelerate("strict")
	w.accelerate("lax")
	w.Documents("t", `{"_id": "odd", "a": "three", "b": 3}`)
	for range 2 {
		w.expectError("SELECT sum(a) FROM strict", "22000", `_id "odd"`)
		w.expect("SELECT b FROM strict WHERE a = 1 OR a IS NULL", "1")
		w.expectCopied("SELECT sum(b) FROM strict", "6")
		w.expectCopied("SELECT sum(a), count(*) FROM lax", "3|3")
		w.restart(func() {})
		w.awaitState("strict", "ready")
	}
	w.command(`{"update": "t", "updates": [{"q": {"b": {"$gt": 1}}, "u": {"$set": {"a": 3}}, "multi": true}]}`)
	w.expectCopied("SELECT sum(a) FROM strict", "7")
	w.command(`{"drop": "t"}`)
	w.expect("SELECT count(*) FROM strict", "0")
	w.awaitState("strict", "failed")
	w.Documents("t", `{"a": 5}`)
	w.expectCopied("SELECT a FROM strict", "5")
}

func TestAccelerationIsRefused(t *testing.T) {
	t.Parallel()
	const create = "CREATE FOREIGN TABLE t (n int) SERVER mongodb OPTIONS "
	w := newWorld(t)
	w.Documents("t", `{"n": 1}`)
	w.expectError(create+"(accelerate 'true')", "0A000", "standalone")
	w = newWorld(t, replicaSet().URL(databaseFor(t)))
	w.command(`{"create": "v", "viewOn": "t", "pipeline": []}`)
	w.expectError(create+"(table 'v', accelerate 'true')", "0A000", "a view has no change stream")
	w.expectError(create+"(pipeline '[{\"$limit\": 1}]', accelerate 'true')", "0A000", "pipeline")
	w.expectError(create+"(max_staleness '-1 s')", "22023", "interval")
}

func TestAcceleratedGrantsAndMappings(t *testing.T) {
	t.Parallel()
	key := filepath.Join(t.TempDir(), "key")
	server := must(testserver.StartMongoReplicaSet(testserver.Mongo7, "secured", 1, "--keyFile", must(key, os.WriteFile(key, []byte("sharedsecret"), 0o600))))
	t.Cleanup(server.Stop)
	as := func(user, database string) string {
		return strings.Replace(server.URL(database), "://", "://"+user+":secret@", 1)
	}
	command(t, testserver.ConnectMongo(t, server.URL("admin")), `{"createUser": "root", "pwd": "secret", "roles": ["root"]}`)
	shop := testserver.ConnectMongo(t, as("root", "admin")).Client().Database("shop")
	command(t, shop, `{"insert": "t", "documents": [{"n": 1}]}`)
	for _, user := range []string{"reader", "bob"} {
		command(t, shop, `{"createUser": "`+user+`", "pwd": "secret", "roles": ["read"]}`)
	}
	w := newWorld(t, as("reader", "shop"))
	w.importAll()
	w.accelerate("t")
	w.exec("CREATE ROLE ann; CREATE ROLE bob; GRANT SELECT ON t TO bob; SET ROLE ann")
	w.expectError("SELECT n FROM t", "42501", "")
	w.expect("SELECT count(*) FROM pgweave.accelerations", "0")
	w.exec("SET ROLE bob")
	w.expectCopied("SELECT n FROM t", "1")
	w.exec("RESET ROLE; CREATE USER MAPPING FOR bob SERVER mongodb OPTIONS (user 'bob', password 'secret'); SET ROLE bob")
	w.expectCopied("SELECT n FROM t", "1")
	w.expect("SELECT user_mapping FROM pgweave.accelerations ORDER BY 1", "bob", "public")
	command(t, shop, `{"revokeRolesFromUser": "bob", "roles": ["read"]}`)
	w.expectError("SELECT n FROM t", "42501", "permission denied by")
	w.exec("RESET ROLE")
	w.expectCopied("SELECT n FROM t", "1")
}

// The copy is larger than the engine's memory, so a query has to read its file.
func TestCopyDamagedWhileOpen(t *testing.T) {
	t.Parallel()
	w := world{harness.New(t, "--memory-limit", "192MiB"), t}
	w.UseSource(harness.MongoDB, replicaSet().URL(databaseFor(t)))
	w.insert("t", 1000, func(i int) bson.D { return d("_id", i, "a", slices.Repeat([]float64{0, 1}, 1000)) })
	columns := strings.Split("abcdefgh", "")
	w.exec("CREATE FOREIGN TABLE t (" + strings.Join(columns, " float8 OPTIONS (path 'a'), ") + " float8 OPTIONS (path 'a')) SERVER mongodb OPTIONS (unwind 'a')")
	w.accelerate("t")
	total := "SELECT sum(" + strings.Join(columns, " + ") + ") FROM t WHERE random() < 2" // MongoDB would take long to sum
	file := must(os.OpenFile(w.copyFiles()[0], os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteAt(bytes.Repeat([]byte{7}, int(must(file.Stat()).Size())), 0))
	eventually(t, "a query met the damage", func() bool {
		// A sort of more than the limit drives the copy's blocks out of the engine's memory.
		w.exec("SELECT n::text || '" + strings.Repeat("x", 250) + "' AS s FROM generate_series(1, 600000) n ORDER BY s OFFSET 600000")
		if got := w.run(total); !slices.Equal(got.Lines(), []string{"8000000"}) {
			t.Fatalf("got %s", got)
		}
		return strings.Contains(w.Proxy.Log(), "cause=damaged")
	})
	w.awaitPlan(total, fromCopy)
}

func TestAcceleratedCappedCollection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, replicaSet().URL(databaseFor(t)))
	w.command(`{"create": "t", "capped": true, "size": 4096, "max": 2, "collation": {"locale": "en", "strength": 1}}`)
	w.Documents("t", `{"_id": "a"}`, `{"_id": "b"}`)
	w.importAll()
	w.accelerate("t")
	w.Documents("t", `{"_id": "c"}`)
	w.Documents("t", `{"_id": "A"}`)
	w.expectCopied("SELECT * FROM t ORDER BY 1", "A", "c")
}

// failCommands makes the server fail some of pgweave's commands. The mode is "alwaysOn", "off" or {"times": n}.
func failCommands(t *testing.T, host, mode, data string) {
	t.Helper()
	admin := testserver.ConnectMongo(t, "mongodb://"+host+"/admin?directConnection=true")
	command(t, admin, fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": %s, "data": {"appName": "pgweave", %s}}`, mode, data))
}

const cutReads = `"failCommands": ["find", "aggregate", "getMore", "listCollections"], "closeConnection": true`

func TestCopyFaults(t *testing.T) {
	t.Parallel()
	server := must(testserver.StartMongoReplicaSet(testserver.Mongo7, "faulty", 1))
	t.Cleanup(server.Stop)
	w := newWorld(t, server.URL("shop"))
	const total = "SELECT count(*), count(filler) FROM t"
	w.insert("t", 20_000, func(i int) bson.D {
		return d("_id", i, "filler", fmt.Sprint(rand.Uint64(), rand.Uint64(), rand.Uint64()))
	})
	w.importAll()
	w.accelerate("t")

	w.restart(func() { w.Documents("t", `{"_id": -1}`) })
	w.expectCopied(total, "20001|20000")
	if strings.Contains(w.Proxy.Log(), "built a local copy") {
		t.Error("the copy was built again after a restart")
	}

	w.exec("ALTER FOREIGN TABLE t OPTIONS (ADD max_staleness '1 hour')")
	failCommands(t, server.Hosts[0], `"alwaysOn"`, cutReads)
	w.awaitState("t", "interrupted")
	if got := w.run(total); !slices.Equal(got.Lines(), []string{"20001|20000"}) {
		t.Errorf("within max_staleness, and without the source: %s", got)
	}
	w.exec("ALTER FOREIGN TABLE t OPTIONS (DROP max_staleness)")
	if got := w.run(total); got.Err == nil {
		t.Errorf("by default, and without the source: %s", got)
	}

	const historyLost = `"failCommands": ["aggregate"], "errorCode": 286`
	failCommands(t, server.Hosts[0], `"alwaysOn"`, historyLost)
	w.awaitState("t", "failed")
	failCommands(t, server.Hosts[0], `"off"`, historyLost)
	w.expectCopied(total, "20001|20000")
	w.expectCounted(`pgweave_copy_failures_total{cause="lost"}`)

	w.restart(func() {
		file := w.copyFiles()[0]
		if err := os.WriteFile(file, bytes.Repeat([]byte("damage"), 100_000), 0o600); err != nil {
			t.Fatal(err)
		}
	})
	w.expect(total, "20001|20000")
	w.expectCopied(total, "20001|20000")
	w.expectCounted(`pgweave_copy_failures_total{cause="damaged"}`)

	w.restart(func() { w.command(`{"update": "t", "updates": [{"q": {}, "u": {"$set": {"filler": "x"}}}]}`) }, "--copy-limit", "1MiB")
	w.awaitState("t", "failed")
	w.expect(total, "20001|20000")
	w.expect("SELECT error ~ '--copy-limit' FROM pgweave.accelerations", "t")
	w.expectCounted(`pgweave_copy_failures_total{cause="disk_full"}`)
	if log := w.Proxy.Log(); !strings.Contains(log, "cause=disk_full") {
		t.Errorf("the log does not tell of the limit:\n%s", log)
	}
}
