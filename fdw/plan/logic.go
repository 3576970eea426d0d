package plan

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/types"
)

// The boolean constants.
var (
	True  = &Const{T: boolean, Value: true}
	False = &Const{T: boolean, Value: false}
)

// Null is the NULL of type t.
func Null(t types.Type) *Const { return &Const{T: t} }

// OneRow is the input of a SELECT without FROM.
func OneRow() *Values { return &Values{Rows: [][]Expr{{}}} }

// PassThrough makes the items that hand columns on unchanged.
func PassThrough(columns []*Column) []Item {
	return mapSlice(columns, func(c *Column) Item { return Item{c, c} })
}

// Conjuncts splits a condition at its ANDs. TRUE has none.
func Conjuncts(cond Expr) []Expr {
	switch e := cond.(type) {
	case *And:
		var all []Expr
		for _, arg := range e.Args {
			all = append(all, Conjuncts(arg)...)
		}
		return all
	case *Const:
		if e.Value == true {
			return nil
		}
	}
	return []Expr{cond}
}

// AllOf is the AND of any number of conditions.
func AllOf(conds ...Expr) Expr {
	switch len(conds) {
	case 0:
		return True
	case 1:
		return conds[0]
	}
	return &And{conds}
}

// AnyOf is the OR of any number of conditions.
func AnyOf(conds ...Expr) Expr {
	switch len(conds) {
	case 0:
		return False
	case 1:
		return conds[0]
	}
	return &Or{conds}
}

// Swapped is the comparison that gives the same answer with its operands exchanged.
func (op CompareOp) Swapped() CompareOp {
	switch op {
	case Lt:
		return Gt
	case Le:
		return Ge
	case Gt:
		return Lt
	case Ge:
		return Le
	default:
		return op
	}
}

// Negated is the comparison that gives NOT of this one.
func (op CompareOp) Negated() CompareOp { return negations[op] }

var negations = map[CompareOp]CompareOp{
	Eq: Ne, Ne: Eq, Lt: Ge, Ge: Lt, Gt: Le, Le: Gt, Distinct: NotDistinct, NotDistinct: Distinct,
}

// Equal reports whether two expressions are the same computation.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	if reflect.TypeOf(a) != reflect.TypeOf(b) || a.Type().OID != b.Type().OID {
		return false
	}
	same := true
	switch a := a.(type) {
	case *Column:
		return a.ID == b.(*Column).ID
	case *Const:
		return reflect.DeepEqual(a.T, b.Type()) && sameValue(a.Value, b.(*Const).Value)
	case *Param, *Subquery:
		return reflect.DeepEqual(a, b)
	case *Call:
		same = a.Func.Sig == b.(*Call).Func.Sig
	case *Cast:
		same = a.T.Mod == b.Type().Mod
	case *Compare:
		same = a.Op == b.(*Compare).Op
	case *Field:
		same = a.Index == b.(*Field).Index
	case *AnyElement:
		other := b.(*AnyElement)
		return Equal(a.Array, other.Array) &&
			Equal(a.Test, Substitute(other.Test, map[ColumnID]Expr{other.Elem.ID: a.Elem}))
	}
	return same && slices.EqualFunc(Args(a), Args(b), Equal)
}

// sameValue takes NaN for itself, and tells 0 from -0.
func sameValue(a, b types.Value) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Float64bits(a) == math.Float64bits(b)
	case []types.Value:
		b, ok := b.([]types.Value)
		return ok && slices.EqualFunc(a, b, sameValue)
	}
	return reflect.DeepEqual(a, b)
}

// Substitute replaces columns by expressions.
func Substitute(e Expr, with map[ColumnID]Expr) Expr {
	return Replace(e, func(e Expr) Expr {
		if c, ok := e.(*Column); ok {
			return with[c.ID]
		}
		return nil
	})
}

// HasSubquery reports whether e contains a subquery.
func HasSubquery(e Expr) bool {
	return Contains(e, func(e Expr) bool {
		_, ok := e.(*Subquery)
		return ok
	})
}

