package copyfmt

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/wire"
)

// controlLetters gives the letter that follows a backslash for each control character.
var controlLetters = [256]byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v'}

// Writer sends the data of COPY TO STDOUT.
type Writer struct {
	*Format
	conn    *wire.Conn
	env     *types.Env
	special [256]bool // the bytes that cannot be written as they are
	scratch []byte
	// preamble is the binary header until it is sent. Clients expect it in the same
	// message as the first row.
	preamble string
}

// NewWriter starts the data.
func (f *Format) NewWriter(conn *wire.Conn, env *types.Env) *Writer {
	w := &Writer{Format: f, conn: conn, env: env}
	special := "\b\f\n\r\t\v\\"
	if f.csv {
		special = "\n\r" + string(f.quote)
	}
	for _, b := range append([]byte(special), f.delimiter) {
		w.special[b] = true
	}
	conn.StartCopyOut(len(f.columns), f.Binary)
	if f.Binary {
		w.preamble = binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00"
	}
	if f.header {
		conn.SendCopyData(w.headerLine())
	}
	return w
}

func (w *Writer) headerLine() (line []byte) {
	for i, column := range w.columns {
		if i > 0 {
			line = append(line, w.delimiter)
		}
		line = w.protect(append(line, column.Name...), len(line), false)
	}
	return append(line, '\n')
}

// Write sends a batch of rows.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if !w.Binary {
		return w.conn.SendCopyRows(int(batch.NumRows()), w.lineEncoder(batch))
	}
	encode := wire.NewTupleEncoder(w.env, w.columns, batch)
	return w.conn.SendCopyRows(int(batch.NumRows()), func(dst []byte, row int) []byte {
		dst, w.preamble = append(dst, w.preamble...), ""
		return encode(dst, row)
	})
}

// Finish ends the data.
func (w *Writer) Finish() {
	if w.Binary {
		w.conn.SendCopyData([]byte(w.preamble + "\xff\xff"))
	}
	w.conn.EndCopyOut()
}

func (w *Writer) lineEncoder(batch arrow.RecordBatch) wire.RowEncoder {
	columns := batch.Columns()
	encoders := make([]wire.RowEncoder, len(columns))
	for i, values := range columns {
		encoders[i] = types.NewEncoder(w.env, w.columns[i].Type, false, values)
	}
	return func(dst []byte, row int) []byte {
		for i, encode := range encoders {
			if i > 0 {
				dst = append(dst, w.delimiter)
			}
			if columns[i].IsNull(row) {
				dst = append(dst, w.null...)
			} else {
				dst = w.protect(encode(dst, row), len(dst), w.forceQuote[i])
			}
		}
		return append(dst, '\n')
	}
}

// protect escapes or quotes the value at the end of dst. Few values need it, so they
// are encoded in place and rewritten only then.
func (w *Writer) protect(dst []byte, start int, forced bool) []byte {
	value := dst[start:]
	// Unquoted, these would read as NULL or as the end of the data.
	ambiguous := w.csv && (string(value) == w.null || len(w.columns) == 1 && string(value) == `\.`)
	if !forced && !ambiguous && !slices.ContainsFunc(value, func(b byte) bool { return w.special[b] }) {
		return dst
	}
	w.scratch = append(w.scratch[:0], value...)
	if w.csv {
		return w.appendQuoted(dst[:start], w.scratch)
	}
	return w.appendEscaped(dst[:start], w.scratch)
}

func (w *Writer) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, w.quote)
	for _, b := range value {
		if b == w.quote || b == w.escape {
			dst = append(dst, w.escape)
		}
		dst = append(dst, b)
	}
	return append(dst, w.quote)
}

func (w *Writer) appendEscaped(dst, value []byte) []byte {
	for _, b := range value {
		if w.special[b] {
			dst, b = append(dst, '\\'), cmp.Or(controlLetters[b], b)
		}
		dst = append(dst, b)
	}
	return dst
}
