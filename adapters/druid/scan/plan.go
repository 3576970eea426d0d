// Package scan filters, reads and groups the rows of Druid's segment files.
//
// It works on one segment at a time, and on dictionary ids rather than strings. Groups
// are partial: the engine combines those of all segments.
package scan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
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
	conditions []where.Condition
	fields     []schema.Column

	grouped  bool
	keys     []keySpec
	measures []measureSpec
	zone     *time.Location
}

// Compile takes a Scan, or a partial Aggregate over one. It applies the filters and hints that package where can translate.
func Compile(env *types.Env, node plan.Node) (*Plan, error) {
	p := &Plan{zone: env.Zone}
	aggregate, _ := node.(*plan.Aggregate)
	if p.grouped = aggregate != nil && aggregate.Partial; p.grouped {
		node = aggregate.Input
	}
	if p.Scan, _ = node.(*plan.Scan); p.Scan == nil {
		return nil, fdw.Refuse("segment files are only filtered, and grouped in parts")
	}
	all := where.ColumnsOf(p.Scan)
	for _, filter := range slices.Concat(p.Scan.Filters, p.Scan.Hints) {
		if cond, err := all.Translate(filter, true); err == nil {
			p.applied, p.conditions = append(p.applied, filter), append(p.conditions, cond)
		}
	}
	p.Intervals, p.conditions = where.Split(p.conditions...)
	p.conditions = mapped(p.conditions, prepare)
	if p.grouped {
		return p, p.groupBy(all, aggregate)
	}
	p.fields = mapped(p.Scan.Fields, func(f plan.ScanField) schema.Column { return all[f.Column.ID] })
	return p, nil
}

func (p *Plan) groupBy(all where.Columns, n *plan.Aggregate) error {
	for _, group := range n.Groups {
		spec, e := keySpec{label: plan.Describe(group.Expr)}, group.Expr
		if document, keys := plan.MemberText(e); document != nil {
			spec.column, spec.member = all[document.ID], keys
			p.keys = append(p.keys, spec)
			continue
		}
		if call, ok := e.(*plan.Call); ok && call.Func == plan.SameUnit {
			spec.unit, e = call.Args[0].(*plan.Const).Value.(string), call.Args[1]
		}
		var ok bool
		if spec.column, ok = all.Scalar(e); !ok || spec.column.Kind.Type().OID != group.Column.T.OID {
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

func measureOf(all where.Columns, call plan.AggregateCall) (spec measureSpec, ok bool) {
	spec = measureSpec{name: call.Func.Name, result: call.Column.T}
	if call.Filter != nil || call.Distinct || len(call.Args) != 1 {
		return spec, call.Filter == nil && call.Func.Sig == "count()"
	}
	spec.column, ok = all.Of(call.Args[0])
	kind := spec.column.Kind
	isFloat := kind == schema.Double || kind == schema.Float
	switch spec.name {
	case "count":
		return spec, ok
	case "sum":
		return spec, ok && (isFloat || kind == schema.Long && spec.result.Layout() == types.LayoutDecimal)
	case "min", "max":
		return spec, ok && (isFloat || kind == schema.Long || kind == schema.Time) && kind.Type().OID == spec.result.OID
	}
	return spec, false
}

// ColumnOf gives the column that an output of a plan without groups is.
func (p *Plan) ColumnOf(e plan.Expr) (schema.Column, bool) {
	column, ok := where.ColumnsOf(p.Scan).Of(e)
	return column, ok && !p.grouped
}

// Counting gives a plan that counts the rows which pass.
func (p *Plan) Counting() *Plan {
	return &Plan{Scan: p.Scan, conditions: p.conditions, grouped: true, measures: []measureSpec{{name: "count"}}}
}

// String describes the plan, for EXPLAIN.
func (p *Plan) String() string {
	outputs, groups := mapped(p.fields, func(c schema.Column) string { return c.Name }), ""
	if p.grouped {
		outputs = mapped(p.keys, func(k keySpec) string { return k.label })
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
