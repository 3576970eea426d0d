package build

import (
	"encoding/binary"
	"slices"
	"sort"
)

// bitmaps writes for each id below the limit the rows that hold it. Offsets say
// where each row's ids begin, and are nil if each has one.
func (w *writer) bitmaps(ids, offsets []uint32, limit int) {
	next := make([]uint32, limit+1)
	for _, id := range ids {
		next[id+1]++
	}
	for id := range limit {
		next[id+1] += next[id]
	}
	rows, row := make([]uint32, len(ids)), uint32(0)
	for i, id := range ids {
		if offsets == nil {
			row = uint32(i)
		}
		for offsets != nil && offsets[row+1] <= uint32(i) {
			row++
		}
		rows[next[id]] = row
		next[id]++
	}
	var start uint32
	w.list(limit, false, func(id int) {
		holders := rows[start:next[id]]
		if start = next[id]; offsets != nil {
			holders = slices.Compact(holders)
		}
		w.bitmap(holders)
	})
}

// The portable format of roaring bitmaps.
const (
	cookieWithRuns   = 12347
	leastWithOffsets = 4 // containers
	maxArray         = 4096
	bitsetSize       = 8192
)

// bitmap writes ascending rows in the roaring format. A segment has a bitmap for each distinct
// string, often of one row, and making each with the library would take most of a load's time.
func (w *writer) bitmap(rows []uint32) {
	le := binary.LittleEndian
	count := 0
	for rest := rows; len(rest) > 0; count++ {
		rest = rest[containerLength(rest):]
	}
	if count == 0 {
		return
	}
	start := len(w.buf)
	runFlags := start + 4
	keys := runFlags + (count+7)/8
	offsets := keys + 4*count
	end := offsets + 4*count*int(flag(count >= leastWithOffsets))
	w.buf = append(w.buf, make([]byte, end-start)...)
	buf := w.buf
	le.PutUint32(buf[start:], cookieWithRuns|uint32(count-1)<<16)
	for i := range count {
		container := rows[:containerLength(rows)]
		rows = rows[len(container):]
		le.PutUint32(buf[keys+4*i:], container[0]>>16|uint32(len(container)-1)<<16)
		if count >= leastWithOffsets {
			le.PutUint32(buf[offsets+4*i:], uint32(len(buf)-start))
		}
		var asRuns bool
		buf, asRuns = appendContainer(buf, container)
		buf[runFlags+i/8] |= flag(asRuns) << (i % 8)
	}
	w.buf = buf
}

// containerLength counts the leading rows that share their high 16 bits.
func containerLength(rows []uint32) int {
	return sort.Search(len(rows), func(i int) bool { return rows[i]>>16 != rows[0]>>16 })
}

// appendContainer adds the low 16 bits of rows in the smallest of three forms.
func appendContainer(dst []byte, rows []uint32) (_ []byte, asRuns bool) {
	le := binary.LittleEndian
	runs := 1
	for i := 1; i < len(rows); i++ {
		runs += int(flag(rows[i] != rows[i-1]+1))
	}
	switch {
	case 2+4*runs < min(2*len(rows), bitsetSize):
		dst = le.AppendUint16(dst, uint16(runs))
		for from, to := 0, 0; from < len(rows); from = to {
			for to < len(rows) && int(rows[to]-rows[from]) == to-from {
				to++
			}
			dst = le.AppendUint16(le.AppendUint16(dst, uint16(rows[from])), uint16(to-from-1))
		}
		return dst, true
	case len(rows) <= maxArray:
		for _, row := range rows {
			dst = le.AppendUint16(dst, uint16(row))
		}
	default:
		dst = append(dst, make([]byte, bitsetSize)...)
		set := (*[bitsetSize]byte)(dst[len(dst)-bitsetSize:])
		for _, row := range rows {
			set[uint16(row)/8] |= 1 << (row % 8)
		}
	}
	return dst, false
}
