package functions_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func randomText(r *rand.Rand, alphabet string, most int) string {
	letters := []rune(alphabet)
	text := make([]rune, r.IntN(most+1))
	for i := range text {
		text[i] = pick(r, letters)
	}
	return string(text)
}

func randomNumber(r *rand.Rand) string {
	digits := func() string {
		return randomText(r, pick(r, []string{"0123456789", "0123456789", "09", "0001"}), pick(r, []int{1, 2, 5, 30}))
	}
	return pick(r, []string{"", "", "", "-"}) + "0" + digits() + "." + digits()
}

func randomSubject(r *rand.Rand) string { return randomText(r, "aaabbcA é\n", 8) }

var (
	regexpAtoms       = strings.Fields(`a a a b b c . . é A [ab] [^a] \w \W \s [[:upper:]] [a-c]`)
	regexpConstraints = strings.Fields(`^ $ \m \M \y \Y \A \Z (?=a) (?!b) (?<=a) (?<!b)`)
	regexpQuantifiers = strings.Fields(`* + ? *? +? ?? {2} {0,2} {1,2}? {2,} {1,1} {1,1}? {0}`)
)

func randomRegexp(r *rand.Rand, depth int) string {
	var out strings.Builder
	for range 1 + r.IntN(3) {
		switch n := r.IntN(20); {
		case n == 0:
			out.WriteString("|")
			continue
		case n == 1:
			out.WriteString(pick(r, regexpConstraints))
			continue
		case n == 2 && r.IntN(3) == 0:
			out.WriteString(`\1`)
		case n < 10 && depth > 0:
			fmt.Fprintf(&out, "(%s%s)", pick(r, []string{"", "", "?:"}), randomRegexp(r, depth-1))
		default:
			out.WriteString(pick(r, regexpAtoms))
		}
		if r.IntN(2) == 0 {
			out.WriteString(pick(r, regexpQuantifiers))
		}
	}
	return out.String()
}

var (
	nestedDocuments = slices.Repeat(values(`{"a": [1, 2.5, "3", [4, "a\nb"]], "b": {"a": true, "b": null}} | [{"a": 1, "b": "A"}, {"a": [0, -2]}, "t", 1e2]`), 8)
	pathLiterals    = values(`1 | 0 | -2.50 | 1e1 | 0x1_0 | .5 | "a" | "\x41\u{1F600}\v" | null | true | $v | 1a | "`)
	pathAccessors   = values(`.a | .a | .b | ."a" | .* | [*] | [*] | [0] | [last] | [1 to last, 0] | [-1 to 1.9] | ["a"] | .** | .**{1} | .**{last} | ` +
		`.**{1 to 2} | .type() | .size() | .abs() | .floor() | .ceiling() | .double() | .number() | .integer() | .bigint() | .boolean() | .string()`)
)

// randomPath starts from $, or in a filter from @.
func randomPath(r *rand.Rand, from string, depth int) string {
	path := from
	switch n := r.IntN(12); {
	case n == 0:
		return pick(r, pathLiterals)
	case n == 1 && depth > 0:
		return randomPath(r, from, depth-1) + pick(r, values(" +  |  -  |  *  |  /  |  % ")) + randomPath(r, pick(r, []string{from, "(2)"}), depth-1)
	case n == 2 && depth > 0:
		path = pick(r, values("( | ( | -( | +(")) + randomPath(r, from, depth-1) + ")"
	}
	for range r.IntN(4) {
		if depth > 0 && r.IntN(4) == 0 {
			path += " ? (" + randomPathTest(r, "@", depth-1) + ")"
		} else {
			path += pick(r, pathAccessors)
		}
	}
	return path
}

func randomPathTest(r *rand.Rand, from string, depth int) string {
	path := randomPath(r, from, depth)
	switch n := r.IntN(10); {
	case n < 2 && depth > 0:
		return randomPathTest(r, from, depth-1) + pick(r, values(" &&  |  || ")) + randomPathTest(r, from, depth-1)
	case n < 4 && depth > 0:
		return fmt.Sprintf(pick(r, values("!(%s) | (%s) is unknown | (%s)")), randomPathTest(r, from, depth-1))
	case n == 4:
		return "exists(" + path + ")"
	case n == 5:
		return path + pick(r, values(` starts with "a" |  starts with $v |  like_regex "^a" flag "i" |  like_regex "a.b" |  like_regex "^b" flag "ms"`))
	}
	return path + pick(r, values(" ==  |  !=  |  <>  |  <  |  >= ")) + pick(r, append(pathLiterals[:11:11], from+".a"))
}

// TestRandomArguments tries the functions that are programs of their own, decimal
// arithmetic, regular expressions and JSON paths, on more than edge values.
func TestRandomArguments(t *testing.T) {
	t.Parallel()
	b := emptyBench(t)
	r := rand.New(rand.NewPCG(1, 0))
	makers := map[string]func() string{
		"{number}":  func() string { return constant(randomNumber(r), "numeric") },
		"{small}":   func() string { return fmt.Sprintf("(%.*f)::numeric", r.IntN(6), r.NormFloat64()*8) },
		"{places}":  func() string { return fmt.Sprint(r.IntN(40) - 10) },
		"{subject}": func() string { return constant(randomSubject(r), "text") },
		"{regexp}":  func() string { return constant(randomRegexp(r, 2), "text") },
		"{path}": func() string {
			return constant(pick(r, values(" |  | strict "))+randomPath(r, "$", 2), "text") + "::jsonpath"
		},
		"{test}": func() string {
			return constant(pick(r, values(" | strict "))+randomPathTest(r, "$", 2), "text") + "::jsonpath"
		},
		"{shallow}": func() string { return constant(randomPath(r, "$", 1), "text") + "::jsonpath" },
		"{json}":    func() string { return constant(pick(r, append(values(documents), nestedDocuments...)), "jsonb") },
		"{like}":    func() string { return constant(randomText(r, `aab%%_\é`, 5), "text") },
	}
	placeholders := regexp.MustCompile(`\{\w+\}`)
	for _, template := range values(`{number} * {number} | {number} / {number} | {number} % {number} | div({number}, {number}) | ` +
		`round({number}, {places}) | sqrt({number}) | ln({number}) | log({number}, {number}) | exp({small}) | power({number}, {small}) | ` +
		`power({small}, {places}) | gcd({number}, {number}) | width_bucket({number}, {number}, {number}, 10) | ({number})::float8::numeric | ` +
		`{shallow} | jsonb_path_query_array({json}, {path}, '{"v": "a"}') | jsonb_path_query_array({json}, {path}, '{"v": 1}', true) | ` +
		`{json} @? {path} | {json} @@ {test} | jsonb_path_match({json}, {test}, '{"v": [1]}') | ` +
		`{subject} LIKE {like} | {subject} ILIKE {like} | {subject} ~ {regexp} | {subject} ~* {regexp} | regexp_match({subject}, {regexp}) | ` +
		`regexp_match({subject}, {regexp}, 'n') | regexp_replace({subject}, {regexp}, '<\1>', 'g') | regexp_split_to_array({subject}, {regexp})`) {
		exprs := make([]string, 5**combinations)
		for i := range exprs {
			exprs[i] = placeholders.ReplaceAllStringFunc(template, func(name string) string { return makers[name]() })
		}
		b.current, b.reported = template, 0
		b.compareAll("", exprs)
	}
}
