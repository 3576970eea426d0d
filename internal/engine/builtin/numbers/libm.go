package numbers

// Go's math package differs from the C library in the last bit, which shows in
// results. PostgreSQL calls the C library, so these do too.

// #cgo LDFLAGS: -lm
// #include <math.h>
import "C"

func libmAcos(x float64) float64     { return float64(C.acos(C.double(x))) }
func libmAcosh(x float64) float64    { return float64(C.acosh(C.double(x))) }
func libmAsin(x float64) float64     { return float64(C.asin(C.double(x))) }
func libmAsinh(x float64) float64    { return float64(C.asinh(C.double(x))) }
func libmAtan(x float64) float64     { return float64(C.atan(C.double(x))) }
func libmAtan2(y, x float64) float64 { return float64(C.atan2(C.double(y), C.double(x))) }
func libmAtanh(x float64) float64    { return float64(C.atanh(C.double(x))) }
func libmCbrt(x float64) float64     { return float64(C.cbrt(C.double(x))) }
func libmCos(x float64) float64      { return float64(C.cos(C.double(x))) }
func libmCosh(x float64) float64     { return float64(C.cosh(C.double(x))) }
func libmErf(x float64) float64      { return float64(C.erf(C.double(x))) }
func libmErfc(x float64) float64     { return float64(C.erfc(C.double(x))) }
func libmExp(x float64) float64      { return float64(C.exp(C.double(x))) }
func libmLog(x float64) float64      { return float64(C.log(C.double(x))) }
func libmLog10(x float64) float64    { return float64(C.log10(C.double(x))) }
func libmPow(x, y float64) float64   { return float64(C.pow(C.double(x), C.double(y))) }
func libmSin(x float64) float64      { return float64(C.sin(C.double(x))) }
func libmSinh(x float64) float64     { return float64(C.sinh(C.double(x))) }
func libmTan(x float64) float64      { return float64(C.tan(C.double(x))) }
func libmTanh(x float64) float64     { return float64(C.tanh(C.double(x))) }
