package catalog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func exec(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.PgConn().Exec(t.Context(), sql).ReadAll(); err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
}

func rows(t *testing.T, conn *pgx.Conn, sql string) []string {
	t.Helper()
	result := harness.Run(conn.PgConn(), sql, nil, false)
	if result.Err != nil {
		t.Fatalf("%s\n%v", sql, result.Err)
	}
	return result.Lines()
}

func expect(t *testing.T, conn *pgx.Conn, sql string, want ...string) {
	t.Helper()
	if got := rows(t, conn, sql); !slices.Equal(got, want) {
		t.Errorf("%s\n got %q\nwant %q", sql, got, want)
	}
}

func expectError(t *testing.T, conn *pgx.Conn, sql, code, part string) {
	t.Helper()
	if got := harness.Run(conn.PgConn(), sql, nil, false); got.Code() != code || !strings.Contains(got.Message(), part) {
		t.Errorf("%s\n got %s\nwant error %s with %q", sql, got, code, part)
	}
}

// eventually waits until a query gives these rows.
func eventually(t *testing.T, conn *pgx.Conn, sql string, want ...string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if slices.Equal(rows(t, conn, sql), want) {
			return
		}
	}
	expect(t, conn, sql, want...)
}

// start runs a pgweave and connects to it.
func start(t *testing.T, flags ...string) (*harness.Proxy, *pgx.Conn) {
	t.Helper()
	proxy := harness.Start(t, flags...)
	return proxy, testserver.Connect(t, proxy.URL("any"))
}

// source makes a PostgreSQL database, and gives its URL and a connection.
func source(t *testing.T, sql string) (string, *pgx.Conn) {
	t.Helper()
	address := testserver.Postgres(t)
	conn := testserver.Connect(t, address)
	exec(t, conn, sql)
	return address, conn
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func initFile(t *testing.T, text string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "init.sql"), text)
}

// tablesOf lists the tables and views of a schema, each with its columns.
func tablesOf(schema string) string {
	return `SELECT table_name || ': ' || string_agg(column_name || ' ' || udt_name, ', ' ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_schema = '` + schema + `' GROUP BY table_name ORDER BY table_name`
}
