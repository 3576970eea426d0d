package copyfmt

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pgweave/pgweave/fdw/types"
)

// A leading space sends a value through the general parser, which is compared with PostgreSQL elsewhere.
func TestDirectValuesAreThoseOfTheParser(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	numbers := strings.Fields("0 -0 +7 32767 32768 2147483648 9223372036854775807 1.5 .5 5. 1e400 1e-400 0x10 1_000 inf")
	moments := []string{"2024-02-29", "0001-01-01", "2024-03-10 02:30:00", "2024-03-10T23:59:59.999999Z", "9999-12-31 23:59:59.5-15:59"}
	for oid, samples := range map[types.OID][]string{
		types.Int2: numbers, types.Int4: numbers, types.Int8: numbers, types.Float8: numbers,
		types.Date: moments, types.Timestamp: moments, types.TimestampTZ: moments,
	} {
		for _, zone := range []*time.Location{time.UTC, time.FixedZone("", 3600)} {
			env, column := types.DefaultEnv(), types.NewBuilder(oid.Type())
			env.Zone = zone
			add, taken := newDirect(env, oid.Type(), column), 0
			for range 5000 {
				text := []byte(samples[r.IntN(len(samples))])
				for range r.IntN(3) {
					text[r.IntN(len(text))] = "0123456789-+.: "[r.IntN(15)]
				}
				if column.Reserve(1); !add(text) {
					continue
				}
				taken++
				got := types.FormatText(env, oid.Type(), types.ValueAt(column.NewArray(), oid.Type(), 0))
				if want, err := types.ParseText(env, oid.Type(), " "+string(text)); err != nil || got != types.FormatText(env, oid.Type(), want) {
					t.Fatalf("%s %q: got %s, want %v, %v", oid.Name(), text, got, want, err)
				}
			}
			if taken == 0 {
				t.Errorf("no %s was read directly", oid.Name())
			}
		}
	}
}
