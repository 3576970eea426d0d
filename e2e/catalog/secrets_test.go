package catalog_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestNoSecretShows(t *testing.T) {
	t.Parallel()
	address, _ := source(t, "CREATE TABLE t (n int)")
	parsed, _ := url.Parse(address)
	password, _ := parsed.User.Password()
	wrong := strings.Replace(address, password, secret, 1)
	proxy, conn := start(t, "--source", "right="+address, "--source", "wrong="+wrong)
	other := testserver.Connect(t, proxy.URL("any"))
	var shown strings.Builder
	show := func(sql string) {
		result := harness.Run(conn.PgConn(), sql, nil, false)
		fmt.Fprintln(&shown, result.Lines(), result.Message(), rows(t, other, "TABLE pg_stat_activity"))
	}
	for i, written := range []string{
		wrong, "postgres://" + parsed.Host + "/a?password=" + secret, "postgres://" + parsed.Host + "/a?pass%77ord=" + secret,
		"postgres://" + parsed.Host + "/a?sslpassword=" + secret, "postgres://u:" + secret + "%zz@" + parsed.Host,
		"postgres://u:a@" + secret + "@" + parsed.Host, wrong + "&connect_timeout=soon", "host=db.invalid password=" + secret,
	} {
		show(fmt.Sprintf("CREATE SERVER s%d FOREIGN DATA WRAPPER postgres OPTIONS (url '%s')", i, written))
		show(fmt.Sprintf("IMPORT FOREIGN SCHEMA public FROM SERVER s%d INTO public", i))
	}
	show("CREATE USER MAPPING FOR PUBLIC SERVER wrong OPTIONS (user 'postgres', password '" + secret + "')")
	show("ALTER USER MAPPING FOR PUBLIC SERVER wrong OPTIONS (SET password $x$" + secret + "$x$)")
	show("ALTER USER MAPPING FOR PUBLIC SERVER wrong OPTIONS (ADD passwrod E'" + secret + "')")
	show(`TABLE wrong.t`)
	show(`EXPLAIN ANALYZE TABLE "right".t`)
	for _, table := range rows(t, conn, "SELECT oid::regclass FROM pg_class WHERE relname ~ 'foreign|user|option|auth|shadow|role|settings|prepared'") {
		show("TABLE " + table)
	}
	shown.WriteString(proxy.Log())
	if !strings.Contains(shown.String(), "password=********") {
		t.Error("the options of user mappings were not read")
	}
	for line := range strings.Lines(shown.String()) {
		if strings.Contains(line, secret) || strings.Contains(line, password) || strings.Contains(line, proxy.Password) {
			t.Errorf("a password shows in %.1000s", line)
		}
	}
}

func TestPasswordsFromOutsideAreNotStored(t *testing.T) {
	address, _ := source(t, "CREATE TABLE t AS SELECT 7 AS n")
	parsed, _ := url.Parse(address)
	password, _ := parsed.User.Password()
	parsed.User = nil
	t.Setenv("CRM_PASSWORD", password)
	file := writeFile(t, filepath.Join(t.TempDir(), "password"), "stale")
	proxy, conn := start(t)
	exec(t, conn, fmt.Sprintf(`CREATE SERVER crm FOREIGN DATA WRAPPER postgres OPTIONS (url '%s');
		CREATE USER MAPPING FOR PUBLIC SERVER crm OPTIONS (user 'postgres', password_env 'CRM_PASSWORD');
		IMPORT FOREIGN SCHEMA public FROM SERVER crm INTO public`, parsed))
	expect(t, conn, "TABLE t", "7")

	// A user's own mapping comes before PUBLIC's, and its file may change at any time.
	exec(t, conn, "CREATE USER MAPPING FOR CURRENT_USER SERVER crm OPTIONS (user 'postgres', password_file "+harness.Literal(file)+")")
	expectError(t, conn, "TABLE t", "08001", "authentication failed")
	writeFile(t, file, "\ufeff"+password+"\r\n")
	expect(t, conn, "TABLE t", "7")

	stored, err := os.ReadFile(filepath.Join(proxy.DataDir, "catalog.json"))
	if err != nil || strings.Contains(string(stored), password) || strings.Contains(string(stored), proxy.Password) {
		t.Errorf("the catalog holds a password (%v):\n%s", err, stored)
	}
}
