package duck

import (
	"fmt"
	"strconv"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/types"
)

// A timestamptz is a plain TIMESTAMP, since all zone arithmetic is done in Go, and
// a uuid is a BLOB, which sorts as PostgreSQL sorts it.
var scalarTypes = [...]struct {
	name string
	id   duckdb.Type
}{
	types.LayoutNone:      {"VARCHAR", duckdb.TypeVarchar},
	types.LayoutBool:      {"BOOLEAN", duckdb.TypeBoolean},
	types.LayoutInt16:     {"SMALLINT", duckdb.TypeSmallInt},
	types.LayoutInt32:     {"INTEGER", duckdb.TypeInteger},
	types.LayoutInt64:     {"BIGINT", duckdb.TypeBigInt},
	types.LayoutFloat32:   {"FLOAT", duckdb.TypeFloat},
	types.LayoutFloat64:   {"DOUBLE", duckdb.TypeDouble},
	types.LayoutDecimal:   {"DECIMAL", duckdb.TypeDecimal},
	types.LayoutNumeric:   {"VARCHAR", duckdb.TypeVarchar},
	types.LayoutString:    {"VARCHAR", duckdb.TypeVarchar},
	types.LayoutBytes:     {"BLOB", duckdb.TypeBlob},
	types.LayoutDate:      {"DATE", duckdb.TypeDate},
	types.LayoutTime:      {"TIME", duckdb.TypeTime},
	types.LayoutTimeTZ:    {"BIGINT", duckdb.TypeBigInt},
	types.LayoutTimestamp: {"TIMESTAMP", duckdb.TypeTimestamp},
	types.LayoutInterval:  {"INTERVAL", duckdb.TypeInterval},
	types.LayoutUUID:      {"BLOB", duckdb.TypeBlob},
	types.LayoutArray:     {"LIST", duckdb.TypeList},
	types.LayoutRecord:    {"STRUCT", duckdb.TypeStruct},
}

// Quote writes a string constant.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// FieldName is the name of a record's field in its STRUCT.
func FieldName(index int) string { return "f" + strconv.Itoa(index) }

// structFields gives the members of a record's STRUCT, which cannot have none.
func structFields(t types.Type) []types.Type {
	if fields := t.Fields(); len(fields) > 0 {
		return fields
	}
	return []types.Type{types.Bool.Type()}
}

// TypeName is the DuckDB type that holds t.
func TypeName(t types.Type) string {
	switch layout := t.Layout(); layout {
	case types.LayoutDecimal:
		precision, scale, _ := t.Digits()
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale)
	case types.LayoutArray:
		return TypeName(t.Elem()) + "[]"
	case types.LayoutRecord:
		var members []string
		for i, field := range structFields(t) {
			members = append(members, FieldName(i)+" "+TypeName(field))
		}
		return "STRUCT(" + strings.Join(members, ", ") + ")"
	default:
		return scalarTypes[layout].name
	}
}

// withLogicalType lends use the DuckDB type that holds t.
func withLogicalType(t types.Type, use func(duckdb.LogicalType)) {
	logical := logicalType(t)
	defer duckdb.DestroyLogicalType(&logical)
	use(logical)
}

func logicalType(t types.Type) (logical duckdb.LogicalType) {
	switch layout := t.Layout(); layout {
	case types.LayoutDecimal:
		precision, scale, _ := t.Digits()
		return duckdb.CreateDecimalType(uint8(precision), uint8(scale))
	case types.LayoutArray:
		withLogicalType(t.Elem(), func(elem duckdb.LogicalType) { logical = duckdb.CreateListType(elem) })
		return logical
	case types.LayoutRecord:
		fields := structFields(t)
		members, names := make([]duckdb.LogicalType, len(fields)), make([]string, len(fields))
		for i, field := range fields {
			members[i], names[i] = logicalType(field), FieldName(i)
			defer duckdb.DestroyLogicalType(&members[i])
		}
		return duckdb.CreateStructType(members, names)
	default:
		return duckdb.CreateLogicalType(scalarTypes[layout].id)
	}
}

// holds reports whether DuckDB's type is the one for t, and destroys it. Vectors
// are read through raw pointers, so a wrong guess must never go unnoticed.
func holds(logical duckdb.LogicalType, t types.Type) bool {
	defer duckdb.DestroyLogicalType(&logical)
	layout := t.Layout()
	if duckdb.GetTypeId(logical) != scalarTypes[layout].id {
		return false
	}
	switch layout {
	case types.LayoutDecimal:
		precision, scale, _ := t.Digits()
		return int(duckdb.DecimalWidth(logical)) == precision && int(duckdb.DecimalScale(logical)) == scale
	case types.LayoutArray:
		return holds(duckdb.ListTypeChildType(logical), t.Elem())
	case types.LayoutRecord:
		fields := structFields(t)
		same := int(duckdb.StructTypeChildCount(logical)) == len(fields)
		for i := 0; same && i < len(fields); i++ {
			same = holds(duckdb.StructTypeChildType(logical, duckdb.IdxT(i)), fields[i])
		}
		return same
	default:
		return true
	}
}

func checkVector(vector duckdb.Vector, t types.Type) error {
	if !holds(duckdb.VectorGetColumnType(vector), t) {
		return fmt.Errorf("the engine produced another type than %s", TypeName(t))
	}
	return nil
}

// decimalBytes is the size of a DECIMAL of the given precision.
func decimalBytes(precision int32) int {
	switch {
	case precision <= 4:
		return 2
	case precision <= 9:
		return 4
	case precision <= 18:
		return 8
	}
	return 16
}
