package writes_test

import (
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// store is a place that tables are written to, and the name of its server and its schema.
type store struct {
	name string
	open func(testing.TB) string
	with string // what CREATE TABLE needs
}

var stores = []store{
	{"postgres", testserver.Postgres, ""},
	{"mysql", loadingMySQL, ""},
	{"mariadb", testserver.MariaDB, ""},
	{"mongodb", replicaSet, ""},
	{"csv", folder, "WITH (format = 'csv')"},
	{"jsonl", folder, "WITH (format = 'jsonl')"},
	{"parquet", folder, ""},
}

// loadingMySQL takes LOAD DATA, which MySQL by default does not. The text cases run without it.
func loadingMySQL(t testing.TB) string {
	address := testserver.MySQL(t)
	if _, err := testserver.ConnectMySQL(t, address).Exec("SET GLOBAL local_infile = 1"); err != nil {
		t.Fatal(err)
	}
	return address
}

func folder(t testing.TB) string { return (&url.URL{Scheme: "file", Path: t.TempDir()}).String() }

var (
	sharedSet = sync.OnceValues(func() (*testserver.MongoServer, error) {
		return testserver.StartMongoReplicaSet(testserver.Mongo7, "writes", 1)
	})
	databases atomic.Int64
)

// replicaSet connects directly, so that a cable can stand in for the server.
func replicaSet(t testing.TB) string {
	set, err := sharedSet()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("mongodb://%s/writes%d?directConnection=true", set.Hosts[0], databases.Add(1))
}

// client is a connection to a pgweave or a PostgreSQL, in UTC.
type client struct {
	*pgx.Conn
	t       *testing.T
	notices *[]string
}

func connect(t *testing.T, address string) client {
	t.Helper()
	config, err := pgx.ParseConfig(address)
	if err != nil {
		t.Fatal(err)
	}
	c := client{t: t, notices: new([]string)}
	config.RuntimeParams["TimeZone"] = "UTC"
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { *c.notices = append(*c.notices, notice.Message) }
	if c.Conn, err = pgx.ConnectConfig(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.PgConn().Conn().Close() })
	return c
}

// start runs a pgweave with writable sources, each given as a name and a URL.
func start(t *testing.T, sources ...string) (*harness.Proxy, client) {
	t.Helper()
	var flags []string
	for i := 0; i < len(sources); i += 2 {
		flags = append(flags, "--source", sources[i]+"="+sources[i+1])
	}
	proxy := harness.Start(t, flags...)
	c := connect(t, proxy.URL("test"))
	for i := 0; i < len(sources); i += 2 {
		c.must("ALTER SERVER %s OPTIONS (ADD writable 'true')", sources[i])
	}
	return proxy, c
}

func (c client) try(format string, args ...any) error {
	return c.PgConn().Exec(c.t.Context(), fmt.Sprintf(format, args...)).Close()
}

func (c client) must(format string, args ...any) {
	c.t.Helper()
	if err := c.try(format, args...); err != nil {
		c.t.Fatalf("%.300s: %s", fmt.Sprintf(format, args...), harness.Result{Err: err}.Message())
	}
}

func (c client) fails(want, format string, args ...any) {
	c.t.Helper()
	if err := c.try(format, args...); code(err) != want {
		c.t.Errorf("%s: got %v, want %s", fmt.Sprintf(format, args...), err, want)
	}
}

func (c client) query(format string, args ...any) harness.Result {
	return harness.Run(c.PgConn(), fmt.Sprintf(format, args...), nil, false)
}

// expect checks the one row of a query, written as in 1|ann.
func (c client) expect(want, sql string) {
	c.t.Helper()
	if got := c.query("%s", sql); len(got.Rows) != 1 || got.Lines()[0] != want {
		c.t.Errorf("%s: got %s, want %s", sql, got, want)
	}
}

func code(err error) string { return harness.Result{Err: err}.Code() }

func where(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Where
	}
	return ""
}
