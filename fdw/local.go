package fdw

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Local is a Source for tables that pgweave itself holds: system, temporary and
// sample tables. It reads the wanted columns and leaves the rest to the engine.
type Local struct {
	Label string // for EXPLAIN
	Count func(*plan.Table) float64
	// Read yields the columns in scan.Fields. It may use scan.Hints to skip rows.
	Read func(context.Context, *plan.Scan) (Reader, error)
}

// Describe implements Source. The owner of local tables describes them itself.
func (l *Local) Describe(context.Context, DescribeRequest) (Description, error) {
	return Description{}, types.Unsupported("importing from a %s", l.Label)
}

// Judge implements Source.
func (l *Local) Judge(context.Context, *types.Env, *plan.Scan, plan.Expr) (Verdict, error) {
	return Verdict{Support: No, Reason: "a " + l.Label + " is local"}, nil
}

// Compile implements Source.
func (l *Local) Compile(_ context.Context, _ *types.Env, node plan.Node) (Query, error) {
	if scan, ok := node.(*plan.Scan); ok {
		return localQuery{l, scan}, nil
	}
	return nil, Refuse("a %s is local", l.Label)
}

// Close implements Source.
func (l *Local) Close() {}

type localQuery struct {
	source *Local
	scan   *plan.Scan
}

func (q localQuery) Native() string                           { return q.source.Label }
func (q localQuery) Rows(context.Context) float64             { return q.source.Count(q.scan.Table) }
func (q localQuery) Open(ctx context.Context) (Reader, error) { return q.source.Read(ctx, q.scan) }

// Batches is a Reader over batches that are already in memory.
func Batches(batches ...arrow.RecordBatch) Reader { return &batchReader{batches} }

type batchReader struct{ rest []arrow.RecordBatch }

func (r *batchReader) Next() (arrow.RecordBatch, error) {
	if len(r.rest) == 0 {
		return nil, io.EOF
	}
	next := r.rest[0]
	r.rest = r.rest[1:]
	return next, nil
}

func (r *batchReader) Close() {}

// SelectFields cuts a batch of all a table's columns down to a scan's fields.
func SelectFields(batch arrow.RecordBatch, scan *plan.Scan) arrow.RecordBatch {
	columns := make([]arrow.Array, len(scan.Fields))
	for i, field := range scan.Fields {
		columns[i] = batch.Column(field.Index)
	}
	return types.NewBatch(columns, int(batch.NumRows()))
}

// ConstantRows gives a query that yields the rows, if they are all constants.
func ConstantRows(n *plan.Values) (Query, bool) {
	rows := make([][]types.Value, len(n.Rows))
	for i, row := range n.Rows {
		var constant bool
		if rows[i], constant = plan.Constants(row); !constant {
			return nil, false
		}
	}
	return constantRows{plan.Types(n.Columns), rows}, true
}

type constantRows struct {
	columns []types.Type
	rows    [][]types.Value
}

func (constantRows) Native() string                 { return "VALUES" }
func (c constantRows) Rows(context.Context) float64 { return float64(len(c.rows)) }

func (c constantRows) Open(context.Context) (Reader, error) {
	batch, err := types.BatchOf(c.columns, c.rows)
	return Batches(batch), err
}
