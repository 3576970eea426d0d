package random

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The queries made here have one right answer as a multiset of rows: whatever has a LIMIT
// is sorted by all its columns, and a value that stands for equal ones is made canonical.

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

func (g *generator) someSorts(in scope) []sort {
	return repeat(1+g.IntN(3), func() sort { return g.anySort(in) })
}

func (t table) scope(alias string) scope {
	in := scope{identity: []string{alias + ".id"}, columns: []term{{"int", alias + ".id"}}}
	for _, c := range t.columns {
		in.columns = append(in.columns, term{c.sort, alias + "." + c.name})
	}
	return in
}

func (g *generator) table() (string, scope) {
	t, alias := pick(g.Rand, g.tables), g.alias()
	return t.name + " " + alias, t.scope(alias)
}

// derived names the columns of a subquery or a function.
func (g *generator) derived(sql string, of []sort) (string, scope) {
	var in scope
	alias, names := g.alias(), make([]string, len(of))
	for i, s := range of {
		names[i] = fmt.Sprint("c", i)
		in.columns = append(in.columns, term{s, alias + "." + names[i]})
	}
	return fmt.Sprintf("%s %s(%s)", sql, alias, strings.Join(names, ", ")), in
}

// relation makes an item of FROM, which may refer to the columns of outer.
func (g *generator) relation(outer []term, nesting int) (string, scope) {
	if outer != nil && g.oneIn(8) {
		of := append(g.someSorts(scope{columns: outer}), "int")
		return g.derived("(SELECT "+g.selectList(of, func(s sort) string { return g.expr(scope{columns: outer}, s, 1) })+")", of)
	}
	if nesting == 0 || !g.oneIn(3) {
		return g.table()
	}
	of := append(g.someSorts(g.tables[0].scope("")), "int")
	if g.oneIn(8) {
		rows := repeat(1+g.IntN(4), func() string {
			return "(" + g.selectList(of, func(s sort) string { return g.expr(scope{}, s, 0) }) + ")"
		})
		return g.derived("(VALUES "+strings.Join(rows, ", ")+")", of)
	}
	return g.derived("("+g.query(of, outer, nesting-1)+")", of)
}

func joined(a, b scope) scope {
	both := scope{columns: slices.Concat(a.columns, b.columns)}
	if a.identity != nil && b.identity != nil {
		both.identity = slices.Concat(a.identity, b.identity)
	}
	return both
}

func (g *generator) equality(left, right scope) string {
	key := pick(g.Rand, right.columns)
	if !slices.ContainsFunc(left.columns, func(c term) bool { return c.sort == key.sort }) {
		key = term{"int", g.column(right, "int")}
	}
	return g.column(left, key.sort) + " = " + key.sql
}

func (g *generator) join(from string, left scope, nesting int) (string, scope) {
	if g.rich && g.oneIn(12) {
		item, right := g.derived(g.expand(g.among("unnest({ints}) | generate_series({digit}, {int} % 4)"), left, "", 0, nil), []sort{"int"})
		return from + g.among(" JOIN  |  LEFT JOIN ") + item + " ON true", joined(left, right)
	}
	if nesting > 0 && g.oneIn(6) {
		of := append(g.someSorts(left), "int")
		item, right := g.derived("("+g.query(of, left.columns, nesting-1)+")", of)
		return from + g.among(" JOIN |  LEFT JOIN") + " LATERAL " + item + " ON true", joined(left, right)
	}
	item, right := g.relation(nil, nesting)
	both, kind, on := joined(left, right), g.among("INNER | INNER | LEFT | LEFT | RIGHT | FULL"), g.equality(left, right)
	switch way := g.IntN(8); {
	case way < 2:
		on += " AND " + g.expr(scope{columns: both.columns, nesting: g.IntN(2)}, "bool", 1)
	case way == 2 && kind != "FULL":
		on = strings.Replace(on, " = ", g.among(" IS NOT DISTINCT FROM  |  <  |  <> "), 1)
	case way == 3 && kind != "FULL":
		on += " OR " + g.equality(left, right)
	}
	return fmt.Sprintf("%s %s JOIN %s ON %s", from, kind, item, on), both
}

