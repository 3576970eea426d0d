package wire

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"go.uber.org/goleak"

	"github.com/pgweave/pgweave/fdw/types"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// handler lets in the user "ann", to a session that does next to nothing.
type handler string

func (h handler) Verifier(user string) string { return map[string]string{"ann": string(h)}[user] }

func (handler) Start(c *Conn, _ Startup) (Session, error) {
	return &session{c, make(chan struct{}, 1)}, nil
}

type session struct {
	conn      *Conn
	cancelled chan struct{}
}

func (s *session) Query(sql string) error {
	switch sql {
	case "panic":
		panic("a bug")
	case "copy":
		data, _ := s.conn.StartCopyIn(1, false)
		if _, err := io.Copy(io.Discard, data); err != nil {
			return err
		}
	case "cancelled?":
		if len(s.cancelled) > 0 {
			return types.Errorf("57014", "cancelled")
		}
	}
	s.conn.SendComplete("DONE")
	return nil
}

func (*session) Parse(string, string, []types.OID) error                 { return nil }
func (*session) Bind(Binding) error                                      { return nil }
func (*session) DescribeStatement(string) ([]types.OID, []Column, error) { return nil, nil, nil }
func (*session) DescribePortal(string) ([]Column, error)                 { return []Column{{Name: "a"}}, nil }
func (s *session) Execute(portal string, _ int64) error                  { return types.Unsupported("%s", portal) }
func (*session) CloseStatement(string)                                   {}
func (*session) ClosePortal(string)                                      {}
func (*session) Sync() error                                             { return nil }
func (*session) Abort()                                                  {}
func (*session) Ready() Status                                           { return Idle }
func (s *session) Cancel()                                               { s.cancelled <- struct{}{} }
func (*session) Close()                                                  {}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Server
	t       testing.TB
	dir     string
	address string
	stop    func()
}

func newFixture(t testing.TB, password string) *fixture {
	verifier, err := NewVerifier(password)
	check(t, err)
	f := &fixture{Server: &Server{Handler: handler(verifier), Limits: DefaultLimits}, t: t, dir: t.TempDir()}
	f.Certificate, err = LoadCertificate(f.dir)
	check(t, err)
	return f
}

// serve listens on loopback. With remote set, clients seem to come from another host.
func (f *fixture) serve(remote bool) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(f.t, err)
	if f.address = listener.Addr().String(); remote {
		listener = remoteListener{listener}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := f.Serve(ctx, listener); err != nil {
			f.t.Error(err)
		}
	}()
	f.stop = func() { cancel(); <-done }
	f.t.Cleanup(f.stop)
	return f
}

type remoteListener struct{ net.Listener }

func (l remoteListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return remoteConn{conn}, err
}

