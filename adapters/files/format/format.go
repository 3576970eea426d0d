// Package format is the contract between the files adapter and its formats, and what they share.
package format

import (
	"context"
	"io"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The options that several formats read.
const (
	EncodingOption  = "encoding"
	OnErrorOption   = "on_error"
	MismatchOption  = "on_mismatch"
	MissingOption   = "missing_columns"
	SampleOption    = "sample_size"
	DateOrderOption = "date_order"
	// FieldOption is a column's name in the files, where that differs from its own.
	FieldOption = "field"
)

// Format is a kind of file.
type Format interface {
	// Infer describes the table that some files make, and then its child tables.
	Infer(ctx context.Context, sample Sample) ([]fdw.TableDescription, error)
	// Count estimates a file's rows.
	Count(ctx context.Context, file File) (float64, error)
	// Read submits tasks that give the file's rows in order. It closes nothing.
	Read(ctx context.Context, scan *Scan, file File, data folder.File, submit func(Task) bool) error
	// NewWriter starts a file.
	NewWriter(ctx context.Context, to io.Writer, target Target) (Writer, error)
}

// Table is the part of a table that files hold: all but its partition and system columns.
type Table struct {
	Name    string
	Options plan.Options
	Columns []plan.TableColumn
}

// File is a listed file.
type File struct {
	folder.Entry
	Root folder.Root
}

// OwnPrefix starts the names that pgweave gives to files.
const OwnPrefix = "pgweave-"

// Own reports whether pgweave named the file, so that its rows need no guessing.
func (f File) Own() bool { return strings.HasPrefix(path.Base(f.Name), OwnPrefix) }

// Sample is what a table is inferred from.
type Sample struct {
	Name    string
	Options plan.Options // the format may add to them
	Files   []File
	Rows    int // of each file
	Known   []fdw.TableDescription
	Names   fdw.Names // of the tables in the schema
}

// Task decodes a piece of a file. It stops if emit returns false.
type Task func(emit func(Rows) bool) error

// Rows has an array for each of Scan.Wanted, and each row's line or its number in the file.
type Rows struct {
	Columns []arrow.Array
	Lines   []int64
}

// Target is a file to write.
type Target struct {
	Table
	File
	// Extend is set if the file exists, and its rows are to come first.
	Extend bool
}

// Writer takes batches with each of the table's columns.
type Writer interface {
	Write(batch arrow.RecordBatch) error
	// Close ends the file's data, and leaves the file open.
	Close() error
}

// FieldName is a column's name in the files.
func FieldName(column plan.TableColumn) string {
	if name, ok := column.Options[FieldOption]; ok {
		return name
	}
	return column.Name
}

// NewColumn makes the column for a field, whose name may be too long or taken.
func NewColumn(field string, t types.Type, names fdw.Names) plan.TableColumn {
	column := plan.TableColumn{Name: names.Claim(field), Type: t}
	if column.Name != field {
		column.Options = plan.Options{FieldOption: field}
	}
	return column
}

// Match finds each column among a file's fields, or gives -1. Letter case counts only where it must.
func Match(columns []plan.TableColumn, fields []string) (places []int, found int) {
	exact, folded := make(map[string]int, len(fields)), make(map[string]int, len(fields))
	for i, field := range fields {
		exact[field] = i + 1
		if lower := strings.ToLower(field); folded[lower] == 0 {
			folded[lower] = i + 1
		} else {
			folded[lower] = -1
		}
	}
	places = make([]int, len(columns))
	for i, column := range columns {
		name := FieldName(column)
		if places[i] = exact[name] - 1; places[i] < 0 {
			places[i] = max(folded[strings.ToLower(strings.TrimSpace(name))]-1, -1)
		}
		if places[i] >= 0 {
			found++
		}
	}
	return places, found
}

// CheckPlaces refuses a file that lacks a column, unless the table reads those as NULL.
func (t Table) CheckPlaces(file File, places []int, fields []string) error {
	for i, place := range places {
		if place < 0 && t.Options[MissingOption] != "null" {
			return types.Errorf(pgerrcode.BadCopyFileFormat, "file %q has no column %q", file.Name, FieldName(t.Columns[i])).
				WithDetail("Its columns are: %.500s.", strings.ToValidUTF8(strings.Join(fields, ", "), "?")).
				WithHint("Run CALL pgweave.refresh if the table is inferred, or set its option %s 'null'.", MissingOption)
		}
	}
	return nil
}
