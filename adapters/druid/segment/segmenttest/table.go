// Package segmenttest makes random tables, and compares segments with them.
package segmenttest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// The interval of every table, as text and in milliseconds.
const (
	Interval = "2026-01-01T00:00:00.000Z/2026-01-02T00:00:00.000Z"
	Start    = 1767225600000
	End      = Start + 86400000
)

// Table is rows in no order of time. Its first two columns are __time, and id, which counts the rows.
type Table struct {
	Columns []schema.Column
	Rows    [][]types.Value
}

type maker struct {
	name string
	kind schema.Kind
	make func(r random) types.Value
}

var makers = func() []maker {
	all := []maker{
		{"long", schema.Long, random.long},
		{"double", schema.Double, random.double},
		{"float", schema.Float, func(r random) types.Value { return float64(float32(r.double().(float64))) }},
		{"text", schema.String, random.text},
		{"few", schema.String, func(r random) types.Value { return pick(r, "a", "b", "") }},
		{"many", schema.String, func(r random) types.Value { return fmt.Sprint("https://example.com/", r.Uint32()) }},
		{"multi", schema.MultiString, func(r random) types.Value { return append(r.list(random.text), r.text()) }},
		{"texts", schema.StringArray, func(r random) types.Value { return r.list(random.text) }},
		{"longs", schema.LongArray, func(r random) types.Value { return r.list(random.long) }},
		{"doubles", schema.DoubleArray, func(r random) types.Value { return r.list(random.double) }},
		{"document", schema.JSON, func(r random) types.Value { return r.container(3).String() }},
		{"record", schema.JSON, random.record},
	}
	for _, bits := range []int{1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56} {
		all = append(all, maker{fmt.Sprint("bits", bits), schema.Long, func(r random) types.Value { return r.Int64N(1<<bits-1) - 1<<bits/2 }})
	}
	for _, size := range []int64{1, 3, 15, 255} {
		all = append(all, maker{fmt.Sprint("table", size), schema.Long, func(r random) types.Value { return (r.Int64N(size) + 1) << 50 }})
	}
	return all
}()

// Random makes a table with the named columns, or with all: each kind that can be written, and
// longs for each packing. All but "many" have nulls, unless five divides the seed, and some have runs.
func Random(seed uint64, rows int, names ...string) Table {
	r := random{rand.New(rand.NewPCG(seed, 0))}
	t := Table{Columns: []schema.Column{{Name: schema.TimeColumn, Kind: schema.Time}, {Name: "id", Kind: schema.Long}}}
	step := pick[int64](r, 1, 1000, 3600_000)
	for i := range rows {
		t.Rows = append(t.Rows, []types.Value{types.Micros(Start+r.Int64N((End-Start)/step)*step) * 1000, int64(i)})
	}
	if r.IntN(2) == 0 {
		t = t.ByTime()
		for i, row := range t.Rows {
			row[1] = int64(i)
		}
	}
	for _, m := range makers {
		if names != nil && !slices.Contains(names, m.name) {
			continue
		}
		t.Columns = append(t.Columns, schema.Column{Name: m.name, Kind: m.kind})
		nulls, run := pick(r, 0.01, 0.3)*float64(min(seed%5, 1)), pick(r, 1, 1, 1, 10)
		var value types.Value
		for i, row := range t.Rows {
			if m.name == "many" || i == 0 || r.IntN(run) == 0 {
				if value = m.make(r); m.name != "many" && r.Float64() < nulls {
					value = nil
				}
			}
			t.Rows[i] = append(row, value)
		}
	}
	return t
}

// ByTime gives the rows as a segment stores them.
func (t Table) ByTime() Table {
	t.Rows = slices.Clone(t.Rows)
	slices.SortStableFunc(t.Rows, func(a, b []types.Value) int { return cmp.Compare(a[0].(types.Micros), b[0].(types.Micros)) })
	return t
}

