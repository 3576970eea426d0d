package druid

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// writer is a pgweave that may write to Druid, and PostgreSQL beside it. Both call the datasource t.
type writer struct {
	*harness.World
	t          *testing.T
	cluster    *testserver.DruidCluster
	datasource string
	deep       string // the deep storage of this test alone
}

func newWriter(t *testing.T, columns string, flags ...string) *writer {
	t.Parallel()
	w := &writer{t: t, cluster: testserver.Druid(t), deep: t.TempDir()}
	w.World, w.datasource = harness.New(t, flags...), w.cluster.Datasource(t, "write")
	w.Exec(w.Ours, fmt.Sprintf(`CREATE SERVER web FOREIGN DATA WRAPPER druid OPTIONS (url '%s', coordinator_url '%s', deep_storage 'file://%s', writable 'true');
		CREATE FOREIGN TABLE t (__time timestamptz NOT NULL, %s) SERVER web OPTIONS (table '%s')`, w.cluster.URL(), w.cluster.Coordinator, w.deep, columns, w.datasource))
	w.Exec(w.Oracle, "CREATE TABLE t (__time timestamptz NOT NULL, "+columns+")")
	return w
}

func (w *writer) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// both runs statements on both servers, which must succeed with the same tags.
func (w *writer) both(statements ...string) {
	w.t.Helper()
	for _, sql := range statements {
		if want, difference := w.DiffOnce(sql); difference != nil || want.Err != nil {
			w.t.Fatal(difference, want.Err)
		}
	}
}

func (w *writer) refuses(conn *pgx.Conn, sql, code, text string) {
	w.t.Helper()
	_, err := conn.PgConn().Exec(w.t.Context(), sql).ReadAll()
	if got := (harness.Result{Err: err}); got.Code() != code || !strings.Contains(got.Message(), text) {
		w.t.Errorf("%s\ngot %s %s, want %s with %q", sql, got.Code(), got.Message(), code, text)
	}
	w.Exec(conn, "ROLLBACK")
}

// check compares the queries' answers from the files at once, and from Druid when it has loaded them.
func (w *writer) check(queries ...string) {
	w.t.Helper()
	for _, route := range []string{"segments", "auto", "broker"} {
		w.Exec(w.Ours, "SET pgweave.druid_read = "+route)
		if route == "broker" {
			w.must(w.cluster.AwaitServed(w.datasource))
		}
		for _, sql := range queries {
			w.Check(sql)
		}
	}
	w.Exec(w.Ours, "RESET pgweave.druid_read")
}

type publishedSegment struct {
	Interval, Version string
	LoadSpec          struct{ Type, Path string }
	ShardSpec         struct{ PartitionNum, Partitions int }
}

func (w *writer) published() (segments []publishedSegment) {
	w.t.Helper()
	w.must(w.cluster.Call(http.MethodPost, w.cluster.Coordinator+"/druid/coordinator/v1/metadata/datasources/"+w.datasource+"/segments?full", []string{"0001/9999"}, &segments))
	return segments
}

