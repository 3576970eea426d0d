package engine

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// longList is the length from which IN and VALUES are data, not SQL.
const longList = 64

// shortSQL bounds an operand that is written several times, since that multiplies with each level.
const shortSQL = 32

func (d *dialect) Expr(w *sqlgen.Writer, expr plan.Expr) (sqlgen.Value, error) {
	if faster := extractCheaply(expr); faster != nil {
		return w.Expr(faster)
	}
	switch e := expr.(type) {
	case *plan.Const:
		return d.constant(e)
	case *plan.Call:
		return d.function(w, e)
	case *plan.Cast:
		arg, err := w.Expr(e.Arg)
		if err != nil {
			return arg, err
		}
		return d.cast(arg, e.T, e.Explicit)
	case *plan.IsNull:
		arg, err := w.Expr(e.Arg)
		return sqlgen.Condition("(" + arg.SQL + " IS NULL)"), err
	case *plan.In:
		// DuckDB evaluates the left side once for each item of a short list.
		volatile := plan.IsVolatile(e.Arg)
		if list, ok := plan.Constants(e.List); ok && (len(list) >= longList || volatile) {
			return d.callOn(w, memberOf(e.Arg.Type(), list), e.Type(), e.Arg)
		}
		if list := types.ArrayOf(e.Arg.Type().Bare()); volatile && list.OID != 0 {
			return d.callOn(w, anyCompares(plan.Eq), e.Type(), e.Arg, &plan.Array{Elems: e.List, T: list})
		}
	case *plan.Or:
		if list := asRowList(e); list != nil {
			return list.write(d, w)
		}
	case *plan.Array:
		elems, err := d.members(w, e.Elems)
		return as("["+sqlgen.List(elems)+"]", e.T), err
	case *plan.Row:
		fields, err := d.members(w, e.Fields)
		return record(fields, e.T), err
	case *plan.Field:
		arg, err := w.Expr(e.Arg)
		return sqlgen.Value{SQL: "struct_extract(" + arg.SQL + ", '" + duck.FieldName(e.Index) + "')", Type: e.Type().Bare()}, err
	case *plan.AnyElement:
		return d.anyElement(w, e)
	}
	return w.Standard(expr)
}

func (d *dialect) callOn(w *sqlgen.Writer, k kernel.Kernel, result types.Type, args ...plan.Expr) (sqlgen.Value, error) {
	values, err := w.Exprs(args)
	if err != nil {
		return sqlgen.Value{}, err
	}
	return d.call(k, result, values...)
}

// members writes the elements of an array or the fields of a record.
func (d *dialect) members(w *sqlgen.Writer, exprs []plan.Expr) ([]sqlgen.Value, error) {
	values, err := w.Exprs(exprs)
	if err != nil {
		return nil, err
	}
	return mapValues(values, d.general)
}

func record(fields []sqlgen.Value, t types.Type) sqlgen.Value {
	members := []string{"f0 := false"}[:min(1, max(0, 1-len(fields)))]
	for i, field := range fields {
		members = append(members, duck.FieldName(i)+" := "+field.SQL)
	}
	return sqlgen.Value{SQL: "struct_pack(" + strings.Join(members, ", ") + ")", Type: t}
}

func (d *dialect) constant(c *plan.Const) (sqlgen.Value, error) {
	switch v := c.Value.(type) {
	case nil:
		return as("NULL", c.T), nil
	case bool:
		return sqlgen.Condition(strconv.FormatBool(v)), nil
	case int64:
		return as(strconv.FormatInt(v, 10), c.T), nil
	case float64:
		return as("'"+strconv.FormatFloat(v, 'g', -1, 64)+"'", c.T), nil
	case string:
		return as(duck.Quote(v), c.T), nil
	case types.Decimal:
		return as("'"+v.Text('f')+"'", typeOfDecimal(v)), nil
	case []byte:
		return sqlgen.Value{SQL: "from_hex('" + hex.EncodeToString(v) + "')", Type: c.T}, nil
	}
	return d.call(constantKernel(c.Value), c.T)
}

func (d *dialect) function(w *sqlgen.Writer, e *plan.Call) (sqlgen.Value, error) {
	args, err := w.Exprs(e.Args)
	if err != nil {
		return sqlgen.Value{}, err
	}
	switch e.Func {
	case rowsOf:
		return sqlgen.Value{SQL: "unnest(" + args[0].SQL + ")", Type: e.T}, nil
	case ordinalsOf:
		lengths := make([]string, len(args))
		for i, arg := range args {
			lengths[i] = "len(" + arg.SQL + ")"
		}
		return sqlgen.Value{SQL: "unnest(generate_series(1, greatest(" + strings.Join(lengths, ", ") + ")))", Type: e.T}, nil
	}
	if v, ok := decimalOperation(e.Func.Sig, args); ok {
		return v, nil
	}
	if sql, err := native.Render(d.functions.Env, e.Func.Sig, args); err == nil {
		return as(sql, e.T), nil
	}
	k, err := d.kernelOf(e)
	if err != nil {
		return sqlgen.Value{}, err
	}
	if v, ok, err := d.withShortcut(e, k, args); ok {
		return v, err
	}
	v, err := d.invoke(k, kernelResult(e, args), e.Func.Volatility == plan.Volatile, args)
	if sig := e.Func.Sig; (sig == "upper(text)" || sig == "lower(text)") && args[0].Repeatable() && len(args[0].SQL) < shortSQL {
		// DuckDB's tables of letters may be of another Unicode version, so it gets ASCII only.
		v.SQL = fmt.Sprintf("CASE WHEN strlen(%s) = length(%[1]s) THEN %s(%[1]s) ELSE %[3]s END", args[0].SQL, e.Func.Name, v.SQL)
	}
	return v, err
}

