package format

import (
	"regexp"
	"strconv"
	"strings"
	"unsafe"

	"github.com/pgweave/pgweave/fdw/types"
)

// Guess is the set of spellings that a column's values have shown.
type Guess uint16

const (
	seenInteger     Guess = 1 << iota
	seenLongInteger       // more digits than a double holds
	seenDouble
	seenNumeric // digits that a double would not print back, as in 1.50
	seenBoolean
	seenDate
	seenTimestamp
	seenZoned
	seenText

	seenPoint
	seenComma
	seenDayFirst
	seenMonthFirst

	seenNumbers = seenInteger | seenLongInteger | seenDouble | seenNumeric
	seenKinds   = seenPoint - 1
)

// Observe learns from a value that is not NULL.
func (g *Guess) Observe(text string) {
	if text = strings.TrimSpace(text); text != "" && *g&seenText == 0 {
		*g |= spellingOf(text)
	}
}

var datePattern = regexp.MustCompile(`^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[ -]\pL{3,9}[ -]\d{4})([ T]\d\d?:\d\d.*)?$`)

func spellingOf(text string) Guess {
	raw := unsafe.Slice(unsafe.StringData(text), len(text))
	if _, digits, decimals, ok := (Style{}).plainNumber(raw); ok && digits <= 15 && decimals != 3 {
		return numberSpelling(text) | only(decimals > 0, seenPoint)
	}
	if _, ok := types.PlainDate(raw); ok {
		return seenDate
	}
	if _, zoned, ok := types.PlainTimestamp(raw); ok {
		return only(zoned, seenZoned) | only(!zoned, seenTimestamp)
	}
	switch strings.ToLower(text) {
	case "true", "false":
		return seenBoolean
	case "nan", "infinity", "-infinity", "inf", "-inf":
		return 0 // the other values tell whether these are numbers
	}
	if parts := datePattern.FindStringSubmatch(text); parts != nil {
		return dateSpelling(text, parts[2] != "")
	}
	switch point, comma := pointNumber.MatchString(text), commaNumber.MatchString(text); {
	case zeroLed(text), text[0] == '+' && !strings.ContainsAny(text, ".,"): // a code, or a telephone number
	case point:
		return numberSpelling(fromPoint.Replace(text)) | only(!comma, seenPoint) | only(comma && strings.Contains(text, ","), seenDouble)
	case comma:
		return numberSpelling(fromComma.Replace(text)) | seenComma
	}
	return seenText
}

func only(cond bool, g Guess) Guess {
	if cond {
		return g
	}
	return 0
}

func numberSpelling(text string) Guess {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return seenInteger | only(n > 1<<53 || n < -1<<53, seenLongInteger)
	}
	f, err := strconv.ParseFloat(text, 64)
	switch exponent := strings.ContainsAny(text, "eE"); {
	case exponent && (err != nil || !strings.ContainsAny(text, ".+-")): // a code such as 12E45
		return seenText
	case exponent, strconv.FormatFloat(f, 'f', -1, 64) == strings.TrimSuffix(text, ".0") && strings.Contains(text, "."):
		return seenDouble
	}
	return seenNumeric
}

func dateSpelling(text string, hasTime bool) (g Guess) {
	style := Style{Env: types.DefaultEnv(), DateOrder: "MDY"}
	if parts := dayAndMonth.FindStringSubmatch(text); parts != nil {
		order := orderOf(parts)
		if g = only(order == "DMY", seenDayFirst) | only(order == "MDY", seenMonthFirst); order != "" {
			style.DateOrder = order
		}
	}
	switch _, err := style.dated(types.TimestampTZ.Type(), text); {
	case err != nil:
		return seenText
	case !hasTime:
		return g | seenDate
	case endsWithZone.MatchString(text):
		return g | seenZoned
	}
	return g | seenTimestamp
}

// Type is the narrowest type that holds the values as they are written. It is 0 if there were none.
func (g Guess) Type() types.OID {
	kinds := g & seenKinds
	within := func(allowed Guess) bool { return kinds&^allowed == 0 }
	switch {
	case kinds == 0:
		return 0
	case g&seenPoint != 0 && g&seenComma != 0, g&seenDayFirst != 0 && g&seenMonthFirst != 0:
	case within(seenInteger | seenLongInteger):
		return types.Int8
	case within(seenInteger | seenDouble):
		return types.Float8
	case within(seenNumbers):
		return types.Numeric
	case kinds == seenBoolean:
		return types.Bool
	case kinds == seenDate:
		return types.Date
	case within(seenDate | seenTimestamp):
		return types.Timestamp
	case kinds == seenZoned:
		return types.TimestampTZ
	}
	return types.Text
}

// Marks keeps only what the values show of their decimal mark and their date order.
func (g Guess) Marks() Guess { return g &^ seenKinds }

// Decimal is the decimal mark that the values show, or 0.
func (g Guess) Decimal() byte {
	return map[Guess]byte{seenPoint: '.', seenComma: ','}[g&(seenPoint|seenComma)]
}

// DateOrder is the order of day and month that the values show, or "".
func (g Guess) DateOrder() string {
	return map[Guess]string{seenDayFirst: "DMY", seenMonthFirst: "MDY"}[g&(seenDayFirst|seenMonthFirst)]
}
