package ddl

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

var errDependentPrivileges = types.Errorf(pgerrcode.DependentObjectsStillExist, "dependent privileges exist").
	WithHint("Use CASCADE to revoke them too.")

// granting is a GRANT or REVOKE of privileges.
type granting struct {
	*command
	*pg_query.GrantStmt
	grantees []uint32
	whole    model.Privilege
	columns  map[string]model.Privilege
}

// grantable holds the privileges of each kind of object.
var grantable = map[pg_query.ObjectType]model.Privilege{
	tableKind: model.TablePrivileges, schemaKind: model.AllPrivileges(&model.Schema{}), serverKind: model.Usage,
	databaseKind: model.AllPrivileges(&model.Database{}),
}

// readGrant gives nil for a statement about all objects of a kind that no schema holds, such as sequences.
func (c *command) readGrant(s *pg_query.GrantStmt) (*granting, error) {
	g := &granting{command: c, GrantStmt: s, columns: map[string]model.Privilege{}}
	for _, spec := range s.Grantees {
		grantee, err := c.grantee(spec.GetRoleSpec())
		if err != nil {
			return nil, err
		}
		if g.grantees = append(g.grantees, grantee); grantee != model.Public {
			c.touched = append(c.touched, grantee)
		}
	}
	if s.Grantor != nil {
		if grantor, err := c.role(s.Grantor); err != nil || grantor != c.me() {
			return nil, cmp.Or[error](err, types.Errorf(pgerrcode.FeatureNotSupported, "grantor must be current user"))
		}
	}
	valid := grantable[s.Objtype]
	switch {
	case valid == 0 && s.Targtype == pg_query.GrantTargetType_ACL_TARGET_OBJECT:
		return nil, types.Unsupported("GRANT or REVOKE ON %s", enumWords(s.Objtype, "OBJECT_"))
	case valid == 0:
		return nil, nil
	case len(s.Privileges) == 0:
		g.whole = valid
	}
	for _, node := range s.Privileges {
		if err := g.addPrivilege(node.GetAccessPriv(), valid); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *granting) addPrivilege(named *pg_query.AccessPriv, valid model.Privilege) error {
	privilege, kind := model.PrivilegeNamed(named.PrivName), enumWords(g.Objtype, "OBJECT_")
	if len(named.Cols) > 0 {
		if g.Objtype != tableKind || g.Targtype == pg_query.GrantTargetType_ACL_TARGET_DEFAULTS {
			return types.Errorf(pgerrcode.InvalidGrantOperation, "column privileges are only valid for relations")
		}
		if valid, kind = model.ColumnPrivileges, "COLUMN"; named.PrivName == "" {
			privilege = valid
		}
	}
	switch {
	case privilege == 0:
		return types.Errorf(pgerrcode.SyntaxError, `unrecognized privilege type "%s"`, named.PrivName)
	case privilege&^valid != 0:
		return types.Errorf(pgerrcode.InvalidGrantOperation, "invalid privilege type %s for %s", privilege, kind)
	case len(named.Cols) == 0:
		g.whole |= privilege
	}
	for _, name := range system.Strings(named.Cols) {
		g.columns[name] |= privilege
	}
	return nil
}

func (c *command) grant(s *pg_query.GrantStmt) error {
	objects, err := c.grantTargets(s)
	if err != nil {
		return err
	}
	g, err := c.readGrant(s)
	if g == nil {
		return err
	}
	changed := make([]model.Object, len(objects))
	for i, object := range objects {
		if changed[i], err = g.on(object); err != nil {
			return err
		}
	}
	c.put(changed...)
	return nil
}

func (c *command) grantTargets(s *pg_query.GrantStmt) (objects []model.Named, err error) {
	for _, name := range s.Objects {
		var object model.Named
		switch {
		case s.Targtype == pg_query.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA:
			schema, err := c.schemaFor(partsOf(name)[0], model.Usage)
			if err != nil {
				return nil, err
			}
			for _, r := range model.Dependents[*model.Relation](c.state, schema.OID) {
				objects = append(objects, r)
			}
			c.touched = append(c.touched, schema.OID)
			continue
		case s.Objtype == databaseKind:
			object = c.state.Database()
		case grantable[s.Objtype] != 0:
			object, err = c.anyonesObject(s.Objtype, name.GetRangeVar(), name)
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// on gives a copy of an object with its privileges changed.
func (g *granting) on(object model.Named) (_ model.Named, err error) {
	byColumn := map[int16]model.Privilege{}
	table, _ := object.(*model.Relation)
	for _, name := range slices.Sorted(maps.Keys(g.columns)) {
		i, err := column(table, name)
		if err != nil {
			return nil, err
		}
		byColumn[table.Columns[i].Number] = g.columns[name]
	}
	rights, owner, whole := g.rights(), object.Head().Owner, model.Grants(object)
	return model.EditedGrants(object, func(number int16, acl model.ACL) model.ACL {
		asked, known := byColumn[number], whole.With(acl...)
		wanted := asked
		if number == 0 {
			asked, wanted, known = g.whole, g.whole, whole
		} else if !g.IsGrant {
			// What is revoked on a table is revoked on its columns too.
			wanted |= g.whole & model.ColumnPrivileges
		}
		if wanted == 0 || err != nil {
			return acl
		}
		grantor, allowed := bestGrantor(rights, known, owner, wanted)
		if held, _ := rights.In(known, owner); allowed == 0 && held == 0 && !rights.Has(object, model.TablePrivileges) {
			err = g.scope().Denied(object)
			return acl
		}
		g.warnOfShortfall(object, asked, allowed)
		if number == 0 {
			acl = whole
		}
		acl, err = g.apply(acl, owner, grantor, allowed)
		return acl
	}), err
}

// bestGrantor finds, among the roles that one acts as, the one that may grant most of some privileges.
func bestGrantor(rights *model.Rights, acl model.ACL, owner uint32, wanted model.Privilege) (grantor uint32, allowed model.Privilege) {
	if rights.Superuser {
		return owner, wanted
	}
	grantor = rights.Role
	for _, role := range rights.Inherited {
		var options model.Privilege
		for _, g := range acl {
			if g.Grantee == role {
				options |= g.Grantable & wanted
			}
		}
		if role == owner {
			options = wanted
		}
		if bits.OnesCount16(uint16(options)) > bits.OnesCount16(uint16(allowed)) {
			grantor, allowed = role, options
		}
	}
	return grantor, allowed
}

func (g *granting) warnOfShortfall(object model.Named, asked, allowed model.Privilege) {
	code, verb, amount := pgerrcode.PrivilegeNotGranted, "were granted", "not all"
	if !g.IsGrant {
		code, verb = pgerrcode.PrivilegeNotRevoked, "could be revoked"
	}
	if allowed == 0 {
		amount = "no"
	}
	if asked&^allowed != 0 && (allowed == 0 || len(g.Privileges) > 0) {
		g.notify(types.Errorf(code, `%s privileges %s for "%s"`, amount, verb, object.Head().Name))
	}
}

func (g *granting) apply(acl model.ACL, owner, grantor uint32, privileges model.Privilege) (model.ACL, error) {
	for _, grantee := range g.grantees {
		change := model.Grant{Grantee: grantee, Grantor: grantor, Privileges: privileges}
		if g.GrantOption {
			change.Grantable = privileges
		}
		switch {
		case !g.IsGrant:
			if g.GrantOption {
				change.Privileges = 0
			}
			var cascaded bool
			if acl, cascaded = acl.Revoked(g.state, owner, change); cascaded && g.Behavior != pg_query.DropBehavior_DROP_CASCADE {
				return nil, errDependentPrivileges
			}
		case g.GrantOption && grantee == model.Public:
			return nil, types.Errorf(pgerrcode.InvalidGrantOperation, "grant options can only be granted to roles")
		case acl.Circular(g.state, owner, change):
			return nil, types.Errorf(pgerrcode.InvalidGrantOperation, "grant options cannot be granted back to your own grantor")
		default:
			acl = acl.With(change)
		}
	}
	return acl, nil
}

func (c *command) alterDefaults(s *pg_query.AlterDefaultPrivilegesStmt) error {
	options, err := readRoleOptions(s.Options)
	if err != nil {
		return err
	}
	g, err := c.readGrant(s.Action)
	if g == nil {
		return err
	}
	owners, schemas := []uint32{c.scope().Role}, []uint32{0}
	if options.has("roles") {
		if owners, err = c.roles(options["roles"].GetList().GetItems()); err != nil {
			return err
		}
	}
	if options.has("schemas") {
		if schemas = nil; g.Objtype == schemaKind {
			return types.Errorf(pgerrcode.InvalidGrantOperation, "cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS")
		}
	}
	for _, owner := range owners {
		if !c.rights().ActsAs(owner) {
			return denied("change default privileges")
		}
	}
	for _, name := range system.Strings(options["schemas"].GetList().GetItems()) {
		schema, err := c.schema(name)
		if err != nil {
			return err
		}
		schemas, c.touched = append(schemas, schema.OID), append(c.touched, schema.OID)
	}
	for _, owner := range owners {
		for _, schema := range schemas {
			c.editRole(owner, func(role *model.Role) { err = cmp.Or(err, g.byDefault(role, schema)) })
		}
	}
	return err
}

func (g *granting) byDefault(role *model.Role, schema uint32) (err error) {
	defaults := model.DefaultGrants{Schema: schema, OnSchemas: g.Objtype == schemaKind}
	defaults.ACL = defaults.Initial(role.OID)
	same := func(d model.DefaultGrants) bool { return d.Schema == schema && d.OnSchemas == defaults.OnSchemas }
	if i := slices.IndexFunc(role.Defaults, same); i >= 0 {
		defaults = role.Defaults[i]
	}
	defaults.ACL, err = g.apply(defaults.ACL, role.OID, role.OID, g.whole)
	defaults.ACL = defaults.ACL.Sorted()
	if role.Defaults = slices.DeleteFunc(role.Defaults, same); !slices.Equal(defaults.ACL, defaults.Initial(role.OID)) {
		role.Defaults = append(role.Defaults, defaults)
	}
	return err
}
