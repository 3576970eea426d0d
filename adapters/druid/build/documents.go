package build

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

const (
	maxDepth = 900 // Druid's parser stops at 1000, which must also hold the reply around a document
	// Each path is a column with a value for every row, so keys that are data would take quadratic time and space.
	maxPaths = 10_000
)

// documents is a column of nested JSON. Druid returns whole documents from
// their stored form, and reads and filters single paths from a column for each.
type documents struct {
	raw    []byte   // the rows in Smile. Null has no bytes
	ends   []uint32 // by row
	values values
	paths  table
	fields []field // by the path's id, from 1
	cells  int     // the bytes that the fields hold
	path   []byte  // to the value being added
}

func (c *documents) append(values arrow.Array, rows []uint32) error {
	source := values.(*array.String)
	for _, row := range rows {
		if source.IsValid(int(row)) {
			if err := c.appendDocument(source.Value(int(row))); err != nil {
				return err
			}
		}
		c.ends = push(c.ends, uint32(len(c.raw)))
	}
	return nil
}

func (c *documents) appendDocument(text string) error {
	document, err := jsonb.Parse(text)
	if err != nil {
		return err
	}
	if document.Kind == jsonb.Null {
		return types.Errorf(pgerrcode.InvalidParameterValue, "Druid cannot tell JSON's null from NULL").
			WithHint("Write NULL instead, as with NULLIF(..., 'null').")
	}
	if c.raw, err = appendSmile(append(extend(c.raw, len(text))[:len(c.raw)], smileHeader...), document, 0); err != nil {
		return err
	}
	c.path = append(c.path[:0], '$')
	c.index(document)
	if len(c.fields) > maxPaths {
		return types.Errorf(pgerrcode.ProgramLimitExceeded, "the JSON of one Druid segment has more than %d distinct paths", maxPaths).
			WithHint("Druid makes a column of each path. Store such documents as text.")
	}
	return nil
}

// index adds a value to the fields at and below the current path, which is spelled as Druid spells it.
func (c *documents) index(value jsonb.Value) {
	at := len(c.path)
	switch {
	case value.Kind == jsonb.Null || len(c.fields) > maxPaths:
	case value.Kind == jsonb.Object:
		for _, m := range value.Members {
			if strings.ContainsAny(m.Key, `.'"[]`) {
				c.path = append(append(append(c.path[:at], "['"...), m.Key...), "']"...)
			} else {
				c.path = append(append(c.path[:at], '.'), m.Key...)
			}
			c.index(m.Value)
		}
	case slices.ContainsFunc(value.Elems, func(e jsonb.Value) bool { return !e.IsScalar() }):
		for i, element := range value.Elems {
			c.path = append(strconv.AppendInt(append(c.path[:at], '['), int64(i), 10), ']')
			c.index(element)
		}
	default:
		id := int(c.paths.id(string(c.path)))
		if id > len(c.fields) {
			c.fields = append(c.fields, field{})
		}
		f := &c.fields[id-1]
		c.cells -= sizeOf(f.cells)
		f.add(&c.values, len(c.ends), value)
		c.cells += sizeOf(f.cells)
	}
}

func (c *documents) memory() (held, scratch int) {
	held, scratch = c.values.memory()
	pathsHeld, pathsScratch := c.paths.memory()
	return held + pathsHeld + cap(c.raw) + sizeOf(c.ends) + sizeOf(c.fields) + c.cells + cap(c.path),
		scratch + pathsScratch + 32*len(c.ends)
}

func (c *documents) row(row int) []byte {
	if row == 0 {
		return c.raw[:c.ends[0]]
	}
	return c.raw[c.ends[row-1]:c.ends[row]]
}

func (c *documents) write(w *writer, name string, order []uint32) {
	nulls := rowsWhere(len(c.ends), func(i int) bool { return len(c.row(rowAt(order, i))) == 0 })
	paths := c.paths.sorted(&textOrder)
	w.autoColumn(name, "COMPLEX<json>", len(nulls) > 0, false)
	w.dictionary(&c.paths, paths, 0)
	for _, id := range paths {
		w.bytes(byte(c.fields[id-1].storedTypes()))
	}
	if len(nulls) > 0 {
		w.begin(name + sideMark + "nullIndex")
		w.section(func() { w.bitmap(nulls) })
	}
	c.values.sort()
	c.values.write(w, name)
	c.writeRaw(w, name+sideMark+"raw", order)
	for i := 0; i < len(paths) && w.ok(); i++ {
		w.begin(name + sideMark + "field_" + strconv.Itoa(i))
		c.fields[paths[i]-1].write(w, &c.values, len(c.ends), order)
	}
}

// writeRaw writes one stream of where the rows end, and one of the rows.
func (c *documents) writeRaw(w *writer, name string, order []uint32) {
	w.begin(name)
	w.bytes(1)
	w.int32(len(c.ends))

	w.begin(name + "_offsets")
	next, end := 0, 0
	w.stream(8*len(c.ends), func(block []byte) {
		for room := range slices.Chunk(block, 8) {
			end += len(c.row(rowAt(order, next)))
			binary.LittleEndian.PutUint64(room, uint64(end))
			next++
		}
	})

	w.begin(name + "_compressed")
	var rest []byte
	next = 0
	w.stream(len(c.raw), func(block []byte) {
		for len(block) > 0 {
			if len(rest) == 0 {
				rest, next = c.row(rowAt(order, next)), next+1
			}
			n := copy(block, rest)
			block, rest = block[n:], rest[n:]
		}
	})
}
