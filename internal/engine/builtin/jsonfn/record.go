package jsonfn

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

func (f flavor) defineRecords(t kernel.Table) {
	t.Define(string(f)+"_to_record", f.reading(f.record), string(f))
	t.Define(string(f)+"_to_recordset", f.reading(func(env *types.Env, t types.Type, r raw) (types.Value, error) {
		if r.kind() != jsonb.Array {
			return nil, invalidParameter("cannot call %s_to_recordset on a non-array", f)
		}
		return convertEach(r, func(element raw) (types.Value, error) { return f.record(env, t, element) })
	}), string(f))
}

// reading converts a document to the columns that the query declares for the call.
func (f flavor) reading(convert func(*types.Env, types.Type, raw) (types.Value, error)) kernel.Kernel {
	return kernel.At1(func(site *kernel.Site, document string) (types.Value, error) {
		r, err := f.open(document)
		if err != nil {
			return nil, err
		}
		if site.Result.Row == nil {
			return nil, types.Unsupported("%s_to_record without a column definition list", f)
		}
		return convert(site.Env, site.Result, r)
	})
}

func convertEach(array raw, convert func(raw) (types.Value, error)) (types.Value, error) {
	values := []types.Value{}
	for element := range array.elements {
		v, err := convert(element)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (f flavor) record(env *types.Env, t types.Type, r raw) (_ types.Value, err error) {
	if r.kind() != jsonb.Object {
		return nil, invalidParameter("cannot make a record of a JSON %s", r.kind())
	}
	fields := make([]types.Value, len(t.Row.Fields))
	for i, field := range t.Row.Fields {
		if fields[i], err = f.column(env, field.Type, f.field(r, field.Name)); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (f flavor) column(env *types.Env, t types.Type, r raw) (types.Value, error) {
	text, present := r.asText().(string)
	switch {
	case !present:
		return nil, nil
	case t.OID == types.JSON || t.OID == types.JSONB:
		return types.ParseText(env, t, string(r))
	case t.Layout() != types.LayoutArray || r.kind() == jsonb.String:
		return types.ParseText(env, t, text)
	case r.kind() != jsonb.Array:
		return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, "expected JSON array")
	case r.at(0) != "" && r.at(0).kind() == jsonb.Array:
		return nil, types.Unsupported("an array of more than one dimension")
	}
	element := types.Type{OID: t.OID.Elem(), Mod: t.Mod}
	return convertEach(r, func(item raw) (types.Value, error) { return f.column(env, element, item) })
}
