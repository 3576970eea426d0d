package system

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// narrowed cuts off the rows before the first and after the last that a scan's hints
// allow. A relation's rows lie together, so little is left when a client asks for one.
func narrowed(batch arrow.RecordBatch, scan *plan.Scan) arrow.RecordBatch {
	for _, hint := range scan.Hints {
		column, keys := keysIn(hint)
		i := slices.IndexFunc(scan.Fields, func(f plan.ScanField) bool { return column != nil && f.Column.ID == column.ID })
		if i < 0 {
			continue
		}
		switch values := batch.Column(i).(type) {
		case *array.Int64:
			batch = between(batch, values.Value, keys)
		case *array.String:
			batch = between(batch, values.Value, keys)
		}
	}
	return batch
}

// keysIn reads a condition that compares an OID or a name with constants, or gives no column.
func keysIn(hint plan.Expr) (*plan.Column, []types.Value) {
	_, isIn := hint.(*plan.In)
	if compare, ok := hint.(*plan.Compare); !isIn && (!ok || compare.Op != plan.Eq) {
		return nil, nil
	}
	args := plan.Args(hint)
	operand := args[0]
	if cast, ok := operand.(*plan.Cast); ok && cast.T.OID == types.Text && cast.Arg.Type().OID == types.Name {
		operand = cast.Arg
	}
	column, _ := operand.(*plan.Column)
	keys, constant := plan.Constants(args[1:])
	if !constant || operand.Type().OID != types.Oid && operand.Type().OID != types.Name {
		return nil, nil
	}
	return column, keys
}

func between[T comparable](batch arrow.RecordBatch, at func(int) T, keys []types.Value) arrow.RecordBatch {
	wanted := make(map[T]bool, len(keys))
	for _, key := range keys {
		if key != nil {
			wanted[key.(T)] = true
		}
	}
	first, end := 0, int(batch.NumRows())
	for first < end && !wanted[at(first)] {
		first++
	}
	for first < end && !wanted[at(end-1)] {
		end--
	}
	return batch.NewSlice(int64(first), int64(end))
}
