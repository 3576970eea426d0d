// Package spool holds rows for temporary tables and cursors: a list of Arrow batches
// that grows at its end, and moves to a file when it outgrows a small budget.
package spool

import (
	"bytes"
	"context"
	"io"
	"os"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	memoryBudget = 4 << 20
	// So many batches of fewer than smallRows rows are merged, which keeps a table that
	// was filled row by row quick to scan.
	mergeCount = 64
	smallRows  = 2048
)

// Spool is a list of rows. It is safe for concurrent use.
type Spool struct {
	host    *fdw.Host
	columns []types.Type

	mu       sync.Mutex
	segments []segment // the spilled ones come first
	rows     int64
	spilled  int
	memory   int64
	file     *os.File
	fileSize int64 // as taken from the budget
	// The spilled segment that was read last: a cursor comes back to it for each row.
	cachedIndex int
	cached      arrow.RecordBatch
}

// segment holds the rows from first to the next segment's first.
type segment struct {
	first        int64
	batch        arrow.RecordBatch // nil once it is spilled
	offset, size int64             // in the file; size alone counts memory
}

// New makes an empty spool, which spills within the host's budget.
func New(host *fdw.Host, columns []types.Type) *Spool { return &Spool{host: host, columns: columns} }

// Len is the number of rows.
func (s *Spool) Len() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows
}

// Append adds rows at the end.
func (s *Spool) Append(batch arrow.RecordBatch) error {
	if batch.NumRows() == 0 {
		return nil
	}
	batch, err := s.conform(batch)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.push(batch)
	if err := s.mergeTail(); err != nil {
		return err
	}
	if s.memory > memoryBudget {
		return s.spill()
	}
	return nil
}

// conform gives each column its type's own layout, which a query's numerics may lack.
func (s *Spool) conform(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(s.columns))
	for i, t := range s.columns {
		columns[i] = batch.Column(i)
		if arrow.TypeEqual(columns[i].DataType(), t.Arrow()) {
			continue
		}
		builder := types.NewBuilder(t)
		for row := range columns[i].Len() {
			if err := types.Append(builder, types.ValueAt(columns[i], t, row)); err != nil {
				return nil, err
			}
		}
		columns[i] = builder.NewArray()
	}
	return types.NewBatch(columns, int(batch.NumRows())), nil
}

func (s *Spool) push(batch arrow.RecordBatch) {
	var size int64
	for _, column := range batch.Columns() {
		size += int64(column.Data().SizeInBytes())
	}
	s.segments = append(s.segments, segment{first: s.rows, batch: batch, size: size})
	s.rows += batch.NumRows()
	s.memory += size
}

func (s *Spool) mergeTail() error {
	start := len(s.segments) - mergeCount
	if start < s.spilled {
		return nil
	}
	tail := s.segments[start:]
	for _, part := range tail {
		if part.batch.NumRows() >= smallRows {
			return nil
		}
	}
	columns := make([]arrow.Array, len(s.columns))
	parts := make([]arrow.Array, len(tail))
	for i := range columns {
		for j, part := range tail {
			parts[j] = part.batch.Column(i)
		}
		var err error
		if columns[i], err = array.Concatenate(parts, memory.DefaultAllocator); err != nil {
			return err
		}
	}
	merged := types.NewBatch(columns, int(s.rows-tail[0].first))
	s.cut(tail[0].first)
	s.push(merged)
	return nil
}

func (s *Spool) spill() error {
	if s.file == nil {
		var err error
		if s.file, err = s.host.TempFile(); err != nil {
			return fileError(err)
		}
	}
	var encoded bytes.Buffer
	for ; s.spilled < len(s.segments); s.spilled++ {
		part := &s.segments[s.spilled]
		if s.spilled > 0 {
			part.offset = s.segments[s.spilled-1].offset + s.segments[s.spilled-1].size
		}
		encoded.Reset()
		if err := ipc.NewWriter(&encoded, ipc.WithSchema(part.batch.Schema())).Write(part.batch); err != nil {
			return err
		}
		if growth := part.offset + int64(encoded.Len()) - s.fileSize; growth > 0 {
			if err := s.host.Spill.Take(growth); err != nil {
				return err
			}
			s.fileSize += growth
		}
		if _, err := s.file.WriteAt(encoded.Bytes(), part.offset); err != nil {
			return fileError(err)
		}
		s.memory -= part.size
		part.batch, part.size = nil, int64(encoded.Len())
	}
	return nil
}

// Truncate keeps only the first rows.
func (s *Spool) Truncate(rows int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rows < s.rows {
		s.cut(rows)
	}
}

func (s *Spool) cut(rows int64) {
	keep := s.find(rows-1) + 1
	for _, part := range s.segments[max(keep, s.spilled):] {
		s.memory -= part.size
	}
	clear(s.segments[keep:])
	s.segments, s.spilled, s.rows, s.cached = s.segments[:keep], min(s.spilled, keep), rows, nil
	if keep > s.spilled {
		last := &s.segments[keep-1]
		last.batch = last.batch.NewSlice(0, rows-last.first)
	}
}

// find gives the index of the segment that holds a row.
func (s *Spool) find(row int64) int {
	return sort.Search(len(s.segments), func(i int) bool { return s.segments[i].first > row }) - 1
}

// Slice returns at least one of the rows from index from, and none from index to.
func (s *Spool) Slice(from, to int64) (arrow.RecordBatch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if to > s.rows {
		return nil, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "the rows that were being read have been discarded")
	}
	index := s.find(from)
	if index+1 < len(s.segments) {
		to = min(to, s.segments[index+1].first)
	}
	batch, err := s.load(index)
	if err != nil {
		return nil, fileError(err)
	}
	first := s.segments[index].first
	return batch.NewSlice(from-first, to-first), nil
}

func (s *Spool) load(index int) (arrow.RecordBatch, error) {
	part := s.segments[index]
	if part.batch != nil {
		return part.batch, nil
	}
	if s.cached == nil || s.cachedIndex != index {
		reader, err := ipc.NewReader(io.NewSectionReader(s.file, part.offset, part.size))
		if err != nil {
			return nil, err
		}
		batch, err := reader.Read()
		if err != nil {
			return nil, err
		}
		s.cachedIndex, s.cached = index, batch
	}
	return s.cached, nil
}

// Close drops the rows and the file.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut(0)
	if s.file != nil {
		_ = s.file.Close()
		s.host.Spill.Release(s.fileSize)
		s.file, s.fileSize = nil, 0
	}
}

func fileError(err error) error {
	return types.Errorf(pgerrcode.IOError, "could not use a temporary file: %v", err)
}

// Read yields the first rows, each batch passed through project.
func (s *Spool) Read(ctx context.Context, rows int64, project func(arrow.RecordBatch) arrow.RecordBatch) fdw.Reader {
	return &reader{ctx: ctx, spool: s, end: rows, project: project}
}

type reader struct {
	ctx       context.Context
	spool     *Spool
	next, end int64
	project   func(arrow.RecordBatch) arrow.RecordBatch
}

func (r *reader) Next() (arrow.RecordBatch, error) {
	if r.next == r.end {
		return nil, io.EOF
	}
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	batch, err := r.spool.Slice(r.next, r.end)
	if err != nil {
		return nil, err
	}
	r.next += batch.NumRows()
	return r.project(batch), nil
}

func (r *reader) Close() {}
