package mongodb

import (
	"context"
	"fmt"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/dump"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// dumpSource reads a mongodump folder.
type dumpSource struct {
	*catalog
	folder dump.Folder
}

const dumpRunsNothing = "a dump has no server to run it"

func (s *dumpSource) Judge(context.Context, *types.Env, *plan.Scan, plan.Expr) (fdw.Verdict, error) {
	return fdw.Verdict{Support: fdw.No, Reason: dumpRunsNothing}, nil
}

func (s *dumpSource) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	switch n := node.(type) {
	case *plan.Scan:
		table, err := s.table(n.Table)
		if err != nil {
			return nil, err
		}
		q := &dumpQuery{source: s, env: env, table: table, fields: map[plan.ColumnID]decode.Field{}, output: n.Output()}
		for _, field := range n.Fields {
			q.fields[field.Column.ID] = decode.Stored(table.Columns[field.Index], field.Mode)
		}
		return q, nil
	case *plan.Project:
		input, err := s.Compile(ctx, env, n.Input)
		if err != nil {
			return nil, err
		}
		q := input.(*dumpQuery)
		for _, item := range n.Items {
			column, plain := item.Expr.(*plan.Column)
			if !plain {
				return nil, fdw.Refuse(dumpRunsNothing)
			}
			q.fields[item.Column.ID] = q.fields[column.ID]
		}
		q.output = n.Output()
		return q, nil
	}
	return nil, fdw.Refuse(dumpRunsNothing)
}

// Snapshot implements fdw.Snapshotter: a dump is one.
func (s *dumpSource) Snapshot(context.Context) (fdw.Source, error) { return s, nil }

func (s *dumpSource) Close() {}

type dumpQuery struct {
	source *dumpSource
	env    *types.Env
	table  *schema.Table
	fields map[plan.ColumnID]decode.Field
	output []*plan.Column
}

func (q *dumpQuery) Native() string { return fmt.Sprintf("read the dump of %s", q.table.Namespace) }

func (q *dumpQuery) Rows(context.Context) float64 {
	return q.source.folder.Documents(q.table.Namespace)
}

func (q *dumpQuery) Open(ctx context.Context) (fdw.Reader, error) {
	stream, err := q.source.folder.Read(ctx, q.table)
	if err != nil {
		return nil, err
	}
	layout := decode.Layout{Unwind: q.table.Unwind}
	for _, column := range q.output {
		layout.Fields = append(layout.Fields, q.fields[column.ID])
	}
	return q.source.newReader(q.env, stream, layout), nil
}
