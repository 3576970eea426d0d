package types

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Unit is a unit of time, as intervals, extract and date_trunc name it.
type Unit uint8

// The units, from the shortest.
const (
	NoUnit Unit = iota
	Microsecond
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
)

var unitsByName = func() map[string]Unit {
	units := map[string]Unit{}
	for unit, names := range [...]string{
		Microsecond: "microsecon us usec usecs usecond useconds",
		Millisecond: "millisecon ms msec msecs msecond mseconds",
		Second:      "second seconds s sec secs",
		Minute:      "minute minutes m min mins",
		Hour:        "hour hours h hr hrs",
		Day:         "day days d",
		Week:        "week weeks w",
		Month:       "month months mon mons",
		Quarter:     "quarter qtr",
		Year:        "year years y yr yrs",
		Decade:      "decade decades dec decs",
		Century:     "century centuries c cent",
		Millennium:  "millennium millennia mil mils",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = Unit(unit)
		}
	}
	return units
}()

// UnitNamed finds a unit by any of its lower-case names, of which only ten letters count.
func UnitNamed(name string) Unit { return unitsByName[name[:min(len(name), 10)]] }

var unitLengths = [...]int64{
	Microsecond: 1, Millisecond: 1000, Second: MicrosPerSecond, Minute: MicrosPerMinute, Hour: MicrosPerHour,
	Day: 1, Week: 7,
	Month: 1, Quarter: 3, Year: 12, Decade: 120, Century: 1200, Millennium: 12000,
}

// Length is in microseconds up to Hour, in days for Day and Week, and then in months.
func (u Unit) Length() int64 { return unitLengths[u] }

// spanSum adds up the fields of an interval, and notes whether any overflows.
type spanSum struct {
	years, months, days, micros int64
	overflow                    bool
}

func (s *spanSum) addTo(field *int64, n, factor int64) {
	product := n * factor
	sum := *field + product
	if product/factor != n || (sum > *field) != (product > 0) || field != &s.micros && sum != int64(int32(sum)) {
		s.overflow = true
	}
	*field = sum
}

// add counts a fraction of a unit in the smaller fields, with months of 30 days.
func (s *spanSum) add(unit Unit, whole int64, fraction float64) {
	length := unit.Length()
	switch {
	case unit >= Year:
		s.addTo(&s.years, whole, length/12)
		s.addTo(&s.months, int64(math.RoundToEven(fraction*float64(length/12)*12)), 1)
		return
	case unit == Month:
		s.addTo(&s.months, whole, 1)
		whole, length = 0, 30
		fallthrough
	case unit >= Day:
		s.addTo(&s.days, whole, length)
		days, rest := math.Modf(fraction * float64(length))
		s.addTo(&s.days, int64(days), 1)
		whole, fraction, length = 0, rest, MicrosPerDay
	}
	s.addTo(&s.micros, whole, length)
	micros, rest := math.Modf(fraction * float64(length))
	s.addTo(&s.micros, int64(micros+math.RoundToEven(rest)), 1)
}

func (s *spanSum) negate() {
	for _, field := range []*int64{&s.years, &s.months, &s.days, &s.micros} {
		n := *field
		s.overflow = s.overflow || n == math.MinInt64
		*field = 0
		s.addTo(field, -n, 1)
	}
}

func (s *spanSum) span() (Span, error) {
	if s.overflow {
		return Span{}, errTimeField
	}
	return NewSpan(s.years*12+s.months, s.days, s.micros)
}

func parseInterval(env *Env, mod int32, text string) (Span, error) {
	var buffer [8]timeToken
	var span Span
	tokens, err := tokenizeTime(text, buffer[:0])
	if err == nil {
		span, err = readInterval(tokens, mod>>16, env.IntervalStyle == "sql_standard")
	}
	if errors.Is(err, errTimeSyntax) {
		span, err = readISOInterval(text)
	}
	return span, explainTimeError(err, Interval, text)
}

// lastField is the unit of a number that names none, under an interval modifier's fields.
func lastField(fields int32) Unit {
	for _, f := range [...]struct {
		mask int32
		unit Unit
	}{{maskSecond, Second}, {maskMinute, Minute}, {maskHour, Hour}, {maskDay, Day}, {maskMonth, Month}} {
		if fields&f.mask != 0 {
			return f.unit
		}
	}
	return Year
}

// intervalReader reads tokens from the right, so that it meets a unit before its number.
type intervalReader struct {
	spanSum
	unit        Unit // of the next number
	seen        uint // a bit for each unit
	allNegative bool
}

const secondUnits = 1<<Microsecond | 1<<Millisecond | 1<<Second

