package relational

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	batchRows  = 8192
	batchBytes = 1 << 20
)

// Rows is a result that arrives row by row.
type Rows interface {
	// Append adds the next row to the builders and gives its size, or io.EOF after the whole result.
	Append() (bytes int, err error)
	// Release frees the connection. Unless finished is set, the query may still be running.
	Release(finished bool)
}

// Reader is an fdw.Reader that gathers Rows into batches.
type Reader struct {
	Builders []array.Builder
	Rows     Rows

	lastRows int
	end      error
}

// NewReader starts a reader of a node's output, whose Rows the caller sets.
func NewReader(node plan.Node) *Reader {
	columns := plan.Types(node.Output())
	r := &Reader{Builders: make([]array.Builder, len(columns))}
	for i, t := range columns {
		r.Builders[i] = types.NewBuilder(t)
	}
	return r
}

// Next implements fdw.Reader. The connection is freed as soon as the last row is in.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	if r.end != nil {
		return nil, r.end
	}
	for _, builder := range r.Builders {
		builder.Reserve(r.lastRows)
	}
	rows := 0
	for bytes := 0; rows < batchRows && bytes < batchBytes; rows++ {
		size, err := r.Rows.Append()
		if err != nil {
			r.finish(err)
			break
		}
		bytes += size
	}
	if r.end != nil && (!errors.Is(r.end, io.EOF) || rows == 0) {
		return nil, r.end
	}
	r.lastRows = rows
	columns := make([]arrow.Array, len(r.Builders))
	for i, builder := range r.Builders {
		columns[i] = builder.NewArray()
	}
	return types.NewBatch(columns, rows), nil
}

// Close implements fdw.Reader.
func (r *Reader) Close() { r.finish(io.ErrClosedPipe) }

func (r *Reader) finish(end error) {
	if r.end == nil {
		r.end = end
		r.Rows.Release(errors.Is(end, io.EOF))
	}
}
