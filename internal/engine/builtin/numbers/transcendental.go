package numbers

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/types"
)

// These functions pick PostgreSQL's scale for the result, from an estimate of its
// size, and round a value that has guardDigits more.

const (
	guardDigits = 20
	// maxExponent bounds x in e^x: beyond it lie overflow and zero.
	maxExponent = 6000
	// log10OfE has the digits that PostgreSQL's estimates use.
	log10OfE = 0.434294481903252
)

func squareRoot(d types.Decimal) (types.Decimal, error) {
	switch {
	case d.Negative:
		return nil, errNegativeRoot
	case !finite(d):
		return d, nil
	}
	return rootAt(d, inexactScale(weight(d)*groupDigits/2+1, d)), nil
}

func rootAt(d types.Decimal, scale int) types.Decimal {
	root := new(apd.Decimal)
	root.Coeff.Sqrt(&rescale(d, 2*(scale+1), towardZero).Coeff)
	return rescale(signed(root, false, scale+1), scale, halfAway)
}

func exponential(d types.Decimal) (types.Decimal, error) {
	switch {
	case infinite(d) && d.Negative:
		return zero, nil
	case !finite(d):
		return d, nil
	}
	estimate, _ := toBinary(d, 53).Float64()
	place := int(max(min(estimate, maxExponent), -maxExponent) * log10OfE)
	scale := inexactScale(place, d)
	return raiseE(toBinary(d, bitsFor(scale+place)), scale)
}

func raiseE(x *big.Float, scale int) (types.Decimal, error) {
	switch estimate, _ := x.Float64(); {
	case estimate >= maxExponent:
		return nil, errNumericOverflow
	case estimate <= -maxExponent:
		return rescale(zero, scale, towardZero), nil
	}
	return fromBinary(binaryExp(x), scale), nil
}

func checkLogarithm(operands ...types.Decimal) error {
	for _, d := range operands {
		if d.Negative {
			return errLogOfNegative
		}
		if d.IsZero() {
			return errLogOfZero
		}
	}
	return nil
}

func naturalLogarithm(d types.Decimal) (types.Decimal, error) {
	if err := checkLogarithm(d); err != nil || !finite(d) {
		return d, err
	}
	scale := inexactScale(logarithmPlace(d), d)
	return fromBinary(binaryLn(d, scale), scale), nil
}

func logarithm(base, d types.Decimal) (types.Decimal, error) {
	if isNaN(base) || isNaN(d) {
		return nan, nil
	}
	if err := checkLogarithm(base, d); err != nil {
		return nil, err
	}
	switch {
	case infinite(base) && infinite(d):
		return nan, nil
	case infinite(base):
		return zero, nil
	case infinite(d):
		return d, nil
	case compare(base, one) == 0:
		return nil, errDivisionByZero
	}
	basePlace, place := logarithmPlace(base), logarithmPlace(d)
	scale := inexactScale(place-basePlace, base, d)
	digits := scale + place - basePlace
	above := binaryLn(d, digits-place)
	return fromBinary(new(big.Float).Quo(above, binaryLn(base, digits-basePlace)), scale), nil
}

var nearOneLow, nearOneHigh = apd.New(9, -1), apd.New(11, -1)

// logarithmPlace estimates the power of ten of the first digit of ln(d).
func logarithmPlace(d types.Decimal) int {
	if compare(d, nearOneLow) < 0 || compare(d, nearOneHigh) > 0 {
		place := (weight(d) - 1) * groupDigits
		return int(libmLog10(math.Abs(libmLog(float64(leading(d, place))) + float64(place)*math.Ln10)))
	}
	if excess := difference(d, one); !excess.IsZero() {
		return wholeDigits(excess) - 1
	}
	return 0
}

func power(base, exponent types.Decimal) (types.Decimal, error) {
	wholePart := rescale(exponent, 0, towardZero)
	odd := finite(exponent) && wholePart.Coeff.Bit(0) == 1
	special := !finite(base) || !finite(exponent)
	switch {
	case special && (exponent.IsZero() || compare(base, one) == 0):
		return one, nil
	case isNaN(base) || isNaN(exponent):
		return nan, nil
	case base.IsZero() && exponent.Negative:
		return nil, errZeroToNegative
	case compare(wholePart, exponent) != 0 && base.Negative:
		return nil, errComplexPower
	case special:
		return infinitePower(base, exponent, odd), nil
	}
	raise := fractionalPower
	if n, err := exponent.Int64(); err == nil && n == int64(int32(n)) {
		raise = wholePower
	}
	result, err := raise(absolute(base), exponent)
	if err != nil {
		return nil, err
	}
	if base.Negative && odd {
		result = negate(result)
	}
	return bounded(result)
}

func infinitePower(base, exponent types.Decimal, odd bool) types.Decimal {
	switch size := compare(absolute(base), one); {
	case size == 0:
		return one
	case size > 0 == exponent.Negative:
		return zero
	}
	return signedInfinity(base.Negative && odd)
}

