package numbers

import (
	"math"
	"math/bits"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// width is an integer type. All of them compute in 64 bits, and check the result.
type width struct {
	oid      types.OID
	bits     int
	overflow error
}

var (
	smallint = width{types.Int2, 16, outOfRange("smallint out of range")}
	integer  = width{types.Int4, 32, outOfRange("integer out of range")}
	bigint   = width{types.Int8, 64, outOfRange("bigint out of range")}
)

func defineIntegers(t kernel.Table) {
	widths := []width{smallint, integer, bigint}
	for i, left := range widths {
		for j, right := range widths {
			w, args := widths[max(i, j)], left.oid.Name()+","+right.oid.Name()
			t.Define("+", kernel.Of2(w.add), args)
			t.Define("-", kernel.Of2(w.sub), args)
			t.Define("*", kernel.Of2(w.mul), args)
			t.Define("/", kernel.Of2(w.div), args)
		}
		left.define(t)
		name := left.oid.Name()
		t.Define(name+"larger", kernel.Total2(func(a, b int64) int64 { return max(a, b) }), name+","+name)
		t.Define(name+"smaller", kernel.Total2(func(a, b int64) int64 { return min(a, b) }), name+","+name)
	}
}

func (w width) define(t kernel.Table) {
	one := w.oid.Name()
	two := one + "," + one
	t.Define("+", kernel.Total1(identity[int64]), one)
	t.Define("-", kernel.Of1(func(a int64) (int64, error) { return w.sub(0, a) }), one)
	t.Define("@ abs", kernel.Of1(func(a int64) (int64, error) { return w.ofMagnitude(magnitude(a)) }), one)
	t.Define("% mod", kernel.Of2(remainder), two)
	t.Define("&", kernel.Total2(func(a, b int64) int64 { return a & b }), two)
	t.Define("|", kernel.Total2(func(a, b int64) int64 { return a | b }), two)
	t.Define("#", kernel.Total2(func(a, b int64) int64 { return a ^ b }), two)
	t.Define("~", kernel.Total1(func(a int64) int64 { return ^a }), one)
	// PostgreSQL leaves the count to the processor, which takes it modulo the register's width.
	mask := int64(max(w.bits, 32) - 1)
	t.Define("<<", kernel.Total2(func(a, n int64) int64 { return w.wrap(a << (n & mask)) }), one+",int4")
	t.Define(">>", kernel.Total2(func(a, n int64) int64 { return a >> (n & mask) }), one+",int4")
	if w.oid != types.Int2 {
		t.Define("gcd", kernel.Of2(func(a, b int64) (int64, error) { return w.ofMagnitude(gcd(a, b)) }), two)
		t.Define("lcm", kernel.Of2(w.lcm), two)
	}
}

func (w width) wrap(v int64) int64 { return v << (64 - w.bits) >> (64 - w.bits) }

func (w width) check(v int64, wrapped bool) (int64, error) {
	if wrapped || w.wrap(v) != v {
		return 0, w.overflow
	}
	return v, nil
}

func (w width) ofMagnitude(m uint64) (int64, error) { return w.check(int64(m), m > math.MaxInt64) }

func (w width) add(a, b int64) (int64, error) { return w.check(a+b, (a+b > a) != (b > 0)) }

func (w width) sub(a, b int64) (int64, error) { return w.check(a-b, (a-b < a) != (b > 0)) }

func (w width) mul(a, b int64) (int64, error) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return w.check(int64(low), signedHigh != int64(low)>>63)
}

func (w width) div(a, b int64) (int64, error) {
	if b == 0 {
		return 0, errDivisionByZero
	}
	return w.check(a/b, a == math.MinInt64 && b == -1)
}

func (w width) lcm(a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	high, low := bits.Mul64(magnitude(a)/gcd(a, b), magnitude(b))
	if high != 0 {
		return 0, w.overflow
	}
	return w.ofMagnitude(low)
}

func remainder(a, b int64) (int64, error) {
	if b == 0 {
		return 0, errDivisionByZero
	}
	return a % b, nil
}

func magnitude(a int64) uint64 {
	if a < 0 {
		return -uint64(a)
	}
	return uint64(a)
}

func gcd(a, b int64) uint64 {
	x, y := magnitude(a), magnitude(b)
	for y != 0 {
		x, y = y, x%y
	}
	return x
}
