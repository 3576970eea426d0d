package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// loaded is one way's result of loading the same rows.
type loaded struct {
	datasource string
	took       time.Duration
	segments   int
	bytes      float64
	peak       float64 // megabytes of pgweave's memory
}

// druidLoad times loading CSV files into Druid, and then Druid's own queries on both results.
func druidLoad(ctx context.Context, b *bench) error {
	dir, err := b.dataDir()
	if err == nil {
		err = os.RemoveAll(filepath.Join(dir, "druid")) // what Druid ingests here then serves the part druid
	}
	if err != nil {
		return err
	}
	cluster, err := b.startDruid("druid")
	if err != nil {
		return err
	}
	theirs := loaded{datasource: clicks.name}
	if theirs.took, err = b.ingest(ctx, cluster, clicks); err != nil {
		return err
	}
	tenth, err := b.loadDruid(ctx, cluster, clicks.tenth(), "tenth")
	if err != nil {
		return err
	}
	ours, err := b.loadDruid(ctx, cluster, clicks, "ours")
	if err = errors.Join(err, theirs.measure(cluster)); err != nil {
		return err
	}
	printHeader("Load", "Time", "Segments", "Their MB", "Peak memory, MB")
	for i, l := range []loaded{theirs, ours, tenth} {
		peak := strings.TrimPrefix(fmt.Sprintf("%.0f", l.peak), "0")
		printRow([]string{"Druid's batch ingestion", "pgweave", "pgweave, a tenth of the rows"}[i], millis(l.took), fmt.Sprint(l.segments), fmt.Sprintf("%.1f", l.bytes/1e6), peak)
	}
	atLeast("Druid's time ÷ pgweave's", ratio(theirs.took, ours.took), 10)
	atMost("pgweave's segments ÷ Druid's, in size", ours.bytes/theirs.bytes, 1.1)
	atMost("Time for ten times the rows", ratio(ours.took, tenth.took), 11)
	fmt.Println()
	return errors.Join(b.compareSegments(ctx, cluster, theirs.datasource, ours.datasource), b.druidLoadMemory(ctx, cluster))
}

// druidLoadMemory sets a limit at which a tenth of the rows already fill the write's buffers.
func (b *bench) druidLoadMemory(ctx context.Context, cluster *testserver.DruidCluster) error {
	var peaks [2]float64
	for i, d := range []druidData{clicks.tenth(), clicks} {
		l, err := b.loadDruid(ctx, cluster, d, d.name+"_limited", "--memory-limit", "1GB")
		if peaks[i] = l.peak; err != nil {
			return err
		}
	}
	fmt.Printf("\nWith --memory-limit 1GB, the peak is %.0f MB for a tenth of the rows, and %.0f MB for all.\n", peaks[0], peaks[1])
	atMost("Peak memory for ten times the rows", peaks[1]/peaks[0], 1.5)
	return nil
}

// loadDruid is one CREATE TABLE AS in a new pgweave, timed up to its commit.
func (b *bench) loadDruid(ctx context.Context, cluster *testserver.DruidCluster, d druidData, datasource string, flags ...string) (l loaded, err error) {
	files, err := b.files(ctx, d)
	if err != nil {
		return l, err
	}
	proxy, err := b.launch(append(flags, "--source", "web="+cluster.URL())...)
	if err != nil {
		return l, err
	}
	conn, err := b.connect(ctx, proxy.URL("bench"))
	if err != nil {
		return l, err
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf(`ALTER SERVER web OPTIONS (ADD writable 'true', ADD coordinator_url '%s', ADD deep_storage 'file://%s');
		CREATE SERVER csv FOREIGN DATA WRAPPER files OPTIONS (url 'file://%s');
		CREATE FOREIGN TABLE csv (__time bigint, country text, device text, page text, visitor text, status bigint, bytes bigint, latency float8)
			SERVER csv OPTIONS (path '*.csv')`, cluster.Coordinator, cluster.DeepStorage, filepath.Dir(files[0]))); err != nil {
		return l, err
	}
	b.atEnd(func() { _ = cluster.Call(http.MethodDelete, cluster.DatasourceURL(datasource), nil, nil) })
	log.Printf("pgweave loads %s", d.name)
	start := time.Now()
	if _, err := conn.Exec(ctx, "CREATE TABLE web."+datasource+` WITH (segment_granularity = 'month') AS
		SELECT to_timestamp(__time / 1000.0::float8) AS __time, country, device, page, visitor, status, bytes, latency FROM csv`); err != nil {
		return l, err
	}
	l = loaded{datasource: datasource, took: time.Since(start)}
	l.peak, err = peakMegabytes(proxy.Pid())
	return l, errors.Join(err, l.measure(cluster), cluster.AwaitServed(datasource))
}

func (l *loaded) measure(cluster *testserver.DruidCluster) error {
	var segments []struct{ Size float64 }
	err := cluster.Call(http.MethodPost, cluster.Coordinator+"/druid/coordinator/v1/metadata/datasources/"+l.datasource+"/segments?full", []string{"2026/2027"}, &segments)
	for _, s := range segments {
		l.segments, l.bytes = l.segments+1, l.bytes+s.Size
	}
	return err
}

// compareSegments has Druid answer the same queries from two datasources, in turns.
func (b *bench) compareSegments(ctx context.Context, cluster *testserver.DruidCluster, datasources ...string) error {
	printHeader("Query in Druid", "On its own segments", "On pgweave's", "Ratio")
	var logs, count float64
	for _, q := range clickQueries {
		if !b.queries.selects(q.name) {
			continue
		}
		var answers [2]answer
		best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
		for round := 0; round == 0 || round < druidRounds && best[0] < leastTime; round++ {
			for i, datasource := range datasources {
				took, err := b.best(ctx, func(ctx context.Context) (err error) {
					answers[i], err = askDruid(ctx, cluster, strings.ReplaceAll(q.sql, "web.t", datasource))
					return err
				})
				if best[i] = min(best[i], took); err != nil {
					return fmt.Errorf("%s: %w", q.name, err)
				}
			}
		}
		if err := agree(answers[1], answers[0]); err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		printRow(q.name, millis(best[0]), millis(best[1]), times(best[1], best[0]))
		logs, count = logs+math.Log(ratio(best[1], best[0])), count+1
	}
	atMost("On pgweave's segments ÷ on its own, geometric mean", math.Exp(logs/count), 1.1)
	return nil
}