func wholePower(base, exponent types.Decimal) (types.Decimal, error) {
	count := rescale(exponent, 0, towardZero)
	n, place := count.Coeff.Int64(), 0.0
	if !base.IsZero() {
		place = float64(n) * float64(count.Sign()) * estimateLog10(base)
	}
	switch {
	case place > maxWholeDigits:
		return nil, errNumericOverflow
	case place+1 < -maxInexactScale:
		return rescale(zero, maxInexactScale, towardZero), nil
	}
	scale := inexactScale(int(place), base, exponent)
	// The exact power is the quicker way, until it has far more digits than the result.
	if base = trimScale(base); n*int64(scaleOf(base)) > 8*maxWholeDigits {
		return fromBinary(binaryExp(timesLn(exponent, base, scale+int(place))), scale), nil
	}
	exact := new(apd.Decimal)
	exact.Coeff.Exp(&base.Coeff, &count.Coeff, nil)
	signed(exact, false, int(n)*scaleOf(base))
	if exponent.Negative {
		return quotient(one, exact, scale, halfAway), nil
	}
	return rescale(exact, scale, halfAway), nil
}

// estimateLog10 looks at up to four groups of digits, and not at trailing groups of zeros.
func estimateLog10(d types.Decimal) float64 {
	reduced, _ := new(apd.Decimal).Reduce(d)
	place := max(weight(d)-3, int(reduced.Exponent)>>2) * groupDigits
	return libmLog10(float64(leading(d, place))) + float64(place)
}

func fractionalPower(base, exponent types.Decimal) (types.Decimal, error) {
	if base.IsZero() {
		return rescale(zero, significantDigits, towardZero), nil
	}
	// The scale follows from a logarithm of about eight digits.
	rough := max(8-logarithmPlace(base), 0)
	roughProduct := rescale(product(fromBinary(binaryLn(base, rough), rough), exponent), rough, halfAway)
	estimate, _ := toBinary(roughProduct, 53).Float64()
	switch {
	case estimate > maxExponent+20:
		return nil, errNumericOverflow
	case estimate < -maxExponent-20:
		return rescale(zero, maxInexactScale, towardZero), nil
	}
	place := int(estimate * log10OfE)
	scale := inexactScale(place, base, exponent)
	return raiseE(timesLn(exponent, base, scale+place), scale)
}

// timesLn is factor * ln(d), to the given number of decimal places.
func timesLn(factor, d types.Decimal, places int) *big.Float {
	ln := binaryLn(d, max(places, 0)+max(wholeDigits(factor), 0))
	return ln.Mul(ln, toBinary(factor, ln.Prec()))
}

func bitsFor(digits int) uint { return uint(max(digits, 0)+guardDigits)*10/3 + 32 }

func toBinary(d types.Decimal, precision uint) *big.Float {
	x := new(big.Float).SetInt(d.Coeff.MathBigInt())
	if d.Negative {
		x.Neg(x)
	}
	return new(big.Float).SetPrec(precision).Quo(x, new(big.Float).SetInt(powerOfTen(scaleOf(d)).MathBigInt()))
}

// fromBinary rounds in two steps, so that a result that is exactly a half is seen as one.
func fromBinary(x *big.Float, scale int) types.Decimal {
	fine := scale + guardDigits/2
	digits, _ := new(big.Float).Mul(x, new(big.Float).SetInt(powerOfTen(fine+1).MathBigInt())).Int(nil)
	out := new(apd.Decimal)
	out.Coeff.SetMathBigInt(digits.Abs(digits))
	return rescale(rescale(signed(out, x.Sign() < 0, fine+1), fine, halfAway), scale, halfAway)
}

// binaryExp sums the series for a small fraction of x, and squares its way back.
func binaryExp(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+int(math.Sqrt(float64(x.Prec()))), 0)
	precision := x.Prec() + uint(halvings)
	small := new(big.Float).SetMantExp(x, -halvings)
	total, term, count := big.NewFloat(1).SetPrec(precision), big.NewFloat(1).SetPrec(precision), new(big.Float)
	for n := int64(1); term.Sign() != 0 && term.MantExp(nil) > -int(precision); n++ {
		total.Add(total, term.Quo(term.Mul(term, small), count.SetInt64(n)))
	}
	for range halvings {
		total.Mul(total, total)
	}
	return total
}

// binaryLn is ln(d) to the given number of decimal places, by Halley's method,
// which triples the correct bits at each step.
func binaryLn(d types.Decimal, places int) *big.Float {
	precision := bitsFor(places)
	x, mantissa := toBinary(d, precision), new(big.Float)
	twos := x.MantExp(mantissa)
	fraction, _ := mantissa.Float64()
	y := big.NewFloat(math.Log(fraction*2) + float64(twos-1)*math.Ln2)
	for correct := uint(30); correct < precision; correct *= 3 {
		guess := binaryExp(y.SetPrec(min(4*correct, precision)))
		step := new(big.Float).Sub(x, guess)
		step.Quo(step, guess.Add(guess, x))
		y.Add(y, step.SetMantExp(step, 1))
	}
	return y
}
