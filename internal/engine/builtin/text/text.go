// Package text holds the functions of text, character, bytea and uuid, as they
// behave under the locale C.UTF-8.
package text

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernels holds this package's functions by signature.
var Kernels = func() kernel.Table {
	t := kernel.Table{}
	defineStrings(t)
	defineSubstrings(t)
	defineUnicode(t)
	defineFormatting(t)
	defineBytes(t)
	defineEncodings(t)
	defineSizes(t)
	defineUUIDs(t)
	t.Define("parse_ident", kernel.Of2(parseIdent), "text,bool")
	return t
}()

// maxBytes is the size of PostgreSQL's largest string.
const maxBytes = 1<<30 - 5

var errTooLarge = types.Errorf(pgerrcode.ProgramLimitExceeded, "requested length too large")

func invalidParameter(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}
