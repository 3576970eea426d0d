// Package types holds PostgreSQL's data types: their identities, their Go and
// Arrow representations, and their text and binary forms.
package types

import "fmt"

// OID identifies a type by PostgreSQL's own number.
type OID uint32

// The types that have values in pgweave.
const (
	Bool         OID = 16
	Bytea        OID = 17
	Char         OID = 18
	Name         OID = 19
	Int8         OID = 20
	Int2         OID = 21
	Int2Vector   OID = 22
	Int4         OID = 23
	RegProc      OID = 24
	Text         OID = 25
	Oid          OID = 26
	Xid          OID = 28
	OidVector    OID = 30
	JSON         OID = 114
	NodeTree     OID = 194
	Float4       OID = 700
	Float8       OID = 701
	Unknown      OID = 705
	ACLItem      OID = 1033
	BPChar       OID = 1042
	Varchar      OID = 1043
	Date         OID = 1082
	Time         OID = 1083
	Timestamp    OID = 1114
	TimestampTZ  OID = 1184
	Interval     OID = 1186
	TimeTZ       OID = 1266
	Numeric      OID = 1700
	RegProcedure OID = 2202
	RegClass     OID = 2205
	RegType      OID = 2206
	Record       OID = 2249
	Void         OID = 2278
	UUID         OID = 2950
	JSONB        OID = 3802
	JSONPath     OID = 4072
	RegNamespace OID = 4089
	RegRole      OID = 4096
)

// Layout is how a type's values are held. Value lists the Go type of each.
type Layout uint8

// The layouts. LayoutNone marks a PostgreSQL type that pgweave has no values for.
const (
	LayoutNone Layout = iota
	LayoutBool
	LayoutInt16
	LayoutInt32
	LayoutInt64
	LayoutFloat32
	LayoutFloat64
	LayoutDecimal // numeric with one known scale, as a 128-bit integer
	LayoutNumeric // any other numeric, as its text form
	LayoutString
	LayoutBytes
	LayoutDate
	LayoutTime
	LayoutTimeTZ
	LayoutTimestamp
	LayoutInterval
	LayoutUUID
	LayoutArray
	LayoutRecord
)

type descriptor struct {
	name, sqlName string
	size          int16
	layout        Layout
	array, elem   OID
}

var descriptors, oidsByName = withArrays(map[OID]*descriptor{
	Bool:         {"bool", "boolean", 1, LayoutBool, 1000, 0},
	Bytea:        {"bytea", "bytea", -1, LayoutBytes, 1001, 0},
	Char:         {"char", `"char"`, 1, LayoutString, 1002, 0},
	Name:         {"name", "name", 64, LayoutString, 1003, 0},
	Int8:         {"int8", "bigint", 8, LayoutInt64, 1016, 0},
	Int2:         {"int2", "smallint", 2, LayoutInt16, 1005, 0},
	Int2Vector:   {"int2vector", "int2vector", -1, LayoutArray, 0, Int2},
	Int4:         {"int4", "integer", 4, LayoutInt32, 1007, 0},
	RegProc:      {"regproc", "regproc", 4, LayoutInt64, 1008, 0},
	Text:         {"text", "text", -1, LayoutString, 1009, 0},
	Oid:          {"oid", "oid", 4, LayoutInt64, 1028, 0},
	Xid:          {"xid", "xid", 4, LayoutInt64, 1011, 0},
	OidVector:    {"oidvector", "oidvector", -1, LayoutArray, 0, Oid},
	JSON:         {"json", "json", -1, LayoutString, 199, 0},
	NodeTree:     {"pg_node_tree", "pg_node_tree", -1, LayoutString, 0, 0},
	Float4:       {"float4", "real", 4, LayoutFloat32, 1021, 0},
	Float8:       {"float8", "double precision", 8, LayoutFloat64, 1022, 0},
	Unknown:      {"unknown", "unknown", -2, LayoutString, 0, 0},
	ACLItem:      {"aclitem", "aclitem", 16, LayoutString, 1034, 0},
	BPChar:       {"bpchar", "character", -1, LayoutString, 1014, 0},
	Varchar:      {"varchar", "character varying", -1, LayoutString, 1015, 0},
	Date:         {"date", "date", 4, LayoutDate, 1182, 0},
	Time:         {"time", "time without time zone", 8, LayoutTime, 1183, 0},
	Timestamp:    {"timestamp", "timestamp without time zone", 8, LayoutTimestamp, 1115, 0},
	TimestampTZ:  {"timestamptz", "timestamp with time zone", 8, LayoutTimestamp, 1185, 0},
	Interval:     {"interval", "interval", 16, LayoutInterval, 1187, 0},
	TimeTZ:       {"timetz", "time with time zone", 12, LayoutTimeTZ, 1270, 0},
	Numeric:      {"numeric", "numeric", -1, LayoutNumeric, 1231, 0},
	RegProcedure: {"regprocedure", "regprocedure", 4, LayoutInt64, 2207, 0},
	RegClass:     {"regclass", "regclass", 4, LayoutInt64, 2210, 0},
	RegType:      {"regtype", "regtype", 4, LayoutInt64, 2211, 0},
	Record:       {"record", "record", -1, LayoutRecord, 2287, 0},
	Void:         {"void", "void", 4, LayoutString, 0, 0},
	UUID:         {"uuid", "uuid", 16, LayoutUUID, 2951, 0},
	JSONB:        {"jsonb", "jsonb", -1, LayoutString, 3807, 0},
	JSONPath:     {"jsonpath", "jsonpath", -1, LayoutString, 4073, 0},
	RegNamespace: {"regnamespace", "regnamespace", 4, LayoutInt64, 4090, 0},
	RegRole:      {"regrole", "regrole", 4, LayoutInt64, 4097, 0},
})

