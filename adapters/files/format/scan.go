package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Scan is one reading of a table. Its tasks share it.
type Scan struct {
	Table
	Env    *types.Env
	Wanted []int // indexes into Columns, each at most once
	// MayMatch reports whether rows within some bounds can pass the scan's filters.
	MayMatch func(bounds func(column int) (Bounds, bool)) bool

	Skipped, Nulled, Empty Tally
	Groups, PrunedGroups   Tally
}

// Bounds hold all the values of a column. Min and Max are nil if they are all NULL.
type Bounds struct {
	Min, Max types.Value
	Nulls    bool
}

// Tally counts events, and keeps the error of one.
type Tally struct {
	mu      sync.Mutex
	count   int64
	example *Fault
}

// Add counts an event, whose fault may be nil.
func (t *Tally) Add(fault *Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	if t.example == nil || fault != nil && fault.File == t.example.File && fault.Line < t.example.Line {
		t.example = fault
	}
}

// Total gives the count, and an early example.
func (t *Tally) Total() (int64, *Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count, t.example
}

// Fault is a corrupt record, or a value that does not fit its column.
type Fault struct {
	File   string
	Line   int64
	Unit   string // "row", in a file without lines
	Column string // as it is shown: a name in quotes, or a number
	Cause  error
}

// Report is the fault as a client's error.
func (f *Fault) Report() *types.Error {
	report := types.Error{Code: pgerrcode.BadCopyFileFormat, Message: f.Cause.Error()}
	if cause, ok := errors.AsType[*types.Error](f.Cause); ok {
		report = *cause
	}
	unit := "line"
	if f.Unit != "" {
		unit = f.Unit
	}
	cause := strings.ToValidUTF8(strings.ReplaceAll(fmt.Sprintf("%.300s", report.Message), "\x00", "?"), "?")
	report.Message = fmt.Sprintf("file %q, %s %d, column %s: %s", f.File, unit, f.Line, f.Column, cause)
	return &report
}

func (f *Fault) raise(remedy string) error {
	report := f.Report()
	if report.Hint == "" {
		report.Hint = remedy + " the table's option " + OnErrorOption + " 'ignore' to skip such records."
	}
	return report
}

func (s *Scan) ignores() bool { return s.Options[OnErrorOption] == "ignore" }

// Needed lists the columns to decode, starting with Wanted. Whether a record is skipped
// must not depend on the query, so a table that skips records needs all.
func (s *Scan) Needed() []int {
	needed := slices.Clone(s.Wanted)
	for i := range s.Columns {
		if s.ignores() && !slices.Contains(s.Wanted, i) {
			needed = append(needed, i)
		}
	}
	return needed
}

// Corrupt counts a record that is skipped, or gives the error that ends the scan.
func (s *Scan) Corrupt(fault *Fault) error {
	if !s.ignores() {
		return fault.raise("Correct the file, or set")
	}
	s.Skipped.Add(fault)
	return nil
}

// Misfit tells of a value that is left NULL, and reports whether to go on.
type Misfit func(row int, cause error) bool

// Decode makes Rows from the needed columns, and applies the table's rules for values that
// do not fit. It gives the rows to skip, which the caller must take out before it tries again.
func (s *Scan) Decode(place Fault, needed []int, lines []int64, decode func(i int, misfit Misfit) arrow.Array) (_ Rows, skip map[int64]bool, _ error) {
	columns := make([]arrow.Array, len(needed))
	var first *Fault
	for i, index := range needed {
		columns[i] = decode(i, func(row int, cause error) bool {
			fault := place
			fault.Line, fault.Column, fault.Cause = lines[row], fmt.Sprintf("%q", s.Columns[index].Name), cause
			switch {
			case s.Options[MismatchOption] == "null":
				s.Nulled.Add(&fault)
			case !s.ignores():
				if first == nil || fault.Line < first.Line {
					first = &fault
				}
				return false
			case !skip[fault.Line]:
				if skip == nil {
					skip = map[int64]bool{}
				}
				skip[fault.Line] = true
				s.Skipped.Add(&fault)
			}
			return true
		})
	}
	if first != nil {
		return Rows{}, nil, first.raise("Declare the column as a wider type, run CALL pgweave.refresh if the file has changed, or set")
	}
	return Rows{Columns: columns[:len(s.Wanted)], Lines: lines}, skip, nil
}
