package types

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types/internal/plain"
)

var errNumericOverflow = Errorf(pgerrcode.NumericValueOutOfRange, "value overflows numeric format")

// ParseNumeric reads a numeric.
func ParseNumeric(text string) (Decimal, error) {
	trimmed := trimBlanks(text)
	negative, s := cutSign(trimmed)
	switch {
	case strings.EqualFold(trimmed, "nan"):
		return &apd.Decimal{Form: apd.NaN}, nil
	case strings.EqualFold(s, "inf"), strings.EqualFold(s, "infinity"):
		return &apd.Decimal{Form: apd.Infinite, Negative: negative}, nil
	}
	base, s := cutBase(s)
	s, valid := ungroup(s, base)
	if base != 10 {
		if len(strings.TrimLeft(s, "0")) > 4*plain.MaxWhole {
			return nil, errNumericOverflow
		}
		n, ok := new(big.Int).SetString(s, base)
		if !ok || s[0] == '+' || s[0] == '-' {
			return nil, invalidSyntax(Numeric, text)
		}
		s = n.String()
	}
	var fraction, exponent string
	whole, s := cutDigits(s)
	if strings.HasPrefix(s, ".") {
		fraction, s = cutDigits(s[1:])
	}
	if s != "" && s[0]|0x20 == 'e' {
		exponent = s[1:]
		_, s = cutSign(exponent)
		valid = valid && s != ""
		_, s = cutDigits(s)
	}
	if !valid || s != "" || whole == "" && fraction == "" {
		return nil, invalidSyntax(Numeric, text)
	}
	if s, valid = plain.Number(negative, whole, fraction, exponent); !valid {
		return nil, errNumericOverflow
	}
	return StoredDecimal(s), nil
}