func withArrays(scalars map[OID]*descriptor) (map[OID]*descriptor, map[string]OID) {
	all, byName := map[OID]*descriptor{}, map[string]OID{}
	for oid, d := range scalars {
		all[oid], byName[d.name] = d, oid
		if d.array != 0 {
			all[d.array] = &descriptor{"_" + d.name, d.sqlName + "[]", -1, LayoutArray, 0, oid}
			byName["_"+d.name] = d.array
		}
	}
	return all, byName
}

func (o OID) describe() *descriptor {
	if d, ok := descriptors[o]; ok {
		return d
	}
	name := fmt.Sprintf("type %d", uint32(o))
	return &descriptor{name: name, sqlName: name, size: -1}
}

// ByName finds a supported type by its name in pg_type, such as "int4" or "_text".
func ByName(name string) (OID, bool) {
	oid, ok := oidsByName[name]
	return oid, ok
}

// Name is the type's name in pg_type.
func (o OID) Name() string { return o.describe().name }

// SQLName is the name that error messages use, such as "double precision".
func (o OID) SQLName() string { return o.describe().sqlName }

// Size is pg_type.typlen.
func (o OID) Size() int16 { return o.describe().size }

// Array is the type of arrays of o, or 0.
func (o OID) Array() OID { return o.describe().array }

// Elem is the element type of an array or vector type, or 0.
func (o OID) Elem() OID { return o.describe().elem }

// IsInteger reports whether o is smallint, integer or bigint.
func (o OID) IsInteger() bool { return o == Int2 || o == Int4 || o == Int8 }

// Type is o without a modifier.
func (o OID) Type() Type { return Type{OID: o, Mod: NoMod} }

// NoMod is the modifier of a type that has none.
const NoMod int32 = -1

// Type is a type with its modifier, in PostgreSQL's encoding. The modifier and
// fields of an array type describe its elements.
type Type struct {
	OID OID
	Mod int32
	Row *RowType // for records and arrays of records
}

// RowType lists a record's fields.
type RowType struct{ Fields []Field }

// Field is one field of a record.
type Field struct {
	Name string
	Type Type
}

// RecordOf is the type of records with these fields.
func RecordOf(fields ...Field) Type {
	return Type{OID: Record, Mod: NoMod, Row: &RowType{Fields: fields}}
}

// ArrayOf is the type of arrays of t. Its OID is 0 if there is none.
func ArrayOf(t Type) Type { return Type{OID: t.OID.Array(), Mod: t.Mod, Row: t.Row} }

// Elem is the type of an array's elements. It has no modifier, so that numeric
// elements have one layout in every array.
func (t Type) Elem() Type { return Type{OID: t.OID.Elem(), Mod: NoMod, Row: t.Row} }

// Bare is t without its modifier.
func (t Type) Bare() Type { return Type{OID: t.OID, Mod: NoMod, Row: t.Row} }

// MaxDecimalDigits is the most digits that LayoutDecimal holds.
const MaxDecimalDigits = 38

// NumericOf is numeric(precision, scale).
func NumericOf(precision, scale int) Type {
	return Type{OID: Numeric, Mod: int32(precision<<16|scale&0x7ff) + 4}
}

// Digits gives the precision and scale of a numeric type that declares them.
func (t Type) Digits() (precision, scale int, ok bool) {
	if t.Mod < 4 {
		return 0, 0, false
	}
	mod := int(t.Mod - 4)
	return mod >> 16, (mod&0x7ff ^ 1024) - 1024, true
}

// Layout tells how values of t are held.
func (t Type) Layout() Layout {
	if t.OID == Numeric {
		if p, s, ok := t.Digits(); ok && p <= MaxDecimalDigits && s >= 0 && s <= p {
			return LayoutDecimal
		}
	}
	return t.OID.describe().layout
}
