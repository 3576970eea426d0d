package session

import (
	"encoding/binary"

	"github.com/pgweave/pgweave/fdw/types"
)

// statementCache keeps the statements of recent queries, so that a repeated text is
// neither parsed nor bound again. It starts afresh when it is full.
type statementCache struct {
	entries   map[cacheKey][]*statement
	templates map[string]*template // by shape; nil for a shape that was seen once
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
)

func (c *statementCache) parse(sql string, params []types.OID) ([]*statement, error) {
	c.scratch = c.scratch[:0]
	for _, oid := range params {
		c.scratch = binary.BigEndian.AppendUint32(c.scratch, uint32(oid))
	}
	key := cacheKey{sql, string(c.scratch), params != nil}
	if statements, ok := c.entries[key]; ok {
		return statements, nil
	}
	statements, err := parse(sql, params)
	if err == nil && len(sql) <= maxCachedText {
		if c.bytes += max(len(sql), cachedTextFloor); c.entries == nil || c.bytes > maxCachedBytes {
			*c = statementCache{entries: map[cacheKey][]*statement{}, templates: map[string]*template{}, bytes: len(sql)}
		}
		if c.entries[key] = statements; params == nil && len(statements) == 1 {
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
