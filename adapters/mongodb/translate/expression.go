package translate

import (
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// An expression writes aggregation expressions that never fail at the server. Where
// PostgreSQL would fail their value is of no use, and checks and faults tell where that is.
type expression struct {
	*pipeline
	checks []*field
	faults []fault
	depth  int
	nodes  int
}

// A fault is an error that PostgreSQL raises for some rows.
type fault struct {
	when any
	err  *types.Error
}

// These keep a query within the size and nesting that MongoDB allows.
const (
	maxDepth  = 12
	maxNodes  = 1000
	maxFaults = 16
)

var errTooLarge = fdw.Refuse("the expression is too large for MongoDB")

// manageable bounds a whole condition in the same way. A list of constants has its own limit.
func manageable(cond plan.Expr) bool {
	nodes := 0
	var within func(e plan.Expr, depth int) bool
	within = func(e plan.Expr, depth int) bool {
		if _, constant := e.(*plan.Const); constant {
			return true
		}
		nodes++
		return depth <= 2*maxDepth && nodes <= 4*maxNodes &&
			!slices.ContainsFunc(plan.Args(e), func(arg plan.Expr) bool { return !within(arg, depth+1) })
	}
	return within(cond, 0)
}

// allFit is nil if no field needs a check. The fields must be readable.
func allFit(fields []*field) any {
	var tests []any
	for _, f := range distinct(fields) {
		r, _ := f.read()
		tests = append(tests, r.fits)
	}
	if tests == nil {
		return nil
	}
	return op("$and", tests...)
}

func distinct(fields []*field) (out []*field) {
	for _, f := range fields {
		if !f.trusted() && !slices.ContainsFunc(out, func(seen *field) bool { return seen.Column == f.Column && seen.key() == f.key() }) {
			out = append(out, f)
		}
	}
	return out
}

func (x *expression) value(e plan.Expr) (any, error) {
	x.depth++
	defer func() { x.depth-- }()
	if x.nodes++; x.depth > maxDepth || x.nodes > maxNodes || len(x.faults) > maxFaults {
		return nil, errTooLarge
	}
	switch e := e.(type) {
	case *plan.Const:
		return literal(e)
	case *plan.Column:
		f, r, err := x.column(e)
		if err == nil && f.Mode == plan.NullMisfit {
			return cond(r.fits, r.value, nil), nil
		}
		x.checks = append(x.checks, f)
		return r.value, err
	case *plan.Cast:
		return x.cast(e)
	case *plan.Call:
		return x.call(e)
	case *plan.Compare:
		return x.compare(e)
	case *plan.In:
		return x.in(e)
	case *plan.IsNull:
		value, err := x.operand(e.Arg, true)
		return isNull(value), err
	case *plan.Not:
		return x.strict([]plan.Expr{e.Arg}, x.value, func(v ...any) any { return op("$not", v[0]) })
	case *plan.And:
		return x.logic(e.Args, false)
	case *plan.Or:
		return x.logic(e.Args, true)
	case *plan.Case:
		return x.choose(e.Whens, e.Else)
	case *plan.Coalesce:
		values, err := x.lazyValues(e.Args)
		return op("$ifNull", append(values, nil)...), err
	}
	return nil, fdw.Refuse("MongoDB has no exact form of %s", plan.Describe(e))
}

func (x *expression) column(c *plan.Column) (*field, reading, error) {
	f := x.fields[c.ID]
	switch {
	case f == nil:
		return nil, reading{}, fdw.Refuse("%s comes from another query", c.Name)
	case f.lenient() || f.Mode == plan.DescribeMisfit:
		return nil, reading{}, fdw.Refuse(misfitsAreNull)
	}
	r, err := f.read()
	return f, r, err
}

// operand is for tests of equality and NULL, to which a misfit is just another value.
func (x *expression) operand(e plan.Expr, misfit any) (any, error) {
	column, ok := e.(*plan.Column)
	if cast, isCast := e.(*plan.Cast); isCast && x.widens(cast) && !isFloat(cast.T.OID) {
		column, ok = cast.Arg.(*plan.Column)
	}
	if !ok {
		return x.value(e)
	}
	_, r, err := x.column(column)
	if r.fits == true {
		return r.value, err
	}
	return cond(r.fits, r.value, misfit), err
}

// lazyValues writes expressions that PostgreSQL may not evaluate.
func (x *expression) lazyValues(exprs []plan.Expr) (values []any, err error) {
	faults := len(x.faults)
	values = make([]any, len(exprs))
	for i, e := range exprs {
		if values[i], err = x.value(e); err != nil {
			return nil, err
		}
	}
	if len(x.faults) > faults {
		return nil, fdw.Refuse("MongoDB cannot tell whether an overflow is reached")
	}
	return values, nil
}

// strict is NULL if any argument is.
func (x *expression) strict(args []plan.Expr, write func(plan.Expr) (any, error), body func(...any) any) (any, error) {
	var vars bson.D
	var refs, nulls []any
	for i, arg := range args {
		value, err := write(arg)
		if err != nil {
			return nil, err
		}
		if constant, ok := arg.(*plan.Const); ok && constant.Value != nil {
			refs = append(refs, value)
			continue
		}
		name := "a" + strconv.Itoa(i)
		vars, refs, nulls = append(vars, bson.E{Key: name, Value: value}), append(refs, "$$"+name), append(nulls, isNull("$$"+name))
	}
	if vars == nil {
		return body(refs...), nil
	}
	return doc("$let", doc("vars", vars, "in", cond(op("$or", nulls...), nil, body(refs...)))), nil
}

// comparable refuses the types whose values MongoDB compares by other rules.
func (p *pipeline) comparable(t types.Type) error {
	switch oid := t.OID; {
	case isText(oid):
		return p.needBinary()
	case isNumber(oid) || isMoment(oid) || oid == types.Bool:
		return nil
	}
	return fdw.Refuse("MongoDB does not compare %s as PostgreSQL does", t.OID.SQLName())
}

func (x *expression) compare(e *plan.Compare) (any, error) {
	t, name := e.Left.Type(), operators[e.Op]
	if err := x.comparable(t); err != nil {
		return nil, err
	}
	// Two misfits are not equal either.
	misfits := []any{bson.MinKey{}, bson.MaxKey{}}
	operand := func(side plan.Expr) (any, error) {
		misfit := misfits[0]
		misfits = misfits[1:]
		return x.operand(side, misfit)
	}
	sides := []plan.Expr{e.Left, e.Right}
	switch e.Op {
	case plan.Distinct, plan.NotDistinct:
		left, err := operand(e.Left)
		if err != nil {
			return nil, err
		}
		right, err := operand(e.Right)
		return op(name, left, right), err
	case plan.Eq:
		return x.strict(sides, operand, func(v ...any) any { return op(name, v...) })
	}
	return x.strict(sides, x.value, func(v ...any) any { return op(name, ordered(v[0], t), ordered(v[1], t)) })
}

func (x *expression) in(e *plan.In) (any, error) {
	if err := x.comparable(e.Arg.Type()); err != nil {
		return nil, err
	}
	if len(e.List) > maxRechecked {
		return nil, fdw.Refuse("MongoDB would search a long list from end to end")
	}
	list, err := x.lazyValues(e.List)
	if err != nil {
		return nil, err
	}
	operand := func(arg plan.Expr) (any, error) { return x.operand(arg, bson.MinKey{}) }
	return x.strict([]plan.Expr{e.Arg}, operand, func(v ...any) any { return threeValued(bson.A(list), v[0], true) })
}

// threeValued is found if a list holds the wanted value, else NULL if it holds NULL, else not found.
func threeValued(list bson.A, wanted any, found bool) any {
	return doc("$let", doc("vars", doc("list", list),
		"in", cond(op("$in", wanted, "$$list"), found, cond(op("$in", nil, "$$list"), nil, !found))))
}

// logic is OR if true decides it, and AND if false does.
func (x *expression) logic(args []plan.Expr, decisive bool) (any, error) {
	values, err := x.lazyValues(args)
	return threeValued(values, decisive, decisive), err
}

func (x *expression) choose(whens []plan.When, otherwise plan.Expr) (any, error) {
	var branches, skipped []any
	// A fault counts only in the arm that is taken.
	guarded := func(e plan.Expr, guards ...any) (any, error) {
		first := len(x.faults)
		value, err := x.value(e)
		for i := first; i < len(x.faults); i++ {
			x.faults[i].when = op("$and", slices.Concat(skipped, guards, []any{x.faults[i].when})...)
		}
		return value, err
	}
	for _, when := range whens {
		test, err := guarded(when.Cond)
		if err != nil {
			return nil, err
		}
		then, err := guarded(when.Then, test)
		if err != nil {
			return nil, err
		}
		branches, skipped = append(branches, doc("case", test, "then", then)), append(skipped, op("$not", test))
	}
	last, err := guarded(otherwise)
	return doc("$switch", doc("branches", branches, "default", last)), err
}

func (x *expression) cast(e *plan.Cast) (any, error) {
	value, err := x.value(e.Arg)
	switch from, to := e.Arg.Type().OID, e.T.OID; {
	case err != nil:
		return nil, err
	case x.widens(e) && from.IsInteger() && to == types.Float8:
		return convert(value, "double"), nil
	case x.widens(e) && from.IsInteger() && to == types.Numeric:
		return convert(value, "decimal"), nil
	case x.widens(e):
		return value, nil
	case from.IsInteger() && e.T == types.Text.Type():
		return convert(value, "string"), nil
	case from == types.Bool && to == types.Int4:
		return convert(value, "long"), nil
	case to == types.Date && x.inUTC(from):
		return truncate(value, "day"), nil
	}
	return nil, fdw.Refuse("MongoDB has no exact form of %s", plan.Describe(e))
}
