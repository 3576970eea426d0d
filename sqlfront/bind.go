// Package sqlfront turns SQL text into a typed plan, resolving names, overloads,
// casts and parameter types by PostgreSQL 17's rules.
//
// A plan depends on the catalog, the search path and the settings that literals
// are read with (TimeZone, DateStyle, IntervalStyle), but never on the time.
package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Catalog finds relations as one client sees them.
type Catalog interface {
	// Table uses the search path if schema is empty. It returns nil, nil if there is no such relation.
	Table(schema, name string) (*plan.Table, error)
	// TableOfView finds a relation that a view names, or returns nil.
	TableOfView(view *plan.Table, oid uint32) *plan.Table
	// Conceals reports whether a view reads rows that the client could not read without it.
	Conceals(view *plan.Table) bool
	HasSchema(name string) bool
	// TablesNamedLike lists the relations whose names equal name but for case.
	TablesNamedLike(schema, name string) []*plan.Table
}

// Context is what a statement is bound in.
type Context struct {
	Catalog Catalog
	Env     *types.Env
	Source  string      // Statement.Source
	Params  []types.OID // 0, or absent, for a type to infer
}

// binder is the state of one statement.
type binder struct {
	Context
	nextID plan.ColumnID
	steps  int // that are left

	sources    map[plan.ColumnID]*source
	syntax     map[plan.Expr]*pg.Node // what each expression was last bound from
	names      map[*pg.Node]string    // of the columns that references and scalar subqueries turned out to mean
	collations map[plan.Expr]string   // other than the default
	untyped    []*parameter           // used where nothing gives them a type

	into      *pg.SelectStmt // the one that may have an INTO clause
	views     []*plan.Table  // being expanded, outermost first
	recording *plan.View     // being defined
	reads     []*plan.Read
	concealed string
}

// newScope makes the scope around a statement.
func newScope(ctx Context) *scope {
	ctx.Params = slices.Clone(ctx.Params)
	return &scope{binder: &binder{
		Context: ctx, nextID: 1, steps: maxGrowth + len(ctx.Source),
		sources: map[plan.ColumnID]*source{}, syntax: map[plan.Expr]*pg.Node{},
		names: map[*pg.Node]string{}, collations: map[plan.Expr]string{},
	}}
}

// maxGrowth bounds the work on a statement that grows as it is bound, as views of views can.
const maxGrowth = 300_000

func (b *binder) step(cost int) error {
	if b.steps -= cost; b.steps < 0 {
		return tooComplex("A statement may expand by %d expressions and columns.", maxGrowth)
	}
	return nil
}

func (b *binder) newID() plan.ColumnID {
	b.nextID++
	return b.nextID - 1
}

func (b *binder) newColumn(name string, t types.Type) *plan.Column {
	return &plan.Column{ID: b.newID(), Name: name, T: t}
}

// BindSelect binds a SELECT, VALUES or TABLE statement. An INTO clause is left to the caller.
func BindSelect(ctx Context, node *pg.Node) (*plan.Query, error) {
	s := newScope(ctx)
	s.into = node.GetSelectStmt()
	for s.into.GetLarg() != nil {
		s.into = s.into.Larg
	}
	q, err := s.subquery(node)
	if err != nil {
		return nil, err
	}
	return s.finish(q)
}

// BindView binds the query of a new view. Errors have positions in sql.
func BindView(ctx Context, sql string) (*plan.View, []plan.Result, error) {
	ctx.Source, ctx.Params = sql, nil
	s := newScope(ctx)
	s.recording = &plan.View{SQL: sql, Zone: ctx.Env.Zone.String(), DateStyle: ctx.Env.DateStyle, IntervalStyle: ctx.Env.IntervalStyle}
	q, err := s.viewQuery(sql)
	if err != nil {
		return nil, nil, err
	}
	if len(s.Params) > 0 {
		return nil, nil, types.Errorf(pgerrcode.UndefinedParameter, "there is no parameter $%d", len(s.Params))
	}
	return s.recording, q.results(), nil
}

// BindValues binds the arguments of EXECUTE or CALL as a query of one row.
func BindValues(ctx Context, exprs []*pg.Node, want []types.OID) (*plan.Query, error) {
	if len(exprs) != len(want) {
		return nil, types.Errorf(pgerrcode.SyntaxError, "wrong number of parameters").
			WithDetail("Expected %d parameters but got %d.", len(want), len(exprs))
	}
	s := newScope(ctx)
	s.clause = inExecute
	columns := make([]*column, len(exprs))
	for i, node := range exprs {
		e, err := s.expr(node)
		if err != nil {
			return nil, err
		}
		if plan.HasSubquery(e) {
			return nil, s.errorAt(s.locate(e), pgerrcode.FeatureNotSupported, "cannot use subquery in EXECUTE parameter")
		}
		if !assignable(e, want[i]) {
			return nil, s.errorAt(s.locate(e), pgerrcode.DatatypeMismatch,
				"parameter $%d of type %s cannot be coerced to the expected type %s", i+1, typeNameOf(e), typeName(want[i])).
				WithHint(rewriteHint)
		}
		columns[i] = &column{name: anonymous}
		if columns[i].expr, err = s.convert(e, want[i].Type()); err != nil {
			return nil, err
		}
	}
	return s.finish(s.project(plan.OneRow(), columns))
}

// BindType resolves a type name with its modifier.
func BindType(ctx Context, name *pg.TypeName) (types.Type, error) {
	return newScope(ctx).typeOf(name)
}

func (b *binder) finish(q *query) (*plan.Query, error) {
	const message = "could not determine data type of parameter $%d"
	for _, p := range b.untyped {
		if known(b.Params[p.index]) {
			return nil, b.errorAt(p.at, pgerrcode.AmbiguousParameter, message, p.index+1)
		}
	}
	for i, oid := range b.Params {
		if !known(oid) {
			return nil, types.Errorf(pgerrcode.IndeterminateDatatype, message, i+1)
		}
	}
	return &plan.Query{Root: q.node, Results: q.results(), Params: b.Params, NextID: b.nextID, Reads: b.reads, Concealed: b.concealed}, nil
}

// each maps a list, and stops at the first error.
func each[A, B any](in []A, f func(A) (B, error)) ([]B, error) {
	out := make([]B, len(in))
	for i, a := range in {
		var err error
		if out[i], err = f(a); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func collect[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}
