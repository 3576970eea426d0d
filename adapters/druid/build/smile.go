package build

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
)

// smileHeader begins a document in Smile, Jackson's binary JSON, that has no references to earlier strings.
const smileHeader = ":)\n\x00"

func appendSmile(dst []byte, value jsonb.Value, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return dst, types.Errorf(pgerrcode.ProgramLimitExceeded, "Druid cannot store JSON that is nested over %d deep", maxDepth)
	}
	switch value.Kind {
	case jsonb.Null:
		return append(dst, 0x21), nil
	case jsonb.Bool:
		return append(dst, 0x22+flag(value.Text == "true")), nil
	case jsonb.String:
		return appendSmileText(dst, value.Text, 0x40, 0xE4, 65), nil
	case jsonb.Number:
		return appendSmileNumber(dst, value.Text)
	case jsonb.Array:
		dst = append(dst, 0xF8)
		for i := 0; i < len(value.Elems) && err == nil; i++ {
			dst, err = appendSmile(dst, value.Elems[i], depth+1)
		}
		return append(dst, 0xF9), err
	default:
		dst = append(dst, 0xFA)
		for i := 0; i < len(value.Members) && err == nil; i++ {
			dst, err = appendSmile(appendSmileText(dst, value.Members[i].Key, 0x80, 0x34, 57), value.Members[i].Value, depth+1)
		}
		return append(dst, 0xFB), err
	}
}

// appendSmileText adds a string or a key. Short ones have their length in the token: 64 tokens are
// for ASCII, and the next for other text up to maxShort bytes. Long ones have an end mark.
func appendSmileText(dst []byte, text string, short, long byte, maxShort int) []byte {
	switch ascii := utf8.RuneCountInString(text) == len(text); {
	case text == "":
		return append(dst, 0x20)
	case ascii && len(text) <= 64:
		return append(append(dst, short+byte(len(text)-1)), text...)
	case !ascii && len(text) <= maxShort:
		return append(append(dst, short+64+byte(len(text)-2)), text...)
	default:
		return append(append(append(dst, long), text...), 0xFC)
	}
}

// appendSmileNumber adds a long or a double. Smile has decimals too, but Druid cuts those to integers.
func appendSmileNumber(dst []byte, text string) ([]byte, error) {
	if n, ok := asLong(text); ok {
		zigzag := uint64(n<<1 ^ n>>63)
		if zigzag < 32 {
			return append(dst, 0xC0+byte(zigzag)), nil
		}
		dst = append(dst, 0x24+flag(zigzag > math.MaxUint32))
		return append(appendSevenBits(dst, zigzag>>6, bits.Len64(zigzag>>6)), 0x80|byte(zigzag&0x3F)), nil
	}
	f, _ := strconv.ParseFloat(text, 64)
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	var shortest [32]byte
	if string(strconv.AppendFloat(shortest[:0], f, 'f', -1, 64)) != text {
		return dst, types.Errorf(pgerrcode.NumericValueOutOfRange, "Druid cannot store the JSON number %.50s exactly", text).
			WithHint("Its JSON numbers are bigint or double precision. Round the number, or write it as a string.")
	}
	return appendSevenBits(append(dst, 0x29), math.Float64bits(f), 64), nil
}

func asLong(text string) (int64, bool) {
	if strings.Contains(text, ".") { // spares ParseInt's error
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// appendSevenBits adds the low bits of n, the high ones first.
func appendSevenBits(dst []byte, n uint64, width int) []byte {
	for shift := (width+6)/7*7 - 7; shift >= 0; shift -= 7 {
		dst = append(dst, byte(n>>shift&0x7F))
	}
	return dst
}
