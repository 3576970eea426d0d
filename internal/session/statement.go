package session

import (
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/sqlfront"
	"github.com/pgweave/pgweave/wire"
)

// statement is a parsed statement with its latest binding. An empty one has no Node.
type statement struct {
	sqlfront.Statement
	shown    string      // its text without secrets
	declared []types.OID // of its parameters, 0 to infer one; nil if it may have none
	// fixed is set once a client may have been told the result's columns.
	fixed bool
	bound *binding
}

// binding is a statement's meaning under one catalog and one set of settings.
type binding struct {
	under   bindingKey
	query   *plan.Query // nil if the statement holds none
	write   *sqlfront.Write
	columns []wire.Column // of a SELECT that returns its rows
}

type bindingKey struct {
	catalog, temp uint64
	settings      string
}

func (s *Session) checkSize(sql string) error {
	if int64(len(sql)) <= s.hub.MaxStatementBytes {
		return nil
	}
	return types.Errorf(pgerrcode.ProgramLimitExceeded, "the statement is longer than --max-statement-size allows").
		WithDetail("It has %d bytes, and the limit is %d.", len(sql), s.hub.MaxStatementBytes)
}

// parse gives at least one statement.
func parse(sql string, params []types.OID) ([]*statement, error) {
	if err := types.CheckText(sql); err != nil {
		return nil, err
	}
	parsed, err := sqlfront.Parse(sql)
	if err != nil {
		return nil, err
	}
	if len(parsed) == 0 {
		return []*statement{{shown: sql, declared: params}}, nil
	}
	statements := make([]*statement, len(parsed))
	secret := false
	for i, each := range parsed {
		statements[i] = &statement{Statement: each, shown: ddl.Redact(each), declared: params}
		secret = secret || statements[i].shown != each.Text
	}
	if !secret {
		for _, st := range statements {
			st.shown = sql
		}
	}
	return statements, nil
}

// bind brings a statement's binding up to date.
func (s *Session) bind(st *statement) error {
	key := bindingKey{s.catalog.State().Version, s.temp.State().Version, s.settings.Binding()}
	if st.bound != nil && st.bound.under == key {
		return nil
	}
	// Looking for a table may wait for its source.
	ctx, cancel := s.newContext()
	defer cancel(nil)
	view, bound := s.catalog.View(ctx), &binding{under: key}
	within := sqlfront.Context{Catalog: view, Env: s.env(view), Source: st.Source, Params: st.declared}
	if err := bound.bindNode(within, st.Node); err != nil {
		return err
	}
	if bound.query != nil && st.declared == nil && len(bound.query.Params) > 0 {
		return types.Errorf(pgerrcode.UndefinedParameter, "there is no parameter $%d", len(bound.query.Params))
	}
	if selected := st.Node.GetSelectStmt(); selected != nil && intoClause(selected) == nil {
		bound.columns = describe(bound.query)
	}
	if st.fixed && !slices.EqualFunc(st.bound.columns, bound.columns, sameColumn) {
		return types.Errorf(pgerrcode.FeatureNotSupported, "cached plan must not change result type")
	}
	st.bound = bound
	return nil
}

func sameColumn(a, b wire.Column) bool {
	return a.Name == b.Name && a.Type.OID == b.Type.OID && a.Type.Mod == b.Type.Mod
}

// bindNode binds the query that a statement is, or that it holds.
func (b *binding) bindNode(within sqlfront.Context, node *pg_query.Node) (err error) {
	switch n := node.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		b.query, err = sqlfront.BindSelect(within, node)
	case *pg_query.Node_InsertStmt:
		b.write, err = sqlfront.BindInsert(within, n.InsertStmt)
	case *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt:
		b.write, err = sqlfront.BindChange(within, node)
	case *pg_query.Node_DeclareCursorStmt:
		return b.bindRows(within, n.DeclareCursorStmt.Query)
	case *pg_query.Node_CreateTableAsStmt:
		return b.bindRows(within, n.CreateTableAsStmt.Query)
	case *pg_query.Node_ExplainStmt:
		return b.bindNode(within, n.ExplainStmt.Query)
	case *pg_query.Node_CallStmt:
		// pgweave's procedures take text, so that is the type of an open parameter.
		if args := n.CallStmt.Funccall.Args; slices.ContainsFunc(args, func(arg *pg_query.Node) bool { return arg.GetAConst() == nil }) {
			b.query, err = sqlfront.BindValues(within, args, slices.Repeat([]types.OID{types.Text}, len(args)))
		}
	}
	if err == nil && b.write != nil {
		b.query = b.write.Query
	}
	return err
}

// bindRows binds a query whose rows go to the statement around it.
func (b *binding) bindRows(within sqlfront.Context, node *pg_query.Node) error {
	if selected := node.GetSelectStmt(); selected != nil && intoClause(selected) != nil {
		return types.Errorf(pgerrcode.SyntaxError, "SELECT ... INTO is not allowed here")
	}
	return b.bindNode(within, node)
}

func describe(query *plan.Query) []wire.Column {
	columns := make([]wire.Column, len(query.Results))
	for i, result := range query.Results {
		columns[i] = wire.Column{Name: result.Name, Type: result.Type, Table: result.Table, Number: result.Column}
	}
	return columns
}

func textColumns(names ...string) []wire.Column {
	columns := make([]wire.Column, len(names))
	for i, name := range names {
		columns[i] = wire.Column{Name: name, Type: types.Text.Type()}
	}
	return columns
}

// resultColumns describes the rows that a bound statement returns, if it returns any.
// The caller may change the list.
func (s *Session) resultColumns(st *statement) ([]wire.Column, error) {
	switch n := st.Node.GetNode().(type) {
	case *pg_query.Node_ExplainStmt:
		return textColumns("QUERY PLAN"), nil
	case *pg_query.Node_VariableShowStmt:
		return s.showColumns(n.VariableShowStmt)
	case *pg_query.Node_FetchStmt:
		if cursor := s.portals[n.FetchStmt.Portalname]; cursor != nil && !n.FetchStmt.Ismove {
			return slices.Clone(cursor.columns), nil
		}
	case *pg_query.Node_ExecuteStmt:
		if named := s.prepared[n.ExecuteStmt.Name]; named != nil && named.Node.GetExecuteStmt() == nil {
			return s.resultColumns(&named.statement)
		}
	}
	return slices.Clone(st.bound.columns), nil
}
