package session

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

// sessionKernels holds the functions that read or change a session. The engine calls
// them from its own goroutines.
var sessionKernels = map[string]func(*Session) kernel.Kernel{
	"version()":                  fact((*Session).version),
	"current_database()":         fact((*Session).Database),
	"current_user()":             fact((*Session).currentUser),
	"session_user()":             fact((*Session).sessionUser),
	"getpgusername()":            fact((*Session).currentUser),
	"current_query()":            fact((*Session).currentQuery),
	"pg_backend_pid()":           fact(func(s *Session) int64 { return int64(s.conn.PID()) }),
	"pg_postmaster_start_time()": fact(func(s *Session) types.Micros { return micros(s.hub.started) }),
	"pg_conf_load_time()":        fact(func(s *Session) types.Micros { return micros(s.hub.started) }),
	"system_user()":              fact(func(s *Session) string { return "scram-sha-256:" + s.login.Name }),
	"inet_client_port()":         fact(func(s *Session) int64 { return port(s.conn.RemoteAddr()) }),
	"inet_server_port()":         fact(func(s *Session) int64 { return port(s.conn.LocalAddr()) }),
	"pg_client_encoding()":       fact(func(s *Session) string { return s.settings.Get("client_encoding") }),
	"getdatabaseencoding()":      fact(func(s *Session) string { return s.settings.Get("server_encoding") }),
	"pg_is_in_recovery()":        fact(func(s *Session) bool { return s.settings.On("in_hot_standby") }),
	// No advisory lock can be taken, so there is none to release.
	"pg_advisory_unlock_all()": fact(func(*Session) string { return "" }),

	"current_setting(text)":           func(s *Session) kernel.Kernel { return kernel.Strict(s.currentSetting) },
	"current_setting(text,bool)":      func(s *Session) kernel.Kernel { return kernel.Strict(s.currentSetting) },
	"set_config(text,text,bool)":      func(s *Session) kernel.Kernel { return kernel.Lenient(s.setConfig) },
	"pg_cancel_backend(int4)":         func(s *Session) kernel.Kernel { return kernel.Of1(s.cancelBackend) },
	"pg_terminate_backend(int4,int8)": func(s *Session) kernel.Kernel { return kernel.At2(s.terminateBackend) },
}

// fact makes a function without arguments.
func fact[R any](read func(*Session) R) func(*Session) kernel.Kernel {
	return func(s *Session) kernel.Kernel {
		return kernel.Strict(func(*kernel.Site, []types.Value) (types.Value, error) { return read(s), nil })
	}
}

// version keeps PostgreSQL's form, which clients parse.
func (s *Session) version() string {
	return fmt.Sprintf("PostgreSQL %s (pgweave %s) on %s-%s, compiled by %s, %d-bit",
		settings.ServerVersion, s.hub.Version, runtime.GOARCH, runtime.GOOS, runtime.Version(), strconv.IntSize)
}

func (s *Session) currentQuery() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.activity.query
}

func (s *Session) currentSetting(_ *kernel.Site, args []types.Value) (types.Value, error) {
	_, value, err := s.settings.Show(args[0].(string))
	switch {
	case err == nil:
		return value, nil
	case len(args) > 1 && args[1] == true:
		return nil, nil
	}
	return nil, err
}

func (s *Session) setConfig(site *kernel.Site, args []types.Value) (_ types.Value, err error) {
	if args[0] == nil {
		return nil, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "SET requires parameter name")
	}
	name, local := strings.Clone(args[0].(string)), args[2] == true
	if args[1] == nil {
		err = s.settings.Reset(name, local)
	} else {
		err = s.settings.Set(name, strings.Clone(args[1].(string)), local)
	}
	if err != nil {
		return nil, err
	}
	return s.currentSetting(site, args[:1])
}

func (s *Session) findBackend(pid int64) *Session {
	other := s.hub.find(pid)
	if other == nil {
		s.warn(types.Errorf(pgerrcode.Warning, "PID %d is not a PostgreSQL backend process", pid))
	}
	return other
}

func (s *Session) cancelBackend(pid int64) (bool, error) {
	other := s.findBackend(pid)
	if other == nil {
		return false, nil
	}
	if err := s.checkSignal(other, "cancel query"); err != nil {
		return false, err
	}
	other.Cancel()
	return true, nil
}

func (s *Session) terminateBackend(site *kernel.Site, pid, waitMillis int64) (bool, error) {
	if waitMillis < 0 {
		return false, types.Errorf(pgerrcode.NumericValueOutOfRange, `"timeout" must not be negative`)
	}
	other := s.findBackend(pid)
	if other == nil {
		return false, nil
	}
	if err := s.checkSignal(other, "terminate process"); err != nil {
		return false, err
	}
	other.conn.Terminate(wire.ErrTerminated)
	if waitMillis == 0 {
		return true, nil
	}
	select {
	case <-other.closed:
		return true, nil
	case <-site.Done:
		return false, errCanceled
	case <-time.After(time.Duration(min(waitMillis, math.MaxInt32)) * time.Millisecond):
		s.warn(types.Errorf(pgerrcode.Warning, "backend with PID %d did not terminate within %d milliseconds", pid, waitMillis))
		return false, nil
	}
}
