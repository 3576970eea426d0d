package mysql

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// shape is a remote table as it is now, which a foreign table's declaration need not match.
type shape struct {
	flavor
	name, comment string
	engine        string // empty for a view
	transactional bool
	rows          float64
	columns       []column
}

func (s *shape) column(name string) (column, bool) {
	i := slices.IndexFunc(s.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
	if i < 0 {
		return column{}, false
	}
	return s.columns[i], true
}

func (s *source) shape(ctx context.Context, name relational.Name) (*shape, error) {
	return s.shapes.Get(name, func() (*shape, error) {
		found, err := s.readShapes(ctx, name)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, name.Missing(s.name))
		}
		return found[0], nil
	})
}

// within is the condition for the rows of information_schema about a schema, or its one table.
func within(schemaColumn string, scope relational.Name) string {
	sql := " WHERE " + schemaColumn + " = " + quoteText(scope.Schema)
	if scope.Table != "" {
		sql += " AND table_name = " + quoteText(scope.Table)
	}
	return sql
}

func (s *source) readShapes(ctx context.Context, scope relational.Name) ([]*shape, error) {
	tables, err := s.collect(ctx, `SELECT table_name, table_rows, IF(table_type = 'VIEW', '', table_comment) comment, VERSION() version, engine,
		engine IN (SELECT engine FROM information_schema.engines WHERE transactions = 'YES' AND savepoints = 'YES') transactional
		FROM information_schema.tables`+within("table_schema", scope)+" AND table_type <> 'SEQUENCE' ORDER BY table_name")
	if err != nil || len(tables) == 0 {
		return nil, err
	}
	server := flavorOf(tables[0]["version"])
	columns, err := s.collect(ctx, `SELECT table_name, column_name, data_type, column_type, is_nullable, character_maximum_length,
		numeric_precision, numeric_scale, character_set_name, collation_name, column_comment
		FROM information_schema.columns`+within("table_schema", scope)+" ORDER BY ordinal_position")
	if err != nil {
		return nil, err
	}
	// MariaDB's JSON is text with a constraint.
	checked := map[[2]string]bool{}
	if server.mariaDB {
		checks, err := s.collect(ctx, "SELECT table_name, check_clause FROM information_schema.check_constraints"+within("constraint_schema", scope))
		if err != nil {
			return nil, err
		}
		for _, check := range checks {
			checked[[2]string{check["table_name"], check["check_clause"]}] = true
		}
	}
	shapes, byName := make([]*shape, len(tables)), map[string]*shape{}
	for i, t := range tables {
		const viewRows = 1000 // a guess, as a view has no statistics
		rows, unknown := strconv.ParseFloat(t["table_rows"], 64)
		if unknown != nil {
			rows = viewRows
		}
		shapes[i] = &shape{flavor: server, name: t["table_name"], comment: t["comment"], rows: rows, engine: t["engine"], transactional: t["transactional"] == "1"}
		byName[shapes[i].name] = shapes[i]
	}
	for _, c := range columns {
		if checked[[2]string{c["table_name"], "json_valid(" + quoteName(c["column_name"]) + ")"}] {
			c["data_type"] = "json"
		}
		if table := byName[c["table_name"]]; table != nil {
			table.columns = append(table.columns, newColumn(c))
		}
	}
	return shapes, nil
}

// Describe implements fdw.Source.
func (s *source) Describe(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, err error) {
	s.shapes.Clear()
	scope := relational.Scope(req, s.schema)
	shapes, err := s.readShapes(ctx, scope)
	if err != nil {
		return out, err
	}
	if len(shapes) == 0 {
		return out, s.explainEmpty(ctx, scope)
	}
	keys, err := s.readKeys(ctx, scope)
	if err != nil {
		return out, err
	}
	for _, shape := range shapes {
		name := relational.Name{Schema: scope.Schema, Table: shape.name}
		if scope.Table == "" && strings.HasPrefix(shape.name, hiddenPrefix) {
			continue
		}
		if len(shape.columns) == 0 {
			err := types.Errorf(pgerrcode.InvalidObjectDefinition, "remote table %s shows no columns: it may be a broken view", name)
			out.Skipped = append(out.Skipped, fdw.SkippedTable{Name: shape.name, Err: err})
			continue
		}
		table := name.Description()
		table.Comment = shape.comment
		for _, c := range shape.columns {
			t, comment := c.imported()
			table.Columns = append(table.Columns, relational.Column(c.name, t, c.notNull && !c.mayMisfit(), comment))
		}
		for _, key := range keys[shape.name] {
			if shape.keeps(key) {
				relational.AddKey(&table, key)
			}
		}
		out.Tables = append(out.Tables, table)
	}
	return relational.Select(req, out), nil
}

// keeps reports whether a key still tells rows apart once its columns are read in their local types.
func (s *shape) keeps(key fdw.ForeignKey) bool {
	return !slices.ContainsFunc(key.Columns, func(name string) bool {
		c, ok := s.column(name)
		return !ok || c.local.OID == types.Bool
	})
}

// readKeys gives each table's primary key, and its foreign keys within the schema.
func (s *source) readKeys(ctx context.Context, scope relational.Name) (map[string][]fdw.ForeignKey, error) {
	parts, err := s.collect(ctx, `SELECT table_name, constraint_name, column_name, ordinal_position, referenced_table_name, referenced_column_name
		FROM information_schema.key_column_usage`+within("table_schema", scope)+`
		AND (constraint_name = 'PRIMARY' OR referenced_table_schema = table_schema) ORDER BY constraint_name, ordinal_position`)
	keys := map[string][]fdw.ForeignKey{}
	for _, part := range parts {
		table, name := part["table_name"], part["constraint_name"]
		if part["referenced_table_name"] == "" {
			name = primaryName(table)
		}
		if part["ordinal_position"] == "1" {
			keys[table] = append(keys[table], fdw.ForeignKey{Key: fdw.Key{Name: name}, Table: part["referenced_table_name"]})
		}
		if i := slices.IndexFunc(keys[table], func(k fdw.ForeignKey) bool { return k.Name == name }); i >= 0 {
			key := &keys[table][i]
			key.Columns, key.References = append(key.Columns, part["column_name"]), append(key.References, part["referenced_column_name"])
		}
	}
	return keys, err
}

// primaryName names a table's primary key, as at the server all are named PRIMARY.
func primaryName(table string) string { return table + "_pkey" }

// explainEmpty is nil only for a database that exists and has no tables.
func (s *source) explainEmpty(ctx context.Context, scope relational.Name) error {
	if scope.Table != "" {
		return scope.Missing(s.name)
	}
	found, err := s.collect(ctx, "SELECT schema_name FROM information_schema.schemata"+within("schema_name", scope))
	if err == nil && len(found) == 0 {
		return types.Errorf(pgerrcode.FDWSchemaNotFound, "database %q does not exist on server %q, or the user has no rights in it", scope.Schema, s.name)
	}
	return err
}
