package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/e2e/harness"
)

// operations measures what an operator is promised: a quick start, bounded memory, and lookups that pass heavy queries.
func operations(ctx context.Context, b *bench) error {
	for _, measure := range []part{{"start", startAndIdle}, {"refusals", refusals}, {"memory", beyondMemory}, {"lookups", besideHeavyQueries}} {
		if !b.queries.selects(measure.name) {
			continue
		}
		if err := measure.run(ctx, b); err != nil {
			return err
		}
		b.endPart()
	}
	return nil
}

func (b *bench) launchAndConnect(ctx context.Context, flags ...string) (*harness.Proxy, *pgx.Conn, error) {
	proxy, err := b.launch(flags...)
	if err != nil {
		return nil, nil, err
	}
	conn, err := b.connect(ctx, proxy.URL("bench"))
	return proxy, conn, err
}

func startAndIdle(ctx context.Context, b *bench) error {
	if _, err := harness.Binary(); err != nil {
		return err
	}
	var proxy *harness.Proxy
	start, err := b.best(ctx, func(ctx context.Context) (err error) {
		proxy, _, err = b.launchAndConnect(ctx)
		return err
	})
	if err != nil {
		return err
	}
	idle, errIdle := megabytes(proxy.Pid(), "VmRSS")
	mapped, errMapped := megabytes(proxy.Pid(), "RssFile")
	atMost("Seconds from a first start to a login", start.Seconds(), 0.5)
	atMost("Resident megabytes when idle", idle, 100)
	fmt.Printf("Of those, %.0f are pages of the program's own file, which the kernel may drop.\n", mapped)
	return errors.Join(errIdle, errMapped)
}

func refusals(ctx context.Context, b *bench) error {
	_, conn, err := b.launchAndConnect(ctx)
	if err != nil {
		return err
	}
	fmt.Println()
	printHeader("Statement", "Time")
	var slowest time.Duration
	for _, c := range []struct{ name, sql, code string }{
		{"60 MB long", "SELECT '" + strings.Repeat("x", 60e6) + "'", "54000"},
		{"16 million brackets", "SELECT " + strings.Repeat("(", 16e6), "54000"},
		{"A sum of 499,000 terms", "SELECT 1" + strings.Repeat("+1", 499_000), "54001"},
		{"An IN list of 100,000 values, which works", "SELECT n FROM generate_series(1, 3) n WHERE n IN (1" + strings.Repeat(", 12345", 99_999) + ")", ""},
	} {
		took, err := b.best(ctx, func(context.Context) error {
			if got := harness.Run(conn.PgConn(), c.sql, nil, false); got.Code() != c.code {
				return fmt.Errorf("%s: %.200s", c.name, got)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if printRow(c.name, millis(took)); c.code != "" {
			slowest = max(slowest, took)
		}
	}
	atMost("Seconds for the slowest refusal", slowest.Seconds(), 1)
	return nil
}

func beyondMemory(ctx context.Context, b *bench) error {
	const limit, rowBytes = 512 << 20, 256
	rows := int64(10 * limit / rowBytes * b.scale)
	table := func(rows int64) string {
		return fmt.Sprintf("(SELECT n::text || '%s' AS s FROM generate_series(1, %d) n)", strings.Repeat("x", rowBytes-7), rows)
	}
	fmt.Println()
	printHeader(fmt.Sprintf("%d MiB of rows, in a limit of %d MiB", rows*rowBytes>>20, limit>>20), "Time", "Peak resident megabytes")
	var highest float64
	for _, c := range []struct {
		name, sql string
		rows      int64
	}{
		{"Sort", "SELECT count(s) + 1 FROM (SELECT s FROM " + table(rows) + " t ORDER BY s OFFSET 1) sorted", rows},
		{"Join of one half with the other", "SELECT count(*) FROM " + table(rows/2) + " a JOIN " + table(rows/2) + " b USING (s)", rows / 2},
	} {
		proxy, conn, err := b.launchAndConnect(ctx, "--memory-limit", fmt.Sprint(limit))
		if err != nil {
			return err
		}
		start := time.Now()
		err = counting(c.rows, func(ctx context.Context) (count int64, err error) {
			err = conn.QueryRow(ctx, c.sql).Scan(&count)
			return count, err
		})(ctx)
		if err != nil {
			return err
		}
		peak, err := peakMegabytes(proxy.Pid())
		if err != nil {
			return err
		}
		printRow(c.name, millis(time.Since(start)), fmt.Sprintf("%.0f", peak))
		highest = max(highest, peak)
	}
	atMost("Peak memory ÷ limit", highest*1e6/limit, 1.2)
	return nil
}

func besideHeavyQueries(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	rows, _ := s.conn.Query(ctx, "SELECT o_orderkey FROM docs.orders LIMIT 2000")
	keys, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	loaded, stop := context.WithTimeout(ctx, time.Duration(float64(20*time.Second)*min(1, max(b.scale, 0.1))))
	defer stop()
	heavy, loaded := errgroup.WithContext(loaded)
	for i := range 4 {
		conn, err := b.connect(ctx, s.url+"&pgweave.pushdown=off")
		if err != nil {
			return err
		}
		sql := []string{
			"SELECT l_orderkey, l_comment FROM docs.lineitem ORDER BY l_comment OFFSET 100000000",
			"SELECT o_orderpriority, sum(l_extendedprice) FROM docs.lineitem JOIN docs.orders ON o_orderkey = l_orderkey GROUP BY 1",
		}[i%2]
		heavy.Go(func() (err error) {
			for err == nil {
				_, err = conn.Exec(loaded, sql)
			}
			if loaded.Err() != nil {
				err = nil
			}
			return err
		})
	}
	var took []time.Duration
	for ticks := time.Tick(10 * time.Millisecond); loaded.Err() == nil; <-ticks {
		start := time.Now()
		if err := s.conn.QueryRow(ctx, "SELECT o_totalprice FROM docs.orders WHERE o_orderkey = $1", keys[len(took)%len(keys)]).Scan(nil); err != nil {
			return err
		}
		took = append(took, time.Since(start))
	}
	if err := heavy.Wait(); err != nil {
		return err
	}
	slices.Sort(took)
	fmt.Printf("\nBeside four heavy queries, the median of %d lookups is %s.\n", len(took), millis(took[len(took)/2]))
	atMost("Their 99th percentile", took[len(took)*99/100].Seconds()*1000, 50)
	return nil
}
