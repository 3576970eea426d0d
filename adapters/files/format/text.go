package format

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// ChunkBytes is about the size of a task's text.
	ChunkBytes     = 512 << 10
	maxRecordBytes = 64 << 20
)

// Compression splits a name into the rest and its ending .gz or .zst.
func Compression(name string) (rest, ending string) {
	if ending = strings.ToLower(path.Ext(name)); ending == ".gz" || ending == ".zst" {
		return name[:len(name)-len(ending)], ending
	}
	return name, ""
}

// Text is a text file's content in UTF-8.
type Text struct {
	File
	// Mark is the byte-order mark that the file starts with.
	Mark []byte
	// Line is the number of the line at which the next chunk starts.
	Line int64

	in      io.Reader
	rest    []byte
	ended   bool
	newline []byte
}

// NewText reads past the compression, the encoding and the byte-order mark.
func NewText(file File, data io.Reader, encoding string) (t *Text, err error) {
	t = &Text{File: file, Line: 1}
	switch _, ending := Compression(file.Name); {
	case file.Size == 0:
	case ending == ".gz":
		data, err = gzip.NewReader(bufio.NewReaderSize(data, 64<<10))
	case ending == ".zst":
		data, err = zstd.NewReader(data, zstd.WithDecoderConcurrency(1)) // which starts no goroutine
	}
	if err != nil {
		return nil, t.damaged(err)
	}
	in := bufio.NewReaderSize(data, 16)
	t.in = in
	start, err := in.Peek(3)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, t.damaged(err)
	}
	switch {
	case bytes.HasPrefix(start, []byte("\ufeff")):
		t.Mark = bytes.Clone(start)
		_, _ = in.Discard(3)
	case bytes.HasPrefix(start, []byte("\xff\xfe")), bytes.HasPrefix(start, []byte("\xfe\xff")):
		t.Mark, t.in = bytes.Clone(start[:2]), transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	case !IsUTF8(encoding):
		decoding, _ := htmlindex.Get(encoding)
		t.in = decoding.NewDecoder().Reader(in)
	}
	return t, nil
}

// IsUTF8 reports whether the option encoding asks for no conversion.
func IsUTF8(encoding string) bool {
	named, err := htmlindex.Get(encoding)
	return err != nil || named == unicode.UTF8
}

// WithText opens a text file for the time of a call.
func WithText(ctx context.Context, file File, encoding string, use func(*Text) error) error {
	data, err := file.Root.Open(ctx, file.Name)
	if err != nil {
		return err
	}
	defer data.Close()
	text, err := NewText(file, data, encoding)
	if err != nil {
		return err
	}
	return use(text)
}

func (t *Text) damaged(err error) error {
	if _, explained := errors.AsType[*types.Error](err); explained || errors.Is(err, context.Canceled) {
		return err
	}
	return types.Errorf(pgerrcode.BadCopyFileFormat, "file %q cannot be read past line %d: %v", t.Name, t.Line, err)
}

// Peek gives at least size bytes of what is left, or else all of it and true.
func (t *Text) Peek(size int) (_ []byte, all bool, _ error) {
	t.rest = slices.Grow(t.rest, max(0, size-len(t.rest)))
	for !t.ended && len(t.rest) < size {
		n, err := t.in.Read(t.rest[len(t.rest):size])
		t.rest = t.rest[:len(t.rest)+n]
		if t.ended = errors.Is(err, io.EOF); err != nil && !t.ended {
			return nil, false, t.damaged(err)
		}
	}
	return t.rest, t.ended, nil
}

// Skip drops bytes that Peek gave.
func (t *Text) Skip(size int) {
	if t.newline == nil {
		if t.newline = []byte("\n"); !bytes.Contains(t.rest, t.newline) {
			t.newline = []byte("\r")
		}
	}
	t.Line += int64(bytes.Count(t.rest[:size], t.newline))
	t.rest = t.rest[size:]
}

// Chunk is whole records.
type Chunk struct {
	Data []byte
	Line int64 // of the first
}

var chunks = sync.Pool{New: func() any { return new([ChunkBytes]byte) }}

// Release lets the chunk's memory be used again.
func (c Chunk) Release() {
	if cap(c.Data) == ChunkBytes {
		chunks.Put((*[ChunkBytes]byte)(c.Data[:ChunkBytes]))
	}
}

// Next gives the next chunk, which is empty at the end. whole measures the whole records that some text starts with.
func (t *Text) Next(whole func([]byte) int) (Chunk, error) {
	if t.ended && len(t.rest) == 0 {
		return Chunk{}, nil
	}
	t.rest = append(chunks.Get().(*[ChunkBytes]byte)[:0], t.rest...)
	for size := ChunkBytes; size <= maxRecordBytes; size *= 2 {
		data, all, err := t.Peek(size)
		if err != nil {
			return Chunk{}, err
		}
		end := len(data)
		if !all {
			end = whole(data)
		}
		if end > 0 || all {
			chunk := Chunk{data[:end], t.Line}
			t.Skip(end)
			t.rest = bytes.Clone(t.rest)
			return chunk, nil
		}
	}
	return Chunk{}, types.Errorf(pgerrcode.ProgramLimitExceeded, "file %q, line %d: the record is longer than %d MB, or has a quote that is never closed",
		t.Name, t.Line, maxRecordBytes>>20)
}

// Each visits the chunks until visit returns false.
func (t *Text) Each(whole func([]byte) int, visit func(Chunk) bool) error {
	for {
		chunk, err := t.Next(whole)
		if len(chunk.Data) == 0 || !visit(chunk) {
			return err
		}
	}
}

// CountLines estimates a text file's lines from its start.
func CountLines(ctx context.Context, file File) (lines float64, err error) {
	err = WithText(ctx, file, "", func(text *Text) error {
		head, all, err := text.Peek(64 << 10)
		if lines = float64(max(1, bytes.Count(head, []byte("\n")))); !all && err == nil {
			lines *= float64(file.Size) / float64(len(head))
			if _, ending := Compression(file.Name); ending != "" {
				lines *= 4
			}
		}
		return err
	})
	return lines, err
}

// CopyText writes the file that a target extends, and a line end if its last line has none.
func CopyText(ctx context.Context, to io.Writer, target Target, lineEnd string) error {
	return WithText(ctx, target.File, "", func(text *Text) error {
		if len(text.Mark) == 2 {
			return types.Unsupported("adding rows to a file in UTF-16")
		}
		_, err := to.Write(text.Mark)
		last := byte('\n')
		failure := text.Each(func(data []byte) int { return len(data) }, func(chunk Chunk) bool {
			defer chunk.Release()
			if last = chunk.Data[len(chunk.Data)-1]; err == nil {
				_, err = to.Write(chunk.Data)
			}
			return err == nil
		})
		if err == nil && last != '\n' && last != '\r' {
			_, err = fmt.Fprint(to, lineEnd)
		}
		if err != nil {
			return err
		}
		return failure
	})
}
