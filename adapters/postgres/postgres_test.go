package postgres_test

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// world has pgweave and a connection to its PostgreSQL source.
type world struct {
	*harness.World
	t      *testing.T
	source *pgx.Conn
}

func newWorld(t *testing.T, sql string) world {
	t.Parallel()
	w := harness.New(t)
	w.Load(harness.Postgres, sql)
	return world{w, t, testserver.Connect(t, w.Source(harness.Postgres))}
}

func (w world) expect(conn *pgx.Conn, sql string, want ...string) {
	w.t.Helper()
	if got := harness.Run(conn.PgConn(), sql, nil, false); got.Err != nil || !slices.Equal(got.Lines(), want) {
		w.t.Errorf("%s\ngot %s\nwant %q", sql, got, want)
	}
}

func (w world) expectError(sql, code, part string) {
	w.t.Helper()
	if got := harness.Run(w.Ours.PgConn(), sql, nil, false); got.Code() != code || !strings.Contains(got.Message(), part) {
		w.t.Errorf("%s\ngot %s\nwant %s with %q", sql, got, code, part)
	}
}

func (w world) await(condition string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	for holds := false; !holds; time.Sleep(20 * time.Millisecond) {
		if err := w.source.QueryRow(ctx, "SELECT "+condition).Scan(&holds); err != nil {
			w.t.Fatalf("waiting for %s: %v", condition, err)
		}
	}
}

func TestRemoteCollationsAndDefaultsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	address, _ := url.Parse(testserver.Postgres(t))
	admin := testserver.Connect(t, address.String())
	w.Exec(admin, "CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
	w.Exec(admin, "ALTER DATABASE english SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE english SET DateStyle = 'SQL, DMY'")
	address.Path = "/english"
	w.UseSource(harness.Postgres, address.String())
	const rows = `INSERT INTO t SELECT w, w, w, ARRAY[w], to_jsonb(w), '2024-01-02 20:00+00' FROM unnest('{a,A,b,B,á,ß,_x,"a ",NULL}'::text[]) w`
	w.Exec(w.Oracle, "CREATE TABLE t (plain text, blind text, c text, list text[], doc jsonb, at timestamptz);"+rows)
	w.Native(harness.Postgres, `CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
		CREATE TABLE t (plain text, blind text COLLATE blind, c text COLLATE "C", list text[], doc jsonb, at timestamptz);
		CREATE FUNCTION public.length(text) RETURNS int RETURN 0;`+rows)
	for _, column := range []string{"plain", "blind", "c"} {
		for _, sql := range []string{
			"SELECT @ FROM t WHERE @ = 'a'", "SELECT @ FROM t WHERE @ IN ('A', 'ss')", "SELECT @ FROM t WHERE @ < 'a'",
			"SELECT @ FROM t WHERE @ LIKE 'a%'", "SELECT @ FROM t ORDER BY @ LIMIT 4", "SELECT @, count(*) FROM t GROUP BY 1",
			"SELECT min(@), max(@) || max(plain), count(DISTINCT @), array_agg(DISTINCT @) FROM t", "SELECT greatest(@, 'B'), length(@) FROM t",
			"SELECT a.@ FROM t a JOIN t b ON a.@ = b.blind", "SELECT @, rank() OVER (ORDER BY @) FROM t", "SELECT @ FROM t UNION SELECT blind FROM t",
			"SELECT @ FROM t WHERE @ > ALL (SELECT c FROM t WHERE c < 'a')",
		} {
			sql = strings.ReplaceAll(sql, "@", column)
			w.Check(sql)
			if plan := strings.Join(w.Explain(sql), "\n"); strings.Contains(plan, "Local") {
				t.Errorf("%s is not pushed:\n%s", sql, plan)
			}
		}
		w.Check(strings.ReplaceAll(`SELECT upper(@), @ ILIKE 'SS', @ ~ '^\w$' FROM t`, "@", column))
	}
	w.Check("SELECT list FROM t ORDER BY list LIMIT 3")
	w.Check("SELECT doc FROM t ORDER BY doc LIMIT 3")
	w.Check("SELECT DISTINCT at::date, at::text, extract(hour FROM at) FROM t")
}

func TestRemoteEncodingChangesNoAnswer(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	address, _ := url.Parse(testserver.Postgres(t))
	w.Exec(testserver.Connect(t, address.String()), "CREATE DATABASE western TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'")
	address.Path, address.RawQuery = "/western", address.RawQuery+"&client_encoding=UTF8"
	w.UseSource(harness.Postgres, address.String())
	// Here the euro sign comes before é, and in Unicode after it.
	w.Load(harness.Postgres, "CREATE TABLE t (s text); INSERT INTO t VALUES ('€'), ('é'), ('a')")
	w.Check("SELECT s, octet_length(s), upper(s), md5(s), s::bytea FROM t ORDER BY s")
	w.Check("SELECT s::bytea FROM t")
	w.Check("SELECT max(s) FROM t")
	w.Check("SELECT s FROM t WHERE s IN ('é', '😀')")
}

