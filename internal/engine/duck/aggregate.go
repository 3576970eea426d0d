package duck

/*
#include <stdint.h>

// The bindings do not wrap DuckDB's aggregate interface.
void *duckdb_create_aggregate_function(void);
void duckdb_destroy_aggregate_function(void **);
void duckdb_aggregate_function_set_name(void *, const char *);
void duckdb_aggregate_function_add_parameter(void *, void *);
void duckdb_aggregate_function_set_return_type(void *, void *);
void duckdb_aggregate_function_set_functions(void *, void *, void *, void *, void *, void *);
void duckdb_aggregate_function_set_destructor(void *, void *);
void duckdb_aggregate_function_set_special_handling(void *);
void duckdb_aggregate_function_set_extra_info(void *, void *, void *);
void *duckdb_aggregate_function_get_extra_info(void *);
void duckdb_aggregate_function_set_error(void *, const char *);
int duckdb_register_aggregate_function(void *, void *);

uint64_t pgweave_state_size(void *);
void pgweave_state_clear(void *, void *);
void pgweave_update(void *, void *, void *);
void pgweave_combine(void *, void *, void *, uint64_t);
void pgweave_finalize(void *, void *, void *, uint64_t, uint64_t);
void pgweave_destroy(void *, uint64_t);
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// State is one group's state of an aggregate written in Go. It starts as zeros and
// lives in DuckDB's memory, so it spills with the rest of the group.
type State struct {
	overflow cgo.Handle
	words    [7]uint64
}

// Inline views the state's own bytes as a T, which must hold no pointer.
func Inline[T any](s *State) *T {
	if unsafe.Sizeof(*new(T)) > unsafe.Sizeof(s.words) {
		panic("an aggregate's state is too large")
	}
	return (*T)(unsafe.Pointer(&s.words))
}

// Overflow gives the value that did not fit inline, or nil.
func (s *State) Overflow() types.Value {
	if s.overflow == 0 {
		return nil
	}
	return *s.overflow.Value().(*types.Value)
}

// SetOverflow keeps a value on the Go heap for as long as the state lives.
func (s *State) SetOverflow(v types.Value) {
	if s.overflow == 0 {
		s.overflow = cgo.NewHandle(new(types.Value))
	}
	*s.overflow.Value().(*types.Value) = v
}

// Aggregate is an aggregate written in Go. It skips rows with a NULL argument. It
// cannot fail: its result tells a later function what went wrong.
type Aggregate struct {
	Name   string
	Args   []types.Type
	Result types.Type
	Add    func(s *State, args []kernel.Vector, row int)
	Merge  func(into, from *State)
	Finish func(*State) types.Value
}

// Register makes the aggregate callable by its name.
func (db *Database) Register(a *Aggregate) error {
	id := lastID.Add(1)
	registry.Store(id, a)
	f := C.duckdb_create_aggregate_function()
	handle := &f
	defer C.duckdb_destroy_aggregate_function(handle)
	name := C.CString(a.Name)
	defer duckdb.Free(unsafe.Pointer(name))
	C.duckdb_aggregate_function_set_name(f, name)
	for _, arg := range a.Args {
		withLogicalType(arg, func(t duckdb.LogicalType) { C.duckdb_aggregate_function_add_parameter(f, t.Ptr) })
	}
	withLogicalType(a.Result, func(t duckdb.LogicalType) { C.duckdb_aggregate_function_set_return_type(f, t.Ptr) })
	C.duckdb_aggregate_function_set_functions(f, C.pgweave_state_size, C.pgweave_state_clear, C.pgweave_update, C.pgweave_combine, C.pgweave_finalize)
	C.duckdb_aggregate_function_set_destructor(f, C.pgweave_destroy)
	C.duckdb_aggregate_function_set_special_handling(f)
	data, free := boxID(id)
	C.duckdb_aggregate_function_set_extra_info(f, data, free)
	if C.duckdb_register_aggregate_function(db.registrar.Ptr, f) != 0 {
		return fmt.Errorf("the engine refused the aggregate %s", a.Name)
	}
	return nil
}

func withAggregate(info unsafe.Pointer, work func(*Aggregate) error) {
	a, _ := lookup[*Aggregate](*(*int64)(C.duckdb_aggregate_function_get_extra_info(info)))
	if err := guarded(func() error { return work(a) }); err != nil {
		message := C.CString(err.Error())
		defer duckdb.Free(unsafe.Pointer(message))
		C.duckdb_aggregate_function_set_error(info, message)
	}
}

func states(pointer unsafe.Pointer, count int) []*State {
	return unsafe.Slice((**State)(pointer), count)
}

//export pgweave_state_size
func pgweave_state_size(unsafe.Pointer) C.uint64_t { return C.uint64_t(unsafe.Sizeof(State{})) }

//export pgweave_state_clear
func pgweave_state_clear(_, state unsafe.Pointer) { *(*State)(state) = State{} }

//export pgweave_update
func pgweave_update(info, input, targets unsafe.Pointer) {
	withAggregate(info, func(a *Aggregate) error {
		chunk := duckdb.DataChunk{Ptr: input}
		columns, err := exportChunk(chunk, 0, a.Args, false)
		if err != nil {
			return err
		}
		args := newArguments(columns, a.Args)
		for row, state := range states(targets, columns[0].Len()) {
			if !slices.ContainsFunc(args, func(arg kernel.Vector) bool { return arg.IsNull(row) }) {
				a.Add(state, args, row)
			}
		}
		return nil
	})
}

//export pgweave_combine
func pgweave_combine(info, sources, targets unsafe.Pointer, count C.uint64_t) {
	withAggregate(info, func(a *Aggregate) error {
		into := states(targets, int(count))
		for i, from := range states(sources, int(count)) {
			a.Merge(into[i], from)
		}
		return nil
	})
}

//export pgweave_finalize
func pgweave_finalize(info, sources, output unsafe.Pointer, count, offset C.uint64_t) {
	withAggregate(info, func(a *Aggregate) error {
		rows := make([][]types.Value, count)
		for i, state := range states(sources, int(count)) {
			rows[i] = []types.Value{a.Finish(state)}
		}
		batch, err := types.BatchOf([]types.Type{a.Result}, rows)
		if err != nil || count == 0 {
			return err
		}
		var staged duckdb.Vector
		withLogicalType(a.Result, func(t duckdb.LogicalType) { staged = duckdb.CreateVector(t, duckdb.IdxT(count)) })
		defer duckdb.DestroyVector(&staged)
		fill(staged, batch.Column(0), 0, int(count))
		all := duckdb.CreateSelectionVector(duckdb.IdxT(count))
		defer duckdb.DestroySelectionVector(&all)
		for i, positions := 0, unsafe.Slice(duckdb.SelectionVectorGetDataPtr(all), count); i < len(positions); i++ {
			positions[i] = duckdb.SelT(i)
		}
		duckdb.VectorCopySel(staged, duckdb.Vector{Ptr: output}, all, duckdb.IdxT(count), 0, duckdb.IdxT(offset))
		return nil
	})
}

//export pgweave_destroy
func pgweave_destroy(sources unsafe.Pointer, count C.uint64_t) {
	for _, state := range states(sources, int(count)) {
		if state.overflow != 0 {
			state.overflow.Delete()
			state.overflow = 0
		}
	}
}
