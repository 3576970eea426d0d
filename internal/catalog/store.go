// Package catalog stores what DDL defines, opens the sources that it names, and
// shows it to each client.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// Administrator is the superuser that every catalog has.
const Administrator = model.Administrator

// Config says where a catalog lives, and which kinds of source it knows.
type Config struct {
	Dir      string // the data folder; without one, nothing is stored
	URL      string // of a PostgreSQL database that holds the catalog in place of the folder
	Wrappers []fdw.Wrapper
	Host     *fdw.Host // for the sources
	Log      *slog.Logger
}

// Store holds the committed catalog. It is safe for concurrent use.
type Store struct {
	Log *slog.Logger
	// Retype gives views the column types that their queries have now. It is set
	// before the first refresh, by a package that can bind SQL.
	Retype func(*model.State) *model.State

	wrappers []fdw.Wrapper
	host     *fdw.Host
	path     string
	shared   *shared // nil without a URL
	lock     *flock.Flock
	current  atomic.Pointer[model.State]
	lastOID  atomic.Uint32
	pool     pool

	writing  sync.Mutex
	settings atomic.Pointer[settings]

	refreshing sync.Map // by import or table: a channel that holds a token while it is refreshed
	flagURLs   sync.Map // by server: the URL of its --source
	warned     sync.Map // the warnings that have been logged
	background sync.WaitGroup
	closing    context.Context
	stop       context.CancelFunc
}

// Open reads the catalog, or starts an empty one, and keeps other processes out of the data folder.
func Open(config Config) (*Store, error) {
	s := newStore(config)
	err := s.lockFolder(config.Dir)
	if err == nil {
		err = s.read(config, true)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if s.shared != nil {
		s.Go(s.follow)
	}
	return s, nil
}

// Read gives a catalog that exists, and that a server may be using.
func Read(config Config) (*model.State, error) {
	if _, err := os.Stat(filepath.Join(config.Dir, fileName)); err != nil && config.URL == "" {
		return nil, fmt.Errorf("there is no catalog: %w", err)
	}
	s := newStore(config)
	defer s.Close()
	err := s.read(config, false)
	return s.State(), err
}

func newStore(config Config) *Store {
	s := &Store{Log: cmp.Or(config.Log, slog.Default()), wrappers: config.Wrappers, host: config.Host}
	s.pool = pool{store: s, open: map[sourceKey]*pooled{}}
	s.closing, s.stop = context.WithCancel(context.Background())
	s.current.Store(model.New())
	return s
}

func (s *Store) read(config Config, create bool) (err error) {
	if config.URL != "" {
		return s.openShared(config.URL, create)
	}
	stored := firstContents()
	if config.Dir != "" {
		s.path = filepath.Join(config.Dir, fileName)
		if stored, err = readFile(s.path); err != nil {
			return err
		}
	}
	s.current.Store(stored.state())
	s.settings.Store(new(stored.settings))
	s.lastOID.Store(stored.LastOID)
	return nil
}

func (s *Store) lockFolder(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the data folder: %w", err)
	}
	s.lock = flock.New(filepath.Join(dir, lockName))
	locked, err := s.lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !locked {
		return fmt.Errorf("another pgweave is using the data folder %s: stop it, or choose another --data-dir", dir)
	}
	removeUnfinished(dir)
	return nil
}

// Close ends the background work, closes the sources and frees the data folder.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	s.pool.closeIf(func(sourceKey, *pooled) bool { return true })
	if s.shared != nil {
		s.shared.pool.Close()
	}
	if s.lock != nil {
		_ = s.lock.Close()
	}
}

// Go runs work in the background. Its context ends when the store is closed.
func (s *Store) Go(work func(context.Context)) { s.background.Go(func() { work(s.closing) }) }

// State is the committed catalog.
func (s *Store) State() *model.State { return s.current.Load() }

// NewOID returns a number that no object has had.
func (s *Store) NewOID() uint32 {
	if s.shared != nil {
		return s.shared.newOID()
	}
	return s.lastOID.Add(1)
}

// NewEntry starts a named object.
func (s *Store) NewEntry(name string) model.Entry {
	return model.Entry{OID: s.NewOID(), Name: name, Owner: model.AdministratorOID}
}

// SetVerifier stores the administrator's SCRAM verifier, unless there is one that it may not replace.
func (s *Store) SetVerifier(verifier string, replace bool) (stored bool, err error) {
	err = s.Update(func(state *model.State) (*model.State, error) {
		role := *state.Role(Administrator)
		if stored = replace || role.Verifier == ""; !stored {
			return state, nil
		}
		role.Verifier = verifier
		return state.With(&role), nil
	})
	return stored && err == nil, err
}

// DecoyKey is a secret that stays the same over restarts and replicas, for the logins of unknown users.
func (s *Store) DecoyKey() string { return s.settings.Load().DecoyKey }

// InitRecord tells what --init has done so far.
func (s *Store) InitRecord() InitRecord { return s.settings.Load().Init }

// Update commits the state that change makes of the latest one. Other writers wait
// meanwhile, so change must not use the network.
func (s *Store) Update(change func(*model.State) (*model.State, error)) error {
	return s.update(change, func(*settings) {})
}

// revision gives the next state and settings, or no state if nothing changes.
type revision func() (*model.State, *settings, error)

func (s *Store) update(change func(*model.State) (*model.State, error), adjust func(*settings)) error {
	defer s.pool.sweep()
	s.writing.Lock()
	defer s.writing.Unlock()
	revise := func() (*model.State, *settings, error) {
		with := new(*s.settings.Load())
		adjust(with)
		state, err := change(s.State())
		if err != nil || state == s.State() && reflect.DeepEqual(with, s.settings.Load()) {
			return nil, nil, err
		}
		return state, with, nil
	}
	if s.shared != nil {
		return s.commitShared(revise)
	}
	state, with, err := revise()
	if state == nil {
		return err
	}
	if s.path != "" {
		if err := writeFile(s.path, state, *with, s.lastOID.Load()); err != nil {
			return types.Errorf(pgerrcode.IOError, "could not store the catalog: %v", err)
		}
	}
	s.current.Store(state)
	s.settings.Store(with)
	return nil
}

// Wrappers lists the kinds of source.
func (s *Store) Wrappers() []fdw.Wrapper { return s.wrappers }

// Wrapper finds a kind of source by its name.
func (s *Store) Wrapper(name string) (*fdw.Wrapper, error) {
	var names []string
	for i, wrapper := range s.wrappers {
		if wrapper.Name == name {
			return &s.wrappers[i], nil
		}
		names = append(names, wrapper.Name)
	}
	return nil, types.Errorf(pgerrcode.UndefinedObject, `foreign-data wrapper "%s" does not exist`, name).
		WithHint("The wrappers are: %s.", strings.Join(names, ", "))
}
