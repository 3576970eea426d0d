package druid

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// ingestion has Druid store the rows that a query gives on PostgreSQL.
func (w *writer) ingestion(query string, dimensions ...any) testserver.Ingestion {
	i := testserver.Ingestion{Datasource: w.datasource, Dimensions: dimensions}
	w.must(w.Oracle.QueryRow(w.t.Context(), "SELECT string_agg(to_json(r)::text, E'\\n') FROM ("+query+") r").Scan(&i.Rows))
	return i
}

// readFrom points t at a server that has the given options, and no others.
func (w *writer) readFrom(name, options string) {
	w.t.Helper()
	w.Exec(w.Ours, fmt.Sprintf(`DROP FOREIGN TABLE t; CREATE SERVER %s FOREIGN DATA WRAPPER druid OPTIONS (%s);
		CREATE FOREIGN TABLE t () SERVER %[1]s OPTIONS (table '%[3]s'); SET pgweave.druid_read = segments`, name, options, w.datasource))
}

var longColumn = testserver.JSON{"name": "n", "type": "long"}

func TestEachListGivesDruidsTimeline(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.Exec(w.Oracle, "INSERT INTO t SELECT timestamptz '2026-01-01' + i * interval '8 hours', i FROM generate_series(0, 269) i")
	months := w.ingestion(everyRow, longColumn)
	months.GranularitySpec = testserver.JSON{"segmentGranularity": "month"}
	w.cluster.Ingest(t, months)
	w.check(everyRow)

	// A day cuts a hole into January, and a tombstone one into February. March gets a new version.
	w.Exec(w.Oracle, `DELETE FROM t WHERE __time::date IN ('2026-01-31', '2026-02-01'); INSERT INTO t VALUES ('2026-01-31 01:00', -1);
		UPDATE t SET n = -n WHERE __time >= '2026-03-01'`)
	days, march := w.ingestion("SELECT * FROM t WHERE n = -1", longColumn), w.ingestion("SELECT * FROM t WHERE __time >= '2026-03-01'", longColumn)
	days.GranularitySpec, days.IOConfig = testserver.JSON{"intervals": []string{"2026-01-31/2026-02-02"}}, testserver.JSON{"dropExisting": true}
	march.GranularitySpec = months.GranularitySpec
	w.cluster.Ingest(t, days, march)

	// The newest version of February has one partition of two, so it does not count.
	metadata := testserver.Connect(t, w.cluster.Metadata)
	_, err := metadata.Exec(t.Context(), `INSERT INTO druid_segments (id, datasource, created_date, start, "end", partitioned, version, used, payload, used_status_last_updated)
		SELECT concat_ws('_', datasource, start, "end", '9999'), datasource, created_date, start, "end", true, '9999', true,
			convert_to((convert_from(payload, 'UTF8')::jsonb || '{"version": "9999", "shardSpec": {"type": "numbered", "partitionNum": 0, "partitions": 2}}')::text, 'UTF8'), created_date
		FROM druid_segments WHERE datasource = $1 AND start LIKE '2026-02-01%' AND "end" LIKE '2026-03-01%'`, w.datasource)
	w.must(err)
	queries := []string{everyRow, "SELECT count(*), sum(n) FROM t WHERE __time BETWEEN '2026-01-30 12:00' AND '2026-02-02 12:00'", "SELECT * FROM t WHERE __time >= '2026-03-30'"}
	w.check(queries...)

	mysqlURL, list := w.copyMetadata(metadata)
	broker := "url '" + w.cluster.URL() + "', "
	for name, options := range map[string]string{
		"postgres": broker + "metadata_url '" + w.cluster.Metadata + "'",
		"mysql":    broker + "metadata_url '" + mysqlURL + "'",
		"list":     "url 'druid://" + list + "'",
	} {
		t.Log(name)
		w.readFrom(name, options)
		for _, sql := range queries {
			w.Check(sql)
		}
	}
}

// copyMetadata stores the datasource's entries in MySQL, in a table like Druid's, and in a file.
func (w *writer) copyMetadata(metadata *pgx.Conn) (mysqlURL, file string) {
	type entry struct {
		Start, End string
		Used       bool
		Payload    []byte
	}
	rows, _ := metadata.Query(w.t.Context(), `SELECT start, "end", used, payload FROM druid_segments WHERE datasource = $1`, w.datasource)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[entry])
	w.must(err)
	mysqlURL, file = testserver.MySQL(w.t), filepath.Join(w.t.TempDir(), "segments.json")
	mysql := testserver.ConnectMySQL(w.t, mysqlURL)
	_, err = mysql.Exec("CREATE TABLE druid_segments (dataSource varchar(255), start varchar(255), `end` varchar(255), used boolean, payload longblob)")
	w.must(err)
	var used []json.RawMessage
	for _, e := range append(entries, entry{"2026-01-01", "2027-01-01", false, []byte("not read")}) {
		_, err := mysql.Exec("INSERT INTO druid_segments VALUES (?, ?, ?, ?, ?)", w.datasource, e.Start, e.End, e.Used, e.Payload)
		if w.must(err); e.Used {
			used = append(used, e.Payload)
		}
	}
	text, err := json.Marshal(used)
	w.must(err)
	w.must(os.WriteFile(file, text, 0o600))
	return mysqlURL, file
}

var segmentsRead = regexp.MustCompile(`Segments: (\d+) of (\d+)`)

