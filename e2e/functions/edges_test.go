package functions_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/e2e/harness"
)

// values splits a list at " | ".
func values(list string) []string { return strings.Split(list, " | ") }

const (
	instants = "2024-02-29 13:14:15.678901 | 1970-01-01 00:00:00 | 1969-12-31 23:59:59.5 | 2021-01-03 00:00:00 | 2024-03-10 07:30:00 | " +
		"2024-11-03 05:30:00 | 2000-12-31 12:00:00 | 1900-03-31 01:02:03 | 0001-01-01 00:00:00 | 0044-03-15 12:00:00 BC | " +
		"12345-06-07 08:09:10 | infinity | -infinity"
	words     = " | a | abc | Hello World | hello | l |   padded   | ÄÖü ßé | 日本語 | a,b,,c | , | it's \"x\" \\ | 50%_ | 😀x | 12 | select"
	documents = `null | true | 1 | 1.0 | -1.50e1 | "a" | "é\n\u00e9" | [] | {} | [1, "a", null, [2, 3], {"a": 1}] | ["a", "b"] | [1.0] | ` +
		`{"a": 1} | {"b": [1, {"a": null}], "a": {"b": "x", "c": null}, "aa": 12345678901234567890.10} |  {"a" : {"b": 1}, "a" :2, "0": "z"} `
)

// edges holds, by type, the values that every signature is tried on, besides NULL.
var edges = map[string][]string{
	"bool":   values("true | false"),
	"int2":   values("0 | 1 | -1 | 2 | 7 | -3 | 182 | 32767 | -32768"),
	"int4":   values("0 | 1 | -1 | 2 | 3 | 7 | -3 | 33 | 46341 | 2147483647 | -2147483648"),
	"int8":   values("0 | 1 | -1 | 2 | 7 | -3 | 10240 | 3037000500 | 9007199254740993 | 9223372036854775807 | -9223372036854775808"),
	"oid":    values("0 | 23 | 4294967295"),
	"float4": values("0 | -0 | 1 | -1 | 0.1 | 2.5 | -3.5 | 16777216 | 3e38 | 1e-38 | Infinity | -Infinity | NaN"),
	"float8": values("0 | -0 | 1 | -1 | 0.1 | 0.5 | 2.5 | -3.5 | 3 | 30 | 90 | -225 | 1234.5678 | 1e15 | 1e308 | -1e308 | 5e-324 | Infinity | -Infinity | NaN"),
	"numeric": values("0 | 0.00 | 1 | -1 | 1.0 | 2 | 0.5 | -2.5 | 1.05 | 3.14159 | 10 | 9999 | 10000.0 | -12345.678 | 0.00000123 | " +
		"9223372036854775807.5 | 123456789012345678901234567890123456789012.345 | Infinity | -Infinity | NaN"),
	"numeric(12,3)":  values("0 | 1 | -1 | 0.5 | -2.5 | 0.001 | 3.142 | 999999999.999 | -999999999.999"),
	"numeric(38,10)": values("0 | 1 | -7.5 | 0.0000000001 | 9999999999999999999999999999.9999999999 | -1234567890123456789012345678.5"),
	"text":           values(words),
	"varchar":        values(words),
	"name":           values(" | a | Hello World | ÄÖü"),
	"bpchar":         values(" | a | a   | abc |  é  "),
	"char":           values(" | a | Z | 7"),
	"bytea":          values(`\x | \x00 | \x61 | \x616263 | \x61005cff61 | \xc3a9 | \x255f | \x` + strings.Repeat("7e", 60)),
	"uuid":           values("00000000-0000-0000-0000-000000000000 | c232ab00-9414-11ec-b3c8-9f6bdeced846 | f47ac10b-58cc-4372-a567-0e02b2c3d479"),
	"date": values("2024-02-29 | 1970-01-01 | 1969-12-31 | 2021-01-03 | 2000-01-31 | 0001-01-01 | 0044-03-15 BC | 12345-06-07 | " +
		"infinity | -infinity"),
	"time":        values("00:00:00 | 13:14:15.678901 | 01:02:03 | 23:59:59.999999 | 24:00:00"),
	"timetz":      values("00:00:00+00 | 13:14:15.678901+05:30 | 01:02:03-08 | 09:02:03+00 | 24:00:00-15:59"),
	"timestamp":   values(instants),
	"timestamptz": values(instants),
	"interval": values("0 | 1 day | 24 hours | -1 mon | 30 days | 1 year 2 mons 3 days 04:05:06.789 | -1 day +02:00:00 | 15 minutes | " +
		"0.000001 seconds | 100000 hours | 178000000 years | infinity | -infinity"),
	"json":  values(documents),
	"jsonb": values(documents),
	"jsonpath": values(`$ | $.a | strict $.a | $[*] | $.**.a | $[0 to last] ? (@ > 0) | $.a == 1 | $.b[1].a.type() | -$[*] | $.a + $a | $.size() / 0 | ` +
		`!($ == 1) && (exists($.a) || ($ like_regex "A" flag "i") is unknown) | (1 + 2) * -$.a - (3 - 4)`),
	"_int4":    values("{} | {1} | {1,2,3} | {3,NULL,1,1} | {NULL} | {-3,0,7}"),
	"_float8":  values("{} | {0.5} | {0,0.25,1} | {0.1,NULL} | {2}"),
	"_numeric": values("{} | {1.0} | {1,2.50,NaN} | {NULL,0}"),
	"_text":    values(`{} | {a} | {a,b} | {b,1,a} | {0} | {-1} | {3,0} | {9} | {-9} | {a,NULL} | {NULL,a} | {"x y","","é\""}`),
}

