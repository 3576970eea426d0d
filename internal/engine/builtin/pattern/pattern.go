// Package pattern holds LIKE, SIMILAR TO and regular expressions.
//
// It has its own matcher because Go's regexp gives other answers: PostgreSQL
// settles the length of the whole match first and of its groups afterwards, and
// has lookaround, back references, and word boundaries beyond ASCII.
package pattern

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	defineLike(t)
	defineSimilar(t)
	defineRegexps(t)
	return t
}()

// subjects are the argument lists of the matching operators, apart from name's.
var subjects = []string{"text,text", "bpchar,text"}

// classless moves a character beyond ASCII into the unassigned planes, in order. That gives
// names their collation, C, in which such characters have no case and belong to no class.
func classless(r rune) rune {
	const firstUnassigned, planes = 0x40000, 0x40000
	if r >= utf8.RuneSelf && r < planes {
		return r + firstUnassigned
	}
	return r
}

func inCollationC(s string) string { return strings.Map(classless, s) }

func unchanged[T any](v T) T { return v }

// cache holds the patterns that one goroutine has compiled for one call site.
type cache[T any] struct {
	compile  func(pattern, flags string) (T, error)
	compiled map[source]T
	last     source
	lastUsed T
}

type source struct{ pattern, flags string }

const cacheSize = 64

func (c *cache[T]) get(pattern, flags string) (T, error) {
	if key := (source{pattern, flags}); len(c.compiled) == 0 || key != c.last {
		key = source{strings.Clone(pattern), strings.Clone(flags)}
		found, ok := c.compiled[key]
		if !ok {
			var err error
			if found, err = c.compile(key.pattern, key.flags); err != nil {
				return found, err
			}
			if len(c.compiled) == cacheSize {
				clear(c.compiled)
			}
			c.compiled[key] = found
		}
		c.last, c.lastUsed = key, found
	}
	return c.lastUsed, nil
}

// caching gives each goroutine that runs a kernel a cache of its own.
func caching[T any](compile func(site *kernel.Site, pattern, flags string) (T, error), build func(*cache[T]) kernel.Kernel) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		var idle sync.Pool
		return func(args []kernel.Vector, out kernel.Vector, rows int) (err error) {
			f, ok := idle.Get().(kernel.Func)
			if !ok {
				c := &cache[T]{compiled: map[source]T{}, compile: func(pattern, flags string) (T, error) { return compile(site, pattern, flags) }}
				if f, err = build(c)(site); err != nil {
					return err
				}
			}
			defer idle.Put(f)
			return f(args, out, rows)
		}, nil
	}
}

var errEscapeLength = types.Errorf(pgerrcode.InvalidEscapeSequence, "invalid escape string").
	WithHint("Escape string must be empty or one character.")

// escapeCharacter reads the ESCAPE clause, and gives none if it is empty.
func escapeCharacter(escape string) (rune, error) {
	switch characters := []rune(escape); len(characters) {
	case 0:
		return none, nil
	case 1:
		return characters[0], nil
	}
	return none, errEscapeLength
}

// none stands where there is no character, as before the first.
const none rune = -1
