package random

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine"
)

// TestSQLsmith runs what sqlsmith makes. Any answer will do but an internal error or a lost
// connection. Most of what it makes of pgweave's whole catalog is refused at once, so it
// is also shown a catalog with only the functions that are implemented.
func TestSQLsmith(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sqlsmith"); err != nil && os.Getenv("CI") == "" {
		t.Skip("sqlsmith is not installed")
	}
	w, r := harness.New(t), rand.New(rand.NewPCG(0, 1))
	for _, table := range typedTables(r) {
		table.load(t, w, r)
	}
	const setup = "SET statement_timeout = '2s'"
	w.Exec(w.Ours, setup)
	outcomeOf := func(sql string) string {
		code := harness.Run(w.Ours.PgConn(), sql, nil, false).Code()
		if w.Ours.IsClosed() && code != pgerrcode.AdminShutdown {
			t.Fatalf("the connection was lost: %s\n%s", code, sql)
		} else if w.Ours.IsClosed() {
			w.Ours = testserver.Connect(t, w.URL)
			w.Exec(w.Ours, setup)
		}
		return code
	}
	outcomes, internal := map[string]int{}, []string{}
	for _, sql := range slices.Concat(smith(t, w.URL, *statements/6), smith(t, narrowed(w), *statements/3, "--exclude-catalog")) {
		code := outcomeOf(sql)
		if outcomes[code]++; pgerrcode.IsInternalError(code) {
			internal = append(internal, strings.Join(strings.Fields(sql), " "))
		}
	}
	for _, code := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("SQLSTATE %q: %d", code, outcomes[code])
	}
	if outcomes[""] == 0 {
		t.Error("no statement succeeded")
	}
	slices.SortFunc(internal, func(a, b string) int { return len(a) - len(b) })
	for _, sql := range internal[:min(len(internal), *shown)] {
		sql = shrink(sql, func(sql string) bool { return pgerrcode.IsInternalError(outcomeOf(sql)) })
		t.Errorf("%s\n%s", sql, harness.Run(w.Ours.PgConn(), sql, nil, false))
	}
}

// narrowed hides from the oracle's catalog what pgweave lacks, and gives its address.
func narrowed(w *harness.World) string {
	var functions, operators, valued []string
	implemented := engine.Signatures()
	for _, f := range pgdef.Functions() {
		if slices.Contains(implemented, f.Sig) {
			functions = append(functions, fmt.Sprint(f.OID))
		}
	}
	for _, op := range pgdef.Operators() {
		if slices.Contains(implemented, op.Sig) {
			operators = append(operators, fmt.Sprint(op.OID))
		}
	}
	for _, t := range pgdef.Types() {
		if _, ok := types.ByName(t.Name); ok && t.OID != types.Record {
			valued = append(valued, fmt.Sprint(t.OID))
		}
	}
	w.Exec(w.Oracle, fmt.Sprintf(`
		CREATE VIEW information_schema.pg_proc AS SELECT * FROM pg_proc WHERE oid IN (%s);
		ALTER DATABASE %s SET search_path = information_schema, pg_catalog;
		DELETE FROM pg_operator WHERE oid NOT IN (%s) AND NOT (oprname ~ '^[<=>]+$' AND ARRAY[oprleft, oprright] <@ '{%s}')`,
		strings.Join(functions, ","), w.Oracle.Config().Database, strings.Join(operators, ","), strings.Join(valued, ",")))
	return w.OracleURL
}

func smith(t *testing.T, url string, count int, flags ...string) []string {
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), "sqlsmith",
		append(flags, "--target="+url, "--dry-run", fmt.Sprint("--seed=", *first+1), fmt.Sprint("--max-queries=", count))...)
	cmd.Stderr = &log
	script, err := cmd.Output()
	if err != nil {
		t.Fatalf("sqlsmith: %v\n%s", err, &log)
	}
	return strings.Split(strings.TrimSuffix(string(script), ";\n"), ";\n")
}
