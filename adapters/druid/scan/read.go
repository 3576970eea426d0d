package scan

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Read runs the plan on a segment's rows in some sorted intervals. It reports whether it had to
// look at any, which it need not if the segment's times, dictionaries and bitmaps rule them out.
func (p *Plan) Read(ctx context.Context, s *segment.Segment, intervals []timeline.Interval, emit func(arrow.RecordBatch) error) (read bool, err error) {
	c := &cursors{segment: s, open: map[schema.Column]column{}}
	defer c.close()
	err = s.Guard(func() error {
		rows := p.selection(c, intervals)
		if read = !rows.candidates.IsEmpty(); !read {
			return nil
		}
		if p.grouped {
			return p.sendGroups(ctx, rows, &batcher{c, emit})
		}
		return p.sendRows(ctx, rows, &batcher{c, emit})
	})
	return read, err
}

func (p *Plan) sendRows(ctx context.Context, rows *selection, out *batcher) error {
	if fdw.TakesDictionaries(ctx) {
		out.dictionaryUpTo = rows.count() / 4
	}
	columns := mapped(p.fields, out.column)
	arrays := func(w window) []arrow.Array {
		return mapped(columns, func(c column) arrow.Array { return c.array(w) })
	}
	for w := range rows.windows(ctx) {
		if err := out.send(w, arrays); err != nil {
			return err
		}
	}
	return out.err
}

func (p *Plan) sendGroups(ctx context.Context, rows *selection, out *batcher) error {
	g := p.newGroups(out.cursors, rows.count())
	for w := range rows.windows(ctx) {
		if g.add(w); out.err == nil && g.full() {
			if err := g.send(out); err != nil {
				return err
			}
			g = p.newGroups(out.cursors, rows.count())
		}
	}
	if out.err != nil {
		return out.err
	}
	return g.send(out)
}

// selection is the rows that pass all the tests, among some candidates.
type selection struct {
	*cursors
	candidates *roaring.Bitmap
	tests      []test
}

func (p *Plan) selection(c *cursors, intervals []timeline.Interval) *selection {
	s := &selection{cursors: c, candidates: roaring.New()}
	var whole timeline.Interval
	whole.Start, whole.End = c.segment.Interval()
	switch covered := slices.ContainsFunc(intervals, func(i timeline.Interval) bool { return i.Contains(whole) }); {
	case !covered && c.segment.SortedByTime():
		for _, i := range intervals {
			s.candidates.AddRange(uint64(c.segment.SearchTime(i.Start)), uint64(c.segment.SearchTime(i.End)))
		}
	case !covered:
		s.tests = append(s.tests, c.timeTest(intervals))
		fallthrough
	default:
		s.candidates.AddRange(0, uint64(c.segment.Rows()))
	}
	for _, cond := range p.conditions {
		if s.candidates.IsEmpty() {
			break
		}
		// A lookup costs about as much as testing a few hundred rows.
		if rows := (index{c.segment, 16 + s.count()/256}).rows(cond); rows != nil {
			s.candidates = roaring.And(s.candidates, rows)
		} else {
			s.tests = append(s.tests, c.test(cond))
		}
	}
	return s
}

func (s *selection) count() int { return int(s.candidates.GetCardinality()) }

// windows yields the selected rows. It stops at the first failure, which it leaves in err.
func (s *selection) windows(ctx context.Context) iter.Seq[window] {
	return func(yield func(window) bool) {
		var passed flags
		var kept []uint32
		for w := range s.candidateWindows {
			for _, test := range s.tests {
				if w.len() > 0 {
					test(w, sized(&passed, w.len()))
					w = w.keep(passed, &kept)
				}
			}
			if s.fail(context.Cause(ctx)); s.err != nil || w.len() > 0 && !yield(w) {
				return
			}
		}
	}
}

func (s *selection) candidateWindows(yield func(window) bool) {
	from, end := int(s.candidates.Minimum()), int(s.candidates.Maximum())+1
	if end-from == s.count() {
		for from < end {
			to := min(end, from-from%windowRows+windowRows)
			if !yield(window{from: from, to: to}) {
				return
			}
			from = to
		}
		return
	}
	rows, all := make([]uint32, min(s.count(), windowRows)), s.candidates.ManyIterator()
	for n := all.NextMany(rows); n > 0 && yield(window{rows: rows[:n]}); {
		n = all.NextMany(rows)
	}
}

// batcher turns windows into batches.
type batcher struct {
	*cursors
	emit func(arrow.RecordBatch) error
}

// send builds a batch under a guard of its own, so that nothing from a file that was cut short gets out.
func (b *batcher) send(w window, build func(window) []arrow.Array) error {
	var arrays []arrow.Array
	err := b.segment.Guard(func() error {
		arrays = build(w)
		return b.err
	})
	if errors.Is(err, errLarge) && w.len() > 1 {
		b.err = nil
		if err := b.send(w.slice(0, w.len()/2), build); err != nil {
			return err
		}
		return b.send(w.slice(w.len()/2, w.len()), build)
	}
	if err != nil {
		return err
	}
	return b.emit(types.NewBatch(arrays, w.len()))
}