type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func (f *fixture) connect(user, password, options string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig("postgres://" + f.address + "/db?" + options)
	check(f.t, err)
	config.User, config.Password = user, password
	conn, err := pgconn.ConnectConfig(f.t.Context(), config)
	if err == nil {
		f.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func (f *fixture) dial() (net.Conn, *pgproto3.Frontend) {
	conn, err := net.Dial("tcp", f.address)
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn, pgproto3.NewFrontend(conn, conn)
}

func code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// lastWords reads to the end of the connection, and gives the code of its error.
func lastWords(frontend *pgproto3.Frontend) (code string) {
	for {
		message, err := frontend.Receive()
		if err != nil {
			return code
		}
		if failure, ok := message.(*pgproto3.ErrorResponse); ok {
			code = failure.Severity + " " + failure.Code
		}
	}
}

func TestLogin(t *testing.T) {
	local, remote := newFixture(t, "secret").serve(false), newFixture(t, "secret").serve(true)
	for _, c := range []struct {
		server                        *fixture
		user, password, options, want string
	}{
		{local, "ann", "secret", "sslmode=disable&require_auth=scram-sha-256", ""},
		{local, "ann", "secret", "sslmode=require&channel_binding=require", ""},
		{local, "ann", "secret", "sslmode=require&channel_binding=disable", ""},
		{local, "ann", "secret", "sslmode=require&sslnegotiation=direct", ""},
		{local, "ann", "secret", "sslmode=verify-full&sslrootcert=" + filepath.Join(local.dir, "server.crt"), ""},
		{local, "ann", "secret", "sslmode=disable&max_protocol_version=3.2", ""},
		{local, "ann", "wrong", "sslmode=disable", "28P01"},
		{local, "ann", "", "sslmode=require", "28P01"},
		{local, "bob", "secret", "sslmode=require", "28P01"},
		{local, "", "secret", "sslmode=disable", "28000"},
		{remote, "ann", "secret", "sslmode=disable", "28000"},
		{remote, "ann", "secret", "sslmode=require", ""},
	} {
		conn, err := c.server.connect(c.user, c.password, c.options)
		if err == nil {
			err = conn.Ping(t.Context())
		}
		if got := code(err); got != c.want {
			t.Errorf("%s:%s with %s: got %q, want %q", c.user, c.password, c.options, got, c.want)
		}
	}
}

func TestPasswordsBeyondASCII(t *testing.T) {
	for _, password := range []string{"pässwörd 密码", "a,b=c", "bell\a"} {
		if _, err := newFixture(t, password).serve(false).connect("ann", password, "sslmode=disable"); err != nil {
			t.Errorf("%q: %v", password, err)
		}
	}
}

func TestBadStartsEndOnlyTheirConnection(t *testing.T) {
	f := newFixture(t, "secret").serve(false)
	const start = "\x00\x00\x00\x12\x00\x03\x00\x00user\x00ann\x00\x00"
	for input, want := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":                         "FATAL 08P01",
		"\x00\x00\x00\x08\x00\x02\x00\x00":               "FATAL 08P01",
		"\x00\x00\x00\x00":                               "FATAL 08P01",
		start + "Q\x00\x00\x00\x05\x00":                  "FATAL 08P01",
		start + "p\x7f\x00\x00\x00":                      "FATAL 54000",
		start + "p\x00\x00\x00\x0aX\x00\x00\x00\x00\x00": "FATAL 08P01",
	} {
		conn, frontend := f.dial()
		_, err := io.WriteString(conn, input)
		check(t, err)
		if got := lastWords(frontend); got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
	_, err := f.connect("ann", "secret", "")
	check(t, err)
}

func TestSilentClientTimesOut(t *testing.T) {
	f := newFixture(t, "secret")
	f.Limits.LoginTimeout = 20 * time.Millisecond
	if _, frontend := f.serve(false).dial(); lastWords(frontend) != "FATAL 57014" {
		t.Error("the connection did not end with 57014")
	}
}

func TestConnectionLimit(t *testing.T) {
	f := newFixture(t, "secret").serve(false)
	_, err := f.connect("ann", "secret", "sslmode=disable")
	check(t, err)
	for range DefaultLimits.Connections - 1 {
		check(t, f.admit(newConn(script(nil))))
	}
	if _, err := f.connect("ann", "secret", "sslmode=disable"); code(err) != "53300" {
		t.Errorf("got %v", err)
	}
}

func TestCancelNeedsTheKey(t *testing.T) {
	f := newFixture(t, "secret").serve(false)
	conn, err := f.connect("ann", "secret", "sslmode=disable")
	check(t, err)
	wrong := []byte{^conn.SecretKey()[0], 0, 0, 0}
	for _, c := range []struct {
		key  []byte
		want string
	}{{wrong, ""}, {conn.SecretKey(), "57014"}} {
		_, frontend := f.dial()
		frontend.Send(&pgproto3.CancelRequest{ProcessID: conn.PID(), SecretKey: c.key})
		check(t, frontend.Flush())
		lastWords(frontend)
		if got := code(conn.Exec(t.Context(), "cancelled?").Close()); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestPanicFailsOneStatement(t *testing.T) {
	conn, err := newFixture(t, "secret").serve(false).connect("ann", "secret", "")
	check(t, err)
	if err := conn.Exec(t.Context(), "panic").Close(); code(err) != "XX000" {
		t.Errorf("got %v", err)
	}
	check(t, conn.Ping(t.Context()))
}

func TestShutdownTellsClients(t *testing.T) {
	f := newFixture(t, "secret").serve(false)
	conn, err := f.connect("ann", "secret", "")
	check(t, err)
	f.stop()
	if got := lastWords(conn.Frontend()); got != "FATAL 57P01" {
		t.Errorf("got %q", got)
	}
}

func TestCertificateIsKept(t *testing.T) {
	f := newFixture(t, "")
	again, err := LoadCertificate(f.dir)
	check(t, err)
	key := filepath.Join(f.dir, "server.key")
	info, err := os.Stat(key)
	check(t, err)
	if !again.Leaf.Equal(f.Certificate.Leaf) || info.Mode().Perm() != 0o600 {
		t.Errorf("the certificate changed, or its key has mode %v", info.Mode())
	}
	check(t, os.Remove(key))
	if _, err := LoadCertificate(f.dir); err == nil || !strings.Contains(err.Error(), "server.key") {
		t.Errorf("a certificate without its key: got %v", err)
	}
}
