package mongodb_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// The tests that need no deployment of their own share these.
var (
	replicaSet = sync.OnceValue(func() *testserver.MongoServer {
		return must(testserver.StartMongoReplicaSet(testserver.Mongo7, "shared", 1))
	})
	cluster = sync.OnceValue(func() *testserver.MongoServer { return must(testserver.StartMongoCluster(testserver.Mongo7)) })
)

func databaseFor(t *testing.T) string { return strings.ToLower(strings.ReplaceAll(t.Name(), "/", "_")) }

func writableWorld(t *testing.T, address ...string) world {
	w := newWorld(t, address...)
	w.importAll()
	w.exec("ALTER SERVER mongodb OPTIONS (ADD writable 'true')")
	return w
}

func (w world) expectStored(collection string, want ...string) {
	w.t.Helper()
	var got []string
	for cursor := must(w.Mongo().Collection(collection).Find(w.t.Context(), bson.D{})); cursor.Next(w.t.Context()); {
		got = append(got, string(must(bson.MarshalExtJSON(cursor.Current, false, false))))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("%s holds\n     %s\nwant %s", collection, got, want)
	}
}

func (w world) expectCollections(want ...string) {
	w.t.Helper()
	if got := must(w.Mongo().ListCollectionNames(w.t.Context(), bson.D{})); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		w.t.Errorf("the collections are %q, want %q", got, want)
	}
}

func TestWrites(t *testing.T) {
	t.Parallel()
	const path = "testdata/writes.txt"
	script := string(must(os.ReadFile(path)))
	t.Run("set", func(t *testing.T) { writableWorld(t, replicaSet().URL(databaseFor(t))).RunScript(path, script) })
	t.Run("cluster", func(t *testing.T) { writableWorld(t, cluster().URL(databaseFor(t))).RunScript(path, script) })
	t.Run("set8", func(t *testing.T) {
		server := must(testserver.StartMongoReplicaSet(testserver.Mongo8, "eight", 1))
		t.Cleanup(server.Stop)
		w := writableWorld(t, server.URL("shop"))
		w.RunScript(path, script)
		w.accelerate("t")
		w.exec("DELETE FROM t WHERE _id > 1")
		w.expectCopied("SELECT name FROM t", "a")
	})
	t.Run("partial", func(t *testing.T) {
		w := writableWorld(t)
		w.exec("ALTER SERVER mongodb OPTIONS (ADD partial_writes 'true')")
		w.RunScript(path, script)
	})
}

func TestWrittenDocuments(t *testing.T) {
	t.Parallel()
	const id, other = "0123456789abcdef01234567", "ffffffffffffffffffffffff"
	w := writableWorld(t, replicaSet().URL(databaseFor(t)))
	w.Documents("t", `{"_id": {"$oid": "`+id+`"}, "ref": {"$oid": "`+id+`"}, "n": 1, "ship": null, "extra": [1, {"x": 2}]}`)
	w.Documents("odd", `{"_id": 1, "n": "one", "ship": "none"}`, `{"_id": 2, "n": 2}`)
	w.exec(`CREATE FOREIGN TABLE v (_id text, ref text, hash text, n int, "ship.zip" text, at timestamptz, x numeric, j jsonb) SERVER mongodb OPTIONS (table 't');
		CREATE FOREIGN TABLE o (_id int, n int, "ship.zip" text) SERVER mongodb OPTIONS (table 'odd')`)
	w.expectRemote(`UPDATE v SET n = n + 1, "ship.zip" = 'z' WHERE n > 0`, "updateMany", true)
	w.exec(`UPDATE v SET n = n + 1, "ship.zip" = 'z' WHERE n > 0`)
	w.exec(fmt.Sprintf(`INSERT INTO v (_id, ref, hash, "ship.zip") VALUES ('%s', '%[1]s', '%[1]s', 'y')`, other))
	w.expectStored("t",
		`{"_id":{"$oid":"`+id+`"},"ref":{"$oid":"`+id+`"},"n":2,"ship":{"zip":"z"},"extra":[1,{"x":2}]}`,
		`{"_id":{"$oid":"`+other+`"},"ref":{"$oid":"`+other+`"},"hash":"`+other+`","ship":{"zip":"y"}}`)

	w.expectError("INSERT INTO v (at) VALUES ('2024-01-01 00:00:00.000001')", "22008", "timestamptz(3)")
	w.expectError("INSERT INTO v (at) VALUES ('infinity')", "22008", `"at"`)
	w.expectError("INSERT INTO v (x) VALUES (10::numeric ^ 40 + 1)", "22003", "34 digits")
	w.expectError("INSERT INTO v (j) VALUES ('null')", "22000", "nullif")
	w.expectError("INSERT INTO v (hash) VALUES (repeat('x', 17000000))", "54000", "16 MB")
	w.expectError("UPDATE v SET _id = 'x'", "0A000", "_id")
	w.expectError("DELETE FROM t_extra", "0A000", "child table")
	for _, pushdown := range []string{"off", "on"} {
		w.exec("SET pgweave.pushdown = " + pushdown)
		w.expectError("UPDATE o SET n = n + 1", "22000", `holds "one"`)
		w.expectError("DELETE FROM o WHERE n > 1", "22000", `holds "one"`)
		w.expectError(`UPDATE o SET "ship.zip" = 'z'`, "22000", "not a subdocument")
	}
	w.expectStored("odd", `{"_id":1,"n":"one","ship":"none"}`, `{"_id":2,"n":2}`)
}

