package access_test

import (
	"net/url"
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

// client is a connection whose failures fail the test.
type client struct {
	*pgx.Conn
	t *testing.T
}

func connect(t *testing.T, address string) client {
	t.Helper()
	return client{testserver.Connect(t, address), t}
}

func start(t *testing.T, flags ...string) (*harness.Proxy, client) {
	t.Helper()
	proxy := harness.Start(t, flags...)
	return proxy, connect(t, proxy.URL("any"))
}

// source makes a PostgreSQL database, and gives its URL.
func source(t *testing.T, sql string) string {
	t.Helper()
	address := testserver.Postgres(t)
	connect(t, address).do(sql)
	return address
}

// as puts another login into a URL, or none if the user is empty.
func as(address, user, password string) string {
	parsed, _ := url.Parse(address)
	if parsed.User = nil; user != "" {
		parsed.User = url.UserPassword(user, password)
	}
	return parsed.String()
}

func (c client) do(sql string) {
	c.t.Helper()
	if _, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll(); err != nil {
		c.t.Fatalf("%s\n%v", sql, harness.Result{Err: err}.Message())
	}
}

func (c client) run(sql string) harness.Result { return harness.Run(c.PgConn(), sql, nil, false) }

func (c client) rows(sql string) []string {
	c.t.Helper()
	result := c.run(sql)
	if result.Err != nil {
		c.t.Fatalf("%s\n%v", sql, result.Err)
	}
	return result.Lines()
}

func (c client) expect(sql string, want ...string) {
	c.t.Helper()
	if got := c.run(sql); got.Err != nil || !slices.Equal(got.Lines(), want) {
		c.t.Errorf("%s\n got %s\nwant %q", sql, got, want)
	}
}

func (c client) refused(sql, code, part string) {
	c.t.Helper()
	if got := c.run(sql); got.Code() != code || !strings.Contains(got.Message(), part) {
		c.t.Errorf("%s\n got %s\nwant error %s with %q", sql, got, code, part)
	}
}

func (c client) eventually(sql string, want ...string) {
	c.t.Helper()
	await(c.t, sql, func() bool {
		got := c.run(sql)
		return got.Err == nil && slices.Equal(got.Lines(), want)
	})
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for: %s", what)
		}
	}
}

func loginCode(t *testing.T, address string) string {
	conn, err := pgx.Connect(t.Context(), address)
	if err == nil {
		err = conn.Close(t.Context())
	}
	return harness.Result{Err: err}.Code()
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.sql")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
