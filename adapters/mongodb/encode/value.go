// Package encode writes SQL values and rows as BSON that package decode reads back unchanged.
// A value that BSON cannot hold exactly is an error.
package encode

import (
	"encoding/hex"
	"strconv"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// Encoder writes the values of one table. One goroutine uses it at a time.
type Encoder struct {
	// HoldsObjectIDs tells whether a text column's 24 hex digits are stored as an ObjectId.
	// It is asked once for each column that gets such a value.
	HoldsObjectIDs func(*schema.Column) (bool, error)
	objectIDs      map[*schema.Column]bool
}

// Value writes one value. NULL is a missing field.
func (e *Encoder) Value(c *schema.Column, v types.Value) (out document.Value, err error) {
	if v != nil {
		out.Data, out.Type, err = e.appendValue(nil, c, c.Type, v)
	}
	return out, err
}

// element adds a key and the value that write appends, whose type is known only afterwards.
func element(dst []byte, key string, write func([]byte) ([]byte, bson.Type, error)) ([]byte, error) {
	at := len(dst)
	dst, kind, err := write(bsoncore.AppendHeader(dst, 0, key))
	if err != nil {
		return nil, err
	}
	dst[at] = byte(kind)
	return dst, nil
}

// list adds a document or an array of count elements.
func list(dst []byte, count int, key func(int) string, write func([]byte, int) ([]byte, bson.Type, error)) (_ []byte, err error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i := range count {
		if dst, err = element(dst, key(i), func(dst []byte) ([]byte, bson.Type, error) { return write(dst, i) }); err != nil {
			return nil, err
		}
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

func (e *Encoder) appendValue(dst []byte, c *schema.Column, t types.Type, value types.Value) ([]byte, bson.Type, error) {
	switch v := value.(type) {
	case nil:
		return dst, bson.TypeNull, nil
	case bool:
		return bsoncore.AppendBoolean(dst, v), bson.TypeBoolean, nil
	case int64:
		if t.OID == types.Int8 {
			return bsoncore.AppendInt64(dst, v), bson.TypeInt64, nil
		}
		return bsoncore.AppendInt32(dst, int32(v)), bson.TypeInt32, nil
	case float64:
		return bsoncore.AppendDouble(dst, v), bson.TypeDouble, nil
	case types.Decimal:
		return appendDecimal(dst, c, v.String())
	case string:
		if t.OID == types.JSON || t.OID == types.JSONB {
			return appendJSONText(dst, c, v)
		}
		return e.appendText(dst, c, v)
	case []byte:
		return bsoncore.AppendBinary(dst, bson.TypeBinaryGeneric, v), bson.TypeBinary, nil
	case [16]byte:
		subtype := bson.TypeBinaryUUID
		if c.LegacyUUID != "" {
			v, subtype = c.SwapLegacyUUID(v), bson.TypeBinaryUUIDOld
		}
		return bsoncore.AppendBinary(dst, subtype, v[:]), bson.TypeBinary, nil
	case types.Days:
		const dayMillis = 24 * 60 * 60 * 1000
		return appendDate(dst, c, int64(v)*dayMillis, v.Finite())
	case types.Micros:
		if v.Finite() && v%1000 != 0 {
			return nil, 0, unfit(c, pgerrcode.DatetimeFieldOverflow, "a time with microseconds").
				WithHint("A BSON date holds milliseconds. Cast the value to %s(3), or give the column that type.", t.OID.Name())
		}
		return appendDate(dst, c, int64(v)/1000, v.Finite())
	case types.Clock:
		return bsoncore.AppendString(dst, types.FormatText(types.DefaultEnv(), t, v)), bson.TypeString, nil
	case []types.Value:
		dst, err := list(dst, len(v), strconv.Itoa, func(dst []byte, i int) ([]byte, bson.Type, error) { return e.appendValue(dst, c, t.Elem(), v[i]) })
		return dst, bson.TypeArray, err
	}
	return nil, 0, types.Unsupported("storing %s in MongoDB", t)
}

func unfit(c *schema.Column, code, what string) *types.Error {
	return types.Errorf(code, "MongoDB cannot store %s exactly, in column %q", what, c.Name)
}

func appendDecimal(dst []byte, c *schema.Column, text string) ([]byte, bson.Type, error) {
	d, err := bson.ParseDecimal128(text)
	if err != nil {
		return nil, 0, unfit(c, pgerrcode.NumericValueOutOfRange, "a number of more than 34 digits").WithHint("Round it, or store it as text.")
	}
	high, low := d.GetBytes()
	return bsoncore.AppendDecimal128(dst, high, low), bson.TypeDecimal128, nil
}

func appendDate(dst []byte, c *schema.Column, millis int64, finite bool) ([]byte, bson.Type, error) {
	if !finite || millis > document.MaxDate {
		return nil, 0, unfit(c, pgerrcode.DatetimeFieldOverflow, "infinity or a date after the year 294246")
	}
	return bsoncore.AppendDateTime(dst, millis), bson.TypeDateTime, nil
}

func (e *Encoder) appendText(dst []byte, c *schema.Column, text string) (_ []byte, _ bson.Type, err error) {
	if len(text) == hex.EncodedLen(len(bson.ObjectID{})) {
		if id, notHex := bson.ObjectIDFromHex(text); notHex == nil && id.Hex() == text {
			wanted, known := e.objectIDs[c]
			if !known {
				if wanted, err = e.HoldsObjectIDs(c); err != nil {
					return nil, 0, err
				}
				if e.objectIDs == nil {
					e.objectIDs = map[*schema.Column]bool{}
				}
				e.objectIDs[c] = wanted
			}
			if wanted {
				return append(dst, id[:]...), bson.TypeObjectID, nil
			}
		}
	}
	return bsoncore.AppendString(dst, text), bson.TypeString, nil
}

func appendJSONText(dst []byte, c *schema.Column, text string) ([]byte, bson.Type, error) {
	v, err := jsonb.Parse(text)
	if err != nil {
		return nil, 0, err
	}
	if v.Kind == jsonb.Null {
		return nil, 0, unfit(c, pgerrcode.DataException, "JSON's null").WithHint("A null field is read as NULL. Store NULL instead, as in nullif(value, 'null').")
	}
	return appendJSON(dst, c, v)
}
