package session

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/wire"
)

// Two outcomes of running a portal have a message of their own in place of a tag.
const (
	emptyTag     = ""
	suspendedTag = "suspended"
)

const allRows = math.MaxInt64

// portal is a statement with its parameters, and then with its place in its result.
// A cursor is a portal that DECLARE made.
type portal struct {
	name      string
	statement *statement
	params    []types.Value
	columns   []wire.Column
	serial    uint64
	created   time.Time
	cursorOptions
	announce bool // its columns go ahead of its rows, as in a simple query

	started bool
	result  // without rows, a started portal cannot run again
	cancel  context.CancelCauseFunc
}

// result is what a statement gives. The tag of one with rows may need their count.
type result struct {
	tag     string
	counted bool
	rows    *cursor
	query   *plan.Query // that the rows come from
}

func (s *Session) newPortal(name string, st *statement, params []types.Value) (*portal, error) {
	columns, err := s.resultColumns(st)
	if err != nil {
		return nil, err
	}
	p := &portal{name: name, statement: st, params: params, columns: columns}
	return p, s.addPortal(p)
}

func (s *Session) addPortal(p *portal) error {
	if p.name == "" {
		s.ClosePortal("")
	} else if s.portals[p.name] != nil {
		return types.Errorf(pgerrcode.DuplicateCursor, `cursor "%s" already exists`, p.name)
	}
	p.serial, p.created = s.nextSerial(), s.received
	s.mu.Lock()
	defer s.mu.Unlock()
	s.portals[p.name] = p
	return nil
}

func (s *Session) findPortal(kind, name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, types.Errorf(pgerrcode.InvalidCursorName, `%s "%s" does not exist`, kind, name)
}

// ClosePortal implements wire.Session.
func (s *Session) ClosePortal(name string) {
	if p := s.portals[name]; p != nil {
		s.mu.Lock()
		delete(s.portals, name)
		s.mu.Unlock()
		p.release()
	}
}

func (s *Session) dropPortals(doomed func(*portal) bool) {
	for name, p := range s.portals {
		if doomed(p) {
			s.ClosePortal(name)
		}
	}
}

// release frees what the portal holds, and leaves it unable to run.
func (p *portal) release() {
	rows := p.rows
	p.started, p.result = true, result{}
	if rows != nil {
		rows.close()
	}
	if p.cancel != nil {
		p.cancel(nil)
	}
}

// start runs a portal's statement up to its first row, unless that has been done.
func (s *Session) start(p *portal) (err error) {
	if p.started {
		if p.rows == nil {
			return types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, p.name)
		}
		s.interrupt.watch(p.cancel)
		return p.rows.err
	}
	p.started = true
	if err := s.bind(p.statement); err != nil {
		return err
	}
	p.result, err = s.newExecution(p).execute()
	if err == nil && p.rows != nil && !slices.EqualFunc(p.columns, p.rows.columns, sameColumn) {
		// The cursor or the statement that it names was replaced after Bind.
		return types.Errorf(pgerrcode.FeatureNotSupported, "cached plan must not change result type")
	}
	return err
}

// run sends up to limit rows of a portal, or all of them if limit is 0.
func (s *Session) run(p *portal, limit int64) (tag string, err error) {
	if p.statement.Node == nil {
		return emptyTag, nil
	}
	defer func(began time.Time) { s.observe(p.statement, began, tag, err) }(time.Now())
	fresh := !p.started
	if err := s.start(p); err != nil {
		return "", err
	}
	if p.rows == nil {
		p.cancel(nil)
		if p.statement.Node.GetTransactionStmt() != nil {
			return p.tag, nil // too late to cancel
		}
		return p.tag, s.interrupted()
	}
	if limit == 0 {
		limit = allRows
	} else if fresh && p.statement.Node.GetFetchStmt() != nil {
		// FETCH moves its cursor at once, however slowly its own rows are taken.
		if err := p.rows.keepRest(s.hub.Host); err != nil {
			return "", err
		}
	}
	if p.announce {
		s.conn.SendColumns(p.columns)
	}
	sent, err := s.drain(p.rows.forward(limit), func(batch arrow.RecordBatch) error {
		rowsSent.Add(float64(batch.NumRows()))
		return s.conn.SendRows(s.presentEnv(), p.columns, batch)
	})
	switch {
	case err != nil:
		return "", err
	case sent == limit:
		return suspendedTag, nil
	case p.counted:
		return countedTag(p.tag, sent), nil
	}
	return p.tag, nil
}

func countedTag(command string, rows int64) string {
	return command + " " + strconv.FormatInt(rows, 10)
}

// drain hands each batch to use, counts the rows and closes the reader.
func (s *Session) drain(reader fdw.Reader, use func(arrow.RecordBatch) error) (rows int64, err error) {
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if cause := s.interrupted(); cause != nil {
			return rows, cause
		}
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err == nil {
			err = use(batch)
		}
		if err != nil {
			return rows, err
		}
		rows += batch.NumRows()
	}
}
