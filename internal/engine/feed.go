package engine

import (
	"cmp"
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
	ctx       context.Context
	turn      *turn
	shared    *semaphore.Weighted // the bytes by which the fragments of all queries may run ahead
	all       []*feed
	estimates []float64 // of their rows
	running   sync.WaitGroup
}

func (fs *feeds) add(query fdw.Query, rows float64) *feed {
	f := &feed{feeds: fs, budget: semaphore.NewWeighted(readAheadBytes), batches: make(chan sizedBatch, readAheadBatches)}
	f.start = sync.OnceFunc(func() { fs.running.Go(func() { f.read(query) }) })
	fs.all, fs.estimates = append(fs.all, f), append(fs.estimates, rows)
	return f
}

func (fs *feeds) startFirst() {
	for _, f := range fs.all[:min(len(fs.all), eagerFeeds)] {
		f.start()
	}
}

// wait returns once every source has been released. The context must have ended.
func (fs *feeds) wait() {
	fs.running.Wait()
	for _, f := range fs.all {
		for len(f.batches) > 0 {
			f.release(<-f.batches)
		}
	}
}

type feed struct {
	*feeds
	start   func()
	budget  *semaphore.Weighted
	batches chan sizedBatch
	err     error // why batches was closed: io.EOF after the whole result
}

type sizedBatch struct {
	batch arrow.RecordBatch
	bytes int64
	taken chan struct{} // set for a batch beyond the shared budget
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
	next := sizedBatch{batch: batch, bytes: bytes}
	// Waiting for the shared budget would let one stalled client hold up all others.
	if !f.shared.TryAcquire(bytes) {
		next.taken = make(chan struct{})
	}
	select {
	case f.batches <- next:
	case <-f.ctx.Done():
		f.release(next)
	}
	if next.taken != nil {
		select {
		case <-next.taken:
		case <-f.ctx.Done():
		}
	}
	return f.ctx.Err()
}

func (f *feed) release(b sizedBatch) {
	if f.budget.Release(b.bytes); b.taken != nil {
		close(b.taken)
	} else {
		f.shared.Release(b.bytes)
	}
}

func (f *feed) next() (arrow.RecordBatch, error) {
	if f.start(); len(f.batches) == 0 {
		f.turn.rest()
	}
	select {
	case next, open := <-f.batches:
		if !open {
			return nil, cmp.Or(f.turn.resume(), f.err)
		}
		f.release(next)
		return next.batch, f.turn.read(next.bytes)
	case <-f.ctx.Done():
		return nil, f.ctx.Err()
	}
}
