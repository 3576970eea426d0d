package broker

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

const (
	scanBatch = 4096
	// maxOrderedRows is Druid's default for druid.query.scan.maxRowsQueuedForOrdering.
	maxOrderedRows = 100_000
)

// translation is a fragment as one native query. It is built from the scan upwards.
type translation struct {
	layout    *layout
	zone      *time.Location
	intervals []timeline.Interval
	deleted   []timeline.Interval // the broker has yet to drop their rows
	native    object

	columns where.Columns
	tests   where.All                   // what the intervals leave to test
	defined map[plan.ColumnID]plan.Expr // by projections
	groups  *grouping                   // nil for a scan
	order   []plan.SortKey
	limit   int64 // 0 for none
	offset  int64
	outputs []plan.Expr
}

func scanBeneath(node plan.Node) (*plan.Scan, error) {
	for {
		switch n := node.(type) {
		case *plan.Scan:
			return n, nil
		case *plan.Project:
			node = n.Input
		case *plan.Aggregate:
			node = n.Input
		case *plan.Filter:
			node = n.Input
		case *plan.Sort:
			node = n.Input
		case *plan.Limit:
			node = n.Input
		default:
			return nil, fdw.Refuse("Druid only filters, groups and ranks the rows of one datasource")
		}
	}
}

func translate(q *Query, l *layout) (*translation, error) {
	t := &translation{layout: l, zone: q.zone, intervals: q.within, defined: map[plan.ColumnID]plan.Expr{}}
	t.native = object{"dataSource": q.datasource, "context": object{}}
	if q.broker.published == nil { // sys.segments may lack a segment only because it is behind
		t.deleted = l.view.Deleted(always)
	}
	if err := t.add(q.node); err != nil {
		return nil, err
	}
	for _, c := range q.node.Output() {
		t.outputs = append(t.outputs, t.inline(c))
	}
	if t.groups != nil {
		return t, t.finishGroups()
	}
	return t, t.finishScan()
}

func (t *translation) inline(e plan.Expr) plan.Expr { return plan.Substitute(e, t.defined) }

func (t *translation) set(name string, value any) { t.native["context"].(object)[name] = value }

// add takes a node that scanBeneath has passed.
func (t *translation) add(node plan.Node) (err error) {
	if scan, ok := node.(*plan.Scan); ok {
		return t.addScan(scan)
	}
	plan.MapInputs(node, func(input plan.Node) plan.Node {
		err = t.add(input)
		return input
	})
	project, isProject := node.(*plan.Project)
	switch limit, isLimit := node.(*plan.Limit); {
	case err != nil:
		return err
	case isProject:
		defined := map[plan.ColumnID]plan.Expr{}
		for _, item := range project.Items {
			defined[item.Column.ID] = t.inline(item.Expr)
		}
		maps.Copy(t.defined, defined)
		return nil
	case t.limit > 0 || t.order != nil && !isLimit:
		return fdw.Refuse("Druid sorts and limits only at the end")
	case isLimit:
		return t.addLimit(limit)
	}
	switch n := node.(type) {
	case *plan.Aggregate:
		return t.addGroups(n)
	case *plan.Filter:
		return t.addHaving(t.inline(n.Cond))
	case *plan.Sort:
		for _, key := range n.Keys {
			key.Expr = t.inline(key.Expr)
			t.order = append(t.order, key)
		}
	}
	return nil
}

func (t *translation) addScan(scan *plan.Scan) error {
	t.columns = where.ColumnsOf(scan)
	var conds where.All
	for _, filter := range scan.Filters {
		cond, err := t.layout.accept(t.columns, filter)
		if err != nil {
			return err
		}
		conds = append(conds, cond)
	}
	for _, hint := range scan.Hints {
		if cond, err := t.layout.accept(t.columns, hint); err == nil && relational.Pays(hint, t.layout.rowsIn(always)) {
			conds = append(conds, cond)
		}
	}
	intervals, rest := where.Split(conds...)
	if t.tests = rest; len(intervals) > maxIntervals {
		t.tests = where.Conjuncts(conds)
	}
	t.intervals = where.Intersect(t.intervals, few(intervals))
	kept := timeline.Subtract(t.intervals, t.deleted)
	if t.native["intervals"] = kept; len(kept) == 0 {
		t.native["intervals"] = []timeline.Interval{{}} // Druid refuses an empty list
	}
	if len(t.tests) == 0 {
		return nil
	}
	// Before 38, Druid compares numbers with the bounds of range shards as text.
	if !onlyText(t.tests) {
		t.set("secondaryPartitionPruning", false)
	}
	var err error
	t.native["filter"], err = t.layout.filter(t.tests)
	return err
}

