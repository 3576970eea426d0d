package translate

import (
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// What MongoDB 7.0 spends, in nanoseconds. Only their ratios to each other and to the link's speed matter.
const (
	scanCost      = 400  // for each document of a collection scan
	fetchCost     = 700  // more for each document that is reached through an index
	seekCost      = 1500 // for each key that is looked up
	testCost      = 70   // for each further test of a document in a scan
	sendCost      = 100  // for each document of a result
	sendFieldCost = 50
	keyCost       = 350 // for each row and key of a $group
	callCost      = 250
	checkCost     = 150
	groupCost     = 2000
	unwindCost    = 1200 // for each element
	// engineCost is what pgweave spends to start local work.
	engineCost = 2e6
)

// On a small collection, a $group that spares the network may take a little longer than sending the rows.
const (
	smallCollection = 100_000
	unnoticed       = 75e6
)

// transferCost is for one document of these fields.
func (p *pipeline) transferCost(fields []decode.Field) float64 {
	bytes := 12.0
	for _, f := range fields {
		if bytes += float64(len(f.At.Dotted())) + 10; f.Type.Layout() == types.LayoutString {
			bytes += 12
		}
	}
	return bytes / p.Client.LinkSpeed() * 1e9
}

func (p *pipeline) shipCost(fields []*field) float64 {
	sent := make([]decode.Field, len(fields))
	for i, f := range fields {
		sent[i] = f.Field
	}
	return sendCost + sendFieldCost*float64(len(sent)) + p.transferCost(sent)
}

// groupingPays compares a $group with sending its columns.
func (p *pipeline) groupingPays(n *plan.Aggregate, checks int, groups func() float64) error {
	perRow := float64(keyCost*len(n.Groups) + checkCost*checks)
	for _, call := range n.Calls {
		if call.Args != nil || call.Filter != nil {
			perRow += callCost
		}
	}
	ship := p.shipCost(distinct(append(p.fieldsOf(plan.Exprs(n)...), p.checks...)))
	perRow, perGroup := perRow/float64(max(1, p.facts.Shards))-ship, groupCost+ship
	allowed := engineCost
	if p.facts.Documents <= smallCollection {
		allowed = unnoticed
	}
	// The first tests need no sample.
	if p.witness != nil || len(n.Groups) == 0 && perRow <= 0 || p.facts.Documents*(perRow+perGroup) <= allowed ||
		p.rows()*perRow+groups()*perGroup <= allowed {
		return nil
	}
	return fdw.Refuse("over this link, sending the rows is faster than MongoDB's $group")
}

// unwindingPays is true where whole arrays take longer to send than the server takes to cut them down.
func (p *pipeline) unwindingPays() bool {
	return p.table.Unwind != nil && p.facts.Large() &&
		p.facts.Bytes/p.facts.Documents/p.Client.LinkSpeed()*1e9 > rowsPerArray*unwindCost
}

// payingHints keeps the hints that spare more than they cost. MongoDB uses an index
// wherever it can, even where a scan of the collection would be faster.
func (p *pipeline) payingHints(hints []plan.Expr) (paying []plan.Expr) {
	if len(hints) == 0 {
		return nil
	}
	var all []*field
	for _, f := range p.fields {
		all = append(all, f)
	}
	ship, documents := p.shipCost(distinct(all)), p.documents()
	var narrowed []*field
	pays := func(fields []*field, keys, tests int, share float64) bool {
		if len(fields) == 1 && slices.Contains(narrowed, fields[0]) {
			return false
		}
		cost := documents * (scanCost + testCost*float64(tests-1) + 20*math.Log2(float64(keys+1)) + share*ship)
		if len(fields) == 1 && fields[0].index().Leads {
			cost = float64(keys)*seekCost + documents*share*(scanCost+fetchCost+ship)
		}
		if cost >= documents*(scanCost+ship) && (p.facts.Large() || float64(keys) > documents/2) {
			return false
		}
		narrowed = append(narrowed, fields...)
		return true
	}
	spans, rest := p.spans(hints)
	for _, hint := range rest {
		keys := 1
		if in, ok := hint.(*plan.In); ok {
			keys = len(in.List)
		}
		if manageable(hint) && pays(p.fieldsOf(hint), keys, testsIn(hint), p.share(hint)) {
			paying = append(paying, hint)
		}
	}
	for _, s := range spans {
		if pays([]*field{s.field}, 1, 1, p.shareOfSpan(s)) {
			paying = append(paying, slices.DeleteFunc(slices.Clone(hints), func(hint plan.Expr) bool {
				own, ok := p.spanOf(hint)
				return !ok || own.field != s.field
			})...)
		}
	}
	return paying
}

func testsIn(cond plan.Expr) (tests int) {
	switch cond.(type) {
	case *plan.And, *plan.Or:
		for _, arg := range plan.Args(cond) {
			tests += testsIn(arg)
		}
		return tests
	}
	return 1
}

// sieveIsFaster is true where most documents are rejected, and no index could skip them.
func (p *pipeline) sieveIsFaster(s span) bool {
	const mostKept = 0.7
	return !s.field.index().Member && p.sample(s.field) != nil && p.shareOfSpan(s) < mostKept
}

const (
	// splitAbove is the size from which a sharded collection is read through several cursors.
	splitAbove = 10_000
	maxSplits  = 16
)

// split cuts a large scan into ranges that are read at once: by the chunks of a sharded
// collection, or in two where the server would otherwise idle while a batch crosses the link.
func (p *pipeline) split(whole remote.Request, layout decode.Layout) []remote.Request {
	single := []remote.Request{whole}
	if p.facts.Documents < splitAbove || !p.onlyScans() || !p.ownsCollation() || p.facts.Collated || p.usesIndex() {
		return single
	}
	key, bounds := p.facts.ShardKey, p.facts.ShardBounds
	if p.facts.Shards <= 1 && p.facts.Large() {
		const worthwhile = 50e6
		// Ranges are read through the index, which the overlap has to pay for.
		transfer, needed := p.transferCost(layout.Fields), fetchCost*p.facts.Documents+worthwhile
		if transfer*p.facts.Documents < needed || transfer*p.rows() < needed {
			return single
		}
		if ids, _ := p.Client.FieldSample(p.Context, p.facts, document.ID); ids != nil && len(ids.Values) > 0 {
			key, bounds = document.ID, []bson.RawValue{ids.Values[len(ids.Values)/2].Raw}
		}
	}
	// Ranges part all values without a gap or an overlap only if their bounds have one type.
	if len(bounds) == 0 || len(bounds) >= maxSplits || !slices.Contains(boundTypes, bounds[0].Type) ||
		slices.ContainsFunc(bounds, func(b bson.RawValue) bool { return b.Type != bounds[0].Type }) {
		return single
	}
	requests := make([]remote.Request, len(bounds)+1)
	for i := range requests {
		var test bson.D
		if i > 0 {
			test = doc("$gte", bounds[i-1])
		}
		if i < len(bounds) {
			test = append(test, doc("$not", doc("$gte", bounds[i]))...)
		}
		part := pipeline{stages: slices.Clone(whole.Stages)}
		part.narrow(doc(key.Dotted(), test))
		// With one range on each shard, the shard key's index has nothing to skip.
		requests[i] = p.request(part.stages)
		requests[i].Natural = len(requests) == p.facts.Shards
	}
	return requests
}

var boundTypes = []bson.Type{bson.TypeInt32, bson.TypeInt64, bson.TypeString, bson.TypeObjectID, bson.TypeDateTime, bson.TypeBinary}

func (p *pipeline) usesIndex() bool {
	return slices.ContainsFunc(p.scans, func(scan *plan.Scan) bool {
		return slices.ContainsFunc(p.fieldsOf(slices.Concat(scan.Filters, scan.Hints)...), func(f *field) bool {
			return f.index().Leads || f.Type.OID == types.JSONB
		})
	})
}

// LooksUp reports whether an index finds a scan's documents sooner than the engine reads a
// local copy of them all. The scan's filters need not be ones that Judge accepts.
func (t *Translator) LooksUp(scan *plan.Scan) bool {
	conds := slices.Concat(scan.Filters, scan.Hints)
	if len(conds) == 0 {
		return false
	}
	p, err := t.newPipeline(scan)
	if err != nil {
		return false
	}
	const copyRowCost = 4
	few := func(f *field, share func() float64) bool {
		return f != nil && f.index().Leads && p.documents()*share()*(seekCost+fetchCost) <= engineCost+p.documents()*copyRowCost
	}
	spans, rest := p.spans(conds)
	// A range is known to be narrow only from a sample, which a small collection does not get.
	return slices.ContainsFunc(spans, func(s span) bool {
		return p.facts.Large() && few(s.field, func() float64 { return p.shareOfSpan(s) })
	}) || slices.ContainsFunc(rest, func(cond plan.Expr) bool {
		compare, _ := cond.(*plan.Compare)
		if _, in := cond.(*plan.In); !in && (compare == nil || compare.Op != plan.Eq) {
			return false
		}
		_, constant := plan.Constants(plan.Args(cond)[1:])
		return constant && few(p.stored(plan.Args(cond)[0]), func() float64 { return p.share(cond) })
	})
}
