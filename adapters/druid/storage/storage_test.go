package storage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/klauspost/compress/zip"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const rowCount = 5000

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, host *fdw.Host, options plan.Options) *storage.Store {
	if host == nil {
		host = fdw.NewHost(t.TempDir(), 1<<30, 1<<30)
	}
	store := storage.New(fdw.Server{Name: "web", Options: options, Host: host}, "")
	t.Cleanup(store.Close)
	return store
}

// writeSegment stores __time and one more column, which holds value.
func writeSegment(ctx context.Context, folder string, column schema.Column, value types.Value) (int64, error) {
	builder := must(build.New([]schema.Column{{Name: schema.TimeColumn, Kind: schema.Time}, column}))
	rows := make([][]types.Value, rowCount)
	for i := range rows {
		rows[i] = []types.Value{types.Micros(i * i * 1000), value}
	}
	if err := builder.Append(must(types.BatchOf([]types.Type{schema.Time.Type(), column.Kind.Type()}, rows)), nil); err != nil {
		return 0, err
	}
	written, err := builder.Write(ctx, folder, 0, rowCount*rowCount)
	return written.Size, err
}

var number = schema.Column{Name: "n", Kind: schema.Long}

func put(t *testing.T, store *storage.Store, name string, column schema.Column, value types.Value) *timeline.Segment {
	described := &timeline.Segment{ID: name, LoadSpec: must(store.Target(name))}
	check(t, store.Put(t.Context(), described.LoadSpec, 1<<16, func(folder string) (err error) {
		described.Size, err = writeSegment(t.Context(), folder, column, value)
		return err
	}))
	return described
}

func zipped(t *testing.T, name string) *timeline.Segment {
	folder, path := t.TempDir(), filepath.Join(t.TempDir(), "index.zip")
	size, file := must(writeSegment(t.Context(), folder, number, int64(7))), must(os.Create(path))
	archive := zip.NewWriter(file)
	check(t, archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close())
	return &timeline.Segment{ID: name, Size: size, LoadSpec: timeline.LoadSpec{Type: "local", Path: path}}
}

// read opens a segment, checks its last row, and gives the bytes that were downloaded.
func read(ctx context.Context, store *storage.Store, described *timeline.Segment) (int64, error) {
	opened, err := store.Open(ctx, described)
	if err != nil {
		return 0, err
	}
	defer opened.Release()
	return opened.Downloaded, opened.Guard(func() error {
		if last := opened.SearchTime((rowCount - 1) * (rowCount - 1)); last != rowCount-1 {
			return fmt.Errorf("the last time is in row %d", last)
		}
		return nil
	})
}

func wantFailure(t *testing.T, store *storage.Store, described *timeline.Segment, code string) {
	t.Helper()
	_, err := read(t.Context(), store, described)
	if failure, ok := errors.AsType[*types.Error](err); !ok || failure.Code != code || !strings.Contains(failure.Message, described.ID) {
		t.Errorf("%s: got %#v, want %s with the segment's name", described.ID, err, code)
	}
}

func inS3(bucket testserver.S3Bucket) plan.Options {
	return plan.Options{storage.RootOption: "s3://" + bucket.Name + "/druid?endpoint=" + bucket.Endpoint, "access_key_id": bucket.Key, "secret_access_key": bucket.Secret}
}

func TestASegmentInS3IsDownloadedOnceForEachLogin(t *testing.T) {
	host, options := fdw.NewHost(t.TempDir(), 1<<30, 1<<30), inS3(testserver.S3(t))
	store := newStore(t, host, options)
	described, guess := put(t, store, "remote", number, int64(7)), store.Speed()
	if missing := store.Missing(described); missing != described.Size {
		t.Errorf("%d bytes are missing at first, want %d", missing, described.Size)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := read(cancelled, store, described); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled read gave %v", err)
	}
	var downloaded atomic.Int64
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			bytes, err := read(t.Context(), store, described)
			if downloaded.Add(bytes); err != nil {
				t.Error(err)
			}
		})
	}
	readers.Wait()
	if downloaded.Load() != described.Size || store.Missing(described) != 0 || store.Speed() == guess {
		t.Errorf("downloaded %d bytes of %d at %.0f a second, and %d are missing", downloaded.Load(), described.Size, store.Speed(), store.Missing(described))
	}
	if _, err := read(t.Context(), newStore(t, host, plan.Options{storage.RootOption: options[storage.RootOption], "access_key_id": "other", "secret_access_key": "wrong"}), described); err == nil {
		t.Error("a wrong key read the segment from the cache")
	}
	check(t, store.Remove(t.Context(), described.LoadSpec), store.Remove(t.Context(), described.LoadSpec))
	wantFailure(t, newStore(t, nil, options), described, pgerrcode.UndefinedFile)
}

