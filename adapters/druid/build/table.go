package build

import (
	"hash/maphash"

	"github.com/pgweave/pgweave/adapters/druid/segment"
)

// table numbers distinct byte strings from 1, in the order in which they come.
// Unlike a map it holds no pointers for the collector to follow, and its size is known.
type table struct {
	data  []byte
	ends  []uint32 // by id
	slots []uint64 // a hash, and an id in the low half
}

var seed = maphash.MakeSeed()

func (t *table) len() int { return max(len(t.ends)-1, 0) }

func (t *table) at(id uint32) []byte { return t.data[t.ends[id-1]:t.ends[id]] }

func (t *table) id(value string) uint32 {
	if 3*len(t.ends) >= 2*len(t.slots) {
		t.grow()
	}
	hash, mask := maphash.String(seed, value)>>32, uint64(len(t.slots)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		switch slot := t.slots[i]; {
		case slot == 0:
			id, at := len(t.ends), len(t.data)
			t.data, t.ends = extend(t.data, len(value)), extend(t.ends, 1)
			copy(t.data[at:], value)
			t.ends[id], t.slots[i] = uint32(len(t.data)), hash<<32|uint64(id)
			return uint32(id)
		case slot>>32 == hash && string(t.at(uint32(slot))) == value:
			return uint32(slot)
		}
	}
}

func (t *table) grow() {
	if t.ends == nil {
		t.ends = []uint32{0}
	}
	old := t.slots
	t.slots = make([]uint64, max(2*len(old), 16))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			i := slot >> 32 & mask
			for t.slots[i] != 0 {
				i = (i + 1) & mask
			}
			t.slots[i] = slot
		}
	}
}

// memory counts what the table holds, and what sorting and indexing its values adds.
func (t *table) memory() (held, scratch int) {
	return cap(t.data) + sizeOf(t.ends) + sizeOf(t.slots), (sortMemory + 12) * len(t.ends)
}

// byteOrder gives each byte its place in an order of byte strings.
type byteOrder [256]byte

var binaryOrder, textOrder = func() (binary, text byteOrder) {
	for b := range 256 {
		binary[b], text[b] = byte(b), segment.Rank(byte(b))
	}
	return binary, text
}()

// sorted lists the ids by their values, and ends the table's growth. It sorts by
// seven bytes and how many are left, and then each run of ties by the next seven.
func (t *table) sorted(order *byteOrder) []uint32 {
	const step, more = 7, 8
	t.slots = nil
	items, spare := make([]keyed, t.len()), make([]keyed, t.len())
	for i := range items {
		items[i].id = uint32(i + 1)
	}
	type run struct{ from, to, depth uint32 }
	for runs := []run{{0, uint32(len(items)), 0}}; len(runs) > 0; {
		r := runs[len(runs)-1]
		runs = runs[:len(runs)-1]
		tied := items[r.from:r.to]
		for i := range tied {
			rest := t.at(tied[i].id)[r.depth:]
			key := uint64(min(len(rest), more))
			for j, b := range rest[:min(len(rest), step)] {
				key |= uint64(order[b]) << (56 - 8*j)
			}
			tied[i].key = key
		}
		sortKeyed(tied, spare)
		for from, to := r.from, r.from; from < r.to; from = to {
			for to < r.to && items[to].key == items[from].key {
				to++
			}
			if to-from > 1 {
				runs = append(runs, run{from, to, r.depth + step})
			}
		}
	}
	return idsOf(items)
}

// places is the inverse of a sorted list of ids: each one's position, counted from first. The id 0 keeps 0.
func places(sorted []uint32, first int) []uint32 {
	place := make([]uint32, len(sorted)+1)
	for i, id := range sorted {
		place[id] = uint32(first + i)
	}
	return place
}

// dictionary writes sorted strings, after a null if nulls is 1.
func (w *writer) dictionary(t *table, sorted []uint32, nulls int) {
	w.list(nulls+len(sorted), true, func(i int) {
		if i < nulls {
			w.null()
		} else {
			w.bytes(t.at(sorted[i-nulls])...)
		}
	})
}
