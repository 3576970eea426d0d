package ddl

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

func (c *command) rights() *model.Rights { return c.scope().Rights() }

func (c *command) me() *model.Role { return model.Get[*model.Role](c.state, c.scope().Role) }

func denied(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied to "+format, args...)
}

func (c *command) checkSuperuser(action string) error {
	if !c.rights().Superuser {
		return denied("%s", action).WithHint("Only a superuser may do that.")
	}
	return nil
}

// role finds a role, which PUBLIC is not.
func (c *command) role(spec *pg_query.RoleSpec) (*model.Role, error) {
	name := spec.Rolename
	switch scope := c.scope(); spec.Roletype {
	case pg_query.RoleSpecType_ROLESPEC_PUBLIC:
		name = "public"
	case pg_query.RoleSpecType_ROLESPEC_SESSION_USER:
		name = c.state.RoleName(scope.SessionUser)
	case pg_query.RoleSpecType_ROLESPEC_CURRENT_ROLE, pg_query.RoleSpecType_ROLESPEC_CURRENT_USER:
		name = c.state.RoleName(scope.Role)
	}
	return c.roleNamed(name)
}

func (c *command) roleNamed(name string) (*model.Role, error) {
	if role := c.state.Role(name); role != nil {
		return role, nil
	}
	return nil, missing(pgerrcode.UndefinedObject, "role", name)
}

// grantee finds a role or PUBLIC.
func (c *command) grantee(spec *pg_query.RoleSpec) (uint32, error) {
	if spec.Roletype == pg_query.RoleSpecType_ROLESPEC_PUBLIC {
		return model.Public, nil
	}
	role, err := c.role(spec)
	if err != nil {
		return 0, err
	}
	return role.OID, nil
}

func (c *command) roles(specs []*pg_query.Node) (oids []uint32, err error) {
	for _, spec := range specs {
		role, err := c.role(spec.GetRoleSpec())
		if err != nil {
			return nil, err
		}
		oids = append(oids, role.OID)
	}
	return oids, nil
}

// editRole changes a copy of a role, whose slices and map are its own too.
func (c *command) editRole(oid uint32, edit func(*model.Role)) {
	role := *model.Get[*model.Role](c.state, oid)
	role.MemberOf, role.Defaults, role.Settings = slices.Clone(role.MemberOf), slices.Clone(role.Defaults), maps.Clone(role.Settings)
	edit(&role)
	c.put(&role)
}

func checkRoleName(name string) error {
	if strings.HasPrefix(name, "pg_") {
		return types.Errorf(pgerrcode.ReservedName, `role name "%s" is reserved`, name).
			WithDetail(`Role names starting with "pg_" are reserved.`)
	}
	return nil
}

// roleOptions are the options of CREATE ROLE or ALTER ROLE, by the parser's names.
type roleOptions map[string]*pg_query.Node

func readRoleOptions(list []*pg_query.Node) (roleOptions, error) {
	options := roleOptions{}
	for _, node := range list {
		def := node.GetDefElem()
		if options.has(def.Defname) {
			return nil, types.Errorf(pgerrcode.SyntaxError, "conflicting or redundant options")
		}
		options[def.Defname] = def.Arg
	}
	return options, nil
}

func (o roleOptions) has(name string) bool {
	_, ok := o[name]
	return ok
}

func switches(a *model.Attributes) map[string]*bool {
	return map[string]*bool{
		"superuser": &a.Superuser, "createdb": &a.CreateDB, "isreplication": &a.Replication, "bypassrls": &a.BypassRLS,
		"inherit": &a.Inherit, "createrole": &a.CreateRole, "canlogin": &a.Login,
	}
}

// checkPowers refuses to hand on an attribute that the current role lacks.
func (c *command) checkPowers(action string, isSet func(option string) bool) error {
	own := c.me().Attributes
	for _, name := range []string{"superuser", "createdb", "isreplication", "bypassrls"} {
		if isSet(name) && !own.Superuser && !*switches(&own)[name] {
			return denied("%s role", action).WithDetail("That needs the %s attribute.", strings.ToUpper(strings.TrimPrefix(name, "is")))
		}
	}
	return nil
}

