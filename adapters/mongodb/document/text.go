package document

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// DateLayout is the form of a date as text.
const DateLayout = "2006-01-02T15:04:05.000Z"

// AppendText adds a scalar as MongoDB's $toString writes it, so that the server
// and pgweave agree on the text. It fails for what $toString cannot write.
func AppendText(dst []byte, v Value) ([]byte, bool) {
	switch v.Type {
	case bson.TypeString, bson.TypeSymbol:
		return append(dst, v.Bytes()...), ValidText(v.Bytes())
	case bson.TypeObjectID:
		return hex.AppendEncode(dst, v.Data), true
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(dst, v.Int(), 10), true
	case bson.TypeDouble:
		return AppendDouble(dst, v.Float()), true
	case bson.TypeDecimal128:
		return append(dst, v.Raw().Decimal128().String()...), true
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, v.Data[0] != 0), true
	case bson.TypeDateTime:
		return time.UnixMilli(v.Int()).UTC().AppendFormat(dst, DateLayout), ISODate(v.Int())
	}
	return dst, false
}

// AppendDouble adds a double as $toString writes it.
func AppendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// AppendAnyText is AppendText for every scalar: a UUID and other binary data as
// PostgreSQL writes them, and the rest as Extended JSON.
func AppendAnyText(dst []byte, v Value) ([]byte, bool) {
	if out, ok := AppendText(dst, v); ok || v.IsString() || v.Nested() {
		return out, ok
	}
	switch {
	case v.IsUUID():
		return append(dst, uuid.UUID(v.Bytes()).String()...), true
	case v.Type == bson.TypeBinary:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes()), true
	}
	return AppendJSON(dst, v), true
}

// Decimal reads any number as PostgreSQL's numeric holds it. A double is the
// shortest decimal that reads back as that double.
func Decimal(v Value) (*apd.Decimal, bool) {
	var text string
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return apd.New(v.Int(), 0), true
	case bson.TypeDouble:
		text = string(AppendDouble(nil, v.Float()))
	case bson.TypeDecimal128:
		text = v.Raw().Decimal128().String()
	default:
		return nil, false
	}
	d, _, err := apd.NewFromString(text)
	if err != nil {
		return nil, false
	}
	if d.Exponent > 0 {
		var power apd.BigInt
		d.Coeff.Mul(&d.Coeff, power.Exp(apd.NewBigInt(10), apd.NewBigInt(int64(d.Exponent)), nil))
		d.Exponent = 0
	}
	d.Negative = d.Negative && !d.IsZero()
	return d, true
}
