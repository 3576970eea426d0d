package sqlfront

import (
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const rewriteHint = "You will need to rewrite or cast the expression."

// Values of pg_type.typcategory.
const (
	stringCategory    = 'S'
	dateCategory      = 'D'
	compositeCategory = 'C'
)

func category(oid types.OID) byte { return pgdef.TypeByOID(oid).Category }

func typeName(oid types.OID) string {
	if t := pgdef.TypeByOID(oid); t != nil {
		return t.SQLName
	}
	return oid.SQLName()
}

func typeNameOf(e plan.Expr) string { return typeName(e.Type().OID) }

func isRecord(t types.Type) bool { return t.OID == types.Record || t.OID.Elem() == types.Record }

func (b *binder) checkSupported(oid types.OID, at int32) error {
	if oid.Type().Layout() == types.LayoutNone {
		return b.unsupported(at, "type %s", typeName(oid))
	}
	return nil
}

// canCast reports whether PostgreSQL converts between two types in a context.
func canCast(from, to types.OID, context pgdef.CastContext) bool {
	if from == to || from == types.Unknown {
		return true
	}
	if c := pgdef.CastBetween(from, to); c != nil {
		return c.Context == pgdef.Implicit || c.Context == context || context == pgdef.Explicit
	}
	source, target := pgdef.TypeByOID(from), pgdef.TypeByOID(to)
	switch {
	case source == nil || target == nil:
		return false
	case from == types.Record && target.Category == compositeCategory:
		return true
	case from.Elem() != 0 && target.Elem != 0 && pgdef.TypeByOID(target.Elem).Array == to:
		return canCast(from.Elem(), target.Elem, context)
	case target.Category == stringCategory:
		return context != pgdef.Implicit
	}
	return source.Category == stringCategory && context == pgdef.Explicit
}

func assignable(e plan.Expr, to types.OID) bool { return canCast(e.Type().OID, to, pgdef.Assignment) }

// convert applies a conversion that canCast allows and that the query did not spell out.
func (b *binder) convert(e plan.Expr, t types.Type) (plan.Expr, error) {
	if from := e.Type(); from.OID == t.OID && t.Mod == types.NoMod {
		if t.Row != nil && !sameShape(from, t) {
			return nil, b.unsupported(b.locate(e), "mixing records whose fields have different types")
		}
		return e, nil
	}
	return b.conversion(e, t, false)
}

func (b *binder) conversion(e plan.Expr, t types.Type, explicit bool) (out plan.Expr, err error) {
	switch untyped := e.(type) {
	case *literal:
		out, err = b.readLiteral(untyped, t)
	case *parameter:
		out, err = b.inferParameter(untyped, t.OID)
	default:
		out, err = e, b.checkSupported(t.OID, nowhere)
	}
	if err != nil {
		return nil, err
	}
	if out = cast(out, t, explicit); out != e {
		b.derive(out, e)
	}
	return out, nil
}

func sameShape(x, y types.Type) bool {
	if x.Row == nil || y.Row == nil {
		return x.OID == y.OID
	}
	return x.OID == y.OID && slices.EqualFunc(x.Row.Fields, y.Row.Fields, func(x, y types.Field) bool { return sameShape(x.Type, y.Type) })
}

// cast converts a typed expression. The commonest conversions of constants are done at once.
func cast(e plan.Expr, t types.Type, explicit bool) plan.Expr {
	from := e.Type()
	if from.OID == t.OID && from.Mod == t.Mod {
		return e
	}
	if c, ok := e.(*plan.Const); ok {
		if value, ok := convertConstant(c, t, explicit); ok {
			return &plan.Const{T: t, Value: value}
		}
	}
	return &plan.Cast{Arg: e, T: t, Explicit: explicit}
}

func convertConstant(c *plan.Const, t types.Type, explicit bool) (types.Value, bool) {
	switch from := c.T.OID; {
	case c.Value == nil:
		return nil, true
	case t.Mod != types.NoMod && from == t.OID:
		// A value that does not fit is an error only if the cast is reached.
		value, err := types.ApplyMod(t, c.Value, explicit)
		return value, err == nil
	case t.Mod != types.NoMod:
		return nil, false
	case from.IsInteger() && t.OID == types.Numeric:
		return apd.New(c.Value.(int64), 0), true
	default:
		return c.Value, from == t.OID || from == types.Varchar && t.OID == types.Text ||
			from.IsInteger() && t.OID.IsInteger() && from.Size() < t.OID.Size()
	}
}

func (s *scope) typeCast(n *pg.TypeCast) (plan.Expr, error) {
	t, err := s.typeOf(n.TypeName)
	if err != nil {
		return nil, err
	}
	at := n.Location
	if at < 0 {
		at = n.TypeName.Location
	}
	var e plan.Expr
	if array := n.Arg.GetAArrayExpr(); array != nil && t.OID.Elem() != 0 && !isRecord(t) {
		e, err = s.arrayOf(array, t.Elem())
	} else {
		e, err = s.expr(n.Arg)
	}
	if err != nil {
		return nil, err
	}
	return s.explicitCast(e, t, at)
}

func (b *binder) explicitCast(e plan.Expr, t types.Type, at int32) (plan.Expr, error) {
	from := e.Type()
	switch {
	case !canCast(from.OID, t.OID, pgdef.Explicit):
		return nil, b.errorAt(at, pgerrcode.CannotCoerce, "cannot cast type %s to %s", typeName(from.OID), typeName(t.OID))
	case t.OID == types.Unknown && !isUntyped(e):
		return nil, b.unsupported(at, "a cast to type unknown")
	case t.OID == types.Unknown, isRecord(t) && from.OID == t.OID:
		return e, nil
	case isRecord(t):
		return nil, b.checkInput(t, at)
	}
	return b.conversion(e, t, true)
}

// commonType picks the type that UNION, CASE and their kin convert their inputs
// to. If there is none, it returns the index of the input that clashes with t.
func commonType(inputs []types.Type) (t types.Type, clash int) {
	t = types.Unknown.Type()
	for i, next := range inputs {
		switch {
		case next.OID == types.Unknown || next.OID == t.OID:
		case t.OID == types.Unknown:
			t = next
		case category(t.OID) != category(next.OID):
			return t, i
		case !pgdef.TypeByOID(t.OID).Preferred && canCast(t.OID, next.OID, pgdef.Implicit) && !canCast(next.OID, t.OID, pgdef.Implicit):
			t = next
		}
	}
	if t.OID == types.Unknown {
		t = text
	}
	return t.Bare(), -1
}

// sharedType is commonType for callers that have another way if there is none.
func sharedType(inputs []types.Type) (types.Type, bool) {
	t, clash := commonType(inputs)
	return t, clash < 0 && !slices.ContainsFunc(inputs, func(in types.Type) bool { return !canCast(in.OID, t.OID, pgdef.Implicit) })
}

// unify converts exprs to their common type, which keeps a modifier that they all have.
func (b *binder) unify(construct string, exprs []plan.Expr) ([]plan.Expr, types.Type, error) {
	inputs := collect(exprs, plan.Expr.Type)
	t, clash := commonType(inputs)
	if clash >= 0 {
		return nil, t, b.errorAt(b.locate(exprs[clash]), pgerrcode.DatatypeMismatch, "%s types %s and %s cannot be matched",
			construct, typeName(t.OID), typeNameOf(exprs[clash]))
	}
	out, err := each(exprs, func(e plan.Expr) (plan.Expr, error) {
		if !canCast(e.Type().OID, t.OID, pgdef.Implicit) {
			return nil, b.errorAt(b.locate(e), pgerrcode.CannotCoerce, "%s could not convert type %s to %s", construct, typeNameOf(e), typeName(t.OID))
		}
		return b.convert(e, t)
	})
	if !slices.ContainsFunc(inputs, func(in types.Type) bool { return in.OID != t.OID || in.Mod != inputs[0].Mod }) {
		t.Mod = inputs[0].Mod
	}
	return out, t, err
}
