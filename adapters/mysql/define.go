package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The server cannot roll DDL back. So a new table is filled under a hidden name, a dropped
// one stays, and one statement at the commit makes all of that take effect.

const hiddenPrefix = "#pgweave-"

func (t *tx) hiddenName(schema string) relational.Name {
	name := relational.Name{Schema: schema, Table: hiddenPrefix + strings.ToLower(rand.Text())}
	t.leftovers = append(t.leftovers, name)
	return name
}

// define runs DDL on a connection of its own, where it commits nothing else.
func (s *source) define(ctx context.Context, sql string) error {
	conn, err := s.acquireFor(ctx, true)
	if err != nil {
		return err
	}
	_, err = conn.Value().ExecContext(ctx, sql, nil)
	if s.release(conn, breaks(err)); err != nil {
		return s.failure(ctx, err)
	}
	return nil
}

func (t *tx) defines() bool { return len(t.writing.made)+len(t.dropped) > 0 }

func (t *tx) checkUnmixed(mixed bool) error {
	if mixed && !t.options.Partial {
		return fdw.NotAtomic(t.name, "MySQL cannot commit CREATE TABLE or DROP TABLE together with writes to other tables.")
	}
	return nil
}

// Create implements fdw.Definer.
func (t *tx) Create(ctx context.Context, _ *types.Env, schema string, table fdw.NewTable) (none fdw.TableDescription, _ error) {
	if err := cmp.Or(relational.RefuseOptions(table), t.checkUnmixed(t.changed)); err != nil {
		return none, err
	}
	name := relational.Name{Schema: schema, Table: table.Name}
	switch found, err := t.readShapes(ctx, name); {
	case err != nil:
		return none, err
	case len(found) > 0 && !slices.Contains(t.dropped, name):
		return none, types.Errorf(pgerrcode.DuplicateTable, "table %s already exists on server %q", name, t.name)
	}
	parts, err := columnDefinitions(table)
	if err != nil {
		return none, err
	}
	hidden, parts := t.hiddenName(schema), append(parts, relational.KeyConstraints(table, quoteName)...)
	if err := t.shared.define(ctx, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE InnoDB CHARACTER SET utf8mb4 COLLATE %s",
		qualified(hidden), strings.Join(parts, ", "), t.writing.Value().bytewise())); err != nil {
		return none, err
	}
	t.writing.made[name] = hidden
	made, err := relational.DescribeMade(ctx, t.source, hidden)
	if made.Name, made.Options = name.Table, name.Description().Options; made.PrimaryKey != nil {
		made.PrimaryKey.Name = primaryName(name.Table)
	}
	return made, err
}

// Drop implements fdw.Definer.
func (t *tx) Drop(ctx context.Context, table *plan.Table) error {
	name := relational.NameOf(table, t.schema)
	if _, ok := t.writing.made[name]; ok {
		delete(t.writing.made, name)
		return nil
	}
	shape, err := t.shape(ctx, name)
	if err := cmp.Or(err, t.checkUnmixed(t.changed)); err != nil {
		return err
	}
	if shape.engine == "" {
		return types.Errorf(pgerrcode.WrongObjectType, "%s is a view on server %q", name, t.name)
	}
	if child, err := t.referrer(ctx, name); err != nil || child != "" {
		return cmp.Or[error](err, types.Errorf(pgerrcode.DependentObjectsStillExist, "cannot drop table %s because a foreign key of %q refers to it", name, child))
	}
	t.dropped = append(t.dropped, name)
	return nil
}

// referrer names another table that has a foreign key to one, and is not being dropped.
func (t *tx) referrer(ctx context.Context, name relational.Name) (string, error) {
	keys, err := t.collect(ctx, "SELECT constraint_schema, table_name FROM information_schema.referential_constraints WHERE unique_constraint_schema = "+
		quoteText(name.Schema)+" AND referenced_table_name = "+quoteText(name.Table))
	for _, key := range keys {
		if child := (relational.Name{Schema: key["constraint_schema"], Table: key["table_name"]}); child != name && !slices.Contains(t.dropped, child) {
			return child.Table, nil
		}
	}
	return "", err
}

