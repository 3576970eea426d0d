package writes_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

var (
	seed      = flag.Uint64("seed", 1, "of the random values")
	tripsRows = flag.Int("rows", 150, "in each round trip")
)

// kind is a type with its values, as text. Every store must hold the random ones. It
// must hold an extreme one exactly, or refuse it.
type kind struct {
	name     string
	random   func(*rand.Rand) string
	extremes string // with | between them
}

func integer(bits int) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return strconv.FormatInt(int64(r.Uint64())>>(63-r.IntN(bits)), 10) }
}

func oneOf(list string) func(*rand.Rand) string {
	choices := strings.Split(list, "|")
	return func(r *rand.Rand) string { return choices[r.IntN(len(choices))] }
}

var piece = oneOf("a|B| |é|漢|😀|\t|\n|\r|\r\n|\\|\\N|\\.|'|\"|,|;|{|}|$x|NULL|007|1.5|=1+1|\ufeff|\x1a|%|true|")

func text(most int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		var runes []rune
		for range r.IntN(6) {
			runes = append(runes, []rune(piece(r))...)
		}
		return string(runes[:min(len(runes), most)])
	}
}

func date(r *rand.Rand) string {
	return fmt.Sprintf("%04d-%02d-%02d", 1+r.IntN(9998), 1+r.IntN(12), 1+r.IntN(28))
}

func clock(r *rand.Rand) string {
	return fmt.Sprintf("%02d:%02d:%02d.%03d", r.IntN(24), r.IntN(60), r.IntN(60), r.IntN(1000)*r.IntN(2))
}

func timestamp(r *rand.Rand) string { return date(r) + " " + clock(r) }

func float(r *rand.Rand) string {
	return fmt.Sprint(r.NormFloat64() * math.Pow10(r.IntN(60)-30))
}

func document(r *rand.Rand) string {
	return fmt.Sprintf(`{"n": %s, "list": [1.5, null, {"a.b": "é\n\""}], "": %s}`, integer(60)(r), oneOf(`true|"x"|[]|{}|null`)(r))
}

func array(element func(*rand.Rand) string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		elements := make([]string, r.IntN(4))
		for i := range elements {
			if elements[i] = "NULL"; r.IntN(5) > 0 {
				elements[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(element(r)) + `"`
			}
		}
		return "{" + strings.Join(elements, ",") + "}"
	}
}

const moments = "infinity|-infinity|0001-01-01|0044-03-15 BC|9999-12-31 23:59:59.999999|10000-01-01|2024-02-29 01:02:03.456789|294000-01-01"

var kinds = []kind{
	{"boolean", oneOf("t|f"), ""},
	{"smallint", integer(16), "32767|-32768"},
	{"integer", integer(32), "2147483647|-2147483648"},
	{"bigint", integer(64), "9223372036854775807|-9223372036854775808"},
	{"real", float, "NaN|Infinity|-Infinity|-0|3.4028235e38|1e-45"},
	{"double precision", float, "NaN|Infinity|-Infinity|-0|1.7976931348623157e308|5e-324"},
	{"numeric", func(r *rand.Rand) string { return integer(64)(r) + "e" + strconv.Itoa(3-r.IntN(20)) }, "NaN|Infinity|1e400|1e-400|0.000|1234567890123456789012345678901234567890.5"},
	{"numeric(12,3)", func(r *rand.Rand) string { return integer(38)(r) + "e-3" }, "999999999.999|-999999999.999"},
	{"numeric(50,10)", func(r *rand.Rand) string { return integer(64)(r) + "e-7" }, "1234567890123456789012345678901234567890.0123456789"},
	{"text", text(100), "5f43a1b2c3d4e5f601234567|" + strings.Repeat("long ", 30000)},
	{"varchar", text(100), ""},
	{"varchar(4)", text(4), ""},
	{"char(4)", text(4), ""},
	{"name", text(10), ""},
	{`"char"`, oneOf("a|1| "), `\377`},
	{"oid", func(r *rand.Rand) string { return fmt.Sprint(r.Uint32()) }, ""},
	{"bytea", func(r *rand.Rand) string { return `\x` + fmt.Sprintf("%016x", r.Uint64())[:2*r.IntN(9)] }, `\x005c0a0d27`},
	{"uuid", func(r *rand.Rand) string { return fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()) }, ""},
	{"date", date, moments + "|5874897-12-31"},
	{"time", clock, "24:00|23:59:59.999999"},
	{"timetz", func(r *rand.Rand) string { return clock(r) + oneOf("+00|-08|+05:45")(r) }, "24:00-15:59"},
	{"timestamp", timestamp, moments},
	{"timestamp(0)", timestamp, ""},
	{"timestamptz", timestamp, moments},
	{"interval", func(r *rand.Rand) string {
		return integer(8)(r) + " mon " + integer(10)(r) + " days " + integer(42)(r) + " us"
	}, "infinity|2147483647 mon"},
	{"json", document, `"text"|null`},
	{"jsonb", document, `null|"text"|1.50|[]|1e400|[0.12345678901234567890123]|{"$oid": "5f43a1b2c3d4e5f601234567"}|{"$date": 1}`},
	{"jsonpath", oneOf("$.a[*]|strict $ ? (@ > 1)"), ""},
	{"integer[]", array(integer(32)), ""},
	{"double precision[]", array(float), "{NaN,-Infinity}"},
	{"numeric(12,3)[]", array(integer(20)), ""},
	{"text[]", array(text(100)), ""},
	{"timestamptz[]", array(timestamp), "{infinity}"},
	{"jsonb[]", array(document), `{"null",NULL}`},
}

