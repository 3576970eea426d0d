package engine

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/arrays"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
	"github.com/pgweave/pgweave/internal/engine/builtin/datetime"
	"github.com/pgweave/pgweave/internal/engine/builtin/format"
	"github.com/pgweave/pgweave/internal/engine/builtin/jsonfn"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
	"github.com/pgweave/pgweave/internal/engine/builtin/pattern"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

var builtins = sync.OnceValue(func() kernel.Table {
	all := kernel.Table{}
	for _, table := range []kernel.Table{
		arrays.Kernels, datetime.Kernels, format.Kernels, jsonfn.Kernels, numbers.Kernels, pattern.Kernels, text.Kernels,
		syntaxKernels,
	} {
		maps.Copy(all, table)
	}
	return all
})

// Signatures lists the functions, operators, aggregates and window functions of
// PostgreSQL that the engine implements.
func Signatures() []string {
	signatures := slices.Collect(maps.Keys(aggregates))
	for sig := range builtins() {
		if _, isSyntax := syntaxKernels[sig]; !isSyntax {
			signatures = append(signatures, sig)
		}
	}
	slices.Sort(signatures)
	return signatures
}

// Functions finds and runs the kernels of one statement. It is an fdw.Evaluator.
type Functions struct {
	Env *types.Env
	// Client finds the functions that depend on the catalog or the client's state.
	Client func(sig string) kernel.Kernel
	Done   <-chan struct{}
}

func (f *Functions) until(ctx context.Context) *Functions {
	return &Functions{Env: f.Env, Client: f.Client, Done: ctx.Done()}
}

func (f *Functions) find(sig string) (kernel.Kernel, error) {
	if k := builtins()[sig]; k != nil {
		return k, nil
	}
	if f.Client != nil {
		if k := f.Client(sig); k != nil {
			return k, nil
		}
	}
	return nil, types.Unsupported("function %s", sig)
}

func (f *Functions) site(args []types.Type, result types.Type) *kernel.Site {
	return &kernel.Site{Env: f.Env, Args: args, Result: result, Done: f.Done}
}

// Evaluate implements fdw.Evaluator.
func (f *Functions) Evaluate(e plan.Expr) (_ types.Value, err error) {
	var k kernel.Kernel
	if cast, ok := e.(*plan.Cast); ok {
		k = casts.Kernel(cast.Explicit)
	} else if k, err = f.find(e.(*plan.Call).Func.Sig); err != nil {
		return nil, err
	}
	args := plan.Args(e)
	values, _ := plan.Constants(args)
	return k.Call(f.site(plan.Types(args), e.Type()), values...)
}
