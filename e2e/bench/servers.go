package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	mongooptions "go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/e2e/tpch"
)

// bench holds the servers that the parts share. Each starts when it is first asked for.
type bench struct {
	options
	dataDir  func() (string, error)
	mongo    func() (*testserver.MongoServer, error)
	postgres func() (*testserver.PostgresServer, error)
	links    func() (map[linkName]link, error)
	peers    func() ([]*trino, error)

	loaded   map[dataSet]*tpch.Data
	cleanups []func()
}

func newBench(o options) *bench {
	b := &bench{options: o, loaded: map[dataSet]*tpch.Data{}}
	b.dataDir, b.mongo = sync.OnceValues(b.makeDataDir), sync.OnceValues(b.startMongo)
	b.links, b.peers = sync.OnceValues(b.openLinks), sync.OnceValues(b.startTrinos)
	b.postgres = sync.OnceValues(func() (*testserver.PostgresServer, error) {
		return testserver.StartPostgres("shared_buffers=1GB", "work_mem=64MB", "max_wal_size=8GB")
	})
	return b
}

// atEnd runs f when the current part ends.
func (b *bench) atEnd(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *bench) endPart() {
	for _, f := range slices.Backward(b.cleanups) {
		f()
	}
	b.cleanups = nil
}

func (b *bench) makeDataDir() (string, error) {
	if b.scale != 1 {
		return testserver.TempDir("bench")
	}
	// The number changes with the form of the data.
	dir, err := testserver.CacheDir("bench-data-1")
	return dir, errors.Join(err, os.MkdirAll(dir, 0o755))
}

func (b *bench) startMongo() (*testserver.MongoServer, error) {
	dir, err := b.dataDir()
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "mongodb")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return testserver.StartMongoIn(dir, testserver.Mongo7, "--wiredTigerCacheSizeGB", "6")
}

// linkName names a way to the sources.
type linkName string

const (
	loopback linkName = "loopback"
	relayed  linkName = "relayed"
)

// link holds the sources' addresses, as host:port, and PostgreSQL's password.
type link struct{ mongo, postgres, password string }

func (l link) mongoURL(database string) string { return "mongodb://" + l.mongo + "/" + database }

func (l link) postgresURL() string {
	return fmt.Sprintf("postgres://postgres:%s@%s/postgres?sslmode=disable", l.password, l.postgres)
}

func (b *bench) openLinks() (map[linkName]link, error) {
	documents, errMongo := b.mongo()
	tables, errPostgres := b.postgres()
	if err := errors.Join(errMongo, errPostgres); err != nil {
		return nil, err
	}
	direct := link{documents.Hosts[0], fmt.Sprint("127.0.0.1:", tables.Port), tables.Password}
	slow, shared := direct, new(relay)
	slow.mongo, errMongo = shared.forward(direct.mongo)
	slow.postgres, errPostgres = shared.forward(direct.postgres)
	return map[linkName]link{loopback: direct, relayed: slow}, errors.Join(errMongo, errPostgres)
}

// connectMongo opens a database until the part ends.
func (b *bench) connectMongo(url, database string) (*mongo.Database, error) {
	client, err := mongo.Connect(mongooptions.Client().ApplyURI(url))
	if err != nil {
		return nil, err
	}
	b.atEnd(func() { _ = client.Disconnect(context.Background()) })
	return client.Database(database), nil
}

