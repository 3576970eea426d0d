package segment

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2"
)

// blobs is a byte string for each row: one compressed stream of them all, and another of their ends.
type blobs struct {
	length int
	ends   *sequence[int64]
	data   *sequence[byte]
	nulls  *roaring.Bitmap
}

func readBlobs(side sides, suffix string, p *part) *blobs {
	r := side.entry(suffix)
	r.version("a column of byte strings", 1, 1)
	b := &blobs{length: r.count()}
	if p.bigEndian() {
		unknown("big-endian byte strings in %q", r.name)
	}
	b.ends = readStream[int64](side.entry(suffix+"_offsets"), p, 64, b.length)
	b.data = readStream[byte](side.entry(suffix+"_compressed"), p, 8, math.MaxInt)
	if b.length > 0 {
		ends := b.ends.cursor()
		defer ends.Close()
		size := ends.At(b.length - 1)
		check(size >= 0 && size <= int64(b.data.length), "%q has a bad offset", r.name)
		b.data.length = int(size)
	}
	b.nulls = readNulls(side, p, b.length)
	return b
}

func readNulls(side sides, p *part, rows int) *roaring.Bitmap {
	if !p.HasNulls {
		return roaring.New()
	}
	return p.bitmap(side.base, side.entry("__nullIndex").section().data, rows)
}

// readStream reads blocks that do not record how many items they hold, up to the given length.
func readStream[T Item](r *reader, p *part, bits, length int) *sequence[T] {
	r.version("a stream", 1, 1)
	s := &sequence[T]{name: r.name, bits: bits, codec: codec(r.byte()), perBlock: r.count() * 8 / bits}
	check(s.perBlock > 0 && s.perBlock*bits <= 8*blockSize, "%q has blocks of %d values", s.name, s.perBlock)
	if s.codec == noBlocks {
		s.codec = plainBlocks
	}
	blocks, order := r.count(), p.order()
	ends := r.take(4 * blocks)
	s.length = min(length, blocks*s.perBlock)
	s.block = func(i int) []byte {
		start := 0
		if i > 0 {
			start = int(order.Uint32(ends[4*i-4:]))
		}
		return within(r.data, s.name, start, int(order.Uint32(ends[4*i:]))-start)
	}
	return s
}

type blobCursor struct {
	nulls *roaring.Bitmap
	ends  *Cursor[int64]
	data  *Cursor[byte]
}

func (b *blobs) cursor() *blobCursor { return &blobCursor{b.nulls, b.ends.cursor(), b.data.cursor()} }

// at gives a row's bytes until the next call. They are empty for null.
func (c *blobCursor) at(row int) []byte {
	if c.nulls.Contains(uint32(row)) {
		return nil
	}
	var start int64
	if row > 0 {
		start = c.ends.At(row - 1)
	}
	return c.data.View(int(start), int(c.ends.At(row)))
}

func (c *blobCursor) close() {
	if c != nil {
		c.ends.Close()
		c.data.Close()
	}
}

// readMetadata reads the JSON with which complex columns begin.
func readMetadata(r *reader) (sides, *part) {
	var metadata struct {
		part
		FileNameBase string
	}
	parseJSON(r.name, r.section().data, &metadata)
	return sides{r.segment, metadata.FileNameBase}, &metadata.part
}
