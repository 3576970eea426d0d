package fdw

import (
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Fragment is the leaf of a cut plan: work that one source has accepted.
type Fragment struct {
	Columns []*plan.Column
	Query   Query
}

// Output implements plan.Node.
func (f *Fragment) Output() []*plan.Column { return f.Columns }

// Evaluator computes a Call or a Cast whose operands are constants. The engine
// implements it, so that folding a constant runs the same code as a query.
type Evaluator interface {
	Evaluate(e plan.Expr) (types.Value, error)
}
