package sqlfront

import (
	"cmp"
	"slices"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// namedItem binds the name of a CTE, a table or a view.
func (s *scope) namedItem(name *pg.RangeVar) (*fromItem, error) {
	if c := s.findCTE(name); c != nil {
		q, err := s.readCTE(c, name.Location)
		if err != nil {
			return nil, err
		}
		return s.newItem(q.node, &relation{name: c.Ctename, columns: q.columns}, name.Alias)
	}
	table, remembered, err := s.tableOf(name)
	if err != nil {
		return nil, err
	}
	q, err := s.readTable(table)
	if err != nil {
		return nil, err
	}
	r := &relation{name: table.Name, schema: table.Schema, table: table, columns: q.columns}
	if remembered != nil {
		r.name, r.columns = name.Relname, asRemembered(q.columns, remembered)
		if name.Schemaname != "" {
			r.schema = name.Schemaname
		}
	} else if s.recording != nil && len(s.views) == 0 {
		s.remember(name.Location, r)
	}
	return s.newItem(q.node, r, name.Alias)
}

// tableOf finds a table. Within a view it is the table that the name meant when the view was made.
func (b *binder) tableOf(name *pg.RangeVar) (table *plan.Table, remembered *plan.ViewRelation, err error) {
	if len(b.views) > 0 {
		remembered = relationAt(b.views[len(b.views)-1].View, name.Location)
	}
	if remembered != nil {
		table = b.Catalog.TableOfView(b.views[len(b.views)-1], remembered.OID)
	} else {
		table, err = b.Catalog.Table(name.Schemaname, name.Relname)
	}
	if table != nil || err != nil {
		return table, remembered, b.placed(name.Location, err)
	}
	qualifiers := slices.DeleteFunc([]string{name.Catalogname, name.Schemaname}, func(part string) bool { return part == "" })
	if remembered == nil && b.unquoted(name.Location, len(qualifiers)) {
		if like := b.Catalog.TablesNamedLike(name.Schemaname, name.Relname); len(like) == 1 {
			return like[0], nil, nil
		}
	}
	return nil, nil, b.errorAt(name.Location, pgerrcode.UndefinedTable, `relation "%s" does not exist`, dotted(name.Schemaname, name.Relname))
}

func relationAt(view *plan.View, at int32) *plan.ViewRelation {
	for i := range view.Relations {
		if view.Relations[i].Offset == at {
			return &view.Relations[i]
		}
	}
	return nil
}

func (b *binder) remember(at int32, r *relation) {
	if relationAt(b.recording, at) == nil {
		columns := collect(r.columns, func(c *column) plan.ViewColumn { return plan.ViewColumn{Number: c.number, Name: c.name} })
		b.recording.Relations = append(b.recording.Relations, plan.ViewRelation{Offset: at, OID: r.table.OID, Columns: columns})
	}
	remembered := relationAt(b.recording, at)
	for i, c := range r.columns {
		c.used = &remembered.Columns[i].Used
	}
}

// asRemembered gives a table the columns that a view saw. One that has been dropped
// was not used, but keeps its place for the sake of column aliases.
func asRemembered(columns []*column, remembered *plan.ViewRelation) []*column {
	return collect(remembered.Columns, func(then plan.ViewColumn) *column {
		i := slices.IndexFunc(columns, func(c *column) bool { return c.number == then.Number })
		if i < 0 {
			return &column{expr: plan.Null(text), hidden: then.Used}
		}
		columns[i].name = then.Name
		return columns[i]
	})
}

func (s *scope) readTable(table *plan.Table) (*query, error) {
	columns := collect(table.Columns, func(c plan.TableColumn) *column {
		return &column{name: c.Name, hidden: c.Hidden, table: table.OID, number: c.Number}
	})
	read := &plan.Read{Table: table, Used: make([]bool, len(columns))}
	if len(s.views) > 0 {
		read.View = s.views[len(s.views)-1]
	}
	s.reads = append(s.reads, read)
	for i, c := range columns {
		c.selected = &read.Used[i]
	}
	if table.View == nil {
		scan := &plan.Scan{Table: table}
		for i, c := range table.Columns {
			output := s.newColumn(c.Name, c.Type)
			columns[i].expr, scan.Fields = output, append(scan.Fields, plan.ScanField{Column: output, Index: i})
		}
		return &query{scan, columns}, nil
	}
	q, err := s.expandView(table)
	if err != nil {
		return nil, err
	}
	if len(q.columns) != len(columns) {
		return nil, types.Errorf(pgerrcode.InvalidObjectDefinition, `view "%s" uses a column that no longer exists`, table.Name)
	}
	for i, c := range columns {
		c.expr = q.columns[i].expr
	}
	if hidesRows(q.node) && s.Catalog.Conceals(table) {
		s.concealed, q.node = cmp.Or(s.concealed, table.Name), &plan.Limit{Input: q.node, Barrier: true}
	}
	return &query{q.node, columns}, nil
}

// hidesRows reports whether a plan may read a row that does not show in its result.
func hidesRows(root plan.Node) (hides bool) {
	plan.Walk(root, func(node plan.Node) {
		switch n := node.(type) {
		case *plan.Scan, *plan.Sort:
		case *plan.Project:
			hides = hides || slices.ContainsFunc(plan.Exprs(n), plan.HasSubquery)
		default:
			hides = true
		}
	})
	return hides
}

const maxViewDepth = 100

func (b *binder) expandView(view *plan.Table) (*query, error) {
	if slices.ContainsFunc(b.views, func(outer *plan.Table) bool { return outer.OID == view.OID }) {
		return nil, types.Errorf(pgerrcode.InvalidObjectDefinition, `infinite recursion detected in rules for relation "%s"`, view.Name)
	}
	if len(b.views) >= maxViewDepth {
		return nil, tooComplex("Views may nest %d deep.", maxViewDepth)
	}
	// Parsing costs as much as binding some dozens of expressions.
	if err := b.step(100); err != nil {
		return nil, err
	}
	zone, err := types.LoadZone(view.View.Zone)
	if err != nil {
		return nil, err
	}
	env := *b.Env
	env.Zone, env.DateStyle, env.IntervalStyle = zone, view.View.DateStyle, view.View.IntervalStyle
	defer func(source string, env *types.Env, views []*plan.Table) {
		b.Source, b.Env, b.views = source, env, views
	}(b.Source, b.Env, b.views)
	b.Source, b.Env, b.views = view.View.SQL, &env, append(b.views, view)
	return b.viewQuery(view.View.SQL)
}

func (b *binder) viewQuery(sql string) (*query, error) {
	statements, err := Parse(sql)
	if err != nil {
		return nil, err
	}
	if len(statements) != 1 {
		return nil, types.Errorf(pgerrcode.SyntaxError, "a view is defined by exactly one query")
	}
	return (&scope{binder: b}).subquery(statements[0].Node)
}
