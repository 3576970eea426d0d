package format

import (
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// timeScanner collects the fields that a text has at the places which a template names.
type timeScanner struct {
	text string
	at   int
	// spare counts the blanks and marks skipped since the last field, less those that the template had.
	spare int
	fixed bool // FX

	// values is 0 for a field that is not given. Keywords that mean the same share one entry.
	values           [timeFields]int
	gregorian, iso   bool
	twelveHours      bool
	yearWidth, scale int
	zoneSign         int
	zone             *time.Location
}

func badFormat(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InvalidDatetimeFormat, format, args...)
}

func (s *timeScanner) rest() string { return s.text[s.at:] }

func (s *timeScanner) skipCharacter() {
	c, _ := cutCharacter(s.rest())
	s.at += len(c)
}

func (s *timeScanner) skipBlanks() (count int) {
	for ; s.at < len(s.text) && isBlank(s.text[s.at]); s.at++ {
		count++
	}
	return count
}

func (s *timeScanner) accept(c byte) bool {
	found := s.at < len(s.text) && s.text[s.at] == c
	if found {
		s.at++
	}
	return found
}

func (s *timeScanner) scan(template timeTemplate) error {
	for i := 0; i < len(template) && s.at < len(s.text); i++ {
		item := &template[i]
		if !s.fixed && item.field != fixedFormat && (i == 0 || item.field > separator) {
			s.spare += s.skipBlanks()
		}
		switch {
		case item.field > separator:
			if err := s.readField(item); err != nil {
				return err
			}
			if !s.fixed {
				s.spare = s.skipBlanks()
			}
		case s.fixed, item.field == literal && s.spare <= 0:
			s.skipCharacter()
		case item.field == separator && s.at < len(s.text) && isSeparator(s.text[s.at]):
			s.at++
		default:
			s.spare--
		}
	}
	return nil
}

func (s *timeScanner) readField(item *timeItem) error {
	switch item.field {
	case year, groupedYear, month, monthName, romanMonth, weekOfYear, weekOfMonth, dayOfYear, dayOfMonth, weekday:
		s.gregorian = true
	case isoYear, isoWeek, isoDayOfYear, isoWeekday:
		s.iso = true
	case hour12, meridiem:
		s.twelveHours = true
	}
	if s.gregorian && s.iso {
		return badFormat("invalid combination of date conventions").
			WithHint("Do not mix Gregorian and ISO week date conventions in a formatting template.")
	}
	switch item.field {
	case fixedFormat:
		s.fixed = true
		return nil
	case meridiem, era, monthName, romanMonth, weekdayName:
		return s.readWord(item)
	case zoneName, zoneOffset, zoneHour, zoneMinute:
		return s.readZone(item)
	}
	err := s.readNumber(item)
	if item.ordinal {
		s.skipCharacter()
		s.skipCharacter()
	}
	return err
}

func (s *timeScanner) set(item *timeItem, field timeField, n int) error {
	if old := s.values[field]; old != 0 && old != n {
		return badFormat(`conflicting values for "%s" field in formatting string`, item.name).
			WithDetail("This value contradicts a previous setting for the same field type.")
	}
	s.values[field] = n
	return nil
}

func (s *timeScanner) readWord(item *timeItem) error {
	rest, found, length := s.rest(), 0, 0
	for i, word := range item.words() {
		if len(word) > length && len(word) <= len(rest) && strings.EqualFold(rest[:len(word)], word) {
			found, length = i, len(word)
		}
	}
	if length == 0 {
		word, _, _ := strings.Cut(rest, " ")
		return badFormat(`invalid value "%s" for "%s"`, word, item.name).
			WithDetail("The given value did not match any of the allowed values for this field.")
	}
	s.at += length
	switch item.field {
	case monthName, romanMonth:
		return s.set(item, month, found+1)
	case weekdayName:
		err := s.set(item, weekday, found)
		s.values[weekday]++
		return err
	default:
		return s.set(item, item.field, found)
	}
}

// integerLength is the length of the integer that s starts with, which may have a sign.
func integerLength(s string) int {
	sign := 0
	if s != "" && (s[0] == '+' || s[0] == '-') {
		sign = 1
	}
	end := sign
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	if end == sign {
		return 0
	}
	return end
}

