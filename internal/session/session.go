package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/wire"
)

// Session is one client's state. It is a wire.Session and a catalog.Session.
type Session struct {
	hub       *Hub
	conn      *wire.Conn
	login     *model.Role // as it was then
	database  string
	connected time.Time

	settings  *settings.Settings
	catalog   *catalog.Client
	temp      *temp.Tables
	cache     statementCache
	tx        transaction
	interrupt interrupt
	idleTimer *time.Timer
	received  time.Time // when the present message came
	serial    uint64    // puts portals and savepoints in order
	closed    chan struct{}
	progress  atomic.Pointer[progress]

	// mu lets other goroutines read these for the system views. Only the session's own
	// goroutine changes them, so it reads them without the lock.
	mu       sync.Mutex
	prepared map[string]*prepared
	portals  map[string]*portal
	activity activity
}

// Database implements catalog.Session.
func (s *Session) Database() string { return s.database }

// SearchPath implements catalog.Session.
func (s *Session) SearchPath() string { return s.settings.Get(settings.SearchPath) }

// TempTables implements catalog.Session.
func (s *Session) TempTables() []*plan.Table { return s.temp.State().Definitions() }

// TempSource implements catalog.Session.
func (s *Session) TempSource() fdw.Source { return s.temp.State().Source() }

// Ready implements wire.Session.
func (s *Session) Ready() wire.Status {
	s.settings.Report(s.conn.SendParameter)
	status := s.tx.status()
	s.noteIdle(status)

	setting, reason := settings.IdleSession, errIdleSession
	if status != wire.Idle {
		setting, reason = settings.IdleInTransaction, errIdleInTransaction
	}
	s.stopIdleTimer()
	if timeout := s.settings.Timeout(setting); timeout > 0 {
		s.idleTimer = time.AfterFunc(timeout, func() { s.conn.Terminate(reason) })
	}
	return status
}

var (
	errIdleSession       = types.Errorf("57P05", "terminating connection due to idle-session timeout")
	errIdleInTransaction = types.Errorf("25P03", "terminating connection due to idle-in-transaction timeout")
)

func (s *Session) stopIdleTimer() {
	if s.idleTimer != nil {
		s.idleTimer.Stop()
		s.idleTimer = nil
	}
}

// Cancel implements wire.Session.
func (s *Session) Cancel() { s.interrupt.raise(errCanceled) }

// Close implements wire.Session.
func (s *Session) Close() {
	defer close(s.closed)
	defer s.hub.remove(s)
	s.stopIdleTimer()
	s.dropPortals(func(*portal) bool { return true })
	s.rollback()
	s.temp.DropAll()
	s.temp.Sweep()
}

// handle does the work of one message, which may be cancelled or run out of time.
func (s *Session) handle(work func() error) error {
	s.stopIdleTimer()
	s.received = time.Now()
	s.interrupt.arm(s.settings.Timeout(settings.StatementTimeout))
	defer s.interrupt.disarm()
	err := work()
	if err != nil {
		err = s.cause(err)
		countError(err)
	}
	return err
}

// cause looks behind an error for an interruption, which the stages report in their own ways.
func (s *Session) cause(err error) error { return cmp.Or(s.interrupted(), err) }

func (s *Session) interrupted() error {
	if s.conn.Context().Err() != nil {
		return errCanceled
	}
	return s.interrupt.err()
}

// newContext makes a context that an interruption of the present message cancels.
func (s *Session) newContext() (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(s.conn.Context())
	s.interrupt.watch(cancel)
	return ctx, cancel
}

func (s *Session) env(view *catalog.View) *types.Env {
	env := s.settings.Env()
	env.TransactionStart, env.StatementStart = micros(s.tx.began), micros(s.received)
	env.Names, env.Notice = view, s.notify
	return &env
}

// presentEnv is for values that are read or printed outside any query.
func (s *Session) presentEnv() *types.Env { return s.env(s.catalog.View(s.conn.Context())) }

func micros(t time.Time) types.Micros { return types.Micros(t.UnixMicro()) }

// notify sends a notice, or a warning if that is the class of its code.
func (s *Session) notify(notice *types.Error) {
	if strings.HasPrefix(notice.Code, pgerrcode.Warning[:2]) {
		s.warn(notice)
	} else if !slices.Contains([]string{"warning", "error"}, s.settings.Get(settings.ClientMinMessages)) {
		s.conn.Notice(notice)
	}
}

func (s *Session) warn(warning *types.Error) {
	if s.settings.Get(settings.ClientMinMessages) != "error" {
		s.conn.Warn(warning)
	}
}

func (s *Session) nextSerial() uint64 {
	s.serial++
	return s.serial
}
