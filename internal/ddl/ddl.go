// Package ddl runs the statements that change the catalog, and sets it up at the start.
package ddl

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
	"github.com/pgweave/pgweave/sqlfront"
)

// Request is a statement with what its session knows.
type Request struct {
	Statement sqlfront.Statement
	Env       *types.Env
	// Evaluate computes the arguments of CALL when they are not plain literals.
	Evaluate func(exprs []*pg_query.Node, want []types.OID) ([]types.Value, error)
	// Definer joins the server of a table to the transaction's writes. Without it, nothing is done at a source.
	Definer func(*plan.Table) (fdw.Definer, fdw.Source, error)
}

// command is one statement at work. It changes a private state, which joins the
// client's transaction only if the whole statement succeeds.
type command struct {
	Request
	ctx    context.Context
	client *catalog.Client
	store  *catalog.Store

	before, state *model.State
	// redefine is set for --init, where CREATE replaces what exists.
	redefine bool
	touched  []uint32
}

// Tag gives a statement's command tag, if Run takes it.
func Tag(node *pg_query.Node) (tag string, ok bool) {
	tag, run := new(command).dispatch(node)
	return tag, run != nil
}

// Run adds a statement to the client's transaction.
func Run(ctx context.Context, client *catalog.Client, request Request) error {
	return (&command{Request: request, client: client}).run(ctx)
}

func (c *command) run(ctx context.Context) error {
	_, run := c.dispatch(c.Statement.Node)
	if run == nil {
		return types.Unsupported("this kind of statement")
	}
	return c.apply(ctx, run)
}

func (c *command) apply(ctx context.Context, run func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c.ctx, c.store = ctx, c.client.Store
	c.store.CatchUp(ctx)
	c.startFrom(c.client.State())
	if role := c.scope().Role; model.Get[*model.Role](c.state, role) == nil {
		return types.Errorf(pgerrcode.UndefinedObject, "role %d was concurrently dropped", role)
	}
	if err := run(); err != nil || c.state == c.before {
		return err
	}
	return c.client.Update(func(latest *model.State) (*model.State, error) { return c.state.Rebase(c.before, latest) })
}

func (c *command) startFrom(state *model.State) { c.before, c.state = state, state }

func with[T any](run func(T) error, statement T) func() error {
	return func() error { return run(statement) }
}

func (c *command) dispatch(node *pg_query.Node) (tag string, run func() error) {
	switch n := node.GetNode().(type) {
	case *pg_query.Node_CreateForeignServerStmt:
		return "CREATE SERVER", with(c.createServer, n.CreateForeignServerStmt)
	case *pg_query.Node_AlterForeignServerStmt:
		return "ALTER SERVER", with(c.alterServer, n.AlterForeignServerStmt)
	case *pg_query.Node_CreateUserMappingStmt:
		return "CREATE USER MAPPING", with(c.createMapping, n.CreateUserMappingStmt)
	case *pg_query.Node_AlterUserMappingStmt:
		return "ALTER USER MAPPING", with(c.alterMapping, n.AlterUserMappingStmt)
	case *pg_query.Node_DropUserMappingStmt:
		return "DROP USER MAPPING", with(c.dropMapping, n.DropUserMappingStmt)
	case *pg_query.Node_CreateSchemaStmt:
		return "CREATE SCHEMA", with(c.createSchema, n.CreateSchemaStmt)
	case *pg_query.Node_CreateForeignTableStmt:
		return "CREATE FOREIGN TABLE", with(c.createTable, n.CreateForeignTableStmt)
	case *pg_query.Node_ViewStmt:
		return "CREATE VIEW", with(c.createView, n.ViewStmt)
	case *pg_query.Node_CreateTableAsStmt:
		if n.CreateTableAsStmt.Objtype == materializedKind {
			return "CREATE MATERIALIZED VIEW", with(c.createMaterializedView, n.CreateTableAsStmt)
		}
	case *pg_query.Node_ImportForeignSchemaStmt:
		return "IMPORT FOREIGN SCHEMA", with(c.importSchema, n.ImportForeignSchemaStmt)
	case *pg_query.Node_CommentStmt:
		return "COMMENT", with(c.comment, n.CommentStmt)
	case *pg_query.Node_CreateRoleStmt:
		return "CREATE ROLE", with(c.createRole, n.CreateRoleStmt)
	case *pg_query.Node_AlterRoleStmt:
		return "ALTER ROLE", with(c.alterRole, n.AlterRoleStmt)
	case *pg_query.Node_AlterRoleSetStmt:
		return "ALTER ROLE", with(c.setForRole, n.AlterRoleSetStmt)
	case *pg_query.Node_DropRoleStmt:
		return "DROP ROLE", with(c.dropRoles, n.DropRoleStmt)
	case *pg_query.Node_GrantStmt:
		return grantTags[n.GrantStmt.IsGrant], with(c.grant, n.GrantStmt)
	case *pg_query.Node_GrantRoleStmt:
		return grantTags[n.GrantRoleStmt.IsGrant] + " ROLE", with(c.grantRoles, n.GrantRoleStmt)
	case *pg_query.Node_AlterDefaultPrivilegesStmt:
		return "ALTER DEFAULT PRIVILEGES", with(c.alterDefaults, n.AlterDefaultPrivilegesStmt)
	case *pg_query.Node_ReassignOwnedStmt:
		return "REASSIGN OWNED", with(c.reassignOwned, n.ReassignOwnedStmt)
	case *pg_query.Node_DropOwnedStmt:
		return "DROP OWNED", with(c.dropOwned, n.DropOwnedStmt)
	case *pg_query.Node_CallStmt:
		return "CALL", with(c.call, n.CallStmt)
	case *pg_query.Node_DropStmt:
		return tagged("DROP", n.DropStmt.RemoveType, with(c.drop, n.DropStmt))
	case *pg_query.Node_AlterTableStmt:
		return tagged("ALTER", n.AlterTableStmt.Objtype, with(c.alterTable, n.AlterTableStmt))
	case *pg_query.Node_AlterObjectSchemaStmt:
		return tagged("ALTER", n.AlterObjectSchemaStmt.ObjectType, with(c.setSchema, n.AlterObjectSchemaStmt))
	case *pg_query.Node_AlterOwnerStmt:
		return tagged("ALTER", n.AlterOwnerStmt.ObjectType, with(c.setOwner, n.AlterOwnerStmt))
	case *pg_query.Node_RenameStmt:
		if n.RenameStmt.RenameType == roleKind {
			return "ALTER ROLE", with(c.renameRole, n.RenameStmt)
		}
		if n.RenameStmt.RenameType == columnKind {
			return tagged("ALTER", n.RenameStmt.RelationType, with(c.renameColumn, n.RenameStmt))
		}
		return tagged("ALTER", n.RenameStmt.RenameType, with(c.rename, n.RenameStmt))
	}
	return "", nil
}

