package clients_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/clients"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// shop holds the same tables in both servers. pgweave's are in PostgreSQL and MongoDB.
type shop struct {
	*harness.World
	ours, theirs string // URLs, whose users have the same name
}

func newShop(t *testing.T) shop {
	t.Helper()
	w := harness.New(t)
	w.Load(harness.Postgres, string(must(os.ReadFile("testdata/shop.sql"))))
	w.Load(harness.MongoDB, `CREATE TABLE events AS SELECT n, 'k' || n % 3 AS kind, timestamptz '2024-01-01 00:00+00' + n * interval '1 min' AS at
		FROM generate_series(1, 5000) n`)
	const view = "CREATE VIEW big_orders AS SELECT id, total FROM orders WHERE total > 100"
	w.Exec(w.Ours, view)
	w.Exec(w.Oracle, view+fmt.Sprintf(`;
		CREATE ROLE pgweave LOGIN SUPERUSER CREATEDB CREATEROLE REPLICATION BYPASSRLS PASSWORD '%s';
		ALTER DATABASE %s OWNER TO pgweave; ALTER SCHEMA public OWNER TO pgweave;
		DO $$ DECLARE t text; BEGIN
			FOR t IN SELECT oid::regclass FROM pg_class WHERE relnamespace = 2200 AND relkind IN ('r', 'v') LOOP
				EXECUTE 'ALTER TABLE ' || t || ' OWNER TO pgweave';
			END LOOP;
		END $$`, w.Proxy.Password, w.Oracle.Config().Database))
	theirs := must(url.Parse(w.OracleURL))
	theirs.User = url.UserPassword("pgweave", w.Proxy.Password)
	return shop{w, w.URL, theirs.String()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func output(t *testing.T, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, out[max(0, len(out)-3000):])
	}
	return string(out)
}

