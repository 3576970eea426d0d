package where

import (
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var always = []timeline.Interval{timeline.Eternity}

// Intersect gives, condensed, the instants that are in both.
func Intersect(a, b []timeline.Interval) []timeline.Interval {
	return timeline.Subtract(a, timeline.Subtract(always, b))
}

// Intervals gives the times at which a row can pass, and whether every row at those times does.
func Intervals(c Condition) (intervals []timeline.Interval, exact bool) {
	exact = true
	switch c := c.(type) {
	case All:
		intervals = always
		for _, part := range c {
			own, ownExact := Intervals(part)
			intervals, exact = Intersect(intervals, own), exact && ownExact
		}
	case Any:
		for _, part := range c {
			own, ownExact := Intervals(part)
			intervals, exact = append(intervals, own...), exact && ownExact
		}
	case *Leaf:
		if c.Column.Kind != schema.Time {
			return always, false
		}
		for _, at := range c.Points {
			intervals = append(intervals, millisWhere(c.Op, at.(types.Micros)))
		}
		if c.Except {
			intervals = timeline.Subtract(always, intervals)
		}
	}
	return timeline.Condense(intervals), exact
}

// millisWhere gives the milliseconds that are in an order to an instant, or else equal it.
func millisWhere(op plan.CompareOp, at types.Micros) timeline.Interval {
	millis, rest := types.FloorDiv(int64(at), 1000)
	atOrAfter, after := millis+min(rest, 1), millis+1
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

// Split gives the times at which a row can pass all of conds, and what is left to test then.
func Split(conds ...Condition) (intervals []timeline.Interval, rest All) {
	intervals = always
	for _, part := range Conjuncts(All(conds)) {
		own, exact := Intervals(part)
		if intervals = Intersect(intervals, own); !exact {
			rest = append(rest, part)
		}
	}
	return intervals, rest
}
