package publish

import (
	"context"
	"slices"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
)

// findAggregators keeps the datasource's numeric metrics as metrics: Druid cannot compact a
// column that is a dimension in some segments and a metric in others. Only a segment's files have its aggregators.
func (w *Write) findAggregators(ctx context.Context) error {
	w.aggregators = map[string]map[string]any{}
	pieces := w.before.Pieces([]timeline.Interval{timeline.Eternity})
	for _, column := range w.columns {
		if column.Kind != schema.Long && column.Kind != schema.Double && column.Kind != schema.Float {
			continue
		}
		var smallest *timeline.Segment
		for _, piece := range pieces {
			if slices.Contains(piece.Metrics, column.Name) && (smallest == nil || piece.Size < smallest.Size) {
				smallest = piece.Segment
			}
		}
		if smallest != nil {
			if err := w.copyAggregator(ctx, smallest, column); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Write) copyAggregator(ctx context.Context, from *timeline.Segment, column schema.Column) error {
	opened, err := w.Store.Open(ctx, from)
	if err != nil {
		return err
	}
	defer opened.Release()
	return opened.Guard(func() error {
		// An aggregator of another type would change the values at the next compaction.
		if storage.KindOf(opened.Segment, column.Name) == column.Kind {
			w.aggregators[column.Name] = opened.Aggregator(column.Name)
		}
		return nil
	})
}
