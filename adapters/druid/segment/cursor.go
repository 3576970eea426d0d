package segment

import (
	"slices"
	"sort"
	"sync"
	"unsafe"
)

// Item is what a cursor can give.
type Item interface {
	int64 | float64 | float32 | uint32 | byte
}

// sequence is a run of items of one width, stored in blocks.
type sequence[T Item] struct {
	name     string
	length   int
	perBlock int
	bits     int // of each stored item
	codec    codec
	block    func(int) []byte
	// expand converts the items of an unpacked block, from the given one on.
	// It is nil if they are stored as they lie in memory.
	expand func(dst []T, block []byte, first int)
}

// inBlocks reads the list of blocks that follows a sequence's header.
func (s *sequence[T]) inBlocks(r *reader) *sequence[T] {
	if s.codec == noBlocks {
		return s.inOnePiece(r.data)
	}
	blocks := r.list()
	s.block = blocks.at
	check(s.perBlock > 0 && s.perBlock*s.bits <= 8*blockSize, "%q has blocks of %d values", s.name, s.perBlock)
	check(s.length <= blocks.length*s.perBlock, "%q has too few blocks", s.name)
	return s
}

func (s *sequence[T]) inOnePiece(data []byte) *sequence[T] {
	check(s.length*s.bits <= 8*len(data), "%q is cut short", s.name)
	s.codec, s.perBlock, s.block = plainBlocks, max(s.length, 1), func(int) []byte { return data }
	return s
}

func (s *sequence[T]) cursor() *Cursor[T] { return &Cursor[T]{sequence: s} }

// room holds a block, aligned for any item.
type room [blockSize / 8]uint64

var rooms = sync.Pool{New: func() any { return new(room) }}

// Cursor reads a column's items in any order, and keeps the block that it last unpacked.
// It belongs to one goroutine at a time.
type Cursor[T Item] struct {
	*sequence[T]
	first, end int // the items in current
	current    []byte
	room       *room
	viewRoom   *room
	one        [1]T
}

// Close hands the cursor's buffers to later cursors. It needs no guard.
func (c *Cursor[T]) Close() {
	for _, r := range [...]*room{c.room, c.viewRoom} {
		if r != nil {
			rooms.Put(r)
		}
	}
	*c = Cursor[T]{sequence: c.sequence}
}

// BlockRows counts the items in a block. Reads that begin and end at its multiples are the fastest.
func (c *Cursor[T]) BlockRows() int { return c.perBlock }

// Read fills dst with the items from the given one on. Whole blocks are unpacked straight into it.
func (c *Cursor[T]) Read(dst []T, from int) {
	c.checkRange(from, from+len(dst))
	for len(dst) > 0 {
		n := c.perBlock
		if c.expand == nil && c.codec != plainBlocks && len(dst) >= n && from%n == 0 && !c.holds(from) {
			c.unpack(recast[byte](dst[:n]), from, n)
		} else {
			c.seek(from)
			n = min(len(dst), c.end-from)
			c.convert(dst[:n], from)
		}
		dst, from = dst[n:], from+n
	}
}

// View gives the items from..to-1 in memory that the cursor owns, until its next call.
// Numbers that lie in one block are not copied. A view of over 64 KiB is allocated.
func (c *Cursor[T]) View(from, to int) []T {
	c.checkRange(from, to)
	if from == to {
		return nil
	}
	if c.expand == nil && c.codec != plainBlocks {
		if c.seek(from); to <= c.end {
			return recast[T](c.current)[from-c.first : to-c.first]
		}
	}
	view := borrow[T](&c.viewRoom)
	if to-from > len(view) {
		return c.Append(nil, from, to)
	}
	c.Read(view[:to-from], from)
	return view[:to-from]
}

// Append adds the items from..to-1 to dst. It grows dst as blocks prove to be there,
// so a damaged length cannot cause a large allocation.
func (c *Cursor[T]) Append(dst []T, from, to int) []T {
	c.checkRange(from, to)
	for from < to {
		at, n := len(dst), min(to-from, c.perBlock-from%c.perBlock)
		dst = slices.Grow(dst, n)[:at+n]
		c.Read(dst[at:], from)
		from += n
	}
	return dst
}

// At gives one item.
func (c *Cursor[T]) At(i int) T {
	c.seek(i)
	c.convert(c.one[:], i)
	return c.one[0]
}

// Gather sets dst[i] to the item rows[i]. The rows must ascend. Blocks without one stay packed.
func (c *Cursor[T]) Gather(dst []T, rows []uint32) {
	const stretch = blockSize / 8 // what View holds of any type
	for len(rows) > 0 {
		first := int(rows[0])
		c.seek(first)
		end := min(c.end, first+stretch)
		n := sort.Search(len(rows), func(i int) bool { return int(rows[i]) >= end })
		if last := int(rows[n-1]); last-first < 32*n {
			view, out := c.View(first, last+1), dst[:n]
			for i, row := range rows[:n] {
				out[i] = view[int(row)-first]
			}
		} else {
			for i, row := range rows[:n] {
				c.convert(dst[i:i+1], int(row))
			}
		}
		dst, rows = dst[n:], rows[n:]
	}
}

func (c *Cursor[T]) checkRange(from, to int) {
	if from < 0 || from > to || to > c.length {
		damaged("%q has no values from %d to %d", c.name, from, to)
	}
}

func (c *Cursor[T]) holds(i int) bool { return c.first <= i && i < c.end }

// seek makes the block with item i the current one.
func (c *Cursor[T]) seek(i int) {
	if c.holds(i) {
		return
	}
	c.checkRange(i, i+1)
	first := i - i%c.perBlock
	n := min(c.perBlock, c.length-first)
	c.end = 0 // in case unpack fails
	c.current = c.unpack(borrow[byte](&c.room), first, n)
	c.first, c.end = first, first+n
}

func (c *Cursor[T]) unpack(room []byte, first, n int) []byte {
	block := c.codec.unpack(room, c.block(first/c.perBlock))
	if 8*len(block) < n*c.bits {
		damaged("%q has a short block", c.name)
	}
	return block
}

func (c *Cursor[T]) convert(dst []T, from int) {
	if c.expand == nil {
		copy(recast[byte](dst), c.current[(from-c.first)*c.bits/8:])
	} else {
		c.expand(dst, c.current, from-c.first)
	}
}

func borrow[T Item](r **room) []T {
	if *r == nil {
		*r = rooms.Get().(*room)
	}
	return recast[T]((*r)[:])
}

// recast gives the same memory as another type. Like Arrow's batches, it assumes a little-endian machine.
func recast[To, From Item | uint64](s []From) []To {
	var from From
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
}
