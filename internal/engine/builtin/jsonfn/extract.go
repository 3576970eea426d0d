package jsonfn

import (
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func (f flavor) defineExtraction(t kernel.Table) {
	name := string(f)
	for _, form := range []struct {
		arrow, suffix string
		result        func(raw) types.Value
	}{{">", "", raw.asJSON}, {">>", "_text", raw.asText}} {
		t.Define("-"+form.arrow, picking(f, f.field, form.result), name+",text")
		t.Define("-"+form.arrow, picking(f, f.element, form.result), name+",int4")
		t.Define("#"+form.arrow+" "+name+"_extract_path"+form.suffix, picking(f, f.follow, form.result), name+",_text")
		f.defineRows(t, name+"_each"+form.suffix, jsonb.Object, func(r raw) (rows []types.Value) {
			for key, value := range r.members {
				rows = append(rows, []types.Value{key.unquoted(), form.result(value)})
			}
			return rows
		})
		f.defineRows(t, name+"_array_elements"+form.suffix, jsonb.Array, func(r raw) (rows []types.Value) {
			for element := range r.elements {
				rows = append(rows, form.result(element))
			}
			return rows
		})
	}
	f.defineRows(t, name+"_object_keys", jsonb.Object, func(r raw) (rows []types.Value) {
		for key := range r.members {
			rows = append(rows, key.unquoted())
		}
		return rows
	})
	t.Define(name+"_typeof", kernel.Total1(func(s string) string { return rawOf(s).kind().String() }), name)
	t.Define(name+"_array_length", kernel.Of1(func(s string) (int64, error) {
		if kind := rawOf(s).kind(); kind != jsonb.Array {
			return 0, invalidParameter("cannot get array length of a JSON %s", kind)
		}
		return rawOf(s).length(), nil
	}), name)
}

// open prepares a document for a function that reads its strings.
func (f flavor) open(document string) (raw, error) {
	if f == binaryJSON {
		return raw(document), nil
	}
	return rawOf(document), rawOf(document).checkEscapes()
}

func picking[K any](f flavor, pick func(raw, K) raw, result func(raw) types.Value) kernel.Kernel {
	return kernel.Of2(func(document string, key K) (types.Value, error) {
		r, err := f.open(document)
		if err != nil {
			return nil, err
		}
		return result(pick(r, key)), nil
	})
}

func (f flavor) defineRows(t kernel.Table, name string, want jsonb.Kind, rows func(raw) []types.Value) {
	t.Define(name, kernel.Of1(func(document string) ([]types.Value, error) {
		r, err := f.open(document)
		switch {
		case r.kind() != want && (err == nil || r.kind() != jsonb.String):
			return nil, invalidParameter("cannot call %s on a JSON %s", name, r.kind())
		case err != nil && name != "json_array_elements": // which reads no string
			return nil, err
		case r.kind() != want:
			return nil, invalidParameter("cannot call %s on a scalar", name)
		}
		return rows(r), nil
	}), string(f))
}

// field finds a key. In json it may occur again, and then the last counts.
func (f flavor) field(r raw, name string) (found raw) {
	if r.kind() != jsonb.Object {
		return ""
	}
	for key, value := range r.members {
		if key.unquoted() == name {
			if found = value; f == binaryJSON {
				break
			}
		}
	}
	return found
}

// element takes a jsonb scalar for an array of one.
func (f flavor) element(r raw, index int64) raw {
	switch {
	case r.kind() == jsonb.Array:
		return r.at(index)
	case f == binaryJSON && r.kind() != jsonb.Object && (index == 0 || index == -1):
		return r
	}
	return ""
}

func (f flavor) follow(r raw, path []types.Value) raw {
	if len(path) == 0 || r == "" {
		return r
	}
	step, ok := path[0].(string)
	if index, isIndex := parseIndex(step); isIndex && r.kind() == jsonb.Array {
		return f.follow(r.at(index), path[1:])
	}
	if !ok || r.kind() != jsonb.Object {
		return ""
	}
	// Of a repeated key, the last under which the rest of the path exists counts.
	var found raw
	for key, value := range r.members {
		if key.unquoted() != step {
			continue
		}
		if within := f.follow(value, path[1:]); within != "" {
			found = within
		}
	}
	return found
}
