package session

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// A source describes a stored value that does not fit its column, with its row's key. A
// client that may read only some rows or columns of the table must not be told those.
var errConcealedMisfit = types.Errorf(pgerrcode.DataException, "a stored value does not fit its column").
	WithHint("A role that may read the whole table is told which.")

func concealMisfit(err error) error {
	if failure, ok := errors.AsType[*types.Error](err); ok && failure.Code == pgerrcode.DataException {
		return errConcealedMisfit
	}
	return err
}

func withoutNotices(env *types.Env) *types.Env {
	quiet := *env
	quiet.Notice = func(*types.Error) {}
	return &quiet
}

type concealingReader struct{ fdw.Reader }

func (r concealingReader) Next() (arrow.RecordBatch, error) {
	batch, err := r.Reader.Next()
	return batch, concealMisfit(err)
}
