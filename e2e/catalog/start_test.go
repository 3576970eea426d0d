package catalog_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pgweave/pgweave/e2e/harness"
)

// gate stands between pgweave and a server. While it is shut, it hangs up on every connection.
type gate struct {
	open atomic.Bool
	url  string
}

func newGate(t *testing.T, address string) *gate {
	t.Helper()
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	g := &gate{url: strings.Replace(address, target.Host, listener.Addr().String(), 1)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.pass(client, target.Host)
		}
	}()
	return g
}

func (g *gate) pass(client net.Conn, host string) {
	defer client.Close()
	if !g.open.Load() {
		return
	}
	server, err := net.Dial("tcp", host)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func TestASourceThatIsDownAppearsWhenItIsBack(t *testing.T) {
	t.Parallel()
	address, _ := source(t, "CREATE TABLE t AS SELECT 7 AS n")
	g := newGate(t, address)
	script := initFile(t, `CREATE SCHEMA copy; IMPORT FOREIGN SCHEMA public FROM SERVER down INTO copy;
		CREATE VIEW waits AS SELECT n FROM down.t JOIN copy.t USING (n); CREATE VIEW ready AS TABLE up.t`)
	proxy, conn := start(t, "--source", "down="+g.url, "--source", "up="+address, "--init", script)
	expect(t, conn, "TABLE ready", "7")
	expectError(t, conn, "TABLE down.t", "08001", `"down"`)
	if log := proxy.Log(); !strings.Contains(log, "server=down") {
		t.Errorf("the log does not name the source:\n%s", log)
	}

	g.open.Store(true)
	eventually(t, conn, tablesOf("down"), "t: n int4")
	eventually(t, conn, tablesOf("public"), "ready: n int4", "waits: n int4")
	expect(t, conn, "TABLE waits", "7")

	// The next start knows the tables without their source.
	proxy.Stop()
	g.open.Store(false)
	_, conn = start(t, "--data-dir", proxy.DataDir, "--source", "down="+g.url, "--init", script)
	expect(t, conn, tablesOf("down"), "t: n int4")
	expectError(t, conn, "TABLE down.t", "08001", `"down"`)
	g.open.Store(true)
	expect(t, conn, "TABLE down.t", "7")
}

const wholeCatalog = `
	SELECT concat_ws(' ', c.oid, c.oid::regclass, attnum, attname, atttypid, obj_description(c.oid), pg_get_viewdef(c.oid))
	FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE c.oid >= 16384
	UNION ALL SELECT concat_ws(' ', oid, srvname, srvoptions) FROM pg_foreign_server
	UNION ALL SELECT concat_ws(' ', umid, umoptions) FROM pg_user_mappings
	UNION ALL SELECT concat_ws(' ', oid, nspname) FROM pg_namespace ORDER BY 1`

func TestStartingTwiceChangesNothing(t *testing.T) {
	t.Parallel()
	address, _ := source(t, "CREATE TABLE t AS SELECT 7 AS n; CREATE TABLE u (n int); CREATE TABLE unwanted (n int)")
	script := fmt.Sprintf(`
		DROP SERVER IF EXISTS s CASCADE;
		CREATE SERVER s FOREIGN DATA WRAPPER postgres OPTIONS (url '%s');
		ALTER SERVER s OPTIONS (ADD max_connections '5');
		CREATE USER MAPPING FOR PUBLIC SERVER s;
		CREATE SCHEMA s;
		IMPORT FOREIGN SCHEMA public FROM SERVER s INTO s;
		DROP FOREIGN TABLE s.unwanted;
		ALTER TABLE s.u RENAME TO renamed;
		ALTER TABLE s.renamed RENAME n TO m;
		SET search_path = s;
		CREATE FOREIGN TABLE declared (n int) SERVER s OPTIONS (table 't');
		ALTER TABLE declared ADD extra text;
		CREATE VIEW v AS SELECT n + 1 AS n FROM t;
		COMMENT ON VIEW v IS 'one more';
		CREATE VIEW scratch AS SELECT 1; DROP VIEW scratch;
		CALL pgweave.refresh('s');`, address)
	path, dir := initFile(t, script), t.TempDir()
	flags := []string{"--data-dir", dir, "--source", "crm=" + address, "--init", path}
	proxy, conn := start(t, flags...)
	first := rows(t, conn, wholeCatalog)
	expect(t, conn, tablesOf("s"), "declared: n int4, extra text", "renamed: m int4", "t: n int4", "v: n int4")

	proxy.Stop()
	proxy, conn = start(t, flags...)
	expect(t, conn, wholeCatalog, first...)

	// An edited statement takes effect, and what was dropped by hand is made again.
	exec(t, conn, "DROP FOREIGN TABLE s.declared")
	writeFile(t, path, strings.NewReplacer("n + 1", "n + 2.5", "'5'", "'6'").Replace(script))
	proxy.Stop()
	_, conn = start(t, flags...)
	expect(t, conn, tablesOf("s"), "declared: n int4, extra text", "renamed: m int4", "t: n int4", "v: n numeric")
	expect(t, conn, "SELECT n, obj_description('s.v'::regclass) FROM s.v", "9.5|one more")
	expect(t, conn, "SELECT srvoptions[1] FROM pg_foreign_server WHERE srvname = 's'", "max_connections=6")
}

func TestInitGoesOnAfterAMistakeIsMended(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	flags := func(database, view string) []string {
		return []string{"--data-dir", dir, "--init", initFile(t, fmt.Sprintf(`
			CREATE SERVER s FOREIGN DATA WRAPPER postgres OPTIONS (url 'postgres://db.invalid/%s');
			CREATE VIEW v AS %s; ALTER SERVER s OPTIONS (ADD max_connections '5')`, database, view))}
	}
	harness.Start(t, flags("a", "SELECT 1")...).Stop()
	if proxy, err := harness.Launch(flags("b", "TABLE nothing")...); err == nil {
		proxy.Stop()
		t.Fatal("it started")
	}
	_, conn := start(t, flags("b", "SELECT 2")...)
	expect(t, conn, "SELECT srvoptions, v.* FROM pg_foreign_server, v", "{max_connections=5,url=postgres://db.invalid/b}|2")
}

func TestASourceFollowsItsNewURL(t *testing.T) {
	t.Parallel()
	before, _ := source(t, "CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE old (n int)")
	after, _ := source(t, "CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 2 AS n; CREATE TABLE other.new (n int)")
	proxy, conn := start(t, "--source", "crm="+before)
	exec(t, conn, "CREATE VIEW v AS TABLE crm.t")
	proxy.Stop()
	_, conn = start(t, "--data-dir", proxy.DataDir, "--source", "crm="+after+"&schema=other")
	eventually(t, conn, tablesOf("crm"), "new: n int4", "t: n int4")
	expect(t, conn, "TABLE v", "2")
}

func TestInitReadsFilesAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "-- Views.\nCREATE VIEW v AS\n\tSELECT 'zoë\nline' AS name; -- the only one\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":           utf16,
		"no semicolon":     strings.Replace(clean, ";", "", 1),
		"empty statements": ";\n\n" + clean + ";;",
		"a transaction":    "BEGIN;\n" + clean + "COMMIT;\n",
	} {
		t.Run(name, func(t *testing.T) {
			_, conn := start(t, "--init", initFile(t, text))
			expect(t, conn, "TABLE v", "zoë\nline")
		})
	}
}

