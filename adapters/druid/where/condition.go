// Package where puts a scan's filters into the one form from which both routes work.
package where

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Condition is an All, an Any or a *Leaf. NOT has been moved into the leaves, so a
// row passes or does not, and there is no third truth value.
type Condition any

// All is a conjunction. Every row passes an empty one.
type All []Condition

// Any is a disjunction. No row passes an empty one.
type Any []Condition

// Leaf tests one column. The values that pass are its Points, unless Op or Like is set.
type Leaf struct {
	Column     schema.Column
	Null       bool // whether NULL passes
	InElements bool // an array passes if one of its elements does

	Points []types.Value  // sorted
	Op     plan.CompareOp // an order, against Points[0]
	Like   *string        // a valid pattern, with the backslash as its escape
	Except bool           // the values that pass are all the others
}

// TestsNull reports whether all values fare alike, so that only NULL matters.
func (l *Leaf) TestsNull() bool { return len(l.Points) == 0 && l.Like == nil && !l.InElements }

// Columns finds the columns of a scan.
type Columns map[plan.ColumnID]schema.Column

// ColumnsOf gives those that a scan returns or tests.
func ColumnsOf(scan *plan.Scan) Columns {
	all := Columns{}
	for _, field := range slices.Concat(scan.Fields, scan.Tested) {
		all[field.Column.ID] = schema.ColumnOf(scan.Table, field.Index)
	}
	return all
}

// Of gives the column that e is. Reading a real as a double changes no value.
func (c Columns) Of(e plan.Expr) (schema.Column, bool) {
	if cast, ok := e.(*plan.Cast); ok && cast.T.OID == types.Float8 && cast.Arg.Type().OID == types.Float4 {
		e = cast.Arg
	}
	reference, ok := e.(*plan.Column)
	if !ok {
		return schema.Column{}, false
	}
	column, ok := c[reference.ID]
	return column, ok
}

// Scalar is Of for a column of numbers, times or text.
func (c Columns) Scalar(e plan.Expr) (schema.Column, bool) {
	column, ok := c.Of(e)
	return column, ok && column.Kind >= schema.Time && column.Kind <= schema.String
}

var errNoLeaf = fdw.Refuse("Druid is searched only by comparing a column with constants")

// Translate gives the rows for which e has the wanted truth value.
func (c Columns) Translate(e plan.Expr, want bool) (Condition, error) {
	switch e := e.(type) {
	case *plan.Const:
		if e.Value == want {
			return All{}, nil
		}
		return Any{}, nil
	case *plan.Not:
		return c.Translate(e.Arg, !want)
	case *plan.And:
		return c.combine(e.Args, want, want)
	case *plan.Or:
		return c.combine(e.Args, want, !want)
	case *plan.IsNull:
		if column, ok := c.Of(e.Arg); ok {
			return &Leaf{Column: column, Null: want, Except: !want}, nil
		}
	case *plan.Compare:
		return c.comparison(e, want)
	case *plan.In:
		return c.membership(e.Arg, e.List, want)
	case *plan.Call:
		return c.call(e, want)
	case *plan.AnyElement:
		return c.anyElement(e, want)
	}
	return nil, errNoLeaf
}

func (c Columns) combine(args []plan.Expr, want, all bool) (Condition, error) {
	parts := make([]Condition, len(args))
	for i, arg := range args {
		var err error
		if parts[i], err = c.Translate(arg, want); err != nil {
			return nil, err
		}
	}
	if all {
		return All(parts), nil
	}
	return Any(parts), nil
}

func (c Columns) comparison(e *plan.Compare, want bool) (Condition, error) {
	column, ok := c.Scalar(e.Left)
	constant, _ := e.Right.(*plan.Const)
	if !ok || constant == nil || constant.Value == nil {
		return nil, errNoLeaf
	}
	op := e.Op
	if !want {
		op = op.Negated()
	}
	l := &Leaf{Column: column, Points: []types.Value{constant.Value}, Null: op == plan.Distinct, Except: op == plan.Ne || op == plan.Distinct}
	if op.Orders() {
		l.Op = op
	}
	return l, nil
}

func (c Columns) membership(arg plan.Expr, list []plan.Expr, want bool) (Condition, error) {
	column, ok := c.Scalar(arg)
	values, constant := plan.Constants(list)
	switch {
	case !ok || !constant || len(values) == 0:
		return nil, errNoLeaf
	case !want && slices.Contains(values, nil):
		return Any{}, nil
	}
	return &Leaf{Column: column, Points: sorted(arg.Type(), values), Except: !want}, nil
}

// sorted leaves out NULL, which equals nothing.
func sorted(t types.Type, values []types.Value) []types.Value {
	values = slices.DeleteFunc(slices.Clone(values), func(v types.Value) bool { return v == nil })
	slices.SortFunc(values, func(a, b types.Value) int { return types.Compare(t, a, b) })
	return values
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func (c Columns) call(e *plan.Call, want bool) (Condition, error) {
	if len(e.Args) != 2 {
		return nil, errNoLeaf
	}
	column, ok := c.Of(e.Args[0])
	constant, _ := e.Args[1].(*plan.Const)
	if !ok || constant == nil || constant.Value == nil {
		return nil, errNoLeaf
	}
	switch sig := e.Func.Sig; {
	case sig == "~~(text,text)" || sig == "!~~(text,text)":
		// A pattern that ends in its escape character is an error for some texts.
		if pattern := constant.Value.(string); (len(pattern)-len(strings.TrimRight(pattern, `\`)))%2 == 0 {
			return &Leaf{Column: column, Like: &pattern, Except: want == (sig[0] == '!')}, nil
		}
	case sig == "starts_with(text,text)" || sig == "^@(text,text)":
		return &Leaf{Column: column, Like: new(likeEscaper.Replace(constant.Value.(string)) + "%"), Except: !want}, nil
	case sig == "&&(anyarray,anyarray)" && want:
		return holdsOneOf(column, constant.Value.([]types.Value)...), nil
	case sig == "@>(anyarray,anyarray)" && want:
		all := All{&Leaf{Column: column, Except: true}}
		for _, element := range constant.Value.([]types.Value) {
			all = append(all, holdsOneOf(column, element))
		}
		return all, nil
	}
	return nil, errNoLeaf
}

// anyElement takes constant = ANY (column). Its negation also depends on NULL elements.
func (c Columns) anyElement(e *plan.AnyElement, want bool) (Condition, error) {
	column, ok := c.Of(e.Array)
	test, _ := e.Test.(*plan.Compare)
	if !ok || !want || test == nil || test.Op != plan.Eq {
		return nil, errNoLeaf
	}
	element, other := test.Left, test.Right
	if plan.Equal(other, e.Elem) {
		element, other = other, element
	}
	if constant, ok := other.(*plan.Const); ok && plan.Equal(element, e.Elem) {
		return holdsOneOf(column, constant.Value), nil
	}
	return nil, errNoLeaf
}

func holdsOneOf(column schema.Column, values ...types.Value) *Leaf {
	return &Leaf{Column: column, InElements: true, Points: sorted(column.Kind.Elem().Type(), values)}
}

// Conjuncts splits a condition at its ANDs.
func Conjuncts(c Condition) (parts []Condition) {
	all, ok := c.(All)
	if !ok {
		return []Condition{c}
	}
	for _, part := range all {
		parts = append(parts, Conjuncts(part)...)
	}
	return parts
}
