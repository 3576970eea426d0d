// Package build writes Druid segments in the format v9.
//
// Druid loads a wrong segment without complaint, and then gives wrong answers. What this
// package writes is therefore tested by querying it through a broker.
package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// Builder collects the rows of one segment in memory. It belongs to one goroutine at a time.
type Builder struct {
	// Aggregators makes metrics of the numeric columns that it names. The others are dimensions.
	Aggregators map[string]map[string]any

	described []schema.Column
	columns   []column
	time      *times
	all       []uint32 // 0, 1, 2 and on
	err       error
}

// column collects the values of one kind.
type column interface {
	append(values arrow.Array, rows []uint32) error
	// memory counts the bytes that the column holds, and the most that write adds to them.
	memory() (held, scratch int)
	// write takes the rows in the given order, or as they came if that is nil.
	write(w *writer, name string, order []uint32)
}

// New starts a segment with the given columns, which must pass Check.
func New(columns []schema.Column) (*Builder, error) {
	if err := Check(columns); err != nil {
		return nil, err
	}
	b := &Builder{described: columns, time: new(times)}
	for _, c := range columns {
		b.columns = append(b.columns, b.newColumn(c.Kind))
	}
	return b, nil
}

func (b *Builder) newColumn(kind schema.Kind) column {
	switch kind {
	case schema.Time:
		return b.time
	case schema.Long:
		return new(numbers[int64])
	case schema.Double:
		return new(numbers[float64])
	case schema.Float:
		return new(numbers[float32])
	case schema.String:
		return new(texts)
	case schema.MultiString:
		return &texts{offsets: []uint32{0}}
	case schema.StringArray, schema.LongArray, schema.DoubleArray:
		return &arrays{kind: kind}
	case schema.JSON:
		return new(documents)
	default:
		return omitted{}
	}
}

// Check refuses columns that no segment can have.
func Check(columns []schema.Column) error {
	kinds := map[string]schema.Kind{}
	for _, c := range columns {
		if _, ok := kinds[c.Name]; ok {
			return types.Errorf(pgerrcode.DuplicateColumn, "column %q of datasource %q is given twice", c.Name, c.Datasource)
		}
		kinds[c.Name] = c.Kind
	}
	for _, c := range columns {
		if reason := badName(c, kinds); reason != "" {
			return types.Errorf(pgerrcode.InvalidName, "a Druid segment cannot have the column %q: %s", c.Name, reason)
		}
	}
	if kinds[schema.TimeColumn] != schema.Time {
		return types.Errorf(pgerrcode.NotNullViolation, "a Druid segment needs the column %s", schema.TimeColumn)
	}
	return nil
}

func badName(c schema.Column, kinds map[string]schema.Kind) string {
	switch {
	case c.Name == "" || strings.ContainsAny(c.Name, ",\r\n"):
		return "a name must not be empty, or hold a comma or a line break"
	case c.Name == indexEntry || c.Name == metadataEntry:
		return "Druid uses that name itself"
	case (c.Kind == schema.Time) != (c.Name == schema.TimeColumn):
		return schema.TimeColumn + ", and no other column, is a timestamptz"
	}
	if at := strings.LastIndex(c.Name, sideMark); at >= 0 {
		if kind := kinds[c.Name[:at]]; kind == schema.JSON || kind.Elem() != schema.None {
			return "Druid uses such names for the parts of an array or a JSON column"
		}
	}
	return ""
}

// Append adds the listed rows of a batch, or all if the list is nil. They may come in any
// order of time. Nothing of the batch is kept. An error ends the builder.
func (b *Builder) Append(batch arrow.RecordBatch, rows []uint32) error {
	if rows == nil {
		for len(b.all) < int(batch.NumRows()) {
			b.all = append(b.all, uint32(len(b.all)))
		}
		rows = b.all[:batch.NumRows()]
	}
	for i := 0; i < len(b.columns) && b.err == nil; i++ {
		err := b.columns[i].append(batch.Column(i), rows)
		if held, _ := b.columns[i].memory(); err == nil && held > math.MaxInt32 {
			err = types.Errorf(pgerrcode.ProgramLimitExceeded, "a Druid segment cannot hold over 2 GB of one column")
		}
		if err != nil {
			b.err = inColumn(b.described[i], err)
		}
	}
	return b.err
}

