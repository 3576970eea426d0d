package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func polymorphic(oid types.OID) bool {
	switch oid {
	case pgdef.AnyElement, pgdef.AnyArray, pgdef.AnyNonArray, pgdef.AnyEnum, pgdef.AnyRange, pgdef.AnyMultirange,
		pgdef.AnyCompatible, pgdef.AnyCompatibleArray, pgdef.AnyCompatibleNonArray, pgdef.AnyCompatibleRange, pgdef.AnyCompatibleMultirange:
		return true
	}
	return false
}

// generics are the types that polymorphic parameters stand for in one call.
// Those that no argument tells have OID 0.
type generics struct{ element, array, compatible types.Type }

// inferGenerics reports false if the arguments do not fit the polymorphic parameters.
// No value here is an enum or a range, so only an untyped argument can be one.
func inferGenerics(args []types.Type, params []types.OID) (g generics, ok bool) {
	var compatible []types.Type
	agree := func(slot *types.Type, t types.Type) bool {
		if slot.OID == 0 {
			*slot = t.Bare()
		}
		return slot.OID == t.OID
	}
	for i, param := range params {
		arg, fits := args[i], true
		switch {
		case param == pgdef.AnyEnum:
			fits = false
		case !polymorphic(param) || !known(arg.OID):
		case param == pgdef.AnyElement || param == pgdef.AnyNonArray:
			fits = agree(&g.element, arg)
		case param == pgdef.AnyArray:
			fits = arg.OID.Elem() != 0 && agree(&g.array, arg) && agree(&g.element, arg.Elem())
		case param == pgdef.AnyCompatible || param == pgdef.AnyCompatibleNonArray:
			compatible = append(compatible, arg)
		case param == pgdef.AnyCompatibleArray && arg.OID.Elem() != 0:
			compatible = append(compatible, arg.Elem())
		default:
			fits = false
		}
		if !fits {
			return g, false
		}
	}
	g.compatible, ok = sharedType(compatible)
	return g, ok && (g.element.OID.Elem() == 0 || !slices.Contains(params, pgdef.AnyNonArray)) &&
		(g.compatible.OID.Elem() == 0 || !slices.Contains(params, pgdef.AnyCompatibleNonArray))
}

// resolve gives the type that a declared type stands for.
func (g generics) resolve(declared types.OID) (types.Type, error) {
	switch {
	case !polymorphic(declared):
		return declared.Type(), nil
	case declared == pgdef.AnyCompatible || declared == pgdef.AnyCompatibleNonArray:
		return g.compatible, nil
	case declared == pgdef.AnyCompatibleArray:
		return arrayType(g.compatible)
	case g.element.OID == 0 || declared != pgdef.AnyArray && declared != pgdef.AnyElement && declared != pgdef.AnyNonArray:
		return types.Type{}, types.Errorf(pgerrcode.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
	case declared != pgdef.AnyArray:
		return g.element, nil
	case g.array.OID != 0:
		return g.array, nil
	}
	return arrayType(g.element)
}

func arrayType(element types.Type) (types.Type, error) {
	switch {
	case element.OID.Elem() != 0:
		return element, types.Unsupported("a multidimensional array")
	case element.OID.Array() == 0:
		return element, types.Errorf(pgerrcode.UndefinedObject, "could not find array type for data type %s", typeName(element.OID))
	}
	return types.ArrayOf(element), nil
}

// fit converts arguments to the parameters of the overload that was chosen for them.
func (b *binder) fit(args []plan.Expr, params []types.OID) ([]plan.Expr, generics, error) {
	g, _ := inferGenerics(collect(args, plan.Expr.Type), params)
	out := make([]plan.Expr, len(args))
	for i, arg := range args {
		if params[i] == pgdef.Any || arg.Type().OID == types.Record && category(params[i]) == compositeCategory {
			out[i] = b.anyTyped(arg)
			continue
		}
		t, err := g.resolve(params[i])
		if err == nil {
			out[i], err = b.convert(arg, t)
		}
		if err != nil {
			return nil, g, err
		}
	}
	return out, g, nil
}

// resultType is resolve for a result, which must be a type that has values here.
func (b *binder) resultType(g generics, declared types.OID, at int32) (types.Type, error) {
	t, err := g.resolve(declared)
	if err != nil {
		return t, err
	}
	return t, b.checkSupported(t.OID, at)
}
