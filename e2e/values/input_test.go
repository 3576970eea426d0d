package values_test

import (
	"testing"

	"github.com/pgweave/pgweave/fdw/types"
)

// The inputs here are joined from fragments at random, so most are not valid.

func (o *oracle) checkPhrases(edges, words, joints string, most int, oids ...types.OID) {
	o.t.Helper()
	wordList, jointList := list(words), list(joints)
	texts := repeat(edges, 2000, func() string { return o.phrase(most, wordList, jointList) })
	for _, oid := range oids {
		o.checkText(oid.Type(), texts)
	}
}

func TestNumberInput(t *testing.T) {
	const edges = "|1_000|0x_ff|0b101|0o17|-0x8000|1e|1e+|.|1.e1|+inf|infini|1e131072|1e-16384|4294967296|99999999999999999999x"
	const words = "0|1|9|12|-|+|.|e|_| |0x|f|0b|nan|inf"
	o := newOracle(t)
	o.checkPhrases(edges, words+"|32768|4294967296", "", 4, types.Int2, types.Int4, types.Int8)
	o.checkPhrases(edges, words, "", 4, types.Float4, types.Float8, types.Numeric, types.Oid, types.Bool)
}

func TestStructuredInput(t *testing.T) {
	o := newOracle(t)
	o.checkPhrases(`{ a , "b" ,null,"null"}|{a\,b, c\ }|{a b}|[1:2]={a,b}|[2]={a,b}|[1:3]={a,b}|{,}|{"a"b}|{a"b"}|{} x|{a`,
		`{a|{"|}|"}|a|1|,|"|\| |NULL`, "", 6, types.Text.Array(), types.Int4.Array())
	o.checkPhrases(`|"\ud83d\ude00"|"\ud83d"|"\ude00"|"\u0000"|{"a":1,"a":2}|-0|-0.0e1|1E+2|01|1.|[1,]|1e1000000`,
		`{|}|[|]|,|:|"a"|"a":|1|-|.5|e2|true|null| |"|\n|\u00e9`, "", 6, types.JSON, types.JSONB)
	o.checkPhrases(`|\x|\X00|\x0|\x 0a 0B|\400`, `\x|\|\\|0|1|7|f|g| |é`, "", 6, types.Bytea)
	o.checkPhrases("", "{|}|a0eebc99|9c0b4ef8BB6D6BB9|9c0b-4ef8|-|g", "|-", 6, types.UUID)
}

const writtenTimes = `1999-01-08|January 8, 1999|1/8/1999|1/18/1999|01/02/03|1999-Jan-08|Jan-08-1999|08-Jan-1999|99-Jan-08|08-Jan-99|
19990108|990108|1999.008|J2451187|January 8, 99 BC|2024-02-30|2023-02-29|0000-01-01|04:05:06.789|040506|04:05 PM|12:00 AM|13:00 PM|
04:05:06.789-8|040506-08|040506+0730|040506+07:30:00|04:05:06 PST|2003-04-12 04:05:06 America/New_York|04:05 America/New_York|
2024-01-02T03:04:05Z|2024-01-02t03:04:05.123456789+01:00|20240102T030405|2024-01-02 24:00|2024-01-02 23:59:60|2024-01-02 23:59:60.5|
Tue Jan 02 03:04:05 2024 CET|Tue, 2 Jan 2024 03:04:05 +0100|2024-01-02 03:04 +16|2024-01-02 03:04 Mars/Base|2024-01-02 03:04 UTC+3|
2024-07-02 03:04 MSK|2012-07-02 03:04 MSK|2024-07-02 03:04 CET DST|02.01.2024|2024/01/02|2024-1-2 3:4:5|2024-01-02 03:04:05 +01 BC|
epoch|now|today|tomorrow 12:00|yesterday|allballs|+infinity|- infinity||  2024-01-02  |2024-01|2024|294277-01-01|4714-11-23 BC|5874898-01-01`

func TestDateAndTimeInput(t *testing.T) {
	o := newOracle(t)
	o.useZone("America/New_York")
	for _, style := range list("ISO, MDY|ISO, DMY|ISO, YMD") {
		o.use(func(env *types.Env) { env.DateStyle = style })
		o.checkPhrases(writtenTimes,
			"2024-03-10|1/2/03|2024|03|11|31|99|20240102|0405|jan|September|monday|02:30|12:00:61|1:2:3.5|pm|am|bc|+02|-08:30|EST|z|Europe/Paris|at|today",
			" | | | |-|,|T", 4, types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ)
	}
}

func TestIntervalInput(t *testing.T) {
	o := newOracle(t)
	for _, style := range intervalStyles {
		o.use(func(env *types.Env) { env.IntervalStyle = style })
		o.checkPhrases(`|1|1-2|-1-2 +3 -4:05:06|3 4:05:06|-3 4:05:06|1:2.5|@ 1 day ago|1.5 years|0.5 mon|1.75 weeks|1day2h|1 quarter|1-12|
P1Y2M3DT4H5M6S|P0001-02-03T04:05:06|P00010203T040506|P1.5W|PT|P|P-1.5Y|PT1e2S|2147483648 days|178956971 years|infinity ago|2562047789 hours`,
			"1|-2|+3|1.5|-0.25|1-2|4:05|-4:05:06.7|1 day|2 mons|-3 years|4 h|5.5 min|6 s|7 ms|day|week|ago|@|century", " ", 4, types.Interval)
	}
	o.checkPhrases("P1D|P1YTT1|PTTT", "P|P1Y|P2|T|1|-2|1.5|Y|M|W|D|H|S|-|:", "", 7, types.Interval)
}
