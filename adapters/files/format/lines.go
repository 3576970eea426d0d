package format

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// LineWriter encodes batches on several cores, and writes them in order.
type LineWriter struct {
	io.Closer
	// Out takes text that goes before the rows.
	Out     io.Writer
	encode  func(dst []byte, batch arrow.RecordBatch) ([]byte, error)
	pending []chan encoded
	spare   [][]byte
}

type encoded struct {
	text []byte
	err  error
}

// NewLineWriter compresses as the target's name says. encode appends the lines of a batch.
func NewLineWriter(to io.Writer, target Target, encode func(dst []byte, batch arrow.RecordBatch) ([]byte, error)) (*LineWriter, error) {
	if !IsUTF8(target.Options[EncodingOption]) {
		return nil, types.Unsupported("writing a file in another encoding than UTF-8")
	}
	w := &LineWriter{Closer: io.NopCloser(nil), Out: to, encode: encode}
	switch _, ending := Compression(target.File.Name); ending {
	case ".gz":
		packer := gzip.NewWriter(to)
		w.Closer, w.Out = packer, packer
	case ".zst":
		packer, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		w.Closer, w.Out = packer, packer
	}
	return w, nil
}

// Workers is how many pieces of one file are decoded or encoded at once.
func Workers() int { return min(fdw.Cores, 8) }

// Write implements Writer.
func (w *LineWriter) Write(batch arrow.RecordBatch) error {
	var buffer []byte
	if n := len(w.spare); n > 0 {
		buffer, w.spare = w.spare[n-1], w.spare[:n-1]
	}
	done := make(chan encoded, 1)
	w.pending = append(w.pending, done)
	go func() {
		text, err := w.encode(buffer, batch)
		done <- encoded{text, err}
	}()
	return w.flush(Workers())
}

func (w *LineWriter) flush(keep int) error {
	for len(w.pending) > keep {
		next := <-w.pending[0]
		if w.pending = w.pending[1:]; next.err != nil {
			return next.err
		}
		if _, err := w.Out.Write(next.text); err != nil {
			return err
		}
		w.spare = append(w.spare, next.text[:0])
	}
	return nil
}

// Close implements Writer.
func (w *LineWriter) Close() error {
	if err := w.flush(0); err != nil {
		return err
	}
	return w.Closer.Close()
}
