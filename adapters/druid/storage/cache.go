package storage

import (
	"container/list"
	"context"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw"
)

const (
	// A segment takes about three of the 65,530 mappings that Linux allows a process.
	maxOpened     = 4096
	maxDownloaded = 50 << 30
)

// cache keeps opened segments and their downloads, and drops those that were not used for
// longest. It passes its limits only while all that it holds is in use.
type cache struct {
	host     *fdw.Host
	maxBytes int64

	mutex   sync.Mutex
	entries map[key]*entry
	idle    list.List // of the entries without users, oldest first
	bytes   int64
}

var caches sync.Map // by *fdw.Host, so that the limits hold for all servers together

func cacheOf(host *fdw.Host) *cache {
	c, _ := caches.LoadOrStore(host, &cache{host: host, maxBytes: min(host.Spill.Limit()/2, maxDownloaded), entries: map[key]*entry{}})
	return c.(*cache)
}

type entry struct {
	key    key
	users  int
	idle   *list.Element
	turn   chan struct{} // held while the segment is loaded
	files  files
	opened atomic.Pointer[segment.Segment]
}

// files is where a segment is on this machine.
type files struct {
	cache *cache
	path  string
	size  int64 // of a download, whose folder the cache removes
	owned bool
	// unchanged, if set, tells whether the local file that was unzipped is still there.
	unchanged func() bool
}

// Opened is a segment that stays open until Release.
type Opened struct {
	*segment.Segment
	// Downloaded is the number of bytes that this Open downloaded or unzipped.
	Downloaded int64
	// Release may be called more than once.
	Release func()
}

func (c *cache) open(ctx context.Context, k key, find func(*files) error) (*Opened, error) {
	for {
		e := c.pin(k)
		loaded, err := e.load(ctx, find)
		if err != nil {
			c.unpin(e)
			return nil, err
		}
		opened := &Opened{Segment: e.opened.Load(), Release: sync.OnceFunc(func() { c.unpin(e) })}
		if loaded {
			opened.Downloaded = e.files.size
			return opened, nil
		}
		if opened.Check() == nil && (e.files.unchanged == nil || e.files.unchanged()) {
			return opened, nil
		}
		c.forget(e)
		opened.Release()
	}
}

// load reports whether it was this call that opened the segment. After a failure, which may
// be one query's cancellation, the next caller tries for itself.
func (e *entry) load(ctx context.Context, find func(*files) error) (bool, error) {
	if e.opened.Load() != nil {
		return false, nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if e.opened.Load() != nil {
		return false, nil
	}
	var opened *segment.Segment
	err := find(&e.files)
	if err == nil {
		opened, err = segment.Open(e.files.path, e.key.id)
	}
	if err != nil {
		e.files.remove()
		return false, err
	}
	e.opened.Store(opened)
	return true, nil
}

func (c *cache) has(k key) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.entries[k]
	return e != nil && e.opened.Load() != nil
}

func (c *cache) pin(k key) *entry {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k, turn: make(chan struct{}, 1), files: files{cache: c}}
		c.entries[k] = e
	}
	if e.users++; e.idle != nil {
		c.idle.Remove(e.idle)
		e.idle = nil
	}
	return e
}

func (c *cache) unpin(e *entry) {
	c.mutex.Lock()
	e.users--
	listed := c.entries[e.key] == e
	dead := e.users == 0 && (!listed || e.opened.Load() == nil)
	if dead && listed {
		delete(c.entries, e.key)
	} else if !dead && e.users == 0 {
		e.idle = c.idle.PushBack(e)
	}
	c.mutex.Unlock()
	if dead {
		e.close()
	}
	c.trim()
}

// forget keeps later callers from an entry that is still in use.
func (c *cache) forget(e *entry) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries[e.key] == e {
		delete(c.entries, e.key)
	}
}

func (c *cache) trim() {
	for c.evictIf(func() bool { return len(c.entries) > maxOpened || c.bytes > c.maxBytes }) { //nolint:revive // the condition does the work
	}
}

// evictIf drops the oldest idle entry, if there is one and full says so.
func (c *cache) evictIf(full func() bool) bool {
	c.mutex.Lock()
	if c.idle.Len() == 0 || !full() {
		c.mutex.Unlock()
		return false
	}
	e := c.idle.Remove(c.idle.Front()).(*entry)
	delete(c.entries, e.key)
	c.mutex.Unlock()
	e.close()
	return true
}

func (e *entry) close() {
	if opened := e.opened.Load(); opened != nil {
		opened.Close()
	}
	e.files.remove()
}

// take reserves temporary space, if need be at the cost of idle downloads.
func (c *cache) take(bytes int64) error {
	for {
		err := c.host.Spill.Take(bytes)
		if err == nil || bytes > c.host.Spill.Limit() || !c.evictIf(func() bool { return c.bytes > 0 }) {
			return err
		}
	}
}

func (c *cache) count(bytes int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bytes += bytes
}

// reserve makes a folder for a download of so many bytes.
func (f *files) reserve(size int64) (err error) {
	if err := f.cache.take(size); err != nil {
		return err
	}
	f.size = size
	f.cache.count(size)
	f.cache.trim()
	f.path, err = f.cache.host.TempDir()
	f.owned = err == nil
	return err
}

func (f *files) remove() {
	if f.owned {
		_ = os.RemoveAll(f.path) // the next start removes what is left
	}
	f.cache.count(-f.size)
	f.cache.host.Spill.Release(f.size)
	*f = files{cache: f.cache}
}
