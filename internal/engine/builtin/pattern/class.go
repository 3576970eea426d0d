package pattern

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

// class is a set of characters. The named ones are those of the C library's C.UTF-8.
type class = func(rune) bool

func isDigit(r rune) bool { return r >= '0' && r <= '9' }
func isAlpha(r rune) bool { return text.IsAlphanumeric(r) && !isDigit(r) }
func isWord(r rune) bool  { return r == '_' || text.IsAlphanumeric(r) }
func isGraph(r rune) bool { return isPrint(r) && !isSpace(r) }

func isSpace(r rune) bool {
	return unicode.IsSpace(r) && !strings.ContainsRune("\u0085\u00a0\u2007\u202f", r)
}

func isPrint(r rune) bool { return unicode.IsGraphic(r) || unicode.In(r, unicode.Cf, unicode.Co) }

var namedClasses = map[string]class{
	"alnum": text.IsAlphanumeric, "alpha": isAlpha, "digit": isDigit, "word": isWord,
	"space": isSpace, "print": isPrint, "graph": isGraph, "cntrl": unicode.IsControl,
	"ascii":  func(r rune) bool { return r <= unicode.MaxASCII },
	"blank":  func(r rune) bool { return r == ' ' || r == '\t' },
	"punct":  func(r rune) bool { return isGraph(r) && !text.IsAlphanumeric(r) },
	"xdigit": func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) },
	"lower": func(r rune) bool {
		return unicode.ToUpper(r) != r || unicode.In(r, unicode.Ll, unicode.Other_Lowercase)
	},
	"upper": func(r rune) bool {
		return unicode.ToLower(r) != r || unicode.In(r, unicode.Lu, unicode.Other_Uppercase)
	},
}

// constraints are the escapes that match a place, given the characters around it.
var constraints = map[rune]func(before, after rune) bool{
	'A': func(before, _ rune) bool { return before == none },
	'Z': func(_, after rune) bool { return after == none },
	'm': func(before, after rune) bool { return !isWord(before) && isWord(after) },
	'M': func(before, after rune) bool { return isWord(before) && !isWord(after) },
	'y': func(before, after rune) bool { return isWord(before) != isWord(after) },
	'Y': func(before, after rune) bool { return isWord(before) == isWord(after) },
}

func oneOf(c class) *node { return &node{kind: character, accepts: c, size: 1} }

func constraint(holds func(before, after rune) bool) *node {
	return &node{kind: assertion, holds: holds, size: 1}
}

// anything matches every text.
func anything() *node {
	return rounds(oneOf(func(rune) bool { return true }), 0, unbounded, indifferent)
}

func (p *parser) character(r rune) *node { return oneOf(p.single(r)) }

func (p *parser) single(r rune) class {
	lower, upper := r, r
	if p.ignoreCase {
		lower, upper = unicode.ToLower(r), unicode.ToUpper(r)
	}
	return func(c rune) bool { return c == lower || c == upper }
}

func (p *parser) span(low, high rune) class {
	if low > high {
		p.fail("invalid character range")
	}
	otherCases := map[rune]bool{}
	for _, cases := range unicode.CaseRanges {
		for r := max(low, rune(cases.Lo)); p.ignoreCase && r <= min(high, rune(cases.Hi)); r++ {
			otherCases[unicode.ToLower(r)], otherCases[unicode.ToUpper(r)] = true, true
		}
	}
	return func(r rune) bool { return r >= low && r <= high || otherCases[r] }
}

// takeShorthand reads the letter of \d, \s or \w, or of their complements in upper case.
func (p *parser) takeShorthand() class {
	i := strings.IndexRune("dswDSW", p.peek())
	if i < 0 {
		return nil
	}
	p.next()
	c := []class{isDigit, isSpace, isWord}[i%3]
	return func(r rune) bool { return c(r) == (i < 3) }
}

func (p *parser) bracket() *node {
	negated := p.take("^")
	var members []class
	for p.err == nil && (members == nil || !p.take("]")) {
		if members != nil && p.startsRange() {
			return p.fail("invalid character range")
		}
		member, r := p.member()
		if member == nil && p.startsRange() {
			p.next()
			notCharacter, high := p.member()
			if notCharacter != nil {
				return p.fail("invalid character range")
			}
			member = p.span(r, high)
		} else if member == nil {
			member = p.single(r)
		}
		members = append(members, member)
	}
	if negated && p.stopAtNewline {
		members = append(members, p.single('\n'))
	}
	return oneOf(func(r rune) bool {
		return slices.ContainsFunc(members, func(c class) bool { return c(r) }) != negated
	})
}

func (p *parser) startsRange() bool { return p.peek() == '-' && !strings.HasPrefix(p.rest, "-]") }

// member reads a class, or else a character, within brackets.
func (p *parser) member() (class, rune) {
	switch {
	case p.take("[:"):
		name := p.upTo(":]")
		if p.ignoreCase && (name == "lower" || name == "upper") {
			name = "alpha"
		}
		if namedClasses[name] == nil {
			p.fail("invalid character class")
		}
		return namedClasses[name], none
	case p.take("[."):
		return nil, p.collatingElement(".]")
	case p.take("[="):
		return p.single(p.collatingElement("=]")), none
	case p.take(`\`):
		if c := p.takeShorthand(); c != nil {
			return c, none
		}
		if _, isReference := p.takeGroupNumber(); isReference {
			p.fail(badEscape)
		}
		return nil, p.escapedCharacter()
	case p.rest == "":
		p.fail("brackets [] not balanced")
	}
	return nil, p.next()
}

func (p *parser) upTo(closing string) string {
	name, rest, found := strings.Cut(p.rest, closing)
	if p.rest = rest; !found {
		p.fail("brackets [] not balanced")
	}
	return name
}

func (p *parser) collatingElement(closing string) rune {
	switch name := []rune(p.upTo(closing)); len(name) {
	case 0:
		p.fail("invalid collating element")
	case 1:
		return name[0]
	default:
		p.stop(types.Unsupported("a named collating element in a regular expression"))
	}
	return none
}
