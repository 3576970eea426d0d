package jsonfn

import (
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func defineLayouts(t kernel.Table) {
	composite := kernel.Strict(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		separator := ","
		if kernel.Optional(args, 1, false) {
			separator = ",\n "
		}
		return string(appendComposite(nil, site.Env, site.Args[0], args[0].([]types.Value), separator)), nil
	})
	t.Define("row_to_json", composite, "record", "record,bool")
	t.Define("array_to_json", composite, "anyarray", "anyarray,bool")
	t.Define("jsonb_pretty", kernel.Total1(func(s string) string { return string(appendIndented(nil, raw(s), "\n")) }), "jsonb")
	for _, f := range []flavor{plainJSON, binaryJSON} {
		t.Define(string(f)+"_strip_nulls", kernel.Of1(func(document string) (types.Value, error) {
			r, err := f.open(document)
			if err != nil {
				return nil, err
			}
			return f.finish(appendWithoutNulls(nil, r))
		}), string(f))
	}
}

// children lists a container's values, each with its key if it has one.
func (r raw) children(yield func(key, value raw) bool) {
	if r.kind() == jsonb.Object {
		r.members(yield)
		return
	}
	r.elements(func(element raw) bool { return yield("", element) })
}

func (r raw) isContainer() bool { return r.kind() == jsonb.Array || r.kind() == jsonb.Object }

func appendIndented(dst []byte, r raw, margin string) []byte {
	if !r.isContainer() {
		return append(dst, r...)
	}
	dst = append(dst, r[0])
	inner, comma := margin+strings.Repeat(" ", 4), ""
	for key, value := range r.children {
		if dst = append(append(dst, comma...), inner...); key != "" {
			dst = append(append(dst, key...), ": "...)
		}
		dst, comma = appendIndented(dst, value, inner), ","
	}
	return append(append(dst, margin...), r[len(r)-1])
}

func appendWithoutNulls(dst []byte, r raw) []byte {
	if r.kind() == jsonb.String {
		return jsonb.AppendString(dst, r.unquoted())
	}
	if !r.isContainer() {
		return append(dst, r...)
	}
	dst = append(dst, r[0])
	comma := ""
	for key, value := range r.children {
		if key != "" && value.kind() == jsonb.Null {
			continue
		}
		if dst = append(dst, comma...); key != "" {
			dst = append(appendWithoutNulls(dst, key), ':')
		}
		dst, comma = appendWithoutNulls(dst, value), ","
	}
	return append(dst, r[len(r)-1])
}
