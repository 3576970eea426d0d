package copyfmt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	maxRowBytes   = 64 << 20
	byteOrderMark = "\xef\xbb\xbf"
)

// records splits the data of COPY FROM STDIN into rows of fields.
type records struct {
	*Format
	in         *bufio.Reader
	lineEnding string // of the first line
	special    [256]bool
	number     int64 // of the row being read, counting the header
	// Bytes is the amount of data that the rows so far held.
	Bytes int64

	line   []byte
	data   []byte // the row's values, end to end
	fields []field
}

// field is the place of a value in data.
type field struct {
	start, end int
	null       bool
}

func (f *Format) newRecords(data io.Reader) records {
	r := records{Format: f, in: bufio.NewReaderSize(data, 64<<10)}
	for _, b := range []byte{'\n', '\r', '\\', f.quote, f.escape} {
		r.special[b] = true
	}
	return r
}

func malformed(format string, args ...any) error {
	return types.Errorf(pgerrcode.BadCopyFileFormat, format, args...)
}

func tooLong() error {
	return types.Errorf(pgerrcode.ProgramLimitExceeded, "a row of COPY data is longer than %d bytes", maxRowBytes)
}

// drain reads past an end marker, since the client may yet fail the COPY.
func (r *records) drain(err error) error {
	if errors.Is(err, io.EOF) {
		extra, err := io.Copy(io.Discard, r.in)
		if err != nil {
			return err
		}
		if extra > 0 && r.Binary {
			return malformed("received copy data after EOF marker")
		}
	}
	return err
}

func (r *records) skip(prefix string) bool {
	next, _ := r.in.Peek(len(prefix))
	if string(next) == prefix {
		_, _ = r.in.Discard(len(prefix))
		return true
	}
	return false
}

func (r *records) readHeader() error {
	if r.Binary {
		return r.readBinaryHeader()
	}
	r.skip(byteOrderMark)
	if !r.header {
		return nil
	}
	if err := r.readFields(); err != nil || !r.matchHeader {
		return err
	}
	if len(r.fields) != len(r.columns) {
		return malformed("wrong number of fields in header line: expected %d", len(r.columns))
	}
	for i, column := range r.columns {
		if name := r.data[r.fields[i].start:r.fields[i].end]; string(name) != column.Name {
			return malformed(`column name mismatch in header line field %d: got "%s", expected "%s"`, i+1, name, column.Name)
		}
	}
	return nil
}

func (r *records) readFields() error {
	r.number++
	if r.data, r.fields = r.data[:0], r.fields[:0]; r.Binary {
		return r.readTuple()
	}
	err := r.readLine()
	switch r.Bytes += int64(len(r.line) + len(r.lineEnding)); {
	case err != nil:
		return err
	case string(r.line) == `\.`:
		return io.EOF
	case len(r.line) == 0 && len(r.columns) == 0:
		return nil
	case r.csv:
		r.splitCSV(r.line)
		return nil
	}
	return r.splitText(r.line)
}

// readLine reads up to a line end that is neither quoted nor escaped.
func (r *records) readLine() error {
	var quoted, escaped bool
	for r.line = r.line[:0]; len(r.line) <= maxRowBytes; {
		switch _, err := r.in.Peek(1); {
		case err == nil:
		case !errors.Is(err, io.EOF):
			return err
		case quoted:
			return malformed("unterminated CSV quoted field")
		case len(r.line) > 0:
			return nil
		default:
			return io.EOF
		}
		window, _ := r.in.Peek(r.in.Buffered())
		for i, b := range window {
			switch {
			case escaped:
				escaped = false
			case !r.special[b]:
			case !r.csv && b == '\\', quoted && b == r.escape && b != r.quote:
				escaped = true
			case r.csv && b == r.quote:
				quoted = !quoted
			case !quoted && (b == '\n' || b == '\r'):
				r.line = append(r.line, window[:i]...)
				_, _ = r.in.Discard(i + 1)
				return r.endLine(b, string(r.line) == `\.`)
			}
		}
		r.line = append(r.line, window...)
		_, _ = r.in.Discard(len(window))
	}
	return tooLong()
}

// endLine takes a line's end. All lines must end alike, or a stray carriage return
// in a value would split its row.
func (r *records) endLine(first byte, last bool) error {
	ending := "\n"
	if first == '\r' {
		if ending = "\r"; r.skip("\n") {
			ending = "\r\n"
		}
	}
	if r.lineEnding == "" {
		r.lineEnding = ending
	}
	if ending != r.lineEnding && !last {
		return malformed("literal newline or carriage return found in data")
	}
	return nil
}

