package translate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A span is a range of one field's values. It has a lower bound, an upper one, or both.
type span struct {
	field  *field
	bounds []bound
}

type bound struct {
	op    plan.CompareOp
	value types.Value
}

func isLower(operator plan.CompareOp) bool { return operator == plan.Gt || operator == plan.Ge }

func (s span) capped() bool {
	return slices.ContainsFunc(s.bounds, func(b bound) bool { return !isLower(b.op) })
}

var operators = map[plan.CompareOp]string{
	plan.Eq: "$eq", plan.Ne: "$ne", plan.Lt: "$lt", plan.Le: "$lte", plan.Gt: "$gt", plan.Ge: "$gte",
	plan.NotDistinct: "$eq", plan.Distinct: "$ne",
}

// spans pairs the bounds on each field. Apart, each would be an $or of its own, and
// an index scan would stop at only one of them.
func (p *pipeline) spans(conds []plan.Expr) (spans []span, rest []plan.Expr) {
	for _, e := range conds {
		next, ok := p.spanOf(e)
		if !ok {
			rest = append(rest, e)
			continue
		}
		at := slices.IndexFunc(spans, func(s span) bool {
			return s.field == next.field && len(s.bounds) == 1 && s.capped() != next.capped()
		})
		if at < 0 {
			spans = append(spans, next)
		} else {
			spans[at].bounds = append(spans[at].bounds, next.bounds...)
		}
	}
	return spans, rest
}

// spanOf takes only a comparison that matcher.within can write.
func (p *pipeline) spanOf(e plan.Expr) (span, bool) {
	compare, ok := e.(*plan.Compare)
	if !ok || !compare.Op.Orders() {
		return span{}, false
	}
	constant, ok := compare.Right.(*plan.Const)
	f := p.stored(compare.Left)
	if !ok || f == nil || constant.Value == nil {
		return span{}, false
	}
	s := span{f, []bound{{compare.Op, constant.Value}}}
	_, err := s.brackets()
	return s, err == nil
}

// brackets writes a span once for each group of BSON types that its column holds,
// since MongoDB compares a value only with those of its own group.
func (s span) brackets() ([]bson.D, error) {
	var tests []bson.D
	switch oid := s.field.Type.OID; {
	case isText(oid) && !s.field.AnyScalar:
		tests = make([]bson.D, 2)
	case oid == types.Numeric:
		tests = []bson.D{doc("$type", bson.A{"int", "long", "decimal"}), doc("$type", "double")}
	case isNumber(oid) || isMoment(oid) || oid == types.Bool:
		tests = make([]bson.D, 1)
	default:
		return nil, errNoTest
	}
	for _, b := range s.bounds {
		for i := range tests {
			operator, value, ok := b.native(s.field.Type.OID, i > 0)
			if !ok {
				return nil, fdw.Refuse("MongoDB cannot compare %s with this value exactly", s.field.Name)
			}
			tests[i] = append(tests[i], bson.E{Key: operators[operator], Value: value})
		}
	}
	return tests, nil
}

// native writes a bound for a column's first bracket, or for its second.
func (b bound) native(column types.OID, second bool) (plan.CompareOp, any, bool) {
	switch v := b.value.(type) {
	case types.Days, types.Micros:
		floor, exact := millis(v)
		if exact {
			return b.op, bson.DateTime(floor), true
		}
		return b.beside(-1), bson.DateTime(floor), true
	case float64:
		return b.op, v, !math.IsNaN(v) && (!column.IsInteger() || math.Abs(v) < 1<<53)
	case types.Decimal:
		if second {
			nearest, order := nearestDouble(v)
			return b.beside(order), nearest, true
		}
		exact, ok := decimal128(v)
		return b.op, exact, ok && v.Form != apd.NaN
	case string:
		if second {
			id := objectIDNear(v)
			return b.beside(strings.Compare(id.Hex(), v)), id, true
		}
	}
	return b.op, b.value, true
}

// beside gives the comparison with a neighbour of the bound, which is just below it
// (order < 0) or just above it, with no stored value between them.
func (b bound) beside(order int) plan.CompareOp {
	switch lower := isLower(b.op); {
	case order == 0:
		return b.op
	case lower && order < 0:
		return plan.Gt
	case lower:
		return plan.Ge
	case order < 0:
		return plan.Le
	}
	return plan.Lt
}

// objectIDNear is the least ObjectId whose text is not below s, or else the greatest.
func objectIDNear(s string) bson.ObjectID {
	text := []byte(strings.Repeat("f", 24))
	for i := range text {
		for _, digit := range []byte("0123456789abcdef") {
			if text[i] = digit; string(text) >= s {
				break
			}
		}
	}
	id, _ := bson.ObjectIDFromHex(string(text))
	return id
}

