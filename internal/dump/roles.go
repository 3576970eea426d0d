package dump

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
	"github.com/pgweave/pgweave/internal/settings"
)

func (w *writer) role(oid uint32) string {
	if oid == model.Public {
		return "PUBLIC"
	}
	return w.nameOf(oid)
}

// as writes a statement in a role's name. What a superuser runs is in the name of another.
func (w *writer) as(role, otherwise uint32, format string, args ...any) {
	if role != otherwise {
		w.line("SET ROLE %s", w.role(role))
		defer w.line("RESET ROLE")
	}
	w.line(format, args...)
}

func (w *writer) roles() {
	roles := model.All[*model.Role](w.state)
	for _, role := range roles {
		if role.OID >= model.FirstOID {
			w.line("CREATE ROLE %s%s", ident(role.Name), attributes(role.Attributes))
		}
	}
	type held struct {
		model.Membership
		member uint32
	}
	var memberships []held
	for _, role := range roles {
		w.entry(role, "ROLE", ident(role.Name))
		for _, name := range slices.Sorted(maps.Keys(role.Settings)) {
			values := []string{role.Settings[name]}
			if name == settings.SearchPath {
				values = system.SplitList(values[0])
			}
			w.line("ALTER ROLE %s SET %s = %s", ident(role.Name), ident(name), cmp.Or(list(values, literal), "''"))
		}
		for _, m := range role.MemberOf {
			memberships = append(memberships, held{m, role.OID})
		}
	}
	for _, m := range inOrder(memberships, func(m, other held) bool { return other.Role == m.Role && other.member == m.Grantor && other.Admin }) {
		w.line("GRANT %s TO %s WITH ADMIN %t, INHERIT %t, SET %t GRANTED BY %s",
			w.role(m.Role), w.role(m.member), m.Admin, m.Inherit, m.Set, w.role(m.Grantor))
	}
}

// inOrder puts each item after those that it rests on, as far as they form no circle.
func inOrder[T any](items []T, restsOn func(item, other T) bool) (ordered []T) {
	for items = slices.Clone(items); len(items) > 0; {
		next := max(0, slices.IndexFunc(items, func(item T) bool {
			return !slices.ContainsFunc(items, func(other T) bool { return restsOn(item, other) })
		}))
		ordered = append(ordered, items[next])
		items = slices.Delete(items, next, next+1)
	}
	return ordered
}

func attributes(a model.Attributes) (text string) {
	words := map[string]bool{
		"SUPERUSER": a.Superuser, "NOINHERIT": !a.Inherit, "CREATEROLE": a.CreateRole, "CREATEDB": a.CreateDB, "LOGIN": a.Login,
		"REPLICATION": a.Replication, "BYPASSRLS": a.BypassRLS,
		fmt.Sprint("CONNECTION LIMIT ", a.ConnectionLimit): a.ConnectionLimit >= 0, "PASSWORD " + literal(a.Verifier): a.Verifier != "",
	}
	if a.ValidUntil != nil {
		words["VALID UNTIL "+literal(types.FormatText(types.DefaultEnv(), types.TimestampTZ.Type(), *a.ValidUntil))] = true
	}
	for _, word := range slices.Sorted(maps.Keys(words)) {
		if words[word] {
			text += " " + word
		}
	}
	return text
}

func (w *writer) grants(object model.Named, on string) {
	if head := object.Head(); head.ACL != nil {
		w.line("REVOKE ALL ON %s FROM PUBLIC, %s", on, w.role(head.Owner))
		w.acl(head.ACL, head.Owner, "", on)
	}
}

func (w *writer) acl(acl model.ACL, owner uint32, columns, on string) {
	restsOn := func(g, other model.Grant) bool {
		return g.Grantor != owner && other.Grantee == g.Grantor && other.Grantable&g.Privileges != 0
	}
	for _, g := range inOrder(acl, restsOn) {
		for _, statement := range w.grant(g, columns, on) {
			w.as(g.Grantor, owner, "%s", statement)
		}
	}
}

func (w *writer) grant(g model.Grant, columns, on string) (statements []string) {
	add := func(privileges model.Privilege, suffix string) {
		if names := list(privileges.Each(), func(p model.Privilege) string { return p.String() + columns }); names != "" {
			statements = append(statements, fmt.Sprintf("GRANT %s ON %s TO %s%s", names, on, w.role(g.Grantee), suffix))
		}
	}
	add(g.Privileges&^g.Grantable, "")
	add(g.Grantable, " WITH GRANT OPTION")
	return statements
}

// defaultGrants come last, so that they do not apply to what the dump makes.
func (w *writer) defaultGrants() {
	for _, role := range model.All[*model.Role](w.state) {
		for _, defaults := range role.Defaults {
			prefix, on := "ALTER DEFAULT PRIVILEGES FOR ROLE "+ident(role.Name), "TABLES"
			if defaults.OnSchemas {
				on = "SCHEMAS"
			}
			if defaults.Schema != 0 {
				prefix += " IN SCHEMA " + w.nameOf(defaults.Schema)
			} else {
				w.line("%s REVOKE ALL ON %s FROM %s", prefix, on, ident(role.Name))
			}
			for _, g := range defaults.ACL {
				for _, statement := range w.grant(g, "", on) {
					w.line("%s %s", prefix, statement)
				}
			}
		}
	}
}
