package sqlfront

import (
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// expr binds an expression. The result may be untyped, and must then be given a
// type before it enters a plan.
func (s *scope) expr(node *pg.Node) (plan.Expr, error) {
	if err := s.step(1); err != nil {
		return nil, err
	}
	e, err := s.dispatch(node)
	if err != nil {
		return nil, err
	}
	s.syntax[e] = node
	return e, nil
}

func (s *scope) dispatch(node *pg.Node) (plan.Expr, error) {
	switch n := node.Node.(type) {
	case *pg.Node_ColumnRef:
		return s.columnRef(node)
	case *pg.Node_AConst:
		return s.constant(n.AConst)
	case *pg.Node_ParamRef:
		return s.parameter(n.ParamRef)
	case *pg.Node_AExpr:
		return s.operatorExpr(n.AExpr)
	case *pg.Node_BoolExpr:
		return s.logic(n.BoolExpr)
	case *pg.Node_FuncCall:
		return s.function(n.FuncCall)
	case *pg.Node_TypeCast:
		return s.typeCast(n.TypeCast)
	case *pg.Node_CaseExpr:
		return s.caseExpr(n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		return s.coalesce(n.CoalesceExpr)
	case *pg.Node_MinMaxExpr:
		return s.extreme(n.MinMaxExpr)
	case *pg.Node_NullTest:
		return s.nullTest(n.NullTest)
	case *pg.Node_BooleanTest:
		return s.booleanTest(n.BooleanTest)
	case *pg.Node_SubLink:
		return s.subLink(node)
	case *pg.Node_RowExpr:
		return s.row(n.RowExpr)
	case *pg.Node_AArrayExpr:
		return s.array(n.AArrayExpr)
	case *pg.Node_AIndirection:
		return s.indirection(n.AIndirection)
	case *pg.Node_CollateClause:
		return s.collate(n.CollateClause)
	case *pg.Node_GroupingFunc:
		return s.groupingCall(n.GroupingFunc)
	case *pg.Node_SqlvalueFunction:
		return sqlValue(n.SqlvalueFunction), nil
	case *pg.Node_SetToDefault:
		return nil, s.errorAt(n.SetToDefault.Location, pgerrcode.SyntaxError, "DEFAULT is not allowed in this context")
	}
	return nil, s.unsupportedSyntax(node)
}

// value binds an expression whose type nothing else decides.
func (s *scope) value(node *pg.Node) (plan.Expr, error) {
	e, err := s.expr(node)
	if err != nil {
		return nil, err
	}
	return s.typed(e)
}

// again returns e for use in a second place. It is bound anew, so that no two
// subqueries share columns and the copy counts against the limit on size.
func (s *scope) again(e plan.Expr) (plan.Expr, error) {
	switch e.(type) {
	case *plan.Column, *plan.Const, *literal:
		return e, nil
	}
	if node := s.syntax[e]; node != nil {
		return s.expr(node)
	}
	return e, nil
}

func (s *scope) condition(node *pg.Node, construct string) (plan.Expr, error) {
	return s.typedArgument(node, types.Bool, construct)
}

// typedArgument binds the argument of a construct that takes one value of one type.
func (s *scope) typedArgument(node *pg.Node, want types.OID, construct string) (plan.Expr, error) {
	sets := len(s.setCalls)
	e, err := s.expr(node)
	if err != nil {
		return nil, err
	}
	if len(s.setCalls) > sets {
		return nil, s.errorAt(start(node), pgerrcode.DatatypeMismatch, "argument of %s must not return a set", construct)
	}
	return s.require(e, want, construct)
}

func (b *binder) require(e plan.Expr, want types.OID, construct string) (plan.Expr, error) {
	if !assignable(e, want) {
		return nil, b.errorAt(b.locate(e), pgerrcode.DatatypeMismatch, "argument of %s must be type %s, not type %s",
			construct, typeName(want), typeNameOf(e))
	}
	return b.convert(e, want.Type())
}

var connectives = map[pg.BoolExprType]string{
	pg.BoolExprType_AND_EXPR: "AND", pg.BoolExprType_OR_EXPR: "OR", pg.BoolExprType_NOT_EXPR: "NOT",
}

func (s *scope) logic(n *pg.BoolExpr) (plan.Expr, error) {
	args, err := each(n.Args, func(arg *pg.Node) (plan.Expr, error) { return s.condition(arg, connectives[n.Boolop]) })
	switch {
	case err != nil:
		return nil, err
	case n.Boolop == pg.BoolExprType_AND_EXPR:
		return plan.AllOf(args...), nil
	case n.Boolop == pg.BoolExprType_OR_EXPR:
		return plan.AnyOf(args...), nil
	}
	return &plan.Not{Arg: args[0]}, nil
}

func negatedIf(negate bool, e plan.Expr) plan.Expr {
	if negate {
		return &plan.Not{Arg: e}
	}
	return e
}

// nullTest binds IS [NOT] NULL. A record is NULL if all its fields are, and NOT NULL if none is.
func (s *scope) nullTest(n *pg.NullTest) (plan.Expr, error) {
	e, err := s.expr(n.Arg)
	if err != nil {
		return nil, err
	}
	negate, parts := n.Nulltesttype == pg.NullTestType_IS_NOT_NULL, []*column{{expr: s.anyTyped(e)}}
	if e.Type().OID == types.Record {
		parts, err = s.fieldsOf(e)
	}
	return plan.AllOf(collect(parts, func(c *column) plan.Expr { return negatedIf(negate, &plan.IsNull{Arg: c.expr}) })...), err
}

var booleanTests = map[pg.BoolTestType]struct {
	name  string
	op    plan.CompareOp
	value types.Value
}{
	pg.BoolTestType_IS_TRUE:        {"IS TRUE", plan.NotDistinct, true},
	pg.BoolTestType_IS_NOT_TRUE:    {"IS NOT TRUE", plan.Distinct, true},
	pg.BoolTestType_IS_FALSE:       {"IS FALSE", plan.NotDistinct, false},
	pg.BoolTestType_IS_NOT_FALSE:   {"IS NOT FALSE", plan.Distinct, false},
	pg.BoolTestType_IS_UNKNOWN:     {"IS UNKNOWN", plan.NotDistinct, nil},
	pg.BoolTestType_IS_NOT_UNKNOWN: {"IS NOT UNKNOWN", plan.Distinct, nil},
}

func (s *scope) booleanTest(n *pg.BooleanTest) (plan.Expr, error) {
	test := booleanTests[n.Booltesttype]
	e, err := s.condition(n.Arg, test.name)
	if test.value == nil {
		return negatedIf(test.op == plan.Distinct, &plan.IsNull{Arg: e}), err
	}
	return &plan.Compare{Op: test.op, Left: e, Right: &plan.Const{T: boolean, Value: test.value}}, err
}

func (s *scope) caseExpr(n *pg.CaseExpr) (_ plan.Expr, err error) {
	sets := len(s.setCalls)
	var operand plan.Expr
	if n.Arg != nil {
		if operand, err = s.value(n.Arg); err == nil && len(n.Args) > 1 {
			operand, err = s.once(operand, n.Location)
		}
		if err != nil {
			return nil, err
		}
	}
	// ELSE comes first in deciding the type.
	results, whens := make([]plan.Expr, len(n.Args)+1), make([]plan.When, len(n.Args))
	for i, node := range n.Args {
		if operand != nil && i > 0 {
			if operand, err = s.again(operand); err != nil {
				return nil, err
			}
		}
		if whens[i].Cond, err = s.caseCondition(operand, node.GetCaseWhen()); err != nil {
			return nil, err
		}
		if results[i+1], err = s.expr(node.GetCaseWhen().Result); err != nil {
			return nil, err
		}
	}
	if results[0] = (&literal{null: true}); n.Defresult != nil {
		if results[0], err = s.expr(n.Defresult); err != nil {
			return nil, err
		}
	}
	results, t, err := s.unify("CASE", results)
	if err != nil {
		return nil, err
	}
	for i := range whens {
		whens[i].Then = results[i+1]
	}
	return &plan.Case{Whens: whens, Else: results[0], T: t}, s.checkNoSets(sets, "CASE")
}

func (s *scope) caseCondition(operand plan.Expr, when *pg.CaseWhen) (plan.Expr, error) {
	if operand == nil {
		return s.condition(when.Expr, "CASE/WHEN")
	}
	e, err := s.expr(when.Expr)
	if err != nil {
		return nil, err
	}
	return s.operate("=", operand, e, when.Location)
}

func (s *scope) unified(construct string, nodes []*pg.Node) ([]plan.Expr, types.Type, error) {
	exprs, err := each(nodes, s.expr)
	if err != nil {
		return nil, types.Type{}, err
	}
	return s.unify(construct, exprs)
}

func (s *scope) coalesce(n *pg.CoalesceExpr) (plan.Expr, error) {
	sets := len(s.setCalls)
	args, t, err := s.unified("COALESCE", n.Args)
	if err != nil {
		return nil, err
	}
	return &plan.Coalesce{Args: args, T: t}, s.checkNoSets(sets, "COALESCE")
}

func (s *scope) extreme(n *pg.MinMaxExpr) (plan.Expr, error) {
	construct, f := "LEAST", plan.Least
	if n.Op == pg.MinMaxOp_IS_GREATEST {
		construct, f = "GREATEST", plan.Greatest
	}
	args, t, err := s.unified(construct, n.Args)
	if err != nil {
		return nil, err
	}
	return &plan.Call{Func: f, Args: args, T: t}, checkOrdered(t)
}

func checkOrdered(t types.Type) error {
	if !ordered(t) {
		return types.Errorf(pgerrcode.UndefinedFunction, "could not identify a comparison function for type %s", typeName(t.OID))
	}
	return nil
}

// rowFields binds the fields of a row constructor, and leaves them untyped.
func (s *scope) rowFields(n *pg.RowExpr) ([]plan.Expr, error) {
	items, err := each(n.Args, s.listItem)
	fields := exprsOf(slices.Concat(items...))
	if len(fields) > maxColumns {
		return nil, s.errorAt(n.Location, pgerrcode.TooManyColumns, "ROW expressions can have at most %d entries", maxColumns)
	}
	return fields, err
}

func (s *scope) row(n *pg.RowExpr) (plan.Expr, error) {
	fields, err := s.rowFields(n)
	columns := make([]*column, len(fields))
	for i, e := range fields {
		columns[i] = &column{name: "f" + strconv.Itoa(i+1), expr: s.anyTyped(e)}
	}
	return rowOf(columns), err
}

var sqlValues = map[pg.SQLValueFunctionOp]struct {
	name, sig string
	oid       types.OID
}{
	pg.SQLValueFunctionOp_SVFOP_CURRENT_DATE:        {"current_date", "now()", types.Date},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_TIME:        {"current_time", "now()", types.TimeTZ},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_TIME_N:      {"current_time", "now()", types.TimeTZ},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:   {"current_timestamp", "now()", types.TimestampTZ},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP_N: {"current_timestamp", "now()", types.TimestampTZ},
	pg.SQLValueFunctionOp_SVFOP_LOCALTIME:           {"localtime", "now()", types.Time},
	pg.SQLValueFunctionOp_SVFOP_LOCALTIME_N:         {"localtime", "now()", types.Time},
	pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP:      {"localtimestamp", "now()", types.Timestamp},
	pg.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP_N:    {"localtimestamp", "now()", types.Timestamp},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_ROLE:        {"current_role", "current_user()", types.Name},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_USER:        {"current_user", "current_user()", types.Name},
	pg.SQLValueFunctionOp_SVFOP_USER:                {"user", "current_user()", types.Name},
	pg.SQLValueFunctionOp_SVFOP_SESSION_USER:        {"session_user", "session_user()", types.Name},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_CATALOG:     {"current_catalog", "current_database()", types.Name},
	pg.SQLValueFunctionOp_SVFOP_CURRENT_SCHEMA:      {"current_schema", "current_schema()", types.Name},
}

func sqlValue(n *pg.SQLValueFunction) plan.Expr {
	v := sqlValues[n.Op]
	call := &plan.Call{Func: pgdef.FuncBySig(v.sig), T: types.TimestampTZ.Type()}
	if v.oid == types.Name {
		call.T = types.Name.Type()
	}
	return cast(call, types.Type{OID: v.oid, Mod: min(n.Typmod, maxSecondDigits)}, true)
}
