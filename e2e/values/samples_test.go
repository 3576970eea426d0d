package values_test

import (
	"fmt"
	"math"
	"strconv"

	"github.com/pgweave/pgweave/fdw/types"
)

// These zones skip and repeat hours, half hours, midnights and a whole day.
var zones = list("UTC|America/New_York|Australia/Lord_Howe|America/Sao_Paulo|Pacific/Apia|Asia/Kathmandu")

const edgeTimestamps = `infinity|-infinity|1970-01-01|2000-01-01|1999-12-31 23:59:59.999999|1999-12-31 23:59:59.5|2001-01-01 00:00:00.5|
2024-02-29 12:00|2023-01-31 08:00|2021-01-03|2018-12-31|0001-01-01|0001-12-31 23:59:59 BC|0101-03-01 BC|1000-01-01 BC|4714-11-25 BC|
10000-01-01|200000-06-01 01:02:03.456789|1883-11-18 12:01|2024-03-10 02:30|2024-03-09 02:30|2024-11-03 01:30|2024-11-03 05:30Z|
2024-11-03 06:30Z|2018-11-04 00:30|2018-11-04 12:00|2018-02-17 23:30|2011-12-30 12:00|2011-12-29 12:00|2024-10-06 02:15|2100-07-01 12:00`

func (o *oracle) randomDate() string {
	return fmt.Sprintf("%d-%02d-%02d", 1890+o.IntN(170), 1+o.IntN(12), 1+o.IntN(28))
}

func (o *oracle) randomTime() string {
	return fmt.Sprintf("%02d:%02d:%02d.%d", o.IntN(24), o.IntN(60), o.IntN(60), o.IntN(1e6)*o.IntN(2))
}

// randomInteger has any count of digits with the same chance.
func (o *oracle) randomInteger(bits int) int64 { return int64(o.Uint64()) >> (63 - o.IntN(bits)) }

func (o *oracle) randomDecimal() string {
	return fmt.Sprintf("%d%se%d", o.randomInteger(64), o.pick(list("|||5|00|12345678901234567890")), 3-o.IntN(20))
}

func (o *oracle) randomFloat(bits int) string {
	f := math.Float64frombits(o.Uint64())
	switch {
	case o.IntN(3) > 0:
		return fmt.Sprintf("%de%d", o.randomInteger(40), 12-o.IntN(24))
	case bits == 32:
		f = float64(math.Float32frombits(o.Uint32()))
	}
	return strconv.FormatFloat(f, 'g', -1, bits)
}

// samples gives valid texts of a type: its edge values, and count random ones.
func (o *oracle) samples(t types.OID, count int) []string {
	const small = "0|1|-1|2|7|12|13|31|59|60|127|128|-129|2024|32767|-32768"
	const floats = "0|-0|1|-1|0.5|1.5|2.5|-0.5|0.1|59.9999999|60|1e-5|1e6|1e15|1e23|32767.5|2147483647.5|-2147483648.5|9223372036854775807|NaN|Infinity|-Infinity"
	integer := func(bits int) func() string {
		return func() string { return strconv.FormatInt(o.randomInteger(bits), 10) }
	}
	switch t {
	case types.Int2:
		return repeat(small, count, integer(16))
	case types.Int4:
		return repeat(small+"|32768|2147483647|-2147483648", count, integer(32))
	case types.Int8:
		return repeat(small+"|2147483648|4294967295|4294967296|16777217|9223372036854775807|-9223372036854775808", count, integer(64))
	case types.Float4:
		return repeat(floats+"|3.4e38|1e-45", count, func() string { return o.randomFloat(32) })
	case types.Float8:
		return repeat(floats+"|1e308|5e-324|1e39|1e-46", count, func() string { return o.randomFloat(64) })
	case types.Numeric:
		return repeat(floats+"|0.00|1.10|9.995|99999.5|1e400|1e-400|-9223372036854775808.4|9223372036854775807.5", count, o.randomDecimal)
	case types.Date:
		return repeat(edgeTimestamps+"|4714-11-24 BC|5874897-12-31|300000-01-01", count, o.randomDate)
	case types.Timestamp, types.TimestampTZ:
		return repeat(edgeTimestamps, count, func() string { return o.randomDate() + " " + o.randomTime() })
	case types.Time:
		return repeat("00:00|24:00|12:00|23:59:59.999999|00:00:00.5", count, o.randomTime)
	case types.TimeTZ:
		return repeat("00:00+00|24:00-15:59|00:00+15:59|12:00+01|11:00Z|23:59:59.999999-03:30:15", count, func() string {
			return fmt.Sprintf("%s%+03d:%02d", o.randomTime(), o.IntN(25)-12, o.IntN(4)*15)
		})
	case types.Interval:
		return repeat(`0|infinity|-infinity|1 day|24:00|-1 day|1 mon|30 days|-1 mon|1 year|-13 mon|1 mon -1 day|1 mon -1 sec|-1 day 1 hour|
15 min|-8:00|5:30|0.000001 sec|-1.5 sec|100:59:59.9999|1234 years 11 mon|2147483647 mon|-2147483648 days|9223372036854775807 us`, count, func() string {
			return fmt.Sprintf("%+d mon %+d days %+d us", o.randomInteger(8)*o.Int64N(2), o.randomInteger(10)*o.Int64N(2), o.randomInteger(42))
		})
	}
	if t.Elem() != 0 {
		return o.arrays(t.Elem())
	}
	return list(fixedSamples[t])
}

const strings8 = `|a|A|abc  | 12 |1.5|true|é漢字😀|NULL|a"b\c|{1,2}|2024-01-02|\101|` +
	"a long text that goes on past the 63 bytes that a name holds, éé to be cut"

var fixedSamples = map[types.OID]string{
	types.Bool: "t|f", types.Text: strings8, types.Varchar: strings8, types.BPChar: strings8, types.Name: strings8,
	types.Char: `|a|1|\377`, types.Oid: "0|1|2147483648|4294967295", types.Xid: "0|4294967295",
	types.Bytea: `|\x00|\x00ff5c|abc|\x7f80`,
	types.UUID:  "00000000-0000-0000-0000-000000000000|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|ffffffff-0000-0000-0000-000000000001",
	types.JSON:  `null| 1.0e2|"a\u00e9"|{"b": 1, "a":[true],"b":2}|"\u0000"`,
	types.JSONB: `null|true|false|0|1.50|2.5|-40000|1e30|1e400|"1"|""|"b"|[]|[1]|[[]]|[null]|[1, 2]|{}|{"a": 1}|{"b": 0}|{"aa": 1}|{"a": 1, "b": [2]}`,
}

func (o *oracle) arrays(elem types.OID) []string {
	elems := []string{"NULL"}
	for _, text := range o.samples(elem, 3) {
		elems = append(elems, strconv.Quote(text))
	}
	return repeat("{}|{NULL}", 12, func() string { return "{" + o.phrase(3, elems, list(",")) + "}" })
}

var scalars = []types.OID{
	types.Bool, types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric, types.Oid, types.Xid,
	types.Text, types.Varchar, types.BPChar, types.Name, types.Char, types.Bytea, types.UUID, types.JSON, types.JSONB,
	types.Date, types.Time, types.TimeTZ, types.Timestamp, types.TimestampTZ, types.Interval,
}
