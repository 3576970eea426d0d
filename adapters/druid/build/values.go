package build

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// sideMark follows a column's name in the names of its further entries.
const sideMark = ".__"

// autoColumn begins a column in the format that Druid uses for arrays and nested data.
func (w *writer) autoColumn(name, logicalType string, hasNulls, enforced bool) {
	w.column(name, "COMPLEX", false, fmt.Sprintf(`"type":"nestedCommonFormat","logicalType":%q,"hasNulls":%t,"isVariantType":false,"enforceLogicalType":%t`, logicalType, hasNulls, enforced))
	w.bytes(0)
	w.varint(len(name))
	w.text(name)
}

// values holds the distinct values of such a column, in a table for each class.
// Numbers are spelled so that their bytes sort as they do, and arrays as their elements' refs.
type values struct {
	tables   [classes]table
	elements int    // counts those of all arrays added, distinct or not
	key      []byte // of the array being added

	// After sort:
	sorted [classes][]uint32
	places [classes][]uint32
	first  [classes + 1]int // the id of each class's first value
	local  []uint32         // zeros, by id, between calls of localize
}

// The classes, in the order of their ids.
const (
	stringClass = iota
	longClass
	doubleClass
	arrayClass
	classes
)

// ref is a value before the ids are known: its class, and its number in that table. Null is 0.
type ref uint32

const classShift = 30

func (v *values) add(class int, key string) ref {
	return ref(class)<<classShift | ref(v.tables[class].id(key))
}

func (v *values) string(s string) ref { return v.add(stringClass, s) }

func (v *values) long(n int64) ref { return v.number(longClass, uint64(n^math.MinInt64)) }

// double keeps Java's order, in which -0 is below 0, and all NaNs are one value above the rest.
func (v *values) double(f float64) ref {
	bits := int64(math.Float64bits(f))
	if math.IsNaN(f) {
		bits = 0x7FF8 << 48
	}
	return v.number(doubleClass, uint64(bits^(bits>>63|math.MinInt64)))
}

func (v *values) number(class int, key uint64) ref {
	var spelled [8]byte
	binary.BigEndian.PutUint64(spelled[:], key)
	return v.add(class, string(spelled[:]))
}

func (v *values) array(length int, element func(i int) ref) ref {
	v.key = v.key[:0]
	for i := range length {
		v.key = binary.BigEndian.AppendUint32(v.key, uint32(element(i)))
	}
	v.elements += length
	return v.add(arrayClass, string(v.key))
}

func (v *values) memory() (held, scratch int) {
	for i := range v.tables {
		h, s := v.tables[i].memory()
		held, scratch = held+h, scratch+s
	}
	return held + cap(v.key), scratch + 9*v.elements
}

// sort gives the values their ids. Arrays are sorted by the ids of their elements, so those replace the refs.
func (v *values) sort() {
	v.first[stringClass] = 1
	for class := range classes {
		t, order := &v.tables[class], &binaryOrder
		switch class {
		case stringClass:
			order = &textOrder
		case arrayClass:
			for element := range slices.Chunk(t.data, 4) {
				binary.BigEndian.PutUint32(element, v.id(ref(binary.BigEndian.Uint32(element))))
			}
		}
		v.sorted[class] = t.sorted(order)
		v.places[class] = places(v.sorted[class], v.first[class])
		v.first[class+1] = v.first[class] + t.len()
	}
	v.local = make([]uint32, v.count())
}

func (v *values) count() int { return v.first[classes] }

func (v *values) id(r ref) uint32 { return v.places[r>>classShift][r&(1<<classShift-1)] }

func (v *values) spelling(class int, id uint32) []byte {
	return v.tables[class].at(v.sorted[class][int(id)-v.first[class]])
}

// bits gives the stored form of a number.
func (v *values) bits(class int, id uint32) int64 {
	key := int64(binary.BigEndian.Uint64(v.spelling(class, id)))
	if class == longClass {
		return key ^ math.MinInt64
	}
	return key ^ (^key>>63 | math.MinInt64)
}

