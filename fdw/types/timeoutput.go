package types

import (
	"strings"
	"time"
)

// dateStyle is the setting DateStyle.
type dateStyle struct {
	layout byte // the initial of ISO, SQL, Postgres or German
	order  byte // the initial of MDY, DMY or YMD
}

func dateStyleOf(env *Env) dateStyle {
	return dateStyle{layout: env.DateStyle[0], order: env.DateStyle[len(env.DateStyle)-3]}
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

func appendYear(dst []byte, year int) []byte {
	if year <= 0 {
		year = 1 - year
	}
	if year > 9999 {
		return appendPadded(dst, uint64(year), 4)
	}
	return appendTwoDigits(appendTwoDigits(dst, year/100), year%100)
}

func appendEra(dst []byte, year int) []byte {
	if year <= 0 {
		return append(dst, " BC"...)
	}
	return dst
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendFraction prints the microseconds of a second, without trailing zeros.
func appendFraction(dst []byte, micro int) []byte {
	if micro == 0 {
		return dst
	}
	dst = appendTwoDigits(appendTwoDigits(appendTwoDigits(append(dst, '.'), micro/10000), micro/100%100), micro%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendClock(dst []byte, c Clock) []byte {
	hour, minute, second, micro := c.Parts()
	dst = appendTwoDigits(append(appendTwoDigits(dst, hour), ':'), minute)
	return appendFraction(appendTwoDigits(append(dst, ':'), second), micro)
}

func appendOffset(dst []byte, east int) []byte {
	dst, east = appendBool(dst, east < 0, '-', '+'), max(east, -east)
	dst = appendPadded(dst, uint64(east/3600), 2)
	if east%3600 != 0 {
		dst = appendTwoDigits(append(dst, ':'), east/60%60)
	}
	if east%60 != 0 {
		dst = appendTwoDigits(append(dst, ':'), east%60)
	}
	return dst
}

func (s dateStyle) appendDate(dst []byte, d Days) []byte {
	if !d.Finite() {
		return appendInfinity(dst, d < 0)
	}
	year, month, day := d.Date()
	return appendEra(s.appendNumbers(dst, year, month, day), year)
}

func (s dateStyle) appendNumbers(dst []byte, year, month, day int) []byte {
	if s.layout == 'I' {
		dst = appendTwoDigits(append(appendYear(dst, year), '-'), month)
		return appendTwoDigits(append(dst, '-'), day)
	}
	first, second := month, day
	if s.order == 'D' || s.layout == 'G' {
		first, second = day, month
	}
	separator := "/-."[strings.IndexByte("SPG", s.layout)]
	dst = appendTwoDigits(append(appendTwoDigits(dst, first), separator), second)
	return appendYear(append(dst, separator), year)
}

func (s dateStyle) appendTimestamp(dst []byte, m Micros, zone *time.Location) []byte {
	if !m.Finite() {
		return appendInfinity(dst, m < 0)
	}
	abbreviation, east := "", 0
	if zone != nil {
		abbreviation, east = ZoneAt(zone, m)
	}
	date, clock := (m + Micros(east)*MicrosPerSecond).Split()
	year, month, day := date.Date()
	switch {
	case s.layout != 'P':
		dst = appendClock(append(s.appendNumbers(dst, year, month, day), ' '), clock)
	case s.order == 'D':
		dst = appendYear(append(appendClock(date.Time().AppendFormat(dst, "Mon 02 Jan "), clock), ' '), year)
	default:
		dst = appendYear(append(appendClock(date.Time().AppendFormat(dst, "Mon Jan 02 "), clock), ' '), year)
	}
	if zone != nil && s.layout == 'I' {
		dst = appendOffset(dst, east)
	} else if zone != nil {
		dst = append(append(dst, ' '), abbreviation...)
	}
	return appendEra(dst, year)
}
