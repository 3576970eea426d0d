// Package session holds one client's settings, transaction, statements and cursors,
// and runs its statements through the stages.
package session

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/metrics"
	"github.com/pgweave/pgweave/wire"
)

// Config is what all sessions share.
type Config struct {
	Catalog  *catalog.Store
	Runner   *query.Runner
	Metrics  *metrics.Metrics
	SpillDir string
	Version  string // pgweave's own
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

// Verifier implements wire.Handler.
func (h *Hub) Verifier(user string) string {
	if user != catalog.Administrator {
		return ""
	}
	return h.Catalog.Verifier()
}

// Start implements wire.Handler.
func (h *Hub) Start(conn *wire.Conn, startup wire.Startup) (wire.Session, error) {
	initial, err := settings.New(startup.User, startup.Parameters)
	if err != nil {
		return nil, err
	}
	s := &Session{
		hub: h, conn: conn, user: startup.User, database: startup.Database, connected: time.Now(),
		settings: initial, temp: temp.New(h.SpillDir),
		prepared: map[string]*prepared{}, portals: map[string]*portal{}, closed: make(chan struct{}),
	}
	s.catalog = h.Catalog.NewClient(s)
	initial.Report(conn.SendParameter)

	h.Metrics.Connections.Inc()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[conn.PID()] = s
	return s, nil
}

func (h *Hub) remove(s *Session) {
	h.Metrics.Connections.Dec()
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
