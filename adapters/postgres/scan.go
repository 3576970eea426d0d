package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// Leaf implements sqlgen.Dialect.
func (d *dialect) Leaf(w *sqlgen.Writer, node plan.Node) (sqlgen.Relation, error) {
	scan, ok := node.(*plan.Scan)
	if !ok {
		return sqlgen.Relation{}, fdw.Refuse("set-returning functions are not sent to the source")
	}
	name := relational.NameOf(scan.Table, d.server.schema)
	shape, err := d.server.shape(d.ctx, name)
	if err != nil {
		return sqlgen.Relation{}, err
	}
	alias := w.Alias()
	relation := sqlgen.Relation{
		From:    qualified(name) + " " + alias,
		Columns: make(map[plan.ColumnID]sqlgen.Value, len(scan.Fields)+len(scan.Tested)),
	}
	var read []string
	for _, field := range slices.Concat(scan.Fields, scan.Tested) {
		declared := scan.Table.Columns[field.Index]
		remote, ok := shape.columns[relational.ColumnName(declared)]
		if !ok {
			return relation, relational.MissingColumn(d.server.name, name, relational.ColumnName(declared))
		}
		if !slices.Contains(read, remote.quoted()) {
			read = append(read, remote.quoted())
		}
		if relation.Columns[field.Column.ID], err = d.column(alias, remote, declared.Type); err != nil {
			return relation, err
		}
	}
	if scan.Table.Options[lockOption] != "" {
		relation.From = "(SELECT " + strings.Join(read, ", ") + " FROM " + qualified(name) + " FOR UPDATE) " + alias
	}
	return relation, nil
}

// collated is the Note of a column that has a collation of its own.
type collated struct {
	*collation
	bare, written string
}

// column writes a remote column as a value of its declared type, in the default
// collation, so that no operation on it depends on the column's own.
func (d *dialect) column(alias string, remote columnRow, declared types.Type) (sqlgen.Value, error) {
	if !isPortable(declared.OID) {
		return sqlgen.Value{}, types.Unsupported("reading a PostgreSQL column as %s", declared)
	}
	v := sqlgen.Value{SQL: convert(alias+"."+pgdef.QuoteIdent(remote.Name), remote, declared), Type: declared}
	if remote.Collation != nil && collatable(declared) {
		note := collated{remote.Collation, v.SQL, collate(v.SQL, "default")}
		v.SQL, v.Note = note.written, note
	}
	return v, nil
}

var wider = map[types.OID][]types.OID{
	types.Int2:    {types.Int4, types.Int8, types.Numeric},
	types.Int4:    {types.Int8, types.Numeric},
	types.Int8:    {types.Numeric},
	types.Varchar: {types.Text},
	types.Text:    {types.Varchar},
}

// convert reads a value as another type: through text, as an assignment would, so
// that a value that does not fit is an error.
func convert(sql string, remote columnRow, declared types.Type) string {
	const inet = 869
	switch oid := types.OID(remote.OID); {
	case oid == declared.OID && (declared.Mod == remote.Mod || declared.Mod == types.NoMod):
		return sql
	case oid == declared.OID || slices.Contains(wider[oid], declared.OID):
	case oid == inet: // its cast to text adds /32
		sql = "abbrev(" + sql + ")"
	case declared.OID != types.Text:
		sql += "::text"
	}
	switch {
	case declared.Mod == types.NoMod:
	case declared.OID == types.Varchar || declared.OID == types.BPChar:
		return fitted(sql, declared)
	case collatable(declared):
		declared = declared.Bare()
	}
	return sql + "::" + declared.String()
}

// fitted converts to a string of limited length, which an explicit cast would cut short.
func fitted(sql string, to types.Type) string {
	return fmt.Sprintf("%q(%s::%s, %d, false)", to.OID.Name(), sql, to.Bare(), to.Mod)
}

func scalarOf(t types.Type) types.OID {
	if elem := t.OID.Elem(); elem != 0 {
		return elem
	}
	return t.OID
}

func collatable(t types.Type) bool {
	oid := scalarOf(t)
	return oid == types.Text || oid == types.Varchar || oid == types.BPChar || oid == types.Name
}

func collate(sql, collation string) string { return "(" + sql + ` COLLATE "` + collation + `")` }
