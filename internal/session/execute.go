package session

import (
	"context"
	"regexp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/sqlfront"
	"github.com/pgweave/pgweave/wire"
)

// execution is one run of a portal's statement, or of the one that it EXECUTEs.
type execution struct {
	*Session
	portal    *portal
	statement *statement
	params    []types.Value
	ctx       context.Context // ends when the portal is released
	view      *catalog.View
	env       *types.Env
	own       ownWrites
}

func (s *Session) newExecution(p *portal) *execution {
	x := &execution{Session: s, portal: p, statement: p.statement, params: p.params, own: s.tx.writes.sofar()}
	x.ctx, p.cancel = s.newContext()
	x.view = s.catalog.View(x.ctx)
	x.env = s.env(x.view)
	return x
}

func done(tag string, err error) (result, error) { return result{tag: tag}, err }

// execute runs the statements that only steer the session, and passes on the others.
func (x *execution) execute() (result, error) {
	if x.statement.Node.GetInsertStmt() == nil {
		if err := x.sendBatch(); err != nil {
			return result{}, err
		}
	}
	switch n := x.statement.Node.GetNode().(type) {
	case nil:
		return done(emptyTag, nil)
	case *pg_query.Node_TransactionStmt:
		return done(x.controlTransaction(n.TransactionStmt))
	case *pg_query.Node_VariableSetStmt:
		return done(x.set(n.VariableSetStmt))
	case *pg_query.Node_VariableShowStmt:
		return x.show(n.VariableShowStmt)
	case *pg_query.Node_FetchStmt:
		return x.fetch(n.FetchStmt)
	case *pg_query.Node_UnlistenStmt:
		return done("UNLISTEN", nil) // nobody can be listening
	}
	x.settings.NoteQuery()
	return x.executeQuery()
}

func (x *execution) executeQuery() (result, error) {
	switch n := x.statement.Node.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		if into := intoClause(n.SelectStmt); into != nil {
			return done(x.createTableAs("SELECT INTO", into, false))
		}
		return x.selectRows()
	case *pg_query.Node_ExplainStmt:
		return x.explain(n.ExplainStmt)
	case *pg_query.Node_CopyStmt:
		return done(x.copy(n.CopyStmt))
	case *pg_query.Node_DeclareCursorStmt:
		return done("DECLARE CURSOR", x.declare(n.DeclareCursorStmt))
	case *pg_query.Node_ClosePortalStmt:
		return done(x.closeCursor(n.ClosePortalStmt.Portalname))
	case *pg_query.Node_PrepareStmt:
		return done("PREPARE", x.prepareStatement(n.PrepareStmt))
	case *pg_query.Node_ExecuteStmt:
		if err := x.callPrepared(n.ExecuteStmt); err != nil {
			return result{}, err
		}
		return x.execute()
	case *pg_query.Node_DeallocateStmt:
		return done(x.deallocate(n.DeallocateStmt))
	case *pg_query.Node_DiscardStmt:
		return done(x.discard(n.DiscardStmt.Target))
	case *pg_query.Node_InsertStmt:
		return done(x.insert())
	case *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt:
		return done(x.change())
	}
	return done(x.define())
}

// define runs the statements that change temporary tables or the catalog.
func (x *execution) define() (tag string, err error) {
	switch n := x.statement.Node.GetNode().(type) {
	case *pg_query.Node_CreateStmt:
		return "CREATE TABLE", x.createTable(n.CreateStmt)
	case *pg_query.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Objtype != pg_query.ObjectType_OBJECT_TABLE {
			return x.createMaterializedView(n.CreateTableAsStmt)
		}
		if err := x.followExecute(n.CreateTableAsStmt.Query); err != nil {
			return "", err
		}
		return x.createTableAs("CREATE TABLE AS", n.CreateTableAsStmt.Into, n.CreateTableAsStmt.IfNotExists)
	case *pg_query.Node_RefreshMatViewStmt:
		return x.refreshMaterializedView(n.RefreshMatViewStmt)
	case *pg_query.Node_IndexStmt:
		return "CREATE INDEX", x.createIndex(n.IndexStmt)
	case *pg_query.Node_TruncateStmt:
		return "TRUNCATE TABLE", x.truncate(n.TruncateStmt)
	case *pg_query.Node_VacuumStmt:
		return "ANALYZE", x.analyze(n.VacuumStmt)
	}
	definition := x.statement.Statement
	tag, ok := ddl.Tag(definition.Node)
	if !ok {
		return "", unsupportedStatement(definition.Node)
	}
	if err := x.checkWritable(tag); err != nil {
		return "", err
	}
	if drop := definition.Node.GetDropStmt(); drop != nil {
		if definition.Node, err = x.dropTemporary(drop); definition.Node == nil {
			return tag, err
		}
	}
	return tag, ddl.Run(x.ctx, x.catalog, ddl.Request{Statement: definition, Env: x.env, Evaluate: x.evaluate, Definer: x.definer(tag)})
}

// followExecute makes x's statement the SELECT that a nested EXECUTE names.
func (x *execution) followExecute(node *pg_query.Node) error {
	if node.GetExecuteStmt() == nil {
		return nil
	}
	if err := x.callPrepared(node.GetExecuteStmt()); err != nil {
		return err
	}
	if x.statement.bound.columns == nil {
		return types.Unsupported("a nested EXECUTE of a statement other than SELECT")
	}
	return nil
}

