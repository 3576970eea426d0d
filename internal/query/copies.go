package query

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
)

// openWithCopies goes back to the sources if a copy turns out to be damaged before the first row.
func (r *Runner) openWithCopies(ctx context.Context, req Request) (fdw.Reader, error) {
	live := func() (fdw.Reader, error) {
		req.Copies = nil
		return r.Open(ctx, req)
	}
	reader, err := r.planAndOpen(ctx, req)
	if errors.Is(err, fdw.ErrDamaged) {
		return live()
	} else if err != nil {
		return nil, err
	}
	return &fallback{reader, live}, nil
}

type fallback struct {
	fdw.Reader
	live func() (fdw.Reader, error) // nil after the first batch
}

func (f *fallback) Next() (arrow.RecordBatch, error) {
	batch, err := f.Reader.Next()
	live := f.live
	if f.live = nil; live == nil || !errors.Is(err, fdw.ErrDamaged) {
		return batch, err
	}
	reader, err := live()
	if err != nil {
		return nil, err
	}
	f.Close()
	f.Reader = reader
	return reader.Next()
}
