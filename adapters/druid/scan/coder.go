package scan

import "math/bits"

// coder numbers distinct integers from 0, in the order in which it meets them. It is
// several times faster than a map, which would be the largest cost of grouping by a number.
type coder struct {
	values []uint64
	slots  []slot // open addressing, at most half full
	shift  uint
}

type slot struct {
	value uint64
	next  uint32 // the code plus 1, or 0 if the slot is free
}

func (c *coder) find(value uint64) *slot {
	const golden = 0x9E3779B97F4A7C15
	for i := int((value ^ value>>32) * golden >> (c.shift & 63)); ; i = (i + 1) & (len(c.slots) - 1) {
		if s := &c.slots[i]; s.value == value || s.next == 0 {
			return s
		}
	}
}

// has needs a coder that has met a value.
func (c *coder) has(value uint64) bool { return c.find(value).next != 0 }

func (c *coder) code(value uint64) uint32 {
	if 2*len(c.values) >= len(c.slots) {
		c.grow()
	}
	s := c.find(value)
	if s.next == 0 {
		c.values = append(c.values, value)
		*s = slot{value, uint32(len(c.values))}
	}
	return s.next - 1
}

func (c *coder) grow() {
	c.slots = make([]slot, max(256, 4*len(c.slots)))
	c.shift = uint(bits.LeadingZeros64(uint64(len(c.slots) - 1)))
	for code, value := range c.values {
		*c.find(value) = slot{value, uint32(code + 1)}
	}
}