func (c *command) setAttributes(a *model.Attributes, options roleOptions) (err error) {
	for name, flag := range switches(a) {
		if options.has(name) {
			*flag = options[name].GetBoolean().GetBoolval()
		}
	}
	if options.has("connectionlimit") {
		if a.ConnectionLimit = options["connectionlimit"].GetInteger().GetIval(); a.ConnectionLimit < -1 {
			return types.Errorf(pgerrcode.InvalidParameterValue, "invalid connection limit: %d", a.ConnectionLimit)
		}
	}
	if options.has("validUntil") {
		until, err := types.ParseText(c.Env, types.TimestampTZ.Type(), options["validUntil"].GetString_().GetSval())
		if err != nil {
			return err
		}
		a.ValidUntil = new(until.(types.Micros))
	}
	if options.has("password") {
		a.Verifier, err = verifierOf(options["password"].GetString_().GetSval())
	}
	return err
}

var md5Password = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

func verifierOf(password string) (string, error) {
	switch {
	case password == "" || wire.IsVerifier(password):
		return password, nil
	case md5Password.MatchString(password):
		return "", types.Unsupported("a password hashed with MD5").WithHint("Give the password itself, or its SCRAM-SHA-256 verifier.")
	}
	return wire.NewVerifier(password)
}

func (c *command) createRole(s *pg_query.CreateRoleStmt) error {
	options, err := readRoleOptions(s.Options)
	if err != nil {
		return err
	}
	me := c.me()
	if !me.Superuser && !me.CreateRole {
		return denied("create role").WithDetail("Only roles with the CREATEROLE attribute may create roles.")
	}
	isOn := func(name string) bool { return options[name].GetBoolean().GetBoolval() }
	if err := cmp.Or(c.checkPowers("create", isOn), checkRoleName(s.Role)); err != nil {
		return err
	}
	role := &model.Role{Entry: c.store.NewEntry(s.Role)}
	if old := c.state.Role(s.Role); old != nil {
		if *role = *old; !c.redefine || old.OID == model.AdministratorOID {
			return duplicate(pgerrcode.DuplicateObject, "role", s.Role)
		}
	}
	role.Attributes = model.NewAttributes()
	role.Login = s.StmtType == pg_query.RoleStmtType_ROLESTMT_USER
	if err := c.setAttributes(&role.Attributes, options); err != nil {
		return err
	}
	c.put(role)
	if !me.Superuser {
		c.editRole(me.OID, func(me *model.Role) {
			me.MemberOf = append(me.MemberOf, model.Membership{Role: role.OID, Grantor: model.AdministratorOID, Admin: true})
		})
	}
	return c.addFirstMembers(role.OID, options)
}

// checkManages demands what changing another role needs.
func (c *command) checkManages(action string, role *model.Role) error {
	switch me := c.me(); {
	case me.Superuser:
		return nil
	case role.Superuser:
		return denied("%s role", action).WithDetail("Only a superuser may %s a superuser.", action)
	case !me.CreateRole || !c.rights().Administers(role.OID):
		return denied("%s role", action).WithDetail(`That needs the CREATEROLE attribute, and the ADMIN option on role "%s".`, role.Name)
	}
	return nil
}

// alterable finds a role that is not predefined.
func (c *command) alterable(spec *pg_query.RoleSpec) (*model.Role, error) {
	if err := checkRoleName(spec.Rolename); err != nil {
		return nil, err
	}
	return c.role(spec)
}

func (c *command) alterRole(s *pg_query.AlterRoleStmt) error {
	options, err := readRoleOptions(s.Options)
	if err != nil {
		return err
	}
	role, err := c.alterable(s.Role)
	if err != nil {
		return err
	}
	if members := options["rolemembers"]; members != nil && len(options) == 1 {
		return c.changeMembers(role.OID, members.GetList().GetItems(), membershipChange{revoke: s.Action < 0})
	}
	if ownPassword := role == c.me() && len(options) == 1 && options.has("password"); !ownPassword {
		if err := cmp.Or(c.checkManages("alter", role), c.checkPowers("alter", options.has)); err != nil {
			return err
		}
	}
	c.editRole(role.OID, func(role *model.Role) {
		if err = c.setAttributes(&role.Attributes, options); role.OID == model.AdministratorOID && !role.Superuser {
			err = types.Unsupported("taking SUPERUSER from the role %s", role.Name)
		}
	})
	return err
}

