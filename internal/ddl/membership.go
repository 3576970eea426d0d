package ddl

import (
	"cmp"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// membershipChange is a GRANT or REVOKE of a role.
type membershipChange struct {
	revoke, cascade bool
	options         map[string]bool // admin, inherit and set, where the statement names them
	grantedBy       *pg_query.RoleSpec
}

func (change membershipChange) applyTo(m *model.Membership) {
	for name, flag := range map[string]*bool{"admin": &m.Admin, "inherit": &m.Inherit, "set": &m.Set} {
		if value, named := change.options[name]; named {
			*flag = value
		}
	}
}

func (c *command) grantRoles(s *pg_query.GrantRoleStmt) error {
	change := membershipChange{
		revoke: !s.IsGrant, cascade: s.Behavior == pg_query.DropBehavior_DROP_CASCADE, options: map[string]bool{}, grantedBy: s.Grantor,
	}
	for _, node := range s.Opt {
		def := node.GetDefElem()
		if !slices.Contains([]string{"admin", "inherit", "set"}, def.Defname) {
			return types.Errorf(pgerrcode.SyntaxError, `unrecognized role option "%s"`, def.Defname)
		}
		change.options[def.Defname] = def.Arg.GetBoolean().GetBoolval()
	}
	for _, node := range s.GrantedRoles {
		if len(node.GetAccessPriv().Cols) > 0 {
			return types.Errorf(pgerrcode.InvalidGrantOperation, "column names cannot be included in GRANT/REVOKE ROLE")
		}
		role, err := c.roleNamed(node.GetAccessPriv().PrivName)
		if err == nil {
			err = c.changeMembers(role.OID, s.GranteeRoles, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addFirstMembers applies IN ROLE, ROLE and ADMIN of CREATE ROLE.
func (c *command) addFirstMembers(role uint32, options roleOptions) error {
	groups, err := c.roles(options["addroleto"].GetList().GetItems())
	for _, group := range groups {
		err = cmp.Or(err, c.changeMemberships(group, []uint32{role}, membershipChange{}))
	}
	for option, change := range map[string]membershipChange{"rolemembers": {}, "adminmembers": {options: map[string]bool{"admin": true}}} {
		if options.has(option) {
			err = cmp.Or(err, c.changeMembers(role, options[option].GetList().GetItems(), change))
		}
	}
	return err
}

func (c *command) changeMembers(role uint32, specs []*pg_query.Node, change membershipChange) error {
	members, err := c.roles(specs)
	if err != nil {
		return err
	}
	return c.changeMemberships(role, members, change)
}

func (c *command) changeMemberships(role uint32, members []uint32, change membershipChange) error {
	grantor, err := c.roleGrantor(role, change)
	if err != nil {
		return err
	}
	c.touched = append(c.touched, role)
	for _, member := range members {
		if !change.revoke && slices.Contains(c.state.Rights(role).Groups(), member) {
			return types.Errorf(pgerrcode.InvalidGrantOperation, `role "%s" is a member of role "%s"`, c.state.RoleName(role), c.state.RoleName(member))
		}
		c.editRole(member, func(member *model.Role) { c.changeMembership(member, role, grantor, change) })
	}
	before := c.state
	if c.dropUnfounded(role); c.state != before && !change.cascade {
		return errDependentPrivileges
	}
	return nil
}

func (c *command) changeMembership(member *model.Role, role, grantor uint32, change membershipChange) {
	i := slices.IndexFunc(member.MemberOf, func(m model.Membership) bool { return m.Role == role && m.Grantor == grantor })
	switch {
	case i < 0 && change.revoke:
		c.notify(types.Errorf(pgerrcode.Warning, `role "%s" has not been granted membership in role "%s" by role "%s"`,
			member.Name, c.state.RoleName(role), c.state.RoleName(grantor)))
	case i < 0:
		added := model.Membership{Role: role, Grantor: grantor, Inherit: member.Inherit, Set: true}
		change.applyTo(&added)
		member.MemberOf = append(member.MemberOf, added)
	case change.revoke && len(change.options) == 0:
		member.MemberOf = slices.Delete(member.MemberOf, i, i+1)
	default:
		change.applyTo(&member.MemberOf[i])
	}
}

// roleGrantor gives the role in whose name the current one grants or revokes a membership.
func (c *command) roleGrantor(role uint32, change membershipChange) (uint32, error) {
	rights := c.rights()
	candidates := rights.Inherited
	if rights.Superuser {
		candidates = []uint32{model.AdministratorOID}
	}
	if change.grantedBy != nil {
		named, err := c.role(change.grantedBy)
		if err != nil {
			return 0, err
		}
		if candidates = nil; rights.ActsAs(named.OID) {
			candidates = []uint32{named.OID}
		}
	}
	for _, candidate := range candidates {
		isAdmin := slices.ContainsFunc(c.state.Memberships(candidate), func(m model.Membership) bool { return m.Role == role && m.Admin })
		if rights.Superuser && candidate == model.AdministratorOID || isAdmin && (rights.Superuser || !c.state.Rights(role).Superuser) {
			return candidate, nil
		}
	}
	return 0, denied(`grant or revoke role "%s"`, c.state.RoleName(role)).
		WithDetail("That needs the ADMIN option on it, and a superuser if it is one.")
}

// dropUnfounded removes the memberships in a role whose grantors are no longer its administrators.
func (c *command) dropUnfounded(role uint32) {
	admins := []uint32{model.AdministratorOID}
	for i := 0; i < len(admins); i++ {
		for _, member := range model.All[*model.Role](c.state) {
			appointed := func(m model.Membership) bool { return m.Role == role && m.Admin && m.Grantor == admins[i] }
			if slices.ContainsFunc(member.MemberOf, appointed) && !slices.Contains(admins, member.OID) {
				admins = append(admins, member.OID)
			}
		}
	}
	c.dropMemberships(func(m model.Membership) bool { return m.Role == role && !slices.Contains(admins, m.Grantor) })
}

func (c *command) dropMemberships(unwanted func(model.Membership) bool) {
	for _, member := range model.All[*model.Role](c.state) {
		if slices.ContainsFunc(member.MemberOf, unwanted) {
			c.editRole(member.OID, func(member *model.Role) { member.MemberOf = slices.DeleteFunc(member.MemberOf, unwanted) })
		}
	}
}
