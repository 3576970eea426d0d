package types

import "github.com/apache/arrow-go/v18/arrow"

// InLayout gives a result's column with exactly the Arrow type of t, whose modifier its values fit.
func InLayout(column arrow.Array, t Type) (arrow.Array, error) {
	if t.OID != Numeric && column.DataType().ID() != arrow.DICTIONARY || arrow.TypeEqual(column.DataType(), t.Arrow()) {
		return column, nil
	}
	builder := NewBuilder(t)
	builder.Reserve(column.Len())
	for row := range column.Len() {
		if err := Append(builder, ValueAt(column, t, row)); err != nil {
			return nil, err
		}
	}
	return builder.NewArray(), nil
}
