package system

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// holding is what a role has on an object, and what it may grant.
type holding struct{ held, grantable model.Privilege }

func holds(held, grantable model.Privilege) *holding { return &holding{held, grantable} }

// finder takes an object, and perhaps a column. It gives nil for an OID that does not exist.
type finder func(*Scope, *model.Rights, arguments) (*holding, error)

// privilegeCheck is one of has_table_privilege and its kin, which take an optional
// role, what their finder takes, and privileges.
type privilegeCheck struct {
	valid    model.Privilege
	ofColumn bool
	find     finder
}

// member stands for the MEMBER of pg_has_role.
const member = model.Connect

var privilegeChecks = map[string]privilegeCheck{
	"has_table_privilege":      {model.TablePrivileges, false, onRelation},
	"has_any_column_privilege": {model.ColumnPrivileges, false, onAnyColumn},
	"has_column_privilege":     {model.ColumnPrivileges, true, onColumn},
	"has_schema_privilege":     {model.Usage | model.Create, false, onSchema},
	"has_server_privilege":     {model.Usage, false, onServer},
	"pg_has_role":              {member | model.Usage | model.Set, false, onRole},
	"has_database_privilege": {model.Create | model.Connect | model.Temporary, false, func(s *Scope, r *model.Rights, _ arguments) (*holding, error) {
		return holds(r.On(s.State.Database())), nil
	}},
	"has_type_privilege":     {model.Usage, false, onBuiltin(types.RegType)},
	"has_function_privilege": {model.Execute, false, onBuiltin(types.RegProcedure)},
	"has_language_privilege": {model.Usage, false, known("language", model.Usage, func(_ *Scope, name string) bool { return name == "internal" })},
	"has_tablespace_privilege": {model.Create, false, known("tablespace", 0, func(_ *Scope, name string) bool {
		return name == "pg_default" || name == "pg_global"
	})},
	"has_foreign_data_wrapper_privilege": {model.Usage, false, known("foreign-data wrapper", 0, func(s *Scope, name string) bool {
		return slices.ContainsFunc(s.Wrappers, func(w fdw.Wrapper) bool { return w.Name == name })
	})},
}

// fixedGrant is the holding on an object of the administrator's that PUBLIC has some privileges on.
func fixedGrant(r *model.Rights, public model.Privilege) *holding {
	return holds(r.In(model.ACL{{Grantee: model.Public, Privileges: public}}, owner))
}

// known checks a name, and takes any OID, as PostgreSQL does for a superuser.
func known(kind string, public model.Privilege, exists func(s *Scope, name string) bool) finder {
	return func(s *Scope, r *model.Rights, a arguments) (*holding, error) {
		if name, ok := a[0].(string); ok && !exists(s, name) {
			return nil, types.Errorf(pgerrcode.UndefinedObject, `%s "%s" does not exist`, kind, name)
		}
		return fixedGrant(r, public), nil
	}
}

func onBuiltin(kind types.OID) finder {
	return func(s *Scope, r *model.Rights, a arguments) (*holding, error) {
		_, err := s.objectArgument(kind, a[0])
		return fixedGrant(r, model.Usage|model.Execute), err
	}
}

func withRelation(find func(*model.Rights, relation, arguments) (*holding, error)) finder {
	return func(s *Scope, rights *model.Rights, a arguments) (*holding, error) {
		oid, err := s.objectArgument(types.RegClass, a[0])
		if r, ok := s.relation(oid); ok {
			return find(rights, r, a)
		}
		return nil, err
	}
}