// connect opens a connection until the part ends.
func (b *bench) connect(ctx context.Context, url string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(ctx, url)
	if err == nil {
		b.atEnd(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

// launch starts a pgweave until the part ends.
func (b *bench) launch(flags ...string) (*harness.Proxy, error) {
	proxy, err := harness.Launch(flags...)
	if err == nil {
		b.atEnd(proxy.Stop)
	}
	return proxy, err
}

// dataSet is TPC-H at one scale factor, before -scale.
type dataSet float64

const (
	tenthOfWorkload dataSet = 0.05
	workloadData    dataSet = 0.5
	tpchData        dataSet = 1
)

// name is the set's database in MongoDB, and its schema in PostgreSQL.
func (s dataSet) name() string { return strings.ReplaceAll(fmt.Sprint("tpch_", float64(s)), ".", "_") }

// site is a data set behind one link, with a pgweave that shows its documents as schema docs and its tables as rel.
type site struct {
	set      dataSet
	linkName linkName
	link     link
	docs     *mongo.Database
	proxy    *harness.Proxy
	url      string // pgweave's
	conn     *pgx.Conn
}

func (b *bench) openSite(ctx context.Context, set dataSet, via linkName) (*site, error) {
	if err := b.load(ctx, set); err != nil {
		return nil, err
	}
	links, err := b.links()
	if err != nil {
		return nil, err
	}
	s := &site{set: set, linkName: via, link: links[via]}
	if s.docs, err = b.connectMongo(s.link.mongoURL(""), set.name()); err != nil {
		return nil, err
	}
	return s, b.serve(ctx, s)
}

// serve starts a site's pgweave.
func (b *bench) serve(ctx context.Context, s *site) (err error) {
	s.proxy, err = b.launch("--source", "docs="+s.link.mongoURL(s.set.name()), "--source", "rel="+s.link.postgresURL()+"&schema="+s.set.name())
	if err != nil {
		return err
	}
	s.url = s.proxy.URL("bench")
	s.conn, err = b.connect(ctx, s.url+"&TimeZone=UTC&search_path=docs,rel")
	return err
}

func (b *bench) loadAll(ctx context.Context) error {
	return errors.Join(b.load(ctx, tenthOfWorkload), b.load(ctx, workloadData), b.load(ctx, tpchData))
}

// load fills both sources. MongoDB keeps its share between runs.
func (b *bench) load(ctx context.Context, set dataSet) error {
	if b.loaded[set] != nil {
		return nil
	}
	scale := max(float64(set)*b.scale, tpch.LeastScale)
	log.Printf("loading TPC-H at scale %g", scale)
	dir, errDir := b.dataDir()
	links, errLinks := b.links()
	if err := errors.Join(errDir, errLinks); err != nil {
		return err
	}
	data, err := tpch.GenerateInto(ctx, filepath.Join(dir, set.name()+".duckdb"), scale, tpch.Floating)
	if err != nil {
		return err
	}
	if err := b.loadTables(ctx, data, links[loopback].postgresURL(), set.name()); err != nil {
		return err
	}
	db, err := b.connectMongo(links[loopback].mongoURL(""), set.name())
	if err != nil {
		return err
	}
	err = fillOnce(ctx, db, func() error {
		if err := data.ToMongoDB(ctx, db, tpch.Documents...); err != nil || set != workloadData {
			return err
		}
		return makeBaskets(ctx, db)
	})
	if err != nil {
		return err
	}
	b.loaded[set] = data
	return warm(ctx, db, tpch.Documents...)
}

// warm reads collections into MongoDB's cache, so that whoever is timed first does not wait for the disk.
func warm(ctx context.Context, db *mongo.Database, collections ...string) error {
	for _, name := range collections {
		if _, err := db.Collection(name).CountDocuments(ctx, bson.M{"absent": 1}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) loadTables(ctx context.Context, data *tpch.Data, url, schema string) error {
	conn, err := b.connect(ctx, url+"&search_path="+schema)
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "CREATE SCHEMA "+schema); err != nil {
		return err
	}
	if err := data.ToPostgres(ctx, conn, tpch.Relational...); err != nil {
		return err
	}
	// Or autovacuum would do it during a timing.
	_, err = conn.Exec(ctx, "VACUUM ANALYZE")
	return err
}

// fillOnce empties a database and calls fill, unless an earlier run got to the end of that.
func fillOnce(ctx context.Context, db *mongo.Database, fill func() error) error {
	finished, mark := db.Client().Database("bench").Collection("finished"), bson.M{"_id": db.Name()}
	if err := finished.FindOne(ctx, mark).Err(); !errors.Is(err, mongo.ErrNoDocuments) {
		return err
	}
	if err := db.Drop(ctx); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	if _, err := finished.InsertOne(ctx, mark); err != nil {
		return err
	}
	return db.Client().Database("admin").RunCommand(ctx, bson.M{"fsync": 1}).Err()
}