// localize renumbers ids from 0, keeping their order, and gives what each new id was.
func (v *values) localize(ids []uint32) (global []uint32) {
	for _, id := range ids {
		if v.local[id] == 0 {
			v.local[id], global = 1, push(global, id)
		}
	}
	slices.Sort(global)
	for i, id := range global {
		v.local[id] = uint32(i)
	}
	for i, id := range ids {
		ids[i] = v.local[id]
	}
	for _, id := range global {
		v.local[id] = 0
	}
	return global
}

// elementsOf lists the elements of rows that are arrays or null, and where each row's begin.
func (v *values) elementsOf(rows []uint32) (ids, offsets []uint32) {
	offsets = make([]uint32, len(rows)+1)
	for row, id := range rows {
		if offsets[row+1] = offsets[row]; id != 0 {
			offsets[row+1] += uint32(len(v.spelling(arrayClass, id)) / 4)
		}
	}
	ids = make([]uint32, 0, offsets[len(rows)])
	for _, id := range rows {
		if id != 0 {
			for element := range slices.Chunk(v.spelling(arrayClass, id), 4) {
				ids = append(ids, binary.BigEndian.Uint32(element))
			}
		}
	}
	return ids, offsets
}

// write adds the entries of the four dictionaries.
func (v *values) write(w *writer, name string) {
	w.begin(name + sideMark + "stringDictionary")
	w.dictionary(&v.tables[stringClass], v.sorted[stringClass], 1)
	for class, entry := range []string{longClass: "longDictionary", doubleClass: "doubleDictionary"} {
		if entry != "" {
			w.begin(name + sideMark + entry)
			w.fixed(len(v.sorted[class]), func(i int) {
				w.buf = binary.LittleEndian.AppendUint64(w.buf, uint64(v.bits(class, uint32(v.first[class]+i))))
			})
		}
	}
	w.begin(name + sideMark + "arrayDictionary")
	v.writeArrays(w)
}

// fixed writes a sorted dictionary of numbers, Druid's FixedIndexed.
func (w *writer) fixed(count int, item func(i int)) {
	const sorted = 2
	w.bytes(0, sorted)
	w.little32(count)
	for i := range count {
		item(i)
		w.spill()
	}
}

func (w *writer) fixedIDs(ids []uint32) {
	w.fixed(len(ids), func(i int) { w.little32(int(ids[i])) })
}

// writeArrays front-codes the arrays: in a bucket, each after the first leaves out what it shares with the one before.
func (v *values) writeArrays(w *writer) {
	const bucketSize = 4
	t, sorted := &v.tables[arrayClass], v.sorted[arrayClass]
	shared := func(i int) (n int) {
		if i%bucketSize > 0 {
			for a, b := t.at(sorted[i-1]), t.at(sorted[i]); n < len(a) && a[n] == b[n]; {
				n++
			}
		}
		return n / 4
	}
	var ends []uint32
	size := 0
	for i, id := range sorted {
		if i%bucketSize > 0 {
			size += varintSize(shared(i))
		} else if i > 0 {
			ends = append(ends, uint32(size))
		}
		rest := len(t.at(id))/4 - shared(i)
		size += varintSize(rest) + 4*rest
	}
	w.bytes(0, bucketSize, 0)
	w.varint(len(sorted))
	w.varint(4*len(ends) + size)
	w.reserve(4 * len(ends))(asStored(nil, ends))
	for i, id := range sorted {
		if i%bucketSize > 0 {
			w.varint(shared(i))
		}
		rest := t.at(id)[4*shared(i):]
		w.varint(len(rest) / 4)
		for element := range slices.Chunk(rest, 4) {
			w.little32(int(binary.BigEndian.Uint32(element)))
		}
		w.spill()
	}
}
