package druid

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/types"
)

var damages = flag.Int("damages", 400, "the number of times that each encoding's segment is damaged")

// encoding is a way in which Druid stores a segment.
type encoding struct {
	name            string
	version, format int
	indexSpec       string
}

var encodings = []encoding{
	{"default", 33, 9, `{}`},
	{"lzf", 33, 9, `{"dimensionCompression": "lzf", "metricCompression": "lzf", "jsonCompression": "lzf", "complexMetricCompression": "lzf",
		"stringDictionaryEncoding": {"type": "frontCoded", "formatVersion": 0}}`},
	{"zstd", 33, 9, `{"dimensionCompression": "zstd", "metricCompression": "zstd", "jsonCompression": "zstd", "complexMetricCompression": "zstd", "longEncoding": "auto",
		"stringDictionaryEncoding": {"type": "frontCoded", "formatVersion": 1, "bucketSize": 16}}`},
	{"uncompressed", 33, 9, `{"dimensionCompression": "uncompressed", "metricCompression": "uncompressed", "jsonCompression": "uncompressed", "complexMetricCompression": "uncompressed",
		"bitmap": {"type": "concise"}}`},
	{"no_blocks", 33, 9, `{"metricCompression": "none", "longEncoding": "auto", "complexMetricCompression": "lz4"}`},
	{"v9_of_37", 37, 9, `{"metricCompression": "none", "stringDictionaryEncoding": {"type": "frontCoded"}}`},
	{"v10", 37, 10, `{}`},
	{"v10_zstd", 37, 10, `{"metadataCompression": "zstd", "longEncoding": "auto", "bitmap": {"type": "concise"}, "complexMetricCompression": "lz4"}`},
	{"paths_only", 37, 10, `{"autoColumnFormatSpec": {"objectStorageEncoding": "none", "objectFieldsDictionaryEncoding": {"type": "frontCoded"}, "longColumnEncoding": "auto",
		"longFieldBitmapIndexType": {"type": "nullValueIndex"}, "doubleFieldBitmapIndexType": {"type": "nullValueIndex"}}}`},
}

// sample is a table that Druid has stored in each of some encodings.
type sample struct {
	name             string
	table            segmenttest.Table // in the stored order
	encodings        []encoding
	dir              string
	unsorted, rollup bool
}

func (s sample) path(e encoding) string { return filepath.Join(s.dir, s.name+"_"+e.name) }

// The copies of some columns that Druid stores in other ways.
var copies = []struct {
	name, of  string
	dimension testserver.JSON
}{
	{"auto_long", "long", testserver.JSON{"type": "auto"}},
	{"auto_double", "double", testserver.JSON{"type": "auto", "castToType": "DOUBLE"}},
	{"auto_text", "text", testserver.JSON{"type": "auto"}},
	{"unindexed", "text", testserver.JSON{"type": "string", "createBitmapIndex": false}},
}

// withCopies also adds "mixed", whose values have several types.
func withCopies(table segmenttest.Table) segmenttest.Table {
	at := func(name string) int {
		return slices.IndexFunc(table.Columns, func(c schema.Column) bool { return c.Name == name })
	}
	for _, c := range copies {
		table.Columns = append(table.Columns, schema.Column{Name: c.name, Kind: table.Columns[at(c.of)].Kind})
		for i, row := range table.Rows {
			table.Rows[i] = append(row, row[at(c.of)])
		}
	}
	table.Columns = append(table.Columns, schema.Column{Name: "mixed"})
	for i, row := range table.Rows {
		table.Rows[i] = append(row, []types.Value{row[at("text")], row[at("long")], float64(i) + 0.5}[i%3])
	}
	return table
}

