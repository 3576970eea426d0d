package segment

import "github.com/RoaringBitmap/roaring/v2"

// Strings is a column of ids into a dictionary. Every id that a cursor gives is below the dictionary's Len.
type Strings struct {
	dictionary *Dictionary
	ids        *sequence[uint32]
	offsets    *sequence[uint32] // into ids; nil if each row has one
	bitmaps    *list
	part       *part
}

// Dictionary gives the strings of the ids. It may hold some that no row has.
func (c *Strings) Dictionary() *Dictionary { return c.dictionary }

// MultiValue says whether rows hold lists of ids, to be read with Lists rather than Cursor.
func (c *Strings) MultiValue() bool { return c.offsets != nil }

// Cursor reads each row's id.
func (c *Strings) Cursor() *Cursor[uint32] { return c.ids.cursor() }

// Indexed says whether Bitmap may be called.
func (c *Strings) Indexed() bool { return c.bitmaps != nil }

// Bitmap gives the rows that hold an id. Null's also has the rows with an empty list.
func (c *Strings) Bitmap(id int) *roaring.Bitmap {
	return c.part.bitmap(c.ids.name, c.bitmaps.at(id), c.rows())
}

func (c *Strings) rows() int {
	if c.offsets != nil {
		return c.offsets.length - 1
	}
	return c.ids.length
}

// ListCursor reads the rows of a multi-value column.
type ListCursor struct{ offsets, ids *Cursor[uint32] }

// Lists reads each row's ids. A null row is an empty list, or a list of one null.
func (c *Strings) Lists() ListCursor { return ListCursor{c.offsets.cursor(), c.ids.cursor()} }

// Append adds the ids of the rows from..to-1 to ids, and to ends the length of ids after each row.
func (c ListCursor) Append(ends, ids []uint32, from, to int) (newEnds, newIDs []uint32) {
	first, at := c.offsets.At(from), len(ends)
	ends = c.offsets.Append(ends, from+1, to+1)
	last, shift := first, uint32(len(ids))-first
	for i, end := range ends[at:] {
		if end < last {
			damaged("%q has a bad offset", c.ids.name)
		}
		last, ends[at+i] = end, end+shift
	}
	return ends, c.ids.Append(ids, int(first), int(last))
}

// Close hands the cursor's buffers to later cursors.
func (c ListCursor) Close() {
	c.offsets.Close()
	c.ids.Close()
}

// The versions and flags of a string column.
const (
	plainLists        = 1
	compressedStrings = 2
	plainWithFlags    = 3

	multiValueFlags = 1 | 2
	noBitmapsFlag   = 4
)

func readStrings(r *reader, p *part) *Strings {
	version, flags := r.version("strings", 0, plainWithFlags), 0
	if version >= compressedStrings {
		flags = r.count()
	}
	if flags&^(multiValueFlags|noBitmapsFlag) != 0 {
		unknown("strings with the flags %d in %q", flags, r.name)
	}
	c := &Strings{dictionary: readDictionary(r, p), part: p}
	limit := c.dictionary.length
	switch multi := version == plainLists || flags&multiValueFlags != 0; {
	case multi && version == compressedStrings:
		c.offsets, c.ids = readCompressedLists(r, p, limit)
	case multi:
		c.offsets, c.ids = readPlainLists(r, limit)
	case version == compressedStrings:
		c.ids = readCompressedIDs(r, p, limit)
	default:
		c.ids = readPlainIDs(r, limit)
	}
	if flags&noBitmapsFlag == 0 {
		c.readBitmaps(r)
	}
	return c
}

func (c *Strings) readBitmaps(r *reader) {
	c.bitmaps = r.list()
	check(c.bitmaps.length == c.dictionary.length, "%q has %d bitmaps for %d values", r.name, c.bitmaps.length, c.dictionary.length)
}
