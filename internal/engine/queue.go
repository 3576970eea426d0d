package engine

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sys/unix"

	"github.com/pgweave/pgweave/fdw/plan"
)

// A query is heavy from the moment that it passes one of these.
const (
	heavyWork  = 100 * time.Millisecond // of processor time, so that load makes no query heavy
	heavyBytes = 16 << 20               // read from its sources
	heavyRows  = 200_000                // expected of each of its fragments
)

// restLimit is how long a heavy query keeps its place while it waits for a source or its client.
const restLimit = 250 * time.Millisecond

var (
	heavyRunning = promauto.NewGauge(prometheus.GaugeOpts{Name: "pgweave_heavy_queries_running", Help: "Heavy queries that have a place in the engine."})
	heavyWaiting = promauto.NewGauge(prometheus.GaugeOpts{Name: "pgweave_heavy_queries_waiting", Help: "Heavy queries that wait for a place."})
	queueSeconds = promauto.NewCounter(prometheus.CounterOpts{Name: "pgweave_queue_wait_seconds_total", Help: "Time that heavy queries have waited for a place."})
)

// queue lets a few heavy queries work at once. The oldest goes first, so a new one
// starts only while all that hold memory are busy elsewhere.
type queue struct {
	arrivals atomic.Int64

	mu      sync.Mutex
	free    int
	waiting []*turn // the oldest first
}

// turn is one query's standing in the queue. A cheap query never takes the queue's lock.
type turn struct {
	queue   *queue
	ctx     context.Context
	arrival int64
	heavy   atomic.Bool
	worked  time.Duration
	bytes   atomic.Int64

	// Under the queue's lock.
	placed, resting bool
	called          chan struct{}
	restTimer       *time.Timer
}

func (q *queue) newTurn(ctx context.Context) *turn {
	return &turn{queue: q, ctx: ctx, arrival: q.arrivals.Add(1)}
}

// looksHeavy lets a query wait before it holds any connection or memory. A small fragment
// may cut the others down by its keys, and a LIMIT may end a plan that gathers nothing.
func looksHeavy(root plan.Node, estimates []float64) bool {
	if len(estimates) == 0 || slices.Min(estimates) < heavyRows || !gathersRows(root) {
		return false
	}
	endsEarly := false
	plan.Walk(root, func(node plan.Node) {
		_, limits := node.(*plan.Limit)
		endsEarly = endsEarly || limits && !gathersRows(node)
	})
	return !endsEarly
}

func gathersRows(root plan.Node) (gathers bool) {
	plan.Walk(root, func(node plan.Node) {
		switch node.(type) {
		case *plan.Sort, *plan.Aggregate, *plan.Join, *plan.Window:
			gathers = true
		}
	})
	return gathers
}

// work runs one step of the query, in its turn.
func (t *turn) work(step func()) error {
	if t.heavy.Load() {
		err := t.resume()
		if err == nil {
			step()
		}
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	step()
	if t.worked += threadTime() - began; t.worked > heavyWork {
		t.heavy.Store(true)
	}
	return nil
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

func (t *turn) read(bytes int64) error {
	if t.bytes.Add(bytes) > heavyBytes {
		t.heavy.Store(true)
	}
	return t.resume()
}

// resume returns when the query may work.
func (t *turn) resume() error {
	if !t.heavy.Load() {
		return nil
	}
	called := t.ask()
	if called == nil {
		return nil
	}
	defer func(began time.Time) { queueSeconds.Add(time.Since(began).Seconds()) }(time.Now())
	select {
	case <-called:
		return nil
	case <-t.ctx.Done():
		t.leave()
		return context.Cause(t.ctx)
	}
}

// ask gives nil if the query has a place, and otherwise a channel that is closed when it gets one.
func (t *turn) ask() <-chan struct{} {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.resting = false; t.placed {
		return nil
	}
	if at, listed := q.find(t); !listed {
		t.called = make(chan struct{})
		q.waiting = slices.Insert(q.waiting, at, t)
		heavyWaiting.Inc()
		q.callNext()
	}
	return t.called
}

func (q *queue) find(t *turn) (int, bool) {
	return slices.BinarySearchFunc(q.waiting, t, func(a, b *turn) int { return cmp.Compare(a.arrival, b.arrival) })
}

func (q *queue) callNext() {
	if q.free == 0 || len(q.waiting) == 0 {
		return
	}
	next := q.waiting[0]
	q.free, q.waiting, next.placed = q.free-1, slices.Delete(q.waiting, 0, 1), true
	heavyWaiting.Dec()
	heavyRunning.Inc()
	close(next.called)
}

// rest starts a wait for a source or the client. If that lasts, the place goes to another query.
func (t *turn) rest() {
	if !t.heavy.Load() {
		return
	}
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	if t.resting = true; t.restTimer != nil {
		t.restTimer.Reset(restLimit)
		return
	}
	t.restTimer = time.AfterFunc(restLimit, func() {
		t.queue.mu.Lock()
		defer t.queue.mu.Unlock()
		if t.resting {
			t.vacate()
		}
	})
}

func (t *turn) leave() {
	if !t.heavy.Load() {
		return
	}
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if at, listed := q.find(t); listed {
		q.waiting = slices.Delete(q.waiting, at, at+1)
		heavyWaiting.Dec()
	}
	t.vacate()
}

func (t *turn) vacate() {
	if t.placed {
		t.placed = false
		t.queue.free++
		heavyRunning.Dec()
		t.queue.callNext()
	}
}
