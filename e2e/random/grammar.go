package random

// sort is a type, narrowed so that the productions on it cannot fail. PostgreSQL does not
// promise which rows an expression meets, so an error that depends on them proves nothing.
// Values of "int" and "float" are small; "big" and "wild" hold the extremes.
type sort string

var sorts = map[sort]struct {
	pg string
	// canonical gives one spelling to equal values, of which a group or a sort may keep any.
	canonical string
}{
	"bool": {pg: "boolean"}, "int": {pg: "int"}, "big": {pg: "bigint"}, "text": {pg: "text"}, "char": {pg: "char(4)"},
	"date": {pg: "date"}, "stamp": {pg: "timestamp"}, "instant": {pg: "timestamptz"}, "ints": {pg: "int[]"}, "json": {pg: "jsonb"},
	"num": {"numeric", "trim_scale(%s)"}, "float": {"float8", "(%s + 0)"}, "wild": {"float8", "(%s + 0)"},
	"span": {"interval", "justify_interval(%s)"},
}

var commonSorts = []sort{
	"int", "int", "int", "text", "text", "text", "num", "num", "big", "float", "wild", "char", "bool", "date", "stamp", "instant",
	"span", "ints", "json",
}

// grammar lists the productions of each sort. In them,
//
//	{int}        is an expression of a sort
//	{int.col}    is a column, and {int.const} a constant
//	{T}, {A}     are of the production's own sort, and of one other
//	{int#1}      is the same text wherever it is repeated
//	{op}         is an entry of vocabulary
//
// The productions under "T" serve every sort.
type grammar map[sort][]string

var vocabulary = map[string][]string{
	"op":      list("= | = | <> | < | <= | > | >="),
	"not":     list(" | NOT "),
	"truth":   list("TRUE | FALSE | UNKNOWN"),
	"digit":   list("0 | 1 | 2 | 3 | 5"),
	"divisor": list("2 | 3 | 7 | (-2) | 1000"),
	"field":   list("year | quarter | month | day | dow | doy | week | isoyear | isodow"),
	"clock":   list("hour | minute | second | milliseconds | epoch"),
	"unit":    list("'year' | 'quarter' | 'month' | 'week' | 'day' | 'hour' | 'minute'"),
	"year":    list("2024 | 2023 | 1969 | 2024.5 | 0"),
	"zone":    list("'UTC' | 'America/New_York' | 'Asia/Kolkata'"),
	"like":    list(`'ann' | 'ann%' | 'An%' | '%n' | '%nn%' | 'a_n' | '_' | 'a\%n' | 'a\_%' | 'a.%' | '%' | '' | 'ä%' | '% ' | 'a\\n' | '1%' | '65a%' | '$%'`),
	"regexp":  list(`'^ann' | '^ann$' | 'n$' | 'a.n' | '^.$' | '[A-Z]' | '^(b|ss)$' | '\d+' | '^\w+$' | 'n{2}' | '\s' | '' | '^[^a]' | 'Ä'`),
	"key":     list("'a' | 'b' | 'ann' | '0'"),
	"step":    list("'a' | 'b' | '0' | 0 | 1 | -1"),
	"path":    list("'{a}' | '{a,b}' | '{a,0}' | '{0,a}' | '{}'"),
	"format":  list("'YYYY-MM-DD' | 'HH24:MI' | 'FMMonth' | 'IYYY-IW' | 'Dy Q'"),
}

