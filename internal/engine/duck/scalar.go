package duck

/*
void pgweave_scalar(void *, void *, void *);
*/
import "C"

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// callSite is one place in a statement's SQL where a Go function is called.
type callSite struct {
	statement *Statement
	site      *kernel.Site
	run       kernel.Func
	shortcut  Shortcut // nil for none
	verified  atomic.Bool
}

// Call writes a call of a Go function. There is one DuckDB function for each
// result type; its first argument says which function of which statement is meant.
func (s *Statement) Call(site *kernel.Site, run kernel.Func, args []string, volatile bool) (string, error) {
	return s.call(&callSite{statement: s, site: site, run: run}, args, volatile)
}

// CallWith is Call for a function that has a shortcut.
func (s *Statement) CallWith(shortcut Shortcut, site *kernel.Site, run kernel.Func, args []string) (string, error) {
	return s.call(&callSite{statement: s, site: site, run: run, shortcut: shortcut}, args, false)
}

func (s *Statement) call(c *callSite, args []string, volatile bool) (string, error) {
	name, err := s.db.scalarFunction(c.site.Result, volatile)
	if err != nil {
		return "", err
	}
	id := s.register(c)
	return name + "(" + strings.Join(append([]string{strconv.FormatInt(id, 10)}, args...), ", ") + ")", nil
}

func (db *Database) scalarFunction(result types.Type, volatile bool) (string, error) {
	key := TypeName(result)
	if volatile {
		key += " volatile"
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if name, ok := db.functions[key]; ok {
		return name, nil
	}
	name := "go" + strconv.Itoa(len(db.functions))
	f := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&f)
	duckdb.ScalarFunctionSetName(f, name)
	withLogicalType(types.Int8.Type(), func(t duckdb.LogicalType) { duckdb.ScalarFunctionAddParameter(f, t) })
	withLogicalType(result, func(t duckdb.LogicalType) { duckdb.ScalarFunctionSetReturnType(f, t) })
	anyType := duckdb.CreateLogicalType(duckdb.TypeAny)
	defer duckdb.DestroyLogicalType(&anyType)
	duckdb.ScalarFunctionSetVarargs(f, anyType)
	duckdb.ScalarFunctionSetSpecialHandling(f)
	if volatile {
		duckdb.ScalarFunctionSetVolatile(f)
	}
	duckdb.ScalarFunctionSetFunction(f, C.pgweave_scalar)
	if duckdb.RegisterScalarFunction(db.registrar, f) != duckdb.StateSuccess {
		return "", fmt.Errorf("the engine refused a function that returns %s", key)
	}
	db.functions[key] = name
	return name, nil
}

//export pgweave_scalar
func pgweave_scalar(info, input, output unsafe.Pointer) {
	chunk := duckdb.DataChunk{Ptr: input}
	if duckdb.DataChunkGetSize(chunk) == 0 {
		return
	}
	call, ok := lookup[*callSite](cells[int64](duckdb.DataChunkGetVector(chunk, 0), 1)[0])
	if !ok {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, statementClosed)
		return
	}
	if err := guarded(func() error { return call.evaluate(chunk, duckdb.Vector{Ptr: output}) }); err != nil {
		duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, call.statement.keep(err))
	}
}

func (c *callSite) evaluate(input duckdb.DataChunk, output duckdb.Vector) error {
	rows := int(duckdb.DataChunkGetSize(input))
	// The first rows go the long way, which verifies the arguments' types.
	if c.shortcut != nil && c.verified.Load() && c.shortcut(input, output, rows) {
		nullWhereAnyIs(input, len(c.site.Args), output, rows)
		return nil
	}
	columns, err := exportChunk(input, firstArgument, c.site.Args, !c.verified.Load())
	if err != nil {
		return err
	}
	c.verified.Store(true)
	out := newResult(c.site.Result, rows)
	if err := c.run(newArguments(columns, c.site.Args), out, rows); err != nil {
		return err
	}
	column, err := finishResult(out, c.site.Result)
	if err == nil {
		fill(output, column, 0, rows)
	}
	return err
}
