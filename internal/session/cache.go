package session

import (
	"encoding/binary"

	"github.com/pgweave/pgweave/fdw/types"
)

// statementCache keeps the statements of recent queries, so that a repeated text is
// neither parsed nor bound again. It starts afresh when it is full.
type statementCache struct {
	entries   map[cacheKey][]*statement // nil for a text that was seen once, as most are
	templates map[string]*template      // by shape; nil for a shape that was seen once
	bytes     int
	scratch   []byte
}

type cacheKey struct {
	sql, params string
	extended    bool
}

const (
	maxCachedText   = 16 << 10
	maxCachedBytes  = 128 << 10
	cachedTextFloor = 512 // even a short statement has a sizeable plan
	heapPerTextByte = 32
)

// cacheLimit is the text that one client may keep. The plans of all clients take at most
// half as much memory as the buffers may.
func (h *Hub) cacheLimit() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return int(min(maxCachedBytes, h.Host.Memory.Limit()/2/heapPerTextByte/int64(max(1, len(h.sessions)))))
}

func (c *statementCache) parse(hub *Hub, sql string, params []types.OID) ([]*statement, error) {
	c.scratch = c.scratch[:0]
	for _, oid := range params {
		c.scratch = binary.BigEndian.AppendUint32(c.scratch, uint32(oid))
	}
	key := cacheKey{sql, string(c.scratch), params != nil}
	cached, seen := c.entries[key]
	if cached != nil {
		return cached, nil
	}
	statements, err := parse(sql, params)
	if err == nil && seen {
		c.entries[key] = statements
	} else if err == nil && len(sql) <= maxCachedText {
		if c.bytes += max(len(sql), cachedTextFloor); c.entries == nil || c.bytes > hub.cacheLimit() {
			*c = statementCache{entries: map[cacheKey][]*statement{}, templates: map[string]*template{}, bytes: len(sql)}
		}
		if c.entries[key] = nil; params == nil && len(statements) == 1 {
			c.noteShape(sql, statements[0])
		}
	}
	return statements, err
}

// noteShape makes a template when a second text has the same shape.
func (c *statementCache) noteShape(sql string, st *statement) {
	shape := string(shapeOf(nil, sql))
	if _, seen := c.templates[shape]; seen {
		c.templates[shape] = newTemplate(st)
	} else {
		c.templates[shape] = nil
	}
}

func (c *statementCache) template(sql string) *template {
	if len(sql) > maxCachedText {
		return nil
	}
	c.scratch = shapeOf(c.scratch[:0], sql)
	return c.templates[string(c.scratch)]
}
