package druid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/broker"
	"github.com/pgweave/pgweave/adapters/druid/scan"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/parallel"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// segmentQuery is an fdw.Query that reads segment files, and asks the broker for the rows that are in none yet.
type segmentQuery struct {
	*source
	env        *types.Env
	node       plan.Node
	work       *scan.Plan
	datasource string
	planned    *timeline.View
	reason     string
	first      firstRows
	// fallback, if set, answers in its place if the files cannot be opened.
	fallback *broker.Query

	tally atomic.Pointer[tally] // of the last run
}

// part is what a query reads of one segment.
type part struct {
	segment   *timeline.Segment
	intervals []timeline.Interval
}

func partsOf(pieces []timeline.Piece) (parts []part) {
	at := map[*timeline.Segment]int{}
	for _, piece := range pieces {
		if _, seen := at[piece.Segment]; !seen {
			at[piece.Segment], parts = len(parts), append(parts, part{segment: piece.Segment})
		}
		parts[at[piece.Segment]].intervals = append(parts[at[piece.Segment]].intervals, piece.Visible)
	}
	return parts
}

// tally counts segments, for EXPLAIN.
type tally struct {
	all, inTime, inShards, realtime int
	read, ruledOut, downloaded      atomic.Int64
	fellBack                        atomic.Pointer[failure]
}

func (q *segmentQuery) parts(view *timeline.View, intervals []timeline.Interval) ([]part, *tally) {
	pieces := view.Pieces(intervals)
	parts := partsOf(pieces)
	t := &tally{all: view.Count(), inTime: len(parts), realtime: len(view.Realtime(intervals))}
	if pruned := timeline.Prune(pieces, q.work.Domain()); len(pruned) < len(pieces) {
		parts = partsOf(pruned)
	}
	t.inShards = len(parts)
	return parts, t
}

// Native implements fdw.Query.
func (q *segmentQuery) Native() string { return q.work.String() }

// Notes implements fdw.Annotated.
func (q *segmentQuery) Notes() []string {
	notes, t := []string{"Route: segment files: " + q.reason}, q.tally.Load()
	if t == nil {
		_, t = q.parts(q.planned, q.work.Intervals)
		notes = append(notes, fmt.Sprintf("Segments: %d of %d to read; pruned %d by time, %d by shard spec", t.inShards, t.all, t.all-t.inTime, t.inTime-t.inShards))
	} else if failed := t.fellBack.Load(); failed != nil {
		return []string{"Route: the broker: " + failed.cause.Error()}
	} else {
		notes = append(notes, fmt.Sprintf("Segments: %d of %d read; pruned %d by time, %d by shard spec, %d by dictionary or bitmap; %d downloaded",
			t.read.Load(), t.all, t.all-t.inTime, t.inTime-t.inShards, t.ruledOut.Load(), t.downloaded.Load()))
	}
	if t.realtime > 0 {
		notes = append(notes, fmt.Sprintf("Real time: %d intervals come from the broker", t.realtime))
	}
	return notes
}

// Rows implements fdw.Query. Without a broker to ask, it goes by the size of the files.
func (q *segmentQuery) Rows(ctx context.Context) float64 {
	const bytesPerValue, rowsPerGroup = 7, 100
	parts, _ := q.parts(q.planned, q.work.Intervals)
	rows := q.rowsOf(ctx, q.env, q.work.Scan)
	if rows == 0 {
		for _, part := range parts {
			rows += float64(part.segment.Size) / bytesPerValue / float64(len(q.work.Scan.Table.Columns))
		}
	}
	if aggregate, ok := q.node.(*plan.Aggregate); ok {
		if groups := q.groupsOf(ctx, q.env, aggregate); groups > 0 {
			return min(rows, groups*float64(max(len(parts), 1)))
		}
		rows /= rowsPerGroup
	}
	return max(rows, 1)
}

// Open implements fdw.Query. Work starts on the last timeline while Druid is asked whether that
// still holds. No row is given before the answer, and the work starts again if it has changed.
func (q *segmentQuery) Open(ctx context.Context) (fdw.Reader, error) {
	last, err := q.lastView(ctx, q.datasource)
	if err != nil {
		return nil, err
	}
	// The earliest or latest rows do not depend on the segments beyond them, so Druid is not asked about those.
	needed := q.narrowed(ctx, last)
	reader := q.start(ctx, last, needed)
	view, err := q.tracker.Fresh(ctx, q.datasource, needed)
	if err != nil || !view.Same(last, needed) {
		if reader.Close(); err == nil && q.first.rows > 0 {
			view, err = q.tracker.Fresh(ctx, q.datasource, q.work.Intervals)
		}
		if err != nil {
			return nil, err
		}
		reader = q.start(ctx, view, q.narrowed(ctx, view))
	}
	if q.fallback == nil {
		return reader, nil
	}
	return &fallingBack{Reader: reader, ctx: ctx, query: q}, nil
}