var (
	units = values("microseconds | milliseconds | second | minute | hour | day | week | month | quarter | year | decade | century | " +
		"millennium | epoch | dow | isodow | doy | isoyear | julian | timezone | timezone_hour | YEARS | nonsense")
	zones = values("UTC | America/New_York | Asia/Kolkata | EST | UTC+3 | Nowhere/Land")
	likes = values(` | % | _ | a | a% | %c | %l%o% | H_llo% | %L_ | _%_ | %__ | 50\%\_ | a\ | %\ | %_\ | %ä% | ___`)
	// regexps has the cases in which PostgreSQL differs from other matchers.
	regexps = values(` | l | l+ | ^a | [a-c]+$ | (l)(x)? | (a|ab)(c|bc)? | (.*?)(l+) | (\w+) (\w+) | \m\w | (l)\1 | l(?=o) | (?<!l)l | ` +
		`x* | , | (?i)H | [[:upper:]] | (.){2} | (a*)* | \d{1,2} | ( | a{2,1} | \q`)
	similars    = values(` | % | a% | _b_ | (a|h)% | [a-c]+ | %#"l+#"% | %\"l+\"% | 50\%% | a.c | [%]% | (`)
	flags       = values(" | i | g | gi | n | x | z")
	escapes     = values(` | \ | # | a | ab`)
	smallCounts = values("0 | 1 | 2 | 3 | -1 | 20")
	smallParts  = values("0 | 1 | 2 | 12 | 23 | 29 | 59 | -1")
)

// parameters replaces the edges where a function gives meaning to only some values of a
// type, or where an edge would ask for gigabytes. An argument of -1 stands for every one.
var parameters = []struct {
	functions string
	argument  int
	types     string
	values    []string
}{
	{"date_part extract date_trunc", 0, "text", units},
	{"date_trunc", 2, "text", zones},
	{"date_add date_subtract", 2, "text", zones},
	{"timezone", 0, "text", zones},
	{"make_timestamptz", 6, "text", zones},
	{"make_date make_timestamp make_timestamptz", 0, "int4", values("2024 | 1999 | 1 | 0 | -44 | 300000")},
	{"make_date make_time make_timestamp make_timestamptz make_interval", -1, "int4", smallParts},
	{"make_time make_timestamp make_timestamptz make_interval", -1, "float8", values("0 | 1.5 | 59.9999999 | 60 | 7 | -1 | NaN")},
	{"to_char", 1, "text", values(`YYYY-MM-DD HH24:MI:SS.US | FMDay, FMDDth Mon YY | IYYY-IW-ID Q | HH12 am TZ OF | 999G999D99 | FM0000.00 | ` +
		`S999 | 9.99EEEE | RN | "x"9PR | `)},
	{"to_date to_timestamp", 0, "text", values("2024-02-29 | 2023-02-29 | 05 Dec 2000 | 2024-03-10 13:14:15 | x | ")},
	{"to_date to_timestamp", 1, "text", values("YYYY-MM-DD | DD Mon YYYY | YYYY-MM-DD HH24:MI:SS | YYYY-DDD")},
	{"to_number", 0, "text", values("12,454.8- | 42 | -1.50 | x | ")},
	{"to_number", 1, "text", values("99G999D9S | 999 | S9.99")},
	{"generate_series", -1, "int4 int8 numeric numeric(12,3) numeric(38,10)", values("0 | 1 | 5 | -2")},
	{"generate_series", -1, "timestamp timestamptz", values("2024-01-31 | 2024-03-11 | 2024-03-09 12:00")},
	{"generate_series", 2, "interval", values("1 day | 1 mon | -7 days | 0 | infinity")},
	{"generate_series", 3, "text", zones},
	{"repeat lpad rpad", 1, "int4", append(values("2147483647"), smallCounts...)},
	{"repeat", 0, "text", values("a | é日")},
	{"array_fill", 1, "_int4", values("{} | {0} | {3} | {-1} | {NULL}")},
	{"array_fill", 2, "_int4", values("{} | {1} | {NULL}")},
	{"~~ ~~* !~~ !~~*", 1, "text", likes},
	{"like_escape", 0, "text", append(values("#%a## | aa\\"), likes...)},
	{"like_escape similar_to_escape", 1, "text", escapes},
	{"similar_to_escape", 0, "text", similars},
	{"substring", 1, "text", append(similars[4:8:8], regexps...)},
	{"substring", 2, "text", escapes},
	{"~ ~* !~ !~* " + regexpFunctions, 1, "text", regexps},
	{"regexp_replace", 2, "text", values(` | - | <\1\&\\\x>`)},
	{regexpFunctions, 0, "text", values(words)},
	{regexpFunctions, -1, "text", flags},
	{regexpFunctions, -1, "int4", values("1 | 1 | 1 | 2 | 0 | 4 | -1")},
	{"format", 0, "text", values(" | %s | %I %L | %2$s %1$s %s | %% %-6s. %4s | %3$s | %0$s | %1$ | %x | % | %1$-5I")},
	{"encode decode", 1, "text", values("hex | base64 | escape | HEX | rot13")},
	{"decode", 0, "text", values(` | 61 62 | 6 | YWJj | YQ== | YQ | a\\b\001 | \x | é`)},
	{"convert_from convert_to", 1, "name", values("UTF8 | utf-8 | LATIN1")},
	{"normalize is_normalized", 0, "text", values("a | e\u0301 | é | ﬁ")},
	{"normalize is_normalized", 1, "text", values("NFC | NFD | NFKC | nfkd | X")},
	{"unistr", 0, "text", values(`a\\b | \0061\+01F600 | \u00e9\U0001F600 | \D83D\DE00 | \D83D | \DE00 | \0000 | \+110000 | \12`)},
	{"parse_ident", 0, "text", values(`a | A."B c" .é | "a""b" | a. | .a | "" | "a | a() | 1a | `)},
	{"pg_size_bytes", 0, "text", values("1 | 1.5 kB |  -2e3mb | .5 B | 9 PB | 99999 PB | 1 x | kB | ")},
	{"chr", 0, "int4", values("0 | -1 | 65 | 233 | 55296 | 128512 | 1114112")},
	{"jsonb_set_lax", 4, "text", values("use_json_null | delete_key | return_target | raise_exception | x")},
	{"jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first", 2, "jsonb", values(`{} | {"a": 2} | {"a": [1]} | 1`)},
	// PostgreSQL also sums squares for an average, and fails when those overflow.
	{"avg", 0, "float8", values("0 | -0 | 1 | 0.1 | -3.5 | 1e150 | 5e-324 | Infinity | -Infinity | NaN")},
	{"pg_sleep", 0, "float8", values("0 | 0.001 | -1")},
	{"pg_sleep_for", 0, "interval", values("0 | 1 millisecond | -1 day")},
	{"pg_sleep_until", 0, "timestamptz", values("2024-02-29 | -infinity")},
	{"ntile nth_value lag lead", -1, "int4", smallCounts},
	{"percentile_cont percentile_disc", 0, "float8", values("0 | 0.3 | 0.5 | 1 | 2 | NaN")},
}

