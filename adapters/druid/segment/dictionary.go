package segment

import (
	"cmp"
	"encoding/binary"
	"sort"
	"unsafe"
)

// Dictionary holds a column's distinct strings in the order of Compare. Null, if present, has the id 0.
type Dictionary struct {
	plain   *list
	coded   *frontCoded
	length  int
	hasNull bool
}

func readDictionary(r *reader, p *part) *Dictionary {
	if r.skip(0x7F) && r.version("a dictionary", 0, 1) == 1 {
		coded := readFrontCoded(r, p, 1)
		return &Dictionary{coded: coded, length: coded.length, hasNull: coded.nulls == 1}
	}
	plain := r.list()
	return &Dictionary{plain: plain, length: plain.length, hasNull: plain.length > 0 && plain.at(0) == nil}
}

// Len counts the ids, null's included.
func (d *Dictionary) Len() int { return d.length }

// HasNull says whether the id 0 stands for null.
func (d *Dictionary) HasNull() bool { return d.hasNull }

// Value gives an id's string, which is empty for null. It lies in the mapped file,
// unless the dictionary is front-coded: Append reads those without allocating.
func (d *Dictionary) Value(id int) []byte {
	if d.plain != nil {
		return d.plain.at(id)
	}
	return d.coded.append(nil, id)
}

// Append adds an id's string to dst.
func (d *Dictionary) Append(dst []byte, id int) []byte {
	if d.plain != nil {
		return append(dst, d.plain.at(id)...)
	}
	return d.coded.append(dst, id)
}

// Search gives the first id whose string is not below the given one, or Len, and whether they are equal.
// It never gives null's id.
func (d *Dictionary) Search(value string) (id int, found bool) {
	first := 0
	if d.hasNull {
		first = 1
	}
	if d.plain != nil && !d.plain.sorted && d.length > first+1 {
		damaged("%q has an unsorted dictionary", d.plain.name)
	}
	var stored []byte
	id, found = sort.Find(d.length-first, func(i int) int {
		stored = d.Append(stored[:0], first+i)
		return Compare(value, unsafe.String(unsafe.SliceData(stored), len(stored)))
	})
	return first + id, found
}

// Compare orders UTF-8 strings as Druid does, by UTF-16 code unit. That is the order
// of their bytes, except that U+E000 to U+FFFF come after all higher characters.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(Rank(a[i]), Rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Rank maps a byte of UTF-8 to its place in the order of Compare.
func Rank(b byte) byte {
	switch {
	case b < 0xEE:
		return b
	case b < 0xF0:
		return b + 16
	default:
		return b - 2
	}
}

// frontCoded holds values in buckets. All but a bucket's first are stored as the length
// of a prefix that they share, and the rest.
type frontCoded struct {
	name       string
	length     int
	nulls      int  // 1 if null comes before the stored values
	unit       int  // the bytes in what lengths count
	chained    bool // whether a prefix is of the previous value, rather than the bucket's first
	bucketSize int
	order      binary.ByteOrder
	ends, data []byte
}

func readFrontCoded(r *reader, p *part, unit int) *frontCoded {
	f := &frontCoded{name: r.name, unit: unit, order: p.order()}
	f.chained = r.version("front coding", 0, 1) == 1 || unit > 1
	f.bucketSize, f.nulls = int(r.byte()), int(r.byte())
	stored := r.varint()
	body := newReader(r.segment, r.name, r.take(r.varint()))
	check(f.bucketSize > 0 && f.nulls <= 1 && stored <= len(body.data), "%q has a bad dictionary", r.name)
	f.length = stored + f.nulls
	f.ends, f.data = body.take(max(stored-1, 0)/f.bucketSize*4), body.data
	return f
}

func (f *frontCoded) append(dst []byte, id int) []byte {
	if id < 0 || id >= f.length {
		damaged("%q refers to item %d of %d", f.name, id, f.length)
	}
	if id -= f.nulls; id < 0 {
		return dst
	}
	r := reader{name: f.name, data: f.data}
	if bucket := id / f.bucketSize; bucket > 0 {
		r.take(int(f.order.Uint32(f.ends[4*bucket-4:])))
	}
	start := len(dst)
	dst = append(dst, r.take(r.varint()*f.unit)...)
	for left := id % f.bucketSize; left > 0; left-- {
		prefix := r.varint() * f.unit
		rest := r.take(r.varint() * f.unit)
		if prefix > len(dst)-start {
			damaged("%q has a bad prefix", f.name)
		}
		if f.chained || left == 1 {
			dst = append(dst[:start+prefix], rest...)
		}
	}
	return dst
}
