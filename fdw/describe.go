package fdw

import (
	"context"

	"github.com/pgweave/pgweave/fdw/plan"
)

// DescribeRequest asks for tables and their columns.
type DescribeRequest struct {
	Schema  string       // the remote schema or database
	Options plan.Options // of IMPORT FOREIGN SCHEMA
	// Wanted, if set, picks the tables by name, so that the others cost nothing.
	Wanted func(name string) bool
	// Named lists the tables of LIMIT TO, for a source that cannot cheaply list all its own.
	Named []string
	// Table, if set, asks for that one table, as its name and options identify it.
	Table *plan.Table
	// Known holds the earlier description of tables, which inference may only widen.
	Known []TableDescription
}

// Description is Describe's answer. One table that cannot be read does not hide
// the rest: it is reported in Skipped.
type Description struct {
	Tables  []TableDescription
	Skipped []SkippedTable
}

// SkippedTable is a table that exists but could not be described.
type SkippedTable struct {
	Name string
	Err  error
}

// TableDescription is a remote table. Its options and its columns' options are
// all that the source needs to read it again.
type TableDescription struct {
	Name        string
	Options     plan.Options
	Columns     []plan.TableColumn // the catalog assigns Number
	Comment     string
	PrimaryKey  *Key
	ForeignKeys []ForeignKey
	// Declared is set when the user wrote the columns, so a refresh leaves them alone.
	Declared bool
}

// Key is a named list of columns.
type Key struct {
	Name    string
	Columns []string
}

// ForeignKey refers to another table of the same Description.
type ForeignKey struct {
	Key
	Table      string
	References []string
}

// TableChecker is a Source whose tables need more than valid options.
type TableChecker interface {
	// CheckTable refuses a declared table that the source could never read. It does
	// not use the network.
	CheckTable(table *plan.Table) error
	// Untidy gives plan.Table.Untidy for a table with these options.
	Untidy(options plan.Options) bool
}

// ChangeDetector is a Source whose schemas change without anyone running DDL.
type ChangeDetector interface {
	// Changed cheaply names the tables of a remote schema that are new, gone, or may
	// have new columns. The catalog polls it, and refreshes those tables.
	Changed(ctx context.Context, schema string, known []TableDescription) ([]string, error)
}