func TestASegmentInS3NeedNotBeZipped(t *testing.T) {
	s3, folder := testserver.S3(t), t.TempDir()
	bucket := must(objects.Open(t.Context(), "s3://"+s3.Name, objects.LoginOf(plan.Options{"endpoint": s3.Endpoint, "access_key_id": s3.Key, "secret_access_key": s3.Secret})))
	defer bucket.Close()
	size := must(writeSegment(t.Context(), folder, number, int64(7)))
	for _, file := range must(os.ReadDir(folder)) {
		check(t, bucket.WriteAll(t.Context(), "a/0/"+file.Name(), must(os.ReadFile(filepath.Join(folder, file.Name()))), nil))
	}
	store := newStore(t, nil, inS3(s3))
	if got, err := read(t.Context(), store, &timeline.Segment{ID: "plain", LoadSpec: timeline.LoadSpec{Type: "s3_zip", Bucket: s3.Name, Key: "a/0/"}}); got != size || err != nil {
		t.Errorf("downloaded %d bytes of %d: %v", got, size, err)
	}
	wantFailure(t, store, &timeline.Segment{ID: "absent", LoadSpec: timeline.LoadSpec{Type: "s3_zip", Bucket: s3.Name, Key: "a/1/"}}, pgerrcode.UndefinedFile)
}

func TestTheCacheKeepsItsLimitAndWhatIsInUse(t *testing.T) {
	first := zipped(t, "first")
	host := fdw.NewHost(t.TempDir(), 1<<30, 6*first.Size) // half of it is for downloads
	store := newStore(t, host, nil)
	held := must(store.Open(t.Context(), first))
	var others []*timeline.Segment
	for i := range 8 {
		others = append(others, zipped(t, fmt.Sprint("other", i)))
		must(read(t.Context(), store, others[i]))
	}
	if folders := must(os.ReadDir(host.SpillDir)); len(folders) != 3 || host.Spill.Used() != 3*first.Size {
		t.Errorf("%d folders hold %d bytes, want 3 of %d each", len(folders), host.Spill.Used(), first.Size)
	}
	if store.Missing(first) != 0 || store.Missing(others[7]) != 0 || store.Missing(others[5]) == 0 {
		t.Error("the cache must keep what is in use, and the latest")
	}
	check(t, held.Guard(func() error { return nil }))
	held.Release()
	held.Release()

	_, err := read(t.Context(), newStore(t, fdw.NewHost(t.TempDir(), 1<<30, first.Size-1), nil), first)
	if err == nil || !strings.Contains(err.Error(), "--spill-limit") {
		t.Errorf("a segment above the limit gave %v", err)
	}
}

func TestAFileThatWasOpenIsStillMissed(t *testing.T) {
	host := fdw.NewHost(t.TempDir(), 1<<30, 1<<30)
	store := newStore(t, host, plan.Options{storage.RootOption: "file://" + t.TempDir()})
	deleted, cut := put(t, store, "deleted", number, int64(7)), put(t, store, "cut", number, int64(7))
	deletedZip, cutZip, flippedZip := zipped(t, "deleted zip"), zipped(t, "cut zip"), zipped(t, "flipped zip")
	for _, described := range []*timeline.Segment{deleted, cut, deletedZip, cutZip} {
		must(read(t.Context(), store, described))
	}
	flipped := must(os.ReadFile(flippedZip.LoadSpec.Path))
	flipped[len(flipped)/2] ^= 1
	check(t, os.RemoveAll(deleted.LoadSpec.Path), os.Truncate(filepath.Join(cut.LoadSpec.Path, "00000.smoosh"), 100),
		os.Remove(deletedZip.LoadSpec.Path), os.Truncate(cutZip.LoadSpec.Path, 100), os.WriteFile(flippedZip.LoadSpec.Path, flipped, 0o600))
	wantFailure(t, store, deleted, pgerrcode.UndefinedFile)
	wantFailure(t, store, deletedZip, pgerrcode.UndefinedFile)
	for _, described := range []*timeline.Segment{cut, cutZip, flippedZip} {
		wantFailure(t, store, described, pgerrcode.DataCorrupted)
	}
	if left := must(os.ReadDir(host.SpillDir)); len(left) > 0 || host.Spill.Used() > 0 {
		t.Errorf("%v and %d bytes are left", left, host.Spill.Used())
	}
}

func TestColumnsAreMergedFromAllSegments(t *testing.T) {
	store := newStore(t, nil, plan.Options{storage.RootOption: "file://" + t.TempDir()})
	var got []string
	for _, column := range must(store.Columns(t.Context(), []timeline.Piece{
		{Segment: put(t, store, "a", number, int64(7))},
		{Segment: put(t, store, "b", schema.Column{Name: "Tags", Kind: schema.MultiString}, []types.Value{"x", "y"})},
		{Segment: put(t, store, "c", schema.Column{Name: "n", Kind: schema.Double}, 0.5)},
	})) {
		got = append(got, column.Name+" "+column.Type.OID.SQLName())
	}
	if want := []string{"__time timestamp with time zone", "n double precision", "Tags text[]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
