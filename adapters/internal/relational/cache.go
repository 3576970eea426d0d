package relational

import (
	"sync"
	"time"
)

const (
	cacheLifetime = 10 * time.Second
	cacheEntries  = 4096
)

// Cache keeps what was learnt about a server for a few seconds. Its zero value is empty.
type Cache[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]cached[V]
}

type cached[V any] struct {
	value   V
	expires time.Time
}

// Get gives the value for key, and loads it if it is absent or old.
func (c *Cache[K, V]) Get(key K, load func() (V, error)) (V, error) {
	c.mu.RLock()
	entry := c.entries[key]
	c.mu.RUnlock()
	if time.Now().Before(entry.expires) {
		return entry.value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= cacheEntries {
		c.entries = map[K]cached[V]{}
	}
	c.entries[key] = cached[V]{value, time.Now().Add(cacheLifetime)}
	return value, nil
}

// Clear forgets everything.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}
