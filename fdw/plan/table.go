package plan

import "github.com/pgweave/pgweave/fdw/types"

// Options are the OPTIONS of a server, user mapping, table or column.
type Options map[string]string

// Table is a relation as the catalog shows it to a query. A change to the
// relation makes a new Table.
type Table struct {
	OID          uint32
	Schema, Name string
	Server       string // empty for views, temporary tables and system tables
	Options      Options
	Columns      []TableColumn
	PrimaryKey   []int // indexes into Columns
	// Untidy is set when the source may store a value that its column cannot hold,
	// and reading it is an error. See FieldMode.
	Untidy bool
	View   *View
	// Materialized is set, and View is not, for a view whose rows are stored.
	Materialized bool
	// Reader is the role whose user mapping reads the table, where a view makes that
	// another than the client's. Otherwise it is 0.
	Reader uint32
}

// Read is one mention of a table or a view in a statement, for the check of privileges.
type Read struct {
	Table *Table
	View  *Table // whose query mentions it, or nil
	Used  []bool // by index into Table.Columns
	// Target is set for the table that the statement changes, which needs SELECT only on used columns.
	Target bool
}

// TableColumn is one column of a Table.
type TableColumn struct {
	Name    string
	Number  int16 // pg_attribute.attnum: it survives renames and drops
	Type    types.Type
	Options Options
	NotNull bool
	Hidden  bool // left out of SELECT *
	Comment string
}

// View is a view's query with what its names meant when it was made, so that it
// follows renames and ignores later tables and columns.
type View struct {
	SQL       string
	Relations []ViewRelation
	// The settings that its literals are read with.
	Zone, DateStyle, IntervalStyle string
	// Invoker makes it read with the privileges of the client, not of its owner.
	Invoker bool `json:",omitempty"`
}

// ViewRelation is the meaning of one table name in a view's SQL.
type ViewRelation struct {
	Offset  int32 // of the name in the SQL, in bytes
	OID     uint32
	Columns []ViewColumn
}

// ViewColumn is a column that a view's query could see, under the name it had then.
type ViewColumn struct {
	Number int16
	Name   string
	Used   bool
}
