package files

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgweave/pgweave/e2e/harness"
)

const cleanCSV = `id,name,price,day,zip
1,Ann,12.50,2024-01-15,01234
2,"Müller; ""Bob""",1300.25,2024-02-03,90210
`

func TestCSVAsPeopleSaveIt(t *testing.T) {
	s := newSite(t)
	replaced := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replaced(",", "\t"))
	for name, content := range map[string]string{
		"clean":            cleanCSV,
		"semicolons":       replaced(",", ";"),
		"bars":             replaced(",", "|"),
		"byte_order_mark":  "\ufeff" + cleanCSV,
		"utf16":            utf16,
		"crlf":             replaced("\n", "\r\n"),
		"cr":               replaced("\n", "\r"),
		"no_last_line_end": strings.TrimSpace(cleanCSV),
		"title":            "Orders, 2024\n\n" + cleanCSV,
		"padded_title":     "Orders,,,,\nExported:,2024-03-01,,,\n,,,,\n" + cleanCSV,
		"separator_line":   "sep=;\n" + replaced(",", ";"),
		"empty_rows":       replaced("01234\n", "01234\n\n  \n,,,,\n") + ",,,,\n\n",
		"decimal_commas":   replaced(",", ";", "1300.25", "1.300,25", ".", ","),
		"quoted_commas":    replaced("12.50", `"12,50"`, "1300.25", `"1300,25"`),
		"thousands":        replaced("1300.25", `"1,300.25"`),
		"day_first":        replaced("2024-01-15", "15.01.2024", "2024-02-03", "03.02.2024"),
		"month_first":      replaced("2024-01-15", "1/15/2024", "2024-02-03", "2/3/2024"),
		"spaces":           replaced(",", ", "),
		"last_delimiter":   replaced("\n", ",\n"),
	} {
		s.put(name+".csv", content)
		s.exec(fmt.Sprintf("CREATE FOREIGN TABLE %s_declared (id bigint, name text, price numeric, day date, zip text) SERVER f OPTIONS (path '%[1]s.csv')", name))
		for _, table := range []string{name, name + "_declared"} {
			s.wantHeader("TABLE "+table, "id bigint, name text, price numeric, day date, zip text")
			s.want("TABLE "+table, "1|Ann|12.50|2024-01-15|01234", `2|Müller; "Bob"|1300.25|2024-02-03|90210`)
		}
	}
}

func TestCSVNamesWhatIsAmbiguous(t *testing.T) {
	s := newSite(t)
	s.put("amounts.csv", "id;amount\n1;1,234\n2;12\n")
	s.fails("TABLE amounts", "22P02", `"amounts.csv", line 2, column "amount"`, `"1,234" is ambiguous`, "option decimal")
	s.exec("ALTER FOREIGN TABLE amounts OPTIONS (ADD decimal ',')")
	s.want("SELECT amount FROM amounts", "1.234", "12")

	s.put("days.csv", "day\n01/02/2024\n")
	s.fails("TABLE days", "22007", "line 2", "ambiguous", "date_order")
	s.exec("ALTER FOREIGN TABLE days OPTIONS (ADD date_order 'DMY')")
	s.want("TABLE days", "2024-02-01")

	s.put("late.csv", "code,day\n1,2024-01-01\n007,2024-01-01 10:30\n")
	s.exec("CREATE FOREIGN TABLE early () SERVER f OPTIONS (path 'late.csv', sample_size '1')")
	s.fails("SELECT code FROM early", "22P02", "line 3", "leading zeros")
	s.fails("SELECT day FROM early", "22007", "line 3", "time of day")

	s.put("latin.csv", "name\nM\xfcller\n")
	s.fails("TABLE latin", "22021", "line 2", "encoding")
	s.exec("ALTER FOREIGN TABLE latin OPTIONS (ADD encoding 'windows-1252')")
	s.want("TABLE latin", "Müller")

	s.put("bare.csv", "1,ann,1\n2,bob,5\n")
	s.want("SELECT column1, column2 FROM bare", "1|ann", "2|bob")
	s.exec("CREATE FOREIGN TABLE named (id int, name text, n int) SERVER f OPTIONS (path 'bare.csv')")
	s.fails("TABLE named", "22P04", "no header", "option header")
	s.exec("ALTER FOREIGN TABLE named OPTIONS (ADD header 'false')")
	s.want("TABLE named", "1|ann|1", "2|bob|5")
}

