package functions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
)

// sample is a probe with rows of arguments, which a table holds as n, a0, a1 and so on.
type sample struct {
	probe
	rows  [][]string
	table string
}

func (s sample) columns() []string {
	names := make([]string, len(s.argTypes))
	for i := range names {
		names[i] = fmt.Sprint("a", i)
	}
	return names
}

// definition is the statements that make the table, with {table} for its name.
func (s sample) definition() string {
	columns := []string{"n int"}
	for i, name := range s.columns() {
		columns = append(columns, name+" "+typeName(s.argTypes[i]))
	}
	rows := make([]string, len(s.rows))
	for n, row := range s.rows {
		rows[n] = "(" + strings.Join(append([]string{fmt.Sprint(n)}, s.constants(row)...), ", ") + ")"
	}
	return "CREATE TABLE {table} (" + strings.Join(columns, ", ") + "); INSERT INTO {table} VALUES " + strings.Join(rows, ", ") + ";"
}

// calls has the call on each row, as constants.
func (s sample) calls() []string {
	calls := make([]string, len(s.rows))
	for n, row := range s.rows {
		calls[n] = s.call(s.constants(row))
	}
	return calls
}

func (s sample) selecting(call string, rows []int) string {
	return fmt.Sprintf("SELECT %s, * FROM %s WHERE %s", call, s.table, among(rows))
}

// use is a call, and the rows on which it does not fail.
type use struct {
	call string
	rows []int
}

// withConstants makes one argument a column and the others constants, as the guards of
// many renderings demand.
func (s sample) withConstants(rows []int) (uses []use) {
	if len(s.argTypes) < 2 {
		return nil
	}
	for _, n := range rows {
		for i, column := range s.columns()[:2] {
			call := s.call(slices.Replace(s.constants(s.rows[n]), i, i+1, column))
			if at := slices.IndexFunc(uses, func(u use) bool { return u.call == call }); at >= 0 {
				uses[at].rows = append(uses[at].rows, n)
			} else {
				uses = append(uses, use{call, []int{n}})
			}
		}
	}
	return uses
}

func among(rows []int) string {
	return "n IN (" + strings.ReplaceAll(strings.Trim(fmt.Sprint(append([]int{-1}, rows...)), "[]"), " ", ",") + ")"
}

func succeeding(codes []string) (rows []int) {
	for n, code := range codes {
		if code == "" {
			rows = append(rows, n)
		}
	}
	return rows
}

// failing picks some rows for each SQLSTATE, since each costs a statement of its own.
func failing(codes []string) (rows []int) {
	seen := map[string]int{}
	for n, code := range codes {
		if seen[code]++; code != "" && seen[code] <= *combinations/20 {
			rows = append(rows, n)
		}
	}
	return rows
}

// bench is a World with the tables of some samples at one source.
type bench struct {
	*harness.World
	t       *testing.T
	samples []sample
	// pushedOnly leaves out the runs with pushdown off.
	pushedOnly bool
	// current names what is being tried, and reported counts its differences.
	current  string
	reported int
}

func emptyBench(t *testing.T) *bench {
	b := &bench{World: harness.New(t), t: t}
	b.Exec(b.Oracle, outcomeFunction+"; SET statement_timeout = '2min'")
	return b
}

func newBench(t *testing.T, kind harness.Kind, probes []probe) *bench {
	b := emptyBench(t)
	tables := map[string]string{}
	var script strings.Builder
	for _, p := range probes {
		s := sample{probe: p, rows: p.rows(kind, *combinations)}
		if len(s.rows) == 0 {
			continue
		}
		definition := s.definition()
		if tables[definition] == "" {
			tables[definition] = fmt.Sprint("t", len(tables))
			script.WriteString(strings.ReplaceAll(definition, "{table}", tables[definition]))
		}
		s.table = tables[definition]
		b.samples = append(b.samples, s)
	}
	b.Load(kind, script.String())
	return b
}

// walk tries every sample in UTC, and again in another zone if that may matter.
func (b *bench) walk(try func(sample)) {
	for _, zone := range []string{"UTC", "America/New_York"} {
		b.Exec(b.Oracle, "SET TimeZone = "+harness.Literal(zone))
		b.Exec(b.Ours, "SET TimeZone = "+harness.Literal(zone))
		for _, s := range b.samples {
			if b.Proxy.Exited() {
				b.t.FailNow()
			}
			if zone == "UTC" || s.zoned() {
				b.current, b.reported = s.String()+" in "+zone, 0
				try(s)
			}
		}
	}
}

const outcomeFunction = `CREATE FUNCTION outcome(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN EXECUTE query; RETURN ''; EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$`

// outcomes gives the SQLSTATE with which PostgreSQL ends the selection of each expression, or "".
func (b *bench) outcomes(rest string, exprs []string) (codes []string) {
	const sql = "SELECT ARRAY(SELECT outcome('SELECT ' || expr || $2) FROM unnest($1::text[]) AS expr)"
	if err := b.Oracle.QueryRow(b.t.Context(), sql, exprs, rest).Scan(&codes); err != nil {
		b.t.Fatal(err)
	}
	return codes
}

// compareAll selects expressions, followed by the rest of a query.
func (b *bench) compareAll(rest string, exprs []string) {
	b.compareKnown(rest, exprs, b.outcomes(rest, exprs))
}

// compareKnown lets the expressions that succeed share a statement, until that differs.
func (b *bench) compareKnown(rest string, exprs, codes []string) {
	var good []string
	for _, n := range succeeding(codes) {
		good = append(good, exprs[n])
	}
	for batch := range slices.Chunk(good, 50) {
		together := "SELECT " + strings.Join(batch, ", ") + rest
		if b.diff(together) == nil {
			continue
		}
		before := b.reported
		for _, expr := range batch {
			b.compare("SELECT " + expr + rest)
		}
		if b.reported == before {
			b.compare(together)
		}
	}
	for _, n := range failing(codes) {
		b.compare("SELECT " + exprs[n] + rest)
	}
}

func (b *bench) diff(sql string) (d *harness.Difference) {
	if !b.pushedOnly && strings.Contains(sql, " FROM t") {
		_, d = b.Diff(harness.Query{SQL: sql, TextOnly: true, Approximate: strings.Contains(sql, "(DISTINCT ")})
	} else {
		_, d = b.DiffOnce(sql)
	}
	return d
}

// compare reports whether the answers agree. A documented refusal does not fail the test.
func (b *bench) compare(sql string) bool {
	const mostReported = 2
	if b.reported >= mostReported {
		return false
	}
	d := b.diff(sql)
	if d != nil && !refused(d.Got) {
		b.reported++
		b.t.Errorf("%s\n%s", b.current, d)
	}
	return d == nil
}

// refusals are parts of the messages for what docs/functions.md lists as not supported.
var refusals = []string{"more than one dimension", "does not start at 1", "lower bound is not 1", "in a numeric of fixed scale", "the encoding", "more than a week from UTC"}

func refused(r harness.Result) bool {
	return r.Code() == "0A000" && slices.ContainsFunc(refusals, func(part string) bool { return strings.Contains(r.Message(), part) })
}
