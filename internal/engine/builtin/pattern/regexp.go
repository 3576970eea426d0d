package pattern

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

// regexpFunctions lists the parameters that follow the text and the pattern. A call
// may leave out any number of them at the end, down to required.
var regexpFunctions = []struct {
	name, parameters string
	required         int
	allowsGlobal     bool
	run              func(call) (types.Value, error)
}{
	{"substring", "", 0, false, substring},
	{"regexp_like", "flags", 0, false, func(c call) (types.Value, error) { return c.re.matches(c.s), nil }},
	{"regexp_count", "start flags", 0, false, count},
	{"regexp_instr", "start n endoption flags subexpr", 0, false, instr},
	{"regexp_substr", "start n flags subexpr", 0, false, substr},
	{"regexp_match", "flags", 0, false, firstMatch},
	{"regexp_matches", "flags", 0, true, allMatches},
	{"regexp_replace", "replacement flags", 1, true, replace},
	{"regexp_replace", "replacement start n flags", 2, true, replace},
	{"regexp_split_to_array", "flags", 0, false, split},
	{"regexp_split_to_table", "flags", 0, false, split},
}

// call holds the arguments of one of regexpFunctions.
type call struct {
	re                    *regexp
	s, flags, replacement string
	start                 int // in bytes; past the end if the text is too short
	n                     int64
	endOption, subexpr    int64
}

func defineRegexps(t kernel.Table) {
	for name, flags := range map[string]string{"~": "", "~*": "i"} {
		for prefix, want := range map[string]bool{"": true, "!": false} {
			t.Define(prefix+name, operator(unchanged[string], flags, want), subjects...)
			t.Define(prefix+name, operator(inCollationC, flags, want), "name,text")
		}
	}
	for _, f := range regexpFunctions {
		parameters := strings.Fields(f.parameters)
		k := caching(compileRegexp, func(compiled *cache[*regexp]) kernel.Kernel {
			return kernel.Strict(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
				c, err := readCall(f.name, parameters, args)
				if err != nil {
					return nil, err
				}
				if !f.allowsGlobal && c.global() {
					return nil, types.Errorf(pgerrcode.InvalidParameterValue, `%s() does not support the "global" option`, f.name)
				}
				if c.re, err = compiled.get(args[1].(string), c.flags); err != nil {
					return nil, err
				}
				result, err := f.run(c)
				if c.re.err != nil {
					return nil, c.re.err
				}
				return result, err
			})
		})
		argTypes := []string{"text", "text"}
		for _, parameter := range parameters {
			argType := "int4"
			if parameter == "flags" || parameter == "replacement" {
				argType = "text"
			}
			argTypes = append(argTypes, argType)
		}
		for given := 2 + f.required; given <= len(argTypes); given++ {
			t.Define(f.name, k, strings.Join(argTypes[:given], ","))
		}
	}
}

func operator(prepare func(string) string, flags string, want bool) kernel.Kernel {
	return caching(compileRegexp, func(c *cache[*regexp]) kernel.Kernel {
		return kernel.Of2(func(s, pattern string) (bool, error) {
			re, err := c.get(prepare(pattern), flags)
			if err != nil {
				return false, err
			}
			matches := re.matches(prepare(s))
			return matches == want, re.err
		})
	})
}

func readCall(function string, parameters []string, args []types.Value) (call, error) {
	c := call{s: args[0].(string), n: 1}
	for i, arg := range args[2:] {
		number, _ := arg.(int64)
		valid := number >= 0
		switch parameters[i] {
		case "flags":
			c.flags = arg.(string)
		case "replacement":
			c.replacement = arg.(string)
		case "start":
			if c.start, valid = text.Offset(c.s, number-1), number > 0; c.start == len(c.s) && number-1 > text.Length(c.s) {
				c.start++
			}
		case "n":
			c.n, valid = number, number > 0 || number == 0 && function == "regexp_replace"
		case "endoption":
			c.endOption, valid = number, number == 0 || number == 1
		case "subexpr":
			c.subexpr = number
		}
		if !valid {
			return c, types.Errorf(pgerrcode.InvalidParameterValue, `invalid value for parameter "%s": %d`, parameters[i], number)
		}
	}
	if c.global() && !slices.Contains(parameters, "n") {
		c.n = 0
	}
	return c, nil
}

