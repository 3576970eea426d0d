package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

const (
	loadDatabase = "loads" // in MongoDB and MySQL, and a schema in PostgreSQL
	loadColumns  = "(id bigint, customer bigint, price double precision, day date, status text, remark text)"
	loadedRows   = 500_000
	singleRows   = 2000
)

var loadMySQL = sync.OnceValues(func() (url.URL, error) {
	return testserver.StartMySQL("--local-infile", "--innodb-redo-log-capacity=1G", "--innodb-buffer-pool-size=1G")
})

// sink is a server that is loaded. Its name is also its schema in pgweave.
type sink struct {
	name, url, catalog string
	loader             string
	// native loads the CSV into table t with the server's own loader. count asks the server itself.
	native func(context.Context) error
	count  func(context.Context) (int64, error)
}

// loading is the part's data and servers.
type loading struct {
	*bench
	rows  int64
	csv   []byte
	sinks []sink
	conn  *pgx.Conn // to pgweave
}

// loadPart loads each sink from a client's CSV and from a table, and measures memory.
func loadPart(ctx context.Context, b *bench) error {
	l := &loading{bench: b, rows: max(int64(loadedRows*b.scale), singleRows)}
	l.csv = ordersCSV(l.rows)
	if err := errors.Join(l.openPostgres(ctx), l.openMySQL(ctx), l.openMongoDB(ctx)); err != nil {
		return err
	}
	for _, measure := range []func(context.Context) error{l.memory, l.againstLoaders, l.againstSingleRows, l.againstTrino} {
		if err := measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

func ordersCSV(rows int64) (csv []byte) {
	r, first := rand.New(rand.NewPCG(1, 1)), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for id := range rows {
		csv = fmt.Appendf(csv, "%d,%d,%.2f,%s,%s,\"parcel %x, left at door %d\"\n", id, r.IntN(100_000), r.Float64()*1000,
			first.AddDate(0, 0, r.IntN(2000)).Format(time.DateOnly), []string{"open", "paid", "shipped"}[r.IntN(3)], r.Uint64(), r.IntN(200))
	}
	return csv
}

func copyCSV(ctx context.Context, conn *pgx.Conn, table string, data io.Reader) error {
	_, err := conn.PgConn().CopyFrom(ctx, data, "COPY "+table+" FROM STDIN (FORMAT csv)")
	return err
}

func (l *loading) openPostgres(ctx context.Context) error {
	links, err := l.links()
	if err != nil {
		return err
	}
	address := links[loopback].postgresURL()
	conn, err := l.connect(ctx, address+"&search_path="+loadDatabase)
	if err != nil {
		return err
	}
	l.sinks = append(l.sinks, sink{
		name: "postgres", url: address + "&schema=" + loadDatabase, catalog: "rel_loopback", loader: "COPY",
		native: func(ctx context.Context) error { return copyCSV(ctx, conn, "t", bytes.NewReader(l.csv)) },
		count: func(ctx context.Context) (n int64, err error) {
			err = conn.QueryRow(ctx, "SELECT count(*) FROM t").Scan(&n)
			return n, err
		},
	})
	if _, err := conn.Exec(ctx, "CREATE SCHEMA "+loadDatabase+"; CREATE TABLE original "+loadColumns); err != nil {
		return err
	}
	if err := copyCSV(ctx, conn, "original", bytes.NewReader(l.csv)); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "VACUUM ANALYZE original")
	return err
}

func (l *loading) openMySQL(ctx context.Context) error {
	address, err := loadMySQL()
	if err != nil {
		return err
	}
	db, err := testserver.OpenMySQL(address)
	if err != nil {
		return err
	}
	l.atEnd(func() { _ = db.Close() })
	mysql.RegisterReaderHandler("orders", func() io.Reader { return bytes.NewReader(l.csv) })
	address.Path = "/" + loadDatabase
	l.sinks = append(l.sinks, sink{
		name: "mysql", url: address.String() + "?tls=false", catalog: "my", loader: "LOAD DATA",
		native: func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "LOAD DATA LOCAL INFILE 'Reader::orders' INTO TABLE "+loadDatabase+`.t FIELDS TERMINATED BY ',' ENCLOSED BY '"'`)
			return err
		},
		count: func(ctx context.Context) (n int64, err error) {
			err = db.QueryRowContext(ctx, "SELECT count(*) FROM "+loadDatabase+".t").Scan(&n)
			return n, err
		},
	})
	_, err = db.ExecContext(ctx, "CREATE DATABASE "+loadDatabase)
	return err
}

