package format

import "math"

// The functions here read the usual spelling of a value quickly, from text that is not
// empty. They refuse every other spelling, valid or not.

func plainInteger[T int16 | int32 | int64](text []byte) (T, bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 18 || text[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n int64
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + int64(c)
	}
	if negative {
		n = -n
	}
	return T(n), int64(T(n)) == n
}

// plainNumber reads up to 18 digits as n / 10^decimals.
func (s Style) plainNumber(text []byte) (n int64, digits, decimals int, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	mark, point := byte('.'), -1
	if s.Decimal == ',' {
		mark = ','
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == mark && point < 0 && i > 0 && i < len(text)-1:
			point = i
		default:
			return 0, 0, 0, false
		}
	}
	if digits = len(text); point >= 0 {
		digits, decimals = digits-1, digits-1-point
	}
	if negative {
		n = -n
	}
	return n, digits, decimals, digits > 0 && digits <= 18 && (text[0] != '0' || digits-decimals == 1) && (n != 0 || !negative)
}

// plainFloat divides two numbers that a double holds exactly, which rounds correctly.
func (s Style) plainFloat(text []byte) (float64, bool) {
	n, digits, decimals, ok := s.plainNumber(text)
	return float64(n) / math.Pow10(decimals), ok && digits <= 15
}
