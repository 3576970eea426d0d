package settings

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Login is the role that has proved its password.
type Login struct {
	Role *model.Role
	// Catalog gives the state in which the names of roles are looked up.
	Catalog func() *model.State
}

// A role is remembered by its number, since its name may pass to another. No statement can name these keys.
const (
	sessionUserKey = " session user"
	currentUserKey = " current user"
	isSuperuser    = "is_superuser"
)

var identityKeys = []string{role, sessionAuthorization, sessionUserKey, currentUserKey, isSuperuser}

func (l *layer) roleAt(key string) uint32 {
	oid, _ := strconv.ParseUint(l.values[key], 10, 32)
	return uint32(oid)
}

// Roles gives the session's user, and the role whose privileges apply now.
func (s *Settings) Roles() (session, current uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.roleAt(sessionUserKey), s.current.roleAt(currentUserKey)
}

// become is SET ROLE or SET SESSION AUTHORIZATION.
func (s *Settings) become(key, name string, local bool) error {
	state, sessionUser := s.login.Catalog(), s.current.roleAt(sessionUserKey)
	target := state.Role(name)
	switch {
	case key == role && name == "none":
		return s.assume(map[string]string{role: name}, sessionUser, local)
	case target == nil:
		return types.Errorf(pgerrcode.InvalidParameterValue, `role "%s" does not exist`, name)
	case key == role && !state.Rights(sessionUser).MayBecome(target.OID):
		return types.Errorf(pgerrcode.InsufficientPrivilege, `permission denied to set role "%s"`, name)
	case key == role:
		return s.assume(map[string]string{role: name}, target.OID, local)
	case target.OID != s.login.Role.OID && !state.Rights(s.login.Role.OID).Superuser:
		return types.Errorf(pgerrcode.InsufficientPrivilege, `permission denied to set session authorization "%s"`, name)
	}
	return s.authorize(target, local)
}

func (s *Settings) authorize(user *model.Role, local bool) error {
	return s.assume(map[string]string{role: "none", sessionAuthorization: user.Name, sessionUserKey: strconv.Itoa(int(user.OID))}, user.OID, local)
}

func (s *Settings) assume(values map[string]string, current uint32, local bool) (err error) {
	values[currentUserKey], values[isSuperuser] = strconv.Itoa(int(current)), "off"
	if s.login.Catalog().Rights(current).Superuser {
		values[isSuperuser] = "on"
	}
	for key, value := range values {
		err = cmp.Or(err, s.assign(key, value, local))
	}
	return err
}

// resetIdentity is RESET ROLE or RESET SESSION AUTHORIZATION.
func (s *Settings) resetIdentity(key string, local bool) error {
	if key == sessionAuthorization {
		if err := s.authorize(s.login.Role, local); err != nil {
			return err
		}
	}
	if s.current.roleAt(sessionUserKey) != s.login.Role.OID {
		return s.become(role, "none", local)
	}
	return s.assume(map[string]string{role: s.atLogin.values[role]}, s.atLogin.roleAt(currentUserKey), local)
}

// logIn applies the settings of ALTER ROLE. One that is no longer valid does not keep the role out.
func (s *Settings) logIn() error {
	if err := s.authorize(s.login.Role, false); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(s.login.Role.Settings)) {
		_ = s.Set(name, s.login.Role.Settings[name], false)
	}
	return nil
}

// Check tells whether ALTER ROLE can store a value, and gives the setting's proper name.
func Check(state *model.State, name, value string) (properName string, err error) {
	s, err := New(Login{model.FirstRoles()[0], func() *model.State { return state }}, nil, nil)
	if err != nil {
		return "", err
	}
	if strings.EqualFold(name, sessionAuthorization) {
		return "", types.Unsupported("a role's own value of %s", sessionAuthorization)
	}
	err = s.Set(name, value, false)
	properName, _, _ = s.Show(name)
	return properName, err
}
