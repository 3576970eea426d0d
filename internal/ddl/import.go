package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

func (c *command) importSchema(s *pg_query.ImportForeignSchemaStmt) error {
	server, err := c.usableServer(s.ServerName)
	if err != nil {
		return err
	}
	schema, err := c.schemaFor(s.LocalSchema, model.Create)
	if err != nil {
		return err
	}
	imp := &model.Import{OID: c.store.NewOID(), Server: server.OID, Schema: schema.OID, Owner: c.scope().Role, Remote: s.RemoteSchema}
	if imp.Remote == model.URLSchema {
		if imp.Remote, err = c.schemaInURL(server); err != nil {
			return err
		}
	}
	if imp.Options, err = c.options(server, fdw.ImportObject, nil, s.Options); err != nil {
		return err
	}
	for _, node := range s.TableList {
		if name := node.GetRangeVar().Relname; s.ListType == pg_query.ImportForeignSchemaType_FDW_IMPORT_SCHEMA_LIMIT_TO {
			imp.LimitTo = append(imp.LimitTo, name)
		} else {
			imp.Except = append(imp.Except, name)
		}
	}
	source, err := c.store.SourceAs(c.ctx, c.state, server, imp.Owner)
	if err != nil {
		return err
	}
	described, err := source.Describe(c.ctx, fdw.DescribeRequest{Schema: imp.Remote, Options: imp.Options, Wanted: imp.Wants, Named: imp.LimitTo})
	if err != nil {
		return err
	}
	state, taken := c.store.AddTables(c.state, imp, source, described.Tables)
	if len(taken) > 0 && !c.redefine {
		return duplicate(pgerrcode.DuplicateTable, "relation", taken[0]).
			WithHint("Leave it out with EXCEPT, or bring an earlier import up to date with CALL pgweave.refresh.")
	}
	for _, skipped := range described.Skipped {
		c.notify(catalog.SkipWarning(skipped))
	}
	c.state, imp.Except = state, append(imp.Except, taken...)
	c.put(imp)
	return nil
}

func (c *command) schemaInURL(server *model.Server) (string, error) {
	wrapper, err := c.store.Wrapper(server.Wrapper)
	if err != nil {
		return "", err
	}
	return remoteSchema(wrapper, server.Options[model.URLOption])
}

func (c *command) call(s *pg_query.CallStmt) error {
	name, args := system.Strings(s.Funccall.Funcname), s.Funccall.Args
	if !slices.Equal(name, []string{"pgweave", "refresh"}) || len(args) != 1 {
		return types.Errorf(pgerrcode.UndefinedFunction, "procedure %s with %d arguments does not exist", strings.Join(name, "."), len(args)).
			WithHint("The one procedure is pgweave.refresh(text), which takes the name of a schema or a table.")
	}
	if literal := args[0].GetAConst().GetSval(); literal != nil {
		return c.refresh(literal.Sval)
	}
	if c.Evaluate == nil {
		return types.Unsupported("an argument other than a string")
	}
	values, err := c.Evaluate(args, []types.OID{types.Text})
	if err != nil {
		return err
	}
	if values[0] == nil {
		return types.Errorf(pgerrcode.NullValueNotAllowedDataException, "pgweave.refresh needs the name of a schema or a table")
	}
	return c.refresh(values[0].(string))
}

// refresh takes the name of a schema or else of a table, written as in SQL.
func (c *command) refresh(name string) error {
	refresher := c.client.Refresher(c.notify)
	names := system.SplitName(name)
	schema := c.state.Schema(name)
	if schema == nil && len(names) == 1 {
		schema = c.state.Schema(names[0])
	}
	if schema != nil {
		if err := c.scope().CheckOwner(schema); err != nil {
			return err
		}
		return c.refreshSchema(refresher, schema)
	}
	view := c.client.View(c.ctx)
	schemaName, tableName, err := view.Qualified(names)
	if err != nil {
		return err
	}
	table, err := view.Table(schemaName, tableName)
	if alike := view.TablesNamedLike(schemaName, tableName); table == nil && len(alike) == 1 {
		table = alike[0]
	}
	switch {
	case err != nil:
		return err
	case table == nil:
		return missing(pgerrcode.UndefinedTable, "schema or table", name)
	case table.Server == "":
		return wrongKind(table.Name, foreignTableKind)
	}
	r := model.Get[*model.Relation](view.State, table.OID)
	if err := view.CheckOwner(r); err != nil {
		return err
	}
	return refresher.Table(c.ctx, r)
}

// refreshSchema does all that it can, and then reports the first failure.
func (c *command) refreshSchema(refresher catalog.Refresher, schema *model.Schema) error {
	var failures []error
	for _, imp := range model.Dependents[*model.Import](c.state, schema.OID) {
		failures = append(failures, refresher.Import(c.ctx, imp.OID, nil))
	}
	for _, r := range model.Dependents[*model.Relation](c.state, schema.OID) {
		if imp := model.Get[*model.Import](c.state, r.Import); r.View == nil && (imp == nil || imp.Schema != schema.OID) {
			failures = append(failures, refresher.Table(c.ctx, r))
		}
	}
	return cmp.Or(failures...)
}
