package segment

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// AppendJSON adds a value of a Variants column to dst as the canonical text of jsonb. It needs a guard.
func AppendJSON(dst []byte, value types.Value) []byte {
	switch v := value.(type) {
	case string:
		return appendJSONString(dst, []byte(v))
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return appendJSONFloat(dst, v, 64)
	case []types.Value:
		dst = append(dst, '[')
		for i, element := range v {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = AppendJSON(dst, element)
		}
		return append(dst, ']')
	default:
		return append(dst, "null"...)
	}
}

func appendJSONString(dst, text []byte) []byte {
	if bytes.IndexByte(text, 0) >= 0 {
		fail(pgerrcode.UntranslatableCharacter, `has JSON with \u0000, which cannot be converted to text`)
	}
	if !utf8.Valid(text) {
		fail(pgerrcode.CharacterNotInRepertoire, "has JSON that is not valid UTF-8")
	}
	return jsonb.AppendString(dst, text)
}

// appendJSONFloat keeps the scale of Java's text, which the broker sends: it has a digit after
// the point, and an exponent outside 0.001 to 10⁷. So 1.0 stays 1.0, and 1.0E-4 is 0.00010.
func appendJSONFloat(dst []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case f == 0:
		return append(dst, "0.0"...)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
	switch size := math.Abs(f); {
	case size < 1e-3 && len(bytes.TrimLeft(dst[start:], "-0.")) == 1:
		return append(dst, '0')
	case size < 1e7 && f == math.Trunc(f):
		return append(dst, ".0"...)
	}
	return dst
}
