package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// The queries in this file take a schema, and a table's name, or no name for all but partitions.
const relations = `relations AS (
	SELECT c.oid, c.relname, c.relkind, c.reltuples, c.relhasrules OR c.relrowsecurity AS rewritten
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname = $1 AND c.relkind IN ('r', 'v', 'm', 'f', 'p') AND (c.relname = $2 OR $2 = '' AND NOT c.relispartition))`

const tablesQuery = `WITH ` + relations + `
	SELECT relname::text, coalesce(obj_description(oid, 'pg_class'), ''), has_any_column_privilege(oid, 'SELECT')
	FROM relations ORDER BY relname`

type tableRow struct {
	Name, Comment string
	Readable      bool
}

// columnsQuery follows each domain down to its base type.
const columnsQuery = `WITH RECURSIVE ` + relations + `, columns AS (
		SELECT r.relname, a.attrelid, a.attnum, a.attname, a.attnotnull, a.attcollation, a.attidentity, a.atttypid AS base, a.atttypmod AS modifier
		FROM relations r JOIN pg_attribute a ON a.attrelid = r.oid WHERE a.attnum > 0 AND NOT a.attisdropped
	UNION ALL
		SELECT c.relname, c.attrelid, c.attnum, c.attname, c.attnotnull, c.attcollation, c.attidentity, t.typbasetype, t.typtypmod
		FROM columns c JOIN pg_type t ON t.oid = c.base WHERE t.typtype = 'd')
	SELECT c.relname::text, c.attname::text, c.base, c.modifier, t.typcategory = 'A', c.attnotnull,
		coalesce(col_description(c.attrelid, c.attnum), ''), has_column_privilege(c.attrelid, c.attnum, 'SELECT'),
		CASE WHEN c.attcollation NOT IN (0, 100) THEN (SELECT to_jsonb(l) FROM pg_collation l WHERE l.oid = c.attcollation) END,
		format_type(c.base, -1), c.attidentity = 'a'
	FROM columns c JOIN pg_type t ON t.oid = c.base WHERE t.typtype <> 'd' ORDER BY c.relname, c.attnum`

type columnRow struct {
	Table, Name      string
	OID              uint32
	Mod              int32
	IsArray, NotNull bool
	Comment          string
	Readable         bool
	Collation        *collation // nil for the database's own
	TypeName         string
	AlwaysIdentity   bool
}

const keysQuery = `WITH ` + relations + `
	SELECT r.relname::text, k.conname::text, coalesce(f.relname::text, ''),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey) ORDER BY array_position(k.conkey, attnum)),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey) ORDER BY array_position(k.confkey, attnum))
	FROM relations r JOIN pg_constraint k ON k.conrelid = r.oid LEFT JOIN relations f ON f.oid = k.confrelid
	WHERE k.contype = 'f' AND f.oid IS NOT NULL
		OR k.contype = 'p' AND (r.relkind = 'p' OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = r.oid))
	ORDER BY k.conname`

type keyRow struct {
	Table, Name, Target string
	Columns, References []string
}

// portable lists the types whose values mean the same on every server.
var portable = []types.OID{
	types.Bool, types.Bytea, types.Char, types.Name, types.Int2, types.Int4, types.Int8, types.Oid, types.Float4, types.Float8,
	types.Numeric, types.Text, types.BPChar, types.Varchar, types.Date, types.Time, types.TimeTZ, types.Timestamp,
	types.TimestampTZ, types.Interval, types.UUID, types.JSON, types.JSONB, types.JSONPath,
}

func isPortable(oid types.OID) bool {
	return slices.Contains(portable, oid) || oid == oid.Elem().Array() && slices.Contains(portable, oid.Elem())
}

// localType is the type that a column is imported as.
func (c columnRow) localType() types.Type {
	switch oid := types.OID(c.OID); {
	case isPortable(oid):
		return types.Type{OID: oid, Mod: c.Mod}
	case c.IsArray && oid != types.Int2Vector && oid != types.OidVector:
		return types.Text.Array().Type()
	}
	return types.Text.Type()
}

// Describe implements fdw.Source.
func (s *source) Describe(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, err error) {
	s.shapes.Clear()
	scope := relational.Scope(req, s.schema)
	tables, err := collect[tableRow](ctx, s.server, tablesQuery, scope.Schema, scope.Table)
	if err != nil {
		return out, err
	}
	if len(tables) == 0 {
		return out, s.explainEmpty(ctx, scope)
	}
	columns, err := collect[columnRow](ctx, s.server, columnsQuery, scope.Schema, scope.Table)
	if err != nil {
		return out, err
	}
	keys, err := collect[keyRow](ctx, s.server, keysQuery, scope.Schema, scope.Table)
	if err != nil {
		return out, err
	}
	return relational.Select(req, assemble(scope.Schema, tables, columns, keys)), nil
}

// explainEmpty is nil only for a schema that exists and has no tables.
func (s *source) explainEmpty(ctx context.Context, scope relational.Name) error {
	if scope.Table != "" {
		return scope.Missing(s.name)
	}
	found, err := collect[struct{ OID uint32 }](ctx, s.server, "SELECT oid FROM pg_namespace WHERE nspname = $1", scope.Schema)
	if err == nil && len(found) == 0 {
		return types.Errorf(pgerrcode.FDWSchemaNotFound, "schema %q does not exist on server %q", scope.Schema, s.name)
	}
	return err
}

func assemble(schema string, tables []tableRow, columns []columnRow, keys []keyRow) (out fdw.Description) {
	index := map[string]int{}
	for _, t := range tables {
		name := relational.Name{Schema: schema, Table: t.Name}
		if !t.Readable {
			err := types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied for remote table %s", name)
			out.Skipped = append(out.Skipped, fdw.SkippedTable{Name: t.Name, Err: err})
			continue
		}
		table := name.Description()
		table.Comment, index[t.Name] = t.Comment, len(out.Tables)
		out.Tables = append(out.Tables, table)
	}
	readable := map[[2]string]bool{}
	for _, c := range columns {
		if i, ok := index[c.Table]; ok && c.Readable {
			out.Tables[i].Columns = append(out.Tables[i].Columns, relational.Column(c.Name, c.localType(), c.NotNull, c.Comment))
			readable[[2]string{c.Table, c.Name}] = true
		}
	}
	hidden := func(table string, names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !readable[[2]string{table, name}] })
	}
	for _, k := range keys {
		if !hidden(k.Table, k.Columns) && !hidden(k.Target, k.References) {
			relational.AddKey(&out.Tables[index[k.Table]], fdw.ForeignKey{
				Key: fdw.Key{Name: k.Name, Columns: k.Columns}, Table: k.Target, References: k.References,
			})
		}
	}
	return out
}
