package build_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/fdw/types"
)

var seeds = flag.Uint64("seeds", 24, "the number of random tables")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func roundTrip(t *testing.T, table segmenttest.Table) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "made")
	written, err := table.Write(t.Context(), dir)
	must(t, err)
	s, err := segment.Open(dir, t.Name())
	must(t, err)
	defer s.Close()
	must(t, table.ByTime().Compare(s))
	if start, end := s.Interval(); written.Size != s.Size() || !s.SortedByTime() || start != segmenttest.Start || end != segmenttest.End {
		t.Errorf("wrote %+v; read %d bytes from %d to %d, sorted: %t", written, s.Size(), start, end, s.SortedByTime())
	}
}

func TestRoundTrip(t *testing.T) {
	sizes := []int{1, 2, 3, 5, 17, 63, 64, 300, 1000, 2001, 8192, 8193}
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { roundTrip(t, segmenttest.Random(seed, sizes[int(seed)%len(sizes)])) })
	}
	// Ids of three bytes, and bitmaps of enough containers to have offsets.
	t.Run("tall", func(t *testing.T) { roundTrip(t, segmenttest.Random(1, 200_000, "few", "many", "bits1")) })
}

func TestSeveralFiles(t *testing.T) {
	defer func(size int) { *build.ChunkSize = size }(*build.ChunkSize)
	*build.ChunkSize = 1000
	roundTrip(t, segmenttest.Random(1, 300))
}

func TestColumnsOfNulls(t *testing.T) {
	table := segmenttest.Random(1, 10)
	table.Columns = append(table.Columns, schema.Column{Name: "sketch", Kind: schema.Complex})
	for i, row := range table.Rows {
		clear(row[2:])
		table.Rows[i] = append(row, nil)
	}
	roundTrip(t, table)
}

const noon = types.Micros(segmenttest.Start+43200_000) * 1000

func oneColumn(kind schema.Kind, values ...types.Value) segmenttest.Table {
	table := segmenttest.Table{Columns: []schema.Column{{Name: schema.TimeColumn, Kind: schema.Time}, {Datasource: "web", Name: "c", Kind: kind}}}
	for _, value := range values {
		table.Rows = append(table.Rows, []types.Value{noon, value})
	}
	return table
}

func TestEdgeValues(t *testing.T) {
	long := strings.Repeat("0123456789", 20_000)
	roundTrip(t, oneColumn(schema.String, long+"b", long, long+"a"))
	roundTrip(t, oneColumn(schema.JSON, `5`, `"x"`, `true`, `[]`, `{}`, `100000000000000000000`, `{"": {"": 1}}`, `"`+long+`"`,
		`{"a.": {"b.": 2}, "a.']['b.": 1}`, strings.Repeat("[", 900)+strings.Repeat("]", 900)))
	roundTrip(t, oneColumn(schema.StringArray, []types.Value{nil, nil}, []types.Value{}, []types.Value{nil}, nil))
}

func wantError(t *testing.T, err error, code, part string) {
	t.Helper()
	if cause, ok := errors.AsType[*types.Error](err); !ok || cause.Code != code || !strings.Contains(cause.Message, part) {
		t.Errorf("got %#v; want %s with %q", err, code, part)
	}
}

func TestValuesThatDruidWouldChange(t *testing.T) {
	var keys []string
	for i := range 10_001 {
		keys = append(keys, fmt.Sprintf(`"%d": 1`, i))
	}
	for _, c := range []struct {
		kind  schema.Kind
		value types.Value
		code  string
	}{
		{schema.MultiString, []types.Value{}, pgerrcode.InvalidParameterValue},
		{schema.MultiString, []types.Value{nil}, pgerrcode.InvalidParameterValue},
		{schema.JSON, `null`, pgerrcode.InvalidParameterValue},
		{schema.JSON, `[9223372036854775809]`, pgerrcode.NumericValueOutOfRange},
		{schema.JSON, `{"a": 0.1234567890123456789}`, pgerrcode.NumericValueOutOfRange},
		{schema.JSON, `1` + strings.Repeat("0", 400), pgerrcode.NumericValueOutOfRange},
		{schema.JSON, strings.Repeat("[", 950) + strings.Repeat("]", 950), pgerrcode.ProgramLimitExceeded},
		{schema.JSON, "{" + strings.Join(keys, ", ") + "}", pgerrcode.ProgramLimitExceeded},
		{schema.Complex, []byte{1}, pgerrcode.FeatureNotSupported},
	} {
		_, err := oneColumn(c.kind, c.value).Builder()
		wantError(t, err, c.code, `column "c" of datasource "web"`)
	}
	for time, code := range map[types.Value]string{
		nil:                          pgerrcode.NotNullViolation,
		noon + 1:                     pgerrcode.DatetimeFieldOverflow,
		-types.InfiniteMicros:        pgerrcode.DatetimeFieldOverflow,
		noon + 12*3600*1000*1000:     pgerrcode.InternalError,
		noon - 12*3600*1000000 - 1e3: pgerrcode.InternalError,
	} {
		table := oneColumn(schema.Long, nil)
		table.Rows[0][0] = time
		_, err := table.Write(t.Context(), t.TempDir())
		wantError(t, err, code, "Druid")
	}
}

func TestBadNames(t *testing.T) {
	columns := oneColumn(schema.JSON).Columns
	for _, name := range []string{"", "a,b", "a\nb", "index.drd", "metadata.drd", "c.__raw"} {
		wantError(t, build.Check(append(columns, schema.Column{Name: name, Kind: schema.Long})), pgerrcode.InvalidName, fmt.Sprintf("%q", name))
	}
	wantError(t, build.Check(append(columns, columns[1])), pgerrcode.DuplicateColumn, `"c"`)
	wantError(t, build.Check(columns[1:]), pgerrcode.NotNullViolation, "__time")
}

func TestFailedWrites(t *testing.T) {
	table := oneColumn(schema.Long, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := table.Write(ctx, t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled write gave %v", err)
	}
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "00000.smoosh"), 0o700))
	if _, err := table.Write(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "00000.smoosh") {
		t.Errorf("a file that cannot be made gave %v", err)
	}
}

// heapWatcher measures the live heap whenever the writer asks whether it was cancelled.
type heapWatcher struct {
	context.Context
	peak int64
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (w *heapWatcher) Err() error {
	w.peak = max(w.peak, liveHeap())
	return nil
}

func TestMemoryIsABound(t *testing.T) {
	for seed, column := range []string{"double", "many", "multi", "longs", "record"} {
		before := liveHeap()
		b, err := segmenttest.Random(uint64(seed), 100_000, column).Builder()
		must(t, err)
		bound, watcher := b.Memory(), &heapWatcher{Context: t.Context()}
		_, err = b.Write(watcher, t.TempDir(), segmenttest.Start, segmenttest.End)
		must(t, err)
		if used := watcher.peak - before; used > bound || used < bound/4 {
			t.Errorf("%s: %d bytes were live, and the bound is %d", column, used, bound)
		}
	}
}
