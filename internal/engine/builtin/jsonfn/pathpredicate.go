package jsonfn

import (
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
	"github.com/pgweave/pgweave/fdw/types/jsonpath"
	"github.com/pgweave/pgweave/internal/engine/builtin/pattern"
)

// truth is ordered so that AND is the minimum, OR the maximum, and NOT the negation.
type truth int

const no, unknown, yes truth = -1, 0, 1

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) item() jsonb.Value {
	if t == unknown {
		return jsonb.Value{}
	}
	return jsonb.NewBool(t == yes)
}

func (s *search) passes(condition *jsonpath.Node, item jsonb.Value) (bool, error) {
	defer func(was jsonb.Value) { s.current = was }(s.current)
	s.current = item
	verdict, err := s.holds(condition, item)
	return verdict == yes, err
}

func (s *search) holds(n *jsonpath.Node, item jsonb.Value) (truth, error) {
	defer func(was bool) { s.silent = was }(s.silent)
	s.silent = true
	verdict, err := s.test(n, item)
	if _, ok := asMismatch(err); ok {
		return unknown, nil
	}
	return verdict, err
}

func (s *search) test(n *jsonpath.Node, item jsonb.Value) (truth, error) {
	switch n.Op {
	case jsonpath.Exists:
		found, err := s.any(n.Args[0], item)
		return truthOf(found), err
	case "&&", "||", jsonpath.Not, jsonpath.IsUnknown:
	default:
		return s.somePair(n, item)
	}
	left, err := s.holds(n.Args[0], item)
	switch {
	case n.Op == jsonpath.Not:
		return -left, err
	case n.Op == jsonpath.IsUnknown:
		return truthOf(left == unknown), err
	case err != nil || left == truthOf(n.Op == "||"):
		return left, err
	}
	right, err := s.holds(n.Args[1], item)
	if n.Op == "&&" {
		return min(left, right), err
	}
	return max(left, right), err
}

// somePair tests each item on the left with each on the right. Lax mode stops at the
// first pair that holds, and strict mode at the first that cannot be compared.
func (s *search) somePair(n *jsonpath.Node, item jsonb.Value) (truth, error) {
	lefts, err := s.operands(n.Args[0], item)
	rights := []jsonb.Value{jsonb.NewString(n.Text)}
	if err == nil && n.Op == jsonpath.StartsWith {
		rights, err = s.all(n.Args[1], item)
	} else if err == nil && n.Op != jsonpath.LikeRegex {
		rights, err = s.operands(n.Args[1], item)
	}
	if err != nil {
		return unknown, err
	}
	best := no
	for _, left := range lefts {
		for _, right := range rights {
			verdict, err := s.pair(n, left, right)
			if err != nil || s.path.Strict && verdict == unknown || !s.path.Strict && verdict == yes {
				return verdict, err
			}
			best = max(best, verdict)
		}
		if err := s.site.Cancelled(); err != nil {
			return unknown, err
		}
	}
	return best, nil
}

var comparisons = map[jsonpath.Op]plan.CompareOp{"==": plan.Eq, "!=": plan.Ne, "<": plan.Lt, "<=": plan.Le, ">": plan.Gt, ">=": plan.Ge}

func (s *search) pair(n *jsonpath.Node, left, right jsonb.Value) (truth, error) {
	op, isComparison := comparisons[n.Op]
	switch {
	case isComparison && left.Kind != right.Kind && (left.Kind == jsonb.Null || right.Kind == jsonb.Null):
		return truthOf(op == plan.Ne), nil
	case left.Kind != right.Kind || !left.IsScalar() || !isComparison && left.Kind != jsonb.String:
		return unknown, nil
	case n.Op == jsonpath.StartsWith:
		return truthOf(strings.HasPrefix(left.Text, right.Text)), nil
	case n.Op == jsonpath.LikeRegex:
		out := make(kernel.Values, 1)
		err := s.like([]kernel.Vector{kernel.Values{left.Text}, kernel.Values{right.Text}, kernel.Values{regexpFlags(n.Flags)}}, out, 1)
		return truthOf(out[0] == true), err
	case left.Kind == jsonb.Number:
		return truthOf(op.Holds(numberOf(left).Cmp(numberOf(right)))), nil
	}
	return truthOf(op.Holds(strings.Compare(left.Text, right.Text))), nil
}

func regexpLike(site *kernel.Site) (kernel.Func, error) {
	text := types.Text.Type()
	return pattern.Kernels["regexp_like(text,text,text)"](&kernel.Site{Env: site.Env, Args: []types.Type{text, text, text}, Done: site.Done})
}

// regexpFlags translates XQuery's flags, in which "s" lets a dot match a newline and
// "m" lets anchors match at one.
func regexpFlags(xquery string) string {
	lines, ignoresCase := strings.CutPrefix(xquery, "i")
	flags, ok := map[string]string{"": "p", "s": "s", "m": "n", "sm": "w"}[lines]
	if !ok {
		flags = "q"
	}
	if ignoresCase {
		flags += "i"
	}
	return flags
}
