package session

import (
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/sqlfront"
)

// prepared is a statement with a name, whose parameters and result are settled.
type prepared struct {
	statement
	created time.Time
	fromSQL bool
	results []types.OID
}

func (s *Session) prepare(name string, st *statement, fromSQL bool) error {
	if err := s.bind(st); err != nil {
		return err
	}
	named := &prepared{statement: *st, created: s.received, fromSQL: fromSQL}
	named.fixed = true
	if st.bound.query != nil && len(st.bound.query.Params) > 0 {
		named.declared = st.bound.query.Params
	}
	if i := slices.Index(named.declared, 0); i >= 0 {
		return types.Errorf(pgerrcode.IndeterminateDatatype, "could not determine data type of parameter $%d", i+1)
	}
	if s.prepared[name] != nil {
		return types.Errorf(pgerrcode.DuplicatePreparedStatement, `prepared statement "%s" already exists`, name)
	}
	for _, column := range st.bound.columns {
		named.results = append(named.results, column.Type.OID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prepared[name] = named
	return nil
}

func (s *Session) findPrepared(name string) (*prepared, error) {
	if named := s.prepared[name]; named != nil {
		return named, nil
	}
	if name == "" {
		return nil, types.Errorf(pgerrcode.InvalidSQLStatementName, "unnamed prepared statement does not exist")
	}
	return nil, types.Errorf(pgerrcode.InvalidSQLStatementName, `prepared statement "%s" does not exist`, name)
}

func (x *execution) prepareStatement(stmt *pg_query.PrepareStmt) error {
	if stmt.Query.GetSelectStmt() == nil && writeCommand(stmt.Query) == "" {
		return unsupportedStatement(stmt.Query)
	}
	st := &statement{Statement: x.statement.Statement, shown: x.statement.shown, declared: []types.OID{}}
	st.Node = stmt.Query
	for _, name := range stmt.Argtypes {
		t, err := sqlfront.BindType(x.binder(), name.GetTypeName())
		if err != nil {
			return err
		}
		if t.OID == types.Unknown {
			t.OID = 0
		}
		st.declared = append(st.declared, t.OID)
	}
	return x.prepare(stmt.Name, st, true)
}

// callPrepared makes x the execution of the statement that EXECUTE names.
func (x *execution) callPrepared(stmt *pg_query.ExecuteStmt) error {
	named, err := x.findPrepared(stmt.Name)
	if err != nil {
		return err
	}
	if named.Node.GetExecuteStmt() != nil {
		return types.Unsupported("EXECUTE of a prepared EXECUTE")
	}
	var params []types.Value
	if len(named.declared) > 0 {
		if len(stmt.Params) != len(named.declared) {
			return types.Errorf(pgerrcode.SyntaxError, `wrong number of parameters for prepared statement "%s"`, stmt.Name).
				WithDetail("Expected %d parameters but got %d.", len(named.declared), len(stmt.Params))
		}
		if params, err = x.evaluate(stmt.Params, named.declared); err != nil {
			return err
		}
	}
	x.statement, x.params = &named.statement, params
	return x.bind(x.statement)
}

func (s *Session) deallocate(stmt *pg_query.DeallocateStmt) (tag string, err error) {
	if stmt.Isall {
		s.deallocateAll()
		return "DEALLOCATE ALL", nil
	}
	if _, err := s.findPrepared(stmt.Name); err != nil {
		return "", err
	}
	s.CloseStatement(stmt.Name)
	return "DEALLOCATE", nil
}

func (s *Session) deallocateAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.prepared, func(name string, _ *prepared) bool { return name != "" })
}
