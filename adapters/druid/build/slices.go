package build

import (
	"cmp"
	"slices"
	"unsafe"
)

// extend adds n zero values. It grows by half at a time, where append would copy a long slice far more often.
func extend[T any](s []T, n int) []T {
	if n > cap(s)-len(s) {
		s = append(make([]T, 0, len(s)+max(n, len(s)/2)), s...)
	}
	return s[:len(s)+n]
}

func push[T any](s []T, value T) []T {
	s = extend(s, 1)
	s[len(s)-1] = value
	return s
}

func sizeOf[T any](s []T) int {
	var item T
	return cap(s) * int(unsafe.Sizeof(item))
}

// arrange gives the values in an order of rows, or themselves if there is none.
func arrange[T any](values []T, order []uint32) []T {
	if order == nil {
		return values
	}
	arranged := make([]T, len(order))
	for i, row := range order {
		arranged[i] = values[row]
	}
	return arranged
}

// rowAt is the row that an order puts in a place.
func rowAt(order []uint32, place int) int {
	if order == nil {
		return place
	}
	return int(order[place])
}

func rowsWhere(count int, matches func(row int) bool) []uint32 {
	rows := make([]uint32, 0, count)
	for row := range count {
		if matches(row) {
			rows = append(rows, uint32(row))
		}
	}
	return rows
}

// keyed is an id with what it is sorted by.
type keyed struct {
	key uint64
	id  uint32
}

// sortMemory is the bytes that sorting takes for each item.
const sortMemory = 2 * int(unsafe.Sizeof(keyed{}))

// sortKeyed is a stable radix sort, which passes only over the bytes in which the keys differ.
func sortKeyed(items, spare []keyed) {
	if len(items) < 64 {
		slices.SortStableFunc(items, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
		return
	}
	var differing uint64
	for _, item := range items {
		differing |= item.key ^ items[0].key
	}
	from, to := items, spare[:len(items)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, item := range from {
			next[byte(item.key>>shift)]++
		}
		at := 0
		for digit, count := range next {
			next[digit], at = at, at+count
		}
		for _, item := range from {
			digit := byte(item.key >> shift)
			to[next[digit]] = item
			next[digit]++
		}
		from, to = to, from
	}
	copy(items, from)
}

func idsOf(items []keyed) []uint32 {
	ids := make([]uint32, len(items))
	for i, item := range items {
		ids[i] = item.id
	}
	return ids
}
