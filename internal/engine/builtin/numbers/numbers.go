// Package numbers holds the operators and mathematical functions of the integer,
// floating-point and numeric types.
package numbers

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	defineIntegers(t)
	defineFloats(t)
	defineTrigonometry(t)
	defineNumerics(t)
	defineBuckets(t)
	defineGenerators(t)
	return t
}()

var (
	errDivisionByZero = types.Errorf(pgerrcode.DivisionByZero, "division by zero")
	errNegativeRoot   = types.Errorf(pgerrcode.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
	errZeroToNegative = types.Errorf(pgerrcode.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
	errComplexPower   = types.Errorf(pgerrcode.InvalidArgumentForPowerFunction, "a negative number raised to a non-integer power yields a complex result")
	errLogOfZero      = types.Errorf(pgerrcode.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	errLogOfNegative  = types.Errorf(pgerrcode.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
)

func outOfRange(message string) error {
	return types.Errorf(pgerrcode.NumericValueOutOfRange, "%s", message)
}

func identity[T any](v T) T { return v }
