package decode

import (
	"fmt"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// Misfit is a stored value that its column cannot hold. Its values point into the
// documents that were being decoded.
type Misfit struct {
	Column *schema.Column
	Path   document.Path // the column's, or that of an array on the way to it
	Value  document.Value
	ID     document.Value // missing if it was not fetched
}

// Error names the collection, the document, the field and the remedy.
func (m *Misfit) Error() string {
	if m.Column.Table == nil {
		return fmt.Sprintf("MongoDB computed %s, which does not fit type %s", abridge(m.Value), m.Column.Type)
	}
	remedy := "run CALL pgweave.refresh if the table is inferred, declare the column as jsonb"
	if m.Value.IsString() && !document.ValidText(m.Value.Bytes()) {
		remedy = "the string has a NUL byte or invalid UTF-8, so declare the column as bytea or jsonb"
	}
	return m.describe() + "; " + remedy + ", or set the table's option on_mismatch 'null'"
}

func (m *Misfit) describe() string {
	where := fmt.Sprintf("collection %q", m.Column.Table.Namespace)
	if m.ID.Type != 0 {
		where += ", _id " + abridge(m.ID)
	}
	return fmt.Sprintf("%s: field %q holds %s (%s), which does not fit column %q of type %s",
		where, m.Path.Dotted(), abridge(m.Value), m.Value.Type, m.Column.Name, m.Column.Type)
}

func abridge(v document.Value) string { return fmt.Sprintf("%.100s", document.AppendJSON(nil, v)) }

// Raise is the misfit as a client's error.
func (m *Misfit) Raise() *types.Error { return types.Errorf(pgerrcode.DataException, "%s", m.Error()) }

// Notice tells a client that a column's misfits are read as NULL.
func (m *Misfit) Notice() *types.Error {
	return types.Errorf(pgerrcode.SuccessfulCompletion, "%s; such values are read as NULL", m.describe())
}

// Example is a small document that has the misfit in its place, for inference to learn from.
func (m *Misfit) Example() []byte {
	v := bsoncore.Value{Type: bsoncore.Type(m.Value.Type), Data: m.Value.Data}
	wrap := func(kind bson.Type, key string) {
		v = bsoncore.Value{Type: bsoncore.Type(kind), Data: bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, key, v))}
	}
	for end := len(m.Path); end > 0; end-- {
		for _, array := range m.Column.Table.Unwind {
			if len(array) == end && m.Path.HasPrefix(array) {
				wrap(bson.TypeArray, "0")
			}
		}
		wrap(bson.TypeEmbeddedDocument, m.Path[end-1])
	}
	return v.Data
}