// Batches gives the rows in batches of a size.
func (t Table) Batches(size int) (batches []arrow.RecordBatch, _ error) {
	var columns []types.Type
	for _, c := range t.Columns {
		columns = append(columns, c.Kind.Type())
	}
	for rows := range slices.Chunk(t.Rows, size) {
		batch, err := types.BatchOf(columns, rows)
		if err != nil {
			return nil, err
		}
		batches = append(batches, batch)
	}
	return batches, nil
}

// Builder gives a builder that has all the rows, which came in several batches.
func (t Table) Builder() (*build.Builder, error) {
	b, err := build.New(t.Columns)
	batches, errBatches := t.Batches(1000)
	if err := cmp.Or(err, errBatches); err != nil {
		return nil, err
	}
	for _, batch := range batches {
		// The first half comes as a list of rows, and the rest as a slice of the batch.
		listed := make([]uint32, batch.NumRows()/2)
		for i := range listed {
			listed[i] = uint32(i)
		}
		if err := cmp.Or(b.Append(batch, listed), b.Append(batch.NewSlice(int64(len(listed)), batch.NumRows()), nil)); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// Write stores the table as a segment.
func (t Table) Write(ctx context.Context, dir string) (build.Written, error) {
	b, err := t.Builder()
	if err != nil {
		return build.Written{}, err
	}
	return b.Write(ctx, dir, Start, End)
}

type random struct{ *rand.Rand }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r random) long() types.Value {
	return pick(r, math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32+1, r.Int64N(40)-20, int64(r.Uint64())>>r.IntN(64))
}

func (r random) double() types.Value {
	return pick(r, r.NormFloat64(), r.NormFloat64()*1e30, float64(r.IntN(9)), pick(r, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 5e-324))
}

// text has characters that UTF-8 and UTF-16 order differently, and lengths at which Smile changes its form.
func (r random) text() types.Value {
	text := strings.Repeat("x", pick(r, 0, 0, 0, 6, 7, 53+r.IntN(12)))
	for range r.IntN(3) {
		text += pick(r, "a", "B", " ", "é", "\uFFFD", "😀", "'", `"`, ",", "\n", "1")
	}
	return text
}

func (r random) list(element func(random) types.Value) []types.Value {
	list := make([]types.Value, r.IntN(4))
	for i := range list {
		if r.IntN(6) > 0 {
			list[i] = element(r)
		}
	}
	return list
}

func (r random) scalar() jsonb.Value {
	return pick(r, jsonb.Value{}, jsonb.NewBool(r.IntN(2) == 0), jsonb.NewString(r.text().(string)),
		jsonb.NewNumber(strconv.FormatInt(r.long().(int64), 10)), jsonb.NewNumber(pick(r, "0.5", "-12.25", "3.0", "0.000015", "12345678.9")))
}

func (r random) container(depth int) jsonb.Value {
	var members []jsonb.Member
	var elements []jsonb.Value
	for range r.IntN(3) {
		value := r.scalar()
		if depth > 1 && r.IntN(3) == 0 {
			value = r.container(depth - 1)
		}
		key := pick(r, "a", "a", "b.c", "é", strings.Repeat("long é", 11))
		members, elements = append(members, jsonb.Member{Key: key, Value: value}), append(elements, value)
	}
	return pick(r, jsonb.NewObject(members), jsonb.NewObject(members), jsonb.NewArray(elements))
}

// record is a document whose paths each have one type, and which has nothing that its paths' columns lose.
func (r random) record() types.Value {
	members := slices.DeleteFunc([]string{
		fmt.Sprintf(`"d": %d.5`, r.IntN(50)),
		fmt.Sprintf(`"n": %d`, r.IntN(1000)-500),
		fmt.Sprintf(`"o": {"p.q": [{"x": %d}, {"y": "z"}]}`, r.IntN(3)),
		fmt.Sprintf(`"s": %s`, jsonb.NewString(r.text().(string))),
		fmt.Sprintf(`"tags": ["t%d", "t%d"]`, r.IntN(5), r.IntN(5)),
	}, func(string) bool { return r.IntN(5) == 0 })
	return "{" + strings.Join(members, ", ") + "}"
}