func (l *loading) openMongoDB(ctx context.Context) error {
	links, errLinks := l.links()
	mongoimport, errProgram := testserver.Program("mongodb7", "mongoimport")
	if err := errors.Join(errLinks, errProgram); err != nil {
		return err
	}
	address := links[loopback].mongoURL(loadDatabase)
	db, err := l.connectMongo(address, loadDatabase)
	if err != nil {
		return err
	}
	l.atEnd(func() { _ = db.Drop(context.Background()) })
	l.sinks = append(l.sinks, sink{
		name: "mongodb", url: address, catalog: "docs_loopback", loader: "mongoimport",
		native: func(ctx context.Context) error {
			cmd := exec.CommandContext(ctx, mongoimport, "--quiet", "--collection=t", "--type=csv", "--numInsertionWorkers=2", "--columnsHaveTypes",
				"--fields=id.int64(),customer.int64(),price.double(),day.date(2006-01-02),status.string(),remark.string()", address)
			cmd.Stdin = bytes.NewReader(l.csv)
			return cmd.Run()
		},
		count: func(ctx context.Context) (int64, error) { return db.Collection("t").CountDocuments(ctx, bson.D{}) },
	})
	return db.Drop(ctx)
}

// start replaces the pgweave by a new one. A standalone MongoDB has no transactions, with mongoimport either.
func (l *loading) start(ctx context.Context) (*harness.Proxy, error) {
	var flags []string
	setup := "ALTER SERVER mongodb OPTIONS (ADD partial_writes 'true')"
	for _, s := range l.sinks {
		flags, setup = append(flags, "--source", s.name+"="+s.url), setup+"; ALTER SERVER "+s.name+" OPTIONS (ADD writable 'true')"
	}
	proxy, err := l.launch(flags...)
	if err != nil {
		return nil, err
	}
	if l.conn, err = l.connect(ctx, proxy.URL("bench")); err != nil {
		return nil, err
	}
	return proxy, l.exec(ctx, setup)
}

func (l *loading) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := l.conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

func (s sink) drop() string { return "DROP TABLE IF EXISTS " + s.name + ".t" }
func (s sink) emptied() []string {
	return []string{s.drop(), "CREATE TABLE " + s.name + ".t " + loadColumns}
}

// timeLoad gives the best time of some loads into table t, which statements prepare for each.
func (l *loading) timeLoad(ctx context.Context, s sink, prepare []string, repeats int, rows int64, load func(context.Context) error) (best time.Duration, _ error) {
	for i := range repeats {
		if err := l.exec(ctx, prepare...); err != nil {
			return 0, err
		}
		limited, cancel := context.WithTimeout(ctx, l.timeout)
		start := time.Now()
		err := load(limited)
		took := time.Since(start)
		if cancel(); err == nil {
			err = counting(rows, s.count)(ctx)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", s.name, err)
		}
		if i == 0 || took < best {
			best = took
		}
	}
	return best, nil
}

// copyInto times COPY of so many copies of the CSV through pgweave.
func (l *loading) copyInto(ctx context.Context, s sink, repeats, copies int) (time.Duration, error) {
	return l.timeLoad(ctx, s, s.emptied(), repeats, l.rows*int64(copies), func(ctx context.Context) error {
		parts := make([]io.Reader, copies)
		for i := range parts {
			parts[i] = bytes.NewReader(l.csv)
		}
		return copyCSV(ctx, l.conn, s.name+".t", io.MultiReader(parts...))
	})
}

func (l *loading) memory(ctx context.Context) error {
	const more = 4
	printHeader("Peak resident megabytes", fmt.Sprint(l.rows, " rows"), fmt.Sprint(more*l.rows, " rows"))
	var growth float64
	for _, s := range l.sinks {
		proxy, err := l.start(ctx)
		if err != nil {
			return err
		}
		var peaks [2]float64
		for i, copies := range []int{1, more} {
			if _, err := l.copyInto(ctx, s, 1, copies); err != nil {
				return err
			}
			if peaks[i], err = peakMegabytes(proxy.Pid()); err != nil {
				return err
			}
		}
		printRow(s.name, fmt.Sprintf("%.0f", peaks[0]), fmt.Sprintf("%.0f", peaks[1]))
		growth = max(growth, peaks[1]/peaks[0])
		proxy.Stop()
	}
	atMost("Growth of memory with four times the rows, greatest", growth, 1.25)
	_, err := l.start(ctx)
	return err
}

