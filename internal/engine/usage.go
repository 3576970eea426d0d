package engine

import (
	"context"

	"github.com/pgweave/pgweave/fdw/types"
)

// Usage is what the engine holds, in bytes.
type Usage struct{ Memory, Spill int64 }

// Usage asks the engine, past the queue.
func (e *Engine) Usage(ctx context.Context) (Usage, error) {
	statement, bigint := e.db.NewStatement(ctx), types.Int8.Type()
	defer statement.Close()
	err := statement.Start("SELECT sum(memory_usage_bytes)::BIGINT, sum(temporary_storage_bytes)::BIGINT FROM duckdb_memory()", []types.Type{bigint, bigint})
	if err != nil {
		return Usage{}, err
	}
	batch, err := statement.Next()
	if err != nil {
		return Usage{}, err
	}
	return Usage{types.ValueAt(batch.Column(0), bigint, 0).(int64), types.ValueAt(batch.Column(1), bigint, 0).(int64)}, nil
}
