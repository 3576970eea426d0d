package segment

import (
	"encoding/binary"
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2"
)

// bitmap reads a set of rows. A roaring bitmap stays in the mapped file.
func (p *part) bitmap(name string, data []byte, rows int) *roaring.Bitmap {
	set := roaring.New()
	if len(data) == 0 {
		return set
	}
	switch kind := p.bitmapKind(); kind {
	case "roaring":
		_, err := set.FromBuffer(data)
		if err == nil {
			err = set.Validate()
		}
		if err != nil {
			damaged("%q has a bad bitmap: %v", name, err)
		}
	case "concise", "":
		if !addConcise(set, data, uint64(rows)) {
			damaged("%q has a bad bitmap", name)
		}
	default:
		unknown("bitmaps of the kind %q", kind)
	}
	if !set.IsEmpty() && int(set.Maximum()) >= rows {
		damaged("%q has a bitmap beyond its rows", name)
	}
	return set
}

// addConcise reads words that each stand for groups of 31 rows. With the top bit, a word lists
// one group. Without, it has a bit for all its groups, 5 bits that name a row of the first group
// which differs, from 1, and the number of further groups.
func addConcise(set *roaring.Bitmap, data []byte, rows uint64) bool {
	const group = 1<<31 - 1
	var first uint64
	for ; len(data) >= 4 && first < rows+31; data = data[4:] {
		word := binary.BigEndian.Uint32(data)
		listed, end := word&group, first+31
		if word <= group {
			listed, end = 1<<(word>>25&31)>>1, end+31*uint64(word&(1<<25-1))
			if word&(1<<30) != 0 {
				if end > rows+31 {
					return false
				}
				listed ^= group
				set.AddRange(first+31, end)
			}
		}
		for ; listed != 0; listed &= listed - 1 {
			set.Add(uint32(first) + uint32(bits.TrailingZeros32(listed)))
		}
		first = end
	}
	return len(data) == 0
}
