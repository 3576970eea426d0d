package types

import (
	"cmp"
	"strings"
	"time"
)

// partSet is a set of the parts of a date and time. Each may be given once.
type partSet uint16

const (
	yearPart partSet = 1 << iota
	monthPart
	dayPart
	clockPart
	zonePart
	weekdayPart
	meridiemPart
	eraPart
	daylightPart

	dateParts = yearPart | monthPart | dayPart
)

// timeReader collects the parts of a date, a time or a timestamp from its tokens.
type timeReader struct {
	env      *Env
	timeOnly bool // bare numbers are times, not dates
	seen     partSet

	year, month, day, dayOfYear int
	clockFields
	east     int
	zone     *time.Location // overrides east
	daylight int            // seconds that DST adds to either

	namedMonth, shortYear, julian, beforeChrist bool
	abbreviated                                 bool // the zone was an abbreviation
	meridiem                                    int
	special                                     string // epoch or an infinity
	label                                       string // the label that awaits its token
}

func parseDateTime(env *Env, oid OID, text string) (Value, error) {
	if v, ok := plainDateTime(env, oid, text); ok {
		return v, nil
	}
	r := timeReader{env: env, timeOnly: oid == Time || oid == TimeTZ}
	err := r.read(text)
	var v Value
	if err == nil && r.timeOnly {
		v, err = r.timeOfDay(oid)
	} else if err == nil {
		v, err = r.dated(oid)
	}
	if err != nil {
		return nil, explainTimeError(err, oid, text)
	}
	return v, nil
}

func (r *timeReader) read(text string) error {
	var buffer [8]timeToken
	tokens, err := tokenizeTime(text, buffer[:0])
	if err != nil {
		return err
	}
	for i, token := range tokens {
		// A time may start with a date, when a time or a zone's name shows it to be one.
		mayBeDate := !r.timeOnly ||
			i == 0 && len(tokens) > 1 && (tokens[len(tokens)-1].kind == joinedToken || tokens[1].kind == clockToken && token.kind == joinedToken)
		switch token.kind {
		case numberToken:
			err = r.readNumber(token.text, mayBeDate)
		case clockToken:
			err = r.readClock(token.text)
		case joinedToken:
			err = r.readJoined(token.text, mayBeDate)
		case signedToken:
			err = r.readOffset(token.text)
		case wordToken:
			err = r.readWord(token.text)
		}
		if err != nil {
			return err
		}
	}
	if r.label != "" {
		return errTimeSyntax
	}
	return r.settle()
}

func (r *timeReader) has(parts partSet) bool { return r.seen&parts == parts }

func (r *timeReader) mark(parts partSet) error {
	if r.seen&parts != 0 {
		return errTimeSyntax
	}
	r.seen |= parts
	return nil
}

func (r *timeReader) takeLabel() (label string) {
	label, r.label = r.label, ""
	return label
}

func (r *timeReader) readClock(s string) (err error) {
	if label := r.takeLabel(); label != "" && label != "t" {
		return errTimeSyntax
	}
	if r.clockFields, err = parseClock(s, false); err != nil {
		return err
	}
	if r.hour > 24 || r.clock() > MicrosPerDay {
		return errTimeField
	}
	return r.mark(clockPart)
}

func (r *timeReader) readOffset(s string) (err error) {
	if r.east, err = ParseOffset(s); err != nil {
		return err
	}
	return r.mark(zonePart)
}

func (r *timeReader) readJoined(s string, mayBeDate bool) (err error) {
	switch {
	case mayBeDate && r.label == "" && !r.has(monthPart|dayPart):
		return r.readDate(s)
	case isDigit(s[0]) || r.label != "":
		// A number with an offset joined to it: 040506-08.
		minus := strings.IndexByte(s, '-')
		if minus < 0 || r.has(clockPart) {
			return errTimeSyntax
		}
		if err := r.readOffset(s[minus:]); err != nil {
			return err
		}
		if r.label != "" {
			return r.readNumber(s[:minus], false)
		}
		return r.readPacked(s[:minus], !r.timeOnly)
	}
	if r.zone, err = LoadZone(s); err != nil {
		return err
	}
	return r.mark(zonePart)
}

// readDate reads a whole date with separators. A month's name is read before the numbers.
func (r *timeReader) readDate(s string) error {
	var buffer [3]string
	numbers, namedBefore := buffer[:0], r.namedMonth
	r.namedMonth = false
	for s != "" {
		start := scan(s, 0, func(c byte) bool { return !isAlphanumeric(c) }, "")
		end := max(scan(s, start, isDigit, ""), scan(s, start, isLetter, ""))
		if start == end {
			return errTimeSyntax
		}
		if part := s[start:end]; isDigit(part[0]) {
			numbers = append(numbers, part)
		} else if word := dateWords[part]; word.kind != monthWord || r.mark(monthPart) != nil {
			return errTimeSyntax
		} else {
			r.month, r.namedMonth = word.value, true
		}
		s = s[min(end+1, len(s)):]
	}
	for _, number := range numbers {
		if err := r.readDatePart(number); err != nil {
			return err
		}
	}
	if r.namedMonth = namedBefore; r.seen&^zonePart != dateParts {
		return errTimeSyntax
	}
	return nil
}

