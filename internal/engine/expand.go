package engine

import (
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// These stand for DuckDB's unnest in a select list. They count as volatile, so that
// the writer never merges, repeats or drops them.
var (
	rowsOf     = &plan.Func{Sig: "rows_of", Volatility: plan.Volatile}
	ordinalsOf = &plan.Func{Sig: "ordinals_of", Volatility: plan.Volatile}
)

// setSuffix marks the call of a set-returning function that yields its rows as one list.
const setSuffix = " as a list"

// series is generate_series over constants, which DuckDB streams at any length.
type series struct {
	columns           []*plan.Column // the value, and its ordinal if wanted
	start, stop, step int64
}

func (s *series) Output() []*plan.Column { return s.columns }

func asSeries(n *plan.Expand) *series {
	input, ok := n.Input.(*plan.Values)
	if !ok || len(input.Rows) != 1 || len(input.Columns) > 0 || len(n.Calls) != 1 {
		return nil
	}
	call := n.Calls[0].Expr.(*plan.Call)
	args, ok := plan.Constants(call.Args)
	if !ok || call.Func.Name != "generate_series" || !call.T.OID.IsInteger() {
		return nil
	}
	bounds := []int64{0, 0, 1}
	for i, arg := range args {
		// DuckDB's series may overflow in stepping past its end.
		if bounds[i], ok = arg.(int64); !ok || bounds[i] > 1<<61 || bounds[i] < -1<<61 {
			return nil
		}
	}
	if bounds[2] == 0 {
		return nil
	}
	return &series{n.Output(), bounds[0], bounds[1], bounds[2]}
}

// expand computes each function's rows as a list, and unnests the lists side by side.
func (l *lowering) expand(n *plan.Expand) plan.Node {
	if s := asSeries(n); s != nil {
		return s
	}
	input := n.Input.Output()
	listed := &plan.Project{Input: n.Input, Items: plan.PassThrough(input)}
	unnested := &plan.Project{Input: listed, Items: plan.PassThrough(input)}
	var lists []plan.Expr
	for _, item := range n.Calls {
		call := item.Expr.(*plan.Call)
		row := types.RecordOf(types.Field{Type: call.T.Bare()})
		asList := *call.Func
		asList.Name += setSuffix
		list := l.query.NewColumn(item.Column.Name, types.ArrayOf(row))
		listed.Items = append(listed.Items, plan.Item{Column: list, Expr: &plan.Call{Func: &asList, Args: call.Args, T: list.T}})
		each := &plan.Field{Arg: &plan.Call{Func: rowsOf, Args: []plan.Expr{list}, T: row}}
		unnested.Items = append(unnested.Items, plan.Item{Column: item.Column, Expr: each})
		lists = append(lists, list)
	}
	if n.Ordinality != nil {
		unnested.Items = append(unnested.Items, plan.Item{Column: n.Ordinality, Expr: &plan.Call{Func: ordinalsOf, Args: lists, T: n.Ordinality.T}})
	}
	return unnested
}
