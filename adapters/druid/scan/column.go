package scan

import (
	"encoding/json"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/fdw/types"
)

// column reads a table's column from one segment, whatever type the segment stores it in.
type column interface {
	// nulls flags a window's NULLs. It may give nil for none.
	nulls(window) flags
	array(window) arrow.Array
}

// cursors is the columns of one segment, as one goroutine reads them.
type cursors struct {
	segment *segment.Segment
	open    map[schema.Column]column
	closers []func()
	// dictionaryUpTo is the length of the longest dictionary that is worth sending whole.
	dictionaryUpTo int
	// err is the first failure. Readers go on with NULLs, and their caller checks it for each window.
	err error
}

func (c *cursors) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cursors) close() {
	for _, closeOne := range c.closers {
		closeOne()
	}
}

func closing[C interface{ Close() }](c *cursors, cursor C) C {
	c.closers = append(c.closers, cursor.Close)
	return cursor
}

func (c *cursors) column(wanted schema.Column) column {
	if c.open[wanted] == nil {
		c.open[wanted] = c.newColumn(wanted)
	}
	return c.open[wanted]
}

func (c *cursors) newColumn(wanted schema.Column) column {
	stored := c.segment.Column(wanted.Name)
	switch wanted.Kind {
	case schema.Time:
		return &instants{cursors: c, cursor: closing(c, c.segment.Time().Cursor())}
	case schema.Long:
		return newNumbers[int64](c, wanted)
	case schema.Double:
		return newNumbers[float64](c, wanted)
	case schema.Float:
		return newNumbers[float32](c, wanted)
	case schema.String:
		return newTexts(c, wanted)
	}
	if texts, ok := stored.(*segment.Strings); ok && texts.MultiValue() && wanted.Kind == schema.StringArray {
		return &lists{cursors: c, column: wanted, dictionary: texts.Dictionary(), cursor: closing(c, texts.Lists())}
	}
	if nested, ok := stored.(*segment.Documents); ok && wanted.Kind == schema.JSON {
		return &documents{cursors: c, column: wanted, cursor: closing(c, nested.Cursor())}
	}
	return &boxed{cursors: c, t: wanted.Kind.Type(), value: c.converted(wanted)}
}

// boxed is a column that is read value by value.
type boxed struct {
	*cursors
	t     types.Type
	value func(row int) types.Value
	flags flags
}

func (b *boxed) nulls(w window) flags {
	nulls := sized(&b.flags, w.len())
	for i := range nulls {
		nulls[i] = flag(b.value(w.row(i)) == nil)
	}
	return nulls
}

func (b *boxed) array(w window) arrow.Array {
	builder := types.NewBuilder(b.t)
	builder.Reserve(w.len())
	for i := range w.len() {
		b.fail(types.Append(builder, b.value(w.row(i))))
	}
	return builder.NewArray()
}

// converted reads any stored column as the wanted one.
func (c *cursors) converted(wanted schema.Column) func(row int) types.Value {
	convert := func(stored any) types.Value {
		value, err := wanted.Convert(stored)
		if c.fail(err); err != nil {
			return nil
		}
		return value
	}
	variants, ok := c.segment.Column(wanted.Name).(*segment.Variants)
	if !ok {
		stored := c.stored(wanted.Name)
		return func(row int) types.Value { return convert(stored(row)) }
	}
	const remembered = 1 << 14
	ids, known := closing(c, variants.Cursor()), map[uint32]types.Value{}
	return func(row int) types.Value {
		id := ids.At(row)
		value, ok := known[id]
		if !ok {
			if value = convert(variants.Value(int(id))); len(known) < remembered {
				known[id] = value
			}
		}
		return value
	}
}

// stored reads a column's values in the form that schema.Column.Convert takes.
func (c *cursors) stored(name string) func(row int) any {
	switch stored := c.segment.Column(name).(type) {
	case *segment.Longs:
		return storedNumbers(c, stored)
	case *segment.Doubles:
		return storedNumbers(c, stored)
	case *segment.Floats:
		return storedNumbers(c, stored)
	case *segment.Strings:
		return c.storedStrings(stored)
	case *segment.Complex:
		return closing(c, stored.Cursor()).Value
	case *segment.Documents:
		cursor := closing(c, stored.Cursor())
		return func(row int) any {
			text, ok := cursor.Append(nil, row)
			if !ok {
				return nil
			}
			return c.parsed(string(text))
		}
	}
	return func(int) any { return nil }
}

func storedNumbers[T segment.Number](c *cursors, stored *segment.Numbers[T]) func(int) any {
	cursor, nulls := closing(c, stored.Cursor()), stored.Nulls()
	return func(row int) any {
		if nulls != nil && nulls.ContainsInt(row) {
			return nil
		}
		return cursor.At(row)
	}
}

func (c *cursors) storedStrings(stored *segment.Strings) func(int) any {
	dictionary := stored.Dictionary()
	value := func(id uint32) any {
		if id == 0 && dictionary.HasNull() {
			return nil
		}
		return string(dictionary.Value(int(id)))
	}
	if !stored.MultiValue() {
		cursor := closing(c, stored.Cursor())
		return func(row int) any { return value(cursor.At(row)) }
	}
	cursor := closing(c, stored.Lists())
	return func(row int) any {
		_, ids := cursor.Append(nil, nil, row, row+1)
		switch len(ids) {
		case 0:
			return nil
		case 1:
			return value(ids[0])
		}
		values := make([]any, len(ids))
		for i, id := range ids {
			values[i] = value(id)
		}
		return values
	}
}

// parsed reads nested data for a column that is declared as something else.
func (c *cursors) parsed(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	c.fail(decoder.Decode(&value))
	return withNumbers(value)
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		f, _ := v.Float64()
		return f
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	}
	return value
}
