package ddl

import (
	"cmp"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// newEntry starts a relation of the current role in a schema.
func (c *command) newEntry(name string, schema *model.Schema) model.Entry {
	owner := c.scope().Role
	return model.Entry{OID: c.store.NewOID(), Name: name, Owner: owner, ACL: c.state.NewACL(owner, schema.OID)}
}

func (c *command) checkMayBecome(role *model.Role) error {
	if !c.rights().MayBecome(role.OID) {
		return types.Errorf(pgerrcode.InsufficientPrivilege, `must be able to SET ROLE "%s"`, role.Name)
	}
	return nil
}

func (c *command) setOwner(s *pg_query.AlterOwnerStmt) error {
	object, err := c.anyonesObject(s.ObjectType, s.Relation, s.Object)
	if err != nil {
		return err
	}
	owner, err := c.role(s.Newowner)
	if err == nil {
		object, err = c.handOver(object, owner)
		c.put(object)
	}
	return err
}

// handOver gives a copy of an object that belongs to another role.
func (c *command) handOver(object model.Named, owner *model.Role) (model.Named, error) {
	old := object.Head().Owner
	if old == owner.OID {
		return object, nil
	}
	err := cmp.Or(c.scope().CheckOwner(object), c.checkMayBecome(owner))
	switch o := object.(type) {
	case *model.Schema:
		err = cmp.Or(err, c.scope().Check(c.state.Database(), model.Create))
	case *model.Relation:
		if schema := model.Get[*model.Schema](c.state, o.Schema); !c.rights().Superuser && !c.state.Rights(owner.OID).Has(schema, model.Create) {
			err = cmp.Or[error](err, c.scope().Denied(schema))
		}
	default:
		err = c.checkSuperuser("change the owner of a server")
	}
	object = model.EditedGrants(object, func(_ int16, acl model.ACL) model.ACL { return acl.Transferred(old, owner.OID) })
	object.Head().Owner = owner.OID
	return object, err
}

// ownRoles finds the roles of REASSIGN OWNED or DROP OWNED.
func (c *command) ownRoles(specs []*pg_query.Node) ([]uint32, error) {
	roles, err := c.roles(specs)
	for _, role := range roles {
		switch {
		case !c.rights().ActsAs(role):
			return nil, denied(`change what role "%s" owns`, c.state.RoleName(role))
		case role < model.FirstOID:
			return nil, types.Errorf(pgerrcode.DependentObjectsStillExist, `what role "%s" owns is required by the database system`, c.state.RoleName(role))
		}
	}
	return roles, err
}

func (c *command) reassignOwned(s *pg_query.ReassignOwnedStmt) error {
	roles, err := c.ownRoles(s.Roles)
	if err != nil {
		return err
	}
	owner, err := c.role(s.Newrole)
	if err != nil {
		return err
	}
	if !c.rights().ActsAs(owner.OID) {
		return denied(`give objects to role "%s"`, owner.Name)
	}
	var changed []model.Object
	for _, object := range c.ownedBy(roles) {
		if imp, ok := object.(*model.Import); ok {
			moved := *imp
			moved.Owner = owner.OID
			object = &moved
		} else if object, err = c.handOver(object.(model.Named), owner); err != nil {
			return err
		}
		changed = append(changed, object)
	}
	c.put(changed...)
	return nil
}

func (c *command) ownedBy(roles []uint32) []model.Object {
	return slices.DeleteFunc(model.All[model.Object](c.state), func(object model.Object) bool {
		switch o := object.(type) {
		case *model.Import:
			return !slices.Contains(roles, o.Owner)
		case model.Named:
			return !slices.Contains(roles, o.Head().Owner)
		}
		return true
	})
}

func (c *command) dropOwned(s *pg_query.DropOwnedStmt) error {
	roles, err := c.ownRoles(s.Roles)
	if err != nil {
		return err
	}
	named := func(role uint32) bool { return slices.Contains(roles, role) }
	owned := c.ownedBy(roles)
	for _, mapping := range model.All[*model.Mapping](c.state) {
		if named(mapping.Role) {
			owned = append(owned, mapping)
		}
	}
	if slices.ContainsFunc(owned, isForSuperusers) {
		if err := c.checkSuperuser("drop a server or a user mapping"); err != nil {
			return err
		}
	}
	if err := c.remove(c.withDependents(owned), owned, "desired object(s) because other objects depend on them", s.Behavior); err != nil {
		return err
	}
	var changed []model.Object
	for _, object := range model.All[model.Named](c.state) {
		if role, ok := object.(*model.Role); ok {
			c.forgetDefaults(role, roles)
		} else if owner := object.Head().Owner; slices.ContainsFunc(model.RolesOf(object), named) && c.rights().ActsAs(owner) {
			changed = append(changed, model.EditedGrants(object, func(_ int16, acl model.ACL) model.ACL { return acl.Forgetting(c.state, owner, roles) }))
		}
	}
	c.put(changed...)
	c.dropMemberships(func(m model.Membership) bool { return named(m.Grantor) })
	for _, role := range model.All[*model.Role](c.state) {
		c.dropUnfounded(role.OID)
	}
	return nil
}

func isForSuperusers(object model.Object) bool {
	switch object.(type) {
	case *model.Server, *model.Mapping:
		return true
	}
	return false
}

// forgetDefaults takes some roles out of the default privileges of one.
func (c *command) forgetDefaults(role *model.Role, roles []uint32) {
	c.editDefaults(role, func(d *model.DefaultGrants) bool {
		d.ACL = d.ACL.Forgetting(c.state, role.OID, roles)
		return !slices.Contains(roles, role.OID) && !slices.Equal(d.ACL, d.Initial(role.OID))
	})
}

func (c *command) editDefaults(role *model.Role, keep func(*model.DefaultGrants) bool) {
	changed := *role
	changed.Defaults = nil
	for _, defaults := range role.Defaults {
		if keep(&defaults) {
			changed.Defaults = append(changed.Defaults, defaults)
		}
	}
	if len(role.Defaults) > 0 {
		c.state = catalog.WithChanged(c.state, &changed)
	}
}
