package random

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

func list(text string) []string { return strings.Split(text, " | ") }

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

// column is a column of every table. MySQL has it only if it has a type there.
type column struct {
	name   string
	sort   sort
	pg     string
	mysql  string
	values []string
}

var (
	words = []string{
		"ann", "Ann", "ANN", "ann ", "ann\t", "", " ", "änn", "anna", "b", "B", "ß", "ss", "a%n", "a_n", "a.n", `a\n`, "a\nn", "ann\n", "it's",
		"$i", "10", "9", "😀", "\uFFFD",
	}
	smallInt = list("0 | 1 | 1 | 2 | 3 | 5 | -1 | -7 | 10 | 64")
	instants = list("2024-02-29 13:14:15.678 | 2024-01-01 00:00:00 | 2023-12-31 23:59:59.999 | 2024-01-01 04:59:59 | 2024-03-10 07:30:00 | " +
		"2024-11-03 05:30:00 | 2024-11-03 06:30:00 | 2021-01-03 00:00:00 | 1999-12-31 12:00:00")
)

var columns = []column{
	{"i", "int", "int", "int", smallInt},
	{"j", "int", "int", "int", smallInt},
	{"small", "big", "smallint", "smallint", list("0 | 1 | -1 | 5 | 32767 | -32768")},
	{"big", "big", "bigint", "bigint", list("0 | 1 | -1 | 5 | 2147483647 | -2147483648 | 9007199254740992 | 9007199254740993 | " +
		"9223372036854775807 | -9223372036854775808")},
	{"price", "num", "numeric(10,2)", "decimal(10,2)", list("0 | 1 | -1 | 0.1 | 2.5 | -2.5 | 5 | 19.99 | 99999999.99")},
	{"huge", "num", "numeric(20,0)", "bigint unsigned", list("0 | 1 | 5 | 9223372036854775808 | 18446744073709551615")},
	{"free", "num", "numeric", "", list("0 | 0.00 | 1 | 1.0 | 0.1 | 2.50 | -2.5 | 0.00000123 | 9007199254740993 | 1234567890123456789012345.678")},
	// Sums of these are exact, so the order of addition does not show.
	{"f", "float", "float8", "double", list("0 | 1 | -1 | 0.5 | 2.5 | -3.5 | 0.125 | 5 | 1024.75")},
	{"wild", "wild", "float8", "double", list("0 | -0 | 1 | 0.1 | -2.5 | 9007199254740992 | 1e308 | -1e308 | 5e-324 | Infinity | -Infinity | NaN")},
	{"s", "text", "text", "text", words},
	{"v", "text", "varchar(8)", "varchar(8)", words},
	{"legacy", "text", "varchar(8)", "varchar(8) CHARACTER SET latin1", list("ann | Ann | ann  | änn | ß | € | ÿ | z | ")},
	{"mixed", "text", "varchar(24)", "varchar(24) COLLATE utf8mb4_bin", list("10 | 9 | -1 | 2.5 | true | ann | ann  | 65a1b2c3d4e5f60718293a4b | 65A1B2C3D4E5F60718293A4B")},
	{"code", "char", "char(4)", "char(4)", list("a | A | ab | a b |  | é | abcd")},
	{"ok", "bool", "boolean", "boolean", list("true | false")},
	{"d", "date", "date", "date", list("2024-02-29 | 2024-01-01 | 2023-12-31 | 2021-01-03 | 1969-12-31 | 2024-03-10 | 1000-01-01 | 9999-12-31")},
	{"ts", "stamp", "timestamp", "datetime(6)", append(list("1969-12-31 23:59:59.5 | 9999-12-31 23:59:59"), instants...)},
	{"tz", "instant", "timestamptz", "timestamp(6) NULL", instants},
	{"span", "span", "interval", "", list("0 | 1 day | 24 hours | -1 mon | 30 days | 1 year 2 mons 3 days 04:05:06.789 | 15 minutes")},
	{"tags", "ints", "int[]", "", list("{} | {1} | {1,2,3} | {3,NULL,1,1} | {NULL} | {5,0}")},
	{"doc", "json", "jsonb", "", list(`1 | "ann" | true | [] | {} | [1, "ann", null] | [[1]] | ["a"] | {"a": 1} | {"a": "1", "b": null} | ` +
		`{"b": null, "a": "1"} | {"a": [1, 2]} | {"a": {"b": 2.5}} | [{"a": 1}] | {"0": "ann"}`)},
}

