package numbers

import (
	cryptorand "crypto/rand"
	"math/rand/v2"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineGenerators(t kernel.Table) {
	t.Define("generate_series", kernel.Strict(integerSeries), "int4,int4", "int4,int4,int4", "int8,int8", "int8,int8,int8")
	t.Define("generate_series", kernel.Strict(numericSeries), "numeric,numeric", "numeric,numeric,numeric")
	t.Define("random", kernel.Strict(func(*kernel.Site, []types.Value) (types.Value, error) { return rand.Float64(), nil }), "")
	t.Define("random", kernel.Of2(randomInteger), "int4,int4", "int8,int8")
	t.Define("random", kernel.Of2(randomNumeric), "numeric,numeric")
	t.Define("random_normal", kernel.Total2(func(mean, deviation float64) float64 {
		return mean + deviation*rand.NormFloat64()
	}), "float8,float8")
}

var errZeroStep = types.Errorf(pgerrcode.InvalidParameterValue, "step size cannot equal zero")

func integerSeries(_ *kernel.Site, args []types.Value) (types.Value, error) {
	start, stop, step := args[0].(int64), args[1].(int64), kernel.Optional(args, 2, int64(1))
	if step == 0 {
		return nil, errZeroStep
	}
	if start != stop && start < stop != (step > 0) {
		return []types.Value{}, nil
	}
	steps := uint64(max(start, stop)-min(start, stop)) / magnitude(step)
	if steps >= kernel.MaxElements {
		return nil, kernel.ErrTooManyElements
	}
	rows := make([]types.Value, steps+1)
	for i := range rows {
		rows[i] = start + int64(i)*step
	}
	return rows, nil
}

func requireFinite(values []types.Value, names ...string) error {
	for i, v := range values {
		switch d := v.(types.Decimal); {
		case isNaN(d):
			return types.Errorf(pgerrcode.InvalidParameterValue, "%s cannot be NaN", names[i])
		case infinite(d):
			return types.Errorf(pgerrcode.InvalidParameterValue, "%s cannot be infinity", names[i])
		}
	}
	return nil
}

func numericSeries(_ *kernel.Site, args []types.Value) (types.Value, error) {
	if err := requireFinite(args, "start value", "stop value", "step size"); err != nil {
		return nil, err
	}
	start, stop, step := args[0].(types.Decimal), args[1].(types.Decimal), kernel.Optional(args, 2, one)
	if step.IsZero() {
		return nil, errZeroStep
	}
	if compare(quotient(difference(stop, start), step, 0, towardZero), whole(kernel.MaxElements)) >= 0 {
		return nil, kernel.ErrTooManyElements
	}
	rows := []types.Value{}
	for d := start; compare(d, stop)*step.Sign() <= 0; d = sum(d, step, step.Negative) {
		rows = append(rows, d)
	}
	return rows, nil
}

var errEmptyRange = types.Errorf(pgerrcode.InvalidParameterValue, "lower bound must be less than or equal to upper bound")

func randomInteger(low, high int64) (int64, error) {
	if low > high {
		return 0, errEmptyRange
	}
	if choices := uint64(high-low) + 1; choices != 0 {
		return low + int64(rand.Uint64N(choices)), nil
	}
	return int64(rand.Uint64()), nil
}

func randomNumeric(low, high types.Decimal) (types.Decimal, error) {
	if err := requireFinite([]types.Value{low, high}, "lower bound", "upper bound"); err != nil {
		return nil, err
	}
	span := difference(high, low)
	if span.Negative {
		return nil, errEmptyRange
	}
	offset := new(apd.Decimal)
	n, err := cryptorand.Int(cryptorand.Reader, offset.Coeff.Add(&span.Coeff, &one.Coeff).MathBigInt())
	if err != nil {
		return nil, err
	}
	offset.Coeff.SetMathBigInt(n)
	return Add(low, signed(offset, false, scaleOf(span)))
}
