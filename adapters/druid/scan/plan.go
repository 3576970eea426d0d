// Package scan filters, reads and groups the rows of Druid's segment files.
//
// It works on one segment at a time, and on dictionary ids rather than strings. Groups
// are partial: the engine combines those of all segments.
package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Plan is the work for each segment. It is safe for concurrent use.
type Plan struct {
	// Scan is what the plan reads.
	Scan *plan.Scan
	// Intervals holds the wanted times, sorted. Read leaves it to its caller to keep within them.
	Intervals []timeline.Interval

	applied    []plan.Expr
	conditions []condition
	fields     []schema.Column

	grouped  bool
	keys     []keySpec
	measures []measureSpec
	zone     *time.Location
}

// Check refuses a condition that a plan would not apply.
func Check(scan *plan.Scan, cond plan.Expr) error {
	_, err := columnsOf(scan).translate(cond, true)
	return err
}

// Compile takes a Scan, or a partial Aggregate over one. It applies the filters and hints that pass Check.
func Compile(env *types.Env, node plan.Node) (*Plan, error) {
	p := &Plan{zone: env.Zone, Intervals: []timeline.Interval{timeline.Eternity}}
	aggregate, _ := node.(*plan.Aggregate)
	if p.grouped = aggregate != nil && aggregate.Partial; p.grouped {
		node = aggregate.Input
	}
	if p.Scan, _ = node.(*plan.Scan); p.Scan == nil {
		return nil, fdw.Refuse("segment files are only filtered, and grouped in parts")
	}
	all := columnsOf(p.Scan)
	for _, filter := range slices.Concat(p.Scan.Filters, p.Scan.Hints) {
		if cond, err := all.translate(filter, true); err == nil {
			p.applied = append(p.applied, filter)
			p.restrict(cond)
		}
	}
	if p.grouped {
		return p, p.groupBy(all, aggregate)
	}
	p.fields = mapped(p.Scan.Fields, func(f plan.ScanField) schema.Column { return all[f.Column.ID] })
	return p, nil
}

func (p *Plan) restrict(cond condition) {
	for _, part := range conjuncts(cond) {
		intervals, exact := intervalsOf(part)
		if p.Intervals = intersect(p.Intervals, intervals); !exact {
			p.conditions = append(p.conditions, part)
		}
	}
}

func (p *Plan) groupBy(all columns, n *plan.Aggregate) error {
	for _, group := range n.Groups {
		spec, e := keySpec{}, group.Expr
		if call, ok := e.(*plan.Call); ok && call.Func == plan.SameUnit {
			spec.unit, e = call.Args[0].(*plan.Const).Value.(string), call.Args[1]
		}
		var ok bool
		if spec.column, ok = all.scalar(e); !ok || spec.column.Kind.Type().OID != group.Column.T.OID {
			return fdw.Refuse("segment files are not grouped by %s", plan.Describe(e))
		}
		if spec.column.Kind == schema.Time && spec.unit == "" {
			return fdw.Refuse("grouping by the exact time would spare few rows")
		}
		p.keys = append(p.keys, spec)
	}
	for _, call := range n.Calls {
		spec, ok := measureOf(all, call)
		if !ok {
			return fdw.Refuse("segment files give only counts, sums and extremes of columns")
		}
		p.measures = append(p.measures, spec)
	}
	return nil
}

func measureOf(all columns, call plan.AggregateCall) (spec measureSpec, ok bool) {
	spec = measureSpec{name: call.Func.Name, result: call.Column.T}
	if call.Filter != nil || call.Distinct || len(call.Args) != 1 {
		return spec, call.Filter == nil && call.Func.Sig == "count()"
	}
	spec.column, ok = all.of(call.Args[0])
	switch kind := spec.column.Kind; spec.name {
	case "count":
		return spec, ok
	case "sum":
		return spec, ok && (isFloat(kind) || kind == schema.Long && spec.result.Layout() == types.LayoutDecimal)
	case "min", "max":
		return spec, ok && isNumber(kind) && kind.Type().OID == spec.result.OID
	}
	return spec, false
}

// Columns counts the columns whose values a plan reads from every selected row.
func (p *Plan) Columns() int {
	read := map[schema.Column]bool{}
	for _, k := range p.keys {
		read[k.column] = true
	}
	for _, m := range p.measures {
		read[m.column] = true
	}
	delete(read, schema.Column{})
	return len(read) + len(p.fields)
}

// Domain gives ranges that hold the wanted values of the text columns that are filtered.
func (p *Plan) Domain() timeline.Domain {
	domain := timeline.Domain{}
	for _, cond := range p.conditions {
		for name, ranges := range domainOf(cond) {
			if known, limited := domain[name]; !limited || len(ranges) < len(known) {
				domain[name] = ranges
			} else if len(known) == 1 && len(ranges) == 1 {
				domain[name] = []timeline.Range{{Low: cmp.Or(known[0].Low, ranges[0].Low), High: cmp.Or(known[0].High, ranges[0].High)}}
			}
		}
	}
	return domain
}

func domainOf(c condition) timeline.Domain {
	switch c := c.(type) {
	case allOf:
		return (&Plan{conditions: c}).Domain()
	case anyOf:
		var union timeline.Domain
		for i, arm := range c {
			domain := domainOf(arm)
			if i == 0 {
				union = domain
				continue
			}
			maps.DeleteFunc(union, func(name string, _ []timeline.Range) bool { return domain[name] == nil })
			for name := range union {
				union[name] = append(union[name], domain[name]...)
			}
		}
		return union
	}
	l := c.(*leaf)
	if l.column.Kind != schema.String || l.null || l.except || l.pattern != nil {
		return nil
	}
	ranges := mapped(l.points, func(v types.Value) timeline.Range { return timeline.Point(v.(string)) })
	switch l.op {
	case plan.Lt, plan.Le:
		ranges[0].Low = nil
	case plan.Gt, plan.Ge:
		ranges[0].High = nil
	}
	return timeline.Domain{l.column.Name: ranges}
}

// String describes the plan, for EXPLAIN.
func (p *Plan) String() string {
	outputs, groups := mapped(p.fields, func(c schema.Column) string { return c.Name }), ""
	if p.grouped {
		outputs = mapped(p.keys, func(k keySpec) string { return strings.TrimPrefix(k.unit+" of "+k.column.Name, " of ") })
		if len(outputs) > 0 {
			groups = ", grouped by " + strings.Join(outputs, ", ")
		}
		outputs = append(outputs, mapped(p.measures, func(m measureSpec) string { return m.name + "(" + cmp.Or(m.column.Name, "*") + ")" })...)
	}
	text := "read " + cmp.Or(strings.Join(outputs, ", "), "no column") + " from the segments of " + schema.Datasource(p.Scan.Table)
	if len(p.applied) > 0 {
		text += " where " + plan.DescribeList(p.applied, " AND ")
	}
	return text + groups
}
