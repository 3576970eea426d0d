package sqlfront

import (
	"cmp"
	"math"
	"regexp"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var (
	boolean = types.Bool.Type()
	bigint  = types.Int8.Type()
	text    = types.Text.Type()
)

// literal is a quoted constant or NULL, whose type its context decides.
type literal struct {
	text string
	null bool
	at   int32
}

// parameter is a use of $(index+1) before its type is known.
type parameter struct {
	index int
	at    int32
}

func (*literal) Type() types.Type   { return types.Unknown.Type() }
func (*parameter) Type() types.Type { return types.Unknown.Type() }

func isUntyped(e plan.Expr) bool { return e.Type().OID == types.Unknown }

func known(oid types.OID) bool { return oid != 0 && oid != types.Unknown }

func isNullConst(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	return ok && c.Value == nil
}

func (b *binder) constant(n *pg.A_Const) (plan.Expr, error) {
	switch v := n.Val.(type) {
	case nil:
		return &literal{null: true, at: n.Location}, nil
	case *pg.A_Const_Sval:
		return &literal{text: v.Sval.Sval, at: n.Location}, nil
	case *pg.A_Const_Boolval:
		return &plan.Const{T: boolean, Value: v.Boolval.Boolval}, nil
	case *pg.A_Const_Ival:
		return &plan.Const{T: types.Int4.Type(), Value: int64(v.Ival.Ival)}, nil
	case *pg.A_Const_Fval:
		var err error
		for _, oid := range []types.OID{types.Int4, types.Int8, types.Numeric} {
			var value types.Value
			if value, err = types.ParseText(b.Env, oid.Type(), v.Fval.Fval); err == nil {
				return &plan.Const{T: oid.Type(), Value: value}, nil
			}
		}
		return nil, b.placed(n.Location, err)
	}
	return nil, b.unsupported(n.Location, "type bit")
}

func (b *binder) parameter(n *pg.ParamRef) (plan.Expr, error) {
	if n.Number < 1 || n.Number > math.MaxUint16 {
		return nil, b.errorAt(n.Location, pgerrcode.UndefinedParameter, "there is no parameter $%d", n.Number)
	}
	index := int(n.Number - 1)
	for len(b.Params) <= index {
		b.Params = append(b.Params, 0)
	}
	if t := b.Params[index].Type(); known(t.OID) {
		return &plan.Param{T: t, Index: index}, b.checkInput(t, n.Location)
	}
	return &parameter{index, n.Location}, nil
}

func (b *binder) checkInput(t types.Type, at int32) error {
	if isRecord(t) {
		return b.errorAt(at, pgerrcode.FeatureNotSupported, "input of anonymous composite types is not implemented")
	}
	return b.checkSupported(t.OID, at)
}

// typed makes an untyped expression text.
func (b *binder) typed(e plan.Expr) (plan.Expr, error) {
	if isUntyped(e) {
		return b.convert(e, text)
	}
	return e, nil
}

// anyTyped is typed for a place that takes any type, and so tells a parameter nothing.
func (b *binder) anyTyped(e plan.Expr) plan.Expr {
	out := &plan.Const{T: text}
	switch e := e.(type) {
	case *parameter:
		b.untyped = append(b.untyped, e)
	case *literal:
		if !e.null {
			out.Value = e.text
		}
	default:
		return e
	}
	b.derive(out, e)
	return out
}

func (b *binder) inferParameter(p *parameter, oid types.OID) (plan.Expr, error) {
	if earlier := b.Params[p.index]; known(earlier) && earlier != oid {
		return nil, b.errorAt(p.at, pgerrcode.AmbiguousParameter, "inconsistent types deduced for parameter $%d", p.index+1).
			WithDetail("%s versus %s", typeName(earlier), typeName(oid))
	}
	b.Params[p.index] = oid
	return &plan.Param{T: oid.Type(), Index: p.index}, b.checkInput(oid.Type(), p.at)
}

var relativeTime = regexp.MustCompile(`(?i)now|today|tomorrow|yesterday`)

// readLiteral reads a literal as a value of t. The caller applies t's modifier.
func (b *binder) readLiteral(l *literal, t types.Type) (plan.Expr, error) {
	element := cmp.Or(t.OID.Elem(), t.OID)
	if l.null && (t.Row != nil || !isRecord(t)) {
		return plan.Null(t), b.checkSupported(t.OID, l.at)
	}
	if err := b.checkInput(t, l.at); err != nil {
		return nil, err
	}
	// An interval's modifier tells what its numbers mean: '1' YEAR.
	if t.OID != types.Interval {
		t = t.Bare()
	}
	value, err := types.ParseText(b.Env, t, l.text)
	if err != nil {
		return nil, b.placed(l.at, err)
	}
	if pgdef.TypeByOID(element).Category == dateCategory && relativeTime.MatchString(l.text) {
		// Plans are cached, so 'today' is read again at each execution.
		return &plan.Cast{Arg: &plan.Const{T: text, Value: l.text}, T: t, Explicit: true}, nil
	}
	return &plan.Const{T: t, Value: value}, nil
}
