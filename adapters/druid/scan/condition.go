package scan

import (
	"slices"
	"strings"
	"sync"

	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/like"
)

// leaf is a where.Leaf with what testing values needs. All segments share it.
type leaf struct {
	*where.Leaf
	pattern  *like.Pattern
	ordinals func() *coder // the points of a column of numbers
}

// prepare puts a *leaf in the place of each *where.Leaf.
func prepare(c where.Condition) where.Condition {
	switch c := c.(type) {
	case where.All:
		return where.All(mapped(c, prepare))
	case where.Any:
		return where.Any(mapped(c, prepare))
	}
	l := &leaf{Leaf: c.(*where.Leaf)}
	if l.Like != nil {
		l.pattern = like.Compile(*l.Like)
	}
	l.ordinals = sync.OnceValue(func() *coder {
		set := new(coder)
		for _, point := range l.Points {
			low, high := ordinalsOf(point)
			set.code(uint64(low))
			set.code(uint64(high))
		}
		return set
	})
	return l
}

// lists reports whether just the points pass.
func (l *leaf) lists() bool { return l.Op == "" && l.pattern == nil && !l.Except }

func (l *leaf) passesText(s string) bool {
	switch {
	case l.pattern != nil:
		return l.pattern.Matches(s) != l.Except
	case l.Op != "":
		return l.Op.Holds(strings.Compare(s, l.Points[0].(string)))
	}
	_, found := slices.BinarySearchFunc(l.Points, s, func(point types.Value, s string) int { return strings.Compare(point.(string), s) })
	return found != l.Except
}

func (l *leaf) passesElement(v types.Value) bool {
	t := l.Column.Kind.Elem().Type()
	_, found := slices.BinarySearchFunc(l.Points, v, func(point, v types.Value) int { return types.Compare(t, point, v) })
	return found
}
