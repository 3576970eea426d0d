package server_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func psql(t *testing.T, url, input string) string {
	t.Helper()
	cmd := exec.Command(must(testserver.Program("postgres17", "psql"))(t), "--no-psqlrc", "--no-align", "--set=ON_ERROR_STOP=1", url)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", input, err, out)
	}
	return string(out)
}

func TestPsqlJoinsMongoDBWithPostgreSQL(t *testing.T) {
	t.Parallel()
	shop, crm := testserver.MongoDB(t), testserver.Postgres(t)
	must(testserver.ConnectMongo(t, shop).Collection("orders").InsertMany(t.Context(), []map[string]any{
		{"customer": 1, "total": 10, "ship": map[string]any{"zip": "1010"}},
		{"customer": 1, "total": 5, "ship": map[string]any{"zip": "1010"}},
		{"customer": 2, "total": 7},
	}))(t)
	psql(t, crm, "CREATE TABLE customers (id int PRIMARY KEY, name text); INSERT INTO customers VALUES (1, 'Café'), (2, 'Kiosk'), (3, 'Hotel')")
	proxy := harness.Start(t, "--source", "shop="+shop, "--source", "crm="+crm)

	const join = `SELECT name, "ship.zip", sum(total) FROM shop.orders JOIN crm.customers ON id = customer GROUP BY 1, 2 ORDER BY 1;`
	const want = "name|ship.zip|sum\nCafé|1010|15\nKiosk||7\n(2 rows)\n"
	for _, options := range []string{
		"sslmode=disable", "sslmode=require&channel_binding=require", "sslmode=require&sslnegotiation=direct",
		"sslmode=verify-full&sslrootcert=" + filepath.Join(proxy.DataDir, "server.crt"),
	} {
		if got := psql(t, strings.Replace(proxy.URL("any"), "sslmode=disable", options, 1), join); got != want {
			t.Errorf("%s:\n%s", options, got)
		}
	}
	if got := psql(t, proxy.URL("any"), "\\set FETCH_COUNT 1\n"+join); got != want {
		t.Errorf("in chunks:\n%s", got)
	}
}

// command is the binary with no variable but those given, and a home folder of its own.
func command(t *testing.T, home string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(harness.Binary())(t), args...)
	cmd.Env = append([]string{"HOME=" + home, "TMPDIR=" + home, "PGWEAVE_LISTEN=127.0.0.1:0", "PGWEAVE_HTTP=127.0.0.1:0"}, env...)
	return cmd
}

func launch(t *testing.T, cmd *exec.Cmd) (process *testserver.Process, address string) {
	t.Helper()
	process = must(testserver.Start(cmd, syscall.SIGKILL))(t)
	t.Cleanup(process.Stop)
	check(t, process.Await(func(context.Context) error {
		if address = find(`listen=(\S+) `, process.Log()); address == "" {
			return errors.New("not ready")
		}
		return nil
	}))
	return process, address
}

func find(pattern, text string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1]
}

func TestDemo(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	process, _ := launch(t, command(t, home, nil, "--demo"))
	url, join := find(`psql '(\S+)'`, process.Log()), find(`(?s)(SELECT .*?;)`, process.Log())
	got := psql(t, url, join)
	if !strings.HasSuffix(got, "(5 rows)\n") || psql(t, url, "\\set QUIET\nSET pgweave.pushdown = off;"+join) != got {
		t.Errorf("%s\n%s", join, got)
	}
	const totals = `SELECT count(*) FROM shop.orders o
		WHERE total = (SELECT sum("items.price" * "items.quantity") FROM shop.orders_items i WHERE i._id = o._id)`
	if got := psql(t, url, totals); got != "count\n2000\n(1 row)\n" {
		t.Errorf("orders whose items add up: %s", got)
	}
	if got := psql(t, url, "SELECT count(*), count(DISTINCT page) FROM web.views"); got != "count|count\n10000|6\n(1 row)\n" {
		t.Errorf("the page views: %s", got)
	}
	process.StopWith(syscall.SIGINT)
	if left := must(os.ReadDir(home))(t); len(left) > 0 {
		t.Errorf("the demo left %s behind", left[0].Name())
	}
}

