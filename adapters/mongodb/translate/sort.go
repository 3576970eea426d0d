package translate

import (
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// maxSorted is the most rows that MongoDB sorts sooner than pgweave starts to.
	maxSorted = 200
	// maxTop is the most rows of a top-N that are held in memory.
	maxTop = 10_000
	// indexedAbove is the size from which a top-N reads an index, and so only the rows at its ends.
	indexedAbove = 500
)

func (p *pipeline) sortAll(keys []plan.SortKey) error {
	if p.rows() > maxSorted || p.facts.Documents == 0 && p.witness == nil {
		return fdw.Refuse("pgweave sorts many rows faster than MongoDB")
	}
	_, err := p.sort(keys)
	return err
}

// A sorting is the fields that sort has added.
type sorting struct {
	first  string // the first key's value
	misfit string // empty if there can be none
}

// sort adds a $set and a $sort.
func (p *pipeline) sort(keys []plan.SortKey) (out sorting, err error) {
	if err := p.prepare(); err != nil {
		return out, err
	}
	x := expression{pipeline: p, checks: p.checks}
	var set, order bson.D
	by := func(value any, descending bool) string {
		name, direction := p.newName(), 1
		if descending {
			direction = -1
		}
		set, order = append(set, bson.E{Key: name, Value: value}), append(order, bson.E{Key: name, Value: direction})
		return name
	}
	for i, key := range keys {
		values, err := x.lazyValues([]plan.Expr{key.Expr})
		if err == nil {
			err = p.comparable(key.Expr.Type())
		}
		if err != nil {
			return out, err
		}
		// MongoDB's null is the least value.
		var null any = bson.MaxKey{}
		if key.NullsFirst != key.Desc {
			null = bson.MinKey{}
		}
		if name := by(op("$ifNull", ordered(values[0], key.Expr.Type()), null), key.Desc); i == 0 {
			out.first = name
		}
	}
	const maxKeys = 31 // MongoDB's limit, less one for misfits
	if len(keys) > maxKeys || len(keys) == 0 {
		return out, fdw.Refuse("MongoDB sorts by 1 to %d keys", maxKeys)
	}
	if err := readable(x.checks); err != nil {
		return out, err
	}
	if fit := allFit(x.checks); fit != nil {
		out.misfit = by(op("$not", fit), true)
		order = slices.Concat(order[len(keys):], order[:len(keys)])
	}
	if p.witness != nil {
		order = append(doc(witnessName, -1), order...)
	}
	p.checks = x.checks
	p.set(set)
	p.add("$sort", order)
	return out, nil
}

func countOf(e plan.Expr, otherwise int64) (int64, error) {
	constant, isConstant := e.(*plan.Const)
	if e == nil || isConstant && constant.Value == nil {
		return otherwise, nil
	}
	n, ok := constantOf[int64](e)
	if !ok || n < 0 || n > math.MaxInt32 {
		return 0, fdw.Refuse("its count is not a usual constant")
	}
	return n, nil
}

// peel takes off the projections that lie on a node, lowest first.
func peel(node plan.Node) (_ plan.Node, projections [][]plan.Item) {
	if project, ok := node.(*plan.Project); ok {
		node, projections = peel(project.Input)
		return node, append(projections, project.Items)
	}
	return node, nil
}

func (p *pipeline) projectAll(projections [][]plan.Item, forTop bool) error {
	for _, items := range projections {
		if err := p.project(items, forTop); err != nil {
			return err
		}
	}
	return nil
}

func (t *Translator) limit(n *plan.Limit) (*pipeline, error) {
	count, err := countOf(n.Count, 0)
	if err != nil {
		return nil, err
	}
	offset, err := countOf(n.Offset, 0)
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, fdw.Refuse("it keeps no rows, or all")
	}
	input, projections := peel(n.Input)
	var keys []plan.SortKey
	var sorted [][]plan.Item
	if sort, ok := input.(*plan.Sort); ok {
		keys = sort.Keys
		input, sorted = peel(sort.Input)
	}
	return t.then(input, func(p *pipeline) error {
		if err := p.projectAll(sorted, true); err != nil {
			return err
		}
		if err := p.top(keys, count+offset); err != nil {
			return err
		}
		// A misfit among the skipped rows has to reach the decoder.
		if p.skip = offset; offset > 0 && len(distinct(p.checks)) == 0 && p.witness == nil && p.shortcut == nil {
			p.add("$skip", offset)
			p.skip = 0
		}
		rows := p.rows
		p.limited, p.rows = true, func() float64 { return min(float64(count), rows()-float64(offset)) }
		return p.projectAll(projections, false)
	})
}

// A shortcut yields the first rows of an order, or too few.
type shortcut struct {
	stages []remote.Stage
	enough int
}

