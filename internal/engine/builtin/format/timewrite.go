package format

import (
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// moment holds the fields of a timestamp, or those of an interval, which may be negative.
type moment struct {
	interval                    bool
	date                        types.Days
	year, month, day            int
	hour, minute, second, micro int
	zone                        string
	east                        int
}

func appendTimestamp(dst []byte, site *kernel.Site, template timeTemplate, at types.Micros) ([]byte, error) {
	if len(template) == 0 || !at.Finite() {
		return nil, nil
	}
	var m moment
	if site.Args[0].OID == types.TimestampTZ {
		m.zone, m.east = types.ZoneAt(site.Env.Zone, at)
	}
	date, clock := (at + types.Micros(m.east)*types.MicrosPerSecond).Split()
	m.date = date
	m.year, m.month, m.day = date.Date()
	m.hour, m.minute, m.second, m.micro = clock.Parts()
	return m.append(dst, template), nil
}

func appendInterval(dst []byte, _ *kernel.Site, template timeTemplate, s types.Span) ([]byte, error) {
	if len(template) == 0 || !s.Finite() {
		return nil, nil
	}
	for _, item := range template {
		if item.field >= era && item.field <= isoWeekday {
			return nil, types.Errorf(pgerrcode.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		}
	}
	m := moment{interval: true, year: int(s.Months / 12), month: int(s.Months % 12), day: int(s.Days)}
	m.date = types.Days(types.DayNumber(m.year, m.month, m.day))
	m.hour, m.minute, m.second, m.micro = types.Clock(s.Micros).Parts()
	return m.append(dst, template), nil
}

func (m *moment) append(dst []byte, template timeTemplate) []byte {
	for i := range template {
		switch item := &template[i]; item.field {
		case literal, separator:
			dst = append(dst, item.name...)
		case fixedFormat:
		case meridiem, era, monthName, weekdayName, romanMonth:
			dst = m.appendWord(dst, item)
		case zoneName, zoneOffset, zoneHour, zoneMinute:
			dst = m.appendZone(dst, item)
		default:
			start := len(dst)
			if dst = m.appendNumber(dst, item); item.ordinal && len(dst) > start {
				dst = appendCased(dst, ordinalSuffix(dst[start:]), item.ordinalLower)
			}
		}
	}
	return dst
}

func (m *moment) appendWord(dst []byte, item *timeItem) []byte {
	index := 0
	switch item.field {
	case meridiem:
		index = max(m.hour%24/12, 0)
	case era:
		if m.year <= 0 {
			index = 1
		}
	case weekdayName:
		index = m.date.ISOWeekday() % 7
	default:
		// The months of a negative interval count back from December.
		switch {
		case m.month > 0:
			index = m.month - 1
		case m.month < 0:
			index = m.month + 12
		case m.year > 0:
			index = 11
		case m.year == 0:
			return dst
		}
	}
	word := item.words()[index]
	if capitalised := item.name[1] >= 'a'; capitalised && !item.lower {
		dst = append(dst, word...)
	} else {
		dst = appendCased(dst, word, item.lower)
	}
	if item.fill || item.translated && item.field != romanMonth {
		return dst
	}
	return appendRepeated(dst, ' ', item.width-len(word))
}

func (m *moment) appendZone(dst []byte, item *timeItem) []byte {
	size, sign := m.east, byte('+')
	if size < 0 {
		size, sign = -size, '-'
	}
	switch {
	case item.field == zoneName:
		return appendCased(dst, m.zone, item.lower)
	case item.field == zoneMinute:
		return appendDigits(dst, size/60%60, 2)
	case item.field == zoneOffset && item.fill:
		dst = appendDigits(append(dst, sign), size/3600, 0)
	default:
		dst = appendDigits(append(dst, sign), size/3600, 2)
	}
	if item.field == zoneOffset && size%3600 != 0 {
		dst = appendDigits(append(dst, ':'), size/60%60, 2)
	}
	return dst
}

// appendDigits pads n with zeros to a width, of which a minus sign takes one place.
func appendDigits(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n, width = append(dst, '-'), -n, width-1
	}
	for ; width > 1 && n < pow10(width-1); width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

func (m *moment) appendNumber(dst []byte, item *timeItem) []byte {
	switch item.field {
	case millisecond, microsecond, fraction:
		return appendDigits(dst, m.micro/pow10(6-item.width), item.width)
	case groupedYear:
		n := m.shownYear(m.year)
		return appendDigits(append(appendDigits(dst, n/1000, 0), ','), n%1000, 3)
	case quarter:
		if m.month == 0 {
			return dst
		}
	}
	n, negative := m.number(item)
	switch width := item.width; {
	case item.fill || item.field == secondOfDay || width == 1:
		return appendDigits(dst, n, 0)
	case negative:
		return appendDigits(dst, n, width+1)
	default:
		return appendDigits(dst, n, width)
	}
}

// number gives a field's value, and whether it gets a place of its own for a sign.
func (m *moment) number(item *timeItem) (n int, negative bool) {
	switch item.field {
	case year, isoYear:
		if n = m.year; item.field == isoYear {
			n, _ = m.date.Time().ISOWeek()
		}
		if n = m.shownYear(n); item.width < 4 {
			n %= pow10(item.width)
		}
		return n, m.shownYear(m.year) < 0
	case century:
		if n = m.year / 100; !m.interval {
			if n = (m.shownYear(m.year) + 99) / 100; m.year <= 0 {
				n = -n
			}
		}
	case month:
		n = m.month
	case hour12:
		if m.hour%12 == 0 {
			return 12, m.hour < 0
		}
		n = m.hour % 12
	case hour24:
		n = m.hour
	case minute:
		n = m.minute
	case second:
		n = m.second
	case secondOfDay:
		n = m.hour*3600 + m.minute*60 + m.second
	default:
		return m.dayOrWeek(item.field), false
	}
	return n, n < 0
}

func (m *moment) dayOrWeek(field timeField) int {
	switch field {
	case dayOfMonth:
		return m.day
	case quarter:
		return (m.month-1)/3 + 1
	case weekOfMonth:
		return (m.day-1)/7 + 1
	case weekOfYear:
		return (m.dayOrWeek(dayOfYear)-1)/7 + 1
	case weekday:
		return m.date.ISOWeekday()%7 + 1
	case isoWeekday:
		return m.date.ISOWeekday()
	case isoWeek:
		_, week := m.date.Time().ISOWeek()
		return week
	case isoDayOfYear:
		return (m.dayOrWeek(isoWeek)-1)*7 + m.date.ISOWeekday()
	case julianDay:
		return int(m.date) + types.JulianEpoch
	}
	if m.interval {
		return (m.year*12+m.month)*30 + m.day
	}
	return m.date.Time().YearDay()
}

// shownYear counts the years before Christ upwards.
func (m *moment) shownYear(year int) int {
	if year <= 0 && !m.interval {
		return 1 - year
	}
	return year
}
