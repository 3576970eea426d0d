package encode

import (
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// appendJSON is the inverse of document.AppendJSON.
func appendJSON(dst []byte, c *schema.Column, v jsonb.Value) ([]byte, bson.Type, error) {
	switch v.Kind {
	case jsonb.Null:
		return dst, bson.TypeNull, nil
	case jsonb.String:
		return bsoncore.AppendString(dst, v.Text), bson.TypeString, nil
	case jsonb.Bool:
		return bsoncore.AppendBoolean(dst, v.Text == "true"), bson.TypeBoolean, nil
	case jsonb.Number:
		return appendNumber(dst, c, v.Text)
	case jsonb.Array:
		dst, err := list(dst, len(v.Elems), strconv.Itoa, func(dst []byte, i int) ([]byte, bson.Type, error) { return appendJSON(dst, c, v.Elems[i]) })
		return dst, bson.TypeArray, err
	}
	if tagged, ok := extended(v); ok {
		return append(dst, tagged.Data...), tagged.Type, nil
	}
	dst, err := list(dst, len(v.Members), func(i int) string { return v.Members[i].Key },
		func(dst []byte, i int) ([]byte, bson.Type, error) { return appendJSON(dst, c, v.Members[i].Value) })
	return dst, bson.TypeEmbeddedDocument, err
}

// appendNumber takes the narrowest type that is read back with the same digits.
func appendNumber(dst []byte, c *schema.Column, text string) ([]byte, bson.Type, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n == int64(int32(n)) {
		return bsoncore.AppendInt32(dst, int32(n)), bson.TypeInt32, nil
	} else if err == nil {
		return bsoncore.AppendInt64(dst, n), bson.TypeInt64, nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == text {
		return bsoncore.AppendDouble(dst, f), bson.TypeDouble, nil
	}
	return appendDecimal(dst, c, text)
}

// extended reads an object such as {"$oid": "…"}. One that would not be read back as it
// is written, such as {"$numberLong": "5"}, stays an object.
func extended(v jsonb.Value) (document.Value, bool) {
	if len(v.Members) == 0 || len(v.Members) > 2 || !strings.HasPrefix(v.Members[0].Key, "$") {
		return document.Value{}, false
	}
	text := v.String()
	var wrapped bson.Raw
	if bson.UnmarshalExtJSON([]byte(`{"v": `+text+"}"), false, &wrapped) != nil {
		return document.Value{}, false
	}
	value := document.Of(wrapped).Field("v")
	return value, !value.Nested() && string(document.AppendJSON(nil, value)) == text
}
