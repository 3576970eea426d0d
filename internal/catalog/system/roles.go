package system

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// roleContents fills the tables about roles and privileges.
func roleContents() map[string]contents {
	const view = "information_schema."
	users := perObject(userRow)
	return map[string]contents{
		"pg_authid": perObject(func(_ *Scope, r *model.Role, add emit) { add(roleRow(r)) }),
		"pg_roles": perObject(func(_ *Scope, r *model.Role, add emit) {
			add(roleRow(r), Row{"rolpassword": model.Mask, "rolconfig": settingList(r)})
		}),
		"pg_user": users, "pg_shadow": users,
		"pg_group": perObject(groupRow),
		"pg_auth_members": perObject(func(_ *Scope, r *model.Role, add emit) {
			for _, m := range r.MemberOf {
				add(Row{"roleid": m.Role, "member": r.OID, "grantor": m.Grantor, "admin_option": m.Admin, "inherit_option": m.Inherit, "set_option": m.Set})
			}
		}),
		"pg_db_role_setting": perObject(func(_ *Scope, r *model.Role, add emit) {
			if len(r.Settings) > 0 {
				add(Row{"setrole": r.OID, "setconfig": settingList(r)})
			}
		}),
		"pg_default_acl": perObject(func(s *Scope, r *model.Role, add emit) {
			for _, d := range r.Defaults {
				kind := map[bool]string{false: "r", true: "n"}[d.OnSchemas]
				add(Row{"defaclrole": r.OID, "defaclnamespace": d.Schema, "defaclobjtype": kind, "defaclacl": aclItems(s.State, d.ACL)})
			}
		}),
		"pg_shdescription": perObject(func(_ *Scope, r *model.Role, add emit) {
			if r.Comment != "" {
				add(Row{"objoid": r.OID, "classoid": classOID("pg_authid"), "description": r.Comment})
			}
		}),

		view + "enabled_roles": perObject(func(s *Scope, r *model.Role, add emit) {
			if s.Rights().ActsAs(r.OID) {
				add(Row{"role_name": r.Name})
			}
		}),
		view + "applicable_roles":                  applicableRoles(false),
		view + "administrable_role_authorizations": applicableRoles(true),
		view + "table_privileges":                  relationGrants(true, tableGrantRows),
		view + "role_table_grants":                 relationGrants(false, tableGrantRows),
		view + "column_privileges":                 relationGrants(true, columnGrantRows),
		view + "role_column_grants":                relationGrants(false, columnGrantRows),
	}
}

func roleRow(r *model.Role) Row {
	row := Row{
		"oid": r.OID, "rolname": r.Name, "rolsuper": r.Superuser, "rolinherit": r.Inherit, "rolcreaterole": r.CreateRole,
		"rolcreatedb": r.CreateDB, "rolcanlogin": r.Login, "rolreplication": r.Replication, "rolbypassrls": r.BypassRLS,
		"rolconnlimit": r.ConnectionLimit, "rolvaliduntil": validUntil(r),
	}
	if r.Verifier != "" {
		row["rolpassword"] = model.Mask
	}
	return row
}

func validUntil(r *model.Role) any {
	if r.ValidUntil == nil {
		return nil
	}
	return *r.ValidUntil
}

func userRow(_ *Scope, r *model.Role, add emit) {
	if r.Login {
		add(Row{
			"usename": r.Name, "usesysid": r.OID, "usecreatedb": r.CreateDB, "usesuper": r.Superuser, "userepl": r.Replication,
			"usebypassrls": r.BypassRLS, "passwd": model.Mask, "valuntil": validUntil(r), "useconfig": settingList(r),
		})
	}
}

func groupRow(s *Scope, group *model.Role, add emit) {
	if group.Login {
		return
	}
	members := []uint32{}
	for _, r := range model.All[*model.Role](s.State) {
		if slices.ContainsFunc(r.MemberOf, func(m model.Membership) bool { return m.Role == group.OID }) {
			members = append(members, r.OID)
		}
	}
	add(Row{"groname": group.Name, "grosysid": group.OID, "grolist": members})
}

