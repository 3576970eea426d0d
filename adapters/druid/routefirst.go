package druid

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
)

// firstRows says that only the earliest or the latest rows are needed. No rows means all.
type firstRows struct {
	rows   int64
	latest bool
}

// spareRows are cheaper to sort than to rule out.
const spareRows = 2048

// narrowed gives the times that hold the needed rows. It counts rows ever further from one
// end, and then halves the last step. Real-time rows are not counted, which only widens the result.
func (q *segmentQuery) narrowed(ctx context.Context, view *timeline.View) []timeline.Interval {
	if q.first.rows == 0 {
		return q.work.Intervals
	}
	pieces := view.Pieces(q.work.Intervals)
	if len(pieces) == 0 {
		return q.work.Intervals
	}
	span := timeline.Interval{Start: pieces[0].Visible.Start, End: pieces[len(pieces)-1].Visible.End}
	between := func(near, far int64) []timeline.Interval {
		stretch := timeline.Interval{Start: span.Start + near, End: span.Start + far}
		if q.first.latest {
			stretch = timeline.Interval{Start: span.End - far, End: span.End - near}
		}
		return where.Intersect(q.work.Intervals, []timeline.Interval{stretch})
	}
	// Within near of the end there are only so many rows. Within far, unless that is 0, there are enough.
	var near, far, rows int64
	for length := span.End - span.Start; near < length; {
		next := near + (far-near)/2
		if far == 0 {
			next = near + min(max(near, 60_000), length-near)
		}
		more, err := q.count(ctx, view, between(near, next))
		if err != nil {
			break // reading meets the error again, unless the segment has been replaced
		}
		if rows+more < q.first.rows {
			near, rows = next, rows+more
		} else if far = next; rows+more-q.first.rows <= spareRows {
			near = far - 1
		}
		if far > 0 && far-near <= 1 {
			return timeline.Subtract(q.work.Intervals, beyond(span, far, q.first.latest))
		}
	}
	return q.work.Intervals
}

// beyond gives the times that are further than a distance from the end of span at which the order starts.
func beyond(span timeline.Interval, distance int64, latest bool) []timeline.Interval {
	if latest {
		return []timeline.Interval{{Start: timeline.Eternity.Start, End: span.End - distance}}
	}
	return []timeline.Interval{{Start: span.Start + distance, End: timeline.Eternity.End}}
}

func (q *segmentQuery) count(ctx context.Context, view *timeline.View, intervals []timeline.Interval) (rows int64, err error) {
	parts, t := q.parts(view, intervals)
	for _, part := range parts {
		if err := q.readPart(ctx, q.work.Counting(), part, t, func(batch arrow.RecordBatch) error {
			rows += batch.Column(0).(*array.Int64).Value(0)
			return nil
		}); err != nil {
			return 0, err
		}
	}
	return rows, nil
}
