package build

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// texts is a string dimension. Null has the id 0.
type texts struct {
	strings table
	ids     []uint32
	offsets []uint32 // where each row's ids begin, if it is multi-value
}

func (c *texts) append(values arrow.Array, rows []uint32) error {
	if c.offsets != nil {
		return c.appendLists(values.(*array.List), rows)
	}
	at, source := len(c.ids), values.(*array.String)
	c.ids = extend(c.ids, len(rows))
	for i, row := range rows {
		c.ids[at+i] = c.id(source, int(row))
	}
	return nil
}

func (c *texts) id(source *array.String, i int) uint32 {
	if source.IsNull(i) {
		return 0
	}
	return c.strings.id(source.Value(i))
}

func (c *texts) appendLists(lists *array.List, rows []uint32) error {
	source := lists.ListValues().(*array.String)
	for _, row := range rows {
		at := len(c.ids)
		switch from, to := lists.ValueOffsets(int(row)); {
		case lists.IsNull(int(row)):
			c.ids = extend(c.ids, 1)
		case from == to || from+1 == to && source.IsNull(int(from)):
			return types.Errorf(pgerrcode.InvalidParameterValue, "Druid cannot tell '{}' and '{NULL}' from NULL in a multi-value dimension").
				WithHint("Write NULL instead, as with NULLIF(..., '{}').")
		default:
			c.ids = extend(c.ids, int(to-from))
			for i := range int(to - from) {
				c.ids[at+i] = c.id(source, int(from)+i)
			}
		}
		c.offsets = push(c.offsets, uint32(len(c.ids)))
	}
	return nil
}

func (c *texts) memory() (held, scratch int) {
	held, scratch = c.strings.memory()
	return held + sizeOf(c.ids) + sizeOf(c.offsets), scratch + 9*len(c.ids) + 4*len(c.offsets)
}

const (
	compressedStrings = 2
	multiValueV3      = 2
)

func (c *texts) write(w *writer, name string, order []uint32) {
	sorted, nulls := c.strings.sorted(&textOrder), int(flag(slices.Contains(c.ids, 0)))
	place := places(sorted, nulls)
	ids, offsets := c.arranged(order)
	for i, id := range ids {
		ids[i] = place[id]
	}
	w.column(name, "STRING", offsets != nil, `"type":"stringDictionary"`)
	w.bytes(compressedStrings)
	w.int32(multiValueV3 * int(flag(offsets != nil)))
	w.dictionary(&c.strings, sorted, nulls)
	if offsets != nil {
		w.bytes(3, 2) // the versions of the lists and of their offsets
		w.int32(len(offsets))
		w.int32(blockSize / 4)
		w.bytes(lz4Blocks)
		blocks(w, offsets, blockSize/4, asStored)
	}
	w.ids(ids, nulls+len(sorted))
	w.bitmaps(ids, offsets, nulls+len(sorted))
}

func (c *texts) arranged(order []uint32) (ids, offsets []uint32) {
	if c.offsets == nil || order == nil {
		return arrange(c.ids, order), c.offsets
	}
	ids, offsets = make([]uint32, 0, len(c.ids)), make([]uint32, len(c.offsets))
	for i, row := range order {
		ids = append(ids, c.ids[c.offsets[row]:c.offsets[row+1]]...)
		offsets[i+1] = uint32(len(ids))
	}
	return ids, offsets
}
