package types

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
)

// IntegerBits is the width of smallint, integer or bigint.
func IntegerBits(oid OID) int {
	switch oid {
	case Int2:
		return 16
	case Int4:
		return 32
	default:
		return 64
	}
}

// cutBase removes a prefix such as 0x, and the one underscore that may follow it.
func cutBase(s string) (base int, rest string) {
	if len(s) > 2 && s[0] == '0' {
		if i := strings.IndexByte("box", s[1]|0x20); i >= 0 {
			return [...]int{2, 8, 16}[i], strings.TrimPrefix(s[2:], "_")
		}
	}
	return 10, s
}

// ungroup removes the underscores from s, and reports whether each stood alone between digits.
func ungroup(s string, base int) (string, bool) {
	if strings.IndexByte(s, '_') < 0 {
		return s, true
	}
	digit := func(i int) bool { return i >= 0 && i < len(s) && (isDigit(s[i]) || base == 16 && isLetter(s[i])) }
	for i := range len(s) {
		if s[i] == '_' && (!digit(i-1) || !digit(i+1)) {
			return s, false
		}
	}
	return strings.ReplaceAll(s, "_", ""), true
}

func integerOutOfRange(oid OID, text string) error {
	return Errorf(pgerrcode.NumericValueOutOfRange, `value "%s" is out of range for type %s`, text, oid.SQLName())
}

// digitValue is past every base for a character that is no digit.
func digitValue(c byte) int {
	switch {
	case isDigit(c):
		return int(c - '0')
	case isLetter(c):
		return int(c|0x20-'a') + 10
	}
	return math.MaxInt
}

// ParseInt reads a smallint, an integer or a bigint.
func ParseInt(oid OID, text string) (int64, error) {
	negative, s := cutSign(trimBlanks(text))
	base, s := cutBase(s)
	limit := uint64(1) << (IntegerBits(oid) - 1)
	mayGrow := limit / uint64(base)
	var n uint64
	afterDigit := false
	for _, c := range []byte(s) {
		switch digit := digitValue(c); {
		case c == '_' && afterDigit:
			afterDigit = false
		case digit >= base:
			return 0, invalidSyntax(oid, text)
		case n > mayGrow:
			return 0, integerOutOfRange(oid, text)
		default:
			n, afterDigit = n*uint64(base)+uint64(digit), true
		}
	}
	switch {
	case !afterDigit:
		return 0, invalidSyntax(oid, text)
	case n > limit || n == limit && !negative:
		return 0, integerOutOfRange(oid, text)
	case negative:
		return -int64(n), nil
	default:
		return int64(n), nil
	}
}

// parseOID reads as C does: 010 is octal, and -1 wraps around.
func parseOID(oid OID, text string) (int64, error) {
	n, err := strconv.ParseInt(trimBlanks(text), 0, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(text, "_oO") || strings.ContainsAny(text, "bB") && !strings.ContainsAny(text, "xX"):
		return 0, invalidSyntax(oid, text)
	case n < math.MinInt32 || n > math.MaxUint32:
		return 0, integerOutOfRange(oid, text)
	}
	return int64(uint32(n)), nil
}

func floatBits(oid OID) int {
	if oid == Float4 {
		return 32
	}
	return 64
}

var leadingFloat = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)

// ParseFloat reads a real or a double precision.
func ParseFloat(oid OID, text string) (float64, error) {
	s := trimBlanks(text)
	_, unsigned := cutSign(s)
	base, digits := cutBase(unsigned)
	exponentMarks := "eE"
	if base == 16 {
		if exponentMarks = "pP"; !strings.ContainsAny(s, exponentMarks) {
			s += "p0"
		}
	}
	if strings.EqualFold(unsigned, "nan") {
		return math.Float64frombits(0x7ff8 << 48), nil // C's NaN: Go's has one more bit, which the binary form shows
	}
	f, err := strconv.ParseFloat(s, floatBits(oid))
	if errors.Is(err, strconv.ErrSyntax) || strings.IndexByte(s, '_') >= 0 {
		// A number out of range is reported before what follows it.
		if number := leadingFloat.FindString(s); number != "" && number != s {
			if _, err := ParseFloat(oid, number); err != nil {
				return 0, err
			}
		}
		return 0, invalidSyntax(oid, text)
	}
	underflow := false
	if f == 0 {
		digits = strings.TrimLeft(digits, "0.")
		underflow = digits != "" && strings.IndexByte(exponentMarks, digits[0]) < 0
	}
	if err != nil || underflow {
		return 0, Errorf(pgerrcode.NumericValueOutOfRange, `"%s" is out of range for type %s`, trimBlanks(text), oid.SQLName())
	}
	return f, nil
}

// appendFloat prints a float of the given width under extra_float_digits.
func appendFloat(dst []byte, f float64, width, extraDigits int) []byte {
	digits, small, large, mantissaBits := 15, 1e-4, 1e15, 53
	if width == 32 {
		digits, small, large, mantissaBits = 6, float64(float32(1e-4)), 1e6, 24
	}
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case extraDigits <= 0:
		return strconv.AppendFloat(dst, f, 'g', max(digits+extraDigits, 1), width)
	case width == 64 && size >= 1 && size < 1e11 && math.Round(size*1e4)/1e4 == size:
		// Prices and counts. No two decimals of up to 15 digits read as the same double, so this one is the shortest.
		if f < 0 {
			dst = append(dst, '-')
		}
		n := uint64(math.Round(size * 1e4))
		return appendFraction(strconv.AppendUint(dst, n/1e4, 10), int(n%1e4*100))
	case size >= small && size < large || f == 0:
		return strconv.AppendFloat(dst, f, 'f', -1, width)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	out := strconv.AppendFloat(dst, size, 'e', -1, width)
	for size > large {
		decimals, tie := isHalfway(out[len(dst):], size, mantissaBits)
		if !tie {
			break
		}
		out = strconv.AppendFloat(dst, size, 'e', decimals+1, width)
	}
	return out
}

// isHalfway reports whether text, such as 1e+23, lies exactly between f and its
// neighbour. Go takes that for the shortest form of f, and PostgreSQL does not.
func isHalfway(text []byte, f float64, mantissaBits int) (decimals int, tie bool) {
	mark := bytes.IndexByte(text, 'e')
	decimals = max(mark-2, 0)
	var odd uint64
	for _, c := range text[:mark] {
		if c != '.' {
			odd = odd*10 + uint64(c-'0')
		}
	}
	tens, _ := strconv.Atoi(string(text[mark+1:]))
	tens -= decimals
	twos := bits.TrailingZeros64(odd)
	fraction, exponent := math.Frexp(f)
	if tens < 0 || twos+tens != exponent-mantissaBits-1 {
		return decimals, false
	}
	odd >>= twos
	for ; tens > 0 && odd < 1<<60; tens-- {
		odd *= 5
	}
	doubled := uint64(math.Ldexp(fraction, mantissaBits+1))
	return decimals, odd == doubled+1 || odd == doubled-1
}
