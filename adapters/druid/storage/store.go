// Package storage reads and writes the segment files in Druid's deep storage.
package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw"
)

// Store is deep storage as one user mapping sees it. It is safe for concurrent use.
type Store struct {
	server fdw.Server
	folder string
	cache  *cache
	login  [sha256.Size]byte

	mutex  sync.Mutex
	places map[string]place
	// The recent downloads. Each new one makes the others count less.
	bytes, seconds float64
}

// Until downloads have been timed, they are taken to be as fast as one stream from a cloud store.
const (
	guessedSpeed  = 60 << 20
	guessedWeight = 0.01 // seconds
	decay         = 0.9
)

// New does not use the network. Relative paths of local segments start at folder.
func New(server fdw.Server, folder string) *Store {
	s := &Store{
		server: server, folder: folder, cache: cacheOf(server.Host), places: map[string]place{},
		bytes: guessedSpeed * guessedWeight, seconds: guessedWeight,
	}
	s.login = sha256.Sum256(fmt.Appendf(nil, "%#v %q", s.cloudLogin(), server.Options[hdfsUserOption]))
	return s
}

// Close ends the connections. The cache outlives the store.
func (s *Store) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, p := range s.places {
		_ = p.Close()
	}
	clear(s.places)
}

// Open gives a segment, which the caller releases. It is an error if a local file has gone,
// even one that was open already.
func (s *Store) Open(ctx context.Context, described *timeline.Segment) (*Opened, error) {
	key := s.keyOf(described)
	return s.cache.open(ctx, key, func(into *files) error {
		if key.mappable() {
			into.path = key.spec.Path
			return nil
		}
		start := time.Now()
		if err := s.fetch(ctx, key, into); err != nil {
			return err
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.bytes, s.seconds = s.bytes*decay+float64(into.size), s.seconds*decay+time.Since(start).Seconds()
		return nil
	})
}

// Missing is the number of bytes that Open would have to download or unzip.
func (s *Store) Missing(described *timeline.Segment) int64 {
	if key := s.keyOf(described); key.mappable() || s.cache.has(key) {
		return 0
	}
	return max(described.Size, 1)
}

// Speed is the rate at which one Open gets missing bytes, per second.
func (s *Store) Speed() float64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.bytes / s.seconds
}

// key names a segment's files. What one login has downloaded is not given to another.
type key struct {
	id    string
	spec  timeline.LoadSpec
	size  int64
	login [sha256.Size]byte
}

func (s *Store) keyOf(described *timeline.Segment) key {
	k := key{id: described.ID, spec: described.LoadSpec, size: described.Size}
	if k.spec.Type != localType {
		k.login = s.login
	} else if !filepath.IsAbs(k.spec.Path) {
		k.spec.Path = filepath.Join(s.folder, k.spec.Path)
	}
	return k
}

func (k key) mappable() bool { return k.spec.Type == localType && filepath.Ext(k.spec.Path) != ".zip" }
