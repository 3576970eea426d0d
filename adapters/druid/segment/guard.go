package segment

import (
	"runtime"
	"runtime/debug"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// failure is the panic that Guard turns into an error. Its message follows the segment's name.
type failure struct{ err *types.Error }

func fail(code, format string, args ...any) { panic(failure{types.Errorf(code, format, args...)}) }

func damaged(format string, args ...any) {
	fail(pgerrcode.DataCorrupted, "is damaged: "+format, args...)
}

func unknown(format string, args ...any) {
	fail(pgerrcode.FeatureNotSupported, "has "+format+", which is not supported", args...)
}

// check is for headers. Loops call damaged themselves, since the arguments cost an allocation.
func check(ok bool, format string, args ...any) {
	if !ok {
		damaged(format, args...)
	}
}

// Guard runs read, which may use the segment on the calling goroutine. Damage, or a file
// that was cut short, ends read and becomes an error that names the segment. A guard takes
// nanoseconds and may be nested. What read took from the segment is valid only if the error is nil.
func (s *Segment) Guard(read func() error) (err error) {
	if !s.acquire() {
		return s.named(types.Errorf(pgerrcode.InternalError, "was read after it was closed"))
	}
	defer s.release()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = s.named(cause.err)
		case interface{ Addr() uintptr }:
			err = s.named(errChanged)
		case runtime.Error:
			err = s.named(types.Errorf(pgerrcode.InternalError, "could not be read: %v", cause))
		default:
			panic(cause)
		}
	}()
	err = read()
	for i := range s.files {
		if !s.files[i].whole() {
			return s.named(errChanged)
		}
	}
	return err
}

var errChanged = types.Errorf(pgerrcode.IOError, "was deleted, replaced or cut short while it was open")

func (s *Segment) named(cause *types.Error) error {
	return types.Errorf(cause.Code, "Druid segment %s %s", s.name, cause.Message)
}

func (s *Segment) acquire() bool {
	for {
		users := s.users.Load()
		if users == 0 {
			return false
		}
		if s.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
}

func (s *Segment) release() {
	if s.users.Add(-1) == 0 {
		for _, f := range s.files {
			f.unmap()
		}
	}
}
