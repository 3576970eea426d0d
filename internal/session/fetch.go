package session

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

type cursorOptions struct{ binary, scroll, noScroll, hold bool }

// The bits of DeclareCursorStmt.Options.
const (
	binaryBit      = 0x01
	scrollBit      = 0x02
	noScrollBit    = 0x04
	insensitiveBit = 0x08
	asensitiveBit  = 0x10
	holdBit        = 0x20
)

func (x *execution) declare(stmt *pg_query.DeclareCursorStmt) (err error) {
	has := func(bit int32) bool { return stmt.Options&bit != 0 }
	switch {
	case has(scrollBit) && has(noScrollBit):
		return types.Errorf(pgerrcode.InvalidCursorDefinition, "cannot specify both SCROLL and NO SCROLL")
	case has(insensitiveBit) && has(asensitiveBit):
		return types.Errorf(pgerrcode.InvalidCursorDefinition, "cannot specify both ASENSITIVE and INSENSITIVE")
	case !has(holdBit) && !x.tx.inBlock():
		return outsideBlock("DECLARE CURSOR")
	}
	p := &portal{
		name: stmt.Portalname, statement: x.statement, params: x.params, started: true,
		columns:       describe(x.statement.bound.query),
		cursorOptions: cursorOptions{has(binaryBit), has(scrollBit), has(noScrollBit), has(holdBit)},
	}
	for i := range p.columns {
		p.columns[i].Binary = p.binary
	}
	if err := x.addPortal(p); err != nil {
		return err
	}
	if p.result, err = x.newExecution(p).selectRows(); err == nil && p.scroll {
		p.rows.keep(x.hub.Host)
	}
	return err
}

func (x *execution) closeCursor(name string) (tag string, err error) {
	if name == "" {
		x.closeOtherPortals()
		return "CLOSE CURSOR ALL", nil
	}
	if _, err := x.findPortal("cursor", name); err != nil {
		return "", err
	}
	if name == x.portal.name {
		return "", types.Errorf(pgerrcode.InvalidCursorState, `cannot drop active portal "%s"`, name)
	}
	x.ClosePortal(name)
	return "CLOSE CURSOR", nil
}

func (x *execution) closeOtherPortals() { x.dropPortals(func(p *portal) bool { return p != x.portal }) }

func (x *execution) fetch(stmt *pg_query.FetchStmt) (result, error) {
	p, err := x.findPortal("cursor", stmt.Portalname)
	if err != nil {
		return result{}, err
	}
	if p.columns == nil {
		return result{}, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, p.name)
	}
	if err := x.start(p); err != nil {
		return result{}, err
	}
	m := mover{x.Session, p}
	count, err := m.approach(stmt.Direction, stmt.HowMany)
	if err != nil {
		return result{}, err
	}
	if stmt.Ismove {
		moved, err := m.move(count)
		return result{tag: countedTag("MOVE", moved)}, err
	}
	reader, err := m.read(count)
	return result{tag: "FETCH", counted: true, rows: &cursor{columns: p.columns, source: reader}}, err
}

// mover moves a cursor by a count of rows. A negative count is backward, and 0 stays
// on the present row.
type mover struct {
	session *Session
	*portal
}

// approach skips the rows that a FETCH passes over, and returns the count left to fetch.
func (m mover) approach(direction pg_query.FetchDirection, count int64) (int64, error) {
	switch direction {
	case pg_query.FetchDirection_FETCH_FORWARD:
		return count, nil
	case pg_query.FetchDirection_FETCH_BACKWARD:
		return -count, nil
	case pg_query.FetchDirection_FETCH_ABSOLUTE:
		if count >= 0 {
			// Stop just short of the row, or at the start, from where FETCH 0 gives nothing.
			return min(count, 1), m.skip(max(count-1, 0) - m.rows.position())
		}
		if err := m.skip(allRows); err != nil {
			return 0, err
		}
	}
	last := max(min(count, 1), -1)
	return last, m.skip(count - last)
}

func (m mover) skip(count int64) (err error) {
	if count != 0 {
		_, err = m.move(count)
	}
	return err
}

func (m mover) onRow() bool { return m.rows.passed > 0 && !m.rows.pastEnd }

func (m mover) move(count int64) (int64, error) {
	switch {
	case count > 0:
		return m.session.drain(m.rows.forward(count), func(arrow.RecordBatch) error { return nil })
	case count < 0:
		if err := m.checkBackward(count); err != nil {
			return 0, err
		}
		return m.rows.stepBack(-count), nil
	case m.onRow():
		return 1, nil
	}
	return 0, nil
}

func (m mover) read(count int64) (fdw.Reader, error) {
	switch {
	case count < 0:
		return m.rows.backward(-count), m.checkBackward(-1)
	case count == 0 && m.onRow():
		return m.rows.forward(1), m.skip(-1)
	}
	return m.rows.forward(count), nil
}

func (m mover) checkBackward(count int64) error {
	if m.scroll || count == -allRows && m.rows.position() == 0 {
		return nil
	}
	refusal := types.Unsupported("moving backward in a cursor declared without SCROLL")
	if m.noScroll || m.statement.Node.GetDeclareCursorStmt() == nil {
		refusal = types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "cursor can only scan forward")
	}
	return refusal.WithHint("Declare it with SCROLL option to enable backward scan.")
}
