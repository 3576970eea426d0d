package jsonpath

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

var (
	methods        = strings.Fields("abs bigint boolean ceiling double floor integer number size string type")
	refusedMethods = strings.Fields("date datetime decimal keyvalue time time_tz timestamp timestamp_tz")
	constants      = map[string]jsonb.Value{"null": {}, "true": jsonb.NewBool(true), "false": jsonb.NewBool(false)}
)

// Parse reads a path. Its errors are of type *jsonb.Error.
func Parse(source string) (Path, error) {
	tokens, err := tokenize(source)
	if err != nil {
		return Path{}, err
	}
	if len(tokens) == 1 {
		return Path{}, refusal(pgerrcode.InvalidTextRepresentation, `invalid input syntax for type jsonpath: "%s"`, source)
	}
	p := &parser{tokens: tokens}
	path := Path{Strict: !p.take("lax") && p.take("strict")}
	path.First = p.operation(disjunction)
	p.require(p.peek().kind == end)
	return path, p.err
}

// parser keeps its first error, and from then on sees the end of the input.
type parser struct {
	tokens []token
	err    error
	// How many filters and subscripts enclose the current place.
	filters, subscripts int
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err, p.tokens = err, []token{{}}
	}
}

func (p *parser) require(ok bool) {
	if !ok {
		p.stop(syntaxError(p.peek().text))
	}
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next(kinds ...tokenKind) string {
	t := p.peek()
	if p.require(slices.Contains(kinds, t.kind)); p.err == nil {
		p.tokens = p.tokens[1:]
	}
	return t.text
}

// take consumes a symbol or a keyword, if it is next.
func (p *parser) take(spelled string) bool {
	t := p.peek()
	found := (t.kind == symbol || t.kind == word) && strings.EqualFold(t.text, spelled)
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *parser) expect(spelled string) { p.require(p.take(spelled)) }

// operands checks that the nodes are all predicates, or all values.
func (p *parser) operands(predicates bool, nodes ...*Node) []*Node {
	for _, n := range nodes {
		p.require((n.IsPredicate() && n.Next == nil) == predicates)
	}
	return nodes
}

// operation reads operators of at least some priority.
func (p *parser) operation(least int) *Node {
	left := p.signed()
	for {
		op := Op(p.peek().text)
		switch {
		case least <= comparison && p.take("starts"):
			p.expect("with")
			p.require(p.peek().kind == text || p.peek().kind == variable)
			left = &Node{Op: StartsWith, Args: p.operands(false, left, p.atom())}
		case least <= comparison && p.take("like_regex"):
			left = &Node{Op: LikeRegex, Args: p.operands(false, left), Text: p.next(text)}
			left.Flags = p.flags()
		case binary[op] >= least && p.take(string(op)):
			left = &Node{Op: op, Args: p.operands(binary[op] < comparison, left, p.operation(binary[op]+1))}
		default:
			return left
		}
	}
}

func (p *parser) flags() (known string) {
	if !p.take("flag") {
		return ""
	}
	given := p.next(text)
	p.require(strings.Trim(given, "ismxq") == "")
	for _, flag := range "ismxq" {
		if strings.ContainsRune(given, flag) {
			known += string(flag)
		}
	}
	if strings.HasSuffix(known, "x") {
		p.stop(refusal(pgerrcode.FeatureNotSupported, `XQuery "x" flag (expanded regular expressions) is not implemented`))
	}
	return known
}

func (p *parser) signed() *Node {
	sign := p.peek().text
	switch {
	case p.take("!"):
		p.require(p.peek() == token{symbol, "("} || strings.EqualFold(p.peek().text, "exists"))
		return &Node{Op: Not, Args: p.operands(true, p.atom())}
	case !p.take("+") && !p.take("-"):
		return p.accessors()
	}
	arg := p.signed()
	if arg.Value.Kind != jsonb.Number || arg.Next != nil {
		return &Node{Op: Sign, Text: sign, Args: p.operands(false, arg)}
	}
	if sign == "-" && strings.Trim(arg.Value.Text, "0.") != "" {
		arg.Value.Text = strings.TrimPrefix("-"+arg.Value.Text, "--")
	}
	return arg
}

func (p *parser) closed() *Node {
	inner := p.operation(disjunction)
	p.expect(")")
	return inner
}

func (p *parser) atom() *Node {
	switch t := p.peek(); {
	case t.kind == text:
		return &Node{Op: Literal, Value: jsonb.NewString(p.next(text))}
	case t.kind == number:
		return &Node{Op: Literal, Value: jsonb.NewNumber(p.next(number))}
	case t.kind == variable:
		return &Node{Op: Variable, Text: p.next(variable)}
	case p.take("$"):
		return &Node{Op: Root}
	case p.filters > 0 && p.take("@"):
		return &Node{Op: Current}
	case p.subscripts > 0 && p.take("last"):
		return &Node{Op: Last}
	case p.take("exists"):
		p.expect("(")
		return &Node{Op: Exists, Args: p.operands(false, p.closed())}
	case p.take("("):
		return p.closed()
	}
	value, isConstant := constants[p.peek().text]
	p.require(isConstant)
	p.next(word)
	return &Node{Op: Literal, Value: value}
}

func (p *parser) accessors() *Node {
	bracketed := p.peek() == token{symbol, "("}
	first := p.atom()
	if bracketed && p.take("is") {
		p.expect("unknown")
		return &Node{Op: IsUnknown, Args: p.operands(true, first)}
	}
	for last := first; last != nil && (bracketed || first.Op != Exists); last = last.Next {
		if last.Next == nil {
			last.Next = p.accessor()
		}
	}
	return first
}

func (p *parser) accessor() *Node {
	switch {
	case p.take("?"):
		p.filters++
		defer func() { p.filters-- }()
		p.expect("(")
		return &Node{Op: Filter, Args: p.operands(true, p.closed())}
	case p.take("["):
		defer p.expect("]")
		return p.elements()
	case !p.take("."):
		return nil
	case p.take("*"):
		return &Node{Op: AnyKey}
	case p.take("**"):
		return &Node{Op: Descendants, Levels: p.levels()}
	}
	isWord, name := p.peek().kind == word, p.next(word, text)
	if !isWord || !p.take("(") {
		return &Node{Op: Key, Text: name}
	}
	if name = strings.ToLower(name); slices.Contains(refusedMethods, name) {
		p.stop(refusal(pgerrcode.FeatureNotSupported, "the jsonpath method .%s() is not supported", name))
	}
	p.require(slices.Contains(methods, name))
	p.expect(")")
	return &Node{Op: Method, Text: name}
}

func (p *parser) elements() *Node {
	if p.take("*") {
		return &Node{Op: AnyElement}
	}
	n := &Node{Op: Elements}
	p.subscripts++
	for more := true; more; more = p.take(",") {
		bounds := append(p.operands(false, p.operation(addition)), nil)
		if p.take("to") {
			bounds[1] = p.operands(false, p.operation(addition))[0]
		}
		n.Args = append(n.Args, bounds...)
	}
	p.subscripts--
	return n
}

func (p *parser) levels() [2]int {
	if !p.take("{") {
		return [2]int{0, LastLevel}
	}
	defer p.expect("}")
	from := p.level()
	if p.take("to") {
		return [2]int{from, p.level()}
	}
	return [2]int{from, from}
}

func (p *parser) level() int {
	if p.take("last") {
		return LastLevel
	}
	n, err := strconv.ParseInt(p.next(number), 10, 32)
	p.require(err == nil)
	return int(n)
}
