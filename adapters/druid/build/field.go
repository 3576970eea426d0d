package build

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// field is the values at one path of a JSON column: scalars, and arrays of scalars.
type field struct {
	cells    []cell
	types    typeSet
	anyArray bool
}

type cell struct {
	row   uint32
	value ref
}

// typeSet has Druid's bit for each type that a field holds.
type typeSet byte

const (
	stringType typeSet = 1
	longType   typeSet = 1 << 2
	doubleType typeSet = 1 << 3

	stringArrayType typeSet = 1 << 4
	longArrayType   typeSet = 1 << 5
	doubleArrayType typeSet = 1 << 6
	arrayTypes              = stringArrayType | longArrayType | doubleArrayType
)

// widest gives the one scalar type that holds all those in the set, and the type of its arrays.
func (s typeSet) widest() (scalar, array typeSet) {
	switch {
	case s&stringType != 0:
		return stringType, stringArrayType
	case s&doubleType != 0:
		return doubleType, doubleArrayType
	default:
		return longType, longArrayType
	}
}

// typeOf gives a scalar's type, or none for null. To Druid, booleans are longs.
func typeOf(value jsonb.Value) typeSet {
	switch value.Kind {
	case jsonb.Null:
		return 0
	case jsonb.String:
		return stringType
	case jsonb.Number:
		if _, ok := asLong(value.Text); !ok {
			return doubleType
		}
	}
	return longType
}

func (f *field) add(v *values, row int, value jsonb.Value) {
	if value.Kind != jsonb.Array {
		t := typeOf(value)
		f.types, f.cells = f.types|t, push(f.cells, cell{uint32(row), v.scalar(value, t)})
		return
	}
	var found typeSet
	for _, element := range value.Elems {
		found |= typeOf(element)
	}
	scalar, array := found.widest()
	if f.anyArray = true; found != 0 {
		f.types |= array
	}
	f.cells = push(f.cells, cell{uint32(row), v.array(len(value.Elems), func(i int) ref { return v.scalar(value.Elems[i], scalar) })})
}

// scalar converts a value to a type that is as wide as its own or wider, as Druid does within an array.
func (v *values) scalar(value jsonb.Value, to typeSet) ref {
	text := value.Text
	if value.Kind == jsonb.Bool && to != stringType {
		text = strconv.Itoa(int(flag(text == "true")))
	}
	switch {
	case value.Kind == jsonb.Null:
		return 0
	case to == longType:
		n, _ := asLong(text)
		return v.long(n)
	case to == stringType && typeOf(value) != doubleType:
		return v.string(text)
	}
	f, _ := strconv.ParseFloat(text, 64)
	if to == stringType {
		return v.string(javaText(f))
	}
	return v.double(f)
}

// javaText spells a finite number as Java's Double.toString does.
func javaText(f float64) string {
	digits, exponent := strconv.FormatFloat(f, 'f', -1, 64), ""
	if size := math.Abs(f); size != 0 && (size < 1e-3 || size >= 1e7) {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(f, 'E', -1, 64), "E")
		power, _ := strconv.Atoi(exponent)
		exponent = "E" + strconv.Itoa(power)
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}

// storedTypes gives arrays that had only nulls, or nothing, a type.
func (f *field) storedTypes() typeSet {
	if _, array := f.types.widest(); f.anyArray && f.types&arrayTypes == 0 {
		return f.types | array
	}
	return f.types
}

// write stores the field's own ids, with what they stand for and their bitmaps.
// A field of one type also has its numbers, or the bitmaps of its arrays' elements.
func (f *field) write(w *writer, v *values, rows int, order []uint32) {
	global := make([]uint32, rows)
	for _, c := range f.cells {
		global[c.row] = v.id(c.value)
	}
	global = arrange(global, order)
	ids := slices.Clone(global)
	dictionary := v.localize(ids)
	w.bytes(compressedStrings)
	w.int32(0)
	w.fixedIDs(dictionary)

	fill, start := w.reserve(8), w.position()
	var sizes [8]byte // of the longs and of the doubles
	switch f.storedTypes() {
	case longType:
		writeNumbers(w, numbersOf(v, longClass, global, func(bits int64) int64 { return bits }))
		binary.LittleEndian.PutUint32(sizes[:], uint32(w.position()-start))
	case doubleType:
		writeNumbers(w, numbersOf(v, doubleClass, global, func(bits int64) float64 { return math.Float64frombits(uint64(bits)) }))
		binary.LittleEndian.PutUint32(sizes[4:], uint32(w.position()-start))
	}
	fill(sizes[:])
	w.ids(ids, len(dictionary))
	w.bitmaps(ids, nil, len(dictionary))

	if t := f.storedTypes(); t == stringArrayType || t == longArrayType || t == doubleArrayType {
		if elements, offsets := v.elementsOf(global); len(elements) > 0 {
			dictionary = v.localize(elements)
			w.fixedIDs(dictionary)
			w.bitmaps(elements, offsets, len(dictionary))
		}
	}
}

func numbersOf[T number](v *values, class int, ids []uint32, convert func(bits int64) T) []T {
	numbers := make([]T, len(ids))
	for row, id := range ids {
		if id != 0 {
			numbers[row] = convert(v.bits(class, id))
		}
	}
	return numbers
}
