// Package temp holds a client's temporary tables, which follow its transactions.
package temp

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/spool"
)

// OnCommit is what the end of each transaction does to a table.
type OnCommit uint8

// The choices of ON COMMIT.
const (
	PreserveRows OnCommit = iota
	DeleteRows
	Drop
)

// table is one version of a table. Its versions share a spool, and each knows how
// many of the rows are its own.
type table struct {
	*plan.Table
	onCommit OnCommit
	spool    *spool.Spool
	rows     int64
	indexes  []*index
}

// State is all of a client's tables at one moment. It is never changed, so it is
// both a savepoint's mark and a query's snapshot.
type State struct {
	tables      []table
	definitions []*plan.Table
	// Version changes when a table comes or goes.
	Version uint64
}

// Tables are one client's. Only State may be called from another goroutine.
type Tables struct {
	host     *fdw.Host
	state    atomic.Pointer[State]
	spools   []*spool.Spool // of every version that the transaction could return to
	versions uint64
}

// New starts without tables. Their rows spill within the host's budget.
func New(host *fdw.Host) *Tables {
	t := &Tables{host: host}
	t.state.Store(&State{})
	return t
}

// State is the present state.
func (t *Tables) State() *State { return t.state.Load() }

// Definitions lists the tables.
func (s *State) Definitions() []*plan.Table { return s.definitions }

// Taken reports whether a table or an index has the name.
func (s *State) Taken(name string) bool {
	return s.HasIndex(name) || slices.ContainsFunc(s.tables, func(t table) bool { return t.Name == name })
}

func (s *State) find(oid uint32) (table, error) {
	for _, t := range s.tables {
		if t.OID == oid {
			return t, nil
		}
	}
	return table{}, types.Errorf(pgerrcode.UndefinedTable, "relation with OID %d does not exist", oid)
}

// Source reads the tables as they are in this state.
func (s *State) Source() fdw.Source {
	return &fdw.Local{
		Label: "temporary table",
		Count: func(definition *plan.Table) float64 {
			t, _ := s.find(definition.OID)
			return float64(t.rows)
		},
		Read: func(ctx context.Context, scan *plan.Scan) (fdw.Reader, error) {
			t, err := s.find(scan.Table.OID)
			if err != nil {
				return nil, err
			}
			return t.spool.Read(ctx, t.rows, func(batch arrow.RecordBatch) arrow.RecordBatch { return fdw.SelectFields(batch, scan) }), nil
		},
	}
}

func (t *Tables) redefine(tables []table) {
	t.versions++
	next := &State{tables: tables, Version: t.versions}
	for _, each := range tables {
		next.definitions = append(next.definitions, each.Table)
	}
	t.state.Store(next)
}

// update makes a new version of one table.
func (t *Tables) update(oid uint32, change func(*table) error) error {
	next := *t.State()
	changed, err := next.find(oid)
	if err != nil {
		return err
	}
	if err := change(&changed); err != nil {
		return err
	}
	next.tables = slices.Clone(next.tables)
	next.tables[slices.Index(next.definitions, changed.Table)] = changed
	t.state.Store(&next)
	return nil
}

// ColumnTypes lists the types of a table's columns.
func ColumnTypes(definition *plan.Table) []types.Type {
	columns := make([]types.Type, len(definition.Columns))
	for i, c := range definition.Columns {
		columns[i] = c.Type
	}
	return columns
}

func (t *Tables) newSpool(definition *plan.Table) *spool.Spool {
	rows := spool.New(t.host, ColumnTypes(definition))
	t.spools = append(t.spools, rows)
	return rows
}

// Exists is the error for a name that is taken.
func Exists(name string) *types.Error {
	return types.Errorf(pgerrcode.DuplicateTable, `relation "%s" already exists`, name)
}

// Create adds an empty table.
func (t *Tables) Create(definition *plan.Table, onCommit OnCommit) error {
	if t.State().Taken(definition.Name) {
		return Exists(definition.Name)
	}
	t.redefine(append(slices.Clip(t.State().tables), table{Table: definition, onCommit: onCommit, spool: t.newSpool(definition)}))
	return nil
}

// Drop removes a table with its indexes.
func (t *Tables) Drop(oid uint32) { t.dropIf(func(each table) bool { return each.OID == oid }) }

// DropAll removes every table.
func (t *Tables) DropAll() { t.dropIf(func(table) bool { return true }) }

func (t *Tables) dropIf(doomed func(table) bool) {
	if tables := t.State().tables; slices.ContainsFunc(tables, doomed) {
		t.redefine(slices.DeleteFunc(slices.Clone(tables), doomed))
	}
}

// Insert adds rows that hold every column. After an error the caller must roll back.
func (t *Tables) Insert(oid uint32, batch arrow.RecordBatch) error {
	return t.update(oid, func(into *table) error {
		for i, column := range into.Columns {
			if column.NotNull && batch.Column(i).NullN() > 0 {
				return fdw.NullViolation(into.Name, column.Name)
			}
		}
		for _, each := range into.indexes {
			if err := each.add(into.Table, batch, into.rows); err != nil {
				return err
			}
		}
		into.rows += batch.NumRows()
		return into.spool.Append(batch)
	})
}

// Truncate empties a table.
func (t *Tables) Truncate(oid uint32) error {
	return t.update(oid, func(emptied *table) error {
		emptied.spool, emptied.rows, emptied.indexes = t.newSpool(emptied.Table), 0, slices.Clone(emptied.indexes)
		for i, old := range emptied.indexes {
			emptied.indexes[i] = &index{Index: old.Index}
		}
		return nil
	})
}

// RollbackTo returns to an earlier state of the same transaction.
func (t *Tables) RollbackTo(state *State) {
	t.state.Store(state)
	for _, each := range state.tables {
		each.spool.Truncate(each.rows)
		for _, i := range each.indexes {
			i.truncate(each.rows)
		}
	}
}

// Commit carries out each table's ON COMMIT.
func (t *Tables) Commit() error {
	t.dropIf(func(each table) bool { return each.onCommit == Drop })
	for _, each := range t.State().tables {
		if each.onCommit == DeleteRows && each.rows > 0 {
			if err := t.Truncate(each.OID); err != nil {
				return err
			}
		}
	}
	return nil
}

// Sweep frees the rows of earlier states, once the transaction is over.
func (t *Tables) Sweep() {
	tables := t.State().tables
	if len(t.spools) == len(tables) {
		return
	}
	t.spools = slices.DeleteFunc(t.spools, func(rows *spool.Spool) bool {
		unused := !slices.ContainsFunc(tables, func(each table) bool { return each.spool == rows })
		if unused {
			rows.Close()
		}
		return unused
	})
}