func TestShardSpecsPruneSegments(t *testing.T) {
	for name, partitions := range map[string]testserver.JSON{
		"range":  {"type": "range", "partitionDimensions": []string{"a", "b"}, "targetRowsPerSegment": 20},
		"single": {"type": "single_dim", "partitionDimension": "a", "targetRowsPerSegment": 20},
		"hashed": {"type": "hashed", "partitionDimensions": []string{"a", "b"}, "numShards": 4},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t, "a text, b text")
			values := []string{"", "10", "9", `a"\`, "b\t", "m", "é", "\uFFFD", "😀"}
			_, err := w.Oracle.Exec(t.Context(), "INSERT INTO t SELECT '2026-01-01', a, b FROM unnest($1::text[] || NULL::text) a, unnest($1) b", values)
			w.must(err)
			ingestion, file := w.ingestion(everyRow, "a", "b"), filepath.Join(t.TempDir(), "rows.json")
			w.must(os.WriteFile(file, []byte(ingestion.Rows), 0o600))
			ingestion.GranularitySpec = testserver.JSON{"intervals": []string{"2026-01-01/2026-01-02"}}
			ingestion.IOConfig = testserver.JSON{"type": "index_parallel", "inputSource": testserver.JSON{"type": "local", "files": []string{file}}}
			ingestion.TuningConfig = testserver.JSON{"type": "index_parallel", "forceGuaranteedRollup": true, "partitionsSpec": partitions, "taskStatusCheckPeriodMs": 100}
			task := ingestion.Task()
			task["type"] = "index_parallel"
			w.must(w.cluster.RunTasks(task))

			w.Exec(w.Ours, "SET pgweave.druid_read = segments")
			for _, a := range values {
				for _, test := range []string{"a = $1 AND b = $1", "a = $1 AND b IN ('m', '9')", "a >= $1 AND b = 'm'", "a < $1", "a = $1 OR a IS NULL", "b = $1"} {
					w.Check("SELECT a, b FROM t WHERE "+test, a)
				}
			}
			plan := strings.Join(harness.Run(w.Ours.PgConn(), "EXPLAIN ANALYZE SELECT * FROM t WHERE a = 'm' AND b = 'é'", nil, false).Lines(), "\n")
			counts := segmentsRead.FindStringSubmatch(plan)
			if counts == nil {
				t.Fatal(plan)
			}
			read, _ := strconv.Atoi(counts[1])
			if all := len(w.published()); read < 1 || read > all/2 {
				t.Errorf("one row is looked for in %d of %d segments:\n%s", read, all, plan)
			}
		})
	}
}

func TestAFileThatGoesWhileMappedIsAnError(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.Exec(w.Ours, "INSERT INTO t SELECT timestamptz '2026-01-01' + i * interval '10 ms', i * 7919 FROM generate_series(1::bigint, 3000000) i")
	// A historical may share the published files through hard links, so a copy is damaged.
	folder, segments := t.TempDir(), w.published()
	w.must(os.CopyFS(folder, os.DirFS(segments[0].LoadSpec.Path)))
	w.readFrom("list", fmt.Sprintf(`url 'druid://', segment_list '[{"dataSource": %q, "interval": %q, "version": "copied", "loadSpec": {"type": "local", "path": %q}}]'`, w.datasource, segments[0].Interval, folder))
	w.Exec(w.Ours, "BEGIN; DECLARE c CURSOR FOR SELECT * FROM t; FETCH 1 FROM c")
	w.must(os.Truncate(filepath.Join(folder, "00000.smoosh"), 1000))
	w.refuses(w.Ours, "MOVE ALL IN c", "58030", "_copied was deleted, replaced or cut short")
	w.refuses(w.Ours, "SELECT sum(n) FROM t", "XX001", "_copied is damaged")
	w.must(os.RemoveAll(folder))
	w.refuses(w.Ours, "SELECT sum(n) FROM t", "58P01", "_copied is missing")
}

func TestRealTimeRowsComeOnceAcrossHandOff(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.both(hours(1, 48, 0))
	w.Exec(w.Oracle, hours(2, 48, 1000)) // beside published rows, and in a day that has none
	stream := w.cluster.Stream(t, w.ingestion("SELECT * FROM t WHERE n >= 1000", longColumn))
	w.must(w.cluster.AwaitServed(w.datasource))
	w.must(testserver.Poll("the streamed rows", func() (bool, error) {
		var rows int
		err := w.Ours.QueryRow(t.Context(), "SELECT count(*) FROM t").Scan(&rows)
		return rows >= 96, err
	}))
	w.refuses(w.Ours, "DELETE FROM t WHERE __time >= '2026-01-03'", "55006", "real-time tasks")
	check := func() {
		for _, route := range []string{"auto", "segments", "broker"} {
			w.Exec(w.Ours, "SET pgweave.druid_read = "+route)
			w.Check(everyRow)
			w.Check("SELECT __time::date, count(*), sum(n) FROM t GROUP BY 1")
		}
	}
	check()
	stream.Suspend()
	w.must(testserver.Poll("the hand-off", func() (bool, error) {
		check()
		var live [][]string
		err := w.cluster.SQL(&live, "SELECT segment_id FROM sys.segments WHERE is_realtime = 1 AND datasource = ?", w.datasource)
		return t.Failed() || len(live) == 0 && len(w.published()) == 4, err
	}))
	w.check(everyRow)
}