// Of equal values with different spellings, these aggregates may give any. So they are
// not tried on twins, each of which equals another edge value.
var (
	picksOne = strings.Fields("min max mode percentile_cont percentile_disc")
	twins    = values("-0 | 0.00 | 1.0 | {1.0} | 24 hours | a  ")
)

const regexpFunctions = "regexp_like regexp_count regexp_instr regexp_substr regexp_match regexp_matches regexp_replace " +
	"regexp_split_to_array regexp_split_to_table"

// standIns lists the actual types that are tried for a declared one. All of a signature's
// arguments take the same place in their lists.
var standIns = map[string][]string{
	"numeric":            {"numeric", "numeric(12,3)", "numeric(38,10)"},
	"anyarray":           {"_int4", "_text", "_numeric"},
	"anycompatiblearray": {"_int4", "_text", "_numeric"},
	"anycompatible":      {"int4", "text", "numeric"},
	"anyelement":         everyKind,
	"anynonarray":        everyKind,
	"any":                everyKind,
	"record":             everyKind,
}

var everyKind = []string{"int4", "text", "numeric", "bool", "float8", "timestamptz", "interval", "jsonb", "bpchar"}

var (
	mongoTypes = strings.Fields("bool int2 int4 int8 float8 numeric numeric(12,3) text varchar bytea uuid date timestamp timestamptz _int4 _text")
	mysqlTypes = strings.Fields("bool int2 int4 int8 float4 float8 numeric(12,3) numeric(38,10) text bytea date time timestamp")
	// MongoDB keeps milliseconds and 34 digits. MySQL has four-digit years, and only finite numbers.
	beyondMongo = regexp.MustCompile(`infinity|:\d\d\.\d{4}|\d{35}`)
	beyondMySQL = regexp.MustCompile(`(?i)infinity|NaN| BC|^\d{5}-|^0001|^-0$`)
)

func storable(kind harness.Kind, of, value string) bool {
	switch kind {
	case harness.Postgres:
		return true
	case harness.MongoDB:
		return slices.Contains(mongoTypes, of) && !beyondMongo.MatchString(value)
	}
	return slices.Contains(mysqlTypes, of) && !beyondMySQL.MatchString(value)
}
