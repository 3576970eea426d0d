// Package schema reads a foreign table's options: which documents its rows come
// from, and which field each column holds.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The options of a table.
const (
	DatabaseOption   = "database"
	CollectionOption = "table"
	PipelineOption   = "pipeline"
	UnwindOption     = "unwind"
	MismatchOption   = "on_mismatch"
)

// The options of a column.
const (
	PathOption       = "path"
	PositionOption   = "position"
	AnyScalarOption  = "any_scalar"
	LegacyUUIDOption = "legacy_uuid"
	// UntypedOption marks an inferred column that has shown no value yet, so that its type may still change.
	UntypedOption = "untyped"
	// RawOption marks the bytea column, never stored in the catalog, that holds a document's BSON.
	RawOption = "raw"
)

// DocumentColumn is the name of the column that holds the whole document.
const DocumentColumn = "_doc"

// Namespace names a collection.
type Namespace struct{ Database, Collection string }

func (n Namespace) String() string { return n.Database + "." + n.Collection }

// Table is where a table's rows come from.
type Table struct {
	Namespace
	Pipeline []bson.Raw // the user's own stages, which run first
	// Unwind lists the arrays whose elements are the rows of a child table, each
	// within the one before. An array of arrays is listed twice.
	Unwind      []document.Path
	NullMisfits bool
	Columns     []*Column
}

// Column is where a column's values come from.
type Column struct {
	Table      *Table
	Name       string
	Type       types.Type
	Path       document.Path
	Position   int  // if not 0, the column is the index in Table.Unwind[Position-1]
	AnyScalar  bool // text also holds the scalars that the server cannot write as text
	Raw        bool
	LegacyUUID string // the driver whose byte order legacy UUIDs have
}

// Level counts the unwound arrays that a path lies in.
func Level(unwind []document.Path, path document.Path) int {
	level := 0
	for level < len(unwind) && path.HasPrefix(unwind[level]) {
		level++
	}
	return level
}

// NullsMisfits reports whether a table with these options reads a misfit as NULL.
func NullsMisfits(options plan.Options) bool { return options[MismatchOption] == "null" }

// New reads a table's options. It lies in database unless they name another.
func New(table *plan.Table, database string) (*Table, error) {
	t := &Table{Namespace: Namespace{database, table.Name}, NullMisfits: NullsMisfits(table.Options)}
	var err error
	for name, value := range table.Options {
		switch name {
		case DatabaseOption:
			t.Database = value
		case CollectionOption:
			t.Collection = value
		case PipelineOption:
			t.Pipeline, err = ParsePipeline(value)
		case UnwindOption:
			t.Unwind, err = ParseUnwind(value)
		}
		if err != nil {
			return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "option %s of table %q: %v", name, table.Name, err)
		}
	}
	for _, declared := range table.Columns {
		column, err := t.newColumn(declared)
		if err != nil {
			return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "column %q of table %q: %v", declared.Name, table.Name, err)
		}
		if !Readable(column.Type.OID) {
			return nil, types.Unsupported("type %s for column %q of a MongoDB table", column.Type.OID.SQLName(), declared.Name).
				WithHint("Declare the column as text or jsonb, and cast it in a view.")
		}
		t.Columns = append(t.Columns, column)
	}
	return t, nil
}

// Readable reports whether stored values can be read as a type.
func Readable(t types.OID) bool { return readable[t] || readable[t.Elem()] && t.Elem().Array() == t }

var readable = map[types.OID]bool{
	types.Bool: true, types.Int2: true, types.Int4: true, types.Int8: true, types.Float4: true, types.Float8: true,
	types.Numeric: true, types.Text: true, types.Varchar: true, types.BPChar: true, types.Bytea: true, types.UUID: true,
	types.Date: true, types.Time: true, types.Timestamp: true, types.TimestampTZ: true, types.JSON: true, types.JSONB: true,
}

func (t *Table) newColumn(declared plan.TableColumn) (c *Column, err error) {
	options := declared.Options
	c = &Column{
		Table: t, Name: declared.Name, Type: declared.Type,
		AnyScalar: options[AnyScalarOption] == "true", LegacyUUID: options[LegacyUUIDOption], Raw: options[RawOption] == "true",
	}
	if position, ok := options[PositionOption]; ok {
		c.Position, err = strconv.Atoi(position)
		if err != nil || c.Position < 1 || c.Position > len(t.Unwind) || c.Type.OID != types.Int8 && c.Type.OID != types.Int4 {
			return nil, errors.New("position must count an array of the table's unwind option, from 1, in an integer or bigint column")
		}
	} else if path, ok := options[PathOption]; ok {
		c.Path, err = document.ParsePath(path)
	} else if c.Name != DocumentColumn && !c.Raw {
		c.Path = strings.Split(c.Name, ".")
	}
	return c, err
}

// ParseUnwind reads the unwind option.
func ParseUnwind(text string) ([]document.Path, error) {
	paths, err := document.ParsePaths(text)
	for i := 1; i < len(paths); i++ {
		if !paths[i].HasPrefix(paths[i-1]) {
			return nil, fmt.Errorf("%s does not lie within %s", paths[i], paths[i-1])
		}
	}
	return paths, err
}

// ParsePipeline reads a list of stages in Extended JSON, and refuses those that write.
func ParsePipeline(text string) ([]bson.Raw, error) {
	var wrapped struct{ Stages []bson.Raw }
	if err := bson.UnmarshalExtJSON([]byte(`{"stages":`+text+"}"), false, &wrapped); err != nil {
		return nil, fmt.Errorf("it is not a list of stages in Extended JSON: %w", err)
	}
	for _, stage := range wrapped.Stages {
		elements, err := stage.Elements()
		if err != nil || len(elements) != 1 || !strings.HasPrefix(elements[0].Key(), "$") {
			return nil, fmt.Errorf("%s is not one stage, such as {\"$match\": {}}", stage)
		}
		if name := elements[0].Key(); name == "$out" || name == "$merge" {
			return nil, fmt.Errorf("%s would write to the source", name)
		}
	}
	return wrapped.Stages, nil
}

// SwapLegacyUUID turns a UUID into the byte order of the column's legacy UUIDs, or back.
func (c *Column) SwapLegacyUUID(id [16]byte) [16]byte {
	switch c.LegacyUUID {
	case "java":
		slices.Reverse(id[:8])
		slices.Reverse(id[8:])
	case "csharp":
		slices.Reverse(id[:4])
		slices.Reverse(id[4:6])
		slices.Reverse(id[6:8])
	}
	return id
}

// UnwindOption is the inverse of ParseUnwind.
func (t *Table) UnwindOption() string { return document.FormatPaths(t.Unwind) }
