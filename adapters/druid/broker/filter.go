package broker

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Druid's filters have three truth values, so NULL passes neither a test nor its negation.
var (
	ever  = object{"type": "true"}
	never = object{"type": "false"}
)

func isNull(column string) object  { return object{"type": "null", "column": column} }
func notNull(column string) object { return not(isNull(column)) }
func and(filters ...object) object { return connect("and", ever, filters) }
func or(filters ...object) object  { return connect("or", never, filters) }

// not negates only single tests. With concise bitmaps, Druid's complement of an intersection has rows that it should not.
func not(filter object) object {
	parts, _ := filter["fields"].([]object)
	negated := make([]object, len(parts))
	for i, part := range parts {
		negated[i] = not(part)
	}
	switch filter["type"] {
	case "and":
		return or(negated...)
	case "or":
		return and(negated...)
	case "not":
		return filter["field"].(object)
	}
	return object{"type": "not", "field": filter}
}

func connect(connective string, empty object, filters []object) object {
	switch len(filters) {
	case 0:
		return empty
	case 1:
		return filters[0]
	}
	return object{"type": connective, "fields": filters}
}

// accept gives the condition for e, if Druid applies it exactly.
func (l *layout) accept(columns where.Columns, e plan.Expr) (where.Condition, error) {
	cond, err := columns.Translate(e, true)
	if err == nil {
		_, err = l.filter(cond)
	}
	return cond, err
}

func (l *layout) filterFor(columns where.Columns, e plan.Expr) (object, error) {
	cond, err := columns.Translate(e, true)
	if err != nil {
		return nil, err
	}
	return l.filter(cond)
}

func (l *layout) filter(cond where.Condition) (object, error) {
	switch c := cond.(type) {
	case where.All:
		parts, err := l.filters(withoutImplied(c))
		return and(parts...), err
	case where.Any:
		parts, err := l.filters(c)
		return or(parts...), err
	}
	leaf := cond.(*where.Leaf)
	if leaf.InElements {
		return l.elementFilter(leaf)
	}
	if err := l.plain(leaf.Column); err != nil {
		return nil, err
	}
	if kind := leaf.Column.Kind; kind == schema.JSON || kind == schema.Complex {
		return nil, fdw.Refuse("Druid does not test every %s for NULL", kind.Type().OID.SQLName())
	}
	var passing []object
	if leaf.Null {
		passing = append(passing, isNull(leaf.Column.Name))
	}
	if leaf.TestsNull() {
		if leaf.Except {
			passing = append(passing, notNull(leaf.Column.Name))
		}
		return or(passing...), nil
	}
	values, err := valueFilter(leaf)
	if l.columns[leaf.Column.Name].mixable && leaf.Op == "" && leaf.Like == nil {
		values, err = spelledSo(values, leaf)
	}
	if leaf.Except {
		values = not(values)
	}
	return or(append(passing, values)...), err
}