func (p *pipeline) top(keys []plan.SortKey, count int64) error {
	if keys == nil {
		err := p.prepare()
		p.add("$limit", count)
		return err
	}
	if count > maxTop && p.facts.Large() {
		return fdw.Refuse("pgweave sorts many rows faster than MongoDB")
	}
	scan := slices.Clip(p.stages)
	bare := len(scan) == p.scanned && p.table.Unwind == nil && p.ownsCollation()
	sorted, err := p.sort(keys)
	if err != nil {
		return err
	}
	p.add("$limit", count)
	f, sorting := p.stored(keys[0].Expr), p.stages[len(scan):]
	if !bare || f == nil || f.Type.OID == types.Numeric || f.Type.OID == types.Bool {
		return nil
	}
	var matched bson.D
	if len(scan) > 0 {
		matched = scan[0].Value.(bson.D)
	}
	index := f.index()
	if len(keys) == 1 && index.Leads && !index.Sparse && !p.facts.Collated && p.facts.Documents > indexedAbove {
		p.stages = slices.Concat(p.indexEnds(f, keys[0], matched, count), sorting)
	} else if threshold := p.threshold(f, keys[0].Desc, count); threshold != nil {
		p.shortcut = &shortcut{p.beyond(f, keys[0], threshold, matched, sorted, sorting), int(count)}
	}
	return nil
}

// indexEnds reads from an index the only rows that can come first: those at one end of
// each group of types, and the values that MongoDB puts elsewhere than PostgreSQL does.
func (p *pipeline) indexEnds(f *field, key plan.SortKey, matched bson.D, count int64) []remote.Stage {
	spans, _ := p.spans(p.scans[0].Filters)
	at := slices.IndexFunc(spans, func(s span) bool { return s.field == f })
	tests := []bson.D{doc("$gte", -infinity)}
	switch {
	case at >= 0:
		tests, _ = spans[at].brackets()
	case isText(f.Type.OID):
		tests = []bson.D{doc("$gte", ""), doc("$gte", bson.NilObjectID)}
	case isMoment(f.Type.OID):
		tests = []bson.D{doc("$gte", bson.DateTime(math.MinInt64))}
	}
	direction := 1
	if key.Desc {
		direction = -1
	}
	var branches [][]remote.Stage
	branch := func(filter bson.D, rest ...remote.Stage) {
		branches = append(branches, append([]remote.Stage{{Key: "$match", Value: allOf(matched, filter)}}, rest...))
	}
	limit := remote.Stage{Key: "$limit", Value: count}
	for _, test := range tests {
		branch(f.plainly(test), remote.Stage{Key: "$sort", Value: doc(f.key(), direction)}, limit)
	}
	if branch(f.isNull(), limit); hasNaN(f.Type.OID) {
		branch(f.plainly(doc("$eq", nan)), limit)
	}
	if others := doc(f.key(), doc("$type", otherTypes(f))); isText(f.Type.OID) {
		branch(f.plainly(others[0].Value.(bson.D)))
	} else {
		branch(others, limit)
	}
	stages := branches[0]
	for _, other := range branches[1:] {
		stages = append(stages, remote.Stage{Key: "$unionWith", Value: doc("coll", p.table.Collection, "pipeline", remote.Pipeline(other))})
	}
	return stages
}

// beyond keeps the rows that sort no later than a threshold, and the misfits. A cheap
// test drops nearly all others, which then never have their keys computed.
func (p *pipeline) beyond(f *field, key plan.SortKey, threshold any, matched bson.D, sorted sorting, sorting []remote.Stage) []remote.Stage {
	kept, dropped := "$lte", "$gt"
	if key.Desc {
		kept, dropped = "$gte", "$lt"
	}
	var cheap bson.D
	if f.index().Member {
		cheap = anyOf(doc(f.key(), doc(kept, threshold)), doc(f.key(), doc("$type", otherTypes(f))), doc(f.key(), nan))
		if key.NullsFirst {
			cheap = anyOf(cheap, f.isNull())
		}
	} else {
		later := doc(dropped, threshold)
		if f.Type.OID.IsInteger() {
			later = append(later, doc("$type", bson.A{"int", "long"})...)
		}
		if cheap = noneOf(f.plainly(later)); !key.NullsFirst {
			cheap = noneOf(f.plainly(later), f.isNull())
		}
	}
	exact := doc("$expr", op("$or", "$"+sorted.misfit, op(kept, "$"+sorted.first, threshold)))
	return slices.Concat([]remote.Stage{{Key: "$match", Value: allOf(matched, cheap)}}, sorting[:1], []remote.Stage{{Key: "$match", Value: exact}}, sorting[1:])
}
