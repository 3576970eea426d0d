package translate

import (
	"math"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A field is where a column of the plan lies in the documents that a pipeline yields.
type field struct {
	decode.Field
	facts *remote.Facts // of the collection that stores it; nil if the pipeline computed it
}

func computed(column *plan.Column, at ...string) *field {
	return &field{Field: decode.Field{Column: &schema.Column{Name: column.Name, Type: column.T}, At: at}}
}

// trusted reports whether the pipeline made the value, which therefore fits.
func (f *field) trusted() bool { return f.facts == nil || f.Position != 0 }

func (f *field) lenient() bool { return !f.trusted() && f.Table.NullMisfits }

func (f *field) key() string { return f.At.Dotted() }

func (f *field) ref() string { return "$" + f.key() }

// level counts the unwound arrays that a stored field lies in.
func (f *field) level() int { return max(f.Position, schema.Level(f.Table.Unwind, f.Path)) }

func (f *field) index() remote.Index {
	if f.trusted() || f.Table.Pipeline != nil {
		return remote.Index{}
	}
	return f.facts.Index(f.Path)
}

// plainly tests the field itself. MongoDB would also apply the test to the elements
// of an array at the field or above it, so that {v: 5} matches [5, 9].
func (f *field) plainly(test bson.D) bson.D {
	if f.trusted() || len(f.At) == 1 && f.At[0] == "_id" && f.Table.Pipeline == nil && f.facts.Kind == schema.Ordinary {
		return doc(f.key(), test)
	}
	return append(doc(f.key(), append(slices.Clip(test), notArray)), f.unnested()...)
}

// unnested tests that no array lies above the field.
func (f *field) unnested() (filter bson.D) {
	for end := 1; end < len(f.At); end++ {
		filter = append(filter, bson.E{Key: f.At[:end].Dotted(), Value: bson.D{notArray}})
	}
	return filter
}

// isNull needs a second branch since MongoDB 8, where null no longer matches undefined.
func (f *field) isNull() bson.D {
	return anyOf(f.plainly(doc("$eq", nil)), f.plainly(doc("$type", "undefined")))
}

func isText(oid types.OID) bool { return oid == types.Text || oid == types.Varchar }

func isMoment(oid types.OID) bool {
	return oid == types.Date || oid == types.Timestamp || oid == types.TimestampTZ
}

func isFloat(oid types.OID) bool { return oid == types.Float4 || oid == types.Float8 }

func hasNaN(oid types.OID) bool { return isFloat(oid) || oid == types.Numeric }

func isNumber(oid types.OID) bool { return oid.IsInteger() || hasNaN(oid) }

// decimalDigits is the precision of a Decimal128.
const decimalDigits = 34

// A reading is a pair of aggregation expressions, neither of which can fail.
type reading struct {
	value any // in one BSON type for each SQL type; null for NULL, and anything for a misfit
	fits  any // agrees with package decode, except that the server cannot find invalid UTF-8
}

func (f *field) read() (reading, error) {
	switch {
	case !f.At.Plain():
		return reading{}, fdw.Refuse("a MongoDB query cannot name the field of %s", f.Name)
	case f.trusted():
		return reading{op("$ifNull", f.ref(), nil), true}, nil
	}
	r, ok := readAs(f.ref(), f.Type)
	if !ok || f.AnyScalar {
		return r, fdw.Refuse("MongoDB cannot compute with %s as %s", f.Name, f.Type)
	}
	return r, nil
}

func readAs(raw any, t types.Type) (r reading, ok bool) {
	// Each test starts with the usual case, which is the cheapest to tell.
	orNull := func(usual any, others ...any) bson.D {
		return op("$or", slices.Concat([]any{usual, isNull(op("$ifNull", raw, nil))}, others)...)
	}
	switch oid := t.OID; {
	case oid == types.Bool:
		return reading{op("$ifNull", raw, nil), orNull(hasType(raw, "bool"))}, true
	case oid.IsInteger():
		r.value = convert(raw, "long")
		same := op("$eq", r.value, raw)
		if oid != types.Int8 {
			low, high := integerRange(oid)
			same = op("$and", between(raw, low, high), same)
		}
		r.fits = orNull(same)
	case oid == types.Float8:
		r.value = convert(raw, "double")
		r.fits = orNull(hasType(raw, "double"), op("$eq", r.value, raw))
	case oid == types.Numeric:
		return readNumeric(raw, t, orNull)
	case isMoment(oid):
		valid := between(raw, bson.DateTime(document.MinDate), bson.DateTime(document.MaxDate))
		r = reading{cond(valid, raw, nil), orNull(valid)}
		if step := decode.DateStep(t); step > 1 {
			r.fits = orNull(cond(valid, op("$eq", op("$mod", op("$toLong", raw), step), 0), false))
		}
	case isText(oid):
		// A date outside the years 0 to 9999 fails in $convert, whatever its onError.
		writable := op("$or", op("$in", op("$type", raw), bson.A{"objectId", "int", "long", "double", "decimal", "bool"}),
			between(raw, bson.DateTime(document.MinISODate), bson.DateTime(document.PastISODate-1)))
		symbol := cond(hasType(raw, "symbol"), op("$substrBytes", raw, 0, -1), nil)
		r.value = cond(hasType(raw, "string"), raw, cond(writable, convert(raw, "string"), symbol))
		r.fits = orNull(let(r.value, func(text any) any {
			valid := op("$eq", op("$indexOfBytes", text, "\x00"), -1)
			if limit, limited := decode.MaxLength(t); limited {
				return cond(valid, op("$lte", op("$strLenCP", text), limit), false)
			}
			return valid
		}))
	case oid.Elem() != 0:
		elem, ok := readAs("$$this", types.Type{OID: oid.Elem(), Mod: t.Mod})
		each := func(e any) bson.D { return doc("$map", doc("input", raw, "in", e)) }
		isArray := op("$isArray", raw)
		return reading{cond(isArray, each(elem.value), nil), orNull(cond(isArray, op("$allElementsTrue", each(elem.fits)), false))}, ok
	default:
		return r, false
	}
	return r, true
}

// readNumeric goes through text, since $toDecimal cuts a double to 15 digits.
func readNumeric(raw any, t types.Type, orNull func(any, ...any) bson.D) (reading, bool) {
	number := op("$isNumber", raw)
	value := cond(hasType(raw, "decimal"), raw, cond(number, op("$toDecimal", op("$toString", raw)), nil))
	precision, scale, declared := t.Digits()
	if !declared {
		return reading{value, orNull(number)}, true
	}
	if precision > decimalDigits || scale < 0 || scale > precision {
		return reading{}, false
	}
	high, _ := decimal128(apd.New(1, int32(precision-scale)))
	within := func(v any) bson.D { return op("$and", op("$gte", op("$abs", v), 0), op("$lt", op("$abs", v), high)) }
	return reading{
		let(value, func(v any) any { return cond(within(v), op("$round", v, scale), nil) }),
		orNull(let(value, func(v any) any { return cond(within(v), op("$eq", op("$round", v, scale), v), false) })),
	}, true
}

func integerRange(oid types.OID) (low, high int64) {
	high = math.MaxInt64 >> (64 - types.IntegerBits(oid))
	return -high - 1, high
}

// decimal128 fails for a number of more than 34 digits.
func decimal128(d types.Decimal) (bson.Decimal128, bool) {
	parsed, err := bson.ParseDecimal128(d.String())
	return parsed, err == nil
}

// ordered makes a value sort as in PostgreSQL, where NaN is the greatest number. In
// MongoDB it is the least, and any string is greater than every number.
func ordered(value any, t types.Type) any {
	if !hasNaN(t.OID) {
		return value
	}
	return let(value, func(v any) any { return cond(op("$eq", v, nan), "NaN", v) })
}

// unordered is the inverse of ordered.
func unordered(value any, t types.Type) any {
	if !hasNaN(t.OID) {
		return value
	}
	return cond(op("$eq", value, "NaN"), nan, value)
}
