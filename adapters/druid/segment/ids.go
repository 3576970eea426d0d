package segment

import (
	"encoding/binary"
	"math"
	"slices"
)

// anyID is the limit for integers that are not ids.
const anyID = math.MaxInt32

// newIDs describes integers of one to four bytes. Each is checked to be below the limit,
// so that callers can index a table of that length with them.
func newIDs(name string, length, width int, bigEndian bool, limit int) *sequence[uint32] {
	check(width >= 1 && width <= 4, "%q has ids of %d bytes", name, width)
	s := &sequence[uint32]{name: name, length: length, bits: 8 * width}
	s.expand = func(dst []uint32, block []byte, first int) {
		src, done, ok := block[first*width:], 0, true
		if width == 1 || !bigEndian {
			done, ok = widen(dst, src, width, uint32(limit))
		}
		for i := done; i < len(dst); i++ {
			var id uint32
			for j, b := range src[i*width : (i+1)*width] {
				if bigEndian {
					id = id<<8 | uint32(b)
				} else {
					id |= uint32(b) << (8 * j)
				}
			}
			dst[i], ok = id, ok && int(id) < limit
		}
		if !ok {
			damaged("%q has an id beyond its dictionary", name)
		}
	}
	return s
}

// widen converts little-endian ids, a multiple of eight. It says how many it converted, and whether all are below the limit.
func widen(dst []uint32, src []byte, width int, limit uint32) (int, bool) {
	n := min(len(dst), (len(src)-1)/width) &^ 7 // ids of three bytes are loaded as four
	switch width {
	case 1:
		return n, widen8(dst[:n], src, limit)
	case 2:
		return n, widen16(dst[:n], src, limit)
	case 3:
		return n, widen24(dst[:n], src, limit)
	}
	copy(recast[byte](dst[:n]), src)
	return n, n == 0 || slices.Max(dst[:n]) < limit
}

// The widen functions test several ids at once, each in a lane of a word: adding the bias to one
// that is not below the limit sets the bit above it.

func widen8(dst []uint32, src []byte, limit uint32) bool {
	const lanes = 0x0001_0001_0001_0001
	bias := uint64(1<<8-min(limit, 1<<8)) * lanes
	var seen uint64
	for i := 0; i+8 <= len(dst); i += 8 {
		d, s := (*[8]uint32)(dst[i:i+8]), (*[8]byte)(src[i:i+8])
		w := binary.LittleEndian.Uint64(s[:])
		seen |= (w&(0xFF*lanes) + bias) | (w>>8&(0xFF*lanes) + bias)
		d[0], d[1], d[2], d[3] = uint32(s[0]), uint32(s[1]), uint32(s[2]), uint32(s[3])
		d[4], d[5], d[6], d[7] = uint32(s[4]), uint32(s[5]), uint32(s[6]), uint32(s[7])
	}
	return seen&(lanes<<8) == 0
}

func widen16(dst []uint32, src []byte, limit uint32) bool {
	const lanes, mask = 1<<32 + 1, 0xFFFF<<32 + 0xFFFF
	le, bias := binary.LittleEndian, uint64(1<<16-min(limit, 1<<16))*lanes
	var seen uint64
	for i := 0; i+8 <= len(dst); i += 8 {
		d, s := (*[8]uint32)(dst[i:i+8]), (*[16]byte)(src[2*i:2*i+16])
		v, w := le.Uint64(s[:]), le.Uint64(s[8:])
		seen |= (v&mask + bias) | (v>>16&mask + bias) | (w&mask + bias) | (w>>16&mask + bias)
		d[0], d[1], d[2], d[3] = uint32(le.Uint16(s[:])), uint32(le.Uint16(s[2:])), uint32(le.Uint16(s[4:])), uint32(le.Uint16(s[6:]))
		d[4], d[5], d[6], d[7] = uint32(le.Uint16(s[8:])), uint32(le.Uint16(s[10:])), uint32(le.Uint16(s[12:])), uint32(le.Uint16(s[14:]))
	}
	return seen&(lanes<<16) == 0
}

func widen24(dst []uint32, src []byte, limit uint32) bool {
	const mask = 1<<24 - 1
	le, bias := binary.LittleEndian, 1<<24-min(limit, 1<<24)
	var seen uint32
	for i := 0; i+4 <= len(dst); i += 4 {
		d, s := (*[4]uint32)(dst[i:i+4]), (*[13]byte)(src[3*i:3*i+13])
		d0, d1, d2, d3 := le.Uint32(s[:])&mask, le.Uint32(s[3:])&mask, le.Uint32(s[6:])&mask, le.Uint32(s[9:])&mask
		d[0], d[1], d[2], d[3] = d0, d1, d2, d3
		seen |= (d0 + bias) | (d1 + bias) | (d2 + bias) | (d3 + bias)
	}
	return seen>>24 == 0
}

func readCompressedIDs(r *reader, p *part, limit int) *sequence[uint32] {
	r.version("ids", 2, 2)
	return readIDBlocks(r, p, int(r.byte()), limit)
}

func readIDBlocks(r *reader, p *part, width, limit int) *sequence[uint32] {
	s := newIDs(r.name, r.count(), width, p.bigEndian(), limit)
	s.perBlock, s.codec = r.count(), codec(r.byte())
	return s.inBlocks(r)
}

// readPlainIDs reads ids that are padded, so that the last can be read as four bytes.
func readPlainIDs(r *reader, limit int) *sequence[uint32] {
	r.version("ids", 0, 0)
	width := int(r.byte())
	data := r.section().data
	return newIDs(r.name, max(len(data)-4+width, 0)/max(width, 1), width, true, limit).inOnePiece(data)
}

// readCompressedLists reads where each row's ids begin, and then the ids.
func readCompressedLists(r *reader, p *part, limit int) (offsets, ids *sequence[uint32]) {
	if r.version("multi-value rows", 2, 3) == 2 {
		offsets = readCompressedIDs(r, p, anyID)
	} else {
		r.version("offsets", 2, 2)
		offsets = readIDBlocks(r, p, 4, anyID)
	}
	return offsets, readCompressedIDs(r, p, limit)
}

// readPlainLists reads the number of rows, where each ends in bytes, and then the ids.
func readPlainLists(r *reader, limit int) (offsets, ids *sequence[uint32]) {
	r.version("multi-value rows", 1, 1)
	width := int(r.byte())
	body := r.section()
	ends := body.data
	rows := body.count()
	body.take(4 * rows)
	ids = newIDs(r.name, len(body.data)/max(width, 1), width, true, limit).inOnePiece(body.data)
	offsets = &sequence[uint32]{name: r.name, length: rows + 1, bits: 32, expand: func(dst []uint32, block []byte, first int) {
		for i := range dst {
			dst[i] = binary.BigEndian.Uint32(block[4*(first+i):]) / uint32(width)
		}
		if first == 0 {
			dst[0] = 0
		}
	}}
	return offsets.inOnePiece(ends), ids
}