// bulk is more than is sent at once. Its last row fails if the divisor is 12000.
func bulk(divisor int) string {
	return fmt.Sprintf("SELECT g + 0 * (1 / (g - %d)) AS _id, repeat('x', 1000) AS filler FROM generate_series(1, 12000) g", divisor)
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	w := writableWorld(t, replicaSet().URL(databaseFor(t)))
	w.exec("CREATE TABLE t (_id int, filler text); INSERT INTO t VALUES (0, 'a'); CREATE TABLE u (n int)")
	w.exec("BEGIN; UPDATE t SET filler = 'b'; INSERT INTO t VALUES (-1, 'c'); TRUNCATE u; CREATE TABLE v AS SELECT * FROM t")
	w.expect("SELECT string_agg(t.filler || v.filler, '' ORDER BY _id) FROM t JOIN v USING (_id)", "ccbb")
	w.expectStored("t", `{"_id":0,"filler":"a"}`)
	w.expectError("DROP TABLE u", "0A000", "partial_writes")
	w.exec("ROLLBACK")
	w.expectError("INSERT INTO t "+bulk(12000), "22012", "")
	w.expectError("INSERT INTO t "+bulk(0)+" UNION ALL SELECT 0, ''", "23505", "")
	w.expectError("CREATE TABLE v AS "+bulk(12000), "22012", "")
	w.exec("BEGIN; DROP TABLE t; CREATE TABLE t AS " + bulk(0))
	w.expect("SELECT count(*) FROM t", "12000")
	w.exec("ROLLBACK")
	w.expectStored("t", `{"_id":0,"filler":"a"}`)
	w.expectCollections("t", "u")

	w.exec("BEGIN; DROP TABLE t; CREATE TABLE t AS " + bulk(0) + "; COMMIT")
	w.expect("SELECT count(*) FROM t", "12000")
	w.expectCollections("t", "u")

	// MongoDB fails all but one of these, where PostgreSQL waits.
	w.exec("CREATE TABLE counter (_id int PRIMARY KEY, n int)")
	var clients sync.WaitGroup
	for range 4 {
		conn := testserver.Connect(t, w.URL).PgConn()
		clients.Go(func() {
			for range 10 {
				for _, sql := range []string{"INSERT INTO counter VALUES (1, 1) ON CONFLICT (_id) DO UPDATE SET n = counter.n + 1", "UPDATE counter SET n = n + 1"} {
					if got := harness.Run(conn, sql, nil, false); got.Err != nil {
						t.Errorf("%s: %v", sql, got.Err)
					}
				}
			}
		})
	}
	clients.Wait()
	w.expect("SELECT n FROM counter", "80")
}

func TestStandaloneWritesAllOrNothing(t *testing.T) {
	t.Parallel()
	w := writableWorld(t)
	w.exec("CREATE TABLE t AS SELECT g AS _id, g AS n FROM generate_series(1, 2) g")
	w.exec("INSERT INTO t VALUES (3, 3)")
	w.exec("UPDATE t SET n = n * 10 WHERE n = 3")
	w.exec("DELETE FROM t WHERE to_char(n, 'FM9') = '2'")
	for _, sql := range []string{
		"INSERT INTO t VALUES (4, 4), (5, 5)", "INSERT INTO t (_id) SELECT _id + 9 FROM (" + bulk(0) + ") b", "UPDATE t SET n = 0", "DELETE FROM t WHERE random() < 2",
		"INSERT INTO t VALUES (1, 0), (4, 4) ON CONFLICT (_id) DO UPDATE SET n = 0",
	} {
		w.expectError(sql, "0A000", "partial_writes")
	}
	if _, err := w.Ours.PgConn().Exec(t.Context(), "DELETE FROM t WHERE _id = 1; INSERT INTO t VALUES (4, 4)").ReadAll(); err == nil {
		t.Error("two writes were taken in one transaction")
	}
	w.exec("BEGIN")
	w.expectError("INSERT INTO t VALUES (4, 4)", "0A000", "standalone")
	w.exec("ROLLBACK")
	w.expectStored("t", `{"_id":1,"n":1}`, `{"_id":3,"n":30}`)
	w.command(`{"createIndexes": "t", "indexes": [{"name": "n", "key": {"n": 1}}]}`)
	w.exec("TRUNCATE t")
	w.expectStored("t")
	if indexes := must(w.Mongo().Collection("t").Indexes().ListSpecifications(t.Context())); len(indexes) != 2 {
		t.Errorf("TRUNCATE left the indexes %v", indexes)
	}
}
