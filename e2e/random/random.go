// Package random compares seeded random queries with PostgreSQL. A statement depends only
// on its number, so "-first N -statements 1" repeats one.
package random

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
)

var (
	statements = flag.Int("statements", 300, "how many statements each test compares")
	first      = flag.Int("first", 0, "the number of the first statement")
	shown      = flag.Int("shown", 5, "how many differences each test shows, shortest first")
)

// Pushdown filters, groups and sorts untidy tables of one source. It does so again after each change.
func Pushdown(t *testing.T, kind harness.Kind, changes ...func(*harness.World)) {
	tables := func(r *rand.Rand) []table {
		return []table{newTable(r, "a", kind, 50, false), newTable(r, "odd", kind, 40, true)}
	}
	run(t, tables, func(g *generator) statement {
		of := g.someSorts(g.tables[0].scope(""))
		switch way := g.IntN(10); {
		case way < 5:
			from, in := g.table()
			return statement{"SELECT id FROM " + from + " WHERE " + g.expr(in, "bool", g.IntN(3)), 1}
		case way < 7:
			return statement{g.grouped(of, nil, 0), 1}
		case way < 9:
			return statement{g.top(of, nil, 0), 1}
		}
		return statement{g.query(of, nil, 1), 1}
	}, changes...)
}

// statement holds one case, or several expressions.
type statement struct {
	sql   string
	cases int
}

// failure is a statement that differs.
type failure struct {
	number int
	*harness.Difference
}

func run(t *testing.T, tablesOf func(*rand.Rand) []table, generate func(*generator) statement, changes ...func(*harness.World)) {
	w, r := harness.New(t), rand.New(rand.NewPCG(0, 1))
	tables := tablesOf(r)
	for _, table := range tables {
		table.load(t, w, r)
	}
	compare(t, w, tables, generate)
	for _, change := range changes {
		change(w)
		compare(t, w, tables, generate)
	}
}

func compare(t *testing.T, w *harness.World, tables []table, generate func(*generator) statement) {
	diff := func(number int, sql string) (harness.Result, *harness.Difference) {
		for _, conn := range []*pgx.Conn{w.Oracle, w.Ours} {
			if conn.PgConn().ParameterStatus("TimeZone") != zoneOf(number) {
				w.Exec(conn, "SET TimeZone = "+harness.Literal(zoneOf(number)))
			}
		}
		return w.Diff(harness.Query{SQL: sql, TextOnly: true})
	}
	var failures []failure
	var compared, cases, withRows, withError int
	for number := *first; compared < *statements; number++ {
		s := generate(&generator{Rand: rand.New(rand.NewPCG(uint64(number), 0)), tables: tables})
		want, d := diff(number, s.sql)
		switch code := want.Code(); {
		case w.Proxy.Exited():
			t.Fatalf("pgweave ended at statement %d\n%s", number, s.sql)
		case code == pgerrcode.FeatureNotSupported: // a FULL JOIN that PostgreSQL cannot plan
			continue
		case tables[0].kind.IsDruid() && (code == pgerrcode.UndefinedFunction || code == pgerrcode.DatatypeMismatch): // its integers are bigint
			continue
		case pgerrcode.IsDataException(code):
			withError++
		case code != "":
			t.Errorf("statement %d is not valid: %v\n%s", number, want.Err, s.sql)
		case len(want.Rows) > 0:
			withRows++
		}
		if compared, cases = compared+1, cases+s.cases; d != nil {
			failures = append(failures, failure{number, d})
		}
	}
	t.Logf("%d cases in %d statements: %d gave rows, %d an error, and %d differ", cases, compared, withRows, withError, len(failures))
	slices.SortFunc(failures, func(a, b failure) int { return cmp.Compare(len(a.SQL), len(b.SQL)) })
	for _, f := range failures[:min(len(failures), *shown)] {
		shrink(f.SQL, func(sql string) bool {
			_, d := diff(f.number, sql)
			alike := d != nil && d.Got.Code() == f.Got.Code() && d.Want.Code() == f.Want.Code() && d.Reason[:12] == f.Reason[:12]
			if alike {
				f.Difference = d
			}
			return alike
		})
		t.Errorf("statement %d in %s, shrunk\n%s\n%s", f.number, zoneOf(f.number), f.Difference, f.Got.Message())
	}
}

func zoneOf(number int) string { return []string{"UTC", "America/New_York"}[number/50%2] }