// plain has what BI tools send, and sources are likely to take.
var plain = grammar{
	"T": list("coalesce({T}, {T}) | CASE WHEN {bool} THEN {T} ELSE {T} END | nullif({T}, {T})"),
	"bool": list(`{A.col} {op} {A.const} | {A.col} {op} {A.const} | {A.col} {op} {A.const} | {A.const} {op} {A.col} | {A} {op} {A} | ` +
		`{A} {op} {A.const} | {A} IS {not}NULL | {A.col} {not}IN ({A.const}, {A.const}, {A.const}) | {A} {not}IN ({A}, {A.const}) | ` +
		`{A} {not}BETWEEN {A.const} AND {A.const} | {A} IS {not}DISTINCT FROM {A} | {bool} IS {not}{truth} | NOT {bool} | NOT {bool} | ` +
		`{bool} AND {bool} | {bool} AND {bool} | {bool} OR {bool} | {bool} OR {bool} | {text} {not}LIKE {like} | {text} {not}ILIKE {like} | ` +
		`{char.col} LIKE {like} | {text} ~ {regexp} | {text} !~* {regexp} | starts_with({text}, {text.const}) | {char} {op} {text} | ` +
		`{int} {op} {num} | {big} {op} {num} | {big} {op} {wild} | {num} {op} {float} | {int} {op} {big} | {date} {op} {stamp} | ` +
		`{instant} {op} {date} | {stamp} {op} {instant} | extract(year FROM {instant.col}) {op} {year} | extract(year FROM {date.col}) {op} {year} | ` +
		`date_part('year', {stamp.col}) {op} {year} | {instant.col}::date {op} {date.const} | date_trunc({unit}, {instant.col}) {op} {instant.const} | ` +
		`date_trunc({unit}, {stamp.col}) {op} {stamp.const} | CASE WHEN {bool} THEN false ELSE true END | {int} {op} ANY ({ints}::int[]) | ` +
		`{int} {op} ALL ({ints}::int[]) | {ints} @> {ints} | {ints} && {ints} | {json} @> {json} | {json} ? {key} | {json.col} ->> {step} {op} {text.const}`),
	"int": list("{int} + {int} | {int} - {int} | {int} % 100 * ({int} % 100) | {int} / {divisor} | {int} % {divisor} | -{int} | abs({int}) | " +
		"length({text}) | {bool}::int | cardinality({ints}) | extract({field} FROM {date})::int | CASE WHEN {int#1} <> 0 THEN {int} / {int#1} END"),
	"big": list("{int}::bigint | {big} / {divisor} | {big} % {divisor}"),
	"num": list("{num} + {num} | {num} - {int} | {num} * {num} | {num} / {divisor} | {big}::numeric | round({num}, {digit}) | abs({num}) | " +
		"floor({num}) | extract({field} FROM {instant}) | extract({clock} FROM {stamp})"),
	"float":   list("{float} + {float} | {float} * {int} | {float} / {divisor} | {int}::float8 | {num}::float8 | round({float}) | ceil({float})"),
	"wild":    list("-{wild} | abs({wild}) | {big}::float8 | floor({wild})"),
	"text":    list("{text} || {text} | lower({text}) | upper({text}) | substr({text}, {digit}, {digit}) | left({text}, {digit}) | trim({text}) | {int}::text | {char}::text"),
	"date":    list("{stamp}::date | {instant}::date | {date} + {digit}"),
	"stamp":   list("{date}::timestamp | date_trunc({unit}, {stamp}) | {instant} AT TIME ZONE {zone}"),
	"instant": list("date_trunc({unit}, {instant}) | {instant} + {span.const}"),
	"json":    list("{json} -> {step}"),
}

