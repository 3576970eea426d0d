// Package parallel reads the parts of a result at once, and gives their batches in any order.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// How far work may get ahead of its reader.
const (
	aheadBytes   = 8 << 20
	aheadBatches = 512
)

// Run runs so many tasks at a time, in order, until one fails.
func Run(ctx context.Context, workers int, tasks []func(context.Context) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, task := range tasks {
		if running.Err() != nil {
			break
		}
		group.Go(func() error { return recovering(func() error { return task(running) }) })
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

func recovering(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic while reading a source: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}

type reader struct {
	batches chan arrow.RecordBatch
	room    *semaphore.Weighted
	stop    context.CancelFunc
	end     error // set before batches is closed
}

func weight(batch arrow.RecordBatch) int64 { return min(types.BatchBytes(batch), aheadBytes) }

// Read starts produce, whose goroutines may all call emit. Closing the reader stops it, and waits for it.
func Read(ctx context.Context, produce func(ctx context.Context, emit func(arrow.RecordBatch) error) error) fdw.Reader {
	r := &reader{batches: make(chan arrow.RecordBatch, aheadBatches), room: semaphore.NewWeighted(aheadBytes)}
	ctx, r.stop = context.WithCancel(ctx)
	emit := func(batch arrow.RecordBatch) error {
		if r.room.Acquire(ctx, weight(batch)) == nil {
			select {
			case r.batches <- batch:
				return nil
			case <-ctx.Done():
			}
		}
		return context.Cause(ctx)
	}
	go func() {
		defer close(r.batches)
		r.end = cmp.Or(recovering(func() error { return produce(ctx, emit) }), io.EOF)
	}()
	return r
}

func (r *reader) Next() (arrow.RecordBatch, error) {
	batch, open := <-r.batches
	if !open {
		return nil, r.end
	}
	r.room.Release(weight(batch))
	return batch, nil
}

func (r *reader) Close() {
	r.stop()
	for open := true; open; {
		_, open = <-r.batches
	}
}
