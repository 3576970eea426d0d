package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// dialect writes one statement. All text in it has the database's default collation,
// under which only equal bytes are equal; ordering switches to "C" where it must.
type dialect struct {
	sqlgen.Standard
	database
	ctx    context.Context
	env    *types.Env
	server *server
	// readable writes constants in place, and long lists in short, for EXPLAIN.
	readable bool

	params []param
	// replan is set if the best plan depends on the constants' values.
	replan bool
}

type param struct {
	oid  types.OID
	text string
}

// Features implements sqlgen.Dialect.
func (*dialect) Features() sqlgen.Features {
	return sqlgen.Features{
		FullJoin: true, Lateral: true, GroupingSets: true, Windows: true, Filter: true, Subqueries: true, SetOps: true,
		With: true, NestedOrder: true,
	}
}

// Keys implements sqlgen.Dialect.
func (d *dialect) Keys(values []sqlgen.Value, ordered bool) ([]sqlgen.Value, error) {
	t := values[0].Type
	switch {
	case !ordered || d.bytewise || !collatable(t) && scalarOf(t) != types.JSONB:
		return values, nil
	case !d.utf8 || !collatable(t):
		return nil, fdw.Refuse("the source orders %s by another collation", t.Bare())
	}
	keys := slices.Clone(values)
	for i := range keys {
		keys[i].SQL = collate(keys[i].SQL, "C")
	}
	return keys, nil
}

// uncollated takes back the collation that Keys gave to a result's arguments.
func (d *dialect) uncollated(v sqlgen.Value) sqlgen.Value {
	if !d.bytewise && collatable(v.Type) {
		v.SQL = collate(v.SQL, "default")
	}
	return v
}

// Expr implements sqlgen.Dialect.
func (d *dialect) Expr(w *sqlgen.Writer, expr plan.Expr) (sqlgen.Value, error) {
	t := expr.Type()
	if !isPortable(t.OID) {
		return sqlgen.Value{}, fdw.Refuse("values of type %s are not sent to the source", t.Bare())
	}
	var sql string
	var err error
	switch e := expr.(type) {
	case *plan.Const:
		sql, err = d.constant(e)
	case *plan.Compare:
		sql, err = d.compare(w, e.Op, e.Left, e.Right, "")
	case *plan.In:
		list, ok := constantArray(e.List)
		if !ok {
			return w.Standard(e)
		}
		sql, err = d.compare(w, plan.Eq, e.Arg, list, "ANY ")
	case *plan.AnyElement:
		test, ok := e.Test.(*plan.Compare)
		if ok && plan.Equal(test.Left, e.Elem) {
			test = &plan.Compare{Op: test.Op.Swapped(), Left: test.Right, Right: test.Left}
		}
		if !ok || !plan.Equal(test.Right, e.Elem) || test.Op == plan.Distinct || test.Op == plan.NotDistinct {
			return w.Standard(e)
		}
		sql, err = d.compare(w, test.Op, test.Left, e.Array, "ANY ")
	case *plan.Array:
		var elems []sqlgen.Value
		elems, err = w.Exprs(e.Elems)
		sql = "(ARRAY[" + sqlgen.List(elems) + "]::" + t.Bare().String() + ")"
	case *plan.Cast:
		sql, err = d.cast(w, e)
	case *plan.Call:
		return d.call(w, e)
	default:
		v, err := w.Standard(e)
		v.Type = t
		return v, err
	}
	return sqlgen.Value{SQL: sql, Type: t}, err
}

func constantArray(list []plan.Expr) (*plan.Const, bool) {
	values := make([]types.Value, len(list))
	for i, e := range list {
		c, ok := e.(*plan.Const)
		if !ok || c.T.OID.Array() == 0 {
			return nil, false
		}
		values[i] = c.Value
	}
	return &plan.Const{T: types.ArrayOf(list[0].Type().Bare()), Value: values}, true
}

