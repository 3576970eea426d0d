package scan

import (
	"strconv"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// newMember reads column -> 'a' ->> 'b'. Druid's own column for the path has most of the
// values. A row's document is parsed only where that column is ambiguous.
func newMember(c *cursors, wanted schema.Column, keys []string) *texts {
	seen, document := newLearnt(), c.documentTexts(wanted)
	fromDocument := func(row int) uint32 { return seen.id(c.memberText(document(row), keys)) }
	t := &texts{cursors: c, column: wanted, dictionary: seen, ids: rowByRow(fromDocument)}
	nested, _ := c.segment.Column(wanted.Name).(*segment.Documents)
	if nested == nil {
		return t
	}
	member := nested.Member(keys)
	if member == nil {
		return t
	}
	const unknown, ambiguous, firstID = 0, 1, 2
	cursor, known := closing(c, member.Cursor()), make([]uint32, member.Len())
	absent := extend(member.NullDocuments.ToDense(), c.segment.Rows()/64+1)
	var stored, buffer []uint32
	t.ids = func(w window) []uint32 {
		ids := sized(&buffer, w.len())
		for i, own := range fetch(cursor, w, &stored) {
			if known[own] == unknown {
				known[own] = ambiguous
				if text, ok := plainText(member.Value(int(own))); ok {
					known[own] = firstID + seen.id(text)
				}
			}
			if ids[i] = known[own] - firstID; known[own] == ambiguous {
				if ids[i] = 0; bitAt(absent, w.row(i)) == 0 {
					ids[i] = fromDocument(w.row(i))
				}
			}
		}
		return ids
	}
	return t
}

// plainText spells a value of a segment.Member, if only one JSON value is stored so.
func plainText(stored types.Value) (string, bool) {
	if n, ok := stored.(int64); ok {
		return strconv.FormatInt(n, 10), n != 0 && n != 1
	}
	text, ok := stored.(string)
	return text, ok
}

// documentTexts gives each row's jsonb as a string, or nil.
func (c *cursors) documentTexts(wanted schema.Column) func(row int) types.Value {
	nested, ok := c.column(wanted).(*documents)
	if !ok {
		return c.converted(wanted)
	}
	return func(row int) types.Value {
		if text, present := nested.cursor.Append(nil, row); present {
			return asString(text)
		}
		return nil
	}
}

func (c *cursors) memberText(document types.Value, keys []string) types.Value {
	if document == nil {
		return nil
	}
	value, err := jsonb.Parse(document.(string))
	c.fail(err)
	for _, key := range keys {
		value, _ = value.Get(key)
	}
	switch {
	case value.Kind == jsonb.Null:
		return nil
	case value.IsScalar():
		return value.Text
	}
	return value.String()
}