func (r *timeReader) readNumber(s string, mayBeDate bool) error {
	point := strings.IndexByte(s, '.')
	switch label := r.takeLabel(); {
	case label == "j" || label == "jd" || label == "julian":
		return r.readJulian(s)
	case label != "" && label != "t":
		return errTimeSyntax
	case label == "" && point >= 0 && mayBeDate && r.seen&dateParts == 0:
		return r.readDate(s)
	case label == "t" || r.timeOnly || point > 2:
		return r.readPacked(s, false)
	case len(s) >= 6 && (r.seen&dateParts == 0 || !r.has(clockPart)):
		return r.readPacked(s, true)
	default:
		return r.readDatePart(s)
	}
}

func (r *timeReader) readJulian(s string) error {
	number, rest, err := cutField(s, 32)
	if err != nil {
		return err
	}
	fraction, err := parseFraction(rest)
	if err != nil {
		return err
	}
	r.year, r.month, r.day = Days(number - JulianEpoch).Date()
	if r.julian = true; rest == "" {
		return r.mark(dateParts)
	}
	r.hour, r.minute, r.second, r.micro = Clock(fraction * MicrosPerDay).Parts()
	return r.mark(dateParts | clockPart)
}

// readPacked reads a date or a time without separators: 19990108, 040506.7 or 0405.
func (r *timeReader) readPacked(s string, mayBeDate bool) error {
	digits, fraction := cutDigits(s)
	if err := r.setFraction(fraction); err != nil {
		return err
	}
	pair := func(i int) int { return int(digits[i]-'0')*10 + int(digits[i+1]-'0') }
	switch n := len(digits); {
	case mayBeDate && fraction == "" && n >= 6 && !r.has(dateParts):
		var err error
		r.year, _, err = cutField(digits[:n-4], 32)
		r.month, r.day, r.shortYear = pair(n-4), pair(n-2), n == 6
		return cmp.Or(r.mark(dateParts), err)
	case n == 6:
		r.second = pair(4)
		fallthrough
	case n == 4:
		r.hour, r.minute = pair(0), pair(2)
		return r.mark(clockPart)
	default:
		return errTimeSyntax
	}
}

// readDatePart decides what one number is from the parts before it, its length and DateStyle.
func (r *timeReader) readDatePart(s string) error {
	n, rest, err := cutField(s, 32)
	if err != nil {
		return err
	}
	if rest == s || r.setFraction(rest) != nil {
		return errTimeSyntax
	}
	order := dateStyleOf(r.env).order
	looksLikeYear := len(s) > 2 || order == 'Y'
	var part partSet
	switch known := r.seen & dateParts; {
	case known == dateParts:
		return r.readPacked(s, false)
	case known == yearPart && len(s) == 3 && n >= 1 && n <= 366:
		r.dayOfYear, r.month, r.day = n, 1, 1
		return r.mark(monthPart | dayPart)
	case known == yearPart|monthPart && r.namedMonth && r.shortYear && len(s) > 2:
		// In 08-Jan-1999 under YMD, what was taken for the year is the day.
		r.year, r.day, r.shortYear = n, r.year, false
		return r.mark(dayPart)
	case known == monthPart|dayPart, looksLikeYear && (known == 0 || known == monthPart && r.namedMonth):
		part, r.year, r.shortYear = yearPart, n, len(s) <= 2
	case known&monthPart != 0, known == 0 && order == 'D':
		part, r.day = dayPart, n
	case known == yearPart|dayPart:
		return errTimeSyntax
	default:
		part, r.month = monthPart, n
	}
	return r.mark(part)
}