func (d *dialect) compare(w *sqlgen.Writer, op plan.CompareOp, left, right plan.Expr, quantifier string) (string, error) {
	values, err := w.Exprs([]plan.Expr{left, right})
	if err != nil {
		return "", err
	}
	_, constant := right.(*plan.Const)
	d.replan = d.replan || constant && op != plan.Eq
	// An index on a column is in the column's collation, so that is kept where it gives the same answer.
	own, ok := values[0].Note.(collated)
	if ok && constant && own.written == values[0].SQL && own.deterministic() && (!op.Orders() || d.utf8 && own.bytewise()) {
		values[0].SQL = own.bare
	} else if values, err = d.Keys(values, op.Orders()); err != nil {
		return "", err
	}
	if quantifier != "" {
		// The cast keeps a subquery that gives an array from being read as a list of rows.
		if values[1].SQL = "(" + values[1].SQL + ")"; plan.HasSubquery(right) {
			values[1].SQL = "(" + values[1].SQL + "::" + right.Type().Bare().String() + ")"
		}
	}
	return "(" + values[0].SQL + " " + string(op) + " " + quantifier + values[1].SQL + ")", nil
}

const (
	maxParams = 2000
	// shortList is the longest list that is shown whole, or searched under a cached plan:
	// the server hashes a list only when it plans for that very list.
	shortList = 20
)

var pinnedEnv = types.DefaultEnv()

func (d *dialect) constant(c *plan.Const) (string, error) {
	if c.Value == nil {
		return "NULL::" + c.T.Bare().String(), nil
	}
	value, more := c.Value, ""
	if list, ok := value.([]types.Value); ok && len(list) > shortList {
		if d.replan = true; d.readable {
			value, more = list[:shortList], " /* and "+strconv.Itoa(len(list)-shortList)+" more */"
		}
	}
	p := param{c.T.OID, types.FormatText(pinnedEnv, c.T, value)}
	switch {
	case !d.utf8 && utf8.RuneCountInString(p.text) != len(p.text):
		return "", fdw.Refuse("the source's encoding is not UTF8")
	case c.T.OID == types.Bool:
		return strconv.FormatBool(c.Value.(bool)) + "::boolean", nil
	case d.readable && c.T.OID == types.Int4 && c.Value.(int64) >= 0:
		return p.text, nil
	case d.readable || len(d.params) == maxParams:
		return "'" + strings.ReplaceAll(p.text, "'", "''") + "'::" + c.T.Bare().String() + more, nil
	}
	// Equal constants share a parameter, or the server could not tell that two expressions are the same.
	i := slices.Index(d.params, p)
	if i < 0 {
		i, d.params = len(d.params), append(d.params, p)
	}
	return "$" + strconv.Itoa(i+1), nil
}

func (d *dialect) cast(w *sqlgen.Writer, e *plan.Cast) (string, error) {
	from, to := e.Arg.Type(), e.T
	zoned := func(t types.Type) bool { return scalarOf(t) == types.TimestampTZ || scalarOf(t) == types.TimeTZ }
	styled := func(t types.Type) bool { return slices.Contains(styledTypes, scalarOf(t)) }
	exact, mustFit := true, !e.Explicit && collatable(to) && to.Mod != types.NoMod
	switch {
	case scalarOf(to) == types.Name, scalarOf(from) == types.Char, mustFit && to.OID.Elem() != 0:
		exact = false
	case collatable(from) && styled(to): // 'now', and the names of zones, are the source's own
		exact = scalarOf(to) == types.Float4 || scalarOf(to) == types.Float8
	case collatable(to) && styled(from):
		exact = d.sameSettings()
	case zoned(from) || zoned(to):
		exact = d.env.InUTC() || from.OID == to.OID
	}
	if !exact {
		return "", fdw.Refuse("the source has no exact cast from %s to %s", from.Bare(), to)
	}
	arg, err := w.Expr(e.Arg)
	if mustFit {
		return fitted(arg.SQL, to), err
	}
	return "(" + arg.SQL + "::" + to.String() + ")", err
}

// styledTypes are those whose text depends on a setting.
var styledTypes = []types.OID{
	types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval, types.Float4, types.Float8, types.Bytea,
}

// sameSettings reports whether the client's settings are the pinned ones.
func (d *dialect) sameSettings() bool {
	e := d.env
	return e.InUTC() && strings.HasPrefix(e.DateStyle, "ISO") && e.IntervalStyle == pinnedEnv.IntervalStyle && e.ExtraFloatDigits > 0 && !e.ByteaEscape
}
