package fdw

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The options of a table whose source is Followable.
const (
	AccelerateOption = "accelerate"
	StalenessOption  = "max_staleness"
)

// Accelerated reads a table's option accelerate.
func Accelerated(options plan.Options) bool {
	on, _ := types.ParseBool(options[AccelerateOption])
	return on
}

// ParseStaleness reads the option max_staleness, which is an interval.
func ParseStaleness(text string) (time.Duration, error) {
	value, _ := types.ParseText(types.DefaultEnv(), types.Interval.Type(), text)
	span, ok := value.(types.Span)
	seconds := (30*float64(span.Months)+float64(span.Days))*24*3600 + float64(span.Micros)/1e6
	if !ok || seconds < 0 || seconds > math.MaxInt32 {
		return 0, errors.New("it must be an interval from 0 to 68 years, such as '30 seconds'")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// Moment orders the writes of one source.
type Moment uint64

// Followable is a Source with a log of its changes, from which a local copy is kept current.
type Followable interface {
	// CheckFollow fails with 0A000 for a table that can never be followed.
	CheckFollow(ctx context.Context, table *plan.Table) error
	// Follow starts after a position that an earlier Feed gave. Without one, the first
	// changes are all the rows. The tables after the first are those Within it.
	Follow(ctx context.Context, tables []*plan.Table, position []byte) (Feed, error)
	// Now gives a moment that no committed write to the table comes after.
	Now(ctx context.Context, table *plan.Table) (Moment, error)
	// Prefers tells why the source itself is to run a scan, as for a lookup by an
	// index or within a snapshot, or gives "". The scan's Filters have not been judged.
	Prefers(ctx context.Context, env *types.Env, scan *plan.Scan) string
}

// AsFollowable refuses a source whose changes cannot be followed.
func AsFollowable(source Source, server string) (Followable, error) {
	followable, ok := source.(Followable)
	if !ok {
		return nil, types.Unsupported("accelerating a table of server %q", server).WithDetail("The source has no log of its changes.").WithHint("Use a materialized view.")
	}
	return followable, nil
}

// ErrCannotResume is within the error after which a copy must be built again.
var ErrCannotResume = errors.New("the changes cannot be followed")

// Feed yields the changes to some tables. One goroutine uses it, until its first error.
type Feed interface {
	// Next waits for no write. It hurries to get through the wanted moment, but may return before.
	Next(ctx context.Context, wanted Moment) (Changes, error)
	Close()
}

// Changes bring a copy with the columns of CopyColumns to a later state.
type Changes struct {
	Apply    func(CopyWriter) error // nil if no row has changed
	Position []byte
	// Through is a moment up to which the copy then has every write.
	Through Moment
	// Rows estimates the first table, where the changes are all the rows.
	Rows float64
}

// MisfitsColumn follows the two bigint columns that identify the record at the source that a
// stored row comes from. It lists the table's columns that are NULL in place of a
// misfit, as indexes with spaces between them, and is NULL if there are none.
const MisfitsColumn = 2

// CopyColumns gives the stored columns of a followed table, and the place of each of its own.
// That is -1 for a hidden column, which is not stored.
func CopyColumns(table *plan.Table) (stored []types.Type, places []int) {
	stored = []types.Type{types.Int8.Type(), types.Int8.Type(), types.Text.Type()}
	for _, c := range table.Columns {
		if places = append(places, -1); !c.Hidden {
			places[len(places)-1], stored = len(stored), append(stored, c.Type)
		}
	}
	return stored, places
}

// Copies offers the local copies of foreign tables to one statement.
type Copies interface {
	Has(*plan.Table) bool
	// Find gives a source that is current enough for a scan, or the reason that there is none.
	// It holds no misfit in the scan's fields. The scan's Filters have not been judged.
	Find(ctx context.Context, scan *plan.Scan) (_ Source, reason string)
}
