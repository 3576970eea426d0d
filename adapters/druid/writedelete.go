package druid

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const replaceHint = "Replace a time range instead: BEGIN; DELETE ... WHERE __time >= ... AND __time < ...; INSERT ...; COMMIT."

// Modify implements fdw.Modifier.
func (t *tx) Modify(_ context.Context, _ *types.Env, m fdw.Modification) (none fdw.Command, _ error) {
	if len(m.Set) > 0 {
		return none, types.Unsupported("UPDATE of a Druid datasource").WithHint(replaceHint)
	}
	cond, err := where.ColumnsOf(m.Scan).Translate(&plan.And{Args: slices.Concat(m.Scan.Filters, m.Where)}, true)
	intervals, exact := where.Intervals(cond)
	if err != nil || !exact || m.From != nil {
		return none, types.Unsupported("DELETE from Druid by anything but ranges of %s", schema.TimeColumn).WithHint(replaceHint)
	}
	texts := make([]string, len(intervals))
	for i, interval := range intervals {
		texts[i] = interval.String()
	}
	return fdw.Command{
		Native: "replace [" + strings.Join(texts, ", ") + "] of " + schema.Datasource(m.Scan.Table),
		Run: func(ctx context.Context) (int64, error) {
			view, deleted, err := t.delete(ctx, m.Scan.Table, intervals)
			if err != nil {
				return 0, err
			}
			return t.count(ctx, view, deleted)
		},
	}, nil
}

// Truncate implements fdw.Truncater.
func (t *tx) Truncate(ctx context.Context, table *plan.Table) error {
	_, _, err := t.delete(ctx, table, []timeline.Interval{timeline.Eternity})
	return err
}

// delete gives the part of the intervals that the transaction had not deleted yet.
func (t *tx) delete(ctx context.Context, table *plan.Table, intervals []timeline.Interval) (*timeline.View, []timeline.Interval, error) {
	if err := t.use(ctx, table); err != nil {
		return nil, nil, err
	}
	if t.write.Inserted() {
		return nil, nil, types.Unsupported("a deletion from Druid after an INSERT in the same transaction").WithHint("Delete first.")
	}
	view, err := t.settled(ctx, intervals)
	if err != nil {
		return nil, nil, err
	}
	return view, t.write.Delete(intervals), nil
}

// settled refuses time that has rows in real-time tasks, which no commit could remove.
func (t *tx) settled(ctx context.Context, intervals []timeline.Interval) (*timeline.View, error) {
	view, err := t.source.tracker.Fresh(ctx, t.target.Datasource, intervals)
	if err != nil {
		return nil, err
	}
	if live := view.Realtime(intervals); len(live) > 0 {
		return nil, types.Errorf(pgerrcode.ObjectInUse, "datasource %q has rows in real-time tasks in %s", t.target.Datasource, live[0]).
			WithHint("Wait until they are handed off, or suspend the supervisor.")
	}
	return view, nil
}

// count asks the broker, so that only the segments which it lacks are downloaded.
func (t *tx) count(ctx context.Context, view *timeline.View, intervals []timeline.Interval) (rows int64, err error) {
	var served, unserved []timeline.Interval
	for _, piece := range view.Pieces(intervals) {
		served = append(served, piece.Visible)
	}
	for _, piece := range view.Unserved(intervals) {
		unserved = append(unserved, piece.Visible)
	}
	if served = timeline.Subtract(served, unserved); len(served) > 0 {
		var reply []struct{ Result struct{ Rows int64 } }
		if err := t.source.cluster.Broker.Post(ctx, "/druid/v2", map[string]any{
			"queryType": "timeseries", "dataSource": t.target.Datasource, "intervals": served, "granularity": "all",
			"aggregations": []any{map[string]string{"type": "count", "name": "rows"}},
		}, &reply); err != nil {
			return 0, err
		}
		for _, bucket := range reply {
			rows += bucket.Result.Rows
		}
	}
	for _, piece := range view.Pieces(unserved) {
		stored, err := t.source.store.Rows(ctx, piece)
		if err != nil {
			return 0, err
		}
		rows += stored
	}
	return rows, nil
}
