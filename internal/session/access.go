package session

import (
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

// Verifier implements wire.Handler.
func (h *Hub) Verifier(user string) string {
	role := h.Catalog.State().Role(user)
	if role == nil || role.ValidUntil != nil && *role.ValidUntil < micros(time.Now()) {
		return ""
	}
	return role.Verifier
}

// logIn starts the settings of a client that has proved its password, if its role may connect.
func (s *Session) logIn(startup wire.Startup) (err error) {
	state := s.catalog.State()
	role := state.Role(startup.User)
	switch {
	case role == nil || !role.Login:
		return types.Errorf(pgerrcode.InvalidAuthorizationSpecification, `role "%s" is not permitted to log in`, startup.User)
	case role.Verifier != startup.Verifier && role.OID != model.AdministratorOID:
		// The password, or the role itself, was replaced during the login.
		return types.Errorf(pgerrcode.InvalidPassword, `password authentication failed for user "%s"`, startup.User)
	case !state.Rights(role.OID).Has(state.Database(), model.Connect):
		return types.Errorf(pgerrcode.InsufficientPrivilege, `permission denied for database "%s"`, startup.Database).
			WithDetail("User does not have CONNECT privilege.")
	}
	s.login = role
	s.settings, err = settings.New(settings.Login{Role: role, Catalog: s.catalog.Known}, s.hub.Settings, startup.Parameters)
	return err
}

// checkConnectionLimit is called with the hub's lock held.
func (h *Hub) checkConnectionLimit(role *model.Role) error {
	if role.ConnectionLimit < 0 || role.Superuser {
		return nil
	}
	var open int32
	for _, other := range h.sessions {
		if other.login.OID == role.OID {
			open++
		}
	}
	if open >= role.ConnectionLimit {
		return types.Errorf(pgerrcode.TooManyConnections, `too many connections for role "%s"`, role.Name)
	}
	return nil
}

// Roles implements catalog.Session.
func (s *Session) Roles() (session, current uint32) { return s.settings.Roles() }

func (s *Session) currentRole() uint32 {
	_, current := s.Roles()
	return current
}

func (s *Session) currentUser() string { return s.catalog.Known().RoleName(s.currentRole()) }

func (s *Session) sessionUser() string {
	user, _ := s.Roles()
	return s.catalog.Known().RoleName(user)
}

// mayWatch reports whether the statements of another session may be shown to this one.
func (s *Session) mayWatch(other *Session) bool {
	rights := s.hub.Catalog.State().Rights(s.currentRole())
	return rights.ActsAs(other.login.OID) || rights.ActsAs(model.ReadAllStats)
}

func (s *Session) checkSignal(other *Session, action string) error {
	state := s.hub.Catalog.State()
	rights := state.Rights(s.currentRole())
	switch denied := types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied to %s", action); {
	case !rights.Superuser && state.Rights(other.login.OID).Superuser:
		return denied.WithDetail("Only a superuser may do that to a superuser's session.")
	case !rights.ActsAs(other.login.OID) && !rights.ActsAs(model.SignalBackend):
		return denied.WithDetail(`That needs the privileges of the session's role, or of "pg_signal_backend".`)
	}
	return nil
}
