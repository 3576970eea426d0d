package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// dialect writes one statement. In it, all text is bytewise UTF-8, character(n) lacks its
// padding, a boolean is 0 or 1, and the type of a numeric says how many digits it has.
type dialect struct {
	ctx    context.Context
	env    *types.Env
	source *source

	outerJoins bool           // so NOT NULL promises nothing
	returned   plan.ColumnSet // the columns of which every row up to the last is returned

	zeroUnsigned bool // in the expression being written, -0 is as good as 0

	tableRows float64
	raising   []string // the columns whose misfits fail the query
}

// note is the Note of a value.
type note struct {
	*origin
	length   int  // the most characters or bytes; 0 if that is not known
	unsigned bool // arithmetic on it would fail below zero
	literal  bool
	// opaque is set if only the reader can make a value of the declared type from it.
	opaque bool
}

func noteOf(v sqlgen.Value) note {
	n, _ := v.Note.(note)
	if n.origin != nil && n.written != v.SQL {
		n.origin = nil
	}
	return n
}

// Features implements sqlgen.Dialect.
func (*dialect) Features() sqlgen.Features { return sqlgen.Features{Windows: true, Subqueries: true} }

// Leaf implements sqlgen.Dialect.
func (d *dialect) Leaf(w *sqlgen.Writer, node plan.Node) (sqlgen.Relation, error) {
	scan, ok := node.(*plan.Scan)
	if !ok {
		return sqlgen.Relation{}, fdw.Refuse("set-returning functions are not sent to the source")
	}
	name := d.source.nameOf(scan.Table)
	shape, err := d.source.shape(d.ctx, name)
	if err != nil {
		return sqlgen.Relation{}, err
	}
	d.tableRows += shape.rows
	alias := w.Alias()
	relation := sqlgen.Relation{From: qualified(name) + " " + alias, Columns: map[plan.ColumnID]sqlgen.Value{}}
	nullMisfits := cmp.Or(scan.Table.Options[onMismatch], d.source.onMismatch) == "null"
	for _, field := range slices.Concat(scan.Fields, scan.Tested) {
		declared := scan.Table.Columns[field.Index]
		remote, ok := shape.declaredColumn(declared)
		if !ok {
			return relation, relational.MissingColumn(d.source.name, name, relational.ColumnName(declared))
		}
		v := remote.value(shape.flavor, alias, declared.Type, nullMisfits)
		if label := fmt.Sprintf("column %q of table %s", remote.name, name); noteOf(v).raises && !slices.Contains(d.raising, label) {
			d.raising = append(d.raising, label)
		}
		if remote == digest {
			v.SQL = shape.digest(alias)
		}
		relation.Columns[field.Column.ID] = v
	}
	return relation, nil
}

// usable refuses values that the server cannot compute with.
func usable(values ...sqlgen.Value) error {
	for _, v := range values {
		if noteOf(v).opaque {
			return fdw.Refuse("the source does not hold %s as %s", plan.Describe(v.Expr), v.Type)
		}
	}
	return nil
}

func operands(w *sqlgen.Writer, exprs []plan.Expr) ([]sqlgen.Value, error) {
	values, err := w.Exprs(exprs)
	if err != nil {
		return nil, err
	}
	return values, usable(values...)
}

// signed makes an integer safe for arithmetic, and for mixing with others.
func signed(v sqlgen.Value) sqlgen.Value {
	if noteOf(v).unsigned && v.Type.OID.IsInteger() {
		v.SQL, v.Note = "CAST("+v.SQL+" AS SIGNED)", nil
	}
	return v
}

// Keys implements sqlgen.Dialect. Comparisons do not come here, since they have no limit of length.
func (*dialect) Keys(values []sqlgen.Value, _ bool) ([]sqlgen.Value, error) {
	keys := slices.Clone(values)
	for i, v := range values {
		n := noteOf(v)
		if (isText(v.Type) || v.Type.OID == types.Bytea) && (n.length == 0 || n.length > longestKey) {
			return nil, fdw.Refuse("the source sorts and groups by the start of a value, and this one may be longer than %d characters", longestKey)
		}
		if n.literal { // or a number would be read as a position
			keys[i].SQL = "COALESCE(" + v.SQL + ")"
		}
	}
	return keys, usable(values...)
}

// Pick implements sqlgen.Dialect.
func (*dialect) Pick(v sqlgen.Value) (sqlgen.Value, error) {
	v.SQL = "MIN(" + v.SQL + ")"
	return v, nil
}