// Rows counts the rows so far.
func (b *Builder) Rows() int { return len(b.time.values) }

// Memory bounds the bytes that are live from now until Write ends, if no row is added.
func (b *Builder) Memory() int64 {
	total, most := writerMemory+4*cap(b.all), 0
	for _, c := range b.columns {
		held, scratch := c.memory()
		total, most = total+held, max(most, scratch)
	}
	if b.time.unsorted {
		total, most = total+4*b.Rows(), max(most, sortMemory*b.Rows())
	}
	return int64(total + most)
}

// Written is what a segment's entry in the metadata needs.
type Written struct {
	Size                int64
	Dimensions, Metrics []string
}

// Write stores the rows, sorted by time, in a folder that it makes if needed. They must lie
// in the interval, whose bounds are milliseconds. It ends the builder. After an error,
// the caller removes the folder.
func (b *Builder) Write(ctx context.Context, dir string, start, end int64) (Written, error) {
	if b.err != nil {
		return Written{}, b.err
	}
	b.err = types.Errorf(pgerrcode.InternalError, "a Druid segment was used after it was written")
	if b.Rows() == 0 || slices.Min(b.time.values) < start || slices.Max(b.time.values) >= end {
		return Written{}, types.Errorf(pgerrcode.InternalError, "a Druid segment has no rows, or rows outside its interval")
	}
	w := newWriter(ctx, dir)
	order := b.time.order()
	var written Written
	aggregators := []map[string]any{}
	for i, c := range b.columns {
		name := b.described[i].Name
		if w.ok() {
			c.write(w, name, order)
		}
		if aggregator := b.Aggregators[name]; aggregator != nil {
			written.Metrics, aggregators = append(written.Metrics, name), append(aggregators, aggregator)
		} else if c != (omitted{}) && name != schema.TimeColumn {
			written.Dimensions = append(written.Dimensions, name)
		}
		b.columns[i] = omitted{}
	}
	described, errJSON := json.Marshal(aggregators)
	writeIndex(w, written, described, start, end)
	size, err := w.finish()
	written.Size = size
	return written, cmp.Or(err, errJSON)
}

const (
	indexEntry    = "index.drd"
	metadataEntry = "metadata.drd"
)

func writeIndex(w *writer, written Written, aggregators []byte, start, end int64) {
	w.begin(indexEntry)
	for _, names := range [][]string{slices.Concat(written.Metrics, written.Dimensions), written.Dimensions} {
		w.list(len(names), false, func(i int) { w.text(names[i]) })
	}
	w.int64(start)
	w.int64(end)
	w.section(func() { w.text(roaringKind) })
	w.begin(metadataEntry)
	w.text(`{"container":{},"aggregators":` + string(aggregators) + `,"queryGranularity":{"type":"none"},"rollup":false,"ordering":[{"columnName":"__time","order":"ascending"}]}`)
}

// omitted is a column of complex metrics. Bytes that are no valid sketch would fail every query on them.
type omitted struct{}

func (omitted) append(values arrow.Array, rows []uint32) error {
	if slices.ContainsFunc(rows, func(row uint32) bool { return values.IsValid(int(row)) }) {
		return types.Unsupported("writing a complex metric").WithHint("Leave the column out, or write NULL.")
	}
	return nil
}

func (omitted) memory() (held, scratch int)     { return 0, 0 }
func (omitted) write(*writer, string, []uint32) {}

// inColumn puts the column's name before an error's message.
func inColumn(c schema.Column, err error) error {
	cause, ok := errors.AsType[*types.Error](err)
	if !ok {
		return err
	}
	named := *cause
	named.Message = fmt.Sprintf("column %q of datasource %q: %s", c.Name, c.Datasource, cause.Message)
	return &named
}
