package wire

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	tlsHandshakeRecord = 0x16
	alpnProtocol       = "postgresql"
)

var errCancelRequest = errors.New("the connection only carried a cancel request")

// login takes a connection from its first byte to a started session.
func (s *Server) login(c *Conn, gate *gate) error {
	timeout := time.AfterFunc(s.Limits.LoginTimeout, func() {
		c.Terminate(types.Errorf(pgerrcode.QueryCanceled, "canceling authentication due to timeout"))
	})
	defer timeout.Stop()

	message, err := s.negotiate(c, gate)
	if err != nil {
		return err
	}
	startup, err := c.readStartup(message)
	if err != nil {
		return err
	}
	if !c.encrypted() && !isLoopback(c.RemoteAddr()) {
		return types.Errorf(pgerrcode.InvalidAuthorizationSpecification, "a connection from another host must use TLS").
			WithHint("Connect with sslmode=require.")
	}
	startup.Verifier = s.Handler.Verifier(startup.User)
	if err := gate.authenticate(c, startup.User, startup.Verifier); err != nil {
		return err
	}
	if err := s.admit(c); err != nil {
		return err
	}
	c.send(&pgproto3.AuthenticationOk{})
	session, err := s.Handler.Start(c, startup)
	if err != nil {
		return err
	}
	s.attach(c, session)
	c.send(&pgproto3.BackendKeyData{ProcessID: c.pid, SecretKey: c.cancelKey[:]})
	return nil
}

// negotiate settles encryption, and returns the startup message that follows.
func (s *Server) negotiate(c *Conn, gate *gate) (*pgproto3.StartupMessage, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.socket, first); err != nil {
		return nil, err
	}
	c.use(replayed{c.socket, io.MultiReader(bytes.NewReader(first), c.socket)})
	if first[0] == tlsHandshakeRecord {
		c.use(tls.Server(c.stream, gate.directTLS))
	}
	for {
		message, err := c.messages.ReceiveStartupMessage()
		if err != nil {
			return nil, readError(err)
		}
		switch m := message.(type) {
		case *pgproto3.StartupMessage:
			return m, nil
		case *pgproto3.CancelRequest:
			if !s.Cancel(m.ProcessID, m.SecretKey) && s.Forward != nil {
				s.Forward(m.ProcessID, m.SecretKey)
			}
			return nil, errCancelRequest
		}
		if c.encrypted() {
			return nil, violation("the connection is already encrypted")
		}
		_, wantsTLS := message.(*pgproto3.SSLRequest)
		if wantsTLS {
			c.out = append(c.out, 'S')
		} else {
			c.out = append(c.out, 'N')
		}
		if err := c.flush(); err != nil {
			return nil, err
		}
		if wantsTLS {
			c.use(tls.Server(c.socket, gate.tls))
		}
	}
}

// replayed is a connection whose first bytes have been looked at.
type replayed struct {
	net.Conn
	reader io.Reader
}

func (r replayed) Read(p []byte) (int, error) { return r.reader.Read(p) }

func (c *Conn) encrypted() bool {
	_, ok := c.stream.(*tls.Conn)
	return ok
}

func isLoopback(address net.Addr) bool {
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// readStartup sorts out the parameters, and declines what is newer than version 3.0.
func (c *Conn) readStartup(m *pgproto3.StartupMessage) (Startup, error) {
	user := m.Parameters["user"]
	startup := Startup{User: user, Database: cmp.Or(m.Parameters["database"], user), Parameters: map[string]string{}}
	var extensions []string
	for _, name := range slices.Sorted(maps.Keys(m.Parameters)) {
		if err := types.CheckText(name + m.Parameters[name]); err != nil {
			return startup, err
		}
		if strings.HasPrefix(name, "_pq_.") {
			extensions = append(extensions, name)
		} else if name != "user" && name != "database" {
			startup.Parameters[name] = m.Parameters[name]
		}
	}
	if m.ProtocolVersion != pgproto3.ProtocolVersion30 || extensions != nil {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: extensions})
	}
	if user == "" {
		return startup, types.Errorf(pgerrcode.InvalidAuthorizationSpecification, "no PostgreSQL user name specified in startup packet")
	}
	return startup, nil
}
