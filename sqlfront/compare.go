package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var comparisons = []plan.CompareOp{plan.Eq, plan.Ne, plan.Lt, plan.Le, plan.Gt, plan.Ge}

// widths orders each family of types that PostgreSQL compares across, so that
// the later of two holds the values of both.
var widths = []types.OID{
	types.Int2, types.Int4, types.Int8, types.Float4, types.Float8,
	types.Date, types.Timestamp, types.TimestampTZ, types.Name, types.Text,
}

// comparison compares the operands of a resolved operator in one type.
func (b *binder) comparison(op plan.CompareOp, left, right plan.Expr) (*plan.Compare, error) {
	l, r := left.Type(), right.Type()
	switch {
	case l.OID == types.Xid && r.OID != types.Xid:
		left, right = cast(left, bigint, false), cast(right, bigint, false)
	case slices.Index(widths, l.OID) < slices.Index(widths, r.OID):
		left = cast(left, r.Bare(), false)
	case l.OID != r.OID:
		right = cast(right, l.Bare(), false)
	case !sameShape(l, r):
		return nil, types.Errorf(pgerrcode.DatatypeMismatch, "cannot compare record types with dissimilar columns")
	}
	compare := &plan.Compare{Op: op, Left: left, Right: right}
	if op == plan.Eq || op == plan.Ne {
		return compare, b.checkEquality(left)
	}
	return compare, checkOrdered(l)
}

// equality is operate for = and <>, which always make a Compare.
func (b *binder) equality(name string, left, right plan.Expr, at int32) (*plan.Compare, error) {
	e, err := b.operate(name, left, right, at)
	compare, _ := e.(*plan.Compare)
	return compare, err
}

func opposite(test plan.Expr) plan.Expr {
	if c, ok := test.(*plan.Compare); ok {
		return &plan.Compare{Op: c.Op.Negated(), Left: c.Left, Right: c.Right}
	}
	return &plan.Not{Arg: test}
}

// among repeats an equality for each item in place of its right side.
func among(equal *plan.Compare, items []plan.Expr) plan.Expr {
	t := equal.Right.Type().Bare()
	return &plan.In{Arg: equal.Left, List: collect(items, func(item plan.Expr) plan.Expr {
		if item.Type().OID == t.OID {
			return item
		}
		return cast(item, t, false)
	})}
}

// inList binds IN, whose operator is =, and NOT IN, whose operator is <>. Two or
// more items without columns share one type. The others are compared one by one.
func (s *scope) inList(name string, n *pg.A_Expr) (plan.Expr, error) {
	join, nodes := plan.AnyOf, n.Rexpr.GetList().Items
	if name == "<>" {
		join = plan.AllOf
	}
	if n.Lexpr.GetRowExpr() != nil {
		tests, err := each(nodes, func(item *pg.Node) (plan.Expr, error) { return s.operation(name, n.Lexpr, item, n.Location) })
		return join(tests...), err
	}
	left, err := s.expr(n.Lexpr)
	if err != nil {
		return nil, err
	}
	items, err := each(nodes, s.expr)
	if err != nil {
		return nil, err
	}
	var fixed, others, tests []plan.Expr
	for _, item := range items {
		if s.findOwn(fromRelation, item) == nil {
			fixed = append(fixed, item)
		} else {
			others = append(others, item)
		}
	}
	if t, ok := sharedType(append([]types.Type{left.Type()}, collect(fixed, plan.Expr.Type)...)); ok && len(fixed) > 1 && t.OID != types.Record && t.OID.Array() != 0 {
		test, err := s.amongFixed(name, left, fixed, t, n.Location)
		if err != nil {
			return nil, err
		}
		tests, items = append(tests, test), others
	}
	for _, item := range items {
		if tests != nil {
			if left, err = s.again(left); err != nil {
				return nil, err
			}
		}
		test, err := s.operate(name, left, item, n.Location)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return join(tests...), nil
}

func (b *binder) amongFixed(name string, left plan.Expr, items []plan.Expr, t types.Type, at int32) (plan.Expr, error) {
	items, err := each(items, func(item plan.Expr) (plan.Expr, error) { return b.convert(item, t) })
	if err != nil {
		return nil, err
	}
	equal, err := b.equality(name, left, plan.Null(t), at)
	if err != nil {
		return nil, err
	}
	return negatedIf(name == "<>", among(equal, items)), nil
}

func (s *scope) between(n *pg.A_Expr) (plan.Expr, error) {
	bounds := n.Rexpr.GetList().Items
	above, below, within, either := ">=", "<=", plan.AllOf, plan.AnyOf
	if n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		above, below, within, either = "<", ">", plan.AnyOf, plan.AllOf
	}
	orders := [][]*pg.Node{bounds}
	if n.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN_SYM || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		orders = append(orders, []*pg.Node{bounds[1], bounds[0]})
	}
	tests, err := each(orders, func(bounds []*pg.Node) (plan.Expr, error) {
		low, err := s.operation(above, n.Lexpr, bounds[0], n.Location)
		if err != nil {
			return nil, err
		}
		high, err := s.operation(below, n.Lexpr, bounds[1], n.Location)
		return within(low, high), err
	})
	return either(tests...), err
}

