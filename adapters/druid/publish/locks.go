package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/types"
)

const allocationsAtOnce = 8

// allocate has Druid lock each segment's chunk for appending, and name the segment.
func (w *Write) allocate(ctx context.Context, t *task) ([]payload, error) {
	segments := make([]payload, len(w.built))
	calls, callsCtx := errgroup.WithContext(ctx)
	calls.SetLimit(allocationsAtOnce)
	for i, b := range w.built {
		calls.Go(func() error {
			// With the chunk's own granularity for the row, Druid cannot fall back on a shorter chunk.
			granularity := granularityOf(b.chunk)
			var name *struct {
				Interval  timeline.Interval
				Version   string
				ShardSpec json.RawMessage
			}
			if err := t.act(callsCtx, object{
				"type": "segmentAllocate", "dataSource": w.Datasource, "timestamp": timeline.FormatTime(max(b.chunk.Start, storable.Start)),
				"queryGranularity": cmp.Or(granularity, "none"), "preferredSegmentGranularity": cmp.Or(granularity, defaultGranularity),
				"sequenceName": t.ID + "_" + strconv.Itoa(i), "skipSegmentLineageCheck": true, "taskLockType": "APPEND",
			}, &name); err != nil {
				return err
			}
			if name == nil || !name.Interval.Contains(b.chunk) {
				return w.whyNotAllocated(callsCtx, b.chunk)
			}
			segments[i] = w.payloadOf(b)
			segments[i].Interval, segments[i].Version, segments[i].Shard = name.Interval, name.Version, name.ShardSpec
			return nil
		})
	}
	return segments, calls.Wait()
}

// whyNotAllocated tells a lock that may go from chunks that stay. Druid gives no reason.
func (w *Write) whyNotAllocated(ctx context.Context, chunk timeline.Interval) error {
	used, err := w.used(ctx, []timeline.Interval{chunk})
	if err != nil {
		return err
	}
	now, err := timeline.New(used)
	if err != nil {
		return err
	}
	for _, other := range now.Chunks() {
		switch {
		case other.Visible != other.Whole:
			return w.chunker.mixed(other.Whole)
		case !other.Whole.Contains(chunk):
			return w.overtaken(chunk)
		}
	}
	return errBusy
}

func (w *Write) overtaken(interval timeline.Interval) error {
	return types.Errorf(pgerrcode.SerializationFailure, "datasource %q was changed in %s during this write", w.Datasource, interval).
		WithHint("Nothing was written. Try again.")
}

// emptied lists the times that had rows and get none, chunk by chunk. Each needs a tombstone.
func (w *Write) emptied() []timeline.Interval {
	var emptied []timeline.Interval
	var last timeline.Interval
	for _, piece := range w.before.Pieces(timeline.Subtract(w.chunker.replaced, w.chunks)) {
		if piece.Visible != last {
			emptied = append(emptied, piece.Visible)
		}
		last = piece.Visible
	}
	return emptied
}

// lockReplaced locks the changed time, and makes its new version: in each chunk a complete set
// of partitions, or a tombstone.
func (w *Write) lockReplaced(ctx context.Context, t *task) ([]payload, error) {
	var segments []payload
	partitions, numbered := map[timeline.Interval]int{}, map[timeline.Interval]int{}
	for _, b := range w.built {
		partitions[b.chunk]++
	}
	for _, b := range w.built {
		segment := w.payloadOf(b)
		segment.Shard = object{"type": "numbered", "partitionNum": numbered[b.chunk], "partitions": partitions[b.chunk]}
		numbered[b.chunk]++
		segments = append(segments, segment)
	}
	emptied := w.emptied()
	for _, chunk := range emptied {
		tombstone := w.payloadOf(built{chunk: chunk, spec: timeline.LoadSpec{Type: "tombstone"}})
		tombstone.Shard, tombstone.Size = object{"type": "tombstone"}, 1
		segments = append(segments, tombstone)
	}

	// A lock must span no time without a new segment: Druid would give a concurrent append
	// there the lock's version, which would hide the chunk's other rows.
	changed := timeline.Condense(slices.Concat(w.chunks, emptied))
	var least string
	for _, locked := range changed {
		var lock *struct {
			Version string
			Revoked bool
		}
		if err := t.act(ctx, object{"type": "lockTryAcquire", "lockType": "REPLACE", "interval": locked}, &lock); err != nil {
			return nil, err
		}
		if lock == nil || lock.Revoked {
			return nil, errBusy
		}
		least = min(cmp.Or(least, lock.Version), lock.Version)
		for i := range segments {
			if locked.Contains(segments[i].Interval) {
				segments[i].Version = lock.Version
			}
		}
	}
	return segments, w.checkReplaceable(ctx, changed, least)
}

// checkReplaceable fails unless a version would hide all the segments of the intervals,
// and the transaction has seen them.
func (w *Write) checkReplaceable(ctx context.Context, intervals []timeline.Interval, version string) error {
	used, err := w.used(ctx, []timeline.Interval{timeline.Hull(intervals)})
	if err != nil {
		return err
	}
	now, err := timeline.New(used)
	if err != nil {
		return err
	}
	if !(&timeline.View{Timeline: now}).Same(&timeline.View{Timeline: w.before}, intervals) {
		return w.overtaken(timeline.Hull(intervals))
	}
	for _, s := range used {
		if s.Version >= version && slices.ContainsFunc(intervals, s.Interval.Overlaps) {
			return types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "Druid segment %s cannot be replaced", s.ID).
				WithDetail("Its version is not below the one that Druid gives now, %s.", version)
		}
	}
	return nil
}

// fillsNewChunks reports whether no chunk with new rows has met a segment.
func (w *Write) fillsNewChunks() bool {
	filled := timeline.Condense(w.chunks)
	return !slices.ContainsFunc(w.before.Used(), func(s *timeline.Segment) bool { return slices.ContainsFunc(filled, s.Interval.Overlaps) })
}
