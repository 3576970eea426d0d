package accelerate

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/fdw"
)

// A copy holds NULL in place of a misfit. Where that should be an error, a scan of the column
// goes to the source instead, and so behaves exactly as it does without a copy.

// column is one of a family's columns.
type column struct{ table, index int }

func columnsIn(table int, list string) (columns []column) {
	for word := range strings.FieldsSeq(list) {
		index, _ := strconv.Atoi(word)
		columns = append(columns, column{table, index})
	}
	return columns
}

// A lease is a statement that was promised columns without misfits.
type lease struct {
	statement context.Context
	columns   []column
}

func (f *follower) recountMisfits(ctx context.Context, in fdw.Copy) error {
	found := map[column]bool{}
	for table := range f.job.Load().tables {
		lists, err := in.Distinct(ctx, table, fdw.MisfitsColumn)
		if err != nil {
			return err
		}
		for _, c := range columnsIn(table, strings.Join(lists, " ")) {
			found[c] = true
		}
	}
	f.change(func() { f.misfits = found })
	return nil
}

// watchedWriter notes what is inserted.
type watchedWriter struct {
	fdw.CopyWriter
	ctx      context.Context
	follower *follower
}

func (w watchedWriter) Insert(table int, rows arrow.RecordBatch) error {
	f, lists := w.follower, rows.Column(fdw.MisfitsColumn).(*array.String)
	var broken []lease
	f.change(func() {
		if table == 0 {
			f.copied += rows.NumRows()
		}
		for row := 0; row < lists.Len() && lists.NullN() < lists.Len(); row++ {
			for _, c := range columnsIn(table, lists.Value(row)) {
				if !f.misfits[c] {
					f.misfits[c] = true
					broken = append(broken, slices.DeleteFunc(slices.Clone(f.leases), func(l lease) bool { return !slices.Contains(l.columns, c) })...)
				}
			}
		}
	})
	// Such a statement may not have taken its view of the copy yet.
	for _, l := range broken {
		select {
		case <-l.statement.Done():
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
	return w.CopyWriter.Insert(table, rows)
}
