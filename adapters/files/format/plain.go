package format

import (
	"math"

	"github.com/pgweave/pgweave/fdw/types"
)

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

// twoDigits is negative for anything else.
func twoDigits(text []byte) int {
	if text[0]-'0' > 9 || text[1]-'0' > 9 {
		return math.MinInt16
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

func plainDate(text []byte) (int32, bool) {
	if len(text) != len("2006-01-02") || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year, month, day := twoDigits(text)*100+twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
	if year < 1 || month < 1 || month > 12 || day < 1 || day > types.DaysInMonth(year, month) {
		return 0, false
	}
	return int32(types.DayNumber(year, month, day)), true
}

// plainTimestamp reads 2006-01-02 15:04:05, with a T, up to six decimals, and Z, +01 or +01:30.
func plainTimestamp(text []byte) (micros int64, zoned, ok bool) {
	if len(text) < len("2006-01-02 15:04:05") || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return 0, false, false
	}
	day, ok := plainDate(text[:10])
	hour, minute, second := twoDigits(text[11:]), twoDigits(text[14:]), twoDigits(text[17:])
	ok = ok && uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60
	micros = int64(day)*types.MicrosPerDay + int64((hour*60+minute)*60+second)*types.MicrosPerSecond
	if text = text[19:]; len(text) > 1 && text[0] == '.' && text[1]-'0' <= 9 {
		text = text[1:]
		for unit := int64(100_000); unit > 0 && len(text) > 0 && text[0]-'0' <= 9; unit /= 10 {
			micros, text = micros+unit*int64(text[0]-'0'), text[1:]
		}
	}
	switch {
	case len(text) == 0:
		return micros, false, ok
	case len(text) == 1:
		return micros, true, ok && text[0] == 'Z'
	case text[0] != '+' && text[0] != '-', len(text) != 3 && (len(text) != 6 || text[3] != ':'):
		return 0, false, false
	}
	if hour, minute = twoDigits(text[1:]), 0; len(text) == 6 {
		minute = twoDigits(text[4:])
	}
	east := int64(hour*60+minute) * types.MicrosPerMinute
	if text[0] == '-' {
		east = -east
	}
	return micros - east, true, ok && uint(hour) < 16 && uint(minute) < 60
}
