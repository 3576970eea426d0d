package encode

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// MaxDocument is MongoDB's limit for one document.
const MaxDocument = 16 << 20

// Rows writes rows as documents. NULL is left out, and so is a subdocument of nothing but NULL.
type Rows struct {
	*Encoder
	columns []*schema.Column
	root    field
}

// A field is a place in the documents. Several columns may lie at it or beneath it.
type field struct {
	name     string
	columns  []int
	children []*field
}

// Rows is for batches of these columns.
func (e *Encoder) Rows(columns []*schema.Column) *Rows {
	r := &Rows{Encoder: e, columns: columns}
	for i, c := range columns {
		at := &r.root
		for _, name := range c.Path {
			found := slices.IndexFunc(at.children, func(f *field) bool { return f.name == name })
			if found < 0 {
				found, at.children = len(at.children), append(at.children, &field{name: name})
			}
			at = at.children[found]
		}
		at.columns = append(at.columns, i)
	}
	return r
}

// Append adds one row's document.
func (r *Rows) Append(dst []byte, batch arrow.RecordBatch, row int) ([]byte, error) {
	start := len(dst)
	dst, kind, err := r.appendField(dst, &r.root, batch, row)
	switch {
	case err != nil:
		return nil, err
	case kind == 0:
		return bsoncore.BuildDocument(dst), nil
	case kind != bson.TypeEmbeddedDocument:
		return nil, types.Errorf(pgerrcode.DataException, "a whole document must be a JSON object")
	case len(dst)-start > MaxDocument:
		return nil, types.Errorf(pgerrcode.ProgramLimitExceeded, "a row of %d bytes is larger than the 16 MB that a MongoDB document holds", len(dst)-start)
	}
	return dst, nil
}

// appendField adds a field's value. If it has none it adds nothing, and the type is 0.
func (r *Rows) appendField(dst []byte, f *field, batch arrow.RecordBatch, row int) (_ []byte, kind bson.Type, err error) {
	if f.children != nil {
		if dst, kind, err = r.appendChildren(dst, f, batch, row); err != nil {
			return nil, 0, err
		}
	}
	for _, i := range f.columns {
		c := r.columns[i]
		value := types.ValueAt(batch.Column(i), c.Type, row)
		if value == nil {
			continue
		}
		if kind != 0 {
			return nil, 0, types.Errorf(pgerrcode.DataException, "column %q and another column both have a value for field %s", c.Name, c.Path)
		}
		if dst, kind, err = r.appendValue(dst, c, c.Type, value); err != nil {
			return nil, 0, err
		}
	}
	return dst, kind, nil
}

func (r *Rows) appendChildren(dst []byte, f *field, batch arrow.RecordBatch, row int) (_ []byte, kind bson.Type, err error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	empty := len(dst)
	for _, child := range f.children {
		at := len(dst)
		if dst, kind, err = r.appendField(bsoncore.AppendHeader(dst, 0, child.name), child, batch, row); err != nil {
			return nil, 0, err
		}
		if dst[at] = byte(kind); kind == 0 {
			dst = dst[:at]
		}
	}
	if len(dst) == empty {
		return dst[:start], 0, nil
	}
	dst, err = bsoncore.AppendDocumentEnd(dst, start)
	return dst, bson.TypeEmbeddedDocument, err
}