func (l *loading) againstLoaders(ctx context.Context) error {
	fmt.Println()
	printHeader(fmt.Sprint(l.rows, " rows of CSV"), "COPY through pgweave", "Native loader", "pgweave ÷ native")
	ratios := make([]float64, len(l.sinks))
	for i, s := range l.sinks {
		native, errNative := l.timeLoad(ctx, s, s.emptied(), l.repeats, l.rows, s.native)
		ours, errOurs := l.copyInto(ctx, s, l.repeats, 1)
		if err := errors.Join(errNative, errOurs); err != nil {
			return err
		}
		printRow(s.name+", against "+s.loader, millis(ours), millis(native), times(ours, native))
		ratios[i] = ratio(ours, native)
	}
	for i, s := range l.sinks {
		atMost("pgweave ÷ "+s.loader, ratios[i], 1.2)
	}
	return nil
}

func (l *loading) againstSingleRows(ctx context.Context) error {
	const insert = "INSERT INTO postgres.t VALUES ($1, 7, 12.5, '2024-01-02', 'open', $2)"
	s, batchRows := l.sinks[0], l.rows/10
	single, errSingle := l.timeLoad(ctx, s, s.emptied(), l.repeats, singleRows, func(ctx context.Context) (err error) {
		for id := 0; id < singleRows && err == nil; id++ {
			_, err = l.conn.Exec(ctx, insert, id, "a parcel, left at the door")
		}
		return err
	})
	batched, errBatched := l.timeLoad(ctx, s, s.emptied(), l.repeats, batchRows, func(ctx context.Context) error {
		var batch pgx.Batch
		for id := range batchRows {
			batch.Queue(insert, id, "a parcel, left at the door")
		}
		return l.conn.SendBatch(ctx, &batch).Close()
	})
	bulk, errBulk := l.copyInto(ctx, s, l.repeats, 1)
	if err := errors.Join(errSingle, errBatched, errBulk); err != nil {
		return err
	}
	rates := []float64{singleRows / single.Seconds(), float64(batchRows) / batched.Seconds(), float64(l.rows) / bulk.Seconds()}
	fmt.Println()
	printHeader("Into PostgreSQL", "Rows a second")
	for i, way := range []string{"Single-row INSERTs", "A driver's batch of them", "COPY"} {
		printRow(way, fmt.Sprintf("%.0f", rates[i]))
	}
	atLeast("COPY ÷ single-row INSERTs", rates[2]/rates[0], 100)
	return nil
}

func (l *loading) againstTrino(ctx context.Context) error {
	peers, err := l.peers()
	if err != nil {
		return err
	}
	fmt.Println()
	printHeader("CREATE TABLE AS, from PostgreSQL", "pgweave", "The faster Trino", "Trino ÷ pgweave")
	timings := make([]timing, len(l.sinks))
	for i, s := range l.sinks {
		t := &timings[i]
		t.ours, err = l.timeLoad(ctx, s, []string{s.drop()}, l.repeats, l.rows, func(ctx context.Context) error {
			return l.exec(ctx, "CREATE TABLE "+s.name+".t AS SELECT * FROM postgres.original")
		})
		if err != nil {
			return err
		}
		if err := l.exec(ctx, s.drop()); err != nil {
			return err
		}
		for _, peer := range peers {
			took, err := l.trinoLoad(ctx, s, peer)
			if t.peers = append(t.peers, took); err != nil {
				log.Printf("Trino %s: %v", peer.version, err)
			}
		}
		printRow(s.name, millis(t.ours), millis(t.peer()), times(t.peer(), t.ours))
	}
	for i, t := range timings {
		if t.peer() > 0 {
			atLeast("Trino ÷ pgweave, into "+l.sinks[i].name, ratio(t.peer(), t.ours), 2)
		}
	}
	return nil
}

// trinoLoad takes the better of two runs, as the first warms Java up.
func (l *loading) trinoLoad(ctx context.Context, s sink, peer *trino) (best time.Duration, _ error) {
	table := s.catalog + "." + loadDatabase + ".t"
	for range 2 {
		took, err := l.timeLoad(ctx, s, nil, 1, l.rows, func(ctx context.Context) error {
			_, err := peer.query(ctx, "CREATE TABLE "+table+" AS SELECT * FROM rel_loopback."+loadDatabase+".original")
			return err
		})
		if _, errDrop := peer.query(ctx, "DROP TABLE IF EXISTS "+table); err != nil || errDrop != nil {
			return best, errors.Join(err, errDrop)
		}
		if best == 0 || took < best {
			best = took
		}
	}
	return best, nil
}
