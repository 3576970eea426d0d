// Package publish writes to a Druid datasource. It builds and stores the segments first, and
// then takes Druid's locks just long enough to publish them all in one commit.
package publish

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/build"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// GranularityOption is the table's option that sets the length of new time chunks.
const GranularityOption = "segment_granularity"

// Target is a datasource, and the ways to it.
type Target struct {
	Datasource  string
	Granularity string // or "" for that of the latest chunk
	Overlord    *api.Client
	Store       *storage.Store
	Host        *fdw.Host
}

// Write is one transaction's changes to one datasource: deletions, and then insertions.
// Nothing shows before Commit. It ends with Commit or Abort.
type Write struct {
	Target
	before  *timeline.Timeline
	chunker *chunker
	sizes   sizes

	columns     []schema.Column
	timeColumn  int
	aggregators map[string]map[string]any
	window      window
	chunks      []timeline.Interval // those that have new rows, in order
	latest      timeline.Interval   // the chunk of the last row
	unordered   bool                // a row has come after one of a later chunk

	mutex   sync.Mutex
	journal *journal
	built   []built
}

// built is a segment in deep storage that is not published yet.
type built struct {
	build.Written
	chunk timeline.Interval
	spec  timeline.LoadSpec
}

// memoryShare is the part of the host's buffers that one write may use.
const memoryShare = 3

// Begin starts a write to a datasource that has the given timeline.
func Begin(target Target, before *timeline.Timeline) *Write {
	return &Write{
		Target: target, before: before, chunker: newChunker(target.Datasource, before, target.Granularity),
		sizes: sizesFor(target.Host.Memory.Limit() / memoryShare),
	}
}

// Inserted reports whether the write has new rows.
func (w *Write) Inserted() bool { return len(w.chunks) > 0 }

// Delete removes the rows of some time, before any are inserted. It gives the part of that
// time which no earlier call had.
func (w *Write) Delete(intervals []timeline.Interval) []timeline.Interval {
	added := timeline.Subtract(intervals, w.chunker.replaced)
	if len(added) > 0 {
		w.chunker.replaced = timeline.Condense(slices.Concat(w.chunker.replaced, added))
	}
	return added
}

// Insert adds rows, whose batches have the given ones of the columns. The others are NULL.
// Rows too few to fill a window wait in it, so that many small statements share their segments.
func (w *Write) Insert(ctx context.Context, columns []schema.Column, given []int, rows fdw.Reader) (count int64, err error) {
	if err := w.use(ctx, columns); err != nil {
		return 0, err
	}
	var running *load
	for {
		batch, err := rows.Next()
		switch {
		case errors.Is(err, io.EOF) && running == nil:
			return count, nil
		case errors.Is(err, io.EOF):
			return count, running.finish()
		case err != nil:
			return 0, err
		case batch.NumRows() == 0:
			continue
		}
		count += batch.NumRows()
		if err := w.hold(w.widen(batch, given)); err != nil {
			return 0, err
		}
		if w.window.bytes < w.sizes.window {
			continue
		}
		if running == nil {
			if running, err = w.startLoad(ctx, w.sizes.total); err != nil {
				return 0, err
			}
			defer running.close() //nolint:gocritic // it starts once
		}
		if err := running.deal(); err != nil {
			return 0, err
		}
	}
}

// use sets the columns, which differ from the last if another table shows the same datasource.
func (w *Write) use(ctx context.Context, columns []schema.Column) error {
	if slices.Equal(columns, w.columns) {
		return nil
	}
	if err := build.Check(columns); err != nil {
		return err
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	w.columns, w.timeColumn = columns, slices.IndexFunc(columns, func(c schema.Column) bool { return c.Kind == schema.Time })
	return w.findAggregators(ctx)
}

func (w *Write) widen(batch arrow.RecordBatch, given []int) arrow.RecordBatch {
	columns := make([]arrow.Array, len(w.columns))
	for i, column := range w.columns {
		if at := slices.Index(given, i); at >= 0 {
			columns[i] = batch.Column(at)
		} else {
			columns[i] = array.MakeArrayOfNull(memory.DefaultAllocator, column.Kind.Type().Arrow(), int(batch.NumRows()))
		}
	}
	return types.NewBatch(columns, int(batch.NumRows()))
}

// flush builds the rows that wait in the window.
func (w *Write) flush(ctx context.Context) error {
	if len(w.window.batches) == 0 {
		return nil
	}
	const copies = 4
	running, err := w.startLoad(ctx, min(copies*w.window.bytes, w.sizes.total))
	if err != nil {
		return err
	}
	defer running.close()
	return running.finish()
}

// store writes a segment to a place that no other write can have. HDFS takes no colon in a name.
func (w *Write) store(ctx context.Context, chunk timeline.Interval, builder *build.Builder) error {
	start := time.UnixMilli(max(chunk.Start, storable.Start)).UTC().Format("20060102T150405Z")
	spec, err := w.Store.Target(path.Join(strings.ReplaceAll(w.Datasource, ":", "_"), "pgweave_"+start+"_"+uuid.NewString()))
	if err != nil {
		return err
	}
	if err := w.note(spec); err != nil {
		return err
	}
	builder.Aggregators = w.aggregators
	segment := built{chunk: chunk, spec: spec}
	if err := w.Store.Put(ctx, spec, builder.Memory(), func(folder string) (err error) {
		segment.Written, err = builder.Write(ctx, folder, chunk.Start, chunk.End)
		return err
	}); err != nil {
		return err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.built = append(w.built, segment)
	return nil
}

// CheckDatasource refuses the names that Druid's own ingestion refuses. They could lead out of deep storage.
func CheckDatasource(name string) error {
	if name == "" || name[0] == '.' || strings.ContainsFunc(name, func(r rune) bool {
		return r == '/' || unicode.IsControl(r) || unicode.IsSpace(r) && r != ' '
	}) {
		return types.Errorf(pgerrcode.InvalidName, "Druid cannot have a datasource named %q", name).
			WithDetail("A name must not start with a dot, nor hold a slash or a control character.")
	}
	return nil
}

const cleanupTimeout = 30 * time.Second

// Abort removes the stored segments.
func (w *Write) Abort() {
	if w.journal == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if err := w.journal.undo(ctx, w.Store); err != nil {
		slog.Warn("could not remove the files of a failed write to Druid", "datasource", w.Datasource, "error", err)
	}
	w.journal = nil
}
