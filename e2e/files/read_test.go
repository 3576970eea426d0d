package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

func TestPartitionsAndGlobs(t *testing.T) {
	s := newSite(t)
	s.put("sales/year=2023/city=S%C3%A3o Paulo/a.csv", "id\n1\n")
	s.put("sales/year=2024/city=Oslo/a.csv", "id\n2\n")
	s.put("sales/year=2024/city=Oslo/b.csv", "ID;note\n3;new\n")
	s.put("sales/year=2024/city=__HIVE_DEFAULT_PARTITION__/a.csv", "id\n4\n")
	s.put("sales/_SUCCESS", "")
	s.put("sales/README.md", "words")
	s.put("sales/LICENSE", "words")
	s.put("sales/_temporary/a.csv", "id\n99\n")
	s.wantHeader("TABLE sales", "id bigint, note text, year bigint, city text")
	s.want("TABLE sales", "1|NULL|2023|São Paulo", "2|NULL|2024|Oslo", "3|new|2024|Oslo", "4|NULL|2024|NULL")
	s.want("SELECT _file, _line FROM sales WHERE id = 3", "sales/year=2024/city=Oslo/b.csv|2")
	s.explains("SELECT * FROM sales WHERE year < 2024 OR city IS NULL", "Files: 2 read, 2 pruned")
	s.explains("SELECT * FROM sales WHERE city NOT IN ('Oslo', 'Rome')", "Files: 1 read, 3 pruned")

	s.exec("CREATE FOREIGN TABLE firsts (id int, year smallint) SERVER f OPTIONS (path 'sales/**/a.csv')")
	s.want("SELECT id FROM firsts WHERE year = 2024", "2", "4")
	s.explains("SELECT id FROM firsts WHERE year = 2024", "Files: 2 read, 1 pruned")
	s.fails("INSERT INTO firsts VALUES (5, 2025)", "0A000", "glob")

	s.exec("CREATE FOREIGN TABLE notes (id int, note text) SERVER f OPTIONS (path 'sales')")
	s.fails("TABLE notes", "22P04", `has no column "note"`, "missing_columns")
	s.exec("CREATE FOREIGN TABLE typo (id int) SERVER f OPTIONS (path 'sale/*.csv')")
	s.fails("TABLE typo", "58P01", "sale/*.csv")

	s.put("more/a.csv", "a\n1\n")
	s.put("more/b.jsonl", `{"b": 2}`)
	s.exec("CREATE SCHEMA more", "IMPORT FOREIGN SCHEMA more FROM SERVER f INTO more")
	s.want("SELECT * FROM more.a, more.b", "1|2")
	s.put("more/a.csv", "a,c\n1.5,x\n")
	s.exec("CALL pgweave.refresh('more')")
	s.want("TABLE more.a", "1.5|x")
}

func TestStaysInsideItsRoot(t *testing.T) {
	s := newSite(t)
	outside := t.TempDir()
	s.must(os.WriteFile(filepath.Join(outside, "secret.csv"), []byte("word\nhidden\n"), 0o644))
	for _, path := range []string{"../secret.csv", outside + "/secret.csv", "a/../../secret.csv"} {
		s.fails("CREATE FOREIGN TABLE t (word text) SERVER f OPTIONS (path '"+path+"')", "22023", "within the server's URL")
	}
	s.fails(`IMPORT FOREIGN SCHEMA ".." FROM SERVER f INTO public`, "42501", "outside")
	s.exec(`CREATE FOREIGN TABLE "../secret.csv" (word text) SERVER f`)
	s.fails(`TABLE "../secret.csv"`, "42501", "outside")
	s.fails(`CREATE TABLE "../made" (n int)`, "42602")

	s.must(os.Symlink(outside, filepath.Join(s.dir, "link")))
	for _, path := range []string{"link", "link/secret.csv", "link/*.csv"} {
		s.exec("CREATE FOREIGN TABLE t (word text) SERVER f OPTIONS (path '" + path + "', format 'csv')")
		s.fails("TABLE t", "58030", "escapes")
		s.fails("INSERT INTO t VALUES ('x')", "58030", "escapes")
		s.exec("DROP FOREIGN TABLE t")
	}

	s.put("one.csv", "n\n1\n")
	s.put("two.csv", "n\n2\n")
	s.exec("CREATE SERVER one FOREIGN DATA WRAPPER files OPTIONS (url 'file://"+s.dir+"/one.csv')", "IMPORT FOREIGN SCHEMA public FROM SERVER one INTO public",
		"CREATE FOREIGN TABLE public.two (n int) SERVER one OPTIONS (path 'two.csv')")
	s.want("TABLE public.one", "1")
	s.fails("TABLE public.two", "42501", "outside")
}

