package engine

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// accumulators are the aggregates written in Go, for sums that DuckDB cannot do exactly.
var accumulators = []*duck.Aggregate{numericSum, float4Sum, intervalSum, variance, regression}

var errFloatOverflow = types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")

// inline makes an aggregate whose whole state is an S. Its result is that state as
// bytes, for finishing to read.
func inline[S any](name string, args []types.Type, add func(*S, []kernel.Vector, int), merge func(into, from *S)) *duck.Aggregate {
	return &duck.Aggregate{
		Name: name, Args: args, Result: types.Bytea.Type(),
		Add:   func(s *duck.State, args []kernel.Vector, row int) { add(duck.Inline[S](s), args, row) },
		Merge: func(into, from *duck.State) { merge(duck.Inline[S](into), duck.Inline[S](from)) },
		Finish: func(s *duck.State) types.Value {
			return bytesOf(duck.Inline[S](s))
		},
	}
}

func bytesOf[S any](state *S) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(state)), unsafe.Sizeof(*state))
}

// finishing turns the result of an inline aggregate into a value.
func finishing[S any](finish func(*kernel.Site, *S) (types.Value, error)) kernel.Kernel {
	return kernel.At1(func(site *kernel.Site, raw []byte) (types.Value, error) {
		var state S
		copy(bytesOf(&state), raw)
		return finish(site, &state)
	})
}

// decimalSum is the part of a numeric sum that fits in 128 bits.
type decimalSum struct {
	total decimal128.Num
	scale int32
	seen  bool
}

// summedDigits leaves room for one more addition.
const summedDigits = types.MaxDecimalDigits - 1

func (s *decimalSum) add(v types.Decimal) bool {
	scale := max(s.scale, -v.Exponent)
	if v.Form != apd.Finite || scale >= summedDigits || int32(v.NumDigits())+scale+v.Exponent > summedDigits ||
		!s.total.FitsInPrecision(summedDigits-scale+s.scale) {
		return false
	}
	packed, _ := types.PackDecimal(v, scale)
	s.total, s.scale, s.seen = s.total.IncreaseScaleBy(scale-s.scale).Add(packed), scale, true
	return true
}

// plus adds two numerics that may be absent. A sum too long for any numeric is infinite.
func plus(a, b types.Value) types.Value {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	sum, err := numbers.Add(a.(types.Decimal), b.(types.Decimal))
	if err != nil {
		return &apd.Decimal{Form: apd.Infinite, Negative: a.(types.Decimal).Negative}
	}
	return sum
}

func addNumeric(s *duck.State, v types.Value) {
	if v != nil && !duck.Inline[decimalSum](s).add(v.(types.Decimal)) {
		s.SetOverflow(plus(s.Overflow(), v))
	}
}

func numericTotal(s *duck.State) types.Value {
	if sum := duck.Inline[decimalSum](s); sum.seen {
		return plus(s.Overflow(), types.UnpackDecimal(sum.total, sum.scale))
	}
	return s.Overflow()
}

var numericSum = &duck.Aggregate{
	Name: "numeric_sum", Args: []types.Type{generalNumeric}, Result: generalNumeric,
	Add:    func(s *duck.State, args []kernel.Vector, row int) { addNumeric(s, args[0].Value(row)) },
	Merge:  func(into, from *duck.State) { addNumeric(into, numericTotal(from)) },
	Finish: numericTotal,
}

// realSum rounds to real after each addition, as PostgreSQL does.
type realSum struct {
	total          float32
	seen, overflow bool
}

func (s *realSum) merge(other *realSum) {
	switch {
	case !s.seen:
		*s = *other
	case other.seen:
		total := s.total + other.total
		s.overflow = s.overflow || other.overflow || overflowed(float64(total), float64(s.total), float64(other.total))
		s.total = total
	}
}

func overflowed(result, a, b float64) bool {
	return math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0)
}

var float4Sum = inline("float4_sum", []types.Type{types.Float4.Type()},
	func(s *realSum, args []kernel.Vector, row int) {
		s.merge(&realSum{total: float32(args[0].Value(row).(float64)), seen: true})
	}, (*realSum).merge)

func finishRealSum(_ *kernel.Site, s *realSum) (types.Value, error) {
	if s.overflow {
		return nil, errFloatOverflow
	}
	if !s.seen {
		return nil, nil
	}
	return float64(s.total), nil
}

// spanSum adds intervals field by field, in integers too wide to overflow.
type spanSum struct {
	months, days, count int64
	micros              decimal128.Num
	above, below        bool // whether infinity and -infinity were added
}

func (s *spanSum) merge(other *spanSum) {
	s.months, s.days, s.count = s.months+other.months, s.days+other.days, s.count+other.count
	s.micros, s.above, s.below = s.micros.Add(other.micros), s.above || other.above, s.below || other.below
}

var intervalSum = inline("interval_sum", []types.Type{types.Interval.Type()},
	func(s *spanSum, args []kernel.Vector, row int) {
		v := args[0].Value(row).(types.Span)
		s.merge(&spanSum{int64(v.Months), int64(v.Days), 1, decimal128.FromI64(v.Micros), v == types.InfiniteSpan, v == types.MinusInfiniteSpan})
	}, (*spanSum).merge)

func finishSpanSum(_ *kernel.Site, s *spanSum) (types.Value, error) {
	sum := types.Span{Months: int32(s.months), Days: int32(s.days), Micros: int64(s.micros.LowBits())}
	switch {
	case s.count == 0:
		return nil, nil
	case s.above && !s.below:
		return types.InfiniteSpan, nil
	case s.below && !s.above:
		return types.MinusInfiniteSpan, nil
	case s.above || int64(sum.Months) != s.months || int64(sum.Days) != s.days || decimal128.FromI64(sum.Micros) != s.micros:
		return nil, types.Errorf(pgerrcode.DatetimeFieldOverflow, "interval out of range")
	}
	return sum, nil
}