// rich adds what mostly runs in the engine.
var rich = grammar{
	"T": list("greatest({T}, {T}) | least({T}, {T}, {T}) | CASE WHEN {bool} THEN {T} WHEN {bool} THEN {T} END | " +
		"CASE {A} WHEN {A} THEN {T} WHEN {A.const} THEN {T} ELSE {T} END | coalesce({T}, {T}, {T})"),
	"bool": list("({A}, {int}) {op} ({A}, {int}) | ({int}, {text}) {not}IN (({int}, {text}), ({int}, {text})) | ROW({A}, {int}) IS {not}NULL | " +
		"{A} BETWEEN SYMMETRIC {A} AND {A} | {text} LIKE ANY (ARRAY[{like}, {like}]) | {text} SIMILAR TO {like} | {int}::bool | {ints} <@ {ints} | " +
		"({stamp}, {stamp}) OVERLAPS ({stamp}, {span}) | {num} {op} ANY (ARRAY[{num}, {num}]) | ({A}, {text}) IS DISTINCT FROM ({A}, {text})"),
	"int": list("{int} & {int} | {int} >> {digit} | strpos({text}, {text}) | octet_length({text}) | ({ints})[{int}] | array_position({ints}, {int}) | " +
		"sign({num})::int | ({num} % 100)::int | gcd({int}, {int}) | num_nulls({A}, {text}) | length({char}) | ({date} - {date}) % 1000 | " +
		"{int} / nullif({int}, 0) | coalesce(0 * {int#1}, CASE WHEN {int#1} IS NOT NULL THEN {int#1} / ({int#1} - {int#1}) END) | " +
		`CASE WHEN {text#1} ~ '^\d{1,3}$' THEN {text#1}::int ELSE {int} END | CASE WHEN {big#1} BETWEEN -99 AND 99 THEN {big#1}::int END | ` +
		"CASE WHEN {int#1} = 0 THEN {int} WHEN {int#2} / {int#1} > 1 THEN {int#2} / {int#1} ELSE {int#2} % {int#1} END | " +
		"CASE jsonb_typeof({json#1}) WHEN 'array' THEN jsonb_array_length({json#1}) END"),
	"big": list("{big} # {big} | CASE WHEN {big#1} < 1000 THEN {big#1} + 1 ELSE {big#1} - 1 END"),
	"num": list("{num} / nullif({num}, 0) | {num} % nullif({num}, 0) | trunc({num}, {digit}) | round({num}, -1) | -{num} | ceil({num}) | " +
		"sqrt(abs({num})) | {float}::numeric | ({num} % 1000)::numeric(8,3) | {int}::numeric(20,4) | extract(epoch FROM {span}) | {big} * {num} | " +
		"CASE WHEN {num#1} > 0 THEN ln({num#1}) END | power({num} % 10, {digit}) | div({num}, {divisor})"),
	"float": list("sqrt(abs({float})) | {float} / nullif({int}, 0) | trunc({float}) | sin({float}) | date_part('{clock}', {instant}) | " +
		"{int}::real::float8 | CASE WHEN {float#1} > 0 THEN ln({float#1}) ELSE {float} END | -{float}"),
	"wild": list("sign({wild}) | {float} | atan({wild})"),
	"text": list("{A}::text | concat({A}, {text}) | concat_ws('-', {text}, {A}) | {text} || {int} | replace({text}, {text}, {text}) | " +
		"right({text}, {int}) | lpad({text}, {digit}, {text}) | reverse({text}) | initcap({text}) | md5({text}) | split_part({text}, 'n', {divisor}) | " +
		"substring({text} FROM {regexp}) | regexp_replace({text}, {regexp}, 'x', 'g') | to_char({stamp}, {format}) | to_char({num}, '9990.99') | " +
		"format('%s %L', {A}, {text}) | array_to_string({ints}, ',', '*') | {json} ->> {step} | {json} #>> {path} | jsonb_typeof({json}) | " +
		"ROW({A}, {int})::text | {text}::varchar(2)::text | ARRAY[{num}, {num}]::text | substring({text} FROM {int})"),
	"char":    list("{text}::char(4)"),
	"date":    list("{date} - {int} % 400"),
	"stamp":   list("{stamp} + {span} | {date} - {span} | {instant}::timestamp | date_bin('15 minutes', {stamp}, '2001-01-01') | {stamp}::timestamp(0)"),
	"instant": list("{stamp}::timestamptz | {date}::timestamptz | {stamp} AT TIME ZONE {zone} | {instant} - {span} | date_trunc({unit}, {instant}, {zone})"),
	"span":    list("{instant.col} - {instant.col} | {span} + {span} | -{span} | {span} * {digit} | {span} / {divisor} | age({instant.col}, {instant.const})"),
	"ints": list("ARRAY[{int}, {int}] | {ints} || {ints} | {ints} || {int} | ({ints})[{int}:{digit}] | array_remove({ints}, {int}) | " +
		"array_positions({ints}, {int})"),
	"json": list("to_jsonb({int}) | to_jsonb({ints}) | jsonb_build_object({key}, {text}, 'z', {bool}) | jsonb_build_array({int}, {json}) | " +
		"{json} || {json} | {json} #> {path} | jsonb_strip_nulls({json})"),
}

