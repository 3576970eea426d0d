package segmenttest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw/types"
)

// ErrInconsistent says that two ways of reading a segment gave different answers.
var ErrInconsistent = errors.New("the segment contradicts itself")

// Compare gives the first difference between a segment and the table's rows, in their order.
func (t Table) Compare(s *segment.Segment) error {
	columns, err := Read(s)
	if err != nil {
		return err
	}
	if s.Rows() != len(t.Rows) {
		return fmt.Errorf("the segment has %d rows of %d", s.Rows(), len(t.Rows))
	}
	for i, c := range t.Columns {
		stored := columns[c.Name]
		for row, values := range t.Rows {
			var got types.Value
			if stored != nil {
				got = stored[row]
			}
			if c.Kind == schema.Time {
				got = types.Micros(got.(int64) * 1000)
			}
			if !Same(got, values[i]) {
				return fmt.Errorf("column %q, row %d: got %#v, want %#v", c.Name, row, got, values[i])
			}
		}
	}
	return nil
}

// Same is equality in which NaN is itself, and -0 is not 0.
func Same(a, b types.Value) bool {
	switch a := a.(type) {
	case []types.Value:
		b, ok := b.([]types.Value)
		return ok && slices.EqualFunc(a, b, Same)
	case []byte:
		b, ok := b.([]byte)
		return ok && slices.Equal(a, b)
	case float64:
		b, ok := b.(float64)
		return ok && (math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b))
	}
	return a == b
}

// Read gives each column's values. It also checks the other ways of reading
// them against those: every kind of cursor call, the bitmaps, and the searches.
func Read(s *segment.Segment) (map[string][]types.Value, error) {
	r := &reading{rows: s.Rows()}
	columns := map[string][]types.Value{}
	err := s.Guard(func() error {
		r.checkTimes(s)
		for _, r.name = range s.Names() {
			columns[r.name] = r.column(s.Column(r.name))
		}
		return r.err
	})
	return columns, err
}

type reading struct {
	rows int
	name string
	err  error
}

func (r *reading) expect(ok bool, what string) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("%w: %s of column %q", ErrInconsistent, what, r.name)
	}
}

func (r *reading) each(value func(row int) types.Value) []types.Value {
	values := make([]types.Value, r.rows)
	for row := range values {
		values[row] = value(row)
	}
	return values
}

func (r *reading) column(column segment.Column) []types.Value {
	switch c := column.(type) {
	case *segment.Longs:
		return numbers(r, c, func(n int64) types.Value { return n })
	case *segment.Doubles:
		return numbers(r, c, func(f float64) types.Value { return f })
	case *segment.Floats:
		return numbers(r, c, func(f float32) types.Value { return float64(f) })
	case *segment.Strings:
		return r.strings(c)
	case *segment.Variants:
		ids := items(r, c.Cursor())
		return r.each(func(row int) types.Value { return c.Value(int(ids[row])) })
	case *segment.Complex:
		cursor := c.Cursor()
		defer cursor.Close()
		return r.each(cursor.Value)
	case *segment.Documents:
		cursor := c.Cursor()
		defer cursor.Close()
		return r.each(func(row int) types.Value {
			if text, ok := cursor.Append(nil, row); ok {
				return string(text)
			}
			return nil
		})
	}
	return nil
}

func items[T segment.Item](r *reading, cursor *segment.Cursor[T]) []T {
	defer cursor.Close()
	all := cursor.Append(nil, 0, r.rows)
	same := func(a, b T) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) }
	for from := 0; from < r.rows; from += 5000 {
		to := min(from+5000, r.rows)
		r.expect(slices.EqualFunc(cursor.View(from, to), all[from:to], same), "View")
	}
	for _, step := range []int{3, 101} {
		var rows []uint32
		for row := 0; row < r.rows; row += step {
			rows = append(rows, uint32(row))
		}
		gathered := make([]T, len(rows))
		cursor.Gather(gathered, rows)
		r.expect(slices.EqualFunc(gathered, rows, func(item T, row uint32) bool { return same(item, all[row]) }), "Gather")
	}
	return all
}

func numbers[T segment.Number](r *reading, c *segment.Numbers[T], box func(T) types.Value) []types.Value {
	all := items(r, c.Cursor())
	return r.each(func(row int) types.Value {
		if c.Nulls() != nil && c.Nulls().ContainsInt(row) {
			r.expect(all[row] == 0, "the number under a null")
			return nil
		}
		return box(all[row])
	})
}

func (r *reading) dictionary(d *segment.Dictionary) (texts []types.Value) {
	for id := range d.Len() {
		if id == 0 && d.HasNull() {
			texts = append(texts, nil)
			continue
		}
		text := string(d.Value(id))
		at, found := d.Search(text)
		r.expect(found && at == id, "Search")
		texts = append(texts, text)
	}
	return texts
}

func (r *reading) strings(c *segment.Strings) []types.Value {
	texts := r.dictionary(c.Dictionary())
	var ends, ids []uint32
	if c.MultiValue() {
		lists := c.Lists()
		defer lists.Close()
		ends, ids = lists.Append([]uint32{0}, nil, 0, r.rows/2)
		ends, ids = lists.Append(ends, ids, r.rows/2, r.rows)
	} else {
		ids = items(r, c.Cursor())
	}
	holders := make([][]uint32, max(len(texts), 1))
	values := r.each(func(row int) types.Value {
		if !c.MultiValue() {
			holders[ids[row]] = append(holders[ids[row]], uint32(row))
			return texts[ids[row]]
		}
		var list []types.Value
		for _, id := range ids[ends[row]:ends[row+1]] {
			holders[id], list = append(holders[id], uint32(row)), append(list, texts[id])
		}
		if len(list) > 1 || len(list) == 1 && list[0] != nil {
			return list
		}
		holders[0] = append(holders[0], uint32(row))
		return nil
	})
	for id := 0; c.Indexed() && id < len(texts); id++ {
		r.expect(c.Bitmap(id).Equals(roaring.BitmapOf(holders[id]...)), "Bitmap")
	}
	return values
}

func (r *reading) checkTimes(s *segment.Segment) {
	r.name = segment.TimeColumn
	times := items(r, s.Time().Cursor())
	if !s.SortedByTime() {
		return
	}
	r.expect(slices.IsSorted(times), "the order")
	for row := 0; row < r.rows; row += r.rows/7 + 1 {
		for _, millis := range []int64{times[row], times[row] + 1, times[r.rows-1-row], times[r.rows-1-row] + 1} {
			r.expect(s.SearchTime(millis) == sort.Search(r.rows, func(i int) bool { return times[i] >= millis }), "SearchTime")
		}
	}
}
