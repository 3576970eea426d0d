package build

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/adapters/druid/schema"
)

// arrays is a column of arrays of one type.
type arrays struct {
	kind   schema.Kind
	values values
	rows   []ref
}

func (c *arrays) append(values arrow.Array, rows []uint32) error {
	lists, at := values.(*array.List), len(c.rows)
	elements := lists.ListValues()
	c.rows = extend(c.rows, len(rows))
	for i, row := range rows {
		if from, to := lists.ValueOffsets(int(row)); lists.IsValid(int(row)) {
			c.rows[at+i] = c.values.array(int(to-from), func(j int) ref { return c.element(elements, int(from)+j) })
		}
	}
	return nil
}

func (c *arrays) element(elements arrow.Array, i int) ref {
	if elements.IsNull(i) {
		return 0
	}
	switch source := elements.(type) {
	case *array.Int64:
		return c.values.long(source.Value(i))
	case *array.Float64:
		return c.values.double(source.Value(i))
	default:
		return c.values.string(source.(*array.String).Value(i))
	}
}

func (c *arrays) memory() (held, scratch int) {
	held, scratch = c.values.memory()
	return held + sizeOf(c.rows), scratch + 13*len(c.rows)
}

func (c *arrays) write(w *writer, name string, order []uint32) {
	v := &c.values
	v.sort()
	ids := make([]uint32, len(c.rows))
	for i := range ids {
		ids[i] = v.id(c.rows[rowAt(order, i)])
	}
	w.autoColumn(name, c.kind.Signature(), slices.Contains(ids, 0), true)
	v.write(w, name)
	w.begin(name + sideMark + "encodedColumn")
	w.ids(ids, v.count())
	w.begin(name + sideMark + "valueIndexes")
	w.bitmaps(ids, nil, v.count())

	elements, offsets := v.elementsOf(ids)
	global := v.localize(elements)
	w.begin(name + sideMark + "arrayElementDictionary")
	w.fixedIDs(global)
	w.begin(name + sideMark + "arrayElementIndexes")
	w.bitmaps(elements, offsets, len(global))
}
