package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const lateralHint = "You might be able to move the set-returning function into a LATERAL FROM item."

// aggregateSyntax names a part of a call that only aggregates and window functions may have.
func aggregateSyntax(n *pg.FuncCall) string {
	switch {
	case n.AggStar:
		return n.Funcname[len(n.Funcname)-1].GetString_().Sval + "(*)"
	case n.AggDistinct:
		return "DISTINCT"
	case n.AggWithinGroup:
		return "WITHIN GROUP"
	case n.AggOrder != nil:
		return "ORDER BY"
	case n.AggFilter != nil:
		return "FILTER"
	case n.Over != nil:
		return "OVER"
	}
	return ""
}

// checkCallSyntax holds the parts of a call against the kind of its function.
func (b *binder) checkCallSyntax(n *pg.FuncCall, f *pgdef.Function) error {
	code, message := pgerrcode.WrongObjectType, ""
	switch window := f.Kind == pgdef.WindowFunction; {
	case f.Kind == pgdef.PlainFunction:
		return b.checkPlainSyntax(n, f.Name)
	case window && n.Over == nil:
		message = "window function " + f.Name + " requires an OVER clause"
	case f.OrderedSet && !n.AggWithinGroup:
		message = "WITHIN GROUP is required for ordered-set aggregate " + f.Name
	case !f.OrderedSet && n.AggWithinGroup:
		message = f.Name + " is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
	case !window && len(f.Args) == 0 && !n.AggStar:
		message = f.Name + "(*) must be used to call a parameterless aggregate function"
	case f.Hypothetical && len(n.Args) != len(n.AggOrder), f.OrderedSet && !f.Hypothetical && len(n.AggOrder) != 1:
		code, message = pgerrcode.UndefinedFunction, "function "+f.Name+" with this number of direct arguments does not exist"
	case n.Over == nil:
	case f.OrderedSet:
		code, message = pgerrcode.FeatureNotSupported, "OVER is not supported for ordered-set aggregate "+f.Name
	case n.AggDistinct:
		code, message = pgerrcode.FeatureNotSupported, "DISTINCT is not implemented for window functions"
	case n.AggOrder != nil:
		code, message = pgerrcode.FeatureNotSupported, "aggregate ORDER BY is not implemented for window functions"
	case window && n.AggFilter != nil:
		code, message = pgerrcode.FeatureNotSupported, "FILTER is not implemented for non-aggregate window functions"
	}
	if message == "" {
		return nil
	}
	return b.errorAt(n.Location, code, "%s", message)
}

func (b *binder) checkPlainSyntax(n *pg.FuncCall, name string) error {
	switch part := aggregateSyntax(n); part {
	case "":
		return nil
	case "OVER":
		return b.errorAt(n.Location, pgerrcode.WrongObjectType, "OVER specified, but %s is not a window function nor an aggregate function", name)
	default:
		return b.errorAt(n.Location, pgerrcode.WrongObjectType, "%s specified, but %s is not an aggregate function", part, name)
	}
}

// aggregateCall completes an aggregate or a window function whose arguments are bound.
func (s *scope) aggregateCall(n *pg.FuncCall, f *pgdef.Function, bound *plan.Call) (_ plan.Expr, err error) {
	call := plan.AggregateCall{Column: s.newColumn(f.Name, bound.T), Func: bound.Func, Args: bound.Args, Distinct: n.AggDistinct}
	if n.AggFilter != nil {
		leave := s.enter(inFilter)
		call.Filter, err = s.condition(n.AggFilter, "FILTER")
		if leave(); err != nil {
			return nil, err
		}
	}
	if err := s.orderAggregate(&call, n); err != nil {
		return nil, err
	}
	if err := checkOrdered(bound.T); err != nil && (f.Name == "min" || f.Name == "max") {
		return nil, err
	}
	inputs := plan.Exprs(&plan.Aggregate{Calls: []plan.AggregateCall{call}})
	if src := s.findOwn(fromSetCall, inputs...); src != nil {
		kind := "aggregate"
		if n.Over != nil {
			kind = "window"
		}
		return nil, s.errorAt(src.at, pgerrcode.FeatureNotSupported,
			"%s function calls cannot contain set-returning function calls", kind).WithHint(lateralHint)
	}
	s.derive(call.Column, bound)
	if n.Over != nil {
		return s.windowCall(call, inputs, n)
	}
	if f.OrderedSet {
		return s.orderedSetCall(call, n.Location)
	}
	level, err := s.aggregateLevel(inputs, "aggregate functions", n.Location)
	if err != nil {
		return nil, err
	}
	return level.addAggregate(call, n.Location), nil
}

