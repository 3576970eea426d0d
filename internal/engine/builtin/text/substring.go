package text

import (
	"math"
	"slices"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// sequence is a string type whose positions count characters or bytes.
type sequence[S string | []byte] struct {
	length func(S) int64
	offset func(s S, n int64) int
}

func defineSubstrings(t kernel.Table) {
	sequence[string]{Length, Offset}.define(t, "text")
	sequence[[]byte]{byteLength, func(b []byte, n int64) int { return int(min(max(n, 0), byteLength(b))) }}.define(t, "bytea")
	t.Define("left", kernel.Total2(func(s string, n int64) string {
		if n < 0 {
			n += Length(s)
		}
		return s[:Offset(s, n)]
	}), "text,int4")
	t.Define("right", kernel.Total2(func(s string, n int64) string {
		if n >= 0 {
			n -= Length(s)
		}
		// PostgreSQL negates the count in 32 bits, where the least stays negative.
		return s[Offset(s, int64(int32(-n))):]
	}), "text,int4")
}

func (q sequence[S]) define(t kernel.Table, name string) {
	t.Define("substr substring", kernel.Total2(q.from), name+",int4")
	t.Define("substr substring", kernel.Of3(q.substring), name+",int4,int4")
	t.Define("overlay", kernel.Strict(q.overlay), name+","+name+",int4", name+","+name+",int4,int4")
}

var errNegativeLength = types.Errorf(pgerrcode.SubstringError, "negative substring length not allowed")

func (q sequence[S]) from(s S, start int64) S { return s[q.offset(s, start-1):] }

func (q sequence[S]) substring(s S, start, count int64) (S, error) {
	if count < 0 {
		return s, errNegativeLength
	}
	s = q.from(s, start)
	return s[:q.offset(s, count+min(start-1, 0))], nil
}

func (q sequence[S]) overlay(_ *kernel.Site, args []types.Value) (types.Value, error) {
	s, insert, start := args[0].(S), args[1].(S), args[2].(int64)
	end := start + kernel.Optional(args, 3, q.length(insert))
	switch {
	case start <= 0:
		return nil, errNegativeLength
	case end > math.MaxInt32:
		return nil, types.Errorf(pgerrcode.NumericValueOutOfRange, "integer out of range")
	}
	return S(slices.Concat([]byte(s[:q.offset(s, start-1)]), []byte(insert), []byte(q.from(s, end)))), nil
}
