package mongodb_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// runCases runs text cases, which otherwise meet a standalone MongoDB 7.0 only.
func runCases(t *testing.T, server *testserver.MongoServer, names ...string) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("..", "testdata", "mongodb", name+".txt")
			newWorld(t, server.URL(name)).RunScript(path, string(must(os.ReadFile(path))))
		})
	}
}

func onEachVersion(t *testing.T, test func(*testing.T, testserver.MongoVersion)) {
	for _, version := range []testserver.MongoVersion{testserver.Mongo7, testserver.Mongo8} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func TestStandalone8(t *testing.T) {
	t.Parallel()
	server := must(testserver.StartMongo(testserver.Mongo8))
	t.Cleanup(server.Stop)
	runCases(t, server, "documents", "filters", "aggregates", "joins", "jsonb", "merged", "misfits")
	checkKindsOfCollection(newWorld(t, server.URL("kinds")))

	w := newWorld(t, server.URL("shop"))
	w.Load(harness.MongoDB, "CREATE TABLE t AS SELECT 1 AS n")
	w.exec("BEGIN ISOLATION LEVEL REPEATABLE READ")
	w.expectError("SELECT * FROM t", "0A000", "standalone")
}

func (w world) checkSnapshot() {
	w.t.Helper()
	w.Documents("log", `{"_id": 1}`)
	w.Import(harness.MongoDB, "log")
	w.exec("BEGIN ISOLATION LEVEL REPEATABLE READ")
	w.expect("SELECT * FROM log", "1")
	w.Documents("log", `{"_id": 2}`)
	w.expect("SELECT count(*) FROM log", "1")
	w.exec("COMMIT")
}

func TestReplicaSet(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, version testserver.MongoVersion) {
		server := must(testserver.StartMongoReplicaSet(version, "set", 2))
		t.Cleanup(server.Stop)
		w := newWorld(t, server.URL("shop"))
		w.checkSnapshot()

		w.command(`{"insert": "t", "documents": [{"_id": 1}, {"_id": 2}], "writeConcern": {"w": 2}}`)
		secondary := testserver.ConnectMongo(t, "mongodb://"+server.Hosts[1]+"/shop?directConnection=true")
		command(t, secondary, `{"profile": 2}`)
		second := newWorld(t, server.URL("shop")+"&readPreference=secondary")
		second.Import(harness.MongoDB, "t")
		second.expect("SELECT sum(_id) FROM t WHERE _id <> 777", "3")
		if must(secondary.Collection("system.profile").CountDocuments(t.Context(), d("command.pipeline.$group", d("$exists", true)))) == 0 {
			t.Error("the query did not run on the secondary")
		}
	})
}

func TestShardedCluster(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, version testserver.MongoVersion) {
		server := must(testserver.StartMongoCluster(version))
		t.Cleanup(server.Stop)
		w := newWorld(t, server.URL("shop"))
		w.admin(`{"balancerStop": 1}`)
		w.admin(`{"enableSharding": "shop", "primaryShard": "first"}`)
		w.admin(`{"shardCollection": "shop.t", "key": {"k": 1}}`)
		const documents = 10_000
		w.insert("t", documents, func(i int) bson.D {
			if odd := []any{nil, "text", 2.5}; i < len(odd) { // outside the ranges' own type
				return d("_id", i, "k", odd[i])
			}
			return d("_id", i, "k", i)
		})
		// The first shard keeps its copy of the moved documents.
		w.admin(`{"split": "shop.t", "middle": {"k": 9000}}`)
		w.admin(`{"moveChunk": "shop.t", "find": {"k": 9000}, "to": "second"}`)
		stats := w.command(`{"aggregate": "t", "cursor": {}, "pipeline": [{"$collStats": {"count": {}}}, {"$group": {"_id": 0, "n": {"$sum": "$count"}}}]}`)
		if stored := stats.Lookup("cursor", "firstBatch", "0", "n").AsInt64(); stored <= documents {
			t.Fatalf("the shards hold %d documents, so none is orphaned", stored)
		}
		w.Import(harness.MongoDB, "t")
		w.expectRemote("SELECT _id FROM t", " beside ", true)
		w.expect("SELECT count(*), count(DISTINCT _id), sum(_id) FROM (SELECT _id FROM t WHERE random() < 2) t",
			fmt.Sprintf("%d|%[1]d|%d", documents, documents*(documents-1)/2))
		w.expect("SELECT count(*), max(_id) FROM t", "10000|9999")
		w.expect("SELECT _id FROM t ORDER BY _id DESC LIMIT 2", "9999", "9998")
		w.expect("SELECT b.k FROM t a JOIN t b USING (_id) WHERE a._id IN (1, 9500) ORDER BY 1", "9500", "text")
		w.checkSnapshot()
		runCases(t, server, "misfits")
	})
}
