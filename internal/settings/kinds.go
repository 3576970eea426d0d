package settings

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// kind is a setting's type. Values are stored as pg_settings.setting prints them.
type kind struct {
	name     string // pg_settings.vartype
	parse    parser
	min, max string
	choices  []string
	unit     *unit
}

type parser func(name, value, old string) (string, error)

func invalid(name, value string) *types.Error {
	return types.Errorf(pgerrcode.InvalidParameterValue, `invalid value for parameter "%s": "%s"`, name, value)
}

func text(parse parser) kind { return kind{name: "string", parse: parse} }

var anyText = text(func(_, value, _ string) (string, error) { return value, nil })

var boolean = kind{name: "bool", parse: func(name, value, _ string) (string, error) {
	on, err := types.ParseBool(value)
	switch {
	case err != nil:
		return "", types.Errorf(pgerrcode.InvalidParameterValue, `parameter "%s" requires a Boolean value`, name)
	case on:
		return "on", nil
	}
	return "off", nil
}}

func enum(choices ...string) kind {
	return kind{name: "enum", choices: choices, parse: func(name, value, _ string) (string, error) {
		if choice := strings.ToLower(value); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", invalid(name, value).WithHint("Available values: %s.", strings.Join(choices, ", "))
	}}
}

// alias adds an unlisted spelling of a choice.
func (k kind) alias(spelling, choice string) kind {
	parse := k.parse
	k.parse = func(name, value, old string) (string, error) {
		if strings.EqualFold(value, spelling) {
			return choice, nil
		}
		return parse(name, value, old)
	}
	return k
}

// unit is what an integer setting counts.
type unit struct {
	name      string
	size      float64
	multiples []multiple // largest first
}

type multiple struct {
	suffix string
	size   float64
}

var (
	durations    = []multiple{{"d", 86400e6}, {"h", 3600e6}, {"min", 60e6}, {"s", 1e6}, {"ms", 1e3}, {"us", 1}}
	sizes        = []multiple{{"TB", 1 << 40}, {"GB", 1 << 30}, {"MB", 1 << 20}, {"kB", 1 << 10}, {"B", 1}}
	milliseconds = &unit{"ms", 1e3, durations}
	kilobytes    = &unit{"kB", 1 << 10, sizes}
	blocks       = &unit{"8kB", 8 << 10, sizes}

	quantity = regexp.MustCompile(`^\s*([-+]?(?:0[xX][[:xdigit:]]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))\s*([a-zA-Z]*)\s*$`)
)

func (u *unit) parse(value string) (float64, bool) {
	parts := quantity.FindStringSubmatch(value)
	if parts == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(parts[1], 64)
	if whole, wholeErr := strconv.ParseInt(parts[1], 0, 64); wholeErr == nil {
		n, err = float64(whole), nil
	}
	if parts[2] == "" || u == nil {
		return n, err == nil && parts[2] == ""
	}
	for _, m := range u.multiples {
		if m.suffix == parts[2] {
			return n * m.size / u.size, err == nil
		}
	}
	return 0, false
}

// show prints a stored value in the largest multiple that divides it.
func (u *unit) show(value string) string {
	if n, _ := strconv.ParseFloat(value, 64); u != nil && n > 0 {
		for _, m := range u.multiples {
			if math.Mod(n*u.size, m.size) == 0 {
				return fmt.Sprintf("%.0f%s", n*u.size/m.size, m.suffix)
			}
		}
	}
	return value
}

func integer(least, most float64, u *unit) kind {
	return number("integer", least, most, u, math.RoundToEven, func(n float64) string { return strconv.Itoa(int(n)) })
}

func fraction(least, most float64) kind {
	return number("real", least, most, nil, func(n float64) float64 { return n }, func(n float64) string { return fmt.Sprintf("%.6g", n) })
}

func number(vartype string, least, most float64, u *unit, round func(float64) float64, format func(float64) string) kind {
	k := kind{name: vartype, min: format(least), max: format(most), unit: u}
	k.parse = func(name, value, _ string) (string, error) {
		n, ok := u.parse(value)
		if !ok {
			return "", invalid(name, value)
		}
		if n = round(n); n < least || n > most {
			return "", types.Errorf(pgerrcode.InvalidParameterValue,
				`%s is outside the valid range for parameter "%s" (%s .. %s)`, value, name, k.min, k.max)
		}
		return format(n), nil
	}
	return k
}

