package format

import (
	"strings"
	"time"
)

// timeField is what an item of a date and time template stands for.
type timeField uint8

const (
	literal   timeField = iota // a character that is skipped in input, whatever is there
	separator                  // a blank or a mark, which input may lack
	fixedFormat

	// The fields that are written as words or offsets.
	meridiem
	romanMonth
	era
	monthName
	weekdayName
	zoneName
	zoneOffset
	zoneHour

	// The fields that are written as digits.
	zoneMinute
	weekday
	isoWeekday
	century
	year
	groupedYear
	isoYear
	quarter
	month
	weekOfYear
	isoWeek
	weekOfMonth
	dayOfYear
	isoDayOfYear
	dayOfMonth
	julianDay
	hour12
	hour24
	minute
	second
	secondOfDay
	millisecond
	microsecond
	fraction

	timeFields
)

type timeKeyword struct {
	name  string
	field timeField
	// width is a number's count of digits, or the length to which a name is padded or cut.
	width int
}

// timeKeywords has each keyword before those that it starts with.
var timeKeywords = []timeKeyword{
	{"A.D.", era, 4}, {"B.C.", era, 4}, {"AD", era, 2}, {"BC", era, 2},
	{"A.M.", meridiem, 4}, {"P.M.", meridiem, 4}, {"AM", meridiem, 2}, {"PM", meridiem, 2},
	{"CC", century, 2}, {"Q", quarter, 1}, {"J", julianDay, 1}, {"RM", romanMonth, 4}, {"FX", fixedFormat, 0},
	{"DAY", weekdayName, 9}, {"Day", weekdayName, 9}, {"DY", weekdayName, 3}, {"Dy", weekdayName, 3},
	{"DDD", dayOfYear, 3}, {"DD", dayOfMonth, 2}, {"D", weekday, 1},
	{"FF1", fraction, 1}, {"FF2", fraction, 2}, {"FF3", fraction, 3}, {"FF4", fraction, 4}, {"FF5", fraction, 5}, {"FF6", fraction, 6},
	{"HH24", hour24, 2}, {"HH12", hour12, 2}, {"HH", hour12, 2},
	{"IDDD", isoDayOfYear, 3}, {"ID", isoWeekday, 1}, {"IW", isoWeek, 2},
	{"IYYY", isoYear, 4}, {"IYY", isoYear, 3}, {"IY", isoYear, 2}, {"I", isoYear, 1},
	{"MONTH", monthName, 9}, {"Month", monthName, 9}, {"MON", monthName, 3}, {"Mon", monthName, 3},
	{"MM", month, 2}, {"MI", minute, 2}, {"MS", millisecond, 3}, {"US", microsecond, 6},
	{"SSSSS", secondOfDay, 5}, {"SSSS", secondOfDay, 4}, {"SS", second, 2},
	{"OF", zoneOffset, 2}, {"TZH", zoneHour, 2}, {"TZM", zoneMinute, 2}, {"TZ", zoneName, 2},
	{"WW", weekOfYear, 2}, {"W", weekOfMonth, 1},
	{"Y,YYY", groupedYear, 4}, {"YYYY", year, 4}, {"YYY", year, 3}, {"YY", year, 2}, {"Y", year, 1},
}

// timeItem is a keyword with its modifiers, or one character, which is then its name.
type timeItem struct {
	timeKeyword
	lower                 bool
	fill, translated      bool // FM and TM
	ordinal, ordinalLower bool // TH and th
	// runsOn is set if digits may follow at once, so that input must have the field's exact width.
	runsOn bool
}

type timeTemplate []timeItem

func compileTime(s string) (template timeTemplate, _ error) {
	for s != "" {
		var item timeItem
		if s, _, item.fill = cutWord(s, "FM"); !item.fill {
			s, _, item.translated = cutWord(s, "TM")
		}
		if rest, found := item.cutKeyword(s); found {
			template, s = append(template, item), rest
		} else if s != "" {
			template, s = appendLiteralItems(template, s)
		}
	}
	for i := 1; i < len(template); i++ {
		item, next := &template[i-1], template[i]
		item.runsOn = !item.fill && !item.ordinal && (next.field >= zoneMinute || isDigit(next.name[0]))
	}
	return template, nil
}

func (item *timeItem) cutKeyword(s string) (rest string, found bool) {
	for _, keyword := range timeKeywords {
		if s, item.lower, found = cutWord(s, keyword.name); found {
			item.timeKeyword = keyword
			if s, item.ordinalLower, item.ordinal = cutWord(s, "TH"); !item.ordinal {
				s = strings.TrimPrefix(s, "SP")
			}
			break
		}
	}
	return s, found
}

func appendLiteralItems(template timeTemplate, s string) (_ timeTemplate, rest string) {
	characters, quoted, rest := cutLiteral(s)
	for _, c := range characters {
		item := timeItem{timeKeyword: timeKeyword{name: c}}
		if !quoted && isSeparator(c[0]) {
			item.field = separator
		}
		template = append(template, item)
	}
	return template, rest
}

func isBlank(c byte) bool  { return c == ' ' || c >= '\t' && c <= '\r' }
func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isSeparator(c byte) bool {
	return isBlank(c) || c > ' ' && c <= '~' && !isLetter(c) && !isDigit(c)
}

// words lists how the item spells each value of a field that is written as a word.
func (item *timeItem) words() []string { return timeWords[item.field][item.width] }

var timeWords = func() (words [timeFields][10][]string) {
	words[meridiem][2], words[meridiem][4] = []string{"AM", "PM"}, []string{"A.M.", "P.M."}
	words[era][2], words[era][4] = []string{"AD", "BC"}, []string{"A.D.", "B.C."}
	add := func(field timeField, name string) {
		words[field][3], words[field][9] = append(words[field][3], name[:3]), append(words[field][9], name)
	}
	for m := time.January; m <= time.December; m++ {
		add(monthName, m.String())
		words[romanMonth][4] = append(words[romanMonth][4], roman(int(m)))
	}
	for d := time.Sunday; d <= time.Saturday; d++ {
		add(weekdayName, d.String())
	}
	return words
}()