// fallible expressions stand alone in a select list, and have one way to fail.
var fallible = list("{int} / {int} | {int} % {int} | {big} + {big} | {big} * {int} | -{big} | abs({big}) | {big}::int | {big}::smallint | " +
	"{num} / {num} | {num}::int | {num}::numeric(4,2) | {float} / {int} | {wild} * {wild} | {wild} + {wild} | {wild}::bigint | {wild}::real | " +
	"sqrt({float}) | ln({num}) | {text}::int | {text}::numeric | substr({text}, 1, {int}) | jsonb_array_length({json}) | " +
	"CASE WHEN {bool} THEN {int} / {int} END | coalesce({int}, {int} / {int})")

// aggregates lists the calls of each sort whose result does not depend on the order of rows.
// {filter} and {distinct} may be empty, and {over} is a window or nothing.
var aggregates = grammar{
	"T":    list("min({T}){filter}{over} | max({T}){filter}{over}"),
	"bool": list("bool_and({bool}){filter}{over} | bool_or({bool}){filter}{over} | count({A}){over} {op} {digit}"),
	"int":  list("(count(*){filter}{over})::int | (sum({distinct}{int}){filter}{over} % 10000)::int"),
	"big":  list("count(*){filter}{over} | count({distinct}{A}){filter}{over} | sum({distinct}{int}){filter}{over}"),
	"num": list("sum({num}){filter}{over} | sum({distinct}{big}){filter}{over} | avg({distinct}{int}){filter}{over} | avg({big}){over} | " +
		"avg({num}){filter}{over} | var_samp({int}){over} | stddev_pop({num}){over}"),
	"float": list("sum({float.col}){filter}{over} | avg({float.col}){filter}{over} | sum({distinct}{int}::float8){over}"),
	"char":  list("min({char}){over}::char(4)"),
	"ints":  list("ARRAY[min({int}){over}, max({int}){over}]"),
	"json":  list("to_jsonb(count({A}){over})"),
	"span":  list("sum({span}){filter}{over} | avg({span}){over}"),
}

// orderedAggregates cannot have a window.
var orderedAggregates = grammar{
	"T":     list("percentile_disc(0.{digit}) WITHIN GROUP (ORDER BY {T}){filter}"),
	"int":   list("mode() WITHIN GROUP (ORDER BY {int})"),
	"big":   list("rank({digit}) WITHIN GROUP (ORDER BY {int.col} DESC)"),
	"float": list("percentile_cont(0.{digit}) WITHIN GROUP (ORDER BY {float})"),
	"text":  list("string_agg({distinct}{text#1}, ',' ORDER BY {text#1}){filter}"),
	"ints":  list("array_agg({distinct}{int#1} ORDER BY {int#1} DESC){filter}"),
	"json":  list("jsonb_agg({text#1} ORDER BY {text#1} NULLS FIRST){filter}"),
}

// ranges are sort keys, each with an offset for a frame. A numeric one must have at most 17 whole digits.
var ranges = []struct{ key, offset string }{
	{"{int}", "2"}, {"{num} % 1000", "1.5"}, {"{float}", "1.5"}, {"{stamp}", "interval '1 day'"}, {"{date}", "interval '2 mons'"},
}

// rankings need only an order, and positions need one without ties.
var (
	rankings  = grammar{"big": list("rank(){over} | dense_rank(){over}"), "float": list("percent_rank(){over} | cume_dist(){over}")}
	positions = grammar{
		"T":   list("lag({T}){over} | lead({T}, {digit}, {T}){over} | first_value({T}){over} | last_value({T}){over} | nth_value({T}, 2){over}"),
		"int": list("ntile(3){over}"),
		"big": list("row_number(){over}"),
	}
)
