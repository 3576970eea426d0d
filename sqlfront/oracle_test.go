package sqlfront_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/sqlfront"
)

// tables is a Catalog of one schema, public.
type tables []*plan.Table

func (all tables) where(test func(*plan.Table) bool) (found []*plan.Table) {
	for _, t := range all {
		if test(t) {
			found = append(found, t)
		}
	}
	return found
}

func (all tables) Table(schema, name string) (*plan.Table, error) {
	return append(all.where(func(t *plan.Table) bool { return t.Name == name && (schema == "" || schema == "public") }), nil)[0], nil
}

func (all tables) TableOfView(_ *plan.Table, oid uint32) *plan.Table {
	return append(all.where(func(t *plan.Table) bool { return t.OID == oid }), nil)[0]
}

func (tables) Conceals(*plan.Table) bool { return false }

func (tables) HasSchema(name string) bool { return name == "public" || name == "pg_catalog" }

func (all tables) TablesNamedLike(_, name string) []*plan.Table {
	return all.where(func(t *plan.Table) bool { return strings.EqualFold(t.Name, name) })
}

func (all tables) bind(sql string) (*plan.Query, error) {
	statements, err := sqlfront.Parse(sql)
	if err != nil {
		return nil, err
	}
	ctx := sqlfront.Context{Catalog: all, Env: types.DefaultEnv(), Source: sql}
	if insert := statements[0].Node.GetInsertStmt(); insert != nil {
		write, err := sqlfront.BindInsert(ctx, insert)
		if err != nil {
			return nil, err
		}
		write.Query.Results = nil
		return write.Query, nil
	}
	return sqlfront.BindSelect(ctx, statements[0].Node)
}

// describe prints what a client learns from Parse and Describe.
func (all tables) describe(sql string) string {
	q, err := all.bind(sql)
	if cause, ok := errors.AsType[*types.Error](err); ok {
		return fmt.Sprintf("%s at %d: %s", cause.Code, cause.Position, cause.Message)
	} else if err != nil {
		return err.Error()
	}
	out := fmt.Sprintf("parameters %d", q.Params)
	for _, r := range q.Results {
		out += fmt.Sprintf("; %q %d(%d) from %d.%d", r.Name, r.Type.OID, r.Type.Mod, r.Table, r.Column)
	}
	return out
}

// oracle is a database of PostgreSQL's.
type oracle struct {
	*pgx.Conn
	t *testing.T
}

func newOracle(t *testing.T) oracle { return oracle{testserver.Connect(t, testserver.Postgres(t)), t} }

func (o oracle) describe(sql string) string {
	d, err := o.PgConn().Prepare(o.t.Context(), "", sql, nil)
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Sprintf("%s at %d: %s", cause.Code, cause.Position, cause.Message)
	} else if err != nil {
		o.t.Fatal(err)
	}
	out := fmt.Sprintf("parameters %d", d.ParamOIDs)
	for _, f := range d.Fields {
		out += fmt.Sprintf("; %q %d(%d) from %d.%d", f.Name, f.DataTypeOID, f.TypeModifier, f.TableOID, f.TableAttributeNumber)
	}
	return out
}

// tables lists the database's own relations as plain tables.
func (o oracle) tables() (all tables) {
	var (
		oid   uint32
		name  string
		c     plan.TableColumn
		isKey bool
	)
	rows, _ := o.Query(o.t.Context(), `
		SELECT c.oid, relname, attname, attnum, atttypid, atttypmod,
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey))
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE c.oid >= 16384 AND relkind IN ('r', 'v', 'p') AND attnum > 0 AND NOT attisdropped ORDER BY c.oid, attnum`)
	_, err := pgx.ForEachRow(rows, []any{&oid, &name, &c.Name, &c.Number, (*uint32)(&c.Type.OID), &c.Type.Mod, &isKey}, func() error {
		if len(all) == 0 || all[len(all)-1].OID != oid {
			all = append(all, &plan.Table{OID: oid, Schema: "public", Name: name})
		}
		table := all[len(all)-1]
		if isKey {
			table.PrimaryKey = append(table.PrimaryKey, len(table.Columns))
		}
		table.Columns = append(table.Columns, c)
		return nil
	})
	if err != nil {
		o.t.Fatal(err)
	}
	return all
}
