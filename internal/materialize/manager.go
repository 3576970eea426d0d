// Package materialize keeps the rows of materialized views in the local store.
package materialize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/accelerate"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/query"
)

const (
	copyPrefix  = "view_"
	catalogPoll = 200 * time.Millisecond
	// longestRetry is the most time between attempts at a view whose sources fail.
	longestRetry = time.Minute
)

// Manager has a copy for each generation that the catalog or an open transaction names.
// It is safe for concurrent use.
type Manager struct {
	catalog *catalog.Store
	runner  *query.Runner
	copies  *accelerate.Manager
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu          sync.Mutex
	generations map[string]*generation // by the copy's name
	locks       map[uint32]*Tx         // by view: the transaction that refreshes it
	failures    map[uint32]failure     // of the last attempt in the background
}

type generation struct {
	ready  chan struct{} // closed once copy or err is set
	cancel context.CancelFunc
	copy   fdw.Copy
	err    error
	maker  *Tx // until that ends
}

func (g *generation) settled() bool {
	select {
	case <-g.ready:
		return true
	default:
		return false
	}
}

type failure struct {
	err   error
	retry time.Time
}

func copyName(r *model.Relation) string {
	return fmt.Sprintf("%s%d_%s", copyPrefix, r.OID, r.Materialized.Generation)
}

type viewsKey struct{}

func viewsOf(state *model.State) []*model.Relation {
	return model.Derive(state, viewsKey{}, func() []*model.Relation {
		return slices.DeleteFunc(model.All[*model.Relation](state), func(r *model.Relation) bool { return r.Materialized == nil })
	})
}

// Start follows the catalog until Close, which must come before that of the others.
func Start(store *catalog.Store, runner *query.Runner, copies *accelerate.Manager) *Manager {
	m := &Manager{
		catalog: store, runner: runner, copies: copies,
		generations: map[string]*generation{}, locks: map[uint32]*Tx{}, failures: map[uint32]failure{},
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	views := viewsOf(store.State())
	for _, name := range runner.Store().Names() {
		if strings.HasPrefix(name, copyPrefix) && !slices.ContainsFunc(views, func(r *model.Relation) bool { return copyName(r) == name }) {
			runner.Store().Remove(name)
		}
	}
	copies.Report(m.statuses)
	m.running.Go(func() {
		for m.tend(); catalog.Sleep(m.ctx, catalogPoll); {
			m.tend()
		}
	})
	return m
}

// Close stops the refreshes that run in the background.
func (m *Manager) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.running.Wait()
}

// tend starts the work that is due.
func (m *Manager) tend() {
	m.sweep()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range viewsOf(m.catalog.State()) {
		stored := r.Materialized
		if stored.Generation == "" || time.Now().Before(m.failures[r.OID].retry) {
			continue
		}
		// Rows that cannot be rebuilt may need a refresh, which takes their new types.
		ready := m.generations[copyName(r)] != nil && m.generations[copyName(r)].settled()
		if m.load(r); ready && m.locks[r.OID] == nil && stored.Every > 0 && time.Since(stored.Refreshed) >= stored.Every {
			tx := m.Begin()
			m.locks[r.OID], tx.scheduled = tx, true
			m.running.Go(func() {
				defer tx.End()
				m.note(r, m.refreshOnSchedule(tx, r))
			})
		}
	}
}

// sweep removes the copies that nothing names any more. The queries that read one go on.
func (m *Manager) sweep() {
	var gone []string
	m.mu.Lock()
	wanted := map[string]bool{}
	for _, r := range viewsOf(m.catalog.State()) {
		wanted[copyName(r)] = true
	}
	for name, g := range m.generations {
		if wanted[name] || g.maker != nil {
			continue
		}
		if g.cancel(); g.settled() {
			delete(m.generations, name)
			gone = append(gone, name)
		}
	}
	m.mu.Unlock()
	for _, name := range gone {
		m.runner.Store().Remove(name)
	}
}

func (m *Manager) note(r *model.Relation, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if errors.Is(err, context.Canceled) || m.ctx.Err() != nil {
		return
	}
	_, failing := m.failures[r.OID]
	if delete(m.failures, r.OID); err == nil {
		return
	}
	if !failing {
		m.catalog.Log.Warn("cannot fill a materialized view; will keep trying", "view", r.Name, "error", catalog.InFull(err))
	}
	pause := catalog.RetryInterval
	if failing {
		pause = longestRetry
	}
	if r.Materialized.Every > 0 {
		pause = min(pause, r.Materialized.Every)
	}
	m.failures[r.OID] = failure{err, time.Now().Add(pause)}
}

