package ddl

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// NewTable is a table that CREATE TABLE makes at the source whose tables its schema imports.
type NewTable struct {
	fdw.NewTable
	Relation    *pg_query.RangeVar
	IfNotExists bool
	With        []*pg_query.Node
}

// CreateTable makes a table at its source, and adds it to the client's transaction. It gives
// nil if the name is taken and the statement allows that.
func CreateTable(ctx context.Context, client *catalog.Client, request Request, table NewTable) (made *plan.Table, err error) {
	c := &command{Request: request, client: client}
	err = c.apply(ctx, func() (err error) {
		made, err = c.createAtSource(table)
		return err
	})
	return made, err
}

func (c *command) createAtSource(table NewTable) (*plan.Table, error) {
	schema, err := c.place(table.Relation)
	if err != nil {
		return nil, err
	}
	if c.state.Relation(schema.OID, table.Name) != nil {
		return nil, c.skipIf(table.IfNotExists, duplicate(pgerrcode.DuplicateTable, "relation", table.Name))
	}
	imp, err := c.importFor(schema, table.Name)
	if err != nil {
		return nil, err
	}
	server := model.Get[*model.Server](c.state, imp.Server)
	if err := cmp.Or(c.scope().Check(schema, model.Create), c.scope().Check(server, model.Usage)); err != nil {
		return nil, err
	}
	if table.Options, err = c.options(server, fdw.TableObject, nil, asStrings(table.With)); err != nil {
		return nil, err
	}
	definer, source, err := c.Definer(&plan.Table{Server: server.Name, Name: table.Name})
	if err != nil {
		return nil, err
	}
	described, err := definer.Create(c.ctx, c.Env, imp.Remote, table.NewTable)
	if err != nil {
		return nil, err
	}
	r := &model.Relation{Entry: c.newEntry(table.Name, schema), Schema: schema.OID, Server: server.OID, Import: imp.OID, Remote: described.Name}
	r = c.store.Adopt(c.state, r, source, described)
	c.put(r)
	c.put(wanting(imp, r.Remote))
	return c.state.Table(r.OID), nil
}

// importFor finds the import that a new table of a schema belongs to.
func (c *command) importFor(schema *model.Schema, name string) (*model.Import, error) {
	imports := model.Dependents[*model.Import](c.state, schema.OID)
	if len(imports) == 0 {
		return nil, types.Unsupported(`CREATE TABLE without TEMPORARY in schema "%s", which imports no source,`, schema.Name).
			WithHint("Create a temporary table, or a table in the schema of a writable source.")
	}
	if slices.ContainsFunc(imports, func(i *model.Import) bool { return i.Server != imports[0].Server || i.Remote != imports[0].Remote }) {
		return nil, types.Unsupported(`CREATE TABLE in schema "%s", which imports several sources,`, schema.Name).
			WithHint("Import the source into a schema of its own, and create the table there.")
	}
	return imports[max(0, slices.IndexFunc(imports, func(i *model.Import) bool { return i.Wants(name) }))], nil
}

// wanting gives an import that covers a remote table.
func wanting(imp *model.Import, name string) *model.Import {
	changed := *imp
	changed.Except = slices.DeleteFunc(slices.Clone(imp.Except), func(except string) bool { return except == name })
	if !changed.Wants(name) {
		changed.LimitTo = append(slices.Clip(imp.LimitTo), name)
	}
	return &changed
}

// asStrings gives the options of WITH as OPTIONS has them.
func asStrings(with []*pg_query.Node) (clause []*pg_query.Node) {
	for _, node := range with {
		def := node.GetDefElem()
		clause = append(clause, pg_query.MakeSimpleDefElemNode(def.Defname, pg_query.MakeStrNode(OptionText(def)), def.Location))
	}
	return clause
}

// dropsAtSource reports whether DROP TABLE takes a relation. One that a user declared is
// only ever a foreign table, so that removing the declaration cannot remove data.
func (c *command) dropsAtSource(r *model.Relation) bool {
	return c.Definer != nil && r.Import != 0 && fdw.IsOn(model.Get[*model.Server](c.state, r.Server).Options[fdw.WritableOption])
}

// dropAtSource follows the removal of tables from the catalog. Their imports stay as they
// were, to pick up a later table of the same name.
func (c *command) dropAtSource(tables []model.Object) error {
	for i, object := range tables {
		if slices.Contains(tables[:i], object) {
			continue
		}
		if err := c.scope().CheckOwner(object.(model.Named)); err != nil {
			return err
		}
		table := c.before.Table(object.ID())
		definer, _, err := c.Definer(table)
		if err == nil {
			err = definer.Drop(c.ctx, table)
		}
		if err != nil {
			return err
		}
	}
	for _, imp := range model.All[*model.Import](c.before) {
		if model.Get[*model.Import](c.state, imp.OID) != imp {
			c.state = c.state.With(imp)
		}
	}
	return nil
}
