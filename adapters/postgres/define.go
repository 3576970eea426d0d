package postgres

import (
	"context"
	"strings"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

func qualified(name relational.Name) string {
	return pgdef.QuoteIdent(name.Schema) + "." + pgdef.QuoteIdent(name.Table)
}

// define runs DDL, whose effects must stay out of the shapes that other clients see.
func (t *tx) define(ctx context.Context, sql string) error {
	t.shapes = new(relational.Cache[relational.Name, *shape])
	return t.exec(ctx, sql)
}

// Create implements fdw.Definer.
func (t *tx) Create(ctx context.Context, _ *types.Env, schema string, table fdw.NewTable) (none fdw.TableDescription, _ error) {
	if err := relational.RefuseOptions(table); err != nil {
		return none, err
	}
	var parts []string
	for _, column := range table.Columns {
		if !isPortable(column.Type.OID) {
			column.Type = types.Text.Type()
		}
		definition := pgdef.QuoteIdent(column.Name) + " " + column.Type.String()
		if column.NotNull {
			definition += " NOT NULL"
		}
		parts = append(parts, definition)
	}
	name := relational.Name{Schema: schema, Table: table.Name}
	parts = append(parts, relational.KeyConstraints(table, pgdef.QuoteIdent)...)
	if err := t.define(ctx, "CREATE TABLE "+qualified(name)+" ("+strings.Join(parts, ", ")+")"); err != nil {
		return none, err
	}
	return relational.DescribeMade(ctx, t.source, name)
}

// Drop implements fdw.Definer.
func (t *tx) Drop(ctx context.Context, table *plan.Table) error {
	return t.define(ctx, "DROP TABLE "+qualified(relational.NameOf(table, t.schema)))
}

// Truncate implements fdw.Truncater.
func (t *tx) Truncate(ctx context.Context, table *plan.Table) error {
	return t.exec(ctx, "TRUNCATE "+qualified(relational.NameOf(table, t.schema)))
}
