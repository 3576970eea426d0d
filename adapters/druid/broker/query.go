package broker

import (
	"context"
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Query is an fdw.Query.
type Query struct {
	broker     *Broker
	datasource string
	zone       *time.Location
	node       plan.Node
	within     []timeline.Interval

	*translation
}

func (q Query) over(l *layout) (_ *Query, err error) {
	if q.translation, err = translate(&q, l); err != nil {
		return nil, err
	}
	return &q, nil
}

// Within gives the same query over only the rows inside the intervals.
func (q *Query) Within(intervals []timeline.Interval) (*Query, error) {
	narrow := *q
	narrow.within = timeline.Condense(intervals)
	return narrow.over(q.layout)
}

// Intervals are the times that the query reads.
func (q *Query) Intervals() []timeline.Interval { return q.intervals }

// Native implements fdw.Query.
func (q *Query) Native() string {
	text, err := json.Marshal(q.native, json.Deterministic(true))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Rows implements fdw.Query.
func (q *Query) Rows(context.Context) float64 { return q.estimate() }

const (
	// After so many starts, a query does not start again only because segments keep coming.
	maxStarts = 3
	pollPause = 200 * time.Millisecond
)

// Open implements fdw.Query. An answer counts if the same segments were all served before
// and after it was asked for. Otherwise it is asked for again.
func (q *Query) Open(ctx context.Context) (fdw.Reader, error) {
	free := q.broker.free
	if _, err := relational.Acquire(ctx, q.broker.server, func(ctx context.Context) (any, error) { return nil, free.Acquire(ctx, 1) }); err != nil {
		return nil, err
	}
	reader := relational.NewReader(q.node)
	defer func() {
		if reader.Rows == nil {
			free.Release(1)
		}
	}()
	for starts := 1; len(q.intervals) > 0; starts++ {
		answer := q.broker.send(ctx, q.native)
		next, waited, err := q.recheck(ctx)
		if err == nil && !waited && (next == q || next.Native() == q.Native() && (starts >= maxStarts || q.saw(next.layout.view))) {
			if err = answer.begin(); err == nil {
				reader.Rows = counted{q.read(answer, reader.Builders), free}
				return reader, nil
			}
		}
		if answer.Release(false); err != nil {
			return nil, err
		}
		q = next
	}
	return q.overNothing(plan.Types(q.node.Output()))
}

// counted holds one of the server's places for queries.
type counted struct {
	relational.Rows
	free *semaphore.Weighted
}

func (c counted) Release(finished bool) {
	c.Rows.Release(finished)
	c.free.Release(1)
}

func (q *Query) saw(view *timeline.View) bool {
	before := q.layout.view
	return before == view || len(before.Unserved(q.intervals)) == 0 &&
		slices.EqualFunc(before.Timeline.Pieces(q.intervals), view.Timeline.Pieces(q.intervals), func(a, b timeline.Piece) bool { return a.ID == b.ID })
}

// recheck waits until all the query's segments are served, and gives the query for their layout.
func (q *Query) recheck(ctx context.Context) (next *Query, waited bool, err error) {
	for deadline := time.Now().Add(q.broker.patience); ; waited = true {
		l, err := q.broker.refresh(ctx, q.datasource, q.intervals)
		if err != nil {
			return nil, false, err
		}
		missing := l.view.Unserved(q.intervals)
		switch {
		case len(missing) == 0 && l == q.layout:
			return q, waited, nil
		case len(missing) == 0:
			next, err = q.over(l)
			if reason, refused := fdw.Refused(err); refused {
				err = types.Errorf(pgerrcode.SerializationFailure, "datasource %q changed after the statement was planned", q.datasource).
					WithDetail("Now %s.", reason).WithHint("Run the statement again.")
			}
			return next, waited, err
		case time.Now().After(deadline):
			return nil, false, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "segment %s is unavailable", missing[0].ID).
				WithDetail("It is published, but no Druid server has it, so the broker would leave its rows out. Parts of segments in that state: %d.", len(missing)).
				WithHint("Wait until Druid has loaded it, leave its time out of the query, or read the segment files.")
		}
		select {
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		case <-time.After(pollPause):
		}
	}
}
