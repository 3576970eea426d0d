package publish

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	maxSegmentRows  = 5_000_000 // as Druid advises
	minSegmentBytes = 2 << 20   // of Arrow batches
	maxSegmentBytes = 128 << 20
	// Below this size of segment, fewer builders and larger segments are the better use of memory.
	goodSegmentBytes = 32 << 20
	maxBuilders      = 8
	maxWindowBytes   = 16 << 20
	maxChunks        = 10_000
)

// sizes divides a write's memory. Each builder gets two segments' worth, for its
// pile and for what it makes of it, and so do the piles that are being filled.
type sizes struct {
	builders               int
	segment, window, total int64
}

func sizesFor(memory int64) sizes {
	s := sizes{builders: max(1, min(fdw.Cores, maxBuilders, int(memory/goodSegmentBytes/2)-1))}
	shares := 2 * int64(s.builders+1)
	s.segment = min(max(memory/shares, minSegmentBytes), maxSegmentBytes)
	s.window, s.total = min(s.segment/4, maxWindowBytes), s.segment*shares
	return s
}

// window is the latest batches. Dealing many at once keeps the piles' batches large
// when the rows come in no order.
type window struct {
	batches []arrow.RecordBatch
	chunks  []timeline.Interval // of each batch, or empty if it has several
	bytes   int64
}

// hold checks a batch's times, and adds it to the window.
func (w *Write) hold(batch arrow.RecordBatch) error {
	var only timeline.Interval
	if err := w.chunksOf(batch, func(chunk timeline.Interval, from, to int) {
		w.unordered = w.unordered || !w.latest.Empty() && chunk.Start < w.latest.Start
		if w.latest = chunk; to-from == int(batch.NumRows()) {
			only = chunk
		}
	}); err != nil {
		return err
	}
	w.window = window{append(w.window.batches, batch), append(w.window.chunks, only), w.window.bytes + weigh(batch)}
	return nil
}

// load deals rows to a pile for each time chunk, and builds segments from the piles.
type load struct {
	*Write
	ctx      context.Context
	builds   *errgroup.Group
	cancel   context.CancelFunc
	reserved int64

	piles map[timeline.Interval]*pile
	held  int64
	spill spillFile
}

func (w *Write) startLoad(ctx context.Context, memory int64) (*load, error) {
	if err := w.Host.Memory.Reserve(ctx, memory); err != nil {
		return nil, err
	}
	l := &load{Write: w, reserved: memory, piles: map[timeline.Interval]*pile{}, spill: spillFile{host: w.Host}}
	ctx, l.cancel = context.WithCancel(ctx)
	l.builds, l.ctx = errgroup.WithContext(ctx)
	l.builds.SetLimit(w.sizes.builders)
	return l, nil
}

// finish deals the last window, builds what is left and waits for all the segments.
func (l *load) finish() error {
	if err := l.deal(); err != nil {
		return err
	}
	for _, p := range l.piles {
		l.build(p)
	}
	return l.builds.Wait()
}

func (l *load) close() {
	l.cancel()
	_ = l.builds.Wait()
	l.spill.close()
	l.Host.Memory.Release(l.reserved)
}

// deal empties the window.
func (l *load) deal() error {
	var mixed []arrow.RecordBatch
	batches, chunks := l.window.batches, l.window.chunks
	l.window = window{}
	for i, batch := range batches {
		if chunks[i].Empty() {
			mixed = append(mixed, batch)
		} else {
			l.add(chunks[i], batch)
		}
	}
	if len(mixed) > 0 {
		if err := l.split(mixed); err != nil {
			return err
		}
	}
	for _, p := range l.piles {
		if !l.unordered && p.chunk != l.latest { // rows in time order will not come back to it
			l.build(p)
		}
	}
	if l.held > 2*l.sizes.segment-3*l.sizes.window { // splitting a window copies it twice
		return l.spillAll()
	}
	return context.Cause(l.ctx)
}

