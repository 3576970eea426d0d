package broker

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
)

// layout is how the segments of a datasource store their rows. Only expires changes.
type layout struct {
	view     *timeline.View
	span     timeline.Interval // of all rows
	names    []string          // of the columns, in the order first seen
	columns  map[string]storage
	rows     map[string]float64 // by the ID of each published segment that was analysed
	unsorted bool               // some segment is not in time order
	expires  *atomic.Int64
}

// storage is what all segments together make of one column.
type storage struct {
	kinds    uint16 // a bit for each schema.Kind
	liveText bool   // a real-time task has text in it, or only nulls
	mixable  bool   // some segment may have numbers among its text
	distinct float64
}

func (s storage) list() (kinds []schema.Kind) {
	for k := schema.Time; k <= schema.Complex; k++ {
		if s.kinds&(1<<k) != 0 {
			kinds = append(kinds, k)
		}
	}
	return kinds
}

// storedAs reports whether each segment that has values of the column has one of the kinds.
func (l *layout) storedAs(name string, kinds ...schema.Kind) bool {
	s := l.columns[name]
	for _, k := range kinds {
		s.kinds &^= 1 << k
	}
	return s.kinds == 0 && (!s.liveText || slices.Contains(kinds, schema.String))
}

// plain refuses a column whose values Druid would compare or add up in another type.
func (l *layout) plain(c schema.Column) error {
	if !l.storedAs(c.Name, c.Kind) {
		return fdw.Refuse("not every value of %q is stored as %s", c.Name, c.Kind.Type().OID.SQLName())
	}
	return nil
}

// Column is a column of a datasource.
type Column struct {
	Name string
	// Stored lists the kinds in which segments have it. It is empty if all values are NULL.
	Stored []schema.Kind
}

// Columns describes a datasource as it is served now. With anew it looks at every
// segment again, and so forgets those that are gone.
func (b *Broker) Columns(ctx context.Context, datasource string, anew bool) ([]Column, error) {
	if anew {
		b.layouts.Delete(datasource)
	}
	l, err := b.refresh(ctx, datasource, always)
	if err != nil {
		return nil, err
	}
	columns := make([]Column, len(l.names))
	for i, name := range l.names {
		columns[i] = Column{name, l.columns[name].list()}
	}
	return columns, nil
}

// Stored lists the kinds in which the served segments have a column.
func (b *Broker) Stored(ctx context.Context, datasource, column string) ([]schema.Kind, error) {
	l, err := b.current(ctx, datasource)
	if err != nil {
		return nil, err
	}
	return l.columns[column].list(), nil
}

// A layout that no query has confirmed for so many times the time of its last check is checked before it is used.
const (
	lifetimeFactor  = 1000
	longestLifetime = 10 * time.Minute
)

func (b *Broker) last(datasource string) *layout {
	stored, _ := b.layouts.Load(datasource)
	l, _ := stored.(*layout)
	return l
}

// current gives a layout to plan with.
func (b *Broker) current(ctx context.Context, datasource string) (*layout, error) {
	if l := b.last(datasource); l != nil && time.Now().UnixNano() < l.expires.Load() {
		return l, nil
	}
	return b.refresh(ctx, datasource, always)
}

// refresh gives a layout that holds for all that is served inside the intervals.
func (b *Broker) refresh(ctx context.Context, datasource string, intervals []timeline.Interval) (*layout, error) {
	start := time.Now()
	view, err := b.view(ctx, datasource, intervals)
	if err != nil {
		return nil, err
	}
	lifetime := min(time.Since(start)*lifetimeFactor, longestLifetime)
	l := b.last(datasource)
	if l == nil {
		l = &layout{names: []string{schema.TimeColumn}, columns: map[string]storage{schema.TimeColumn: {kinds: 1 << schema.Time}}, expires: new(atomic.Int64)}
	}
	if l.view != view || len(view.Realtime(intervals)) > 0 {
		if l, err = b.extend(ctx, datasource, *l, view, intervals); err != nil {
			return nil, err
		}
		b.layouts.Store(datasource, l)
	}
	l.expires.Store(time.Now().Add(lifetime).UnixNano())
	return l, nil
}

