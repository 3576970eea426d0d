// Package values_test compares the forms of values, the casts, and the date and formatting
// functions with PostgreSQL's, on edge values and on seeded random ones.
package values_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the random values")
	scale    = flag.Int("scale", 1, "multiplies the count of random values")
	messages = flag.Bool("messages", false, "compare the messages of errors too")
)

// oracle is a PostgreSQL session, and an Env with the same settings and the same present.
type oracle struct {
	t    *testing.T
	conn *pgx.Conn
	env  *types.Env
	*rand.Rand
}

func newOracle(t *testing.T) *oracle {
	o := &oracle{t: t, conn: testserver.Connect(t, testserver.Postgres(t)), env: types.DefaultEnv(), Rand: rand.New(rand.NewPCG(*seed, 0))}
	o.exec("BEGIN")
	var now int64
	o.must(o.conn.QueryRow(t.Context(), "SELECT (extract(epoch FROM now()) * 1e6)::int8").Scan(&now))
	o.env.TransactionStart = types.Micros(now)
	return o
}

func (o *oracle) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *oracle) exec(sql string) {
	o.t.Helper()
	_, err := o.conn.Exec(o.t.Context(), sql)
	o.must(err)
}

// use changes the settings on both sides.
func (o *oracle) use(change func(*types.Env)) {
	change(o.env)
	o.exec(fmt.Sprintf("SET TimeZone = '%s'; SET DateStyle = '%s'; SET IntervalStyle = %s; SET extra_float_digits = %d; SET bytea_output = %s",
		o.env.Zone, o.env.DateStyle, o.env.IntervalStyle, o.env.ExtraFloatDigits, map[bool]string{false: "hex", true: "escape"}[o.env.ByteaEscape]))
}

func (o *oracle) useZone(name string) {
	zone, err := types.LoadZone(name)
	o.must(err)
	o.use(func(env *types.Env) { env.Zone = zone })
}

// null stands for NULL among the texts of arguments and results.
const null = "<null>"

// ask evaluates an expression of the texts $1, $2... for each row. An error reads "error SQLSTATE message".
func (o *oracle) ask(expr string, rows [][]string) []string {
	columns := make([]any, len(rows[0]))
	var params, arrays, names []string
	for i := range columns {
		column := make([]string, len(rows))
		for j, row := range rows {
			column[j] = row[i]
		}
		columns[i], params = column, append(params, "text")
		arrays, names = append(arrays, fmt.Sprintf("$%d::text[]", i+1)), append(names, fmt.Sprintf("c%d", i))
	}
	o.exec(fmt.Sprintf(`CREATE OR REPLACE FUNCTION try(%s) RETURNS text LANGUAGE plpgsql AS $body$
		DECLARE r record;
		BEGIN
			SELECT %s AS v INTO r;
			RETURN CASE WHEN num_nulls(r.v) = 1 THEN '%s' ELSE format('%%s', r.v) END;
		EXCEPTION WHEN OTHERS THEN RETURN 'error ' || SQLSTATE || ' ' || SQLERRM;
		END $body$`, strings.Join(params, ","), expr, null))
	found, err := o.conn.Query(o.t.Context(), fmt.Sprintf("SELECT try(nullif(%s, '%s')) FROM unnest(%s) t(%s)",
		strings.Join(names, ", '"+null+"'), nullif("), null, strings.Join(arrays, ","), strings.Join(names, ",")), columns...)
	o.must(err)
	answers, err := pgx.CollectRows(found, pgx.RowTo[string])
	o.must(err)
	return answers
}

// pgweave's timestamps end 30 years before PostgreSQL's.
var pastOurRange = regexp.MustCompile(`\b2942(4[7-9]|[5-7]\d)\b`)

// check compares PostgreSQL's value of an expression with what ours computes from the same texts.
func (o *oracle) check(expr string, rows [][]string, ours func(row []string) (string, error)) {
	o.t.Helper()
	differences := 0
	for i, want := range o.ask(expr, rows) {
		got, err := ours(rows[i])
		if e, ok := errors.AsType[*types.Error](err); ok {
			got = "error " + e.Code + " " + e.Message
			if !*messages && strings.HasPrefix(want, "error "+e.Code) || e.Code == "22008" && pastOurRange.MatchString(want) {
				continue
			}
		} else {
			o.must(err)
		}
		if got != want {
			if differences++; differences <= 5 {
				o.t.Errorf("%s of %q in %s, %s, %s:\n got %q\nwant %q", expr, rows[i], o.env.Zone, o.env.DateStyle, o.env.IntervalStyle, got, want)
			}
		}
	}
	if differences > 5 {
		o.t.Errorf("%s: %d of %d rows differ", expr, differences, len(rows))
	}
}

// read converts a text as "text::t" does.
func (o *oracle) read(t types.Type, text string) (types.Value, error) {
	if text == null {
		return nil, nil
	}
	return casts.Kernel(true).Call(&kernel.Site{Env: o.env, Args: []types.Type{types.Text.Type()}, Result: t}, text)
}

func (o *oracle) print(t types.Type, v types.Value) string {
	if v == nil {
		return null
	}
	return types.FormatText(o.env, t, v)
}

// checkKernel compares a kernel with an expression that has a %s for each argument.
func (o *oracle) checkKernel(expr string, k kernel.Kernel, args []types.Type, result types.Type, rows [][]string) {
	o.t.Helper()
	operands := make([]any, len(args))
	for i, t := range args {
		operands[i] = fmt.Sprintf("($%d::%s)", i+1, t)
	}
	site := &kernel.Site{Env: o.env, Args: args, Result: result}
	o.check(fmt.Sprintf(expr, operands...), rows, func(row []string) (_ string, err error) {
		values := make([]types.Value, len(args))
		for i, t := range args {
			if values[i], err = o.read(t, row[i]); err != nil {
				return "", err
			}
		}
		v, err := k.Call(site, values...)
		return o.print(result, v), err
	})
}

// combine gives every combination of the columns' texts, or a random choice if there are more than most.
func (o *oracle) combine(most int, columns ...[]string) (rows [][]string) {
	most *= *scale
	total := 1
	for _, column := range columns {
		total = min(total*len(column), most+1)
	}
	for n := range min(total, most) {
		row := make([]string, len(columns))
		for i, column := range columns {
			if total > most {
				n = o.IntN(len(column))
			}
			row[i], n = column[n%len(column)], n/len(column)
		}
		rows = append(rows, row)
	}
	return rows
}

// each makes a row of each text.
func each(texts []string) (rows [][]string) {
	for _, text := range texts {
		rows = append(rows, []string{text})
	}
	return rows
}

func list(s string) []string { return strings.Split(strings.ReplaceAll(s, "|\n", "|"), "|") }

func (o *oracle) pick(from []string) string { return from[o.IntN(len(from))] }

// repeat adds random texts to edge cases.
func repeat(edges string, count int, random func() string) []string {
	texts := list(edges)
	for range count * *scale {
		texts = append(texts, random())
	}
	return texts
}

// phrase joins up to most random words.
func (o *oracle) phrase(most int, words, joints []string) string {
	text := o.pick(words)
	for range o.IntN(most) {
		text += o.pick(joints) + o.pick(words)
	}
	return text
}
