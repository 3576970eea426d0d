package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
)

// tx is a transaction at the server. Its source does all its work on the one connection.
type tx struct {
	*source
	shared *server
	conn   *pgconn.PgConn
	staged int // temporary tables so far
}

// Begin implements fdw.Sink.
func (s *source) Begin(ctx context.Context, opts fdw.TxOptions) (fdw.Tx, error) {
	conn, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	own := &server{name: s.name, schema: s.schema, pool: s.pool, shapes: s.shapes, writing: conn.Conn}
	t := &tx{source: &source{server: own}, shared: s.server, conn: conn.pg()}
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE"
	if held, ok := opts.Snapshot.(*source); ok {
		begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ WRITE; SET TRANSACTION SNAPSHOT '" + held.snapshot + "'"
	}
	// Triggers and defaults expect the role's own search path.
	if err := t.exec(ctx, begin+"; SET LOCAL search_path TO DEFAULT"); err != nil {
		t.Rollback()
		return nil, err
	}
	return t, nil
}

func (t *tx) exec(ctx context.Context, sql string) error {
	if err := t.conn.Exec(ctx, sql).Close(); err != nil {
		return t.failure(ctx, err)
	}
	return nil
}

// run counts the rows of a statement whose parameters d holds.
func (t *tx) run(ctx context.Context, d *dialect, sql string) (int64, error) {
	values, oids := d.bound()
	tag, err := t.conn.ExecParams(ctx, sql, values, oids, nil, nil).Close()
	if err != nil {
		if err = t.failure(ctx, err); mayBeAltered(err) {
			t.shapes.Clear()
		}
	}
	return tag.RowsAffected(), err
}

// Commit implements fdw.Tx. It cannot be cancelled, as that would leave its outcome unknown.
func (t *tx) Commit(ctx context.Context) error {
	defer t.Rollback()
	if t.conn.TxStatus() != 'T' || t.conn.IsClosed() {
		return relational.Lost(t.name, errors.New("its transaction has been rolled back"))
	}
	if t.shapes != t.shared.shapes {
		defer t.shared.forget()
	}
	return relational.CommitFailure(t.name, t.exec(context.WithoutCancel(ctx), "COMMIT"))
}

// Rollback implements fdw.Tx.
func (t *tx) Rollback() { lease{Conn: t.writing}.end() }

// Savepoint implements fdw.Savepointer.
func (t *tx) Savepoint(ctx context.Context, name string) error { return t.exec(ctx, "SAVEPOINT "+name) }

// RollbackTo implements fdw.Savepointer.
func (t *tx) RollbackTo(ctx context.Context, name string) error {
	if t.shapes != t.shared.shapes {
		t.shapes.Clear()
	}
	return t.exec(ctx, "ROLLBACK TO "+name)
}

// View implements fdw.Viewer.
func (t *tx) View() fdw.Source { return t.source }
