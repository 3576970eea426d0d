package sqlfront

import (
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func (s *scope) operatorExpr(n *pg.A_Expr) (plan.Expr, error) {
	name, err := s.operatorName(n.Name, n.Location)
	if err != nil {
		return nil, err
	}
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return s.inList(name, n)
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return s.quantified(name, n)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return s.distinctFrom(n)
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return s.nullIf(n)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return s.between(n)
	}
	// The parser has already turned LIKE and SIMILAR TO into operators.
	return s.operation(name, n.Lexpr, n.Rexpr, n.Location)
}

// operatorName keeps a schema other than pg_catalog in the name, which then matches nothing.
func (b *binder) operatorName(nodes []*pg.Node, at int32) (string, error) {
	schema, name, err := b.qualifiedName(nodes, at)
	if builtIn(schema) {
		return name, err
	}
	return dotted(schema, name), err
}

// operation binds an operator with its operands. A prefix operator has no left one.
func (s *scope) operation(name string, left, right *pg.Node, at int32) (plan.Expr, error) {
	if row := left.GetRowExpr(); row != nil {
		if right.GetRowExpr() != nil {
			return s.rowOperation(name, row, right.GetRowExpr(), at)
		}
		if right.GetSubLink().GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
			return s.rowAgainstSubquery(name, left, right.GetSubLink())
		}
	}
	l, r, err := s.operands(left, right)
	if err != nil {
		return nil, err
	}
	return s.operate(name, l, r, at)
}

func (s *scope) operands(left, right *pg.Node) (l, r plan.Expr, err error) {
	if left != nil {
		if l, err = s.expr(left); err != nil {
			return nil, nil, err
		}
	}
	r, err = s.expr(right)
	return l, r, err
}

func (b *binder) operate(name string, left, right plan.Expr, at int32) (plan.Expr, error) {
	call, err := b.operatorCall(name, left, right, at)
	if err != nil {
		return nil, err
	}
	if slices.Contains(comparisons, plan.CompareOp(name)) {
		return b.comparison(plan.CompareOp(name), call.Args[0], call.Args[1])
	}
	return call, b.checkCollation(call, at)
}

func (b *binder) operatorCall(name string, left, right plan.Expr, at int32) (*plan.Call, error) {
	args := []plan.Expr{left, right}
	if left == nil {
		args = args[1:]
	}
	chosen, err := b.chooseOperator(name, collect(args, plan.Expr.Type), at)
	if err != nil {
		return nil, err
	}
	args, g, err := b.fit(args, chosen.params)
	if err != nil {
		return nil, err
	}
	t, err := b.resultType(g, chosen.overload.Result, at)
	return &plan.Call{Func: &chosen.overload.Func, Args: args, T: t}, err
}

func (b *binder) chooseOperator(name string, args []types.Type, at int32) (none candidate[*pgdef.Operator], _ error) {
	// For an exact match, an untyped operand takes the other's type.
	exact := collect(assumeKnownType(args), func(t types.Type) types.OID { return t.OID })
	var candidates []candidate[*pgdef.Operator]
	for _, op := range pgdef.OperatorsNamed(name) {
		if (op.Left == 0) != (len(args) == 1) {
			continue
		}
		c := candidate[*pgdef.Operator]{op, []types.OID{op.Left, op.Right}[2-len(args):]}
		if slices.Equal(c.params, exact) {
			return c, nil
		}
		candidates = append(candidates, c)
	}
	if candidates = bestMatches(args, candidates); len(candidates) == 1 {
		return candidates[0], nil
	}
	words := slices.Insert(collect(args, func(t types.Type) string { return typeName(t.OID) }), len(args)-1, name)
	return none, b.noOverload("operator", strings.Join(words, " "), len(candidates), at)
}

func (s *scope) nullIf(n *pg.A_Expr) (plan.Expr, error) {
	left, right, err := s.operands(n.Lexpr, n.Rexpr)
	if err != nil {
		return nil, err
	}
	call, err := s.operatorCall("=", left, right, n.Location)
	if err != nil {
		return nil, err
	}
	equal, err := s.comparison(plan.Eq, call.Args[0], call.Args[1])
	if err != nil {
		return nil, err
	}
	// The result has the type that = takes on its left, which may be narrower than the one compared in.
	result := &plan.Call{Func: plan.NullIf, Args: []plan.Expr{equal.Left, equal.Right}, T: equal.Left.Type()}
	return cast(result, call.Args[0].Type(), false), nil
}

// quantified binds "x op ANY (array)" and "x op ALL (array)".
func (s *scope) quantified(name string, n *pg.A_Expr) (plan.Expr, error) {
	left, array, err := s.operands(n.Lexpr, n.Rexpr)
	if err != nil {
		return nil, err
	}
	if isUntyped(array) {
		if array, err = s.arrayForOperator(name, left, array, n.Location); err != nil {
			return nil, err
		}
	}
	if array.Type().OID.Elem() == 0 {
		return nil, s.errorAt(n.Location, pgerrcode.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	element := s.newColumn("element", array.Type().Elem())
	s.derive(element, array)
	test, err := s.operate(name, left, element, n.Location)
	if err != nil {
		return nil, err
	}
	if test.Type().OID != types.Bool {
		return nil, s.errorAt(n.Location, pgerrcode.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	all := n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL
	if all {
		test = opposite(test)
	}
	if list, ok := array.(*plan.Array); ok && len(list.Elems) > 0 {
		if equal, ok := test.(*plan.Compare); ok && equal.Op == plan.Eq {
			return negatedIf(all, among(equal, list.Elems)), nil
		}
	}
	return negatedIf(all, &plan.AnyElement{Array: array, Elem: element, Test: test}), nil
}

// arrayForOperator types an array by what the operator takes on its right.
func (b *binder) arrayForOperator(name string, left, array plan.Expr, at int32) (plan.Expr, error) {
	args := []types.Type{left.Type(), array.Type()}
	chosen, err := b.chooseOperator(name, args, at)
	if err != nil {
		return nil, err
	}
	g, _ := inferGenerics(args, chosen.params)
	t, err := b.resultType(g, chosen.overload.Right, at)
	if err == nil {
		t, err = arrayType(t)
	}
	if err != nil {
		return nil, err
	}
	return b.convert(array, t)
}