func (c call) global() bool { return strings.Contains(c.flags, "g") }

// chosen visits the nth match, or every match if n is 0.
func (c call) chosen(yield func() bool) {
	var seen int64
	for range c.re.all(c.s, c.start) {
		if seen++; seen >= c.n && (!yield() || c.n > 0) {
			return
		}
	}
}

// reported are the groups of the current match, or the whole of it if there are none.
func (c call) reported() []span { return c.re.groups[min(len(c.re.groups)-1, 1):] }

func (c call) value(group span) types.Value {
	if group == unset {
		return nil
	}
	return c.s[group.from:group.to]
}

// selected is the group subexpr of the nth match.
func (c call) selected() span {
	for range c.chosen {
		if c.subexpr == 0 {
			return c.re.groups[0]
		}
		if groups := c.reported(); c.subexpr <= int64(len(groups)) {
			return groups[c.subexpr-1]
		}
	}
	return unset
}

func substring(c call) (types.Value, error) {
	c.n, c.subexpr = 1, 1
	return substr(c)
}

func substr(c call) (types.Value, error) {
	group := c.selected()
	return c.value(group), c.re.err
}

func instr(c call) (types.Value, error) {
	group := c.selected()
	if group == unset {
		return int64(0), nil
	}
	return text.Length(c.s[:[]int{group.from, group.to}[c.endOption]]) + 1, nil
}

func count(c call) (types.Value, error) {
	var matches int64
	for range c.re.all(c.s, c.start) {
		matches++
	}
	return matches, nil
}

func (c call) groupValues() []types.Value {
	var values []types.Value
	for _, group := range c.reported() {
		values = append(values, c.value(group))
	}
	return values
}

func firstMatch(c call) (types.Value, error) {
	if !c.re.find(c.s, 0) {
		return nil, nil
	}
	return c.groupValues(), nil
}

func allMatches(c call) (types.Value, error) {
	rows := []types.Value{}
	for range c.chosen {
		rows = append(rows, c.groupValues())
	}
	return rows, nil
}

// split ignores an empty match at either end of the text, or right after another match.
func split(c call) (types.Value, error) {
	var parts []types.Value
	from, lastEnd := 0, 0
	for range c.re.all(c.s, 0) {
		match := c.re.groups[0]
		if match.from < len(c.s) && match.to > lastEnd {
			parts, from = append(parts, c.s[from:match.from]), match.to
		}
		lastEnd = match.to
	}
	return append(parts, c.s[from:]), nil
}

// maxReplaced is the size of PostgreSQL's largest string.
const maxReplaced = 1 << 30

func replace(c call) (types.Value, error) {
	var out []byte
	from := 0
	for range c.chosen {
		out = c.expand(append(out, c.s[from:c.re.groups[0].from]...))
		if from = c.re.groups[0].to; len(out) > maxReplaced {
			return nil, types.Errorf(pgerrcode.ProgramLimitExceeded, "string is too long")
		}
	}
	return string(append(out, c.s[from:]...)), nil
}

// expand appends the replacement, in which \1 to \9 are groups and \& is the match.
func (c call) expand(out []byte) []byte {
	for rest := c.replacement; ; {
		plain, escaped, _ := strings.Cut(rest, `\`)
		if escaped == "" {
			return append(out, rest...)
		}
		out, rest = append(out, plain...), escaped[1:]
		switch group := strings.IndexByte("&123456789", escaped[0]); {
		case group >= len(c.re.groups):
		case group >= 0:
			part, _ := c.value(c.re.groups[group]).(string)
			out = append(out, part...)
		case escaped[0] == '\\':
			out = append(out, '\\')
		default:
			out = append(out, '\\', escaped[0])
		}
	}
}
