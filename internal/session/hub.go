// Package session holds one client's settings, transaction, statements and cursors,
// and runs its statements through the stages.
package session

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/accelerate"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/materialize"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/wire"
)

// Config is what all sessions share.
type Config struct {
	Catalog *catalog.Store
	Runner  *query.Runner
	Copies  *accelerate.Manager
	Views   *materialize.Manager
	Host    *fdw.Host
	Version string // pgweave's own
	// SlowQuery is the time from which a statement is logged, unless it is zero.
	SlowQuery time.Duration
	// Settings replace the values that clients start with.
	Settings          map[string]string
	MaxStatementBytes int64
}

// Hub starts sessions, and lets them see and stop one another. It is a wire.Handler.
type Hub struct {
	Config
	started time.Time

	mu       sync.Mutex
	sessions map[uint32]*Session
}

// NewHub makes a hub without sessions.
func NewHub(config Config) *Hub {
	return &Hub{Config: config, started: time.Now(), sessions: map[uint32]*Session{}}
}

// Start implements wire.Handler.
func (h *Hub) Start(conn *wire.Conn, startup wire.Startup) (wire.Session, error) {
	s := &Session{
		hub: h, conn: conn, database: startup.Database, connected: time.Now(),
		temp:     temp.New(h.Host),
		prepared: map[string]*prepared{}, portals: map[string]*portal{}, closed: make(chan struct{}),
	}
	s.catalog = h.Catalog.NewClient(s)
	if err := s.logIn(startup); err != nil {
		return nil, err
	}
	s.settings.Report(conn.SendParameter)

	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.checkConnectionLimit(s.login); err != nil {
		return nil, err
	}
	connections.Inc()
	h.sessions[conn.PID()] = s
	return s, nil
}

func (h *Hub) remove(s *Session) {
	connections.Dec()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s.conn.PID())
}

func (h *Hub) find(pid int64) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sessions[uint32(pid)]
}

func (h *Hub) all() []*Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.sessions))
}