// load gives a view's generation, and starts to open or to rebuild it if need be. The caller holds mu.
func (m *Manager) load(r *model.Relation) *generation {
	name := copyName(r)
	before := m.generations[name]
	if before != nil && (!before.settled() || before.err == nil && !before.copy.Damaged()) {
		return before
	}
	ctx, cancel := context.WithCancel(m.ctx)
	g := &generation{ready: make(chan struct{}), cancel: cancel}
	if m.generations[name] = g; ctx.Err() != nil {
		g.err = ctx.Err()
		close(g.ready)
		return g
	}
	m.running.Go(func() {
		defer close(g.ready)
		defer cancel()
		if g.err = fdw.ErrDamaged; before == nil || before.err != nil {
			g.copy, g.err = m.runner.Store().Open(ctx, name)
		}
		if errors.Is(g.err, fdw.ErrDamaged) {
			m.catalog.Log.Warn("the rows of a materialized view are damaged; running its query again", "view", r.Name)
		}
		// A copy without a note was cut short.
		if errors.Is(g.err, fs.ErrNotExist) || errors.Is(g.err, fdw.ErrDamaged) || g.err == nil && g.copy.Note() == nil {
			g.copy, g.err = m.rebuild(ctx, r)
		}
		m.note(r, g.err)
	})
	return g
}

// Source reads a materialized view as some catalog has it, until ctx ends. If a later
// refresh has taken those rows away, it reads the latest.
func (m *Manager) Source(ctx context.Context, state *model.State, table *plan.Table) (fdw.Source, error) {
	for r := model.Get[*model.Relation](state, table.OID); ; r = model.Get[*model.Relation](m.catalog.State(), table.OID) {
		if r == nil || !slices.Equal(typesOf(r.Columns), typesOf(table.Columns)) {
			return nil, types.Errorf(pgerrcode.SerializationFailure, `materialized view "%s" was dropped or changed while the statement began`, table.Name)
		}
		if r.Materialized.Generation == "" {
			return nil, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, `materialized view "%s" has not been populated`, table.Name).
				WithHint("Use the REFRESH MATERIALIZED VIEW command.")
		}
		g := m.find(r)
		if g == nil {
			continue
		}
		select {
		case <-g.ready:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if g.err != nil && (!errors.Is(g.err, context.Canceled) || m.ctx.Err() != nil) {
			return nil, unavailable(r, g.err)
		} else if g.err == nil {
			if source := g.copy.Source(ctx, 0, nil, "stored rows"); source != nil {
				return source, nil
			}
		}
	}
}

// find gives nil for a generation that is gone.
func (m *Manager) find(r *model.Relation) *generation {
	m.mu.Lock()
	defer m.mu.Unlock()
	if latest := model.Get[*model.Relation](m.catalog.State(), r.OID); latest != nil && copyName(latest) == copyName(r) {
		return m.load(latest)
	}
	return m.generations[copyName(r)]
}

// unavailable leaves out the cause, which may quote rows that only the view's owner may read.
func unavailable(r *model.Relation, cause error) error {
	code := pgerrcode.ObjectNotInPrerequisiteState
	if report, ok := errors.AsType[*types.Error](cause); ok {
		code = report.Code
	}
	return types.Errorf(code, `the rows of materialized view "%s" are not on this server, and its query failed`, r.Name).
		WithHint("The log has the cause, and REFRESH MATERIALIZED VIEW shows it.")
}

func typesOf(columns []plan.TableColumn) []types.Type {
	all := make([]types.Type, len(columns))
	for i, column := range columns {
		all[i] = column.Type
	}
	return all
}

// The state of a view that was made or refreshed WITH NO DATA.
const unpopulated = "unpopulated"

func (m *Manager) statuses(state *model.State) (all []accelerate.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range viewsOf(state) {
		s := accelerate.Status{Relation: r.OID, State: accelerate.Building}
		if failed, ok := m.failures[r.OID]; ok {
			s.Err = errors.New("the last attempt to fill it failed; the log has the cause")
			if report, ok := errors.AsType[*types.Error](failed.err); ok {
				s.Err = fmt.Errorf("%w (SQLSTATE %s)", s.Err, report.Code)
			}
		}
		switch g := m.generations[copyName(r)]; {
		case r.Materialized.Generation == "":
			s.State, s.Err = unpopulated, nil
		case g != nil && g.settled() && g.err == nil:
			s.State, s.Progress, s.Rows, s.Bytes = accelerate.Ready, 1, g.copy.Rows(0), g.copy.Bytes()
			_ = s.CurrentAt.UnmarshalText(g.copy.Note())
			s.Lag = time.Since(s.CurrentAt)
		case s.Err != nil:
			s.State = accelerate.Failed
		}
		all = append(all, s)
	}
	return all
}
