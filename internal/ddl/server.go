package ddl

import (
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

func (c *command) createServer(s *pg_query.CreateForeignServerStmt) (err error) {
	if err := c.checkSuperuser("create a server"); err != nil {
		return err
	}
	server := &model.Server{Wrapper: s.Fdwname, Type: s.Servertype, Version: s.Version}
	switch old := c.state.Server(s.Servername); {
	case old == nil:
		server.Entry = c.store.NewEntry(s.Servername)
		server.Owner = c.scope().Role
	case c.redefine && !s.IfNotExists && old.Wrapper == s.Fdwname:
		server.Entry = old.Entry
	default:
		return c.skipIf(s.IfNotExists, duplicate(pgerrcode.DuplicateObject, "server", s.Servername))
	}
	server.Options, err = c.options(server, fdw.ServerObject, nil, s.Options)
	c.put(server)
	return err
}

func (c *command) alterServer(s *pg_query.AlterForeignServerStmt) error {
	old, err := c.server(s.Servername)
	if err == nil {
		err = c.checkSuperuser("change a server")
	}
	if err != nil {
		return err
	}
	server := *old
	if s.HasVersion {
		server.Version = s.Version
	}
	server.Options, err = c.options(old, fdw.ServerObject, old.Options, s.Options)
	c.put(&server)
	return err
}

// mapping returns a copy of a user mapping. Its OID is 0 if it does not exist.
func (c *command) mapping(user *pg_query.RoleSpec, serverName string) (*model.Server, *model.Mapping, error) {
	oid, err := c.grantee(user)
	if err == nil {
		err = c.checkSuperuser("change a user mapping")
	}
	if err != nil {
		return nil, nil, err
	}
	server, err := c.server(serverName)
	if err != nil {
		return nil, nil, err
	}
	if old := c.state.Mapping(server.OID, oid); old != nil {
		return server, new(*old), nil
	}
	return server, &model.Mapping{Server: server.OID, Role: oid}, nil
}

func (c *command) existingMapping(user *pg_query.RoleSpec, serverName string) (*model.Server, *model.Mapping, error) {
	server, mapping, err := c.mapping(user, serverName)
	if err == nil && mapping.OID == 0 {
		err = types.Errorf(pgerrcode.UndefinedObject, `user mapping for "%s" does not exist for server "%s"`, c.state.RoleName(mapping.Role), serverName)
	}
	return server, mapping, err
}

func (c *command) createMapping(s *pg_query.CreateUserMappingStmt) error {
	server, mapping, err := c.mapping(s.User, s.Servername)
	switch {
	case err != nil:
		return err
	case mapping.OID == 0:
		mapping.OID = c.store.NewOID()
	case !c.redefine || s.IfNotExists:
		return c.skipIf(s.IfNotExists,
			types.Errorf(pgerrcode.DuplicateObject, `user mapping for "%s" already exists for server "%s"`, c.state.RoleName(mapping.Role), server.Name))
	}
	mapping.Options, err = c.options(server, fdw.MappingObject, nil, s.Options)
	c.put(mapping)
	return err
}

func (c *command) alterMapping(s *pg_query.AlterUserMappingStmt) error {
	server, mapping, err := c.existingMapping(s.User, s.Servername)
	if err != nil {
		return err
	}
	mapping.Options, err = c.options(server, fdw.MappingObject, mapping.Options, s.Options)
	c.put(mapping)
	return err
}

func (c *command) dropMapping(s *pg_query.DropUserMappingStmt) error {
	_, mapping, err := c.existingMapping(s.User, s.Servername)
	if err != nil {
		return c.skipIf(s.MissingOk, err)
	}
	c.state = c.state.Without(mapping)
	return nil
}
