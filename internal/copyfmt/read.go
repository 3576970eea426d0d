package copyfmt

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/wire"
)

const (
	maxRowBytes   = 64 << 20
	byteOrderMark = "\xef\xbb\xbf"
)

// Reader decodes the data of COPY FROM STDIN.
type Reader struct {
	*Format
	env        *types.Env
	in         *bufio.Reader
	lineEnding string // of the first line
	// Line is the number of the row being read, counting the header.
	Line int64
	// Bytes is the amount of data that the rows so far held.
	Bytes int64
}

// field is a value's bytes, or nil for NULL.
type field = []byte

// NewReader decodes data, whose Read must repeat its error once it has one.
func (f *Format) NewReader(data io.Reader, env *types.Env) *Reader {
	return &Reader{Format: f, env: env, in: bufio.NewReader(data)}
}

func malformed(format string, args ...any) error {
	return types.Errorf(pgerrcode.BadCopyFileFormat, format, args...)
}

func tooLong() error {
	return types.Errorf(pgerrcode.ProgramLimitExceeded, "a row of COPY data is longer than %d bytes", maxRowBytes)
}

// Next returns a row's values, or io.EOF once the client has ended its data.
func (r *Reader) Next() ([]types.Value, error) {
	if r.Line == 0 {
		if err := r.readHeader(); err != nil {
			return nil, r.drain(err)
		}
	}
	fields, err := r.readFields()
	switch {
	case err != nil:
		return nil, r.drain(err)
	case len(fields) > len(r.columns):
		return nil, malformed("extra data after last expected column")
	}
	values := make([]types.Value, len(fields))
	for i, data := range fields {
		r.Bytes += int64(len(data)) + 1
		if values[i], err = wire.DecodeValue(r.env, r.columns[i].Type, r.Binary, data); err != nil {
			return nil, err
		}
	}
	if len(fields) < len(r.columns) {
		return nil, malformed(`missing data for column "%s"`, r.columns[len(fields)].Name)
	}
	return values, nil
}

// drain reads past an end marker, since the client may yet fail the COPY.
func (r *Reader) drain(err error) error {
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

func (r *Reader) skip(prefix string) bool {
	next, _ := r.in.Peek(len(prefix))
	if string(next) == prefix {
		_, _ = r.in.Discard(len(prefix))
		return true
	}
	return false
}

func (r *Reader) readHeader() error {
	if r.Binary {
		return r.readBinaryHeader()
	}
	r.skip(byteOrderMark)
	if !r.header {
		return nil
	}
	names, err := r.readFields()
	if err != nil || !r.matchHeader {
		return err
	}
	if len(names) != len(r.columns) {
		return malformed("wrong number of fields in header line: expected %d", len(r.columns))
	}
	for i, column := range r.columns {
		if string(names[i]) != column.Name {
			return malformed(`column name mismatch in header line field %d: got "%s", expected "%s"`, i+1, names[i], column.Name)
		}
	}
	return nil
}

func (r *Reader) readFields() ([]field, error) {
	r.Line++
	if r.Binary {
		return r.readTuple()
	}
	line, err := r.readLine()
	switch {
	case err != nil:
		return nil, err
	case string(line) == `\.`:
		return nil, io.EOF
	case len(line) == 0 && len(r.columns) == 0:
		return nil, nil
	case r.csv:
		return r.splitCSV(line), nil
	}
	return r.splitText(line)
}

// readLine reads up to a line end that is neither quoted nor escaped.
func (r *Reader) readLine() ([]byte, error) {
	var line []byte
	var quoted, escaped bool
	for len(line) <= maxRowBytes {
		b, err := r.in.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case err != nil && quoted:
			return nil, malformed("unterminated CSV quoted field")
		case err != nil && len(line) > 0:
			return line, nil
		case err != nil:
			return nil, io.EOF
		case escaped:
			escaped = false
		case !r.csv && b == '\\', quoted && b == r.escape && b != r.quote:
			escaped = true
		case r.csv && b == r.quote:
			quoted = !quoted
		case !quoted && (b == '\n' || b == '\r'):
			return line, r.endLine(b, string(line) == `\.`)
		}
		line = append(line, b)
	}
	return nil, tooLong()
}

