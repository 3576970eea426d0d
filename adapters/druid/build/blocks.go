package build

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	blockSize = 1 << 16 // the most that Druid unpacks at once
	lz4Blocks = 1
)

// compress writes an LZ4 block. One that would shrink by less than an eighth is
// left as a single literal, which unpacks at the speed of a copy.
func (w *writer) compress(raw []byte) {
	at, worthwhile := len(w.buf), len(raw)-len(raw)/8
	w.buf = slices.Grow(w.buf, worthwhile)
	if n, err := w.lz4.CompressBlock(raw, w.buf[at:at+worthwhile:at+worthwhile]); n > 0 && err == nil {
		w.buf = w.buf[:at+n]
		return
	}
	w.bytes(byte(min(len(raw), 15) << 4))
	for left := len(raw) - 15; left >= 0; left -= 255 {
		w.bytes(byte(min(left, 255)))
	}
	w.bytes(raw...)
}

// blocks writes a list of compressed blocks. encode may use the empty buffer that it gets.
func blocks[T any](w *writer, values []T, perBlock int, encode func(dst []byte, values []T) []byte) {
	w.block = slices.Grow(w.block[:0], blockSize+8)
	w.list((len(values)+perBlock-1)/perBlock, false, func(i int) {
		w.compress(encode(w.block, values[i*perBlock:min((i+1)*perBlock, len(values))]))
	})
}

func asStored[T int64 | float64 | float32 | uint32](_ []byte, values []T) []byte {
	return arrow.GetBytes(values)
}

// ids writes integers that are below a limit, in as few bytes each as that allows.
func (w *writer) ids(ids []uint32, limit int) {
	width := (bits.Len(uint(max(limit-1, 1))) + 7) / 8
	perBlock := blockSize >> bits.Len(uint(width-1))
	w.bytes(2, byte(width))
	w.int32(len(ids))
	w.int32(perBlock)
	w.bytes(lz4Blocks)
	blocks(w, ids, perBlock, func(dst []byte, ids []uint32) []byte {
		dst = dst[:len(ids)*width+4]
		for i, id := range ids {
			binary.LittleEndian.PutUint32(dst[i*width:], id)
		}
		return dst[:len(ids)*width]
	})
}

// stream writes bytes in blocks that do not record how many values they hold.
// Druid loads the block after a value that ends one, so the last block is never full.
func (w *writer) stream(size int, fill func(block []byte)) {
	count := size/blockSize + 1
	w.bytes(1, lz4Blocks)
	w.int32(blockSize)
	w.int32(count)
	w.block = slices.Grow(w.block[:0], blockSize)
	w.withEnds(count, binary.LittleEndian, func(i int) {
		block := w.block[:min(blockSize, size-i*blockSize)]
		fill(block)
		w.compress(block)
	})
}