// otherTypes lists the types that none of a field's brackets holds. Asked for
// arrays, an index would be read whole.
func otherTypes(f *field) bson.A {
	names := append(bson.A{"object"}, rareTypes...)
	add := func(wanted bool, more ...any) {
		if wanted {
			names = append(names, more...)
		}
	}
	oid := f.Type.OID
	add(!f.index().Member, "array")
	add(!isText(oid), "string", "symbol", "objectId")
	add(!isNumber(oid), "number")
	add(!isMoment(oid), "date")
	add(oid != types.Bool, "bool")
	return names
}

// within matches a span, and the values of other types, which must be raised or, in a text column, compared as text.
func (m matcher) within(s span) (filter, error) {
	f := s.field
	tests, err := s.brackets()
	if err == nil && isText(f.Type.OID) {
		err = m.needBinary()
	}
	if err != nil {
		return filter{}, err
	}
	if m.sieves(s) {
		return m.sieve(s), nil
	}
	out := filter{checks: []*field{f}}
	branches := s.branches(tests)
	others := doc(f.key(), doc("$type", otherTypes(f)))
	switch {
	case f.trusted() || f.facts.Kind == schema.TimeSeries && f.key() == f.facts.TimeField:
	case m.loose:
		branches = append(branches, others)
	case isText(f.Type.OID):
		branches = append(branches, otherText(f, func(text any) any {
			var within []any
			for _, b := range s.bounds {
				within = append(within, op(operators[b.op], text, doc("$literal", b.value)))
			}
			return op("$and", within...)
		}))
	case f.Type.OID.IsInteger() && !f.index().Member && !f.facts.Large():
		r, _ := f.read()
		branches = append(branches, others, doc(f.key(), doc("$type", bson.A{"double", "decimal"}), "$expr", op("$not", r.fits)))
	default:
		branches = append(branches, others)
	}
	out.match = anyOf(branches...)
	return out, nil
}

// branches match the values of a span that have their column's own types.
func (s span) branches(tests []bson.D) (branches []bson.D) {
	for _, test := range tests {
		branches = append(branches, doc(s.field.key(), test))
	}
	if hasNaN(s.field.Type.OID) && !s.capped() {
		branches = append(branches, doc(s.field.key(), nan))
	}
	return branches
}

// otherText matches the values of a text column that lie outside its brackets, if their text passes a test or they have none.
func otherText(f *field, test func(text any) any, more ...any) bson.D {
	r, _ := f.read()
	return doc(f.key(), doc("$type", append(otherTypes(f), more...)),
		"$expr", let(r.value, func(text any) any { return cond(isNull(text), true, test(text)) }))
}

var opposites = map[string]string{"$lt": "$gte", "$lte": "$gt", "$gt": "$lte", "$gte": "$lt"}

// sieves reports whether a span is best written as a sieve.
func (m matcher) sieves(s span) bool {
	tests, _ := s.brackets()
	return len(tests) == 1 && !m.loose && m.sieveIsFaster(s)
}

// sieve drops what lies outside the spans. Each test that a document meets costs an eighth
// of its scan, so those that drop the most come first. The server would sort them its own
// way, but it runs $not first, then $nor, then $type.
func (m matcher) sieve(spans ...span) (out filter) {
	byShare := func(a, b span) int { return cmp.Compare(m.shareOfSpan(a), m.shareOfSpan(b)) }
	var bounds []span
	var closing []bson.D
	for _, s := range slices.SortedStableFunc(slices.Values(spans), byShare) {
		first, key := len(bounds), s.field.key()
		for _, b := range s.bounds {
			bounds = append(bounds, span{s.field, []bound{b}})
		}
		slices.SortStableFunc(bounds[first:], byShare)
		if hasNaN(s.field.Type.OID) && s.capped() {
			closing = append(closing, lastly(doc(key, doc("$not", doc("$eq", nan)))))
		}
		closing, out.checks = append(closing, doc(key, doc("$type", valueTypes))), append(out.checks, s.field)
	}
	out.match = allOf(closing...)
	for i, s := range slices.Backward(bounds) {
		if i < len(bounds)-1 && i < orderedSieves {
			out.match = lastly(out.match)
		}
		tests, _ := s.brackets()
		out.match = allOf(doc(s.field.key(), doc("$not", doc(opposites[tests[0][0].Key], tests[0][0].Value))), out.match)
	}
	return out
}

// orderedSieves bounds the nesting, which the server limits.
const orderedSieves = 3

// lastly has the server run a test after the sieves.
func lastly(filter bson.D) bson.D { return noneOf(noneOf(filter)) }

// valueTypes are all but null and undefined.
var valueTypes = append(bson.A{"number", "date", "bool", "string", "symbol", "objectId", "object", "array"}, rareTypes...)