// endLine takes a line's end. All lines must end alike, or a stray carriage return
// in a value would split its row.
func (r *Reader) endLine(first byte, last bool) error {
	ending := string(first)
	if first == '\r' && r.skip("\n") {
		ending = "\r\n"
	}
	if r.lineEnding == "" {
		r.lineEnding = ending
	}
	if ending != r.lineEnding && !last {
		return malformed("literal newline or carriage return found in data")
	}
	return nil
}

// splitCSV and splitText stop at one field too many.
func (r *Reader) splitCSV(line []byte) []field {
	var fields []field
	value, quoted, wasQuoted := field{}, false, false
	for i := 0; i <= len(line) && len(fields) <= len(r.columns); i++ {
		switch {
		case i == len(line) || !quoted && line[i] == r.delimiter:
			n := len(fields)
			if n < len(r.columns) && string(value) == r.null && (!wasQuoted && !r.forceNotNull[n] || wasQuoted && r.forceNull[n]) {
				value = nil
			}
			fields, value, wasQuoted = append(fields, value), field{}, false
		case quoted && line[i] == r.escape && i+1 < len(line) && (line[i+1] == r.escape || line[i+1] == r.quote):
			i++
			value = append(value, line[i])
		case line[i] == r.quote:
			quoted, wasQuoted = !quoted, true
		default:
			value = append(value, line[i])
		}
	}
	return fields
}

func (r *Reader) splitText(line []byte) ([]field, error) {
	var fields []field
	value, start := field{}, 0
	for i := 0; i <= len(line) && len(fields) <= len(r.columns); i++ {
		switch {
		case i == len(line) || line[i] == r.delimiter:
			if string(line[start:i]) == r.null {
				value = nil
			}
			fields, value, start = append(fields, value), field{}, i+1
		case line[i] != '\\':
			value = append(value, line[i])
		case i+1 < len(line) && line[i+1] == '.':
			return nil, malformed("end-of-copy marker corrupt")
		case i+1 < len(line):
			b, size := unescape(line[i+1:])
			value, i = append(value, b), i+size
		}
	}
	return fields, nil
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

func (r *Reader) readBytes(n int) ([]byte, error) {
	data := make([]byte, n)
	_, err := io.ReadFull(r.in, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = malformed("unexpected EOF in COPY data")
	}
	return data, err
}

// readCounted reads a length and so many bytes, up to a limit.
func (r *Reader) readCounted(limit int) (field, error) {
	word, err := r.readBytes(4)
	switch size := int(int32(binary.BigEndian.Uint32(word))); {
	case err != nil || size == -1:
		return nil, err
	case size < 0:
		return nil, malformed("invalid field size")
	case size > limit:
		return nil, tooLong()
	default:
		return r.readBytes(size)
	}
}

func (r *Reader) readBinaryHeader() error {
	head, err := r.readBytes(len(binarySignature) + 4)
	if err != nil {
		return err
	}
	// The upper half of the flags marks changes that a reader cannot ignore.
	if !bytes.HasPrefix(head, []byte(binarySignature+"\x00\x00")) {
		return malformed("COPY file signature not recognized")
	}
	_, err = r.readCounted(maxRowBytes)
	return err
}

func (r *Reader) readTuple() ([]field, error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	word, err := r.readBytes(2)
	switch count := int(int16(binary.BigEndian.Uint16(word))); {
	case err != nil:
		return nil, err
	case count == -1:
		return nil, io.EOF
	case count != len(r.columns):
		return nil, malformed("row field count is %d, expected %d", count, len(r.columns))
	}
	fields, room := make([]field, len(r.columns)), maxRowBytes
	for i := range fields {
		if fields[i], err = r.readCounted(room); err != nil {
			return nil, err
		}
		room -= len(fields[i])
	}
	return fields, nil
}
