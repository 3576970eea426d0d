// Package sqlgen writes plans as SQL, for any Dialect.
//
// The writer owns the shape of a query: when clauses share one SELECT and when
// they nest. The dialect owns its meaning, and refuses whatever its target does
// not compute exactly as PostgreSQL does. A refusal is a *fdw.Refusal.
//
// Every Value's SQL can stand as an operand without more brackets, and is never
// a bare number, which GROUP BY and ORDER BY would read as a position.
package sqlgen

import (
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Value is a written expression.
type Value struct {
	SQL string
	// Type is the type at the target. Its modifier may say more than the plan's.
	Type types.Type
	// Expr is the expression that was written, for guards to look at. The writer sets it.
	Expr plan.Expr
	// Note is the dialect's own, such as a column's collation. It follows a column
	// through subqueries, but not through a UNION.
	Note any
}

// Relation is something that can stand in FROM.
type Relation struct {
	From    string
	Columns map[plan.ColumnID]Value
}

// Dialect is one target's SQL.
type Dialect interface {
	Features() Features

	// Leaf writes a node that the writer does not know. For a Scan it binds both
	// Fields and Tested; the writer adds the Filters, and leaves out the Hints.
	Leaf(w *Writer, node plan.Node) (Relation, error)

	// Expr writes any expression but a column. It hands the kinds that it does not
	// treat specially to w.Standard.
	Expr(w *Writer, e plan.Expr) (Value, error)

	// Aggregate writes an aggregate or window function.
	Aggregate(use *AggregateUse) (Value, error)

	// Keys gives expressions that compare among themselves as PostgreSQL compares
	// the values: for equality only, unless ordered is set.
	Keys(values []Value, ordered bool) ([]Value, error)

	// Pick is an aggregate that returns any one value of a group. It is used for a
	// group column whose key has another type.
	Pick(v Value) (Value, error)

	// Merge brings values of one SQL type into one representation, so that they can
	// be the arms of a CASE or a column of a UNION.
	Merge(values []Value) ([]Value, error)

	// Order writes one key of an ORDER BY.
	Order(key Value, desc, nullsFirst bool) string

	// Limit writes the clause. Either argument may be empty.
	Limit(count, offset string) string
}

// Features tells which syntax a target has, with PostgreSQL's meaning.
type Features struct {
	FullJoin     bool
	Lateral      bool
	SemiJoin     bool // SEMI JOIN and ANTI JOIN; without them, EXISTS
	GroupingSets bool
	Windows      bool
	Filter       bool // FILTER (WHERE ...) on aggregates
	Subqueries   bool // in expressions
	SetOps       bool // other than UNION ALL
	With         bool
	// RecursionByKey is DuckDB's WITH RECURSIVE ... USING KEY.
	RecursionByKey bool
	// NestedOrder is set if a subquery's order survives a filter or projection over it.
	NestedOrder bool
}

// Standard has the Dialect methods on which most targets agree.
type Standard struct{}

// Merge implements Dialect.
func (Standard) Merge(values []Value) ([]Value, error) { return values, nil }

// Pick implements Dialect.
func (Standard) Pick(v Value) (Value, error) {
	v.SQL = "any_value(" + v.SQL + ")"
	return v, nil
}

// Order implements Dialect.
func (Standard) Order(key Value, desc, nullsFirst bool) string {
	sql := key.SQL
	if desc {
		sql += " DESC"
	}
	switch {
	case nullsFirst == desc:
		return sql
	case nullsFirst:
		return sql + " NULLS FIRST"
	}
	return sql + " NULLS LAST"
}

// Limit implements Dialect.
func (Standard) Limit(count, offset string) string {
	switch {
	case offset == "":
		return "LIMIT " + count
	case count == "":
		return "OFFSET " + offset
	}
	return "LIMIT " + count + " OFFSET " + offset
}
