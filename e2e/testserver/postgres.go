package testserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgresServer is a PostgreSQL 17 in the locale C.UTF-8 and the zone UTC.
type PostgresServer struct {
	*Process
	Port     int
	Password string // of the superuser, postgres
}

var sharedPostgres = sync.OnceValues(func() (*PostgresServer, error) { return StartPostgres() })

var databases atomic.Int64

func newDatabaseName() string { return fmt.Sprintf("test%d", databases.Add(1)) }

// Postgres gives the URL of an empty database, with a superuser's credentials. The
// tests of one binary share the server.
func Postgres(t testing.TB) string {
	t.Helper()
	server, err := sharedPostgres()
	if err != nil {
		t.Fatal(err)
	}
	name := newDatabaseName()
	if err := server.Exec("postgres", "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return server.URL(name)
}

// Connect opens a connection that is closed with the test.
func Connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// URL is the address of a database, with the superuser's credentials.
func (s *PostgresServer) URL(database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword("postgres", s.Password),
		Host: fmt.Sprintf("127.0.0.1:%d", s.Port), Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Exec runs statements in a database.
func (s *PostgresServer) Exec(database, sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL(database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// StartPostgres starts a server of the caller's own, with settings such as "work_mem=64MB".
func StartPostgres(settings ...string) (*PostgresServer, error) {
	home, err := newPostgresHome()
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{Password: rand.Text()}
	passwordFile := filepath.Join(home.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.Password), 0o644); err != nil {
		return nil, err
	}
	initdb := home.command("initdb", "--username=postgres", "--pwfile="+passwordFile, "--auth=scram-sha-256",
		"--locale=C.UTF-8", "--encoding=UTF8", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	if s.Port, err = FreePort(); err != nil {
		return nil, err
	}
	args := []string{"-p", strconv.Itoa(s.Port)}
	for _, setting := range append([]string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "TimeZone=UTC", "max_connections=400",
		"fsync=off", "synchronous_commit=off", "full_page_writes=off", "log_min_messages=fatal", "log_min_error_statement=panic",
	}, settings...) {
		args = append(args, "-c", setting)
	}
	if s.Process, err = Start(home.command("postgres", args...), syscall.SIGQUIT); err != nil {
		return nil, err
	}
	return s, s.Await(s.answers)
}

func (s *PostgresServer) answers(context.Context) error { return s.Exec("postgres", "SELECT") }

// Restart ends the server without a shutdown, and starts it on the same data and port.
func (s *PostgresServer) Restart() error {
	process, err := s.again()
	if err != nil {
		return err
	}
	s.Process = process
	return s.Await(s.answers)
}

// postgresHome is a server's folder, with the programs and the user that run it.
type postgresHome struct {
	dir, bin string
	user     *syscall.Credential // nil for the current one
}

func (h *postgresHome) data() string { return filepath.Join(h.dir, "data") }

func (h *postgresHome) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(h.bin, name), args...)
	cmd.Dir, cmd.Env = h.data(), []string{"PGDATA=" + h.data(), "TZ=UTC", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.user}
	return cmd
}

func newPostgresHome() (*postgresHome, error) {
	postgres, err := Program("postgres17", "postgres")
	if err != nil {
		return nil, err
	}
	h := &postgresHome{bin: filepath.Dir(postgres)}
	if h.dir, err = TempDir("postgres"); err != nil {
		return nil, err
	}
	if err := os.Mkdir(h.data(), 0o700); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		return h, h.handToNobody()
	}
	return h, nil
}