// kernelOf finds a call's kernel. A set of arrays comes as a list of one-field
// records, because there is no array of arrays.
func (d *dialect) kernelOf(e *plan.Call) (kernel.Kernel, error) {
	k, err := d.functions.find(e.Func.Sig)
	if err != nil || !strings.HasSuffix(e.Func.Name, setSuffix) {
		return k, err
	}
	return func(site *kernel.Site) (kernel.Func, error) {
		inner := *site
		inner.Result = site.Result.Row.Fields[0].Type
		run, err := k(&inner)
		return func(args []kernel.Vector, out kernel.Vector, rows int) error {
			return run(args, rowCollector{out}, rows)
		}, err
	}, nil
}

// rowCollector wraps each row of a set in a record.
type rowCollector struct{ kernel.Vector }

func (c rowCollector) SetValue(row int, v types.Value) error {
	set, _ := v.([]types.Value)
	records := make([]types.Value, len(set))
	for i := range set {
		records[i] = set[i : i+1]
	}
	return c.Vector.SetValue(row, records)
}

func (d *dialect) cast(arg sqlgen.Value, to types.Type, explicit bool) (sqlgen.Value, error) {
	from := arg.Type
	unmodified := to.Mod == types.NoMod
	switch {
	case from.OID == to.OID && to.Row == nil && (unmodified || to.Mod == from.Mod && to.OID == types.Numeric):
		return arg, nil
	case isText(from.OID) && (isText(to.OID) || to.OID == types.BPChar) && to.OID != types.Name && unmodified,
		from.Layout() == types.LayoutTimestamp && to.Layout() == types.LayoutTimestamp && unmodified && d.functions.Env.InUTC():
		return sqlgen.Value{SQL: arg.SQL, Type: to}, nil
	case from.OID.IsInteger() && to.OID == types.Numeric && unmodified:
		return as(arg.SQL, types.NumericOf(integerDigits[from.OID], 0)), nil
	case castsNatively(from, to):
		return as(arg.SQL, to), nil
	case from.OID == types.BPChar && to.OID == types.Text:
		return sqlgen.Value{SQL: "rtrim(" + arg.SQL + ", ' ')", Type: to}, nil
	}
	return d.call(casts.Kernel(explicit), to, arg)
}

func isText(t types.OID) bool { return t == types.Text || t == types.Varchar || t == types.Name }

func castsNatively(from, to types.Type) bool {
	precision, _, _ := from.Digits()
	switch {
	case from.OID.IsInteger():
		return to.OID.IsInteger() || to.OID == types.Float8 || to.OID == types.Text
	case from.Layout() == types.LayoutDecimal:
		// Up to 15 digits, the integer and the power of ten are both exact as doubles.
		return to.OID == types.Float8 && precision <= 15
	}
	return from.OID == types.Float4 && to.OID == types.Float8
}

func (d *dialect) anyElement(w *sqlgen.Writer, e *plan.AnyElement) (sqlgen.Value, error) {
	array, err := w.Expr(e.Array)
	if err != nil {
		return array, err
	}
	// Only the array's side of a comparison goes into the lambda, which can hold no subquery.
	op, operand, each := plan.Eq, plan.Expr(plan.True), e.Test
	usesElem := func(x plan.Expr) bool { return plan.Equal(x, e.Elem) }
	if test, ok := e.Test.(*plan.Compare); ok && !plan.Contains(test.Left, usesElem) && types.ArrayOf(test.Right.Type()).OID != 0 {
		op, operand, each = test.Op, test.Left, test.Right
	}
	if !usesElem(each) {
		name := sqlgen.ColumnName(e.Elem)
		w.Bind(e.Elem, sqlgen.Value{SQL: name, Type: array.Type.Elem()})
		body, err := d.members(w, []plan.Expr{each})
		if err != nil {
			return array, err
		}
		array = sqlgen.Value{SQL: fmt.Sprintf("list_transform(%s, lambda %s: %s)", array.SQL, name, body[0].SQL), Type: types.ArrayOf(body[0].Type)}
	}
	left, err := w.Expr(operand)
	if err != nil {
		return left, err
	}
	return d.call(anyCompares(op), e.Type(), left, array)
}
