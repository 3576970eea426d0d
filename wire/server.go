package wire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// The limits on clients.
const (
	MaxConnections  = 1000
	MaxMessageBytes = 64 << 20

	maxLoginMessageBytes = 10_000
	defaultLoginTimeout  = time.Minute
	probeInterval        = 100 * time.Millisecond
	acceptRetryDelay     = 50 * time.Millisecond
)

// ErrTerminated is the reason given to a client whose connection an administrator ends.
var ErrTerminated = types.Errorf(pgerrcode.AdminShutdown, "terminating connection due to administrator command")

// Server accepts clients for a Handler.
type Server struct {
	Handler      Handler
	Certificate  tls.Certificate
	LoginTimeout time.Duration // a minute if zero

	mu       sync.Mutex
	admitted map[uint32]*Conn
	lastPID  uint32
}

// Serve runs until ctx is done. Then it ends every connection, and waits for them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	gate, err := newGate(s.Certificate)
	if err != nil {
		return err
	}
	s.admitted = map[uint32]*Conn{}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	running.Go(func() { s.probeClients(ctx) })

	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { s.serve(ctx, gate, socket) })
		case errors.Is(err, net.ErrClosed):
			return nil
		default:
			// Most likely the process is out of descriptors, until some client leaves.
			slog.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryDelay)
		}
	}
}

func (s *Server) serve(ctx context.Context, gate *gate, socket net.Conn) {
	c := newConn(socket)
	defer c.close()
	defer context.AfterFunc(ctx, func() { c.Terminate(ErrTerminated) })()

	err := guard(func() error { return s.login(c, gate) })
	defer s.dismiss(c)
	if c.session != nil {
		defer c.session.Close()
	}
	if err == nil {
		err = c.answerMessages()
	}
	c.sayGoodbye(err)
}

// admit gives a connection its process ID and the key that cancels its statements.
func (s *Server) admit(c *Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.admitted) >= MaxConnections {
		return types.Errorf(pgerrcode.TooManyConnections, "sorry, too many clients already")
	}
	for c.pid == 0 || s.admitted[c.pid] != nil {
		s.lastPID = s.lastPID%math.MaxInt32 + 1
		c.pid = s.lastPID
	}
	_, _ = rand.Read(c.cancelKey[:])
	s.admitted[c.pid] = c
	return nil
}

func (s *Server) attach(c *Conn, session Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.session = session
}

func (s *Server) dismiss(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.admitted, c.pid)
}

func (s *Server) cancel(pid uint32, key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.admitted[pid]; c != nil && c.session != nil && subtle.ConstantTimeCompare(key, c.cancelKey[:]) == 1 {
		c.session.Cancel()
	}
}

// probeClients notices the clients that leave while their statement runs. One timer
// for the whole server keeps that cost away from short statements.
func (s *Server) probeClients(ctx context.Context) {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		for _, c := range s.admitted {
			c.in.probe(c.cancel)
		}
		s.mu.Unlock()
	}
}
