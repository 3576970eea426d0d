// Package arrays holds the functions and operators of arrays. An array has one
// dimension and starts at 1, except that int2vector and oidvector start at 0.
package arrays

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

type array = []types.Value

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{
		plan.Subscript.Sig: kernel.At2(subscript),
		plan.Slice.Sig:     kernel.At3(slice),
	}
	defineBounds(t)
	defineSearches(t)
	t.Define("unnest", kernel.Total1(func(a array) array { return a }), "anyarray")
	t.Define("generate_subscripts", kernel.Strict(subscripts), "anyarray,int4", "anyarray,int4,bool")
	t.Define("information_schema._pg_expandarray", kernel.Total1(numbered), "anyarray")
	t.Define("|| array_cat", kernel.Lenient(concatenate), "anycompatiblearray,anycompatiblearray")
	t.Define("|| array_append", kernel.Lenient(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
		return slices.Concat(elements(args[0]), args[1:]), nil
	}), "anycompatiblearray,anycompatible")
	t.Define("|| array_prepend", kernel.Lenient(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
		return slices.Concat(args[:1], elements(args[1])), nil
	}), "anycompatible,anycompatiblearray")
	t.Define("array_to_string", kernel.Lenient(join), "anyarray,text", "anyarray,text,text")
	t.Define("array_fill", kernel.Lenient(fill), "anyelement,_int4", "anyelement,_int4,_int4")
	t.Define("trim_array", kernel.Of2(trim), "anyarray,int4")
	t.Define("array_sample", kernel.Of2(sample), "anyarray,int4")
	t.Define("array_shuffle", kernel.Of1(func(a array) (array, error) { return sample(a, int64(len(a))) }), "anyarray")
	return t
}()

// elements takes NULL for an empty array.
func elements(v types.Value) array {
	a, _ := v.(array)
	return a
}

// lowerBound is the first subscript of a call's first argument.
func lowerBound(site *kernel.Site) int64 {
	if oid := site.Args[0].OID; oid == types.Int2Vector || oid == types.OidVector {
		return 0
	}
	return 1
}

// hasDimension is false for an empty array, which has no dimensions. An empty vector has one.
func hasDimension(site *kernel.Site, a array) bool { return len(a) > 0 || lowerBound(site) == 0 }

func defineBounds(t kernel.Table) {
	describe := func(f func(lower, length int64) types.Value) kernel.Kernel {
		return kernel.Strict(func(site *kernel.Site, args []types.Value) (types.Value, error) {
			a := args[0].(array)
			if !hasDimension(site, a) || kernel.Optional(args, 1, int64(1)) != 1 {
				return nil, nil
			}
			return f(lowerBound(site), int64(len(a))), nil
		})
	}
	t.Define("array_lower", describe(func(lower, _ int64) types.Value { return lower }), "anyarray,int4")
	t.Define("array_upper", describe(func(lower, length int64) types.Value { return lower + length - 1 }), "anyarray,int4")
	t.Define("array_length", describe(func(_, length int64) types.Value { return length }), "anyarray,int4")
	t.Define("array_ndims", describe(func(_, _ int64) types.Value { return int64(1) }), "anyarray")
	t.Define("array_dims", describe(func(lower, length int64) types.Value {
		return fmt.Sprintf("[%d:%d]", lower, lower+length-1)
	}), "anyarray")
	t.Define("cardinality", kernel.Total1(func(a array) int64 { return int64(len(a)) }), "anyarray")
}

func subscript(site *kernel.Site, a array, i int64) (types.Value, error) {
	if i -= lowerBound(site); i >= 0 && i < int64(len(a)) {
		return a[i], nil
	}
	return nil, nil
}

func slice(site *kernel.Site, a array, first, last int64) (array, error) {
	from, to := max(first-lowerBound(site), 0), min(last-lowerBound(site)+1, int64(len(a)))
	if from >= to {
		return array{}, nil
	}
	return a[from:to], nil
}

func subscripts(site *kernel.Site, args []types.Value) (types.Value, error) {
	rows := array{}
	if args[1].(int64) == 1 {
		for i := range args[0].(array) {
			rows = append(rows, int64(i)+lowerBound(site))
		}
	}
	if kernel.Optional(args, 2, false) {
		slices.Reverse(rows)
	}
	return rows, nil
}

func numbered(a array) array {
	rows := make(array, len(a))
	for i, v := range a {
		rows[i] = []types.Value{v, int64(i + 1)}
	}
	return rows
}

func concatenate(_ *kernel.Site, args []types.Value) (types.Value, error) {
	if args[0] == nil && args[1] == nil {
		return nil, nil
	}
	return slices.Concat(elements(args[0]), elements(args[1])), nil
}

func join(site *kernel.Site, args []types.Value) (types.Value, error) {
	if args[0] == nil || args[1] == nil {
		return nil, nil
	}
	a, element := args[0].(array), site.Args[0].Elem()
	typeOf, printed := func(int) types.Type { return element }, a
	if len(args) > 2 {
		printed = slices.Clone(a)
		for i, v := range a {
			if v == nil {
				printed[i] = args[2]
			}
		}
		typeOf = func(i int) types.Type {
			if a[i] == nil {
				return types.Text.Type()
			}
			return element
		}
	}
	return text.Join(site.Env, typeOf, printed, args[1].(string)), nil
}

func fill(_ *kernel.Site, args []types.Value) (types.Value, error) {
	if slices.ContainsFunc(args[1:], isNull) {
		return nil, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "dimension array or low bound array cannot be null")
	}
	lengths := args[1].(array)
	bounds := kernel.Optional(args, 2, slices.Repeat(array{int64(1)}, len(lengths)))
	switch {
	case slices.ContainsFunc(slices.Concat(lengths, bounds), isNull):
		return nil, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "dimension values cannot be null")
	case len(bounds) != len(lengths):
		return nil, types.Errorf(pgerrcode.ArraySubscriptError, "wrong number of array subscripts")
	case len(lengths) == 0:
		return array{}, nil
	case len(lengths) > 1:
		return nil, types.Unsupported("an array of more than one dimension")
	}
	length := lengths[0].(int64)
	switch {
	case length < 0 || length > kernel.MaxElements:
		return nil, kernel.ErrTooManyElements
	case length > 0 && bounds[0] != int64(1):
		return nil, types.Unsupported("an array that does not start at 1")
	}
	return slices.Repeat(args[:1], int(length)), nil
}

func isNull(v types.Value) bool { return v == nil }

func trim(a array, n int64) (array, error) {
	if n < 0 || n > int64(len(a)) {
		return nil, types.Errorf(pgerrcode.ArraySubscriptError, "number of elements to trim must be between 0 and %d", len(a))
	}
	return a[:int64(len(a))-n], nil
}

func sample(a array, n int64) (array, error) {
	if n < 0 || n > int64(len(a)) {
		return nil, types.Errorf(pgerrcode.InvalidParameterValue, "sample size must be between 0 and %d", len(a))
	}
	a = slices.Clone(a)
	rand.Shuffle(len(a), func(i, j int) { a[i], a[j] = a[j], a[i] })
	return a[:n], nil
}
