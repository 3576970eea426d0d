package sqlfront

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
)

// cte is one query of a WITH clause. It is bound once, and every use reads it by ID.
type cte struct {
	*pg.CommonTableExpr
	clause *withClause
	id     plan.ColumnID

	body      *query    // once it is bound
	seed      []*column // while the right side of its UNION is being bound
	uses      int
	recursive bool
	selfAt    int32 // where it reads itself
}

type withClause struct {
	scope     *scope
	recursive bool
	binding   []*cte // RECURSIVE allows forward references, which are bound on demand
	bound     []*cte // each after those that it reads
}

// with binds a WITH clause, if there is one, around the query that bind makes.
func (s *scope) with(n *pg.WithClause, bind func(*scope) (*query, error)) (*query, error) {
	if n == nil {
		return bind(s)
	}
	if len(n.Ctes) > maxDepth {
		return nil, tooComplex("WITH may list %d queries.", maxDepth)
	}
	w := &withClause{scope: s.child(), recursive: n.Recursive}
	var all []*cte
	for _, node := range n.Ctes {
		c := &cte{CommonTableExpr: node.GetCommonTableExpr(), clause: w, id: s.newID()}
		if slices.ContainsFunc(all, func(other *cte) bool { return other.Ctename == c.Ctename }) {
			return nil, s.errorAt(c.Location, pgerrcode.DuplicateAlias, `WITH query name "%s" specified more than once`, c.Ctename)
		}
		all = append(all, c)
	}
	for i, c := range all {
		if w.scope.ctes = all[:i]; w.recursive {
			w.scope.ctes = all
		}
		if err := c.bind(); err != nil {
			return nil, err
		}
	}
	w.scope.ctes = all
	q, err := bind(w.scope)
	if err != nil {
		return nil, err
	}
	return &query{w.around(q.node), q.columns}, nil
}

func (s *scope) findCTE(name *pg.RangeVar) *cte {
	for level := s; level != nil && name.Schemaname == ""; level = level.parent {
		for _, c := range level.ctes {
			if c.Ctename == name.Relname {
				return c
			}
		}
	}
	return nil
}

