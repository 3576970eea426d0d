package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
)

// changed is the alias of the table that a statement changes: the first that a writer gives.
const changed = "t1"

// Truncate implements fdw.Truncater, by DELETE, since the server's TRUNCATE cannot be undone.
func (t *tx) Truncate(ctx context.Context, table *plan.Table) error {
	from, err := t.target(ctx, table)
	if err != nil {
		return err
	}
	// A DELETE would go on to the rows that refer to these.
	if child, err := t.referrer(ctx, from.name); err != nil || child != "" {
		return cmp.Or[error](err, types.Errorf(pgerrcode.FeatureNotSupported, "cannot truncate a table referenced in a foreign key constraint").
			WithDetail("Table %q references %s.", child, from.name).WithHint("Use DELETE."))
	}
	return t.run(ctx, "DELETE FROM "+qualified(from.name))
}

// change runs an UPDATE or a DELETE. A DELETE that has aliases needs a current database.
func (t *tx) change(ctx context.Context, of target, sql string) (int64, error) {
	if strings.HasPrefix(sql, "DELETE") {
		if err := t.run(ctx, "USE "+quoteName(of.name.Schema)); err != nil {
			return 0, err
		}
	}
	return t.exec(ctx, sql)
}

// Modify implements fdw.Modifier.
func (t *tx) Modify(ctx context.Context, env *types.Env, m fdw.Modification) (none fdw.Command, _ error) {
	changedBefore := t.changed
	into, err := t.target(ctx, m.Scan.Table)
	if t.changed = changedBefore; err != nil {
		return none, err
	}
	sql, err := t.modification(&dialect{ctx: ctx, env: env, source: t.source}, into, m)
	if err == nil && len(sql) > maxConditionBytes {
		return none, fdw.Refuse("the statement is too long to send")
	}
	return fdw.Command{Native: sql, Run: func(ctx context.Context) (int64, error) {
		if _, err := t.target(ctx, m.Scan.Table); err != nil {
			return 0, err
		}
		return t.change(ctx, into, sql)
	}}, err
}

func (t *tx) modification(d *dialect, into target, m fdw.Modification) (string, error) {
	others := &plan.Project{Input: &plan.Filter{Input: cmp.Or[plan.Node](m.From, plan.OneRow()), Cond: plan.AllOf(m.Where...)}}
	for _, assignment := range m.Set {
		if assignment.Expr != nil {
			others.Items = append(others.Items, plan.Item{Expr: assignment.Expr})
		}
	}
	err := d.survey(others)
	plan.Walk(others, func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok && t.nameOf(scan.Table) == into.name {
			err = fdw.Refuse("the source does not read a table in the statement that changes it")
		}
	})
	if err != nil {
		return "", err
	}
	written := fdw.Modification{Scan: adapt(m.Scan).(*plan.Scan)}
	if m.From != nil {
		written.From = adapt(m.From)
	}
	for _, cond := range m.Where {
		written.Where = append(written.Where, markConditions(plan.MapSubqueries(cond, adapt)))
	}
	w := sqlgen.NewWriter(d)
	parts, err := w.Change(written)
	if err != nil {
		return "", err
	}
	tables, where := parts.Target, parts.Where
	if parts.From != "" {
		tables += ", " + parts.From
	}
	if m.Set == nil {
		return "DELETE " + changed + " FROM " + tables + where, nil
	}
	set, err := into.assignments(w, m)
	return "UPDATE " + tables + " SET " + set + where, err
}

// assignments puts each after those that read its column, since the server lets them see one another.
func (t target) assignments(w *sqlgen.Writer, m fdw.Modification) (string, error) {
	var list []string
	for rest := slices.Clone(m.Set); len(rest) > 0; {
		i := slices.IndexFunc(rest, func(a fdw.Assignment) bool {
			old := slices.IndexFunc(m.Scan.Fields, func(f plan.ScanField) bool { return f.Index == a.Column })
			return old < 0 || !slices.ContainsFunc(rest, func(b fdw.Assignment) bool { return b.Column != a.Column && reads(b.Expr, m.Scan.Fields[old].Column) })
		})
		if i < 0 {
			return "", fdw.Refuse("the source cannot exchange the values of columns")
		}
		to, err := t.fields(rest[i].Column)
		if err != nil {
			return "", err
		}
		value, err := to[0].assigned(w, rest[i].Expr)
		if err != nil {
			return "", err
		}
		list, rest = append(list, changed+"."+to[0].quoted()+" = "+value), slices.Delete(rest, i, i+1)
	}
	return strings.Join(list, ", "), nil
}

func reads(e plan.Expr, column *plan.Column) bool {
	return e != nil && plan.Contains(e, func(e plan.Expr) bool { return plan.Equal(e, column) })
}

// assigned writes the new value of the column.
func (f field) assigned(w *sqlgen.Writer, e plan.Expr) (string, error) {
	if e == nil {
		return "DEFAULT", nil
	}
	if c, ok := e.(*plan.Const); ok {
		batch, err := types.BatchOf([]types.Type{f.declared}, [][]types.Value{{c.Value}})
		if err != nil {
			return "", err
		}
		literal, err := newRowWriter([]field{f}, batch).literal(nil, 0, 0)
		return string(literal), err
	}
	if !f.holds(f.declared) {
		return "", fdw.Refuse("the source does not hold column %s as %s", f.name, f.declared)
	}
	// The column rounds a number and refuses a long string, as the cast would.
	if cast, ok := e.(*plan.Cast); ok && !cast.Explicit && cast.T == f.local && cast.T.Mod != types.NoMod {
		if from := cast.Arg.Type(); isText(from) && isText(cast.T) || cast.T.OID == types.Numeric && (from.OID == types.Numeric || from.OID.IsInteger()) {
			e = cast.Arg
		}
	}
	values, err := operands(w, []plan.Expr{plan.MapSubqueries(e, adapt)})
	if err != nil {
		return "", err
	}
	return values[0].SQL, nil
}

