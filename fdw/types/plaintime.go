package types

import (
	"math"
	"time"
)

// The functions here read the usual spelling of a value quickly. They refuse every other, valid or not.

func plainDateTime(env *Env, oid OID, text string) (Value, bool) {
	if oid == Date {
		day, ok := PlainDate(text)
		return Days(day), ok
	}
	micros, zoned, ok := PlainTimestamp(text)
	return Micros(micros), ok && (oid == Timestamp && !zoned || oid == TimestampTZ && (zoned || env.Zone == time.UTC))
}

// plainDigits reads two digits, and is negative for anything else.
func plainDigits[S string | []byte](text S) int {
	if text[0]-'0' > 9 || text[1]-'0' > 9 {
		return math.MinInt16
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

// PlainDate reads 2006-01-02 as Days.
func PlainDate[S string | []byte](text S) (int32, bool) {
	if len(text) != len("2006-01-02") || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year, month, day := plainDigits(text)*100+plainDigits(text[2:]), plainDigits(text[5:]), plainDigits(text[8:])
	if year < 1 || month < 1 || month > 12 || day < 1 || day > DaysInMonth(year, month) {
		return 0, false
	}
	return int32(DayNumber(year, month, day)), true
}

// PlainTimestamp reads 2006-01-02 15:04:05, with a T, up to six decimals, and Z, +01 or +01:30.
func PlainTimestamp[S string | []byte](text S) (micros int64, zoned, ok bool) {
	if len(text) < len("2006-01-02 15:04:05") || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return 0, false, false
	}
	day, ok := PlainDate(text[:10])
	hour, minute, second := plainDigits(text[11:]), plainDigits(text[14:]), plainDigits(text[17:])
	ok = ok && uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60
	micros = int64(day)*MicrosPerDay + int64((hour*60+minute)*60+second)*MicrosPerSecond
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
	if hour, minute = plainDigits(text[1:]), 0; len(text) == 6 {
		minute = plainDigits(text[4:])
	}
	east := int64(hour*60+minute) * MicrosPerMinute
	if text[0] == '-' {
		east = -east
	}
	return micros - east, true, ok && uint(hour) < 16 && uint(minute) < 60
}
