package types

import (
	"fmt"
	"strconv"
)

// spanParts is an interval in the units that it is printed in. Each part has its own sign.
type spanParts struct{ year, month, day, hour, minute, second, micro int }

func (p spanParts) negated() spanParts {
	return spanParts{-p.year, -p.month, -p.day, -p.hour, -p.minute, -p.second, -p.micro}
}

func abs(n int) int { return max(n, -n) }

func appendInterval(dst []byte, s Span, style string) []byte {
	if !s.Finite() {
		return appendInfinity(dst, s == MinusInfiniteSpan)
	}
	p := spanParts{year: int(s.Months / 12), month: int(s.Months % 12), day: int(s.Days)}
	p.hour, p.minute, p.second, p.micro = Clock(s.Micros).Parts()
	switch style {
	case "iso_8601":
		return p.appendISO(dst, s)
	case "sql_standard":
		return p.appendStandard(dst, s)
	case "postgres_verbose":
		return p.appendVerbose(dst, s)
	default:
		return p.appendPostgres(dst, s)
	}
}

func appendCount(dst []byte, n int, unit string) []byte {
	dst = append(strconv.AppendInt(dst, int64(n), 10), unit...)
	if n != 1 {
		dst = append(dst, 's')
	}
	return dst
}

func (p spanParts) appendSeconds(dst []byte) []byte {
	if p.second < 0 || p.micro < 0 {
		dst = append(dst, '-')
	}
	return appendFraction(strconv.AppendInt(dst, int64(abs(p.second)), 10), abs(p.micro))
}

// appendTime prints the hours, minutes and seconds without a sign.
func (p spanParts) appendTime(dst []byte, hourDigits int) []byte {
	dst = appendTwoDigits(append(appendPadded(dst, uint64(abs(p.hour)), hourDigits), ':'), abs(p.minute))
	return appendFraction(appendTwoDigits(append(dst, ':'), abs(p.second)), abs(p.micro))
}

var spanUnitNames = [...]string{" year", " mon", " day", " hour", " min"}

func (p spanParts) appendPostgres(dst []byte, s Span) []byte {
	start, afterNegative := len(dst), false
	begin := func(negative bool) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && !negative {
			dst = append(dst, '+')
		}
		afterNegative = negative
	}
	for i, n := range [...]int{p.year, p.month, p.day} {
		if n != 0 {
			begin(n < 0)
			dst = appendCount(dst, n, spanUnitNames[i])
		}
	}
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	if begin(s.Micros < 0); s.Micros < 0 {
		dst = append(dst, '-')
	}
	return p.appendTime(dst, 2)
}

func (p spanParts) appendVerbose(dst []byte, s Span) []byte {
	if s == (Span{}) {
		return append(dst, "@ 0"...)
	}
	ago := s.Months < 0 || s.Months == 0 && (s.Days < 0 || s.Days == 0 && s.Micros < 0)
	if ago {
		p = p.negated()
	}
	dst = append(dst, '@')
	for i, n := range [...]int{p.year, p.month, p.day, p.hour, p.minute} {
		if n != 0 {
			dst = appendCount(append(dst, ' '), n, spanUnitNames[i])
		}
	}
	if p.second != 0 || p.micro != 0 {
		if dst = append(p.appendSeconds(append(dst, ' ')), " sec"...); abs(p.second) != 1 || p.micro != 0 {
			dst = append(dst, 's')
		}
	}
	if ago {
		dst = append(dst, " ago"...)
	}
	return dst
}

func (p spanParts) appendISO(dst []byte, s Span) []byte {
	if s == (Span{}) {
		return append(dst, "PT0S"...)
	}
	dst = append(dst, 'P')
	for i, n := range [...]int{p.year, p.month, p.day, p.hour, p.minute} {
		if n != 0 {
			dst = append(strconv.AppendInt(dst, int64(n), 10), "YMDHM"[i])
		}
		if i == 2 && s.Micros != 0 {
			dst = append(dst, 'T')
		}
	}
	if p.second != 0 || p.micro != 0 {
		dst = append(p.appendSeconds(dst), 'S')
	}
	return dst
}

func (p spanParts) appendStandard(dst []byte, s Span) []byte {
	negative := s.Months < 0 || s.Days < 0 || s.Micros < 0
	positive := s.Months > 0 || s.Days > 0 || s.Micros > 0
	if negative && positive || s.Months != 0 && (s.Days != 0 || s.Micros != 0) {
		dst = fmt.Appendf(appendBool(dst, s.Months < 0, '-', '+'), "%d-%d %+d ", abs(p.year), abs(p.month), p.day)
		return p.appendTime(appendBool(dst, s.Micros < 0, '-', '+'), 1)
	}
	if negative {
		dst = append(dst, '-')
	}
	switch {
	case s == Span{}:
		return append(dst, '0')
	case s.Months != 0:
		return fmt.Appendf(dst, "%d-%d", abs(p.year), abs(p.month))
	case s.Days != 0:
		dst = fmt.Appendf(dst, "%d ", abs(p.day))
	}
	return p.appendTime(dst, 1)
}