func (s *scope) readCTE(c *cte, at int32) (*query, error) {
	columns := c.seed
	switch binding := slices.Index(c.clause.binding, c); {
	case binding < 0:
		if err := c.bind(); err != nil {
			return nil, err
		}
		c.uses++
		columns = c.body.columns
	case binding < len(c.clause.binding)-1:
		return nil, s.errorAt(c.Location, pgerrcode.FeatureNotSupported, "mutual recursion between WITH items is not implemented")
	case c.Ctequery.GetSelectStmt().Op != pg.SetOperation_SETOP_UNION:
		return nil, s.errorAt(c.Location, pgerrcode.InvalidRecursion,
			`recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, c.Ctename)
	case c.seed == nil:
		return nil, c.misplaced(at, "within its non-recursive term")
	case c.recursive:
		return nil, c.misplaced(at, "more than once")
	default:
		c.recursive, c.selfAt, s.readsRecursion = true, at, true
	}
	columns, outputs := s.renewed(columns)
	return &query{&plan.CTERef{ID: c.id, Name: c.Ctename, Columns: outputs}, columns}, nil
}

func (c *cte) misplaced(at int32, where string) error {
	return c.clause.scope.errorAt(at, pgerrcode.InvalidRecursion, `recursive reference to query "%s" must not appear %s`, c.Ctename, where)
}

func (c *cte) bind() (err error) {
	if c.body != nil {
		return nil
	}
	w, stmt := c.clause, c.Ctequery.GetSelectStmt()
	switch {
	case stmt == nil:
		return w.scope.unsupported(c.Location, "a data-modifying statement in WITH")
	case c.SearchClause != nil || c.CycleClause != nil:
		return w.scope.unsupported(c.Location, "a SEARCH or CYCLE clause")
	}
	w.binding = append(w.binding, c)
	if w.recursive && stmt.Op == pg.SetOperation_SETOP_UNION {
		c.body, err = w.scope.with(stmt.WithClause, c.bindUnion)
	} else {
		c.body, err = w.scope.query(stmt, literalsAreText)
	}
	if err != nil {
		return err
	}
	w.binding, w.bound = w.binding[:len(w.binding)-1], append(w.bound, c)
	if _, ok := c.body.node.(*plan.SetOp); c.recursive && !ok {
		return w.scope.unsupported(c.Location, "a materialized WITH query around the terms of a recursive query")
	}
	return c.name(c.body.columns)
}

func (c *cte) name(columns []*column) error {
	if !rename(columns, c.Aliascolnames) {
		return c.clause.scope.errorAt(c.Location, pgerrcode.InvalidColumnReference,
			`WITH query "%s" has %d columns available but %d columns specified`, c.Ctename, len(columns), len(c.Aliascolnames))
	}
	return nil
}

// bindUnion binds a UNION whose right side may read the rows found so far, with the types of its left side.
func (c *cte) bindUnion(s *scope) (*query, error) {
	stmt := c.Ctequery.GetSelectStmt()
	if err := s.checkClauses(stmt); err != nil {
		return nil, err
	}
	left, err := s.query(stmt.Larg, literalsWait)
	if err != nil {
		return nil, err
	}
	c.seed = collect(left.columns, func(c *column) *column {
		if isUntyped(c.expr) {
			return &column{name: c.name, expr: plan.Null(text)}
		}
		return &column{name: c.name, expr: c.expr}
	})
	if err := c.name(c.seed); err != nil {
		return nil, err
	}
	right, err := s.query(stmt.Rarg, literalsWait)
	if err != nil {
		return nil, err
	}
	q, err := s.combine(stmt, left, right)
	switch {
	case err != nil:
		return nil, err
	case c.recursive && sortsOrLimits(stmt):
		return nil, s.errorAt(c.Location, pgerrcode.FeatureNotSupported, "ORDER BY, LIMIT or OFFSET in a recursive query is not implemented")
	case c.recursive:
		return q, c.checkRecursion(q, right.node)
	case sortsOrLimits(stmt):
		return (&block{scope: s.child(), stmt: stmt}).bindOrdered(q)
	}
	return q, nil
}

func (c *cte) checkRecursion(union *query, term plan.Node) error {
	if where, found := c.restriction(term); !found {
		return c.misplaced(c.selfAt, "within a subquery")
	} else if where != "" {
		return c.misplaced(c.selfAt, "within "+where)
	}
	for i, seed := range c.seed {
		first, overall := seed.expr.Type(), union.columns[i].expr.Type()
		if first.OID != overall.OID || first.Mod != overall.Mod {
			s := c.clause.scope
			return s.errorAt(s.locate(union.columns[i].expr), pgerrcode.DatatypeMismatch,
				`recursive query "%s" column %d has type %s in non-recursive term but type %s overall`, c.Ctename, i+1, first, overall).
				WithHint("Cast the output of the non-recursive term to the correct type.")
		}
	}
	return nil
}

// restriction looks for the recursive reference among node's inputs, and names what forbids it there.
func (c *cte) restriction(node plan.Node) (where string, found bool) {
	if ref, ok := node.(*plan.CTERef); ok {
		return "", ref.ID == c.id
	}
	for side, input := range plan.Inputs(node) {
		if where, found = c.restriction(input); !found {
			continue
		}
		if join, ok := node.(*plan.Join); ok && (join.Kind == plan.FullJoin || join.Kind == plan.LeftJoin && side == 1) {
			where = "an outer join"
		}
		if op, ok := node.(*plan.SetOp); ok && op.Kind != plan.Union && (op.All || op.Kind == plan.Except && side == 1) {
			where = string(op.Kind)
		}
		return where, true
	}
	return "", false
}

// around puts the clause's queries into the plan that reads them: in place if
// one is read once, and else in a With.
func (w *withClause) around(node plan.Node) plan.Node {
	inline := map[plan.ColumnID]plan.Node{}
	var substitute func(plan.Node) plan.Node
	substitute = func(n plan.Node) plan.Node {
		ref, ok := n.(*plan.CTERef)
		if !ok || inline[ref.ID] == nil {
			return plan.MapChildren(n, substitute)
		}
		project := &plan.Project{Input: substitute(inline[ref.ID])}
		for i, output := range project.Input.Output() {
			project.Items = append(project.Items, plan.Item{Column: ref.Columns[i], Expr: output})
		}
		return project
	}
	var shared []*cte
	for _, c := range w.bound {
		switch {
		case c.uses == 0:
		case c.uses > 1 || c.recursive || c.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways ||
			plan.NodeContains(c.body.node, plan.IsVolatileCall):
			shared = append(shared, c)
		default:
			inline[c.id] = c.body.node
		}
	}
	node = substitute(node)
	for _, c := range slices.Backward(shared) {
		node = &plan.With{ID: c.id, Name: c.Ctename, Body: substitute(c.body.node), Recursive: c.recursive, Input: node}
	}
	return node
}
