package engine

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// rowList is "(a, b) IN ((1, 2), ...)", which arrives as (a = 1 AND b = 2) OR ...
// DuckDB's time to plan that grows with its square.
type rowList struct {
	operands []plan.Expr
	rows     [][]types.Value // without NULLs
	common   []plan.Expr     // what every arm demands besides, such as that no operand is a misfit
}

// asRowList gives nil unless an OR is long and compares the same operands in each arm.
func asRowList(or *plan.Or) *rowList {
	if len(or.Args) < longList || plan.IsVolatile(or) {
		return nil
	}
	list := &rowList{}
	for i, arm := range or.Args {
		var operands, common []plan.Expr
		var row []types.Value
		for _, cond := range plan.Conjuncts(arm) {
			if operand, value := equated(cond); value != nil {
				operands, row = append(operands, operand), append(row, value)
			} else {
				common = append(common, cond)
			}
		}
		if row == nil || i > 0 && (!slices.EqualFunc(operands, list.operands, plan.Equal) || !slices.EqualFunc(common, list.common, plan.Equal)) {
			return nil
		}
		list.operands, list.common, list.rows = operands, common, append(list.rows, row)
	}
	return list
}

// equated takes "operand = constant" apart. For anything else the value is nil.
func equated(cond plan.Expr) (plan.Expr, types.Value) {
	if equal, ok := cond.(*plan.Compare); ok && equal.Op == plan.Eq {
		if constant, ok := equal.Right.(*plan.Const); ok {
			return equal.Left, constant.Value
		}
	}
	return nil, nil
}

func (l *rowList) write(d *dialect, w *sqlgen.Writer) (sqlgen.Value, error) {
	member, err := d.callOn(w, l.kernel(), types.Bool.Type(), l.operands...)
	if err != nil {
		return member, err
	}
	common, err := w.Expr(plan.AllOf(l.common...))
	return sqlgen.Condition("(" + common.SQL + " AND " + member.SQL + ")"), err
}

// kernel tests the operands. If some are NULL and the others match a row, so is the answer.
func (l *rowList) kernel() kernel.Kernel {
	fields := make([]types.Field, len(l.operands))
	for i, operand := range l.operands {
		fields[i].Type = operand.Type()
	}
	record, members := types.RecordOf(fields...), make(map[string]bool, len(l.rows))
	for _, row := range l.rows {
		members[string(types.AppendKey(nil, record, row))] = true
	}
	return kernel.Lenient(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
		if !slices.Contains(args, nil) {
			var scratch [64]byte
			return members[string(types.AppendKey(scratch[:0], record, args))], nil
		}
		mayMatch := func(row []types.Value) bool {
			for i, v := range args {
				if v != nil && types.Compare(fields[i].Type, v, row[i]) != 0 {
					return false
				}
			}
			return true
		}
		if slices.ContainsFunc(l.rows, mayMatch) {
			return nil, nil
		}
		return false, nil
	})
}