func eachColumn(write func(name string, k kind) string) string {
	list := make([]string, len(kinds))
	for i, k := range kinds {
		list[i] = write("c"+strconv.Itoa(i), k)
	}
	return strings.Join(list, ", ")
}

// read casts back the columns that a store keeps as another type.
func (c client) read(table string) harness.Result {
	return c.query("SELECT id, %s FROM %s ORDER BY id", eachColumn(func(name string, k kind) string {
		if k.name == "json" {
			return name + "::jsonb"
		}
		return name + "::" + k.name
	}), table)
}

func (c client) sameRows(table string, want harness.Result) {
	c.t.Helper()
	got := c.read(table)
	if got.Err != nil || want.Err != nil || len(got.Rows) != len(want.Rows) {
		c.t.Errorf("%s has %d rows, not %d: %s, %v", table, len(got.Rows), len(want.Rows), got.Message(), want.Err)
		return
	}
	for i, k := range kinds {
		for row := range got.Rows {
			if have, should := got.Rows[row][i+1], want.Rows[row][i+1]; have != should {
				c.t.Errorf("%s, a %s: got %.200q, want %.200q", table, k.name, have, should)
				break
			}
		}
	}
}

var definitions = "id integer, " + eachColumn(func(name string, k kind) string { return name + " " + k.name })

func TestEveryTypeThroughEveryPair(t *testing.T) {
	t.Parallel()
	r, sources := rand.New(rand.NewPCG(*seed, 0)), []string(nil)
	for _, s := range stores {
		sources = append(sources, s.name, s.open(t))
	}
	oracle := connect(t, sources[1])
	oracle.must("CREATE TABLE original (%s)", definitions)
	for id := range *tripsRows {
		oracle.must("INSERT INTO original VALUES (%d, %s)", id, eachColumn(func(_ string, k kind) string {
			if r.IntN(8) == 0 {
				return "NULL"
			}
			return harness.Literal(k.random(r))
		}))
	}
	want := oracle.read("original")
	_, c := start(t, sources...)
	for _, from := range stores {
		c.must("CREATE TABLE %s.first %s AS SELECT * FROM postgres.original", from.name, from.with)
		c.sameRows(from.name+".first", want)
		for _, to := range stores {
			table := to.name + ".from_" + from.name
			c.must("CREATE TABLE %s %s AS SELECT * FROM %s.first WHERE id >= 3", table, to.with, from.name)
			c.must("INSERT INTO %s SELECT * FROM %s.first WHERE id < 3", table, from.name) // a few rows go another way
			c.sameRows(table, want)
		}
	}
}

func TestExtremeValuesSurviveOrAreRefused(t *testing.T) {
	t.Parallel()
	for _, s := range stores {
		t.Run(s.name, func(t *testing.T) {
			oracle := connect(t, stores[0].open(t))
			_, c := start(t, "s", s.open(t))
			oracle.must("CREATE TABLE t (%s)", definitions)
			c.must("CREATE TABLE s.t (%s) %s", definitions, s.with)
			id := 0
			for i, k := range kinds {
				for value := range strings.FieldsFuncSeq(k.extremes, func(r rune) bool { return r == '|' }) {
					id++
					insert := fmt.Sprintf("(id, c%d) VALUES (%d, %s::%s)", i, id, harness.Literal(value), k.name)
					switch err := c.try("INSERT INTO s.t %s", insert); {
					case err == nil && s.name == "mariadb" && value == "-0": // it has one zero
						oracle.must("INSERT INTO t (id, c%d) VALUES (%d, 0)", i, id)
					case err == nil:
						oracle.must("INSERT INTO t %s", insert)
					case s.name == "postgres" || !slices.Contains([]string{"22", "0A"}, code(err)[:2]):
						t.Errorf("%s %.40s: %v", k.name, value, err)
					}
				}
			}
			c.sameRows("s.t", oracle.read("t"))
		})
	}
}