// extend adds the segments that are new in a view, and real-time ones, which change as rows come.
func (b *Broker) extend(ctx context.Context, datasource string, l layout, view *timeline.View, intervals []timeline.Interval) (*layout, error) {
	unknown, news := view.Realtime(intervals), map[string]bool{}
	if l.view != view {
		unknown = view.Realtime(always)
		spans, known := slices.Clone(unknown), l.rows
		l.view, l.rows = view, map[string]float64{}
		for _, piece := range view.Timeline.Pieces(always) {
			if rows, ok := known[piece.ID]; ok {
				l.rows[piece.ID] = rows
			} else {
				unknown, news[piece.ID] = append(unknown, piece.Visible), true
			}
			spans = append(spans, piece.Visible)
		}
		l.span, l.columns = timeline.Hull(spans), maps.Clone(l.columns)
		for name, s := range l.columns {
			s.liveText = false
			l.columns[name] = s
		}
	}
	if len(unknown) == 0 {
		return &l, nil
	}
	segments, unsorted, err := b.analyse(ctx, datasource, few(timeline.Condense(unknown)))
	if err != nil {
		return nil, err
	}
	l.names, l.columns, l.unsorted = slices.Clone(l.names), maps.Clone(l.columns), l.unsorted || unsorted
	for _, s := range segments {
		if news[s.ID] {
			l.rows[s.ID] = s.Rows
		}
		for _, c := range s.Columns {
			_, published := l.rows[s.ID]
			l.add(c, !published)
		}
	}
	return &l, nil
}

func (l *layout) add(c analysedColumn, live bool) {
	s, seen := l.columns[c.name]
	if !seen {
		l.names = append(l.names, c.name)
	}
	// Schema discovery calls a column of nulls a string. In memory it has no dictionary that would tell.
	switch kind := schema.KindOf(c.name, c.Signature, c.Multiple); {
	case kind == schema.None, kind == schema.String && c.Cardinality == 1 && c.Nulls && c.Max == nil:
	case kind == schema.String && c.Cardinality == 0 && live:
		s.liveText = true
	default:
		s.kinds |= 1 << kind
	}
	s.mixable = s.mixable || c.Signature == "STRING" && c.Cardinality == 0
	s.distinct = max(s.distinct, c.Cardinality)
	l.columns[c.name] = s
}

type analysedSegment struct {
	ID      string          `json:"id"`
	Rows    float64         `json:"numRows"`
	Columns analysedColumns `json:"columns"`
}

type analysedColumn struct {
	name        string
	Signature   string  `json:"typeSignature"`
	Multiple    bool    `json:"hasMultipleValues"`
	Nulls       bool    `json:"hasNulls"`
	Cardinality float64 `json:"cardinality"`
	Max         any     `json:"maxValue"`
}

// analysedColumns keeps the order of an object's members.
type analysedColumns []analysedColumn

func (columns *analysedColumns) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return eachMember(decoder, func(name string) error {
		*columns = append(*columns, analysedColumn{name: name})
		return json.UnmarshalDecode(decoder, &(*columns)[len(*columns)-1])
	})
}

func (b *Broker) analyse(ctx context.Context, datasource string, intervals []timeline.Interval) (segments []analysedSegment, unsorted bool, err error) {
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() error { return b.checkNulls(ctx) })
	calls.Go(func() error {
		// Druid tells of a segment's order only by refusing to cut it into buckets of time.
		err := b.client.Post(ctx, queryPath, object{
			"queryType": "timeseries", "dataSource": datasource, "intervals": intervals, "granularity": "year",
			"filter": never, "context": object{"skipEmptyBuckets": true},
		}, nil)
		if unsorted = err != nil && strings.Contains(err.Error(), "non-time-sorted"); unsorted {
			return nil
		}
		return err
	})
	calls.Go(func() error {
		r := b.send(ctx, object{
			"queryType": "segmentMetadata", "dataSource": datasource, "intervals": intervals,
			"merge": false, "analysisTypes": []string{"cardinality", "minmax"},
		})
		return r.each(func() error {
			segments = append(segments, analysedSegment{})
			return json.UnmarshalDecode(r.decoder, &segments[len(segments)-1])
		})
	})
	err = calls.Wait()
	return segments, unsorted, err
}

// rowsIn estimates the stored rows inside the intervals.
func (l *layout) rowsIn(intervals []timeline.Interval) (rows float64) {
	const perRealtimeChunk = 10_000
	for _, piece := range l.view.Timeline.Pieces(intervals) {
		rows += l.rows[piece.ID] * length(piece.Visible) / length(piece.Interval)
	}
	return rows + perRealtimeChunk*float64(len(l.view.Realtime(intervals)))
}

func length(i timeline.Interval) float64 { return float64(i.End - i.Start) }

// Druid reads a segment once for each interval that touches it.
const maxIntervals = 100

// few gives the intervals, or one that holds them all.
func few(intervals []timeline.Interval) []timeline.Interval {
	if len(intervals) > maxIntervals {
		return []timeline.Interval{timeline.Hull(intervals)}
	}
	return intervals
}