func (s *Session) checkWritable(command string) error {
	if s.settings.On(settings.TransactionReadOnly) {
		return types.Errorf(pgerrcode.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}

var (
	capitalisedWord = regexp.MustCompile(`[A-Z][a-z]*`)
	// commandNames holds the statements whose node is not named after their command.
	commandNames = map[string]string{
		"CreateSeqStmt": "CREATE SEQUENCE", "AlterSeqStmt": "ALTER SEQUENCE", "CreateTrigStmt": "CREATE TRIGGER",
		"CreatedbStmt": "CREATE DATABASE", "DropdbStmt": "DROP DATABASE", "RuleStmt": "CREATE RULE",
		"CompositeTypeStmt": "CREATE TYPE", "CreateEnumStmt": "CREATE TYPE", "CreateRangeStmt": "CREATE TYPE",
		"DefineStmt":         "CREATE AGGREGATE, OPERATOR, TYPE or COLLATION",
		"ConstraintsSetStmt": "SET CONSTRAINTS", "CheckPointStmt": "CHECKPOINT",
		"CreateFdwStmt": "CREATE FOREIGN DATA WRAPPER",
		"AlterFdwStmt":  "ALTER FOREIGN DATA WRAPPER", "CreateStatsStmt": "CREATE STATISTICS",
	}
)

func unsupportedStatement(node *pg_query.Node) error {
	message := node.ProtoReflect()
	kind := string(message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Message().Name())
	name, ok := commandNames[kind]
	if !ok {
		name = strings.ToUpper(strings.Join(capitalisedWord.FindAllString(strings.TrimSuffix(kind, "Stmt"), -1), " "))
	}
	if drop := node.GetDropStmt(); drop != nil {
		name += strings.ReplaceAll(strings.TrimPrefix(drop.RemoveType.String(), "OBJECT"), "_", " ")
	}
	return types.Unsupported("%s", name)
}

func (x *execution) binder() sqlfront.Context {
	return sqlfront.Context{Catalog: x.view, Env: x.env, Source: x.statement.Source, Params: x.statement.declared}
}

func (x *execution) request(bound *plan.Query) (query.Request, error) {
	if len(bound.Params) > len(x.params) {
		return query.Request{}, types.Errorf(pgerrcode.UndefinedParameter, "there is no parameter $%d", len(bound.Params))
	}
	if err := x.view.CheckReads(bound); err != nil {
		return query.Request{}, err
	}
	if x.readsThroughWrites(bound) {
		if err := x.use(x.own.writes); err != nil {
			return query.Request{}, err
		}
	}
	env, sources := x.env, x.resolver()
	if x.view.ReadsInPart(bound) {
		env = withoutNotices(env)
	}
	return query.Request{
		Query: bound, Params: x.params, Env: env, Sources: sources, Copies: x.hub.Copies.For(x.view, env, sources), Kernels: x.kernel,
		Pushdown: x.settings.On(settings.Pushdown),
	}, nil
}

func (x *execution) kernel(sig string) kernel.Kernel {
	if bind, ok := sessionKernels[sig]; ok {
		return bind(x.Session)
	}
	return x.view.Kernel(sig)
}

func (x *execution) open(bound *plan.Query) (fdw.Reader, error) {
	request, err := x.request(bound)
	if err != nil {
		return nil, err
	}
	reader, err := x.hub.Runner.Open(x.ctx, request)
	if x.view.ReadsInPart(bound) {
		reader, err = concealingReader{reader}, concealMisfit(err)
	}
	if err != nil {
		return nil, err
	}
	if !x.readsThroughWrites(bound) {
		return reader, nil
	}
	return x.inFull(reader, bound) // before the next write changes what it sees
}

// each runs a query to its end.
func (x *execution) each(bound *plan.Query, use func(arrow.RecordBatch) error) (rows int64, err error) {
	reader, err := x.open(bound)
	if err != nil {
		return 0, err
	}
	return x.drain(reader, use)
}

func (x *execution) selectRows() (result, error) {
	bound := x.statement.bound
	reader, err := x.open(bound.query)
	if err != nil {
		return result{}, err
	}
	columns := bound.columns
	if columns == nil {
		columns = x.portal.columns
	}
	return result{tag: "SELECT", counted: true, rows: &cursor{columns: columns, source: reader}, query: bound.query}, nil
}

// evaluate computes the arguments of EXECUTE or CALL.
func (x *execution) evaluate(exprs []*pg_query.Node, want []types.OID) (values []types.Value, err error) {
	bound, err := sqlfront.BindValues(x.binder(), exprs, want)
	if err != nil {
		return nil, err
	}
	_, err = x.each(bound, func(batch arrow.RecordBatch) error {
		for i, column := range batch.Columns() {
			if column.Len() > 0 {
				values = append(values, types.ValueAt(column, bound.Results[i].Type, 0))
			}
		}
		return nil
	})
	return values, err
}

// textRows is the result of SHOW or EXPLAIN.
func textRows(tag string, columns []wire.Column, rows [][]types.Value) (result, error) {
	columnTypes := make([]types.Type, len(columns))
	for i, column := range columns {
		columnTypes[i] = column.Type
	}
	batch, err := types.BatchOf(columnTypes, rows)
	return result{tag: tag, rows: &cursor{columns: columns, source: fdw.Batches(batch)}}, err
}
