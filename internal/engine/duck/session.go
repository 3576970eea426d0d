package duck

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/pgweave/pgweave/fdw/types"
)

// Session is a connection for statements that give no rows, such as those of a transaction.
type Session struct {
	db   *Database
	conn duckdb.Connection
}

// NewSession connects. The session must be closed.
func (db *Database) NewSession() (*Session, error) {
	conn, err := db.connection()
	return &Session{db, conn}, err
}

// Close rolls back a transaction that is still open.
func (s *Session) Close() { duckdb.Disconnect(&s.conn) }

// Exec runs statements, and counts the rows that the last one changed. An error of DuckDB's keeps its text.
func (s *Session) Exec(ctx context.Context, sql string) (int64, error) {
	return s.ExecOver(ctx, nil, nil, func(string) string { return sql })
}

// ExecOver is Exec for SQL that reads a batch as a table.
func (s *Session) ExecOver(ctx context.Context, columns []types.Type, batch arrow.RecordBatch, sql func(table string) string) (int64, error) {
	statement := s.db.NewStatement(ctx)
	var table string
	if batch != nil {
		table = statement.Table(columns, float64(batch.NumRows()), func() (next arrow.RecordBatch, err error) {
			if next, batch = batch, nil; next == nil {
				err = io.EOF
			}
			return next, err
		})
	}
	statement.conn = s.conn
	unwatch := statement.watch()
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	state := duckdb.Query(s.conn, sql(table), &result)
	unwatch()
	statement.conn = duckdb.Connection{}
	defer statement.Close()
	if state == duckdb.StateSuccess {
		return int64(duckdb.RowsChanged(&result)), nil
	}
	message := duckdb.ResultError(&result)
	if err := statement.ownError(message); err != nil {
		return 0, err
	}
	return 0, errors.New(message)
}
