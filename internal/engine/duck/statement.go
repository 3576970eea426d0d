package duck

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Statement is one query: first the Go functions and tables that its SQL names,
// then its streamed result.
type Statement struct {
	// Pace runs each short step of the execution. It may delay it, or end the statement.
	Pace func(step func()) error

	db         *Database
	ctx        context.Context
	registered []int64
	scans      []*scan

	conn     duckdb.Connection
	prepared duckdb.PreparedStatement
	pending  duckdb.PendingResult
	executed func() error
	result   *duckdb.Result
	columns  []types.Type
	verified bool
	unwatch  func()

	mu     sync.Mutex
	errors map[string]error
}

// NewStatement starts a statement, which ctx cancels. It must be closed.
func (db *Database) NewStatement(ctx context.Context) *Statement {
	return &Statement{db: db, ctx: ctx, Pace: func(step func()) error {
		step()
		return nil
	}}
}

// Start prepares the SQL, whose result has the given columns.
func (s *Statement) Start(sql string, columns []types.Type) (err error) {
	if s.conn, err = s.db.connection(); err != nil {
		return err
	}
	s.columns, s.unwatch = columns, s.watch()
	if duckdb.Prepare(s.conn, sql, &s.prepared) != duckdb.StateSuccess {
		return s.translate(duckdb.PrepareError(s.prepared))
	}
	if duckdb.PendingPreparedStreaming(s.prepared, &s.pending) != duckdb.StateSuccess { //nolint:staticcheck // nothing else streams
		return s.translate(duckdb.PendingError(s.pending))
	}
	s.executed = sync.OnceValue(s.execute)
	return nil
}

// execute works up to the first rows. As in PostgreSQL, neither that work nor its errors come before the first fetch.
func (s *Statement) execute() error {
	state := duckdb.PendingStateResultNotReady
	for state == duckdb.PendingStateResultNotReady {
		if err := s.Pace(func() { state = duckdb.PendingExecuteTask(s.pending) }); err != nil {
			return err
		}
	}
	if state == duckdb.PendingStateError {
		return s.translate(duckdb.PendingError(s.pending))
	}
	s.result = new(duckdb.Result)
	if duckdb.ExecutePending(s.pending, s.result) != duckdb.StateSuccess {
		return s.translate(duckdb.ResultError(s.result))
	}
	return nil
}

// watch interrupts DuckDB once the context ends. It keeps doing so, because each
// phase of a query begins by clearing the flag.
func (s *Statement) watch() (unwatch func()) {
	closing, stopped := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(s.ctx, func() {
		defer close(stopped)
		for {
			duckdb.Interrupt(s.conn)
			select {
			case <-closing:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(closing); !stop() {
			<-stopped
		}
	}
}

// Next gives the next batch, and io.EOF after the last.
func (s *Statement) Next() (arrow.RecordBatch, error) {
	if err := s.executed(); err != nil {
		return nil, err
	}
	var chunk duckdb.DataChunk
	if err := s.Pace(func() { chunk = duckdb.FetchChunk(*s.result) }); err != nil {
		return nil, err
	}
	if chunk.Ptr == nil {
		// An error in mid-stream looks like the end of the rows.
		if message := duckdb.ResultError(s.result); message != "" {
			return nil, s.translate(message)
		}
		return nil, io.EOF
	}
	defer duckdb.DestroyDataChunk(&chunk)
	columns, err := exportChunk(chunk, 0, s.columns, !s.verified)
	if err != nil {
		return nil, err
	}
	s.verified = true
	return types.NewBatch(columns, int(duckdb.DataChunkGetSize(chunk))), nil
}

// Close frees the statement. A table's next function must not be left blocking.
func (s *Statement) Close() {
	if s.conn.Ptr != nil {
		s.unwatch()
		if s.result != nil {
			duckdb.DestroyResult(s.result)
		}
		duckdb.DestroyPending(&s.pending)
		duckdb.DestroyPrepare(&s.prepared)
		s.db.release(s.conn)
		s.conn = duckdb.Connection{}
	}
	for _, id := range s.registered {
		registry.Delete(id)
	}
	for _, table := range s.scans {
		for i := range table.dictionaries {
			table.dictionaries[i].free()
		}
	}
}

// keep stores a Go error, since only text passes through DuckDB. The text is
// random, so no user's data can imitate it. An error may be kept and never come
// back: DuckDB tries to fold constants in branches that it will not take.
func (s *Statement) keep(err error) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.errors == nil {
		s.errors = map[string]error{}
	}
	token := rand.Text()
	s.errors[token] = err
	return token
}

// nativeErrors maps the start of DuckDB's messages, which holds no user data.
var nativeErrors = []struct{ prefix, code, message string }{
	{"Invalid Input Error: Division by zero", pgerrcode.DivisionByZero, "division by zero"},
	{"Invalid Input Error: More than one row", pgerrcode.CardinalityViolation, "more than one row returned by a subquery used as an expression"},
	{"Out of Range Error: ", pgerrcode.NumericValueOutOfRange, "value out of range"},
	{"Conversion Error: ", pgerrcode.NumericValueOutOfRange, "value out of range"},
	{"Out of Memory Error: ", pgerrcode.OutOfMemory, "the query needs more memory or spill space than the limit allows"},
	{"IO Error: ", pgerrcode.IOError, "cannot use the spill folder"},
	{"Parser Error: Max expression depth", pgerrcode.StatementTooComplex, "statement is nested too deeply"},
	{"Binder Error: Max expression depth", pgerrcode.StatementTooComplex, "statement is nested too deeply"},
	{"Not implemented Error: ", pgerrcode.FeatureNotSupported, "the engine does not support this form of query"},
	{"Binder Error: ", pgerrcode.FeatureNotSupported, "the engine does not support this form of query"},
}

// ownError gives the error behind a message that a cancellation or a Go function caused, or nil.
func (s *Statement) ownError(message string) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for token, err := range s.errors {
		if strings.Contains(message, token) {
			return err
		}
	}
	return nil
}

func (s *Statement) translate(message string) error {
	if err := s.ownError(message); err != nil {
		return err
	}
	line, _, _ := strings.Cut(message, "\n")
	for _, native := range nativeErrors {
		if !strings.HasPrefix(message, native.prefix) {
			continue
		}
		err := &types.Error{Code: native.code, Message: native.message}
		if strings.HasSuffix(native.prefix, ": ") {
			err.Detail = strings.TrimPrefix(line, native.prefix)
		}
		return err
	}
	return errors.New("engine: " + line)
}
