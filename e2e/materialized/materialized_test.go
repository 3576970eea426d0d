// Package materialized tests what the text cases cannot show of materialized views.
package materialized

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// site is a pgweave whose table f.t is a file.
type site struct {
	*harness.Proxy
	t           *testing.T
	files, data string
}

type client struct {
	t    *testing.T
	conn *pgconn.PgConn
}

func newSite(t *testing.T, flags ...string) (*site, client) {
	t.Parallel()
	s := &site{t: t, files: t.TempDir(), data: t.TempDir()}
	s.write("1")
	return s, s.start(flags...)
}

// start kills the server, if there is one, and starts another on its data.
func (s *site) start(flags ...string) client {
	if s.Proxy != nil {
		s.Stop()
	}
	s.Proxy = harness.Start(s.t, append(flags, "--data-dir", s.data, "--source", "f=file://"+s.files)...)
	return s.connect()
}

func (s *site) connect() client { return client{s.t, testserver.Connect(s.t, s.URL("views")).PgConn()} }

func (s *site) write(value string) {
	next := filepath.Join(s.files, ".next")
	if err := os.WriteFile(next, []byte("n\n"+value+"\n"), 0o644); err != nil {
		s.t.Error(err)
	}
	if err := os.Rename(next, filepath.Join(s.files, "t.csv")); err != nil {
		s.t.Error(err)
	}
}

func (s *site) copies() []string {
	names, _ := filepath.Glob(filepath.Join(s.data, "copies", "view_*.duckdb"))
	return names
}

func (s *site) awaitCopies(count int) {
	s.t.Helper()
	harness.Await(s.t, "copies", func() int { return len(s.copies()) }, count, count)
}

func (c client) run(sql string) harness.Result { return harness.Run(c.conn, sql, nil, false) }

func (c client) exec(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		if result := c.run(sql); result.Err != nil {
			c.t.Fatalf("%s: %s", sql, result)
		}
	}
}

func (c client) differs(sql string, rows ...string) error {
	if result := c.run(sql); result.Err != nil || !slices.Equal(result.Lines(), rows) {
		return fmt.Errorf("%s: got %s, want %q", sql, result, rows)
	}
	return nil
}

func (c client) want(sql string, rows ...string) {
	c.t.Helper()
	if err := c.differs(sql, rows...); err != nil {
		c.t.Error(err)
	}
}

func (c client) await(sql string, rows ...string) {
	c.t.Helper()
	harness.Await(c.t, "differences of "+sql, func() int {
		if c.differs(sql, rows...) != nil {
			return 1
		}
		return 0
	}, 0, 0)
}

func (c client) fails(sql, code string) {
	c.t.Helper()
	if result := c.run(sql); result.Code() != code {
		c.t.Errorf("%s: got %s, want %s", sql, result, code)
	}
}

func TestReadersNeverSeeHalfARefresh(t *testing.T) {
	s, c := newSite(t)
	c.exec("CREATE MATERIALIZED VIEW v AS SELECT now() AS at, i FROM generate_series(1, 20000) i")
	var readers, refreshers errgroup.Group
	var done atomic.Bool
	for range 2 {
		reader, refresher := s.connect(), s.connect()
		readers.Go(func() (err error) {
			for err == nil && !done.Load() {
				err = reader.differs("SELECT count(*), count(DISTINCT a.at), bool_and(a.at = b.at) FROM v a JOIN v b USING (i)", "20000|1|t")
			}
			return err
		})
		refreshers.Go(func() (err error) {
			for i := 0; i < 6 && err == nil; i++ {
				err = refresher.differs("REFRESH MATERIALIZED VIEW CONCURRENTLY v")
			}
			return err
		})
	}
	err := refreshers.Wait()
	if done.Store(true); err != nil || readers.Wait() != nil {
		t.Error(err, readers.Wait())
	}
	s.awaitCopies(1)
	c.exec("DROP MATERIALIZED VIEW v")
	s.awaitCopies(0)
}

func TestTransactions(t *testing.T) {
	s, c := newSite(t)
	other, third := s.connect(), s.connect()
	c.exec("CREATE MATERIALIZED VIEW v AS TABLE f.t", "CREATE MATERIALIZED VIEW w AS TABLE f.t")
	other.exec("BEGIN ISOLATION LEVEL REPEATABLE READ", "TABLE v")
	third.exec("BEGIN", "DECLARE c CURSOR FOR TABLE v")
	s.write("2")
	c.exec("BEGIN", "REFRESH MATERIALIZED VIEW v")
	c.want("TABLE v", "2")
	s.connect().want("TABLE v", "1")
	c.exec("COMMIT")
	other.want("TABLE v", "1")
	third.want("FETCH c", "1")
	third.want("TABLE v", "2")

	c.exec("BEGIN", "REFRESH MATERIALIZED VIEW v")
	third.exec("REFRESH MATERIALIZED VIEW w")
	codes := make(chan string)
	for asker, view := range map[client]string{c: "w", third: "v"} {
		go func() {
			code := asker.run("REFRESH MATERIALIZED VIEW " + view).Code()
			asker.run("COMMIT")
			codes <- code
		}()
	}
	if got := <-codes + <-codes; got != "40P01" {
		t.Errorf("two refreshes that wait for each other ended with %q", got)
	}
}

