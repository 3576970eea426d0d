// Package jsonfn holds the functions and operators of json and jsonb. Values of both
// types are valid JSON text, so those that only pick out a part do not build a tree.
package jsonfn

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	for _, f := range []flavor{plainJSON, binaryJSON} {
		f.defineExtraction(t)
		f.defineBuilders(t)
		f.defineRecords(t)
	}
	defineLayouts(t)
	defineContainment(t)
	defineEdits(t)
	definePaths(t)
	return t
}()

// flavor is the type json or jsonb.
type flavor string

const (
	plainJSON  flavor = "json"
	binaryJSON flavor = "jsonb"
)

func invalidParameter(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}

func nullNotAllowed(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.NullValueNotAllowedDataException, format, args...)
}
