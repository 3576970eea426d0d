package scan

import (
	"strings"
	"unsafe"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/fdw/plan"
)

// index answers conditions from a segment's dictionaries and bitmaps.
type index struct {
	segment *segment.Segment
	// maxIDs is how many values may be looked up before reading the column is faster.
	maxIDs int
}

// rows gives the rows that pass, or nil if they have to be tested.
func (x index) rows(c where.Condition) *roaring.Bitmap {
	switch c := c.(type) {
	case where.All:
		return x.combine(c, roaring.FastAnd)
	case where.Any:
		if len(c) == 0 {
			return roaring.New()
		}
		return x.combine(c, roaring.FastOr)
	}
	return x.leaf(c.(*leaf))
}

func (x index) combine(parts []where.Condition, combine func(...*roaring.Bitmap) *roaring.Bitmap) *roaring.Bitmap {
	if len(parts) == 0 {
		return nil
	}
	sets := make([]*roaring.Bitmap, len(parts))
	for i, part := range parts {
		if sets[i] = x.rows(part); sets[i] == nil {
			return nil
		}
	}
	return combine(sets...)
}

func (x index) leaf(l *leaf) *roaring.Bitmap {
	column := x.segment.Column(l.Column.Name)
	if column == nil && !l.Null {
		return roaring.New()
	}
	stored, ok := column.(*segment.Strings)
	if asStored := ok && (l.Column.Kind == schema.String && !stored.MultiValue() || l.Column.Kind == schema.StringArray && l.InElements); !asStored {
		return nil
	}
	ids, ok := x.ids(l, stored.Dictionary())
	switch {
	case !ok:
		return nil
	case len(ids) == 0:
		return roaring.New()
	case !stored.Indexed():
		return nil
	case len(ids) == 1:
		return stored.Bitmap(ids[0])
	case len(ids) > stored.Dictionary().Len()/2:
		return nil
	}
	return roaring.FastOr(mapped(ids, stored.Bitmap)...)
}

// ids lists the values that pass, unless that takes too long.
func (x index) ids(l *leaf, d *segment.Dictionary) (ids []int, ok bool) {
	if l.Null && d.HasNull() {
		ids = append(ids, 0)
	}
	if l.lists() && len(l.Points) <= x.maxIDs {
		for _, point := range l.Points {
			if id, found := d.Search(point.(string)); found {
				ids = append(ids, id)
			}
		}
		return ids, true
	}
	from, to := candidates(l, d)
	if to-from > x.maxIDs {
		return nil, false
	}
	var text []byte
	for id := from; id < to; id++ {
		if text = d.Append(text[:0], id); l.passesText(asString(text)) {
			ids = append(ids, id)
		}
	}
	return ids, true
}

// candidates narrows the ids by a bound or a prefix. Druid orders by UTF-16, which agrees
// with the order of bytes in every comparison with a string below U+E000.
func candidates(l *leaf, d *segment.Dictionary) (from, to int) {
	from, to = int(flag(d.HasNull())), d.Len()
	bound := ""
	if l.Op != "" {
		bound = l.Points[0].(string)
	} else if l.pattern != nil && !l.Except {
		bound = l.pattern.Prefix()
	}
	if bound == "" || strings.ContainsFunc(bound, func(r rune) bool { return r >= 0xE000 }) {
		return from, to
	}
	at, _ := d.Search(bound)
	switch l.Op {
	case plan.Lt, plan.Le:
		return from, min(at+1, to)
	case plan.Gt, plan.Ge:
		return at, to
	}
	end, _ := d.Search(bound + "\uFFFF\uFFFF")
	for end < to && strings.HasPrefix(asString(d.Value(end)), bound) {
		end++
	}
	return at, end
}

func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
