package files

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

var formats = []harness.Kind{harness.CSV, harness.JSONL, harness.Parquet}

func TestEveryTypeSurvives(t *testing.T) {
	t.Parallel()
	columns := map[string]string{
		"bool": `t, f`, "int2": `-32768, 7`, "int4": `2147483647, 0`, "int8": `-9223372036854775808, 9007199254740993`,
		"float4": `0.1, NaN, -Infinity, -0, 1e-45`, "float8": `0.30000000000000004, Infinity, 1e308, 5e-324, -0, 1.234`,
		"numeric": `1.50, NaN, -Infinity, 1e40, 0.000`, "numeric(5,2)": `-999.99, 0`, "numeric(38,10)": `-9999999999999999999999999999.9999999999, 1`,
		"text":       `"", " a ", "NULL", "a,\"b\";c", "\\.", "007", "😀", "sep=;", "__HIVE_DEFAULT_PARTITION__", "../x=1%41"` + ", \"two\r\nlines\", \"\ufeffmark\"",
		"varchar(3)": `abc, ""`, "char(3)": `a, ""`, "bytea": `"\\x00ff", ""`, "uuid": `a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11`,
		"date": `2024-02-29, "0044-03-15 BC", infinity, 12345-01-01`, "time": `24:00, 00:00:00.000001`, "timetz": `10:00+05:30`,
		"timestamp": `"2024-01-01 00:00:00.123456", -infinity, "0044-03-15 10:00 BC"`, "timestamp(0)": `"1969-12-31 23:59:59"`,
		"timestamptz": `"2024-06-01 12:00+02", infinity, "0044-03-15 10:00+00 BC"`, "interval": `"-1 mon 2 days -00:00:00.000001", infinity`,
		"json": `"{\"b\": 1.10,  \"a\": [null]}", "\"x\"", "null"`, "jsonb": `"{\"$date\": 1e30}", "null", "[]", "\"\""`,
	}
	var list []string
	for name, values := range columns {
		array := fmt.Sprintf("%s::%s[]", harness.Literal("{"+values+"}"), name)
		list = append(list, fmt.Sprintf(`(%s)[n]::%s AS "%[2]s"`, array, name))
		if !strings.HasPrefix(name, "json") {
			list = append(list, fmt.Sprintf(`CASE WHEN n < 4 THEN (NULL::%[2]s || %[1]s)[n * n - n:n * 9 - 9] END::text::%[2]s[] AS "%[2]s array"`, array, name))
		}
	}
	slices.Sort(list)
	w := harness.New(t)
	for _, kind := range formats {
		w.Load(kind, fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM generate_series(1, 13) n", kind, strings.Join(list, ", ")))
		w.Check("TABLE " + string(kind))
		w.Exec(w.Oracle, fmt.Sprintf(`CREATE TABLE %s_alone AS SELECT text FROM %[1]s; CREATE TABLE %[1]s_parts AS SELECT int4, text, numeric, timestamptz, bool FROM %[1]s`, kind))
		w.Copy(kind, string(kind)+"_alone")
		w.CopyToFiles(kind, string(kind)+"_parts", 2, "text,numeric,timestamptz,bool")
		w.Check("TABLE " + string(kind) + "_alone")
		w.Check("TABLE " + string(kind) + "_parts")
	}
	// Parquet keeps the types too.
	w.Exec(w.Ours, "DROP FOREIGN TABLE parquet")
	w.Import(harness.Parquet, "parquet")
	w.Check("TABLE parquet")
}

func TestDuckDBReadsWhatIsWritten(t *testing.T) {
	s := newSite(t)
	const rows = `SELECT n, n % 3 AS k, 'a,"' || n AS word, (n / 8.0)::numeric(9,3) AS price, n % 2 = 0 AS even, date '2024-01-01' + n % 9 AS day,
		nullif(timestamptz '2024-01-01' + n % 7 * interval '1.5 s', '2024-01-01') AS seen FROM generate_series(1, 30000) n`
	const summary = "SELECT concat_ws('|', sum(n), sum(k), max(word), sum(price)::numeric(20,3), count(*) FILTER (WHERE even), max(day), max(seen), count(seen)) FROM "
	want := s.run(summary + "(" + rows + ") x").Lines()[0]
	for i, target := range []struct{ options, glob string }{
		{"format = 'csv'", "t0/*.csv"}, {"format = 'jsonl'", "t1/*.jsonl"}, {"partition_by = 'k'", "t2/*/*.parquet"},
		{"path = 'a.csv.gz'", "a.csv.gz"}, {"path = 'b.jsonl.zst'", "b.jsonl.zst"}, {"path = 'c.parquet'", "c.parquet"}, {"path = 'd.tsv'", "d.tsv"},
	} {
		s.exec(fmt.Sprintf("CREATE TABLE t%d WITH (%s) AS %s", i, target.options, rows))
		s.want(fmt.Sprint(summary, "t", i), want)
		if got := s.duck(summary + "(SELECT * REPLACE (seen::timestamptz AS seen) FROM '$dir/" + target.glob + "')"); got != want {
			t.Errorf("%s: DuckDB read %s, not %s", target.glob, got, want)
		}
	}
}

func TestRowsAreAddedInTheFilesOwnStyle(t *testing.T) {
	s := newSite(t)
	const before = "\ufeffPrices\r\n\r\nname;note;price\r\nnail;x;1,5"
	s.put("prices.csv", before)
	s.exec("CREATE FOREIGN TABLE p (price numeric, name text) SERVER f OPTIONS (path 'prices.csv')", "INSERT INTO p VALUES (1.234, 'a;b')")
	if got := s.read("prices.csv"); got != before+"\r\n\"a;b\";;1,234\r\n" {
		t.Errorf("%q", got)
	}
	s.fails("INSERT INTO p VALUES (NULL, NULL)", "22000", "empty_rows")
	s.fails("INSERT INTO prices (_file) VALUES ('x')", "428C9")
	s.fails("UPDATE p SET price = 0", "0A000")

	s.exec("BEGIN", "INSERT INTO p VALUES (2, 'late')")
	if result := harness.Run(s.another(), "INSERT INTO f.p VALUES (3, 'first')", nil, false); result.Err != nil {
		t.Fatal(result)
	}
	s.fails("COMMIT", "40001", "prices.csv")
	s.want("TABLE p", "1.5|nail", "1.234|a;b", "3|first")

	s.put("orders.jsonl", `{"id": 1, "ship": {"zip": "01"}}`)
	s.exec(`INSERT INTO orders VALUES (2, '02')`)
	if got := s.read("orders.jsonl"); !strings.HasSuffix(got, "}\n"+`{"id":2,"ship":{"zip":"02"}}`+"\n") {
		t.Errorf("%q", got)
	}
}

func TestWritesAreWholeOrRefused(t *testing.T) {
	s := newSite(t)
	s.exec("CREATE TABLE t WITH (partition_by = 'k') AS SELECT n, n % 20 AS k FROM generate_series(1, 100) n")
	before := s.files()
	s.fails("INSERT INTO t VALUES (1, 1), (2, 2)", "0A000", "partial_writes")
	s.fails("INSERT INTO t SELECT 1 / (n - 90000), 1 FROM generate_series(1, 90000) n", "22012")
	s.exec("BEGIN", "TRUNCATE t", "INSERT INTO t VALUES (1, 1), (2, 2)", "ROLLBACK")
	if after := s.files(); !slices.Equal(after, before) {
		t.Errorf("the files are now %q", after)
	}
	s.exec("INSERT INTO t VALUES (101, 1)")
	s.want("SELECT count(*) FROM t", "101")
	s.exec("BEGIN", "TRUNCATE t", "INSERT INTO t VALUES (1, 1), (2, 30)", "COMMIT")
	s.want("TABLE t", "1|1", "2|30")
	s.exec("TRUNCATE t")
	s.want("TABLE t")

	s.exec("INSERT INTO t VALUES (1, 1)")
	s.put("t/notes.txt", "mine")
	s.fails("DROP TABLE t", "0A000", "partial_writes")
	s.exec("ALTER SERVER f OPTIONS (ADD partial_writes 'true')", "DROP TABLE t")
	if left := s.files(); !slices.Equal(left, []string{"t/notes.txt"}) {
		t.Errorf("the files are now %q", left)
	}
	s.fails("CREATE TABLE t (n int)", "42P07")
}

func TestObjectStore(t *testing.T) {
	t.Parallel()
	bucket := testserver.S3(t)
	s := siteAt(t, bucket.URL())
	s.exec("CREATE TABLE t AS SELECT 1 AS n", "BEGIN", "TRUNCATE t", "INSERT INTO t VALUES (2)", "COMMIT", "INSERT INTO t VALUES (3)")
	s.exec("BEGIN", "INSERT INTO t VALUES (4)", "ROLLBACK")
	s.want("TABLE t", "2", "3")
	s.fails("DROP TABLE t", "0A000", "partial_writes")
	s.fails("CREATE TABLE parts WITH (partition_by = 'k') AS SELECT n, n AS k FROM generate_series(1, 3) n", "0A000", "partial_writes")
	s.exec("CREATE TABLE one WITH (path = 'one.csv') AS SELECT 1 AS n")
	s.fails("INSERT INTO one VALUES (2)", "0A000", "one.csv")
	s.exec("ALTER SERVER f OPTIONS (ADD partial_writes 'true')", "DROP TABLE t, one",
		"CREATE TABLE parts WITH (partition_by = 'k', format = 'jsonl') AS SELECT n, 'a ' || n % 2 AS k FROM generate_series(1, 3) n")

	other := siteAt(t, bucket.URL())
	other.want("SELECT table_name FROM information_schema.tables WHERE table_schema = 'f'", "parts")
	other.want("SELECT * FROM parts WHERE k = 'a 1'", "1|a 1", "3|a 1")
}

// TestKilledWriteLeavesNothing kills pgweave when it has taken more rows than it could hold back.
func TestKilledWriteLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"file://" + t.TempDir(), testserver.S3(t).URL()} {
		s := siteAt(t, address)
		s.exec("CREATE TABLE t WITH (format = 'csv') AS SELECT 'before' AS word")
		rows, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, strings.Repeat(strings.Repeat("x", 999)+"\n", 40_000))
			s.proxy.Stop()
			feed.Close()
		}()
		if _, err := s.conn.PgConn().CopyFrom(t.Context(), rows, "COPY t FROM STDIN"); err == nil {
			t.Fatal("the copy ended")
		}
		siteAt(t, address).want("TABLE t", "before")
	}
}
