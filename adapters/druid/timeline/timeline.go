// Package timeline tells which segments hold the rows of a Druid datasource, by Druid's own rules.
package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Piece is a segment with a part of its interval. Only rows inside Visible count.
type Piece struct {
	*Segment
	Visible Interval
}

// Timeline is the used segments of one datasource at one moment. It never changes.
type Timeline struct {
	used  []*Segment
	spans []span // sorted and disjoint
	count int
}

// span is a time in which one group is the newest complete one.
type span struct {
	Interval
	*group
}

// New works out what is visible of the used segments of one datasource.
func New(used []*Segment) (*Timeline, error) {
	groups := completeGroups(used)
	var bounds []int64
	for _, g := range groups {
		bounds = append(bounds, g.interval.Start, g.interval.End)
	}
	slices.Sort(bounds)
	bounds = slices.Compact(bounds)

	owners := make([]*group, len(bounds))
	for _, g := range groups {
		for i, _ := slices.BinarySearch(bounds, g.interval.Start); bounds[i] < g.interval.End; i++ {
			if owner := owners[i]; owner == nil {
				owners[i] = g
			} else if owner.version == g.version {
				return nil, types.Errorf(pgerrcode.DataCorrupted, "Druid segments %s and %s overlap and have the same version",
					owner.segments[0].ID, g.segments[0].ID)
			}
		}
	}

	t := &Timeline{used: used}
	for i, g := range owners {
		switch {
		case g == nil:
		case i > 0 && owners[i-1] == g:
			t.spans[len(t.spans)-1].End = bounds[i+1]
		default:
			t.spans = append(t.spans, span{Interval{bounds[i], bounds[i+1]}, g})
		}
	}
	visible := map[*Segment]bool{}
	for _, p := range t.Pieces([]Interval{Eternity}) {
		visible[p.Segment] = true
	}
	t.count = len(visible)
	return t, nil
}

// completeGroups returns the groups that count, newest first. Versions compare as text.
func completeGroups(used []*Segment) []*group {
	type key struct {
		Interval
		version string
	}
	var groups []*group
	byKey := map[key]*group{}
	for _, s := range used {
		k := key{s.Interval, s.Version}
		if byKey[k] == nil {
			byKey[k] = &group{interval: s.Interval, version: s.Version}
			groups = append(groups, byKey[k])
		}
		byKey[k].segments = append(byKey[k].segments, s)
	}
	groups = slices.DeleteFunc(groups, func(g *group) bool { return !g.settle() })
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Compare(b.version, a.version) })
	return groups
}

// Count is the number of segments that have visible rows.
func (t *Timeline) Count() int { return t.count }

// Used lists all the segments, hidden ones and tombstones too. The caller must not change it.
func (t *Timeline) Used() []*Segment { return t.used }

// Pieces lists, in time order, what is visible inside the intervals. It leaves out
// tombstones. A segment comes once for each separate part of it.
func (t *Timeline) Pieces(intervals []Interval) []Piece {
	var pieces []Piece
	for _, wanted := range Condense(intervals) {
		for _, sp := range t.overlapping(wanted) {
			for _, s := range sp.segments {
				if !s.Tombstone() {
					pieces = append(pieces, Piece{s, sp.Intersect(wanted)})
				}
			}
		}
	}
	return pieces
}

// Chunk is a time in which the segments of one interval and version are the visible ones.
type Chunk struct {
	Visible Interval
	// Whole is the segments' own interval. It is longer if newer segments hide a part of it.
	Whole Interval
}

// Chunks lists the time chunks in order, with those that hold only a tombstone.
func (t *Timeline) Chunks() []Chunk {
	chunks := make([]Chunk, len(t.spans))
	for i, sp := range t.spans {
		chunks[i] = Chunk{sp.Interval, sp.interval}
	}
	return chunks
}

func (t *Timeline) overlapping(wanted Interval) []span {
	from := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].End > wanted.Start })
	to := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].Start >= wanted.End })
	return t.spans[from:max(from, to)]
}

// agrees reports whether list has just those of t's segments that overlap within.
func (t *Timeline) agrees(list []*Segment, within Interval) bool {
	listed := map[string]*Segment{}
	for _, s := range list {
		if s.Interval.Overlaps(within) {
			listed[s.ID] = s
		}
	}
	for _, s := range t.used {
		if s.Interval.Overlaps(within) {
			if other := listed[s.ID]; other == nil || !other.same(s) {
				return false
			}
			delete(listed, s.ID)
		}
	}
	return len(listed) == 0
}
