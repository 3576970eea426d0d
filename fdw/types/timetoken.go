package types

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
)

// What can be wrong with a date, a time or an interval. explainTimeError names the input.
var (
	errTimeSyntax = errors.New("syntax")
	errTimeField  = errors.New("field out of range")
	errZoneRange  = errors.New("offset out of range")
)

func explainTimeError(err error, oid OID, text string) error {
	switch {
	case errors.Is(err, errTimeSyntax):
		name := strings.TrimSuffix(oid.SQLName(), " without time zone")
		return Errorf(pgerrcode.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, name, text)
	case errors.Is(err, errTimeField) && oid == Interval:
		return Errorf(pgerrcode.IntervalFieldOverflow, `interval field value out of range: "%s"`, text)
	case errors.Is(err, errTimeField):
		return Errorf(pgerrcode.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, text)
	case errors.Is(err, errZoneRange):
		return Errorf(pgerrcode.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, text)
	case errors.Is(err, ErrDateRange), errors.Is(err, ErrTimestampRange):
		return Errorf(pgerrcode.DatetimeFieldOverflow, `%s: "%s"`, err, text)
	default:
		return err
	}
}

type tokenKind uint8

const (
	numberToken tokenKind = iota // 1999, 19990108, 4.5
	clockToken                   // 04:05:06.7
	joinedToken                  // 1999-01-08, jan/8/99, america/new_york, utc+3
	signedToken                  // -08:00, +1.5
	wordToken                    // january, pm, -infinity
)

type timeToken struct {
	kind tokenKind
	text string
}

const maxTimeTokens, maxTimeText = 25, 256

// tokenizeTime splits a date, a time or an interval, as the manual's appendix B describes.
func tokenizeTime(text string, tokens []timeToken) ([]timeToken, error) {
	size := 0
	for s := strings.ToLower(text); s != ""; {
		var token timeToken
		switch c := s[0]; {
		case isDigit(c):
			token = numericToken(s)
		case c == '.':
			token = timeToken{numberToken, s[:scan(s, 1, isDigit, "")]}
		case isLetter(c):
			token = letterToken(s)
		case c == '+' || c == '-':
			if rest := skipBlanks(s[1:]); len(rest) < len(s)-1 {
				s = s[:1] + rest
			}
			if token = (timeToken{wordToken, s[:scan(s, 1, isLetter, "")]}); len(s) > 1 && isDigit(s[1]) {
				token = timeToken{signedToken, s[:scan(s, 1, isDigit, ":.-")]}
			} else if len(token.text) == 1 {
				return nil, errTimeSyntax
			}
		case isBlank(c) || c > ' ' && c <= '~':
			s = s[1:]
			continue
		default:
			return nil, errTimeSyntax
		}
		if size += len(token.text); len(tokens) == maxTimeTokens || size > maxTimeText {
			return nil, errTimeSyntax
		}
		tokens, s = append(tokens, token), s[len(token.text):]
	}
	return tokens, nil
}

// scan gives the end of the run, from a position, of bytes that are in a class or among others.
func scan(s string, from int, class func(byte) bool, others string) int {
	for from < len(s) && (class(s[from]) || strings.IndexByte(others, s[from]) >= 0) {
		from++
	}
	return from
}

func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }

func numericToken(s string) timeToken {
	end := scan(s, 0, isDigit, "")
	if end == len(s) || strings.IndexByte(":-/.", s[end]) < 0 {
		return timeToken{numberToken, s[:end]}
	}
	separator := s[end : end+1]
	if separator == ":" {
		return timeToken{clockToken, s[:scan(s, end, isDigit, ":.")]}
	}
	second := scan(s, end+1, isDigit, "")
	switch {
	case second == end+1:
		return timeToken{joinedToken, s[:scan(s, end, isAlphanumeric, separator)]}
	case strings.HasPrefix(s[second:], separator):
		return timeToken{joinedToken, s[:scan(s, second, isDigit, separator)]}
	case separator == ".":
		return timeToken{numberToken, s[:second]}
	default:
		return timeToken{joinedToken, s[:second]}
	}
}

func letterToken(s string) timeToken {
	end := scan(s, 0, isLetter, "")
	if end < len(s) {
		_, keyword := dateWords[s[:end]]
		if c := s[end]; c == '-' || c == '/' || c == '.' || !keyword && (c == '+' || isDigit(c)) {
			return timeToken{joinedToken, s[:scan(s, end, isAlphanumeric, "+-/_.:")]}
		}
	}
	return timeToken{wordToken, s[:end]}
}

type wordKind uint8

