package pattern

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

type options struct {
	ignoreCase, literal, expanded bool
	stopAtNewline, anchorAtLines  bool
	otherSyntax                   bool // basic or extended, not advanced
}

// set applies one letter of a flags argument or of a (?flags) prefix.
func (o *options) set(flag rune) (known bool) {
	switch flag {
	case 'c', 'i':
		o.ignoreCase = flag == 'i'
	case 't', 'x':
		o.expanded = flag == 'x'
	case 'q':
		o.literal = true
	case 'b', 'e':
		o.otherSyntax = true
	case 'm', 'n', 'p', 's', 'w':
		o.stopAtNewline, o.anchorAtLines = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
	default:
		return false
	}
	return true
}

// parser reads an advanced regular expression. After an error it sees no more input.
type parser struct {
	options
	rest         string
	err          error
	closed       []bool // by group, from 1: whether its ) has been read
	depth        int
	inLookaround bool
	forNames     bool
}

const (
	maxDepth      = 1000
	maxBound      = 255
	tooComplex    = "regular expression is too complex"
	badQuantifier = "quantifier operand invalid"
)

func compileRegexp(site *kernel.Site, pattern, flags string) (*regexp, error) {
	p := &parser{rest: pattern, forNames: site.Args[0].OID == types.Name}
	for _, flag := range flags {
		if flag != 'g' && !p.set(flag) {
			return nil, types.Errorf(pgerrcode.InvalidParameterValue, `invalid regular expression option: "%c"`, flag)
		}
	}
	if p.literal && (p.expanded || p.stopAtNewline || p.anchorAtLines) {
		p.fail("invalid argument to regex function")
	}
	if len(pattern) > maxSize {
		p.fail(tooComplex)
	}
	p.prefixes()
	if p.otherSyntax {
		return nil, types.Unsupported("the basic or extended syntax of regular expressions")
	}
	root := p.alternatives()
	switch {
	case p.rest != "":
		p.fail("parentheses () not balanced")
	case root.size >= maxSize:
		p.fail(tooComplex)
	}
	return newRegexp(site, root, len(p.closed), p.ignoreCase), p.err
}

// fail records an error, and gives an atom to go on with.
func (p *parser) fail(reason string) *node {
	return p.stop(types.Errorf(pgerrcode.InvalidRegularExpression, "invalid regular expression: %s", reason))
}

func (p *parser) stop(err error) *node {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
	return branch(nil)
}

func (p *parser) peek() rune {
	if p.rest == "" {
		return none
	}
	r, _ := utf8.DecodeRuneInString(p.rest)
	return r
}

func (p *parser) next() rune {
	r := p.peek()
	p.rest = p.rest[max(utf8.RuneLen(r), 0):]
	return r
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) prefixes() {
	if p.literal {
		return
	}
	if p.literal = p.take("***="); p.literal {
		return
	}
	p.take("***:")
	if rest, ok := strings.CutPrefix(p.rest, "(?"); !ok || strings.IndexFunc(rest, isAlpha) != 0 {
		return
	}
	for p.take("(?"); !p.take(")") && p.err == nil; {
		if !p.set(p.next()) {
			p.fail("invalid embedded option")
		}
	}
}

