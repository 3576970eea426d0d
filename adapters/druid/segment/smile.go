package segment

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"
)

const (
	maxDepth = 1000 // as in Druid's JSON parser
	// References to earlier strings let a damaged document grow with the square of its size.
	maxGrowth = 1000
	maxShared = 1024
	maxDigits = 16383
)

// smile turns Smile, Jackson's binary JSON, into the canonical text of jsonb. It reuses its buffers.
type smile struct {
	reader
	limit       int // on the length of the output
	shareValues bool
	keys, texts [][]byte // what later tokens can refer to
	members     []member // of the objects that are open
	spare       []byte
}

// member is a key, and where it and its value lie in the output.
type member struct {
	key        []byte
	start, end int
}

func (s *smile) document(dst, stored []byte) []byte {
	s.data, s.limit = stored, len(dst)+blockSize+maxGrowth*len(stored)
	s.keys, s.texts, s.members = s.keys[:0], s.texts[:0], s.members[:0]
	header := s.take(4)
	if string(header[:3]) != ":)\n" {
		s.bad()
	}
	s.shareValues = header[3]&2 != 0
	return s.value(dst, 0)
}

func (s *smile) bad() { damaged("%q has a bad JSON value", s.name) }

func (s *smile) value(dst []byte, depth int) []byte {
	if depth > maxDepth || len(dst) > s.limit {
		fail(pgerrcode.ProgramLimitExceeded, "has a JSON value in %q that is too deep or too large", s.name)
	}
	switch token := int(s.byte()); {
	case token < 0x20:
		return appendJSONString(dst, s.shared(s.texts, token-1))
	case token < 0x24:
		return append(dst, [...]string{`""`, "null", "false", "true"}[token-0x20]...)
	case token < 0x40:
		return s.number(dst, token)
	case token < 0xC0:
		text := s.take(token&0x3F + 1 + token>>7)
		if s.shareValues {
			s.texts = share(s.texts, text)
		}
		return appendJSONString(dst, text)
	case token < 0xE0:
		return strconv.AppendInt(dst, unzigzag(uint64(token&0x1F)), 10)
	case token == 0xE0 || token == 0xE4:
		return appendJSONString(dst, s.longText())
	case token == 0xE8:
		return appendBase64(dst, s.sevenBitBytes())
	case token == 0xFD:
		return appendBase64(dst, s.take(int(s.unsigned())))
	case token&^3 == 0xEC:
		return appendJSONString(dst, s.shared(s.texts, token&3<<8|int(s.byte())))
	case token == 0xF8:
		dst = append(dst, '[')
		for first := true; !s.skip(0xF9); first = false {
			if !first {
				dst = append(dst, ", "...)
			}
			dst = s.value(dst, depth+1)
		}
		return append(dst, ']')
	case token == 0xFA:
		return s.object(dst, depth+1)
	}
	s.bad()
	return nil
}

func (s *smile) object(dst []byte, depth int) []byte {
	dst = append(dst, '{')
	start, outer := len(dst), len(s.members)
	for !s.skip(0xFB) {
		if len(dst) > start {
			dst = append(dst, ", "...)
		}
		m := member{key: s.key(), start: len(dst)}
		dst = s.value(append(appendJSONString(dst, m.key), ": "...), depth)
		m.end = len(dst)
		s.members = append(s.members, m)
	}
	members := s.members[outer:]
	s.members = s.members[:outer]
	for i := 1; i < len(members); i++ {
		if compareMembers(members[i-1], members[i]) >= 0 {
			return append(s.reorder(dst, start, members), '}')
		}
	}
	return append(dst, '}')
}

func compareMembers(a, b member) int {
	return cmp.Or(len(a.key)-len(b.key), bytes.Compare(a.key, b.key))
}

// reorder writes an object's members again in the order of jsonb. Of equal keys, the last stays.
func (s *smile) reorder(dst []byte, start int, members []member) []byte {
	slices.SortStableFunc(members, compareMembers)
	s.spare, dst = append(s.spare[:0], dst[start:]...), dst[:start]
	for i, m := range members {
		if i+1 < len(members) && bytes.Equal(m.key, members[i+1].key) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ", "...)
		}
		dst = append(dst, s.spare[m.start-start:m.end-start]...)
	}
	return dst
}

func (s *smile) key() (key []byte) {
	switch token := int(s.byte()); {
	case token == 0x20:
		return nil
	case token&^3 == 0x30:
		return s.shared(s.keys, token&3<<8|int(s.byte()))
	case token&^0x3F == 0x40:
		return s.shared(s.keys, token&0x3F)
	case token == 0x34:
		key = s.longText()
	case token >= 0x80 && token < 0xF8:
		key = s.take(token&0x3F + 1 + token>>6&1)
	default:
		s.bad()
	}
	s.keys = share(s.keys, key)
	return key
}

func share(seen [][]byte, text []byte) [][]byte {
	if len(seen) == maxShared {
		seen = seen[:0]
	}
	return append(seen, text)
}

func (s *smile) shared(seen [][]byte, i int) []byte {
	if i < 0 || i >= len(seen) {
		s.bad()
	}
	return seen[i]
}

func (s *smile) longText() []byte {
	text := s.take(bytes.IndexByte(s.data, 0xFC))
	s.take(1)
	return text
}

func (s *smile) number(dst []byte, token int) []byte {
	switch token {
	case 0x24, 0x25:
		return strconv.AppendInt(dst, unzigzag(s.unsigned()), 10)
	case 0x26:
		return s.decimal(dst, 0)
	case 0x28:
		return appendJSONFloat(dst, float64(math.Float32frombits(uint32(sevenBits(s.take(5))))), 32)
	case 0x29:
		return appendJSONFloat(dst, math.Float64frombits(sevenBits(s.take(10))), 64)
	case 0x2A:
		return s.decimal(dst, unzigzag(s.unsigned()))
	}
	s.bad()
	return nil
}

// decimal reads digits as an integer in two's complement.
func (s *smile) decimal(dst []byte, scale int64) []byte {
	raw := s.sevenBitBytes()
	if len(raw) == 0 || len(raw) > maxDigits || scale > maxDigits || scale < -maxDigits {
		s.bad()
	}
	digits := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	if digits.Sign() == 0 {
		scale = max(scale, 0)
	}
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(digits), int32(-scale)).Append(dst, 'f')
}

// unsigned reads seven bits a byte, the high ones first, and six from the byte whose top bit ends them.
func (s *smile) unsigned() (n uint64) {
	for {
		b := uint64(s.byte())
		if b >= 0x80 {
			return n<<6 | b&0x3F
		}
		n = n<<7 | b
	}
}

// sevenBitBytes reads a length, and then each seven bytes from eight. A shorter last group
// of n bytes has n bits in its closing byte.
func (s *smile) sevenBitBytes() (raw []byte) {
	for left := s.unsigned(); left > 0; {
		n := min(left, 7)
		group := sevenBits(s.take(int(n)))<<n | uint64(s.byte())
		for i := range n {
			raw = append(raw, byte(group>>(8*(n-1-i))))
		}
		left -= n
	}
	return raw
}

func sevenBits(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<7 | uint64(b&0x7F)
	}
	return n
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func appendBase64(dst, raw []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), raw), '"')
}
