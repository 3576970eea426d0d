// Package model holds what DDL defines, as immutable states. An object is never
// changed once it is in a state: a change puts a copy in its place.
package model

import (
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// Numbers and names that are the same in every catalog.
const (
	Administrator    = "pgweave"
	AdministratorOID = 10
	DatabaseOID      = 5
	PublicSchemaOID  = 2200
	FirstOID         = 16384 // of the objects that users make
)

// Object is a *Server, *Mapping, *Schema, *Relation, *Import, *Role or *Database.
type Object interface {
	ID() uint32
	// Needs lists the objects without which this one cannot exist.
	Needs() []uint32
}

// Entry is what every named object has.
type Entry struct {
	OID     uint32
	Name    string
	Owner   uint32
	Comment string `json:",omitempty"`
	ACL     ACL    `json:",omitzero"` // nil until something is granted or revoked
}

// ID implements Object.
func (e *Entry) ID() uint32 { return e.OID }

// Head implements Named.
func (e *Entry) Head() *Entry { return e }

// Named is a *Server, *Schema, *Relation, *Role or *Database.
type Named interface {
	Object
	Head() *Entry
}

// Edited returns a copy of an object with its entry changed.
func Edited(object Named, edit func(*Entry)) Named {
	switch o := object.(type) {
	case *Server:
		object = new(*o)
	case *Schema:
		object = new(*o)
	case *Relation:
		object = new(*o)
	case *Role:
		object = new(*o)
	case *Database:
		object = new(*o)
	}
	edit(object.Head())
	return object
}

// Server is a foreign server.
type Server struct {
	Entry
	Wrapper       string
	Type, Version string `json:",omitempty"`
	Options       plan.Options
	// FromFlag is set if --source defines it. Its URL is then stored with the secrets masked.
	FromFlag bool `json:",omitempty"`
}

// Needs implements Object.
func (*Server) Needs() []uint32 { return nil }

// Mapping is a user mapping.
type Mapping struct {
	OID, Server uint32
	Role        uint32 // 0 is PUBLIC
	Options     plan.Options
}

// ID implements Object.
func (m *Mapping) ID() uint32 { return m.OID }

// Needs implements Object.
func (m *Mapping) Needs() []uint32 { return []uint32{m.Server} }

// Schema is a schema that users can create in.
type Schema struct{ Entry }

// Needs implements Object.
func (*Schema) Needs() []uint32 { return nil }

// URLSchema stands in IMPORT FOREIGN SCHEMA for the schema in the server's URL, whose name may be empty.
const URLSchema = "-"

// Import is a standing IMPORT FOREIGN SCHEMA, which a refresh repeats.
type Import struct {
	OID, Server, Schema uint32
	Owner               uint32 // of its tables, whose user mapping describes them
	Remote              string
	Options             plan.Options `json:",omitempty"`
	LimitTo             []string     `json:",omitempty"`
	Except              []string     `json:",omitempty"` // with the tables dropped since
	Pending             bool         `json:",omitempty"` // the source has not answered yet
}

// ID implements Object.
func (i *Import) ID() uint32 { return i.OID }

// Needs implements Object.
func (i *Import) Needs() []uint32 { return []uint32{i.Server, i.Schema} }

// Wants reports whether the import covers a remote table.
func (i *Import) Wants(name string) bool {
	listed := func(names []string) bool {
		return slices.Contains(names, name) || slices.Contains(names, fdw.Clip(name))
	}
	return !listed(i.Except) && (i.LimitTo == nil || listed(i.LimitTo))
}

// Relation is a foreign table, or a view if View is set.
type Relation struct {
	Entry
	Schema       uint32
	Server       uint32       `json:",omitempty"`
	Options      plan.Options `json:",omitempty"`
	Columns      []plan.TableColumn
	LastNumber   int16            // the greatest that a column ever had
	Untidy       bool             `json:",omitempty"`
	PrimaryKey   *Key             `json:",omitempty"`
	Foreign      []ForeignKey     `json:",omitempty"`
	View         *plan.View       `json:",omitempty"`
	Materialized *Materialization `json:",omitempty"`
	ColumnACL    map[int16]ACL    `json:",omitempty"` // by column number

	Import uint32 `json:",omitempty"` // the import that made it, if any
	Remote string `json:",omitempty"` // its name in that import
	// Declared tables have columns that a user wrote, which a refresh leaves alone.
	Declared bool `json:",omitempty"`
	// Customized tables have options that a user wrote, so they are described one by one.
	Customized bool `json:",omitempty"`
	// Commented numbers the columns whose comments a user wrote. The table itself is 0.
	Commented []int16 `json:",omitempty"`
}

// Key is a primary key that the source enforces.
type Key struct {
	OID, IndexOID uint32
	Name          string
	Columns       []int16
}

// ForeignKey is a foreign key that the source enforces. It hinders no DROP here:
// it is shown for as long as both its ends exist.
type ForeignKey struct {
	OID        uint32
	Name       string
	Columns    []int16
	Table      uint32
	References []int16
}

// Needs implements Object.
func (r *Relation) Needs() []uint32 {
	if r.View == nil {
		return []uint32{r.Schema, r.Server}
	}
	needs := []uint32{r.Schema}
	for _, used := range r.View.Relations {
		if used.OID >= FirstOID {
			needs = append(needs, used.OID)
		}
	}
	return needs
}

// Kind names the relation's kind in messages.
func (r *Relation) Kind() string {
	if r.Materialized != nil {
		return "materialized view"
	}
	if r.View != nil {
		return "view"
	}
	return "foreign table"
}

// Copy returns a relation whose fields and columns may be changed.
func (r *Relation) Copy() *Relation {
	changed := *r
	changed.Columns, changed.Commented = slices.Clone(r.Columns), slices.Clone(r.Commented)
	return &changed
}

// KeepComment says whether a refresh leaves the comment of a column alone.
func (r *Relation) KeepComment(number int16, keep bool) {
	r.Commented = slices.DeleteFunc(r.Commented, func(n int16) bool { return n == number })
	if keep {
		r.Commented = append(r.Commented, number)
	}
}

// ColumnNamed returns the index of a column, or -1.
func (r *Relation) ColumnNamed(name string) int {
	return slices.IndexFunc(r.Columns, func(c plan.TableColumn) bool { return c.Name == name })
}

// Indexes finds columns by their numbers. It returns nil if one is gone.
func (r *Relation) Indexes(numbers []int16) []int {
	indexes := make([]int, len(numbers))
	for i, number := range numbers {
		indexes[i] = slices.IndexFunc(r.Columns, func(c plan.TableColumn) bool { return c.Number == number })
		if indexes[i] < 0 {
			return nil
		}
	}
	return indexes
}

// lastSystemColumn is the least number of PostgreSQL's own system columns.
const lastSystemColumn = -6

// AddColumn appends a column under a new number. A hidden column gets a negative
// one, like a system column, so that tools do not list it.
func (r *Relation) AddColumn(column plan.TableColumn) {
	if column.Hidden {
		column.Number = lastSystemColumn - 1
		for _, c := range r.Columns {
			column.Number = min(column.Number, c.Number-1)
		}
	} else {
		r.LastNumber++
		column.Number = r.LastNumber
	}
	r.Columns = append(r.Columns, column)
}

// UsesColumn reports whether r is a view that reads a column of another relation.
func (r *Relation) UsesColumn(relation uint32, number int16) bool {
	return r.View != nil && slices.ContainsFunc(r.View.Relations, func(used plan.ViewRelation) bool {
		return used.OID == relation &&
			slices.ContainsFunc(used.Columns, func(c plan.ViewColumn) bool { return c.Used && c.Number == number })
	})
}
