package pattern

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/fdw/kernel"
)

// regexp is a compiled expression with the state of its matching, so it belongs to one goroutine.
type regexp struct {
	root       *node
	anywhere   *node // the root after any text
	ignoreCase bool
	site       *kernel.Site

	text   string
	groups []span // the whole match, then each group
	work   int    // since the last look at the site
	err    error  // once set, nothing matches
}

// span is a part of the text, in bytes.
type span struct{ from, to int }

var unset = span{-1, -1}

func newRegexp(site *kernel.Site, root *node, groups int, ignoreCase bool) *regexp {
	return &regexp{
		root: root, anywhere: parent(sequence, indifferent, anything(), root),
		groups: make([]span, groups+1), ignoreCase: ignoreCase, site: site,
	}
}

// spend counts work, since some expressions take long enough to need cancelling.
func (re *regexp) spend(work int) {
	if re.work += work; re.work > 1<<16 {
		re.work, re.err = 0, re.site.Cancelled()
	}
}

// firstEnd is the nearest place where n can end, or -1.
func (re *regexp) firstEnd(n *node, from int) int {
	first := -1
	re.scan(n, from, len(re.text), func(end int) bool {
		first = end
		return false
	})
	return first
}

func (re *regexp) spans(n *node, from, to int) (spans bool) {
	re.scan(n, from, to, func(end int) bool {
		spans = end == to
		return true
	})
	return spans
}

// tryEnds offers the places where n can end, in the order that n prefers, until one is taken.
func (re *regexp) tryEnds(n *node, from, limit int, take func(end int) bool) bool {
	ends := make([]int, 0, 16)
	if n.greed == shortest && n.traits&hasBackReference == 0 {
		taken := false
		re.scan(n, from, limit, func(end int) bool {
			taken = take(end)
			return !taken
		})
		return taken
	}
	re.scan(n, from, limit, func(end int) bool {
		ends = append(ends, end)
		return true
	})
	if n.greed != shortest {
		slices.Reverse(ends)
	}
	return slices.ContainsFunc(ends, take)
}

// matches reports whether text has a match, without saying where.
func (re *regexp) matches(text string) bool {
	if re.root.traits&hasBackReference != 0 {
		return re.find(text, 0)
	}
	re.text = text
	return re.firstEnd(re.anywhere, 0) >= 0
}

// find sets the groups to the first match that starts at from or later.
func (re *regexp) find(text string, from int) bool {
	if re.text = text; re.firstEnd(re.anywhere, from) < 0 {
		return false
	}
	for ; from <= len(text) && re.err == nil; from = re.after(from) {
		if re.tryEnds(re.root, from, len(text), func(end int) bool {
			for i := range re.groups {
				re.groups[i] = unset
			}
			re.groups[0] = span{from, end}
			return re.divide(re.root, from, end)
		}) {
			return true
		}
	}
	return false
}

// after is the place one character further.
func (re *regexp) after(at int) int {
	_, size := utf8.DecodeRuneInString(re.text[at:])
	return at + max(size, 1)
}

// all sets the groups to each match in turn.
func (re *regexp) all(text string, from int) func(yield func() bool) {
	return func(yield func() bool) {
		for from <= len(text) && re.find(text, from) && yield() {
			if from = re.groups[0].to; from == re.groups[0].from {
				from = re.after(from)
			}
		}
	}
}

func (re *regexp) forget(n *node) {
	if n.kind == capture {
		re.groups[n.group] = unset
	}
	if n.traits&hasCapture != 0 {
		for _, kid := range n.kids {
			re.forget(kid)
		}
	}
}

// divide shares a text that n spans among its children, and so sets the groups. It
// fails only where a back reference does.
func (re *regexp) divide(n *node, from, to int) bool {
	if !n.binds() {
		return true
	}
	fits := func(kid *node, from, to int) bool { return re.spans(kid, from, to) && re.divide(kid, from, to) }
	switch {
	case n.kind == capture:
		re.groups[n.group] = span{from, to}
		return re.divide(n.kids[0], from, to)
	case n.kind == backReference:
		return re.repeats(re.groups[n.group], re.text[from:to])
	case n.kind == alternation:
		return slices.ContainsFunc(n.kids, func(kid *node) bool {
			re.forget(n)
			return fits(kid, from, to)
		})
	case n.kind == repetition:
		return re.divideRounds(n, from, to)
	case len(n.kids) == 1:
		return re.divide(n.kids[0], from, to)
	}
	left, right := n.kids[0], n.kids[1]
	return re.tryEnds(left, from, to, func(middle int) bool {
		re.forget(n)
		return re.spans(right, middle, to) && re.divide(left, from, middle) && re.divide(right, middle, to)
	})
}

func (re *regexp) repeats(group span, s string) bool {
	if group == unset {
		return false
	}
	earlier := re.text[group.from:group.to]
	return earlier == s || re.ignoreCase && strings.EqualFold(earlier, s)
}

// divideRounds lets each round take what it prefers, from the left. A round is empty
// only when the minimum cannot be reached otherwise, and none follows the text's end.
func (re *regexp) divideRounds(n *node, from, to int) bool {
	kid := n.kids[0]
	if kid.kind == backReference && re.groups[kid.group] == unset {
		return false
	}
	if from == to && n.min == 0 {
		if kid.greed == shortest || !re.spans(kid, from, to) || !re.divide(kid, from, to) {
			re.forget(kid)
		}
		return true
	}
	failed := map[[2]int]bool{}
	var rest func(at, done int) bool
	rest = func(at, done int) bool {
		if n.max == unbounded {
			done = min(done, n.min)
		}
		if at == to && done >= n.min {
			return true
		}
		if done == n.max || failed[[2]int{at, done}] {
			return false
		}
		failed[[2]int{at, done}] = true
		return re.tryEnds(kid, at, to, func(end int) bool {
			tooFew := end == to && done+1 < n.min && kid.kind != backReference
			if tooFew || end == at && end < to && (done+1 >= n.min || n.min-done-1 < to-at) {
				return false
			}
			re.forget(kid)
			return re.divide(kid, at, end) && rest(end, done+1)
		})
	}
	return rest(from, 0)
}
