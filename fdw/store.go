package fdw

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Store keeps copies on the local disk, in the engine's own columnar form, within one limit of
// size. It is safe for concurrent use. A name consists of letters, digits and underscores, and
// has at most one open Copy.
type Store interface {
	// Create makes a copy of empty tables with these columns, in place of any closed one of that name.
	Create(ctx context.Context, name string, tables ...[]types.Type) (Copy, error)
	// Open reads a whole copy once, to verify it. It fails with fs.ErrNotExist, or with ErrDamaged.
	Open(ctx context.Context, name string) (Copy, error)
	// Names lists the copies on the disk.
	Names() []string
	// Remove deletes a copy, open or not. The queries that hold it go on.
	Remove(name string)
	// Bytes is the size of all copies, and Limit the most that it may be.
	Bytes() int64
	Limit() int64
}

// ErrDamaged is within the error for a copy that cannot be read.
var ErrDamaged = errors.New("the local copy is damaged")

// Copy is some tables and a note, which change together. It is safe for concurrent use.
type Copy interface {
	// Write commits what change writes, durably, with the note that it returns. After an error
	// nothing has changed. Beyond the store's limit or the disk's, that error is 53100.
	Write(ctx context.Context, change func(CopyWriter) (note []byte, err error)) error
	// Note is that of the last Write, and nil before the first.
	Note() []byte
	Rows(table int) int64
	Bytes() int64
	// Source reads one table until ctx ends, and is nil once the copy is closed. The stored column
	// of a scan's field is columns[Index], or Index if columns is nil. Each query sees one state
	// of the whole copy, and runs within the engine. The label is for EXPLAIN.
	Source(ctx context.Context, table int, columns []int, label string) Source
	// Distinct lists the values of a text column, without NULL.
	Distinct(ctx context.Context, table, column int) ([]string, error)
	// Damaged reports whether a query has failed with ErrDamaged.
	Damaged() bool
	// Close leaves the copy on the disk. The queries that hold it go on.
	Close()
}

// CopyWriter changes the tables of a copy. Each column of a batch has its type's Arrow type.
type CopyWriter interface {
	Insert(table int, rows arrow.RecordBatch) error
	// Delete removes the rows whose first columns equal a row of keys.
	Delete(table int, keys arrow.RecordBatch) error
	Clear(table int) error
}

// Resident is a Query whose rows the engine may already hold.
type Resident interface {
	// InEngine gives a plan by which the engine reads them in place, or nil.
	InEngine() plan.Node
}

// InEngine gives the plan of a Resident query, and nil for any other.
func InEngine(query Query) plan.Node {
	if resident, ok := query.(Resident); ok {
		return resident.InEngine()
	}
	return nil
}