func onlyText(cond where.Condition) bool {
	other := func(part where.Condition) bool { return !onlyText(part) }
	switch c := cond.(type) {
	case where.All:
		return !slices.ContainsFunc(c, other)
	case where.Any:
		return !slices.ContainsFunc(c, other)
	}
	return cond.(*where.Leaf).Column.Kind == schema.String
}

func (t *translation) addLimit(n *plan.Limit) error {
	var ok bool
	if t.limit, ok = constant[int64](n.Count); ok && n.Offset != nil {
		t.offset, ok = constant[int64](n.Offset)
	}
	if !ok || t.limit <= 0 || t.offset < 0 || max(t.limit, t.offset) > math.MaxInt32/4 {
		return fdw.Refuse("Druid does not take this LIMIT and OFFSET")
	}
	return nil
}

func constant[T any](e plan.Expr) (value T, ok bool) {
	if c, isConstant := e.(*plan.Const); isConstant {
		value, ok = c.Value.(T)
	}
	return value, ok
}

// column gives the datasource's column that e is, unchanged.
func (t *translation) column(e plan.Expr) (schema.Column, bool) {
	_, bare := e.(*plan.Column)
	c, ok := t.columns.Of(e)
	return c, ok && bare
}

func (t *translation) limits(into object) {
	if t.limit > 0 {
		into["limit"] = t.limit
	}
	if t.offset > 0 {
		into["offset"] = t.offset
	}
}

func (t *translation) finishScan() error {
	var names []string
	for _, e := range t.outputs {
		if c, ok := t.column(e); ok && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		} else if _, isConstant := e.(*plan.Const); !ok && !isConstant {
			return errComputed
		}
	}
	// No columns would mean all, and an order needs its key.
	if (names == nil || t.order != nil) && !slices.Contains(names, schema.TimeColumn) {
		names = append(names, schema.TimeColumn)
	}
	maps.Copy(t.native, object{"queryType": "scan", "columns": names, "resultFormat": "compactedList", "batchSize": scanBatch})
	if t.limits(t.native); t.order == nil {
		return nil
	}
	switch key, _ := t.column(t.order[0].Expr); {
	case len(t.order) > 1 || key.Kind != schema.Time:
		return fdw.Refuse("Druid sorts rows only by %s", schema.TimeColumn)
	case t.layout.unsorted:
		return fdw.Refuse("some segments are not in time order")
	case t.limit == 0 || t.limit+t.offset > maxOrderedRows:
		return fdw.Refuse("Druid sorts at most %d rows", maxOrderedRows)
	}
	// Sorted rows of all segments come with the types of one, and only those tell a float, or NaN, from other values.
	for _, name := range names {
		if kinds := t.layout.columns[name].list(); len(kinds) > 1 && (slices.Contains(kinds, schema.Float) || slices.Contains(kinds, schema.Double)) {
			return fdw.Refuse("segments store %q in different types", name)
		}
	}
	t.native["order"] = direction(t.order[0].Desc)
	return nil
}

var errComputed = fdw.Refuse("Druid's expressions do not compute as PostgreSQL's do")

func direction(desc bool) string {
	if desc {
		return "descending"
	}
	return "ascending"
}

func (t *translation) read(answer *reply, builders []array.Builder) relational.Rows {
	if t.groups != nil {
		return t.readGroups(answer, builders)
	}
	return t.readScan(answer, builders)
}

func (t *translation) estimate() float64 {
	rows := t.layout.rowsIn(t.intervals) * t.share(t.tests)
	if t.groups != nil {
		rows = min(rows, t.groups.count)
	}
	if t.limit > 0 {
		rows = min(rows, float64(t.limit))
	}
	return max(rows, 1)
}

// share guesses the part of the rows that pass.
func (t *translation) share(cond where.Condition) float64 {
	const ofRange = 1.0 / 3
	share := 1.0
	switch c := cond.(type) {
	case where.All:
		for _, part := range c {
			share *= t.share(part)
		}
	case where.Any:
		for _, part := range c {
			share *= 1 - t.share(part)
		}
		return 1 - share
	case *where.Leaf:
		if share = min(1, float64(max(len(c.Points), 1))/t.distinct(c.Column)); c.Op != "" || c.Like != nil {
			return ofRange
		}
		if c.Except {
			return max(1-share, ofRange)
		}
	}
	return share
}

func (t *translation) distinct(c schema.Column) float64 {
	const ofNumbers = 100 // Druid does not count them
	if known := t.layout.columns[c.Name].distinct; known > 0 {
		return known
	}
	return ofNumbers
}
