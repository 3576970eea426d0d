package values_test

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/types"
)

// BenchmarkEncoders times the writing of one value of a result.
func BenchmarkEncoders(b *testing.B) {
	const rows = 4096
	env := types.DefaultEnv()
	env.Zone, _ = types.LoadZone("America/New_York")
	price := func() types.Value { return apd.New(rand.Int64N(1e7), -2) }
	instant := func() types.Value { return types.Micros(1.6e15 + rand.Int64N(1e11)*1000) }
	for _, c := range []struct {
		t      types.Type
		random func() types.Value
	}{
		{types.Int8.Type(), func() types.Value { return rand.Int64N(1e7) }},
		{types.Float8.Type(), func() types.Value { return float64(rand.Int64N(1e7)) / 100 }},
		{types.NumericOf(15, 2), price},
		{types.Numeric.Type(), price},
		{types.Text.Type(), func() types.Value { return "carefully final deposits" }},
		{types.Date.Type(), func() types.Value { return types.Days(8000 + rand.IntN(3000)) }},
		{types.Timestamp.Type(), instant},
		{types.TimestampTZ.Type(), instant},
	} {
		builder := types.NewBuilder(c.t)
		for range rows {
			if err := types.Append(builder, c.random()); err != nil {
				b.Fatal(err)
			}
		}
		column := builder.NewArray()
		for _, form := range []string{"text", "binary"} {
			b.Run(c.t.String()+"/"+form, func(b *testing.B) {
				b.ReportAllocs()
				encode, buffer := types.NewEncoder(env, c.t, form == "binary", column), make([]byte, 0, 64)
				for row := 0; b.Loop(); row++ {
					encode(buffer, row%rows)
				}
			})
		}
	}
}
