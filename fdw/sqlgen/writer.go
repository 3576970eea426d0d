package sqlgen

import (
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Writer writes one statement. Column IDs are unique in a plan, so one map serves
// every scope: an entry holds the column's SQL in the innermost SELECT so far.
type Writer struct {
	dialect  Dialect
	features Features
	columns  map[plan.ColumnID]Value
	ctes     map[plan.ColumnID][]Value
	aliases  int
}

// NewWriter starts a statement.
func NewWriter(d Dialect) *Writer {
	return &Writer{dialect: d, features: d.Features(), columns: map[plan.ColumnID]Value{}}
}

// Select writes node as a SELECT, and gives the types of its columns at the target.
// If node has no columns, the SELECT has one that means nothing.
func (w *Writer) Select(node plan.Node) (string, []types.Type, error) {
	b, err := w.node(node)
	if err != nil {
		return "", nil, err
	}
	values := w.values(node.Output())
	result := make([]types.Type, len(values))
	for i, v := range values {
		result[i] = v.Type
	}
	return b.print(SQLs(values)), result, nil
}

// Alias gives a new name for a table in FROM.
func (w *Writer) Alias() string {
	w.aliases++
	return "t" + strconv.Itoa(w.aliases)
}

// Bind says how a column is written from now on.
func (w *Writer) Bind(c *plan.Column, v Value) { w.columns[c.ID] = v }

// ColumnName is a column's name in the output of a subquery. Generated names
// cannot collide at a target that ignores case.
func ColumnName(c *plan.Column) string { return "c" + strconv.Itoa(int(c.ID)) }

// SQLs lists the SQL of each value.
func SQLs(values []Value) []string {
	list := make([]string, len(values))
	for i, v := range values {
		list[i] = v.SQL
	}
	return list
}

// List joins values with commas.
func List(values []Value) string { return strings.Join(SQLs(values), ", ") }

func (w *Writer) values(columns []*plan.Column) []Value {
	values := make([]Value, len(columns))
	for i, c := range columns {
		values[i] = w.columns[c.ID]
	}
	return values
}

// block is a SELECT without its select list, to which parents may add clauses.
type block struct {
	from    string
	where   []string
	groupBy string
	order   string
	limit   string

	joined   bool // from is a join
	computed bool // some column is more than a column of from
	single   bool // it is an aggregate only while its select list holds one
	pinned   bool // its columns must be computed exactly once each
}

// open reports whether a parent's clauses would apply directly to the rows of from.
func (b *block) open() bool { return !b.computed && b.limit == "" }

func (b *block) print(list []string) string {
	var sql strings.Builder
	sql.WriteString("SELECT ")
	switch {
	case len(list) > 0:
		sql.WriteString(strings.Join(list, ", "))
	case b.single:
		sql.WriteString("count(*)")
	default:
		sql.WriteString("1")
	}
	clause := func(keyword, text string) {
		if text != "" {
			sql.WriteString(keyword)
			sql.WriteString(text)
		}
	}
	clause(" FROM ", b.from)
	clause(" WHERE ", strings.Join(b.where, " AND "))
	clause(" GROUP BY ", b.groupBy)
	clause(" ORDER BY ", b.order)
	clause(" ", b.limit)
	return sql.String()
}

// nest makes b a subquery in the FROM of a new block.
func (w *Writer) nest(b *block, output []*plan.Column) *block {
	output = distinctColumns(output)
	return w.derived("("+b.print(named(w.values(output), output))+")", output, w.values(output))
}

// derived starts a block over a source whose columns have their generated names.
func (w *Writer) derived(source string, columns []*plan.Column, values []Value) *block {
	alias := w.Alias()
	for i, c := range columns {
		w.Bind(c, Value{SQL: alias + "." + ColumnName(c), Type: values[i].Type, Note: values[i].Note})
	}
	return &block{from: source + " " + alias}
}

func named(values []Value, columns []*plan.Column) []string {
	list := make([]string, len(values))
	for i, v := range values {
		list[i] = v.SQL + " AS " + ColumnName(columns[i])
	}
	return list
}

func distinctColumns(columns []*plan.Column) []*plan.Column {
	seen := make(map[plan.ColumnID]bool, len(columns))
	var out []*plan.Column
	for _, c := range columns {
		if !seen[c.ID] {
			seen[c.ID] = true
			out = append(out, c)
		}
	}
	return out
}