// plain counts the bytes at the start of text that stand for themselves.
func (r *records) plain(text []byte) int {
	for i, b := range text {
		if b == r.delimiter || r.special[b] {
			return i
		}
	}
	return len(text)
}

// splitCSV and splitText stop at one field too many.
func (r *records) splitCSV(line []byte) {
	start, quoted, wasQuoted := 0, false, false
	for i := 0; i <= len(line) && len(r.fields) <= len(r.columns); i++ {
		run := r.plain(line[i:])
		switch r.data, i = append(r.data, line[i:i+run]...), i+run; {
		case i == len(line) || !quoted && line[i] == r.delimiter:
			n := len(r.fields)
			null := n < len(r.columns) && string(r.data[start:]) == r.null && (!wasQuoted && !r.forceNotNull[n] || wasQuoted && r.forceNull[n])
			r.fields, start, wasQuoted = append(r.fields, field{start, len(r.data), null}), len(r.data), false
		case quoted && line[i] == r.escape && i+1 < len(line) && (line[i+1] == r.escape || line[i+1] == r.quote):
			i++
			r.data = append(r.data, line[i])
		case line[i] == r.quote:
			quoted, wasQuoted = !quoted, true
		default:
			r.data = append(r.data, line[i])
		}
	}
}

func (r *records) splitText(line []byte) error {
	start, written := 0, 0
	for i := 0; i <= len(line) && len(r.fields) <= len(r.columns); i++ {
		run := r.plain(line[i:])
		switch r.data, i = append(r.data, line[i:i+run]...), i+run; {
		case i == len(line) || line[i] == r.delimiter:
			r.fields = append(r.fields, field{start, len(r.data), string(line[written:i]) == r.null})
			start, written = len(r.data), i+1
		case line[i] != '\\':
			r.data = append(r.data, line[i])
		case i+1 < len(line) && line[i+1] == '.':
			return malformed("end-of-copy marker corrupt")
		case i+1 < len(line):
			b, size := unescape(line[i+1:])
			r.data, i = append(r.data, b), i+size
		}
	}
	return nil
}

// unescape decodes what follows a backslash.
func unescape(text []byte) (b byte, size int) {
	base, start := 8, 0
	if text[0] == 'x' {
		base, start = 16, 1
	}
	for end := min(3, len(text)); end > start; end-- {
		if n, err := strconv.ParseUint(string(text[start:end]), base, 16); err == nil {
			return byte(n), end
		}
	}
	if control := bytes.IndexByte(controlLetters[:], text[0]); control > 0 {
		return byte(control), 1
	}
	return text[0], 1
}

// readBytes adds so many bytes to the row's data, and gives them.
func (r *records) readBytes(n int) ([]byte, error) {
	start := len(r.data)
	r.data, r.Bytes = slices.Grow(r.data, n)[:start+n], r.Bytes+int64(n)
	_, err := io.ReadFull(r.in, r.data[start:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = malformed("unexpected EOF in COPY data")
	}
	return r.data[start:], err
}

// readCounted reads a length and so many bytes.
func (r *records) readCounted() (field, error) {
	word, err := r.readBytes(4)
	switch size := int(int32(binary.BigEndian.Uint32(word))); {
	case err != nil || size == -1:
		return field{null: true}, err
	case size < 0:
		return field{}, malformed("invalid field size")
	case len(r.data)+size > maxRowBytes:
		return field{}, tooLong()
	default:
		_, err = r.readBytes(size)
		return field{start: len(r.data) - size, end: len(r.data)}, err
	}
}

func (r *records) readBinaryHeader() error {
	head, err := r.readBytes(len(binarySignature) + 4)
	if err != nil {
		return err
	}
	// The upper half of the flags marks changes that a reader cannot ignore.
	if !bytes.HasPrefix(head, []byte(binarySignature+"\x00\x00")) {
		return malformed("COPY file signature not recognized")
	}
	_, err = r.readCounted()
	return err
}

func (r *records) readTuple() error {
	if _, err := r.in.Peek(1); err != nil {
		return err
	}
	word, err := r.readBytes(2)
	switch count := int(int16(binary.BigEndian.Uint16(word))); {
	case err != nil:
		return err
	case count == -1:
		return io.EOF
	case count != len(r.columns):
		return malformed("row field count is %d, expected %d", count, len(r.columns))
	}
	for range r.columns {
		next, err := r.readCounted()
		if err != nil {
			return err
		}
		r.fields = append(r.fields, next)
	}
	return nil
}
