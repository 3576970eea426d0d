package scan

import (
	"cmp"
	"maps"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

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

func domainOf(c where.Condition) timeline.Domain {
	switch c := c.(type) {
	case where.All:
		return (&Plan{conditions: c}).Domain()
	case where.Any:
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
	if l.Column.Kind != schema.String || l.Null || l.Except || l.pattern != nil {
		return nil
	}
	ranges := mapped(l.Points, func(v types.Value) timeline.Range { return timeline.Point(v.(string)) })
	switch l.Op {
	case plan.Lt, plan.Le:
		ranges[0].Low = nil
	case plan.Gt, plan.Ge:
		ranges[0].High = nil
	}
	return timeline.Domain{l.Column.Name: ranges}
}
