package sqlfront

import (
	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
)

func (s *scope) subLink(node *pg.Node) (plan.Expr, error) {
	n := node.GetSubLink()
	if n.SubLinkType == pg.SubLinkType_ANY_SUBLINK || n.SubLinkType == pg.SubLinkType_ALL_SUBLINK {
		return s.quantifiedSubquery(n)
	}
	q, err := s.subquery(n.Subselect)
	if err != nil {
		return nil, err
	}
	if n.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		s.names[node] = "exists"
		return &plan.Subquery{Kind: plan.ExistsSubquery, Plan: q.node, T: boolean}, nil
	}
	if len(q.columns) != 1 {
		return nil, s.errorAt(n.Location, pgerrcode.SyntaxError, "subquery must return only one column")
	}
	only := q.columns[0]
	if n.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		t, err := arrayType(only.expr.Type())
		s.names[node] = "array"
		return &plan.Subquery{Kind: plan.ArraySubquery, Plan: q.node, T: t}, err
	}
	s.names[node] = only.name
	return &plan.Subquery{Kind: plan.ScalarSubquery, Plan: q.node, T: only.expr.Type()}, nil
}

func (s *scope) quantifiedSubquery(n *pg.SubLink) (_ plan.Expr, err error) {
	name := "=" // IN
	if n.OperName != nil {
		if name, err = s.operatorName(n.OperName, n.Location); err != nil {
			return nil, err
		}
	}
	node, test, err := s.testRows(name, n.Testexpr, n)
	if err != nil {
		return nil, err
	}
	all := n.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	if all {
		test = opposite(test)
	}
	return negatedIf(all, &plan.Subquery{Kind: plan.AnySubquery, Plan: node, Test: test, T: boolean}), nil
}

// rowAgainstSubquery binds "(a, b) op (SELECT x, y ...)".
func (s *scope) rowAgainstSubquery(name string, row *pg.Node, n *pg.SubLink) (plan.Expr, error) {
	node, test, err := s.testRows(name, row, n)
	if err != nil {
		return nil, err
	}
	q := s.project(node, []*column{{name: anonymous, expr: test}})
	return &plan.Subquery{Kind: plan.ScalarSubquery, Plan: q.node, T: boolean}, nil
}

// testRows binds a subquery, and the comparison of a value or a row with its columns.
func (s *scope) testRows(name string, left *pg.Node, n *pg.SubLink) (plan.Node, plan.Expr, error) {
	q, err := s.subquery(n.Subselect)
	if err != nil {
		return nil, nil, err
	}
	var lefts []plan.Expr
	if row := left.GetRowExpr(); row != nil {
		lefts, err = s.rowFields(row)
	} else {
		lefts, err = each([]*pg.Node{left}, s.expr)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case len(lefts) < len(q.columns):
		return nil, nil, s.errorAt(n.Location, pgerrcode.SyntaxError, "subquery has too many columns")
	case len(lefts) > len(q.columns):
		return nil, nil, s.errorAt(n.Location, pgerrcode.SyntaxError, "subquery has too few columns")
	}
	test, err := s.compareRows(name, lefts, exprsOf(q.columns), n.Location)
	return q.node, test, err
}
