package operations_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
)

var soakTime = flag.Duration("soak", 5*time.Second, "how long TestSoak lasts; from 10m on, it also checks that memory is flat")

const (
	soakClients = 500
	soakRows    = 2000
)

// errand gives statements for a number, and the one value that they return between them.
type errand func(n int) (sql string, want int)

var errands = []errand{
	func(n int) (string, int) { return fmt.Sprint("SELECT total FROM orders WHERE id = ", n), 3 * n },
	func(n int) (string, int) { return fmt.Sprint("SELECT score FROM customers WHERE id = ", n), 2 * n },
	func(n int) (string, int) {
		return fmt.Sprint("SELECT total + score FROM orders JOIN customers USING (id) WHERE id = ", n), 5 * n
	},
	func(n int) (string, int) { return fmt.Sprint("SELECT count(*) FROM orders WHERE id <= ", n), n },
	func(n int) (string, int) {
		return fmt.Sprint("SELECT max(r) FROM (SELECT rank() OVER (ORDER BY md5(total::text)) r FROM orders WHERE id <= ", n, ") ranked"), n
	},
	func(int) (string, int) {
		return "SELECT count(*) FROM information_schema.columns WHERE table_name = 'customers'", 2
	},
	func(n int) (string, int) {
		return fmt.Sprintf("BEGIN; DECLARE c CURSOR FOR SELECT id FROM orders ORDER BY id; MOVE %d IN c; FETCH c; COMMIT", n-1), n
	},
	func(n int) (string, int) {
		return fmt.Sprintf("CREATE TEMP TABLE t AS SELECT * FROM customers WHERE id <= %d; SELECT count(*) FROM t; DROP TABLE t", n), n
	},
}

func runErrand(conn *pgconn.PgConn, random *rand.Rand) error {
	sql, want := errands[random.IntN(len(errands))](1 + random.IntN(soakRows))
	var got []string
	var err error
	if strings.Contains(sql, ";") || random.IntN(2) == 0 {
		var results []*pgconn.Result
		results, err = conn.Exec(context.Background(), sql).ReadAll()
		for _, result := range results {
			for _, row := range result.Rows {
				got = append(got, string(row[0]))
			}
		}
	} else {
		result := run(conn, sql)
		got, err = result.Lines(), result.Err
	}
	if err != nil || !slices.Equal(got, []string{strconv.Itoa(want)}) {
		return fmt.Errorf("%s at %s: got %s, want %d: %s", sql, time.Now().Format(time.TimeOnly), got, want, harness.Result{Err: err}.Message())
	}
	return nil
}

// visit is one connection. Once all clients are in, it does some errands with pauses between them.
func visit(ctx context.Context, url string, allIn <-chan struct{}, random *rand.Rand, done *atomic.Int64) error {
	conn, err := pgconn.Connect(context.WithoutCancel(ctx), url)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	select {
	case <-allIn:
	case <-ctx.Done():
	}
	for range 10 + random.IntN(200) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Duration(random.Int64N(int64(min(*soakTime, 30*time.Second))))):
		}
		if err := runErrand(conn, random); err != nil {
			return err
		}
		done.Add(1)
	}
	return nil
}

// TestSoak runs before the parallel tests, whose load would make its sources time out.
func TestSoak(t *testing.T) {
	w := harness.New(t, "--memory-limit", "1GiB")
	w.Load(harness.MongoDB, fmt.Sprintf("CREATE TABLE orders AS SELECT n AS id, 3 * n AS total FROM generate_series(1, %d) n; CREATE INDEX ON orders (id)", soakRows))
	w.Load(harness.Postgres, fmt.Sprintf("CREATE TABLE customers AS SELECT n AS id, 2 * n AS score FROM generate_series(1, %d) n; CREATE INDEX ON customers (id)", soakRows))
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var done atomic.Int64
	allIn := make(chan struct{})
	for client := range uint64(soakClients) {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(client, 0)); ctx.Err() == nil; {
				if err := visit(ctx, w.URL, allIn, random, &done); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	w.Proxy.AwaitMetric(t, "pgweave_connections", soakClients+1, many)
	close(allIn)
	const samples = 60
	var resident []int
	for ticks := time.Tick(*soakTime / samples); len(resident) < samples; {
		<-ticks
		resident = append(resident, w.Proxy.Metric(t, "process_resident_memory_bytes")>>20)
	}
	stop()
	clients.Wait()
	w.Proxy.AwaitMetric(t, "pgweave_connections", 1, 1)
	w.Proxy.AwaitMetric(t, `pgweave_memory_used_bytes{by="buffers"}`, 0, 0)
	t.Logf("%d errands; resident MiB: %v", done.Load(), resident)
	if done.Load() < soakClients/2 {
		t.Errorf("only %d errands were done", done.Load())
	}
	median := func(list []int) int { return slices.Sorted(slices.Values(list))[len(list)/2] }
	if middle, last := median(resident[samples/3:2*samples/3]), median(resident[2*samples/3:]); *soakTime >= 10*time.Minute && last > middle*11/10 {
		t.Errorf("memory grew from %d MiB in the second third to %d MiB in the last", middle, last)
	}
}
