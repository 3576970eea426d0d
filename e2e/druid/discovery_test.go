package druid

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func wantLines(t *testing.T, w *harness.World, sql string, want ...string) {
	t.Helper()
	if got := ask(w, sql); got.Err != nil || !slices.Equal(got.Lines(), want) {
		t.Errorf("%s\ngot %s %s\nwant %q", sql, got, got.Message(), want)
	}
}

func wantFailure(t *testing.T, w *harness.World, sql, code, part string) {
	t.Helper()
	if got := ask(w, sql); got.Code() != code || !strings.Contains(got.Message(), part) {
		t.Errorf("%s\ngot %s %s\nwant %s with %q", sql, got, got.Message(), code, part)
	}
}

// showAs imports a datasource, and gives it a short name.
func showAs(w *harness.World, kind harness.Kind, datasource, name string) {
	w.Import(kind, datasource)
	w.Exec(w.Ours, fmt.Sprintf("CREATE VIEW %s AS SELECT * FROM %q", name, datasource))
}

func columnList(table string) string {
	return fmt.Sprintf(`SELECT string_agg(attname || ' ' || format_type(atttypid, NULL), ', ' ORDER BY attname) FROM pg_attribute
		WHERE attrelid = '%q'::regclass AND attnum > 0`, table)
}

