// Package csv reads and writes delimited text, as programs and spreadsheets save it.
package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
)

// The options of a table.
const (
	DelimiterOption = "delimiter"
	HeaderOption    = "header"
	SkipOption      = "skip"
	NullOption      = "null"
	DecimalOption   = "decimal"
	ZerosOption     = "leading_zeros"
	EmptyOption     = "empty_rows"
)

// Format implements format.Format.
type Format struct{}

// Count implements format.Format.
func (Format) Count(ctx context.Context, file format.File) (float64, error) {
	return format.CountLines(ctx, file)
}

type reader struct {
	*layout
	scan      *format.Scan
	file      format.File
	needed    []int
	places    []int // of the needed columns
	styles    []format.Style
	keepEmpty bool
}

func keepsEmptyRows(file format.File, table format.Table) bool {
	return file.Own() || table.Options[EmptyOption] == "keep"
}

// Read implements format.Format.
func (Format) Read(_ context.Context, scan *format.Scan, file format.File, data folder.File, submit func(format.Task) bool) error {
	text, err := format.NewText(file, data, scan.Options[format.EncodingOption])
	if err != nil {
		return err
	}
	r := &reader{scan: scan, file: file, needed: scan.Needed(), keepEmpty: keepsEmptyRows(file, scan.Table)}
	if r.layout, err = readLayout(text, scan.Options, scan.Columns); err != nil {
		return err
	}
	if len(r.fields) == 0 && r.keepEmpty { // no header, and only NULLs
		r.fields = row{fields: make([]string, len(scan.Columns))}.names()
	}
	places, err := r.layout.places(file, scan.Table)
	if err != nil {
		return err
	}
	styles := r.layout.styles(scan.Env, scan.Table, places)
	for _, column := range r.needed {
		r.places, r.styles = append(r.places, places[column]), append(r.styles, styles[column])
	}
	return text.Each(r.whole, func(chunk format.Chunk) bool {
		return submit(func(emit func(format.Rows) bool) error {
			defer chunk.Release()
			grid, corrupt := r.cut(chunk)
			rows, err := scan.Parse(file, grid, r.needed, r.styles)
			if err != nil {
				return err
			}
			emit(rows)
			return corrupt
		})
	})
}

// cut gives the rows before the corrupt record that ends the scan, if there is one.
func (r *reader) cut(chunk format.Chunk) (*format.Grid, error) {
	grid := format.NewGrid(chunk.Data, len(r.needed), min(bytes.Count(chunk.Data, []byte("\n")), len(chunk.Data)/max(1, len(r.fields)))+1)
	for in := r.records(chunk.Data, chunk.Line); in.more(); {
		start, line := in.at, in.line
		err := in.next()
		fits := len(in.cells) == len(r.fields)
		if in.empty(start) && (!fits || !r.keepEmpty) {
			if fits {
				r.scan.Empty.Add(nil)
			}
			continue
		}
		if err != nil || !fits && !r.endsEmpty(in.cells) {
			if err := r.corrupt(in, line, err); err != nil {
				return grid, err
			}
			continue
		}
		grid.Lines = append(grid.Lines, line)
		for i, place := range r.places {
			cell := format.Null
			if uint(place) < uint(len(in.cells)) {
				cell = in.cells[place]
			}
			grid.Cells[i] = append(grid.Cells[i], cell)
		}
	}
	return grid, nil
}

// endsEmpty reports whether a record differs from the header only by a delimiter at the end of either.
func (l *layout) endsEmpty(cells []format.Cell) bool {
	n := len(l.fields)
	if len(cells) == n-1 {
		return l.openEnded
	}
	// Only if all rows are so, since one such row more likely has a stray delimiter in a value.
	return len(cells) == n+1 && cells[n] == format.Null && l.trailing()
}

func (l *layout) trailing() bool {
	first := l.rows[:min(len(l.rows), 10)]
	return len(first) > 1 && !slices.ContainsFunc(first, func(r row) bool { return len(r.fields) != len(l.fields)+1 })
}

func (r *reader) corrupt(in *records, line int64, cause error) error {
	fault := &format.Fault{File: r.file.Name, Line: line, Column: r.column(len(in.cells) - 1), Cause: cause}
	if cause == nil {
		fault.Column = r.column(min(len(in.cells), len(r.fields)))
		fault.Cause = fmt.Errorf("the record has %d fields instead of %d", len(in.cells), len(r.fields))
	}
	// A stray quote swallows the records after it, so nobody can tell how many would be skipped.
	if errors.Is(cause, errUnclosed) || cause != nil && in.line > line+1 {
		return fault.Report().WithHint("Put the whole value in quotes, and double each quote within it.")
	}
	return r.scan.Corrupt(fault)
}
