package publish

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type batches []arrow.RecordBatch

func (b *batches) Next() (arrow.RecordBatch, error) {
	if len(*b) == 0 {
		return nil, io.EOF
	}
	batch := (*b)[0]
	*b = (*b)[1:]
	return batch, nil
}

func (*batches) Close() {}

func batchesOf(table segmenttest.Table, size int) (all batches, given []int) {
	for i := range table.Columns {
		given = append(given, i)
	}
	return must(table.Batches(size)), given
}

func newWrite(t testing.TB, memory int64, granularity string) (w *Write, deep string) {
	host, deep := fdw.NewHost(t.TempDir(), memory, 1<<32), t.TempDir()
	store := storage.New(fdw.Server{Host: host, Options: plan.Options{storage.RootOption: "file://" + deep}}, "")
	return Begin(Target{Datasource: "d", Granularity: granularity, Store: store, Host: host}, must(timeline.New(nil))), deep
}

func TestEachRowLandsOnceInItsChunk(t *testing.T) {
	columns := []schema.Column{{Name: schema.TimeColumn, Kind: schema.Time}, {Name: "n", Kind: schema.Long}, {Name: "s", Kind: schema.String}, {Name: "a", Kind: schema.LongArray}}
	const count, day = 40_000, 86_400_000
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		days, pad := 1+random.Int64N(20), strings.Repeat("x", 300)
		timeOf := func(n int64) int64 { return n*days*day/count - day }
		rows := make([][]types.Value, count)
		for n := range int64(count) {
			rows[n] = []types.Value{types.Micros(timeOf(n) * 1000), n, pad, []types.Value{n % 7, nil}}
		}
		disorder := rows[count-count*int(seed%3)/2:] // none, half or all
		random.Shuffle(len(disorder), func(i, j int) { disorder[i], disorder[j] = disorder[j], disorder[i] })
		all, given := batchesOf(segmenttest.Table{Columns: columns, Rows: rows}, 100+random.IntN(2000))
		w, deep := newWrite(t, 24<<20, "")
		if inserted, err := w.Insert(t.Context(), columns, given, &all); inserted != count || err != nil {
			t.Fatalf("seed %d: %d rows, %v", seed, inserted, err)
		}

		var got []int64
		for _, b := range w.built {
			stored := must(segment.Open(b.spec.Path, "built"))
			err := stored.Guard(func() error {
				times, numbers := stored.Time().Cursor(), stored.Column("n").(*segment.Longs).Cursor()
				for row := range stored.Rows() {
					at, n := times.At(row), numbers.At(row)
					if got = append(got, n); at != timeOf(n) || at < b.chunk.Start || at >= b.chunk.End || b.chunk.End-b.chunk.Start != day {
						t.Fatalf("seed %d: row %d has the time %d, in %v", seed, n, at, b.chunk)
					}
				}
				return nil
			})
			if stored.Close(); err != nil {
				t.Fatal(err)
			}
		}
		slices.Sort(got)
		if most := 2*int(days) + 8; len(got) != count || len(slices.Compact(got)) != count || len(w.built) > most {
			t.Errorf("seed %d: %d rows of %d in %d segments, want at most %d", seed, len(got), count, len(w.built), most)
		}
		w.Abort()
		if left := must(os.ReadDir(filepath.Join(deep, "d"))); len(left) > 0 || w.Host.Memory.Used() > 0 || w.Host.Spill.Used() > 0 {
			t.Errorf("seed %d: left %v, %d bytes of memory and %d on disk", seed, left, w.Host.Memory.Used(), w.Host.Spill.Used())
		}
	}
}

func TestNewChunksFitBetweenTheOldOnes(t *testing.T) {
	before := must(timeline.New(must(timeline.Parse([]byte(`[
		{"dataSource": "d", "interval": "2026-02-10/2026-02-11", "loadSpec": {"type": "local"}},
		{"dataSource": "d", "interval": "2026-05-01/2026-06-01", "loadSpec": {"type": "local"}}]`)))))
	for _, c := range [][3]string{
		{"", "2026-02-10", "2026-02-10/2026-02-11"},
		{"", "2026-02-20", "2026-02-20/2026-02-21"},
		{"", "1969-12-31", "1969-12-01/1970-01-01"},
		{"hour", "2026-05-20", "2026-05-01/2026-06-01"},
		{"year", "2026-06-20", "2026-06-01/2026-07-01"},
		{"year", "2026-12-31", "2026-10-01/2027-01-01"},
		{"year", "0001-03-01", "0001-01-01/0002-01-01"},
	} {
		got, err := newChunker("d", before, c[0]).chunkOf(must(time.Parse(time.DateOnly, c[1])).UnixMilli())
		if text := strings.ReplaceAll(got.String(), "T00:00:00.000Z", ""); text != c[2] || err != nil {
			t.Errorf("%s with granularity %q is in %s, want %s: %v", c[1], c[0], text, c[2], err)
		}
	}
}

// The halves of the rows come in turns, as from two files that are read at once.
func BenchmarkLoad(b *testing.B) {
	clicks := segmenttest.Clicks(1_700_000)
	inOrder, given := batchesOf(clicks, 2048)
	clicks.Rows = nil
	var inTurns batches
	for i := range len(inOrder) / 2 {
		inTurns = append(inTurns, inOrder[i], inOrder[len(inOrder)/2+i])
	}
	for b.Loop() {
		w, _ := newWrite(b, 2<<30, "month")
		must(w.Insert(b.Context(), clicks.Columns, given, new(slices.Clone(inTurns))))
		w.Abort()
	}
}
