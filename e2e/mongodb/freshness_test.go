package mongodb_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

var (
	freshChecks = flag.Int("fresh-checks", 320, "the `number` of write-then-read checks on each kind of deployment")
	freshFaults = flag.Int("fresh-faults", 3, "the `number` of faults among those checks")
)

// scribble changes random documents until ctx ends. Its writes may fail, as the faults come.
func scribble(ctx context.Context, c *mongo.Collection, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for ctx.Err() == nil {
		id, n := 1+random.IntN(300), random.IntN(100)
		key := d("_id", id)
		switch random.IntN(7) {
		case 0, 1:
			_, _ = c.ReplaceOne(ctx, key, d("n", n, "items", make([]int, n%4)), options.Replace().SetUpsert(true))
		case 2:
			_, _ = c.UpdateOne(ctx, key, d("$push", d("items", n)))
		case 3:
			_, _ = c.UpdateMany(ctx, d("_id", d("$gte", id, "$lt", id+20)), d("$inc", d("n", 1)))
		case 4:
			_, _ = c.DeleteOne(ctx, key)
		case 5:
			_, _ = c.Database().Collection("other").InsertOne(ctx, d("n", n))
		default:
			_ = c.Database().Client().UseSession(ctx, func(ctx context.Context) error {
				_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) {
					return c.UpdateMany(ctx, d("_id", d("$in", bson.A{id, 301 - id})), d("$set", d("n", n)))
				})
				return err
			})
		}
		time.Sleep(20 * time.Millisecond)
	}
}

const checkers = 10

// checkerID lies beyond the random documents, on one shard or the other.
func checkerID(i int) int { return -i + i%2*1000 }

// writeThenRead lets each checker raise the mark in its own document, and read it back. Either may fail, but no answer may be old.
func (w world) writeThenRead(target *mongo.Collection, last, times int) {
	var running sync.WaitGroup
	defer running.Wait()
	for i := range checkers {
		conn := testserver.Connect(w.t, w.URL)
		running.Go(func() {
			defer conn.Close(w.t.Context())
			for mark, since := last+1, time.Now(); mark <= last+times; {
				var got int
				_, err := target.UpdateOne(w.t.Context(), d("_id", checkerID(i)), d("$set", d("mark", mark)))
				if err == nil {
					err = conn.QueryRow(w.t.Context(), "SELECT mark FROM t WHERE checker = $1", i).Scan(&got)
				}
				_, refused := errors.AsType[*pgconn.PgError](err)
				if _, unwritten := errors.AsType[mongo.ServerError](err); (refused || unwritten) && time.Since(since) < time.Minute {
					time.Sleep(50 * time.Millisecond)
					continue
				}
				if err != nil || got != mark {
					w.t.Errorf("read %d after writing %d: %v", got, mark, err)
					return
				}
				mark, since = mark+1, time.Now()
			}
		})
	}
}

// checkFreshness writes and reads among random writes and faults, and then compares the copy with the source.
func (w world) checkFreshness(faults ...func()) {
	t, collection := w.t, w.Mongo().Collection("t")
	w.insert("t", checkers, func(i int) bson.D { return d("_id", checkerID(i), "checker", i, "mark", 0, "n", 0, "items", bson.A{0}) })
	w.importAll()
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for seed := range uint64(2) {
		writers.Go(func() { scribble(ctx, collection, seed) })
	}
	w.accelerate("t")
	copied := 0
	count := func() { copied += w.Proxy.Metric(t, `pgweave_accelerated_scans_total{from="copy"}`) }
	faults = append(faults, func() {
		count()
		w.restart(func() {})
	})
	// A write that only the primary has is the hardest to see, but an election may lose it.
	hasty := collection.Clone(options.Collection().SetWriteConcern(writeconcern.W1()))
	rounds := *freshFaults + 1
	each := (*freshChecks + rounds*checkers - 1) / (rounds * checkers)
	for round := range rounds {
		if round > 0 {
			faults[(round-1)%len(faults)]()
		}
		w.writeThenRead(collection, round*each, each/4)
		w.awaitState("t", "ready")
		w.writeThenRead(hasty, round*each+each/4, each/4)
		w.writeThenRead(collection, round*each+each/4*2, each-each/4*2)
	}
	count()
	if t.Logf("the copy answered %d of %d checks", copied, *freshChecks); copied == 0 {
		t.Error("so the checks tell nothing")
	}
	stop()
	writers.Wait()
	// A cancelled write may still be running at the server.
	for _, sql := range []string{"SELECT * FROM t ORDER BY _id", "SELECT * FROM t_items ORDER BY _id, items_idx"} {
		w.awaitPlan(sql, fromCopy)
		eventually(t, "the copy equalled the source in "+sql, func() bool {
			_, difference := w.Diff(harness.Query{SQL: sql, NoOracle: true})
			return difference == nil
		})
	}
}

func TestFreshOnReplicaSet(t *testing.T) {
	t.Parallel()
	server := must(testserver.StartMongoReplicaSet(testserver.Mongo7, "elected", 2))
	t.Cleanup(server.Stop)
	w := newWorld(t, server.URL("shop"))
	member := func(i int) string {
		return fmt.Sprintf(`{"_id": %d, "host": %q, "votes": 1, "priority": 1}`, i, server.Hosts[i])
	}
	w.admin(fmt.Sprintf(`{"replSetReconfig": {"_id": "elected", "version": 100, "members": [%s, %s]}}`, member(0), member(1)))
	primary := 0
	w.checkFreshness(func() {
		primary = 1 - primary
		admin := testserver.ConnectMongo(t, "mongodb://"+server.Hosts[primary]+"/admin?directConnection=true")
		eventually(t, "the secondary was elected", func() bool { return admin.RunCommand(t.Context(), d("replSetStepUp", 1)).Err() == nil })
	}, func() { failCommands(t, server.Hosts[primary], `{"times": 5}`, cutReads) })
}

func TestFreshOnCluster(t *testing.T) {
	t.Parallel()
	server := must(testserver.StartMongoCluster(testserver.Mongo7))
	t.Cleanup(server.Stop)
	w := newWorld(t, server.URL("shop"))
	w.admin(`{"balancerStop": 1}`)
	w.admin(`{"enableSharding": "shop", "primaryShard": "first"}`)
	w.admin(`{"shardCollection": "shop.t", "key": {"_id": 1}}`)
	const chunk = 10
	for at := chunk; at < 300; at += chunk {
		w.admin(fmt.Sprintf(`{"split": "shop.t", "middle": {"_id": %d}}`, at))
	}
	// These shards keep their orphans, so no chunk can move back.
	moved := 300
	move := func() {
		if moved -= chunk; moved >= 0 {
			eventually(t, "a chunk moved", func() bool {
				return w.Mongo().Client().Database("admin").RunCommand(t.Context(), d("moveChunk", "shop.t", "find", d("_id", moved), "to", "second")).Err() == nil
			})
		}
	}
	move()
	_, shard, _ := strings.Cut(w.admin(`{"listShards": 1}`).Lookup("shards", "0", "host").StringValue(), "/")
	w.checkFreshness(func() {
		move()
		// The only member is elected again after a second.
		command(t, testserver.ConnectMongo(t, "mongodb://"+shard+"/admin?directConnection=true"), `{"replSetStepDown": 1, "force": true}`)
	}, func() { failCommands(t, server.Hosts[0], `{"times": 5}`, cutReads) })
}
