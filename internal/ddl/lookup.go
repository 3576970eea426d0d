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

func role(spec *pg_query.RoleSpec) (uint32, error) {
	switch {
	case spec.Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		return 0, nil
	case spec.Roletype == pg_query.RoleSpecType_ROLESPEC_CSTRING && spec.Rolename != model.Administrator:
		return 0, missing(pgerrcode.UndefinedObject, "role", spec.Rolename)
	}
	return model.AdministratorOID, nil
}

// checkOwner accepts the one role, which owns everything already.
func checkOwner(spec *pg_query.RoleSpec) error {
	oid, err := role(spec)
	if err == nil && oid == 0 {
		return missing(pgerrcode.UndefinedObject, "role", "public")
	}
	return err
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

// object finds what a statement names, by its RangeVar if it has one.
func (c *command) object(kind pg_query.ObjectType, relation *pg_query.RangeVar, name *pg_query.Node) (model.Named, error) {
	switch {
	case relation != nil:
		return c.relation(kind, nameOf(relation))
	case kind == serverKind:
		return c.server(partsOf(name)[0])
	case kind == schemaKind:
		return c.schema(partsOf(name)[0])
	}
	return c.relation(kind, partsOf(name))
}

// relation finds a foreign table or a view. As in ALTER TABLE, tableKind stands for either.
func (c *command) relation(kind pg_query.ObjectType, names []string) (*model.Relation, error) {
	scope := c.scope()
	schema, name, err := scope.Qualified(names)
	if err != nil {
		return nil, err
	}
	if schema != "" && !scope.HasSchema(schema) {
		return nil, missing(pgerrcode.InvalidSchemaName, "schema", schema)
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
	return c.schema(schema)
}

func column(r *model.Relation, name string) (int, error) {
	if i := r.ColumnNamed(name); i >= 0 {
		return i, nil
	}
	return 0, types.Errorf(pgerrcode.UndefinedColumn, `column "%s" of relation "%s" does not exist`, name, r.Name)
}
