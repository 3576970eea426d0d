package jsonfn

import (
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func defineEdits(t kernel.Table) {
	t.Define("|| jsonb_concat", kernel.Of2(concatenate), "jsonb,jsonb")
	t.Define("-", kernel.Of2(deleteKeys), "jsonb,_text")
	t.Define("-", kernel.Of2(func(s string, key types.Value) (types.Value, error) { return deleteKeys(s, []types.Value{key}) }), "jsonb,text")
	t.Define("-", kernel.Of2(deleteElement), "jsonb,int4")
	t.Define("#- jsonb_delete_path", kernel.Of2(func(s string, path []types.Value) (types.Value, error) {
		return edit{path: path}.apply(s)
	}), "jsonb,_text")
	t.Define("jsonb_set", kernel.Strict(set), "jsonb,_text,jsonb,bool")
	t.Define("jsonb_set_lax", kernel.Lenient(setLax), "jsonb,_text,jsonb,bool,text")
	t.Define("jsonb_insert", kernel.Strict(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
		return edit{create: true, insert: true, after: args[3].(bool)}.put(args)
	}), "jsonb,_text,jsonb,bool")
}

// concatenate joins the texts. Parsing them again settles the order of keys, and repeated ones.
func concatenate(a, b string) (types.Value, error) {
	brackets := "[]"
	if raw(a).kind() == jsonb.Object && raw(b).kind() == jsonb.Object {
		brackets = "{}"
	}
	var contents []string
	for _, s := range []string{a, b} {
		if s[0] == brackets[0] {
			s = s[1 : len(s)-1]
		}
		if s != "" {
			contents = append(contents, s)
		}
	}
	return binaryJSON.finish(appendList(nil, brackets, ",", len(contents), func(dst []byte, i int) []byte { return append(dst, contents[i]...) }))
}

func parseContainer(document string) (jsonb.Value, error) {
	if !raw(document).isContainer() {
		return jsonb.Value{}, invalidParameter("cannot change a part of a scalar")
	}
	return types.ParseJSONB(document)
}

func deleteKeys(document string, keys []types.Value) (types.Value, error) {
	v, err := parseContainer(document)
	if err != nil {
		return nil, err
	}
	listed := func(key string) bool { return slices.Contains(keys, types.Value(key)) }
	v.Members = slices.DeleteFunc(v.Members, func(m jsonb.Member) bool { return listed(m.Key) })
	v.Elems = slices.DeleteFunc(v.Elems, func(e jsonb.Value) bool { return e.Kind == jsonb.String && listed(e.Text) })
	return v.String(), nil
}

func deleteElement(document string, index int64) (types.Value, error) {
	v, err := parseContainer(document)
	switch {
	case err != nil:
		return nil, err
	case v.Kind == jsonb.Object:
		return nil, invalidParameter("cannot delete from object using integer index")
	}
	err = edit{}.inArray(&v, int(index), 0)
	return v.String(), err
}

func set(_ *kernel.Site, args []types.Value) (types.Value, error) {
	return edit{create: args[3].(bool)}.put(args)
}

func setLax(site *kernel.Site, args []types.Value) (types.Value, error) {
	switch treatment := args[4]; {
	case args[0] == nil || args[1] == nil || args[3] == nil:
		return nil, nil
	case args[2] != nil && treatment != nil:
		return set(site, args)
	case treatment == "use_json_null":
		return set(site, []types.Value{args[0], args[1], "null", args[3]})
	case treatment == "delete_key":
		return edit{path: args[1].([]types.Value)}.apply(args[0].(string))
	case treatment == "return_target":
		return args[0], nil
	case treatment == "raise_exception":
		return nil, nullNotAllowed("JSON value must not be null")
	}
	return nil, invalidParameter(`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
}

// edit changes what a path leads to.
type edit struct {
	path          []types.Value
	values        []jsonb.Value // what to put there: one value, or none to delete
	create        bool          // the path's last step need not exist
	insert, after bool          // what is there stays
}

// put applies the arguments (document, path, value).
func (e edit) put(args []types.Value) (types.Value, error) {
	v, err := types.ParseJSONB(args[2].(string))
	if err != nil {
		return nil, err
	}
	e.path, e.values = args[1].([]types.Value), []jsonb.Value{v}
	return e.apply(args[0].(string))
}

func (e edit) apply(document string) (types.Value, error) {
	v, err := parseContainer(document)
	if err == nil && len(e.path) > 0 && (e.create || len(v.Elems)+len(v.Members) > 0) {
		err = e.descend(&v, 0)
	}
	if err != nil {
		return nil, err
	}
	return v.String(), nil
}

func (e edit) descend(v *jsonb.Value, level int) error {
	step, present := e.path[level].(string)
	switch {
	case !present:
		return nullNotAllowed("path element at position %d is null", level+1)
	case v.Kind == jsonb.Object:
		return e.inObject(v, step, level)
	case v.Kind != jsonb.Array:
		return nil
	}
	index, ok := parseIndex(step)
	if !ok {
		return types.Errorf(pgerrcode.InvalidTextRepresentation, `path element at position %d is not an integer: "%s"`, level+1, step)
	}
	return e.inArray(v, int(index), level)
}

func (e edit) inObject(v *jsonb.Value, key string, level int) error {
	i, found := slices.BinarySearchFunc(v.Members, key, func(m jsonb.Member, key string) int { return jsonb.CompareKeys(m.Key, key) })
	switch last := level == len(e.path)-1; {
	case !found:
		if last && e.create {
			v.Members = slices.Insert(v.Members, i, jsonb.Member{Key: key, Value: e.values[0]})
		}
	case !last:
		return e.descend(&v.Members[i].Value, level+1)
	case e.insert:
		return invalidParameter("cannot replace existing key").WithHint("Try using the function jsonb_set to replace key value.")
	case len(e.values) == 0:
		v.Members = slices.Delete(v.Members, i, i+1)
	default:
		v.Members[i].Value = e.values[0]
	}
	return nil
}

func (e edit) inArray(v *jsonb.Value, i, level int) error {
	if i < 0 {
		i += len(v.Elems)
	}
	switch last := level >= len(e.path)-1; {
	case i < 0 || i >= len(v.Elems):
		if last && e.create {
			v.Elems = slices.Insert(v.Elems, min(max(i, 0), len(v.Elems)), e.values...)
		}
	case !last:
		return e.descend(&v.Elems[i], level+1)
	case e.after:
		v.Elems = slices.Insert(v.Elems, i+1, e.values...)
	case e.insert:
		v.Elems = slices.Insert(v.Elems, i, e.values...)
	default:
		v.Elems = slices.Replace(v.Elems, i, i+1, e.values...)
	}
	return nil
}
