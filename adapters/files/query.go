package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

type query struct {
	*source
	env     *types.Env
	scan    *plan.Scan
	output  []*plan.Column
	columns map[plan.ColumnID]int // to indexes into the table's columns
	// last is the latest selection, and ran the one that was read.
	last, ran atomic.Pointer[selection]
}

// selection is the files that a query reads.
type selection struct {
	*layout
	*format.Scan
	format format.Format
	files  []selected
	listed int
}

type selected struct {
	format.File
	constants map[int]types.Value
}

func (q *query) Native() string {
	text := "read " + cmp.Or(q.scan.Table.Options[pathOption], q.scan.Table.Name)
	if conds := slices.Concat(q.scan.Filters, q.scan.Hints); len(conds) > 0 {
		text += fmt.Sprintf(", pruned by %.1000s", plan.DescribeList(conds, " AND "))
	}
	return text
}

func (q *query) mayMatch(bounds func(column int) (format.Bounds, bool)) bool {
	return mayHold(&plan.And{Args: slices.Concat(q.scan.Filters, q.scan.Hints)}, func(column *plan.Column) (format.Bounds, bool) {
		if index, ok := q.columns[column.ID]; ok {
			return bounds(index)
		}
		return format.Bounds{}, false
	})
}

func (q *query) selectFiles(ctx context.Context) (*selection, error) {
	table := q.scan.Table
	at, err := q.locate(ctx, table.Name, table.Options)
	if err != nil {
		return nil, err
	} else if !at.exists {
		return nil, q.missing(at)
	}
	s := &selection{format: formats[at.kind], listed: len(at.files)}
	if s.layout, err = newLayout(table, at.files); err != nil {
		return nil, err
	}
	for _, file := range at.files {
		constants, err := s.constants(q.env, file.Name)
		if err != nil {
			return nil, err
		}
		if q.mayMatch(func(column int) (format.Bounds, bool) {
			value, known := constants[column]
			return format.Bounds{Min: value, Max: value, Nulls: value == nil}, known
		}) {
			s.files = append(s.files, selected{file, constants})
		}
	}
	s.Scan = &format.Scan{Table: s.stored, Env: q.env, MayMatch: func(stored func(int) (format.Bounds, bool)) bool {
		return q.mayMatch(func(column int) (format.Bounds, bool) {
			if s.inFiles[column] < 0 {
				return format.Bounds{}, false
			}
			return stored(s.inFiles[column])
		})
	}}
	for _, column := range q.output {
		if stored := s.inFiles[q.columns[column.ID]]; stored >= 0 && !slices.Contains(s.Wanted, stored) {
			s.Wanted = append(s.Wanted, stored)
		}
	}
	q.last.Store(s)
	return s, nil
}

// Rows counts the largest file, and takes the others to be as dense.
func (q *query) Rows(ctx context.Context) float64 {
	const unknown, selectivity = 1000, 0.3
	s, err := q.selectFiles(ctx)
	if err != nil {
		return unknown
	} else if len(s.files) == 0 {
		return 0
	}
	largest := slices.MaxFunc(s.files, func(a, b selected) int { return cmp.Compare(a.Size, b.Size) })
	rows, known := q.counts.get(largest.Entry)
	if !known {
		if rows, err = s.format.Count(ctx, largest.File); err != nil {
			return unknown
		}
		q.counts.put(largest.Entry, rows)
	}
	bytes := int64(0)
	for _, file := range s.files {
		bytes += file.Size
	}
	if len(q.scan.Filters) > 0 && len(s.files) == s.listed {
		rows *= selectivity
	}
	return rows * float64(bytes) / float64(max(1, largest.Size))
}

func (q *query) Open(ctx context.Context) (fdw.Reader, error) {
	s, err := q.selectFiles(ctx)
	if err != nil {
		return nil, err
	}
	q.ran.Store(s)
	return newReader(ctx, q, s), nil
}

// Notes implements fdw.Annotated.
func (q *query) Notes() (notes []string) {
	s := cmp.Or(q.ran.Load(), q.last.Load())
	if s == nil {
		return nil
	}
	notes = append(notes, fmt.Sprintf("Files: %d read, %d pruned", len(s.files), s.listed-len(s.files)))
	if groups, _ := s.Groups.Total(); groups > 0 {
		pruned, _ := s.PrunedGroups.Total()
		notes = append(notes, fmt.Sprintf("Row groups: %d read, %d pruned", groups-pruned, pruned))
	}
	if skipped, _ := s.Skipped.Total(); skipped > 0 {
		notes = append(notes, fmt.Sprintf("Skipped records: %d", skipped))
	}
	return notes
}
