package numbers

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/types"
)

// Numeric arithmetic works on the coefficients. An apd.Context would round to a
// number of digits, where PostgreSQL rounds to a scale, and has a narrower range.

const (
	maxWholeDigits = 131072
	maxScale       = 16383
	// An inexact result has about significantDigits digits, and a scale of at most maxInexactScale.
	significantDigits = 16
	maxInexactScale   = 1000
	// PostgreSQL stores groups of four digits, and picks scales by the leading group.
	groupDigits = 4
)

var (
	nan              = &apd.Decimal{Form: apd.NaN}
	infinity         = &apd.Decimal{Form: apd.Infinite}
	negativeInfinity = &apd.Decimal{Form: apd.Infinite, Negative: true}
	zero, one, ten   = whole(0), whole(1), whole(10)

	errNumericOverflow = outOfRange("value overflows numeric format")
)

func whole(n int64) types.Decimal { return apd.New(n, 0) }

func finite(d types.Decimal) bool   { return d.Form == apd.Finite }
func infinite(d types.Decimal) bool { return d.Form == apd.Infinite }
func isNaN(d types.Decimal) bool    { return !finite(d) && !infinite(d) }
func scaleOf(d types.Decimal) int   { return int(-d.Exponent) }

func signedInfinity(negative bool) types.Decimal {
	if negative {
		return negativeInfinity
	}
	return infinity
}

var smallPowersOfTen = func() (powers [128]apd.BigInt) {
	powers[0].SetInt64(1)
	for i := 1; i < len(powers); i++ {
		powers[i].Mul(&powers[i-1], apd.NewBigInt(10))
	}
	return powers
}()

func powerOfTen(n int) *apd.BigInt {
	if n < len(smallPowersOfTen) {
		return &smallPowersOfTen[n]
	}
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

// shifted is d's coefficient with n more zeros. It may be d's own, or use scratch.
func shifted(scratch *apd.BigInt, d types.Decimal, n int) *apd.BigInt {
	if n <= 0 {
		return &d.Coeff
	}
	return scratch.Mul(&d.Coeff, powerOfTen(n))
}

// signed completes a result whose coefficient is set.
func signed(d types.Decimal, negative bool, scale int) types.Decimal {
	d.Negative, d.Exponent = negative && d.Coeff.Sign() != 0, int32(-scale)
	return d
}

// wholeDigits is the number of digits before the point; for a fraction, minus its leading zeros.
func wholeDigits(d types.Decimal) int { return int(d.NumDigits()) + int(d.Exponent) }

func bounded(d types.Decimal) (types.Decimal, error) {
	const bitsPerDigit = 3 // at least
	if d.Coeff.BitLen() > maxWholeDigits*bitsPerDigit && wholeDigits(d) > maxWholeDigits {
		return nil, errNumericOverflow
	}
	return d, nil
}

// rounding tells what becomes of the digits that a result has no room for.
type rounding uint8

const (
	towardZero rounding = iota
	halfAway
	awayFromZero
)

// quotient is a/b at the given scale, for finite a and b with b not zero. A negative
// scale rounds to the left of the point.
func quotient(a, b types.Decimal, scale int, mode rounding) types.Decimal {
	var x, y, rest apd.BigInt
	shift := scale - scaleOf(a) + scaleOf(b)
	divisor, out := shifted(&y, b, -shift), new(apd.Decimal)
	out.Coeff.QuoRem(shifted(&x, a, shift), divisor, &rest)
	if rest.Sign() != 0 && (mode == awayFromZero || mode == halfAway && rest.Add(&rest, &rest).Cmp(divisor) >= 0) {
		out.Coeff.Add(&out.Coeff, &one.Coeff)
	}
	if scale < 0 {
		out.Coeff.Mul(&out.Coeff, powerOfTen(-scale))
	}
	return signed(out, a.Negative != b.Negative, max(scale, 0))
}

func rescale(d types.Decimal, scale int, mode rounding) types.Decimal {
	if !finite(d) || scale == scaleOf(d) {
		return d
	}
	return quotient(d, one, scale, mode)
}

// leading is the integer made of d's digits from its first down to the place of 10^place.
func leading(d types.Decimal, place int) uint64 {
	var digits apd.BigInt
	drop := place + scaleOf(d)
	if drop > 0 {
		return digits.Quo(&d.Coeff, powerOfTen(drop)).Uint64()
	}
	return shifted(&digits, d, -drop).Uint64()
}

// weight is the power of 10,000 of d's leading group of digits.
func weight(d types.Decimal) int {
	if d.IsZero() {
		return 0
	}
	return (wholeDigits(d) - 1) >> 2
}

// inexactScale is the scale of a result whose first digit is about at 10^place.
func inexactScale(place int, operands ...types.Decimal) int {
	scale := max(significantDigits-place, 0)
	for _, d := range operands {
		scale = max(scale, scaleOf(d))
	}
	return min(scale, maxInexactScale)
}

// compare orders two values that are not NaN.
func compare(a, b types.Decimal) int { return a.Cmp(b) }
