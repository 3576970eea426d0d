package sqlgen

import (
	"strings"

	"github.com/pgweave/pgweave/fdw"
)

// Change is the parts of an UPDATE or a DELETE, which each target arranges in its own way.
type Change struct {
	Target, From string
	Where        string // with its keyword; empty for none
}

// Change writes all of a modification but its assignments, for which it binds the columns.
func (w *Writer) Change(m fdw.Modification) (Change, error) {
	b, err := w.node(m.Scan)
	if err != nil {
		return Change{}, err
	}
	change := Change{Target: b.from}
	if m.From != nil {
		others, err := w.joinSide(m.From, false)
		if err != nil {
			return Change{}, err
		}
		change.From, b.where = others.from, append(b.where, others.where...)
	}
	if err = w.restrict(b, m.Where); len(b.where) > 0 {
		change.Where = " WHERE " + strings.Join(b.where, " AND ")
	}
	return change, err
}
