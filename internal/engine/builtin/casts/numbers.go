package casts

import (
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func isFloat(t types.OID) bool { return t == types.Float4 || t == types.Float8 }

// isObjectID reports whether t is oid or one of the types that print an oid as a name.
func isObjectID(t types.OID) bool { return t != types.Int8 && t.Type().Layout() == types.LayoutInt64 }

func outOfRange(what string) error {
	return types.Errorf(pgerrcode.NumericValueOutOfRange, "%s out of range", what)
}

func (c cast) betweenNumbers() kernel.Kernel {
	switch from, to := c.from.OID, c.to.OID; {
	case from.IsInteger():
		return c.fromInteger()
	case isFloat(from):
		return c.fromFloat()
	case from == types.Numeric:
		return fromDecimal(c, func(d types.Decimal) (types.Decimal, error) { return d, nil })
	case isObjectID(from) && to == types.Int4:
		return total(c, func(n int64) int64 { return int64(int32(n)) })
	case isObjectID(from) && to.Type().Layout() == types.LayoutInt64:
		return total(c, unchanged[int64])
	case from == types.Char && to == types.Int4:
		return total(c, func(s string) int64 { return int64(int8(types.CharByte(s))) })
	case from == types.Bool && to == types.Int4:
		return total(c, func(b bool) int64 {
			if b {
				return 1
			}
			return 0
		})
	}
	return nil
}

func narrow(n int64, to types.OID) (int64, error) {
	if spare := 64 - types.IntegerBits(to); n<<spare>>spare != n {
		return 0, outOfRange(to.SQLName())
	}
	return n, nil
}

func (c cast) fromInteger() kernel.Kernel {
	switch to := c.to.OID; {
	case to.IsInteger():
		return lift(c, func(n int64) (int64, error) { return narrow(n, to) })
	case to == types.Float4:
		return total(c, func(n int64) float64 { return float64(float32(n)) })
	case to == types.Float8:
		return total(c, func(n int64) float64 { return float64(n) })
	case to == types.Numeric:
		return total(c, func(n int64) types.Decimal { return apd.New(n, 0) })
	case to == types.Bool:
		return total(c, func(n int64) bool { return n != 0 })
	case to == types.Char:
		return lift(c, func(n int64) (string, error) {
			if n != int64(int8(n)) {
				return "", outOfRange(to.SQLName())
			}
			return types.CharText(byte(n)), nil
		})
	case isObjectID(to):
		return lift(c, func(n int64) (int64, error) {
			if c.from.OID == types.Int8 && n != int64(uint32(n)) {
				return 0, outOfRange("OID")
			}
			return int64(uint32(n)), nil
		})
	}
	return nil
}

func (c cast) fromFloat() kernel.Kernel {
	switch to := c.to.OID; {
	case to.IsInteger():
		return lift(c, func(f float64) (int64, error) {
			if f = math.RoundToEven(f); f >= -0x1p63 && f < 0x1p63 {
				return narrow(int64(f), to)
			}
			return 0, outOfRange(to.SQLName())
		})
	case to == types.Float4:
		return lift(c, toSingle)
	case to == types.Float8:
		return total(c, unchanged[float64])
	case to == types.Numeric:
		digits := 15
		if c.from.OID == types.Float4 {
			digits = 6
		}
		return lift(c, func(f float64) (types.Decimal, error) {
			var text [32]byte
			return types.ParseNumeric(string(strconv.AppendFloat(text[:0], f, 'g', digits, 64)))
		})
	}
	return nil
}

func toSingle(f float64) (float64, error) {
	single := float64(float32(f))
	switch {
	case math.IsInf(single, 0) && !math.IsInf(f, 0):
		return 0, types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: overflow")
	case single == 0 && f != 0:
		return 0, types.Errorf(pgerrcode.NumericValueOutOfRange, "value out of range: underflow")
	}
	return single, nil
}

// fromDecimal converts the numeric that read finds in a value, or is nil if the target is no number.
func fromDecimal[A any](c cast, read func(A) (types.Decimal, error)) kernel.Kernel {
	switch to := c.to.OID; {
	case to.IsInteger():
		return lift(c, then(read, to, decimalToInteger))
	case isFloat(to):
		return lift(c, then(read, to, decimalToFloat))
	case to == types.Numeric:
		return lift(c, read)
	}
	return nil
}

func then[A, R any](read func(A) (types.Decimal, error), to types.OID, convert func(types.Decimal, types.OID) (R, error)) func(A) (R, error) {
	return func(a A) (result R, err error) {
		d, err := read(a)
		if err != nil {
			return result, err
		}
		return convert(d, to)
	}
}

func decimalToInteger(d types.Decimal, to types.OID) (int64, error) {
	switch d.Form {
	case apd.Finite:
	case apd.Infinite:
		return 0, types.Errorf(pgerrcode.FeatureNotSupported, "cannot convert infinity to %s", to.SQLName())
	default:
		return 0, types.Errorf(pgerrcode.FeatureNotSupported, "cannot convert NaN to %s", to.SQLName())
	}
	d = types.RoundDecimal(d, 0)
	n := int64(d.Coeff.Uint64())
	if d.Negative {
		n = -n
	}
	if !d.Coeff.IsUint64() || n < 0 != d.Negative {
		return 0, outOfRange(to.SQLName())
	}
	return narrow(n, to)
}

func decimalToFloat(d types.Decimal, to types.OID) (float64, error) {
	// Both sides of the division are exact as doubles, so the quotient is rounded once.
	if to == types.Float8 && d.Form == apd.Finite && d.Exponent >= -22 && d.Coeff.BitLen() <= 53 {
		f := float64(d.Coeff.Uint64()) / math.Pow10(int(-d.Exponent))
		if d.Negative {
			f = -f
		}
		return f, nil
	}
	return types.ParseFloat(to, d.Text('f'))
}
