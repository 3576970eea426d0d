package scan

import (
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var always = []timeline.Interval{timeline.Eternity}

func intersect(a, b []timeline.Interval) []timeline.Interval {
	return timeline.Subtract(a, timeline.Subtract(always, b))
}

// intervalsOf gives the times at which a row can pass, and whether every row at those times does.
func intervalsOf(c condition) (intervals []timeline.Interval, exact bool) {
	exact = true
	switch c := c.(type) {
	case allOf:
		intervals = always
		for _, part := range c {
			own, ownExact := intervalsOf(part)
			intervals, exact = intersect(intervals, own), exact && ownExact
		}
	case anyOf:
		for _, part := range c {
			own, ownExact := intervalsOf(part)
			intervals, exact = append(intervals, own...), exact && ownExact
		}
	case *leaf:
		if c.column.Kind != schema.Time {
			return always, false
		}
		intervals = mapped(c.points, func(at types.Value) timeline.Interval { return millisWhere(c.op, at.(types.Micros)) })
		if c.except {
			intervals = timeline.Subtract(always, intervals)
		}
	}
	return intervals, exact
}

// millisWhere gives the milliseconds that are in an order to an instant, or else equal it.
func millisWhere(op plan.CompareOp, at types.Micros) timeline.Interval {
	millis, rest := types.FloorDiv(int64(at), 1000)
	atOrAfter, after := millis+int64(flag(rest > 0)), millis+1
	i := timeline.Eternity
	switch op {
	case plan.Lt:
		i.End = atOrAfter
	case plan.Le:
		i.End = after
	case plan.Ge:
		i.Start = atOrAfter
	case plan.Gt:
		i.Start = after
	default:
		i.Start, i.End = atOrAfter, after
	}
	return i
}
