// Package kernel is the vocabulary of SQL functions written in Go. The engine
// calls a kernel on vectors of rows; constant folding calls the same one on a
// single row.
package kernel

import "github.com/pgweave/pgweave/fdw/types"

// Table holds kernels by signature, as plan.Func.Sig spells it: "lower(text)",
// "+(int4,int8)", "array_length(anyarray,int4)". A set-returning function
// returns all the rows of one call as a []types.Value.
type Table map[string]Kernel

// Kernel prepares a function for one place in one statement.
type Kernel func(*Site) (Func, error)

// Site is a place where a function is called, with its actual types.
type Site struct {
	Env    *types.Env
	Args   []types.Type
	Result types.Type
	// Done is closed when the statement is cancelled. Functions that may run long watch it.
	Done <-chan struct{}
}

// Func sets every row of out. Several goroutines may call it at once. Strings
// and bytes read from args are valid only until it returns, so whatever is kept
// (a cache key, a compiled pattern) must be cloned.
type Func func(args []Vector, out Vector, rows int) error

// Vector is a column of values.
type Vector interface {
	IsNull(row int) bool
	Value(row int) types.Value
	// SetValue stores v, which may be nil.
	SetValue(row int, v types.Value) error
}

// Typed is a Vector that reads and writes its non-null values without boxing them.
type Typed[T any] interface {
	At(row int) T
	Put(row int, v T)
}

// Values is a Vector on the Go heap.
type Values []types.Value

// IsNull implements Vector.
func (v Values) IsNull(row int) bool { return v[row] == nil }

// Value implements Vector.
func (v Values) Value(row int) types.Value { return v[row] }

// SetValue implements Vector.
func (v Values) SetValue(row int, value types.Value) error {
	v[row] = value
	return nil
}

// Call runs the kernel on one row.
func (k Kernel) Call(site *Site, args ...types.Value) (types.Value, error) {
	f, err := k(site)
	if err != nil {
		return nil, err
	}
	vectors := make([]Vector, len(args))
	for i := range args {
		vectors[i] = Values(args[i : i+1])
	}
	out := make(Values, 1)
	err = f(vectors, out, 1)
	return out[0], err
}
