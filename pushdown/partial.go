package pushdown

import (
	"cmp"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A source aggregates ahead of a join only where that spares many rows.
const (
	partialMinRows   = 10_000
	partialShrinkage = 2
)

// aggregateBelowJoins lets the source that holds all of an aggregate's arguments
// group its rows by whatever else the query needs of them, such as the join keys.
// A group then joins exactly as each of its rows would have, and the aggregate
// combines the partial results. DISTINCT and ordered calls have no such parts.
func (p *planner) aggregateBelowJoins(n *plan.Aggregate) plan.Node {
	input := n.Input
	if project, ok := input.(*plan.Project); ok && passesThrough(project) {
		input = project.Input
	}
	if n.Sets != nil || len(n.Calls) == 0 || !isInnerJoin(input) || plan.NodeContains(withInput(n, plan.OneRow()), isUnmovable) {
		return n
	}
	if averages, ok := p.spellOutAverages(n, true).(*plan.Project); ok {
		return withInput(averages, p.aggregateBelowJoins(averages.Input.(*plan.Aggregate)))
	}
	var j innerJoins
	j.add(input, plan.Conjuncts)
	at := p.holderOfArguments(j.inputs, n.Calls)
	if at < 0 {
		return n
	}
	holder := j.inputs[at].(*fdw.Fragment)
	_, inParts := remoteOf(holder).source.(fdw.PartialAggregator)
	s := split{planner: p, partial: &plan.Aggregate{Input: remoteOf(holder).node, Partial: inParts}, final: &plan.Aggregate{}}
	if !p.hasRepeatedKeys(holder, j) || !s.groupBy(holder, j.conds, n.Groups) {
		return n
	}
	result := &plan.Project{Input: s.final}
	for _, group := range n.Groups {
		s.final.Groups = append(s.final.Groups, plan.Item{Column: group.Column, Expr: plan.Substitute(group.Expr, s.keys)})
		result.Items = append(result.Items, plan.Item{Column: group.Column, Expr: group.Column})
	}
	for _, call := range n.Calls {
		combined := s.call(call)
		if combined == nil {
			return n
		}
		result.Items = append(result.Items, plan.Item{Column: call.Column, Expr: combined})
	}
	grouped, _ := p.offer(p.pruneTo(s.partial, s.partial.Output()), false)
	if grouped == nil || grouped.Query.Rows(p.ctx)*partialShrinkage > holder.Query.Rows(p.ctx) {
		return n
	}
	remoteOf(grouped).LocalReason = remoteOf(holder).LocalReason
	j.inputs[at] = grouped
	j.conds = mapSlice(j.conds, func(cond plan.Expr) plan.Expr { return plan.Substitute(cond, s.keys) })
	s.final.Input = j.join()
	return result
}

// holderOfArguments finds the largest input that is a fragment and has all that the calls read.
func (p *planner) holderOfArguments(inputs []plan.Node, calls []plan.AggregateCall) int {
	best, most := -1, float64(partialMinRows)
	for i, input := range inputs {
		fragment, ok := input.(*fdw.Fragment)
		if !ok {
			continue
		}
		columns := plan.ColumnsOf(fragment)
		// The arguments will be computed for rows that join nothing too.
		foreign := plan.NodeContains(&plan.Aggregate{Input: plan.OneRow(), Calls: calls}, func(expr plan.Expr) bool {
			switch e := expr.(type) {
			case *plan.Column:
				return !columns[e.ID]
			case *plan.Call:
				return e.T.OID.IsInteger() || e.Func.Name != "+" && e.Func.Name != "-" && e.Func.Name != "*"
			case *plan.Cast:
				return e.Explicit
			}
			return false
		})
		if !foreign && fragment.Query.Rows(p.ctx) >= most {
			best, most = i, fragment.Query.Rows(p.ctx)
		}
	}
	return best
}

// hasRepeatedKeys reports whether a fragment has more rows than the tables that it
// joins. Otherwise its key is probably unique, whatever its source guesses.
func (p *planner) hasRepeatedKeys(holder *fdw.Fragment, j innerJoins) bool {
	return !slices.ContainsFunc(j.inputs, func(input plan.Node) bool {
		other, ok := input.(*fdw.Fragment)
		if !ok || other == holder || !linksSides(j.conds, plan.ColumnsOf(holder), plan.ColumnsOf(other)) {
			return false
		}
		return slices.ContainsFunc(remoteOf(other).Tables, func(table *plan.Table) bool {
			return p.tableRows(table)*partialShrinkage > holder.Query.Rows(p.ctx)
		})
	})
}

// split is an aggregate in two steps.
type split struct {
	*planner
	partial, final *plan.Aggregate
	keys           map[plan.ColumnID]plan.Expr
	filtersLate    bool // the columns that a call's FILTER reads are keys, so the final step applies it
}

// groupBy makes a partial group of each column that the joins or the final groups read.
func (s *split) groupBy(holder *fdw.Fragment, conds []plan.Expr, groups []plan.Item) bool {
	readers := plan.AllOf(slices.Concat(conds, plan.Exprs(&plan.Project{Items: groups}))...)
	joinKeys := matchedColumns(conds)
	s.keys = map[plan.ColumnID]plan.Expr{}
	for _, c := range holder.Columns {
		if !touches(readers, plan.ColumnSet{c.ID: true}) {
			continue
		}
		if !equalsAreSame(c.T) {
			return false
		}
		if joinKeys[c.ID] {
			s.partial.Input, _ = s.spareMisfits(s.partial.Input, c)
		}
		key := s.plan.NewColumn(c.Name, c.T)
		s.partial.Groups, s.keys[c.ID] = append(s.partial.Groups, plan.Item{Column: key, Expr: c}), key
	}
	return len(s.keys) > 0
}

// sumTypes gives the type of sum for each argument whose partial sums add up exactly.
var sumTypes = map[types.OID]types.OID{
	types.Int2: types.Int8, types.Int4: types.Int8, types.Int8: types.Numeric, types.Numeric: types.Numeric, types.Float8: types.Float8,
}

// call gives a call's value from the final step, or nil if it cannot be split.
func (s *split) call(call plan.AggregateCall) plan.Expr {
	if call.Distinct || len(call.Order) > 0 {
		return nil
	}
	switch call.Func.Name {
	case "min", "max", "bool_and", "bool_or":
		return s.combine(call.Func.Sig, call, call.Column.T, call.Column.T)
	case "count":
		return &plan.Coalesce{Args: []plan.Expr{s.total(call, types.Int8.Type()), &plan.Const{T: call.Column.T, Value: int64(0)}}, T: call.Column.T}
	case "sum":
		argument := call.Args[0].Type().OID
		switch sum, ok := sumTypes[argument]; {
		case s.partial.Partial && argument == types.Int8:
			return s.total(call, partialSumType)
		case s.partial.Partial && argument == types.Float4:
			return s.total(call, argument.Type())
		case ok:
			return s.total(call, sum.Type())
		}
	}
	return nil
}

// spellOutAverages computes avg as PostgreSQL does, from a sum and a count. Sources
// that lack its exact division can give those, and they can be computed in parts.
func (p *planner) spellOutAverages(n *plan.Aggregate, floatsToo bool) plan.Node {
	parts := &plan.Aggregate{Input: n.Input, Groups: n.Groups, Sets: n.Sets}
	result := &plan.Project{Input: parts, Items: plan.PassThrough(n.Output())}
	for i, call := range n.Calls {
		t := call.Column.T
		if call.Func.Name != "avg" || t.OID != types.Numeric && (!floatsToo || t.OID != types.Float8) || !movable(plan.AllOf(plan.Exprs(n)...)) {
			parts.Calls = append(parts.Calls, call)
			continue
		}
		part := func(sig string, partType types.OID) plan.Expr {
			call.Func = plan.Builtin(sig)
			return castTo(p.addCall(parts, call, partType.Type()), t)
		}
		counted := call.Args
		if t.OID == types.Float8 {
			call.Args = []plan.Expr{castTo(call.Args[0], t)}
		}
		argument := call.Args[0].Type().OID
		sum := part("sum("+argument.Name()+")", sumTypes[argument])
		call.Args = counted
		// Without values the sum is NULL, so nothing is divided by zero.
		result.Items[len(n.Groups)+i].Expr = &plan.Call{
			Func: plan.Builtin("/(" + t.OID.Name() + "," + t.OID.Name() + ")"),
			Args: []plan.Expr{sum, part("count(any)", types.Int8)}, T: t,
		}
	}
	if len(parts.Calls) == len(n.Calls) {
		return n
	}
	return result
}

// total adds up the partial results of a call, which have type t.
func (s *split) total(call plan.AggregateCall, t types.Type) plan.Expr {
	return castTo(s.combine("sum("+t.OID.Name()+")", call, t, cmp.Or(sumTypes[t.OID], t.OID).Type()), t.Bare())
}

// combine adds a call to the partial step, and the function that merges its results to the final one.
func (s *split) combine(sig string, call plan.AggregateCall, part, whole types.Type) plan.Expr {
	merge := plan.AggregateCall{Func: plan.Builtin(sig)}
	if s.filtersLate && call.Filter != nil {
		merge.Filter, call.Filter = plan.Substitute(call.Filter, s.keys), nil
	}
	merge.Args = []plan.Expr{s.addCall(s.partial, call, part)}
	return s.addCall(s.final, merge, whole)
}

func (p *planner) addCall(step *plan.Aggregate, call plan.AggregateCall, t types.Type) plan.Expr {
	call.Column = p.plan.NewColumn(call.Func.Name, t)
	step.Calls = append(step.Calls, call)
	return call.Column
}

func castTo(e plan.Expr, t types.Type) plan.Expr {
	if e.Type().OID == t.OID {
		return e
	}
	return &plan.Cast{Arg: e, T: t}
}
