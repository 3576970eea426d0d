package catalog

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

const (
	pollInterval = 5 * time.Second
	// RetryInterval is the time between attempts to reach a source that is down.
	RetryInterval = 2 * time.Second
	// restFactor keeps polling under 2% of the time, however many tables a source has.
	restFactor = 50
	maxRest    = time.Minute
)

// Watch keeps every import fresh until the store is closed. The channel is closed
// once each import that is pending now has been tried.
func (s *Store) Watch() <-chan struct{} {
	var attempts sync.WaitGroup
	watched := map[uint32]bool{}
	for _, imp := range model.All[*model.Import](s.State()) {
		watched[imp.OID] = true
		tried := func() {}
		if imp.Pending {
			attempts.Add(1)
			tried = sync.OnceFunc(attempts.Done)
		}
		s.Go(func(ctx context.Context) { s.watch(ctx, imp.OID, func(string) bool { return true }, tried) })
	}
	s.Go(func(ctx context.Context) {
		for Sleep(ctx, pollInterval) {
			for _, imp := range model.All[*model.Import](s.State()) {
				if !watched[imp.OID] {
					watched[imp.OID] = true
					s.Go(func(ctx context.Context) { s.watch(ctx, imp.OID, nil, func() {}) })
				}
			}
		}
	})
	done := make(chan struct{})
	s.Go(func(context.Context) {
		attempts.Wait()
		close(done)
	})
	return done
}

// watch polls one import until it is dropped. If the source cannot tell what has
// changed, the tables that stale picks are described once.
func (s *Store) watch(ctx context.Context, oid uint32, stale func(string) bool, tried func()) {
	defer tried()
	failing := false
	for {
		state := s.State()
		imp := model.Get[*model.Import](state, oid)
		if imp == nil {
			return
		}
		began := time.Now()
		err := s.Refresher().Changes(ctx, oid, stale)
		rest := RetryInterval
		switch server := model.Get[*model.Server](state, imp.Server).Name; {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			s.Log.Warn("cannot read the tables of a source; will keep trying", "server", server, "error", InFull(err))
		case err == nil && (failing || imp.Pending):
			s.Log.Info("read the tables of a source", "server", server, "tables", len(importedTables(s.State(), imp)))
		}
		if failing = err != nil; !failing {
			stale, rest = nil, pollInterval
			if !imp.Pending {
				rest = min(max(rest, restFactor*time.Since(began)), maxRest)
			}
		}
		tried()
		if !Sleep(ctx, rest) {
			return
		}
	}
}

// InFull is an error's message with its detail and hint, for a log.
func InFull(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*types.Error](err); ok {
		for _, more := range []string{failure.Detail, failure.Hint} {
			if more != "" {
				text = strings.TrimSuffix(text, ".") + ". " + more
			}
		}
	}
	return text
}

// Sleep waits, and reports whether ctx is still alive.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