func dimensionOf(c schema.Column) testserver.JSON {
	dimension := map[schema.Kind]testserver.JSON{
		schema.None:        {"type": "auto"},
		schema.Time:        {"type": "long"},
		schema.Long:        {"type": "long"},
		schema.Double:      {"type": "double"},
		schema.Float:       {"type": "float"},
		schema.String:      {"type": "string"},
		schema.MultiString: {"type": "string", "multiValueHandling": "array"},
		schema.JSON:        {"type": "auto"},
	}[c.Kind]
	if dimension == nil {
		dimension = testserver.JSON{"type": "auto", "castToType": c.Kind.Signature()}
	}
	for _, other := range copies {
		if other.name == c.Name {
			dimension = maps.Clone(other.dimension)
		}
	}
	dimension["name"] = c.Name
	return dimension
}

// asInput spells a value so that Druid's JSON parser keeps it.
func asInput(kind schema.Kind, value types.Value) any {
	switch v := value.(type) {
	case types.Micros:
		return int64(v / 1000)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return types.FormatText(types.DefaultEnv(), types.Float8.Type(), v)
		}
		return json.Number(fmt.Sprintf("%.17e", v))
	case []types.Value:
		elements := make([]any, len(v))
		for i, element := range v {
			elements[i] = asInput(kind.Elem(), element)
		}
		return elements
	case string:
		if kind == schema.JSON {
			return json.RawMessage(v)
		}
	}
	return value
}

func (s sample) job(version int) testserver.SegmentJob {
	job := testserver.SegmentJob{Interval: segmenttest.Interval, Rollup: s.rollup, Metrics: []testserver.JSON{
		{"type": "hyperUnique", "name": "sketch", "fieldName": "id"},
		{"type": "longSum", "name": "metric", "fieldName": "id"},
	}}
	var dimensions []testserver.JSON
	for _, c := range s.table.Columns {
		dimensions = append(dimensions, dimensionOf(c))
	}
	if s.unsorted {
		dimensions[0], dimensions[1] = dimensions[1], dimensions[0]
	}
	job.DimensionsSpec = testserver.JSON{"dimensions": dimensions, "forceSegmentSortByTime": !s.unsorted}
	for _, values := range s.table.Rows {
		row := testserver.JSON{}
		for i, c := range s.table.Columns {
			row[c.Name] = asInput(c.Kind, values[i])
		}
		job.Rows = append(job.Rows, row)
	}
	for _, e := range s.encodings {
		if e.version == version {
			job.Variants = append(job.Variants, testserver.SegmentVariant{Dir: s.path(e), Format: e.format, IndexSpec: json.RawMessage(e.indexSpec)})
		}
	}
	return job
}

type sampleSet struct{ wide, tall, small, unsorted sample }