// downloadsAtOnce hides an object store's delays, however few cores there are.
const downloadsAtOnce = 8

func (q *segmentQuery) start(ctx context.Context, view *timeline.View, intervals []timeline.Interval) fdw.Reader {
	return parallel.Read(ctx, func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		parts, t := q.parts(view, intervals)
		q.tally.Store(t)
		var tasks []func(context.Context) error
		if realtime := view.Realtime(intervals); len(realtime) > 0 {
			tasks = append(tasks, func(ctx context.Context) error { return q.readRealtime(ctx, realtime, emit) })
		}
		workers := fdw.Cores
		if slices.ContainsFunc(parts, func(p part) bool { return q.store.Missing(p.segment) > 0 }) {
			workers = max(workers, downloadsAtOnce)
		}
		for _, part := range parts {
			tasks = append(tasks, func(ctx context.Context) error { return q.readPart(ctx, q.work, part, t, emit) })
		}
		return parallel.Run(ctx, workers, tasks)
	})
}

func (q *segmentQuery) readPart(ctx context.Context, work *scan.Plan, p part, t *tally, emit func(arrow.RecordBatch) error) error {
	opened, err := q.store.Open(ctx, p.segment)
	if err != nil {
		return unopened{err}
	}
	defer opened.Release()
	if opened.Downloaded > 0 {
		t.downloaded.Add(1)
	}
	read, err := work.Read(ctx, opened.Segment, p.intervals, emit)
	if read {
		t.read.Add(1)
	} else {
		t.ruledOut.Add(1)
	}
	return err
}

// readRealtime takes whole time chunks from the broker, so a hand-off can neither drop nor repeat a row.
func (q *segmentQuery) readRealtime(ctx context.Context, intervals []timeline.Interval, emit func(arrow.RecordBatch) error) error {
	query, err := q.broker.Compile(ctx, q.env, q.node)
	if err == nil {
		query, err = query.Within(intervals)
	}
	if reason, refused := fdw.Refused(err); refused {
		return types.Errorf(pgerrcode.SerializationFailure, "datasource %q got real-time rows after the statement was planned", q.datasource).
			WithDetail("Only the broker has them, and %s.", reason).WithHint("Run the statement again.")
	} else if err != nil {
		return err
	}
	reader, err := query.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = emit(batch)
		}
		if err != nil {
			return err
		}
	}
}

// First implements fdw.Ranker.
func (q *segmentQuery) First(key plan.SortKey, rows int64) {
	if column, ok := q.work.ColumnOf(key.Expr); ok && column.Kind == schema.Time {
		q.first = firstRows{rows, key.Desc}
	}
}

// unopened is a failure to get at a segment's files.
type unopened struct{ error }

func (u unopened) Unwrap() error { return u.error }

// failure is why the files of a server were last out of reach.
type failure struct {
	cause error
	at    time.Time
}

// avoidUnreadable is how long auto keeps to the broker after such a failure.
const avoidUnreadable = time.Minute

// fallingBack lets auto work on a machine that cannot reach deep storage. Damage is still an error.
type fallingBack struct {
	fdw.Reader
	ctx   context.Context
	query *segmentQuery
	begun bool
}

func (f *fallingBack) Next() (arrow.RecordBatch, error) {
	batch, err := f.Reader.Next()
	_, unreachable := errors.AsType[unopened](err)
	known, _ := errors.AsType[*types.Error](err)
	if begun := f.begun; begun || !unreachable || f.ctx.Err() != nil || known != nil && known.Code == pgerrcode.DataCorrupted {
		f.begun = true
		return batch, err
	}
	failed := &failure{err, time.Now()}
	f.query.unreadable.Store(failed)
	t := new(tally)
	t.fellBack.Store(failed)
	f.query.tally.Store(t)
	f.Close()
	reader, err := f.query.fallback.Open(f.ctx)
	if f.begun = true; err != nil {
		return nil, err
	}
	f.Reader = reader
	return reader.Next()
}