func (l *layout) filters(conds []where.Condition) (parts []object, err error) {
	parts = make([]object, len(conds))
	for i, cond := range conds {
		if parts[i], err = l.filter(cond); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// withoutImplied drops IS NOT NULL for an array that must hold some element. Druid
// would apply it to each value of a multi-value dimension.
func withoutImplied(all where.All) where.All {
	searched := map[string]bool{}
	for _, part := range all {
		if leaf, ok := part.(*where.Leaf); ok && leaf.InElements {
			searched[leaf.Column.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(part where.Condition) bool {
		leaf, ok := part.(*where.Leaf)
		return ok && leaf.TestsNull() && leaf.Except && searched[leaf.Column.Name]
	})
}

func (l *layout) elementFilter(leaf *where.Leaf) (object, error) {
	c := leaf.Column
	if c.Kind == schema.StringArray && l.storedAs(c.Name, schema.String, schema.MultiString) {
		return oneOf(c.Name, schema.String, leaf.Points), nil
	}
	if c.Kind == schema.DoubleArray {
		return nil, fdw.Refuse("Druid tells 0 from -0")
	}
	var parts []object
	for _, v := range leaf.Points {
		parts = append(parts, object{"type": "arrayContainsElement", "column": c.Name, "elementMatchValueType": c.Kind.Elem().Signature(), "elementMatchValue": v})
	}
	return or(parts...), l.plain(c)
}

// valueFilter leaves NULL unknown, so that it can be negated.
func valueFilter(leaf *where.Leaf) (object, error) {
	name, kind := leaf.Column.Name, leaf.Column.Kind
	switch {
	case leaf.Like != nil:
		return likeFilter(name, *leaf.Like)
	case kind == schema.Double || kind == schema.Float:
		return floatFilter(leaf)
	case kind == schema.Time:
		return timeFilter(leaf), nil
	case leaf.Op == "":
		return oneOf(name, kind, leaf.Points), nil
	case kind == schema.Long:
		return longFilter(name, leaf.Op, leaf.Points[0].(int64)), nil
	case !ordersAlike(leaf.Points[0].(string)):
		return nil, fdw.Refuse("Druid orders characters from U+E000 on differently")
	}
	return bound(name, kind, leaf.Op, leaf.Points[0]), nil
}

// ordersAlike reports whether UTF-16, in which Druid compares, puts every text on the same side of s as UTF-8 does.
func ordersAlike(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= 0xE000 })
}

func oneOf(column string, kind schema.Kind, values []types.Value) object {
	switch len(values) {
	case 0:
		return never
	case 1:
		return object{"type": "equals", "column": column, "matchValueType": kind.Signature(), "matchValue": values[0]}
	}
	return object{"type": "inType", "column": column, "matchValueType": kind.Signature(), "values": values}
}

func bound(column string, kind schema.Kind, op plan.CompareOp, value any) object {
	side := "lower"
	if op == plan.Lt || op == plan.Le {
		side = "upper"
	}
	filter := object{"type": "range", "column": column, "matchValueType": kind.Signature(), side: value}
	if op == plan.Lt || op == plan.Gt {
		filter[side+"Open"] = true
	}
	return filter
}

// longFilter gives both ends, since Druid leaves the least and the greatest bigint out of a range that lacks one.
func longFilter(column string, op plan.CompareOp, n int64) object {
	switch {
	case op == plan.Lt && n == math.MinInt64, op == plan.Gt && n == math.MaxInt64:
		return not(longFilter(column, op.Negated(), n))
	case op == plan.Lt:
		op, n = plan.Le, n-1
	case op == plan.Gt:
		op, n = plan.Ge, n+1
	}
	filter := object{"type": "range", "column": column, "matchValueType": "LONG", "lower": int64(math.MinInt64), "upper": int64(math.MaxInt64)}
	maps.Copy(filter, bound(column, schema.Long, op, n))
	return filter
}

func timeFilter(leaf *where.Leaf) object {
	passing := *leaf
	passing.Except = false
	intervals, _ := where.Intervals(&passing)
	var instants []types.Value
	var parts []object
	for _, i := range intervals {
		if i.End == i.Start+1 {
			instants = append(instants, i.Start)
			continue
		}
		between := bound(schema.TimeColumn, schema.Time, plan.Lt, i.End)
		between["lower"] = i.Start
		parts = append(parts, between)
	}
	if instants != nil {
		parts = append(parts, oneOf(schema.TimeColumn, schema.Time, instants))
	}
	return or(parts...)
}

// Each value of a float takes two ranges.
const maxFloatPoints = 100

// floatFilter uses only <=, with a bound that the column can store. That alone means the
// same in PostgreSQL, in Druid's rows and in its indexes, for NaN and for -0 too.
func floatFilter(leaf *where.Leaf) (object, error) {
	if len(leaf.Points) > maxFloatPoints {
		return nil, fdw.Refuse("a long list of floating-point numbers is not sent")
	}
	name := leaf.Column.Name
	var parts []object
	for _, point := range leaf.Points {
		x := point.(float64)
		through, beneath := atMost(name, x), atMost(name, below(x, leaf.Column.Kind))
		if leaf.Column.Kind == schema.Float && float64(float32(x)) != x && !math.IsNaN(x) {
			through = beneath
		}
		if math.IsInf(x, -1) {
			beneath = not(anyNumber(name))
		}
		parts = append(parts, map[plan.CompareOp]object{
			"": and(through, not(beneath)), plan.Le: through, plan.Lt: beneath, plan.Gt: not(through), plan.Ge: not(beneath),
		}[leaf.Op])
	}
	return or(parts...), nil
}

// below is the greatest value of the kind that is less than x.
func below(x float64, kind schema.Kind) float64 {
	switch narrow := float32(x); {
	case math.IsNaN(x):
		return math.Inf(1)
	case kind == schema.Double:
		return math.Nextafter(x, math.Inf(-1))
	case float64(narrow) < x:
		return float64(narrow)
	default:
		return float64(math.Nextafter32(narrow, float32(math.Inf(-1))))
	}
}

func atMost(column string, x float64) object {
	switch {
	case math.IsNaN(x):
		return anyNumber(column)
	case math.IsInf(x, 0):
		return bound(column, schema.Double, plan.Le, types.FormatText(types.DefaultEnv(), types.Float8.Type(), x))
	case x == 0:
		x = 0 // and not -0
	}
	return bound(column, schema.Double, plan.Le, x)
}

// anyNumber is true for each value, and unknown for NULL.
func anyNumber(column string) object { return or(atMost(column, 0), not(atMost(column, 0))) }

// Java compiles and matches a pattern recursively.
const maxPattern = 1000

func literal(text string) (expression string) {
	for _, r := range text {
		expression += fmt.Sprintf(`\x{%X}`, r)
	}
	return expression
}

// spelledSo keeps a filter for '01' from finding the number 1, which Druid's index of text and numbers does.
func spelledSo(equal object, leaf *where.Leaf) (object, error) {
	var texts []string
	numeric, size := false, 0
	for _, point := range leaf.Points {
		text := point.(string)
		// Druid reads numbers as Java does, with a suffix for the type.
		_, err := strconv.ParseFloat(strings.TrimRight(strings.TrimSpace(text), "dDfF"), 64)
		texts, numeric, size = append(texts, text), numeric || !errors.Is(err, strconv.ErrSyntax), size+len(text)+1
	}
	switch {
	case !numeric:
		return equal, nil
	case size > maxPattern:
		return nil, fdw.Refuse("%q may hold numbers among its text", leaf.Column.Name)
	}
	for i, text := range texts {
		texts[i] = literal(text)
	}
	return and(equal, object{"type": "regex", "dimension": leaf.Column.Name, "pattern": `\A(?:` + strings.Join(texts, "|") + `)\z`}), nil
}

// likeFilter avoids Druid's own LIKE, whose prefixes miss text that goes on with U+FFFF.
func likeFilter(column, pattern string) (object, error) {
	if len(pattern) > maxPattern {
		return nil, fdw.Refuse("the pattern is too long to send")
	}
	parts, prefix, fixed, escaped := []string{""}, "", true, false
	for _, r := range pattern {
		switch last := &parts[len(parts)-1]; {
		case !escaped && r == '\\':
			escaped = true
		case !escaped && r == '%':
			parts, fixed = append(parts, ""), false
		case !escaped && r == '_':
			*last, fixed = *last+".", false
		default:
			if *last, escaped = *last+literal(string(r)), false; fixed {
				prefix += string(r)
			}
		}
	}
	// Each part between two % is taken at its first place, so nothing is tried twice.
	expression := `(?s)\A` + parts[0]
	for i, part := range parts[1:] {
		if i == len(parts)-2 {
			expression += ".*" + part
		} else {
			expression += "(?>.*?" + part + ")"
		}
	}
	matches := object{"type": "regex", "dimension": column, "pattern": expression + `\z`}
	last, size := utf8.DecodeLastRuneInString(prefix)
	after := prefix[:len(prefix)-size] + string(last+1)
	if prefix == "" || !ordersAlike(prefix+after) {
		return matches, nil
	}
	begins := bound(column, schema.String, plan.Lt, after)
	begins["lower"] = prefix
	if len(parts) == 2 && parts[1] == "" && !strings.Contains(parts[0], ".") {
		return begins, nil
	}
	return and(begins, matches), nil
}
