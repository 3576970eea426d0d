package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
)

var (
	sharedMySQL   = sync.OnceValues(func() (url.URL, error) { return StartMySQL() })
	sharedMariaDB = sync.OnceValues(startMariaDB)
)

// MySQL gives the URL of an empty database on MySQL 8, with root's credentials. Its
// default collation ignores case and accents.
func MySQL(t testing.TB) string { return newMySQLDatabase(t, sharedMySQL) }

// MariaDB is like MySQL. Its default collation also ignores trailing spaces.
func MariaDB(t testing.TB) string { return newMySQLDatabase(t, sharedMariaDB) }

// ConnectMySQL opens one connection, in UTC, that takes several statements at once
// and is closed with the test.
func ConnectMySQL(t testing.TB, address string) *sql.DB {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	db, err := OpenMySQL(*u)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// OpenMySQL is ConnectMySQL outside a test.
func OpenMySQL(u url.URL) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", u.Host, strings.TrimPrefix(u.Path, "/")
	config.User, config.MultiStatements, config.InterpolateParams = u.User.Username(), true, true
	config.Passwd, _ = u.User.Password()
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(1)
	return db, nil
}

func execMySQL(ctx context.Context, u url.URL, statement string) error {
	db, err := OpenMySQL(u)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}

func newMySQLDatabase(t testing.TB, server func() (url.URL, error)) string {
	t.Helper()
	u, err := server()
	if err != nil {
		t.Fatal(err)
	}
	name := newDatabaseName()
	if err := execMySQL(t.Context(), u, "CREATE DATABASE "+name+" CHARACTER SET utf8mb4"); err != nil {
		t.Fatal(err)
	}
	u.Path = "/" + name
	return u.String()
}

// StartMySQL starts a MySQL 8 of the caller's own, and gives its URL, without a database.
func StartMySQL(options ...string) (url.URL, error) {
	mysqld, err := Program("mysql8", "mysqld")
	if err != nil {
		return url.URL{}, err
	}
	return startMySQLFamily([]string{mysqld, "--no-defaults", "--initialize-insecure"}, mysqld,
		append([]string{"--mysqlx=OFF", "--skip-log-bin", "--innodb-redo-log-capacity=8M"}, options...)...)
}

func startMariaDB() (url.URL, error) {
	mariadbd, err := exec.LookPath("mariadbd")
	if err != nil {
		mariadbd, err = exec.LookPath("/usr/sbin/mariadbd")
	}
	if err != nil {
		return url.URL{}, fmt.Errorf("MariaDB is not installed (on Debian, mariadb-server-core and mariadb-client-core): %w", err)
	}
	return startMySQLFamily([]string{"mariadb-install-db", "--no-defaults", "--auth-root-authentication-method=normal", "--skip-test-db", "--force"},
		mariadbd, "--innodb-log-file-size=8M")
}

func startMySQLFamily(install []string, server string, options ...string) (url.URL, error) {
	dir, err := TempDir("mysql")
	if err != nil {
		return url.URL{}, err
	}
	port, err := FreePort()
	if err != nil {
		return url.URL{}, err
	}
	options = append(options, "--datadir="+filepath.Join(dir, "data"), "--innodb-flush-log-at-trx-commit=0",
		"--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--performance-schema=OFF")
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	if out, err := exec.Command(install[0], append(install[1:], options...)...).CombinedOutput(); err != nil {
		return url.URL{}, fmt.Errorf("%s: %w\n%s", install[0], err, out)
	}
	u := url.URL{Scheme: "mysql", User: url.UserPassword("root", rand.Text()), Host: fmt.Sprintf("127.0.0.1:%d", port)}
	password, _ := u.User.Password()
	setup := filepath.Join(dir, "setup.sql")
	const script = "DROP USER IF EXISTS root@'127.0.0.1', root@'::1';\nALTER USER root@localhost IDENTIFIED BY '%s';\n"
	if err := os.WriteFile(setup, fmt.Appendf(nil, script, password), 0o600); err != nil {
		return u, err
	}
	// A zone other than UTC shows whether the adapter pins its own.
	p, err := Start(exec.Command(server, append([]string{
		"--no-defaults", "--bind-address=127.0.0.1", fmt.Sprint("--port=", port), "--socket=" + filepath.Join(dir, "socket"),
		"--init-file=" + setup, "--default-time-zone=+05:30",
	}, options...)...), syscall.SIGKILL)
	if err != nil {
		return u, err
	}
	return u, p.Await(func(ctx context.Context) error { return execMySQL(ctx, u, "SELECT 1") })
}
