package scan

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// measureSpec is count, sum, min or max of a column. The column of count(*) has no kind.
type measureSpec struct {
	name   string
	column schema.Column
	result types.Type
}

// measure holds one call's state for each group.
type measure interface {
	// add takes a window with no NULL in the measure's column. Without codes, all rows are of group 0.
	add(w window, codes []uint32, groups int)
	// array gives the results of groups, which are NULL for the flagged ones.
	array(codes []uint32, empty flags) arrow.Array
}

// newMeasure gives nil for a count, which groups keeps in any case.
func (c *cursors) newMeasure(spec measureSpec) measure {
	if spec.name == "count" {
		return nil
	}
	column := c.column(spec.column)
	if spec.name != "sum" {
		return &extreme{kind: spec.column.Kind, column: column.(ordered), flip: -int64(flag(spec.name == "min"))}
	}
	switch column := column.(type) {
	case *numbers[float64]:
		return &floatSum[float64]{cursors: c, column: column, result: spec.result}
	case *numbers[float32]:
		return &floatSum[float32]{cursors: c, column: column, result: spec.result}
	}
	return &longSum{column: column.(*numbers[int64]), result: spec.result}
}

// extreme is max, or with all bits flipped min.
type extreme struct {
	kind   schema.Kind
	column ordered
	flip   int64
	best   []int64
}

func (m *extreme) add(w window, codes []uint32, groups int) {
	m.best = extendWith(m.best, groups, math.MinInt64)
	values, flip, best := m.column.ordinals(w), m.flip, m.best
	if codes == nil {
		only := best[0]
		for _, v := range values {
			only = max(only, v^flip)
		}
		best[0] = only
	}
	for i, code := range codes {
		if v := values[i] ^ flip; v > best[code] {
			best[code] = v
		}
	}
}

func (m *extreme) array(codes []uint32, empty flags) arrow.Array {
	return arrayOfOrdinals(m.kind, mapped(codes, func(code uint32) int64 { return m.best[code] ^ m.flip }), empty)
}

// longSum adds in 128 bits, where Druid's own sums wrap.
type longSum struct {
	column *numbers[int64]
	result types.Type
	sums   []wide
}

type wide struct{ low, high uint64 }

func (s wide) plus(v int64) wide {
	low, carry := bits.Add64(s.low, uint64(v), 0)
	high, _ := bits.Add64(s.high, uint64(v>>63), carry)
	return wide{low, high}
}

func (m *longSum) add(w window, codes []uint32, groups int) {
	m.sums = extend(m.sums, groups)
	values, sums := m.column.values(w), m.sums
	if codes == nil {
		only := sums[0]
		for _, v := range values {
			only = only.plus(v)
		}
		sums[0] = only
	}
	for i, v := range values[:len(codes)] {
		sum := &sums[codes[i]]
		*sum = sum.plus(v)
	}
}

func (m *longSum) array(codes []uint32, empty flags) arrow.Array {
	sums := mapped(codes, func(code uint32) decimal128.Num { return decimal128.New(int64(m.sums[code].high), m.sums[code].low) })
	return newArray(m.result.Arrow(), len(codes), empty, nil, arrow.GetBytes(sums))
}

var errOverflow = types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")

type floatSum[T float32 | float64] struct {
	*cursors
	column *numbers[T]
	result types.Type
	sums   []float64
}

func (m *floatSum[T]) add(w window, codes []uint32, groups int) {
	// Only a sum that starts from -0 keeps the sign of values that are all -0.
	m.sums = extendWith(m.sums, groups, math.Copysign(0, -1))
	values, sums := m.column.values(w), m.sums
	if codes == nil {
		only := sums[0]
		for _, v := range values {
			only = m.plus(only, float64(v))
		}
		sums[0] = only
	}
	for i, v := range values[:len(codes)] {
		sum := &sums[codes[i]]
		*sum = m.plus(*sum, float64(v))
	}
}

func (m *floatSum[T]) plus(a, b float64) float64 {
	sum := a + b
	if sum-sum != 0 && a-a == b-b { // finite numbers gave an infinite sum
		m.err = errOverflow
	}
	return sum
}

func (m *floatSum[T]) array(codes []uint32, empty flags) arrow.Array {
	if m.result.OID == types.Float8 {
		return numberArray(schema.Double, mapped(codes, func(code uint32) float64 { return m.sums[code] }), empty)
	}
	return numberArray(schema.Float, mapped(codes, func(code uint32) float32 {
		if sum := math.Abs(m.sums[code]); sum > math.MaxFloat32 && !math.IsInf(sum, 0) {
			m.fail(errOverflow)
		}
		return float32(m.sums[code])
	}), empty)
}