// readInteger sets a field, and gives the count of characters that it took.
func (s *timeScanner) readInteger(item *timeItem, field timeField) (length int, err error) {
	start := s.at
	s.skipBlanks()
	text := s.rest()
	shown := text[:min(item.width, len(text))]
	if item.runsOn {
		text = shown
	}
	const hint = `If your source string is not fixed-width, try using the "FM" modifier.`
	switch length = integerLength(text); {
	case item.runsOn && len(text) < item.width:
		return 0, badFormat(`source string too short for "%s" formatting field`, item.name).WithHint(hint).
			WithDetail("Field requires %d characters, but only %d remain.", item.width, len(text))
	case length == 0:
		return 0, badFormat(`invalid value "%s" for "%s"`, strings.ToValidUTF8(shown, ""), item.name).WithDetail("Value must be an integer.")
	case item.runsOn && length < item.width:
		return 0, badFormat(`invalid value "%s" for "%s"`, strings.ToValidUTF8(shown, ""), item.name).WithHint(hint).
			WithDetail("Field requires %d characters, but only %d could be parsed.", item.width, length)
	}
	n, err := strconv.ParseInt(text[:length], 10, 32)
	if err != nil {
		return 0, types.Errorf(pgerrcode.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, item.name)
	}
	s.at += length
	return s.at - start, s.set(item, field, int(n))
}

var sharedFields = [timeFields]timeField{
	hour12: hour24, isoYear: year, isoWeek: weekOfYear, isoDayOfYear: dayOfYear, isoWeekday: weekday, fraction: microsecond,
}

func (s *timeScanner) readNumber(item *timeItem) error {
	if item.field == groupedYear {
		return s.readGroupedYear(item)
	}
	field := item.field
	if shared := sharedFields[field]; shared != literal {
		field = shared
	}
	length, err := s.readInteger(item, field)
	if err != nil {
		return err
	}
	switch value := &s.values[field]; item.field {
	case quarter:
		*value = 0
	case isoWeekday:
		if *value++; *value > 7 {
			*value = 1
		}
	case millisecond:
		*value *= pow10(max(3-length, 0))
	case fraction:
		s.scale = item.width
		fallthrough
	case microsecond:
		*value *= pow10(max(6-length, 0))
	case year, isoYear:
		if s.yearWidth = item.width; item.width < 4 && length < 4 {
			*value = nearestYear(*value)
		}
	}
	return nil
}

// nearestYear completes a year of up to three digits to the one nearest 2020.
func nearestYear(n int) int {
	switch {
	case n >= 70 && n < 100:
		return n + 1900
	case n < 520:
		return n + 2000
	default:
		return n + 1000
	}
}

func (s *timeScanner) readGroupedYear(item *timeItem) error {
	s.skipBlanks()
	high, low, _ := strings.Cut(s.rest(), ",")
	blanks := len(low) - len(strings.TrimLeft(low, " "))
	low = low[:blanks+integerLength(low[blanks:min(blanks+3, len(low))])]
	thousands, highErr := strconv.ParseInt(high, 10, 32)
	units, lowErr := strconv.Atoi(low[blanks:])
	if highErr != nil || lowErr != nil {
		return badFormat(`invalid input string for "Y,YYY"`)
	}
	s.at, s.yearWidth = s.at+len(high)+1+len(low), item.width
	return s.set(item, year, int(thousands)*1000+units)
}

func (s *timeScanner) readZone(item *timeItem) error {
	if item.field == zoneMinute {
		if s.zoneSign == 0 {
			s.zoneSign = 1
		}
		_, err := s.readInteger(item, zoneMinute)
		return err
	}
	if item.field == zoneName && s.at < len(s.text) && isLetter(s.text[s.at]) {
		return s.readAbbreviation(item)
	}
	// A minus sign may have been skipped as a separator.
	s.zoneSign = 1
	if s.accept('-') || !s.accept('+') && !s.accept(' ') && s.spare > 0 && s.text[s.at-1] == '-' {
		s.zoneSign = -1
	}
	_, err := s.readInteger(item, zoneHour)
	if err == nil && item.field != zoneHour && s.accept(':') {
		_, err = s.readInteger(item, zoneMinute)
	}
	return err
}

func (s *timeScanner) readAbbreviation(item *timeItem) error {
	const longest = 10
	rest := s.rest()
	for length := min(len(rest), longest); length > 0; length-- {
		if s.zone = types.AbbreviatedZone(strings.ToLower(rest[:length])); s.zone != nil {
			s.at, s.zoneSign = s.at+length, 0
			return nil
		}
	}
	return badFormat(`invalid value "%s" for "%s"`, rest, item.name).WithDetail("Time zone abbreviation is not recognized.")
}
