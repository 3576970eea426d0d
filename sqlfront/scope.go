package sqlfront

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
)

// scope is one level of a query: what its expressions can see, and the calls
// that they have left for nodes beneath the select list to compute.
type scope struct {
	*binder
	parent *scope
	clause clause
	ctes   []*cte

	visible        namespace
	relations      []*relation // all of FROM so far, visible or not
	readsRecursion bool

	namedWindows []*pg.WindowDef
	aggregates   []plan.AggregateCall
	windows      []plan.WindowCall
	hoisted      []*source
	setCalls     []int32 // where set-returning functions were called
	references   []reference
}

func (s *scope) child() *scope { return &scope{binder: s.binder, parent: s} }

// clause is a part of a query, with the calls that it allows.
type clause struct {
	name                                string
	aggregates, windows, sets, hoisting bool
}

var (
	inSelect     = clause{name: "SELECT", aggregates: true, windows: true, sets: true, hoisting: true}
	inOrderBy    = clause{name: "ORDER BY", aggregates: true, windows: true, sets: true, hoisting: true}
	inDistinctOn = clause{name: "DISTINCT ON", aggregates: true, windows: true, sets: true, hoisting: true}
	inWindow     = clause{name: "window definitions", aggregates: true, sets: true, hoisting: true}
	inHaving     = clause{name: "HAVING", aggregates: true, hoisting: true}
	inGroupBy    = clause{name: "GROUP BY", sets: true, hoisting: true}
	inWhere      = clause{name: "WHERE", hoisting: true}
	inFilter     = clause{name: "FILTER", hoisting: true}
	inFunction   = clause{name: "functions in FROM", sets: true}
	inFrom       = clause{name: "FROM clause of their own query level"}
	inJoin       = clause{name: "JOIN conditions"}
	inValues     = clause{name: "VALUES"}
	inExecute    = clause{name: "EXECUTE parameters"}
)

// enter moves to a clause, and returns the way back.
func (s *scope) enter(c clause) (leave func()) {
	outer := s.clause
	s.clause = c
	return func() { s.clause = outer }
}

// column is a column of a relation, a select list or a query's result.
type column struct {
	name     string
	expr     plan.Expr
	hidden   bool // left out of *
	table    uint32
	number   int16
	used     *bool // to set for the view being defined
	selected *bool // to set for the check of privileges
}

func (c *column) read() plan.Expr {
	if c.used != nil {
		*c.used = true
	}
	if c.selected != nil {
		*c.selected = true
	}
	return c.expr
}

func exprsOf(columns []*column) []plan.Expr { return collect(columns, (*column).read) }

func shown(columns []*column) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.hidden })
}

// relation is an item of FROM, or a join of them.
type relation struct {
	name    string
	schema  string // of a table without an alias
	columns []*column
	table   *plan.Table
	scalar  bool // a function's single value, which the relation's name stands for too

	nullable *plan.Node   // the side of the nearest outer join that may pad it with NULLs
	present  *plan.Column // NULL in such padding; made on demand
}

// namespace lists the relations whose names are visible, and those whose columns are.
type namespace struct{ named, open []*relation }

func (n namespace) with(other namespace) namespace {
	return namespace{slices.Concat(n.named, other.named), slices.Concat(n.open, other.open)}
}

type sourceKind uint8

const (
	fromRelation sourceKind = iota
	fromAggregate
	fromWindow
	fromSetCall
	fromOperand // a volatile operand that has to be computed once
)

// source tells where a plan's column comes from.
type source struct {
	kind  sourceKind
	scope *scope
	at    int32

	relation *relation
	column   *column

	orderedSet bool // an aggregate whose arguments are computed after grouping

	item   plan.Item // of a set call or an operand
	depth  int       // of the hoisted expressions within item
	placed bool
}

// reference is a column's use in a clause that is computed after grouping.
type reference struct {
	expr plan.Expr
	at   int32
}

// find returns the first source that e reads and that passes test.
func (b *binder) find(e plan.Expr, test func(*source) bool) (found *source) {
	plan.Contains(e, func(e plan.Expr) bool {
		c, ok := e.(*plan.Column)
		if !ok || b.sources[c.ID] == nil {
			return false
		}
		if src := b.sources[c.ID]; test(src) {
			found = src
		} else if src.item.Expr != nil {
			found = b.find(src.item.Expr, test)
		}
		return found != nil
	})
	return found
}

// findOwn returns the first source of a kind, at this level, that exprs read.
func (s *scope) findOwn(kind sourceKind, exprs ...plan.Expr) *source {
	for _, e := range exprs {
		if src := s.find(e, func(src *source) bool { return src.scope == s && src.kind == kind }); src != nil {
			return src
		}
	}
	return nil
}

func (s *scope) addRelation(r *relation) {
	s.relations = append(s.relations, r)
	for _, c := range r.columns {
		if own, ok := c.expr.(*plan.Column); ok && s.sources[own.ID] == nil {
			s.sources[own.ID] = &source{scope: s, relation: r, column: c}
		}
	}
}

// query is a bound query. Its columns are the outputs of its node, except that
// one may still be a literal or a parameter that waits for a type.
type query struct {
	node    plan.Node
	columns []*column
}

func (q *query) results() []plan.Result {
	return collect(q.columns, func(c *column) plan.Result {
		return plan.Result{Name: c.name, Type: c.expr.Type(), Table: c.table, Column: c.number}
	})
}

// project computes columns into new ones.
func (b *binder) project(input plan.Node, columns []*column) *query {
	node := &plan.Project{Input: input}
	return &query{node, collect(columns, func(c *column) *column {
		out := *c
		node.Items = append(node.Items, b.compute(&out))
		return &out
	})}
}

// compute makes the item for a column's expression, and points the column at its
// output. An untyped expression stays, for whoever gives it a type to compute.
func (b *binder) compute(c *column) plan.Item {
	if isUntyped(c.expr) {
		return plan.Item{Column: b.newColumn(c.name, text), Expr: plan.Null(text)}
	}
	item := plan.Item{Column: b.newColumn(c.name, c.expr.Type()), Expr: c.expr}
	b.derive(item.Column, c.expr)
	c.expr = item.Column
	return item
}

// derive makes e stand for an earlier expression in errors and in collation.
func (b *binder) derive(e, from plan.Expr) {
	b.syntax[e] = b.syntax[from]
	if collation := b.collationOf(from); collation != "" {
		b.collations[e] = collation
	}
}

// renewed makes new plan columns in the image of columns.
func (b *binder) renewed(columns []*column) ([]*column, []*plan.Column) {
	outputs := make([]*plan.Column, 0, len(columns))
	return collect(columns, func(c *column) *column {
		out := *c
		outputs = append(outputs, b.compute(&out).Column)
		return &out
	}), outputs
}
