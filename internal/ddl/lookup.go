package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

func (c *command) server(name string) (*model.Server, error) {
	if server := c.state.Server(name); server != nil {
		return server, nil
	}
	return nil, missing(pgerrcode.UndefinedObject, "server", name)
}

// schema finds a schema that DDL may change.
func (c *command) schema(name string) (*model.Schema, error) {
	switch schema := c.state.Schema(name); {
	case schema != nil:
		return schema, nil
	case !c.scope().HasSchema(name):
		return nil, missing(pgerrcode.InvalidSchemaName, "schema", name)
	case strings.HasPrefix(name, catalog.TempSchema):
		return nil, types.Unsupported("a temporary view or foreign table")
	}
	return nil, types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied for schema %s", name).
		WithDetail("System schemas cannot be changed.")
}

// schemaFor finds a schema on which the current role has a privilege.
func (c *command) schemaFor(name string, privilege model.Privilege) (*model.Schema, error) {
	schema, err := c.schema(name)
	if err != nil {
		return nil, err
	}
	return schema, c.scope().Check(schema, privilege)
}

// usableServer finds a server on which the current role may define tables.
func (c *command) usableServer(name string) (*model.Server, error) {
	server, err := c.server(name)
	if err != nil {
		return nil, err
	}
	return server, c.scope().Check(server, model.Usage)
}

func nameOf(r *pg_query.RangeVar) []string {
	return slices.DeleteFunc([]string{r.Catalogname, r.Schemaname, r.Relname}, func(part string) bool { return part == "" })
}

// partsOf gives the parts of an object's name, which is one string or a list of them.
func partsOf(object *pg_query.Node) []string {
	if list := object.GetList(); list != nil {
		return system.Strings(list.Items)
	}
	return []string{object.GetString_().GetSval()}
}

// object is anyonesObject for what the current role may change.
func (c *command) object(kind pg_query.ObjectType, relation *pg_query.RangeVar, name *pg_query.Node) (model.Named, error) {
	object, err := c.anyonesObject(kind, relation, name)
	switch {
	case err != nil:
		return nil, err
	case kind == serverKind:
		return object, c.checkSuperuser("change a server")
	}
	return object, c.scope().CheckOwner(object)
}

// relation is anyonesRelation for one that the current role owns.
func (c *command) relation(kind pg_query.ObjectType, names []string) (*model.Relation, error) {
	r, err := c.anyonesRelation(kind, names)
	if err != nil {
		return nil, err
	}
	return r, c.scope().CheckOwner(r)
}

// anyonesObject finds what a statement names, by its RangeVar if it has one.
func (c *command) anyonesObject(kind pg_query.ObjectType, relation *pg_query.RangeVar, name *pg_query.Node) (model.Named, error) {
	switch {
	case relation != nil:
		return c.anyonesRelation(kind, nameOf(relation))
	case kind == serverKind:
		return c.server(partsOf(name)[0])
	case kind == schemaKind:
		return c.schema(partsOf(name)[0])
	}
	return c.anyonesRelation(kind, partsOf(name))
}

// anyonesRelation finds a foreign table or a view. As in ALTER TABLE, tableKind stands for either.
func (c *command) anyonesRelation(kind pg_query.ObjectType, names []string) (*model.Relation, error) {
	scope := c.scope()
	schema, name, err := scope.Qualified(names)
	if err != nil {
		return nil, err
	}
	if schema != "" && !scope.HasSchema(schema) {
		return nil, missing(pgerrcode.InvalidSchemaName, "schema", schema)
	}
	if err := scope.CheckSchema(schema, model.Usage); err != nil {
		return nil, err
	}
	oid, table := scope.RelationOID(schema, name), scope.Find(schema, name)
	r := model.Get[*model.Relation](c.state, oid)
	switch {
	case oid == 0:
		return nil, missing(pgerrcode.UndefinedTable, "relation", strings.Join(names, "."))
	case oid < model.FirstOID:
		return nil, types.Errorf(pgerrcode.InsufficientPrivilege, `permission denied: "%s" is a system catalog`, name)
	case table == nil && kind == indexKind:
		return nil, types.Unsupported("changing the index %q of a source", name)
	case r == nil && table != nil && kind == tableKind:
		return nil, types.Unsupported("changing the definition of a temporary table")
	case r == nil || kind != tableKind && kindNames[kind] != r.Kind():
		return nil, wrongKind(name, kind)
	}
	return r, nil
}

func wrongKind(name string, kind pg_query.ObjectType) *types.Error {
	if kind == indexKind {
		return types.Errorf(pgerrcode.WrongObjectType, `"%s" is not an index`, name)
	}
	return types.Errorf(pgerrcode.WrongObjectType, `"%s" is not a %s`, name, kindNames[kind])
}

// place finds the schema that a new relation goes into.
func (c *command) place(name *pg_query.RangeVar) (*model.Schema, error) {
	scope := c.scope()
	schema, _, err := scope.Qualified(nameOf(name))
	if err != nil {
		return nil, err
	}
	if name.Relpersistence == "t" {
		schema = catalog.TempSchema
	}
	if schema = cmp.Or(schema, scope.CurrentSchema()); schema == "" {
		return nil, types.Errorf(pgerrcode.InvalidSchemaName, "no schema has been selected to create in")
	}
	return c.schemaFor(schema, model.Create)
}

func column(r *model.Relation, name string) (int, error) {
	if i := r.ColumnNamed(name); i >= 0 {
		return i, nil
	}
	return 0, types.Errorf(pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, r.Name)
}
