package translate

import (
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A witness is a field of each group. It is null, or holds what one row of the group must fail for.
type witness struct {
	fields []decode.Field
	faults []decode.Fault
	keys   []decode.Field // of text, in which only the decoder can find invalid UTF-8
}

const witnessName = "error"

var (
	witnessPath = document.Path{witnessName}
	errMisfit   = types.Errorf(pgerrcode.DataException, "MongoDB met a value that does not fit its column")
)

func (w *witness) all() []decode.Fault {
	return append(slices.Clip(w.faults), decode.Fault{At: witnessPath, Err: errMisfit})
}

func (w *witness) newName() string { return "e" + strconv.Itoa(len(w.fields)+len(w.faults)) }

// testify is the witness of one row. It is otherwise if all is well.
func (w *witness) testify(checks []*field, faults []fault, otherwise any) any {
	for _, f := range slices.Backward(faults) {
		name := w.newName()
		w.faults = append(w.faults, decode.Fault{At: witnessPath.Child(name), Err: f.err})
		otherwise = cond(f.when, doc(name, doc("$literal", true)), otherwise)
	}
	var evidence bson.D
	for _, f := range distinct(checks) {
		name := w.newName()
		w.fields = append(w.fields, decode.Field{Column: f.Column, At: witnessPath.Child(name), ID: witnessPath.Child(name + "id")})
		evidence = append(evidence, doc(name, f.ref(), name+"id", "$"+f.ID.Dotted())...)
	}
	if evidence == nil {
		return otherwise
	}
	return cond(allFit(checks), otherwise, evidence)
}

// readable refuses checks that only the decoder can make.
func readable(checks []*field) error {
	for _, f := range distinct(checks) {
		if _, err := f.read(); err != nil {
			return err
		}
	}
	return nil
}

// A grouping is a $group stage in the making.
type grouping struct {
	expression
	accumulators bson.D
	results      bson.D // computed from the accumulators
	overflows    []fault
}

func (g *grouping) accumulate(operator string, value any) (ref string) {
	name := "a" + strconv.Itoa(len(g.accumulators))
	g.accumulators = append(g.accumulators, bson.E{Key: name, Value: doc(operator, value)})
	return "$" + name
}

func (p *pipeline) aggregate(n *plan.Aggregate) error {
	if n.Sets != nil {
		return fdw.Refuse("MongoDB has no grouping sets")
	}
	if err := p.prepare(); err != nil {
		return err
	}
	g := grouping{expression: expression{pipeline: p, checks: p.checks}}
	fields := map[plan.ColumnID]*field{}
	var key bson.D
	var texts []decode.Field
	for i, item := range n.Groups {
		value, err := g.value(item.Expr)
		if err == nil {
			err = p.comparable(item.Expr.Type())
		}
		if err != nil {
			return err
		}
		if _, isExpression := value.(bson.D); !isExpression { // $group would take 1 or true for a projection
			value = doc("$literal", value)
		}
		name := "g" + strconv.Itoa(i)
		f := p.result(item.Column, item.Expr, "_id", name)
		if key, fields[item.Column.ID] = append(key, bson.E{Key: name, Value: value}), f; f.Table != nil {
			texts = append(texts, f.Field)
		}
	}
	empty := bson.D{}
	for i, call := range n.Calls {
		result, err := g.call(call)
		if err != nil {
			return err
		}
		name := "r" + strconv.Itoa(i)
		g.results, fields[call.Column.ID] = append(g.results, bson.E{Key: name, Value: result}), computed(call.Column, name)
		if call.Func.Name == "count" {
			empty = append(empty, bson.E{Key: name, Value: 0})
		} else {
			fields[call.Column.ID] = p.result(call.Column, call.Args[0], name)
		}
	}
	if err := readable(g.checks); err != nil {
		return err
	}
	groups := p.groupRows(n.Groups)
	if err := p.groupingPays(n, len(distinct(g.checks))+len(g.faults), groups); err != nil {
		return err
	}
	g.finish(key)
	p.witness.keys = texts
	if p.fields, p.checks, p.rows, p.limited = fields, nil, groups, false; key == nil {
		p.empty = empty
	}
	return nil
}

// result is a computed field. Text keeps its column, to name the source of invalid UTF-8.
func (p *pipeline) result(column *plan.Column, from plan.Expr, at ...string) *field {
	out := computed(column, at...)
	if source := p.stored(from); source != nil && isText(column.T.OID) && isText(source.Type.OID) {
		out.Column = source.Column
	}
	return out
}

func (g *grouping) finish(key bson.D) {
	var earlier any
	if g.witness != nil {
		earlier = "$" + witnessName
	} else {
		g.witness = &witness{}
	}
	stage := doc("_id", nil)
	if key != nil {
		stage[0].Value = key
	}
	stage = append(stage, g.accumulators...)
	if testimony := g.witness.testify(g.checks, g.faults, earlier); testimony != nil {
		stage = append(stage, bson.E{Key: witnessName, Value: doc("$max", testimony)})
	}
	g.add("$group", stage)
	if g.overflows != nil {
		g.results = append(g.results, bson.E{Key: witnessName, Value: op("$ifNull", "$"+witnessName, g.witness.testify(nil, g.overflows, nil))})
	}
	if g.results != nil {
		g.add("$set", g.results)
	}
}

// summableDigits leaves room in a Decimal128 for the sum of 10^12 values.
const summableDigits = decimalDigits - 12

// call gives the expression of an aggregate's result.
func (g *grouping) call(call plan.AggregateCall) (any, error) {
	refusal := fdw.Refuse("MongoDB has no exact form of %s", call.Func.Sig)
	if call.Distinct && call.Func.Name != "min" && call.Func.Name != "max" || call.Order != nil || len(call.Args) > 1 {
		return nil, refusal
	}
	arg := plan.Expr(plan.True)
	if len(call.Args) == 1 {
		arg = call.Args[0]
	}
	t := arg.Type()
	if call.Filter != nil {
		arg = &plan.Case{Whens: []plan.When{{Cond: call.Filter, Then: arg}}, Else: plan.Null(t), T: t}
	}
	value, err := g.value(arg)
	if err != nil {
		return nil, err
	}
	precision, _, declared := t.Digits()
	switch name := call.Func.Name; {
	case name == "count" && value == true:
		return g.accumulate("$sum", 1), nil
	case name == "count":
		return g.accumulate("$sum", cond(isNull(value), 0, 1)), nil
	case name == "min" || name == "max":
		return unordered(g.accumulate("$"+name, ordered(value, t)), t), g.comparable(t)
	case name == "bool_and" || name == "every":
		return g.accumulate("$min", value), nil
	case name == "bool_or":
		return g.accumulate("$max", value), nil
	case (name == "sum" || name == "avg") && t.OID == types.Float8:
		// $sum gives 0 for no values, and infinity where PostgreSQL overflows.
		total, peak := g.accumulate("$"+name, value), g.accumulate("$max", ordered(op("$abs", value), t))
		finite := between(op("$abs", total), 0, maxFloat)
		g.overflows = append(g.overflows, fault{op("$and", between(peak, 0, maxFloat), op("$not", finite)), errOverflow})
		return cond(isNull(peak), nil, total), nil
	case name == "sum" && (t.OID.IsInteger() || t.OID == types.Numeric && declared && precision <= summableDigits):
		if t.OID == types.Int8 { // a sum of longs would overflow into a double
			value = op("$toDecimal", value)
		}
		return cond(isNull(g.accumulate("$max", value)), nil, g.accumulate("$sum", value)), nil
	}
	return nil, refusal
}

// distinctCounts turns count(DISTINCT x) into a count of groups, which unlike a set may spill to disk.
func distinctCounts(n *plan.Aggregate) *plan.Aggregate {
	if len(n.Calls) != 1 || n.Sets != nil {
		return nil
	}
	call := n.Calls[0]
	if !call.Distinct || call.Func.Name != "count" || call.Filter != nil {
		return nil
	}
	// The call's own column is free to stand for the values beneath it.
	values := &plan.Column{ID: call.Column.ID, Name: call.Column.Name, T: call.Args[0].Type()}
	inner := &plan.Aggregate{Input: n.Input, Groups: append(slices.Clip(n.Groups), plan.Item{Column: values, Expr: call.Args[0]})}
	call.Distinct, call.Args = false, []plan.Expr{values}
	return &plan.Aggregate{Input: inner, Groups: plan.PassThrough(inner.Output()[:len(n.Groups)]), Calls: []plan.AggregateCall{call}}
}

func (p *pipeline) having(condition plan.Expr) error {
	if p.witness == nil || p.limited {
		return fdw.Refuse("MongoDB could drop a misfit here")
	}
	if err := p.prepare(); err != nil {
		return err
	}
	x := expression{pipeline: p}
	values, err := x.lazyValues([]plan.Expr{condition})
	if err != nil {
		return err
	}
	p.match(doc("$expr", op("$or", "$"+witnessName, values[0])))
	rows := p.rows
	p.rows = func() float64 { return rows() * unknownShare }
	return nil
}
