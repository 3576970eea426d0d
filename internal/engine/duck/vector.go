package duck

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// argument shows an Arrow column to a kernel, which only reads it.
type argument struct {
	kernel.Vector
	column arrow.Array
	t      types.Type
}

func (a argument) IsNull(row int) bool       { return a.column.IsNull(row) }
func (a argument) Value(row int) types.Value { return types.ValueAt(a.column, a.t, row) }

type typedArgument[T any] struct {
	argument
	at func(int) T
}

func (a *typedArgument[T]) At(row int) T { return a.at(row) }
func (a *typedArgument[T]) Put(int, T)   { panic("a kernel wrote to its argument") }

func newArguments(columns []arrow.Array, ts []types.Type) []kernel.Vector {
	vectors := make([]kernel.Vector, len(columns))
	for i, column := range columns {
		vectors[i] = newArgument(argument{column: column, t: ts[i]})
	}
	return vectors
}

func newArgument(a argument) kernel.Vector {
	switch layout := a.t.Layout(); c := a.column.(type) {
	case *array.Int32:
		return &typedArgument[int64]{a, func(row int) int64 { return int64(c.Value(row)) }}
	case *array.Int64:
		if layout == types.LayoutInt64 {
			return &typedArgument[int64]{a, c.Value}
		}
	case *array.Float64:
		return &typedArgument[float64]{a, c.Value}
	case *array.String:
		return &typedArgument[string]{a, c.Value}
	case *array.Date32:
		return &typedArgument[types.Days]{a, func(row int) types.Days { return types.Days(c.Value(row)) }}
	case *array.Timestamp:
		return &typedArgument[types.Micros]{a, func(row int) types.Micros { return types.Micros(c.Value(row)) }}
	}
	return a
}

// result collects what a kernel writes.
type result interface {
	kernel.Vector
	finish(array.Builder) error
}

type boxedResult struct{ kernel.Values }

func (r boxedResult) finish(builder array.Builder) error {
	builder.Reserve(len(r.Values))
	for _, v := range r.Values {
		if err := types.Append(builder, v); err != nil {
			return err
		}
	}
	return nil
}

// typedResult holds values of T, which the Arrow builder takes as S.
type typedResult[T, S any] struct {
	values  []T
	valid   []bool
	convert func([]T) []S
}

func (r *typedResult[T, S]) IsNull(row int) bool { return !r.valid[row] }
func (r *typedResult[T, S]) At(row int) T        { return r.values[row] }
func (r *typedResult[T, S]) Put(row int, v T)    { r.values[row], r.valid[row] = v, true }

func (r *typedResult[T, S]) Value(row int) types.Value {
	if !r.valid[row] {
		return nil
	}
	return r.values[row]
}

func (r *typedResult[T, S]) SetValue(row int, v types.Value) error {
	if r.valid[row] = v != nil; v != nil {
		r.values[row] = v.(T)
	}
	return nil
}

func (r *typedResult[T, S]) finish(builder array.Builder) error {
	builder.(interface{ AppendValues([]S, []bool) }).AppendValues(r.convert(r.values), r.valid)
	return nil
}

func typed[T, S any](rows int, convert func([]T) []S) result {
	return &typedResult[T, S]{make([]T, rows), make([]bool, rows), convert}
}

func same[T any](values []T) []T { return values }

func converted[T, S ~int32 | ~int64](values []T) []S {
	out := make([]S, len(values))
	for i, v := range values {
		out[i] = S(v)
	}
	return out
}

func newResult(t types.Type, rows int) result {
	switch t.Layout() {
	case types.LayoutBool:
		return typed(rows, same[bool])
	case types.LayoutInt32:
		return typed(rows, converted[int64, int32])
	case types.LayoutInt64:
		return typed(rows, same[int64])
	case types.LayoutFloat64:
		return typed(rows, same[float64])
	case types.LayoutString:
		return typed(rows, same[string])
	case types.LayoutBytes:
		return typed(rows, same[[]byte])
	case types.LayoutDate:
		return typed(rows, converted[types.Days, arrow.Date32])
	case types.LayoutTimestamp:
		return typed(rows, converted[types.Micros, arrow.Timestamp])
	default:
		return boxedResult{make(kernel.Values, rows)}
	}
}

func finishResult(r result, t types.Type) (arrow.Array, error) {
	builder := types.NewBuilder(t)
	if err := r.finish(builder); err != nil {
		return nil, err
	}
	return builder.NewArray(), nil
}