func (t *tx) publish(ctx context.Context) error {
	if !t.defines() {
		return nil
	}
	defer t.ForgetStatistics()
	if len(t.writing.made) == 0 {
		return t.run(ctx, "DROP TABLE "+relational.Join(t.dropped, qualified))
	}
	var renames []string
	for _, name := range t.dropped {
		renames = append(renames, qualified(name)+" TO "+qualified(t.hiddenName(name.Schema)))
	}
	for name, hidden := range t.writing.made {
		renames = append(renames, qualified(hidden)+" TO "+qualified(name))
	}
	return t.run(ctx, "RENAME TABLE "+strings.Join(renames, ", "))
}

var nativeTypes = map[types.OID]string{
	types.Bool: "BOOLEAN", types.Int2: "SMALLINT", types.Int4: "INT", types.Int8: "BIGINT", types.Float4: "FLOAT", types.Float8: "DOUBLE",
	types.Date: "DATE", types.Time: "TIME(6)", types.Timestamp: "DATETIME(6)", types.Text: "LONGTEXT", types.Bytea: "LONGBLOB",
	types.TimestampTZ: "DATETIME(6)", // TIMESTAMP ends in 2038
	types.UUID:        "CHAR(36)",
}

const (
	longestChar = 255
	// keyCharacters is what InnoDB's 3,072 bytes hold, less some for the key's other columns.
	keyCharacters = 750
)

func columnDefinitions(table fdw.NewTable) (definitions []string, _ error) {
	keys := table.Unique
	if table.PrimaryKey != nil {
		keys = append(slices.Clip(keys), *table.PrimaryKey)
	}
	for _, c := range table.Columns {
		widestKey := 0
		for _, key := range keys {
			if slices.Contains(key.Columns, c.Name) {
				widestKey = max(widestKey, len(key.Columns))
			}
		}
		native, readsBack := nativeType(c.Type)
		switch {
		case widestKey == 0 || !strings.HasPrefix(native, "LONG"):
		case c.Type.OID == types.Bytea:
			native = fmt.Sprintf("VARBINARY(%d)", 4*keyCharacters/widestKey)
		case c.Type.OID == types.Text || c.Type.OID == types.Varchar:
			native, readsBack = fmt.Sprintf("VARCHAR(%d)", keyCharacters/widestKey), false
		default:
			return nil, types.Unsupported("a key on a column of type %s in MySQL", c.Type)
		}
		if c.NotNull {
			native += " NOT NULL"
		}
		if !readsBack && c.Type.OID.Name() != "" {
			native += " COMMENT " + quoteText(typeComment(c.Type))
		}
		definitions = append(definitions, quoteName(c.Name)+" "+native)
	}
	return definitions, nil
}

// nativeType holds the values of a type without loss, as text if need be. It tells whether an import gives the type back.
func nativeType(t types.Type) (native string, readsBack bool) {
	length := int(t.Mod - varlenaHeader)
	precision, scale, limited := t.Digits()
	switch native, known := nativeTypes[t.OID]; {
	case known:
		return native, t.Mod == types.NoMod && t.OID != types.TimestampTZ && t.OID != types.UUID
	case t.OID == types.Numeric && limited && precision <= maxPrecision && scale >= 0 && scale <= min(precision, maxScale):
		return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), true
	case t.OID == types.Varchar && t.Mod != types.NoMod && length <= keyCharacters:
		return fmt.Sprintf("VARCHAR(%d)", length), true
	case t.OID == types.BPChar && t.Mod != types.NoMod && length <= longestChar:
		return fmt.Sprintf("CHAR(%d)", length), true
	}
	return "LONGTEXT", false
}

// A column's comment keeps the type that it was made with: its name in pg_type, and its modifier.
const typeCommentPrefix = "pgweave type "

func typeComment(t types.Type) string {
	return typeCommentPrefix + t.OID.Name() + " " + strconv.Itoa(int(t.Mod))
}

// imported gives the type and the comment that a column is imported with.
func (c column) imported() (types.Type, string) {
	var name string
	var mod int32
	if _, err := fmt.Sscanf(c.comment, typeCommentPrefix+"%s %d", &name, &mod); err == nil && mod >= types.NoMod {
		if oid, ok := types.ByName(name); ok && oid != types.Record && oid.Type().Layout() != types.LayoutNone {
			return types.Type{OID: oid, Mod: mod}, ""
		}
	}
	return c.local, c.comment
}
