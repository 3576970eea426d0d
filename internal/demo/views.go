package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	viewCount   = 10_000
	segmentList = `[{"dataSource": "views", "interval": "2025-01-01T00:00:00Z/2026-01-01T00:00:00Z", "version": "1", "size": %d,
		"loadSpec": {"type": "local", "path": "2025"}, "shardSpec": {"type": "none"}}]`
)

var viewColumns = []schema.Column{
	{Name: schema.TimeColumn, Kind: schema.Time},
	{Name: "customer_id", Kind: schema.Long},
	{Name: "page", Kind: schema.String},
	{Name: "seconds", Kind: schema.Double},
}

// writeViews writes a year of page views as one segment, and gives the path of a list that names it.
func writeViews(ctx context.Context, random *rand.Rand, dir string) (list string, _ error) {
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	rows := make([][]types.Value, viewCount)
	for i := range rows {
		rows[i] = []types.Value{
			types.Micros(start.Add(time.Duration(i) * 52 * time.Minute).UnixMicro()),
			customers[random.IntN(len(customers))][0],
			"/products/" + products[random.IntN(len(products))].sku,
			float64(random.IntN(900)) / 10,
		}
	}
	var columns []types.Type
	for _, c := range viewColumns {
		columns = append(columns, c.Kind.Type())
	}
	batch, err := types.BatchOf(columns, rows)
	if err != nil {
		return "", err
	}
	builder, err := build.New(viewColumns)
	if err != nil {
		return "", err
	}
	if err := builder.Append(batch, nil); err != nil {
		return "", err
	}
	written, err := builder.Write(ctx, filepath.Join(dir, "2025"), start.UnixMilli(), start.AddDate(1, 0, 0).UnixMilli())
	if err != nil {
		return "", err
	}
	list = filepath.Join(dir, "segments.json")
	return list, os.WriteFile(list, fmt.Appendf(nil, segmentList, written.Size), 0o600)
}