// Merge implements sqlgen.Dialect.
func (*dialect) Merge(values []sqlgen.Value) ([]sqlgen.Value, error) {
	merged, t := make([]sqlgen.Value, len(values)), values[0].Type.Bare()
	for i, v := range values {
		merged[i] = signed(v)
		switch whole, scale := digits(v.Type); {
		case t.OID == types.BPChar:
			return nil, fdw.Refuse("the source does not pad character(n)")
		case t.OID != types.Numeric || v.SQL == "NULL":
		case t.Mod == types.NoMod:
			t = v.Type
		default:
			mostWhole, sharedScale := digits(t)
			if scale != sharedScale {
				return nil, fdw.Refuse("the source would give numbers of different scales the same one")
			}
			t = types.NumericOf(max(whole, mostWhole)+scale, scale)
		}
	}
	for i := range merged {
		merged[i].Type = t
	}
	return merged, usable(values...)
}

// Order implements sqlgen.Dialect. The server puts NULL before all values.
func (d *dialect) Order(key sqlgen.Value, desc, nullsFirst bool) string {
	sql, n := key.SQL, noteOf(key)
	// An index may give the order, since a misfit among the first rows fails when it is returned.
	if c, ok := key.Expr.(*plan.Column); ok && d.returned[c.ID] && n.origin != nil && n.raises {
		sql = n.bare
	}
	direction := ""
	if desc {
		direction = " DESC"
	}
	if nullsFirst != desc || n.origin != nil && n.notNull && !n.nulls && !d.outerJoins {
		return sql + direction
	}
	return sql + " IS NULL" + direction + ", " + sql + direction
}

// Limit implements sqlgen.Dialect.
func (*dialect) Limit(count, offset string) string {
	return sqlgen.Standard{}.Limit(cmp.Or(count, "9223372036854775807"), offset)
}

var computable = []types.OID{
	types.Bool, types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.Text, types.Varchar,
	types.Bytea, types.UUID, types.Date, types.Time, types.Timestamp, types.TimestampTZ,
}

// Expr implements sqlgen.Dialect.
func (d *dialect) Expr(w *sqlgen.Writer, expr plan.Expr) (sqlgen.Value, error) {
	if !slices.Contains(computable, expr.Type().OID) {
		return sqlgen.Value{}, fdw.Refuse("the source does not compute values of type %s", expr.Type().Bare())
	}
	switch e := expr.(type) {
	case *plan.Const:
		return constant(e)
	case condition:
		defer d.hideZeroSign()()
		return d.condition(w, e.Expr)
	case term:
		defer d.hideZeroSign()()
		return w.Expr(e.Expr)
	case *plan.Compare, *plan.In, *plan.IsNull:
		values, err := compared(w, e)
		if err != nil {
			return sqlgen.Value{}, err
		}
		return sqlgen.Condition(comparison(e, values)), nil
	case *plan.Cast:
		return d.cast(w, e)
	case *plan.Call:
		return d.call(w, e)
	case *plan.Subquery:
		if test, ok := e.Test.(*plan.Compare); e.Kind == plan.AnySubquery && (!ok || test.Op != plan.Eq) {
			return sqlgen.Value{}, fdw.Refuse("of ANY and ALL, only IN is sent to the source")
		}
		v, err := w.Standard(e)
		v.Expr = e
		return v, cmp.Or(err, usable(v))
	}
	return d.standard(w, expr)
}

func (d *dialect) hideZeroSign() (restore func()) {
	before := d.zeroUnsigned
	d.zeroUnsigned = true
	return func() { d.zeroUnsigned = before }
}

// standard writes logic, CASE and COALESCE.
func (*dialect) standard(w *sqlgen.Writer, e plan.Expr) (sqlgen.Value, error) {
	longest, known := 0, true
	for _, arg := range plan.Args(e) {
		switch arg.(type) {
		case *plan.Column, *plan.Const:
			values, err := operands(w, []plan.Expr{arg})
			if err != nil {
				return sqlgen.Value{}, err
			}
			n := noteOf(values[0])
			longest, known = max(longest, n.length), known && (n.length > 0 || arg.Type().OID == types.Bool)
		default:
			known = known && arg.Type().OID == types.Bool
		}
	}
	v, err := w.Standard(e)
	if known {
		v.Note = note{length: longest}
	}
	return v, err
}
