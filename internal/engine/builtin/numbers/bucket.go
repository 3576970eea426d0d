package numbers

import (
	"cmp"
	"math"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// histogram is what width_bucket needs to know of a number type.
type histogram[T any] struct {
	isNaN, isInfinite func(T) bool
	compare           func(a, b T) int
	// index counts the buckets that lie wholly before x, which is within the bounds.
	index func(x, from, to T, count int64) int64
}

func defineBuckets(t kernel.Table) {
	floats := histogram[float64]{math.IsNaN, isInf, cmp.Compare[float64], func(x, from, to float64, count int64) int64 {
		if isInf(to - from) {
			x, from, to = x/2, from/2, to/2
		}
		return min(int64(float64(count)*((x-from)/(to-from))), count-1)
	}}
	numerics := histogram[types.Decimal]{isNaN, infinite, compare, func(x, from, to types.Decimal, count int64) int64 {
		return quotient(product(difference(x, from), whole(count)), difference(to, from), 0, towardZero).Coeff.Int64()
	}}
	t.Define("width_bucket", kernel.Strict(floats.bucket), "float8,float8,float8,int4")
	t.Define("width_bucket", kernel.Strict(numerics.bucket), "numeric,numeric,numeric,int4")
}

func (h histogram[T]) bucket(_ *kernel.Site, args []types.Value) (types.Value, error) {
	x, from, to, count := args[0].(T), args[1].(T), args[2].(T), args[3].(int64)
	direction := h.compare(to, from)
	var fault string
	switch {
	case count <= 0:
		fault = "count must be greater than zero"
	case h.isNaN(x) || h.isNaN(from) || h.isNaN(to):
		fault = "operand, lower bound, and upper bound cannot be NaN"
	case h.isInfinite(from) || h.isInfinite(to):
		fault = "lower and upper bounds must be finite"
	case direction == 0:
		fault = "lower bound cannot equal upper bound"
	case h.compare(x, from)*direction < 0:
		return int64(0), nil
	case h.compare(x, to)*direction >= 0:
		return integer.add(count, 1)
	default:
		return h.index(x, from, to, count) + 1, nil
	}
	return nil, types.Errorf(pgerrcode.InvalidArgumentForWidthBucketFunction, "%s", fault)
}
