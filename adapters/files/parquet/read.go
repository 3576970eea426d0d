package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	batchRows  = 16 << 10
	batchBytes = 1 << 20
)

type reader struct {
	*opened
	scan   *format.Scan
	needed []int
	places []int // of all the table's columns
}

// Read implements format.Format. Each row group is a task.
func (Format) Read(ctx context.Context, scan *format.Scan, f format.File, data folder.File, submit func(format.Task) bool) (err error) {
	defer guard(f.Name, &err)
	r := &reader{scan: scan, needed: scan.Needed()}
	if r.opened, err = open(f, data); err != nil {
		return err
	}
	r.places, _ = format.Match(scan.Columns, r.names)
	if err := scan.CheckPlaces(f, r.places, r.names); err != nil {
		return err
	}
	footer, before := r.ParquetReader().MetaData(), int64(0)
	for index := range r.ParquetReader().NumRowGroups() {
		group, first := footer.RowGroup(index), before+1
		before += group.NumRows()
		scan.Groups.Add(nil)
		if !scan.MayMatch(func(column int) (format.Bounds, bool) { return r.bounds(group, column) }) {
			scan.PrunedGroups.Add(nil)
		} else if !submit(func(emit func(format.Rows) bool) error { return r.readGroup(ctx, index, first, emit) }) {
			break
		}
	}
	return nil
}

func (r *reader) bounds(group *metadata.RowGroupMetaData, column int) (b format.Bounds, known bool) {
	if r.places[column] < 0 {
		return format.Bounds{Nulls: true}, true
	}
	f, t := r.fields[r.places[column]], r.scan.Columns[column].Type
	chunk, err := group.ColumnChunk(f.leaves[0])
	// A modifier may round a value out of its bounds, and a misfit may become NULL.
	if err != nil || len(f.Children) > 0 || !sameValues(f.natural, t) || r.scan.Options[format.MismatchOption] == "null" {
		return b, false
	}
	stats, err := chunk.Statistics()
	if err != nil || stats == nil {
		return b, false
	}
	b.Nulls = !stats.HasNullCount() || stats.NullCount() > 0
	if !stats.HasMinMax() {
		return b, stats.HasNullCount() && stats.NullCount() == group.NumRows()
	}
	switch s := stats.(type) {
	case *metadata.Int32Statistics:
		b.Min, b.Max = f.bound(int64(s.Min())), f.bound(int64(s.Max()))
	case *metadata.Int64Statistics:
		b.Min, b.Max = f.bound(s.Min()), f.bound(s.Max())
	case *metadata.ByteArrayStatistics:
		if f.natural.OID == types.Text {
			b.Min, b.Max = string(s.Min()), string(s.Max())
		}
	}
	return b, b.Min != nil && b.Max != nil
}

func sameValues(stored, declared types.Type) bool {
	return stored == declared || stored.OID.IsInteger() && declared.OID.IsInteger() || stored.OID == types.Text && declared.OID == types.Varchar && declared.Mod == types.NoMod
}

// bound is the value that an integer of the statistics stands for, or nil if it is not known.
func (f field) bound(n int64) types.Value {
	switch t := f.Field.Type.(type) {
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		return n
	case *arrow.Date32Type:
		return types.Days(n)
	case *arrow.TimestampType:
		if micros, ok := toMicros(n, t.Unit); ok {
			return types.Micros(micros)
		}
	}
	return nil
}

