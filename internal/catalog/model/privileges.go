package model

import (
	"cmp"
	"slices"
	"strings"
)

// Privilege is a set of privileges. The bits are PostgreSQL's, and are stored.
type Privilege uint16

// The privileges.
const (
	Insert Privilege = 1 << iota
	Select
	Update
	Delete
	Truncate
	References
	Trigger
	Execute
	Usage
	Create
	Temporary
	Connect
	Set
	AlterSystem
	Maintain

	ColumnPrivileges = Insert | Select | Update | References
	TablePrivileges  = ColumnPrivileges | Delete | Truncate | Trigger | Maintain
)

const privilegeLetters = "arwdDxtXUCTcsAm"

var privilegeNames = []string{
	"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "EXECUTE", "USAGE", "CREATE", "TEMPORARY", "CONNECT",
	"SET", "ALTER SYSTEM", "MAINTAIN",
}

// PrivilegeNamed finds a privilege by its keyword, or returns 0.
func PrivilegeNamed(name string) Privilege {
	if name = strings.ToUpper(name); name == "TEMP" {
		return Temporary
	}
	if i := slices.Index(privilegeNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Each lists the privileges of the set.
func (p Privilege) Each() (each []Privilege) {
	for i := range privilegeNames {
		if p&(1<<i) != 0 {
			each = append(each, 1<<i)
		}
	}
	return each
}

// String lists the keywords, as GRANT takes them.
func (p Privilege) String() string {
	var names []string
	for i, name := range privilegeNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Grant is what one role has given another on an object.
type Grant struct {
	Grantee, Grantor uint32
	Privileges       Privilege
	Grantable        Privilege `json:",omitempty"`
}

// Letters writes the privileges as an aclitem does.
func (g Grant) Letters() (letters string) {
	for i, letter := range privilegeLetters {
		if g.Privileges&(1<<i) != 0 {
			letters += string(letter)
		}
		if g.Grantable&(1<<i) != 0 {
			letters += "*"
		}
	}
	return letters
}

// ACL lists the grants on an object or a column. Its methods return copies.
type ACL []Grant

// AllPrivileges gives the privileges that an object's kind has.
func AllPrivileges(object Named) Privilege {
	switch object.(type) {
	case *Relation:
		return TablePrivileges
	case *Schema:
		return Usage | Create
	case *Database:
		return Create | Temporary | Connect
	}
	return Usage
}

// OwnerOnly is the ACL of an object on which nothing has been granted or revoked.
func OwnerOnly(owner uint32, all Privilege) ACL {
	return ACL{{Grantee: owner, Grantor: owner, Privileges: all}}
}

// Grants gives an object's ACL, or the one that it has by default.
func Grants(object Named) ACL {
	head := object.Head()
	if head.ACL != nil {
		return head.ACL
	}
	own := OwnerOnly(head.Owner, AllPrivileges(object))
	if _, ok := object.(*Database); ok {
		return append(ACL{{Grantee: Public, Grantor: head.Owner, Privileges: Temporary | Connect}}, own...)
	}
	return own
}

func (a ACL) index(like Grant) int {
	return slices.IndexFunc(a, func(g Grant) bool { return g.Grantee == like.Grantee && g.Grantor == like.Grantor })
}

// With adds grants.
func (a ACL) With(grants ...Grant) ACL {
	a = append(ACL{}, a...)
	for _, g := range grants {
		if i := a.index(g); i >= 0 {
			a[i].Privileges |= g.Privileges
			a[i].Grantable |= g.Grantable
		} else if g.Privileges != 0 {
			a = append(a, g)
		}
	}
	return a
}

// Without takes away a grant's privileges, and its grant options.
func (a ACL) Without(g Grant) ACL {
	a = append(ACL{}, a...)
	if i := a.index(g); i >= 0 {
		a[i].Privileges &^= g.Privileges
		a[i].Grantable &^= g.Privileges | g.Grantable
	}
	return slices.DeleteFunc(a, func(g Grant) bool { return g.Privileges == 0 })
}

// Revoked is Without, which also takes away what rested on the lost grant options, and reports whether anything did.
func (a ACL) Revoked(state *State, owner uint32, g Grant) (_ ACL, cascaded bool) {
	i := a.index(g)
	if i < 0 {
		return a, false
	}
	lost := a[i].Grantable & (g.Privileges | g.Grantable)
	a = a.Without(g)
	_, kept := state.Rights(g.Grantee).listedIn(a, owner)
	for _, dependent := range a {
		if dependent.Grantor == g.Grantee && dependent.Privileges&lost&^kept != 0 {
			a, _ = a.Revoked(state, owner, Grant{Grantee: dependent.Grantee, Grantor: g.Grantee, Privileges: lost &^ kept})
			cascaded = true
		}
	}
	return a, cascaded
}

// Circular reports whether a grant's options would go to a role from which its grantor has them.
func (a ACL) Circular(state *State, owner uint32, g Grant) bool {
	for _, held := range a {
		if held.Grantee == g.Grantee && held.Grantable != 0 {
			a, _ = a.Revoked(state, owner, held)
		}
	}
	_, independent := state.Rights(g.Grantor).listedIn(a, owner)
	return g.Grantable&^independent != 0
}

// Forgetting revokes all that some roles have or have given.
func (a ACL) Forgetting(state *State, owner uint32, roles []uint32) ACL {
	for _, g := range a {
		if slices.Contains(roles, g.Grantee) || slices.Contains(roles, g.Grantor) {
			a, _ = a.Revoked(state, owner, g)
		}
	}
	return a
}

// Sorted orders the grants by grantee, as PostgreSQL does those that come from default privileges.
func (a ACL) Sorted() ACL {
	a = a.With()
	slices.SortFunc(a, func(x, y Grant) int { return cmp.Compare(x.Grantee, y.Grantee) })
	return a
}

// Transferred puts a new owner in the place of the old one.
func (a ACL) Transferred(from, to uint32) (moved ACL) {
	if a != nil {
		moved = ACL{}
	}
	for _, g := range a {
		if g.Grantee == from {
			g.Grantee = to
		}
		if g.Grantor == from {
			g.Grantor = to
		}
		moved = moved.With(g)
	}
	return moved
}

func (a ACL) roles() (roles []uint32) {
	for _, g := range a {
		roles = append(roles, g.Grantee, g.Grantor)
	}
	return roles
}

// EditedGrants returns a copy of an object with each of its ACLs changed. The object's own is column 0.
func EditedGrants(object Named, edit func(column int16, acl ACL) ACL) Named {
	object = Edited(object, func(e *Entry) { e.ACL = edit(0, e.ACL) })
	if r, ok := object.(*Relation); ok {
		old := r.ColumnACL
		r.ColumnACL = map[int16]ACL{}
		for _, column := range r.Columns {
			if acl := edit(column.Number, old[column.Number]); len(acl) > 0 {
				r.ColumnACL[column.Number] = acl
			}
		}
	}
	return object
}
