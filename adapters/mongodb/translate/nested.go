package translate

import (
	"slices"
	"strings"
	"unicode"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

var caseChanges = map[string]func(rune) rune{"upper(text)": unicode.ToUpper, "lower(text)": unicode.ToLower}

// derivedEquals is IN for what is not a scalar field: an array, jsonb or a part of it, or a field in one case.
func (m matcher) derivedEquals(e plan.Expr, constants []types.Value, negated bool) (filter, error) {
	call, _ := e.(*plan.Call)
	if call != nil && caseChanges[call.Func.Sig] != nil {
		if f := m.stored(call.Args[0]); f != nil {
			return m.caseEquals(f, caseChanges[call.Func.Sig], constants, negated)
		}
	}
	if negated {
		return filter{}, errNoTest
	}
	part := m.jsonPart(e)
	if part != nil && e.Type().OID == types.Text {
		return m.jsonTextEquals(part, constants)
	}
	if len(constants) != 1 || constants[0] == nil {
		return filter{}, errNoTest
	}
	// What is equal also contains.
	if part != nil {
		return m.jsonContains(part, constants[0].(string))
	}
	elements, ok := constants[0].([]types.Value)
	if !ok {
		return filter{}, errNoTest
	}
	out, err := m.hasAll(m.stored(e), slices.DeleteFunc(slices.Clone(elements), func(v types.Value) bool { return v == nil }))
	out.inexact, out.checks = "MongoDB is asked only for the elements", nil
	return out, err
}

// anyElement takes field = ANY (constants) and constant = ANY (field).
func (m matcher) anyElement(e *plan.AnyElement, negated bool) (filter, error) {
	test, ok := e.Test.(*plan.Compare)
	if !ok || test.Op != plan.Eq {
		return filter{}, errNoTest
	}
	isElement := func(side plan.Expr) bool {
		if cast, ok := side.(*plan.Cast); ok && m.widens(cast) && m.stored(e.Array) != nil {
			side = cast.Arg
		}
		return plan.Equal(side, e.Elem)
	}
	other := test.Left
	if isElement(other) {
		other = test.Right
	} else if !isElement(test.Right) {
		return filter{}, errNoTest
	}
	if list, ok := constantOf[[]types.Value](e.Array); ok && len(list) > 0 {
		return m.equals(other, list, negated)
	}
	if constant, ok := other.(*plan.Const); ok && !negated {
		return m.hasAny(m.stored(e.Array), []types.Value{constant.Value})
	}
	return filter{}, errNoTest
}

func (m matcher) containment(call *plan.Call) (filter, error) {
	if len(call.Args) != 2 {
		return filter{}, errNoTest
	}
	name, subject, wanted := call.Func.Name, call.Args[0], call.Args[1]
	if _, swapped := subject.(*plan.Const); swapped && (name == "<@" || name == "&&") {
		name, subject, wanted = strings.Replace(name, "<@", "@>", 1), wanted, subject
	} else if name == "<@" {
		return filter{}, errNoTest
	}
	text, isString := constantOf[string](wanted)
	list, isList := constantOf[[]types.Value](wanted)
	switch part := m.jsonPart(subject); {
	case subject.Type().OID != types.JSONB && isList && name == "@>":
		return m.hasAll(m.stored(subject), list)
	case subject.Type().OID != types.JSONB && isList && name == "&&":
		return m.hasAny(m.stored(subject), list)
	case subject.Type().OID != types.JSONB || part == nil:
	case isString && name == "@>":
		return m.jsonContains(part, text)
	case isString && name == "?":
		return hasKeys(part, []types.Value{text}, anyOf)
	case isList && name == "?|":
		return hasKeys(part, list, anyOf)
	case isList && name == "?&":
		return hasKeys(part, list, allOf)
	}
	return filter{}, errNoTest
}

func (m matcher) hasAny(f *field, elements []types.Value) (out filter, err error) {
	if f == nil || f.Type.OID.Elem() == 0 {
		return out, errNoTest
	}
	elem := types.Type{OID: f.Type.OID.Elem(), Mod: f.Type.Mod}
	found, err := candidatesFor(f, elem, elements)
	if err != nil || found.rare {
		return out, errNoTest
	}
	out = filter{match: doc(f.key(), doc("$elemMatch", oneOf(found.values))), checks: []*field{f}}
	if found.blurred {
		out.inexact = "MongoDB finds numbers equal that differ in " + f.Name
	}
	if elem.Layout() == types.LayoutString && !m.loose && m.needBinary() != nil {
		out.inexact = collated
	}
	return out, nil
}

func (m matcher) hasAll(f *field, elements []types.Value) (out filter, err error) {
	if f == nil || len(elements) > maxRechecked {
		return out, errNoTest
	}
	out = filter{match: doc(f.key(), doc("$type", "array")), checks: []*field{f}}
	for i, element := range elements {
		one, err := m.hasAny(f, []types.Value{element})
		if err != nil {
			return out, err
		}
		if i == 0 {
			out.match = nil
		}
		out.match = allOf(out.match, out.absorb(one))
	}
	return out, nil
}

// jsonPart finds the field that a chain of -> and ->> leads to, from a jsonb column.
func (m matcher) jsonPart(e plan.Expr) *field {
	switch e := e.(type) {
	case *plan.Column:
		// The whole document's path is empty, and so not plain.
		if f := m.fields[e.ID]; f != nil && f.Type.OID == types.JSONB && !f.trusted() && (len(f.At) == 0 || f.At.Plain()) {
			return f
		}
	case *plan.Call:
		if e.Func.Sig != "->(jsonb,text)" && e.Func.Sig != "->>(jsonb,text)" {
			return nil
		}
		if key, ok := constantOf[string](e.Args[1]); ok {
			return m.jsonPart(e.Args[0]).member(key)
		}
	}
	return nil
}

// member is nil for a key that a query cannot name, such as the "$oid" of Extended JSON.
func (f *field) member(key string) *field {
	if f == nil || !(document.Path{key}).Plain() {
		return nil
	}
	inner := *f
	inner.At = f.At.Child(key)
	return &inner
}

const onlyNarrows = "MongoDB's test of jsonb is wider"

func (m matcher) jsonTextEquals(part *field, constants []types.Value) (out filter, err error) {
	var values bson.A
	for _, constant := range constants {
		text, ok := constant.(string)
		if !ok {
			continue
		}
		if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") || len(constants) > maxRechecked {
			return out, errNoTest
		}
		values = append(values, text)
		if parsed, err := jsonb.Parse(text); err == nil && parsed.Kind != jsonb.String {
			values, out.inexact = append(values, jsonScalars(parsed)...), onlyNarrows
		}
	}
	if out.match = doc(part.key(), oneOf(values)); !m.loose && out.inexact == "" {
		if out.match = part.plainly(append(oneOf(values), doc("$type", "string")...)); m.needBinary() != nil {
			out.inexact = collated
		}
	}
	return out, nil
}

