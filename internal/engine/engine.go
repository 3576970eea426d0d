// Package engine runs the local part of a plan on an embedded DuckDB, with
// PostgreSQL's meaning. What DuckDB computes differently is computed by Go kernels.
package engine

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/sqlgen"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// Engine is the process's one DuckDB.
type Engine struct {
	db    *duck.Database
	store *store
	queue queue
	// readAhead holds the bytes by which all fragments together may run ahead.
	readAhead *semaphore.Weighted
}

// Config sets up the engine. A limit that is zero does not apply.
type Config struct {
	SpillDir string
	// Joins and sorts spill beyond MemoryLimit bytes, and fail beyond SpillLimit.
	MemoryLimit, SpillLimit int64
	// ReadAhead is the memory, in Go, for rows that wait for the engine.
	ReadAhead    int64
	HeavyQueries int // that work at once
	Copies       StoreConfig
}

var disabledOptimizers = []string{
	// These read one table function twice, and a source's stream can be read only once.
	"window_self_join", "top_n_window_elimination", "late_materialization", "distinct_aggregate_rewrite",
	"grouping_sets",
	// This evaluates an expression that a CASE or COALESCE guards.
	"common_subexpressions",
	// This turns sum(x + 1) into sum(x) + count(x), which misses an overflow.
	"aggregate_function_rewriter",
	// These need statistics, which a stream does not have, and only cost planning time.
	"compressed_materialization", "row_group_pruner",
}

// New starts the engine.
func New(config Config) (*Engine, error) {
	copies := config.Copies
	settings := [][2]string{
		{"temp_directory", config.SpillDir},
		// Each query runs on its caller's thread. A stream is read by one thread anyway, and
		// while a worker waits for a source, DuckDB lets the caller spin.
		{"threads", "1"},
		// In a local copy, these take longer to write and to scan than the space that they save is worth.
		{"disabled_compression_methods", "alp,alprd,rle,zstd,fsst,roaring"},
		// Writing five row groups at a time would leave the source of a first copy idle meanwhile.
		{"write_buffer_row_group_count", "1"},
		{"integer_division", "true"},
		{"default_null_order", "postgres"},
		{"order_by_non_integer_literal", "true"},
		// Trying these on each block slows a first copy more than their smaller files are worth.
		{"disabled_compression_methods", "fsst,alprd"},
		// Writing five row groups at a time would leave the source of a first copy idle meanwhile.
		{"write_buffer_row_group_count", "1"},
		{"disabled_optimizers", strings.Join(disabledOptimizers, ",")},
		{"max_expression_depth", "4000"},
	}
	if copies.Dir != "" {
		var err error
		if copies.Dir, err = filepath.Abs(copies.Dir); err != nil {
			return nil, err
		}
		settings = append(settings, [2]string{"allowed_directories", `["` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(copies.Dir) + `"]`})
	}
	for name, bytes := range map[string]int64{"memory_limit": config.MemoryLimit, "max_temp_directory_size": config.SpillLimit} {
		if bytes > 0 {
			settings = append(settings, [2]string{name, strconv.FormatInt(bytes, 10) + "B"})
		}
	}
	db, err := duck.Open(settings)
	if err != nil {
		return nil, err
	}
	for _, aggregate := range accumulators {
		if err := db.Register(aggregate); err != nil {
			db.Close()
			return nil, err
		}
	}
	e := &Engine{db: db, readAhead: semaphore.NewWeighted(cmp.Or(config.ReadAhead, math.MaxInt64))}
	e.queue.free = cmp.Or(config.HeavyQueries, math.MaxInt)
	e.store = &store{StoreConfig: copies, engine: e, open: map[string]*localCopy{}}
	return e, nil
}

// Store holds the local copies.
func (e *Engine) Store() fdw.Store { return e.store }

// Close stops the engine. Every result must be closed first.
func (e *Engine) Close() {
	e.store.close()
	e.db.Close()
}

// Run streams the result of a plan whose tables have been replaced by fragments.
func (e *Engine) Run(ctx context.Context, query plan.Query, functions *Functions) (fdw.Reader, error) {
	ctx, cancel := context.WithCancel(ctx)
	turn := e.queue.newTurn(ctx)
	result := &result{statement: e.db.NewStatement(ctx), feeds: &feeds{ctx: ctx, turn: turn, shared: e.readAhead}, turn: turn, cancel: cancel}
	result.statement.Pace = turn.work
	sql, columns, err := result.write(query, functions.until(ctx))
	if err == nil {
		turn.heavy.Store(looksHeavy(query.Root, result.feeds.estimates))
		err = turn.resume()
	}
	if err == nil {
		result.feeds.startFirst()
		err = result.statement.Start(sql, columns)
	}
	if err != nil {
		err = result.blame(err)
		result.Close()
		return nil, err
	}
	turn.rest()
	return result, nil
}

type result struct {
	statement *duck.Statement
	feeds     *feeds
	turn      *turn
	cancel    context.CancelFunc
	copies    []*localCopy // that it reads
}

func (r *result) write(query plan.Query, functions *Functions) (string, []types.Type, error) {
	query.Root = r.inPlace(query.Root)
	root, err := lower(&query, functions.Env)
	if err != nil {
		return "", nil, err
	}
	d := &dialect{functions: functions, statement: r.statement, feeds: r.feeds, repeated: fragmentsUnderRecursion(root)}
	sql, columns, err := sqlgen.NewWriter(d).Select(root)
	if reason, refused := fdw.Refused(err); refused {
		return "", nil, types.Errorf(pgerrcode.FeatureNotSupported, "this query is not supported: %s", reason)
	}
	return d.withSources(sql), columns[:min(len(columns), len(root.Output()))], err
}

func (r *result) Next() (arrow.RecordBatch, error) {
	batch, err := r.statement.Next()
	r.turn.rest()
	return batch, r.blame(err)
}

func (r *result) Close() {
	r.cancel()
	r.statement.Close()
	r.turn.leave()
	r.feeds.wait()
}
