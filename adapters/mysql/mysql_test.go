package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/mysql"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// world has pgweave and a connection to its source.
type world struct {
	*harness.World
	t      *testing.T
	kind   harness.Kind
	source *sql.DB
}

// TestServers shares one pgweave for each server. Its cases change the server's defaults, so they take turns.
func TestServers(t *testing.T) {
	for _, kind := range []harness.Kind{harness.MySQL, harness.MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			shared := harness.New(t)
			source := testserver.ConnectMySQL(t, shared.Source(kind))
			run := func(name string, test func(world)) {
				t.Run(name, func(t *testing.T) { test(world{shared, t, kind, source}) })
			}
			run("keys and comments", world.keysAndComments)
			run("indexes", world.indexes)
			run("cancel", world.cancel)
			run("remote changes", world.remoteChanges)
			run("reading writes nothing", world.readingWritesNothing)
			run("uuid", world.uuid)
			run("on_mismatch of the server", world.serverMismatch)
			run("tls", world.tls)
			run("server defaults", world.serverDefaults)
			run("rights", world.rights)
		})
	}
}

func (w world) run(sql string) harness.Result { return harness.Run(w.Ours.PgConn(), sql, nil, false) }

func (w world) expect(sql string, want ...string) {
	w.t.Helper()
	if got := w.run(sql); got.Err != nil || !slices.Equal(got.Lines(), want) {
		w.t.Errorf("%s\ngot %s\nwant %q", sql, got, want)
	}
}

func (w world) expectError(sql, code, part string) {
	w.t.Helper()
	if got := w.run(sql); got.Code() != code || !strings.Contains(got.Message(), part) {
		w.t.Errorf("%s\ngot %s\nwant %s with %q", sql, got, code, part)
	}
}

func (w world) atSource(sql string) {
	w.t.Helper()
	if _, err := w.source.Exec(sql); err != nil {
		w.t.Fatal(err)
	}
}

func (w world) await(condition string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	for holds := false; !holds; time.Sleep(20 * time.Millisecond) {
		if err := w.source.QueryRowContext(ctx, "SELECT "+condition).Scan(&holds); err != nil {
			w.t.Fatalf("waiting for %s: %v", condition, err)
		}
	}
}

func (w world) keysAndComments() {
	w.Native(w.kind, "CREATE TABLE parent (a int, b int, PRIMARY KEY (b, a)) COMMENT 'The parent';"+
		"CREATE TABLE `Chi``ld` (x int NOT NULL, `y y` int COMMENT 'Its b', CONSTRAINT up FOREIGN KEY (`y y`, x) REFERENCES parent (b, a))")
	w.expect("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1",
		"parent_pkey|PRIMARY KEY (b, a)", `up|FOREIGN KEY ("y y", x) REFERENCES parent(b, a)`)
	w.expect("SELECT obj_description('parent'::regclass, 'pg_class'), col_description('\"Chi`ld\"'::regclass, 2)", "The parent|Its b")
	w.expect("SELECT count(\"y y\") FROM \"Chi`ld\"", "0")
	w.expectError(fmt.Sprintf("IMPORT FOREIGN SCHEMA absent FROM SERVER %s INTO public", w.kind), pgerrcode.FDWSchemaNotFound, "absent")
}

// indexes counts the rows that the server reads for each query that pgweave sends.
func (w world) indexes() {
	w.Load(w.kind, `CREATE TABLE events (id int PRIMARY KEY, code varchar(10), at timestamp, day date);
		CREATE INDEX ON events (code); CREATE INDEX ON events (at); CREATE INDEX ON events (day);
		INSERT INTO events SELECT n, 'c' || n, timestamp '2000-01-01' + n * interval '1 day', date '2000-01-01' + n FROM generate_series(1, 3000) n`)
	w.atSource("ANALYZE TABLE events")
	for _, sql := range []string{
		"SELECT * FROM events WHERE code = 'c7'", "SELECT * FROM events WHERE code IN ('c7', 'C8')",
		"SELECT * FROM events WHERE at::date = '2001-01-01'", "SELECT * FROM events WHERE date_trunc('month', day) = '2001-01-01'",
		"SELECT * FROM events WHERE day IS NULL", "SELECT * FROM events ORDER BY id DESC LIMIT 3",
		"SELECT * FROM events ORDER BY at DESC NULLS LAST LIMIT 3", "SELECT b.id FROM events a JOIN events b USING (code) WHERE a.id < 4",
	} {
		w.Check(sql)
		native := w.Remote(sql)[0]
		before := w.rowsRead()
		w.atSource(native)
		if read := w.rowsRead() - before; read > 1000 {
			w.t.Errorf("%s\nreads %d rows as\n%s", sql, read, native)
		}
	}
}

