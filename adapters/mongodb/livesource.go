package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// liveSource reads a running deployment.
type liveSource struct {
	*catalog
	client *remote.Client
}

func (s *liveSource) Judge(context.Context, *types.Env, *plan.Scan, plan.Expr) (fdw.Verdict, error) {
	return fdw.Verdict{Support: fdw.No, Reason: "MongoDB has no exact form of it"}, nil
}

func (s *liveSource) Compile(ctx context.Context, env *types.Env, node plan.Node) (fdw.Query, error) {
	read, err := (&dumpSource{catalog: s.catalog}).Compile(ctx, env, node)
	if err != nil {
		return nil, err
	}
	q := &liveQuery{source: s, env: env}
	scan := read.(*dumpQuery)
	q.request, q.layout.Unwind = remote.Request{Namespace: scan.table.Namespace, Stages: remote.UserStages(scan.table)}, scan.table.Unwind
	paths := append([]document.Path{document.ID}, q.layout.Unwind...)
	for _, column := range scan.output {
		field := scan.fields[column.ID]
		if q.layout.Fields = append(q.layout.Fields, field); field.Position == 0 {
			paths = append(paths, field.At)
		}
	}
	projection := bson.M{}
	for _, path := range paths {
		if len(path.PlainPrefix()) == 0 {
			return q, nil
		}
		projection[path[0]] = 1
	}
	q.request.Stages = append(q.request.Stages, remote.Stage{Key: "$project", Value: projection})
	return q, nil
}

func (s *liveSource) Close() { s.client.Close() }

type liveQuery struct {
	source  *liveSource
	env     *types.Env
	request remote.Request
	layout  decode.Layout
}

func (q *liveQuery) Native() string { return q.request.String() }

func (q *liveQuery) Rows(ctx context.Context) float64 {
	if facts, err := q.source.client.Facts(ctx, q.request.Namespace); err == nil {
		return facts.Documents
	}
	return 1
}

func (q *liveQuery) Open(ctx context.Context) (fdw.Reader, error) {
	stream, err := q.source.client.Read(ctx, q.request)
	if err != nil {
		return nil, err
	}
	return q.source.newReader(q.env, stream, q.layout), nil
}
