package accelerate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// job is what a follower copies, and as whom. Its shape never changes.
type job struct {
	state *model.State
	*family
	role uint32
}

// A follower keeps one copy current.
type follower struct {
	*Manager
	name   string
	job    atomic.Pointer[job]
	cancel context.CancelCauseFunc
	wake   chan struct{}
	ended  chan struct{}

	mu       sync.Mutex
	phase    string
	failure  error
	copy     fdw.Copy // nil until it is whole
	copied   int64    // rows of the first table, while it is built
	expected float64
	// through is the moment that the copy has reached, and currentAt the last time when the source was no further.
	through   fdw.Moment
	currentAt time.Time
	probes    []probe       // that it has not reached, oldest first
	moved     chan struct{} // closed at the next change of through or phase
	misfits   map[column]bool
	leases    []lease
}

// A probe is how far the source was at some time.
type probe struct {
	at     time.Time
	moment fdw.Moment
}

func newFollower(m *Manager, name string, j *job, cancel context.CancelCauseFunc) *follower {
	f := &follower{
		Manager: m, name: name, cancel: cancel, phase: Starting,
		wake: make(chan struct{}, 1), ended: make(chan struct{}), moved: make(chan struct{}),
	}
	f.job.Store(j)
	return f
}

func (f *follower) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
	close(f.moved)
	f.moved = make(chan struct{})
}

var (
	errUnwanted  = errors.New("the table is no longer accelerated")
	errNewSource = errors.New("the server or its user mapping has changed")
)

const (
	leastPause = 100 * time.Millisecond
	// An attempt to reach the source is cheap, but one to fill the disk reads the table.
	mostSourcePause = 2 * time.Second
	leastStorePause = 10 * time.Second
	mostStorePause  = time.Hour
)

func (f *follower) run(ctx context.Context) {
	defer func() {
		if errors.Is(context.Cause(ctx), errUnwanted) {
			f.store.Remove(f.name)
		} else if f.copy != nil {
			f.copy.Close()
		}
	}()
	var pause time.Duration
	for catalog.Sleep(ctx, pause) {
		err := f.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if f.phase == Ready || errors.Is(err, errNewSource) {
			pause = 0
		}
		if !errors.Is(err, errNewSource) {
			pause = f.fail(err, pause)
		}
	}
}

// fail reports an error, drops a copy that is of no more use, and gives the pause before the next attempt.
func (f *follower) fail(err error, last time.Duration) (pause time.Duration) {
	cause, pause := "source", min(max(2*last, leastPause), mostSourcePause)
	report, _ := errors.AsType[*types.Error](err)
	switch code := cmp.Or(report, &types.Error{}).Code; {
	case errors.Is(err, fdw.ErrCannotResume):
		cause = "lost"
	case errors.Is(err, fdw.ErrDamaged), code == pgerrcode.IOError && f.copy != nil:
		cause = "damaged"
	case code == pgerrcode.DiskFull:
		cause = "disk_full"
	case code == pgerrcode.OutOfMemory, code == pgerrcode.IOError:
		cause = "store"
	}
	if cause == "disk_full" || cause == "store" && f.copy == nil {
		pause = min(max(2*last, leastStorePause), mostStorePause)
	}
	keep := cause == "source" || cause == "store"
	if failures.WithLabelValues(cause).Inc(); !keep || f.failure == nil {
		table := f.job.Load().tables[0]
		f.catalog.Log.Warn("a local copy is not current; queries go to the source", "table", table.Schema+"."+table.Name, "cause", cause, "error", catalog.InFull(err))
	}
	f.change(func() {
		if f.phase, f.failure, f.probes = Interrupted, err, nil; !keep || f.copy == nil {
			f.phase, f.copy, f.through, f.currentAt = Failed, nil, 0, time.Time{}
		}
	})
	if !keep {
		f.store.Remove(f.name)
	}
	return pause
}

func (f *follower) source(ctx context.Context, j *job) (fdw.Followable, error) {
	source, err := f.catalog.SourceAs(ctx, j.state, j.server, j.role)
	if err != nil {
		return nil, err
	}
	return fdw.AsFollowable(source, j.server.Name)
}

const (
	// idlePoll is how long changes gather while no query waits for them.
	idlePoll = 250 * time.Millisecond
	// positionLife is how long a position that moved without a change to the rows goes unstored.
	positionLife = 30 * time.Second
)