// strays lists the files in deep storage that belong to no published segment.
func (w *writer) strays() (files []string) {
	w.t.Helper()
	rows, _ := testserver.Connect(w.t, w.cluster.Metadata).Query(w.t.Context(), // which has the unused ones too
		"SELECT convert_from(payload, 'UTF8')::jsonb FROM druid_segments WHERE datasource = $1", w.datasource)
	segments, err := pgx.CollectRows(rows, pgx.RowTo[publishedSegment])
	w.must(err)
	w.must(filepath.WalkDir(w.deep, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.ContainsFunc(segments, func(s publishedSegment) bool { return s.LoadSpec.Path == filepath.Dir(path) }) {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func (w *writer) wantNoStrays() {
	w.t.Helper()
	if files := w.strays(); len(files) > 0 {
		w.t.Errorf("left in deep storage: %v", files)
	}
}

// hours inserts a row for each hour from a day of January 2026 on, with n counted from first.
func hours(day, count, first int) string {
	return fmt.Sprintf("INSERT INTO t SELECT timestamptz '2026-01-%02d' + i * interval '1 hour', %d + i FROM generate_series(0, %d) i", day, first, count-1)
}

const everyRow = "SELECT * FROM t"

func TestWrittenRowsKeepTheirValues(t *testing.T) {
	w := newWriter(t, `n bigint, d float8, f real, "Mixed ""case""" text, tags text[], counts bigint[], doc jsonb`)
	w.both(`INSERT INTO t VALUES
		('2026-01-02 10:00:00.001', -9223372036854775808, 'NaN', 1.5, '😀', '{b,a,NULL}', '{1,NULL}', '{"a": [1, {"b": "x"}]}'),
		('1969-12-31 23:59:59.999', 9223372036854775807, '-Infinity', NULL, U&'\FFFD', '{}', '{}', '[]'),
		('2026-01-02 09:00', NULL, NULL, 0.1, '', NULL, NULL, NULL)`,
		`INSERT INTO t (n, __time) SELECT i, timestamptz '2026-01-01' + (i * 7919 % 3000) * interval '1 minute' FROM generate_series(1, 3000) i`,
		`INSERT INTO t SELECT * FROM t WHERE n < 3`, "INSERT INTO t SELECT * FROM t WHERE false")
	for _, conn := range []*pgx.Conn{w.Ours, w.Oracle} {
		tag, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader("2026-01-03,a\n2026-01-01,\"b,c\"\n"), `COPY t (__time, "Mixed ""case""") FROM STDIN (FORMAT csv)`)
		if err != nil || tag.RowsAffected() != 2 {
			t.Fatal(tag, err)
		}
	}
	w.check(everyRow, `SELECT n FROM t WHERE "Mixed ""case""" IN ('😀', '', 'b,c')`, "SELECT date_trunc('day', __time), count(n), max(n) FROM t WHERE n > 10 OR n IS NULL GROUP BY 1")
	w.wantNoStrays()
}

func TestReplaceAnInterval(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.both(hours(1, 5*24, 0),
		"BEGIN", "DELETE FROM t WHERE __time >= '2026-01-02' AND __time < '2026-01-04'", "DELETE FROM t WHERE __time BETWEEN '2026-01-03' AND '2026-01-04 23:59:59.999'",
		hours(2, 5, 1000), hours(4, 3, 2000))
	var during int
	w.must(testserver.Connect(t, w.URL).QueryRow(t.Context(), "SELECT count(*) FROM t").Scan(&during))
	if during != 5*24 {
		t.Errorf("another client counts %d rows before the commit", during)
	}
	w.both("COMMIT")
	w.check(everyRow)

	w.both("BEGIN", "TRUNCATE t", hours(1, 2, 3000), "ROLLBACK",
		hours(3, 2, 4000), // where a tombstone is
		"DELETE FROM t WHERE __time > '2026-01-05 11:00'")
	w.check(everyRow)
	w.refuses(w.Ours, hours(5, 1, 0), "55000", "time chunks overlap")
	w.both("BEGIN", "DELETE FROM t WHERE __time >= '2026-01-05'", hours(5, 30, 5000), "COMMIT", hours(5, 1, 6000))
	w.check(everyRow)

	w.both("BEGIN", "TRUNCATE t", hours(9, 2, 7000), "COMMIT")
	w.check(everyRow)
	w.wantNoStrays()
}

func TestReplaceHidesNoRowThatItHasNotSeen(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.both(hours(1, 48, 0))
	replacing := testserver.Connect(t, w.URL)
	w.Exec(replacing, "BEGIN; DELETE FROM t WHERE __time < '2026-01-02 00:00Z';"+hours(1, 1, 100))
	w.both(hours(1, 1, 200))
	w.refuses(replacing, "COMMIT", "40001", "was changed")

	// New chunks are published as a replace too, unless another write has come first.
	w.Exec(replacing, "BEGIN; SET TimeZone = 'UTC';"+hours(5, 48, 300))
	w.both(hours(5, 48, 400))
	w.Exec(replacing, "COMMIT")
	w.Exec(w.Oracle, hours(5, 48, 300))
	w.check(everyRow)
	w.wantNoStrays()
}

func TestRefusedWritesLeaveNothing(t *testing.T) {
	w := newWriter(t, "n bigint, doc jsonb", "--memory-limit", "512MB")
	w.Exec(w.Ours, "CREATE FOREIGN TABLE other (__time timestamptz) SERVER web OPTIONS (table '"+w.datasource+"_other'); CREATE FOREIGN TABLE outside (__time timestamptz) SERVER web OPTIONS (table '../up')")
	const late = "INSERT INTO t SELECT timestamptz '2026-01-01' + i * interval '1 second', %s FROM generate_series(1, 400000) i"
	for _, c := range [][3]string{
		{"UPDATE t SET n = 1", "0A000", "UPDATE of a Druid datasource"},
		{"DELETE FROM t WHERE n = 1", "0A000", "ranges of __time"},
		{"DELETE FROM t WHERE __time < '2026-01-01' OR n = 1", "0A000", "ranges of __time"},
		{"DELETE FROM t USING other WHERE t.__time < '2026-01-01'", "0A000", "ranges of __time"},
		{"INSERT INTO t (n) VALUES (1)", "23502", "__time"},
		{"INSERT INTO t VALUES ('2026-01-01 00:00:00.0001')", "22008", "millisecond"},
		{"INSERT INTO t VALUES ('10000-01-01')", "22008", "years 1 to 9998"},
		{"INSERT INTO t VALUES ('2026-01-01', 1, 'null')", "22023", "JSON's null"},
		{"INSERT INTO t SELECT timestamptz '1990-01-01' + i * interval '1 day' FROM generate_series(0, 10000) i", "54000", "segment_granularity"},
		{"INSERT INTO outside VALUES ('2026-01-01')", "42602", "../up"},
		{"BEGIN; DELETE FROM t WHERE __time < '2026-01-02';" + hours(1, 25, 0), "0A000", "only into the time that it deleted"},
		{"BEGIN;" + hours(1, 1, 0) + "; DELETE FROM t", "0A000", "after an INSERT"},
		{"BEGIN;" + hours(1, 1, 0) + "; INSERT INTO other VALUES ('2026-01-01')", "0A000", "second Druid datasource"},
		{fmt.Sprintf(late, "1 / (400000 - i)"), "22012", "division by zero"},
		{fmt.Sprintf(late, "i, CASE WHEN i = 200000 THEN 'null'::jsonb END"), "22023", "JSON's null"},
		{"BEGIN;" + fmt.Sprintf(late, "i") + "; SELECT 1 / 0", "22012", "division by zero"},
		{"BEGIN; ALTER SERVER web OPTIONS (SET deep_storage 'ftp://host/dir')", "22023", "deep_storage"},
	} {
		w.refuses(w.Ours, c[0], c[1], c[2])
	}
	if segments := w.published(); len(segments) > 0 {
		t.Errorf("published: %v", segments)
	}
	w.wantNoStrays()
}

// The rows are several times the write's memory, and come in no order.
func TestLargeReplaceSpillsAndHasCompletePartitions(t *testing.T) {
	w := newWriter(t, "n bigint, s text", "--memory-limit", "512MB")
	w.both("BEGIN", "DELETE FROM t", `INSERT INTO t SELECT timestamptz '2026-01-01' + (i * 7919 % 259200) * interval '1 second', i, repeat('x', 100) || i % 1000
		FROM generate_series(1::bigint, 300000) i`, "COMMIT")
	segments, numbers := w.published(), map[string][]int{}
	for _, s := range segments {
		numbers[s.Interval] = append(numbers[s.Interval], s.ShardSpec.PartitionNum)
	}
	for _, s := range segments {
		if own := slices.Sorted(slices.Values(numbers[s.Interval])); len(own) < 2 || len(own) > 5 || len(own) != s.ShardSpec.Partitions || own[len(own)-1] != len(own)-1 {
			t.Fatalf("%s has the partitions %v of %d, want a few without gaps", s.Interval, own, s.ShardSpec.Partitions)
		}
	}
	w.check("SELECT date_trunc('hour', __time), count(*), sum(n), min(s) FROM t GROUP BY 1")
}

func TestInsertFollowsTheDatasourceThatDruidMade(t *testing.T) {
	w := newWriter(t, "tags text[], total bigint")
	w.cluster.Ingest(t, testserver.Ingestion{
		Datasource: w.datasource, Rows: `{"__time": "2026-01-05", "tags": ["a", "b"], "n": 5}`, Dimensions: []any{"tags"},
		Metrics: []any{testserver.JSON{"type": "longSum", "name": "total", "fieldName": "n"}}, GranularitySpec: testserver.JSON{"segmentGranularity": "month", "rollup": true},
	})
	w.Exec(w.Oracle, "INSERT INTO t VALUES ('2026-01-05', '{a,b}', 5)")
	w.both("INSERT INTO t VALUES ('2026-01-20', '{b,c}', 7), ('2026-03-02', '{a,c}', 1), ('2026-03-30', NULL, 2)")
	w.check(everyRow)
	var chunks []string
	for _, s := range w.published() {
		chunks = append(chunks, fmt.Sprint(s.Interval[5:7], s.Interval[30:32], "#", s.ShardSpec.PartitionNum))
	}
	if slices.Sort(chunks); !slices.Equal(chunks, []string{"0102#0", "0102#1", "0304#0"}) {
		t.Errorf("the months and partitions are %v", chunks)
	}
	var rows [][]int
	w.must(w.cluster.SQL(&rows, `SELECT SUM(total) FROM "`+w.datasource+`" WHERE tags = 'b'`)) // true of a multi-value row, but not of an array
	if len(rows) != 1 || rows[0][0] != 12 {
		t.Errorf("Druid sums %v, want 12", rows)
	}
	w.must(w.cluster.RunTasks(w.compaction("2026-01-01/2026-04-01")))
	w.check(everyRow)
}

func TestCreateAndDropADatasource(t *testing.T) {
	w := newWriter(t, "n bigint, s text")
	made := "web." + w.datasource
	w.Exec(w.Ours, "CREATE SCHEMA web; IMPORT FOREIGN SCHEMA druid LIMIT TO ("+w.datasource+") FROM SERVER web INTO web")
	w.refuses(w.Ours, "CREATE TABLE "+made+" (n int)", "42P16", "__time")
	w.refuses(w.Ours, "CREATE TABLE "+made+" (__time timestamptz, price numeric)", "0A000", `"price" of type numeric`)
	w.refuses(w.Ours, "CREATE TABLE "+made+` (__time timestamptz, "a,b" text)`, "42602", "comma")
	w.refuses(w.Ours, "CREATE TABLE "+made+" (__time timestamptz PRIMARY KEY)", "0A000", "key")
	const rows = " SELECT date '2026-01-01' + i AS __time, i AS n, i::varchar AS s FROM generate_series(0, 40) i"
	w.Exec(w.Oracle, "INSERT INTO t"+rows)
	w.Exec(w.Ours, "CREATE TABLE "+made+" WITH (segment_granularity = 'month') AS"+rows)
	if segments := w.published(); len(segments) != 2 {
		t.Errorf("41 days are in %v, want two months", segments)
	}
	w.Exec(w.Ours, "DROP FOREIGN TABLE t; CREATE VIEW t AS SELECT * FROM "+made)
	w.check(everyRow)

	w.Exec(w.Ours, "DROP VIEW t")
	w.Exec(w.Ours, "DROP TABLE "+made)
	if segments := w.published(); len(segments) > 0 {
		t.Errorf("left after DROP TABLE: %v", segments)
	}
	w.Exec(w.Ours, "CREATE TABLE "+made+" (__time timestamptz, n bigint, s text)")
	w.Exec(w.Ours, "CALL pgweave.refresh('web')")
	w.Exec(w.Ours, "CREATE VIEW t AS SELECT * FROM "+made)
	w.Exec(w.Oracle, "TRUNCATE t")
	w.Check(everyRow)
}

func TestSegmentsZippedInS3(t *testing.T) {
	w := newWriter(t, "n bigint")
	bucket := testserver.S3(t)
	// This Druid lacks the extension for S3, so no historical is to try.
	w.must(w.cluster.Call(http.MethodPost, w.cluster.Coordinator+"/druid/coordinator/v1/rules/"+w.datasource, []testserver.JSON{{"type": "loadForever", "tieredReplicants": testserver.JSON{"none": 1}}}, nil))
	w.Exec(w.Ours, fmt.Sprintf(`ALTER SERVER web OPTIONS (SET deep_storage 's3://%s/druid', ADD endpoint '%s');
		CREATE USER MAPPING FOR PUBLIC SERVER web OPTIONS (access_key_id '%s', secret_access_key '%s')`, bucket.Name, bucket.Endpoint, bucket.Key, bucket.Secret))
	w.both(hours(1, 72, 0), "DELETE FROM t WHERE __time >= '2026-01-03'")
	w.Check(everyRow)
	w.refuses(w.Ours, "INSERT INTO t SELECT timestamptz '2026-01-01' + i * interval '1 second', 1 / (2000000 - i) FROM generate_series(1, 2000000) i", "22012", "division by zero")
	listed, err := bucket.Client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket.Name})
	if w.must(err); len(listed.Contents) != 3 {
		t.Errorf("the bucket has %d objects, want those of 3 days", len(listed.Contents))
	}
}
