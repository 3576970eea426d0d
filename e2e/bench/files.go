package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// fileSummary reads every column, and means the same to both programs.
const fileSummary = `SELECT concat_ws(' ', count(*), max(__time), count(country), count(device), max(page), min(visitor), sum(status), sum(bytes), (100 * max(latency))::bigint) FROM `

var fileFormats = []struct{ name, inDuckDB string }{{"csv", "csv"}, {"jsonl", "json"}, {"parquet", "parquet"}}

type fileRace struct {
	*bench
	dir  string
	duck *sql.DB
	conn *pgx.Conn
	want string
}

// filesPart reads the clicks in each format, and writes them in each from CSV, as DuckDB does.
func filesPart(ctx context.Context, b *bench) (err error) {
	f := &fileRace{bench: b}
	if f.dir, err = testserver.TempDir("files"); err != nil {
		return err
	}
	b.atEnd(func() { _ = os.RemoveAll(f.dir) })
	if f.duck, err = sql.Open("duckdb", "?autoinstall_known_extensions=false"); err != nil {
		return err
	}
	defer f.duck.Close()
	rows := max(int(float64(clicks.rows/2)*b.scale), 1000)
	made := fmt.Sprintf("(SELECT 1767225600000 + i * 3153 AS __time, %s FROM range(%d) t(i))", clicks.columns, rows)
	for _, format := range fileFormats {
		if _, err := f.duck.ExecContext(ctx, fmt.Sprintf("COPY %s TO '%s/in_%s.%[3]s' (FORMAT %s)", made, f.dir, format.name, format.inDuckDB)); err != nil {
			return err
		}
	}
	if err := f.duck.QueryRowContext(ctx, fileSummary+made).Scan(&f.want); err != nil {
		return err
	}
	proxy, err := b.launch("--source", "f=file://"+f.dir)
	if err != nil {
		return err
	}
	if f.conn, err = b.connect(ctx, proxy.URL("files")); err != nil {
		return err
	}
	if _, err := f.conn.Exec(ctx, "ALTER SERVER f OPTIONS (ADD writable 'true')"); err != nil {
		return err
	}
	var peaks []float64
	for _, limit := range []int{rows / 4, rows} {
		for _, format := range fileFormats {
			sql := fmt.Sprintf("CREATE TABLE f.sized WITH (format = '%s') AS SELECT * FROM f.in_csv LIMIT %d", format.name, limit)
			_, errCreate := f.conn.Exec(ctx, sql)
			_, errDrop := f.conn.Exec(ctx, "DROP TABLE f.sized")
			if err := errors.Join(errCreate, errDrop); err != nil {
				return err
			}
		}
		peak, err := peakMegabytes(proxy.Pid())
		if err != nil {
			return err
		}
		peaks = append(peaks, peak)
	}
	printHeader(fmt.Sprint(rows, " rows"), "pgweave", "DuckDB", "pgweave ÷ DuckDB")
	reading, err := f.compare(ctx, "read", f.read)
	if err != nil {
		return err
	}
	writing, err := f.compare(ctx, "CSV into", f.write)
	if err != nil {
		return err
	}
	atMost("pgweave ÷ DuckDB in reading, greatest", reading, 1.2)
	atMost("pgweave ÷ DuckDB in writing, greatest", writing, 1.2)
	atMost(fmt.Sprintf("Growth of peak memory from %.0f MB, with four times the rows", peaks[0]), peaks[1]/peaks[0], 1.25)
	return nil
}

// compare prints a row for each format, and gives the greatest ratio.
func (f *fileRace) compare(ctx context.Context, what string, race func(ctx context.Context, format, inDuckDB string) (ours, theirs time.Duration, _ error)) (float64, error) {
	var ratios []float64
	for _, format := range fileFormats {
		ours, theirs, err := race(ctx, format.name, format.inDuckDB)
		if err != nil {
			return 0, fmt.Errorf("%s %s: %w", what, format.name, err)
		}
		printRow(what+" "+format.name, millis(ours), millis(theirs), times(ours, theirs))
		ratios = append(ratios, ratio(ours, theirs))
	}
	return slices.Max(ratios), nil
}

func (f *fileRace) check(row interface{ Scan(...any) error }) error {
	var got string
	if err := row.Scan(&got); err != nil || got == f.want {
		return err
	}
	return fmt.Errorf("got %s, not %s", got, f.want)
}

func (f *fileRace) read(ctx context.Context, format, _ string) (ours, theirs time.Duration, _ error) {
	ours, errOurs := f.best(ctx, func(ctx context.Context) error { return f.check(f.conn.QueryRow(ctx, fileSummary+"f.in_"+format)) })
	theirs, errTheirs := f.best(ctx, func(ctx context.Context) error {
		return f.check(f.duck.QueryRowContext(ctx, fmt.Sprintf("%s '%s/in_%s.%[3]s'", fileSummary, f.dir, format)))
	})
	return ours, theirs, errors.Join(errOurs, errTheirs)
}

// write replaces a file. pgweave syncs it to the disk, so DuckDB's is synced too.
func (f *fileRace) write(ctx context.Context, format, inDuckDB string) (ours, theirs time.Duration, _ error) {
	if _, err := f.conn.Exec(ctx, strings.ReplaceAll("CREATE TABLE f.out_$ WITH (path = 'out.$') AS TABLE f.in_csv WITH NO DATA", "$", format)); err != nil {
		return 0, 0, err
	}
	ours, errOurs := f.best(ctx, func(ctx context.Context) error {
		_, err := f.conn.Exec(ctx, fmt.Sprintf("TRUNCATE f.out_%s; INSERT INTO f.out_%[1]s TABLE f.in_csv", format))
		return err
	})
	written := filepath.Join(f.dir, "out."+format)
	errRead := f.check(f.duck.QueryRowContext(ctx, fileSummary+"'"+written+"'"))
	theirs, errTheirs := f.best(ctx, func(ctx context.Context) error {
		if _, err := f.duck.ExecContext(ctx, fmt.Sprintf("COPY (FROM '%s/in_csv.csv') TO '%s' (FORMAT %s)", f.dir, written, inDuckDB)); err != nil {
			return err
		}
		file, err := os.Open(written)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
	return ours, theirs, errors.Join(errOurs, errRead, errTheirs, os.Remove(written))
}
