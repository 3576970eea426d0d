package scan

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw/types"
)

// maxArrayBytes bounds the text in one column of a batch, unless that is a single value.
const maxArrayBytes = 16 << 20

// errLarge asks for the same rows in smaller batches.
var errLarge = types.Errorf(pgerrcode.ProgramLimitExceeded, "a row of a Druid segment holds too much text")

// dictionary is a *segment.Dictionary or a *learnt. NULL, if there is one, has the id 0.
type dictionary interface {
	Len() int
	HasNull() bool
	Append(dst []byte, id int) []byte
}

// learnt is the dictionary of a column that the segment does not store as text. It grows as rows are read.
type learnt struct {
	values []string
	ids    map[string]uint32
}

func newLearnt() *learnt { return &learnt{values: []string{""}, ids: map[string]uint32{}} }

func (d *learnt) Len() int                         { return len(d.values) }
func (d *learnt) HasNull() bool                    { return true }
func (d *learnt) Append(dst []byte, id int) []byte { return append(dst, d.values[id]...) }

func (d *learnt) id(value types.Value) uint32 {
	text, ok := value.(string)
	if ok && d.ids[text] == 0 {
		d.ids[text], d.values = uint32(len(d.values)), append(d.values, text)
	}
	return d.ids[text] * uint32(flag(ok))
}

// texts is a column of strings, as ids in a dictionary.
type texts struct {
	*cursors
	column     schema.Column
	dictionary dictionary
	stored     bool // whether the dictionary is the segment's own, which does not grow
	ids        func(window) []uint32

	whole   arrow.Array // the dictionary, once batches refer to it
	flags   flags
	lastLen int // of the last array's text
}

func newTexts(c *cursors, wanted schema.Column) *texts {
	t := &texts{cursors: c, column: wanted}
	var buffer []uint32
	if stored, ok := c.segment.Column(wanted.Name).(*segment.Strings); ok && !stored.MultiValue() {
		cursor := closing(c, stored.Cursor())
		t.dictionary, t.stored = stored.Dictionary(), true
		t.ids = func(w window) []uint32 { return fetch(cursor, w, &buffer) }
		return t
	}
	value, seen := c.converted(wanted), newLearnt()
	t.dictionary, t.ids = seen, rowByRow(func(row int) uint32 { return seen.id(value(row)) })
	return t
}

func rowByRow(id func(row int) uint32) func(window) []uint32 {
	var buffer []uint32
	return func(w window) []uint32 {
		ids := sized(&buffer, w.len())
		for i := range ids {
			ids[i] = id(w.row(i))
		}
		return ids
	}
}

func (t *texts) nulls(w window) flags {
	if !t.dictionary.HasNull() {
		return nil
	}
	return nullIDs(t.dictionary, t.ids(w), &t.flags)
}

func nullIDs(d dictionary, ids []uint32, buffer *flags) flags {
	if !d.HasNull() {
		return nil
	}
	nulls := sized(buffer, len(ids))
	for i, id := range ids {
		nulls[i] = flag(id == 0)
	}
	return nulls
}

var codedText = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint32, ValueType: arrow.BinaryTypes.String}

func (t *texts) array(w window) arrow.Array {
	ids := t.ids(w)
	if t.whole == nil && t.stored && t.dictionary.Len() <= t.dictionaryUpTo {
		all := make([]uint32, t.dictionary.Len())
		for id := range all {
			all[id] = uint32(id)
		}
		// A value that is too long or not valid fails only the queries that read it.
		if t.whole, _ = t.spell(all); t.whole == nil {
			t.stored = false
		}
	}
	if t.whole == nil {
		return t.arrayOf(ids)
	}
	indexes := newArray(codedText.IndexType, len(ids), nil, nil, arrow.GetBytes(slices.Clone(ids)))
	return array.NewDictionaryArray(codedText, indexes, t.whole)
}

func (t *texts) arrayOf(ids []uint32) arrow.Array {
	values, err := t.spell(ids)
	t.fail(err)
	return values
}

func (t *texts) spell(ids []uint32) (arrow.Array, error) {
	return textArray(t.column, len(ids), nullIDs(t.dictionary, ids, &t.flags), &t.lastLen, func(dst []byte, i int) []byte {
		return t.dictionary.Append(dst, int(ids[i]))
	})
}

// textArray joins and checks values. The length of the last such text is the guess for this one.
func textArray(column schema.Column, rows int, nulls flags, lastLen *int, appendValue func(dst []byte, i int) []byte) (arrow.Array, error) {
	offsets, text := make([]int32, rows+1), make([]byte, 0, *lastLen+*lastLen/8)
	for i := range rows {
		if len(text) > maxArrayBytes {
			return nil, errLarge
		}
		text = appendValue(text, i)
		if start := int(offsets[i]); start < len(text) && !utf8.RuneStart(text[start]) {
			return nil, column.BadText()
		}
		offsets[i+1] = int32(len(text))
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, column.BadText()
	}
	*lastLen = len(text)
	return newArray(arrow.BinaryTypes.String, rows, nulls, nil, arrow.GetBytes(offsets), text), nil
}

// lists is a multi-value dimension.
type lists struct {
	*cursors
	column     schema.Column
	dictionary *segment.Dictionary
	cursor     segment.ListCursor

	ends, ids           []uint32
	flags, elementFlags flags
	lastLen             int
}

// nulls also reads the window into ends and ids.
func (l *lists) nulls(w window) flags {
	l.ends, l.ids = l.ends[:0], l.ids[:0]
	for i := 0; i < w.len(); {
		first := i
		for i++; i < w.len() && w.row(i) == w.row(i-1)+1; {
			i++
		}
		l.ends, l.ids = l.cursor.Append(l.ends, l.ids, w.row(first), w.row(i-1)+1)
	}
	nulls, start := sized(&l.flags, w.len()), uint32(0)
	for i, end := range l.ends {
		nulls[i] = flag(end == start || end == start+1 && l.ids[start] == 0 && l.dictionary.HasNull())
		start = end
	}
	return nulls
}

func (l *lists) array(w window) arrow.Array {
	nulls := l.nulls(w)
	elements, err := textArray(l.column, len(l.ids), nullIDs(l.dictionary, l.ids, &l.elementFlags), &l.lastLen, func(dst []byte, i int) []byte {
		return l.dictionary.Append(dst, int(l.ids[i]))
	})
	if l.fail(err); err != nil {
		return nil
	}
	offsets := append([]uint32{0}, l.ends...)
	return newArray(l.column.Kind.Type().Arrow(), w.len(), nulls, []arrow.ArrayData{elements.Data()}, arrow.GetBytes(offsets))
}

// documents is a column of nested JSON.
type documents struct {
	*cursors
	column schema.Column
	cursor *segment.DocumentCursor

	text    []byte
	flags   flags
	lastLen int
}

func (d *documents) nulls(w window) flags {
	nulls := sized(&d.flags, w.len())
	for i := range nulls {
		d.text = d.append(d.text[:0], w, i)
	}
	return nulls
}

func (d *documents) append(dst []byte, w window, i int) []byte {
	dst, present := d.cursor.Append(dst, w.row(i))
	d.flags[i] = flag(!present)
	return dst
}

func (d *documents) array(w window) arrow.Array {
	values, err := textArray(d.column, w.len(), sized(&d.flags, w.len()), &d.lastLen, func(dst []byte, i int) []byte { return d.append(dst, w, i) })
	d.fail(err)
	return values
}
