package jsonl

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// walker turns lines into a grid of values in PostgreSQL's text form. What the lines do not
// hold in that form is added to the grid's data, after them.
type walker struct {
	scanner
	grid    *format.Grid
	levels  []level
	outputs []output
	line    int64
	escapes bool // the lines have a backslash
	own     bool // JSON's null differs from a missing field
}

// A level is the document, or the current element of one unwound array.
type level struct {
	root     *node
	array    *node // the next level's array, within this level
	position int64 // -1 if the value is not an array, and so is its own only element
}

type output struct {
	node        *node // nil for a position
	position    int
	name        string
	t           types.Type
	json, array bool
}

func isJSON(t types.OID) bool { return t == types.JSON || t == types.JSONB }

func newWalker(table *schema.Table, scan *format.Scan, needed []int, data []byte, own bool) *walker {
	w := &walker{scanner: data, levels: make([]level, len(table.Unwind)+1), own: own, escapes: bytes.IndexByte(data, '\\') >= 0}
	w.grid = format.NewGrid(slices.Clip(data), len(needed), min(bytes.Count(data, []byte("\n")), len(data)/max(1, len(needed)))+1)
	for i := range w.levels {
		w.levels[i].root = &node{}
	}
	place := func(depth int, path document.Path) *node {
		if depth > 0 {
			path = path[len(table.Unwind[depth-1]):]
		}
		at := w.levels[depth].root
		for _, name := range path {
			child := at.child([]byte(name))
			if child == nil {
				child = &node{name: name, parent: at}
				at.children = append(at.children, child)
			}
			at = child
		}
		return at
	}
	for depth, path := range table.Unwind {
		w.levels[depth].array = place(depth, path)
	}
	for _, index := range needed {
		column, t := table.Columns[index], scan.Columns[index].Type
		out := output{position: column.Position, name: column.Path.Dotted(), t: t, json: isJSON(t.OID), array: t.OID.Elem() != 0}
		if column.Position == 0 {
			out.node = place(schema.Level(table.Unwind, column.Path), column.Path)
		}
		w.outputs = append(w.outputs, out)
	}
	return w
}

// lines stops at the first error that corrupt gives.
func (w *walker) lines(first int64, corrupt func(line int64, text []byte) error) error {
	valid, root := utf8.Valid(w.scanner), w.levels[0].root
	w.line = first
	for start := 0; start < len(w.scanner); w.line++ {
		end := len(w.scanner)
		if size := bytes.IndexByte(w.scanner[start:], '\n'); size >= 0 {
			end = start + size
		}
		root.clear()
		i := w.space(start)
		if w.is(i, '{') && (valid || utf8.Valid(w.scanner[i:end])) {
			if i = w.value(i, root, 0); i != invalid && w.space(i) == end {
				w.unwind(0)
				i = end
			} else {
				i = invalid
			}
		}
		if i != end {
			if err := corrupt(w.line, w.scanner[start:end]); err != nil {
				return err
			}
		}
		start = end + 1
	}
	return nil
}

func (w *walker) absent(c format.Cell) bool { return c.Start < 0 || w.scanner[c.Start] == 'n' }

// unwind yields the rows within a level, as MongoDB's $unwind would.
func (w *walker) unwind(depth int) {
	array := w.levels[depth].array
	if array == nil {
		w.emit()
		return
	} else if w.absent(array.value) {
		return
	}
	inner := &w.levels[depth+1]
	visit := func(start int) int {
		inner.root.clear()
		end := w.value(start, inner.root, 0)
		w.unwind(depth + 1)
		inner.position++
		return end
	}
	if start := int(array.value.Start); w.is(start, '[') {
		inner.position = 0
		w.array(start, visit)
	} else {
		inner.position = -1
		visit(start)
	}
}

func (w *walker) emit() {
	for i := range w.outputs {
		cell, err := w.cell(&w.outputs[i])
		if err != nil {
			if w.grid.Misfits == nil {
				w.grid.Misfits = map[[2]int]error{}
			}
			cell, w.grid.Misfits[[2]int{i, len(w.grid.Lines)}] = format.Null, err
		}
		w.grid.Cells[i] = append(w.grid.Cells[i], cell)
	}
	w.grid.Lines = append(w.grid.Lines, w.line)
}

// added takes the grid's data with one more value at its end.
func (w *walker) added(data []byte) format.Cell {
	cell := format.Cell{Start: int32(len(w.grid.Data)), End: int32(len(data))}
	w.grid.Data = data
	return cell
}

func (w *walker) cell(out *output) (format.Cell, error) {
	if out.node == nil {
		if position := w.levels[out.position].position; position >= 0 {
			return w.added(strconv.AppendInt(w.grid.Data, position, 10)), nil
		}
		return format.Null, nil
	}
	cell := out.node.value
	if w.absent(cell) && (cell.Start < 0 || !w.own || !out.json) {
		for n := out.node.parent; n != nil; n = n.parent {
			if w.is(int(n.value.Start), '[') {
				return cell, types.Errorf(pgerrcode.DataException, "field %q lies within an array, so it has no single value", out.name)
			}
		}
		return format.Null, nil
	}
	raw := w.scanner[cell.Start:cell.End]
	switch {
	case out.json:
		return cell, nil
	case out.array && raw[0] == '[':
		data, err := w.appendArray(w.grid.Data, int(cell.Start), out)
		return w.added(data), err
	case out.array:
		return cell, out.misfit(raw)
	case raw[0] == '"' && (!w.escapes || bytes.IndexByte(raw, '\\') < 0):
		return format.Cell{Start: cell.Start + 1, End: cell.End - 1}, nil
	case raw[0] == '"' || raw[0] == '{' || raw[0] == '[':
		data, err := out.appendScalar(w.grid.Data, raw)
		return w.added(data), err
	}
	return cell, nil
}

func (out *output) misfit(raw []byte) error {
	return types.Errorf(pgerrcode.DataException, "field %q holds %.100s, which does not fit type %s", out.name, raw, out.t)
}

func (out *output) appendScalar(dst, raw []byte) ([]byte, error) {
	switch raw[0] {
	case '"':
		return jsontext.AppendUnquote(dst, raw)
	case '{', '[':
		if v, ok := extended(raw); ok {
			if text, ok := document.AppendAnyText(dst, v); ok {
				return text, nil
			}
		}
		return dst, out.misfit(raw)
	}
	return append(dst, raw...), nil
}

// extended reads a scalar in MongoDB's Extended JSON, such as {"$oid": "..."}.
func extended(raw []byte) (document.Value, bool) {
	var doc bson.Raw
	if !bytes.HasPrefix(bytes.TrimLeft(raw[1:], " "), []byte(`"$`)) || bson.UnmarshalExtJSON(slices.Concat([]byte(`{"v":`), raw, []byte("}")), false, &doc) != nil {
		return document.Value{}, false
	}
	v := document.Of(doc).Field("v")
	return v, !v.Nested()
}

func (w *walker) appendArray(dst []byte, start int, out *output) (_ []byte, err error) {
	var items []types.Value
	w.array(start, func(start int) int {
		end := w.value(start, nil, 0)
		var item types.Value
		if raw := []byte(w.scanner[start:end]); raw[0] != 'n' && err == nil {
			if !isJSON(out.t.OID.Elem()) {
				raw, err = out.appendScalar(nil, raw)
			}
			item = string(raw)
		}
		items = append(items, item)
		return end
	})
	return types.AppendText(dst, format.Neutral, types.Text.Array().Type(), items), err
}
