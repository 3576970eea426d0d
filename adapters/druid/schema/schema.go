// Package schema maps Druid's datasources and column types to SQL tables.
//
// A table's column has one Kind, which follows from its SQL type. Each segment stores the
// column in a Kind of its own, or lacks it, which reads as NULL. Where the two kinds
// differ, Column.Convert decides the value, for every route.
package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// TimeColumn is the column that every datasource has. It is never NULL.
const TimeColumn = "__time"

// The options that give Druid's names, where they are not those in SQL.
const (
	TableOption  = "table"
	ColumnOption = "column"
)

// Kind is a type of Druid column.
type Kind uint8

// The kinds.
const (
	None Kind = iota // the column is absent, or holds only nulls and has no type
	Time             // __time, in milliseconds
	Long
	Double
	Float
	String
	// MultiString is a multi-value string dimension. A row with no value, or with only one
	// that is null, is NULL: Druid's queries cannot tell those apart. A table's text[] is a StringArray.
	MultiString
	StringArray
	LongArray
	DoubleArray
	JSON    // nested data. A row that is JSON's null is NULL
	Complex // a sketch or another metric, as its stored bytes
)

var kinds = [...]struct {
	druid string
	sql   types.OID
	elem  Kind
}{
	None:        {"", types.Text, None},
	Time:        {"LONG", types.TimestampTZ, None},
	Long:        {"LONG", types.Int8, None},
	Double:      {"DOUBLE", types.Float8, None},
	Float:       {"FLOAT", types.Float4, None},
	String:      {"STRING", types.Text, None},
	MultiString: {"STRING", types.Text.Array(), String},
	StringArray: {"ARRAY<STRING>", types.Text.Array(), String},
	LongArray:   {"ARRAY<LONG>", types.Int8.Array(), Long},
	DoubleArray: {"ARRAY<DOUBLE>", types.Float8.Array(), Double},
	JSON:        {"COMPLEX<json>", types.JSONB, None},
	Complex:     {"COMPLEX", types.Bytea, None},
}

// Type is the SQL type that shows the kind.
func (k Kind) Type() types.Type { return kinds[k].sql.Type() }

// Signature is Druid's name for the kind, such as "ARRAY<LONG>".
func (k Kind) Signature() string { return kinds[k].druid }

// Elem is the kind of an array's elements, or None.
func (k Kind) Elem() Kind { return kinds[k].elem }

// KindOf is the kind of a stored column, given its type signature.
func KindOf(name, signature string, multiValue bool) Kind {
	switch {
	case name == TimeColumn:
		return Time
	case signature == "STRING" && multiValue:
		return MultiString
	case signature == "ARRAY<FLOAT>":
		return DoubleArray
	}
	if k := find(func(k Kind) bool { return k != Time && k.Signature() == signature }); k != None || signature == "" {
		return k
	}
	if strings.HasPrefix(signature, "ARRAY<") {
		return JSON
	}
	return Complex
}

// KindFor is the kind that an SQL type shows, or None.
func KindFor(t types.Type) Kind {
	return find(func(k Kind) bool { return k != MultiString && kinds[k].sql == t.OID })
}

func find(matches func(Kind) bool) Kind {
	for k := Time; k <= Complex; k++ {
		if matches(k) {
			return k
		}
	}
	return None
}

// Merge is the narrowest kind for a column that segments store as a and as b.
func Merge(a, b Kind) Kind {
	either := func(kinds ...Kind) bool { return slices.Contains(kinds, a) || slices.Contains(kinds, b) }
	switch {
	case a == b || a == None || b == None:
		return max(a, b)
	case either(JSON, Complex):
		return max(a, b)
	case a.Elem() != None || b.Elem() != None:
		elem := Merge(cmp.Or(a.Elem(), a), cmp.Or(b.Elem(), b))
		return find(func(k Kind) bool { return k != MultiString && k.Elem() == elem })
	case either(String):
		return String
	}
	return Double
}

// Datasource is a table's name in Druid.
func Datasource(table *plan.Table) string { return cmp.Or(table.Options[TableOption], table.Name) }

// Column is a table's column as Druid knows it.
type Column struct {
	Datasource, Name string
	Kind             Kind
}

// ColumnOf gives the column at an index of table.Columns.
func ColumnOf(table *plan.Table, index int) Column {
	column := table.Columns[index]
	return Column{Datasource(table), relational.ColumnName(column), KindFor(column.Type)}
}

// Holds reports whether a segment's values of the stored kind are the column's values as
// they are. If not, they go through Convert, and no filter or group may work on them as stored.
func (c Column) Holds(stored Kind) bool {
	return stored == c.Kind || stored == None || stored == MultiString && c.Kind == StringArray
}

// Describe makes a table's column.
func Describe(name string, kind Kind) plan.TableColumn {
	return relational.Column(name, kind.Type(), kind == Time, "")
}

// CheckTable refuses a declared column whose type Druid does not have.
func CheckTable(table *plan.Table) error {
	for i, declared := range table.Columns {
		if c := ColumnOf(table, i); c.Kind == None || (c.Kind == Time) != (c.Name == TimeColumn) {
			return types.Errorf(pgerrcode.FDWInvalidDataType, "column %q of a Druid table cannot have type %s", declared.Name, declared.Type.OID.SQLName()).
				WithHint("%s is timestamptz. Other columns are bigint, double precision, real, text, bigint[], double precision[], text[], jsonb or bytea.", TimeColumn)
		}
	}
	return nil
}
