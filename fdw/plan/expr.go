// Package plan is the typed form of a query, which the binder makes, pushdown
// rewrites and the adapters and the engine translate. Plans are cached and
// shared, so nodes and expressions are never changed: a rewrite makes new ones.
package plan

import "github.com/pgweave/pgweave/fdw/types"

// Expr is a scalar expression. Every conversion in it is an explicit Cast, and
// no expression has the type unknown.
type Expr interface{ Type() types.Type }

// ColumnID is unique within a query. A correlated reference is simply a Column
// that an enclosing query produces.
type ColumnID int32

// Column is the output of a node, and as an Expr a reference to that output.
type Column struct {
	ID   ColumnID
	Name string // for EXPLAIN only
	T    types.Type
}

// Const is a constant. A nil Value is NULL.
type Const struct {
	T     types.Type
	Value types.Value
}

// Param is $(Index+1). Pushdown replaces it before adapters or the engine see it.
type Param struct {
	T     types.Type
	Index int
}

// Volatility is pg_proc.provolatile.
type Volatility byte

// The volatilities.
const (
	Immutable Volatility = 'i'
	Stable    Volatility = 's'
	Volatile  Volatility = 'v'
)

// Func is one signature of a function, an operator, an aggregate or a window function.
type Func struct {
	// Sig is the name and the declared argument types, by their names in pg_type:
	// "lower(text)", "-(int4)", "||(anycompatiblearray,anycompatible)", "count()".
	// A function outside pg_catalog has its schema in front.
	Sig        string
	Name       string
	Volatility Volatility
	Strict     bool // NULL in, NULL out
}

// Call applies a function or an operator other than a comparison. Defaults are
// filled in. Variadic arguments are one Array, or are listed one by one when they
// are declared "any".
type Call struct {
	Func *Func
	Args []Expr
	T    types.Type
}

// Cast converts a value to another type or modifier. Only an explicit cast cuts
// a string that is too long.
type Cast struct {
	Arg      Expr
	T        types.Type
	Explicit bool
}

// CompareOp is a comparison, spelled as in SQL.
type CompareOp string

// The comparisons.
const (
	Eq          CompareOp = "="
	Ne          CompareOp = "<>"
	Lt          CompareOp = "<"
	Le          CompareOp = "<="
	Gt          CompareOp = ">"
	Ge          CompareOp = ">="
	Distinct    CompareOp = "IS DISTINCT FROM"
	NotDistinct CompareOp = "IS NOT DISTINCT FROM"
)

// Compare compares two values whose types have the same OID.
type Compare struct {
	Op          CompareOp
	Left, Right Expr
}

// And is the conjunction of two or more conditions.
type And struct{ Args []Expr }

// Or is the disjunction of two or more conditions.
type Or struct{ Args []Expr }

// Not negates a condition. IS NOT NULL and NOT IN are written with it.
type Not struct{ Arg Expr }

// IsNull tests the value as a whole. The binder spells out the test of a row's fields.
type IsNull struct{ Arg Expr }

// In is Arg = List[0] OR Arg = List[1] ..., with one OID for all of them.
type In struct {
	Arg  Expr
	List []Expr
}

// When is one arm of a Case.
type When struct{ Cond, Then Expr }

// Case evaluates only the arm that it takes. Else is never nil.
type Case struct {
	Whens []When
	Else  Expr
	T     types.Type
}

// Coalesce evaluates its arguments until one is not NULL.
type Coalesce struct {
	Args []Expr
	T    types.Type
}

// Array builds a one-dimensional array of type T.
type Array struct {
	Elems []Expr
	T     types.Type
}

// Row builds a record of type T.
type Row struct {
	Fields []Expr
	T      types.Type
}

// Field selects a record's field, counted from 0.
type Field struct {
	Arg   Expr
	Index int
}

// AnyElement is "x op ANY (array)": the OR of Test over the array's elements,
// each standing in for Elem. "x op ALL (array)" is NOT ANY (NOT Test).
type AnyElement struct {
	Array Expr
	Elem  *Column
	Test  Expr
}

// SubqueryKind tells what a Subquery makes of its rows.
type SubqueryKind uint8

// The kinds of subquery.
const (
	ScalarSubquery SubqueryKind = iota // the only column of at most one row
	ExistsSubquery
	AnySubquery   // the OR of Test over the rows; ALL is NOT ANY (NOT Test)
	ArraySubquery // the only column, in the plan's order
)

// Subquery is a query inside an expression.
type Subquery struct {
	Kind SubqueryKind
	Plan Node
	Test Expr // for AnySubquery: over the plan's output and the enclosing row
	T    types.Type
}

var boolean = types.Bool.Type()

// Type implements Expr.
func (e *Column) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Const) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Param) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Call) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Cast) Type() types.Type { return e.T }

// Type implements Expr.
func (*Compare) Type() types.Type { return boolean }

// Type implements Expr.
func (*And) Type() types.Type { return boolean }

// Type implements Expr.
func (*Or) Type() types.Type { return boolean }

// Type implements Expr.
func (*Not) Type() types.Type { return boolean }

// Type implements Expr.
func (*IsNull) Type() types.Type { return boolean }

// Type implements Expr.
func (*In) Type() types.Type { return boolean }

// Type implements Expr.
func (e *Case) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Coalesce) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Array) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Row) Type() types.Type { return e.T }

// Type implements Expr.
func (e *Field) Type() types.Type { return e.Arg.Type().Row.Fields[e.Index].Type }

// Type implements Expr.
func (*AnyElement) Type() types.Type { return boolean }

// Type implements Expr.
func (e *Subquery) Type() types.Type { return e.T }
