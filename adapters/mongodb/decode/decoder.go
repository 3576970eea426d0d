// Package decode walks raw BSON straight into Arrow batches.
package decode

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Field is a column, with its place in the documents that are decoded.
type Field struct {
	*schema.Column
	At   document.Path // nil for a position in an array that the decoder unwinds
	ID   document.Path // of the _id to blame for a misfit
	Mode plan.FieldMode
}

// Stored is a column as it lies in its own collection.
func Stored(c *schema.Column, mode plan.FieldMode) Field {
	return Field{Column: c, At: c.Path, ID: document.ID, Mode: mode}
}

// Layout says what to make of documents.
type Layout struct {
	Fields  []Field
	Checked []Field // not output, but a misfit in them is an error
	Unwind  []document.Path
	Faults  []Fault
	// EachRow, if set, is told the document of each row, before the row's misfits are met.
	EachRow func(doc document.Value)
}

// Fault is an error that a query reports by giving a field a value.
type Fault struct {
	At  document.Path
	Err error
}

// Decoder turns documents into rows. One goroutine uses it at a time.
type Decoder struct {
	levels  []level
	outputs []output
	faults  []fault
	met     func(*Misfit)
	eachRow func(document.Value)

	doc    document.Value
	rows   int
	raised error
}

// A level is the document, or the current element of one unwound array.
type level struct {
	root     *node
	nodes    []*node
	array    *node // the next level's array, within this level
	position int64 // -1 if the value is not an array, and so is its own only element
}

// A node is a field that some column needs, and its value in the current row.
type node struct {
	name     string
	parent   *node
	children []*node
	value    document.Value
}

type fault struct {
	node *node
	err  error
}

type output struct {
	Field
	node    *node
	builder array.Builder // nil for a column that is only checked
	convert converter
}

// New makes a decoder that tells met of each misfit.
func New(layout Layout, met func(*Misfit)) *Decoder {
	d := &Decoder{levels: make([]level, len(layout.Unwind)+1), met: met, eachRow: layout.EachRow}
	for i := range d.levels {
		root := &node{}
		d.levels[i] = level{root: root, nodes: []*node{root}}
	}
	place := func(depth int, path document.Path) *node {
		if depth > 0 {
			path = path[len(layout.Unwind[depth-1]):]
		}
		return d.levels[depth].place(path)
	}
	for depth, path := range layout.Unwind {
		d.levels[depth].array = place(depth, path)
	}
	for _, f := range layout.Faults {
		d.faults = append(d.faults, fault{place(0, f.At), f.Err})
	}
	d.outputs = make([]output, 0, len(layout.Fields)+len(layout.Checked))
	// A checked field comes first, since a misfit in it may be why a computed one does not fit.
	for i, f := range slices.Concat(layout.Checked, layout.Fields) {
		out := output{Field: f}
		if f.Position == 0 || f.At != nil {
			out.node = place(schema.Level(layout.Unwind, f.At), f.At)
		}
		switch {
		case i < len(layout.Checked):
			out.convert = Fits(f.Column)
		case f.Mode == plan.DescribeMisfit:
			out.builder, out.convert = types.NewBuilder(types.Text.Type()), Fits(f.Column)
		default:
			out.builder = types.NewBuilder(f.Type)
			out.convert = newConverter(f.Column, f.Type, out.builder)
		}
		d.outputs = append(d.outputs, out)
	}
	return d
}

func (l *level) place(path document.Path) *node {
	at := l.root
	for _, name := range path {
		child := at.child([]byte(name), new(int))
		if child == nil {
			child = &node{name: name, parent: at}
			at.children, l.nodes = append(at.children, child), append(l.nodes, child)
		}
		at = child
	}
	return at
}

// child searches from *next on, since documents mostly keep their fields in one order.
func (n *node) child(key []byte, next *int) *node {
	for range n.children {
		if *next == len(n.children) {
			*next = 0
		}
		child := n.children[*next]
		*next++
		if child.name == string(key) {
			return child
		}
	}
	return nil
}

