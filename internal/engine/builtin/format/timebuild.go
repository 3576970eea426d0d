package format

import (
	"cmp"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func toDate(_ *kernel.Site, template timeTemplate, text string) (types.Days, error) {
	s := timeScanner{text: text}
	day, _, err := s.read(template)
	if err != nil {
		return 0, err
	}
	return types.CheckDays(day)
}

func toTimestamp(site *kernel.Site, template timeTemplate, text string) (types.Micros, error) {
	s := timeScanner{text: text}
	day, clock, err := s.read(template)
	if err != nil {
		return 0, err
	}
	zone := cmp.Or(s.zone, site.Env.Zone)
	if s.zoneSign != 0 {
		east := s.zoneSign * (s.values[zoneHour]*types.MicrosPerHour + s.values[zoneMinute]*types.MicrosPerMinute)
		zone, clock = nil, clock-types.Clock(east)
	}
	m, err := types.MakeTimestamp(day, clock, zone)
	if err != nil || s.scale == 0 {
		return m, err
	}
	return m.Round(int32(s.scale)), nil
}

// read scans the text, and puts its fields together.
func (s *timeScanner) read(template timeTemplate) (day int64, clock types.Clock, err error) {
	if err := s.scan(template); err != nil {
		return 0, 0, err
	}
	hour, err := s.hour()
	if err != nil {
		return 0, 0, err
	}
	if day, err = s.day(); err != nil {
		return 0, 0, err
	}
	v := &s.values
	minutes, seconds := cmp.Or(v[minute], v[secondOfDay]/60%60), cmp.Or(v[second], v[secondOfDay]%60)
	micros := v[millisecond]*1000 + v[microsecond]
	switch {
	case uint(hour) > 23 || uint(minutes) > 59 || uint(seconds) > 59 || uint(micros) >= types.MicrosPerSecond:
		return 0, 0, s.fieldOverflow()
	case s.zoneSign != 0 && (uint(v[zoneHour]) > types.MaxZoneOffset/3600 || uint(v[zoneMinute]) > 59):
		return 0, 0, types.Errorf(pgerrcode.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, s.text)
	}
	return day, types.Clock(((hour*60+minutes)*60+seconds)*types.MicrosPerSecond + micros), nil
}

func (s *timeScanner) fieldOverflow() error {
	return types.Errorf(pgerrcode.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, s.text)
}

func (s *timeScanner) hour() (int, error) {
	hour := cmp.Or(s.values[hour24], s.values[secondOfDay]/3600)
	switch {
	case !s.twelveHours:
		return hour, nil
	case hour < 1 || hour > 12:
		return 0, badFormat(`hour "%d" is invalid for the 12-hour clock`, hour).WithHint("Use the 24-hour clock, or give an hour between 1 and 12.")
	}
	return hour%12 + 12*s.values[meridiem], nil
}

// year is 0 for 1 BC, and if the text gives none.
func (s *timeScanner) year() int {
	n, hundreds := s.values[year], s.values[century]
	if hundreds == 0 || n != 0 && s.yearWidth > 2 {
		if s.values[era] == 1 {
			n = -n
		}
		if n < 0 {
			n++
		}
		return n
	}
	if s.values[era] == 1 {
		hundreds = -hundreds
	}
	switch {
	case n == 0 && hundreds < 0:
		return hundreds*100 + 1
	case n == 0:
		return hundreds*100 - 99
	case hundreds < 0:
		return (hundreds+1)*100 - cmp.Or(n%100, 100) + 1
	default:
		return (hundreds-1)*100 + cmp.Or(n%100, 100)
	}
}

// isoYearStart is the number of the Monday in the week of January 4.
func isoYearStart(year int) int64 {
	fourth := types.DayNumber(year, 1, 4)
	return fourth - int64(types.Days(fourth%7).ISOWeekday()-1)
}

func (s *timeScanner) day() (int64, error) {
	v := &s.values
	y, m, d, ordinal := s.year(), 1, 1, v[dayOfYear]
	hasYear := v[year] != 0 || v[century] != 0 || v[julianDay] != 0
	moveTo := func(day int64) { y, m, d = types.Days(day).Date() }
	if v[julianDay] != 0 {
		moveTo(int64(v[julianDay] - types.JulianEpoch))
	}
	if week := v[weekOfYear]; week != 0 && s.iso {
		offset := cmp.Or(v[weekday], 2) - 2
		if offset < 0 {
			offset = 6
		}
		moveTo(isoYearStart(y) + int64((week-1)*7+offset))
	} else if week != 0 {
		ordinal = (week-1)*7 + 1
	}
	if m, d = cmp.Or(v[month], m), cmp.Or(v[dayOfMonth], d); v[weekOfMonth] != 0 {
		d = (v[weekOfMonth]-1)*7 + 1
	}
	switch {
	case ordinal == 0 || m > 1 && d > 1:
	case y == 0 && v[era] == 0:
		return 0, badFormat("cannot calculate day of year without year information")
	case s.iso:
		moveTo(isoYearStart(y) + int64(ordinal-1))
	default:
		inMonth := 1
		for ; inMonth <= 12 && ordinal > types.DaysInMonth(y, inMonth); inMonth++ {
			ordinal -= types.DaysInMonth(y, inMonth)
		}
		if m <= 1 {
			m = inMonth
		}
		if d <= 1 {
			d = ordinal
		}
	}
	if m < 1 || m > 12 || d < 1 || d > 31 || hasYear && d > 28 && d > types.DaysInMonth(y, m) {
		return 0, s.fieldOverflow()
	}
	return types.DayNumber(y, m, d), nil
}
