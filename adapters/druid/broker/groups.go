package broker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// grouping is an Aggregate as a groupBy, or as a timeseries where that can say it. It is
// never a topN, which is approximate.
type grouping struct {
	partial     bool
	keys        []key
	aggregators []aggregator
	unique      *key // the column whose distinct values are counted
	having      []object
	results     map[plan.ColumnID]*result
	count       float64 // a guess
}

// slot is a named value in Druid's rows.
type slot string

// row holds the JSON of each slot. An absent one is NULL.
type row map[slot][]byte

type key struct {
	slot       slot
	column     schema.Column
	expression string // in place of the column, if set
	// granularity, if set, names buckets of a timeseries that start at the expression's values.
	granularity string
}

type aggregator struct {
	slot         slot
	kind, column string
	filter       object
	final        bool // it is computed over the groups of the distinct values
}

// result is an output column of the Aggregate.
type result struct {
	value func(row) (types.Value, error)
	// rank gives expressions, or slots, that sort as the values do. The first puts NULL low or high.
	rank func(nullsLow bool) []string
	// direct is set if one slot has the value as a filter takes it.
	direct schema.Column
}

func (t *translation) addGroups(n *plan.Aggregate) error {
	switch {
	case t.groups != nil:
		return fdw.Refuse("Druid groups only once")
	case n.Sets != nil:
		return fdw.Refuse("grouping sets are made locally")
	}
	t.groups = &grouping{partial: n.Partial, results: map[plan.ColumnID]*result{}, count: 1}
	var err error
	for _, group := range n.Groups {
		if t.groups.results[group.Column.ID], err = t.addKey(t.inline(group.Expr)); err != nil {
			return err
		}
	}
	for _, call := range n.Calls {
		if t.groups.results[call.Column.ID], err = t.addCall(call); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouping) addKey(k key, values float64) slot {
	k.slot = slot(fmt.Sprint("k", len(g.keys)))
	g.keys, g.count = append(g.keys, k), g.count*values
	return k.slot
}

func (t *translation) addKey(e plan.Expr) (*result, error) {
	c, ok := t.column(e)
	switch {
	case !ok:
		return t.addBucket(e)
	case c.Kind > schema.String:
		return nil, fdw.Refuse("Druid does not group by a whole %s", c.Kind.Type().OID.SQLName())
	case isFloat(c.Kind) && !t.groups.partial:
		return nil, fdw.Refuse("Druid tells 0 from -0")
	case c.Kind == schema.Time && t.groups.partial:
		return nil, fdw.Refuse("grouping by the exact time would spare few rows")
	}
	return slotResult(t.groups.addKey(key{column: c}, t.distinct(c)), c), t.layout.plain(c)
}

func isFloat(k schema.Kind) bool { return k == schema.Double || k == schema.Float }

// slotResult is a slot that has values of a column.
func slotResult(s slot, c schema.Column) *result {
	r := &result{value: func(r row) (types.Value, error) { return valueOf(r[s], c, c.Kind) }}
	r.rank = func(nullsLow bool) []string { return []string{nullRank(s, nullsLow), string(s)} }
	switch {
	case isFloat(c.Kind):
		r.rank = floatRank(string(s))
	case c.Kind == schema.String:
		// A mark in front of the characters from U+D7FF to U+FFFF puts them before all pairs of surrogates.
		r.rank = func(nullsLow bool) []string {
			return []string{fmt.Sprintf(`nvl(concat('1', regexp_replace(%s, '[\\uD7FF\\uE000-\\uFFFF]', '\uD7FF$0')), '%d')`, s, 1+nullSide(nullsLow))}
		}
	}
	if !isFloat(c.Kind) {
		r.direct = schema.Column{Name: string(s), Kind: c.Kind}
	}
	return r
}

func nullSide(low bool) int {
	if low {
		return -1
	}
	return 1
}

func nullRank[S ~string](s S, low bool) string {
	return fmt.Sprintf("isnull(%s) * %d", s, nullSide(low))
}

// floatRank adds zero, which makes -0 tie with 0.
func floatRank(expression string) func(bool) []string {
	return func(nullsLow bool) []string {
		return []string{nullRank(expression, nullsLow), "nvl(" + expression + " + 0.0, 0.0)"}
	}
}

func (t *translation) addHaving(cond plan.Expr) error {
	if t.groups == nil || len(t.groups.keys) == 0 {
		return fdw.Refuse("Druid does not apply this filter")
	}
	direct := where.Columns{}
	for id, r := range t.groups.results {
		if r.direct.Kind != schema.None {
			direct[id] = r.direct
		}
	}
	filter, err := new(layout).filterFor(direct, cond)
	t.groups.having = append(t.groups.having, filter)
	return err
}

func (t *translation) result(e plan.Expr) *result {
	switch e := e.(type) {
	case *plan.Column:
		return t.groups.results[e.ID]
	case *plan.Const:
		return &result{value: func(row) (types.Value, error) { return e.Value, nil }, rank: func(bool) []string { return nil }}
	}
	return nil
}

// The broker sorts on its heap.
const maxSortedGroups = 10_000

func (t *translation) finishGroups() error {
	g := t.groups
	for _, e := range slices.Concat(t.outputs, plan.KeyExprs(t.order)) {
		if t.result(e) == nil {
			return errComputed
		}
	}
	switch {
	case len(g.keys) == 0 && t.offset > 0:
		return fdw.Refuse("Druid gives no row for an aggregate over nothing")
	case t.order != nil && t.limit == 0 && t.estimate() > maxSortedGroups:
		return fdw.Refuse("many groups are sorted faster locally")
	case t.isTimeseries():
		t.writeTimeseries()
	default:
		t.writeGroupBy()
	}
	return nil
}

func (t *translation) isTimeseries() bool {
	g := t.groups
	if g.unique != nil || len(g.keys) != 1 {
		return g.unique == nil && len(g.keys) == 0
	}
	inTimeOrder := t.order == nil || !t.order[0].Desc && slices.Equal(t.result(t.order[0].Expr).rank(true), []string{string(g.keys[0].slot)})
	return g.keys[0].granularity != "" && !t.layout.unsorted && g.having == nil && t.limit == 0 && inTimeOrder
}

func (t *translation) writeTimeseries() {
	maps.Copy(t.native, object{"queryType": "timeseries", "granularity": "all", "aggregations": t.groups.aggregations(false)})
	t.set("skipEmptyBuckets", true)
	for _, k := range t.groups.keys {
		t.native["granularity"] = k.granularity
		t.set("timestampResultField", k.slot)
	}
}

func (t *translation) writeGroupBy() {
	g, keys := t.groups, t.groups.keys
	if g.unique != nil {
		keys = append(slices.Clone(keys), *g.unique)
	}
	var virtual, dimensions, again []object
	for _, k := range keys {
		name := k.column.Name
		if k.expression != "" {
			name = "__pgweave_" + string(k.slot)
			virtual = append(virtual, object{"type": "expression", "name": name, "expression": k.expression, "outputType": "LONG"})
		}
		dimensions, again = append(dimensions, k.dimension(name)), append(again, k.dimension(string(k.slot)))
	}
	maps.Copy(t.native, object{"queryType": "groupBy", "granularity": "all", "dimensions": dimensions, "aggregations": g.aggregations(false)})
	if virtual != nil {
		t.native["virtualColumns"] = virtual
	}
	t.set("groupByEnableMultiValueUnnesting", false)
	if g.unique != nil {
		t.native = object{
			"queryType": "groupBy", "dataSource": object{"type": "query", "query": t.native}, "intervals": always, "granularity": "all",
			"dimensions": again[:len(g.keys)], "aggregations": g.aggregations(true), "context": maps.Clone(t.native["context"].(object)),
		}
	}
	t.set("resultAsArray", true)
	if g.having != nil {
		t.native["having"] = object{"type": "filter", "filter": and(g.having...)}
	}
	if len(g.keys) > 0 && (t.order != nil || t.limit > 0) {
		t.writeRanking()
	}
}

func (k key) dimension(source string) object {
	return object{"type": "default", "dimension": source, "outputName": k.slot, "outputType": k.column.Kind.Signature()}
}

func (t *translation) writeRanking() {
	slots := t.groups.slots()
	computed, columns := []object{}, []object{}
	for _, k := range t.order {
		for _, name := range t.result(k.Expr).rank(k.NullsFirst != k.Desc) {
			if !slices.Contains(slots, slot(name)) {
				expression := name
				name = fmt.Sprint("r", len(computed))
				computed = append(computed, object{"type": "expression", "name": name, "expression": expression})
			}
			columns = append(columns, object{"dimension": name, "direction": direction(k.Desc), "dimensionOrder": "numeric"})
		}
	}
	spec := object{"type": "default", "columns": columns}
	t.limits(spec)
	t.native["limitSpec"], t.native["postAggregations"] = spec, computed
	// Each server would otherwise keep only its own best groups.
	t.set("applyLimitPushDown", false)
	t.set("forceLimitPushDown", false)
}

// slots lists a groupBy's values, in the order of its rows.
func (g *grouping) slots() (slots []slot) {
	for _, k := range g.keys {
		slots = append(slots, k.slot)
	}
	for _, a := range g.aggregators {
		slots = append(slots, a.slot)
	}
	return slots
}

// aggregations gives those over the stored rows, or the final ones over the groups of each distinct value.
func (g *grouping) aggregations(final bool) []object {
	all := []object{}
	for _, a := range g.aggregators {
		if a.final && !final {
			continue
		}
		if !a.final && final {
			if a.column, a.filter = string(a.slot), nil; a.kind == "count" {
				a.kind = "longSum"
			}
		}
		spec := object{"type": a.kind, "name": a.slot}
		if a.kind != "count" {
			spec["fieldName"] = a.column
		}
		if a.filter != nil {
			spec = object{"type": "filtered", "filter": a.filter, "aggregator": spec}
		}
		all = append(all, spec)
	}
	return all
}
