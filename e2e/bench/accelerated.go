package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// accelerated races the workload's analytic queries on local copies, with the default freshness.
// Trino reads the same documents from the standalone server.
func accelerated(ctx context.Context, b *bench) error {
	s, err := b.openReplicatedSite(ctx)
	if err != nil {
		return err
	}
	scan, err := b.best(ctx, func(ctx context.Context) error {
		_, err := countRows(s.conn.PgConn().ExecParams(ctx, "SELECT * FROM docs.lineitem", nil, nil, nil, nil))
		return err
	})
	if err != nil {
		return err
	}
	build, errBuild := s.accelerate(ctx, "lineitem")
	_, errOrders := s.accelerate(ctx, "orders")
	var bytes float64
	if err := errors.Join(errBuild, errOrders, s.conn.QueryRow(ctx, "SELECT bytes::float8 FROM pgweave.accelerations WHERE table_name = 'lineitem'").Scan(&bytes)); err != nil {
		return err
	}
	printHeader("lineitem", "Time")
	printRow("A plain scan of all columns", millis(scan))
	printRow(fmt.Sprintf("The first copy, of %.0f MB", bytes/1e6), millis(build))
	atMost("First copy ÷ plain scan", ratio(build, scan), 1.5)
	fmt.Println()
	if err := b.followChanges(ctx, s); err != nil {
		return err
	}

	fmt.Println()
	queries := slices.DeleteFunc(workloadQueries(""), func(q query) bool { return !q.scanBound || q.name == extractQuery.name })
	for i := range queries {
		queries[i].floors = nil
	}
	timings, err := b.race(ctx, s, queries)
	if l, ok := leadOf(timings); ok {
		atLeast("Trino ÷ pgweave, median", l.median, 50)
	}
	return err
}

// openReplicatedSite is the workload's site, with the documents on a replica set of one member.
func (b *bench) openReplicatedSite(ctx context.Context) (*site, error) {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return nil, err
	}
	s.proxy.Stop()
	from, errFrom := b.dataDir()
	dir, errDir := testserver.TempDir("replica")
	admin := s.docs.Client().Database("admin")
	if err := errors.Join(errFrom, errDir, admin.RunCommand(ctx, bson.D{{Key: "fsync", Value: 1}, {Key: "lock", Value: true}}).Err()); err != nil {
		return nil, err
	}
	b.atEnd(func() { _ = os.RemoveAll(dir) })
	if err := errors.Join(os.CopyFS(dir, os.DirFS(filepath.Join(from, "mongodb"))), admin.RunCommand(ctx, bson.M{"fsyncUnlock": 1}).Err()); err != nil {
		return nil, err
	}
	server, err := testserver.StartMongoIn(dir, testserver.Mongo7, "--replSet", "bench", "--oplogSize", "1000", "--wiredTigerCacheSizeGB", "3")
	if err != nil {
		return nil, err
	}
	b.atEnd(server.Stop)
	s.link.mongo = server.Hosts[0]
	if admin, err = b.connectMongo(s.link.mongoURL("?directConnection=true"), "admin"); err != nil {
		return nil, err
	}
	if err := admin.RunCommand(ctx, bson.M{"replSetInitiate": bson.M{"_id": "bench", "members": bson.A{bson.M{"_id": 0, "host": s.link.mongo}}}}).Err(); err != nil {
		return nil, err
	}
	if s.docs, err = b.connectMongo(s.link.mongoURL("?replicaSet=bench"), s.set.name()); err != nil {
		return nil, err
	}
	if err := warm(ctx, s.docs, "orders", "lineitem"); err != nil {
		return nil, err
	}
	return s, b.serve(ctx, s)
}

// accelerate times a table's first copy.
func (s *site) accelerate(ctx context.Context, table string) (time.Duration, error) {
	start := time.Now()
	_, err := s.conn.Exec(ctx, "ALTER FOREIGN TABLE docs."+table+" OPTIONS (ADD accelerate 'true')")
	for state := ""; err == nil && state != "ready"; time.Sleep(50 * time.Millisecond) {
		var failure *string
		err = s.conn.QueryRow(ctx, "SELECT state, error FROM pgweave.accelerations WHERE table_name = $1", table).Scan(&state, &failure)
		if failure != nil {
			err = errors.New(*failure)
		}
	}
	return time.Since(start), err
}

// followChanges inserts, updates and deletes as fast as one client can, and times how long the copy takes to have it all.
func (b *bench) followChanges(ctx context.Context, s *site) error {
	const batch = 1000
	events, documents := s.docs.Collection("events"), make([]bson.D, batch)
	if _, err := events.InsertOne(ctx, bson.M{"_id": -1, "n": 0, "kind": ""}); err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, "SELECT FROM docs.events"); err != nil {
		return err
	}
	if _, err := s.accelerate(ctx, "events"); err != nil {
		return err
	}
	rounds, start := max(1, int(100*b.scale)), time.Now()
	for round := range rounds {
		first := round * batch
		for i := range documents {
			documents[i] = bson.D{{Key: "_id", Value: first + i}, {Key: "n", Value: 1}, {Key: "kind", Value: fmt.Sprint("kind ", i%20)}}
		}
		_, errInsert := events.InsertMany(ctx, documents)
		_, errUpdate := events.UpdateMany(ctx, bson.M{"_id": bson.M{"$gte": first / 2, "$lt": first/2 + batch}}, bson.M{"$inc": bson.M{"n": 1}})
		_, errDelete := events.DeleteMany(ctx, bson.M{"_id": bson.M{"$gte": first + batch - batch/10}})
		if err := errors.Join(errInsert, errUpdate, errDelete); err != nil {
			return err
		}
	}
	written := time.Now()
	const total = "SELECT count(*), sum(n) FROM docs.events"
	for current := false; !current; time.Sleep(5 * time.Millisecond) {
		plan := s.conn.PgConn().ExecParams(ctx, "EXPLAIN "+total, nil, nil, nil, nil).Read()
		if plan.Err != nil || time.Since(written) > b.timeout {
			return errors.Join(plan.Err, errors.New("the copy did not catch up"))
		}
		current = slices.ContainsFunc(plan.Rows, func(row [][]byte) bool { return strings.Contains(string(row[0]), "Remote: local copy") })
	}
	caughtUp := time.Now()
	var copied, live [2]int64
	errCopied := s.conn.QueryRow(ctx, total).Scan(&copied[0], &copied[1])
	_, errOff := s.conn.Exec(ctx, "SET pgweave.pushdown = off")
	errLive := s.conn.QueryRow(ctx, total).Scan(&live[0], &live[1])
	_, errOn := s.conn.Exec(ctx, "RESET pgweave.pushdown")
	if err := errors.Join(errCopied, errOff, errLive, errOn); err != nil || copied != live {
		return errors.Join(err, fmt.Errorf("the copy gives %v, and the source %v", copied, live))
	}
	// A tenth of the documents is deleted before the update would reach it.
	changes := float64(rounds * 2 * batch)
	printHeader(fmt.Sprintf("About %.0f changes", changes), "Time", "Changes a second")
	printRow("MongoDB takes them", millis(written.Sub(start)), fmt.Sprintf("%.0f", changes/written.Sub(start).Seconds()))
	printRow("The copy has them", millis(caughtUp.Sub(start)), fmt.Sprintf("%.0f", changes/caughtUp.Sub(start).Seconds()))
	atLeast("Changes a second that reach the copy", changes/caughtUp.Sub(start).Seconds(), 10_000)
	return nil
}
