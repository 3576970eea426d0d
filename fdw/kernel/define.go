package kernel

import (
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Define enters k under each of the blank-separated names, with each list of argument types.
func (t Table) Define(names string, k Kernel, argLists ...string) {
	for name := range strings.FieldsSeq(names) {
		for _, args := range argLists {
			t[name+"("+args+")"] = k
		}
	}
}

// Total1 is Of1 for a function that cannot fail.
func Total1[A, R any](f func(A) R) Kernel {
	return At1(func(_ *Site, a A) (R, error) { return f(a), nil })
}

// Total2 is Of2 for a function that cannot fail.
func Total2[A, B, R any](f func(A, B) R) Kernel {
	return At2(func(_ *Site, a A, b B) (R, error) { return f(a, b), nil })
}

// Total3 is Of3 for a function that cannot fail.
func Total3[A, B, C, R any](f func(A, B, C) R) Kernel {
	return At3(func(_ *Site, a A, b B, c C) (R, error) { return f(a, b, c), nil })
}

// Optional is the argument at index i, or fallback in an overload that has none there.
func Optional[T any](args []types.Value, i int, fallback T) T {
	if i < len(args) {
		return args[i].(T)
	}
	return fallback
}

// Cancelled is an error once the statement has been cancelled.
func (s *Site) Cancelled() error {
	select {
	case <-s.Done:
		return types.Errorf(pgerrcode.QueryCanceled, "canceling statement due to user request")
	default:
		return nil
	}
}

// MaxElements bounds an array, or the rows of one call, that a kernel makes out of
// small arguments, since they are held in memory together.
const MaxElements = 1 << 23

// ErrTooManyElements refuses a result past MaxElements.
var ErrTooManyElements = types.Errorf(pgerrcode.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", MaxElements)
