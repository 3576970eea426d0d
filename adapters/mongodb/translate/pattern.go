package translate

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A pattern is a regular expression for MongoDB, in which a dot also matches a line break.
type pattern struct {
	text   string
	prefix string // of every match
	// wordy is set if a match holds a character that only the text of a string can.
	wordy bool
}

func (p pattern) regex() bson.Regex { return bson.Regex{Pattern: p.text, Options: "s"} }

// scalarLetters are those in the text of numbers, dates, booleans and ObjectIds.
const scalarLetters = "0123456789abcdef+-.:ETZ" + "true" + "false" + "NaN" + "Infinity"

// addClass matches one of some characters.
func (p *pattern) addClass(class ...rune) {
	p.wordy = p.wordy || !strings.ContainsAny(string(class), scalarLetters)
	if len(class) == 1 {
		p.text += regexp.QuoteMeta(string(class))
	} else {
		p.text += "[" + string(class) + "]" // only letters have several cases
	}
}

// preimage lists the characters that a change of case turns into c.
func preimage(change func(rune) rune, c rune) []rune {
	class := []rune{c, 'İ', 'ı'} // these two change case, but fold to nothing
	for r := unicode.SimpleFold(c); r != c; r = unicode.SimpleFold(r) {
		class = append(class, r)
	}
	return slices.DeleteFunc(class, func(r rune) bool { return change(r) != c })
}

type patternOperator struct {
	parse   func(source string, anyCase bool) (pattern, bool)
	anyCase bool
	negated bool
}

var patternOperators = map[string]patternOperator{
	"~~(text,text)": {parseLike, false, false}, "!~~(text,text)": {parseLike, false, true},
	"~~*(text,text)": {parseLike, true, false}, "!~~*(text,text)": {parseLike, true, true},
	"~(text,text)": {parseRegexp, false, false}, "!~(text,text)": {parseRegexp, false, true},
	"~*(text,text)": {parseRegexp, true, false}, "!~*(text,text)": {parseRegexp, true, true},
	"starts_with(text,text)": {parsePrefix, false, false}, "^@(text,text)": {parsePrefix, false, false},
}

// maxPattern keeps a pattern within what MongoDB compiles.
const maxPattern = 1000

func patternOf(call *plan.Call) (p pattern, negated bool, err error) {
	operator := patternOperators[call.Func.Sig]
	source, ok := constantOf[string](call.Args[1])
	if ok = ok && len(source) <= maxPattern; ok {
		p, ok = operator.parse(source, operator.anyCase)
	}
	if !ok {
		return p, false, fdw.Refuse("MongoDB may read this pattern differently")
	}
	return p, operator.negated, nil
}

