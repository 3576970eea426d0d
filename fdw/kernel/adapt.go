package kernel

import "github.com/pgweave/pgweave/fdw/types"

// The constructors below lift a function on values into a Kernel. All but
// Lenient are strict: a NULL argument gives NULL without a call. The type
// parameters are the Go types of types.Value; types.Value itself stands for any
// of them, and as a result lets the function return nil for NULL.

// Of1 lifts a function of one argument.
func Of1[A, R any](f func(A) (R, error)) Kernel {
	return At1(func(_ *Site, a A) (R, error) { return f(a) })
}

// Of2 lifts a function of two arguments.
func Of2[A, B, R any](f func(A, B) (R, error)) Kernel {
	return At2(func(_ *Site, a A, b B) (R, error) { return f(a, b) })
}

// Of3 lifts a function of three arguments.
func Of3[A, B, C, R any](f func(A, B, C) (R, error)) Kernel {
	return At3(func(_ *Site, a A, b B, c C) (R, error) { return f(a, b, c) })
}

// At1 is Of1 for a function that needs its Site.
func At1[A, R any](f func(*Site, A) (R, error)) Kernel {
	return rowwise(true, func(site *Site, args []Vector) func(int) (R, error) {
		a := Reader[A](args[0])
		return func(row int) (R, error) { return f(site, a(row)) }
	})
}

// At2 is Of2 for a function that needs its Site.
func At2[A, B, R any](f func(*Site, A, B) (R, error)) Kernel {
	return rowwise(true, func(site *Site, args []Vector) func(int) (R, error) {
		a, b := Reader[A](args[0]), Reader[B](args[1])
		return func(row int) (R, error) { return f(site, a(row), b(row)) }
	})
}

// At3 is Of3 for a function that needs its Site.
func At3[A, B, C, R any](f func(*Site, A, B, C) (R, error)) Kernel {
	return rowwise(true, func(site *Site, args []Vector) func(int) (R, error) {
		a, b, c := Reader[A](args[0]), Reader[B](args[1]), Reader[C](args[2])
		return func(row int) (R, error) { return f(site, a(row), b(row), c(row)) }
	})
}

// Strict lifts a function of any number of arguments. It must not keep the slice.
func Strict(f func(*Site, []types.Value) (types.Value, error)) Kernel { return boxed(true, f) }

// Lenient is Strict for a function that is also called with NULL arguments.
func Lenient(f func(*Site, []types.Value) (types.Value, error)) Kernel { return boxed(false, f) }

func boxed(strict bool, f func(*Site, []types.Value) (types.Value, error)) Kernel {
	return rowwise(strict, func(site *Site, args []Vector) func(int) (types.Value, error) {
		values := make([]types.Value, len(args))
		return func(row int) (types.Value, error) {
			for i, arg := range args {
				values[i] = arg.Value(row)
			}
			return f(site, values)
		}
	})
}

func rowwise[R any](strict bool, bind func(*Site, []Vector) func(int) (R, error)) Kernel {
	return func(site *Site) (Func, error) {
		return func(args []Vector, out Vector, rows int) error {
			compute := bind(site, args)
			typed, isTyped := out.(Typed[R])
			for row := range rows {
				if strict && anyNull(args, row) {
					if err := out.SetValue(row, nil); err != nil {
						return err
					}
					continue
				}
				result, err := compute(row)
				if err != nil {
					return err
				}
				if isTyped {
					typed.Put(row, result)
				} else if err := out.SetValue(row, result); err != nil {
					return err
				}
			}
			return nil
		}, nil
	}
}

func anyNull(args []Vector, row int) bool {
	for _, arg := range args {
		if arg.IsNull(row) {
			return true
		}
	}
	return false
}

// Reader gives the function that reads the non-null rows of v, unboxed if it can.
func Reader[T any](v Vector) func(int) T {
	if typed, ok := v.(Typed[T]); ok {
		return typed.At
	}
	return func(row int) T { return v.Value(row).(T) }
}
