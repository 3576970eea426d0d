package mysql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// column is a remote column.
type column struct {
	name, comment      string
	kind               string // the type's name alone, such as "varchar"
	charset, collation string
	length             int // in characters or bytes
	unsigned, notNull  bool
	rounded            bool // it is a DOUBLE(M,D), which is printed and compared to D places
	local              types.Type
}

var localTypes = map[string]types.OID{
	"tinyint": types.Int2, "smallint": types.Int2, "year": types.Int2, "mediumint": types.Int4, "int": types.Int4, "bigint": types.Int8,
	"float": types.Float4, "double": types.Float8, "date": types.Date, "time": types.Time, "datetime": types.Timestamp,
	"timestamp": types.TimestampTZ, "json": types.JSONB, "uuid": types.UUID, "enum": types.Text, "set": types.Text,
	"tinytext": types.Text, "text": types.Text, "mediumtext": types.Text, "longtext": types.Text, "inet4": types.Text, "inet6": types.Text,
}

const varlenaHeader = 4

// newColumn reads a row of information_schema.columns.
func newColumn(r record) column {
	number := func(name string) int {
		n, _ := strconv.Atoi(r[name])
		return n
	}
	c := column{
		name: r["column_name"], comment: r["column_comment"], kind: r["data_type"], charset: r["character_set_name"], collation: r["collation_name"],
		length: number("character_maximum_length"), notNull: r["is_nullable"] == "NO", rounded: strings.HasPrefix(r["column_type"], "double("),
		unsigned: r["character_set_name"] == "" && strings.Contains(r["column_type"], " unsigned"),
	}
	switch oid, known := localTypes[c.kind]; {
	case r["column_type"] == "tinyint(1)" || r["column_type"] == "bit(1)":
		c.local = types.Bool.Type()
	case c.unsigned && c.kind == "smallint":
		c.local = types.Int4.Type()
	case c.unsigned && c.kind == "int", c.kind == "bit" && number("numeric_precision") < 64:
		c.local = types.Int8.Type()
	case c.unsigned && c.kind == "bigint", c.kind == "bit":
		c.local = types.NumericOf(20, 0)
	case c.kind == "decimal":
		c.local = types.NumericOf(number("numeric_precision"), number("numeric_scale"))
	case c.kind == "char" && c.length > 0:
		c.local = types.Type{OID: types.BPChar, Mod: int32(c.length + varlenaHeader)}
	case c.kind == "varchar" && c.length > 0:
		c.local = types.Type{OID: types.Varchar, Mod: int32(c.length + varlenaHeader)}
	case known:
		c.local = oid.Type()
	case c.charset != "":
		c.local = types.Text.Type()
	default:
		c.local = types.Bytea.Type()
	}
	return c
}

// misfitTests hold for the stored values that PostgreSQL's type lacks, and are NULL for NULL.
var misfitTests = map[string]string{
	"date":      badDate,
	"datetime":  badDate,
	"timestamp": "(YEAR($1) = 0)",
	"time":      "($1 NOT BETWEEN TIME'00:00:00' AND TIME'24:00:00')",
}

const badDate = "(LEAST(YEAR($1), MONTH($1), DAY($1)) = 0 OR DAY($1) > DAY(LAST_DAY($1)))"

func (c column) mayMisfit() bool { return misfitTests[c.kind] != "" }

var wider = map[types.OID][]types.OID{
	types.Int2: {types.Int4, types.Int8}, types.Int4: {types.Int8}, types.Float4: {types.Float8},
	types.Varchar: {types.Text}, types.BPChar: {types.Text, types.Varchar}, types.Text: {types.Varchar}, types.UUID: {types.Text},
	types.Timestamp: {types.TimestampTZ}, types.TimestampTZ: {types.Timestamp},
}

// holds reports whether every value of the column is a value of the declared type, as it is.
func (c column) holds(declared types.Type) bool {
	if declared.Mod == types.NoMod && declared.OID != types.BPChar {
		return c.local.OID == declared.OID || slices.Contains(wider[c.local.OID], declared.OID)
	}
	return declared == c.local
}

// origin is where a value comes from, for as long as its SQL is still written.
type origin struct {
	column
	bare, written string
	// raises is set if written fails on a misfit, and nulls if it gives NULL.
	raises, nulls bool
}

// value writes the column as a value of its declared type.
func (c column) value(f flavor, alias string, declared types.Type, nullMisfits bool) sqlgen.Value {
	if c.local.OID == types.Bool && declared.OID != types.Bool {
		c.local = types.Int2.Type()
	}
	o := &origin{column: c, bare: alias + "." + quoteName(c.name)}
	n := note{origin: o, length: c.length, unsigned: c.unsigned, opaque: !c.holds(declared) || c.kind == "json"}
	template := "$1"
	switch {
	case c.local.OID == types.Bool:
		template = "($1 <> 0)"
	case c.kind == "bit" || c.kind == "year": // compared as it is, the year 24 would equal 2024
		template, n.unsigned = "CAST($1 AS UNSIGNED)", true
	case c.kind == "float" || c.rounded: // a FLOAT is printed with six digits
		template = "($1 * 1e0)"
	case c.mayMisfit() && n.opaque && (!nullMisfits || declared.OID == types.Text || declared.OID == types.Interval):
	case c.mayMisfit() && nullMisfits:
		template, o.nulls = "IF("+misfitTests[c.kind]+", NULL, $1)", true
	case c.mayMisfit():
		// SQL cannot raise an error, but the greatest unsigned number overflows.
		template, o.raises = "IF(~0 + "+misfitTests[c.kind]+", $1, NULL)", true
	case c.local.OID == types.Bytea:
		n.opaque = n.opaque || !strings.HasSuffix(c.kind, "binary") && !strings.HasSuffix(c.kind, "blob")
	case c.local.OID == types.UUID:
		template, n.length = "(CONVERT($1 USING utf8mb4) COLLATE "+f.bytewise()+")", 36
	case !isText(c.local):
	case c.charset != "utf8mb4" || c.kind == "enum" || c.kind == "set": // an ENUM sorts by its number
		template = "(CONVERT($1 USING utf8mb4) COLLATE " + f.bytewise() + ")"
	case c.collation != f.bytewise() || c.kind == "char":
		template = "($1 COLLATE " + f.bytewise() + ")"
	}
	o.written = sqlgen.Fill(template, sqlgen.Value{SQL: o.bare})
	if declared.OID == types.Numeric && !n.opaque {
		declared = c.local
	}
	return sqlgen.Value{SQL: o.written, Type: declared, Note: n}
}

func isText(t types.Type) bool {
	return t.OID == types.Text || t.OID == types.Varchar || t.OID == types.BPChar
}