func constantOf[T any](e plan.Expr) (value T, ok bool) {
	if constant, isConstant := e.(*plan.Const); isConstant {
		value, ok = constant.Value.(T)
	}
	return value, ok
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

func parsePrefix(prefix string, _ bool) (pattern, bool) {
	return parseLike(likeEscaper.Replace(prefix)+"%", false)
}

// parseLike matches each part between two % at its first place, and never goes back
// on it. MongoDB gives up on a match that backtracks too long.
func parseLike(source string, anyCase bool) (p pattern, ok bool) {
	var parts []string
	fixed, escaped := !anyCase, false
	for _, c := range source {
		switch {
		case !escaped && c == '\\':
			escaped = true
			continue
		case !escaped && c == '%':
			parts, p.text, fixed = append(parts, p.text), "", false
		case !escaped && c == '_':
			p.text, fixed = p.text+".", false
		case anyCase:
			p.addClass(preimage(unicode.ToLower, unicode.ToLower(c))...)
		default:
			p.addClass(c)
		}
		if escaped = false; fixed {
			p.prefix += string(c)
		}
	}
	last := p.text
	p.text = "^"
	for i, part := range parts {
		switch {
		case i == 0 || part == "":
			p.text += part
		case p.text == "^": // without an anchor, the server skips ahead to the first character
			p.text = part + "(*COMMIT)"
		default:
			p.text += "(?>.*?" + part + ")"
		}
	}
	if parts == nil {
		p.text += last + `\z`
	} else if last != "" {
		p.text += ".*" + last + `\z`
	}
	return p, !escaped
}

// The syntax that PostgreSQL and MongoDB read alike.
var (
	regexpAtom       = regexp.MustCompile(`^(?s:\\d|\\[[:punct:] ]|\[\^?-?(?:[^][\\^-]-[^][\\-]|[^][\\^-])+-?\]|[^][\\(){}|*+?^$])`)
	regexpQuantifier = regexp.MustCompile(`^(?:[*+?]|\{\d\d?(?:,\d?\d?)?\})`)
)

// maxChoices bounds the quantifiers and alternatives, among which a match may backtrack.
const (
	maxChoices   = 8
	maxUnbounded = 2
)

// parseRegexp takes a subset without classes that depend on the locale, and without repeated groups.
func parseRegexp(source string, anyCase bool) (p pattern, ok bool) {
	choices, unbounded := 0, 0
	fixed := !anyCase && strings.HasPrefix(source, "^") && !strings.Contains(source, "|")
	for rest := source; rest != ""; {
		atom := regexpAtom.FindString(rest)
		if atom == "" {
			size := 1
			switch {
			case strings.HasPrefix(rest, "(?:"):
				size = 3
			case strings.HasPrefix(rest, ")?"):
				size, choices = 2, choices+1
			case !strings.ContainsAny(rest[:1], "()|^$"):
				return p, false
			}
			fixed = fixed && rest == source
			p.text, rest = p.text+strings.Replace(rest[:size], "$", `\z`, 1), rest[size:]
			continue
		}
		quantifier := regexpQuantifier.FindString(rest[len(atom):])
		rest = rest[len(atom)+len(quantifier):]
		if strings.ContainsAny(quantifier, "?,") {
			choices++
		}
		if quantifier == "*" || quantifier == "+" || strings.HasSuffix(quantifier, ",}") {
			unbounded++
		}
		letters := []rune(strings.TrimPrefix(atom, `\`))
		single := len(letters) == 1 && atom != "." && atom != `\d`
		switch c := letters[0]; {
		case single && anyCase && unicode.ToLower(c) != unicode.ToUpper(c):
			atom = "[" + string([]rune{unicode.ToLower(c), unicode.ToUpper(c)}) + "]"
		case atom[0] == '[' && (anyCase || strings.ContainsAny(atom[1:2], ":.=")):
			return p, false
		}
		if fixed = fixed && single && quantifier == ""; fixed {
			p.prefix += string(letters)
		}
		p.text += atom + quantifier
	}
	p.wordy = strings.ContainsFunc(p.prefix, func(c rune) bool { return !strings.ContainsRune(scalarLetters, c) })
	_, err := regexp.Compile(p.text)
	return p, err == nil && unbounded <= maxUnbounded && choices+strings.Count(source, "|")/4 <= maxChoices
}

func (m matcher) patternTest(call *plan.Call, negated bool) (filter, error) {
	p, inverse, err := patternOf(call)
	f := m.stored(call.Args[0])
	if err != nil {
		return filter{}, err
	}
	if f == nil {
		return filter{}, errNoTest
	}
	return m.matches(f, p, negated != inverse)
}

// caseEquals is upper(f) = constant, or the same for lower. MongoDB's $toUpper knows only ASCII.
func (m matcher) caseEquals(f *field, change func(rune) rune, constants []types.Value, negated bool) (filter, error) {
	if slices.Contains(constants, nil) && negated {
		return filter{match: never}, nil
	}
	var choices []string
	wordy := true
	for _, constant := range constants {
		text, ok := constant.(string)
		if !ok || strings.Map(change, text) != text {
			continue
		}
		var p pattern
		for _, c := range text {
			p.addClass(preimage(change, c)...)
		}
		choices, wordy = append(choices, p.text), wordy && p.wordy
	}
	if choices == nil {
		choices = []string{"(?!)"}
	}
	text := "^(?:" + strings.Join(choices, "|") + `)\z`
	if len(text) > 4*maxPattern {
		return filter{}, errNoTest
	}
	return m.matches(f, pattern{text: text, wordy: wordy}, negated)
}

// matches applies a pattern to a text column's strings, and to the text of its other scalars.
func (m matcher) matches(f *field, p pattern, negated bool) (filter, error) {
	if f.AnyScalar || !isText(f.Type.OID) || m.loose && negated {
		return filter{}, errNoTest
	}
	out := filter{match: doc(f.key(), p.regex()), checks: []*field{f}}
	if negated {
		out.match = doc(f.key(), doc("$type", bson.A{"string", "symbol"}, "$not", p.regex()))
	}
	test := func(text any) any {
		return op("$ne", doc("$regexMatch", doc("input", text, "regex", p.regex())), negated)
	}
	switch {
	case f.trusted():
	case p.wordy && !negated && f.facts.Large(): // one test for each document, and no search for misfits
		if !f.index().Member {
			out.match = lastly(out.match)
		}
	case p.wordy && !negated:
		out.match = anyOf(out.match, doc(f.key(), doc("$type", append(bson.A{"object"}, rareTypes...))))
	case m.loose:
		out.match = anyOf(out.match, doc(f.key(), doc("$type", append(otherTypes(f), "objectId"))))
	case p.prefix != "" && !negated:
		ids, _ := span{f, []bound{{plan.Ge, p.prefix}, {plan.Lt, p.prefix + "g"}}}.brackets()
		r, _ := f.read()
		out.match = anyOf(out.match, doc(f.key(), ids[1], "$expr", test(r.value)), otherText(f, test))
	default:
		out.match = anyOf(out.match, otherText(f, test, "objectId"))
	}
	return out, nil
}