// orderedSetCall adds an aggregate whose direct arguments are computed once for each group.
func (s *scope) orderedSetCall(call plan.AggregateCall, at int32) (plan.Expr, error) {
	aggregated := plan.Exprs(&plan.Aggregate{Calls: []plan.AggregateCall{{Order: call.Order, Filter: call.Filter}}})
	level, err := s.aggregateLevel(aggregated, "aggregate functions", at)
	if err != nil {
		return nil, err
	}
	for inner := s; inner != level; inner = inner.parent {
		if inner.findOwn(fromRelation, call.Args...) != nil {
			return nil, s.errorAt(s.locate(call.Args[0]), pgerrcode.GroupingError,
				"outer-level aggregate cannot contain a lower-level variable in its direct arguments")
		}
	}
	if err := s.checkNotNested(level, call.Args); err != nil {
		return nil, err
	}
	output := level.addAggregate(call, at)
	s.sources[output.ID].orderedSet = true
	return output, nil
}

func (s *scope) checkNotNested(level *scope, inputs []plan.Expr) error {
	if src := level.findOwn(fromAggregate, inputs...); src != nil {
		return s.errorAt(src.at, pgerrcode.GroupingError, "aggregate function calls cannot be nested")
	}
	if src := s.findOwn(fromWindow, inputs...); src != nil {
		return s.errorAt(src.at, pgerrcode.GroupingError, "aggregate function calls cannot contain window function calls")
	}
	return nil
}

func (s *scope) orderAggregate(call *plan.AggregateCall, n *pg.FuncCall) (err error) {
	if n.AggWithinGroup {
		// The sorted values were bound as the last arguments.
		for i, by := range n.AggOrder {
			key, err := s.sortKey(call.Args[len(n.Args)+i], by.GetSortBy())
			if err != nil {
				return err
			}
			call.Order = append(call.Order, key)
		}
		call.Args = call.Args[:len(n.Args)]
		return nil
	}
	if call.Order, err = s.sortList(n.AggOrder); err != nil || !call.Distinct {
		return err
	}
	for i, key := range call.Order {
		at := slices.IndexFunc(call.Args, func(arg plan.Expr) bool { return s.same(asWritten(arg), key.Expr) })
		if at < 0 {
			return s.errorAt(s.locate(key.Expr), pgerrcode.InvalidColumnReference,
				"in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
		call.Order[i].Expr = call.Args[at]
	}
	return s.checkEquality(call.Args...)
}

// asWritten is an argument without the conversion to its parameter's type.
func asWritten(arg plan.Expr) plan.Expr {
	if c, ok := arg.(*plan.Cast); ok && !c.Explicit {
		return c.Arg
	}
	return arg
}

// aggregateLevel finds the query that an aggregate belongs to: the nearest one whose columns it reads.
func (s *scope) aggregateLevel(inputs []plan.Expr, what string, at int32) (*scope, error) {
	level := s
	for level != nil && level.findOwn(fromRelation, inputs...) == nil && level.findOwn(fromAggregate, inputs...) == nil {
		level = level.parent
	}
	if level == nil {
		level = s
	}
	if err := s.checkNotNested(level, inputs); err != nil {
		return nil, err
	}
	if level != s && s.findOwn(fromOperand, inputs...) != nil {
		return nil, s.unsupported(at, "a volatile operand of CASE or of a row comparison in an aggregate of an outer query")
	}
	if !level.clause.aggregates {
		return nil, s.errorAt(at, pgerrcode.GroupingError, "%s are not allowed in %s", what, level.clause.name)
	}
	// Columns within the aggregate are not to blame if they are ungrouped elsewhere.
	for len(level.references) > 0 && level.references[len(level.references)-1].at > at {
		level.references = level.references[:len(level.references)-1]
	}
	return level, nil
}

func (s *scope) addAggregate(call plan.AggregateCall, at int32) *plan.Column {
	if i := slices.IndexFunc(s.aggregates, func(other plan.AggregateCall) bool { return s.sameAggregate(other, call) }); i >= 0 {
		return s.aggregates[i].Column
	}
	s.aggregates = append(s.aggregates, call)
	s.sources[call.Column.ID] = &source{kind: fromAggregate, scope: s, at: at}
	return call.Column
}

func (b *binder) sameAggregate(x, y plan.AggregateCall) bool {
	return x.Func == y.Func && x.Distinct == y.Distinct && slices.EqualFunc(x.Args, y.Args, b.same) &&
		slices.EqualFunc(x.Order, y.Order, b.sameKey) && b.sameOptional(x.Filter, y.Filter)
}

func (b *binder) sameKey(x, y plan.SortKey) bool {
	return x.Desc == y.Desc && x.NullsFirst == y.NullsFirst && b.same(x.Expr, y.Expr)
}

func (b *binder) sameOptional(x, y plan.Expr) bool {
	return x == y || x != nil && y != nil && b.same(x, y)
}

func (s *scope) groupingCall(n *pg.GroupingFunc) (plan.Expr, error) {
	if len(n.Args) > 31 {
		return nil, s.errorAt(n.Location, pgerrcode.TooManyArguments, "GROUPING must have fewer than 32 arguments")
	}
	args, err := each(n.Args, s.value)
	if err != nil {
		return nil, err
	}
	level, err := s.aggregateLevel(args, "grouping operations", n.Location)
	if err != nil {
		return nil, err
	}
	call := plan.AggregateCall{Column: s.newColumn("grouping", types.Int4.Type()), Func: plan.Grouping, Args: args}
	return level.addAggregate(call, n.Location), nil
}