func applicationName(_, value, _ string) (string, error) {
	var clean []byte
	for _, b := range []byte(types.ClipName(value)) {
		if b < ' ' || b > '~' {
			clean = fmt.Appendf(clean, `\x%02x`, b)
		} else {
			clean = append(clean, b)
		}
	}
	return string(clean), nil
}

const listedName = `\s*(?:(?:"[^"]*")+|[^\s,"][^\s,]*)\s*`

var listOfNames = regexp.MustCompile(`^(?:\s*|` + listedName + `(?:,` + listedName + `)*)$`)

func nameList(name, value, _ string) (string, error) {
	if !listOfNames.MatchString(value) {
		return "", invalid(name, value).WithDetail("List syntax is invalid.")
	}
	return value, nil
}

var otherEncodings = regexp.MustCompile(`^(latin\d+|win(dows)?\d*|iso8859\d+|euc\w+|koi8[ru]?|sjis|shiftjis\w*|big5|gbk|uhc|gb18030|johab|muleinternal)$`)

// Encoding names an encoding that needs no conversion, and refuses the others.
func Encoding(name string) (string, error) { return clientEncoding("encoding", name, "") }

// PostgreSQL ignores these in an encoding's name, and asyncpg sends it in quotes.
var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

func clientEncoding(name, value, _ string) (string, error) {
	switch bare := notAlphanumeric.ReplaceAllString(strings.ToLower(value), ""); {
	case value == "UNICODE": // old JDBC drivers want to hear it back
		return value, nil
	case bare == "utf8" || bare == "unicode":
		return "UTF8", nil
	case bare == "sqlascii":
		return "SQL_ASCII", nil
	case otherEncodings.MatchString(bare):
		return "", types.Unsupported(`the encoding "%s"`, value).WithHint("Use UTF8, for example with PGCLIENTENCODING=UTF8.")
	}
	return "", invalid(name, value)
}

func locale(name, value, _ string) (string, error) {
	if !slices.Contains([]string{"", "C", "POSIX", "C.UTF-8", "C.utf8"}, value) {
		return "", types.Unsupported(`the locale "%s" for %s`, value, name)
	}
	return value, nil
}

var (
	dateOutputs = map[string]string{"iso": "ISO", "sql": "SQL", "postgres": "Postgres", "german": "German"}
	dateOrders  = map[string]string{
		"ymd": "YMD", "dmy": "DMY", "euro": "DMY", "european": "DMY",
		"mdy": "MDY", "us": "MDY", "noneuro": "MDY", "noneuropean": "MDY",
	}
)

// dateStyle changes the output style, the order of fields, or both.
func dateStyle(name, value, old string) (string, error) {
	var output, order string
	for word := range strings.SplitSeq(strings.ToLower(value), ",") {
		switch word = strings.TrimSpace(word); {
		case dateOutputs[word] != "" && (output == "" || output == dateOutputs[word]):
			output = dateOutputs[word]
		case dateOrders[word] != "" && (order == "" || order == dateOrders[word]):
			order = dateOrders[word]
		case word == "default":
			old = "ISO, MDY"
		default:
			return "", invalid(name, value)
		}
	}
	oldOutput, oldOrder, _ := strings.Cut(old, ", ")
	if output == "German" {
		oldOrder = "DMY"
	}
	return cmp.Or(output, oldOutput) + ", " + cmp.Or(order, oldOrder), nil
}

const maxZoneHours = 168

// timeZone takes a zone's name, a POSIX rule, or a number of hours east of UTC.
func timeZone(name, value, _ string) (string, error) {
	zone, err := types.LoadZone(value)
	if hours, notNumber := strconv.ParseFloat(value, 64); notNumber == nil && math.Abs(hours) < maxZoneHours {
		zone, err = types.OffsetZone(int(hours * 3600))
	}
	if err != nil {
		return "", invalid(name, value)
	}
	return zone.String(), nil
}
