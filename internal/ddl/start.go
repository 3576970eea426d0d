package ddl

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Startup is what the flags ask of the catalog.
type Startup struct {
	Sources  []string // each NAME=URL
	InitFile string
}

// startPatience is how long the start waits for the first imports, and again for
// --init. What takes longer goes on in the background.
const startPatience = 5 * time.Second

// Start applies --source and --init, and keeps imported schemas fresh until the store
// is closed. A wrong flag or file is an error; a source that is down is only logged.
func Start(ctx context.Context, store *catalog.Store, startup Startup) error {
	store.Retype = retypeViews
	script, err := readScript(store, startup.InitFile)
	if err != nil {
		return err
	}
	err = store.Update(func(state *model.State) (*model.State, error) { return withSources(store, state, startup.Sources) })
	if err != nil {
		return err
	}
	select {
	case <-store.Watch():
	case <-time.After(startPatience):
	case <-ctx.Done():
		return ctx.Err()
	}
	if script == nil {
		return nil
	}
	return script.start(ctx)
}

func withSources(store *catalog.Store, state *model.State, flags []string) (*model.State, error) {
	seen := map[string]bool{}
	for _, flag := range flags {
		name, address, ok := strings.Cut(flag, "=")
		switch {
		case !ok || name == "" || strings.ContainsAny(name, ":/@"):
			return nil, errors.New("--source must be NAME=URL, as in shop=mongodb://db1/shop")
		case seen[name]:
			return nil, fmt.Errorf("--source %s is given twice", name)
		case len(name) > fdw.MaxName || strings.HasPrefix(name, "pg_") || name == pgdef.InformationSchema:
			return nil, fmt.Errorf("--source %s: that name is too long for a schema, or reserved", name)
		}
		seen[name] = true
		var err error
		if state, err = withSource(store, state, name, address); err != nil {
			return nil, fmt.Errorf("--source %s: %w", name, err)
		}
	}
	return state, nil
}

func wrapperFor(store *catalog.Store, address string) (*fdw.Wrapper, error) {
	parsed, err := model.ParseURL(address)
	if err != nil {
		return nil, fmt.Errorf("the URL is not valid: %w", err)
	}
	var schemes []string
	for _, wrapper := range store.Wrappers() {
		if slices.Contains(wrapper.Schemes, parsed.Scheme) {
			return &wrapper, nil
		}
		schemes = append(schemes, wrapper.Schemes...)
	}
	return nil, fmt.Errorf("the URL scheme %q is unknown: use one of %s", parsed.Scheme, strings.Join(schemes, ", "))
}

// withSource defines a server, its schema and its import, and keeps what DDL has added to them.
func withSource(store *catalog.Store, state *model.State, name, address string) (*model.State, error) {
	wrapper, err := wrapperFor(store, address)
	if err != nil {
		return nil, err
	}
	remote, err := remoteSchema(wrapper, address)
	if err != nil {
		return nil, err
	}
	server := &model.Server{Wrapper: wrapper.Name, Options: plan.Options{}}
	if old := state.Server(name); old == nil {
		server.Entry = store.NewEntry(name)
	} else if *server = *old; old.Wrapper != wrapper.Name {
		return nil, fmt.Errorf("the stored server of that name uses the wrapper %s: choose another name, or drop the server first", old.Wrapper)
	}
	moved := model.RedactURL(server.Options[model.URLOption]) != model.RedactURL(address)
	server.Options, server.FromFlag = maps.Clone(server.Options), true
	server.Options[model.URLOption] = store.KeepSecrets(name, address)

	schema := state.Schema(name)
	if schema == nil {
		schema = &model.Schema{Entry: store.NewEntry(name)}
	}
	imp := &model.Import{Server: server.OID, Schema: schema.OID, Owner: model.AdministratorOID}
	imports := model.Dependents[*model.Import](state, schema.OID)
	if i := slices.IndexFunc(imports, func(old *model.Import) bool { return old.Server == server.OID }); i >= 0 {
		*imp = *imports[i]
	} else {
		imp.OID, moved = store.NewOID(), true
	}
	if moved {
		imp.Remote, imp.Pending = remote, true
	}
	return catalog.WithChanged(state, server, schema, imp), nil
}
