package scan

import (
	"slices"
	"strings"
	"sync"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/like"
)

// condition is an allOf, an anyOf or a *leaf. NOT has been moved into the leaves, so a
// row passes or does not, and there is no third truth value.
type condition any

type (
	allOf []condition
	anyOf []condition
)

// leaf tests one column. Its values are those of points, unless op or pattern is set.
type leaf struct {
	column     schema.Column
	null       bool // whether NULL passes
	inElements bool // an array passes if one of its elements does

	points  []types.Value  // sorted
	op      plan.CompareOp // an order, against points[0]
	pattern *like.Pattern
	except  bool // the values that pass are all the others

	once sync.Once
	set  coder // see ordinals
}

// testsNull reports whether all values fare alike, so that only NULL matters.
func (l *leaf) testsNull() bool { return len(l.points) == 0 && l.pattern == nil && !l.inElements }

// lists reports whether just the points pass.
func (l *leaf) lists() bool { return l.op == "" && l.pattern == nil && !l.except }

func (l *leaf) passesText(s string) bool {
	switch {
	case l.pattern != nil:
		return l.pattern.Matches(s) != l.except
	case l.op != "":
		return l.op.Holds(strings.Compare(s, l.points[0].(string)))
	}
	_, found := slices.BinarySearchFunc(l.points, s, func(point types.Value, s string) int { return strings.Compare(point.(string), s) })
	return found != l.except
}

func (l *leaf) passesElement(v types.Value) bool {
	t := l.column.Kind.Elem().Type()
	_, found := slices.BinarySearchFunc(l.points, v, func(point, v types.Value) int { return types.Compare(t, point, v) })
	return found
}

// columns finds the columns of a scan.
type columns map[plan.ColumnID]schema.Column

func columnsOf(scan *plan.Scan) columns {
	all := columns{}
	for _, field := range slices.Concat(scan.Fields, scan.Tested) {
		all[field.Column.ID] = schema.ColumnOf(scan.Table, field.Index)
	}
	return all
}

// of gives the column that e is. Reading a real as a double changes no value.
func (c columns) of(e plan.Expr) (schema.Column, bool) {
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

func (c columns) scalar(e plan.Expr) (schema.Column, bool) {
	column, ok := c.of(e)
	return column, ok && (isNumber(column.Kind) || column.Kind == schema.String)
}

func isNumber(k schema.Kind) bool { return k == schema.Time || k == schema.Long || isFloat(k) }

func isFloat(k schema.Kind) bool { return k == schema.Double || k == schema.Float }

var errNoLeaf = fdw.Refuse("segment files are searched only by comparing a column with constants")

// translate gives the rows for which e has the wanted truth value.
func (c columns) translate(e plan.Expr, want bool) (condition, error) {
	switch e := e.(type) {
	case *plan.Const:
		if e.Value == want {
			return allOf{}, nil
		}
		return anyOf{}, nil
	case *plan.Not:
		return c.translate(e.Arg, !want)
	case *plan.And:
		return c.combine(e.Args, want, want)
	case *plan.Or:
		return c.combine(e.Args, want, !want)
	case *plan.IsNull:
		if column, ok := c.of(e.Arg); ok {
			return &leaf{column: column, null: want, except: !want}, nil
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

func (c columns) combine(args []plan.Expr, want, all bool) (condition, error) {
	parts := make([]condition, len(args))
	for i, arg := range args {
		var err error
		if parts[i], err = c.translate(arg, want); err != nil {
			return nil, err
		}
	}
	if all {
		return allOf(parts), nil
	}
	return anyOf(parts), nil
}

func (c columns) comparison(e *plan.Compare, want bool) (condition, error) {
	column, ok := c.scalar(e.Left)
	constant, _ := e.Right.(*plan.Const)
	if !ok || constant == nil || constant.Value == nil {
		return nil, errNoLeaf
	}
	op := e.Op
	if !want {
		op = op.Negated()
	}
	l := &leaf{column: column, points: []types.Value{constant.Value}, null: op == plan.Distinct, except: op == plan.Ne || op == plan.Distinct}
	if op.Orders() {
		l.op = op
	}
	return l, nil
}

func (c columns) membership(arg plan.Expr, list []plan.Expr, want bool) (condition, error) {
	column, ok := c.scalar(arg)
	values, constant := plan.Constants(list)
	switch {
	case !ok || !constant || len(values) == 0:
		return nil, errNoLeaf
	case !want && slices.Contains(values, nil):
		return anyOf{}, nil
	}
	return &leaf{column: column, points: sorted(arg.Type(), values), except: !want}, nil
}

// sorted leaves out NULL, which equals nothing.
func sorted(t types.Type, values []types.Value) []types.Value {
	values = slices.DeleteFunc(slices.Clone(values), func(v types.Value) bool { return v == nil })
	slices.SortFunc(values, func(a, b types.Value) int { return types.Compare(t, a, b) })
	return values
}

func (c columns) call(e *plan.Call, want bool) (condition, error) {
	if len(e.Args) != 2 {
		return nil, errNoLeaf
	}
	column, ok := c.of(e.Args[0])
	constant, _ := e.Args[1].(*plan.Const)
	if !ok || constant == nil || constant.Value == nil {
		return nil, errNoLeaf
	}
	switch sig := e.Func.Sig; {
	case sig == "~~(text,text)" || sig == "!~~(text,text)":
		if pattern := like.Compile(constant.Value.(string)); !pattern.Dangling {
			return &leaf{column: column, pattern: pattern, except: want == (sig[0] == '!')}, nil
		}
	case sig == "&&(anyarray,anyarray)" && want:
		return holdsOneOf(column, constant.Value.([]types.Value)...), nil
	case sig == "@>(anyarray,anyarray)" && want:
		all := allOf{&leaf{column: column, except: true}}
		for _, element := range constant.Value.([]types.Value) {
			all = append(all, holdsOneOf(column, element))
		}
		return all, nil
	}
	return nil, errNoLeaf
}

// anyElement takes constant = ANY (column). Its negation also depends on NULL elements.
func (c columns) anyElement(e *plan.AnyElement, want bool) (condition, error) {
	column, ok := c.of(e.Array)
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

func holdsOneOf(column schema.Column, values ...types.Value) *leaf {
	return &leaf{column: column, inElements: true, points: sorted(column.Kind.Elem().Type(), values)}
}

// conjuncts splits a condition at its ANDs.
func conjuncts(c condition) (parts []condition) {
	all, ok := c.(allOf)
	if !ok {
		return []condition{c}
	}
	for _, part := range all {
		parts = append(parts, conjuncts(part)...)
	}
	return parts
}
