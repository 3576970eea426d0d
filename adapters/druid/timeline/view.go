package timeline

import (
	"encoding/json"
	"slices"
)

// View is a timeline together with what the broker serves. It never changes.
type View struct {
	*Timeline
	realtime []Interval // condensed
	unserved []Piece
	deleted  []Interval // condensed
	servers  int
}

// Historicals counts the servers that have published segments of the datasource.
func (v *View) Historicals() int { return v.servers }

// Pieces lists what to read from segment files: the visible pieces outside Realtime.
func (v *View) Pieces(intervals []Interval) []Piece {
	return v.Timeline.Pieces(Subtract(intervals, v.realtime))
}

// Realtime lists the parts of the intervals whose time chunks have rows that are in no
// segment file yet. Only the broker has all the rows of these parts.
func (v *View) Realtime(intervals []Interval) []Interval {
	return Subtract(intervals, Subtract(intervals, v.realtime))
}

// Unserved lists the visible pieces inside the intervals that the broker would leave out.
func (v *View) Unserved(intervals []Interval) []Piece {
	var pieces []Piece
	for _, p := range v.unserved {
		for _, wanted := range intervals {
			if p.Visible.Overlaps(wanted) {
				pieces = append(pieces, Piece{p.Segment, p.Visible.Intersect(wanted)})
			}
		}
	}
	return pieces
}

// Deleted lists the parts of the intervals that have no rows any more, though the broker still serves some.
func (v *View) Deleted(intervals []Interval) []Interval {
	return Subtract(intervals, Subtract(intervals, v.deleted))
}

// Same reports whether both views give the same Pieces and Realtime for the intervals.
func (v *View) Same(o *View, intervals []Interval) bool {
	return v == o || o != nil && slices.Equal(v.Realtime(intervals), o.Realtime(intervals)) &&
		slices.EqualFunc(v.Pieces(intervals), o.Pieces(intervals), samePiece)
}

// sameInside compares what two views of one timeline know of the broker.
func (v *View) sameInside(o *View, within Interval) bool {
	only := []Interval{within}
	return slices.Equal(v.Realtime(only), o.Realtime(only)) && slices.Equal(v.Unserved(only), o.Unserved(only)) &&
		slices.Equal(v.Deleted(only), o.Deleted(only))
}

func samePiece(a, b Piece) bool { return a.Visible == b.Visible && a.same(b.Segment) }

// candidate is a piece of the broker's own timeline, with the servers that have it.
type candidate struct {
	Interval  Interval `json:"interval"`
	Version   string   `json:"version"`
	Partition int      `json:"partitionNumber"`
	Locations []server `json:"locations"`
}

type server struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (s server) realtime() bool { return s.Type == "indexer-executor" || s.Type == "realtime" }

// compare sets t against the broker's candidates inside within. It also reports whether a
// historical serves a segment that t lacks, which may have been handed off since t was read.
func (t *Timeline) compare(reply []byte, within Interval) (view *View, strangers bool, err error) {
	var candidates []candidate
	if err := json.Unmarshal(reply, &candidates); err != nil {
		return nil, false, err
	}
	view = &View{Timeline: t}
	served, servers := map[*Segment][]Interval{}, map[string]bool{}
	for _, c := range candidates {
		switch s := t.find(c); {
		case len(c.Locations) == 0:
		case s != nil:
			served[s], servers[c.Locations[0].Name] = append(served[s], c.Interval), true
		case slices.ContainsFunc(c.Locations, server.realtime):
			view.realtime = append(view.realtime, c.Interval)
		default:
			strangers, view.deleted = true, append(view.deleted, c.Interval)
		}
	}
	view.realtime, view.servers = Condense(view.realtime), len(servers)
	filled := slices.Clone(view.realtime)
	for _, p := range t.Pieces([]Interval{within}) {
		filled = append(filled, p.Visible)
		for _, gap := range Subtract([]Interval{p.Visible}, served[p.Segment]) {
			view.unserved = append(view.unserved, Piece{p.Segment, gap})
		}
	}
	view.deleted = Subtract(view.deleted, filled)
	return view, strangers, nil
}

// find returns the visible segment that a candidate stands for, or nil.
func (t *Timeline) find(c candidate) *Segment {
	for _, sp := range t.overlapping(c.Interval) {
		if sp.version != c.Version {
			continue
		}
		if i := slices.IndexFunc(sp.segments, func(s *Segment) bool { return s.Partition() == c.Partition }); i >= 0 {
			return sp.segments[i]
		}
	}
	return nil
}