func powerOfTen(n int) *apd.BigInt {
	if n < len(powersOfTen) {
		return new(apd.BigInt).SetUint64(powersOfTen[n])
	}
	return new(apd.BigInt).Exp(apd.NewBigInt(10), apd.NewBigInt(int64(n)), nil)
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// RoundDecimal rounds d, halves away from zero, or pads it, to a scale that may be negative.
func RoundDecimal(d Decimal, scale int) Decimal {
	dropped := -int(d.Exponent) - scale
	if d.Form != apd.Finite || dropped == 0 {
		return d
	}
	out := &apd.Decimal{Exponent: -int32(max(scale, 0))}
	switch {
	case dropped < 0:
		out.Coeff.Mul(&d.Coeff, powerOfTen(-dropped))
	case dropped < len(powersOfTen) && d.Coeff.IsInt64():
		out.Coeff.SetUint64((d.Coeff.Uint64() + powersOfTen[dropped]/2) / powersOfTen[dropped])
	default:
		unit := powerOfTen(dropped)
		out.Coeff.Rsh(unit, 1)
		out.Coeff.Add(&out.Coeff, &d.Coeff)
		out.Coeff.Quo(&out.Coeff, unit)
	}
	if scale < 0 {
		out.Coeff.Mul(&out.Coeff, powerOfTen(-scale))
	}
	out.Negative = d.Negative && out.Coeff.Sign() != 0
	return out
}

func fitDecimal(d Decimal, precision, scale int) (Decimal, error) {
	d = RoundDecimal(d, scale)
	if d.Form == apd.NaN || d.Form == apd.Finite && (d.IsZero() || int(d.NumDigits())+int(d.Exponent) <= precision-scale) {
		return d, nil
	}
	limit := "must round to an absolute value less than 10^" + strconv.Itoa(precision-scale)
	if d.Form == apd.Infinite {
		limit = "cannot hold an infinite value"
	} else if precision == scale {
		limit = "must round to an absolute value less than 1"
	}
	return nil, Errorf(pgerrcode.NumericValueOutOfRange, "numeric field overflow").
		WithDetail("A field with precision %d, scale %d %s.", precision, scale, limit)
}

// appendDecimal prints d, and leaves only long and special values to the slower library.
func appendDecimal(dst []byte, d Decimal) []byte {
	if d.Form != apd.Finite || !d.Coeff.IsUint64() {
		return append(dst, d.Text('f')...)
	}
	if d.Negative {
		dst = append(dst, '-')
	}
	return appendPacked(dst, decimal128.FromU64(d.Coeff.Uint64()), int(-d.Exponent))
}

// appendPacked prints a value in LayoutDecimal.
func appendPacked(dst []byte, n decimal128.Num, scale int) []byte {
	if n.HighBits() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	var buffer [40]byte
	var digits []byte
	if n.HighBits() == 0 {
		digits = strconv.AppendUint(buffer[:0], n.LowBits(), 10)
	} else {
		high, low := bits.Div64(uint64(n.HighBits()), n.LowBits(), 1e19)
		digits = appendPadded(strconv.AppendUint(buffer[:0], high, 10), low, 19)
	}
	point := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	for dst = append(dst, "0."...); point < 0; point++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// The values of the sign word in numeric's binary form.
const (
	signPlus          = 0x0000
	signMinus         = 0x4000
	signNaN           = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000
)

// appendNumericBinary turns numeric's text form into its binary form: a count of
// base-10000 digits, the weight of the first, a sign, the scale, and the digits.
func appendNumericBinary[S string | []byte](dst []byte, text S) []byte {
	sign := uint64(signPlus)
	if text[0] == '-' {
		sign, text = signMinus, text[1:]
	}
	switch {
	case text[0] == 'N':
		return binary.BigEndian.AppendUint64(dst, signNaN<<16)
	case text[0] == 'I' && sign == signMinus:
		// PostgreSQL sends the infinities with a scale of 32.
		return binary.BigEndian.AppendUint64(dst, signMinusInfinity<<16|32)
	case text[0] == 'I':
		return binary.BigEndian.AppendUint64(dst, signInfinity<<16|32)
	}
	point := 0
	for point < len(text) && text[point] != '.' {
		point++
	}
	header := len(dst)
	dst = binary.BigEndian.AppendUint64(dst, 0)
	first, end := len(dst), len(dst)
	weight, missing := (point-1)/4, (point-1)%4+1
	var digit uint16
	for i := 0; i < len(text) || missing != 4; i++ {
		if i == point {
			continue
		}
		if digit *= 10; i < len(text) {
			digit += uint16(text[i] - '0')
		}
		if missing--; missing > 0 {
			continue
		}
		if digit == 0 && len(dst) == first {
			weight--
		} else if dst = binary.BigEndian.AppendUint16(dst, digit); digit != 0 {
			end = len(dst)
		}
		digit, missing = 0, 4
	}
	if end == first {
		weight = 0
	}
	appendNumericHeader(dst[:header], (end-first)/2, weight, sign, max(len(text)-point-1, 0))
	return dst[:end]
}

// appendPackedBinary gives the binary form of a value in LayoutDecimal.
func appendPackedBinary(dst []byte, n decimal128.Num, scale int) []byte {
	size, sign := n, uint64(signPlus)
	if n.HighBits() < 0 {
		size, sign = n.Negate(), signMinus
	}
	if size.HighBits() != 0 || size.LowBits() == 0 || size.LowBits() >= 1e16 {
		var text [48]byte
		return appendNumericBinary(dst, appendPacked(text[:0], n, scale))
	}
	groupsAfterPoint := (scale + 3) / 4
	var groups [5]uint16 // from the least
	count, least := 0, 0
	for rest := size.LowBits() * powersOfTen[4*groupsAfterPoint-scale]; rest > 0; rest, count = rest/10000, count+1 {
		groups[count] = uint16(rest % 10000)
	}
	for groups[least] == 0 {
		least++
	}
	dst = appendNumericHeader(dst, count-least, count-1-groupsAfterPoint, sign, scale)
	for count--; count >= least; count-- {
		dst = binary.BigEndian.AppendUint16(dst, groups[count])
	}
	return dst
}

func appendNumericHeader(dst []byte, digits, weight int, sign uint64, scale int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(digits)<<48|uint64(uint16(weight))<<32|sign<<16|uint64(scale))
}

// numericBinary is a checked numeric in binary form.
type numericBinary struct {
	weight, scale int
	sign          uint16
	digits        []byte
}

func readNumericBinary(data []byte) (numericBinary, error) {
	if len(data) < 8 {
		return numericBinary{}, errShortData
	}
	word := binary.BigEndian.Uint16
	n := numericBinary{weight: int(int16(word(data[2:]))), sign: word(data[4:]), scale: int(word(data[6:])), digits: data[8:]}
	if err := checkSize(n.digits, 2*int(word(data))); err != nil {
		return n, err
	}
	valid := n.scale <= plain.MaxScale &&
		(n.finite() || n.sign == signNaN || n.sign == signInfinity || n.sign == signMinusInfinity)
	for i := 0; i < len(n.digits); i += 2 {
		valid = valid && word(n.digits[i:]) < 10000
	}
	if !valid {
		return n, Errorf(pgerrcode.InvalidBinaryRepresentation, `invalid external "numeric" value`)
	}
	return n, nil
}

func (n numericBinary) finite() bool { return n.sign == signPlus || n.sign == signMinus }

// digit is the factor of 10000 to the given power.
func (n numericBinary) digit(power int) uint64 {
	if i := 2 * (n.weight - power); i >= 0 && i < len(n.digits) {
		return uint64(binary.BigEndian.Uint16(n.digits[i:]))
	}
	return 0
}

func (n numericBinary) appendText(dst []byte) []byte {
	switch n.sign {
	case signNaN:
		return append(dst, "NaN"...)
	case signInfinity:
		return append(dst, "Infinity"...)
	case signMinusInfinity:
		return append(dst, "-Infinity"...)
	case signMinus:
		dst = append(dst, '-')
	}
	start, power := len(dst), max(n.weight, 0)
	for power > 0 && n.digit(power) == 0 {
		power--
	}
	dst = strconv.AppendUint(dst, n.digit(power), 10)
	for power--; power >= 0; power-- {
		dst = appendPadded(dst, n.digit(power), 4)
	}
	if n.scale > 0 {
		dst = append(dst, '.')
		end := len(dst) + n.scale
		for ; len(dst) < end; power-- {
			dst = appendPadded(dst, n.digit(power), 4)
		}
		dst = dst[:end]
	}
	if n.sign == signMinus && strings.Trim(string(dst[start:]), "0.") == "" {
		return append(dst[:start-1], dst[start:]...)
	}
	return dst
}

// packed gives n in LayoutDecimal, if it is finite and needs no rounding to fit.
func (n numericBinary) packed(precision, scale int) (decimal128.Num, bool) {
	if !n.finite() || n.scale > scale || 4*n.weight+scale >= precision {
		return decimal128.Num{}, false
	}
	var high, low uint64
	for power := max(n.weight, 0); 4*power+4 > -scale; power-- {
		digit, factor := n.digit(power), uint64(10000)
		if excess := -4*power - scale; excess > 0 {
			digit, factor = digit/powersOfTen[excess], factor/powersOfTen[excess]
		}
		if high > 1<<63/factor {
			return decimal128.Num{}, false
		}
		over, product := bits.Mul64(low, factor)
		sum, carry := bits.Add64(product, digit, 0)
		high, low = high*factor+over+carry, sum
	}
	packed := decimal128.New(int64(high), low)
	if packed.HighBits() < 0 || !packed.FitsInPrecision(int32(precision)) {
		return packed, false
	}
	if n.sign == signMinus {
		packed = packed.Negate()
	}
	return packed, true
}