func (c *command) setForRole(s *pg_query.AlterRoleSetStmt) error {
	if s.Role == nil || s.Database != "" {
		return types.Unsupported("a setting for all roles, or for one database")
	}
	role, err := c.alterable(s.Role)
	if err == nil && role != c.me() {
		err = c.checkManages("alter", role)
	}
	if err != nil {
		return err
	}
	set := s.Setstmt
	c.editRole(role.OID, func(role *model.Role) {
		maps.DeleteFunc(role.Settings, func(name, _ string) bool {
			return set.Kind == pg_query.VariableSetKind_VAR_RESET_ALL || strings.EqualFold(name, set.Name)
		})
		switch set.Kind {
		case pg_query.VariableSetKind_VAR_SET_VALUE:
			err = c.addSetting(role, set)
		case pg_query.VariableSetKind_VAR_SET_CURRENT, pg_query.VariableSetKind_VAR_SET_MULTI:
			err = types.Unsupported("ALTER ROLE ... SET without a value")
		}
	})
	return err
}

func (c *command) addSetting(role *model.Role, set *pg_query.VariableSetStmt) error {
	var args []string
	for _, arg := range set.Args {
		if arg.GetAConst() == nil {
			return types.Unsupported("a role's setting that is not a plain value")
		}
		args = append(args, ConstantText(arg.GetAConst()))
	}
	value, err := settings.Join(set.Name, args, pgdef.QuoteIdent)
	if err != nil {
		return err
	}
	name, err := settings.Check(c.state, set.Name, value)
	if role.Settings == nil {
		role.Settings = map[string]string{}
	}
	role.Settings[name] = value
	return err
}

// ConstantText is the value of a number or a string in SET.
func ConstantText(constant *pg_query.A_Const) string {
	switch value := constant.GetVal().(type) {
	case *pg_query.A_Const_Ival:
		return strconv.Itoa(int(value.Ival.Ival))
	case *pg_query.A_Const_Fval:
		return value.Fval.Fval
	}
	return constant.GetSval().GetSval()
}

func (c *command) inUse(role *model.Role) bool {
	scope := c.scope()
	return role.OID == scope.Role || role.OID == scope.SessionUser
}

func (c *command) renameRole(s *pg_query.RenameStmt) error {
	role, err := c.roleNamed(s.Subname)
	if err != nil {
		return err
	}
	if c.inUse(role) || role.OID == model.AdministratorOID {
		return types.Unsupported("renaming the current user, the session's user or the role %s", model.Administrator)
	}
	if err := cmp.Or(checkRoleName(role.Name), checkRoleName(s.Newname)); err != nil {
		return err
	}
	if c.state.Role(s.Newname) != nil {
		return duplicate(pgerrcode.DuplicateObject, "role", s.Newname)
	}
	err = c.checkManages("rename", role)
	c.editRole(role.OID, func(role *model.Role) { role.Name = s.Newname })
	return err
}

func (c *command) dropRoles(s *pg_query.DropRoleStmt) error {
	if me := c.me(); !me.Superuser && !me.CreateRole {
		return denied("drop role").WithDetail("Only roles with the CREATEROLE attribute may drop roles.")
	}
	var dropped []*model.Role
	for _, node := range s.Roles {
		if node.GetRoleSpec().Roletype != pg_query.RoleSpecType_ROLESPEC_CSTRING {
			return types.Errorf(pgerrcode.InvalidParameterValue, "cannot use special role specifier in DROP ROLE")
		}
		role, err := c.role(node.GetRoleSpec())
		switch {
		case err != nil:
			err = c.skipIf(s.MissingOk, err)
		case c.inUse(role):
			err = types.Errorf(pgerrcode.ObjectInUse, "current user cannot be dropped")
		default:
			dropped, err = append(dropped, role), c.checkManages("drop", role)
		}
		if err != nil {
			return err
		}
	}
	for _, role := range dropped {
		c.state = c.state.Without(role)
		c.dropMemberships(func(m model.Membership) bool { return m.Role == role.OID })
	}
	for _, role := range dropped {
		if err := c.checkUnneeded(role); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) checkUnneeded(role *model.Role) error {
	const code = pgerrcode.DependentObjectsStillExist
	if role.OID < model.FirstOID {
		return types.Errorf(code, "cannot drop role %s because it is required by the database system", role.Name)
	}
	var needing []string
	if len(role.Defaults) > 0 {
		needing = []string{"its default privileges"}
	}
	for _, object := range model.All[model.Object](c.state) {
		if slices.Contains(model.RolesOf(object), role.OID) && len(needing) < maxListed {
			needing = append(needing, c.describe(object))
		}
	}
	if needing == nil {
		return nil
	}
	return types.Errorf(code, `role "%s" cannot be dropped because some objects depend on it`, role.Name).
		WithDetail("It is an owner, a grantor or a grantee in: %s.", strings.Join(needing, ", ")).
		WithHint("Use REASSIGN OWNED and DROP OWNED first.")
}