// source makes FROM and WHERE. Only WHERE and the first item refer to the columns of outer.
func (g *generator) source(outer []term, nesting int) (string, scope) {
	from, in := g.relation(outer, nesting)
	for joins := 0; joins < nesting && g.oneIn(3); joins++ {
		from, in = g.join(from, in, nesting)
	}
	var conditions []string
	if outer != nil && !g.oneIn(4) {
		conditions = append(conditions, g.equality(scope{columns: outer}, in))
	}
	if !g.oneIn(3) {
		conditions = append(conditions, g.expr(scope{columns: slices.Concat(in.columns, outer), nesting: nesting}, "bool", g.IntN(3)))
	}
	if conditions != nil {
		from += " WHERE " + strings.Join(conditions, " AND ")
	}
	return " FROM " + from, in
}

func (g *generator) selectList(of []sort, item func(sort) string) string {
	items := make([]string, len(of))
	for i, s := range of {
		items[i] = item(s)
	}
	return strings.Join(items, ", ")
}

func (g *generator) query(of []sort, outer []term, nesting int) string {
	switch way := g.IntN(12); {
	case way < 3:
		return g.grouped(of, outer, nesting)
	case way < 5:
		return g.top(of, outer, nesting)
	case way == 5:
		return g.distinct(of, outer, nesting)
	case way == 6 && nesting > 0:
		operator := g.among("UNION | INTERSECT | EXCEPT") + g.among(" |  ALL")
		return g.canonically(fmt.Sprintf("(%s) %s (%s)", g.query(of, outer, nesting-1), operator, g.query(of, outer, nesting-1)), of)
	case way == 7 && nesting > 0 && g.oneIn(2):
		return g.with(of, nesting)
	}
	from, in := g.source(outer, nesting)
	in.nesting = nesting
	windowed := g.oneIn(3)
	return "SELECT " + g.selectList(of, func(s sort) string {
		if windowed && !g.oneIn(3) {
			return g.window(in, s)
		}
		return g.expr(in, s, g.IntN(3))
	}) + from
}