const (
	unknownWord wordKind = iota
	monthWord
	weekdayWord
	meridiemWord // the value is the hour at which that half of the day starts
	eraWord      // the value is 1 for BC
	dayWord      // the value is days after today
	specialWord
	labelWord // says what the next token is
	noiseWord
	daylightWord // moves the zone before it an hour east
)

type dateWord struct {
	kind  wordKind
	value int
}

var dateWords = func() map[string]dateWord {
	words := map[string]dateWord{
		"am": {meridiemWord, 0}, "pm": {meridiemWord, 12}, "ad": {eraWord, 0}, "bc": {eraWord, 1},
		"yesterday": {dayWord, -1}, "today": {dayWord, 0}, "tomorrow": {dayWord, 1}, "sept": {monthWord, 9},
		"dst": {daylightWord, 3600},
	}
	for kind, list := range map[wordKind]string{
		weekdayWord: "sun sunday mon monday tue tues tuesday wed weds wednesday thu thur thurs thursday fri friday sat saturday",
		specialWord: "now epoch infinity +infinity -infinity allballs",
		labelWord:   "t j jd julian y m d h mm s dow doy isodow isoyear",
		noiseWord:   "at on",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = dateWord{kind: kind}
		}
	}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		words[name], words[name[:3]] = dateWord{monthWord, int(month)}, dateWord{monthWord, int(month)}
	}
	return words
}()

// cutField reads a leading integer of some bits, which is 0 if s starts with none.
func cutField(s string, bits int) (n int, rest string, err error) {
	_, unsigned := cutSign(s)
	digits, rest := cutDigits(unsigned)
	if digits == "" {
		return 0, s, nil
	}
	wide, err := strconv.ParseInt(s[:len(s)-len(rest)], 10, bits)
	if err != nil {
		return 0, "", errTimeField
	}
	return int(wide), rest, nil
}

// parseFraction reads a point and the digits after it. An empty text is 0.
func parseFraction(s string) (float64, error) {
	if s == "" || s == "." {
		return 0, nil
	}
	if s[0] != '.' || scan(s, 1, isDigit, "") != len(s) {
		return 0, errTimeSyntax
	}
	return strconv.ParseFloat(s, 64)
}

// clockFields is a time as it was written.
type clockFields struct{ hour, minute, second, micro int }

func (c *clockFields) setFraction(s string) error {
	if s == "" {
		return nil
	}
	fraction, err := parseFraction(s)
	c.micro = int(math.RoundToEven(fraction * MicrosPerSecond))
	return err
}

func (c clockFields) clock() Clock {
	return Clock(c.hour*MicrosPerHour + c.minute*MicrosPerMinute + c.second*MicrosPerSecond + c.micro)
}

// parseClock reads h:m, h:m:s.f or m:s.f. With minutesFirst, two numbers are m:s.
func parseClock(s string, minutesFirst bool) (c clockFields, err error) {
	if c.hour, s, err = cutField(s, 64); err != nil {
		return c, err
	}
	if !strings.HasPrefix(s, ":") {
		return c, errTimeSyntax
	}
	if c.minute, s, err = cutField(s[1:], 32); err != nil {
		return c, err
	}
	if strings.HasPrefix(s, ":") {
		if c.second, s, err = cutField(s[1:], 32); err != nil {
			return c, err
		}
	} else if s != "" || minutesFirst {
		c = clockFields{minute: c.hour, second: c.minute}
	}
	if err = c.setFraction(s); err == nil && (uint(c.minute) > 59 || uint(c.second) > 60) {
		err = errTimeField
	}
	return c, err
}

// ParseOffset reads an offset from UTC, such as -8, +0530 or +05:30:15, as seconds east.
func ParseOffset(text string) (int, error) {
	negative, s := cutSign(text)
	var parts [3]int
	count := 0
	for ; count == 0 || count < len(parts) && strings.HasPrefix(s, ":"); count++ {
		var err error
		if parts[count], s, err = cutField(s[min(count, 1):], 32); err != nil {
			return 0, errZoneRange
		}
	}
	if count == 1 && s == "" && len(text) > len("+hh") {
		parts[0], parts[1] = parts[0]/100, parts[0]%100
	}
	east := parts[0]*3600 + parts[1]*60 + parts[2]
	switch {
	case uint(east) > MaxZoneOffset || uint(parts[1]) > 59 || uint(parts[2]) > 59:
		return 0, errZoneRange
	case s != "":
		return 0, errTimeSyntax
	case negative:
		return -east, nil
	default:
		return east, nil
	}
}