func TestCorruptRecords(t *testing.T) {
	s := newSite(t)
	const rows = 100_000 // several chunks
	for _, c := range []struct{ name, header, good, bad, code, where string }{
		{"short.csv", "id,note\n", "%d,\"a\nb\"\n", "7\n", "22P04", `line 180002, column "note"`},
		{"long.csv", "id,note\r\n", "%d,a\r\n", "7,a,b\r\n", "22P04", "line 90002, column 3"},
		{"quote.csv", "id,note\n", "%d,a\n", "7,\"a\"b\n", "22P04", `line 90002, column "note"`},
		{"value.csv", "id,note\n", "%d,5\" nail\n", "x,a\n", "22P02", `line 90002, column "id"`},
		{"syntax.jsonl", "", `{"id": %d}` + "\n", `{"id": 7, "note": tru}` + "\n", "22P04", "line 90001, column 22"},
		{"misfit.jsonl", "", `{"id": %d}` + "\n", `{"id": [7]}` + "\n", "22000", `line 90001, column "id"`},
	} {
		content := bytes.NewBufferString(c.header)
		for i := range rows {
			if i == 90_000 || i == 99_000 {
				content.WriteString(c.bad)
			}
			fmt.Fprintf(content, c.good, i)
		}
		s.put(c.name, content.String())
		s.exec("CREATE FOREIGN TABLE t (id int, note text) SERVER f OPTIONS (path '" + c.name + "')")
		s.fails("SELECT sum(id) FROM t", c.code, `file "`+c.name+`", `+c.where)
		s.fails("CREATE TABLE copied AS TABLE t", c.code)
		s.exec("ALTER FOREIGN TABLE t OPTIONS (ADD on_error 'ignore')")
		s.want("SELECT count(*) FROM t", "100000")
		s.noticed("2 corrupt records were skipped")
		s.want("SELECT count(*) FROM (SELECT id, row_number() OVER () - 1 AS n FROM t) x WHERE id = n", "100000")
		s.explains("SELECT note FROM t", "Skipped records: 2")
		s.exec("DROP FOREIGN TABLE t")
	}
	if files := s.files(); len(files) != 6 {
		t.Errorf("the failed writes left files: %q", files)
	}

	s.put("open.csv", "id,note\n1,\"a\n2,b\n3,c\n")
	s.exec("CREATE FOREIGN TABLE t (id int, note text) SERVER f OPTIONS (path 'open.csv', on_error 'ignore')")
	s.fails("TABLE t", "22P04", "line 2", "never closed")

	s.put("na.csv", "id,n\n1,n/a\n2,5\n")
	s.exec("CREATE FOREIGN TABLE lenient (id int, n int) SERVER f OPTIONS (path 'na.csv', on_mismatch 'null')")
	s.want("TABLE lenient", "1|NULL", "2|5")
	s.noticed("read as NULL")

	s.put("cut.csv.gz", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb")
	s.put("cut.parquet", "PAR1 and no more")
	s.exec("CREATE FOREIGN TABLE gz (id int) SERVER f OPTIONS (path 'cut.csv.gz')", "CREATE FOREIGN TABLE pq (id int) SERVER f OPTIONS (path 'cut.parquet')")
	s.fails("TABLE gz", "22P04", "cut.csv.gz")
	s.fails("TABLE pq", "22P04", "cut.parquet", "not valid Parquet")
}

// TestCSVFromPostgres has quotes, delimiters and line ends fall on the borders of chunks.
func TestCSVFromPostgres(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	s := &site{t: t, dir: strings.TrimPrefix(w.Source(harness.CSV), "file://")}
	w.Exec(w.Oracle, `SELECT setseed(0.5); CREATE TABLE t AS SELECT n,
		(SELECT string_agg((ARRAY['"', ',', E'\n', E'\r', ' ', 'é', 'a', ';'])[1 + floor(random() * 8)], '') FROM generate_series(1, n % 40)) AS word,
		round(((random() - 0.5) * 10 ^ (n % 20))::numeric, n % 5) AS exact, round(random()::numeric * 1000, n % 4)::numeric(12,3) AS fixed,
		round((random() * 10 ^ (n % 9))::numeric, n % 9)::float8 AS inexact, (random() * 2 ^ (n % 63))::bigint * (n % 3 - 1) AS whole,
		date '0001-01-01' + (random() * 1e6)::int AS day, timestamptz '1900-01-01' + random() * interval '200 years' AS at
		FROM generate_series(1, 20000) n; SET TimeZone = 'Asia/Kolkata'`)
	var content bytes.Buffer
	_, err := w.Oracle.PgConn().CopyTo(t.Context(), &content, "COPY t TO STDOUT (FORMAT csv, HEADER)")
	s.must(err)
	s.put("t.csv", content.String())
	w.Exec(w.Oracle, "SET TimeZone = 'UTC'")
	w.Exec(w.Ours, "CREATE FOREIGN TABLE t (n int, word text, exact numeric, fixed numeric(12,3), inexact float8, whole bigint, day date, at timestamptz) SERVER csv")
	w.Check("SELECT * FROM t ORDER BY n")
}
