package postgres

import (
	"context"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// lookupText is a lookup's query, and the type of its one parameter.
type lookupText struct {
	sql string
	key types.OID
}

// Find implements fdw.Finder. The query is written for the first key, and sent with each other in its place.
func (s *source) Find(ctx context.Context, env *types.Env, lookup plan.Node, key types.Value) (fdw.Reader, error) {
	text, err := s.lookups.Get(lookup, func() (*lookupText, error) { return s.writeLookup(ctx, env, lookup, key) })
	if text == nil {
		return nil, err
	}
	params := []param{{text.key, types.FormatText(pinnedEnv, text.key.Type(), key)}}
	q := query{source: s, node: lookup, sql: text.sql, dialect: &dialect{params: params}}
	reader, err := q.start(ctx, true)
	if mayBeAltered(err) {
		s.lookups.Clear()
		return nil, nil
	}
	return reader, err
}

// writeLookup gives nil unless the text is right for every key.
func (s *source) writeLookup(ctx context.Context, env *types.Env, lookup plan.Node, key types.Value) (*lookupText, error) {
	q, err := s.write(ctx, env, plan.ReplaceInNode(lookup, func(e plan.Expr) plan.Expr {
		if p, ok := e.(*plan.Param); ok {
			return &plan.Const{T: p.T, Value: key}
		}
		return nil
	}))
	if _, refused := fdw.Refused(err); refused || mayBeAltered(err) {
		return nil, nil // the fault may be in a column that planning leaves out
	}
	if err != nil || len(q.dialect.params) != 1 || !q.dialect.utf8 || q.dialect.params[0].oid.Elem() != 0 {
		return nil, err
	}
	return &lookupText{q.sql, q.dialect.params[0].oid}, nil
}