// IsVolatileCall reports whether e itself calls a function such as random().
func IsVolatileCall(e Expr) bool {
	call, ok := e.(*Call)
	return ok && call.Func.Volatility == Volatile
}

// IsVolatile reports whether evaluating e twice may give two values.
func IsVolatile(e Expr) bool { return Contains(e, IsVolatileCall) }

// Orders reports whether the comparison needs an order, not just equality.
func (op CompareOp) Orders() bool { return op == Lt || op == Le || op == Gt || op == Ge }

// DefaultFrame is the frame of a window that names none.
var DefaultFrame = Frame{Mode: RangeFrame, Start: Bound{Kind: UnboundedPreceding}, End: Bound{Kind: CurrentRow}}

// AllColumnsOf reports whether every expression is just an output column of n.
func AllColumnsOf(exprs []Expr, n Node) bool {
	output := ColumnsOf(n)
	return !slices.ContainsFunc(exprs, func(e Expr) bool {
		c, ok := e.(*Column)
		return !ok || !output[c.ID]
	})
}

// ColumnSet is a set of columns.
type ColumnSet map[ColumnID]bool

// ColumnsOf is the set of n's output columns.
func ColumnsOf(n Node) ColumnSet {
	output := n.Output()
	set := make(ColumnSet, len(output))
	for _, c := range output {
		set[c.ID] = true
	}
	return set
}

// OnlyIf is e where cond is true. Elsewhere e is not evaluated, and the value is of no interest.
func OnlyIf(cond, e Expr) Expr {
	switch e.(type) {
	case *Column, *Const:
		return e
	}
	return &Case{Whens: []When{{cond, e}}, Else: Null(e.Type()), T: e.Type()}
}

// NewColumn makes a column with a fresh ID. It changes q, which must be the caller's own copy.
func (q *Query) NewColumn(name string, t types.Type) *Column {
	q.NextID++
	return &Column{ID: q.NextID - 1, Name: name, T: t}
}

// Columns lists columns as expressions.
func Columns(columns []*Column) []Expr { return mapSlice(columns, func(c *Column) Expr { return c }) }

// Types lists the types of expressions.
func Types[E Expr](exprs []E) []types.Type { return mapSlice(exprs, E.Type) }

// Constants gives the values of the expressions, if all of them are constants.
func Constants(exprs []Expr) ([]types.Value, bool) {
	for _, e := range exprs {
		if _, ok := e.(*Const); !ok {
			return nil, false
		}
	}
	return mapSlice(exprs, func(e Expr) types.Value { return e.(*Const).Value }), true
}

// Builtin is the immutable, strict function of pg_catalog with this signature.
func Builtin(sig string) *Func {
	return &Func{Sig: sig, Name: sig[:strings.IndexByte(sig, '(')], Volatility: Immutable, Strict: true}
}

// Holds applies the comparison to two values other than NULL, given their order as by cmp.Compare.
func (op CompareOp) Holds(order int) bool {
	switch op {
	case Eq, NotDistinct:
		return order == 0
	case Lt:
		return order < 0
	case Le:
		return order <= 0
	default:
		return !op.Negated().Holds(order)
	}
}

// KeyExprs lists the expressions of sort keys.
func KeyExprs(keys []SortKey) []Expr { return mapSlice(keys, func(k SortKey) Expr { return k.Expr }) }

// MemberText recognises column -> 'a' ->> 'b' on jsonb, with any number of constant keys.
func MemberText(e Expr) (column *Column, keys []string) {
	for sig := "->>(jsonb,text)"; ; sig = "->(jsonb,text)" {
		call, ok := e.(*Call)
		if !ok || call.Func.Sig != sig {
			return nil, nil
		}
		key, ok := call.Args[1].(*Const)
		if !ok || key.Value == nil {
			return nil, nil
		}
		e, keys = call.Args[0], slices.Insert(keys, 0, key.Value.(string))
		if column, ok := e.(*Column); ok {
			return column, keys
		}
	}
}
