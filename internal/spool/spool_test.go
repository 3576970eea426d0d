package spool

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Batches of every size are added and cut off, so that rows are merged, spilled and overwritten.
func TestSpoolHoldsWhatAListWould(t *testing.T) {
	columns, pad := []types.Type{types.Int8.Type(), types.Text.Type()}, strings.Repeat("x", 500)
	for seed := range uint64(4) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		s := New(fdw.NewHost(dir, 0, 1<<30), columns)
		var want []int64
		for range 600 {
			if random.IntN(100) == 0 {
				want = want[:random.IntN(len(want)+1)]
				s.Truncate(int64(len(want)))
			}
			rows := make([][]types.Value, random.IntN(3))
			if random.IntN(80) == 0 {
				rows = make([][]types.Value, 5000)
			}
			for i := range rows {
				want = append(want, random.Int64())
				rows[i] = []types.Value{want[len(want)-1], pad}
			}
			batch, err := types.BatchOf(columns, rows)
			if err == nil {
				err = s.Append(batch)
			}
			if err != nil || s.Len() != int64(len(want)) || s.memory > memoryBudget {
				t.Fatalf("seed %d: %d rows of %d, %d bytes in memory: %v", seed, s.Len(), len(want), s.memory, err)
			}
			if len(want) > 0 {
				compare(t, s, want, random.IntN(len(want)))
			}
		}
		for row := 0; row < len(want); {
			row += compare(t, s, want, row)
		}
		if files, _ := os.ReadDir(dir); s.file == nil || len(files) > 0 {
			t.Errorf("seed %d: spilled: %v, files that a crash would leave: %d", seed, s.file != nil, len(files))
		}
		if s.Close(); s.host.Spill.Used() != 0 {
			t.Errorf("seed %d: %d bytes of spill space were not given back", seed, s.host.Spill.Used())
		}
	}
}

func compare(t *testing.T, s *Spool, want []int64, from int) (rows int) {
	t.Helper()
	batch, err := s.Slice(int64(from), int64(len(want)))
	if err != nil || batch.NumRows() == 0 {
		t.Fatalf("no rows from %d: %v", from, err)
	}
	for i := range int(batch.NumRows()) {
		if got := types.ValueAt(batch.Column(0), s.columns[0], i); got != want[from+i] {
			t.Fatalf("row %d is %v, not %d", from+i, got, want[from+i])
		}
	}
	return int(batch.NumRows())
}
