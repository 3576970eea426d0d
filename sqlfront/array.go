package sqlfront

import (
	"math"
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func (s *scope) array(n *pg.A_ArrayExpr) (plan.Expr, error) {
	if len(n.Elements) == 0 {
		return nil, s.errorAt(n.Location, pgerrcode.IndeterminateDatatype, "cannot determine type of empty array").
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[].")
	}
	elements, t, err := s.unified("ARRAY", n.Elements)
	if err != nil {
		return nil, err
	}
	t, err = arrayType(t)
	return &plan.Array{Elems: elements, T: t}, s.placed(n.Location, err)
}

// arrayOf binds ARRAY[...] under a cast, which applies to each element.
func (s *scope) arrayOf(n *pg.A_ArrayExpr, element types.Type) (plan.Expr, error) {
	elements, err := each(n.Elements, func(node *pg.Node) (plan.Expr, error) {
		e, err := s.expr(node)
		if err != nil {
			return nil, err
		}
		if e.Type().OID.Elem() != 0 {
			return nil, s.unsupported(n.Location, "a multidimensional array")
		}
		return s.explicitCast(e, element, n.Location)
	})
	return &plan.Array{Elems: elements, T: types.ArrayOf(element)}, err
}

// indirection binds the fields and subscripts after an expression.
func (s *scope) indirection(n *pg.A_Indirection) (plan.Expr, error) {
	e, err := s.expr(n.Arg)
	for i, step := range n.Indirection {
		switch {
		case err != nil:
			return nil, err
		case step.GetAStar() != nil:
			return nil, s.errorAt(start(n.Arg), pgerrcode.FeatureNotSupported, `row expansion via "*" is not supported here`)
		case step.GetString_() != nil:
			e, err = s.namedField(e, step.GetString_().Sval, n.Arg)
		case e.Type().OID.Elem() != 0 && i+1 < len(n.Indirection) && n.Indirection[i+1].GetAIndices() != nil:
			return nil, s.unsupported(start(n.Arg), "a multidimensional array")
		default:
			e, err = s.subscript(e, step.GetAIndices(), n.Arg)
		}
	}
	return e, err
}

func (b *binder) namedField(record plan.Expr, name string, from *pg.Node) (plan.Expr, error) {
	if record.Type().OID != types.Record {
		return nil, b.errorAt(start(from), pgerrcode.WrongObjectType,
			"column notation .%s applied to type %s, which is not a composite type", name, typeNameOf(record))
	}
	i := slices.IndexFunc(record.Type().Row.Fields, func(f types.Field) bool { return f.Name == name })
	if i < 0 {
		return nil, b.errorAt(start(from), pgerrcode.UndefinedColumn, `could not identify column "%s" in record data type`, name)
	}
	return field(record, i), nil
}

func (s *scope) subscript(e plan.Expr, n *pg.A_Indices, from *pg.Node) (plan.Expr, error) {
	t := e.Type()
	switch {
	case t.OID == types.JSONB:
		return s.jsonSubscript(e, n, from)
	case t.OID == types.Name:
		return nil, s.unsupported(start(from), "a subscript of type name")
	case t.OID.Elem() == 0:
		return nil, s.errorAt(start(from), pgerrcode.DatatypeMismatch,
			"cannot subscript type %s because it does not support subscripting", typeName(t.OID))
	}
	lower, err := s.arrayIndex(n.Lidx, math.MinInt32)
	if err != nil {
		return nil, err
	}
	upper, err := s.arrayIndex(n.Uidx, math.MaxInt32)
	if n.IsSlice {
		// A slice of int2vector or oidvector is an ordinary array.
		t.OID = t.OID.Elem().Array()
		return &plan.Call{Func: plan.Slice, Args: []plan.Expr{e, lower, upper}, T: t}, err
	}
	element := &plan.Call{Func: plan.Subscript, Args: []plan.Expr{e, upper}, T: t.Elem()}
	t.OID = t.OID.Elem()
	return cast(element, t, false), err
}

func (s *scope) arrayIndex(node *pg.Node, absent int64) (plan.Expr, error) {
	if node == nil {
		return &plan.Const{T: types.Int4.Type(), Value: absent}, nil
	}
	e, err := s.expr(node)
	if err != nil {
		return nil, err
	}
	if !assignable(e, types.Int4) {
		return nil, s.errorAt(start(node), pgerrcode.DatatypeMismatch, "array subscript must have type integer")
	}
	return s.convert(e, types.Int4.Type())
}

// jsonSubscript is one step of a path: '0' finds an array's element, and 0 finds an object's key.
func (s *scope) jsonSubscript(e plan.Expr, n *pg.A_Indices, from *pg.Node) (plan.Expr, error) {
	if n.IsSlice {
		return nil, s.errorAt(start(from), pgerrcode.DatatypeMismatch, "jsonb subscript does not support slices")
	}
	key, err := s.value(n.Uidx)
	if err != nil {
		return nil, err
	}
	if oid := key.Type().OID; !canCast(oid, types.Int4, pgdef.Implicit) && !canCast(oid, types.Text, pgdef.Implicit) {
		return nil, s.errorAt(start(n.Uidx), pgerrcode.DatatypeMismatch, "subscript type %s is not supported", typeName(oid)).
			WithHint("jsonb subscript must be coercible to either integer or text.")
	}
	return s.operate("#>", e, &plan.Array{Elems: []plan.Expr{cast(key, text, false)}, T: types.ArrayOf(text)}, nowhere)
}
