package pushdown

import (
	"errors"
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var boolean = types.Bool.Type()

// foldNode fills in parameters, computes constants and simplifies, from the leaves
// up. The node's output stays as it is.
func (p *planner) foldNode(node plan.Node) plan.Node {
	node = plan.MapInputs(node, p.foldNode)
	if _, ok := node.(*plan.Expand); ok {
		return p.simplify(plan.MapExprs(node, func(call plan.Expr) plan.Expr { return plan.MapArgs(call, p.fold) }))
	}
	return p.simplify(plan.MapExprs(node, p.fold))
}

// fold computes the constant parts of an expression. Like PostgreSQL, it does not
// look at what a constant condition has ruled out.
func (p *planner) fold(expr plan.Expr) plan.Expr {
	switch e := expr.(type) {
	case *plan.Column, *plan.Const:
		return e
	case *plan.Param:
		return &plan.Const{T: e.T, Value: p.Params[e.Index]}
	case *plan.And:
		return p.foldLogic(e.Args, false, plan.AllOf)
	case *plan.Or:
		return p.foldLogic(e.Args, true, plan.AnyOf)
	case *plan.Case:
		return p.foldCase(e)
	case *plan.Coalesce:
		return p.foldCoalesce(e)
	}
	switch e := plan.MapArgs(expr, p.fold).(type) {
	case *plan.Call:
		if e.Func.Strict && slices.ContainsFunc(e.Args, isNull) {
			return plan.Null(e.T)
		}
		return p.evaluate(e, expr)
	case *plan.Cast:
		if isNull(e.Arg) {
			return plan.Null(e.T)
		}
		return p.evaluate(e, expr)
	case *plan.AnyElement:
		return p.foldAnyElement(e)
	case *plan.Subquery:
		return foldSubquery(&plan.Subquery{Kind: e.Kind, Plan: p.foldNode(e.Plan), Test: e.Test, T: e.T})
	default:
		return foldOperator(e)
	}
}

func isNull(e plan.Expr) bool {
	c, ok := e.(*plan.Const)
	return ok && c.Value == nil
}

func truth(b bool) *plan.Const {
	if b {
		return plan.True
	}
	return plan.False
}

// evaluate computes a call or cast of constants. PostgreSQL does that ahead only
// for immutable functions, so another's error waits until a row needs the value.
func (p *planner) evaluate(e, unfolded plan.Expr) plan.Expr {
	if plan.IsVolatileCall(e) || slices.ContainsFunc(plan.Args(e), func(arg plan.Expr) bool { return !isConst(arg) }) {
		return e
	}
	value, err := p.Evaluator.Evaluate(e)
	if err == nil {
		return &plan.Const{T: e.Type(), Value: value}
	}
	failure, ok := errors.AsType[*types.Error](err)
	if !ok || !plan.Contains(unfolded, isStable) {
		p.fail(err)
		return e
	}
	text := func(s string) plan.Expr { return &plan.Const{T: types.Text.Type(), Value: s} }
	return &plan.Call{Func: plan.Raise, Args: []plan.Expr{text(failure.Code), text(failure.Message)}, T: e.Type()}
}

func isStable(expr plan.Expr) bool {
	switch e := expr.(type) {
	case *plan.Call:
		return e.Func.Volatility == plan.Stable
	case *plan.Cast:
		return e.T.Layout() == types.LayoutDate || e.T.Layout() == types.LayoutTimestamp || e.T.OID == types.RegClass
	}
	return false
}

// foldLogic folds AND, which false decides, and OR, which true decides.
func (p *planner) foldLogic(args []plan.Expr, decisive bool, join func(...plan.Expr) plan.Expr) plan.Expr {
	var kept []plan.Expr
	for _, arg := range args {
		arg = p.fold(arg)
		c, constant := arg.(*plan.Const)
		switch {
		case constant && c.Value == decisive:
			return c
		case !constant || c.Value == nil && !slices.ContainsFunc(kept, isNull):
			kept = append(kept, arg)
		}
	}
	return join(kept...)
}

func (p *planner) foldCase(e *plan.Case) plan.Expr {
	out, otherwise := &plan.Case{T: e.T}, e.Else
	for _, when := range e.Whens {
		cond := p.fold(when.Cond)
		if c, constant := cond.(*plan.Const); !constant {
			out.Whens = append(out.Whens, plan.When{Cond: cond, Then: p.fold(when.Then)})
		} else if c.Value == true {
			otherwise = when.Then
			break
		}
	}
	if out.Else = p.fold(otherwise); len(out.Whens) == 0 {
		return retyped(out.Else, e.T)
	}
	return out
}

func (p *planner) foldCoalesce(e *plan.Coalesce) plan.Expr {
	var args []plan.Expr
	for _, arg := range e.Args {
		if arg = p.fold(arg); isNull(arg) {
			continue
		}
		if args = append(args, arg); isConst(arg) {
			break
		}
	}
	switch len(args) {
	case 0:
		return plan.Null(e.T)
	case 1:
		return retyped(args[0], e.T)
	}
	return &plan.Coalesce{Args: args, T: e.T}
}

// retyped keeps the layout that a numeric's modifier stands for.
func retyped(e plan.Expr, t types.Type) plan.Expr {
	if c, ok := e.(*plan.Const); ok {
		return &plan.Const{T: t, Value: c.Value}
	}
	if e.Type().Layout() != t.Layout() {
		return &plan.Cast{Arg: e, T: t}
	}
	return e
}

// foldOperator folds an expression that needs no kernel, once its operands are folded.
func foldOperator(expr plan.Expr) plan.Expr {
	switch e := expr.(type) {
	case *plan.Compare:
		return foldCompare(e)
	case *plan.Not:
		return negate(e.Arg)
	case *plan.In:
		return foldIn(e)
	case *plan.IsNull:
		if isConst(e.Arg) {
			return truth(isNull(e.Arg))
		}
	case *plan.Array, *plan.Row:
		if values, ok := plan.Constants(plan.Args(e)); ok {
			return &plan.Const{T: e.Type(), Value: append([]types.Value{}, values...)}
		}
	case *plan.Field:
		if isNull(e.Arg) {
			return plan.Null(e.Type())
		}
		if c, ok := e.Arg.(*plan.Const); ok {
			return &plan.Const{T: e.Type(), Value: c.Value.([]types.Value)[e.Index]}
		}
	}
	return expr
}

func foldCompare(e *plan.Compare) plan.Expr {
	if isNull(e.Left) || isConst(e.Left) && !isConst(e.Right) {
		e = &plan.Compare{Op: e.Op.Swapped(), Left: e.Right, Right: e.Left}
	}
	if isNull(e.Right) {
		switch e.Op {
		case plan.NotDistinct:
			return foldOperator(&plan.IsNull{Arg: e.Left})
		case plan.Distinct:
			return negate(foldOperator(&plan.IsNull{Arg: e.Left}))
		default:
			return plan.Null(boolean)
		}
	}
	if left, ok := e.Left.(*plan.Const); ok {
		return truth(e.Op.Holds(types.Compare(left.T, left.Value, e.Right.(*plan.Const).Value)))
	}
	return e
}

// negate gives NOT cond. It does not turn = into <>: a misfit is just not equal
// under the one, and an error under the other.
func negate(cond plan.Expr) plan.Expr {
	switch e := cond.(type) {
	case *plan.Const:
		if e.Value == nil {
			return e
		}
		return truth(e.Value == false)
	case *plan.Not:
		return e.Arg
	case *plan.Compare:
		if e.Op != plan.Eq && e.Op != plan.Ne {
			return &plan.Compare{Op: e.Op.Negated(), Left: e.Left, Right: e.Right}
		}
	}
	return &plan.Not{Arg: cond}
}

func foldIn(e *plan.In) plan.Expr {
	equals := func(item plan.Expr) plan.Expr {
		return foldCompare(&plan.Compare{Op: plan.Eq, Left: e.Arg, Right: item})
	}
	if len(e.List) == 1 {
		return equals(e.List[0])
	}
	if _, constant := plan.Constants(plan.Args(e)); !constant {
		return e
	}
	result := plan.False
	for _, item := range e.List {
		if c := equals(item).(*plan.Const); c.Value == true {
			return c
		} else if c.Value == nil {
			result = c
		}
	}
	return result
}

// spelledOutElements bounds the constant arrays whose ANY becomes an OR.
const spelledOutElements = 32

// foldAnyElement turns ANY over a constant array into IN or OR, which sources know.
func (p *planner) foldAnyElement(e *plan.AnyElement) plan.Expr {
	if isNull(e.Array) {
		return plan.Null(boolean)
	}
	array, ok := e.Array.(*plan.Const)
	if !ok {
		return e
	}
	elems := array.Value.([]types.Value)
	each := func(expr plan.Expr) []plan.Expr {
		return mapSlice(elems, func(v types.Value) plan.Expr {
			elem := &plan.Const{T: e.Elem.T, Value: v}
			if plan.Equal(expr, e.Elem) {
				return elem
			}
			return plan.Substitute(expr, map[plan.ColumnID]plan.Expr{e.Elem.ID: elem})
		})
	}
	test, _ := e.Test.(*plan.Compare)
	if not, ok := e.Test.(*plan.Not); ok {
		if differs, ok := not.Arg.(*plan.Compare); ok && differs.Op == plan.Ne {
			test = &plan.Compare{Op: plan.Eq, Left: differs.Left, Right: differs.Right}
		}
	}
	switch {
	case len(elems) == 0:
		return plan.False
	case test != nil && test.Op == plan.Eq && !touches(test.Left, plan.ColumnSet{e.Elem.ID: true}):
		return p.fold(&plan.In{Arg: test.Left, List: each(test.Right)})
	case len(elems) <= spelledOutElements && movable(e.Test):
		return p.fold(plan.AnyOf(each(e.Test)...))
	}
	return e
}

func foldSubquery(e *plan.Subquery) plan.Expr {
	values, ok := e.Plan.(*plan.Values)
	switch {
	case !ok || e.Kind == plan.ArraySubquery:
		return e
	case e.Kind == plan.ExistsSubquery || e.Kind == plan.AnySubquery && len(values.Rows) == 0:
		return truth(len(values.Rows) > 0)
	case len(values.Rows) == 0:
		return plan.Null(e.T)
	case e.Kind == plan.ScalarSubquery && len(values.Rows) == 1 && isConst(values.Rows[0][0]):
		return values.Rows[0][0]
	}
	return e
}
