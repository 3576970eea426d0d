package session

import (
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/materialize"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/internal/temp"
	"github.com/pgweave/pgweave/wire"
)

// transaction is implicit until BEGIN makes it explicit.
type transaction struct {
	explicit  bool
	several   bool // it runs a simple query of several statements
	pipelined bool // it has completed an Execute
	failed    bool
	began     time.Time
	// savepoints starts with the transaction's own start, and is empty between transactions.
	savepoints []savepoint
	snapshots  *snapshots
	writes     *writes
	refreshes  *materialize.Tx
}

// savepoint is everything that a rollback restores.
type savepoint struct {
	name     string
	serial   uint64
	settings settings.Mark
	catalog  catalog.Mark
	temp     *temp.State
}

func (t *transaction) open() bool    { return len(t.savepoints) > 0 }
func (t *transaction) inBlock() bool { return t.explicit || t.several }

func (t *transaction) status() wire.Status {
	switch {
	case t.failed:
		return wire.Failed
	case t.explicit:
		return wire.InTransaction
	}
	return wire.Idle
}

func outsideBlock(command string) *types.Error {
	return types.Errorf(pgerrcode.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

var errFailedTransaction = types.Errorf(pgerrcode.InFailedSQLTransaction,
	"current transaction is aborted, commands ignored until end of transaction block")

// admit lets only the statements that end a failure into a failed transaction.
func (s *Session) admit(st *statement) error {
	if !s.tx.failed || st.Node == nil {
		return nil
	}
	switch st.Node.GetTransactionStmt().GetKind() {
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT, pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK,
		pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		return nil
	}
	return errFailedTransaction
}

func (s *Session) admitDescribe(columns []wire.Column) error {
	if s.tx.failed && columns != nil {
		return errFailedTransaction
	}
	return nil
}

// begin starts a transaction unless one is open.
func (s *Session) begin() {
	if !s.tx.open() {
		s.tx.began = s.received
		s.save("")
	}
}

func (s *Session) save(name string) {
	s.tx.savepoints = append(s.tx.savepoints, savepoint{name, s.nextSerial(), s.settings.Save(), s.catalog.Mark(), s.temp.State()})
}

// restore undoes the work since a savepoint. The portals made since then keep their
// names until the failure is over.
func (s *Session) restore(point savepoint) {
	for _, p := range s.portals {
		if p.serial > point.serial {
			p.release()
		}
	}
	s.undoWrites(point)
	s.settings.RollbackTo(point.settings)
	s.catalog.RollbackTo(point.catalog)
	s.temp.RollbackTo(point.temp)
}

func (s *Session) rollbackTo(point savepoint) {
	s.restore(point)
	s.dropPortals(func(p *portal) bool { return p.serial > point.serial })
	s.tx.failed = false
}

// Abort implements wire.Session.
func (s *Session) Abort() {
	if !s.tx.explicit {
		s.rollback()
	} else if !s.tx.failed {
		s.tx.failed = true
		s.restore(s.tx.savepoints[len(s.tx.savepoints)-1])
	}
}

func (s *Session) rollback() {
	if s.tx.open() {
		s.rollbackTo(s.tx.savepoints[0])
		s.catalog.Rollback()
		s.end()
	}
}

func (s *Session) commitImplicit() error {
	if err := s.sendBatch(); err != nil || s.tx.explicit || !s.tx.open() {
		return err
	}
	return s.commit()
}

// commit leaves the transaction implicit if it fails, so that Abort rolls it back.
func (s *Session) commit() error {
	s.tx.explicit = false
	s.dropPortals(func(p *portal) bool { return !p.hold || p.rows == nil || p.rows.err != nil })
	for _, p := range s.portals {
		if p.serial > s.tx.savepoints[0].serial {
			s.interrupt.watch(p.cancel)
			if err := p.rows.keepRest(s.hub.Host); err != nil {
				return err
			}
			p.cancel(nil)
		}
	}
	if err := s.temp.Commit(); err != nil {
		return err
	}
	if err := s.commitWrites(); err != nil {
		return err
	}
	s.end()
	return nil
}

func (s *Session) end() {
	s.settings.Commit()
	s.temp.Sweep()
	if s.tx.snapshots != nil {
		s.tx.snapshots.close()
	}
	if s.tx.refreshes != nil {
		s.tx.refreshes.End()
	}
	clear(s.tx.savepoints)
	s.tx = transaction{savepoints: s.tx.savepoints[:0]}
}

func (x *execution) controlTransaction(stmt *pg_query.TransactionStmt) (tag string, err error) {
	switch stmt.Kind {
	case pg_query.TransactionStmtKind_TRANS_STMT_BEGIN:
		return "BEGIN", x.beginBlock(stmt.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_START:
		return "START TRANSACTION", x.beginBlock(stmt.Options)
	case pg_query.TransactionStmtKind_TRANS_STMT_COMMIT:
		if !x.tx.failed {
			return "COMMIT", x.endBlock("COMMIT", stmt.Chain, x.commit)
		}
		fallthrough
	case pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		return "ROLLBACK", x.endBlock("ROLLBACK", stmt.Chain, func() error {
			x.rollback()
			return nil
		})
	case pg_query.TransactionStmtKind_TRANS_STMT_SAVEPOINT:
		if !x.tx.explicit {
			return "", outsideBlock("SAVEPOINT")
		}
		x.save(stmt.SavepointName)
		return "SAVEPOINT", nil
	case pg_query.TransactionStmtKind_TRANS_STMT_RELEASE:
		i, err := x.findSavepoint("RELEASE SAVEPOINT", stmt.SavepointName)
		if err == nil {
			x.tx.savepoints = x.tx.savepoints[:i]
		}
		return "RELEASE", err
	case pg_query.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		i, err := x.findSavepoint("ROLLBACK TO SAVEPOINT", stmt.SavepointName)
		if err == nil {
			x.tx.savepoints = x.tx.savepoints[:i+1]
			x.rollbackTo(x.tx.savepoints[i])
		}
		return "ROLLBACK", err
	}
	return "", types.Unsupported("two-phase commit")
}

func (s *Session) findSavepoint(command, name string) (int, error) {
	if !s.tx.explicit {
		return 0, outsideBlock(command)
	}
	for i, point := range slices.Backward(s.tx.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, types.Errorf(pgerrcode.InvalidSavepointSpecification, `savepoint "%s" does not exist`, name)
}

func (x *execution) beginBlock(modes []*pg_query.Node) error {
	if x.tx.explicit {
		x.warn(types.Errorf(pgerrcode.ActiveSQLTransaction, "there is already a transaction in progress"))
	}
	if err := x.setModes("", modes, true); err != nil {
		return err
	}
	x.tx.explicit = true
	return nil
}

func (s *Session) endBlock(command string, chain bool, finish func() error) error {
	if !s.tx.explicit {
		if chain {
			return outsideBlock(command + " AND CHAIN")
		}
		s.warn(types.Errorf(pgerrcode.NoActiveSQLTransaction, "there is no transaction in progress"))
	}
	modes := map[string]string{}
	if chain {
		for _, name := range []string{settings.TransactionIsolation, settings.TransactionReadOnly, settings.TransactionDeferred} {
			modes[name] = s.settings.Get(name)
		}
	}
	if err := finish(); err != nil || !chain {
		return err
	}
	s.begin()
	s.tx.explicit = true
	for name, value := range modes {
		if err := s.settings.Set(name, value, true); err != nil {
			return err
		}
	}
	s.tx.savepoints[0].settings = s.settings.Save() // so that a failure keeps the modes for the next link
	return nil
}
