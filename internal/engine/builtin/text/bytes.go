package text

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"math/bits"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineBytes(t kernel.Table) {
	t.Define("length octet_length", kernel.Total1(byteLength), "bytea")
	t.Define("bit_length", kernel.Total1(func(b []byte) int64 { return byteLength(b) * 8 }), "bytea")
	t.Define("bit_count", kernel.Total1(func(b []byte) (count int64) {
		for _, c := range b {
			count += int64(bits.OnesCount8(c))
		}
		return count
	}), "bytea")
	t.Define("||", kernel.Total2(func(a, b []byte) []byte { return slices.Concat(a, b) }), "bytea,bytea")
	t.Define("position", kernel.Total2(func(b, part []byte) int64 { return int64(bytes.Index(b, part)) + 1 }), "bytea,bytea")
	t.Define("ltrim", kernel.Total2(trimLeadingBytes), "bytea,bytea")
	t.Define("rtrim", kernel.Total2(trimTrailingBytes), "bytea,bytea")
	t.Define("btrim", kernel.Total2(func(b, set []byte) []byte { return trimLeadingBytes(trimTrailingBytes(b, set), set) }), "bytea,bytea")
	t.Define("get_byte", kernel.Of2(byteUnit.get), "bytea,int4")
	t.Define("set_byte", kernel.Of3(byteUnit.set), "bytea,int4,int4")
	t.Define("get_bit", kernel.Of2(bitUnit.get), "bytea,int8")
	t.Define("set_bit", kernel.Of3(bitUnit.set), "bytea,int8,int4")

	t.Define("md5", kernel.Total1(md5Text), "bytea")
	t.Define("md5", kernel.Total1(func(s string) string { return md5Text([]byte(s)) }), "text")
	for name, newHash := range map[string]func() hash.Hash{
		"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	} {
		t.Define(name, kernel.Total1(func(b []byte) []byte {
			h := newHash()
			h.Write(b)
			return h.Sum(nil)
		}), "bytea")
	}
}

func byteLength(b []byte) int64 { return int64(len(b)) }

func md5Text(b []byte) string {
	sum := md5.Sum(b)
	return hex.EncodeToString(sum[:])
}

func trimLeadingBytes(b, set []byte) []byte {
	for len(b) > 0 && slices.Contains(set, b[0]) {
		b = b[1:]
	}
	return b
}

func trimTrailingBytes(b, set []byte) []byte {
	for len(b) > 0 && slices.Contains(set, b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

// unit is the width, in bits, of the parts that a bytea is indexed by.
type unit int64

const (
	bitUnit  unit = 1
	byteUnit unit = 8
)

func (u unit) get(b []byte, index int64) (int64, error) {
	if count := byteLength(b) * 8 / int64(u); index < 0 || index >= count {
		return 0, types.Errorf(pgerrcode.ArraySubscriptError, "index %d out of valid range, 0..%d", index, count-1)
	}
	bit := index * int64(u)
	return int64(b[bit/8]>>(bit%8)) & (1<<u - 1), nil
}

func (u unit) set(b []byte, index, value int64) ([]byte, error) {
	old, err := u.get(b, index)
	if err != nil {
		return nil, err
	}
	if u == bitUnit && value&^1 != 0 {
		return nil, invalidParameter("new bit must be 0 or 1")
	}
	b, bit := slices.Clone(b), index*int64(u)
	b[bit/8] ^= byte(old^value) << (bit % 8)
	return b, nil
}
