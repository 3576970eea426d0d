package relational

import (
	"context"
	"errors"
	"io"
	"iter"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// CommitFailure words the error of a COMMIT, whose outcome is unknown if the connection failed.
func CommitFailure(server string, err error) error {
	if failure, ok := errors.AsType[*types.Error](err); ok && failure.Code == pgerrcode.ConnectionFailure {
		return types.Errorf(pgerrcode.TransactionResolutionUnknown, "the connection to server %q failed during COMMIT", server).
			WithDetail("%s", failure.Detail).WithHint("The server has all of the transaction's writes, or none.")
	}
	return err
}

// RefuseOptions refuses a WITH clause, as a table's options only name it.
func RefuseOptions(table fdw.NewTable) error {
	if len(table.Options) > 0 {
		return types.Unsupported("WITH options for a new table of this source")
	}
	return nil
}

// KeyConstraints writes the keys of a new table.
func KeyConstraints(table fdw.NewTable, quote func(string) string) (constraints []string) {
	add := func(kind string, key fdw.Key) {
		if key.Name != "" {
			kind = "CONSTRAINT " + quote(key.Name) + " " + kind
		}
		constraints = append(constraints, kind+" ("+Join(key.Columns, quote)+")")
	}
	if table.PrimaryKey != nil {
		add("PRIMARY KEY", *table.PrimaryKey)
	}
	for _, key := range table.Unique {
		add("UNIQUE", key)
	}
	return constraints
}

// Join writes each item, with commas between them.
func Join[T any](items []T, write func(T) string) string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = write(item)
	}
	return strings.Join(list, ", ")
}

// DescribeMade describes a table that has just been made.
func DescribeMade(ctx context.Context, source fdw.Source, name Name) (fdw.TableDescription, error) {
	described, err := source.Describe(ctx, fdw.DescribeRequest{Table: &plan.Table{Options: name.Description().Options}})
	switch {
	case err != nil:
		return fdw.TableDescription{}, err
	case len(described.Skipped) > 0:
		return fdw.TableDescription{}, described.Skipped[0].Err
	}
	return described.Tables[0], nil
}

// ColumnTypes lists the types of the columns that rows have.
func ColumnTypes(rows fdw.Rows) []types.Type {
	list := make([]types.Type, len(rows.Columns))
	for i, index := range rows.Columns {
		list[i] = rows.Table.Columns[index].Type
	}
	return list
}

// Batches ranges over a reader. An error comes last.
func Batches(reader fdw.Reader) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for {
			batch, err := reader.Next()
			if errors.Is(err, io.EOF) || !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// Peek tells whether a reader has only a few small rows, and gives a reader of them all.
func Peek(reader fdw.Reader, limit int) (all fdw.Reader, few bool, _ error) {
	var held []arrow.RecordBatch
	var count, bytes int64
	for batch, err := range Batches(reader) {
		if err != nil {
			return nil, false, err
		}
		held, count, bytes = append(held, batch), count+batch.NumRows(), bytes+types.BatchBytes(batch)
		if count > int64(limit) || bytes > batchBytes && count > 1 {
			return &resumed{held, reader}, false, nil
		}
	}
	return fdw.Batches(held...), true, nil
}

// Few gives the values of rows that number at most limit. Otherwise it gives a reader of them all.
func Few(rows fdw.Rows, limit int) (few [][]types.Value, many fdw.Reader, _ error) {
	all, isFew, err := Peek(rows.Reader, limit)
	if !isFew {
		return nil, all, err
	}
	columns := ColumnTypes(rows)
	for batch, err := range Batches(all) {
		if err != nil {
			return nil, nil, err
		}
		for row := range int(batch.NumRows()) {
			values := make([]types.Value, len(columns))
			for i, t := range columns {
				values[i] = types.ValueAt(batch.Column(i), t, row)
			}
			few = append(few, values)
		}
	}
	return few, nil, nil
}

type resumed struct {
	held []arrow.RecordBatch
	fdw.Reader
}

func (r *resumed) Next() (arrow.RecordBatch, error) {
	if len(r.held) == 0 {
		return r.Reader.Next()
	}
	next := r.held[0]
	r.held = r.held[1:]
	return next, nil
}

// Stream is the bytes of a bulk load, encoded batch by batch as a driver reads them.
type Stream struct {
	Rows    fdw.Reader
	Encode  func(dst []byte, batch arrow.RecordBatch) ([]byte, error)
	Pending []byte // at first, the header
	// Err is why the stream ended, as it was before a driver wrapped it. It is io.EOF after all the rows.
	Err   error
	Count int64

	buffer []byte
	mutex  sync.Mutex
	ended  bool
}

func (s *Stream) Read(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended {
		return 0, io.ErrClosedPipe
	}
	for len(s.Pending) == 0 {
		if s.Err != nil {
			return 0, s.Err
		}
		var batch arrow.RecordBatch
		if batch, s.Err = s.Rows.Next(); s.Err == nil {
			if s.buffer, s.Err = s.Encode(s.buffer[:0], batch); s.Err == nil {
				s.Pending, s.Count = s.buffer, s.Count+batch.NumRows()
			}
		}
	}
	n := copy(p, s.Pending)
	s.Pending = s.Pending[n:]
	return n, nil
}

// End gives the error of the rows, if they had one. They are not read after it,
// although a driver's goroutine may outlive a load whose connection was lost.
func (s *Stream) End() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ended = true; errors.Is(s.Err, io.EOF) {
		return nil
	}
	return s.Err
}
