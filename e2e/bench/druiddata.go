package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// druidData is rows of 2026 in the order of time, which DuckDB makes up and Druid ingests.
type druidData struct {
	name    string // of its datasource
	rows    int    // before -scale
	columns string // in DuckDB's SQL, over the row number i
	format  string // csv or json
	// ingestion has the parts of the task that are particular to the data.
	ingestion testserver.Ingestion
}

func typed(kind string, names ...string) (dimensions []any) {
	for _, name := range names {
		dimensions = append(dimensions, testserver.JSON{"name": name, "type": kind})
	}
	return dimensions
}

var clicks = druidData{
	name: "clicks", rows: 10_000_000, format: "csv",
	columns: `'C' || (hash(i, 1) % 60 * (hash(i, 2) % 60) // 60) AS country,
		['phone', 'desktop', 'tablet'][(1 + hash(i, 3) % 3)::int] AS device,
		'/p/' || (hash(i, 4) % 10000 * (hash(i, 5) % 10000) // 10000) AS page,
		'u' || hash(i, 6) % 1000000 AS visitor,
		[200, 200, 200, 304, 404, 500][(1 + hash(i, 7) % 6)::int]::bigint AS status,
		(hash(i, 8) % 500000)::bigint AS bytes,
		(hash(i, 9) % 200000) / 100 AS latency`,
	ingestion: testserver.Ingestion{
		Dimensions:      append(append([]any{"country", "device", "page", "visitor"}, typed("long", "status", "bytes")...), typed("double", "latency")...),
		GranularitySpec: testserver.JSON{"segmentGranularity": "month"},
	},
}

// tenth is the same year with a tenth of the rows.
func (d druidData) tenth() druidData {
	d.name, d.rows = d.name+"_tenth", d.rows/10
	return d
}

// halves are the times of a data set's two files, so that two tasks share no segment.
var halves = [2]string{"2026-01-01/2026-07-01", "2026-07-01/2027-01-01"}

// files writes the rows into a folder named after the data, unless an earlier run did. Their __time is in milliseconds.
func (b *bench) files(ctx context.Context, d druidData) (files [2]string, err error) {
	dir, err := b.dataDir()
	if err != nil {
		return files, err
	}
	dir = filepath.Join(dir, d.name)
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return files, err
	}
	defer db.Close()
	const start, july, year = 1767225600000, 1782864000000, 365 * 86_400_000
	rows := max(int(float64(d.rows)*b.scale), 1000)
	for half, op := range []string{"<", ">="} {
		files[half] = filepath.Join(dir, fmt.Sprint(half, ".", d.format))
		if _, err := os.Stat(files[half]); err == nil {
			continue
		}
		unfinished := filepath.Join(dir, "_unfinished")
		_, err := db.ExecContext(ctx, fmt.Sprintf(`COPY (SELECT %d + i * %d // %d AS __time, %s FROM range(%[3]d) t(i) WHERE __time %[5]s %d) TO '%s' (FORMAT %s)`,
			start, year, rows, d.columns, op, july, unfinished, d.format))
		if err := errors.Join(err, os.Rename(unfinished, files[half])); err != nil {
			return files, err
		}
	}
	return files, nil
}

// startDruid runs a cluster until the part ends. Its name stands for the folder that keeps its data between runs.
func (b *bench) startDruid(name string, properties ...string) (*testserver.DruidCluster, error) {
	dir, err := b.dataDir()
	if err != nil {
		return nil, err
	}
	log.Print("starting Druid")
	cluster, err := testserver.StartDruid(testserver.DruidOptions{Benchmark: true, Dir: filepath.Join(dir, name), Properties: properties})
	if err == nil {
		b.atEnd(cluster.Stop)
	}
	return cluster, err
}

// ingest times Druid's own batch ingestion, as two tasks at once, up to the publishing of their segments.
func (b *bench) ingest(ctx context.Context, cluster *testserver.DruidCluster, d druidData) (time.Duration, error) {
	files, err := b.files(ctx, d)
	if err != nil {
		return 0, err
	}
	var tasks []testserver.JSON
	for half, file := range files {
		task := d.ingestion
		task.Datasource = d.name
		task.GranularitySpec = testserver.JSON{"intervals": halves[half : half+1], "segmentGranularity": task.GranularitySpec["segmentGranularity"]}
		task.IOConfig = testserver.JSON{
			"inputSource": testserver.JSON{"type": "local", "files": []string{file}},
			"inputFormat": testserver.JSON{"type": d.format, "findColumnsFromHeader": true},
		}
		tasks = append(tasks, task.Task())
	}
	log.Printf("Druid ingests %s", d.name)
	start := time.Now()
	if err := cluster.RunTasks(tasks...); err != nil {
		return 0, err
	}
	return time.Since(start), cluster.AwaitServed(d.name)
}

// ingestOnce waits until the cluster serves the data, and ingests it unless an earlier run did.
func (b *bench) ingestOnce(ctx context.Context, cluster *testserver.DruidCluster, d druidData) error {
	var published []struct{ Interval string }
	const periods = "/druid/coordinator/v1/metadata/datasources/%s/segments?full"
	if err := cluster.Call(http.MethodPost, cluster.Coordinator+fmt.Sprintf(periods, d.name), []string{"2026-06-30/2026-07-02"}, &published); err != nil {
		return err
	}
	if len(published) >= len(halves) {
		return cluster.AwaitServed(d.name)
	}
	_, err := b.ingest(ctx, cluster, d)
	return err
}
