package csv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/pgweave/pgweave/adapters/files/format"
)

// dialect is how a file is cut into fields.
type dialect struct {
	delimiter byte
	padded    bool // a space follows each delimiter
	null      string
}

const quote = '"'

var (
	errUnclosed   = errors.New("a quoted value is never closed")
	errAfterQuote = errors.New("a quoted value goes on after its closing quote")
)

// opens reports whether the quote at i starts a field. Any other is part of the value, as in 5" nail.
func (d dialect) opens(data []byte, i int) bool {
	if d.padded && i > 1 && data[i-1] == ' ' && data[i-2] == d.delimiter {
		return true
	}
	return i == 0 || data[i-1] == d.delimiter || data[i-1] == '\n' || data[i-1] == '\r'
}

// closing finds the quote that closes a value which starts at i, or gives -1.
func closing(data []byte, i int) (at int, doubled bool) {
	for {
		next := bytes.IndexByte(data[i:], quote)
		if next < 0 {
			return -1, doubled
		}
		if i += next + 1; i == len(data) || data[i] != quote {
			return i - 1, doubled
		}
		i, doubled = i+1, true
	}
}

// whole measures the whole records that data starts with.
func (d dialect) whole(data []byte) (size int) {
	data = bytes.TrimSuffix(data, []byte("\r")) // its \n may follow
	for i := 0; i < len(data); {
		stop := len(data)
		if next := bytes.IndexByte(data[i:], quote); next >= 0 {
			stop = i + next
		}
		for end := stop; end > i; end-- {
			if data[end-1] == '\n' || data[end-1] == '\r' {
				size = end
				break
			}
		}
		if i = stop + 1; stop < len(data) && d.opens(data, stop) {
			end, _ := closing(data, i)
			if end < 0 {
				break
			}
			i = end + 1
		}
	}
	return size
}

// records cuts text into fields. It takes the doubled quotes out of the text, in place.
type records struct {
	dialect
	data  []byte
	at    int
	line  int64 // that the next record starts on
	stops [256]bool
	cells []format.Cell
}

func (d dialect) records(data []byte, line int64) *records {
	r := &records{dialect: d, data: data, line: line}
	r.stops[d.delimiter], r.stops['\n'], r.stops['\r'] = true, true, true
	return r
}

func (r *records) more() bool { return r.at < len(r.data) }

// next reads a record into r.cells. If it fails, they end with the field that is at fault.
func (r *records) next() (err error) {
	data, i, cells, stops := r.data, r.at, r.cells[:0], &r.stops
	faulty := 0
	for {
		if i < len(data) && data[i] == quote {
			cell, end, failure := r.quoted(i + 1)
			if cells, i = append(cells, cell), end; failure != nil && err == nil {
				err, faulty = failure, len(cells)
			}
		} else {
			start := i
			for ; i+8 <= len(data); i += 8 {
				word := binary.LittleEndian.Uint64(data[i:])
				if marks := format.BytesEqual(word, r.delimiter) | format.BytesBelow(word, '\r'+1); marks != 0 {
					i += bits.TrailingZeros64(marks) / 8
					break
				}
			}
			for i < len(data) && !stops[data[i]] {
				i++
			}
			cell := format.Cell{Start: int32(start), End: int32(i)}
			if i-start == len(r.null) && string(data[start:i]) == r.null {
				cell = format.Null
			}
			cells = append(cells, cell)
		}
		if i == len(data) || data[i] != r.delimiter {
			break
		}
		if i++; r.padded && i < len(data) && data[i] == ' ' {
			i++
		}
	}
	if i+1 < len(data) && data[i] == '\r' && data[i+1] == '\n' {
		i++
	}
	if r.at, r.line, r.cells = min(i+1, len(data)), r.line+1, cells; err != nil {
		r.cells = cells[:faulty]
	}
	return err
}

func (r *records) quoted(start int) (_ format.Cell, next int, err error) {
	end, doubled := closing(r.data, start)
	if end < 0 {
		return format.Null, len(r.data), errUnclosed
	}
	r.line += int64(bytes.Count(r.data[start:end], []byte("\n")))
	for next = end + 1; next < len(r.data) && !r.stops[r.data[next]]; next++ {
		if r.data[next] != ' ' {
			err = errAfterQuote
		}
	}
	if doubled {
		// Quotes fill the gap, so that the text stays valid UTF-8.
		size := copy(r.data[start:], bytes.ReplaceAll(r.data[start:end], []byte(`""`), []byte(`"`)))
		for ; end > start+size; end-- {
			r.data[end-1] = quote
		}
	}
	return format.Cell{Start: int32(start), End: int32(end)}, next, err
}

// empty reports whether the record has nothing but delimiters and spaces, given where it started.
func (r *records) empty(start int) bool {
	for _, c := range r.data[start:r.at] {
		if !r.stops[c] && c != ' ' && c != '\t' {
			return false
		}
	}
	return true
}

func (r *records) text(cell format.Cell) string { return (&format.Grid{Data: r.data}).Text(cell) }
