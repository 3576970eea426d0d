package scan

import (
	"math"
	"slices"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// test sets a flag for each row of a window that passes, and clears the others.
type test func(w window, passed flags)

func (c *cursors) test(cond where.Condition) test {
	switch cond := cond.(type) {
	case where.All:
		return c.combined(cond, 1)
	case where.Any:
		return c.combined(cond, 0)
	}
	l := cond.(*leaf)
	column := c.column(l.Column)
	switch column := column.(type) {
	case *texts:
		verdicts := &verdicts{leaf: l, dictionary: column.dictionary}
		return func(w window, passed flags) { verdicts.apply(column.ids(w), passed) }
	case *lists:
		if l.InElements {
			return listTest(l, column)
		}
	case *boxed:
		if l.InElements {
			return elementTest(l, column)
		}
	}
	values := func(_ window, passed flags) { fill(passed, flag(l.Except)) }
	if !l.TestsNull() {
		values = ordinalTest(l, column.(ordered))
	}
	return func(w window, passed flags) {
		values(w, passed)
		for i, null := range column.nulls(w) {
			passed[i] = passed[i]&^null | null&flag(l.Null)
		}
	}
}

// combined is AND for the neutral flag 1, and OR for 0.
func (c *cursors) combined(parts []where.Condition, neutral uint8) test {
	tests := mapped(parts, c.test)
	var buffer flags
	return func(w window, passed flags) {
		fill(passed, neutral)
		part := sized(&buffer, len(passed))
		for _, test := range tests {
			test(w, part)
			for i := range passed {
				passed[i] = (passed[i] + part[i] + 1 - neutral) / 2
			}
		}
	}
}

// verdicts tests each value of a dictionary once, when a row first has it.
type verdicts struct {
	leaf       *leaf
	dictionary dictionary
	known      []uint8 // 0 for not yet, or else 2 plus the flag
	text       []byte
}

func (v *verdicts) apply(ids []uint32, passed flags) {
	v.known = extend(v.known, v.dictionary.Len())
	for i, id := range ids {
		if v.known[id] == 0 {
			v.known[id] = 2 + flag(v.passes(int(id)))
		}
		passed[i] = v.known[id] & 1
	}
}

func (v *verdicts) passes(id int) bool {
	if id == 0 && v.dictionary.HasNull() {
		return v.leaf.Null
	}
	v.text = v.dictionary.Append(v.text[:0], id)
	return v.leaf.passesText(asString(v.text))
}

func listTest(l *leaf, column *lists) test {
	verdicts := &verdicts{leaf: l, dictionary: column.dictionary}
	var buffer flags
	return func(w window, passed flags) {
		column.nulls(w)
		elements, start := sized(&buffer, len(column.ids)), uint32(0)
		verdicts.apply(column.ids, elements)
		for i, end := range column.ends {
			passed[i], start = flag(slices.Contains(elements[start:end], 1)), end
		}
	}
}

func elementTest(l *leaf, column *boxed) test {
	return func(w window, passed flags) {
		for i := range passed {
			elements, _ := column.value(w.row(i)).([]types.Value)
			passed[i] = flag(slices.ContainsFunc(elements, func(v types.Value) bool { return v != nil && l.passesElement(v) }))
		}
	}
}

// ordinalsOf gives the least and the greatest ordinal that equal a value. They differ for a float's two zeros.
func ordinalsOf(value types.Value) (low, high int64) {
	switch v := value.(type) {
	case float64:
		if v == 0 {
			return -1, 0
		}
		return ordinal(v), ordinal(v)
	case types.Micros:
		return int64(v), int64(v)
	}
	return value.(int64), value.(int64)
}

func ordinalTest(l *leaf, column ordered) test {
	if len(l.Points) > 1 {
		return setTest(l, column)
	}
	low, high := ordinalsOf(l.Points[0])
	except := flag(l.Except || l.Op == plan.Lt || l.Op == plan.Gt)
	switch l.Op {
	case plan.Ge, plan.Lt:
		high = math.MaxInt64
	case plan.Le, plan.Gt:
		low = math.MinInt64
	}
	width := uint64(high - low)
	return func(w window, passed flags) {
		for i, v := range column.ordinals(w)[:len(passed)] {
			passed[i] = flag(uint64(v-low) <= width) ^ except
		}
	}
}

func setTest(l *leaf, column ordered) test {
	set, except := l.ordinals(), flag(l.Except)
	return func(w window, passed flags) {
		for i, v := range column.ordinals(w)[:len(passed)] {
			passed[i] = flag(set.has(uint64(v))) ^ except
		}
	}
}

// timeTest finds the rows in sorted intervals, for a segment that is not in the order of time.
func (c *cursors) timeTest(intervals []timeline.Interval) test {
	cursor := closing(c, c.segment.Time().Cursor())
	ends := mapped(intervals, func(i timeline.Interval) int64 { return i.End - 1 })
	var buffer []int64
	return func(w window, passed flags) {
		for i, millis := range fetch(cursor, w, &buffer) {
			at, _ := slices.BinarySearch(ends, millis)
			passed[i] = flag(at < len(ends) && intervals[at].Start <= millis)
		}
	}
}