// alike fails unless a client prints the same for both servers, with these parts in it.
func (s shop) alike(t *testing.T, run func(url string) string, parts ...string) {
	t.Helper()
	want := run(s.theirs)
	contains(t, want, parts...)
	got := run(s.ours)
	if got == want {
		return
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"postgres": want, "pgweave": got} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	diff, _ := exec.Command("diff", "-U0", filepath.Join(dir, "postgres"), filepath.Join(dir, "pgweave")).CombinedOutput()
	t.Errorf("%.8000s", diff)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

// eventsSum is what a client prints that has read all events.
const eventsSum = "12502500"

func TestClients(t *testing.T) {
	s := newShop(t)
	psql := must(testserver.Program("postgres17", "psql"))
	for script, parts := range map[string][]string{
		"with_psycopg":    {eventsSum, "42703"},
		"with_asyncpg":    {eventsSum},
		"with_sqlalchemy": {eventsSum, "FOREIGN KEY(customer_id)", "People who buy"},
		"with_adbc":       {eventsSum, "orders_customer_id_fkey"},
		"with_odbc":       {eventsSum, "orders_customer_id_fkey"},
		"psql_completion": {"FROM customers \n", `"Every Type"`, "WHERE email", "search_path", "split_part"},
	} {
		t.Run(script, func(t *testing.T) {
			python := must(testserver.Program("clients", "python"))
			s.alike(t, func(url string) string {
				return output(t, exec.CommandContext(t.Context(), python, "python/"+script+".py", psql), "URL="+url, "PYTHONHASHSEED=0")
			}, parts...)
		})
	}
	for _, release := range []string{clients.CurrentJDBC, clients.TableauJDBC} {
		t.Run("pgjdbc_"+release, func(t *testing.T) {
			s.alike(t, func(url string) string {
				return output(t, must(clients.Java(t.Context(), release, "Browse")), "JDBC_URL="+must(clients.JDBC(url)))
			}, "orders_customer_id_fkey", "May be shared", "[5000, 3334]", "57014")
		})
	}
	t.Run("psql", func(t *testing.T) { s.psql(t, psql) })
	t.Run("pgx", s.pgx)
	t.Run("postgres_fdw", s.postgresFDW)
	t.Run("replays", s.replays)
}

func (s shop) psql(t *testing.T, program string) {
	run := func(command string) func(string) string {
		return func(url string) string {
			return output(t, exec.CommandContext(t.Context(), program, "--no-psqlrc", "--no-align", "--command", command, url))
		}
	}
	for command, part := range map[string]string{
		`\dn`: "public|pgweave", `\dt`: "events|table", `\d`: "big_orders|view", `\dv`: "big_orders", `\di`: "orders_pkey",
		`\d customers`: "Referenced by", `\d order_lines`: "(order_id, line)", `\d "Every Type"`: "numeric(8,3)", `\d events`: "kind|text",
		`\d big_orders`: "total", `\d orders_pkey`: "primary key", `\dt *.order*`: "order_lines", `\du pgweave`: "Superuser",
		`\df`: "List of functions", `\df split_part`: "text, text, integer", `\df make_*`: "DEFAULT", `\l ` + s.Oracle.Config().Database: "UTF8",
		`\dp`: "customers", `\dT`: "List of data types", `\ds`: "Did not find", `\dm`: "Did not find", `\dD`: "List of domains",
		`\dd`: "Object descriptions", `\dy`: "event triggers", `\dRp`: "publications", `\ddp`: "Default access", `\dP`: "partitioned",
		`\dconfig search_path`: "$user", `\copy (TABLE customers ORDER BY id) TO STDOUT CSV HEADER`: "zoë",
	} {
		s.alike(t, run(command), part)
	}
	// No access method stores a foreign table.
	s.alike(t, func(url string) string {
		return strings.ReplaceAll(run(`\d+ customers`)(url), "Access method: heap\n", "")
	}, "May be shared")

	for command, parts := range map[string][]string{
		`\l`: {"|pgweave|UTF8|libc|C.UTF-8|C.UTF-8|"}, `\l+`: {"pg_default"}, `\du+`: {"pgweave|Superuser"}, `\dn+`: {"standard public schema"},
		`\d+`: {"People who buy"}, `\dt+`: {"People who buy"}, `\dv+`: {"big_orders"}, `\d+ big_orders`: {"WHERE total > 100"},
		`\sv big_orders`: {"CREATE OR REPLACE VIEW public.big_orders AS"}, `\dew+`: {"mongodb|pgweave", "postgres|pgweave"}, `\dx`: {"(0 rows)"},
		`\des`: {"mongodb|pgweave|mongodb", "postgres|pgweave|postgres"}, `\des+`: {"(url 'postgres://127.0.0.1:"},
		`\det`: {"public|events|mongodb", "public|orders|postgres"}, `\det+`: {`"table" 'events'`}, `\deu+`: {"password '********'"},
		`\df+ lower`: {"pg_catalog|lower|text|text|func|immutable"}, `\da sum`: {"bigint|integer"}, `\do ||`: {"jsonb|jsonb|jsonb"},
		`\dtS`: {"pg_class"}, `\d pg_class`: {"relname|name"}, `\db`: {"pg_default"}, `\dA`: {"btree"}, `\dOS`: {"POSIX"}, `\dTS int4`: {"integer"},
	} {
		contains(t, run(command)(s.ours), parts...)
	}
}

var expectation = regexp.MustCompile(`(?m)^-- (runs|gives .*)$`)

// replays sends the statements in testdata/replays, where each ends with a semicolon
// and an empty line. pgweave must answer as PostgreSQL does, unless a comment says
// "-- runs", or "-- gives" with a part of a row.
func (s shop) replays(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/replays/*.sql")) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			// Npgsql sends this parameter, and asks for binary results.
			ours := testserver.Connect(t, s.ours+"&ssl_renegotiation_limit=0").PgConn()
			theirs := testserver.Connect(t, s.theirs).PgConn()
			for sql := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile(path)))), ";\n\n") {
				expected := expectation.FindStringSubmatch(sql)
				binary := strings.Contains(path, "npgsql") && expected == nil
				got, want := harness.Run(ours, sql, nil, binary), harness.Run(theirs, sql, nil, binary)
				if want.Err != nil {
					t.Fatalf("%s\nfails on PostgreSQL: %v", sql, want.Err)
				}
				if expected != nil && got.Err == nil && slices.Equal(got.Columns, want.Columns) {
					part := strings.TrimPrefix(strings.TrimPrefix(expected[1], "runs"), "gives ")
					contains(t, strings.Join(want.Lines(), "\n"), part)
					contains(t, strings.Join(got.Lines(), "\n"), part)
				} else if reason := harness.RulesFor(sql, want.Columns).Compare(got, want); reason != "" {
					t.Errorf("%s\n%s\n  pgweave:  %s\n  expected: %s", sql, reason, got, want)
				}
			}
		})
	}
}
