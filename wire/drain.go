package wire

import (
	"log/slog"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

const drainInterval = 10 * time.Millisecond

var errShuttingDown = types.Errorf(pgerrcode.CannotConnectNow, "the database system is shutting down")

// Drain refuses logins, and ends each client as soon as it is outside a transaction. It
// returns when all have left, or after the DrainTimeout. Cancel requests are still served.
func (s *Server) Drain() {
	s.draining.Store(true)
	deadline := time.Now().Add(s.Limits.DrainTimeout)
	for busy := s.endIdleClients(); busy > 0; busy = s.endIdleClients() {
		if time.Now().After(deadline) {
			slog.Warn("the drain ran out of time", "clients", busy)
			return
		}
		time.Sleep(drainInterval)
	}
}

func (s *Server) endIdleClients() (left int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.admitted {
		if c.idle.CompareAndSwap(true, false) {
			c.Terminate(ErrTerminated)
		}
	}
	return len(s.admitted)
}
