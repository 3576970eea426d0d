// Package jsonpath is the tree form of an SQL/JSON path, with its parser and its writer.
// Between operators a jsonpath value is the text that Path.String gives.
package jsonpath

import (
	"math"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// Op is what a Node does. A binary operator, such as "+" or "starts with", is its own text.
type Op string

// The Ops besides the binary operators.
const (
	Literal     Op = "literal"  // Value
	Variable    Op = "variable" // Text
	Root        Op = "$"
	Current     Op = "@"
	Last        Op = "last"
	Key         Op = "key" // Text
	AnyKey      Op = ".*"
	AnyElement  Op = "[*]"
	Elements    Op = "elements" // Args are pairs of from and to, which may be nil
	Descendants Op = ".**"      // Levels
	Method      Op = "method"   // Text
	Filter      Op = "?"
	Sign        Op = "sign" // Text
	Not         Op = "!"
	IsUnknown   Op = "is unknown"
	Exists      Op = "exists"
	LikeRegex   Op = "like_regex" // Text, and Flags
	StartsWith  Op = "starts with"
)

// LastLevel stands for the deepest level of Descendants.
const LastLevel = math.MaxInt32

// Node is a step that gives a sequence of items. Next is applied to each of them.
type Node struct {
	Op          Op
	Args        []*Node
	Value       jsonb.Value
	Text, Flags string
	Levels      [2]int
	Next        *Node
}

// Path is a whole path.
type Path struct {
	Strict bool
	First  *Node
}

// The priorities of operators, from loose to tight.
const (
	disjunction = iota + 1
	conjunction
	comparison
	addition
	multiplication
	unary
	primary
)

var binary = map[Op]int{
	"||": disjunction, "&&": conjunction, "+": addition, "-": addition, "*": multiplication, "/": multiplication, "%": multiplication,
	"==": comparison, "!=": comparison, "<": comparison, "<=": comparison, ">": comparison, ">=": comparison, StartsWith: comparison,
}

func (n *Node) priority() int {
	switch {
	case binary[n.Op] != 0:
		return binary[n.Op]
	case n.Op == Sign:
		return unary
	}
	return primary
}

// IsPredicate reports whether the step gives true, false or unknown.
func (n *Node) IsPredicate() bool {
	return n.priority() <= comparison || n.Op == Not || n.Op == IsUnknown || n.Op == Exists || n.Op == LikeRegex
}

// String is jsonpath's output form.
func (p Path) String() string {
	var w writer
	if p.Strict {
		w.put("strict ")
	}
	w.chain(p.First, true)
	return w.String()
}

type writer struct{ strings.Builder }

func (w *writer) put(parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func quoted(text string) string { return jsonb.NewString(text).String() }

func (w *writer) chain(n *Node, bracketed bool) {
	isOperator := n.priority() < primary || n.Op == LikeRegex
	if isOperator && bracketed || n.Next != nil && (isOperator || n.IsPredicate() || n.Value.Kind == jsonb.Number) {
		w.put("(")
		w.step(n)
		w.put(")")
	} else {
		w.step(n)
	}
	for n = n.Next; n != nil; n = n.Next {
		w.step(n)
	}
}

func (w *writer) operand(of *Node, i int) {
	w.chain(of.Args[i], of.Args[i].priority() <= of.priority())
}

func (w *writer) enclosed(before string, n *Node, after string) {
	w.put(before)
	w.chain(n.Args[0], false)
	w.put(after)
}

func (w *writer) step(n *Node) {
	switch n.Op {
	case Root, Current, Last, AnyKey, AnyElement:
		w.put(string(n.Op))
	case Literal:
		w.put(n.Value.String())
	case Variable:
		w.put("$", quoted(n.Text))
	case Key:
		w.put(".", quoted(n.Text))
	case Method:
		w.put(".", n.Text, "()")
	case Elements:
		w.subscripts(n.Args)
	case Descendants:
		w.put(".**", levels(n.Levels))
	case Filter, Not:
		w.enclosed(string(n.Op)+"(", n, ")")
	case IsUnknown:
		w.enclosed("(", n, ") is unknown")
	case Exists:
		w.enclosed("exists (", n, ")")
	case Sign:
		w.put(n.Text)
		w.operand(n, 0)
	case LikeRegex:
		w.operand(n, 0)
		if w.put(" like_regex ", quoted(n.Text)); n.Flags != "" {
			w.put(" flag ", quoted(n.Flags))
		}
	default:
		w.operand(n, 0)
		w.put(" ", string(n.Op), " ")
		w.operand(n, 1)
	}
}

func (w *writer) subscripts(bounds []*Node) {
	before := "["
	for i := 0; i < len(bounds); i, before = i+2, "," {
		w.put(before)
		if w.chain(bounds[i], false); bounds[i+1] != nil {
			w.put(" to ")
			w.chain(bounds[i+1], false)
		}
	}
	w.put("]")
}

func levels(bounds [2]int) string {
	level := func(n int) string {
		if n == LastLevel {
			return "last"
		}
		return strconv.Itoa(n)
	}
	switch {
	case bounds == [2]int{0, LastLevel}:
		return ""
	case bounds[0] == bounds[1]:
		return "{" + level(bounds[0]) + "}"
	}
	return "{" + level(bounds[0]) + " to " + level(bounds[1]) + "}"
}