func settingList(r *model.Role) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		list = append(list, name+"="+r.Settings[name])
	}
	return list
}

func applicableRoles(administered bool) contents {
	return perObject(func(s *Scope, r *model.Role, add emit) {
		for _, m := range r.MemberOf {
			if s.Rights().ActsAs(r.OID) && (m.Admin || !administered) {
				add(Row{"grantee": r.Name, "role_name": s.State.RoleName(m.Role), "is_grantable": yesOrNo(m.Admin)})
			}
		}
	})
}

var plainRoleName = regexp.MustCompile(`^\w+$`)

// aclItems is the value of a column of type aclitem[].
func aclItems(state *model.State, acl model.ACL) []string {
	if acl == nil {
		return nil
	}
	name := func(role uint32) string {
		switch name := state.RoleName(role); {
		case role == model.Public:
			return ""
		case plainRoleName.MatchString(name):
			return name
		default:
			return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return mapped(acl, func(g model.Grant) string { return name(g.Grantee) + "=" + g.Letters() + "/" + name(g.Grantor) })
}

// grantRows adds one row for each privilege in an ACL.
type grantRows func(acl model.ACL, shown model.Privilege, of ...Row)

// relationGrants lists the grants by and to the current role, and perhaps those to PUBLIC.
func relationGrants(withPublic bool, rows func(relation, grantRows)) contents {
	return contents{ofState: func(s *Scope, add emit) {
		rights, all := s.Rights(), mapped(builtins().all, func(b *builtin) relation { return b.relation })
		for _, r := range model.All[*model.Relation](s.State) {
			all = append(all, stored(s.State, r))
		}
		for _, r := range all {
			rows(r, func(acl model.ACL, shown model.Privilege, of ...Row) {
				for _, g := range acl {
					if rights.ActsAs(g.Grantor) || rights.ActsAs(g.Grantee) || withPublic && g.Grantee == model.Public {
						addGrant(s.State, r, g, shown, func(row Row) { add(append(of, row)...) })
					}
				}
			})
		}
	}}
}

func addGrant(state *model.State, r relation, g model.Grant, shown model.Privilege, add func(Row)) {
	grantee := "PUBLIC"
	if g.Grantee != model.Public {
		grantee = state.RoleName(g.Grantee)
	}
	for _, privilege := range (g.Privileges & shown).Each() {
		row := Row{
			"grantor": state.RoleName(g.Grantor), "grantee": grantee, "privilege_type": privilege.String(),
			"is_grantable": yesOrNo(g.Grantable&privilege != 0 || state.Rights(g.Grantee).ActsAs(r.Owner)),
		}
		if shown != model.ColumnPrivileges {
			row["with_hierarchy"] = yesOrNo(privilege == model.Select)
		}
		add(row)
	}
}

func tableGrantRows(r relation, add grantRows) {
	add(model.Grants(r.Relation), model.TablePrivileges&^model.Maintain, r.named("table"))
}

func columnGrantRows(r relation, add grantRows) {
	for _, c := range r.visibleColumns() {
		add(model.Grants(r.Relation).With(r.ColumnACL[c.Number]...), model.ColumnPrivileges, r.named("table"), Row{"column_name": c.Name})
	}
}

// ViewOptions gives pg_class.reloptions.
func ViewOptions(r *model.Relation) []string {
	if r.Materialized != nil && r.Materialized.Every > 0 {
		every := types.Span{Micros: r.Materialized.Every.Microseconds()}
		return []string{model.RefreshOption + "=" + types.FormatText(types.DefaultEnv(), types.Interval.Type(), every)}
	}
	if r.View == nil || !r.View.Invoker {
		return nil
	}
	return []string{"security_invoker=true"}
}
