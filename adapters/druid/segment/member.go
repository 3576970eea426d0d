package segment

import (
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/pgweave/pgweave/fdw/types"
)

// Member is the column that Druid keeps for one path into nested data. It is no substitute for
// the documents: it has 1 and 0 for true and false, and null for an object.
type Member struct {
	leaf
	values *values
	// NullDocuments are the rows that have no document at all.
	NullDocuments *roaring.Bitmap
}

// Member gives nil if the segment has no such column, or a key is one that Druid would quote.
func (c *Documents) Member(keys []string) *Member {
	if c.member == nil || strings.ContainsAny(strings.Join(keys, ""), `.'"[]`) {
		return nil
	}
	return c.member("$." + strings.Join(keys, "."))
}

// memberReader starts where the list of paths does.
func memberReader(r reader, side sides, p *part) func(path string) *Member {
	return func(path string) *Member {
		r := r
		paths := readDictionary(&r, p)
		for i := range paths.length {
			if string(paths.Value(i)) == path {
				m := &Member{readLeaf(side.entry("__field_"+strconv.Itoa(i)), p), readValues(side, p), readNulls(side, p, r.segment.rows)}
				check(m.ids.length == r.segment.rows, "%q has a short field", r.name)
				return m
			}
		}
		return nil
	}
}

// Cursor reads each row's id, which is below Len.
func (m *Member) Cursor() *Cursor[uint32] { return m.ids.cursor() }

// Len counts the ids.
func (m *Member) Len() int { return len(m.global) / 4 }

// Value is as for Variants.
func (m *Member) Value(id int) types.Value {
	return m.values.at(int(m.values.order.Uint32(m.global[4*id:])))
}
