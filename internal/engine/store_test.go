package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var bigints = []types.Type{types.Int8.Type()}

func numbers(values ...int64) arrow.RecordBatch {
	rows := make([][]types.Value, len(values))
	for i, v := range values {
		rows[i] = []types.Value{v}
	}
	return must(types.BatchOf(bigints, rows))
}

func randomNumbers(count int) arrow.RecordBatch {
	values, random := make([]int64, count), rand.New(rand.NewPCG(1, 1))
	for i := range values {
		values[i] = random.Int64()
	}
	return numbers(values...)
}

func insert(ctx context.Context, c fdw.Copy, note string, rows arrow.RecordBatch) error {
	return c.Write(ctx, func(w fdw.CopyWriter) ([]byte, error) { return []byte(note), w.Insert(0, rows) })
}

func count(ctx context.Context, source fdw.Source) (rows int64, _ error) {
	scan := &plan.Scan{Fields: []plan.ScanField{{Column: &plan.Column{T: bigints[0]}}}}
	reader, err := must(source.Compile(ctx, types.DefaultEnv(), scan)).Open(ctx)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return 0, err
		}
		rows += batch.NumRows()
	}
}

func newStore(t *testing.T, limit int64) (_ fdw.Store, dir string) {
	dir = filepath.Join(t.TempDir(), `it's "odd", [näme]`)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	e := must(engine.New(engine.Config{SpillDir: t.TempDir(), Copies: engine.StoreConfig{Dir: dir, Limit: limit}}))
	t.Cleanup(e.Close)
	return e.Store(), dir
}

func TestCopyChangesWithItsNote(t *testing.T) {
	ctx := t.Context()
	store, _ := newStore(t, 2<<20)
	c := must(store.Create(ctx, "a", bigints))
	if err := insert(ctx, c, "first", numbers(1, 2, 2, 3)); err != nil {
		t.Fatal(err)
	}
	if err := c.Write(ctx, func(w fdw.CopyWriter) ([]byte, error) { return []byte("second"), w.Delete(0, numbers(2, 2, 9)) }); err != nil || c.Rows(0) != 2 {
		t.Fatal(err, c.Rows(0))
	}
	if full, _ := errors.AsType[*types.Error](insert(ctx, c, "third", randomNumbers(300_000))); full == nil || full.Code != "53100" {
		t.Fatalf("beyond the limit: %v", full)
	}
	c.Close()
	c = must(store.Open(ctx, "a"))
	source := c.Source(ctx, 0, nil, "")
	store.Remove("a")
	if rows := must(count(ctx, source)); rows != 2 || c.Rows(0) != 2 || string(c.Note()) != "second" {
		t.Errorf("%d rows read, %d counted, note %q", rows, c.Rows(0), c.Note())
	}
	if _, err := store.Open(ctx, "a"); !errors.Is(err, fs.ErrNotExist) || len(store.Names()) > 0 {
		t.Errorf("after Remove: %v, %v", err, store.Names())
	}
}

func TestDamagedCopy(t *testing.T) {
	ctx := t.Context()
	store, dir := newStore(t, 1<<30)
	c := must(store.Create(ctx, "a", bigints))
	if err := insert(ctx, c, "", randomNumbers(500_000)); err != nil {
		t.Fatal(err)
	}
	c.Close()
	file := must(os.OpenFile(filepath.Join(dir, must(os.ReadDir(dir))[0].Name()), os.O_WRONLY, 0))
	defer file.Close()
	must(file.WriteAt(bytes.Repeat([]byte{7}, 100), 1<<20))
	if _, err := store.Open(ctx, "a"); !errors.Is(err, fdw.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