// table is a table with the oracle's rows, at one source.
type table struct {
	name    string
	kind    harness.Kind
	columns []column
	rows    [][]string
	// odd picks the source's less common settings: a collation that ignores case, and misfits that read as NULL.
	odd bool
}

func isMySQL(kind harness.Kind) bool { return kind == harness.MySQL || kind == harness.MariaDB }

func newTable(r *rand.Rand, name string, kind harness.Kind, rows int, odd bool) table {
	t := table{name: name, kind: kind, odd: odd}
	t.columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return isMySQL(kind) && c.mysql == "" || kind == harness.MongoDB && c.sort == "span"
	})
	for range rows {
		var row []string
		for _, c := range t.columns {
			value := pick(r, c.values)
			nullable := !kind.IsDruid() || c.sort != "instant" // that is __time
			if r.IntN(6) == 0 && nullable || isMySQL(kind) && slices.Contains(list("-0 | Infinity | -Infinity | NaN"), value) {
				value = harness.Null
			}
			row = append(row, value)
		}
		t.rows = append(t.rows, row)
	}
	return t
}

// indexed columns take other ways through a source than the rest.
var indexed = list("i | big | price | wild | v | tz")

func (t table) load(test *testing.T, w *harness.World, r *rand.Rand) {
	w.Exec(w.Oracle, "SET TimeZone = 'UTC';"+t.script(func(c column) string { return c.pg }, quoteStandard))
	switch t.kind {
	case harness.Postgres:
		w.Native(t.kind, t.script(func(c column) string {
			if t.odd && c.sort == "text" {
				return c.pg + ` COLLATE "en-x-icu"`
			}
			return c.pg
		}, quoteStandard))
	case harness.MongoDB:
		t.loadDocuments(test, w, r)
	case harness.Druid, harness.DruidSegments:
		w.Copy(t.kind, t.name)
	case harness.Parquet: // in many small files, of which a filter can prune some
		if t.odd {
			w.CopyToFiles(t.kind, t.name, 1, strings.Join(indexed, ","))
		} else {
			w.CopyToFiles(t.kind, t.name, len(t.rows)/2, "")
		}
	default:
		w.Native(t.kind, "SET time_zone = '+00:00';"+t.script(func(c column) string { return c.mysql }, quoteMySQL))
	}
}

func quoteStandard(_ column, value string) string { return harness.Literal(value) }

func quoteMySQL(c column, value string) string {
	if c.sort == "bool" {
		return value
	}
	return harness.Literal(strings.ReplaceAll(value, `\`, `\\`))
}

func (t table) script(typeOf func(column) string, quote func(column, string) string) string {
	definitions, tuples := []string{"id int PRIMARY KEY"}, []string{}
	for _, c := range t.columns {
		definitions = append(definitions, c.name+" "+typeOf(c))
	}
	for id, row := range t.rows {
		cells := []string{strconv.Itoa(id)}
		for i, value := range row {
			if cells = append(cells, "NULL"); value != harness.Null {
				cells[i+1] = quote(t.columns[i], value)
			}
		}
		tuples = append(tuples, "("+strings.Join(cells, ", ")+")")
	}
	script := fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s VALUES %[3]s;", t.name, strings.Join(definitions, ", "), strings.Join(tuples, ", "))
	for _, name := range indexed {
		script += fmt.Sprintf("CREATE INDEX %s_%s ON %[1]s (%[2]s);", t.name, name)
	}
	return script
}