// druidSamples has Druid write all samples, in one run of each version.
var druidSamples = sync.OnceValues(func() (set sampleSet, err error) {
	dir, err := testserver.TempDir("samples")
	if err != nil {
		return set, err
	}
	set = sampleSet{
		// More than one block of numbers.
		wide: sample{name: "wide", table: withCopies(segmenttest.Random(1, 8500)).ByTime(), encodings: encodings, dir: dir},
		// Ids of three bytes, and more than one block of those of one byte.
		tall:     sample{name: "tall", table: segmenttest.Random(2, 66_000, "few", "many").ByTime(), encodings: encodings[:4], dir: dir},
		small:    sample{name: "small", rollup: true, table: withCopies(segmenttest.Random(3, 20, "long", "double", "text", "bits12", "table3", "multi", "longs", "record")).ByTime(), encodings: encodings, dir: dir},
		unsorted: sample{name: "unsorted", table: segmenttest.Random(4, 500, "text"), encodings: []encoding{encodings[0], encodings[6]}, dir: dir, unsorted: true},
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(500, func(i, j int) {
		rows := set.unsorted.table.Rows
		rows[i][0], rows[j][0] = rows[j][0], rows[i][0]
	})
	var newer error
	var wait sync.WaitGroup
	wait.Go(func() {
		newer = testserver.WriteSegments(37, set.wide.job(37), set.small.job(37), set.unsorted.job(37))
	})
	err = testserver.WriteSegments(33, set.wide.job(33), set.tall.job(33), set.small.job(33), set.unsorted.job(33))
	wait.Wait()
	return set, errors.Join(err, newer)
})

func samples(t *testing.T) sampleSet {
	t.Helper()
	set, err := druidSamples()
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// without leaves columns out of a table.
func without(table segmenttest.Table, names ...string) (rest segmenttest.Table) {
	rest.Rows = make([][]types.Value, len(table.Rows))
	for i, c := range table.Columns {
		if !slices.Contains(names, c.Name) {
			rest.Columns = append(rest.Columns, c)
			for row, values := range table.Rows {
				rest.Rows[row] = append(rest.Rows[row], values[i])
			}
		}
	}
	return rest
}

// kept is what an encoding keeps exactly. Documents that are put together from their paths lose their nulls.
func (s sample) kept(e encoding) segmenttest.Table {
	if e.name == "paths_only" {
		return without(s.table, "document")
	}
	return s.table
}

func TestEveryEncodingIsRead(t *testing.T) {
	t.Parallel()
	set := samples(t)
	for _, s := range []sample{set.wide, set.tall, set.small, set.unsorted} {
		var sketches []types.Value
		for _, e := range s.encodings {
			t.Run(s.name+"/"+e.name, func(t *testing.T) {
				opened, err := segment.Open(s.path(e), e.name)
				if err != nil {
					t.Fatal(err)
				}
				defer opened.Close()
				if err := s.kept(e).Compare(opened); err != nil {
					t.Fatal(err)
				}
				if start, end := opened.Interval(); start != segmenttest.Start || end != segmenttest.End || opened.SortedByTime() == s.unsorted {
					t.Errorf("the interval is %d to %d, and sorted is %t", start, end, opened.SortedByTime())
				}
				if names := opened.Names(); !slices.Equal(names[:2], []string{"__time", "id"}) || len(names) != len(s.table.Columns)+2 {
					t.Errorf("the columns are %q", names)
				}
				columns, _ := segmenttest.Read(opened)
				if !segmenttest.Same(columns["metric"], columns["id"]) {
					t.Error("the metric differs from the dimension that it sums")
				}
				if sketches == nil {
					sketches = columns["sketch"]
				}
				// A sketch of one value is a header that begins with its version, and one bucket.
				if first, _ := sketches[0].([]byte); len(first) != 10 || first[0] != 1 || !segmenttest.Same(columns["sketch"], sketches) {
					t.Errorf("the sketches differ from those of the first encoding, which begin with %x", first)
				}
			})
		}
	}
}

// It is not parallel, since it counts what the process allocates.
func TestEveryEncodingSurvivesDamage(t *testing.T) {
	small := samples(t).small
	for seed, e := range small.encodings {
		dir := filepath.Join(t.TempDir(), e.name)
		if err := os.CopyFS(dir, os.DirFS(small.path(e))); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(dir, map[int]string{9: "00000.smoosh", 10: "druid.segment"}[e.format])
		whole, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		refusals := 0
		for i := range *damages {
			data, cut := slices.Clone(whole), i%10 == 0
			if cut {
				data = data[:r.IntN(len(data))]
			}
			for n := 1 + r.IntN(3); n > 0 && !cut; n-- {
				at := r.IntN(len(data))
				data[at] = []byte{0, 0x7F, 0xFF, data[at] + 1, data[at] - 1, byte(r.Int())}[r.IntN(6)]
			}
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			refused, err := segmenttest.Survive(len(whole), func(name string) (*segment.Segment, error) { return segment.Open(dir, name) })
			if err != nil || cut && !refused {
				t.Fatalf("%s, damage %d: refused is %t, and the error %v", e.name, i, refused, err)
			} else if refused {
				refusals++
			}
		}
		if refusals == *damages {
			t.Errorf("%s was always refused, so its columns may never have been read", e.name)
		}
	}
}