// follow works until its first error.
func (f *follower) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := f.reopen(ctx); err != nil {
		return err
	}
	j := f.job.Load()
	source, err := f.source(ctx, j)
	if err != nil {
		return err
	}
	feed, err := f.openFeed(ctx, source, j)
	if err != nil {
		return err
	}
	defer feed.Close()
	f.change(func() { f.phase = CatchingUp })
	var probed, stored time.Time
	for !f.copy.Damaged() {
		if latest := f.job.Load(); latest != j || time.Since(probed) >= j.heartbeat() {
			j, probed = latest, time.Now()
			if again, err := f.source(ctx, j); err != nil || again != source {
				return cmp.Or(err, errNewSource)
			}
			now, err := source.Now(ctx, j.tables[0])
			if err != nil {
				return err
			}
			f.change(func() { f.expect(probe{probed, now}) })
		}
		changes, err := feed.Next(ctx, f.wanted())
		if err == nil && (changes.Apply != nil || time.Since(stored) > positionLife) {
			stored, err = time.Now(), f.write(ctx, f.copy, changes)
		}
		if err != nil {
			return err
		}
		if f.change(func() { f.reach(changes.Through) }); f.wanted() == 0 {
			select {
			case <-f.wake:
			case <-time.After(min(idlePoll, j.heartbeat())):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return fdw.ErrDamaged
}

// reopen takes up the copy of an earlier run, if there is one.
func (f *follower) reopen(ctx context.Context) error {
	if f.copy != nil {
		return nil
	}
	stored, err := f.store.Open(ctx, f.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case len(stored.Note()) == 0: // it was never whole
		f.store.Remove(f.name)
		return nil
	}
	if err := f.recountMisfits(ctx, stored); err != nil {
		stored.Close()
		return err
	}
	f.change(func() { f.copy = stored })
	return nil
}

// openFeed builds the copy, unless it is there.
func (f *follower) openFeed(ctx context.Context, source fdw.Followable, j *job) (_ fdw.Feed, err error) {
	if f.copy != nil {
		return source.Follow(ctx, j.tables, f.copy.Note())
	}
	feed, err := source.Follow(ctx, j.tables, nil)
	if err != nil {
		return nil, err
	}
	if err := f.build(ctx, feed, j); err != nil {
		feed.Close()
		f.store.Remove(f.name)
		return nil, err
	}
	return feed, nil
}

func (f *follower) build(ctx context.Context, feed fdw.Feed, j *job) error {
	f.change(func() { f.phase, f.copied, f.misfits = Building, 0, map[column]bool{} })
	select {
	case f.building <- struct{}{}:
		defer func() { <-f.building }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	began := time.Now()
	all, err := feed.Next(ctx, 0)
	if err != nil {
		return err
	}
	f.change(func() { f.expected = all.Rows })
	layouts := make([][]types.Type, len(j.tables))
	for i, table := range j.tables {
		layouts[i], _ = fdw.CopyColumns(table)
	}
	made, err := f.store.Create(ctx, f.name, layouts...)
	if err == nil {
		err = f.write(ctx, made, all)
	}
	if err != nil {
		return err
	}
	f.change(func() { f.copy = made })
	f.catalog.Log.Info("built a local copy", "table", j.tables[0].Schema+"."+j.tables[0].Name, "rows", made.Rows(0), "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// write commits the changes together with their position.
func (f *follower) write(ctx context.Context, to fdw.Copy, changes fdw.Changes) error {
	err := to.Write(ctx, func(w fdw.CopyWriter) ([]byte, error) {
		if changes.Apply == nil {
			return changes.Position, nil
		}
		return changes.Position, changes.Apply(watchedWriter{w, ctx, f})
	})
	if err != nil || changes.Apply == nil || len(f.misfits) == 0 {
		return err
	}
	return f.recountMisfits(ctx, to)
}

// wanted is the latest moment that somebody waits for, or 0.
func (f *follower) wanted() (moment fdw.Moment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.probes {
		moment = max(moment, p.moment)
	}
	return moment
}

// expect and reach need the lock.
func (f *follower) expect(p probe) {
	f.probes = append(f.probes, p)
	f.reach(f.through)
}

func (f *follower) reach(moment fdw.Moment) {
	f.through = max(f.through, moment)
	f.probes = slices.DeleteFunc(f.probes, func(p probe) bool {
		if p.moment > f.through {
			return false
		}
		if p.at.After(f.currentAt) {
			f.currentAt = p.at
		}
		if f.phase == CatchingUp {
			f.phase, f.failure = Ready, nil
		}
		return true
	})
}
