package csv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Infer implements format.Format.
func (Format) Infer(ctx context.Context, sample format.Sample) ([]fdw.TableDescription, error) {
	s := &survey{Sample: sample, table: fdw.TableDescription{Name: sample.Name, Options: sample.Options}, names: fdw.Names{}}
	s.Options[ZerosOption] = cmp.Or(s.Options[ZerosOption], "keep")
	if s.Options[HeaderOption] == "" && len(s.Files) > 0 && !s.Files[0].Own() {
		if err := format.WithText(ctx, s.Files[0], s.Options[format.EncodingOption], s.findHeader); err != nil {
			return nil, err
		}
	}
	for _, file := range s.Files {
		if err := format.WithText(ctx, file, s.Options[format.EncodingOption], s.read); err != nil {
			return nil, err
		}
	}
	columns := s.table.Columns[:0]
	for i, column := range s.table.Columns {
		// A delimiter at the end of each line makes no column.
		if s.guesses[i] == 0 && column.Name == numbered(i) && i > 0 && i == len(s.guesses)-1 && s.Options[HeaderOption] != "false" {
			continue
		}
		column.Type = cmp.Or(s.guesses[i].Type(), s.knownType(column.Name), types.Text).Type()
		columns = append(columns, column)
	}
	if s.table.Columns = columns; len(columns) == 0 {
		return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q is empty, so its columns are not known", s.Files[0].Name)
	}
	return []fdw.TableDescription{s.table}, nil
}

type survey struct {
	format.Sample
	table   fdw.TableDescription
	names   fdw.Names
	guesses []format.Guess
}

func (s *survey) knownType(name string) types.OID {
	for _, table := range s.Known {
		if i := slices.IndexFunc(table.Columns, func(c plan.TableColumn) bool { return c.Name == name }); i >= 0 {
			return table.Columns[i].Type.OID
		}
	}
	return 0
}

// findHeader takes the first row for data if it has a value wherever the rows below have numbers or dates.
func (s *survey) findHeader(text *format.Text) error {
	l, err := readLayout(text, s.Options, nil)
	if err != nil {
		return err
	}
	values := 0
	for i, name := range l.fields {
		var below format.Guess
		for _, r := range l.rows {
			if i < len(r.fields) {
				below.Observe(r.fields[i])
			}
		}
		if below.Type() != types.Text && name != numbered(i) {
			if base, _, _ := strings.Cut(name, "_"); !isValue(base) { // names made a repeated value distinct
				return nil
			}
			values++
		}
	}
	if values > 0 {
		s.Options[HeaderOption] = "false"
	}
	return nil
}

func (s *survey) read(text *format.Text) error {
	l, err := readLayout(text, s.Options, s.table.Columns)
	if err != nil || len(l.fields) == 0 {
		return err
	}
	if l.titles {
		s.table.Comment = fmt.Sprintf("The header of %s is on line %d. The lines above it are not read.", text.Name, l.headerLine)
	}
	places, found := format.Match(s.table.Columns, l.fields)
	if len(places) > 0 && (found < len(places) || found < len(l.fields)) {
		s.Options[format.MissingOption] = cmp.Or(s.Options[format.MissingOption], "null")
	}
	columns := make([]int, len(l.fields))
	for field, name := range l.fields {
		if columns[field] = slices.Index(places, field); columns[field] < 0 {
			columns[field] = len(s.guesses)
			s.table.Columns, s.guesses = append(s.table.Columns, format.NewColumn(name, types.Type{}, s.names)), append(s.guesses, 0)
		}
	}
	rows := 0
	return text.Each(l.whole, func(chunk format.Chunk) bool {
		defer chunk.Release()
		for in := l.records(chunk.Data, chunk.Line); in.more() && rows < s.Rows; rows++ {
			if in.next() == nil && (len(in.cells) == len(columns) || l.endsEmpty(in.cells)) {
				for field, cell := range in.cells[:min(len(in.cells), len(columns))] {
					s.guesses[columns[field]].Observe(in.text(cell))
				}
			}
		}
		return rows < s.Rows
	})
}
