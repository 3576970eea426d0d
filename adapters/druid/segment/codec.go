package segment

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// codec is the compression of a column's blocks.
type codec byte

const (
	lzfBlocks   codec = 0
	lz4Blocks   codec = 1
	zstdBlocks  codec = 2
	noBlocks    codec = 0xFE
	plainBlocks codec = 0xFF
)

// blockSize is the most that a block unpacks to.
const blockSize = 1 << 16

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	// Only a bad option is an error.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	return decoder
})

// unpack gives a block's content, which is at the start of room unless it was not compressed.
func (c codec) unpack(room, packed []byte) []byte {
	var n int
	var err error
	switch c {
	case plainBlocks:
		return packed
	case lz4Blocks:
		n, err = lz4.UncompressBlock(packed, room)
	case zstdBlocks:
		room, err = zstdDecoder().DecodeAll(packed, room[:0:len(room)])
		n = len(room)
	case lzfBlocks:
		n = unpackLZF(room, packed)
	default:
		unknown("compression %d", c)
	}
	if err != nil {
		damaged("a block does not unpack: %v", err)
	}
	return room[:n]
}

// unpackLZF reads chunks, each "ZV", a flag for compression, the stored length and, if compressed, the full one.
func unpackLZF(room, packed []byte) (n int) {
	r := reader{name: "LZF block", data: packed}
	for len(r.data) > 0 {
		header := r.take(5)
		check(header[0] == 'Z' && header[1] == 'V' && header[2] <= 1, "an LZF block has no header")
		stored := int(binary.BigEndian.Uint16(header[3:]))
		full := stored
		if header[2] == 1 {
			full = int(binary.BigEndian.Uint16(r.take(2)))
		}
		check(full <= len(room)-n, "an LZF block is too long")
		if header[2] == 0 {
			copy(room[n:], r.take(stored))
		} else {
			check(unpackLZFChunk(room[n:n+full], r.take(stored)), "an LZF block does not unpack")
		}
		n += full
	}
	return n
}

func unpackLZFChunk(out, in []byte) bool {
	n := 0
	for len(in) > 1 {
		control := int(in[0])
		in = in[1:]
		if control < 32 {
			length := control + 1
			if length > len(in) || length > len(out)-n {
				return false
			}
			n += copy(out[n:], in[:length])
			in = in[length:]
			continue
		}
		length := control>>5 + 2
		if length == 9 && len(in) > 1 {
			length, in = length+int(in[0]), in[1:]
		}
		from, end := n-control&31<<8-int(in[0])-1, n+length
		if from < 0 || end > len(out) {
			return false
		}
		for in = in[1:]; n < end; {
			n += copy(out[n:end], out[from:n])
		}
	}
	return len(in) == 0 && n == len(out)
}
