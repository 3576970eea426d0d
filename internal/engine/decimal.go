package engine

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
)

// A numeric is a DECIMAL for as long as all its values provably have one scale and
// fit in 38 digits. Otherwise it is "general": its text form, computed on in Go.

var (
	generalNumeric = types.Numeric.Type()
	integerDigits  = map[types.OID]int{types.Int2: 5, types.Int4: 10, types.Int8: 19}
)

// digits counts a DECIMAL's digits before and after the point.
type digits struct{ whole, scale int }

func digitsOf(t types.Type) (digits, bool) {
	precision, scale, _ := t.Digits()
	return digits{precision - scale, scale}, t.Layout() == types.LayoutDecimal
}

// decimal is the type with these digits, and whether DECIMAL has room for them.
func (d digits) decimal() (types.Type, bool) {
	return types.NumericOf(max(1, d.whole+d.scale), d.scale), d.whole+d.scale <= types.MaxDecimalDigits
}

func (d digits) orGeneral() types.Type {
	if t, ok := d.decimal(); ok {
		return t
	}
	return generalNumeric
}

func typeOfDecimal(v types.Decimal) types.Type {
	if v.Form != apd.Finite {
		return generalNumeric
	}
	scale := int(-v.Exponent)
	return digits{max(0, int(v.NumDigits())-scale), scale}.orGeneral()
}

// general gives a value in the layout that its type has without a modifier.
func (d *dialect) general(v sqlgen.Value) (sqlgen.Value, error) {
	if v.Type.Layout() != types.LayoutDecimal {
		return v, nil
	}
	return d.call(casts.Kernel(false), generalNumeric, v)
}

func isNull(v sqlgen.Value) bool {
	c, ok := v.Expr.(*plan.Const)
	return ok && c.Value == nil
}

// commonDecimal casts the values to one DECIMAL that holds them all.
func commonDecimal(values []sqlgen.Value, sameScale bool) ([]sqlgen.Value, bool) {
	var common digits
	seen := false
	for _, v := range values {
		if isNull(v) {
			continue
		}
		own, ok := digitsOf(v.Type)
		if !ok || sameScale && seen && own.scale != common.scale {
			return nil, false
		}
		common, seen = digits{max(common.whole, own.whole), max(common.scale, own.scale)}, true
	}
	t, fits := common.decimal()
	out := make([]sqlgen.Value, len(values))
	for i, v := range values {
		if out[i] = v; v.Type != t {
			out[i] = as(v.SQL, t)
		}
	}
	return out, fits
}

func comparableDecimals(values []sqlgen.Value) ([]sqlgen.Value, bool) {
	return commonDecimal(values, false)
}

// mergedDecimals needs one scale, since each value must print with its own.
func mergedDecimals(values []sqlgen.Value) ([]sqlgen.Value, bool) { return commonDecimal(values, true) }

// decimalOperation writes arithmetic on DECIMALs whose result cannot overflow. The
// operands are widened first, because DuckDB would not leave a narrow integer type.
func decimalOperation(sig string, args []sqlgen.Value) (sqlgen.Value, bool) {
	if len(args) != 2 {
		return sqlgen.Value{}, false
	}
	a, aFits := digitsOf(args[0].Type)
	b, bFits := digitsOf(args[1].Type)
	var result digits
	switch sig {
	case "+(numeric,numeric)", "-(numeric,numeric)":
		result = digits{max(a.whole, b.whole) + 1, max(a.scale, b.scale)}
	case "*(numeric,numeric)":
		result = digits{a.whole + b.whole + 1, a.scale + b.scale}
	default:
		return sqlgen.Value{}, false
	}
	t, fits := result.decimal()
	if !aFits || !bFits || !fits {
		return sqlgen.Value{}, false
	}
	widened := as(args[0].SQL, types.NumericOf(result.whole+result.scale, a.scale))
	return as(widened.SQL+" "+sig[:1]+" "+args[1].SQL, t), true
}

// kernelResult is the type of a Go function's result. It is a DECIMAL where the
// function keeps one scale, so that later arithmetic stays fast.
func kernelResult(e *plan.Call, args []sqlgen.Value) types.Type {
	if e.T.OID != types.Numeric || e.Func == plan.RaiseMisfitError || e.Func == fixedPoint {
		return e.T
	}
	if len(args) == 0 {
		return generalNumeric
	}
	own, ok := digitsOf(args[0].Type)
	if !ok {
		return generalNumeric
	}
	switch e.Func.Sig {
	case "-(numeric)", "abs(numeric)", plan.NullIf.Sig, checkFrameOffset.Sig:
		return args[0].Type
	case "round(numeric)", "trunc(numeric)", "floor(numeric)", "ceil(numeric)", "ceiling(numeric)":
		return digits{own.whole + 1, 0}.orGeneral()
	case "round(numeric,int4)", "trunc(numeric,int4)":
		if scale, ok := args[1].Constant(); ok && scale.(int64) >= 0 {
			return digits{own.whole + 1, int(scale.(int64))}.orGeneral()
		}
	}
	return generalNumeric
}
