// Package segment reads Druid's segment files, in the formats v9 and v10.
//
// The files are mapped, so any read can meet damage or a memory fault. Columns,
// cursors, dictionaries and bitmaps, and the bytes that they return, may therefore
// be used only inside Segment.Guard, which turns both into an error.
package segment

import (
	"math"
	"sort"
	"sync"
	"sync/atomic"
)

// TimeColumn holds each row's time, in milliseconds since 1970.
const TimeColumn = "__time"

// Segment is an opened segment. It is safe for concurrent use.
type Segment struct {
	name  string
	files []file
	users atomic.Int64 // the running guards, and 1 until Close
	once  sync.Once

	entries     map[string][]byte
	base        string                 // what precedes a column's name in its entry's
	names       []string               // of the columns
	described   map[string]*descriptor // nil for a column whose entry begins with its descriptor
	start, end  int64
	sorted      bool
	aggregators []map[string]any

	rows    int
	time    *Longs
	marks   []atomic.Int64 // see mark
	columns sync.Map
}

// Open maps the segment in a folder, or in a v10 file. Errors call it by the given name.
func Open(path, name string) (*Segment, error) {
	return open(name, func(s *Segment) { s.load(s.folder(path)) })
}

func open(name string, load func(*Segment)) (*Segment, error) {
	s := &Segment{name: name, entries: map[string][]byte{}, described: map[string]*descriptor{}}
	s.users.Store(1)
	err := s.Guard(func() error {
		load(s)
		time, ok := s.Column(TimeColumn).(*Longs)
		check(ok && time.nulls == nil, "it has no valid column %s", TimeColumn)
		s.time, s.rows = time, time.values.length
		s.marks = make([]atomic.Int64, s.rows/markStride+2)
		return nil
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close unmaps the files once the running guards have ended. Later guards fail.
func (s *Segment) Close() { s.once.Do(s.release) }

// Name is what errors call the segment.
func (s *Segment) Name() string { return s.name }

// Rows counts the stored rows.
func (s *Segment) Rows() int { return s.rows }

// Interval gives the bounds that the file records, in milliseconds. The end is exclusive.
func (s *Segment) Interval() (start, end int64) { return s.start, s.end }

// SortedByTime says whether the rows are in ascending order of time.
func (s *Segment) SortedByTime() bool { return s.sorted }

// Aggregator gives the JSON object that says how a metric rolls up, or nil for any other column.
func (s *Segment) Aggregator(name string) map[string]any {
	for _, aggregator := range s.aggregators {
		if aggregator["name"] == name {
			return aggregator
		}
	}
	return nil
}

// Size counts the mapped bytes.
func (s *Segment) Size() (size int64) {
	for _, f := range s.files {
		size += int64(len(f.data))
	}
	return size
}

// Names lists the time, the dimensions and then the metrics. The caller must not change the list.
func (s *Segment) Names() []string { return s.names }

// Time is the column TimeColumn, which has no nulls.
func (s *Segment) Time() *Longs { return s.time }

// Column parses a column's headers, once. It gives nil if the segment stores no value under that name.
func (s *Segment) Column(name string) Column {
	if known, ok := s.columns.Load(name); ok {
		column, _ := known.(Column)
		return column
	}
	d, ok := s.described[name]
	if !ok {
		return nil
	}
	column := s.parseColumn(name, d)
	s.columns.Store(name, column)
	return column
}

const markStride = 8192 // the rows in a block of plain longs

// SearchTime gives the first row at or after a time, or Rows. The segment must be sorted by time.
func (s *Segment) SearchTime(millis int64) int {
	if s.rows == 0 {
		return 0
	}
	times := s.time.Cursor()
	defer times.Close()
	last := len(s.marks) - 1
	if s.mark(times, last) < millis {
		return s.rows
	}
	next := sort.Search(last, func(i int) bool { return s.mark(times, i) >= millis })
	if next == 0 {
		return 0
	}
	from := (next - 1) * markStride
	values := times.View(from, min(from+markStride, s.rows))
	return from + sort.Search(len(values), func(i int) bool { return values[i] >= millis })
}

// mark gives the time of row i*markStride, or of the last row. Marks are remembered,
// with the sign bit flipped so that 0 means unknown, and a repeated search unpacks one block.
func (s *Segment) mark(times *Cursor[int64], i int) int64 {
	flipped := s.marks[i].Load()
	if flipped == 0 {
		flipped = times.At(min(i*markStride, s.rows-1)) ^ math.MinInt64
		s.marks[i].Store(flipped)
	}
	return flipped ^ math.MinInt64
}
