package session

import (
	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

// Query implements wire.Session.
func (s *Session) Query(sql string) error {
	return s.handle(func() error {
		s.begin()
		s.CloseStatement("")
		statements, params, err := s.simpleStatements(sql)
		if err != nil {
			return err
		}
		for i, st := range statements {
			if i > 0 {
				s.interrupt.arm(s.settings.Timeout(settings.StatementTimeout))
			}
			s.begin()
			s.tx.several = len(statements) > 1
			tag, err := s.runSimple(st, params)
			if err == nil && i == len(statements)-1 {
				// The client must not hear that the statement is done if its commit fails.
				err = s.commitImplicit()
			}
			if err != nil {
				return err
			}
			s.complete(tag)
		}
		return nil
	})
}

func (s *Session) simpleStatements(sql string) ([]*statement, []types.Value, error) {
	if err := s.checkSize(sql); err != nil {
		return nil, nil, err
	}
	if st, params := s.fromTemplate(sql); st != nil {
		return []*statement{st}, params, nil
	}
	statements, err := s.cache.parse(s.hub, sql, nil)
	return statements, nil, err
}

func (s *Session) runSimple(st *statement, params []types.Value) (tag string, err error) {
	if s.noteActive(st); st.Node == nil {
		return emptyTag, nil
	}
	if err := s.admit(st); err != nil {
		return "", err
	}
	if err := s.bind(st); err != nil {
		return "", err
	}
	p, err := s.newPortal("", st, params)
	if err != nil {
		return "", err
	}
	if fetch := st.Node.GetFetchStmt(); fetch != nil && s.portals[fetch.Portalname] != nil {
		for i := range p.columns {
			p.columns[i].Binary = s.portals[fetch.Portalname].binary
		}
	}
	p.announce = true
	if tag, err = s.run(p, 0); err == nil {
		s.ClosePortal("")
	}
	return tag, err
}

func (s *Session) complete(tag string) {
	switch tag {
	case emptyTag:
		s.conn.SendEmpty()
	case suspendedTag:
		s.conn.SendSuspended()
	default:
		s.conn.SendComplete(tag)
	}
}

// Parse implements wire.Session.
func (s *Session) Parse(name, sql string, params []types.OID) error {
	return s.handle(func() error {
		s.begin()
		if name == "" {
			s.CloseStatement("")
		}
		if err := s.checkSize(sql); err != nil {
			return err
		}
		for i, oid := range params {
			if oid == types.Unknown {
				params[i] = 0
			}
		}
		// An empty list, unlike none, lets the statement have parameters.
		statements, err := s.cache.parse(s.hub, sql, append([]types.OID{}, params...))
		if err != nil {
			return err
		}
		if len(statements) > 1 {
			return types.Errorf(pgerrcode.SyntaxError, "cannot insert multiple commands into a prepared statement")
		}
		s.noteActive(statements[0])
		if err := s.admit(statements[0]); err != nil {
			return err
		}
		return s.prepare(name, statements[0], false)
	})
}

// Bind implements wire.Session.
func (s *Session) Bind(b wire.Binding) error {
	return s.handle(func() error {
		s.begin()
		named, err := s.findPrepared(b.Statement)
		if err != nil {
			return err
		}
		st := &named.statement
		s.noteActive(st)
		if len(b.Params) != len(st.declared) {
			return types.Errorf(pgerrcode.ProtocolViolation, `bind message supplies %d parameters, but prepared statement "%s" requires %d`,
				len(b.Params), b.Statement, len(st.declared))
		}
		if err := s.admit(st); err != nil {
			return err
		}
		if s.tx.failed && (st.Node == nil || len(b.Params) > 0) {
			return errFailedTransaction
		}
		params, err := s.decodeParams(st.declared, b)
		if err != nil {
			return err
		}
		if err := s.bind(st); err != nil {
			return err
		}
		p, err := s.newPortal(b.Portal, st, params)
		if err != nil {
			return err
		}
		if p.columns != nil && !b.ResultFormats.Fits(len(p.columns)) {
			return types.Errorf(pgerrcode.ProtocolViolation, "bind message has %d result formats but query has %d columns",
				len(b.ResultFormats), len(p.columns))
		}
		for i := range p.columns {
			p.columns[i].Binary = b.ResultFormats.Binary(i)
		}
		return nil
	})
}

func (s *Session) decodeParams(declared []types.OID, b wire.Binding) ([]types.Value, error) {
	if len(declared) == 0 {
		return nil, nil
	}
	env := s.presentEnv()
	params := make([]types.Value, len(declared))
	for i, oid := range declared {
		var err error
		if params[i], err = wire.DecodeValue(env, oid.Type(), b.ParamFormats.Binary(i), b.Params[i]); err != nil {
			return nil, err
		}
	}
	return params, nil
}

// DescribeStatement implements wire.Session.
func (s *Session) DescribeStatement(name string) (params []types.OID, columns []wire.Column, err error) {
	err = s.handle(func() error {
		s.begin()
		named, err := s.findPrepared(name)
		if err != nil {
			return err
		}
		if err := s.admitDescribe(named.bound.columns); err != nil {
			return err
		}
		if params = named.declared; s.tx.failed {
			return nil
		}
		if err := s.bind(&named.statement); err != nil {
			return err
		}
		columns, err = s.resultColumns(&named.statement)
		return err
	})
	return params, columns, err
}

// DescribePortal implements wire.Session.
func (s *Session) DescribePortal(name string) ([]wire.Column, error) {
	p, err := s.findPortal("portal", name)
	if err != nil {
		return nil, err
	}
	return p.columns, s.admitDescribe(p.columns)
}

// Execute implements wire.Session.
func (s *Session) Execute(name string, limit int64) error {
	return s.handle(func() error {
		s.begin()
		p, err := s.findPortal("portal", name)
		if err != nil {
			return err
		}
		s.noteActive(p.statement)
		if err := s.admit(p.statement); err != nil {
			return err
		}
		if s.tx.failed && p.started && p.statement.Node != nil {
			return errFailedTransaction
		}
		tag, err := s.run(p, limit)
		if err == nil && p.statement.Node.GetDiscardStmt().GetTarget() == pg_query.DiscardMode_DISCARD_ALL {
			err = s.commit() // it cannot be undone in part
		}
		if err != nil {
			return err
		}
		s.tx.pipelined = s.tx.pipelined || s.tx.open() && tag != suspendedTag && tag != emptyTag
		s.complete(tag)
		return nil
	})
}

// CloseStatement implements wire.Session.
func (s *Session) CloseStatement(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.prepared, name)
}

// Sync implements wire.Session.
func (s *Session) Sync() error { return s.handle(s.commitImplicit) }
