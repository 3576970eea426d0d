package wire

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	mathrand "math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgweave/pgweave/fdw/types"
)

// Limits are the limits on clients.
type Limits struct {
	Connections, MessageBytes  int
	LoginTimeout, DrainTimeout time.Duration
}

// DefaultLimits let a drain end within the 30 seconds that Kubernetes gives a pod.
var DefaultLimits = Limits{Connections: 1000, MessageBytes: 64 << 20, LoginTimeout: time.Minute, DrainTimeout: 20 * time.Second}

var refusals = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "pgweave_connections_refused_total", Help: "Connections that ended with an error before their session began.",
}, []string{"sqlstate"})

var errTooManyClients = types.Errorf(pgerrcode.TooManyConnections, "sorry, too many clients already")

const (
	// spareSockets more than the limit may be open, to log in, be refused or cancel a statement.
	spareSockets         = 1000
	maxLoginMessageBytes = 10_000
	probeInterval        = 100 * time.Millisecond
	acceptRetryDelay     = 50 * time.Millisecond
)

// ErrTerminated is the reason given to a client whose connection an administrator ends.
var ErrTerminated = types.Errorf(pgerrcode.AdminShutdown, "terminating connection due to administrator command")

// Server accepts clients for a Handler.
type Server struct {
	Handler     Handler
	Certificate tls.Certificate
	Limits      Limits
	// Reload, if set, reads the certificate again.
	Reload func() (tls.Certificate, error)
	// DecoyKey is the secret from which the salts of unknown users are made.
	DecoyKey string
	// Forward, if set, takes the cancel requests that may be for another replica.
	Forward func(pid uint32, key []byte)

	sockets  atomic.Int64
	draining atomic.Bool
	mu       sync.Mutex
	admitted map[uint32]*Conn
	lastPID  uint32
	throttle throttle
}

// Serve runs until ctx is done. Then it ends every connection, and waits for them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var current atomic.Pointer[gate]
	current.Store(s.newGate(s.Certificate))
	s.mu.Lock()
	if s.admitted = map[uint32]*Conn{}; s.Forward != nil {
		// A process ID from one replica should mean nothing to another.
		s.lastPID = mathrand.Uint32N(math.MaxInt32)
	}
	s.mu.Unlock()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	running.Go(func() { s.probeClients(ctx) })
	running.Go(func() { s.reloadCertificate(ctx, &current) })

	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			running.Go(func() { s.serve(ctx, current.Load(), socket) })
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

	var err error = errTooManyClients
	defer s.sockets.Add(-1)
	if s.sockets.Add(1) <= int64(s.Limits.Connections)+spareSockets {
		err = guard(func() error { return s.login(c, gate) })
	}
	if refusal, ok := errors.AsType[*types.Error](cmp.Or(context.Cause(c.ctx), err)); ok && c.session == nil {
		refusals.WithLabelValues(refusal.Code).Inc()
	}
	defer s.dismiss(c)
	if c.session != nil {
		defer c.session.Close()
	}
	if err == nil {
		err = s.answerMessages(c)
	}
	c.sayGoodbye(err)
}

// admit gives a connection its process ID and the key that cancels its statements.
func (s *Server) admit(c *Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() {
		return errShuttingDown
	}
	if len(s.admitted) >= s.Limits.Connections {
		return errTooManyClients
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

// Cancel serves a cancel request, and reports whether it was for a client of this server.
func (s *Server) Cancel(pid uint32, key []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.admitted[pid]; c != nil && c.session != nil && subtle.ConstantTimeCompare(key, c.cancelKey[:]) == 1 {
		c.session.Cancel()
		return true
	}
	return false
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
