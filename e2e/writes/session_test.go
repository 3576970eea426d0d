package writes_test

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// overPostgres gives a pgweave whose schema s is a PostgreSQL database with some tables, and that database.
func overPostgres(t *testing.T, tables string) (proxy *harness.Proxy, ours, source client) {
	t.Helper()
	t.Parallel()
	address := testserver.Postgres(t)
	source = connect(t, address)
	source.must("%s", tables)
	proxy, ours = start(t, "s", address)
	ours.must("SET search_path = s")
	return proxy, ours, source
}

func insertAll(c client, table string, values ...any) (counted int64, _ error) {
	var batch pgx.Batch
	for _, value := range values {
		batch.Queue("INSERT INTO "+table+" VALUES ($1)", value)
	}
	results := c.SendBatch(c.t.Context(), &batch)
	for range values {
		tag, _ := results.Exec() // Close repeats the error
		counted += tag.RowsAffected()
	}
	return counted, results.Close()
}

func TestBatchOfInserts(t *testing.T) {
	_, c, source := overPostgres(t, `CREATE TABLE t (n int PRIMARY KEY); CREATE TABLE odd (n int);
		CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN NEW.n & 1 = 1 THEN NEW END; END';
		CREATE TRIGGER odd BEFORE INSERT ON odd FOR EACH ROW EXECUTE FUNCTION odd()`)
	var many []any
	for n := range 2000 {
		many = append(many, n)
	}
	if _, err := insertAll(c, "t", append(many, 7)...); code(err) != "23505" {
		t.Errorf("a batch with a duplicate: %v", err)
	}
	source.expect("0", "SELECT count(*) FROM t")
	if n, err := insertAll(c, "t", many...); n != 2000 || err != nil {
		t.Errorf("counted %d rows: %v", n, err)
	}
	source.expect("2000|2", "SELECT count(*), count(DISTINCT cmin::text) FROM t") // the first row, and then the rest
	if n, err := insertAll(c, "odd", 1, 2, 3, 4, 5); n != 3 || err != nil {
		t.Errorf("counted %d rows under a trigger: %v", n, err)
	}

	c.must("BEGIN; INSERT INTO t VALUES (-1); INSERT INTO t VALUES (-2); SAVEPOINT a; INSERT INTO t VALUES (-3); INSERT INTO t VALUES (-4)")
	c.expect("4", "SELECT count(*) FROM t WHERE n < 0")
	if _, err := insertAll(c, "t", -5, -6, 1); code(err) != "23505" || c.PgConn().TxStatus() != 'E' {
		t.Errorf("a batch with a duplicate, in a block: %v", err)
	}
	c.must("ROLLBACK TO a; INSERT INTO t VALUES (-7); INSERT INTO t VALUES (-8); DELETE FROM t WHERE n = -8; COMMIT")
	source.expect("{-7,-2,-1}", "SELECT array_agg(n ORDER BY n) FROM t WHERE n < 0")
}