func (w world) rowsRead() (total int) {
	rows, err := w.source.Query("SHOW SESSION STATUS LIKE 'Handler_read%'")
	for err == nil && rows.Next() {
		var name string
		var n int
		err = rows.Scan(&name, &n)
		total += n
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return total
}

func (w world) cancel() {
	// Unlike SLEEP, this never looks whether its client has gone.
	w.Native(w.kind, "CREATE VIEW slow AS SELECT BENCHMARK(100000000000, MD5(RAND())) AS n")
	const running = "EXISTS (SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND info LIKE 'SELECT%`slow`%')"
	result := make(chan harness.Result)
	go func() { result <- w.run("SELECT n FROM slow") }()
	w.await(running)
	if err := w.Ours.PgConn().CancelRequest(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	if got := <-result; got.Code() != pgerrcode.QueryCanceled {
		w.t.Error(got)
	}
	w.await("NOT " + running)
}

func (w world) remoteChanges() {
	w.Native(w.kind, "CREATE TABLE changing (n int, word text); INSERT INTO changing VALUES (1, 'a'); CREATE VIEW me AS SELECT CONNECTION_ID() AS id")
	id := w.run("SELECT id FROM me").Lines()[0]
	w.atSource("KILL " + id)
	w.await("NOT EXISTS (SELECT 1 FROM information_schema.processlist WHERE id = " + id + ")")
	w.expect("SELECT n FROM changing", "1")
	w.atSource("ALTER TABLE changing MODIFY n bigint, DROP word; UPDATE changing SET n = 5000000000")
	w.expectError("SELECT n FROM changing", pgerrcode.NumericValueOutOfRange, `column "n"`)
	w.expectError("SELECT word FROM changing", pgerrcode.UndefinedColumn, "word")
	w.atSource("DROP TABLE changing")
	w.expectError("SELECT n FROM changing", pgerrcode.UndefinedTable, "changing")
}

func (w world) readingWritesNothing() {
	w.Native(w.kind, `CREATE TABLE visits (n int);
		CREATE FUNCTION visit() RETURNS int BEGIN INSERT INTO visits VALUES (1); RETURN 1; END; CREATE VIEW visiting AS SELECT visit() AS n`)
	// MariaDB does not even describe the view.
	if got := w.run("SELECT n FROM visiting"); got.Err == nil {
		w.t.Error(got)
	}
	w.expect("SELECT count(*) FROM visits", "0")
}

// uuid is for MariaDB's type, which orders its values by their last part first.
func (w world) uuid() {
	if w.kind != harness.MariaDB {
		return
	}
	const table = `CREATE TABLE ids (u uuid PRIMARY KEY);
		INSERT INTO ids VALUES ('00000001-0000-1000-8000-00000000000f'), ('0000000f-0000-1000-8000-000000000001')`
	w.Native(w.kind, table)
	w.Exec(w.Oracle, table)
	w.Check("SELECT u FROM ids ORDER BY u LIMIT 1")
	w.Check("SELECT u FROM ids WHERE u > '00000002-0000-1000-8000-000000000000'")
	w.Check("SELECT u FROM ids WHERE u = '0000000F-0000-1000-8000-000000000001'")
}

func (w world) serverMismatch() {
	w.Native(w.kind, "SET sql_mode = ''; CREATE TABLE zero (d date); INSERT INTO zero VALUES ('0000-00-00')")
	w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER %s OPTIONS (ADD on_mismatch 'null')", w.kind))
	w.expect("SELECT d FROM zero", "NULL")
	w.Exec(w.Ours, "ALTER FOREIGN TABLE zero OPTIONS (ADD on_mismatch 'error')")
	w.expectError("SELECT d FROM zero", pgerrcode.DataException, `column "d"`)
}

// tls meets MySQL's self-signed certificate, and a MariaDB that has none.
func (w world) tls() {
	address, _ := url.Parse(w.Source(w.kind))
	use := func(parameters string) {
		w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER %s OPTIONS (SET url 'mysql://%s%s?%s')", w.kind, address.Host, address.Path, parameters))
	}
	use("tls=true")
	w.expectError("SELECT a FROM parent", pgerrcode.SQLClientUnableToEstablishSQLConnection, "")
	use("tls_ca=" + filepath.Join(w.t.TempDir(), "absent.pem"))
	w.expectError("SELECT a FROM parent", pgerrcode.InvalidParameterValue, "absent.pem")
	use("tls=false")
	w.expect("SELECT count(*) FROM parent", "0")
}

func (w world) reconnect(user, password string) {
	w.Exec(w.Ours, fmt.Sprintf("ALTER USER MAPPING FOR PUBLIC SERVER %s OPTIONS (SET user '%s', SET password '%s')", w.kind, user, password))
}

func (w world) serverDefaults() {
	w.Load(w.kind, `CREATE TABLE t (c char(3), v varchar(3)); INSERT INTO t VALUES ('a', '\'), ('b', ''), ('c', '%')`)
	w.atSource(`CREATE USER reader IDENTIFIED BY 'reads'; GRANT SELECT, INSERT ON t TO reader;
		SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH', GLOBAL sql_select_limit = 1, GLOBAL autocommit = 0`)
	w.reconnect("reader", "reads")
	w.Check("SELECT c, length(c) FROM t")
	w.Check(`SELECT c FROM t WHERE v = '\' OR v LIKE '\%' OR c = 'b'`)
	const insert = "INSERT INTO t VALUES ('d', 'new')"
	w.atSource(insert)
	w.Exec(w.Oracle, insert)
	w.Check("SELECT count(*) FROM t")
	w.Allow("writable")
	const load = `INSERT INTO t SELECT 'e', '\''' FROM generate_series(1, 200)`
	w.Exec(w.Ours, load)
	w.Exec(w.Oracle, load)
	w.Check("SELECT * FROM t")
}

func (w world) rights() {
	w.expectError("SELECT * FROM parent", pgerrcode.UndefinedTable, "parent")
	w.reconnect("reader", "not-the-one")
	w.expectError("SELECT * FROM t", pgerrcode.SQLClientUnableToEstablishSQLConnection, "Access denied")
}

func TestURLs(t *testing.T) {
	for address, part := range map[string]string{
		"mysql://127.0.0.1":                        "must name a host and a database",
		"mysql://127.0.0.1/db?allowAllFiles=true":  `no parameter "allowAllFiles"`,
		"mysql://127.0.0.1/db?tls=yes":             "tls must be one of",
		"mysql://127.0.0.1/db?tls=false&tls_ca=ca": "tls_ca needs tls=true",
	} {
		u, _ := url.Parse(address)
		if _, err := mysql.Wrapper.RemoteSchema(u); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v, want %q", address, err, part)
		}
	}
}
