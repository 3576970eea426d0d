package values_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/format"
)

func (o *oracle) checkFormat(sig string, rows [][]string) {
	o.t.Helper()
	_, expr, args, result := call(o.t, sig)
	o.checkKernel(expr, format.Kernels[sig], args, result, rows)
}

const (
	timeKeywords = `HH|HH12|HH24|MI|SS|MS|US|FF1|FF3|FF6|SSSS|SSSSS|AM|pm|A.M.|p.m.|Y,YYY|YYYY|YYY|YY|Y|IYYY|IYY|IY|I|BC|ad|B.C.|a.d.|
MONTH|Month|month|MON|Mon|mon|MM|DAY|Day|day|DY|Dy|dy|DDD|IDDD|DD|D|ID|W|WW|IW|CC|J|Q|RM|rm|TZ|tz|TZH|TZM|OF|yyyy|mm|dd|hh24|mi`
	timeTemplates = `YYYY-MM-DD|YYYYMMDD|YYYYMMDDHH24MISS|DD Mon YYYY|FMMonth FMDDth, YYYY|MM/DD/YY HH12:MI:SS AM|YYYY-MM-DD"T"HH24:MI:SS.USOF|
YYYY-MM-DD HH24:MI:SS.FF3 TZH:TZM|Dy, DD Mon YYYY HH24:MI:SS TZ|IYYY-IW-ID|IYYY-IDDD|YYYY-DDD|YYYY WW|YYYY MM W|J SSSS|CC YY BC|FXYYYY MM DD|
Y,YYY RM DD|YYYY "Q"Q|DD.MM.YYYY BC|HH24:MI:SS.MS|MM-DD`
)

func (o *oracle) timeTemplate() string {
	keywords := list(timeKeywords)
	var template string
	for range 1 + o.IntN(4) {
		template += o.pick(list("||||FM|TM")) + o.pick(keywords) + o.pick(list(`|| | |-|:|  |TH|th|"at \"Y"|é|\"|x|1`))
	}
	return template
}

func TestDatesToText(t *testing.T) {
	o := newOracle(t)
	templates := repeat(timeKeywords+"|"+timeTemplates+"||"+null, 300, o.timeTemplate)
	for _, zone := range list("UTC|America/St_Johns") {
		o.useZone(zone)
		for _, oid := range []types.OID{types.Timestamp, types.TimestampTZ} {
			o.checkFormat("to_char("+oid.Name()+",text)", o.combine(3000, o.samples(oid, 30), templates))
		}
	}
	// An interval has no Julian day or ISO week: what PostgreSQL prints for them is an accident of its arithmetic.
	templates = slices.DeleteFunc(templates, func(s string) bool {
		return strings.ContainsAny(strings.NewReplacer("FM", "", "TM", "", "MI", "").Replace(s), "IJ")
	})
	spans := slices.DeleteFunc(o.samples(types.Interval, 30), func(s string) bool { return strings.Contains(s, "21474836") })
	o.checkFormat("to_char(interval,text)", o.combine(4000, spans, templates))
}

// spoil leaves most texts alone, and drops, adds or changes a character in the rest.
func (o *oracle) spoil(text string, extras []string) string {
	characters := []rune(text)
	if len(characters) == 0 || o.IntN(2) == 0 {
		return text
	}
	at := o.IntN(len(characters))
	return string(characters[:at]) + o.pick(extras) + string(characters[at+o.IntN(2):])
}

// printed has PostgreSQL print values, to give rows of a text and the template that reads it.
func (o *oracle) printed(typ string, rows [][]string, extras []string) [][]string {
	for i, text := range o.ask("to_char($1::"+typ+", $2)", rows) {
		rows[i][0] = o.spoil(text, extras)
	}
	return rows
}

func TestDatesFromText(t *testing.T) {
	o := newOracle(t)
	o.useZone("America/New_York")
	templates := append(slices.Repeat(list(timeTemplates), 10), repeat(timeKeywords, 200, o.timeTemplate)...)
	rows := o.printed("timestamptz", o.combine(6000, o.samples(types.TimestampTZ, 60), templates), list("| |-|/|0|9|x"))
	o.checkFormat("to_timestamp(text,text)", rows)
	o.checkFormat("to_date(text,text)", rows)
}

const numberTemplates = `|9|999|0999|9990|999.99|990.00|.99|9.|FM999.99|FM990.90|FM9.00|FM999,999,990.00|9,999,999|9G999D99|S999|999S|999.9S|9S9|
FMS999|999MI|MI999|FM999MI|PL999|999PL|SG999|9SG99|999PR|FM999.9PR|L999.99|$9,999.00|999TH|FM999th|99V99|RN|FMrn|9.99EEEE|9EEEE|B999|
"a\"b"999|99999999999999999999.999999|FM99999999999999999999.999999|000-00-0000|999%`

func (o *oracle) numberTemplate() string {
	digits := func() string { return o.phrase(5, list("9|9|9|99|0|,9"), list("")) }
	return o.pick(list("||FM")) + o.pick(list("|||||S|MI|PL|SG|L|x")) + digits() +
		o.pick([]string{"", "", "." + digits(), "D" + digits(), ".", "V9"}) + o.pick(list("||||||S|MI|PL|SG|PR|th|EEEE| %|.9"))
}

func TestNumbersToText(t *testing.T) {
	o := newOracle(t)
	templates := repeat(numberTemplates, 300, o.numberTemplate)
	for _, oid := range []types.OID{types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric} {
		rows := o.combine(5000, o.samples(oid, 20), templates)
		// Where V makes an integer overflow, PostgreSQL prints what it wraps around to.
		rows = slices.DeleteFunc(rows, func(row []string) bool { return oid == types.Int4 && len(row[0]) > 7 && strings.Contains(row[1], "V") })
		o.checkFormat("to_char("+oid.Name()+",text)", rows)
	}
}

func TestNumbersFromText(t *testing.T) {
	o := newOracle(t)
	values := list("0|1|-1|0.5|-0.25|12.345|-485|3999|12454.8|-1234567.891")
	o.checkFormat("to_number(text,text)", o.printed("numeric", o.combine(6000, values, repeat(numberTemplates, 300, o.numberTemplate)), list("| |-|+|,|.|7|$")))
}