func (s *scope) distinctFrom(n *pg.A_Expr) (plan.Expr, error) {
	op, join := plan.Distinct, plan.AnyOf
	if n.Kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT {
		op, join = plan.NotDistinct, plan.AllOf
	}
	for _, sides := range [][]*pg.Node{{n.Lexpr, n.Rexpr}, {n.Rexpr, n.Lexpr}} {
		if sides[1].GetAConst().GetIsnull() {
			e, err := s.expr(sides[0])
			if err != nil {
				return nil, err
			}
			return negatedIf(op == plan.Distinct, &plan.IsNull{Arg: s.anyTyped(e)}), nil
		}
	}
	lefts, rights, err := s.pairs(n)
	if err != nil {
		return nil, err
	}
	tests := make([]plan.Expr, len(lefts))
	for i := range lefts {
		equal, err := s.equality("=", lefts[i], rights[i], n.Location)
		if err != nil {
			return nil, err
		}
		equal.Op, tests[i] = op, equal
	}
	return join(tests...), nil
}

// pairs binds two operands, field by field if both are row constructors.
func (s *scope) pairs(n *pg.A_Expr) (lefts, rights []plan.Expr, _ error) {
	if n.Lexpr.GetRowExpr() != nil && n.Rexpr.GetRowExpr() != nil {
		return s.rowPairs(n.Lexpr.GetRowExpr(), n.Rexpr.GetRowExpr(), n.Location)
	}
	left, right, err := s.operands(n.Lexpr, n.Rexpr)
	return []plan.Expr{left}, []plan.Expr{right}, err
}

func (s *scope) rowPairs(left, right *pg.RowExpr, at int32) (lefts, rights []plan.Expr, err error) {
	if lefts, err = s.rowFields(left); err != nil {
		return nil, nil, err
	}
	if rights, err = s.rowFields(right); err == nil && len(lefts) != len(rights) {
		err = s.errorAt(at, pgerrcode.SyntaxError, "unequal number of entries in row expressions")
	}
	return lefts, rights, err
}

func (s *scope) rowOperation(name string, left, right *pg.RowExpr, at int32) (plan.Expr, error) {
	lefts, rights, err := s.rowPairs(left, right, at)
	if err != nil {
		return nil, err
	}
	return s.compareRows(name, lefts, rights, at)
}

func (s *scope) compareRows(name string, lefts, rights []plan.Expr, at int32) (plan.Expr, error) {
	if len(lefts) == 0 {
		return nil, s.errorAt(at, pgerrcode.FeatureNotSupported, "cannot compare rows of zero length")
	}
	tests := make([]plan.Expr, len(lefts))
	for i := range lefts {
		var err error
		if plan.CompareOp(name).Orders() && i < len(lefts)-1 {
			if lefts[i], err = s.once(lefts[i], at); err != nil {
				return nil, err
			}
			if rights[i], err = s.once(rights[i], at); err != nil {
				return nil, err
			}
		}
		if tests[i], err = s.operate(name, lefts[i], rights[i], at); err != nil {
			return nil, err
		}
		if tests[i].Type().OID != types.Bool {
			return nil, s.errorAt(at, pgerrcode.DatatypeMismatch, "row comparison operator must yield type boolean, not type %s", typeNameOf(tests[i]))
		}
	}
	switch op := plan.CompareOp(name); {
	case op == plan.Eq || len(tests) == 1:
		return plan.AllOf(tests...), nil
	case op == plan.Ne:
		return plan.AnyOf(tests...), nil
	case !slices.Contains(comparisons, op):
		return nil, s.errorAt(at, pgerrcode.FeatureNotSupported, "could not determine interpretation of row comparison operator %s", name)
	}
	// The first pair that is not equal decides: a < c OR a = c AND b <= d.
	result := tests[len(tests)-1]
	for i, test := range slices.Backward(tests[:len(tests)-1]) {
		pair, err := each([]plan.Expr{lefts[i], rights[i]}, s.again)
		if err != nil {
			return nil, err
		}
		equal, err := s.equality("=", pair[0], pair[1], at)
		if err != nil {
			return nil, err
		}
		test.(*plan.Compare).Op = plan.CompareOp(name[:1])
		result = plan.AnyOf(test, plan.AllOf(equal, result))
	}
	return result, nil
}
