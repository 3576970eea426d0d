package mongodb

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// documentKey stands for an _id in a copy. Integers and ObjectIds keep their order, so that a
// change of recent documents touches few blocks. Any other _id is a digest of 126 bits.
type documentKey [2]int64

func keyOfID(id document.Value) documentKey {
	const integer, objectID, digested, kindBits = 0, 1, 2, 2
	switch id.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return documentKey{id.Int(), integer}
	case bson.TypeObjectID:
		return documentKey{int64(binary.BigEndian.Uint64(id.Data)), int64(binary.BigEndian.Uint32(id.Data[8:]))<<kindBits | objectID}
	}
	if d, isNumber := document.Decimal(id); isNumber {
		if n, err := d.Int64(); err == nil {
			return documentKey{n, integer}
		}
	}
	digest := sha256.Sum256(appendComparable(nil, id))
	return documentKey{int64(binary.BigEndian.Uint64(digest[:])), int64(binary.BigEndian.Uint64(digest[8:]))<<kindBits | digested}
}

type keyColumns [2]*array.Int64Builder

func newKeyColumns() keyColumns {
	return keyColumns{types.NewBuilder(types.Int8.Type()).(*array.Int64Builder), types.NewBuilder(types.Int8.Type()).(*array.Int64Builder)}
}

func (c keyColumns) add(key documentKey) {
	c[0].Append(key[0])
	c[1].Append(key[1])
}

func (c keyColumns) finish() []arrow.Array { return []arrow.Array{c[0].NewArray(), c[1].NewArray()} }

// rowMaker turns documents into the stored rows of a collection's tables.
type rowMaker struct {
	tables  []*copiedTable
	columns int
	// fields is the top-level fields that the tables read, or nil if they read whole documents.
	fields bson.M
}

type copiedTable struct {
	decoder *decode.Decoder
	keys    keyColumns
	misfits map[int][]byte // by row of the batch
}

func (s *liveSource) newRowMaker(tables []*plan.Table) (*rowMaker, error) {
	m := &rowMaker{fields: bson.M{"_id": 1}}
	for _, from := range tables {
		table, err := s.parse(from)
		if err != nil {
			return nil, err
		}
		t := &copiedTable{keys: newKeyColumns(), misfits: map[int][]byte{}}
		layout := decode.Layout{Unwind: table.Unwind, EachRow: func(doc document.Value) { t.keys.add(keyOfID(doc.Field("_id"))) }}
		_, places := fdw.CopyColumns(from)
		for i, c := range table.Columns {
			if places[i] >= 0 {
				layout.Fields = append(layout.Fields, decode.Stored(c, plan.NullMisfit))
				if m.columns++; c.Position == 0 {
					m.need(c.Path)
				}
			}
		}
		for _, path := range table.Unwind {
			m.need(path)
		}
		learner := s.newReader(types.DefaultEnv(), nil, decode.Layout{})
		t.decoder = decode.New(layout, func(misfit *decode.Misfit) {
			learner.meet(misfit)
			row := t.keys[0].Len() - 1
			t.misfits[row] = append(strconv.AppendInt(t.misfits[row], int64(slices.Index(table.Columns, misfit.Column)), 10), ' ')
		})
		m.tables = append(m.tables, t)
	}
	return m, nil
}

func (m *rowMaker) need(path document.Path) {
	if path = path.PlainPrefix(); len(path) == 0 {
		m.fields = nil
	} else if m.fields != nil {
		m.fields[path[0]] = 1
	}
}

// projection costs the server more than it spares, unless most of a document is not wanted.
func (m *rowMaker) projection(facts *remote.Facts) []remote.Stage {
	const generousColumn = 100 // bytes
	if m.fields == nil || facts.Bytes <= facts.Documents*generousColumn*float64(m.columns) {
		return nil
	}
	return []remote.Stage{{Key: "$project", Value: m.fields}}
}

// batches gives one for each table.
func (m *rowMaker) batches(chunk document.Chunk) (all []arrow.RecordBatch, _ error) {
	for _, t := range m.tables {
		batch, err := t.decoder.Decode(chunk)
		if err != nil {
			return nil, err
		}
		rows, misfits := int(batch.NumRows()), types.NewBuilder(types.Text.Type()).(*array.StringBuilder)
		for _, row := range slices.Sorted(maps.Keys(t.misfits)) {
			misfits.AppendNulls(row - misfits.Len())
			misfits.Append(string(t.misfits[row]))
		}
		misfits.AppendNulls(rows - misfits.Len())
		clear(t.misfits)
		all = append(all, types.NewBatch(slices.Concat(t.keys.finish(), []arrow.Array{misfits.NewArray()}, batch.Columns()), rows))
	}
	return all, nil
}

func (m *rowMaker) delete(w fdw.CopyWriter, documents map[documentKey]document.Value) error {
	columns := newKeyColumns()
	for key := range documents {
		columns.add(key)
	}
	keys := types.NewBatch(columns.finish(), len(documents))
	for i := range m.tables {
		if err := w.Delete(i, keys); err != nil {
			return err
		}
	}
	return nil
}
