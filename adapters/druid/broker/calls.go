package broker

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var (
	long   = schema.Column{Kind: schema.Long}
	double = schema.Column{Kind: schema.Double}
)

// measure adds the aggregators of one call.
type measure struct {
	*grouping
	column  schema.Column
	filters []object
}

// add gives the slot of an aggregator over the rows that pass the call's filters and more.
func (m measure) add(kind string, more ...object) slot {
	a := aggregator{kind: kind}
	if kind != "count" {
		a.column = m.column.Name
	}
	if filters := slices.Concat(m.filters, more); len(filters) > 0 {
		a.filter = and(filters...)
	}
	return m.aggregate(a)
}

func (g *grouping) aggregate(a aggregator) slot {
	for _, known := range g.aggregators {
		if a.slot = known.slot; reflect.DeepEqual(a, known) {
			return a.slot
		}
	}
	a.slot = slot(fmt.Sprint("a", len(g.aggregators)))
	g.aggregators = append(g.aggregators, a)
	return a.slot
}

func (t *translation) addCall(call plan.AggregateCall) (*result, error) {
	m := measure{grouping: t.groups}
	if call.Filter != nil {
		filter, err := t.layout.filterFor(t.columns, t.inline(call.Filter))
		if err != nil {
			return nil, err
		}
		m.filters = []object{filter}
	}
	if call.Func.Sig == "count()" {
		return countResult(m.add("count")), nil
	}
	name := call.Func.Name
	if len(call.Args) != 1 || len(call.Order) > 0 || !slices.Contains([]string{"count", "sum", "min", "max"}, name) {
		return nil, fdw.Refuse("Druid has no exact %s", name)
	}
	var ok bool
	if m.column, ok = t.columns.Scalar(t.inline(call.Args[0])); !ok {
		return nil, fdw.Refuse("Druid aggregates exactly only columns of numbers, times and text")
	}
	if err := t.layout.plain(m.column); err != nil {
		return nil, err
	}
	switch kind := m.column.Kind; {
	case call.Distinct && name != "min" && name != "max":
		return m.countDistinct(name)
	case name == "count":
		return countResult(m.add("count", notNull(m.column.Name))), nil
	case kind == schema.String:
		return nil, fdw.Refuse("Druid has no %s of text", name)
	case name == "sum" && kind == schema.Long:
		return m.sumLongs(), nil
	case name == "sum":
		return m.sumFloats(call.Column.T), nil
	case name == "min" && isFloat(kind):
		return m.leastFloat(), nil
	case isFloat(kind):
		return slotResult(m.add("doubleMax"), double), nil
	case name == "min":
		return slotResult(m.add("longMin"), m.column), nil
	}
	return slotResult(m.add("longMax"), m.column), nil
}

func countResult(s slot) *result {
	r := slotResult(s, long)
	r.rank = func(bool) []string { return []string{string(s)} }
	r.value = func(r row) (types.Value, error) {
		n, err := valueOf(r[s], long, schema.Long) // over no rows, it is absent or a sum of no counts
		return cmp.Or(n, types.Value(int64(0))), err
	}
	return r
}

// countDistinct groups by the column first, since Druid's own distinct counts are estimates.
func (m measure) countDistinct(name string) (*result, error) {
	if name != "count" || m.filters != nil || isFloat(m.column.Kind) || m.unique != nil && m.unique.column != m.column {
		return nil, fdw.Refuse("Druid counts the distinct values of only one column of integers, times or text")
	}
	m.unique = &key{slot: "u", column: m.column}
	return countResult(m.aggregate(aggregator{kind: "count", filter: notNull(string(m.unique.slot)), final: true})), nil
}

// floats reads slots of doubles. It reports false if one is NULL.
func (r row) floats(slots ...slot) (values [3]float64, ok bool, err error) {
	for i, s := range slots {
		v, err := valueOf(r[s], double, schema.Double)
		if v == nil {
			return values, false, err
		}
		values[i] = v.(float64)
	}
	return values, true, nil
}

// sumLongs repairs Druid's sum, which wraps around: the sum of the same values as doubles tells how often it did.
func (m measure) sumLongs() *result {
	const turn float64 = 1 << 64
	wrapped, rough := m.add("longSum"), m.add("doubleSum")
	return &result{
		value: func(r row) (types.Value, error) {
			low, err := valueOf(r[wrapped], long, schema.Long)
			guide, ok, errRough := r.floats(rough)
			if low == nil || !ok {
				return nil, cmp.Or(err, errRough)
			}
			sum := apd.New(low.(int64), 0)
			if turns := int64(math.Round((guide[0] - float64(low.(int64))) / turn)); turns != 0 {
				whole := apd.NewBigInt(turns)
				sum = apd.NewWithBigInt(whole.Add(whole.Lsh(whole, 64), apd.NewBigInt(low.(int64))), 0)
			}
			return sum, nil
		},
		rank: func(nullsLow bool) []string {
			return []string{fmt.Sprintf("nvl(floor((%s - %s) / %.1f + 0.5), %d * 1e30)", rough, wrapped, turn, nullSide(nullsLow)), string(wrapped)}
		},
	}
}

// sumFloats needs the extremes to tell an overflow, which is an error, from a sum of infinities.
func (m measure) sumFloats(t types.Type) *result {
	sum, least, most := m.add("doubleSum"), m.add("doubleMin"), m.add("doubleMax")
	finite := func(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
	return &result{rank: floatRank(string(sum)), value: func(r row) (types.Value, error) {
		v, ok, err := r.floats(sum, least, most)
		if t.OID == types.Float4 {
			v[0] = float64(float32(v[0]))
		}
		switch {
		case !ok:
			return nil, err
		case !finite(v[0]) && finite(v[1]) && finite(v[2]):
			return nil, types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")
		}
		return v[0], nil
	}}
}

// leastFloat takes NaN, which wins in Druid, only where there is no number.
func (m measure) leastFloat() *result {
	number, anything := m.add("doubleMin", atMost(m.column.Name, math.Inf(1))), m.add("doubleMin")
	return &result{rank: floatRank(fmt.Sprintf("nvl(%s, %s)", number, anything)), value: func(r row) (types.Value, error) {
		if v, err := valueOf(r[number], double, schema.Double); v != nil || err != nil {
			return v, err
		}
		return valueOf(r[anything], double, schema.Double)
	}}
}
