package session

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

var (
	errCanceled = types.Errorf(pgerrcode.QueryCanceled, "canceling statement due to user request")
	errTimeout  = types.Errorf(pgerrcode.QueryCanceled, "canceling statement due to statement timeout")
)

// interrupt stops the statement that is running. A cursor outlives its statements, so
// there is no one context to cancel: a statement names those that it works under.
type interrupt struct {
	mu      sync.Mutex
	armed   bool
	cause   error
	watched []context.CancelCauseFunc
	timer   *time.Timer
}

// arm starts a statement, with a time limit unless that is zero. It keeps a cause
// that came between the statements of one message.
func (i *interrupt) arm(timeout time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.forget()
	i.armed = true
	if timeout > 0 {
		var timer *time.Timer
		timer = time.AfterFunc(timeout, func() {
			i.mu.Lock()
			defer i.mu.Unlock()
			if i.timer == timer {
				i.stop(errTimeout)
			}
		})
		i.timer = timer
	}
}

func (i *interrupt) disarm() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.forget()
	i.armed, i.cause = false, nil
}

func (i *interrupt) forget() {
	clear(i.watched)
	i.watched = i.watched[:0]
	if i.timer != nil {
		i.timer.Stop()
		i.timer = nil
	}
}

func (i *interrupt) watch(cancel context.CancelCauseFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.watched = append(i.watched, cancel)
	if i.cause != nil {
		cancel(i.cause)
	}
}

// raise has no effect on a client that is idle.
func (i *interrupt) raise(cause error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stop(cause)
}

func (i *interrupt) stop(cause error) {
	if !i.armed || i.cause != nil {
		return
	}
	i.cause = cause
	for _, cancel := range i.watched {
		cancel(cause)
	}
}

func (i *interrupt) err() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.cause
}