var grantTags = map[bool]string{true: "GRANT", false: "REVOKE"}

// The kinds of object that statements name.
const (
	serverKind       = pg_query.ObjectType_OBJECT_FOREIGN_SERVER
	schemaKind       = pg_query.ObjectType_OBJECT_SCHEMA
	tableKind        = pg_query.ObjectType_OBJECT_TABLE
	foreignTableKind = pg_query.ObjectType_OBJECT_FOREIGN_TABLE
	viewKind         = pg_query.ObjectType_OBJECT_VIEW
	materializedKind = pg_query.ObjectType_OBJECT_MATVIEW
	indexKind        = pg_query.ObjectType_OBJECT_INDEX
	roleKind         = pg_query.ObjectType_OBJECT_ROLE
	databaseKind     = pg_query.ObjectType_OBJECT_DATABASE
	columnKind       = pg_query.ObjectType_OBJECT_COLUMN
)

var kindNames = map[pg_query.ObjectType]string{
	serverKind: "server", schemaKind: "schema", tableKind: "table", foreignTableKind: "foreign table", viewKind: "view", indexKind: "index",
	materializedKind: "materialized view",
}

func tagged(verb string, kind pg_query.ObjectType, run func() error) (string, func() error) {
	name, ok := kindNames[kind]
	if !ok {
		return "", nil
	}
	return verb + " " + strings.ToUpper(name), run
}

// Redact is a statement's text as it may be shown or logged: without the values of
// a server's or a user mapping's options, or a role's password.
func Redact(statement sqlfront.Statement) string {
	node, text := statement.Node, statement.Text
	if node.GetCreateForeignServerStmt() == nil && node.GetAlterForeignServerStmt() == nil &&
		node.GetCreateUserMappingStmt() == nil && node.GetAlterUserMappingStmt() == nil && !mayHoldPassword(node) {
		return text
	}
	scanned, err := pg_query.Scan(text)
	if err != nil {
		return model.Mask
	}
	var shown strings.Builder
	end := int32(0)
	for i, token := range scanned.Tokens {
		if token.Token != pg_query.Token_SCONST && token.Token != pg_query.Token_USCONST {
			continue
		}
		shown.WriteString(text[end:token.Start] + "'" + model.Mask + "'")
		// The scanner does not give the end of every kind of string.
		if end = int32(len(text)); i+1 < len(scanned.Tokens) {
			end = scanned.Tokens[i+1].Start
		}
	}
	return shown.String() + text[end:]
}

func mayHoldPassword(node *pg_query.Node) bool {
	return node.GetCreateRoleStmt() != nil || node.GetAlterRoleStmt() != nil
}

func (c *command) scope() *system.Scope { return c.client.Scope(c.state) }

func (c *command) put(objects ...model.Object) {
	for _, object := range objects {
		c.touched = append(c.touched, object.ID())
	}
	c.state = catalog.WithChanged(c.state, objects...)
}

func (c *command) notify(notice *types.Error) {
	if c.Env.Notice != nil {
		c.Env.Notice(notice)
	}
}

// skipIf turns the error that IF EXISTS or IF NOT EXISTS forgives into a notice.
func (c *command) skipIf(forgiven bool, err error) error {
	failure, ok := errors.AsType[*types.Error](err)
	if !ok || !forgiven {
		return err
	}
	switch failure.Code {
	case pgerrcode.UndefinedObject, pgerrcode.UndefinedTable, pgerrcode.UndefinedColumn, pgerrcode.InvalidSchemaName:
		c.notify(types.Errorf(pgerrcode.SuccessfulCompletion, "%s, skipping", failure.Message))
	case pgerrcode.DuplicateObject, pgerrcode.DuplicateTable, pgerrcode.DuplicateColumn, pgerrcode.DuplicateSchema:
		c.notify(types.Errorf(failure.Code, "%s, skipping", failure.Message))
	default:
		return err
	}
	return nil
}

func missing(code, kind, name string) *types.Error {
	return types.Errorf(code, `%s "%s" does not exist`, kind, name)
}

func duplicate(code, kind, name string) *types.Error {
	return types.Errorf(code, `%s "%s" already exists`, kind, name)
}