func TestCopyFromAsInPostgres(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, word varchar(3), day date DEFAULT '2020-01-01')"
	_, c, _ := overPostgres(t, table)
	oracle := connect(t, testserver.Postgres(t))
	oracle.must(table)
	var long strings.Builder
	for n := range 20000 {
		fmt.Fprintf(&long, "%d,\"a\n%d\",2024-01-02\r\n", n+100, n%10)
	}
	for _, load := range []struct {
		clause, data string
		placed       bool // the error has PostgreSQL's context
	}{
		{"t FROM STDIN", "1\ta\\tb\t\\N\n2\t\\N\t2024-02-29\n", false},
		{"t (word, id) FROM STDIN (FORMAT csv, HEADER match)", "word,id\n\"\",3\n,4\n", false},
		{"t FROM STDIN (FORMAT csv, HEADER)", "id,word,day\n5,a,2024-01-01\n6,b,2023-02-29\n", true},
		{"t FROM STDIN (FORMAT csv)", "5,long,2024-01-01\n", true},
		{"t FROM STDIN (FORMAT csv)", "5,a,\n,b,\n", false},
		{"t FROM STDIN (FORMAT csv)", long.String() + "x,a,\r\n", false},
		{"t FROM STDIN (FORMAT csv)", long.String() + "1,a,\r\n", false},
		{"t FROM STDIN (FORMAT csv)", long.String() + "5,\"a", false},
		{"t FROM STDIN (FORMAT csv, ON_ERROR ignore)", long.String() + "x,a,\r\n5,long,\r\n6,a,\r\n", false},
		{"t FROM STDIN (FORMAT csv, ON_ERROR ignore, LOG_VERBOSITY verbose)", "7,a,\n8,a,never\n", false},
		{"t FROM STDIN (FORMAT csv, ON_ERROR ignore)", "9,a,\n10,a\n", false},
		{"t FROM STDIN (FORMAT binary, ON_ERROR ignore)", "", false},
		{"t FROM STDIN (ON_ERROR shrug)", "", false},
	} {
		var outcomes []string
		for _, server := range []client{c, oracle} {
			*server.notices = nil
			tag, err := server.PgConn().CopyFrom(t.Context(), strings.NewReader(load.data), "COPY "+load.clause)
			outcome := fmt.Sprint(tag, code(err), *server.notices, server.query("SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM t").Lines())
			if load.placed {
				outcome += where(err)
			}
			outcomes = append(outcomes, outcome)
		}
		if outcomes[0] != outcomes[1] {
			t.Errorf("COPY %s of %.40q:\n got %s\nwant %s", load.clause, load.data, outcomes[0], outcomes[1])
		}
	}
}

func TestProgressAndCancel(t *testing.T) {
	proxy, c, source := overPostgres(t, "CREATE TABLE t (n int)")
	watcher := connect(t, proxy.URL("test"))
	await := func(condition string) {
		t.Helper()
		sql := "SELECT 1 FROM pg_stat_progress_copy WHERE relid = 's.t'::regclass AND command = 'COPY FROM' AND " + condition
		harness.Await(t, "loads with "+condition, func() int { return len(watcher.query("%s", sql).Rows) }, 1, 1)
	}
	data, sender := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := c.PgConn().CopyFrom(t.Context(), data, "COPY t FROM STDIN (ON_ERROR ignore)")
		done <- err
	}()
	if _, err := io.WriteString(sender, "bad\n"+strings.Repeat("1\n", 50000)); err != nil {
		t.Fatal(err)
	}
	await("type = 'PIPE' AND tuples_processed > 40000 AND bytes_processed > 80000 AND tuples_skipped = 1")
	sender.CloseWithError(io.ErrClosedPipe)
	if err := <-done; code(err) != "57014" {
		t.Errorf("an abandoned COPY: %v", err)
	}

	go func() { done <- c.try("INSERT INTO t SELECT generate_series(1, 2000000000)") }()
	await("type = 'CALLBACK' AND tuples_processed > 10000")
	watcher.must("SELECT pg_cancel_backend(%d)", c.PgConn().PID())
	if err := <-done; code(err) != "57014" {
		t.Errorf("a cancelled INSERT: %v", err)
	}
	c.expect("0", "SELECT count(*) FROM pg_stat_progress_copy")
	c.must("INSERT INTO t VALUES (1)")
	source.expect("1", "SELECT count(*) FROM t")
}

func TestOnlyDropTableRemovesData(t *testing.T) {
	_, c, source := overPostgres(t, "CREATE TABLE a AS SELECT 1 n; CREATE TABLE b AS SELECT 1 n; CREATE TABLE c AS SELECT 1 n; CREATE TABLE d AS SELECT 1 n")
	c.must("CREATE TABLE made AS SELECT 1 n; CREATE TABLE kept AS SELECT 1 n; CREATE VIEW v AS SELECT * FROM b")
	c.must("CREATE FOREIGN TABLE declared (n int) SERVER s OPTIONS (table 'c')")
	c.fails("42809", "DROP TABLE declared")
	c.fails("2BP01", "DROP TABLE b")
	c.must("DROP TABLE b CASCADE; DROP FOREIGN TABLE a, made, declared")
	source.must("CREATE TABLE b AS SELECT 2 n")
	c.expect("2", "SELECT * FROM b")
	c.fails("42P07", "CREATE TABLE a (n int)")
	c.must("DROP SERVER s CASCADE; DROP SCHEMA s CASCADE")
	source.expect("6", "SELECT count(*) FROM (TABLE a UNION ALL TABLE b UNION ALL TABLE c UNION ALL TABLE d UNION ALL TABLE made UNION ALL TABLE kept) u")
}

