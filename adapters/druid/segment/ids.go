package segment

import (
	"encoding/binary"
	"math"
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

// widen converts most of a run of little-endian ids, two to a word. It says how many, and
// whether all are below the limit: adding bias to one that is not sets its top bit.
func widen(dst []uint32, src []byte, width int, limit uint32) (int, bool) {
	const tops = 1<<63 | 1<<31
	le := binary.LittleEndian
	bias := uint64(1<<31-limit) * (1<<32 + 1)
	out := recast[byte](dst)
	var seen uint64
	switch width {
	case 1:
		for ; len(out) >= 32 && len(src) >= 8; out, src = out[32:], src[8:] {
			// The product has a copy of the word 24 bits up, which leaves every second byte where it belongs.
			const mask = 0xFF<<32 | 0xFF
			w := le.Uint64(src)
			a, b := w&0xFFFF*(1<<24+1)&mask, w>>16&0xFFFF*(1<<24+1)&mask
			c, d := w>>32&0xFFFF*(1<<24+1)&mask, w>>48*(1<<24+1)&mask
			le.PutUint64(out, a)
			le.PutUint64(out[8:], b)
			le.PutUint64(out[16:], c)
			le.PutUint64(out[24:], d)
			seen |= (a + bias) | (b + bias) | (c + bias) | (d + bias)
		}
	case 2:
		for ; len(out) >= 16 && len(src) >= 8; out, src = out[16:], src[8:] {
			const mask = 0xFFFF<<32 | 0xFFFF
			w := le.Uint64(src)
			low, high := w&math.MaxUint32, w>>32
			a, b := (low|low<<16)&mask, (high|high<<16)&mask
			le.PutUint64(out, a)
			le.PutUint64(out[8:], b)
			seen |= (a + bias) | (b + bias)
		}
	case 3:
		for ; len(out) >= 16 && len(src) >= 14; out, src = out[16:], src[12:] {
			const mask = 0xFFFFFF
			v, w := le.Uint64(src), le.Uint64(src[6:])
			a, b := v&mask|v<<8&(mask<<32), w&mask|w<<8&(mask<<32)
			le.PutUint64(out, a)
			le.PutUint64(out[8:], b)
			seen |= (a + bias) | (b + bias)
		}
	default:
		for ; len(out) >= 8 && len(src) >= 8; out, src = out[8:], src[8:] {
			w := le.Uint64(src)
			le.PutUint64(out, w)
			seen |= w | (w + bias)
		}
	}
	return len(dst) - len(out)/4, seen&tops == 0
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
