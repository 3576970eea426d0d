package ddl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// This file holds schemas, and what all named objects share: names and comments.

func (c *command) checkSchemaName(name string) error {
	if strings.HasPrefix(name, "pg_") {
		return types.Errorf(pgerrcode.ReservedName, `unacceptable schema name "%s"`, name).
			WithDetail(`The prefix "pg_" is reserved for system schemas.`)
	}
	if c.scope().HasSchema(name) {
		return duplicate(pgerrcode.DuplicateSchema, "schema", name)
	}
	return nil
}

func (c *command) createSchema(s *pg_query.CreateSchemaStmt) error {
	owner, err := c.role(cmp.Or(s.Authrole, &pg_query.RoleSpec{Roletype: pg_query.RoleSpecType_ROLESPEC_CURRENT_ROLE}))
	if err != nil {
		return err
	}
	if err := cmp.Or(c.scope().Check(c.state.Database(), model.Create), c.checkMayBecome(owner)); err != nil {
		return err
	}
	if len(s.SchemaElts) > 0 {
		return types.Unsupported("CREATE SCHEMA with other statements inside it")
	}
	name := cmp.Or(s.Schemaname, owner.Name)
	if old := c.state.Schema(name); old != nil && c.redefine {
		c.put(old)
		return nil
	}
	if err := c.checkSchemaName(name); err != nil {
		return c.skipIf(s.IfNotExists, err)
	}
	c.put(&model.Schema{Entry: model.Entry{OID: c.store.NewOID(), Name: name, Owner: owner.OID, ACL: c.state.NewACL(owner.OID, 0)}})
	return nil
}

func (c *command) rename(s *pg_query.RenameStmt) error {
	name := s.Object
	if s.RenameType == schemaKind {
		name = pg_query.MakeStrNode(s.Subname)
	}
	object, err := c.object(s.RenameType, s.Relation, name)
	if err != nil {
		return c.skipIf(s.MissingOk, err)
	}
	switch o := object.(type) {
	case *model.Schema:
		err = cmp.Or(c.scope().Check(c.state.Database(), model.Create), c.checkSchemaName(s.Newname))
	case *model.Server:
		if c.state.Server(s.Newname) != nil {
			err = duplicate(pgerrcode.DuplicateObject, "server", s.Newname)
		}
	case *model.Relation:
		if err = c.scope().Check(model.Get[*model.Schema](c.state, o.Schema), model.Create); err == nil && c.state.Relation(o.Schema, s.Newname) != nil {
			err = duplicate(pgerrcode.DuplicateTable, "relation", s.Newname)
		}
	}
	c.put(model.Edited(object, func(e *model.Entry) { e.Name = s.Newname }))
	return err
}

func (c *command) setSchema(s *pg_query.AlterObjectSchemaStmt) error {
	r, err := c.relation(s.ObjectType, nameOf(s.Relation))
	if err != nil {
		return c.skipIf(s.MissingOk, err)
	}
	schema, err := c.schemaFor(s.Newschema, model.Create)
	if err != nil {
		return err
	}
	if other := c.state.Relation(schema.OID, r.Name); other != nil && other != r {
		return types.Errorf(pgerrcode.DuplicateTable, `relation "%s" already exists in schema "%s"`, r.Name, schema.Name)
	}
	r = r.Copy()
	r.Schema = schema.OID
	c.put(r)
	return nil
}

func (c *command) comment(s *pg_query.CommentStmt) error {
	if s.Objtype == columnKind {
		return c.commentOnColumn(partsOf(s.Object), s.Comment)
	}
	if s.Objtype == roleKind {
		return c.commentOnRole(partsOf(s.Object)[0], s.Comment)
	}
	if kindNames[s.Objtype] == "" {
		return types.Unsupported("COMMENT ON %s", enumWords(s.Objtype, "OBJECT_"))
	}
	object, err := c.object(s.Objtype, nil, s.Object)
	if err != nil {
		return err
	}
	if r, ok := object.(*model.Relation); ok {
		if r.View != nil && s.Objtype == tableKind {
			return wrongKind(r.Name, tableKind)
		}
		r = r.Copy()
		r.KeepComment(0, s.Comment != "")
		object = r
	}
	c.put(model.Edited(object, func(e *model.Entry) { e.Comment = s.Comment }))
	return nil
}

func (c *command) commentOnRole(name, comment string) error {
	role, err := c.roleNamed(name)
	if err != nil {
		return err
	}
	c.editRole(role.OID, func(role *model.Role) { role.Comment = comment })
	return c.checkManages("comment on", role)
}

func (c *command) commentOnColumn(names []string, comment string) error {
	last := len(names) - 1
	if last == 0 {
		return types.Errorf(pgerrcode.SyntaxError, "column name must be qualified")
	}
	r, err := c.relation(tableKind, names[:last])
	if err != nil {
		return err
	}
	i, err := column(r, names[last])
	if err != nil {
		return err
	}
	r = r.Copy()
	r.Columns[i].Comment = comment
	r.KeepComment(r.Columns[i].Number, comment != "")
	c.put(r)
	return nil
}

// enumWords names one of the parser's constants in a message.
func enumWords(constant fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.TrimPrefix(constant.String(), prefix), "_", " ")
}
