package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/plan"
)

// Two kinds of expression are taken out of their place and computed by a node
// beneath it: set-returning calls, and volatile operands that are used twice.

func (s *scope) setCall(call *plan.Call, at int32) (plan.Expr, error) {
	if !s.clause.sets {
		return nil, s.errorAt(at, pgerrcode.FeatureNotSupported, "set-returning functions are not allowed in %s", s.clause.name)
	}
	s.setCalls = append(s.setCalls, at)
	for _, src := range s.hoisted {
		if src.kind == fromSetCall && s.same(src.item.Expr, call) {
			return src.item.Column, nil
		}
	}
	return s.hoist(fromSetCall, call.Func.Name, call, at), nil
}

// once makes e safe to use several times.
func (s *scope) once(e plan.Expr, at int32) (plan.Expr, error) {
	if !plan.IsVolatile(e) {
		return e, nil
	}
	if !s.clause.hoisting {
		return nil, s.unsupported(at, "a volatile operand of CASE or of a row comparison in %s", s.clause.name)
	}
	return s.hoist(fromOperand, "operand", e, at), nil
}

func (s *scope) hoist(kind sourceKind, name string, e plan.Expr, at int32) *plan.Column {
	src := &source{kind: kind, scope: s, at: at, item: s.compute(&column{name: name, expr: e})}
	for _, inner := range s.hoistedIn(e) {
		src.depth = max(src.depth, inner.depth+1)
	}
	s.hoisted, s.sources[src.item.Column.ID] = append(s.hoisted, src), src
	return src.item.Column
}

func (s *scope) hoistedIn(exprs ...plan.Expr) (found []*source) {
	if s.hoisted == nil {
		return nil
	}
	for _, e := range exprs {
		s.find(e, func(src *source) bool {
			if src.scope == s && src.item.Expr != nil && !slices.Contains(found, src) {
				found = append(found, src)
			}
			return false
		})
	}
	return found
}

// place stacks on node whatever was hoisted out of exprs and is not computed yet.
func (s *scope) place(node plan.Node, exprs ...plan.Expr) plan.Node {
	return stack(node, s.hoistedIn(exprs...))
}

func (s *scope) placeAll(node plan.Node) plan.Node { return stack(node, slices.Clone(s.hoisted)) }

// stack computes sources from the inside out. Sets of one depth advance together.
func stack(node plan.Node, sources []*source) plan.Node {
	for depth := 0; ; depth++ {
		if sources = slices.DeleteFunc(sources, func(src *source) bool { return src.placed }); len(sources) == 0 {
			return node
		}
		items := map[sourceKind][]plan.Item{}
		for _, src := range sources {
			if src.depth == depth {
				items[src.kind], src.placed = append(items[src.kind], src.item), true
			}
		}
		if items[fromSetCall] != nil {
			node = &plan.Expand{Input: node, Calls: items[fromSetCall]}
		}
		if items[fromOperand] != nil {
			node = &plan.Project{Input: node, Items: append(plan.PassThrough(node.Output()), items[fromOperand]...)}
		}
	}
}

// checkNoSets refuses the set-returning calls made since there were so many, in a construct that is lazy.
func (s *scope) checkNoSets(before int, construct string) error {
	if len(s.setCalls) == before {
		return nil
	}
	return s.errorAt(s.setCalls[len(s.setCalls)-1], pgerrcode.FeatureNotSupported,
		"set-returning functions are not allowed in %s", construct).WithHint(lateralHint)
}
