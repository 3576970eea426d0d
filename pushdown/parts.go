package pushdown

import (
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// partialSumType holds the sum of a billion bigints, and leaves the engine's fixed-point
// numbers the digits to add up such sums.
var partialSumType = types.NumericOf(28, 0)

// aggregateInParts lets a fdw.PartialAggregator count and add up its rows by every
// column that the rest of the query needs the value of. Local filters, group
// expressions and DISTINCT calls then run once per group, not once per row. It gives
// nil if the aggregate stays as it is.
func (p *planner) aggregateInParts(original *plan.Aggregate) plan.Node {
	n, conds, fragment := flattened(original)
	if fragment == nil {
		return nil
	}
	remote := remoteOf(fragment)
	_, able := remote.source.(fdw.PartialAggregator)
	scan, _ := remote.node.(*plan.Scan)
	if !able || scan == nil || !movable(plan.AllOf(append(plan.Exprs(n), conds...)...)) {
		return nil
	}
	var averages *plan.Project
	if averages, _ = p.spellOutAverages(n, true).(*plan.Project); averages != nil {
		n = averages.Input.(*plan.Aggregate)
	}
	members := &members{planner: p, of: plan.ColumnsOf(scan)}
	n, conds = plan.MapExprs(n, members.replace).(*plan.Aggregate), mapSlice(conds, members.replace)
	s := split{planner: p, partial: &plan.Aggregate{Input: scan, Partial: true}, final: &plan.Aggregate{Sets: n.Sets}, filtersLate: true}
	columns, readers := plan.ColumnsOf(scan), slices.Concat(conds, plan.Exprs(&plan.Project{Items: n.Groups}))
	for _, call := range n.Calls {
		switch {
		case isAdditive(call, columns):
			call.Args = nil
		case !ignoresRepeats(call):
			return nil
		}
		readers = append(readers, plan.Exprs(&plan.Aggregate{Calls: []plan.AggregateCall{call}})...)
	}
	s.keyBy(scan.Output(), readers)
	s.partial.Groups = append(s.partial.Groups, members.items...)
	byKeys := func(e plan.Expr) plan.Expr { return plan.Substitute(e, s.keys) }
	keyed := plan.MapExprs(n, byKeys).(*plan.Aggregate)
	s.final.Groups = keyed.Groups
	result := &plan.Project{Input: s.final, Items: plan.PassThrough(n.Output())}
	for i, call := range n.Calls {
		if !isAdditive(call, columns) {
			s.final.Calls = append(s.final.Calls, keyed.Calls[i])
		} else if result.Items[len(n.Groups)+i].Expr = s.call(call); result.Items[len(n.Groups)+i].Expr == nil {
			return nil
		}
	}
	if len(s.partial.Output()) == 0 || !p.revise(fragment, s.partial) {
		return nil
	}
	remote.LocalReason = "it combines the groups of each part"
	s.final.Input = filtered(fragment, mapSlice(conds, byKeys))
	if averages != nil {
		return withInput(averages, result)
	}
	return result
}

// members gives a column to each plan.MemberText of a scan, which makes a far smaller key than its document.
type members struct {
	*planner
	of    plan.ColumnSet
	items []plan.Item
}

func (m *members) replace(e plan.Expr) plan.Expr {
	return plan.Replace(e, func(e plan.Expr) plan.Expr {
		document, keys := plan.MemberText(e)
		if document == nil || !m.of[document.ID] {
			return nil
		}
		at := slices.IndexFunc(m.items, func(item plan.Item) bool { return plan.Equal(item.Expr, e) })
		if at < 0 {
			at, m.items = len(m.items), append(m.items, plan.Item{Column: m.plan.NewColumn(keys[len(keys)-1], e.Type()), Expr: e})
		}
		return m.items[at].Column
	})
}

// flattened rewrites an aggregate, and the filters beneath it, over the columns of the
// fragment that they read. The fragment is nil if anything else lies in between.
func flattened(n *plan.Aggregate) (_ *plan.Aggregate, conds []plan.Expr, _ *fdw.Fragment) {
	for input := n.Input; ; {
		switch below := input.(type) {
		case *fdw.Fragment:
			return n, conds, below
		case *plan.Filter:
			// An outer condition may rely on the rows that an inner one has removed.
			if len(conds) > 0 {
				return nil, nil, nil
			}
			input, conds = below.Input, plan.Conjuncts(below.Cond)
		case *plan.Project:
			inline := func(e plan.Expr) plan.Expr { return plan.Substitute(e, definitions(below.Items)) }
			input, n, conds = below.Input, plan.MapExprs(n, inline).(*plan.Aggregate), mapSlice(conds, inline)
		default:
			return nil, nil, nil
		}
	}
}

// isAdditive tells a count, or a sum or an extreme of a column of numbers or times.
func isAdditive(call plan.AggregateCall, columns plan.ColumnSet) bool {
	if call.Distinct || len(call.Order) > 0 || len(call.Args) == 0 {
		return call.Func.Sig == "count()"
	}
	argument, name := call.Args[0], call.Func.Name
	if cast, ok := argument.(*plan.Cast); ok && name == "sum" && cast.Arg.Type().OID == types.Float4 && cast.T.OID == types.Float8 {
		argument = cast.Arg
	}
	column, ok := argument.(*plan.Column)
	measures := name == "sum" || name == "min" || name == "max"
	return ok && columns[column.ID] && (name == "count" || measures && (isNumber(column.T.OID) || isMoment(column.T)))
}

// ignoresRepeats tells a call whose result does not depend on how often a row comes.
func ignoresRepeats(call plan.AggregateCall) bool {
	return call.Distinct || slices.Contains([]string{"min", "max", "bool_and", "bool_or", "every", "any_value", "grouping"}, call.Func.Name)
}

// keyBy makes a partial group of each column that the readers use.
func (s *split) keyBy(columns []*plan.Column, readers []plan.Expr) {
	s.keys = map[plan.ColumnID]plan.Expr{}
	all := plan.AllOf(readers...)
	for _, c := range columns {
		if !touches(all, plan.ColumnSet{c.ID: true}) {
			continue
		}
		item := plan.Item{Column: s.plan.NewColumn(c.Name, c.T), Expr: c}
		if unit := finestUnit(all, c); c.T.OID == types.TimestampTZ && unit >= 0 {
			item.Expr = &plan.Call{Func: plan.SameUnit, Args: []plan.Expr{&plan.Const{T: types.Text.Type(), Value: keyUnits[unit].name}, c}, T: c.T}
		}
		s.partial.Groups, s.keys[c.ID] = append(s.partial.Groups, item), item.Column
	}
}

// keyUnits are the units of plan.SameUnit, each with the fields that stay the same within it.
var keyUnits = []struct {
	name   string
	fields []string
}{
	{"second", nil},
	{"minute", []string{"minute"}},
	{"hour", []string{"hour"}},
	{"day", []string{"day", "week", "dow", "isodow", "doy", "isoyear"}},
	{"month", []string{"month", "quarter", "year", "decade", "century", "millennium"}},
}

// finestUnit gives the coarsest of keyUnits within which an instant's exact value does
// not matter to e, or -1.
func finestUnit(e plan.Expr, instant *plan.Column) int {
	isClock := func(e plan.Expr) bool {
		if cast, ok := e.(*plan.Cast); ok && cast.T == types.Timestamp.Type() {
			e = cast.Arg
		}
		return plan.Equal(e, instant)
	}
	field := ""
	switch e := e.(type) {
	case *plan.Column:
		if e.ID == instant.ID {
			return -1
		}
	case *plan.Cast:
		if e.T.OID == types.Date && isClock(e.Arg) {
			field = "day"
		}
	case *plan.Call:
		name := e.Func.Name
		if name == "date" && isClock(e.Args[0]) {
			field = "day"
		} else if (name == "date_trunc" || name == "extract" || name == "date_part") && len(e.Args) == 2 && isConst(e.Args[0]) && isClock(e.Args[1]) {
			field, _ = e.Args[0].(*plan.Const).Value.(string)
			if field = strings.ToLower(field); field == "second" && name == "date_trunc" {
				return 0
			}
		}
	}
	for i, unit := range keyUnits {
		if slices.Contains(unit.fields, field) {
			return i
		}
	}
	finest := len(keyUnits) - 1
	for _, arg := range plan.Args(e) {
		finest = min(finest, finestUnit(arg, instant))
	}
	return finest
}
