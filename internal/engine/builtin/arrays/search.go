package arrays

import (
	"slices"
	"sort"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineSearches(t kernel.Table) {
	const sought = "anycompatiblearray,anycompatible"
	t.Define("array_position", searching(position), sought, sought+",int4")
	t.Define("array_positions", searching(positions), sought)
	t.Define("array_remove", searching(remove), sought)
	t.Define("array_replace", searching(replace), sought+",anycompatible")
	t.Define("@>", kernel.At2(func(site *kernel.Site, a, b array) (bool, error) { return contains(site, a, b), nil }), "anyarray,anyarray")
	t.Define("<@", kernel.At2(func(site *kernel.Site, a, b array) (bool, error) { return contains(site, b, a), nil }), "anyarray,anyarray")
	t.Define("&&", kernel.At2(func(site *kernel.Site, a, b array) (bool, error) {
		return slices.ContainsFunc(b, func(v types.Value) bool { return has(site, a, v) }), nil
	}), "anyarray,anyarray")
	t.Define("width_bucket", kernel.At2(bucket), "anycompatible,anycompatiblearray")
}

// sameAs tests elements of a call's first argument for being v, where NULL is the same as NULL.
func sameAs(site *kernel.Site, v types.Value) func(types.Value) bool {
	element := site.Args[0].Elem()
	return func(other types.Value) bool {
		if v == nil || other == nil {
			return v == nil && other == nil
		}
		return types.Compare(element, v, other) == 0
	}
}

func has(site *kernel.Site, a array, v types.Value) bool {
	return v != nil && slices.ContainsFunc(a, sameAs(site, v))
}

func contains(site *kernel.Site, a, b array) bool {
	return !slices.ContainsFunc(b, func(v types.Value) bool { return !has(site, a, v) })
}

// search is a call that looks for its second argument in its first.
type search struct {
	array   array
	lower   int64
	matches func(types.Value) bool
	more    []types.Value // the further arguments
}

func searching(f func(search) (types.Value, error)) kernel.Kernel {
	return kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		return f(search{args[0].(array), lowerBound(site), sameAs(site, args[1]), args[2:]})
	})
}

func position(s search) (types.Value, error) {
	if len(s.more) > 0 && s.more[0] == nil {
		if len(s.array) == 0 || s.matches(nil) && !slices.ContainsFunc(s.array, isNull) {
			return nil, nil
		}
		return nil, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "initial position must not be null")
	}
	for i := max(kernel.Optional(s.more, 0, s.lower)-s.lower, 0); i < int64(len(s.array)); i++ {
		if s.matches(s.array[i]) {
			return i + s.lower, nil
		}
	}
	return nil, nil
}

func positions(s search) (types.Value, error) {
	found := array{}
	for i, v := range s.array {
		if s.matches(v) {
			found = append(found, int64(i)+s.lower)
		}
	}
	return found, nil
}

func remove(s search) (types.Value, error) {
	return slices.DeleteFunc(slices.Clone(s.array), s.matches), nil
}

func replace(s search) (types.Value, error) {
	out := slices.Clone(s.array)
	for i, v := range out {
		if s.matches(v) {
			out[i] = s.more[0]
		}
	}
	return out, nil
}

func bucket(site *kernel.Site, v types.Value, thresholds array) (int64, error) {
	if slices.ContainsFunc(thresholds, isNull) {
		return 0, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "thresholds array must not contain NULLs")
	}
	element := site.Args[1].Elem()
	return int64(sort.Search(len(thresholds), func(i int) bool { return types.Compare(element, v, thresholds[i]) < 0 })), nil
}