func (r *timeReader) readWord(s string) error {
	word := dateWords[s]
	if r.timeOnly && (word.kind == monthWord || word.kind == weekdayWord || word.kind == dayWord) {
		return errTimeSyntax
	}
	switch word.kind {
	case monthWord:
		part := monthPart
		if r.seen&(monthPart|dayPart) == monthPart && !r.namedMonth && r.month >= 1 && r.month <= 31 {
			part, r.day = dayPart, r.month
		}
		r.month, r.namedMonth = word.value, true
		return r.mark(part)
	case weekdayWord:
		return r.mark(weekdayPart)
	case meridiemWord:
		r.meridiem = word.value
		return r.mark(meridiemPart)
	case eraWord:
		r.beforeChrist = word.value == 1
		return r.mark(eraPart)
	case dayWord:
		r.year, r.month, r.day = (r.env.Today() + Days(word.value)).Date()
		return r.mark(dateParts)
	case specialWord:
		return r.readSpecial(s)
	case labelWord:
		if r.label != "" || s == "t" && !r.timeOnly && !r.has(dateParts) {
			return errTimeSyntax
		}
		r.label = s
		return nil
	case daylightWord:
		if r.daylight = word.value; !r.has(zonePart) || r.zone != nil && !r.abbreviated {
			return errTimeSyntax
		}
		return r.mark(daylightPart)
	case noiseWord:
		return nil
	}
	r.abbreviated = AbbreviatedZone(s) != nil
	var err error
	if r.zone, err = ResolveZone(s); err != nil {
		return errTimeSyntax
	}
	return r.mark(zonePart)
}

func (r *timeReader) readSpecial(s string) error {
	switch {
	case s == "allballs":
		return r.mark(clockPart | zonePart)
	case s == "now":
		_, r.east = ZoneAt(r.env.Zone, r.env.TransactionStart)
		today, clock := r.env.TransactionStart.In(r.env.Zone).Split()
		r.year, r.month, r.day = today.Date()
		if r.hour, r.minute, r.second, r.micro = clock.Parts(); r.timeOnly {
			return r.mark(clockPart)
		}
		return r.mark(dateParts | clockPart | zonePart)
	case r.timeOnly:
		return errTimeSyntax
	default:
		r.special = s
		return r.mark(dateParts | clockPart | zonePart)
	}
}

// settle applies the era, the century and AM or PM, and checks the ranges.
func (r *timeReader) settle() error {
	if r.special != "" {
		return nil
	}
	switch {
	case !r.has(yearPart) || r.julian:
	case r.shortYear && !r.beforeChrist:
		r.year = 1970 + (r.year+30)%100
	case r.year <= 0:
		return errTimeField
	case r.beforeChrist:
		r.year = 1 - r.year
	}
	if r.dayOfYear != 0 {
		date := time.Date(r.year, time.January, r.dayOfYear, 0, 0, 0, 0, time.UTC)
		r.year, r.month, r.day = date.Year(), int(date.Month()), date.Day()
	}
	if r.has(monthPart) && (r.month < 1 || r.month > 12) || r.has(dayPart) && (r.day < 1 || r.day > 31) ||
		r.has(dateParts) && r.day > 28 && r.day > DaysInMonth(r.year, r.month) || r.has(meridiemPart) && r.hour > 12 {
		return errTimeField
	}
	if r.has(meridiemPart) {
		r.hour = r.hour%12 + r.meridiem
	}
	return nil
}

func (r *timeReader) dated(oid OID) (Value, error) {
	if !r.has(dateParts) {
		return nil, errTimeSyntax
	}
	if r.special != "" {
		sign := map[byte]int{'e': 0, 'i': 1, '+': 1, '-': -1}[r.special[0]]
		if oid == Date {
			return Days(sign) * InfiniteDays, nil
		}
		return Micros(sign) * InfiniteMicros, nil
	}
	day := DayNumber(r.year, r.month, r.day)
	switch {
	case oid == Date:
		return CheckDays(day)
	case oid == Timestamp:
		return MakeTimestamp(day, r.clock(), nil)
	case r.has(zonePart):
		return MakeTimestamp(day, r.clock()-Clock(r.east+r.daylight)*MicrosPerSecond, r.zone)
	default:
		return MakeTimestamp(day, r.clock(), r.env.Zone)
	}
}

func (r *timeReader) timeOfDay(oid OID) (Value, error) {
	if r.minute > 59 || r.second > 60 || r.clock() > MicrosPerDay {
		return nil, errTimeField
	}
	zone, day := r.zone, int64(r.env.Today())
	if !r.has(zonePart) {
		zone = r.env.Zone
	}
	if r.has(dateParts) {
		day = DayNumber(r.year, r.month, r.day)
	} else if r.zone != nil && !r.abbreviated && !hasOneOffset(r.zone) {
		return nil, errTimeSyntax
	}
	if !r.has(clockPart) {
		return nil, errTimeSyntax
	}
	if oid == Time {
		return r.clock(), nil
	}
	if zone != nil {
		r.east = LocalOffset(zone, Micros(day*MicrosPerDay)+Micros(r.clock()))
	}
	return NewZonedClock(r.clock(), r.east+r.daylight), nil
}

func hasOneOffset(zone *time.Location) bool {
	start, end := time.Unix(0, 0).In(zone).ZoneBounds()
	return start.IsZero() && end.IsZero()
}
