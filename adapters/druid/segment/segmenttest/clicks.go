package segmenttest

import (
	"fmt"
	"math/rand/v2"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// Clicks makes page views in order of time, with the distributions of the benchmarks' data.
func Clicks(rows int) Table {
	r := random{rand.New(rand.NewPCG(1, 0))}
	skewed := func(n int) int { return r.IntN(n) * r.IntN(n) / n }
	t := Table{Columns: []schema.Column{
		{Name: schema.TimeColumn, Kind: schema.Time},
		{Name: "country", Kind: schema.String}, {Name: "device", Kind: schema.String}, {Name: "page", Kind: schema.String}, {Name: "visitor", Kind: schema.String},
		{Name: "status", Kind: schema.Long}, {Name: "bytes", Kind: schema.Long}, {Name: "latency", Kind: schema.Double},
	}}
	for i := range rows {
		t.Rows = append(t.Rows, []types.Value{
			types.Micros(Start+i*31536/10) * 1000,
			fmt.Sprint("C", skewed(60)), pick(r, "phone", "desktop", "tablet"), fmt.Sprint("/p/", skewed(10_000)), fmt.Sprint("u", r.IntN(1e6)),
			pick[int64](r, 200, 200, 200, 304, 404, 500), r.Int64N(500_000), float64(r.IntN(200_000)) / 100,
		})
	}
	return t
}
