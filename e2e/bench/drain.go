package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// drain measures what pgweave adds to a full scan, in memory and in time.
func drain(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	documents, err := s.docs.Collection("lineitem").CountDocuments(ctx, bson.D{})
	if err != nil {
		return err
	}
	start := time.Now()
	if err := counting(documents, s.streamToPsql)(ctx); err != nil {
		return err
	}
	streaming := time.Since(start)
	peak, err := peakMegabytes(s.proxy.Pid())
	if err != nil {
		return err
	}

	floor, err := b.floor(ctx, s, [][]string{{find("lineitem", "", "l_returnflag l_linestatus l_quantity l_extendedprice")}})
	if err != nil {
		return err
	}
	if _, err := s.conn.Exec(ctx, "SET pgweave.pushdown = off"); err != nil {
		return err
	}
	ours, err := b.best(ctx, counting(documents, func(ctx context.Context) (rows int64, err error) {
		err = s.conn.QueryRow(ctx, `SELECT sum(n)::bigint, sum(quantity + price) FROM (
			SELECT count(*) n, sum(l_quantity) quantity, sum(l_extendedprice) price FROM docs.lineitem GROUP BY l_returnflag, l_linestatus) g`).Scan(&rows, nil)
		return rows, err
	}))
	if err != nil {
		return err
	}
	printHeader(fmt.Sprint(documents, " documents"), "Time")
	printRow("The driver drains four fields", millis(floor))
	printRow("pgweave groups them locally", millis(ours))
	printRow("pgweave streams all fields to psql", millis(streaming))
	atMost("pgweave ÷ driver", ratio(ours, floor), 1.25)
	atMost("Peak resident megabytes while streaming", peak, 300)
	return nil
}

type lineCounter int64

func (n *lineCounter) Write(text []byte) (int, error) {
	*n += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

func (s *site) streamToPsql(ctx context.Context) (int64, error) {
	psql, err := testserver.Program("postgres17", "psql")
	if err != nil {
		return 0, err
	}
	var lines lineCounter
	cmd := exec.CommandContext(ctx, psql, "-XAt", "-v", "FETCH_COUNT=10000", "-c", "SELECT * FROM docs.lineitem", s.url)
	cmd.Stdout, cmd.Stderr = &lines, os.Stderr
	err = cmd.Run()
	return int64(lines), err
}

func peakMegabytes(pid int) (float64, error) { return megabytes(pid, "VmHWM") }

func megabytes(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("peak memory can be read on Linux only: %w", err)
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024 / 1e6, err
}
