package document

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// AppendJSON adds v as relaxed Extended JSON, in jsonb's output form. It differs
// from that standard twice: a finite Decimal128 is a number, which jsonb holds
// exactly, and a string that text cannot hold is {"$stringBytes": base64}.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.Type {
	case bson.TypeString:
		return appendString(dst, v.Bytes())
	case bson.TypeInt32, bson.TypeInt64, bson.TypeBoolean:
		dst, _ = AppendText(dst, v)
		return dst
	case bson.TypeDouble:
		return appendJSONDouble(dst, v.Float())
	case bson.TypeDecimal128:
		if d, ok := Decimal(v); ok && d.Form == apd.Finite {
			return d.Append(dst, 'f')
		}
		return appendTagged(dst, "$numberDecimal", v)
	case bson.TypeNull:
		return append(dst, "null"...)
	case bson.TypeEmbeddedDocument:
		return appendObject(dst, v)
	case bson.TypeArray:
		dst = append(dst, '[')
		start := len(dst)
		for _, item := range v.All() {
			if len(dst) > start {
				dst = append(dst, ", "...)
			}
			dst = AppendJSON(dst, item)
		}
		return append(dst, ']')
	case bson.TypeObjectID:
		return appendTagged(dst, "$oid", v)
	case bson.TypeDateTime:
		if ISODate(v.Int()) {
			return appendTagged(dst, "$date", v)
		}
		return fmt.Appendf(dst, `{"$date": {"$numberLong": "%d"}}`, v.Int())
	}
	return appendRare(dst, v)
}

func appendRare(dst []byte, v Value) []byte {
	quoted := func(s string) []byte { return appendString(nil, []byte(s)) }
	switch raw := v.Raw(); v.Type {
	case bson.TypeBinary:
		return fmt.Appendf(dst, `{"$binary": {"base64": "%s", "subType": "%02x"}}`,
			base64.StdEncoding.EncodeToString(v.Bytes()), v.Subtype())
	case bson.TypeTimestamp:
		t, i := raw.Timestamp()
		return fmt.Appendf(dst, `{"$timestamp": {"i": %d, "t": %d}}`, i, t)
	case bson.TypeRegex:
		pattern, options := raw.Regex()
		return fmt.Appendf(dst, `{"$regularExpression": {"options": %s, "pattern": %s}}`, quoted(options), quoted(pattern))
	case bson.TypeDBPointer:
		collection, id := raw.DBPointer()
		return fmt.Appendf(dst, `{"$dbPointer": {"$id": {"$oid": "%s"}, "$ref": %s}}`, id.Hex(), quoted(collection))
	case bson.TypeJavaScript:
		return fmt.Appendf(dst, `{"$code": %s}`, appendString(nil, v.Bytes()))
	case bson.TypeSymbol:
		return fmt.Appendf(dst, `{"$symbol": %s}`, appendString(nil, v.Bytes()))
	case bson.TypeCodeWithScope:
		code, scope := raw.CodeWithScope()
		return fmt.Appendf(dst, `{"$code": %s, "$scope": %s}`, quoted(code), appendObject(nil, Of(scope)))
	case bson.TypeMinKey:
		return append(dst, `{"$minKey": 1}`...)
	case bson.TypeMaxKey:
		return append(dst, `{"$maxKey": 1}`...)
	}
	return append(dst, `{"$undefined": true}`...)
}

func appendTagged(dst []byte, tag string, v Value) []byte {
	dst, _ = AppendText(append(append(append(dst, `{"`...), tag...), `": "`...), v)
	return append(dst, `"}`...)
}

func appendJSONDouble(dst []byte, f float64) []byte {
	switch {
	case f == 0 && math.Signbit(f):
		return append(dst, `{"$numberDouble": "-0.0"}`...)
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(AppendDouble(append(dst, `{"$numberDouble": "`...), f), `"}`...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

func appendString(dst, s []byte) []byte {
	if !ValidText(s) {
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"$stringBytes": "`...), s), `"}`...)
	}
	return jsonb.AppendString(dst, s)
}

func appendObject(dst []byte, v Value) []byte {
	type member struct {
		key   []byte
		value Value
	}
	members := make([]member, 0, 16)
	for key, item := range v.All() {
		if !ValidText(key) {
			key = base64.StdEncoding.AppendEncode([]byte("$stringBytes:"), key)
		}
		members = append(members, member{key, item})
	}
	slices.SortStableFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(len(a.key), len(b.key)), bytes.Compare(a.key, b.key))
	})
	// Of two fields with one name, MongoDB's queries see the first.
	members = slices.CompactFunc(members, func(a, b member) bool { return bytes.Equal(a.key, b.key) })
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = AppendJSON(append(appendString(dst, m.key), ": "...), m.value)
	}
	return append(dst, '}')
}
