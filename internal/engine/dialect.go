package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// dialect is DuckDB's SQL, for one statement. The type of every Value that it
// writes names the exact DuckDB type, which Go functions and the result rely on.
type dialect struct {
	sqlgen.Standard
	functions *Functions
	statement *duck.Statement
	feeds     *feeds
	repeated  map[*fdw.Fragment]bool
	sources   []source
}

// source is a fragment in the statement's SQL, where a mark stands for it. The mark
// holds NUL, which no user's text can.
type source struct {
	fragment    *fdw.Fragment
	mark, table string
}

func (*dialect) Features() sqlgen.Features {
	return sqlgen.Features{
		FullJoin: true, Lateral: true, SemiJoin: true, GroupingSets: true, Windows: true, Filter: true,
		Subqueries: true, SetOps: true, With: true, RecursionByKey: true, NestedOrder: true,
	}
}

func (d *dialect) Leaf(w *sqlgen.Writer, node plan.Node) (sqlgen.Relation, error) {
	alias := w.Alias()
	relation := sqlgen.Relation{Columns: map[plan.ColumnID]sqlgen.Value{}}
	for i, c := range node.Output() {
		relation.Columns[c.ID] = sqlgen.Value{SQL: alias + "." + duck.FieldName(i), Type: c.T}
	}
	switch n := node.(type) {
	case *fdw.Fragment:
		relation.From = d.source(n) + " " + alias
	case *storedScan:
		relation.From = n.sql() + " " + alias
	case *series:
		relation.From = fmt.Sprintf("(SELECT CAST(n AS %s) AS f0, CAST((n::HUGEINT - (%d)) / (%d) + 1 AS BIGINT) AS f1 FROM generate_series(%[2]d, %[4]d, %[3]d) s(n)) %[5]s",
			duck.TypeName(n.columns[0].T), n.start, n.step, n.stop, alias)
	default:
		return relation, fmt.Errorf("the engine cannot run %T", node)
	}
	return relation, nil
}

func (d *dialect) source(fragment *fdw.Fragment) string {
	if i := slices.IndexFunc(d.sources, func(s source) bool { return s.fragment == fragment }); i >= 0 {
		return d.sources[i].mark
	}
	rows := fragment.Query.Rows(d.feeds.ctx)
	table := d.statement.Table(plan.Types(fragment.Columns), rows, d.feeds.add(fragment.Query, rows).next)
	mark := fmt.Sprintf("\x00%d\x00", len(d.sources))
	d.sources = append(d.sources, source{fragment, mark, table})
	return mark
}

// withSources puts the fragments' table functions in place of their marks. A stream can be
// read once, so one that recursion reads again, or whose subquery was written twice, is stored first.
func (d *dialect) withSources(sql string) string {
	var stored, replacements []string
	for i, s := range d.sources {
		name := s.table
		if d.repeated[s.fragment] || strings.Count(sql, s.mark) > 1 {
			name = fmt.Sprint("source", i)
			stored = append(stored, name+" AS MATERIALIZED (FROM "+s.table+")")
		}
		replacements = append(replacements, s.mark, name)
	}
	if sql = strings.NewReplacer(replacements...).Replace(sql); len(stored) == 0 {
		return sql
	}
	return "WITH " + strings.Join(stored, ", ") + " " + sql
}

func fragmentsUnderRecursion(root plan.Node) map[*fdw.Fragment]bool {
	found := map[*fdw.Fragment]bool{}
	plan.Walk(root, func(node plan.Node) {
		if with, ok := node.(*plan.With); ok && with.Recursive {
			plan.Walk(with.Body.(*plan.SetOp).Right, func(node plan.Node) {
				if fragment, ok := node.(*fdw.Fragment); ok {
					found[fragment] = true
				}
			})
		}
	})
	return found
}

// needsKey tells the types whose values may be equal, or in order, when their
// representations are not: 1.0 and 1.00, '1 day' and '24 hours'.
func needsKey(t types.Type) bool {
	switch t.Layout() {
	case types.LayoutNumeric, types.LayoutInterval, types.LayoutArray, types.LayoutRecord:
		return true
	default:
		return t.OID == types.BPChar || t.OID == types.JSONB || t.OID == types.Char
	}
}

func (d *dialect) Keys(values []sqlgen.Value, _ bool) ([]sqlgen.Value, error) {
	t := values[0].Type
	if t.OID == types.Numeric {
		if keys, ok := comparableDecimals(values); ok {
			return keys, nil
		}
	} else if !needsKey(t) {
		return values, nil
	}
	return mapValues(values, func(v sqlgen.Value) (sqlgen.Value, error) {
		if t.OID == types.BPChar {
			return sqlgen.Value{SQL: "rtrim(" + v.SQL + ", ' ')", Type: types.Text.Type()}, nil
		}
		return d.call(sortKey, types.Bytea.Type(), v)
	})
}

func (d *dialect) Merge(values []sqlgen.Value) ([]sqlgen.Value, error) {
	if values[0].Type.OID != types.Numeric {
		return values, nil
	}
	if merged, ok := mergedDecimals(values); ok {
		return merged, nil
	}
	return mapValues(values, d.general)
}

// Pick keeps the group's first value, as PostgreSQL does.
func (*dialect) Pick(v sqlgen.Value) (sqlgen.Value, error) {
	v.SQL = "first(" + v.SQL + ")"
	return v, nil
}

// call writes a call of a Go function.
func (d *dialect) call(k kernel.Kernel, result types.Type, args ...sqlgen.Value) (sqlgen.Value, error) {
	return d.invoke(k, result, false, args)
}

// builtin writes a call of a function by its signature.
func (d *dialect) builtin(sig string, result types.Type, args ...sqlgen.Value) (sqlgen.Value, error) {
	k, err := d.functions.find(sig)
	if err != nil {
		return sqlgen.Value{}, err
	}
	return d.call(k, result, args...)
}

func (d *dialect) invoke(k kernel.Kernel, result types.Type, volatile bool, args []sqlgen.Value) (sqlgen.Value, error) {
	site := d.functions.site(typesOf(args), result)
	run, err := k(site)
	if err != nil {
		return sqlgen.Value{}, err
	}
	sql, err := d.statement.Call(site, run, sqlgen.SQLs(args), volatile)
	return sqlgen.Value{SQL: sql, Type: result}, err
}

func typesOf(values []sqlgen.Value) []types.Type {
	list := make([]types.Type, len(values))
	for i, v := range values {
		list[i] = v.Type
	}
	return list
}

func mapValues(values []sqlgen.Value, f func(sqlgen.Value) (sqlgen.Value, error)) ([]sqlgen.Value, error) {
	out := make([]sqlgen.Value, len(values))
	for i, v := range values {
		var err error
		if out[i], err = f(v); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// as casts SQL to the DuckDB type of t.
func as(sql string, t types.Type) sqlgen.Value {
	return sqlgen.Value{SQL: "CAST(" + sql + " AS " + duck.TypeName(t) + ")", Type: t}
}
