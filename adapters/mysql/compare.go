package mysql

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// compared writes the operands of a Compare, an In or an IsNull.
func compared(w *sqlgen.Writer, e plan.Expr) ([]sqlgen.Value, error) {
	values := make([]sqlgen.Value, len(plan.Args(e)))
	for i, arg := range plan.Args(e) {
		var err error
		if c, ok := arg.(*plan.Const); ok && c.T.OID == types.BPChar { // here its padding does not matter
			values[i], err = constant(c)
			values[i].Expr = c
		} else {
			values[i], err = w.Expr(arg)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, ok := e.(*plan.IsNull); ok {
		return values, nil
	}
	// A lookup in an index rounds the key to the column's scale, so that 1 would equal 1.4.
	mostScale := 0
	for _, v := range values {
		mostScale = max(mostScale, neededScale(v))
	}
	for i, v := range values {
		if v.Type.OID == types.Numeric && !noteOf(v).literal && neededScale(v) < mostScale {
			values[i].SQL = "(" + v.SQL + " + 0.0)"
		}
	}
	// In a list with decimals, MySQL takes -1 for the greatest unsigned number.
	if _, list := e.(*plan.In); list && values[0].Type.OID == types.Numeric && neededScale(values[0]) == 0 && mostScale == 0 &&
		slices.ContainsFunc(values[1:], readAsDecimal) {
		values[0].SQL = "(" + values[0].SQL + " + 0.0)"
	}
	return values, usable(values...)
}

// readAsDecimal reports whether a numeric is anything but NULL or a constant that the server reads as an integer.
func readAsDecimal(v sqlgen.Value) bool {
	_, notSigned := strconv.ParseInt(v.SQL, 10, 64)
	_, notUnsigned := strconv.ParseUint(v.SQL, 10, 64)
	return v.SQL != "NULL" && notSigned != nil && notUnsigned != nil
}

// neededScale counts the digits after the point that a numeric may have, less a constant's trailing zeros.
func neededScale(v sqlgen.Value) int {
	if v.Type.OID != types.Numeric {
		return 0
	}
	if _, constant := v.Constant(); constant {
		_, fraction, _ := strings.Cut(v.SQL, ".")
		return len(strings.TrimRight(fraction, "0"))
	}
	_, scale := digits(v.Type)
	return scale
}

func comparison(e plan.Expr, values []sqlgen.Value) string {
	switch e := e.(type) {
	case *plan.In:
		return "(" + values[0].SQL + " IN (" + sqlgen.List(values[1:]) + "))"
	case *plan.Compare:
		switch e.Op {
		case plan.NotDistinct:
			return sqlgen.Fill("($1 <=> $2)", values...)
		case plan.Distinct:
			return sqlgen.Fill("(NOT ($1 <=> $2))", values...)
		default:
			return sqlgen.Fill("($1 "+string(e.Op)+" $2)", values...)
		}
	}
	if t := values[0].Type.OID; t == types.Date || t == types.Timestamp || t == types.TimestampTZ || noteOf(values[0]).opaque {
		return "(" + values[0].SQL + " <=> NULL)" // IS NULL would match a zero date
	}
	return "(" + values[0].SQL + " IS NULL)"
}

// condition marks a test that keeps or drops rows, where false and NULL are the same.
type condition struct{ plan.Expr }

func markConditions(e plan.Expr) plan.Expr {
	switch e.(type) {
	case *plan.And, *plan.Or:
		return plan.MapArgs(e, markConditions)
	case *plan.Compare, *plan.In, *plan.IsNull, *plan.Column:
		if !plan.HasSubquery(e) {
			return condition{e}
		}
	}
	return e
}

// condition writes a test. No index serves a column once it is converted, so the same
// test on the bare column goes in front, if that loses no row.
func (*dialect) condition(w *sqlgen.Writer, e plan.Expr) (sqlgen.Value, error) {
	if _, ok := e.(*plan.Column); ok {
		v, err := w.Expr(e)
		if err == nil {
			err = usable(v)
		}
		return v, err
	}
	values, err := compared(w, e)
	if err != nil {
		return sqlgen.Value{}, err
	}
	exact, first := comparison(e, values), noteOf(values[0]).origin
	if first == nil || first.bare == first.written || !first.narrows(e, values[1:]) {
		return sqlgen.Condition(exact), nil
	}
	bare := slices.Clone(values)
	for i, v := range bare {
		if o := noteOf(v).origin; o != nil {
			bare[i].SQL = o.bare
		}
	}
	if _, ok := e.(*plan.IsNull); ok {
		return sqlgen.Condition(comparison(e, bare)), nil
	}
	return sqlgen.Condition("(" + comparison(e, bare) + " AND " + exact + ")"), nil
}

// narrows reports whether the test on the bare column holds wherever the exact one does.
func (o *origin) narrows(e plan.Expr, others []sqlgen.Value) bool {
	op := plan.Eq
	switch e := e.(type) {
	case *plan.IsNull:
		return !o.nulls
	case *plan.Compare:
		op = e.Op
	}
	if op != plan.Eq && (!op.Orders() || !o.mayMisfit()) {
		return false
	}
	return !slices.ContainsFunc(others, func(v sqlgen.Value) bool {
		if other := noteOf(v).origin; other != nil {
			return !o.matches(other.column)
		}
		value, _ := v.Constant()
		return !o.accepts(v.SQL, value)
	})
}

// matches reports whether the server compares two columns without converting either.
func (c column) matches(other column) bool {
	if c.isString() {
		return other.isString() && other.collation == c.collation
	}
	return other.kind == c.kind && (c.mayMisfit() || c.kind == "uuid")
}

func (c column) isString() bool {
	return strings.HasSuffix(c.kind, "char") || strings.HasSuffix(c.kind, "text")
}

// highestRunes holds, for some character sets, a bound below which they have every character.
var highestRunes = map[string]rune{
	"utf8mb4": unicode.MaxRune, "utf8mb3": 0xFFFF, "utf8": 0xFFFF, "latin1": unicode.MaxASCII, "ascii": unicode.MaxASCII,
}

// The years in which every instant is a TIMESTAMP.
var (
	firstTimestampDay = types.Days(types.DayNumber(1971, 1, 1))
	lastTimestampDay  = types.Days(types.DayNumber(2037, 12, 31))
)

// accepts reports whether the server turns a constant into the column's own type without loss or error.
func (c column) accepts(sql string, value types.Value) bool {
	switch v := value.(type) {
	case string:
		// Only a quoted string gives way to the column's collation.
		return c.isString() && sql[0] == '\'' && highestRunes[c.charset] > 0 && !strings.ContainsFunc(v, func(r rune) bool { return r > highestRunes[c.charset] })
	case types.Micros:
		day, _ := v.Split()
		return c.kind != "timestamp" || day >= firstTimestampDay && day <= lastTimestampDay
	case types.Days, types.Clock, [16]byte:
		return true
	}
	return false
}
