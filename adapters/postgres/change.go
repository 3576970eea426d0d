package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// existing is the alias of the table in an INSERT and in a keyed change.
const existing = "t"

// Modify implements fdw.Modifier.
func (t *tx) Modify(ctx context.Context, env *types.Env, m fdw.Modification) (fdw.Command, error) {
	into, d, err := t.target(ctx, env, m.Scan.Table)
	if err != nil {
		return fdw.Command{}, err
	}
	readable := *d
	readable.readable = true
	sql, err := into.modification(d, m)
	if err != nil {
		return fdw.Command{}, err
	}
	native, err := into.modification(&readable, m)
	return fdw.Command{Native: native, Run: func(ctx context.Context) (int64, error) { return t.run(ctx, d, sql) }}, err
}

func (t target) modification(d *dialect, m fdw.Modification) (string, error) {
	w := sqlgen.NewWriter(d)
	parts, err := w.Change(m)
	if err != nil {
		return "", err
	}
	sql, joined := "DELETE FROM "+parts.Target, " USING "
	if m.Set != nil {
		set, err := t.assignments(w, m.Set)
		if err != nil {
			return "", err
		}
		sql, joined = "UPDATE "+parts.Target+" SET "+set, " FROM "
	}
	if parts.From != "" {
		sql += joined + parts.From
	}
	return sql + parts.Where, nil
}

func (t target) assignments(w *sqlgen.Writer, set []fdw.Assignment) (string, error) {
	list := make([]string, len(set))
	for i, assignment := range set {
		column, err := t.remote(assignment.Column)
		if err != nil {
			return "", err
		}
		value := "DEFAULT"
		if assignment.Expr != nil {
			v, err := w.Expr(assignment.Expr)
			if err != nil {
				return "", err
			}
			value = column[0].stored(v.SQL, v.Type)
		}
		list[i] = column[0].quoted() + " = " + value
	}
	return strings.Join(list, ", "), nil
}

// Upsert implements fdw.Upserter.
func (t *tx) Upsert(ctx context.Context, env *types.Env, rows fdw.Rows, on fdw.Conflict) (int64, error) {
	into, d, err := t.target(ctx, env, rows.Table)
	if err != nil {
		return 0, err
	}
	clause := " ON CONFLICT"
	if key, err := into.remote(on.Columns...); err != nil {
		return 0, err
	} else if len(key) > 0 {
		clause += " (" + relational.Join(key, columnRow.quoted) + ")"
	} else if on.Constraint != "" {
		clause += " ON CONSTRAINT " + pgdef.QuoteIdent(on.Constraint)
	}
	action, err := into.conflictAction(d, on)
	if err != nil {
		return 0, err
	}
	return t.insert(d, into, rows, clause+action)
}

func (t target) conflictAction(d *dialect, on fdw.Conflict) (string, error) {
	if on.Set == nil {
		return " DO NOTHING", nil
	}
	w := sqlgen.NewWriter(d)
	for alias, row := range map[string][]*plan.Column{existing: on.Existing, "excluded": on.Excluded} {
		for i, column := range row {
			// One that cannot be read stays unbound, which refuses the expressions that use it.
			if remote, err := t.remote(i); err == nil {
				value, _ := d.column(alias, remote[0], column.T)
				w.Bind(column, value)
			}
		}
	}
	set, err := t.assignments(w, on.Set)
	if err != nil || on.Where == nil {
		return " DO UPDATE SET " + set, err
	}
	where, err := w.Expr(on.Where)
	return " DO UPDATE SET " + set + " WHERE " + where.SQL, err
}

// lockOption marks a table whose scan locks the rows that it reads, so that they stay where they are.
const lockOption = "for update"

// location is where a row is stored.
var location = []columnRow{{Name: "tableoid", OID: uint32(types.Oid)}, {Name: "ctid"}}

// Identify implements fdw.Editor.
func (t *tx) Identify(ctx context.Context, table *plan.Table) (*plan.Table, []int, error) {
	into, _, err := t.target(ctx, nil, table)
	if err != nil {
		return nil, nil, err
	}
	if !into.stored {
		return nil, nil, types.Unsupported("changing rows of the remote view or foreign table %s with work that its server cannot do", into.name)
	}
	identified := *table
	identified.Options = into.name.Description().Options
	identified.Options[lockOption], identified.Columns = "true", slices.Clone(table.Columns)
	var key []int
	for _, column := range location {
		key = append(key, len(identified.Columns))
		identified.Columns = append(identified.Columns, plan.TableColumn{Name: column.Name, Type: column.localType(), Hidden: true})
	}
	return &identified, key, nil
}

// Edit implements fdw.Editor.
func (t *tx) Edit(ctx context.Context, env *types.Env, edit fdw.Edit) (int64, error) {
	into, d, err := t.target(ctx, env, edit.Table)
	if err != nil {
		return 0, err
	}
	columns, err := into.remote(slices.Concat(edit.Columns, edit.Defaults)...)
	if err != nil {
		return 0, err
	}
	declared := relational.ColumnTypes(edit.Rows)
	var set []string
	for i := edit.Keys; i < len(columns); i++ {
		value := "DEFAULT"
		if i < len(declared) {
			value = columns[i].stored(stagedColumn(i), declared[i])
		}
		set = append(set, columns[i].quoted()+" = "+value)
	}
	head := "UPDATE " + qualified(into.name) + " t SET " + strings.Join(set, ", ") + " FROM "
	if edit.Delete {
		head = "DELETE FROM " + qualified(into.name) + " t USING "
	}
	few, many, err := relational.Few(edit.Rows, fewValues/len(declared))
	if err != nil || few == nil && many == nil {
		return 0, err
	}
	return t.withRows(d, declared, few, many, func(from string) string {
		return head + from + " WHERE t.tableoid = v.c0 AND t.ctid = v.c1::tid"
	})
}
