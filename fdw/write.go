package fdw

import (
	"context"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The options that every server has. The catalog checks them, and adapters need not read them.
const (
	WritableOption = "writable"
	PartialOption  = "partial_writes"
)

// IsOn reads one of those options.
func IsOn(value string) bool {
	on, _ := types.ParseBool(value)
	return on
}

// Sink is a Source that can be written. It is asked only if its server is writable.
type Sink interface {
	// Begin starts the writes of one client transaction. The transaction outlives ctx.
	Begin(ctx context.Context, opts TxOptions) (Tx, error)
}

// TxOptions is what a transaction asks of its source.
type TxOptions struct {
	// Block is set inside BEGIN, where a write that Rollback could not undo is refused with NoRollback.
	Block bool
	// Partial is the server's option partial_writes. Without it, a write that a
	// failure could leave half done is refused with NotAtomic, and leaves nothing.
	Partial bool
	// Snapshot is what Snapshotter gave, under REPEATABLE READ. The writes see that state.
	Snapshot Source
}

// Tx is the writes of one client transaction to one server. They appear at Commit, all or
// none, even if pgweave dies. Outside BEGIN it may still get several statements, as from a
// driver's batch. One goroutine uses it at a time. After an error comes Rollback, or RollbackTo.
//
// The interfaces below add statements. One that a Tx lacks fails with 0A000.
type Tx interface {
	// Insert stores all the rows, and counts them.
	Insert(ctx context.Context, env *types.Env, rows Rows) (int64, error)
	// Commit and Rollback each end the transaction and free what it holds. Exactly one is called.
	Commit(ctx context.Context) error
	Rollback()
}

// Rows are values for some columns of a table. A column that is not listed gets the source's default.
type Rows struct {
	Table   *plan.Table
	Columns []int // indexes into Table.Columns, one for each column of a batch
	// Reader's values fit their columns' types and modifiers, and NotNull is checked. As in any
	// result, a numeric column is Decimal128 or text. Its errors are returned as they are. The caller closes it.
	Reader Reader
}

// RowFilter is a Tx whose Insert may store fewer rows than it is given, as under a trigger.
type RowFilter interface {
	// MaySkipRows keeps single-row INSERTs from being counted first and sent together later.
	MaySkipRows(ctx context.Context, table *plan.Table) bool
}

// Viewer is a Tx that can read its own writes. Without it, a transaction cannot read a table that it wrote.
type Viewer interface {
	// View is not closed. Its results are read one at a time and to the end, and never during a write.
	View() Source
}

// Savepointer is a Tx that can undo its latest writes.
type Savepointer interface {
	Savepoint(ctx context.Context, name string) error
	// RollbackTo keeps the savepoint. Names are plain identifiers, and are not used twice.
	RollbackTo(ctx context.Context, name string) error
}

// Definer is a Tx that makes and removes tables. CREATE TABLE AS is Create, then Insert.
type Definer interface {
	// Create makes an empty table in a remote schema, or fails with 42P07. It gives the table as
	// the catalog is to hold it, with the wanted columns first among those that are not hidden,
	// and in their order. Values are cast to the types given back.
	Create(ctx context.Context, env *types.Env, schema string, table NewTable) (TableDescription, error)
	Drop(ctx context.Context, table *plan.Table) error
}

// NewTable is what CREATE TABLE asks for. A source that cannot enforce a key refuses it with 0A000.
type NewTable struct {
	Name       string
	Columns    []plan.TableColumn // with Name, Type and NotNull
	PrimaryKey *Key
	Unique     []Key
	Options    plan.Options // of WITH (...), checked as a table's options
}

// Truncater is a Tx that empties tables.
type Truncater interface {
	Truncate(ctx context.Context, table *plan.Table) error
}

// Assignment is one item of SET. Its Expr has the column's type, and is nil for DEFAULT.
type Assignment struct {
	Column int // index into Table.Columns
	Expr   plan.Expr
}

// Modifier is a Tx that runs a whole UPDATE or DELETE at the source.
type Modifier interface {
	// Modify translates a statement exactly, or gives a *Refusal. It writes nothing itself.
	Modify(ctx context.Context, env *types.Env, m Modification) (Command, error)
}

// Modification is an UPDATE, or a DELETE if it has no Set. Its constants are folded.
type Modification struct {
	// Scan is the target. Its Filters are those that Judge called exact, and its Fields
	// and Tested bind the columns that the expressions use.
	Scan *plan.Scan
	Set  []Assignment
	// From is the other tables, all of this source, or nil. Where is the conditions that are not among Filters.
	From  plan.Node
	Where []plan.Expr
}

// Command is a translated Modification.
type Command struct {
	Native string // for EXPLAIN
	// Run counts the rows that matched, changed or not.
	Run func(ctx context.Context) (int64, error)
}

// Editor is a Tx that changes rows by key, for the statements that no Modifier takes.
// The rows are all read, through View if there is one, before the first is changed.
type Editor interface {
	// Identify gives the columns that tell rows apart. It may give a copy of the table with
	// hidden columns appended, or with options that make a scan lock what it reads.
	Identify(ctx context.Context, table *plan.Table) (identified *plan.Table, key []int, err error)
	// Edit counts the rows that it found. No key comes twice.
	Edit(ctx context.Context, env *types.Env, edit Edit) (int64, error)
}

// Edit is a keyed UPDATE or DELETE of a table that Identify gave.
type Edit struct {
	// Rows has the old values of the key in its first Keys columns, and then the new values.
	Rows
	Keys     int
	Defaults []int // the columns that are SET to DEFAULT
	Delete   bool
}

// Upserter is a Tx that has ON CONFLICT.
type Upserter interface {
	// Upsert counts the rows inserted or updated. What it cannot do exactly is 0A000, or a *Refusal.
	// It is 42P10 if no unique key has the columns, and 21000 if DO UPDATE meets a row twice.
	Upsert(ctx context.Context, env *types.Env, rows Rows, on Conflict) (int64, error)
}

// Conflict is an ON CONFLICT clause: DO UPDATE, or DO NOTHING if it has no Set. Its constants are folded.
type Conflict struct {
	// Columns or Constraint names the unique key. DO NOTHING may have neither, for any key.
	Columns    []int
	Constraint string
	Set        []Assignment
	Where      plan.Expr // nil for none
	// Existing and Excluded stand for the stored and the proposed row, one for each of Table.Columns.
	Existing, Excluded []*plan.Column
	// Evaluate computes an expression whose columns have been replaced by constants. One goroutine uses it at a time.
	Evaluate func(plan.Expr) (types.Value, error)
}

// NullViolation is the error for a NULL in a column that is NotNull.
func NullViolation(table, column string) *types.Error {
	return types.Errorf(pgerrcode.NotNullViolation, `null value in column "%s" of relation "%s" violates not-null constraint`, column, table)
}

// NotAtomic refuses a write that could be left half done, for a reason that is a whole sentence.
func NotAtomic(server, reason string) *types.Error {
	return types.Errorf(pgerrcode.FeatureNotSupported, "server %q cannot make this write all or nothing, and its option %s is off", server, PartialOption).
		WithDetail("%s", reason).
		WithHint("To accept that a failure may leave part of it, use ALTER SERVER ... OPTIONS (ADD %s 'true').", PartialOption)
}

// NoRollback refuses a write inside BEGIN, for a reason that is a whole sentence.
func NoRollback(server, reason string) *types.Error {
	return types.Errorf(pgerrcode.FeatureNotSupported, "server %q cannot roll this write back, so it cannot run inside a transaction block", server).
		WithDetail("%s", reason)
}