// Options that only Identify gives.
const (
	lockOption   = "for update"
	digestOption = "digest"
)

// digest stands for the values of a whole row, in a table without a key.
var digest = column{name: "digest", kind: "binary", length: 32, local: types.Bytea.Type()}

func (s *shape) digest(alias string) string {
	return "UNHEX(SHA2(CONCAT(" + relational.Join(s.columns, func(c column) string {
		value := alias + "." + quoteName(c.name)
		if c.kind == "float" {
			value += " * 1e0"
		}
		return "IFNULL(SHA2(" + value + ", 256), '-')"
	}) + "), 256))"
}

func (s *shape) declaredColumn(declared plan.TableColumn) (column, bool) {
	if declared.Options[digestOption] != "" {
		return digest, true
	}
	return s.column(relational.ColumnName(declared))
}

// uniqueKeys gives the columns of each unique index that covers them whole.
func (t *tx) uniqueKeys(ctx context.Context, name relational.Name) (map[string][]string, error) {
	return t.keys.Get(name, func() (map[string][]string, error) {
		parts, err := t.collect(ctx, "SELECT index_name, column_name, sub_part FROM information_schema.statistics"+within("table_schema", name)+" AND non_unique = 0")
		keys := map[string][]string{}
		for _, part := range parts {
			if part["sub_part"] != "" {
				part["column_name"] = ""
			}
			keys[part["index_name"]] = append(keys[part["index_name"]], part["column_name"])
		}
		maps.DeleteFunc(keys, func(_ string, columns []string) bool { return slices.Contains(columns, "") })
		return keys, err
	})
}

// Identify implements fdw.Editor.
func (t *tx) Identify(ctx context.Context, table *plan.Table) (*plan.Table, []int, error) {
	name := t.nameOf(table)
	shape, errShape := t.shape(ctx, name)
	keys, errKeys := t.uniqueKeys(ctx, name)
	if err := cmp.Or(errShape, errKeys); err != nil {
		return nil, nil, err
	}
	var added []plan.TableColumn
	for _, part := range keys["PRIMARY"] {
		c, ok := shape.column(part)
		if !ok || !slices.Contains(exactKeys, c.local.OID) || c.local.OID == types.Bytea && !strings.HasSuffix(c.kind, "binary") {
			added = nil
			break
		}
		added = append(added, relational.Column(c.name, c.local, false, ""))
	}
	if added == nil {
		added = []plan.TableColumn{{Name: digest.name, Type: digest.local, Options: plan.Options{digestOption: "true"}}}
	}
	identified := *table
	identified.Options, identified.Columns = plan.Options{lockOption: "true"}, slices.Concat(table.Columns, added)
	maps.Copy(identified.Options, table.Options)
	var key []int
	for i := len(table.Columns); i < len(identified.Columns); i++ {
		key, identified.Columns[i].Hidden = append(key, i), true
	}
	return &identified, key, nil
}

// exactKeys are the types whose values always come back as they are stored.
var exactKeys = []types.OID{types.Int2, types.Int4, types.Int8, types.Numeric, types.Text, types.Varchar, types.Bytea, types.UUID}

// Edit implements fdw.Editor. The rows go into a temporary table, so that one statement changes each once.
func (t *tx) Edit(ctx context.Context, _ *types.Env, edit fdw.Edit) (int64, error) {
	into, err := t.target(ctx, edit.Table)
	if err != nil {
		return 0, err
	}
	fields, err := into.fields(slices.Concat(edit.Columns, edit.Defaults)...)
	if err != nil {
		return 0, err
	}
	var columns, matches, set []string
	for i, f := range fields {
		own, staged := changed+"."+f.quoted(), "c"+strconv.Itoa(i)
		switch {
		case i >= len(edit.Columns):
			set = append(set, own+" = DEFAULT")
			continue
		case i >= edit.Keys:
			set = append(set, own+" = v."+staged)
		case f.column == digest:
			matches, own = append(matches, into.digest(changed)+" = v."+staged), "CAST(NULL AS BINARY(32))"
		default:
			matches = append(matches, own+" = v."+staged)
		}
		columns, fields[i].name = append(columns, own+" "+staged), staged
	}
	index := ""
	if edit.Table.Columns[edit.Columns[0]].Options[digestOption] != "" {
		index = " (INDEX (c0))"
	}
	rows := relational.Name{Schema: into.name.Schema, Table: hiddenPrefix + "rows"}
	drop := "DROP TEMPORARY TABLE IF EXISTS " + qualified(rows)
	if err := t.run(ctx, drop, fmt.Sprintf("CREATE TEMPORARY TABLE %s%s SELECT %s FROM %s %s LIMIT 0",
		qualified(rows), index, strings.Join(columns, ", "), qualified(into.name), changed)); err != nil {
		return 0, err
	}
	if _, err := t.store(ctx, rows, true, fields[:len(edit.Columns)], edit.Reader); err != nil {
		return 0, err
	}
	joined := qualified(into.name) + " " + changed + " JOIN " + qualified(rows) + " v ON " + strings.Join(matches, " AND ")
	sql := "UPDATE " + joined + " SET " + strings.Join(set, ", ")
	if edit.Delete {
		sql = "DELETE " + changed + " FROM " + joined
	}
	count, err := t.change(ctx, into, sql)
	if err != nil {
		return 0, err
	}
	return count, t.run(ctx, drop)
}