// canonically selects the columns of a query that keeps any one of equal rows.
func (g *generator) canonically(sql string, of []sort) string {
	if !slices.ContainsFunc(of, func(s sort) bool { return sorts[s].canonical != "" }) {
		return sql
	}
	item, in := g.derived("("+sql+")", of)
	items := make([]string, len(of))
	for i, c := range in.columns {
		items[i] = canonical(c)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + item
}

func (g *generator) distinct(of []sort, outer []term, nesting int) string {
	from, in := g.source(outer, nesting)
	items := g.selectList(of, func(s sort) string { return g.expr(in, s, g.IntN(2)) })
	if in.identity != nil && g.oneIn(3) {
		key := pick(g.Rand, in.columns).sql
		return fmt.Sprintf("SELECT DISTINCT ON (%s) %s%s ORDER BY %[1]s%[4]s, %s", key, items, from, g.direction(), strings.Join(in.identity, ", "))
	}
	return g.canonically("SELECT DISTINCT "+items+from, of)
}

func (g *generator) limit() string {
	return fmt.Sprint(" LIMIT ", g.among("0 | 1 | 1 | 3 | 3 | 7 | 20"), g.sometimes(4, func() string { return " OFFSET " + g.among("1 | 4") }))
}

func (g *generator) orderByAll(columns int) string {
	var keys []string
	for _, i := range g.Perm(columns) {
		keys = append(keys, fmt.Sprint(i+1, g.direction()))
	}
	return " ORDER BY " + strings.Join(keys, ", ")
}

func (g *generator) top(of []sort, outer []term, nesting int) string {
	from, in := g.source(outer, nesting)
	if in.identity == nil || g.oneIn(4) {
		items := g.selectList(of, func(s sort) string { return canonical(term{s, g.expr(in, s, g.IntN(2))}) })
		return "SELECT " + items + from + g.orderByAll(len(of)) + g.limit()
	}
	keys := repeat(1+g.IntN(2), func() string { return g.expr(in, g.anySort(in), g.IntN(2)) + g.direction() })
	return "SELECT " + g.selectList(of, func(s sort) string { return g.expr(in, s, g.IntN(2)) }) + from +
		" ORDER BY " + strings.Join(append(keys, in.identity...), ", ") + g.limit()
}

var onlyColumns = regexp.MustCompile(`^[\w., ]+$`)

func (g *generator) grouped(of []sort, outer []term, nesting int) string {
	from, in := g.source(outer, nesting)
	var keys []string
	aggregated := false
	items := g.selectList(of, func(s sort) string {
		if g.oneIn(2) {
			aggregated = true
			return g.aggregate(in, s, "")
		}
		keys = append(keys, g.expr(in, s, g.IntN(2)))
		return canonical(term{s, keys[len(keys)-1]})
	})
	if keys == nil && g.oneIn(2) {
		keys = append(keys, pick(g.Rand, in.columns).sql)
	}
	sql := "SELECT " + items + from
	switch all := strings.Join(keys, ", "); {
	case keys == nil:
	// PostgreSQL 17 takes a constant for the same in every grouping set, and sorts wrongly.
	case g.rich && aggregated && onlyColumns.MatchString(all) && g.oneIn(2):
		sql += " GROUP BY " + fmt.Sprintf(g.among("ROLLUP (%s) | CUBE (%s) | GROUPING SETS ((%s), ())"), all)
	default:
		sql += " GROUP BY " + all
	}
	if g.oneIn(5) {
		s := g.anySort(in)
		sql += " HAVING " + g.aggregate(in, s, "") + g.expand(" {op} {T.const}", in, s, 0, nil)
	}
	if g.oneIn(3) {
		return g.canonically(sql+g.orderByAll(len(of))+g.limit(), of)
	}
	return sql
}

// with reads a common table twice, or walks a table by recursion.
func (g *generator) with(of []sort, nesting int) string {
	name := g.alias()
	if g.oneIn(3) {
		item, in := g.table()
		steps := fmt.Sprintf("SELECT 0, %s UNION %sSELECT depth + 1, %s FROM %s JOIN %s ON %s = node WHERE depth < 3",
			g.constant("int"), g.among(" | ALL "), g.column(in, "int"), name, item, g.column(in, "int"))
		walked := scope{columns: []term{{"int", "depth"}, {"int", "node"}}}
		return fmt.Sprintf("WITH RECURSIVE %s(depth, node) AS (%s) SELECT %s FROM %[1]s", name, steps,
			g.selectList(of, func(s sort) string { return g.expr(walked, s, 1) }))
	}
	inner := append(slices.Clone(of), "int")
	first, left := g.derived(name, inner)
	second, right := g.derived(name, inner)
	both := joined(left, right)
	return fmt.Sprintf("WITH %s AS (%s) SELECT %s FROM %s LEFT JOIN %s ON %s", name, g.query(inner, nil, nesting-1),
		g.selectList(of, func(s sort) string { return g.expr(both, s, 1) }), first, second, g.equality(left, right))
}

// subquery makes an expression out of a query, which mostly refers to the outer row.
func (g *generator) subquery(in scope, of sort) string {
	outer, nesting := in.columns, in.nesting-1
	if g.oneIn(4) {
		outer = nil
	}
	s := g.anySort(in)
	switch way := g.IntN(5); {
	case of == "bool" && way < 2:
		return "(" + g.among(" | NOT ") + "EXISTS (" + g.query([]sort{s}, outer, nesting) + "))"
	case of == "bool" && way < 4:
		test := g.expand(g.among("{T} {not}IN | {T} {not}IN | {T} {op} ANY | {T} {op} ALL"), in.flat(), s, 0, nil)
		return "(" + test + " (" + g.query([]sort{s}, outer, nesting) + "))"
	case of == "bool":
		test := g.expand("({T}, {int}) {not}IN", in.flat(), s, 0, nil)
		return "(" + test + " (" + g.query([]sort{s, "int"}, outer, nesting) + "))"
	}
	from, inner := g.source(outer, nesting)
	switch {
	case of == "ints" && g.oneIn(2):
		return "(ARRAY(SELECT " + g.expr(inner, "int", 1) + from + " ORDER BY 1))"
	case g.oneIn(2):
		return "(SELECT " + canonical(term{of, g.expr(inner, of, 1)}) + from + g.orderByAll(1) + " LIMIT 1)"
	}
	return "(SELECT " + g.aggregate(inner, of, "") + from + ")"
}
