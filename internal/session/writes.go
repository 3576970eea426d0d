package session

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

// writes is a transaction's work at the one server that it writes to.
type writes struct {
	login
	tx      fdw.Tx
	options fdw.TxOptions
	source  fdw.Source // that tx came from
	release context.CancelFunc

	view    fdw.Source // nil if tx cannot read its own writes
	written []uint32   // the tables

	// These are serials, as savepoints have. A mark names a savepoint at the source.
	began, lastUse uint64
	marks          []uint64
	lost           error // why tx has ended ahead of the transaction

	batch *insertBatch
}

// checkTarget refuses a write that no source may be asked for.
func (x *execution) checkTarget(command string, table *plan.Table) error {
	if table.Materialized {
		return types.Errorf(pgerrcode.WrongObjectType, `cannot change materialized view "%s"`, table.Name)
	}
	if table.Server == "" {
		return types.Unsupported(`%s on "%s", which is not a foreign table,`, command, table.Name)
	}
	if err := x.checkWritable(command); err != nil {
		return err
	}
	if !x.serverOption(table, fdw.WritableOption) {
		return types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, `cannot execute %s on "%s": server "%s" is not writable`, command, table.Name, table.Server).
			WithHint("To allow writes, use ALTER SERVER ... OPTIONS (ADD %s 'true').", fdw.WritableOption)
	}
	return nil
}

func (x *execution) serverOption(table *plan.Table, name string) bool {
	server := x.view.State.Server(table.Server)
	return server != nil && fdw.IsOn(server.Options[name])
}

// loginFor keeps the roles without a user mapping apart too, as some may not use the server.
func (x *execution) loginFor(table *plan.Table) login {
	return login{table.Server, cmp.Or(x.view.MappingOf(table), x.view.ReaderOf(table))}
}

// writer readies the transaction for a write to a table.
func (x *execution) writer(command string, table *plan.Table) (*writes, error) {
	w, err := x.joinWrites(command, table)
	if err != nil {
		return nil, err
	}
	if _, able := w.tx.(fdw.Savepointer); !able && w.needsMark(&x.tx) {
		return nil, fdw.NoRollback(w.server, "The source has no savepoints, and the transaction wrote to it before the latest one.")
	}
	if !slices.Contains(w.written, table.OID) {
		w.written = append(w.written, table.OID)
	}
	return w, x.use(w)
}

func (x *execution) joinWrites(command string, table *plan.Table) (_ *writes, err error) {
	if err := x.checkTarget(command, table); err != nil {
		return nil, err
	}
	switch w := x.tx.writes; {
	case w == nil:
		x.tx.writes, err = x.beginWrites(table)
	case w.server != table.Server:
		err = types.Unsupported(`writing to both server "%s" and server "%s" in one transaction`, w.server, table.Server).
			WithHint("Commit the writes to one server before you write to the other.")
	case w.login != x.loginFor(table):
		err = types.Unsupported(`writing to server "%s" under two user mappings in one transaction`, w.server)
	case x.tx.explicit && !w.options.Block && w.options.Partial:
		err = fdw.NoRollback(w.server, "The transaction wrote to it before BEGIN.")
	}
	return x.tx.writes, err
}

func (x *execution) beginWrites(table *plan.Table) (_ *writes, err error) {
	w := &writes{login: x.loginFor(table), began: x.nextSerial()}
	w.lastUse, w.options = w.began, fdw.TxOptions{Block: x.tx.explicit, Partial: x.serverOption(table, fdw.PartialOption)}
	if isolation := x.settings.Get(settings.TransactionIsolation); isolation == settings.RepeatableRead || isolation == settings.Serializable {
		if w.options.Snapshot, err = x.resolver()(x.ctx, table); err != nil {
			return nil, err
		}
	}
	// The source must stay open until the transaction ends.
	lasting, release := context.WithCancel(context.WithoutCancel(x.conn.Context()))
	defer func() {
		if err != nil {
			release()
		}
	}()
	if w.source, err = x.hub.Catalog.SourceAs(lasting, x.view.State, x.view.State.Server(table.Server), x.view.Role); err != nil {
		return nil, err
	}
	sink, ok := w.source.(fdw.Sink)
	if !ok {
		return nil, types.Unsupported(`writing to server "%s"`, w.server)
	}
	if w.tx, err = sink.Begin(x.ctx, w.options); err != nil {
		return nil, err
	}
	if viewer, ok := w.tx.(fdw.Viewer); ok {
		w.view = &serialSource{source: viewer.View(), spool: x.spool}
	}
	w.release = release
	return w, nil
}

// ability finds one of the interfaces that add statements to a fdw.Tx.
func ability[T any](w *writes, command string) (T, error) {
	able, ok := w.tx.(T)
	if !ok {
		return able, types.Unsupported(`%s on server "%s"`, command, w.server)
	}
	return able, nil
}

func (w *writes) needsMark(t *transaction) bool {
	return t.savepoints[len(t.savepoints)-1].serial > w.lastUse
}

// use precedes each statement that goes through w. The source gets a savepoint only
// now, as most of the client's see no write.
func (x *execution) use(w *writes) error {
	saver, able := w.tx.(fdw.Savepointer)
	if w.lost != nil || !able || !w.needsMark(&x.tx) {
		return w.lost
	}
	w.lastUse = x.nextSerial()
	w.marks = append(w.marks, w.lastUse)
	return saver.Savepoint(x.ctx, markName(w.lastUse))
}

func markName(mark uint64) string { return "s" + strconv.FormatUint(mark, 10) }

// undoWrites takes the source back to a savepoint.
func (s *Session) undoWrites(point savepoint) {
	w := s.tx.writes
	if w == nil {
		return
	}
	w.dropBatch()
	if point.serial < w.began {
		s.abandonWrites()
		return
	}
	i := slices.IndexFunc(w.marks, func(mark uint64) bool { return mark > point.serial })
	if i < 0 || w.lost != nil {
		return
	}
	w.marks = w.marks[:i+1]
	if err := w.tx.(fdw.Savepointer).RollbackTo(s.conn.Context(), markName(w.marks[i])); err != nil {
		w.tx.Rollback()
		w.lost = types.Errorf(pgerrcode.TransactionRollback, `the transaction's writes to server "%s" have been rolled back`, w.server).
			WithDetail("It could not return to a savepoint: %v", err)
	}
}

func (s *Session) abandonWrites() {
	if w := s.tx.writes; w != nil {
		if s.tx.writes = nil; w.lost == nil {
			w.tx.Rollback()
		}
		w.release()
	}
}

// commitWrites commits at the source, and then the catalog.
func (s *Session) commitWrites() error {
	w := s.tx.writes
	if w == nil {
		return s.catalog.Commit()
	}
	if w.lost != nil {
		return w.lost
	}
	ctx, cancel := s.newContext()
	defer cancel(nil)
	committed := false
	err := s.catalog.CommitWith(ctx, func() error {
		if err := s.interrupted(); err != nil {
			return err
		}
		s.tx.writes = nil
		defer w.release()
		err := w.tx.Commit(ctx)
		committed = err == nil
		return err
	})
	if err != nil && committed {
		return types.Errorf(pgerrcode.StatementCompletionUnknown, `the writes to server "%s" are committed, but the changes to the catalog are not`, w.server).
			WithDetail("%s", wire.ClientError(err).Message).WithHint("CALL pgweave.refresh with the name of the schema.")
	}
	return err
}
