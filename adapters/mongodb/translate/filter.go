package translate

import (
	"cmp"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A filter is a condition in the language of $match.
type filter struct {
	match   bson.D
	inexact string // why it may match more than the condition does
	// checks are fields whose misfits it lets through, to be raised further on.
	checks []*field
}

func (f *filter) absorb(part filter) bson.D {
	f.inexact, f.checks = cmp.Or(f.inexact, part.inexact), append(f.checks, part.checks...)
	return part.match
}

// A matcher writes filters.
type matcher struct {
	*pipeline
	// loose asks only for tests that an index can serve, with no care for extra
	// matches. They also hold for a document if they hold for one element of its arrays.
	loose bool
}

// where matches the rows for which e is true, or if negated false. NOT is carried down
// to the single tests, so that each can leave out NULL, and an inexact one still widens the match.
func (m matcher) where(e plan.Expr, negated bool) (filter, error) {
	switch e := e.(type) {
	case *plan.Not:
		return m.where(e.Arg, !negated)
	case *plan.And:
		if !negated {
			return m.conjunction(e.Args, negated)
		}
		return m.disjunction(e.Args, negated)
	case *plan.Or:
		if negated {
			return m.conjunction(e.Args, negated)
		}
		return m.disjunction(e.Args, negated)
	case *plan.Const:
		if e.Value == !negated {
			return filter{match: bson.D{}}, nil
		}
		return filter{match: never}, nil
	}
	f, err := m.test(e, negated)
	if err != nil && !m.loose {
		if general, exprErr := m.computedTest(e, negated); exprErr == nil || errors.Is(err, errNoTest) {
			return general, exprErr
		}
	}
	return f, err
}

var errNoTest = fdw.Refuse("MongoDB has no such test")

func (m matcher) conjunction(conds []plan.Expr, negated bool) (out filter, refusal error) {
	var parts []bson.D
	add := func(part filter, err error) {
		if err != nil {
			refusal, out.inexact = err, err.Error()
		} else {
			parts = append(parts, out.absorb(part))
		}
	}
	if !negated {
		var spans, sieved []span
		spans, conds = m.spans(conds)
		for _, s := range spans {
			if m.sieves(s) {
				sieved = append(sieved, s)
			} else {
				add(m.within(s))
			}
		}
		if sieved != nil {
			add(m.sieve(sieved...), nil)
		}
	}
	for _, e := range conds {
		add(m.where(e, negated))
	}
	if parts == nil && refusal != nil {
		return out, refusal
	}
	out.match = allOf(parts...)
	return out, nil
}

func (m matcher) disjunction(conds []plan.Expr, negated bool) (out filter, err error) {
	branches := make([]bson.D, len(conds))
	for i, e := range conds {
		branch, err := m.where(e, negated)
		if err != nil {
			return out, err
		}
		branches[i] = out.absorb(branch)
	}
	out.match = anyOf(branches...)
	return out, nil
}

// test writes the conditions that need no $expr, and so may use an index.
func (m matcher) test(e plan.Expr, negated bool) (filter, error) {
	switch e := e.(type) {
	case *plan.Column:
		return m.equals(e, []types.Value{!negated}, false)
	case *plan.IsNull:
		return m.nullTest(e.Arg, negated)
	case *plan.In:
		if constants, ok := plan.Constants(e.List); ok {
			return m.equals(e.Arg, constants, negated)
		}
	case *plan.Compare:
		if constant, ok := e.Right.(*plan.Const); ok {
			return m.compare(e, constant.Value, negated)
		}
	case *plan.AnyElement:
		return m.anyElement(e, negated)
	case *plan.Call:
		if _, ok := patternOperators[e.Func.Sig]; ok {
			return m.patternTest(e, negated)
		}
		if !negated {
			return m.containment(e)
		}
	}
	return filter{}, errNoTest
}

// stored finds the field that e reads, through casts that keep its order.
func (p *pipeline) stored(e plan.Expr) *field {
	switch e := e.(type) {
	case *plan.Column:
		if f := p.fields[e.ID]; f != nil && f.At.Plain() && (f.Mode != plan.DescribeMisfit) {
			return f
		}
	case *plan.Cast:
		if f := p.stored(e.Arg); f != nil && p.widens(e) && (f.Type.OID == e.Arg.Type().OID || !isFloat(e.Arg.Type().OID) && e.Arg.Type().OID != types.Numeric) {
			return f
		}
	}
	return nil
}

func (p *pipeline) widens(cast *plan.Cast) bool {
	from, to := cast.Arg.Type().OID, cast.T.OID
	switch {
	case cast.T.Mod != types.NoMod:
		return false
	case from.IsInteger() && to.IsInteger():
		return types.IntegerBits(from) <= types.IntegerBits(to)
	case from.IsInteger():
		return to == types.Numeric || to == types.Float8
	case isMoment(from) && isMoment(to) && from != to:
		return to != types.Date && (from != types.TimestampTZ && to != types.TimestampTZ || p.Env.InUTC())
	}
	return from == to || isText(from) && isText(to) || from == types.Float4 && to == types.Float8
}

const misfitsAreNull = "MongoDB does not read misfits as NULL"

func (m matcher) nullTest(e plan.Expr, negated bool) (filter, error) {
	f := m.stored(e)
	switch {
	case f == nil || m.loose:
		return filter{}, errNoTest
	case !negated && f.lenient():
		return filter{}, fdw.Refuse(misfitsAreNull)
	case !negated:
		return filter{match: f.isNull()}, nil
	case f.lenient():
		return filter{match: noneOf(f.isNull()), inexact: misfitsAreNull}, nil
	}
	return filter{match: noneOf(f.isNull())}, nil
}

func (m matcher) compare(e *plan.Compare, constant types.Value, negated bool) (filter, error) {
	operator, constants := e.Op, []types.Value{constant}
	if negated {
		operator = operator.Negated()
	}
	switch {
	case constant == nil && (operator == plan.Distinct || operator == plan.NotDistinct):
		return m.nullTest(e.Left, operator == plan.Distinct)
	case constant == nil:
		return filter{match: never}, nil
	case operator.Orders():
		if f := m.stored(e.Left); f != nil {
			return m.within(span{f, []bound{{operator, constant}}})
		}
		return filter{}, errNoTest
	case operator == plan.Distinct:
		same, err := m.equals(e.Left, constants, false)
		if err != nil || same.inexact != "" || m.loose || m.stored(e.Left) == nil {
			return filter{}, cmp.Or(err, errNoTest)
		}
		return filter{match: noneOf(same.match)}, nil
	}
	out, err := m.equals(e.Left, constants, operator == plan.Ne)
	if f := m.stored(e.Left); err == nil && f != nil && operator == plan.Ne && !negated {
		out.checks = append(out.checks, f)
	}
	return out, err
}

// equals is IN, or if negated NOT IN. A misfit is just not equal.
func (m matcher) equals(e plan.Expr, constants []types.Value, negated bool) (filter, error) {
	f := m.stored(e)
	switch {
	case negated && m.loose:
		return filter{}, errNoTest
	case negated && slices.Contains(constants, nil):
		return filter{match: never}, nil
	case f == nil || f.Type.OID == types.JSONB || f.Type.OID.Elem() != 0:
		return m.derivedEquals(e, constants, negated)
	}
	out, err := m.fieldEquals(f, constants, negated)
	if err != nil || !negated {
		return out, err
	}
	if out.inexact != "" {
		return filter{}, fdw.Refuse("%s", out.inexact)
	}
	if out.match = noneOf(out.match, f.isNull()); f.lenient() {
		out.inexact = misfitsAreNull
	}
	return out, nil
}

var rareTypes = bson.A{"binData", "regex", "timestamp", "minKey", "maxKey", "javascript", "javascriptWithScope", "dbPointer"}

func (m matcher) fieldEquals(f *field, constants []types.Value, needsExact bool) (out filter, err error) {
	found, err := candidatesFor(f, f.Type, constants)
	if err != nil {
		return out, err
	}
	if out.match = doc(f.key(), oneOf(found.values)); !m.loose {
		out.match = f.plainly(oneOf(found.values))
	}
	if found.rare {
		out.match, out.inexact = anyOf(out.match, doc(f.key(), doc("$type", append(bson.A{"date"}, rareTypes...)))), "MongoDB cannot write every scalar as text"
	}
	if m.loose {
		return out, nil
	}
	if f.Type.Layout() == types.LayoutString {
		// An index has the collection's collation, which finds equal at least what bytes do.
		if f.facts != nil && f.facts.Collated && f.index().Leads && !needsExact || m.needBinary() != nil {
			out.inexact = collated
		}
	}
	if found.blurred && out.inexact == "" {
		exact, err := m.exactlyEquals(f, constants)
		if err != nil {
			out.inexact = "MongoDB finds numbers equal that differ in " + f.Name
		}
		out.match = allOf(out.match, exact)
	}
	return out, nil
}

// maxRechecked bounds a list that $expr searches from end to end.
const maxRechecked = 100

func (m matcher) exactlyEquals(f *field, constants []types.Value) (bson.D, error) {
	r, err := f.read()
	if err != nil || len(constants) > maxRechecked {
		return nil, errNoTest
	}
	list := bson.A{}
	for _, constant := range constants {
		value, err := literal(&plan.Const{T: f.Type, Value: constant})
		if err != nil {
			return nil, err
		}
		if constant != nil {
			list = append(list, value)
		}
	}
	return doc("$expr", op("$in", r.value, list)), nil
}

// computedTest evaluates a condition for each document.
func (m matcher) computedTest(e plan.Expr, negated bool) (out filter, err error) {
	x := expression{pipeline: m.pipeline}
	value, err := x.value(e)
	if err != nil {
		return out, err
	}
	reasons := []any{op("$eq", value, !negated)}
	if fit := allFit(x.checks); fit != nil {
		reasons = append(reasons, op("$not", fit))
	}
	for _, f := range x.faults {
		reasons, out.inexact = append(reasons, f.when), "MongoDB does not fail where a number overflows"
	}
	out.match, out.checks = doc("$expr", op("$or", reasons...)), x.checks
	return out, nil
}
