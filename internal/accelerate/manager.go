// Package accelerate keeps local copies of foreign tables current, and lends them to the
// queries for which they are current enough.
package accelerate

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Manager runs a follower for each copy that the catalog asks for. It is safe for concurrent use.
type Manager struct {
	catalog *catalog.Store
	store   fdw.Store
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// building lets one first copy be read at a time.
	building chan struct{}

	mu        sync.Mutex
	state     *model.State // that the followers are for
	followers map[string]*follower
	leaving   map[string]*follower
	reporters []func(*model.State) []Status
}

// Start follows the catalog until Close, which must come before the catalog's and the engine's.
func Start(catalogStore *catalog.Store, store fdw.Store) *Manager {
	m := &Manager{catalog: catalogStore, store: store, building: make(chan struct{}, 1), followers: map[string]*follower{}, leaving: map[string]*follower{}}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.locked(func() {
		for _, name := range store.Names() {
			if strings.HasPrefix(name, copyPrefix) && m.followers[name] == nil {
				store.Remove(name)
			}
		}
	})
	m.running.Go(func() {
		const catalogPoll = 200 * time.Millisecond
		for catalog.Sleep(m.ctx, catalogPoll) {
			m.locked(func() {})
		}
	})
	return m
}

// Close stops the followers, and leaves their copies for the next start.
func (m *Manager) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
}

// locked runs f once the followers are those of the latest catalog.
func (m *Manager) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if state := m.catalog.State(); state != m.state {
		m.state = state
		m.reconcile()
	}
	f()
}

// reconcile keeps a copy for the user mapping of each table's owner, and for the other mappings that have one.
func (m *Manager) reconcile() {
	wanted := map[string]bool{}
	stored := sync.OnceValue(m.store.Names)
	for _, f := range m.familiesOf(m.state).all {
		roles := []uint32{f.owner}
		for _, role := range model.All[*model.Role](m.state) {
			roles = append(roles, role.OID)
		}
		for _, role := range roles {
			name := f.copyName(m.state.MappingFor(f.server.OID, role))
			if !wanted[name] && (role == f.owner || m.followers[name] != nil || m.leaving[name] == nil && slices.Contains(stored(), name)) {
				wanted[name] = true
				m.follow(name, f, role)
			}
		}
	}
	for name, f := range m.followers {
		if !wanted[name] {
			delete(m.followers, name)
			m.leaving[name] = f
			f.cancel(errUnwanted)
		}
	}
}

// follow starts a follower, or tells a running one of the latest catalog.
func (m *Manager) follow(name string, of *family, role uint32) *follower {
	job := &job{m.state, of, role}
	if f := m.followers[name]; f != nil {
		f.job.Store(job)
		return f
	}
	ctx, cancel := context.WithCancelCause(m.ctx)
	f, before := newFollower(m, name, job, cancel), m.leaving[name]
	m.followers[name] = f
	if m.ctx.Err() != nil {
		return f
	}
	m.running.Go(func() {
		defer close(f.ended)
		if before != nil {
			<-before.ended // it removes the files of this name
		}
		f.run(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.leaving[name] == f {
			delete(m.leaving, name)
		}
	})
	return f
}

// followerFor finds the copy that a role reads, and starts it for a user mapping that has none.
// It is nil if the family is not as the latest catalog has it.
func (m *Manager) followerFor(state *model.State, of *family, role uint32) (f *follower) {
	name := of.copyName(state.MappingFor(of.server.OID, role))
	m.locked(func() {
		if f = m.followers[name]; f == nil && state == m.state {
			f = m.follow(name, of, role)
		}
	})
	return f
}