func TestImportLeavesOutPartitionsAndWhatCannotBeRead(t *testing.T) {
	w := newWorld(t, "CREATE TABLE t (n int)")
	w.Exec(w.source, `CREATE SCHEMA other; CREATE TABLE other.secret (n int);
		CREATE TABLE other.whole (n int, hidden int) PARTITION BY LIST (n); CREATE TABLE other.part PARTITION OF other.whole DEFAULT;
		INSERT INTO other.whole VALUES (1, 2); CREATE USER reader PASSWORD 'reads';
		GRANT USAGE ON SCHEMA other TO reader; GRANT SELECT (n) ON other.whole, other.part TO reader`)
	w.Exec(w.Ours, "ALTER USER MAPPING FOR PUBLIC SERVER postgres OPTIONS (SET user 'reader', SET password 'reads')")
	w.Exec(w.Ours, "CREATE SCHEMA other; IMPORT FOREIGN SCHEMA other FROM SERVER postgres INTO other")
	w.expect(w.Ours, "SELECT relname FROM pg_class WHERE relnamespace = 'other'::regnamespace", "whole")
	w.expect(w.Ours, "SELECT * FROM other.whole", "1")
}

func TestRepeatableReadHoldsOneSnapshot(t *testing.T) {
	w := newWorld(t, "CREATE TABLE t AS SELECT 1 AS n")
	w.Exec(w.Ours, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	w.expect(w.Ours, "SELECT n FROM t", "1")
	w.Exec(w.source, "UPDATE t SET n = 2")
	w.expect(w.Ours, "SELECT n FROM t", "1")
	w.Exec(w.Ours, "SET LOCAL pgweave.pushdown = off")
	w.expect(w.Ours, "SELECT a.n, b.n FROM t a, t b", "1|1")
	w.Exec(w.Ours, "COMMIT")
	w.expect(w.Ours, "SELECT n FROM t", "2")
	w.await("NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%')")
}

func TestCancelReachesTheSource(t *testing.T) {
	w := newWorld(t, "CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(600)")
	const sleeping = "EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')"
	result := make(chan harness.Result)
	go func() { result <- harness.Run(w.Ours.PgConn(), "SELECT n FROM slow", nil, false) }()
	w.await(sleeping)
	if err := w.Ours.PgConn().CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := <-result; got.Code() != pgerrcode.QueryCanceled {
		t.Error(got)
	}
	w.await("NOT " + sleeping)
}

func TestLookupsShareOnePreparedStatement(t *testing.T) {
	w := newWorld(t, `CREATE TABLE t AS SELECT generate_series(1, 9) AS n;
		CREATE VIEW prepared AS SELECT statement, generic_plans + custom_plans AS runs FROM pg_prepared_statements`)
	w.Exec(w.Ours, "ALTER SERVER postgres OPTIONS (ADD max_connections '1')")
	for _, n := range []string{"1", "2", "3"} {
		w.expect(w.Ours, "SELECT n FROM t WHERE n = "+n, n)
	}
	w.expect(w.Ours, "SELECT runs FROM prepared WHERE statement LIKE '%public.t t1%'", "3")
}

func TestRemoteChanges(t *testing.T) {
	w := newWorld(t, "CREATE TABLE t AS SELECT 1 AS n, 'a'::text AS word")
	w.expect(w.Ours, "SELECT n FROM t", "1")
	w.Exec(w.source, "ALTER TABLE t ALTER n TYPE float4")
	w.expect(w.Ours, "SELECT n FROM t", "1")

	w.Exec(w.source, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'pgweave'")
	time.Sleep(time.Second) // a connection that has been idle for less is not checked
	w.expect(w.Ours, "SELECT n FROM t", "1")

	w.Exec(w.source, "ALTER TABLE t DROP word")
	w.expectError("SELECT word FROM t", pgerrcode.UndefinedColumn, "pgweave.refresh")
	w.Exec(w.source, "DROP TABLE t")
	w.expectError("SELECT n FROM t", pgerrcode.UndefinedTable, `on server "postgres"`)
}

func TestReadingWritesNothing(t *testing.T) {
	w := newWorld(t, "CREATE SEQUENCE s; CREATE VIEW counting AS SELECT nextval('s')")
	w.expectError("SELECT * FROM counting", pgerrcode.ReadOnlySQLTransaction, "nextval")
}

func TestImportKeepsKeysAndComments(t *testing.T) {
	w := newWorld(t, `CREATE TABLE parent (a int, b int, PRIMARY KEY (b, a));
		CREATE TABLE child (x int NOT NULL, y int, FOREIGN KEY (y, x) REFERENCES parent);
		COMMENT ON TABLE parent IS 'The parent'; COMMENT ON COLUMN child.y IS 'Its b'`)
	w.Check("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace")
	w.Check("SELECT obj_description('parent'::regclass, 'pg_class'), col_description('child'::regclass, 2)")
	w.Check("SELECT attname, attnotnull FROM pg_attribute WHERE attrelid = 'child'::regclass AND attnum > 0")
	w.expectError("IMPORT FOREIGN SCHEMA absent FROM SERVER postgres INTO public", pgerrcode.FDWSchemaNotFound, "absent")
}

func TestWrongPassword(t *testing.T) {
	w := newWorld(t, "CREATE TABLE t (n int)")
	w.Exec(w.Ours, "ALTER USER MAPPING FOR PUBLIC SERVER postgres OPTIONS (SET password 'not-the-one')")
	w.expectError("SELECT n FROM t", pgerrcode.SQLClientUnableToEstablishSQLConnection, "password authentication failed")
}
