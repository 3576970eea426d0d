package numbers

import (
	"math"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

const radiansPerDegree = math.Pi / 180

var errDomain = outOfRange("input is out of range")

func defineTrigonometry(t kernel.Table) {
	within := func(low, high float64, functions map[string]func(float64) float64) {
		for name, f := range functions {
			t.Define(name, kernel.Of1(func(x float64) (float64, error) {
				if x < low || x > high {
					return 0, errDomain
				}
				return f(x), nil
			}), "float8")
		}
	}
	within(math.Inf(-1), math.Inf(1), map[string]func(float64) float64{
		"atan": libmAtan, "sinh": libmSinh, "cosh": libmCosh, "tanh": libmTanh, "asinh": libmAsinh,
		"atand": func(x float64) float64 { return libmAtan(x) / atanOfOne * 45 },
	})
	within(-math.MaxFloat64, math.MaxFloat64, map[string]func(float64) float64{
		"sin": libmSin, "cos": libmCos, "tan": libmTan, "cot": func(x float64) float64 { return 1 / libmTan(x) },
		"sind": sinDegrees, "cosd": cosDegrees, "tand": ratioInDegrees(sinAcute, cosAcute), "cotd": ratioInDegrees(cosAcute, sinAcute),
	})
	within(-1, 1, map[string]func(float64) float64{
		"asin": libmAsin, "acos": libmAcos, "atanh": libmAtanh, "asind": asinDegrees, "acosd": acosDegrees,
	})
	within(1, math.Inf(1), map[string]func(float64) float64{"acosh": libmAcosh})
	t.Define("atan2", kernel.Total2(libmAtan2), "float8,float8")
	t.Define("atan2d", kernel.Total2(func(y, x float64) float64 { return libmAtan2(y, x) / atanOfOne * 45 }), "float8,float8")
	t.Define("degrees", kernel.Of1(func(x float64) (float64, error) { return floatDiv[float64](x, radiansPerDegree) }), "float8")
	t.Define("radians", kernel.Of1(func(x float64) (float64, error) { return floatMul[float64](x, radiansPerDegree) }), "float8")
	t.Define("pi", kernel.Strict(func(*kernel.Site, []types.Value) (types.Value, error) { return math.Pi, nil }), "")
}

// The functions in degrees are scaled by their own value at 30, 45 or 60 degrees,
// which makes them exact there.
var (
	atanOfOne  = libmAtan(1)
	asinOfHalf = libmAsin(0.5)
	acosOfHalf = libmAcos(0.5)
	sinOf30    = sinOfDegrees(30)
	versinOf60 = versinOfDegrees(60)
)

func sinOfDegrees(x float64) float64    { return libmSin(x * radiansPerDegree) }
func versinOfDegrees(x float64) float64 { return 1 - libmCos(x*radiansPerDegree) }

func sinAcute(x float64) float64 {
	if x <= 30 {
		return sinOfDegrees(x) / sinOf30 / 2
	}
	return 1 - versinOfDegrees(90-x)/versinOf60/2
}

func cosAcute(x float64) float64 {
	if x <= 60 {
		return 1 - versinOfDegrees(x)/versinOf60/2
	}
	return sinOfDegrees(90-x) / sinOf30 / 2
}

// acute folds an angle into [0, 90], and gives the signs of its sine and cosine.
func acute(x float64) (angle, sinSign, cosSign float64) {
	angle, sinSign, cosSign = math.Mod(x, 360), 1, 1
	if angle < 0 {
		angle, sinSign = -angle, -1
	}
	if angle > 180 {
		angle, sinSign = 360-angle, -sinSign
	}
	if angle > 90 {
		angle, cosSign = 180-angle, -1
	}
	return angle, sinSign, cosSign
}

func sinDegrees(x float64) float64 {
	angle, sign, _ := acute(x)
	return sign * sinAcute(angle)
}

func cosDegrees(x float64) float64 {
	angle, _, sign := acute(x)
	return sign * cosAcute(angle)
}

func ratioInDegrees(above, below func(float64) float64) func(float64) float64 {
	at45 := above(45) / below(45)
	return func(x float64) float64 {
		angle, sinSign, cosSign := acute(x)
		if ratio := above(angle) / below(angle) / at45; ratio != 0 {
			return sinSign * cosSign * ratio
		}
		return 0
	}
}

// complements gives the arcsine and the arccosine of x in [0, 1], in degrees.
func complements(x float64) (asin, acos float64) {
	if x <= 0.5 {
		asin = float64(libmAsin(x) / asinOfHalf * 30)
		return asin, 90 - asin
	}
	acos = float64(libmAcos(x) / acosOfHalf * 60)
	return 90 - acos, acos
}

func asinDegrees(x float64) float64 {
	asin, _ := complements(math.Abs(x))
	return math.Copysign(asin, x)
}

func acosDegrees(x float64) float64 {
	asin, acos := complements(math.Abs(x))
	if x < 0 {
		return 90 + asin
	}
	return acos
}
