package numbers

import (
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineNumerics(t kernel.Table) {
	for names, f := range map[string]func(a, b types.Decimal) (types.Decimal, error){
		"+": Add, "-": Sub, "*": Mul, "/": Div, "% mod": modulo, "div": wholeQuotient,
		"gcd": numericGCD, "lcm": numericLCM, "log": logarithm, "^ pow power": power,
	} {
		t.Define(names, kernel.Of2(f), "numeric,numeric")
	}
	for names, f := range map[string]func(types.Decimal) types.Decimal{
		"+": identity[types.Decimal], "-": negate, "@ abs": absolute, "sign": numericSign, "trim_scale": trimScale,
	} {
		t.Define(names, kernel.Total1(f), "numeric")
	}
	for names, f := range map[string]func(types.Decimal) (types.Decimal, error){
		"sqrt": squareRoot, "exp": exponential, "ln": naturalLogarithm,
		"log log10":    func(d types.Decimal) (types.Decimal, error) { return logarithm(ten, d) },
		"ceil ceiling": func(d types.Decimal) (types.Decimal, error) { return toWhole(d, !d.Negative) },
		"floor":        func(d types.Decimal) (types.Decimal, error) { return toWhole(d, d.Negative) },
	} {
		t.Define(names, kernel.Of1(f), "numeric")
	}
	for name, mode := range map[string]rounding{"round": halfAway, "trunc": towardZero} {
		round := func(d types.Decimal, scale int64) (types.Decimal, error) {
			return bounded(rescale(d, int(min(max(scale, -maxWholeDigits-1), maxScale)), mode))
		}
		t.Define(name, kernel.Of2(round), "numeric,int4")
		t.Define(name, kernel.Of1(func(d types.Decimal) (types.Decimal, error) { return round(d, 0) }), "numeric")
	}
	t.Define("scale", kernel.Total1(reportedScale), "numeric")
	t.Define("min_scale", kernel.Total1(func(d types.Decimal) types.Value { return reportedScale(trimScale(d)) }), "numeric")
	t.Define("factorial", kernel.Of1(factorial), "int8")
}

// Add is a + b, at the larger of their scales.
func Add(a, b types.Decimal) (types.Decimal, error) { return bounded(sum(a, b, b.Negative)) }

// Sub is a - b, at the larger of their scales.
func Sub(a, b types.Decimal) (types.Decimal, error) { return bounded(difference(a, b)) }

// Mul is a * b, at the sum of their scales.
func Mul(a, b types.Decimal) (types.Decimal, error) {
	switch {
	case finite(a) && finite(b):
		return bounded(rescale(product(a, b), min(scaleOf(a)+scaleOf(b), maxScale), halfAway))
	case isNaN(a) || isNaN(b) || a.IsZero() || b.IsZero():
		return nan, nil
	}
	return signedInfinity(a.Negative != b.Negative), nil
}

// Div is a / b, rounded to at least 16 significant digits.
func Div(a, b types.Decimal) (types.Decimal, error) {
	if special, err := specialQuotient(a, b); special != nil || err != nil {
		return special, err
	}
	return bounded(quotient(a, b, quotientScale(a, b), halfAway))
}

// Variance is the variance of n numeric values, or with root their standard
// deviation, from their sum and the sum of their squares. It is nil for too few.
func Variance(n int64, sum, sumOfSquares types.Decimal, sample, root bool) (types.Value, error) {
	freedom := n
	if sample {
		freedom--
	}
	switch {
	case freedom < 1:
		return nil, nil
	case !finite(sum) || !finite(sumOfSquares):
		return nan, nil
	}
	spread := difference(product(whole(n), sumOfSquares), product(sum, sum))
	if spread.Sign() <= 0 {
		return zero, nil
	}
	count := product(whole(n), whole(freedom))
	scale := quotientScale(spread, count)
	result := quotient(spread, count, scale, halfAway)
	if root {
		result = rootAt(result, scale)
	}
	return bounded(result)
}

// sum adds to a the magnitude of b, with the given sign.
func sum(a, b types.Decimal, negative bool) types.Decimal {
	switch {
	case isNaN(a) || isNaN(b) || infinite(a) && infinite(b) && a.Negative != negative:
		return nan
	case infinite(a):
		return a
	case infinite(b):
		return signedInfinity(negative)
	}
	var scratch apd.BigInt
	out, gap := new(apd.Decimal), scaleOf(b)-scaleOf(a)
	x, y := shifted(&scratch, a, gap), shifted(&scratch, b, -gap)
	switch {
	case a.Negative == negative:
		out.Coeff.Add(x, y)
	case x.Cmp(y) >= 0:
		out.Coeff.Sub(x, y)
		negative = a.Negative
	default:
		out.Coeff.Sub(y, x)
	}
	return signed(out, negative, max(scaleOf(a), scaleOf(b)))
}

func difference(a, b types.Decimal) types.Decimal { return sum(a, b, !b.Negative) }

func product(a, b types.Decimal) types.Decimal {
	out := new(apd.Decimal)
	out.Coeff.Mul(&a.Coeff, &b.Coeff)
	return signed(out, a.Negative != b.Negative, scaleOf(a)+scaleOf(b))
}

// specialQuotient is a/b where that needs no division, and otherwise nil.
func specialQuotient(a, b types.Decimal) (types.Decimal, error) {
	switch {
	case isNaN(a) || isNaN(b) || infinite(a) && infinite(b):
		return nan, nil
	case b.IsZero():
		return nil, errDivisionByZero
	case infinite(a):
		return signedInfinity(a.Negative != b.Negative), nil
	case infinite(b):
		return zero, nil
	}
	return nil, nil
}

func quotientScale(a, b types.Decimal) int {
	weightA, weightB := weight(a), weight(b)
	groups := weightA - weightB
	if leading(a, weightA*groupDigits) <= leading(b, weightB*groupDigits) {
		groups--
	}
	return inexactScale(groups*groupDigits, a, b)
}

func wholeQuotient(a, b types.Decimal) (types.Decimal, error) {
	if special, err := specialQuotient(a, b); special != nil || err != nil {
		return special, err
	}
	return bounded(quotient(a, b, 0, towardZero))
}

// onCoefficients applies op to the magnitudes of a and b, brought to one scale.
func onCoefficients(a, b types.Decimal, negative bool, op func(out, x, y *apd.BigInt) *apd.BigInt) types.Decimal {
	var scratch apd.BigInt
	out, gap := new(apd.Decimal), scaleOf(b)-scaleOf(a)
	op(&out.Coeff, shifted(&scratch, a, gap), shifted(&scratch, b, -gap))
	return signed(out, negative, max(scaleOf(a), scaleOf(b)))
}

func modulo(a, b types.Decimal) (types.Decimal, error) {
	switch {
	case b.IsZero() && !isNaN(a):
		return nil, errDivisionByZero
	case !finite(a) || isNaN(b):
		return nan, nil
	case infinite(b):
		return a, nil
	}
	return onCoefficients(a, b, a.Negative, (*apd.BigInt).Rem), nil
}

func numericGCD(a, b types.Decimal) (types.Decimal, error) {
	if !finite(a) || !finite(b) {
		return nan, nil
	}
	return onCoefficients(a, b, false, func(out, x, y *apd.BigInt) *apd.BigInt { return out.GCD(nil, nil, x, y) }), nil
}

func numericLCM(a, b types.Decimal) (types.Decimal, error) {
	divisor, err := numericGCD(a, b)
	if err != nil || divisor.IsZero() || isNaN(divisor) {
		return divisor, err
	}
	return bounded(absolute(quotient(product(a, b), divisor, scaleOf(divisor), towardZero)))
}

func negate(d types.Decimal) types.Decimal { return difference(zero, d) }

func absolute(d types.Decimal) types.Decimal {
	if d.Negative {
		return negate(d)
	}
	return d
}

func numericSign(d types.Decimal) types.Decimal {
	if isNaN(d) {
		return d
	}
	return whole(int64(d.Sign()))
}

func toWhole(d types.Decimal, outward bool) (types.Decimal, error) {
	if outward {
		return bounded(rescale(d, 0, awayFromZero))
	}
	return rescale(d, 0, towardZero), nil
}

func reportedScale(d types.Decimal) types.Value {
	if !finite(d) {
		return nil
	}
	return int64(scaleOf(d))
}

func trimScale(d types.Decimal) types.Decimal {
	if !finite(d) {
		return d
	}
	reduced, _ := new(apd.Decimal).Reduce(d)
	return rescale(d, max(scaleOf(reduced), 0), towardZero)
}

func factorial(n int64) (types.Decimal, error) {
	const largest = 32177 // the last whose factorial has no more than maxWholeDigits
	switch {
	case n < 0:
		return nil, outOfRange("factorial of a negative number is undefined")
	case n > largest:
		return nil, errNumericOverflow
	}
	out := new(apd.Decimal)
	out.Coeff.SetMathBigInt(new(big.Int).MulRange(1, n))
	return out, nil
}

// Round is the whole number nearest to d, with a half rounded away from zero.
func Round(d types.Decimal) types.Decimal { return rescale(d, 0, halfAway) }
