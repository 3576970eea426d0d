package scan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/schema"
)

// maxGroups bounds the groups that rows bring about. Past it they are sent, and grouping starts anew.
const maxGroups = 1 << 18

// groups aggregates the rows of one segment.
type groups struct {
	key     key // nil for one group
	all     tally
	tallies []*tally // for each measured column
	calls   []call
}

// tally is the rows in which a column is not NULL, with the measures of it.
type tally struct {
	column   column
	counts   []uint32
	own      bool // counts is in use. Until the first NULL, the count of all rows stands for it
	measures []measure

	rows, codes []uint32
	present     flags
}

type call struct {
	tally   *tally
	measure measure
}

func (p *Plan) newGroups(c *cursors, rows int) *groups {
	g := &groups{all: tally{own: true}}
	if len(p.keys) > 0 {
		g.key = c.newKey(p.keys, p.zone, min(8*rows, maxDirect))
	}
	for _, spec := range p.measures {
		t := &g.all
		if spec.column.Kind != schema.None {
			column := c.column(spec.column)
			if !slices.ContainsFunc(g.tallies, func(known *tally) bool { t = known; return t.column == column }) {
				t = &tally{column: column}
				g.tallies = append(g.tallies, t)
			}
		}
		m := c.newMeasure(spec)
		if g.calls = append(g.calls, call{t, m}); m != nil {
			t.measures = append(t.measures, m)
		}
	}
	return g
}

func (g *groups) add(w window) {
	var codes []uint32
	size := 1
	if g.key != nil {
		codes = g.key.codes(w)
		size = g.key.size()
	}
	for _, t := range g.tallies {
		nulls := t.column.nulls(w)
		if !slices.Contains(nulls, 1) {
			t.add(w, codes, size)
			continue
		}
		if !t.own {
			t.counts, t.own = slices.Clone(g.all.counts), true
		}
		present, kept := t.withoutNulls(w, codes, nulls)
		t.add(present, kept, size)
	}
	g.all.add(w, codes, size)
}

func (t *tally) withoutNulls(w window, codes []uint32, nulls flags) (window, []uint32) {
	present := sized(&t.present, len(nulls))
	for i, null := range nulls {
		present[i] = 1 - null
	}
	if codes != nil {
		codes = window{rows: codes}.keep(present, &t.codes).rows
	}
	return w.keep(present, &t.rows), codes
}

func (t *tally) add(w window, codes []uint32, size int) {
	for _, m := range t.measures {
		m.add(w, codes, size)
	}
	if !t.own {
		return
	}
	counts := extend(t.counts, size)
	if t.counts = counts; codes == nil {
		counts[0] += uint32(w.len())
	}
	for _, code := range codes {
		counts[code]++
	}
}

func (g *groups) full() bool { return g.key != nil && !isFixed(g.key) && g.key.size() >= maxGroups }

// send writes out the groups that have rows.
func (g *groups) send(out *batcher) error {
	codes := make([]uint32, 0, min(len(g.all.counts), windowRows))
	for code, count := range g.all.counts {
		if count > 0 {
			codes = append(codes, uint32(code))
		}
		if len(codes) == windowRows || code == len(g.all.counts)-1 && len(codes) > 0 {
			if err := out.send(window{rows: codes}, g.arrays); err != nil {
				return err
			}
			codes = codes[:0]
		}
	}
	return nil
}

// arrays gives the columns for a window whose rows are codes.
func (g *groups) arrays(w window) (arrays []arrow.Array) {
	if g.key != nil {
		arrays = g.key.arrays(w.rows)
	}
	for _, call := range g.calls {
		counts := g.all.counts
		if call.tally.own {
			counts = call.tally.counts
		}
		if call.measure == nil {
			arrays = append(arrays, numberArray(schema.Long, mapped(w.rows, func(code uint32) int64 { return int64(counts[code]) }), nil))
		} else {
			arrays = append(arrays, call.measure.array(w.rows, mapped(w.rows, func(code uint32) uint8 { return flag(counts[code] == 0) })))
		}
	}
	return arrays
}
