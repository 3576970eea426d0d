// Package jsonl reads and writes JSON Lines. A file makes the tables and columns that a
// MongoDB collection of the same documents would.
package jsonl

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Format implements format.Format.
type Format struct{}

// Count implements format.Format.
func (Format) Count(ctx context.Context, file format.File) (float64, error) {
	return format.CountLines(ctx, file)
}

// Paths reads the options that say where a table's rows and columns lie in a document.
func Paths(table format.Table) (*schema.Table, error) {
	// A string can hold a value of any type here, so the types that BSON lacks need not be refused.
	untyped := make([]plan.TableColumn, len(table.Columns))
	for i, column := range table.Columns {
		untyped[i] = plan.TableColumn{Name: format.FieldName(column), Type: column.Type, Options: column.Options}
		if !schema.Readable(column.Type.OID) {
			untyped[i].Type = types.Text.Type()
		}
	}
	return schema.New(&plan.Table{Name: table.Name, Options: table.Options, Columns: untyped}, "")
}

func wholeLines(data []byte) int { return bytes.LastIndexByte(data, '\n') + 1 }

// Read implements format.Format.
func (Format) Read(_ context.Context, scan *format.Scan, file format.File, data folder.File, submit func(format.Task) bool) error {
	table, err := Paths(scan.Table)
	if err != nil {
		return err
	}
	text, err := format.NewText(file, data, scan.Options[format.EncodingOption])
	if err != nil {
		return err
	}
	needed := scan.Needed()
	styles := make([]format.Style, len(needed))
	for i := range styles {
		styles[i] = format.Style{Env: scan.Env, DateOrder: scan.Options[format.DateOrderOption]}
	}
	return text.Each(wholeLines, func(chunk format.Chunk) bool {
		return submit(func(emit func(format.Rows) bool) error {
			defer chunk.Release()
			w := newWalker(table, scan, needed, chunk.Data, file.Own())
			corrupt := w.lines(chunk.Line, func(line int64, text []byte) error { return scan.Corrupt(faultOf(file, line, text)) })
			rows, err := scan.Parse(file, w.grid, needed, styles)
			if err != nil {
				return err
			}
			emit(rows)
			return corrupt
		})
	})
}

// faultOf says why a line is not a JSON object.
func faultOf(file format.File, line int64, text []byte) *format.Fault {
	in := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	value, err := in.ReadValue()
	offset, cause := int(in.InputOffset()), "more follows the JSON object"
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, cause = int(syntax.ByteOffset), syntax.Err.Error()
	} else if value.Kind() != '{' {
		offset, cause = 0, "it is not a JSON object"
	} else if len(bytes.TrimSpace(text[offset:])) == 0 {
		offset, cause = 0, fmt.Sprintf("it is nested more than %d levels deep", maxDepth)
	}
	report := types.Errorf(pgerrcode.BadCopyFileFormat, "invalid JSON Lines: %s", cause)
	if start := bytes.TrimSpace(text); start[0] == '[' || string(start) == "{" {
		report = report.WithHint("Each line must be one whole object. Convert a JSON array, or indented JSON, first.")
	} else if !document.ValidText(text) {
		report = report.WithHint("If the file is not in UTF-8, set the table's option %s.", format.EncodingOption)
	}
	return &format.Fault{File: file.Name, Line: line, Column: strconv.Itoa(len(bytes.Runes(text[:offset])) + 1), Cause: report}
}