func TestOneServerInATransaction(t *testing.T) {
	t.Parallel()
	_, c := start(t, "a", testserver.Postgres(t), "b", testserver.Postgres(t))
	c.must("CREATE TABLE a.t AS SELECT 1 n")
	c.must("CREATE TABLE b.t AS SELECT 2 n")
	c.fails("0A000", "INSERT INTO a.t VALUES (3); INSERT INTO b.t VALUES (3)")
	c.fails("0A000", "TRUNCATE a.t, b.t")
	c.must("BEGIN; SAVEPOINT s; DELETE FROM a.t; ROLLBACK TO s; CREATE TEMP TABLE mine AS TABLE a.t; UPDATE b.t SET n = b.t.n + mine.n FROM mine; COMMIT")
	c.expect("1|3", "SELECT * FROM a.t x, b.t y")
}

// An UPDATE that pgweave computes must not lose one that another client makes meanwhile.
func TestConcurrentUpdatesByKey(t *testing.T) {
	t.Parallel()
	for _, s := range stores[:3] {
		proxy, c := start(t, "s", s.open(t))
		c.must("CREATE TABLE s.keyed (id int PRIMARY KEY, n int); CREATE TABLE s.bare (n int); INSERT INTO s.keyed VALUES (1, 0); INSERT INTO s.bare VALUES (0)")
		failures := make(chan error)
		for range 3 {
			other := connect(t, proxy.URL("test"))
			go func() {
				var err error
				for i := 0; i < 10 && err == nil; i++ {
					err = other.try("UPDATE s.%s SET n = g FROM generate_series(1, 100) g WHERE g = n + 1", []string{"keyed", "bare"}[i%2])
				}
				failures <- err
			}()
		}
		if errs := []error{<-failures, <-failures, <-failures}; slices.ContainsFunc(errs, func(err error) bool { return err != nil }) {
			t.Errorf("%s: %v", s.name, errs)
		}
		c.expect("15|15", "SELECT k.n, b.n FROM s.keyed k, s.bare b")
	}
}

func TestPrivileges(t *testing.T) {
	proxy, admin, _ := overPostgres(t, "CREATE TABLE t (id int PRIMARY KEY, n int, secret text)")
	admin.must("CREATE ROLE ann LOGIN PASSWORD 'of ann'; GRANT USAGE ON SCHEMA s TO ann")
	address, err := url.Parse(proxy.URL("test"))
	if err != nil {
		t.Fatal(err)
	}
	address.User = url.UserPassword("ann", "of ann")
	ann := connect(t, address.String())
	for _, step := range [][2]string{
		{"INSERT INTO s.t (id) VALUES (1)", "INSERT (id) ON t"},
		{"INSERT INTO s.t (id, n) VALUES (2, 2)", "INSERT ON t"},
		{"UPDATE s.t SET n = 1", "UPDATE (n) ON t"},
		{"UPDATE s.t SET n = length(to_char(id, 'RN')) WHERE id = 1", "SELECT (id) ON t"},
		{"INSERT INTO s.t (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET secret = 'x'", "UPDATE (secret) ON t"},
		{"UPDATE s.t SET n = 0 WHERE secret = 'x'", "SELECT (secret) ON t"},
		{"DELETE FROM s.t", "DELETE ON t"},
		{"TRUNCATE s.t", "TRUNCATE ON t"},
		{"CREATE TABLE s.mine AS SELECT 1 n", "CREATE ON SCHEMA s TO ann; GRANT USAGE ON FOREIGN SERVER s"},
	} {
		ann.fails("42501", "%s", step[0])
		admin.must("GRANT %s TO ann", step[1])
		ann.must("%s", step[0])
	}
	ann.fails("42501", "DROP TABLE s.t")
	ann.must("INSERT INTO s.mine VALUES (2); DROP TABLE s.mine")
}
