package pushdown

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// conditions splits a filter into conjuncts, in the forms that an index can serve.
func (p *planner) conditions(cond plan.Expr) []plan.Expr { return plan.Conjuncts(p.whenTrue(cond)) }

// whenTrue gives a condition that is true for the same rows. Elsewhere it may be
// false for NULL, so the result must never be negated.
func (p *planner) whenTrue(cond plan.Expr) plan.Expr {
	switch e := cond.(type) {
	case *plan.And:
		return allOf(mapSlice(e.Args, p.whenTrue)...)
	case *plan.Or:
		return anyOf(mapSlice(e.Args, p.whenTrue)...)
	case *plan.Not:
		return p.whenFalse(e.Arg)
	case *plan.Case:
		return p.whenArmIsTrue(e)
	case *plan.Compare:
		if c, ok := e.Right.(*plan.Const); ok {
			return p.whenComparisonHolds(e, c)
		}
	case *plan.In:
		if ranges, ok := p.asRanges(e); ok {
			return ranges
		}
	}
	return cond
}

// whenFalse is whenTrue for NOT cond.
func (p *planner) whenFalse(cond plan.Expr) plan.Expr {
	switch e := cond.(type) {
	case *plan.And:
		return anyOf(mapSlice(e.Args, p.whenFalse)...)
	case *plan.Or:
		return allOf(mapSlice(e.Args, p.whenFalse)...)
	}
	if ranges, ok := p.asRanges(cond); ok {
		return p.whenFalse(ranges)
	}
	negated := negate(cond)
	if _, stuck := negated.(*plan.Not); stuck {
		return negated
	}
	return p.whenTrue(negated)
}

// whenNotTrue is whenTrue for cond IS NOT TRUE.
func (p *planner) whenNotTrue(cond plan.Expr) plan.Expr {
	var operand plan.Expr
	switch e := cond.(type) {
	case *plan.And:
		return anyOf(mapSlice(e.Args, p.whenNotTrue)...)
	case *plan.Or:
		return allOf(mapSlice(e.Args, p.whenNotTrue)...)
	case *plan.IsNull:
		return negate(e)
	case *plan.Not:
		if _, neverNull := e.Arg.(*plan.IsNull); neverNull {
			return e.Arg
		}
	case *plan.Compare:
		if e.Op == plan.Distinct || e.Op == plan.NotDistinct {
			return p.whenFalse(e)
		}
		if isConst(e.Right) {
			operand = e.Left
		}
	case *plan.In:
		if values, ok := plan.Constants(e.List); ok && !slices.ContainsFunc(values, func(v types.Value) bool { return v == nil }) {
			operand = e.Arg
		}
	}
	if operand == nil || !movable(operand) {
		return foldCompare(&plan.Compare{Op: plan.Distinct, Left: cond, Right: plan.True})
	}
	return anyOf(p.whenFalse(cond), &plan.IsNull{Arg: operand})
}

// spelledOutArms bounds the CASEs that become logic, whose size is their square.
const spelledOutArms = 6

// whenArmIsTrue spells out a CASE, such as Tableau's exclusion
// CASE WHEN x IN (...) THEN FALSE ELSE TRUE END. AND and OR are not lazy, so
// nothing after the first condition may be able to fail.
func (p *planner) whenArmIsTrue(e *plan.Case) plan.Expr {
	parts := plan.Args(e)
	if len(e.Whens) > spelledOutArms || !movable(parts[0]) || !infallible(plan.AllOf(parts[1:]...)) {
		return e
	}
	var arms, untaken []plan.Expr
	for _, when := range e.Whens {
		arms = append(arms, allOf(append(slices.Clone(untaken), p.whenTrue(when.Cond), p.whenTrue(when.Then))...))
		untaken = append(untaken, p.whenNotTrue(when.Cond))
	}
	return anyOf(append(arms, allOf(append(untaken, p.whenTrue(e.Else))...))...)
}

func (p *planner) whenComparisonHolds(e *plan.Compare, right *plan.Const) plan.Expr {
	with := func(left plan.Expr) plan.Expr { return foldCompare(&plan.Compare{Op: e.Op, Left: left, Right: right}) }
	switch left := e.Left.(type) {
	case *plan.Case:
		whens := mapSlice(left.Whens, func(w plan.When) plan.When { return plan.When{Cond: w.Cond, Then: with(w.Then)} })
		logic := p.whenArmIsTrue(&plan.Case{Whens: whens, Else: with(left.Else), T: boolean})
		if _, stuck := logic.(*plan.Case); !stuck {
			return logic
		}
	case *plan.Coalesce:
		if first := left.Args[0]; len(left.Args) == 2 && isConst(left.Args[1]) && movable(first) {
			null := &plan.IsNull{Arg: first}
			present := p.whenTrue(with(first))
			if e.Op == plan.Distinct {
				present = allOf(present, negate(null))
			}
			return anyOf(present, allOf(null, with(left.Args[1])))
		}
	}
	if _, column := e.Left.(*plan.Column); right.T.OID == types.Bool && !column && !e.Op.Orders() {
		tested := e.Left
		if (right.Value == true) == (e.Op == plan.Ne) || right.Value == false && e.Op == plan.Distinct {
			tested = negate(tested)
		}
		if e.Op == plan.Distinct {
			return p.whenNotTrue(tested)
		}
		return p.whenTrue(tested)
	}
	if e.Op == plan.NotDistinct {
		return p.whenTrue(&plan.Compare{Op: plan.Eq, Left: e.Left, Right: right})
	}
	if ranges, ok := p.asRanges(e); ok {
		return ranges
	}
	return e
}

