package files

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/types"
)

// batchesAhead is how far one task may run ahead of the reader.
const batchesAhead = 8

// reader runs the tasks of a selection's files side by side, and yields their batches in order.
type reader struct {
	*selection
	query   *query
	ctx     context.Context
	stop    context.CancelFunc
	tasks   chan *task
	current *task
	end     error
}

type task struct {
	batches chan arrow.RecordBatch
	err     error // set before batches is closed
}

func newReader(ctx context.Context, q *query, s *selection) *reader {
	r := &reader{selection: s, query: q, tasks: make(chan *task, format.Workers())}
	r.ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer close(r.tasks)
		for _, file := range s.files {
			if err := r.submitFile(file); err != nil || r.ctx.Err() != nil {
				r.submit(file, new(sync.WaitGroup), func(func(format.Rows) bool) error { return err })
				return
			}
		}
	}()
	return r
}

func (r *reader) submitFile(file selected) error {
	data, err := file.Root.Open(r.ctx, file.Name)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	err = r.format.Read(r.ctx, r.Scan, file.File, data, func(run format.Task) bool { return r.submit(file, &running, run) })
	go func() {
		running.Wait()
		data.Close()
	}()
	return err
}

func (r *reader) submit(file selected, running *sync.WaitGroup, run format.Task) bool {
	t := &task{batches: make(chan arrow.RecordBatch, batchesAhead)}
	if !send(r.ctx, r.tasks, t) {
		return false
	}
	running.Go(func() {
		defer close(t.batches)
		var failure error
		t.err = run(func(rows format.Rows) bool {
			var batch arrow.RecordBatch
			if len(rows.Lines) == 0 {
				return true
			}
			batch, failure = r.batch(file, rows)
			return failure == nil && send(r.ctx, t.batches, batch)
		})
		if failure != nil {
			t.err = failure
		}
	})
	return true
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (r *reader) batch(file selected, rows format.Rows) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(r.query.output))
	for i, output := range r.query.output {
		column := r.query.columns[output.ID]
		if value, constant := file.constants[column]; constant {
			builder := types.NewBuilder(r.layout.Columns[column].Type)
			for range rows.Lines {
				if err := types.Append(builder, value); err != nil {
					return nil, err
				}
			}
			columns[i] = builder.NewArray()
		} else if stored := r.inFiles[column]; stored >= 0 {
			columns[i] = rows.Columns[slices.Index(r.Wanted, stored)]
		} else {
			lines := array.NewInt64Builder(memory.DefaultAllocator)
			lines.AppendValues(rows.Lines, nil)
			columns[i] = lines.NewArray()
		}
	}
	return types.NewBatch(columns, len(rows.Lines)), nil
}

func (r *reader) Next() (arrow.RecordBatch, error) {
	for r.end == nil {
		if r.current != nil {
			if batch, ok := <-r.current.batches; ok {
				return batch, nil
			}
			r.end = r.current.err
		}
		more := true
		if r.end == nil {
			r.current, more = <-r.tasks
		}
		if r.ctx.Err() != nil { // a task that was stopped has left rows out
			r.end = context.Cause(r.ctx)
		} else if !more {
			r.end = io.EOF
			r.tell()
		}
	}
	return nil, r.end
}

// tell reports what the table's options have left out.
func (r *reader) tell() {
	for _, event := range []struct {
		tally *format.Tally
		what  string
	}{
		{&r.Skipped, "corrupt records were skipped"},
		{&r.Nulled, "values that do not fit their columns were read as NULL"},
		{&r.Empty, "empty rows were skipped"},
	} {
		count, example := event.tally.Total()
		if count == 0 || r.Env.Notice == nil {
			continue
		}
		notice := types.Errorf(pgerrcode.SuccessfulCompletion, "table %q: %d %s", r.layout.Name, count, event.what)
		if example != nil {
			notice = notice.WithDetail("For example, %s.", example.Report().Message)
		}
		r.Env.Notice(notice)
	}
}

func (r *reader) Close() { r.stop() }