func TestRestarts(t *testing.T) {
	s, c := newSite(t)
	c.exec("CREATE MATERIALIZED VIEW v AS TABLE f.t")
	s.write("2")
	c.exec("BEGIN", "REFRESH MATERIALIZED VIEW v")
	c = s.start()
	c.want("TABLE v", "1")
	c.want("SELECT state, rows, bytes > 0, current_at < now() FROM pgweave.accelerations", "ready|1|t|t")
	if len(s.copies()) != 1 {
		t.Fatalf("the copies are %q", s.copies())
	}

	s.Stop()
	if err := os.WriteFile(s.copies()[0], []byte("damage"), 0o600); err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(t.TempDir(), "init.sql")
	if err := os.WriteFile(script, []byte("CREATE MATERIALIZED VIEW doubled AS SELECT 2 * n FROM v;"), 0o600); err != nil {
		t.Fatal(err)
	}
	c = s.start("--init", script)
	c.want("SELECT * FROM v, doubled", "2|4")
	if !strings.Contains(s.Log(), "damaged") {
		t.Errorf("the log is silent:\n%s", s.LogTail())
	}
}

func TestReplicasFollowARefresh(t *testing.T) {
	shared := testserver.Postgres(t)
	s, c := newSite(t, "--catalog", shared)
	other := (&site{t: t, files: s.files, data: t.TempDir()}).start("--catalog", shared)
	c.exec("CREATE MATERIALIZED VIEW v AS TABLE f.t")
	other.await("TABLE v", "1")
	s.write("2")
	other.exec("REFRESH MATERIALIZED VIEW v")
	c.await("TABLE v", "2")
	s.awaitCopies(1)
}

func TestSchedule(t *testing.T) {
	s, c := newSite(t)
	c.fails("CREATE MATERIALIZED VIEW v WITH (refresh_interval = 'often') AS TABLE f.t", "22023")
	c.exec("CREATE MATERIALIZED VIEW v WITH (refresh_interval = '1 s') AS SELECT 6 / n AS n FROM f.t")
	c.want("SELECT reloptions FROM pg_class WHERE relname = 'v'", "{refresh_interval=00:00:01}")
	s.write("2")
	c.await("TABLE v", "3")
	s.write("0")
	c.await("SELECT state, error LIKE '%22012%' FROM pgweave.accelerations", "ready|t")
	c.want("TABLE v", "3")
	s.write("3")
	c.await("SELECT n, error FROM v, pgweave.accelerations", "2|NULL")
	s.Stop()
	s.write("6")
	c = s.start()
	c.await("TABLE v", "1")
	c.exec("BEGIN", "REFRESH MATERIALIZED VIEW v", "ALTER MATERIALIZED VIEW v RESET (refresh_interval)", "COMMIT")
	s.awaitCopies(1)
	c.want("SELECT reloptions FROM pg_class WHERE relname = 'v'", "NULL")

	s.write("2.5")
	c.exec("CALL pgweave.refresh('f')")
	c.want("SELECT n, pg_typeof(n) FROM v", "1|bigint")
	c.exec("REFRESH MATERIALIZED VIEW v")
	c.want("SELECT n, pg_typeof(n) FROM v", "2.4|double precision")
}

func TestGrantsHold(t *testing.T) {
	_, c := newSite(t)
	c.exec("CREATE ROLE maker", "CREATE ROLE reader", "GRANT CREATE ON SCHEMA public TO maker", "GRANT USAGE ON SCHEMA f TO maker", "SET ROLE maker")
	c.fails("CREATE MATERIALIZED VIEW v AS TABLE f.t", "42501")
	c.exec("RESET ROLE", "GRANT SELECT ON f.t TO maker", "SET ROLE maker", "CREATE MATERIALIZED VIEW v AS TABLE f.t",
		"CREATE MATERIALIZED VIEW who AS SELECT current_user", "SET ROLE reader")
	c.fails("TABLE v", "42501")
	c.want("TABLE pgweave.accelerations")
	c.exec("SET ROLE maker", "GRANT SELECT ON v TO reader", "SET ROLE reader")
	c.want("TABLE v", "1")
	c.fails("REFRESH MATERIALIZED VIEW v", "42501")
	c.fails("DROP MATERIALIZED VIEW v", "42501")
	c.exec("SET ROLE maker", "GRANT MAINTAIN ON v TO reader", "SET ROLE reader", "REFRESH MATERIALIZED VIEW v", "RESET ROLE", "REVOKE SELECT ON f.t FROM maker")
	c.fails("REFRESH MATERIALIZED VIEW v", "42501")
	c.exec("REFRESH MATERIALIZED VIEW who")
	c.want("TABLE who", "maker")
	c.fails("CREATE MATERIALIZED VIEW sets AS SELECT set_config('application_name', 'x', false)", "0A000")
}

func TestDiskLimit(t *testing.T) {
	s, c := newSite(t, "--copy-limit", "8MB")
	c.exec("CREATE MATERIALIZED VIEW v AS SELECT md5(i::text) FROM f.t, generate_series(1, n) i")
	s.write("1000000")
	c.fails("REFRESH MATERIALIZED VIEW v", "53100")
	c.want("SELECT count(*) FROM v", "1")
	s.awaitCopies(1)
}
