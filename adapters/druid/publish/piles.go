package publish

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// pile is the rows of one time chunk that are in no segment yet.
type pile struct {
	chunk   timeline.Interval
	spilled []*io.SectionReader
	batches []arrow.RecordBatch
	held    int64 // the bytes of batches
	bytes   int64 // with those that were spilled
	rows    int64
}

// columnOverhead is what a column of a batch takes besides its values.
const columnOverhead = 400

func weigh(batch arrow.RecordBatch) int64 {
	return types.BatchBytes(batch) + batch.NumCols()*columnOverhead
}

func (p *pile) add(batch arrow.RecordBatch) (held int64) {
	held = weigh(batch)
	p.batches, p.held, p.bytes, p.rows = append(p.batches, batch), p.held+held, p.bytes+held, p.rows+batch.NumRows()
	return held
}

// drain passes on the batches in the order in which they came, and lets go of each.
func (p *pile) drain(use func(arrow.RecordBatch) error) error {
	for _, section := range p.spilled {
		stream, err := ipc.NewReader(section)
		if err != nil {
			return objects.Explain(err, "read a temporary file")
		}
		for stream.Next() {
			if err := use(stream.RecordBatch()); err != nil {
				return err
			}
		}
		if stream.Err() != nil {
			return objects.Explain(stream.Err(), "read a temporary file")
		}
	}
	for i, batch := range p.batches {
		p.batches[i] = nil
		if err := use(batch); err != nil {
			return err
		}
	}
	return nil
}

// spillFile takes the piles' batches when they outgrow their share of the memory.
type spillFile struct {
	host *fdw.Host
	file *os.File
	size int64
}

func (f *spillFile) take(p *pile) (err error) {
	if f.file == nil {
		if f.file, err = f.host.TempFile(); err != nil {
			return objects.Explain(err, "make a temporary file")
		}
	}
	start, encoded := f.size, new(bytes.Buffer)
	stream := ipc.NewWriter(encoded, ipc.WithSchema(p.batches[0].Schema()))
	for _, batch := range p.batches {
		if err := stream.Write(batch); err != nil {
			return err
		}
		if err := f.host.Spill.Take(int64(encoded.Len())); err != nil {
			return err
		}
		f.size += int64(encoded.Len())
		if _, err := encoded.WriteTo(f.file); err != nil {
			return objects.Explain(err, "write a temporary file")
		}
	}
	p.spilled, p.batches, p.held = append(p.spilled, io.NewSectionReader(f.file, start, f.size-start)), nil, 0
	return nil
}

func (f *spillFile) close() {
	if f.file != nil {
		_ = f.file.Close()
	}
	f.host.Spill.Release(f.size)
	f.file, f.size = nil, 0
}

func concatenate(batches []arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	columns, parts := make([]arrow.Array, batches[0].NumCols()), make([]arrow.Array, len(batches))
	for i := range columns {
		for j, batch := range batches {
			parts[j] = batch.Column(i)
		}
		if columns[i], err = array.Concatenate(parts, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	return types.NewBatch(columns, columns[0].Len()), nil
}

// gather copies some rows of a batch.
func gather(ctx context.Context, batch arrow.RecordBatch, rows []uint32) (_ arrow.RecordBatch, err error) {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(rows))}
	indexes := array.NewUint32Data(array.NewData(arrow.PrimitiveTypes.Uint32, len(rows), buffers, nil, 0, 0))
	columns := make([]arrow.Array, batch.NumCols())
	for i := range columns {
		if columns[i], err = compute.TakeArray(ctx, batch.Column(i), indexes); err != nil {
			return nil, err
		}
	}
	return types.NewBatch(columns, len(rows)), nil
}
