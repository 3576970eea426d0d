package format

// Eight bytes are searched at once, as a little-endian word. In a result, the lowest bit
// that is set lies in the first byte that matches. Higher ones may be wrong.
const (
	everyByte = 0x0101010101010101
	highBits  = 0x8080808080808080
)

// BytesBelow marks the bytes of a word that are less than c, which is at most 128.
func BytesBelow(word uint64, c byte) uint64 { return (word - everyByte*uint64(c)) &^ word & highBits }

// BytesEqual marks the bytes of a word that are c.
func BytesEqual(word uint64, c byte) uint64 { return BytesBelow(word^everyByte*uint64(c), 1) }