func (l *load) split(batches []arrow.RecordBatch) error {
	all, err := concatenate(batches)
	if err != nil {
		return err
	}
	rows := map[timeline.Interval]*[]uint32{}
	if err := l.chunksOf(all, func(chunk timeline.Interval, from, to int) {
		if rows[chunk] == nil {
			rows[chunk] = new([]uint32)
		}
		for list := rows[chunk]; from < to; from++ {
			*list = append(*list, uint32(from))
		}
	}); err != nil {
		return err
	}
	for chunk, list := range rows {
		part, err := gather(l.ctx, all, *list)
		if err != nil {
			return err
		}
		l.add(chunk, part)
	}
	return nil
}

func (l *load) add(chunk timeline.Interval, batch arrow.RecordBatch) {
	p := l.piles[chunk]
	if p == nil {
		p = &pile{chunk: chunk}
		l.piles[chunk] = p
	}
	l.held += p.add(batch)
	if p.bytes >= l.sizes.segment || p.rows >= maxSegmentRows {
		l.build(p)
	}
}

func (l *load) spillAll() error {
	for _, p := range l.piles {
		if len(p.batches) > 0 {
			if err := l.spill.take(p); err != nil {
				return err
			}
		}
	}
	l.held = 0
	return context.Cause(l.ctx)
}

// build waits for a free builder.
func (l *load) build(p *pile) {
	delete(l.piles, p.chunk)
	l.held -= p.held
	l.builds.Go(func() error {
		var builder *build.Builder
		err := p.drain(func(batch arrow.RecordBatch) (err error) {
			if l.ctx.Err() != nil {
				return context.Cause(l.ctx)
			}
			if builder == nil {
				if builder, err = build.New(l.columns); err != nil {
					return err
				}
			}
			if err = builder.Append(batch, nil); err == nil && builder.Memory() > 2*l.sizes.segment {
				err, builder = l.store(l.ctx, p.chunk, builder), nil
			}
			return err
		})
		if err != nil || builder == nil {
			return err
		}
		return l.store(l.ctx, p.chunk, builder)
	})
}

// chunksOf calls run for each run of rows that share a chunk.
func (w *Write) chunksOf(batch arrow.RecordBatch, run func(chunk timeline.Interval, from, to int)) error {
	times := batch.Column(w.timeColumn).(*array.Timestamp)
	if times.NullN() > 0 {
		return types.Errorf(pgerrcode.NotNullViolation, "null value in column \"__time\" of datasource %q violates not-null constraint", w.Datasource)
	}
	var chunk timeline.Interval
	from := 0
	for row, micros := range times.Values() {
		millis, err := build.Millis(types.Micros(micros))
		if err != nil {
			return err
		}
		if chunk.Start <= millis && millis < chunk.End {
			continue
		}
		if row > 0 {
			run(chunk, from, row)
		}
		if chunk, err = w.chunkOf(millis); err != nil {
			return err
		}
		from = row
	}
	run(chunk, from, times.Len())
	return nil
}

// chunkOf remembers the chunks that have rows.
func (w *Write) chunkOf(millis int64) (timeline.Interval, error) {
	i, found := slices.BinarySearchFunc(w.chunks, millis, func(chunk timeline.Interval, millis int64) int {
		switch {
		case chunk.End <= millis:
			return -1
		case chunk.Start > millis:
			return 1
		}
		return 0
	})
	if found {
		return w.chunks[i], nil
	}
	chunk, err := w.chunker.chunkOf(millis)
	if err == nil && len(w.chunks) == maxChunks {
		err = types.Errorf(pgerrcode.ProgramLimitExceeded, "a write to Druid can fill at most %d time chunks", maxChunks).
			WithHint("Give the table a coarser option %s, or write less time at once.", GranularityOption)
	}
	if err == nil {
		w.chunks = slices.Insert(w.chunks, i, chunk)
	}
	return chunk, err
}