var (
	onRelation = withRelation(func(rights *model.Rights, r relation, _ arguments) (*holding, error) {
		return holds(rights.On(r.Relation)), nil
	})
	onAnyColumn = withRelation(func(rights *model.Rights, r relation, _ arguments) (*holding, error) {
		return holds(rights.OnAnyColumn(r.Relation)), nil
	})
	onColumn = withRelation(func(rights *model.Rights, r relation, a arguments) (*holding, error) {
		if name, ok := a[1].(string); ok {
			if err := r.checkColumn(name); err != nil {
				return nil, err
			}
			return holds(rights.OnColumn(r.Relation, r.Columns[r.ColumnNamed(name)].Number)), nil
		}
		if number := int16(a[1].(int64)); r.Indexes([]int16{number}) != nil {
			return holds(rights.OnColumn(r.Relation, number)), nil
		}
		return nil, nil
	})
)

// plainlyNamed is objectArgument for names that are given as they are, without quotes.
func (s *Scope) plainlyNamed(kind types.OID, arg types.Value) (uint32, error) {
	if name, ok := arg.(string); ok {
		arg = pgdef.QuoteIdent(name)
	}
	return s.objectArgument(kind, arg)
}

func onSchema(s *Scope, r *model.Rights, a arguments) (*holding, error) {
	oid, err := s.plainlyNamed(types.RegNamespace, a[0])
	switch schema := model.Get[*model.Schema](s.State, oid); {
	case schema != nil:
		return holds(r.On(schema)), nil
	case oid == tempOID:
		return fixedGrant(r, model.Usage|model.Create), nil
	case builtinSchemas[oid] != "" || r.Superuser:
		return fixedGrant(r, model.Usage), err
	}
	return nil, err
}

func onServer(s *Scope, r *model.Rights, a arguments) (*holding, error) {
	var server *model.Server
	if name, ok := a[0].(string); !ok {
		server = model.Get[*model.Server](s.State, a.oid())
	} else if server = s.State.Server(name); server == nil {
		return nil, types.Errorf(pgerrcode.UndefinedObject, `server "%s" does not exist`, name)
	}
	switch {
	case server != nil:
		return holds(r.On(server)), nil
	case r.Superuser:
		return fixedGrant(r, 0), nil
	}
	return nil, nil
}

func onRole(s *Scope, r *model.Rights, a arguments) (*holding, error) {
	oid, err := s.plainlyNamed(types.RegRole, a[0])
	var h holding
	for privilege, has := range map[model.Privilege]bool{
		member: r.Superuser || slices.Contains(r.Groups(), oid), model.Usage: r.ActsAs(oid), model.Set: r.MayBecome(oid),
	} {
		if has {
			h.held |= privilege
		}
		if r.Administers(oid) {
			h.grantable |= privilege
		}
	}
	return &h, err
}

func (c privilegeCheck) call(s *Scope, a arguments) (_ any, err error) {
	asked, a, role := a.text(len(a)-1), a[:len(a)-1], s.Role
	if len(a) == 3 || len(a) == 2 && !c.ofColumn {
		if role, err = s.plainlyNamed(types.RegRole, a[0]); err != nil && a[0] != "public" {
			return nil, err
		}
		a = a[1:]
	}
	has, err := c.find(s, s.State.Rights(role), a)
	wanted, invalid := c.parse(asked)
	if err = cmp.Or(err, invalid); err != nil || has == nil {
		return nil, err
	}
	return has.held&wanted.held != 0 || has.grantable&wanted.grantable != 0, nil
}

func (c privilegeCheck) parse(asked string) (wanted holding, _ error) {
	for item := range strings.SplitSeq(asked, ",") {
		whole := strings.ToUpper(strings.TrimSpace(item))
		name := strings.TrimSuffix(strings.TrimSuffix(whole, " WITH GRANT OPTION"), " WITH ADMIN OPTION")
		privilege := model.PrivilegeNamed(name)
		if ofRole := c.valid&model.Set != 0; ofRole && name == "MEMBER" {
			privilege = member
		}
		switch {
		case privilege&c.valid == 0:
			return wanted, types.Errorf(pgerrcode.InvalidParameterValue, `unrecognized privilege type: "%s"`, strings.TrimSpace(item))
		case name == whole:
			wanted.held |= privilege
		default:
			wanted.grantable |= privilege
		}
	}
	return wanted, nil
}
