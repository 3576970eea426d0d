package broker

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// scanRows reads a scan's batches. Each has its segment's types after its rows.
type scanRows struct {
	*reply
	layout  *layout
	sorted  bool
	names   []string
	outputs []scanOutput

	stored []schema.Kind // for each name
	cells  [][]byte
	buffer []byte
	rest   []byte // of the batch's rows
}

type scanOutput struct {
	builder  array.Builder
	column   schema.Column
	cell     int // -1 for a constant
	constant types.Value
}

func (t *translation) readScan(answer *reply, builders []array.Builder) *scanRows {
	names := t.native["columns"].([]string)
	s := &scanRows{reply: answer, layout: t.layout, sorted: t.order != nil, names: names, stored: make([]schema.Kind, len(names)), cells: make([][]byte, len(names))}
	for i, e := range t.outputs {
		out := scanOutput{builder: builders[i], cell: -1}
		if c, ok := t.column(e); ok {
			out.column, out.cell = c, slices.Index(names, c.Name)
		} else {
			out.constant = e.(*plan.Const).Value
		}
		s.outputs = append(s.outputs, out)
	}
	return s
}

// Append implements relational.Rows.
func (s *scanRows) Append() (int, error) {
	for s.rest = bytes.TrimLeft(s.rest, ", \n\r\t"); len(s.rest) <= len("]"); s.rest = bytes.TrimLeft(s.rest, ", \n\r\t") {
		if err := s.more(); err != nil {
			return 0, err
		}
		if err := s.readBatch(); err != nil {
			return 0, s.explain(err)
		}
	}
	size := len(s.rest)
	if err := s.splitRow(); err != nil {
		return 0, s.explain(err)
	}
	for i := range s.outputs {
		if err := s.appendValue(&s.outputs[i]); err != nil {
			return 0, s.explain(err)
		}
	}
	return size - len(s.rest), nil
}

func (s *scanRows) splitRow() error {
	if s.rest[0] != '[' {
		return errShape
	}
	rest := s.rest[1:]
	for i := range s.cells {
		if s.cells[i], rest = cut(rest); len(s.cells[i]) == 0 {
			return errShape
		}
	}
	extra, rest := cut(rest)
	if len(extra) > 0 {
		return errShape
	}
	s.rest = rest[1:]
	return nil
}

func (s *scanRows) readBatch() error {
	var signature []struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
	s.buffer = s.buffer[:0]
	if err := eachMember(s.decoder, func(name string) error {
		if name == "rowSignature" {
			return json.UnmarshalDecode(s.decoder, &signature)
		}
		value, err := s.decoder.ReadValue()
		if name == "events" {
			s.buffer = append(s.buffer[:0], value...)
		}
		return err
	}); err != nil {
		return err
	}
	if !bytes.HasPrefix(s.buffer, []byte("[")) {
		return errShape
	}
	s.rest = s.buffer[1:]
	for i, name := range s.names {
		// A batch of sorted rows has the types of one segment, which may have no values in the column.
		if kinds := s.layout.columns[name].list(); len(kinds) == 1 && s.sorted {
			s.stored[i] = kinds[0]
		} else if s.stored[i] = schema.None; i < len(signature) {
			s.stored[i] = schema.KindOf(name, signature[i].Type, false)
		}
	}
	return nil
}

func (s *scanRows) appendValue(out *scanOutput) error {
	if out.cell < 0 {
		return types.Append(out.builder, out.constant)
	}
	text, stored := s.cells[out.cell], s.stored[out.cell]
	if stored == out.column.Kind && appendPlain(out.builder, stored, text) {
		return nil
	}
	value, err := valueOf(text, out.column, stored)
	if err != nil {
		return err
	}
	return types.Append(out.builder, value)
}

// appendPlain adds the most common values without boxing them, and reports whether it did.
func appendPlain(builder array.Builder, kind schema.Kind, text []byte) bool {
	switch b := builder.(type) {
	case *array.StringBuilder:
		if kind == schema.String && text[0] == '"' && bytes.IndexByte(text, '\\') < 0 {
			b.BinaryBuilder.Append(text[1 : len(text)-1])
			return true
		}
	case *array.Int64Builder:
		if kind == schema.Long && text[0] != 'n' {
			if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
				b.Append(n)
				return true
			}
		}
	case *array.TimestampBuilder:
		millis, errNumber := strconv.ParseInt(string(text), 10, 64)
		if at, err := schema.Instant(millis); err == nil && errNumber == nil {
			b.Append(arrow.Timestamp(at))
			return true
		}
	case *array.Float64Builder:
		if bytes.IndexByte(text, '.') > 0 {
			if f, err := strconv.ParseFloat(string(text), 64); err == nil {
				b.Append(f)
				return true
			}
		}
	}
	return false
}

// groupRows reads the arrays of a groupBy, or the objects of a timeseries.
type groupRows struct {
	*reply
	slots    []slot
	results  []*result
	builders []array.Builder
	owed     bool // an aggregate without keys has a row even if Druid gives none
	ended    bool
	row      row
}

func (t *translation) readGroups(answer *reply, builders []array.Builder) *groupRows {
	g := &groupRows{reply: answer, slots: t.groups.slots(), builders: builders, owed: len(t.groups.keys) == 0, row: row{}}
	for _, e := range t.outputs {
		g.results = append(g.results, t.result(e))
	}
	return g
}

// Append implements relational.Rows.
func (g *groupRows) Append() (size int, err error) {
	if g.ended {
		return 0, io.EOF
	}
	if err = g.more(); err == nil {
		size, err = g.readRow()
		err = g.explain(err)
	} else if errors.Is(err, io.EOF) && g.owed {
		err, g.ended = nil, true
	}
	g.owed = false
	for i := 0; i < len(g.results) && err == nil; i++ {
		value, errValue := g.results[i].value(g.row)
		err = g.explain(cmp.Or(errValue, types.Append(g.builders[i], value)))
	}
	return size, err
}

func (g *groupRows) readRow() (size int, err error) {
	text, err := g.decoder.ReadValue()
	if err != nil {
		return 0, err
	}
	if text[0] == '{' {
		var bucket struct {
			Result map[slot]jsontext.Value `json:"result"`
		}
		err = json.Unmarshal(text, &bucket)
		for _, s := range g.slots {
			if g.row[s] = bucket.Result[s]; g.row[s] == nil {
				return 0, errShape
			}
		}
		return len(text), err
	}
	if text[0] != '[' {
		return 0, errShape
	}
	rest := text[1:]
	for _, s := range g.slots {
		if g.row[s], rest = cut(rest); len(g.row[s]) == 0 {
			return 0, errShape
		}
	}
	return len(text), nil
}

// overNothing gives the result for no stored rows.
func (t *translation) overNothing(columns []types.Type) (fdw.Reader, error) {
	if t.groups == nil || len(t.groups.keys) > 0 {
		return fdw.Batches(), nil
	}
	values := make([]types.Value, len(t.outputs))
	for i, e := range t.outputs {
		values[i], _ = t.result(e).value(nil) // without slots nothing can fail
	}
	batch, err := types.BatchOf(columns, [][]types.Value{values})
	return fdw.Batches(batch), err
}
