package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pgweave/pgweave/fdw/types"
)

// Public stands for every role.
const Public = 0

// The predefined roles, with PostgreSQL's numbers.
const (
	ReadAllStats  = 3375
	SignalBackend = 4200
	ReadAllData   = 6181
	WriteAllData  = 6182
)

// Role is a user or a group.
type Role struct {
	Entry
	Attributes
	MemberOf []Membership      `json:",omitempty"`
	Settings map[string]string `json:",omitempty"` // that its sessions start with
	Defaults []DefaultGrants   `json:",omitempty"`
}

// Attributes are what CREATE ROLE sets.
type Attributes struct {
	Superuser, Inherit, CreateRole, CreateDB, Login, Replication, BypassRLS bool `json:",omitempty"`

	ConnectionLimit int32         // -1 for none
	Verifier        string        `json:",omitempty"` // of its password, for SCRAM
	ValidUntil      *types.Micros `json:",omitempty"`
}

// Membership makes a role a member of another.
type Membership struct {
	Role, Grantor       uint32
	Admin, Inherit, Set bool
}

// DefaultGrants are given on the objects that a role makes. Those for one schema add to
// those for all, which replace the owner's own.
type DefaultGrants struct {
	Schema    uint32 `json:",omitempty"`
	OnSchemas bool   `json:",omitempty"` // or else on tables and views
	ACL       ACL
}

// Initial is the ACL before anything is granted or revoked.
func (d DefaultGrants) Initial(owner uint32) ACL {
	switch {
	case d.Schema != 0:
		return ACL{}
	case d.OnSchemas:
		return OwnerOnly(owner, Usage|Create)
	}
	return OwnerOnly(owner, TablePrivileges)
}

// Needs implements Object.
func (*Role) Needs() []uint32 { return nil }

// Database holds the privileges on whichever database a client names.
type Database struct{ Entry }

// Needs implements Object.
func (*Database) Needs() []uint32 { return nil }

// NewAttributes gives those of CREATE ROLE without options.
func NewAttributes() Attributes { return Attributes{Inherit: true, ConnectionLimit: -1} }

// FirstRoles lists the roles that every catalog has.
func FirstRoles() []*Role {
	role := func(oid uint32, name string) *Role {
		return &Role{Entry: Entry{OID: oid, Name: name, Owner: AdministratorOID}, Attributes: NewAttributes()}
	}
	administrator := role(AdministratorOID, Administrator)
	administrator.Attributes = Attributes{
		Superuser: true, Inherit: true, CreateRole: true, CreateDB: true, Login: true, Replication: true, BypassRLS: true, ConnectionLimit: -1,
	}
	return []*Role{
		administrator, role(ReadAllStats, "pg_read_all_stats"), role(SignalBackend, "pg_signal_backend"),
		role(ReadAllData, "pg_read_all_data"), role(WriteAllData, "pg_write_all_data"),
	}
}

// Role finds a role, or returns nil.
func (s *State) Role(name string) *Role { return named(s, &Role{Entry: Entry{Name: name}}) }

// RoleName names a role, also one that has been dropped.
func (s *State) RoleName(oid uint32) string {
	switch role := Get[*Role](s, oid); {
	case role != nil:
		return role.Name
	case oid == Public:
		return "public"
	case oid == AdministratorOID:
		return Administrator
	}
	return fmt.Sprintf("unknown (OID=%d)", oid)
}

// Database gives the one database.
func (s *State) Database() *Database { return Get[*Database](s, DatabaseOID) }

// RolesOf lists the roles that an object belongs to or grants to, which cannot be dropped before it.
func RolesOf(object Object) (roles []uint32) {
	switch o := object.(type) {
	case *Mapping:
		roles = []uint32{o.Role}
	case *Import:
		roles = []uint32{o.Owner}
	case *Role:
		for _, m := range o.MemberOf {
			roles = append(roles, m.Role, m.Grantor)
		}
		for _, defaults := range o.Defaults {
			roles = append(roles, defaults.ACL.roles()...)
		}
	case Named:
		roles = append(o.Head().ACL.roles(), o.Head().Owner)
	}
	if r, ok := object.(*Relation); ok {
		for _, column := range r.Columns {
			roles = append(roles, r.ColumnACL[column.Number].roles()...)
		}
	}
	return slices.DeleteFunc(roles, func(role uint32) bool { return role == Public })
}

// NewACL gives the ACL of a relation that a role makes in a schema, or of a schema if that is 0.
func (s *State) NewACL(owner, schema uint32) ACL {
	var general, added ACL
	for _, defaults := range cmp.Or(Get[*Role](s, owner), &Role{}).Defaults {
		switch {
		case defaults.OnSchemas != (schema == 0):
		case defaults.Schema == 0:
			general = defaults.ACL
		case defaults.Schema == schema:
			added = defaults.ACL
		}
	}
	if added == nil {
		return general
	}
	if general == nil {
		general = OwnerOnly(owner, TablePrivileges)
	}
	return general.With(added...).Sorted()
}

// MappingFor finds the user mapping that applies to a role, or returns nil.
func (s *State) MappingFor(server, role uint32) *Mapping {
	return cmp.Or(s.Mapping(server, role), s.Mapping(server, Public))
}
