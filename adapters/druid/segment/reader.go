package segment

import (
	"encoding/binary"
	"strconv"
)

// reader takes headers off the front of an entry. They are big-endian unless an order is given.
type reader struct {
	segment *Segment
	name    string
	data    []byte
}

func newReader(s *Segment, name string, data []byte) *reader { return &reader{s, name, data} }

func (s *Segment) entry(name string) *reader {
	data, ok := s.entries[name]
	check(ok, "%q is missing", name)
	return newReader(s, name, data)
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.data) {
		damaged("%q is cut short", r.name)
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte   { return r.take(1)[0] }
func (r *reader) int32() int   { return int(int32(binary.BigEndian.Uint32(r.take(4)))) }
func (r *reader) int64() int64 { return int64(binary.BigEndian.Uint64(r.take(8))) }
func (r *reader) count() int   { return r.size(binary.BigEndian) }

func (r *reader) size(order binary.ByteOrder) int {
	n := int32(order.Uint32(r.take(4)))
	if n < 0 {
		damaged("%q has a negative length", r.name)
	}
	return int(n)
}

// varint reads seven bits a byte, the low ones first. The high bit marks the last byte.
func (r *reader) varint() (n int) {
	for shift := 0; shift < 35; shift += 7 {
		b := r.byte()
		n |= int(b&0x7F) << shift
		if b >= 0x80 {
			return n
		}
	}
	damaged("%q has an overlong number", r.name)
	return 0
}

// skip takes the next byte if it is the given one.
func (r *reader) skip(b byte) bool {
	found := len(r.data) > 0 && r.data[0] == b
	if found {
		r.data = r.data[1:]
	}
	return found
}

// section takes a part that has its length in front.
func (r *reader) section() *reader { return newReader(r.segment, r.name, r.take(r.count())) }

func (r *reader) version(what string, least, most byte) byte {
	v := r.byte()
	if v < least || v > most {
		unknown("%s of version %d in %q", what, v, r.name)
	}
	return v
}

// list is a sequence of byte strings with a table of their ends, Druid's GenericIndexed.
type list struct {
	name   string
	length int
	sorted bool
	ends   []byte
	values []byte
	// A list of over 2 GB has 1<<shift values in each part, and little-endian ends.
	parts [][]byte
	shift int
}

func (r *reader) list() *list {
	version := r.version("a list", 1, 2)
	l := &list{name: r.name, sorted: r.byte() == 1}
	if version == 1 {
		body := r.section()
		l.length = body.count()
		l.ends, l.values = body.take(4*l.length), body.data
		return l
	}
	l.shift, l.length = r.count(), r.count()
	check(l.shift < 32 && l.length > 0, "%q has a bad list", r.name)
	base := string(r.section().data)
	l.ends = r.segment.entry(base + "_header").take(4 * l.length)
	for part := 0; part<<l.shift < l.length; part++ {
		l.parts = append(l.parts, r.segment.entry(base+"_value_"+strconv.Itoa(part)).data)
	}
	return l
}

// at gives a value, or nil for null. Each lies behind four bytes, which are -1 for null.
func (l *list) at(i int) []byte {
	if i < 0 || i >= l.length {
		damaged("%q refers to item %d of %d", l.name, i, l.length)
	}
	values, start, end := l.values, 0, 0
	if l.parts == nil {
		if end = int(binary.BigEndian.Uint32(l.ends[4*i:])); i > 0 {
			start = int(binary.BigEndian.Uint32(l.ends[4*i-4:]))
		}
	} else {
		values = l.parts[i>>l.shift]
		if end = int(binary.LittleEndian.Uint32(l.ends[4*i:])); i&(1<<l.shift-1) > 0 {
			start = int(binary.LittleEndian.Uint32(l.ends[4*i-4:]))
		}
	}
	if start+4 > end || end > len(values) {
		damaged("%q has a bad offset", l.name)
	}
	if start+4 == end && values[start] == 0xFF {
		return nil
	}
	return values[start+4 : end : end]
}
