package numbers

import (
	"math"

	"github.com/pgweave/pgweave/fdw/kernel"
)

var (
	errOverflow  = outOfRange("value out of range: overflow")
	errUnderflow = outOfRange("value out of range: underflow")
)

func defineFloats(t kernel.Table) {
	defineFloatOperators[float32](t, "float4,float4")
	defineFloatOperators[float64](t, "float8,float8", "float4,float8", "float8,float4")
	t.Define("+", kernel.Total1(identity[float64]), "float4", "float8")
	t.Define("-", kernel.Total1(func(x float64) float64 { return -x }), "float4", "float8")
	t.Define("@ abs", kernel.Total1(math.Abs), "float4", "float8")

	for names, f := range map[string]func(float64) float64{
		"ceil ceiling": math.Ceil, "floor": math.Floor, "round": math.RoundToEven, "trunc": math.Trunc,
		"sign": floatSign, "||/ cbrt": libmCbrt, "erf": libmErf, "erfc": libmErfc,
	} {
		t.Define(names, kernel.Total1(f), "float8")
	}
	t.Define("|/ sqrt", kernel.Of1(floatSqrt), "float8")
	t.Define("exp", kernel.Of1(floatExp), "float8")
	t.Define("ln", floatLogarithm(libmLog), "float8")
	t.Define("log log10", floatLogarithm(libmLog10), "float8")
	t.Define("^ pow power", kernel.Of2(floatPower), "float8,float8")
}

type float interface{ float32 | float64 }

func defineFloatOperators[F float](t kernel.Table, argLists ...string) {
	t.Define("+", kernel.Of2(floatAdd[F]), argLists...)
	t.Define("-", kernel.Of2(func(a, b float64) (float64, error) { return floatAdd[F](a, -b) }), argLists...)
	t.Define("*", kernel.Of2(floatMul[F]), argLists...)
	t.Define("/", kernel.Of2(floatDiv[F]), argLists...)
}

func isInf(x float64) bool { return math.IsInf(x, 0) }

// inRange refuses an infinity or a zero that the operands do not account for.
func inRange(result float64, mayBeInfinite, mayBeZero bool) (float64, error) {
	switch {
	case isInf(result) && !mayBeInfinite:
		return 0, errOverflow
	case result == 0 && !mayBeZero:
		return 0, errUnderflow
	}
	return result, nil
}

func floatAdd[F float](a, b float64) (float64, error) {
	return inRange(float64(F(a)+F(b)), isInf(a) || isInf(b), true)
}

func floatMul[F float](a, b float64) (float64, error) {
	return inRange(float64(F(a)*F(b)), isInf(a) || isInf(b), a == 0 || b == 0)
}

func floatDiv[F float](a, b float64) (float64, error) {
	if b == 0 && !math.IsNaN(a) {
		return 0, errDivisionByZero
	}
	return inRange(float64(F(a)/F(b)), isInf(a), a == 0 || isInf(b))
}

func floatSign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return 0
	}
	return math.Copysign(1, x)
}

func floatSqrt(x float64) (float64, error) {
	if x < 0 {
		return 0, errNegativeRoot
	}
	return math.Sqrt(x), nil
}

func floatExp(x float64) (float64, error) { return inRange(libmExp(x), isInf(x), isInf(x)) }

func floatLogarithm(log func(float64) float64) kernel.Kernel {
	return kernel.Of1(func(x float64) (float64, error) {
		switch {
		case x == 0:
			return 0, errLogOfZero
		case x < 0:
			return 0, errLogOfNegative
		}
		return log(x), nil
	})
}

func floatPower(x, y float64) (float64, error) {
	switch {
	case x == 0 && y < 0:
		return 0, errZeroToNegative
	case x < 0 && !math.IsNaN(y) && math.Floor(y) != y:
		return 0, errComplexPower
	}
	infinite := isInf(x) || isInf(y)
	return inRange(libmPow(x, y), infinite, infinite || x == 0)
}
