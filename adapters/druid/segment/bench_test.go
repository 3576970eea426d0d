package segment_test

import (
	"flag"
	"math"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/segment/segmenttest"
)

var benchSegment = flag.String("segment", "", "the folder that BenchmarkRead reads, instead of a month of page views")

const monthOfClicks = 850_000

// perRow reports CPU time, which other programs disturb less than the clock.
func perRow(b *testing.B, rows int, run func()) {
	used := func() float64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := used()
	for b.Loop() {
		run()
	}
	b.ReportMetric((used()-start)/float64(b.N*rows), "cpu-ns/row")
}

func batchesOf(b *testing.B, table segmenttest.Table) ([]schema.Column, []arrow.RecordBatch) {
	batches, err := table.Batches(8192)
	must(b, err)
	return table.Columns, batches
}

func writeBatches(b *testing.B, dir string, columns []schema.Column, batches []arrow.RecordBatch) int64 {
	builder, err := build.New(columns)
	must(b, err)
	for _, batch := range batches {
		must(b, builder.Append(batch, nil))
	}
	written, err := builder.Write(b.Context(), dir, 0, math.MaxInt64)
	must(b, err)
	return written.Size
}

func BenchmarkWrite(b *testing.B) {
	run := func(b *testing.B, table segmenttest.Table) {
		dir, rows := b.TempDir(), len(table.Rows)
		columns, batches := batchesOf(b, table)
		var size int64
		perRow(b, rows, func() { size = writeBatches(b, dir, columns, batches) })
		b.ReportMetric(float64(size)/float64(rows), "bytes/row")
	}
	b.Run("clicks", func(b *testing.B) { run(b, segmenttest.Clicks(monthOfClicks)) })
	b.Run("nested", func(b *testing.B) { run(b, segmenttest.Random(1, 100_000, "multi", "longs", "record")) })
}

func BenchmarkRead(b *testing.B) {
	dir := *benchSegment
	if dir == "" {
		dir = b.TempDir()
		columns, batches := batchesOf(b, segmenttest.Clicks(monthOfClicks))
		writeBatches(b, dir, columns, batches)
	}
	s, err := segment.Open(dir, dir)
	must(b, err)
	defer s.Close()
	for _, name := range s.Names() {
		b.Run(name, func(b *testing.B) {
			perRow(b, s.Rows(), func() {
				must(b, s.Guard(func() error {
					unpack(s.Column(name), s.Rows())
					return nil
				}))
			})
		})
	}
}

func unpack(column segment.Column, rows int) {
	switch c := column.(type) {
	case *segment.Longs:
		view(c.Cursor(), rows)
	case *segment.Doubles:
		view(c.Cursor(), rows)
	case *segment.Floats:
		view(c.Cursor(), rows)
	case *segment.Strings:
		view(c.Cursor(), rows)
	case *segment.Variants:
		view(c.Cursor(), rows)
	case *segment.Documents:
		cursor := c.Cursor()
		defer cursor.Close()
		var text []byte
		for row := range rows {
			text, _ = cursor.Append(text[:0], row)
		}
	}
}

func view[T segment.Item](cursor *segment.Cursor[T], rows int) {
	defer cursor.Close()
	for from := 0; from < rows; from += 8192 {
		cursor.View(from, min(from+8192, rows))
	}
}
