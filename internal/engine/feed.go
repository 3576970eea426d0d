package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// readAheadBytes is how far one fragment may run ahead of the engine.
	readAheadBytes   = 16 << 20
	readAheadBatches = 64
	// eagerFeeds fragments start with the query, so that their sources work at the
	// same time. The rest start when they are read, since each holds a connection.
	eagerFeeds = 8
)

// feeds are the fragments of one query, each read by a goroutine of its own.
type feeds struct {
	ctx     context.Context
	all     []*feed
	running sync.WaitGroup
}

func newFeeds(ctx context.Context) *feeds { return &feeds{ctx: ctx} }

func (fs *feeds) add(query fdw.Query) *feed {
	f := &feed{ctx: fs.ctx, budget: semaphore.NewWeighted(readAheadBytes), batches: make(chan sizedBatch, readAheadBatches)}
	f.start = sync.OnceFunc(func() { fs.running.Go(func() { f.read(query) }) })
	fs.all = append(fs.all, f)
	return f
}

func (fs *feeds) startFirst() {
	for _, f := range fs.all[:min(len(fs.all), eagerFeeds)] {
		f.start()
	}
}

// wait returns once every source has been released. The context must have ended.
func (fs *feeds) wait() { fs.running.Wait() }

type feed struct {
	ctx     context.Context
	start   func()
	budget  *semaphore.Weighted
	batches chan sizedBatch
	err     error // why batches was closed: io.EOF after the whole result
}

type sizedBatch struct {
	batch arrow.RecordBatch
	bytes int64
}

func (f *feed) read(query fdw.Query) {
	defer close(f.batches)
	defer func() {
		if cause := recover(); cause != nil {
			f.err = fmt.Errorf("panic while reading a source: %v\n%s", cause, debug.Stack())
		}
	}()
	var reader fdw.Reader
	if reader, f.err = query.Open(fdw.WithDictionaries(f.ctx)); f.err != nil {
		return
	}
	defer reader.Close()
	for f.err == nil {
		f.err = f.forward(reader)
	}
}

func (f *feed) forward(reader fdw.Reader) error {
	batch, err := reader.Next()
	if err != nil {
		return err
	}
	bytes := min(types.BatchBytes(batch), readAheadBytes)
	if err := f.budget.Acquire(f.ctx, bytes); err != nil {
		return err
	}
	select {
	case f.batches <- sizedBatch{batch, bytes}:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

func (f *feed) next() (arrow.RecordBatch, error) {
	f.start()
	select {
	case next, open := <-f.batches:
		if !open {
			return nil, f.err
		}
		f.budget.Release(next.bytes)
		return next.batch, nil
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	}
}
