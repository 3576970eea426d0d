package pattern

// node is a part of a regular expression.
type node struct {
	kind     kind
	kids     []*node
	accepts  func(rune) bool               // character
	holds    func(before, after rune) bool // assertion
	negated  bool                          // lookahead, lookbehind
	min, max int                           // repetition
	group    int                           // capture, backReference

	greed  greed
	traits traits
	size   int // about the number of instructions

	automaton *automaton // made at first use
}

type kind uint8

const (
	character kind = iota
	assertion
	lookahead
	lookbehind
	sequence
	alternation
	repetition
	capture
	backReference
)

// greed tells whether a node wants the longest or the shortest text that it can match.
type greed uint8

const (
	indifferent greed = iota
	longest
	shortest
)

// traits tell what a node has anywhere within it.
type traits uint8

const (
	hasLongest traits = 1 << iota
	hasShortest
	hasCapture
	hasBackReference
)

const (
	unbounded = -1
	// maxSize bounds a compiled expression, whose counted repetitions are spelled out.
	maxSize = 100_000
)

// parent makes a node whose greed is its own, or else that of the first child that has one.
func parent(k kind, own greed, kids ...*node) *node {
	n := &node{kind: k, kids: kids, greed: own, size: 1}
	for _, kid := range kids {
		if n.greed == indifferent {
			n.greed = kid.greed
		}
		n.traits |= kid.traits
		n.size = min(n.size+kid.size, maxSize)
	}
	n.traits |= [...]traits{longest: hasLongest, shortest: hasShortest}[own]
	return n
}

// binds reports whether it matters how n divides its text among its children.
func (n *node) binds() bool { return n.traits&(hasCapture|hasBackReference) != 0 }

// branch joins atoms. Neighbours that bind nothing and agree in greed become one
// child, since they take their share of the text together.
func branch(atoms []*node) *node {
	const mixed = hasLongest | hasShortest
	var kids, run []*node
	var seen traits
	for _, atom := range atoms {
		if seen |= atom.traits; !atom.binds() && seen&mixed != mixed {
			run = append(run, atom)
			continue
		}
		if len(run) > 0 {
			kids = append(kids, parent(sequence, indifferent, run...))
		}
		kids, run, seen = append(kids, atom), nil, 0
	}
	rest := parent(sequence, indifferent, run...)
	if len(run) == 0 && len(kids) > 0 {
		rest, kids = kids[len(kids)-1], kids[:len(kids)-1]
	}
	for i := len(kids) - 1; i >= 0; i-- {
		rest = parent(sequence, indifferent, kids[i], rest)
	}
	return rest
}

// repeat quantifies an atom. Groups report their last round, so where there must be
// one it is set apart from the earlier rounds, which need not be looked into.
func repeat(atom *node, low, high int, g greed) *node {
	switch {
	case high == 0:
		return parent(sequence, indifferent)
	case low == 1 && high == 1 && (g == indifferent || atom.greed == indifferent || g == atom.greed):
		return parent(sequence, g, atom)
	case low > 0 && atom.traits&(hasCapture|hasBackReference) == hasCapture:
		earlier := rounds(atom, low-1, max(high-1, unbounded), g)
		earlier.traits &^= hasCapture
		return parent(sequence, indifferent, earlier, atom)
	}
	return rounds(atom, low, high, g)
}

func rounds(atom *node, low, high int, g greed) *node {
	n := parent(repetition, g, atom)
	n.min, n.max, n.size = low, high, min(n.size*max(low, high, 1), maxSize)
	return n
}
