package model

import (
	"cmp"
	"slices"
)

// Rights is what one role may do in one state.
type Rights struct {
	Role      uint32
	Superuser bool
	// Inherited lists the roles whose privileges it has, itself first.
	Inherited []uint32
	state     *State
}

type rightsKey uint32

// Rights gives those of a role. One that does not exist has PUBLIC's.
func (s *State) Rights(role uint32) *Rights {
	return Derive(s, rightsKey(role), func() *Rights {
		r := &Rights{Role: role, state: s}
		if found := Get[*Role](s, role); found != nil {
			r.Superuser = found.Superuser
		}
		r.Inherited = r.reach(func(m Membership) bool { return m.Inherit })
		return r
	})
}

func (r *Rights) reach(follows func(Membership) bool) []uint32 {
	reached := []uint32{r.Role}
	for i := 0; i < len(reached); i++ {
		for _, m := range r.state.Memberships(reached[i]) {
			if follows(m) && !slices.Contains(reached, m.Role) {
				reached = append(reached, m.Role)
			}
		}
	}
	return reached
}

// Memberships lists those that a role has directly, in the order in which PostgreSQL looks for a grantor.
func (s *State) Memberships(member uint32) []Membership {
	role := Get[*Role](s, member)
	if role == nil {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(role.MemberOf), func(a, b Membership) int { return cmp.Compare(a.Role, b.Role) })
}

// Groups lists the role and those of which it is a member, however indirectly.
func (r *Rights) Groups() []uint32 { return r.reach(func(Membership) bool { return true }) }

// ActsAs reports whether the role has the privileges of another, and so owns what that owns.
func (r *Rights) ActsAs(role uint32) bool { return r.Superuser || slices.Contains(r.Inherited, role) }

// MayBecome reports whether the role may SET ROLE to another.
func (r *Rights) MayBecome(role uint32) bool {
	return r.Superuser || slices.Contains(r.reach(func(m Membership) bool { return m.Set }), role)
}

// Administers reports whether the role has the ADMIN option on another.
func (r *Rights) Administers(role uint32) bool {
	return r.Superuser || slices.ContainsFunc(r.Groups(), func(group uint32) bool {
		return slices.ContainsFunc(r.state.Memberships(group), func(m Membership) bool { return m.Role == role && m.Admin })
	})
}

// In gives the privileges that an ACL gives the role, and those that it may grant.
func (r *Rights) In(acl ACL, owner uint32) (held, grantable Privilege) {
	if r.Superuser {
		return everything, everything
	}
	return r.listedIn(acl, owner)
}

const everything = ^Privilege(0)

// listedIn is In without regard to SUPERUSER.
func (r *Rights) listedIn(acl ACL, owner uint32) (held, grantable Privilege) {
	for _, g := range acl {
		if g.Grantee == Public || slices.Contains(r.Inherited, g.Grantee) {
			held, grantable = held|g.Privileges, grantable|g.Grantable
		}
	}
	if slices.Contains(r.Inherited, owner) {
		grantable = everything
	}
	return held, grantable
}

// On gives the privileges that the role has on a whole object, and those that it may grant.
func (r *Rights) On(object Named) (held, grantable Privilege) {
	held, grantable = r.In(Grants(object), object.Head().Owner)
	reads, writes := r.ActsAs(ReadAllData), r.ActsAs(WriteAllData)
	switch object.(type) {
	case *Schema:
		if reads || writes {
			held |= Usage
		}
	case *Relation:
		if reads {
			held |= Select
		}
		if writes {
			held |= Insert | Update | Delete
		}
	}
	all := AllPrivileges(object)
	return held & all, grantable & all
}

// Has reports whether the role has any of some privileges on a whole object.
func (r *Rights) Has(object Named, privileges Privilege) bool {
	held, _ := r.On(object)
	return held&privileges != 0
}

// OnColumn is On for one column.
func (r *Rights) OnColumn(table *Relation, number int16) (held, grantable Privilege) {
	held, grantable = r.On(table)
	own, options := r.In(table.ColumnACL[number], table.Owner)
	return (held | own) & ColumnPrivileges, (grantable | options) & ColumnPrivileges
}

// OnAnyColumn gives the privileges that the role has on the table or on at least one of its columns.
func (r *Rights) OnAnyColumn(table *Relation) (held, grantable Privilege) {
	held, grantable = r.On(table)
	for _, column := range table.Columns {
		own, options := r.In(table.ColumnACL[column.Number], table.Owner)
		held, grantable = held|own&ColumnPrivileges, grantable|options&ColumnPrivileges
	}
	return held, grantable
}
