package duck

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// A Shortcut computes a strict function in DuckDB's own vectors, with nothing converted. It also gets the
// cells of NULL rows, which hold anything. If it gives up, the function's kernel computes all the rows.
type Shortcut func(args duckdb.DataChunk, out duckdb.Vector, rows int) (done bool)

// firstArgument follows the number of the call site.
const firstArgument = 1

func argumentCells[T any](args duckdb.DataChunk, index, rows int) []T {
	return cells[T](duckdb.DataChunkGetVector(args, duckdb.IdxT(firstArgument+index)), rows)
}

// Shortcut1 is for a function of one argument. T is the cell of the argument and of the result.
func Shortcut1[T any](f func(out, a []T) bool) Shortcut {
	return func(args duckdb.DataChunk, out duckdb.Vector, rows int) bool {
		return f(cells[T](out, rows), argumentCells[T](args, 0, rows))
	}
}

// Shortcut2 is for a function of two arguments.
func Shortcut2[T any](f func(out, a, b []T) bool) Shortcut {
	return func(args duckdb.DataChunk, out duckdb.Vector, rows int) bool {
		return f(cells[T](out, rows), argumentCells[T](args, 0, rows), argumentCells[T](args, 1, rows))
	}
}

// nullWhereAnyIs sets the result's validity from that of the arguments.
func nullWhereAnyIs(args duckdb.DataChunk, count int, out duckdb.Vector, rows int) {
	mask := func(v duckdb.Vector) []uint64 {
		if words := duckdb.VectorGetValidity(v); words != nil {
			return unsafe.Slice((*uint64)(words), (rows+63)/64)
		}
		return nil
	}
	// A vector that is used again may still have the mask of its last rows.
	for i, words := 0, mask(out); i < len(words); i++ {
		words[i] = ^uint64(0)
	}
	for i := range count {
		if valid := mask(duckdb.DataChunkGetVector(args, duckdb.IdxT(firstArgument+i))); valid != nil {
			duckdb.VectorEnsureValidityWritable(out)
			words := mask(out)
			for j := range words {
				words[j] &= valid[j]
			}
		}
	}
}