func (r *reader) readGroup(ctx context.Context, index int, first int64, emit func(format.Rows) bool) (err error) {
	defer guard(r.Name, &err)
	group := r.ParquetReader().MetaData().RowGroup(index)
	columns, bytes := make([]columnReader, len(r.needed)), int64(1)
	for i, column := range r.needed {
		if r.places[column] < 0 {
			continue
		}
		f, leaves := r.fields[r.places[column]], map[int]bool{}
		for _, leaf := range f.leaves {
			chunk, err := group.ColumnChunk(leaf)
			if err != nil {
				return err
			}
			leaves[leaf], bytes = true, bytes+chunk.TotalUncompressedSize()
		}
		if columns[i], err = r.openColumn(ctx, f, leaves, index); err != nil {
			return err
		}
	}
	size := max(1, min(batchRows, group.NumRows()*batchBytes/bytes))
	for done := int64(0); done < group.NumRows(); done += size {
		lines := make([]int64, min(size, group.NumRows()-done))
		for i := range lines {
			lines[i] = first + done + int64(i)
		}
		stored := make([]arrow.Array, len(columns))
		for i, column := range columns {
			if column == nil { // the file lacks it
				continue
			}
			if stored[i], err = column(len(lines)); err != nil {
				return fmt.Errorf("column %q, from row %d: %w", r.scan.Columns[r.needed[i]].Name, lines[0], err)
			}
		}
		rows, err := r.convert(ctx, stored, lines)
		if err != nil || !emit(rows) {
			return err
		}
	}
	return nil
}

// columnReader gives the next rows of one column of a row group.
type columnReader func(rows int) (arrow.Array, error)

var errShort = errors.New("it has fewer values than its row group has rows")

func (r *reader) openColumn(ctx context.Context, f field, leaves map[int]bool, group int) (columnReader, error) {
	if f.Field.Type.ID() == arrow.STRING && f.path == nil {
		chunk, err := r.ParquetReader().RowGroup(group).Column(f.leaves[0])
		if err != nil {
			return nil, err
		}
		return (&texts{from: chunk.(*file.ByteArrayColumnChunkReader)}).next, nil
	}
	from, err := r.GetFieldReader(ctx, f.top, leaves, []int{group})
	return func(rows int) (arrow.Array, error) { return f.next(from, rows) }, err
}

func (f field) next(from *pqarrow.ColumnReader, rows int) (arrow.Array, error) {
	chunks, err := from.NextBatch(int64(rows))
	if err != nil {
		return nil, err
	} else if chunks.Len() != rows {
		return nil, errShort
	}
	values := chunks.Chunk(0)
	if len(chunks.Chunks()) > 1 {
		if values, err = array.Concatenate(chunks.Chunks(), memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	for range f.path { // each struct was read with this one field
		values = nullWhere(values, values.(*array.Struct).Field(0))
	}
	return values, nil
}

// nullWhere makes a struct's field NULL where the struct is, which a required field is not.
func nullWhere(parent, child arrow.Array) arrow.Array {
	if parent.NullN() == 0 || child.DataType().ID() == arrow.NULL {
		return child
	}
	data := child.Data()
	bits, nulls := make([]byte, (data.Offset()+data.Len()+7)/8), 0
	for row := range child.Len() {
		if at := data.Offset() + row; parent.IsValid(row) && child.IsValid(row) {
			bits[at/8] |= 1 << (at % 8)
		} else {
			nulls++
		}
	}
	masked := data.(*array.Data).Copy()
	masked.Buffers()[0] = memory.NewBufferBytes(bits)
	masked.SetNullN(nulls)
	return array.MakeFromData(masked)
}

func (r *reader) convert(ctx context.Context, stored []arrow.Array, lines []int64) (format.Rows, error) {
	rows, skip, err := r.scan.Decode(format.Fault{File: r.Name, Unit: "row"}, r.needed, lines, func(i int, misfit format.Misfit) arrow.Array {
		t := r.scan.Columns[r.needed[i]].Type
		if stored[i] == nil {
			return array.MakeArrayOfNull(memory.DefaultAllocator, t.Arrow(), len(lines))
		}
		return r.fields[r.places[r.needed[i]]].convert(stored[i], t, format.Style{Env: format.Neutral, DateOrder: r.scan.Options[format.DateOrderOption]}, misfit)
	})
	if skip == nil {
		return rows, err
	}
	kept := array.NewInt32Builder(memory.DefaultAllocator)
	rows.Lines = nil
	for row, line := range lines {
		if !skip[line] {
			kept.Append(int32(row))
			rows.Lines = append(rows.Lines, line)
		}
	}
	indexes := kept.NewArray()
	for i, column := range rows.Columns {
		if rows.Columns[i], err = compute.TakeArray(ctx, column, indexes); err != nil {
			break
		}
	}
	return rows, err
}