// TestJSONIsReadAsDocuments gives the same lines to MongoDB and to a file.
func TestJSONIsReadAsDocuments(t *testing.T) {
	t.Parallel()
	const lines = `{"_id": 1, "ship": {"zip": "01", "geo": {"lat": 1.5}}, "tags": ["a", null], "items": [{"sku": "x", "n": 1}, {"sku": "é\n"}], "mixed": 1}
{"_id": 2, "ship": {"zip": null}, "tags": [], "items": {"sku": "alone"}, "mixed": "one", "grid": [[1, 2], [3]], "at": {"$date": "2024-01-02T03:04:05.678Z"}}
{"_id": 3, "either": {"a": 1}, "ref": {"$oid": "65a000000000000000000001"}, "big": 9007199254740993, "a.b": true}
{"_id": 4, "either": 5, "big": 0.5, "grid": [], "items": null}
`
	w := harness.New(t)
	(&site{t: t, dir: strings.TrimPrefix(w.Source(harness.JSONL), "file://")}).put("orders.jsonl", lines)
	w.Documents("orders", strings.Split(strings.TrimSpace(lines), "\n")...)
	w.Exec(w.Ours, "CREATE SCHEMA files; IMPORT FOREIGN SCHEMA public FROM SERVER jsonl INTO files; CREATE SCHEMA documents")
	address := w.Source(harness.MongoDB)
	database, _, _ := strings.Cut(address[strings.LastIndexByte(address, '/')+1:], "?")
	w.Exec(w.Ours, `IMPORT FOREIGN SCHEMA "`+database+`" FROM SERVER mongodb INTO documents`)
	run := func(sql string) harness.Result { return harness.Run(w.Ours.PgConn(), sql, nil, false) }
	tables := run("SELECT table_name FROM information_schema.tables WHERE table_schema = 'documents' ORDER BY 1").Lines()
	if len(tables) < 5 {
		t.Fatalf("too few tables: %q", tables)
	}
	for _, table := range tables {
		sql := "SELECT *, _doc FROM %." + table
		if table != "orders" {
			sql = "SELECT * FROM %." + table
		}
		want, got := run(strings.Replace(sql, "%", "documents", 1)), run(strings.Replace(sql, "%", "files", 1))
		if want.Err != nil || got.Header() != want.Header() || strings.Join(got.Lines(), "\n") != strings.Join(want.Lines(), "\n") {
			t.Errorf("%s\n got %s %q %v\nwant %s %q %v", table, got.Header(), got.Lines(), got.Err, want.Header(), want.Lines(), want.Err)
		}
	}
}

func TestJSONKeepsDigits(t *testing.T) {
	s := newSite(t)
	s.put("t.jsonl", "\ufeff{\"long\": 123456789012345678901234567890123456789012, \"doc\": {\"x\": 1.10}, \"d\\u0061y\": \"2024-01-02\"}\r\n\r\n")
	s.want("SELECT long FROM t", "123456789012345678901234567890123456789012")
	s.exec(`CREATE FOREIGN TABLE d (doc jsonb, "doc.x" numeric, day date) SERVER f OPTIONS (path 't.jsonl')`)
	s.want("TABLE d", `{"x": 1.10}|1.10|2024-01-02`)
	s.put("array.json", "[\n  {\"a\": 1},\n  {\"a\": 2}\n]\n")
	s.exec("CREATE FOREIGN TABLE a (a int) SERVER f OPTIONS (path 'array.json')")
	s.fails("TABLE a", "22P04", "line 1", "JSON array")
}

func TestParquetFromDuckDB(t *testing.T) {
	s := newSite(t)
	s.duck(`COPY (SELECT 1::tinyint AS tiny, 18446744073709551615::ubigint AS huge, 4294967295::uinteger AS unsigned, 1.5::float AS real, 12.34::decimal(4,2) AS small,
		-1.5::decimal(30,3) AS wide, 'é' AS word, '\xFF'::blob AS bytes, date '2024-02-29' AS day, time '10:30:00.5' AS clock,
		timestamp_ns '2024-01-01 00:00:00.0000015' AS nanos, timestamp_ms '1969-12-31 23:59:59.999' AS millis, timestamptz '2024-01-01 01:00+01' AS zoned,
		interval '1 month 2 days 3 seconds' AS span, uuid 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AS id, '{"b":1,"a":2}'::json AS doc, 'b'::enum('a', 'b') AS choice,
		[1, NULL] AS list, {'zip': '01', 'geo': {'lat': 1.5::double}} AS ship, [{'sku': 'x', 'n': [1]}] AS items, map {'k': 1} AS pairs, [[1], []] AS grid
		UNION ALL BY NAME SELECT NULL::tinyint AS tiny) TO '$dir/types.parquet'`)
	s.wantHeader("TABLE types", "tiny smallint, huge numeric, unsigned bigint, real real, small numeric(4,2), wide numeric(30,3), word text, bytes bytea, day date, "+
		"clock time without time zone, nanos timestamp without time zone, millis timestamp without time zone, zoned timestamp with time zone, span interval, id uuid, "+
		"doc jsonb, choice text, list integer[], ship.zip text, ship.geo.lat double precision, items jsonb, pairs jsonb, grid jsonb")
	s.want("TABLE types", `1|18446744073709551615|4294967295|1.5|12.34|-1.500|é|\xff|2024-02-29|10:30:00.5|2024-01-01 00:00:00.000002|1969-12-31 23:59:59.999|`+
		`2024-01-01 00:00:00+00|1 mon 2 days 00:00:03|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|{"a": 2, "b": 1}|b|{1,NULL}|01|1.5|[{"n": [1], "sku": "x"}]|{"k": 1}|[[1], []]`,
		"NULL"+strings.Repeat("|NULL", 22))

	s.duck(`COPY (SELECT i, 'w' || lpad(i::text, 6, '0') AS word FROM range(40960) t(i)) TO '$dir/groups.parquet' (ROW_GROUP_SIZE 4096, COMPRESSION zstd)`)
	s.want("SELECT word, _line FROM groups WHERE i = 5000", "w005000|5001")
	s.explains("SELECT * FROM groups WHERE i BETWEEN 4095 AND 4096 OR word > 'w040000'", "Row groups: 3 read, 7 pruned")
	s.exec("CREATE FOREIGN TABLE narrow (i smallint) SERVER f OPTIONS (path 'groups.parquet')")
	s.fails("SELECT max(i) FROM narrow", "22003", `row 32769, column "i"`)
	s.exec("ALTER FOREIGN TABLE narrow OPTIONS (ADD on_error 'ignore')")
	s.want("SELECT count(*), max(i) FROM narrow", "32768|32767")
}