// allOf is AND among results of whenTrue, where NULL is as good as false.
func allOf(conds ...plan.Expr) plan.Expr {
	all := plan.Conjuncts(plan.AllOf(conds...))
	if slices.ContainsFunc(all, isConst) {
		return plan.False
	}
	return plan.AllOf(all...)
}

// anyOf is OR among results of whenTrue. What all the arms demand comes out in
// front, where it can be a join's key: (a AND b) OR (a AND c) is a AND (b OR c).
func anyOf(conds ...plan.Expr) plan.Expr {
	var arms []plan.Expr
	for _, cond := range conds {
		switch e := cond.(type) {
		case *plan.Or:
			arms = append(arms, e.Args...)
		case *plan.Const:
			if e.Value == true {
				return e
			}
		default:
			arms = append(arms, e)
		}
	}
	if len(arms) < 2 {
		return plan.AnyOf(arms...)
	}
	if same := asNotDistinct(arms); same != nil {
		return same
	}
	common, _ := partition(plan.Conjuncts(arms[0]), func(c plan.Expr) bool {
		return !slices.ContainsFunc(arms[1:], func(arm plan.Expr) bool { return !hasEqual(plan.Conjuncts(arm), c) }) && movable(c)
	})
	if len(common) == 0 {
		return &plan.Or{Args: arms}
	}
	return allOf(append(common, anyOf(mapSlice(arms, func(arm plan.Expr) plan.Expr {
		_, own := partition(plan.Conjuncts(arm), func(c plan.Expr) bool { return hasEqual(common, c) })
		return plan.AllOf(own...)
	})...))...)
}

func hasEqual(list []plan.Expr, e plan.Expr) bool {
	return slices.ContainsFunc(list, func(other plan.Expr) bool { return plan.Equal(other, e) })
}

// asNotDistinct recognises a = b OR (a IS NULL AND b IS NULL), which can be a join's key.
func asNotDistinct(arms []plan.Expr) plan.Expr {
	for i := 0; i < 2 && len(arms) == 2; i++ {
		equal, ok := arms[i].(*plan.Compare)
		if !ok || equal.Op != plan.Eq || !movable(equal) {
			continue
		}
		nulls := plan.Conjuncts(arms[1-i])
		tested := func(side plan.Expr) bool {
			column := keyColumn(side)
			return hasEqual(nulls, &plan.IsNull{Arg: side}) || column != nil && hasEqual(nulls, &plan.IsNull{Arg: column})
		}
		if len(nulls) == 2 && !plan.Equal(equal.Left, equal.Right) && tested(equal.Left) && tested(equal.Right) {
			return &plan.Compare{Op: plan.NotDistinct, Left: equal.Left, Right: equal.Right}
		}
	}
	return nil
}

// rejectsNulls reports whether cond cannot be true while all the columns are NULL.
func rejectsNulls(cond plan.Expr, columns plan.ColumnSet) bool {
	rejects := func(e plan.Expr) bool { return rejectsNulls(e, columns) }
	switch e := cond.(type) {
	case *plan.And:
		return slices.ContainsFunc(e.Args, rejects)
	case *plan.Or:
		return !slices.ContainsFunc(e.Args, func(arm plan.Expr) bool { return !rejects(arm) })
	case *plan.Not:
		if test, ok := e.Arg.(*plan.IsNull); ok {
			return nullWith(test.Arg, columns)
		}
	}
	return nullWith(cond, columns)
}

// nullWith reports whether e is NULL whenever all the columns are.
func nullWith(expr plan.Expr, columns plan.ColumnSet) bool {
	strict := false
	switch e := expr.(type) {
	case *plan.Column:
		return columns[e.ID]
	case *plan.In:
		return nullWith(e.Arg, columns)
	case *plan.Cast, *plan.Not:
		strict = true
	case *plan.Call:
		strict = e.Func.Strict
	case *plan.Compare:
		strict = e.Op != plan.Distinct && e.Op != plan.NotDistinct
	}
	return strict && slices.ContainsFunc(plan.Args(expr), func(arg plan.Expr) bool { return nullWith(arg, columns) })
}
