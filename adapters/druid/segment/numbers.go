package segment

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/RoaringBitmap/roaring/v2"
)

// Number is the type of a numeric column's values.
type Number interface{ int64 | float64 | float32 }

// Numbers is a numeric column.
type Numbers[T Number] struct {
	values *sequence[T]
	nulls  *roaring.Bitmap
}

// Longs is a column of 64-bit integers.
type Longs = Numbers[int64]

// Doubles is a column of 64-bit floats.
type Doubles = Numbers[float64]

// Floats is a column of 32-bit floats.
type Floats = Numbers[float32]

// Cursor reads the values. A null row has the value 0.
func (c *Numbers[T]) Cursor() *Cursor[T] { return c.values.cursor() }

// Nulls gives the null rows, or nil if there are none. The caller must not change the bitmap.
func (c *Numbers[T]) Nulls() *roaring.Bitmap { return c.nulls }

func (c *Numbers[T]) rows() int { return c.values.length }

func newNumbers[T Number](values *sequence[T], p *part, nulls []byte) *Numbers[T] {
	c := &Numbers[T]{values: values}
	if bitmap := p.bitmap(values.name, nulls, values.length); !bitmap.IsEmpty() {
		c.nulls = bitmap
	}
	return c
}

// readNullable reads values behind their length, and then an optional bitmap of nulls.
func readNullable[T Number](r *reader, p *part) *Numbers[T] {
	values := readNumbers[T](r.section(), p)
	if len(r.data) == 0 {
		return &Numbers[T]{values: values}
	}
	return newNumbers(values, p, r.section().data)
}

// The encodings of longs.
const (
	deltaLongs = 0
	tableLongs = 1
	plainLongs = 0xFF
)

func readNumbers[T Number](r *reader, p *part) *sequence[T] {
	version := r.version("numbers", 1, 2)
	width := int(unsafe.Sizeof(T(0)))
	s := &sequence[T]{name: r.name, length: r.count(), perBlock: r.int32(), bits: 8 * width, codec: lzfBlocks}
	if p.bigEndian() {
		s.expand = func(dst []T, block []byte, first int) {
			raw := recast[byte](dst)
			copy(raw, block[first*width:])
			for value := range slices.Chunk(raw, width) {
				slices.Reverse(value)
			}
		}
	}
	if version == 2 {
		s.codec = codec(r.byte())
	}
	// A compression that is lowered by 126 announces an encoding.
	if longs, ok := any(s).(*sequence[int64]); ok && int8(s.codec) < -2 {
		s.codec += 126
		readLongEncoding(r, longs)
	}
	return s.inBlocks(r)
}

var packedWidths = []int{1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64}

func readLongEncoding(r *reader, s *sequence[int64]) {
	switch encoding := r.byte(); encoding {
	case plainLongs:
	case deltaLongs:
		r.version("delta encoding", 1, 1)
		base := r.int64()
		s.bits = r.count()
		check(slices.Contains(packedWidths, s.bits), "%q has numbers of %d bits", s.name, s.bits)
		s.expand = func(dst []int64, block []byte, first int) { unpackBits(dst, block, first, s.bits, base) }
	case tableLongs:
		r.version("table encoding", 1, 1)
		size := r.count()
		check(size <= 256, "%q has a table of %d numbers", s.name, size)
		table := new([256]int64)
		for i := range size {
			table[i] = r.int64()
		}
		s.bits = packedWidths[slices.IndexFunc(packedWidths, func(bits int) bool { return size <= 1<<bits })]
		s.expand = func(dst []int64, block []byte, first int) {
			unpackBits(dst, block, first, s.bits, 0)
			if !lookUp(dst, table, int64(size)) {
				damaged("%q refers to a number beyond its table", s.name)
			}
		}
	default:
		unknown("long encoding %d in %q", encoding, s.name)
	}
}

// lookUp replaces indexes with their numbers, and says whether all were below the size.
func lookUp(indexes []int64, table *[256]int64, size int64) bool {
	var beyond int64
	for i, index := range indexes {
		indexes[i], beyond = table[byte(index)], beyond|(size-1-index)
	}
	return beyond >= 0
}

// unpackBits adds base to numbers that are packed from the high bit on. None spans over eight bytes.
func unpackBits(dst []int64, block []byte, first, bits int, base int64) {
	at, width, drop := uint(first*bits), uint(bits), uint(64-bits)&63
	// Four numbers of up to 14 bits come from one load, and two of up to 28.
	for ; bits <= 14 && len(dst) >= 4 && at>>3+8 <= uint(len(block)); dst, at = dst[4:], at+4*width {
		w := binary.BigEndian.Uint64(block[at>>3:at>>3+8]) << (at & 7)
		dst[0], dst[1] = base+int64(w>>drop), base+int64(w<<(width&63)>>drop)
		dst[2], dst[3] = base+int64(w<<(2*width&63)>>drop), base+int64(w<<(3*width&63)>>drop)
	}
	for ; bits <= 28 && len(dst) >= 2 && at>>3+8 <= uint(len(block)); dst, at = dst[2:], at+2*width {
		w := binary.BigEndian.Uint64(block[at>>3:at>>3+8]) << (at & 7)
		dst[0], dst[1] = base+int64(w>>drop), base+int64(w<<(width&63)>>drop)
	}
	for i := range dst {
		var word uint64
		if start := at >> 3; start+8 <= uint(len(block)) {
			word = binary.BigEndian.Uint64(block[start : start+8])
		} else {
			var tail [8]byte
			copy(tail[:], block[start:])
			word = binary.BigEndian.Uint64(tail[:])
		}
		dst[i] = base + int64(word<<(at&7)>>drop)
		at += width
	}
}
