package jsonfn

import (
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func (f flavor) defineBuilders(t kernel.Table) {
	name := string(f)
	t.Define("to_"+name, kernel.At1(func(site *kernel.Site, v types.Value) (types.Value, error) {
		return f.finish(appendJSON(nil, site.Env, site.Args[0], v))
	}), "anyelement")
	t.Define(name+"_build_array", kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		return f.finish(appendList(nil, "[]", ", ", len(args), func(dst []byte, i int) []byte {
			return appendJSON(dst, site.Env, site.Args[i], args[i])
		}))
	}), "", "any")
	t.Define(name+"_build_object", kernel.Lenient(f.buildObject), "", "any")
	t.Define(name+"_object", kernel.At1(func(site *kernel.Site, pairs []types.Value) (types.Value, error) {
		if len(pairs)%2 != 0 {
			return nil, types.Errorf(pgerrcode.ArraySubscriptError, "array must have even number of elements")
		}
		return f.object(site.Env, pairs, func(int) types.Type { return types.Text.Type() })
	}), "_text")
	t.Define(name+"_object", kernel.At2(func(site *kernel.Site, keys, values []types.Value) (types.Value, error) {
		if len(keys) != len(values) {
			return nil, types.Errorf(pgerrcode.ArraySubscriptError, "mismatched array dimensions")
		}
		var pairs []types.Value
		for i := range keys {
			pairs = append(pairs, keys[i], values[i])
		}
		return f.object(site.Env, pairs, func(int) types.Type { return types.Text.Type() })
	}), "_text,_text")
}

// finish turns JSON text into a value of the type.
func (f flavor) finish(document []byte) (types.Value, error) {
	if f == plainJSON {
		return string(document), nil
	}
	v, err := types.ParseJSONB(string(document))
	if err != nil {
		return nil, err
	}
	return v.String(), nil
}

func (f flavor) buildObject(site *kernel.Site, args []types.Value) (types.Value, error) {
	if len(args)%2 != 0 {
		return nil, invalidParameter("argument list must have even number of elements").
			WithHint("The arguments of %s_build_object() must consist of alternating keys and values.", f)
	}
	for i := 0; i < len(args) && f == binaryJSON; i += 2 {
		if args[i] == nil {
			return nil, invalidParameter("argument %d: key must not be null", i+1)
		}
	}
	return f.object(site.Env, args, func(i int) types.Type { return site.Args[i] })
}

func (f flavor) object(env *types.Env, pairs []types.Value, typeOf func(int) types.Type) (types.Value, error) {
	for i := 0; i < len(pairs); i += 2 {
		switch t := typeOf(i); {
		case pairs[i] == nil:
			return nil, nullNotAllowed("null value not allowed for object key")
		case t.OID == types.JSON || t.OID == types.JSONB || t.Layout() == types.LayoutArray || t.Layout() == types.LayoutRecord:
			return nil, invalidParameter("key value must be scalar, not array, composite, or json")
		}
	}
	return f.finish(appendList(nil, "{}", ", ", len(pairs)/2, func(dst []byte, i int) []byte {
		dst = jsonb.AppendString(dst, scalarText(env, typeOf(2*i), pairs[2*i]))
		return appendJSON(append(dst, " : "...), env, typeOf(2*i+1), pairs[2*i+1])
	}))
}

func appendList(dst []byte, brackets, separator string, count int, appendItem func([]byte, int) []byte) []byte {
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = appendItem(dst, i)
	}
	return append(dst, brackets[1])
}

func appendJSON(dst []byte, env *types.Env, t types.Type, v types.Value) []byte {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...)
	case []types.Value:
		return appendComposite(dst, env, t, v, ",")
	}
	text := scalarText(env, t, v)
	switch t.OID {
	case types.Bool, types.JSON, types.JSONB, types.Int2, types.Int4, types.Int8:
		return append(dst, text...)
	case types.Float4, types.Float8, types.Numeric:
		if !strings.ContainsAny(text, "NI") { // NaN and Infinity are no numbers in JSON
			return append(dst, text...)
		}
	}
	return jsonb.AppendString(dst, text)
}

func appendComposite(dst []byte, env *types.Env, t types.Type, items []types.Value, separator string) []byte {
	if t.Layout() == types.LayoutArray {
		element := t.Elem()
		return appendList(dst, "[]", separator, len(items), func(dst []byte, i int) []byte { return appendJSON(dst, env, element, items[i]) })
	}
	return appendList(dst, "{}", separator, len(items), func(dst []byte, i int) []byte {
		field := t.Row.Fields[i]
		return appendJSON(append(jsonb.AppendString(dst, field.Name), ':'), env, field.Type, items[i])
	})
}

// scalarText prints a value, with dates in ISO 8601 whatever the client's style.
func scalarText(env *types.Env, t types.Type, v types.Value) string {
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v)
	case types.Days, types.Micros:
		iso := *env
		iso.DateStyle = "ISO, MDY"
		text, bc := strings.CutSuffix(types.FormatText(&iso, t, v), " BC")
		if n := len(text); t.OID == types.TimestampTZ && (text[n-3] == '+' || text[n-3] == '-') {
			text += ":00"
		}
		if text = strings.Replace(text, " ", "T", 1); bc {
			text += " BC"
		}
		return text
	}
	return types.FormatText(env, t, v)
}
