package harness

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// World is a pgweave of its own and an empty database on PostgreSQL, the oracle.
// Both hold the same tables in schema public. One goroutine uses it at a time.
type World struct {
	Proxy          *Proxy
	Ours, Oracle   *pgx.Conn
	URL, OracleURL string

	t        testing.TB
	sources  map[Kind]string
	mongo    *mongo.Database
	ingested []testserver.Ingestion
	pushdown bool
}

// New starts a World that ends with the test. The flags go to pgweave.
func New(t testing.TB, flags ...string) *World {
	t.Helper()
	w := &World{t: t, Proxy: Start(t, flags...), OracleURL: testserver.Postgres(t), sources: map[Kind]string{}, pushdown: true}
	w.Oracle = testserver.Connect(t, w.OracleURL)
	w.URL = w.Proxy.URL(w.Oracle.Config().Database)
	w.Ours = testserver.Connect(t, w.URL)
	w.Exec(w.Ours, "SET TimeZone = 'UTC'")
	return w
}

// Exec runs statements that must succeed, on w.Ours, w.Oracle or another connection.
func (w *World) Exec(conn *pgx.Conn, sql string) {
	w.t.Helper()
	if _, err := conn.PgConn().Exec(w.t.Context(), sql).ReadAll(); err != nil {
		w.t.Fatalf("%.2000s\n%v\n%s", sql, err, Result{Err: err}.Message())
	}
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Query is one comparison.
type Query struct {
	SQL    string
	Params []string
	// Unordered ignores the ORDER BY. Approximate is as in Rules, whatever the query's functions.
	Unordered, Approximate bool
	// TextOnly leaves out the runs with binary results.
	TextOnly bool
	// NoOracle takes pgweave's own answer with pushdown on as the right one.
	NoOracle bool
}

// Difference is an answer that is not the oracle's.
type Difference struct {
	SQL       string
	Pushdown  bool
	Reason    string
	Got, Want Result
}

func (d *Difference) String() string {
	return fmt.Sprintf("%.2000s\nwith pushdown=%v, binary=%v: %s\n  pgweave:  %s\n  expected: %s",
		d.SQL, d.Pushdown, d.Got.Binary, d.Reason, d.Got, d.Want)
}

// Check fails the test unless pgweave answers a query as PostgreSQL does.
func (w *World) Check(sql string, params ...string) {
	w.t.Helper()
	if _, d := w.Diff(Query{SQL: sql, Params: params}); d != nil {
		w.t.Error(d)
	}
}

// Diff runs a query on the oracle, and on pgweave with pushdown on (text, then binary)
// and off. It gives the right answer as text, and the first difference or nil.
func (w *World) Diff(q Query) (Result, *Difference) {
	w.t.Helper()
	defer w.setPushdown(true)
	var want, wantBinary Result
	if q.NoOracle {
		want = Run(w.Ours.PgConn(), q.SQL, q.Params, false)
	} else {
		want = Run(w.Oracle.PgConn(), q.SQL, q.Params, false)
	}
	rules := RulesFor(q.SQL, want.Columns)
	rules.Ordered, rules.Approximate = rules.Ordered && !q.Unordered, rules.Approximate || q.Approximate
	compare := func(pushdown bool, want Result) *Difference {
		if w.Ours.PgConn().TxStatus() == 'E' && want.Err != nil && (!pushdown || q.NoOracle) {
			return nil // the first run ended the transaction
		}
		w.setPushdown(pushdown)
		got := Run(w.Ours.PgConn(), q.SQL, q.Params, want.Binary)
		if reason := rules.Compare(got, want); reason != "" {
			return &Difference{q.SQL, pushdown, reason, got, want}
		}
		return nil
	}
	if d := compare(true, want); d != nil {
		return want, d
	}
	if want.Err == nil && !q.TextOnly && !q.NoOracle {
		wantBinary = Run(w.Oracle.PgConn(), q.SQL, q.Params, true)
		if d := compare(true, wantBinary); d != nil {
			return want, d
		}
	}
	return want, compare(false, want)
}

// DiffOnce runs a statement that has effects once on each server, and compares the answers.
func (w *World) DiffOnce(sql string, params ...string) (Result, *Difference) {
	want, got := Run(w.Oracle.PgConn(), sql, params, false), Run(w.Ours.PgConn(), sql, params, false)
	if reason := RulesFor(sql, want.Columns).Compare(got, want); reason != "" {
		return want, &Difference{sql, w.pushdown, reason, got, want}
	}
	return want, nil
}

func (w *World) setPushdown(on bool) {
	w.t.Helper()
	if w.Ours.IsClosed() {
		w.t.Errorf("the connection to pgweave was lost; its log ends:\n%s", w.Proxy.LogTail())
		if !w.Proxy.Exited() {
			w.Ours, w.pushdown = testserver.Connect(w.t, w.URL), true
		}
		return
	}
	if on != w.pushdown && w.Ours.PgConn().TxStatus() != 'E' {
		w.Exec(w.Ours, fmt.Sprint("SET pgweave.pushdown = ", on))
		w.pushdown = on
	}
}

// Explain gives the lines of pgweave's plan, or of its error.
func (w *World) Explain(sql string, params ...string) []string {
	plan := Run(w.Ours.PgConn(), "EXPLAIN (COSTS OFF) "+sql, params, false)
	if plan.Err != nil {
		return []string{plan.Err.Error()}
	}
	return plan.Lines()
}

// Remote gives the native query of each fragment in pgweave's plan.
func (w *World) Remote(sql string, params ...string) []string {
	var queries []string
	for _, line := range w.Explain(sql, params...) {
		if native, ok := strings.CutPrefix(strings.TrimSpace(line), "Remote: "); ok {
			queries = append(queries, native)
		}
	}
	return queries
}

// Literal quotes text for SQL.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func identifier(name string) string { return pgx.Identifier{name}.Sanitize() }

func (w *World) parseURL(address string) *url.URL {
	u, err := url.Parse(address)
	w.must(err)
	return u
}
