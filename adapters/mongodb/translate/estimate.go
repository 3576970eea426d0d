package translate

import (
	"math"
	"slices"
	"sort"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Guesses, for where there is no sample.
const (
	unknownDocuments = 100_000
	rowsPerArray     = 3
	rowsPerKey       = 10
	equalShare       = 0.05
	unknownShare     = 0.33
)

func (p *pipeline) documents() float64 {
	if p.facts.Documents == 0 && !p.ownsCollation() {
		return unknownDocuments
	}
	return p.facts.Documents
}

// sample is nil unless a wrong estimate of a filter would cost more than a sample does.
func (p *pipeline) sample(f *field) *remote.Sample {
	if f == nil || f.trusted() || !f.facts.Large() {
		return nil
	}
	return p.anySample(f)
}

// anySample is nil if there is none. A server that fails here fails the query too, which reports it.
func (p *pipeline) anySample(f *field) *remote.Sample {
	if f == nil || f.trusted() || !f.facts.HasSamples() || f.Table.Pipeline != nil || f.level() > 0 {
		return nil
	}
	sample, _ := p.Client.FieldSample(p.Context, f.facts, f.Path)
	return sample
}

func rankOf(v types.Value) (rank remote.Rank) {
	switch v := v.(type) {
	case int64:
		rank.Number = float64(v)
	case float64:
		rank.Number = v
	case types.Decimal:
		rank.Number, _ = nearestDouble(v)
	case types.Days, types.Micros:
		n, _ := millis(v)
		rank.Number = float64(n)
	case bool:
		if v {
			rank.Number = 1
		}
	case string:
		rank.Text = v
	case [16]byte:
		rank.Text = string(v[:])
	}
	return rank
}

// below counts the sampled values that are less than a rank, or also equal.
func below(s *remote.Sample, rank remote.Rank, orEqual bool) int {
	return sort.Search(len(s.Values), func(i int) bool {
		order := s.Values[i].Compare(rank)
		return order > 0 || order == 0 && !orEqual
	})
}

func (p *pipeline) scanRows(conds []plan.Expr) func() float64 {
	fields := p.fields // grouping replaces them
	return sync.OnceValue(func() float64 {
		scan := *p
		scan.fields = fields
		return p.documents() * math.Pow(rowsPerArray, float64(len(p.table.Unwind))) * scan.shareOfAll(conds)
	})
}

func (p *pipeline) shareOfAll(conds []plan.Expr) float64 {
	spans, rest := p.spans(conds)
	share := 1.0
	for _, s := range spans {
		share *= p.shareOfSpan(s)
	}
	for _, e := range rest {
		share *= p.share(e)
	}
	return share
}

// share estimates the part of the rows that meet a condition.
func (p *pipeline) share(e plan.Expr) float64 {
	switch e := e.(type) {
	case *plan.And:
		return p.shareOfAll(e.Args)
	case *plan.Or:
		missed := 1.0
		for _, arg := range e.Args {
			missed *= 1 - p.share(arg)
		}
		return 1 - missed
	case *plan.Not:
		return 1 - p.share(e.Arg)
	case *plan.IsNull:
		if s := p.sample(p.stored(e.Arg)); s != nil {
			return 1 - float64(len(s.Values))/float64(s.Size+1)
		}
		return equalShare
	case *plan.In:
		return p.shareOfKeys(p.stored(e.Arg), e.List)
	case *plan.Compare:
		if s, ok := p.spanOf(e); ok {
			return p.shareOfSpan(s)
		}
		switch e.Op {
		case plan.Eq, plan.NotDistinct:
			return p.shareOfKeys(p.stored(e.Left), []plan.Expr{e.Right})
		case plan.Ne, plan.Distinct:
			return 1 - p.shareOfKeys(p.stored(e.Left), []plan.Expr{e.Right})
		}
	}
	return unknownShare
}

func (p *pipeline) shareOfSpan(s span) float64 {
	sample := p.sample(s.field)
	if sample == nil {
		return math.Pow(unknownShare, float64(len(s.bounds)))
	}
	low, high := 0, len(sample.Values)
	for _, b := range s.bounds {
		if at := below(sample, rankOf(b.value), b.op == plan.Gt || b.op == plan.Le); isLower(b.op) {
			low = at
		} else {
			high = at
		}
	}
	return (float64(max(0, high-low)) + 0.5) / float64(sample.Size+1)
}

func (p *pipeline) shareOfKeys(f *field, keys []plan.Expr) float64 {
	count := float64(len(keys))
	if f != nil && f.index().Unique {
		return min(1, count/max(1, p.documents()))
	}
	sample := p.sample(f)
	values, constant := plan.Constants(keys)
	switch {
	case sample != nil && constant:
	case f != nil && f.index().Leads:
		return min(1, count*min(equalShare, rowsPerKey/max(1, p.documents())))
	default:
		return min(1, count*equalShare)
	}
	hits := 0
	for _, v := range values {
		rank := rankOf(v)
		for i := below(sample, rank, false); i < len(sample.Values) && sample.Values[i].Compare(rank) == 0; i++ {
			hits++
		}
	}
	if hits < 3 { // too few to tell by
		return min(3/float64(sample.Size+1), count/distinctValues(sample, p.documents()))
	}
	return min(1, float64(hits)/float64(sample.Size))
}

// distinctValues is Haas and Stokes's estimate, which PostgreSQL's ANALYZE uses too.
func distinctValues(s *remote.Sample, population float64) float64 {
	var seen, once float64
	for i, v := range s.Values {
		if i == 0 || s.Values[i-1].Compare(v.Rank) != 0 {
			if seen++; i+1 == len(s.Values) || s.Values[i+1].Compare(v.Rank) != 0 {
				once++
			}
		}
	}
	n := float64(len(s.Values))
	if n == 0 {
		return 1
	}
	return n * seen / (n - once + once*n/population)
}

// groupRows estimates the groups of the present rows.
func (p *pipeline) groupRows(groups []plan.Item) func() float64 {
	input := *p
	return sync.OnceValue(func() float64 {
		if len(groups) == 0 {
			return 1
		}
		count := 1.0
		for _, group := range groups {
			if s := input.anySample(input.stored(group.Expr)); s != nil {
				count *= distinctValues(s, input.documents())
			} else {
				count *= 1 / equalShare
			}
		}
		return min(count, input.rows())
	})
}

// threshold is a value that very likely has count rows before it in an order, and not many more. It may be nil.
func (p *pipeline) threshold(f *field, descending bool, count int64) any {
	sample := p.sample(f)
	if sample == nil || isText(f.Type.OID) {
		return nil
	}
	// So many of the first rows should be in the sample, give or take the root of that.
	sampled := min(float64(count)/max(1, p.rows()), 1) * float64(sample.Size)
	at := 1 + int(sampled+4*math.Sqrt(sampled))
	if at > len(sample.Values)/4 {
		return nil
	}
	if descending {
		at = len(sample.Values) - 1 - at
	}
	value := sample.Values[at]
	if isMoment(f.Type.OID) {
		return bson.DateTime(value.Number)
	}
	if math.IsNaN(value.Number) {
		return nil
	}
	return value.Number
}

// fieldsOf lists the stored fields that expressions read.
func (p *pipeline) fieldsOf(exprs ...plan.Expr) (fields []*field) {
	plan.Contains(plan.AllOf(exprs...), func(e plan.Expr) bool {
		if column, ok := e.(*plan.Column); ok && p.fields[column.ID] != nil && !slices.Contains(fields, p.fields[column.ID]) {
			fields = append(fields, p.fields[column.ID])
		}
		return false
	})
	return fields
}
