package duck

/*
// No extension is ever loaded, and the table of DuckDB's exported symbols takes megabytes of memory.
#cgo linux LDFLAGS: -Wl,--no-export-dynamic
#include <stdlib.h>

// Taking the address in Go would declare free anew, which GCC warns of.
static void *address_of_free(void) { return free; }
*/
import "C"

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"
)

// The registry lets callbacks find Go objects by a number in the SQL. Unlike a
// cgo.Handle, a number that outlives its statement is harmless.
var (
	registry sync.Map
	lastID   atomic.Int64
)

const statementClosed = "the statement is closed"

func (s *Statement) register(object any) int64 {
	id := lastID.Add(1)
	registry.Store(id, object)
	s.registered = append(s.registered, id)
	return id
}

func lookup[T any](id int64) (T, bool) {
	object, _ := registry.Load(id)
	typed, ok := object.(T)
	return typed, ok
}

// boxID puts an ID in C memory, and gives the function that frees it.
func boxID(id int64) (data, free unsafe.Pointer) {
	data = C.malloc(8)
	*(*int64)(data) = id
	return data, C.address_of_free()
}

// guarded runs a callback's work. A panic must not unwind through DuckDB's frames.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the engine: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
