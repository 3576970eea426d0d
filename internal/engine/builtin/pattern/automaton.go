package pattern

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// automaton tells where a node can end, given where it starts. It is a Thompson
// NFA whose sets of instructions become DFA states as texts reach them. It takes a
// back reference for any text, so for those its answers are only candidates.
type automaton struct {
	program []instruction
	entry   int32
	// looksAround means that a step depends on more than two characters, and is not remembered.
	looksAround bool

	states map[string]*state
	starts [len(contexts)]*state
	seen   []uint64 // by instruction: the last step that reached it
	steps  uint64
}

// instruction goes on to next if its test passes. Without a test it also goes to other.
type instruction struct {
	test        *node
	next, other int32
}

const (
	accept = 0 // the instruction that ends a match
	// maxStates bounds an automaton's memory, which is cleared when it is reached.
	maxStates = 1024
)

// contexts has one character of each sort that assertions tell apart.
var contexts = [...]rune{none, '\n', 'a', ' '}

func contextOf(r rune) int {
	switch {
	case r == none:
		return 0
	case r == '\n':
		return 1
	case isWord(r):
		return 2
	}
	return 3
}

type state struct {
	pending []int32
	before  rune
	// Edges by the next character; at the end of the text that is none.
	ascii [utf8.RuneSelf + 1]edge
	wide  map[rune]edge
}

type edge struct {
	to       *state
	accepted bool // a match ends before the character
}

func automatonOf(n *node) *automaton {
	if n.automaton == nil {
		a := &automaton{program: make([]instruction, 1), states: map[string]*state{}}
		a.entry = a.emit(n, accept)
		a.seen = make([]uint64, len(a.program))
		n.automaton = a
	}
	return n.automaton
}

func (a *automaton) add(i instruction) int32 {
	a.program = append(a.program, i)
	return int32(len(a.program) - 1)
}

// emit compiles n to go on at next, and gives its first instruction.
func (a *automaton) emit(n *node, next int32) int32 {
	switch n.kind {
	case sequence, capture:
		for _, kid := range slices.Backward(n.kids) {
			next = a.emit(kid, next)
		}
		return next
	case alternation:
		first := a.emit(n.kids[0], next)
		for _, kid := range n.kids[1:] {
			first = a.add(instruction{next: a.emit(kid, next), other: first})
		}
		return first
	case repetition:
		return a.emitRounds(n, next)
	case backReference:
		return a.emit(anything(), next)
	}
	a.looksAround = a.looksAround || n.kind == lookahead || n.kind == lookbehind
	return a.add(instruction{test: n, next: next})
}

func (a *automaton) emitRounds(n *node, exit int32) int32 {
	first, required := exit, n.min
	if n.max == unbounded {
		first = a.add(instruction{other: exit})
		body := a.emit(n.kids[0], first)
		if a.program[first].next = body; required > 0 {
			first, required = body, required-1
		}
	}
	for range n.max - n.min {
		first = a.add(instruction{next: a.emit(n.kids[0], first), other: exit})
	}
	for range required {
		first = a.emit(n.kids[0], first)
	}
	return first
}

func (a *automaton) intern(pending []int32, context int) *state {
	slices.Sort(pending)
	key := []byte{byte(context)}
	for _, pc := range pending {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	s := a.states[string(key)]
	if s == nil {
		if len(a.states) == maxStates {
			clear(a.states)
			clear(a.starts[:])
		}
		s = &state{pending: pending, before: contexts[context]}
		a.states[string(key)] = s
	}
	return s
}

// scan calls found with each place up to limit where n can end, in order, until it returns false.
func (re *regexp) scan(n *node, from, limit int, found func(end int) bool) {
	a, text, before := automatonOf(n), re.text, none
	if from > 0 {
		before, _ = utf8.DecodeLastRuneInString(text[:from])
	}
	context := contextOf(before)
	if a.starts[context] == nil {
		a.starts[context] = a.intern([]int32{a.entry}, context)
	}
	s, at := a.starts[context], from
	for at <= limit && len(s.pending) > 0 && re.err == nil {
		var e edge
		r, size := none, 1
		if at < len(text) {
			r = rune(text[at])
		}
		if r < utf8.RuneSelf {
			e = s.ascii[r+1]
		} else {
			r, size = utf8.DecodeRuneInString(text[at:])
			e = s.wide[r]
		}
		if e.to == nil {
			e = re.step(a, s, r, at)
		}
		if e.accepted && !found(at) {
			break
		}
		s, at = e.to, at+size
	}
	re.spend(at - from + 1)
}

// step works out where state s goes on the character r, which stands at the given place.
func (re *regexp) step(a *automaton, s *state, r rune, at int) edge {
	var e edge
	var reached []int32
	a.steps++
	for work := slices.Clone(s.pending); len(work) > 0; {
		pc := work[len(work)-1]
		if work = work[:len(work)-1]; a.seen[pc] == a.steps {
			continue
		}
		a.seen[pc] = a.steps
		re.spend(1)
		switch i := a.program[pc]; {
		case pc == accept:
			e.accepted = true
		case i.test == nil:
			work = append(work, i.next, i.other)
		case i.test.kind != character:
			if re.holds(i.test, s.before, r, at) {
				work = append(work, i.next)
			}
		case r != none && i.test.accepts(r):
			reached = append(reached, i.next)
		}
	}
	e.to = a.intern(reached, contextOf(r))
	switch {
	case a.looksAround:
	case r < utf8.RuneSelf:
		s.ascii[r+1] = e
	case s.wide == nil:
		s.wide = map[rune]edge{r: e}
	case len(s.wide) < maxStates:
		s.wide[r] = e
	}
	return e
}

func (re *regexp) holds(test *node, before, after rune, at int) bool {
	switch test.kind {
	case lookahead:
		return re.firstEnd(test.kids[0], at) >= 0 != test.negated
	case lookbehind:
		return re.spans(test.kids[0], 0, at) != test.negated
	}
	return test.holds(before, after)
}