func readInterval(tokens []timeToken, fields int32, standard bool) (Span, error) {
	if len(tokens) == 1 && tokens[0].kind == wordToken {
		switch tokens[0].text {
		case "infinity", "+infinity":
			return InfiniteSpan, nil
		case "-infinity":
			return MinusInfiniteSpan, nil
		}
	}
	r := intervalReader{unit: lastField(fields)}
	ago := len(tokens) > 0 && tokens[len(tokens)-1].text == "ago"
	if ago {
		tokens, r.unit = tokens[:len(tokens)-1], NoUnit
	}
	if len(tokens) == 0 {
		return Span{}, errTimeSyntax
	}
	// In the SQL standard, a lone leading sign covers every field.
	r.allNegative = standard && tokens[0].text[0] == '-' &&
		!slices.ContainsFunc(tokens[1:], func(t timeToken) bool { return t.kind == signedToken })
	for i, token := range slices.Backward(tokens) {
		var units uint
		var err error
		switch {
		case token.kind == wordToken:
			if r.unit = UnitNamed(token.text); token.text == "mm" {
				r.unit = Minute
			}
			if r.unit == NoUnit || i == 0 || tokens[i-1].kind == wordToken {
				err = errTimeSyntax
			}
		case strings.Contains(token.text, ":"):
			units, err = r.readClock(token, fields == maskMinute|maskSecond)
		default:
			units, err = r.readNumber(token.text)
		}
		switch {
		case err != nil:
			return Span{}, err
		case r.overflow:
			return Span{}, errTimeField
		case r.seen&units != 0:
			return Span{}, errTimeSyntax
		}
		r.seen |= units
	}
	if ago {
		r.negate()
	}
	return r.span()
}

func (r *intervalReader) readClock(token timeToken, minutesFirst bool) (units uint, err error) {
	negative, s := cutSign(token.text)
	c, err := parseClock(s, minutesFirst)
	if err != nil && token.kind == signedToken {
		return 0, errTimeSyntax
	}
	hours := c.hour
	c.hour = 0
	r.micros = int64(c.clock())
	if r.add(Hour, int64(hours), 0); negative || r.allNegative {
		r.micros = -r.micros
	}
	r.unit = Day
	return secondUnits | 1<<Minute | 1<<Hour, err
}

func (r *intervalReader) readNumber(s string) (units uint, err error) {
	whole, rest, err := cutField(s, 64)
	if err != nil {
		return 0, err
	}
	negative := s[0] == '-'
	if strings.HasPrefix(rest, "-") {
		var months int
		if months, rest, err = cutField(rest[1:], 32); err != nil || uint(months) > 11 || whole != int(int32(whole)) {
			return 0, errTimeField
		}
		if rest != "" {
			return 0, errTimeSyntax
		}
		if r.unit, whole = Month, abs(whole)*12+months; negative {
			whole = -whole
		}
	}
	fraction, err := parseFraction(rest)
	if err != nil || r.unit == NoUnit || r.unit == Quarter {
		return 0, errTimeSyntax
	}
	if negative || r.allNegative {
		whole, fraction = min(whole, -whole), -fraction
	}
	r.add(r.unit, int64(whole), fraction)
	units = 1 << r.unit
	if r.unit == Second && fraction != 0 {
		units = secondUnits
	} else if r.unit == Hour {
		r.unit = Day
	}
	return units, nil
}

const isoNumber = `-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var isoField = regexp.MustCompile(`^(` + isoNumber + `)([A-Z])`)

// isoHalf describes the part of an ISO 8601 interval before or after its T.
type isoHalf struct {
	letters   string
	units     []Unit
	packed    *regexp.Regexp // 00010203
	separated *regexp.Regexp // 0001-02-03
}

func isoSeparated(by string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + isoNumber + `)(?:` + by + `(` + isoNumber + `)(?:` + by + `(` + isoNumber + `))?)?$`)
}

var (
	isoDate = isoHalf{"YMDW", []Unit{Year, Month, Day, Week}, regexp.MustCompile(`^(\d{4})(\d\d)(\d\d(?:\.\d*)?)$`), isoSeparated("-")}
	isoTime = isoHalf{"HMS", []Unit{Hour, Minute, Second}, regexp.MustCompile(`^(\d\d)(\d\d)(\d\d)(?:\.\d*)?$`), isoSeparated(":")}
)

func readISOInterval(text string) (Span, error) {
	s, ok := strings.CutPrefix(text, "P")
	date, clock, _ := strings.Cut(s, "T")
	var sum spanSum
	if !ok || s == "" || !isoDate.read(&sum, date) || !isoTime.read(&sum, strings.Trim(clock, "T")) {
		return Span{}, errTimeSyntax
	}
	return sum.span()
}

func (h isoHalf) read(sum *spanSum, s string) bool {
	add := func(position int, number string) {
		f, _ := strconv.ParseFloat(number, 64)
		whole, fraction := math.Modf(f)
		sum.overflow = sum.overflow || math.Abs(f) > 1e15
		sum.add(h.units[position], int64(whole), fraction)
	}
	for _, form := range []*regexp.Regexp{h.packed, h.separated} {
		if numbers := form.FindStringSubmatch(s); numbers != nil {
			for position, number := range numbers[1:] {
				add(position, number)
			}
			return true
		}
	}
	for s != "" {
		field := isoField.FindStringSubmatch(s)
		if field == nil || !strings.Contains(h.letters, field[2]) {
			return false
		}
		add(strings.Index(h.letters, field[2]), field[1])
		s = s[len(field[0]):]
	}
	return true
}
