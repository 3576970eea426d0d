package sqlfront

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// anonymous is the name of a result column that has none.
const anonymous = "?column?"

// resultName names the column of a bound expression that has no alias.
func (b *binder) resultName(node *pg.Node) string {
	name, fallback := b.nameOf(node)
	return cmp.Or(name, fallback, anonymous)
}

// nameOf gives an expression's name, or one to fall back on, which an enclosing cast or CASE replaces.
func (b *binder) nameOf(node *pg.Node) (name, fallback string) {
	if name, ok := b.names[node]; ok {
		return name, ""
	}
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return lastName(n.ColumnRef.Fields), ""
	case *pg.Node_FuncCall:
		return lastName(n.FuncCall.Funcname), ""
	case *pg.Node_AIndirection:
		if name := lastName(n.AIndirection.Indirection); name != "" {
			return name, ""
		}
		return b.nameOf(n.AIndirection.Arg)
	case *pg.Node_CollateClause:
		return b.nameOf(n.CollateClause.Arg)
	case *pg.Node_TypeCast:
		name, _ = b.nameOf(n.TypeCast.Arg)
		return name, lastName(n.TypeCast.TypeName.Names)
	case *pg.Node_CaseExpr:
		name, _ = b.nameOf(n.CaseExpr.Defresult)
		return name, "case"
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", ""
		}
	case *pg.Node_MinMaxExpr:
		if n.MinMaxExpr.Op == pg.MinMaxOp_IS_GREATEST {
			return "greatest", ""
		}
		return "least", ""
	case *pg.Node_SqlvalueFunction:
		return sqlValues[n.SqlvalueFunction.Op].name, ""
	case *pg.Node_AArrayExpr:
		return "array", ""
	case *pg.Node_RowExpr:
		return "row", ""
	case *pg.Node_CoalesceExpr:
		return "coalesce", ""
	case *pg.Node_GroupingFunc:
		return "grouping", ""
	}
	return "", ""
}

func lastName(nodes []*pg.Node) string {
	for _, node := range slices.Backward(nodes) {
		if name := node.GetString_(); name != nil {
			return name.Sval
		}
	}
	return ""
}