// jsonScalars lists the stored values that jsonb may show as v. It is empty for null.
func jsonScalars(v jsonb.Value) bson.A {
	switch v.Kind {
	case jsonb.String:
		return bson.A{v.Text}
	case jsonb.Bool:
		return bson.A{v.String() == "true"}
	case jsonb.Number:
		d, err := types.ParseNumeric(v.Text)
		if err != nil {
			return nil
		}
		nearest, _ := nearestDouble(d)
		if exact, ok := decimal128(d); ok {
			return bson.A{nearest, exact}
		}
		return bson.A{nearest}
	}
	return nil
}

// jsonContains asks for each scalar of a jsonb constant at its path.
func (m matcher) jsonContains(part *field, text string) (filter, error) {
	wanted, err := jsonb.Parse(text)
	if err != nil {
		return filter{}, errNoTest
	}
	var tests []bson.D
	var visit func(at *field, v jsonb.Value, inArray bool)
	visit = func(at *field, v jsonb.Value, inArray bool) {
		switch {
		case at == nil || len(at.At) > maxDepth || len(tests) >= maxRechecked:
		case v.Kind == jsonb.Object:
			for _, member := range v.Members {
				visit(at.member(member.Key), member.Value, false)
			}
		case v.Kind == jsonb.Array && !inArray: // a query looks into one level of arrays only
			for _, element := range v.Elems {
				visit(at, element, true)
			}
		default:
			if values := jsonScalars(v); values != nil && len(at.At) > 0 {
				tests = append(tests, doc(at.key(), oneOf(values)))
			}
		}
	}
	if visit(part, wanted, false); tests == nil {
		return filter{}, errNoTest
	}
	return filter{match: allOf(tests...), inexact: onlyNarrows}, nil
}

// hasKeys also matches a string, and an array that holds it, as the operator ? does.
func hasKeys(part *field, keys []types.Value, combine func(...bson.D) bson.D) (filter, error) {
	var tests []bson.D
	for _, value := range keys {
		key, _ := value.(string)
		member := part.member(key)
		if member == nil || len(keys) > maxRechecked {
			return filter{}, errNoTest
		}
		test := doc(member.key(), doc("$exists", true))
		if len(part.At) > 0 {
			test = anyOf(test, doc(part.key(), key))
		}
		tests = append(tests, test)
	}
	return filter{match: combine(tests...), inexact: onlyNarrows}, nil
}