// skipBlanks passes over the white space and comments of the expanded syntax.
func (p *parser) skipBlanks() {
	for p.expanded {
		if p.rest = strings.TrimLeftFunc(p.rest, isSpace); !p.take("#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) skipComments() {
	for p.skipBlanks(); p.take("(?#"); p.skipBlanks() {
		_, p.rest, _ = strings.Cut(p.rest, ")")
	}
}

func (p *parser) alternatives() *node {
	var branches, atoms []*node
	for p.literal && p.rest != "" {
		atoms = append(atoms, p.character(p.next()))
	}
	for {
		p.skipComments()
		if r := p.peek(); r != none && r != ')' && r != '|' {
			atoms = append(atoms, p.quantified())
			continue
		}
		if branches, atoms = append(branches, branch(atoms)), nil; !p.take("|") {
			break
		}
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return parent(alternation, longest, branches...)
}

func (p *parser) quantified() *node {
	atom, quantifiable := p.atom()
	if p.skipComments(); !quantifiable {
		return atom
	}
	low, high, g := 0, unbounded, longest
	switch {
	case p.take("*"):
	case p.take("+"):
		low = 1
	case p.take("?"):
		high = 1
	case p.takeBrace():
		low, high, g = p.bounds()
	default:
		return atom
	}
	if p.take("?") && g == longest {
		g = shortest
	}
	return repeat(atom, low, high, g)
}

// takeBrace reads a { if it starts a bound. Any other is an ordinary character.
func (p *parser) takeBrace() bool {
	start := p.rest
	if p.take("{") {
		if p.skipBlanks(); isDigit(p.peek()) {
			return true
		}
	}
	p.rest = start
	return false
}

func (p *parser) bounds() (low, high int, g greed) {
	low = p.count()
	high = low
	if p.take(",") {
		high, g = p.count(), longest
	}
	if !p.take("}") || max(low, high) > maxBound || high != unbounded && high < low {
		p.fail("invalid repetition count(s)")
		return 0, 0, g
	}
	return low, high, g
}

func (p *parser) count() int {
	n := unbounded
	for p.skipBlanks(); isDigit(p.peek()); p.skipBlanks() {
		n = min(max(n, 0)*10+int(p.next()-'0'), maxBound+1)
	}
	return n
}

func (p *parser) atom() (atom *node, quantifiable bool) {
	switch {
	case p.takeBrace():
		return p.fail(badQuantifier), false
	case p.take("[[:<:]]"):
		return constraint(constraints['m']), false
	case p.take("[[:>:]]"):
		return constraint(constraints['M']), false
	}
	lines, stop := p.anchorAtLines, p.stopAtNewline
	switch r := p.next(); r {
	case '*', '+', '?':
		return p.fail(badQuantifier), false
	case '^':
		return constraint(func(before, _ rune) bool { return before == none || lines && before == '\n' }), false
	case '$':
		return constraint(func(_, after rune) bool { return after == none || lines && after == '\n' }), false
	case '.':
		return oneOf(func(r rune) bool { return !stop || r != '\n' }), true
	case '[':
		return p.bracket(), true
	case '(':
		return p.parenthesized()
	case '\\':
		atom = p.escape()
		return atom, atom.kind != assertion
	default:
		return p.character(r), true
	}
}

func (p *parser) parenthesized() (atom *node, quantifiable bool) {
	for prefix, k := range map[string]kind{"?=": lookahead, "?!": lookahead, "?<=": lookbehind, "?<!": lookbehind} {
		if p.take(prefix) {
			outer := p.inLookaround
			p.inLookaround = true
			inner := p.enclosed()
			p.inLookaround = outer
			if k == lookbehind {
				inner = branch([]*node{anything(), inner})
			}
			return &node{kind: k, kids: []*node{inner}, negated: strings.HasSuffix(prefix, "!"), size: inner.size}, false
		}
	}
	if p.take("?:") || p.inLookaround {
		return parent(sequence, indifferent, p.enclosed()), true
	}
	p.closed = append(p.closed, false)
	group := len(p.closed)
	atom = parent(capture, indifferent, p.enclosed())
	atom.group, atom.traits, p.closed[group-1] = group, atom.traits|hasCapture, true
	return atom, true
}

func (p *parser) enclosed() *node {
	if p.depth++; p.depth > maxDepth {
		return p.fail(tooComplex)
	}
	inner := p.alternatives()
	if p.depth--; !p.take(")") {
		return p.fail("parentheses () not balanced")
	}
	return inner
}

func (p *parser) escape() *node {
	letter := p.peek()
	if holds, ok := constraints[letter]; ok {
		p.next()
		return constraint(holds)
	}
	if class := p.takeShorthand(); class != nil {
		return oneOf(class)
	}
	group, ok := p.takeGroupNumber()
	if !ok {
		return p.character(p.escapedCharacter())
	}
	if p.inLookaround || group > len(p.closed) || !p.closed[group-1] {
		return p.fail("invalid backreference number")
	}
	return &node{kind: backReference, group: group, traits: hasBackReference, size: 3}
}

// takeGroupNumber reads the digits after a backslash, unless they are a character in octal.
func (p *parser) takeGroupNumber() (int, bool) {
	rest := strings.TrimLeftFunc(p.rest, isDigit)
	digits := p.rest[:len(p.rest)-len(rest)]
	group, err := strconv.Atoi(digits)
	if err != nil || digits[0] == '0' || len(digits) > 1 && group > len(p.closed) {
		return 0, false
	}
	p.rest = rest
	return group, true
}

var controlEscapes = map[rune]rune{'a': '\a', 'b': '\b', 'B': '\\', 'e': 033, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

const badEscape = `invalid escape \ sequence`

func (p *parser) escapedCharacter() rune {
	if first := p.peek(); isDigit(first) {
		digits := 3
		if first > '3' { // three digits would pass 0377
			digits = 2
		}
		return p.code(8, 1, digits)
	}
	switch r := p.next(); {
	case controlEscapes[r] != 0:
		return controlEscapes[r]
	case r == 'c' && p.rest != "":
		return p.next() & 037
	case r == 'u':
		return p.code(16, 4, 4)
	case r == 'U':
		return p.code(16, 8, 8)
	case r == 'x':
		return p.code(16, 1, maxBound)
	case r == none || r < utf8.RuneSelf && isAlpha(r):
		p.fail(badEscape)
		return none
	default:
		return r
	}
}

func (p *parser) code(base, fewest, most int) rune {
	var code uint32
	length := 0
	for ; length < most; length++ {
		digit, err := strconv.ParseUint(string(p.peek()), base, 8)
		if err != nil {
			break
		}
		p.next()
		code = code*uint32(base) + uint32(digit)
	}
	if length < fewest || code >= 1<<31-1 {
		p.fail(badEscape)
	}
	if p.forNames {
		return classless(rune(code))
	}
	return rune(code)
}
