package files

import (
	"context"
	"sync"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

type source struct {
	name string
	root folder.Root
	// only is the one file or folder of the root that the URL names, or else ".".
	only string

	inferences memo[uint64, inference]
	counts     memo[folder.Entry, float64]
}

// memo remembers results, and starts afresh when it has many.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *memo[K, V]) get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.values[key]
	return value, ok
}

func (m *memo[K, V]) put(key K, value V) {
	const most = 20_000
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= most {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

const filesRunNothing = "files have no server to run it"

// Judge implements fdw.Source.
func (s *source) Judge(_ context.Context, _ *types.Env, _ *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	if prunes(cond) {
		return fdw.Verdict{Support: fdw.Inexact, Reason: "it only skips partitions and row groups"}, nil
	}
	return fdw.Verdict{Support: fdw.No, Reason: filesRunNothing}, nil
}

// Compile implements fdw.Source.
func (s *source) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	switch n := node.(type) {
	case *plan.Scan:
		q := &query{source: s, env: env, scan: n, output: n.Output(), columns: map[plan.ColumnID]int{}}
		for _, fields := range [][]plan.ScanField{n.Fields, n.Tested} {
			for _, field := range fields {
				q.columns[field.Column.ID] = field.Index
			}
		}
		return q, nil
	case *plan.Project:
		input, err := s.Compile(ctx, env, n.Input)
		if err != nil {
			return nil, err
		}
		q := input.(*query)
		for _, item := range n.Items {
			column, plain := item.Expr.(*plan.Column)
			if !plain || !plan.ColumnsOf(n.Input)[column.ID] {
				return nil, fdw.Refuse(filesRunNothing)
			}
			q.columns[item.Column.ID] = q.columns[column.ID]
		}
		q.output = n.Output()
		return q, nil
	}
	return nil, fdw.Refuse(filesRunNothing)
}

func (s *source) Close() { s.root.Close() }
