package mysql

import (
	"context"
	"errors"
	"maps"

	"github.com/go-sql-driver/mysql"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// tx is a transaction at the server. Its source does all its work on the one connection.
type tx struct {
	*source
	shared  *source
	options fdw.TxOptions

	dropped    []relational.Name
	changed    bool              // it has written to a table that it did not make
	leftovers  []relational.Name // the hidden tables to drop at the end
	savepoints map[string]definitions
}

// held is the connection of a tx.
type held struct {
	*lease
	broken bool
	// made gives the hidden name that each new table has until the commit.
	made map[relational.Name]relational.Name
}

type definitions struct {
	made    map[relational.Name]relational.Name
	dropped int
}

// Begin implements fdw.Sink.
func (s *source) Begin(ctx context.Context, options fdw.TxOptions) (fdw.Tx, error) {
	conn, err := s.acquireFor(ctx, true)
	if err != nil {
		return nil, err
	}
	own := *s
	own.writing = &held{lease: conn, made: map[relational.Name]relational.Name{}}
	return &tx{source: &own, shared: s, options: options, savepoints: map[string]definitions{}}, nil
}

func (s *source) acquireFor(ctx context.Context, writing bool) (*lease, error) {
	return relational.Acquire(ctx, s.name, func(ctx context.Context) (*lease, error) { return s.pool.acquire(ctx, writing) })
}

func (s *source) acquire(ctx context.Context) (*lease, error) {
	switch {
	case s.writing == nil:
		return s.acquireFor(ctx, false)
	case s.writing.broken:
		return nil, relational.Lost(s.name, errors.New("its transaction has been rolled back"))
	}
	return s.writing.lease, nil
}

// release gives back a connection. One that is broken may still be running a statement.
func (s *source) release(conn *lease, broken bool) {
	switch {
	case s.writing != nil:
		s.writing.broken = s.writing.broken || broken
	case broken:
		s.pool.abort(conn)
	default:
		conn.Release()
	}
}

func breaks(err error) bool {
	_, rejected := errors.AsType[*mysql.MySQLError](err)
	return err != nil && !rejected
}

// exec counts the rows that a statement matches.
func (t *tx) exec(ctx context.Context, sql string) (int64, error) {
	conn, err := t.acquire(ctx)
	if err != nil {
		return 0, err
	}
	result, err := conn.Value().ExecContext(ctx, sql, nil)
	if t.release(conn, breaks(err)); err != nil {
		return 0, t.failure(ctx, err)
	}
	return result.RowsAffected()
}

func (t *tx) run(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := t.exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// nameOf finds the table that holds a foreign table's rows just now.
func (s *source) nameOf(table *plan.Table) relational.Name {
	name := relational.NameOf(table, s.schema)
	if s.writing != nil {
		if hidden, ok := s.writing.made[name]; ok {
			return hidden
		}
	}
	return name
}

func qualified(name relational.Name) string {
	return quoteName(name.Schema) + "." + quoteName(name.Table)
}

// Commit implements fdw.Tx. It cannot be cancelled, as that would leave its outcome unknown.
func (t *tx) Commit(ctx context.Context) error {
	if _, err := t.acquire(ctx); err != nil {
		t.Rollback()
		return err
	}
	ctx = context.WithoutCancel(ctx)
	err := t.run(ctx, "COMMIT")
	if err == nil {
		err = t.publish(ctx)
	}
	t.end(err != nil)
	return relational.CommitFailure(t.name, err)
}

// Rollback implements fdw.Tx.
func (t *tx) Rollback() { t.end(true) }

func (t *tx) end(undo bool) {
	ctx, cancel := context.WithTimeout(context.Background(), relational.ConnectTimeout)
	defer cancel()
	t.shared.release(t.writing.lease, undo && t.run(ctx, "ROLLBACK") != nil)
	if t.leftovers != nil {
		// If this fails, they are hidden and harmless.
		_ = t.shared.define(ctx, "DROP TABLE IF EXISTS "+relational.Join(t.leftovers, qualified))
	}
}

// Savepoint implements fdw.Savepointer.
func (t *tx) Savepoint(ctx context.Context, name string) error {
	t.savepoints[name] = definitions{maps.Clone(t.writing.made), len(t.dropped)}
	return t.run(ctx, "SAVEPOINT "+name)
}

// RollbackTo implements fdw.Savepointer.
func (t *tx) RollbackTo(ctx context.Context, name string) error {
	then := t.savepoints[name]
	t.writing.made, t.dropped = maps.Clone(then.made), t.dropped[:then.dropped]
	return t.run(ctx, "ROLLBACK TO "+name)
}

// View implements fdw.Viewer.
func (t *tx) View() fdw.Source { return t.source }
