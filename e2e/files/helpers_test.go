// Package files tests the files adapter through the built server.
package files

import (
	"database/sql"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// site is a pgweave whose schema f is a writable folder.
type site struct {
	t       *testing.T
	dir     string
	proxy   *harness.Proxy
	conn    *pgx.Conn
	notices []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	dir := t.TempDir()
	s := siteAt(t, "file://"+dir)
	s.dir = dir
	return s
}

func siteAt(t *testing.T, address string) *site {
	s := &site{t: t, proxy: harness.Start(t, "--source", "f="+address)}
	s.conn = s.connect()
	s.exec("ALTER SERVER f OPTIONS (ADD writable 'true')")
	return s
}

func (s *site) connect() *pgx.Conn {
	config, err := pgx.ParseConfig(s.proxy.URL("files") + "&TimeZone=UTC&search_path=f")
	s.must(err)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { s.notices = append(s.notices, n.Message+" "+n.Detail) }
	conn, err := pgx.ConnectConfig(s.t.Context(), config)
	s.must(err)
	return conn
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) put(name, content string) {
	s.t.Helper()
	name = filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(name), 0o755))
	s.must(os.WriteFile(name, []byte(content), 0o644))
}

func (s *site) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	s.must(err)
	return string(content)
}

// files lists every file in the folder, hidden or not.
func (s *site) files() (names []string) {
	s.must(fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (s *site) run(sql string) harness.Result { return harness.Run(s.conn.PgConn(), sql, nil, false) }

func (s *site) exec(statements ...string) {
	s.t.Helper()
	for _, sql := range statements {
		if result := s.run(sql); result.Err != nil {
			s.t.Fatalf("%s: %s", sql, result.Message())
		}
	}
}

func (s *site) want(sql string, rows ...string) {
	s.t.Helper()
	if result := s.run(sql); result.Err != nil || !slices.Equal(result.Lines(), rows) {
		s.t.Errorf("%s\n got %s\nwant %q", sql, result, rows)
	}
}

func (s *site) wantHeader(sql, header string) {
	s.t.Helper()
	if result := s.run(sql); result.Header() != header {
		s.t.Errorf("%s\n got %s %v\nwant %s", sql, result.Header(), result.Err, header)
	}
}

func (s *site) fails(sql, code string, parts ...string) {
	s.t.Helper()
	result := s.run(sql)
	if result.Code() != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(result.Message(), part) }) {
		s.t.Errorf("%s\n got %s %s\nwant %s with %q", sql, result, result.Message(), code, parts)
	}
}

func (s *site) explains(sql, part string) {
	s.t.Helper()
	if plan := strings.Join(s.run("EXPLAIN ANALYZE "+sql).Lines(), "\n"); !strings.Contains(plan, part) {
		s.t.Errorf("the plan of %s lacks %q:\n%s", sql, part, plan)
	}
}

func (s *site) noticed(part string) {
	s.t.Helper()
	if !strings.Contains(strings.Join(s.notices, "\n"), part) {
		s.t.Errorf("the notices %q lack %q", s.notices, part)
	}
	s.notices = nil
}

// duck runs SQL in DuckDB, as another program that reads and writes files. $dir stands for the folder.
func (s *site) duck(query string) (answer string) {
	s.t.Helper()
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	s.must(err)
	defer db.Close()
	s.must(db.QueryRowContext(s.t.Context(), "SET TimeZone = 'UTC';"+strings.ReplaceAll(query, "$dir", s.dir)).Scan(&answer))
	return answer
}

func (s *site) another() *pgconn.PgConn {
	return testserver.Connect(s.t, s.proxy.URL("files")).PgConn()
}
