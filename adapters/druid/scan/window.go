package scan

import (
	"slices"

	"github.com/pgweave/pgweave/adapters/druid/segment"
)

// windowRows is the length of a block of longs, and keeps a window's vectors in the CPU's cache.
const windowRows = 8192

// window is up to windowRows rows of a segment: those listed, in ascending order, or else from..to-1.
type window struct {
	from, to int
	rows     []uint32
}

func (w window) len() int {
	if w.rows != nil {
		return len(w.rows)
	}
	return w.to - w.from
}

func (w window) row(i int) int {
	if w.rows != nil {
		return int(w.rows[i])
	}
	return w.from + i
}

func (w window) slice(from, to int) window {
	if w.rows != nil {
		return window{rows: w.rows[from:to]}
	}
	return window{from: w.from + from, to: w.from + to}
}

// flags holds 1 or 0 for each row of a window, as numbers so that loops need no branch.
type flags = []uint8

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}

// keep narrows a window to its flagged rows. The buffer may be the window's own list.
func (w window) keep(passed flags, buffer *[]uint32) window {
	kept, n := sized(buffer, len(passed)), 0
	if w.rows == nil {
		for i, pass := range passed {
			kept[n] = uint32(w.from + i)
			n += int(pass)
		}
	} else {
		for i, row := range w.rows[:len(passed)] {
			kept[n] = row
			n += int(passed[i])
		}
	}
	if n == len(passed) {
		return w
	}
	return window{rows: kept[:n]}
}

// fetch gives a window's items, until the cursor or the buffer is used again.
func fetch[T segment.Item](cursor *segment.Cursor[T], w window, buffer *[]T) []T {
	if w.rows == nil {
		return cursor.View(w.from, w.to)
	}
	items := sized(buffer, len(w.rows))
	cursor.Gather(items, w.rows)
	return items
}

// sized gives n items of a buffer that is reused. They hold anything.
func sized[T any](buffer *[]T, n int) []T {
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	return *buffer
}

// extend makes a table at least n items long, with zeros.
func extend[T any](table []T, n int) []T { return append(table, make([]T, max(n-len(table), 0))...) }

// extendWith is extend with another value.
func extendWith[T any](table []T, n int, value T) []T {
	longer := extend(table, n)
	fill(longer[len(table):], value)
	return longer
}

func fill[T any](items []T, value T) {
	for i := range items {
		items[i] = value
	}
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
