package build

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"path/filepath"

	"github.com/jackc/pgerrcode"
	"github.com/pierrec/lz4/v4"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	flushSize    = 256 << 10
	writerMemory = 2 << 20
)

// Druid maps each file whole, so none may pass 2 GB. An entry that begins past this starts a new one.
var chunkSize = 512 << 20

// writer streams named entries into a segment's files. It keeps its first error for finish.
// Headers are big-endian, and values in blocks little-endian.
type writer struct {
	ctx context.Context
	dir string
	err error

	file    *os.File
	chunks  int
	flushed int    // the bytes in file
	buf     []byte // what follows them
	size    int64  // of the closed files

	entry    string
	start    int
	contents []byte // the lines of meta.smoosh

	lz4   lz4.Compressor
	block []byte
}

func newWriter(ctx context.Context, dir string) *writer {
	return &writer{ctx: ctx, dir: dir, err: os.MkdirAll(dir, 0o755), buf: make([]byte, 0, 2*flushSize)}
}

func (w *writer) ok() bool {
	if w.err == nil {
		w.err = context.Cause(w.ctx)
	}
	return w.err == nil
}

func (w *writer) position() int { return w.flushed + len(w.buf) }

// begin ends the last entry, and starts one.
func (w *writer) begin(name string) {
	w.endEntry()
	if w.chunks == 0 || w.position() > chunkSize {
		w.closeChunk()
		if w.ok() {
			w.file, w.err = os.Create(filepath.Join(w.dir, fmt.Sprintf("%05d.smoosh", w.chunks)))
		}
		w.chunks++
	}
	w.entry, w.start = name, w.position()
	w.spill()
}

func (w *writer) endEntry() {
	if w.entry == "" {
		return
	}
	if w.ok() && w.position() > math.MaxInt32 {
		w.err = types.Errorf(pgerrcode.ProgramLimitExceeded, "column %q is too large for one Druid segment", w.entry)
	}
	w.contents = fmt.Appendf(w.contents, "%s,%d,%d,%d\n", w.entry, w.chunks-1, w.start, w.position())
}

func (w *writer) closeChunk() {
	w.flush()
	if w.file != nil {
		if err := w.file.Close(); w.err == nil {
			w.err = err
		}
	}
	w.size += int64(w.flushed)
	w.file, w.flushed = nil, 0
}

// finish writes the table of contents, and gives the size of all files.
func (w *writer) finish() (int64, error) {
	w.endEntry()
	w.closeChunk()
	if !w.ok() {
		return 0, w.err
	}
	contents := fmt.Appendf(nil, "v1,%d,%d\n%s", math.MaxInt32, w.chunks, w.contents)
	version := []byte{0, 0, 0, 9}
	return w.size + int64(len(contents)+len(version)), errors.Join(
		os.WriteFile(filepath.Join(w.dir, "meta.smoosh"), contents, 0o644),
		os.WriteFile(filepath.Join(w.dir, "version.bin"), version, 0o644))
}

func (w *writer) flush() {
	if len(w.buf) > 0 && w.ok() {
		_, w.err = w.file.Write(w.buf)
	}
	w.flushed, w.buf = w.position(), w.buf[:0]
}

// spill is called between the parts of anything long.
func (w *writer) spill() {
	if len(w.buf) >= flushSize {
		w.flush()
	}
}

func (w *writer) bytes(b ...byte) { w.buf = append(w.buf, b...) }
func (w *writer) text(s string)   { w.buf = append(w.buf, s...) }
func (w *writer) int32(n int)     { w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(n)) }
func (w *writer) int64(n int64)   { w.buf = binary.BigEndian.AppendUint64(w.buf, uint64(n)) }
func (w *writer) little32(n int)  { w.buf = binary.LittleEndian.AppendUint32(w.buf, uint32(n)) }

// varint writes seven bits a byte, the low ones first. The high bit marks the last byte.
func (w *writer) varint(n int) {
	for ; n >= 0x80; n >>= 7 {
		w.bytes(byte(n & 0x7F))
	}
	w.bytes(byte(n | 0x80))
}

func varintSize(n int) int { return (bits.Len(uint(n|1)) + 6) / 7 }

// reserve leaves room for what is known only later, and gives a function that fills it.
func (w *writer) reserve(size int) (fill func([]byte)) {
	at := w.position()
	for ; size > 0; size -= flushSize {
		w.spill()
		w.buf = append(w.buf, make([]byte, min(size, flushSize))...)
	}
	return func(data []byte) {
		if at >= w.flushed {
			copy(w.buf[at-w.flushed:], data)
		} else if w.flush(); w.ok() {
			_, w.err = w.file.WriteAt(data, int64(at))
		}
	}
}

// section writes a part with its length in front.
func (w *writer) section(body func()) {
	fill, start := w.reserve(4), w.position()
	body()
	fill(binary.BigEndian.AppendUint32(nil, uint32(w.position()-start)))
}

// list writes byte strings with a table of their ends, Druid's GenericIndexed.
func (w *writer) list(count int, sorted bool, item func(i int)) {
	w.bytes(1, flag(sorted))
	w.section(func() {
		w.int32(count)
		w.withEnds(count, binary.BigEndian, func(i int) {
			w.int32(0)
			item(i)
		})
	})
}

// null makes the list item that has just begun a null.
func (w *writer) null() { copy(w.buf[len(w.buf)-4:], "\xFF\xFF\xFF\xFF") }

// withEnds writes where each item ends, and then the items.
func (w *writer) withEnds(count int, order binary.ByteOrder, item func(i int)) {
	ends := make([]byte, 4*count)
	fill, start := w.reserve(len(ends)), w.position()
	for i := 0; i < count && w.err == nil; i++ {
		item(i)
		order.PutUint32(ends[4*i:], uint32(w.position()-start))
		w.spill()
	}
	fill(ends)
}

const (
	roaringKind = `{"type":"roaring"}`
	partFormat  = `"byteOrder":"LITTLE_ENDIAN","bitmapSerdeFactory":` + roaringKind
)

// column begins a column's entry with its descriptor. The part is the JSON members that are its kind's own.
func (w *writer) column(name, valueType string, multiValue bool, part string) {
	w.begin(name)
	w.section(func() {
		w.buf = fmt.Appendf(w.buf, `{"valueType":%q,"hasMultipleValues":%t,"parts":[{%s,%s}]}`, valueType, multiValue, part, partFormat)
	})
}

func flag(set bool) byte {
	if set {
		return 1
	}
	return 0
}