func TestFirstStartMakesAPasswordThatLasts(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	login := func(password, address string) *dialogue {
		return dial(t, fmt.Sprintf("postgres://pgweave:%s@%s/db", password, address))
	}
	first, address := launch(t, command(t, home, nil))
	password := find(`user pgweave is (\S+)`, first.Log())
	d := login(password, address)
	d.expect("CREATE VIEW", "CREATE VIEW v AS SELECT 7")
	first.StopWith(syscall.SIGTERM)
	if got := d.answer(1); got != "FATAL 57P01" {
		t.Errorf("at shutdown: %s", got)
	}

	second, address := launch(t, command(t, home, nil))
	login(password, address).expect("(7)", "TABLE v")
	second.Stop()

	third, address := launch(t, command(t, home, []string{"PGWEAVE_PASSWORD=chosen"}))
	login("chosen", address).expect("(7)", "TABLE v")
	if _, err := pgconn.Connect(t.Context(), fmt.Sprintf("postgres://pgweave:%s@%s/db", password, address)); err == nil {
		t.Error("the old password still works")
	}
	if log := second.Log() + third.Log(); strings.Contains(log, password) || strings.Contains(log, "chosen") {
		t.Errorf("a password is in the log:\n%s", log)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	running := harness.Start(t)
	for want, args := range map[string][]string{
		"nonsense":               {"--nonsense"},
		"argument 1":             {"shop=mongodb://ann:hunter2@127.0.0.1/shop"},
		"NAME=URL":               {"--source", "mongodb://ann:hunter2@127.0.0.1/shop"},
		`scheme "oracle"`:        {"--source", "erp=oracle://ann:hunter2@127.0.0.1/erp"},
		"--source crm: the URL":  {"--source", "crm=postgres://ann:hunter2@127.0.0.1:port/crm"},
		"--memory-limit \"1MB\"": {"--memory-limit", "1MB"},
		"--listen":               {"--listen", running.Address},
		"--http":                 {"--http", running.HTTP},
		"another pgweave":        {"--data-dir", running.DataDir},
		"missing.sql":            {"--init", "missing.sql"},
	} {
		out, err := command(t, t.TempDir(), nil, args...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "hunter2") {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
	}
}

func TestStartupParameters(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, parameters := range []string{
		"TimeZone=Europe/Berlin&DateStyle=ISO&client_encoding=utf8&ssl_renegotiation_limit=0&application_name=tool",
		"search_path=a%20b", "options=-c%20search_path%3Da,%5C%20b%20--extra-float-digits%3D2%20-cTimeZone%3DGMT-3",
		"nonsense=1", "TimeZone=Mars", "options=nonsense", "server_version=1",
	} {
		var answers []string
		for _, url := range []string{w.OracleURL, w.URL} {
			url += "&" + parameters
			conn, err := pgconn.Connect(t.Context(), url)
			if err != nil {
				answers = append(answers, harness.Result{Err: err}.Code())
				continue
			}
			check(t, conn.Close(t.Context()))
			answers = append(answers, conn.ParameterStatus("TimeZone")+dial(t, url).say(
				"SET TimeZone = UTC; RESET ALL; SHOW TimeZone; SHOW DateStyle; SHOW search_path; SHOW extra_float_digits; SHOW application_name"))
		}
		if answers[0] != answers[1] {
			t.Errorf("%s\n got: %s\nwant: %s", parameters, answers[1], answers[0])
		}
	}
}

func TestSpillFilesOfAKilledServerAreRemoved(t *testing.T) {
	t.Parallel()
	killed := harness.Start(t, "--memory-limit", "128MiB")
	dial(t, killed.URL("db")).expect("(1500000|", `BEGIN;
		DECLARE c CURSOR FOR SELECT n, repeat('x', 100) || n FROM generate_series(1, 1500000) n ORDER BY n DESC; FETCH c`)
	killed.Stop()
	spilled := func() int { return len(must(os.ReadDir(filepath.Join(killed.DataDir, "spill")))(t)) }
	if spilled() == 0 {
		t.Fatal("nothing was spilled")
	}
	if harness.Start(t, "--data-dir", killed.DataDir); spilled() > 0 {
		t.Errorf("%d files are left", spilled())
	}
}
