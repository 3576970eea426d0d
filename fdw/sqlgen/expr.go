package sqlgen

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Expr writes an expression over the columns that are bound.
func (w *Writer) Expr(e plan.Expr) (v Value, err error) {
	if c, ok := e.(*plan.Column); !ok {
		v, err = w.dialect.Expr(w, e)
	} else if v, ok = w.columns[c.ID]; !ok {
		err = fdw.Refuse("%s comes from outside the source", c.Name)
	}
	v.Expr = e
	return v, err
}

// Exprs writes a list of expressions.
func (w *Writer) Exprs(exprs []plan.Expr) ([]Value, error) {
	values := make([]Value, len(exprs))
	for i, e := range exprs {
		var err error
		if values[i], err = w.Expr(e); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Keys writes expressions that are to be compared with each other.
func (w *Writer) Keys(exprs []plan.Expr, ordered bool) ([]Value, error) {
	values, err := w.Exprs(exprs)
	if err != nil {
		return nil, err
	}
	return w.dialect.Keys(values, ordered)
}

func (w *Writer) key(e plan.Expr, ordered bool) (Value, error) {
	keys, err := w.Keys([]plan.Expr{e}, ordered)
	if err != nil {
		return Value{}, err
	}
	return keys[0], nil
}

// Merged writes expressions that are alternatives for one value.
func (w *Writer) Merged(exprs []plan.Expr) ([]Value, error) {
	values, err := w.Exprs(exprs)
	if err != nil {
		return nil, err
	}
	return w.dialect.Merge(values)
}

// Condition is the boolean Value with this SQL.
func Condition(sql string) Value { return Value{SQL: sql, Type: types.Bool.Type()} }

// Standard writes logic, comparisons, IN, CASE, COALESCE and subqueries in standard
// SQL, and refuses every other expression.
func (w *Writer) Standard(expr plan.Expr) (Value, error) {
	switch e := expr.(type) {
	case *plan.And:
		values, err := w.Exprs(e.Args)
		return Condition("(" + strings.Join(SQLs(values), " AND ") + ")"), err
	case *plan.Or:
		values, err := w.Exprs(e.Args)
		return Condition("(" + strings.Join(SQLs(values), " OR ") + ")"), err
	case *plan.Not:
		v, err := w.Expr(e.Arg)
		return Condition("(NOT " + v.SQL + ")"), err
	case *plan.IsNull:
		if e.Arg.Type().OID == types.Record {
			break
		}
		v, err := w.Expr(e.Arg)
		return Condition("(" + v.SQL + " IS NULL)"), err
	case *plan.Compare:
		keys, err := w.Keys([]plan.Expr{e.Left, e.Right}, e.Op.Orders())
		return Condition("(" + strings.Join(SQLs(keys), " "+string(e.Op)+" ") + ")"), err
	case *plan.In:
		keys, err := w.Keys(plan.Args(e), false)
		if err != nil {
			return Value{}, err
		}
		return Condition("(" + keys[0].SQL + " IN (" + List(keys[1:]) + "))"), nil
	case *plan.Case:
		return w.caseExpr(e)
	case *plan.Coalesce:
		values, err := w.Merged(e.Args)
		if err != nil {
			return Value{}, err
		}
		return Value{SQL: "COALESCE(" + List(values) + ")", Type: values[0].Type}, nil
	case *plan.Subquery:
		return w.subquery(e)
	}
	return Value{}, fdw.Refuse("the source has no exact form of %s", plan.Describe(expr))
}

func (w *Writer) caseExpr(e *plan.Case) (Value, error) {
	conds, arms := make([]plan.Expr, len(e.Whens)), make([]plan.Expr, len(e.Whens), len(e.Whens)+1)
	for i, when := range e.Whens {
		conds[i], arms[i] = when.Cond, when.Then
	}
	tests, err := w.Exprs(conds)
	if err != nil {
		return Value{}, err
	}
	results, err := w.Merged(append(arms, e.Else))
	if err != nil {
		return Value{}, err
	}
	var sql strings.Builder
	sql.WriteString("(CASE")
	for i, test := range tests {
		sql.WriteString(" WHEN " + test.SQL + " THEN " + results[i].SQL)
	}
	sql.WriteString(" ELSE " + results[len(tests)].SQL + " END)")
	return Value{SQL: sql.String(), Type: results[0].Type}, nil
}

func (w *Writer) subquery(e *plan.Subquery) (Value, error) {
	if !w.features.Subqueries || e.Kind == plan.ArraySubquery {
		return Value{}, fdw.Refuse("this subquery is not sent to the source")
	}
	if e.Kind == plan.AnySubquery {
		return w.anySubquery(e)
	}
	b, err := w.node(e.Plan)
	if err != nil {
		return Value{}, err
	}
	values := w.values(e.Plan.Output())
	if e.Kind == plan.ExistsSubquery {
		return Condition("(EXISTS (" + b.print(SQLs(values)) + "))"), nil
	}
	return Value{SQL: "(" + b.print(SQLs(values)) + ")", Type: values[0].Type, Note: values[0].Note}, nil
}

func (w *Writer) anySubquery(e *plan.Subquery) (Value, error) {
	b, err := w.unordered(e.Plan)
	if err != nil {
		return Value{}, err
	}
	inner := e.Plan.Output()
	usesInner := func(side plan.Expr) bool {
		return plan.Contains(side, func(x plan.Expr) bool {
			c, ok := x.(*plan.Column)
			return ok && slices.ContainsFunc(inner, func(i *plan.Column) bool { return i.ID == c.ID })
		})
	}
	test, ok := e.Test.(*plan.Compare)
	if ok && test.Op != plan.Distinct && test.Op != plan.NotDistinct && !usesInner(test.Left) {
		keys, err := w.Keys([]plan.Expr{test.Left, test.Right}, test.Op.Orders())
		if err != nil {
			return Value{}, err
		}
		return Condition("(" + keys[0].SQL + " " + string(test.Op) + " ANY (" + b.print([]string{keys[1].SQL}) + "))"), nil
	}
	// Any other test becomes a column of booleans, among which TRUE is looked for.
	v, err := w.Expr(e.Test)
	return Condition("(TRUE = ANY (" + b.print([]string{v.SQL}) + "))"), err
}
