package format

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Style is how a file spells a column's values. It reads what PostgreSQL reads and what
// spreadsheets write, and refuses a value that it would have to guess or to cut.
type Style struct {
	Env *types.Env
	// Decimal is '.' or ',', and the other then groups thousands. If it is 0, a comma is an error.
	Decimal byte
	// DateOrder is "DMY" or "MDY". If it is empty, a date that could be either is an error.
	DateOrder string
	// KeepZeros refuses a number with leading zeros, which is a code in a column that was taken for numbers.
	KeepZeros bool
	// BlankIsNull reads blank text as NULL in a column of another type.
	BlankIsNull bool
}

// IsNumber tells the types that a decimal mark matters to.
func IsNumber(oid types.OID) bool {
	return oid.IsInteger() || oid == types.Float4 || oid == types.Float8 || oid == types.Numeric
}

// IsDated tells the types that the order of day and month matters to.
func IsDated(oid types.OID) bool {
	return oid == types.Date || oid == types.Timestamp || oid == types.TimestampTZ
}

// Parse reads one value, which may share the text's memory.
func (s Style) Parse(t types.Type, text string) (types.Value, error) {
	if err := types.CheckText(text); err != nil {
		return nil, err.(*types.Error).WithHint("If the file is not in UTF-8, set the table's option %s, such as 'windows-1252'.", EncodingOption) //nolint:errorlint // it is not wrapped
	}
	switch {
	case s.BlankIsNull && (t.Layout() != types.LayoutString || t.OID == types.JSON || t.OID == types.JSONB) && strings.TrimSpace(text) == "":
		return nil, nil
	case IsNumber(t.OID):
		return s.number(t, strings.TrimSpace(text))
	case IsDated(t.OID):
		return s.dated(t, strings.TrimSpace(text))
	}
	return types.ParseText(s.Env, t, text)
}

var (
	pointNumber = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}([,\x{a0}\x{202f}']\d{3})+)(\.\d+)?([eE][-+]?\d+)?$`)
	commaNumber = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}([.\x{a0}\x{202f}']\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	fromPoint   = strings.NewReplacer(",", "", "\u00a0", "", "\u202f", "", "'", "")
	fromComma   = strings.NewReplacer(".", "", ",", ".", "\u00a0", "", "\u202f", "", "'", "")
)

func zeroLed(text string) bool {
	text = strings.TrimLeft(text, "+-")
	return len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9
}

func (s Style) number(t types.Type, text string) (types.Value, error) {
	switch hasComma := strings.Contains(text, ","); {
	case s.KeepZeros && zeroLed(text):
		return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, "%q would lose its leading zeros as a number", text).
			WithHint("Declare the column as text, or set the table's option leading_zeros 'drop'.")
	case s.Decimal == ',' && commaNumber.MatchString(text):
		text = fromComma.Replace(text)
	case s.Decimal == ',' && strings.Contains(text, "."):
		return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, "%q has a decimal point, and the column has decimal commas", text)
	case s.Decimal == 0 && hasComma && (pointNumber.MatchString(text) || commaNumber.MatchString(text)):
		return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, "%q is ambiguous: the file does not show whether its decimal mark is a comma or a point", text).
			WithHint("Set the table's option decimal to ',' or '.', or declare the column as text.")
	case strings.ContainsAny(text, ",\u00a0\u202f'") && pointNumber.MatchString(text):
		text = fromPoint.Replace(text)
	}
	if whole, decimals, _ := strings.Cut(text, "."); t.OID.IsInteger() && whole != "" && strings.Trim(decimals, "0") == "" {
		text = whole
	}
	return types.ParseText(s.Env, t, text)
}

var (
	// dayAndMonth matches a date that does not start with its year.
	dayAndMonth  = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4})([ T].*)?$`)
	relativeDate = regexp.MustCompile(`(?i)now|today|tomorrow|yesterday`)
	endsWithZone = regexp.MustCompile(`(?i):\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d?(:?\d\d)?)$`)
)

// orderOf gives the order that a date shows, if it shows one.
func orderOf(parts []string) string {
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[2])
	switch {
	case first > 12:
		return "DMY"
	case second > 12:
		return "MDY"
	}
	return ""
}

func (s Style) dated(t types.Type, text string) (types.Value, error) {
	const code = pgerrcode.InvalidDatetimeFormat
	env := *s.Env
	env.DateStyle = "ISO, " + cmp.Or(s.DateOrder, "MDY")
	if parts := dayAndMonth.FindStringSubmatch(text); parts != nil && s.DateOrder == "" {
		order := orderOf(parts)
		if order == "" && strings.TrimLeft(parts[1], "0") != strings.TrimLeft(parts[2], "0") {
			return nil, types.Errorf(code, "%q is ambiguous: the file does not show whether the day or the month comes first", text).
				WithHint("Set the table's option %s to 'DMY' or 'MDY'.", DateOrderOption)
		}
		env.DateStyle = "ISO, " + cmp.Or(order, "MDY")
	}
	switch {
	case relativeDate.MatchString(text):
		return nil, types.Errorf(code, "%q is not a fixed date", text)
	case t.OID == types.Timestamp && endsWithZone.MatchString(text):
		return nil, types.Errorf(code, "%q has a time zone, which type timestamp would lose", text)
	case t.OID == types.Date && strings.Contains(text, ":"):
		if v, err := types.ParseText(&env, types.Timestamp.Type(), text); err == nil && v.(types.Micros)%types.MicrosPerDay != 0 {
			return nil, types.Errorf(code, "%q has a time of day, which type date would lose", text)
		}
	}
	return types.ParseText(&env, t, text)
}