func TestDiscovery(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	shapes, drift, rolled, unsorted := c.Datasource(t, "Mixed Case"), c.Datasource(t, "drift"), c.Datasource(t, "rollup"), c.Datasource(t, "unsorted")
	typed := func(name, kind string) testserver.JSON { return testserver.JSON{"name": name, "type": kind} }
	c.Ingest(t, testserver.Ingestion{
		Datasource: shapes, DimensionsSpec: testserver.JSON{"useSchemaDiscovery": true},
		Dimensions: []any{"multi", typed("rare", "auto"), testserver.JSON{"name": "unindexed", "type": "string", "createBitmapIndex": false}},
		Rows: `{"__time":"2026-01-01","Id":1,"id":"x","multi":["b","a"],"longs":[1,null],"doubles":[0.5],"doc":{"a":[1,2.5],"b":"é"},"mixed":"01","unindexed":"u"}
{"__time":"2026-01-01T01","Id":2,"multi":[],"longs":[],"mixed":1,"unindexed":"v"}
{"__time":"2026-01-01T02","Id":3,"multi":"a","doc":{"n":9007199254740993},"mixed":1e10}
{"__time":"2026-01-02","Id":4,"multi":"b","rare":7}`,
	}, testserver.Ingestion{
		Datasource: drift, Dimensions: []any{typed("a", "long"), typed("b", "float"), "early"},
		Rows: `{"__time":"2026-01-01","a":1,"b":0.1,"early":"e"}`,
	}, testserver.Ingestion{
		Datasource: drift, Dimensions: []any{"a", typed("b", "double")},
		Rows: `{"__time":"2026-01-02","a":"01","b":0.1}`,
	}, testserver.Ingestion{
		Datasource: rolled, Dimensions: []any{"page"}, GranularitySpec: testserver.JSON{"rollup": true, "queryGranularity": "day"},
		Metrics: []any{typed("events", "count"), testserver.JSON{"name": "users", "type": "hyperUnique", "fieldName": "user"}},
		Rows:    strings.Repeat(`{"__time":"2026-01-01T05","page":"p","user":"x"}`+"\n", 3),
	}, testserver.Ingestion{
		Datasource: unsorted, Dimensions: []any{"s", typed("__time", "long")}, DimensionsSpec: testserver.JSON{"forceSegmentSortByTime": false},
		Rows: `{"__time":"2026-01-01T01","s":"b"}` + "\n" + `{"__time":"2026-01-01T02","s":"a"}`,
	})
	for _, kind := range routes {
		t.Run(string(kind), func(t *testing.T) {
			w := harness.New(t)
			for name, datasource := range map[string]string{"shapes": shapes, "drift": drift, "rolled": rolled, "unsorted": unsorted} {
				showAs(w, kind, datasource, name)
			}
			wantLines(t, w, columnList(shapes), "Id bigint, __time timestamp with time zone, doc jsonb, doubles double precision[], id text, "+
				"longs bigint[], mixed text, multi text[], rare bigint, unindexed text")
			wantLines(t, w, `SELECT "Id", id, multi, longs, doubles, doc, mixed, rare FROM shapes ORDER BY 1`,
				`1|x|{a,b}|{1,NULL}|{0.5}|{"a": [1, 2.5], "b": "é"}|01|NULL`, "2|NULL|NULL|{}|NULL|NULL|1|NULL",
				`3|NULL|{a}|NULL|NULL|{"n": 9007199254740993}|1.0E10|NULL`, "4|NULL|{b}|NULL|NULL|NULL|NULL|7")
			wantLines(t, w, "SELECT multi, count(*) FROM shapes GROUP BY 1 ORDER BY 1", "{a}|1", "{a,b}|1", "{b}|1", "NULL|1")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE 'b' = ANY (multi) ORDER BY 1`, "1", "4")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE multi @> '{a,b}' OR multi IS NULL ORDER BY 1`, "1", "2")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE mixed IN ('1', '1.0E10') ORDER BY 1`, "2", "3")
			wantLines(t, w, "SELECT mixed, count(*) FROM shapes WHERE mixed >= '01' AND mixed <> '1.0' GROUP BY 1 ORDER BY 1", "01|1", "1|1", "1.0E10|1")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE mixed = '01' OR mixed LIKE '%E1_' ORDER BY 1`, "1", "3")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE mixed IN ('01', '1.0', '1e10') OR mixed IN ('001', '001')`, "1")
			wantLines(t, w, "SELECT count(rare), sum(rare), count(*) FILTER (WHERE rare <> 1), count(doc) FROM shapes", "1|7|1|2")
			wantLines(t, w, "SELECT rare, count(*) FROM shapes GROUP BY 1 ORDER BY 1", "7|1", "NULL|3")
			wantLines(t, w, `SELECT "Id" FROM shapes WHERE unindexed = 'v'`, "2")

			wantLines(t, w, columnList(drift), "__time timestamp with time zone, a text, b double precision, early text")
			wantLines(t, w, "SELECT a, b, early FROM drift ORDER BY __time DESC LIMIT 2", "01|0.1|NULL", "1|0.10000000149011612|e")
			wantLines(t, w, "SELECT count(*) FROM drift WHERE a = '01'", "1")
			wantLines(t, w, "SELECT a FROM drift WHERE b = 0.1 AND early IS NULL", "01")

			wantLines(t, w, "SELECT count(*), sum(events) FROM rolled", "1|3")
			wantLines(t, w, "SELECT users FROM rolled", `\x0100000100000002f201`)

			wantLines(t, w, "SELECT s FROM unsorted ORDER BY __time DESC LIMIT 1", "a")
			wantLines(t, w, "SELECT date_trunc('hour', __time), count(*) FROM unsorted GROUP BY 1 ORDER BY 1", "2026-01-01 01:00:00+00|1", "2026-01-01 02:00:00+00|1")

			w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE narrow (multi text) SERVER %s OPTIONS (table %s)", kind, harness.Literal(shapes)))
			wantFailure(t, w, "SELECT multi, count(*) FROM narrow GROUP BY 1", pgerrcode.DatatypeMismatch, `"multi"`)
			wantFailure(t, w, fmt.Sprintf("CREATE FOREIGN TABLE odd (n int) SERVER %s", kind), pgerrcode.FDWInvalidDataType, "integer")
			wantFailure(t, w, fmt.Sprintf("CREATE FOREIGN TABLE nowhere () SERVER %s", kind), pgerrcode.FDWTableNotFound, "nowhere")
		})
	}
}

// A segment that comes after the import must not be filtered as those before it were.
func TestColumnsChangeAfterImport(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "changing")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: `{"__time":"2026-01-01","a":"1"}`})
	w := harness.New(t)
	showAs(w, harness.Druid, name, "t")
	const sql = "SELECT count(*) FROM t WHERE a = '01'"
	wantLines(t, w, sql, "0")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: `{"__time":"2026-01-02","a":1,"b":2.5}`})
	if got := ask(w, sql); got.Code() != pgerrcode.SerializationFailure && !slices.Equal(got.Lines(), []string{"0"}) {
		t.Errorf("want no match, or to be asked to try again; got %s", got)
	}
	wantLines(t, w, sql, "0")
	w.Exec(w.Ours, "CALL pgweave.refresh("+harness.Literal("public."+name)+")")
	wantLines(t, w, "SELECT a, b FROM "+name+" ORDER BY __time", "1|NULL", "1|2.5")
}

func TestOneDayOfAYear(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	var rows strings.Builder
	for day := range 365 {
		fmt.Fprintf(&rows, `{"__time":%d,"n":%d}`+"\n", time.Date(2026, 1, 1+day, 12, 0, 0, 0, time.UTC).UnixMilli(), day)
	}
	name := c.Datasource(t, "year")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: rows.String()})
	w := harness.New(t)
	showAs(w, harness.DruidSegments, name, "t")
	const sql = "SELECT sum(n) FROM t WHERE __time::date = '2026-03-05'"
	for route, shown := range map[string]string{"segments": "1 of 365", "broker": `"intervals":["2026-03-05T00:00:00.000Z/2026-03-06T00:00:00.000Z"]`} {
		w.Exec(w.Ours, "SET pgweave.druid_read = "+route)
		wantLines(t, w, sql, "63")
		wantLines(t, w, "SELECT count(*), sum(n) FROM t", "365|66430")
		if plan := strings.Join(ask(w, "EXPLAIN ANALYZE "+sql).Lines(), "\n"); !strings.Contains(plan, shown) {
			t.Errorf("the plan lacks %s:\n%s", shown, plan)
		}
	}
}

// The table appears while its rows are only in a real-time task, and follows its columns.
func TestStreamAppearsUnderSourceFlag(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "stream")
	w := harness.New(t, "--source", "web="+c.URL())
	stream := c.Stream(t, testserver.Ingestion{
		Datasource: name, Dimensions: []any{"declared"}, DimensionsSpec: testserver.JSON{"useSchemaDiscovery": true},
		Rows: `{"__time":"2026-01-01","n":1,"s":"a","declared":"x","late":null}` + "\n" + `{"__time":"2026-01-02","n":2,"s":"b","declared":"x"}`,
	})
	table := "web." + name
	waitUntil(t, "the table", func() bool { return slices.Equal(ask(w, "SELECT sum(n) FROM "+table).Lines(), []string{"3"}) })
	sql := "SELECT s, declared, count(*) FROM " + table + " WHERE s > 'a' AND n = 2 GROUP BY 1, 2"
	wantLines(t, w, sql, "b|x|1")
	if plan := strings.Join(w.Explain(sql), "\n"); strings.Contains(plan, "Local") {
		t.Errorf("it is not pushed:\n%s", plan)
	}
	stream.Send(`{"__time":"2026-01-02T01","n":3,"s":1e10,"declared":["y","z"],"late":0.5}`)
	waitUntil(t, "the new column", func() bool { return slices.Equal(ask(w, "SELECT sum(late) FROM "+table).Lines(), []string{"0.5"}) })
	wantLines(t, w, "SELECT n, declared FROM "+table+" WHERE s IN ('b', '1.0E10') ORDER BY 1", "2|{x}", "3|{y,z}")
	wantLines(t, w, "SELECT s, count(*) FROM "+table+" WHERE s <> 'a' GROUP BY 1 ORDER BY 1", "1.0E10|1", "b|1")
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	if err := testserver.Poll(what, func() (bool, error) { return done(), nil }); err != nil {
		t.Fatal(err)
	}
}