func (n *node) fill(v document.Value) {
	n.value = v
	if v.Type != bson.TypeEmbeddedDocument {
		return
	}
	next, missing := 0, len(n.children)
	for rest := v.Elements(); len(rest) > 0 && missing > 0; {
		var key []byte
		key, v, rest = document.Next(rest)
		child := n.child(key, &next)
		if child == nil || child.value.Type != 0 {
			continue
		}
		missing--
		if child.children == nil {
			child.value = v
		} else {
			child.fill(v)
		}
	}
}

// Decode turns a chunk into a batch. It reads every document before it fails
// with the first misfit, so that a refresh can learn from the others too.
func (d *Decoder) Decode(chunk document.Chunk) (arrow.RecordBatch, error) {
	d.rows = 0
	for _, out := range d.outputs {
		if out.builder != nil {
			out.builder.Reserve(chunk.Count)
		}
	}
	for doc := range chunk.All() {
		d.doc = document.Of(doc)
		d.visit(0, d.doc)
	}
	if d.raised != nil {
		return nil, d.raised
	}
	columns := make([]arrow.Array, 0, len(d.outputs))
	for _, out := range d.outputs {
		if out.builder != nil {
			columns = append(columns, out.builder.NewArray())
		}
	}
	return types.NewBatch(columns, d.rows), nil
}

// visit yields the rows within v, as MongoDB's $unwind would.
func (d *Decoder) visit(depth int, v document.Value) {
	l := &d.levels[depth]
	for _, n := range l.nodes {
		n.value.Type = 0
	}
	l.root.fill(v)
	switch {
	case l.array == nil:
		d.emit()
	case l.array.value.Type == bson.TypeArray:
		inner := &d.levels[depth+1]
		inner.position = 0
		for _, item := range l.array.value.All() {
			d.visit(depth+1, item)
			inner.position++
		}
	case !l.array.value.Null():
		d.levels[depth+1].position = -1
		d.visit(depth+1, l.array.value)
	}
}

func (d *Decoder) emit() {
	if d.rows++; d.eachRow != nil {
		d.eachRow(d.doc)
	}
	for i := range d.outputs {
		out := &d.outputs[i]
		switch {
		case out.node == nil:
			out.appendPosition(d.levels[out.Position].position)
		case out.node.value.Null():
			d.emitAbsent(out)
		case !out.convert(out.node.value):
			d.misfit(out, out.node.value, 0)
		case out.Mode == plan.DescribeMisfit:
			out.appendNull()
		}
	}
	if d.faults != nil && d.raised == nil {
		d.raised = d.fault()
	}
}

func (d *Decoder) fault() error {
	for _, f := range d.faults {
		if !f.node.value.Null() {
			return f.err
		}
	}
	return nil
}

// emitAbsent gives NULL, unless an array on the field's path may hide values of it.
func (d *Decoder) emitAbsent(out *output) {
	above := 1
	for n := out.node.parent; n != nil; n = n.parent {
		if n.value.Type == bson.TypeArray {
			d.misfit(out, n.value, above)
			return
		}
		above++
	}
	out.appendNull()
}

func (d *Decoder) misfit(out *output, v document.Value, above int) {
	// What a query computes for a row that must fail is of no use, and must not hide the cause.
	if out.Table == nil && d.fault() != nil {
		out.appendNull()
		return
	}
	m := &Misfit{Column: out.Column, Path: out.Path[:max(0, len(out.Path)-above)], Value: v}
	if out.ID != nil {
		m.ID = d.doc.At(out.ID)
	}
	d.met(m)
	switch {
	case out.Mode == plan.DescribeMisfit && out.builder != nil:
		out.builder.(*array.StringBuilder).Append(m.Error())
		return
	case out.Mode == plan.RaiseMisfit && d.raised == nil && (out.Table == nil || !out.Table.NullMisfits):
		d.raised = m
	}
	out.appendNull()
}

func (out *output) appendNull() {
	if out.builder != nil {
		out.builder.AppendNull()
	}
}

func (out *output) appendPosition(position int64) {
	if position < 0 || out.Mode == plan.DescribeMisfit {
		out.appendNull()
		return
	}
	switch b := out.builder.(type) {
	case *array.Int64Builder:
		b.Append(position)
	case *array.Int32Builder:
		b.Append(int32(position))
	}
}
