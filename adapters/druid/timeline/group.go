package timeline

import (
	"cmp"
	"slices"
)

// group is the segments that have one interval and one version.
type group struct {
	interval Interval
	version  string
	segments []*Segment
}

// update is a set of segments that replaces a range of root partitions at once.
// A segment without a minor version is an update of its own partition.
type update struct{ start, end, minor int }

func updateOf(s *Segment) update {
	if s.Shard.MinorVersion == 0 {
		return update{s.Partition(), s.Partition() + 1, 0}
	}
	return update{s.Shard.StartRoot, s.Shard.EndRoot, s.Shard.MinorVersion}
}

// settle drops the segments that minor versions hide, orders the others, and reports
// whether they are complete. Druid ignores a group that is not.
func (g *group) settle() bool {
	slices.SortFunc(g.segments, func(a, b *Segment) int {
		return cmp.Or(cmp.Compare(updateOf(a).start, updateOf(b).start), cmp.Compare(a.Partition(), b.Partition()))
	})
	minor := slices.ContainsFunc(g.segments, func(s *Segment) bool { return s.Shard.MinorVersion > 0 })
	return (!minor || g.applyMinorVersions()) && g.complete()
}

// applyMinorVersions reports false if some partitions are left with only a part of an update.
func (g *group) applyMinorVersions() bool {
	members := map[update]int{}
	for _, s := range g.segments {
		members[updateOf(s)]++
	}
	whole := func(s *Segment) bool { return s.Shard.MinorVersion == 0 || members[updateOf(s)] == s.Shard.GroupSize }
	var visible, partial []*Segment
	for _, s := range g.segments {
		u := updateOf(s)
		hidden := slices.ContainsFunc(g.segments, func(o *Segment) bool {
			over := updateOf(o)
			return over.minor > u.minor && over.start <= u.start && u.end <= over.end && whole(o)
		})
		switch {
		case hidden:
		case whole(s):
			visible = append(visible, s)
		default:
			partial = append(partial, s)
		}
	}
	g.segments = visible
	for _, s := range partial {
		u := updateOf(s)
		if !slices.ContainsFunc(visible, func(o *Segment) bool { return updateOf(o).start < u.end && u.start < updateOf(o).end }) {
			return false
		}
	}
	return true
}

// complete reports whether all core partitions are there. Appended ones may have gaps.
func (g *group) complete() bool {
	first := &g.segments[0].Shard
	core := first.Partitions
	if first.ranged() {
		if first.Core == nil || *first.Core < 0 {
			return g.chained()
		}
		core = *first.Core
	}
	if core > len(g.segments) {
		return false
	}
	for i := range core {
		if g.segments[i].Partition() != i {
			return false
		}
	}
	return true
}

// chained is the test for old range shards, which do not know their number.
func (g *group) chained() bool {
	var bound tuple
	for _, s := range g.segments {
		if !slices.EqualFunc(s.Shard.Start, bound, sameValue) {
			return false
		}
		if bound = s.Shard.End; bound == nil {
			return true
		}
	}
	return false
}

func sameValue(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }
