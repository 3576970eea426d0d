package jsonfn

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func defineContainment(t kernel.Table) {
	t.Define("@> jsonb_contains", kernel.Total2(func(a, b string) bool { return containsDocument(raw(a), raw(b)) }), "jsonb,jsonb")
	t.Define("<@ jsonb_contained", kernel.Total2(func(a, b string) bool { return containsDocument(raw(b), raw(a)) }), "jsonb,jsonb")
	t.Define("? jsonb_exists", kernel.Total2(func(s, key string) bool { return hasKey(raw(s), key) }), "jsonb,text")
	t.Define("?| jsonb_exists_any", kernel.Total2(func(s string, keys []types.Value) bool { return anyKey(raw(s), keys, true) }), "jsonb,_text")
	t.Define("?& jsonb_exists_all", kernel.Total2(func(s string, keys []types.Value) bool { return !anyKey(raw(s), keys, false) }), "jsonb,_text")
}

func hasKey(r raw, key string) bool {
	is := func(r raw) bool { return r.kind() == jsonb.String && r.unquoted() == key }
	if r.kind() == jsonb.Array {
		return r.anyElement(is)
	}
	return is(r) || binaryJSON.field(r, key) != ""
}

func anyKey(r raw, keys []types.Value, present bool) bool {
	return slices.ContainsFunc(keys, func(key types.Value) bool { return key != nil && hasKey(r, key.(string)) == present })
}

func (r raw) anyElement(test func(raw) bool) bool {
	for element := range r.elements {
		if test(element) {
			return true
		}
	}
	return false
}

// containsDocument adds the rule of the top level, where an array contains a bare scalar.
func containsDocument(whole, part raw) bool {
	if whole.kind() == jsonb.Array && !part.isContainer() {
		part = "[" + part + "]"
	}
	return contains(whole, part)
}

func contains(whole, part raw) bool {
	if whole == "" || whole.kind() != part.kind() {
		return false
	}
	switch part.kind() {
	case jsonb.Array:
		return !part.anyElement(func(sought raw) bool {
			return !whole.anyElement(func(element raw) bool { return contains(element, sought) })
		})
	case jsonb.Object:
		for key, value := range part.members {
			if !contains(binaryJSON.field(whole, key.unquoted()), value) {
				return false
			}
		}
		return true
	case jsonb.Number:
		return withoutScale(whole) == withoutScale(part)
	}
	return whole == part
}

func withoutScale(number raw) string {
	if !strings.Contains(string(number), ".") {
		return string(number)
	}
	return strings.TrimSuffix(strings.TrimRight(string(number), "0"), ".")
}
