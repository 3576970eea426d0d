// Package plain writes decimal numbers as PostgreSQL's numeric prints them.
package plain

import (
	"strconv"
	"strings"
)

// The most digits that a numeric holds before and after its point.
const (
	MaxWhole = 131072
	MaxScale = 16383
)

// Number gives whole.fraction times ten to the exponent, which may be empty,
// without an exponent. It reports false if a numeric cannot hold the value.
func Number(negative bool, whole, fraction, exponent string) (string, bool) {
	shift := 0
	if exponent != "" {
		n, err := strconv.ParseInt(exponent, 10, 31)
		if err != nil {
			return "", false
		}
		shift = int(n)
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	scale := len(fraction) - shift
	if digits == "" {
		negative, scale = false, max(scale, 0)
	}
	if scale > MaxScale || len(digits)-scale > MaxWhole {
		return "", false
	}
	switch point := len(digits) - scale; {
	case digits == "" && scale == 0:
		digits = "0"
	case scale <= 0:
		digits += strings.Repeat("0", -scale)
	case point > 0:
		digits = digits[:point] + "." + digits[point:]
	default:
		digits = "0." + strings.Repeat("0", -point) + digits
	}
	if negative {
		digits = "-" + digits
	}
	return digits, true
}