const secret = "hunter2"

func TestAWrongFlagIsNamed(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{
		"NAME=URL":                             {"--source", "postgres://u:" + secret + "@db.invalid/a?x=1"},
		`scheme "oracle"`:                      {"--source", "a=oracle://u:" + secret + "@db.invalid/a"},
		"must begin with a scheme":             {"--source", "a=u:" + secret + "@db.invalid/a"},
		"percent-encoded":                      {"--source", "a=postgres://u:" + secret + "/x@db.invalid/a"},
		"host or port":                         {"--source", "a=postgres://u:" + secret + "/a"},
		"--source a is given twice":            {"--source", "a=postgres://db.invalid/a", "--source", "a=postgres://db.invalid/b"},
		"reserved":                             {"--source", "pg_catalog=postgres://db.invalid/a"},
		"missing.sql":                          {"--init", filepath.Join(t.TempDir(), "missing.sql")},
		"no-break space":                       {"--init", initFile(t, "CREATE\u00a0SCHEMA a")},
		"not UTF-8":                            {"--init", initFile(t, "CREATE SCHEMA zo\xeb")},
		"line 3, column 59: syntax":            {"--init", initFile(t, "CREATE SCHEMA é;\n\nCREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (password = '"+secret+"')")},
		"column 59: unterminated":              {"--init", initFile(t, "CREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (password '"+secret+")")},
		`line 4, column 7: relation "nothing"`: {"--init", initFile(t, "CREATE SCHEMA a;\n-- é\nCREATE VIEW v AS\nTABLE nothing")},
		`line 2: server "s" does not`:          {"--init", initFile(t, "\nCREATE USER MAPPING FOR PUBLIC SERVER s OPTIONS (password '"+secret+"')")},
		"line 1: a statement other than":       {"--init", initFile(t, "SELECT 1")},
	} {
		proxy, err := harness.Launch(flags...)
		if err == nil {
			proxy.Stop()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(proxy.Log(), secret) {
			t.Errorf("%q\n got %v\nwant %q, without the password", flags, err, want)
		}
	}
}

func TestASourceThatNeverAnswersHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	address, _ := source(t, "CREATE TABLE t AS SELECT 7 AS n")
	flags := []string{"--source", "up=" + address}
	// With these limits, a wait for MongoDB ends only if it is cancelled.
	schemes := map[string]string{"postgres": "", "mysql": "", "mongodb": "?serverSelectionTimeoutMS=3600000&connectTimeoutMS=3600000"}
	for scheme, limits := range schemes {
		flags = append(flags, "--source", scheme+"="+scheme+"://user:"+secret+"@"+silent.Addr().String()+"/a"+limits)
	}
	_, conn := start(t, flags...)
	expect(t, conn, "TABLE up.t", "7")
	exec(t, conn, "CREATE VIEW v AS TABLE up.t; SET statement_timeout = 200")
	for schema := range schemes {
		expectError(t, conn, "TABLE "+schema+".t", "57014", "timeout")
	}
}
