package catalog

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// login is a server as one user mapping sees it. Objects are immutable, so after an
// ALTER the pointers differ and another source is opened.
type login struct {
	server  *model.Server
	mapping *model.Mapping // nil for none
}

func (l login) isIn(state *model.State) bool {
	return model.Get[*model.Server](state, l.server.OID) == l.server && (l.mapping == nil || model.Get[*model.Mapping](state, l.mapping.OID) == l.mapping)
}

// checkUnmapped lets a role without a user mapping use a server's URL as it is, unless that
// would be an anonymous login beside the mappings of other roles.
func checkUnmapped(state *model.State, server *model.Server, role uint32) error {
	if len(model.Dependents[*model.Mapping](state, server.OID)) == 0 || state.Rights(role).Superuser {
		return nil
	}
	if address, err := model.ParseURL(server.Options[model.URLOption]); err == nil && address.User != nil {
		return nil
	}
	return types.Errorf(pgerrcode.UndefinedObject, `user mapping not found for user "%s", server "%s"`, state.RoleName(role), server.Name)
}

// sourceKey tells sources apart. A password file may change at any time.
type sourceKey struct {
	login
	outsidePassword string
}

// pool keeps the open sources. One that the catalog no longer describes is closed
// once the last statement that uses it has ended.
type pool struct {
	store *Store
	mu    sync.Mutex
	open  map[sourceKey]*pooled
}

type pooled struct {
	source fdw.Source
	users  []context.Context // of statements, some of which may have ended
	stale  bool              // its password has changed
	// awaited is set while a sweep is due at the end of a user. Only an unwanted source
	// is awaited, since that costs each statement a goroutine.
	awaited bool
}

func (e *pooled) forgetEnded() {
	e.users = slices.DeleteFunc(e.users, func(user context.Context) bool { return user.Err() != nil })
}

// Source is SourceAs for the administrator.
func (s *Store) Source(ctx context.Context, state *model.State, server *model.Server) (fdw.Source, error) {
	return s.SourceAs(ctx, state, server, model.AdministratorOID)
}

// SourceAs returns the source of a server under a role's user mapping. It stays open at least until ctx ends.
func (s *Store) SourceAs(ctx context.Context, state *model.State, server *model.Server, role uint32) (fdw.Source, error) {
	key := sourceKey{login: login{server, state.MappingFor(server.OID, role)}}
	if key.mapping == nil {
		if err := checkUnmapped(state, server, role); err != nil {
			return nil, err
		}
	} else {
		var err error
		options := key.mapping.Options
		if key.outsidePassword, err = readPassword(server.Name, options[model.PasswordEnvOption], options[model.PasswordFileOption]); err != nil {
			return nil, err
		}
	}
	source, opened, err := s.pool.get(ctx, key)
	if opened || state != s.State() {
		s.pool.sweep()
	}
	return source, err
}

func (p *pool) get(ctx context.Context, key sourceKey) (_ fdw.Source, opened bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.open[key]
	if opened = entry == nil; opened {
		source, err := p.store.open(key)
		if err != nil {
			return nil, false, err
		}
		entry = &pooled{source: source}
		for other, older := range p.open {
			older.stale = older.stale || other.login == key.login
		}
		p.open[key] = entry
	}
	if entry.forgetEnded(); !slices.Contains(entry.users, ctx) {
		entry.users = append(entry.users, ctx)
	}
	return entry.source, opened, nil
}

func (p *pool) sweep() {
	state := p.store.State()
	p.closeIf(func(key sourceKey, entry *pooled) bool {
		if !entry.stale && key.isIn(state) {
			return false
		}
		if entry.forgetEnded(); len(entry.users) > 0 && !entry.awaited {
			entry.awaited = true
			context.AfterFunc(entry.users[0], func() {
				p.mu.Lock()
				entry.awaited = false
				p.mu.Unlock()
				p.sweep()
			})
		}
		return len(entry.users) == 0
	})
}

func (p *pool) closeIf(unwanted func(sourceKey, *pooled) bool) {
	var closing []fdw.Source
	p.mu.Lock()
	for key, entry := range p.open {
		if unwanted(key, entry) {
			closing = append(closing, entry.source)
			delete(p.open, key)
		}
	}
	p.mu.Unlock()
	for _, source := range closing {
		source.Close()
	}
}

func (s *Store) open(key sourceKey) (fdw.Source, error) {
	wrapper, err := s.Wrapper(key.server.Wrapper)
	if err != nil {
		return nil, err
	}
	options := plan.Options{}
	maps.Copy(options, key.server.Options)
	if key.mapping != nil {
		maps.Copy(options, key.mapping.Options)
	}
	take := func(name string) string {
		defer delete(options, name)
		return options[name]
	}
	server := fdw.Server{Name: key.server.Name, Options: options, Host: s.host}
	if text := take(model.URLOption); text != "" {
		address, err := s.withSecrets(server.Name, text, cmp.Or(options[model.PasswordOption], key.outsidePassword) != "")
		if err != nil {
			return nil, err
		}
		server.User = address.User.Username()
		server.Password, _ = address.User.Password()
		address.User = nil
		server.URL = address.String()
	}
	delete(options, model.PasswordEnvOption)
	delete(options, model.PasswordFileOption)
	server.User = cmp.Or(take(model.UserOption), server.User)
	server.Password = cmp.Or(take(model.PasswordOption), key.outsidePassword, server.Password)
	return wrapper.Open(server)
}

func readPassword(server, variable, file string) (string, error) {
	const code = pgerrcode.SQLClientUnableToEstablishSQLConnection
	if variable != "" {
		password, ok := os.LookupEnv(variable)
		if !ok {
			return "", types.Errorf(code, `the password of server "%s" is missing: environment variable %s is not set`, server, variable)
		}
		return password, nil
	}
	if file == "" {
		return "", nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", types.Errorf(code, `could not read the password of server "%s": %v`, server, err)
	}
	return strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"), nil
}
