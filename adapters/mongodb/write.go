package mongodb

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/encode"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/adapters/mongodb/translate"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// target gives a table whose rows are the documents of a collection, and refuses any other.
func (t *tx) target(ctx context.Context, from *plan.Table) (*schema.Table, error) {
	table, err := t.catalog.table(from)
	switch {
	case err != nil:
		return nil, err
	case table.Unwind != nil:
		return nil, types.Unsupported("writing to the child table %q", from.Name).WithHint("Update the array in its parent table.")
	case table.Pipeline != nil:
		return nil, types.Unsupported("writing to table %q, which has a pipeline,", from.Name)
	case t.created[table.Namespace] != nil:
		return table, nil
	}
	facts, err := t.client.Facts(ctx, table.Namespace)
	if err == nil && facts.Kind != schema.Ordinary {
		return nil, types.Unsupported("writing to %q, which is a %s in MongoDB,", from.Name, facts.Kind)
	}
	return table, err
}

// encoder stores 24 hex digits as the first documents store that field, and else as an ObjectId only in _id.
func (t *tx) encoder(ctx context.Context) *encode.Encoder {
	return &encode.Encoder{HoldsObjectIDs: func(c *schema.Column) (bool, error) {
		holds := slices.Equal(c.Path, document.ID)
		if !c.Path.Plain() {
			return false, nil
		}
		const enough = 1000
		first, err := collect(ctx, t.direct, remote.Request{Namespace: c.Table.Namespace, Stages: []remote.Stage{
			{Key: "$limit", Value: enough}, {Key: "$project", Value: bson.M{c.Path.Dotted(): 1}},
		}})
		for doc := range first.All() {
			v := document.Of(doc).At(c.Path)
			if v.Type == bson.TypeArray {
				v = document.Of(v.Data).Field("0")
			}
			if _, notHex := bson.ObjectIDFromHex(v.Text()); v.Type == bson.TypeObjectID || notHex == nil {
				return notHex != nil, nil
			}
		}
		return holds, err
	}}
}

func columnsOf(table *schema.Table, indexes []int) []*schema.Column {
	columns := make([]*schema.Column, len(indexes))
	for i, index := range indexes {
		columns[i] = table.Columns[index]
	}
	return columns
}

// partBytes is how much is sent at once. A statement with more than one part counts as a bulk load.
const partBytes = 8 << 20

// A part turns rows into the work of writing them.
type part interface {
	add(batch arrow.RecordBatch, row int) (bytes int, _ error)
	run(context.Context, writer, schema.Namespace) (int64, error)
}

func eachRow(reader fdw.Reader, failure *error) iter.Seq2[arrow.RecordBatch, int] {
	return func(yield func(arrow.RecordBatch, int) bool) {
		for {
			batch, err := reader.Next()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					*failure = err
				}
				return
			}
			for row := range int(batch.NumRows()) {
				if !yield(batch, row) {
					return
				}
			}
		}
	}
}

// stream writes rows in parts, and builds each while the server stores the one before.
func (t *tx) stream(ctx context.Context, in schema.Namespace, reader fdw.Reader, newPart func() part) (rows int64, err error) {
	sent := make(chan error, 1)
	sent <- nil
	send := func(p part, bytes int, more bool) error {
		if err := <-sent; err != nil {
			sent <- err
			return err
		}
		go func() {
			count, err := t.do(ctx, in, work{bytes, more, p.run})
			rows += count
			sent <- err
		}()
		return nil
	}
	var next part
	var size, bytes int
	for batch, row := range eachRow(reader, &err) {
		if bytes >= partBytes {
			if err = send(next, bytes, true); err != nil {
				break
			}
			next, bytes = nil, 0
		}
		if next == nil {
			next = newPart()
		}
		if size, err = next.add(batch, row); err != nil {
			break
		}
		const overhead = 84 // of an _id and its index entry, which also keeps a part within 100,000 rows
		bytes += size + overhead
	}
	if err == nil && next != nil {
		err = send(next, bytes, false)
	}
	if failure := <-sent; failure != nil {
		err = failure
	}
	return rows, err
}

// Insert implements fdw.Tx.
func (t *tx) Insert(ctx context.Context, _ *types.Env, rows fdw.Rows) (int64, error) {
	table, err := t.target(ctx, rows.Table)
	if err != nil {
		return 0, err
	}
	empty := t.newInsertion(ctx, table, rows)
	return t.stream(ctx, table.Namespace, rows.Reader, func() part { return new(empty) })
}

type insertion struct {
	encoder *encode.Rows
	// required has the fields that a document must have, although the statement may not give them.
	required  []requirement
	buffer    []byte
	documents []bson.Raw
}

type requirement struct {
	path document.Path
	err  error
}

func (t *tx) newInsertion(ctx context.Context, table *schema.Table, rows fdw.Rows) insertion {
	p := insertion{encoder: t.encoder(ctx).Rows(columnsOf(table, rows.Columns))}
	generated := document.Value{Type: bson.TypeObjectID, Data: bson.NilObjectID[:]}
	for i, c := range table.Columns {
		required := rows.Table.Columns[i].NotNull && !slices.Contains(rows.Columns, i)
		if slices.Equal(c.Path, document.ID) { // one that is missing becomes an ObjectId
			required = !decode.Fits(c)(generated)
		}
		if required {
			p.required = append(p.required, requirement{c.Path, fdw.NullViolation(rows.Table.Name, c.Name)})
		}
	}
	return p
}

func (p *insertion) add(batch arrow.RecordBatch, row int) (_ int, err error) {
	// Documents share a buffer until it is nearly full, so that it is seldom copied.
	const room = 1 << 10
	if cap(p.buffer)-len(p.buffer) < room {
		p.buffer = make([]byte, 0, min(2*cap(p.buffer)+room, partBytes/16))
	}
	start := len(p.buffer)
	if p.buffer, err = p.encoder.Append(p.buffer, batch, row); err != nil {
		return 0, err
	}
	for _, field := range p.required {
		if document.Of(p.buffer[start:]).At(field.path).Null() {
			return 0, field.err
		}
	}
	p.documents = append(p.documents, slices.Clip(p.buffer[start:]))
	return len(p.buffer) - start, nil
}

func (p *insertion) run(ctx context.Context, w writer, in schema.Namespace) (int64, error) {
	return int64(len(p.documents)), w.Insert(ctx, in, p.documents)
}

// Modify implements fdw.Modifier.
func (t *tx) Modify(ctx context.Context, env *types.Env, m fdw.Modification) (fdw.Command, error) {
	table, err := t.target(ctx, m.Scan.Table)
	if err != nil {
		return fdw.Command{}, err
	}
	change, err := t.translator(ctx, env).Change(m, t.encoder(ctx))
	if err != nil {
		return fdw.Command{}, err
	}
	run := func(ctx context.Context, w writer, in schema.Namespace) (int64, error) {
		for _, probe := range change.Probes {
			probe.Request.Namespace = in
			found, err := collect(ctx, w, probe.Request)
			if err == nil && found.Count > 0 {
				if err = probe.Err; err == nil {
					_, err = t.newReader(env, document.Held(found), decode.Layout{Checked: probe.Checked}).Next()
				}
			}
			if err != nil {
				return 0, err
			}
		}
		return w.Change(ctx, in, change.Change)
	}
	return fdw.Command{
		Native: change.Describe(table.Namespace),
		Run:    func(ctx context.Context) (int64, error) { return t.do(ctx, table.Namespace, work{run: run}) },
	}, nil
}

// Identify implements fdw.Editor. The key is the whole document, so that a change since it was read is noticed.
func (t *tx) Identify(ctx context.Context, table *plan.Table) (*plan.Table, []int, error) {
	identified := new(*table)
	identified.Columns = append(slices.Clip(table.Columns), plan.TableColumn{
		Name: "stored document", Type: types.Bytea.Type(), Hidden: true, Options: plan.Options{schema.RawOption: "true"},
	})
	_, err := t.target(ctx, table)
	return identified, []int{len(table.Columns)}, err
}

// Edit implements fdw.Editor.
func (t *tx) Edit(ctx context.Context, _ *types.Env, edit fdw.Edit) (int64, error) {
	table, err := t.target(ctx, edit.Table)
	if err != nil {
		return 0, err
	}
	columns, encoder := columnsOf(table, slices.Concat(edit.Columns[edit.Keys:], edit.Defaults)), t.encoder(ctx)
	return t.stream(ctx, table.Namespace, edit.Reader, func() part { return &edition{encoder: encoder, columns: columns} })
}

// edition changes documents that have been read. Without columns it deletes them.
type edition struct {
	encoder *encode.Encoder
	columns []*schema.Column
	changes []remote.Change
}

func (p *edition) add(batch arrow.RecordBatch, row int) (int, error) {
	values := make([]types.Value, len(p.columns))
	for i, column := range batch.Columns()[1:] {
		values[i] = types.ValueAt(column, p.columns[i].Type, row)
	}
	return p.edit(slices.Clone(batch.Column(0).(*array.Binary).Value(row)), values)
}

func (p *edition) edit(old []byte, values []types.Value) (bytes int, _ error) {
	var update translate.Update
	for i, c := range p.columns {
		if err := translate.Assignable(c); err != nil {
			return 0, err
		}
		for end := 1; end < len(c.Path); end++ {
			if above := document.Of(old).At(c.Path[:end]); !above.Null() && above.Type != bson.TypeEmbeddedDocument {
				return 0, translate.NoSubdocument(c, c.Path[:end])
			}
		}
		value, err := p.encoder.Value(c, values[i])
		if err != nil {
			return 0, err
		}
		update.Set(c, value)
		bytes += len(value.Data)
	}
	p.changes = append(p.changes, remote.Change{Filter: translate.Unchanged(old), Update: update.Stages()})
	const overhead = 200 // of the filter and the stages
	return bytes + len(old) + overhead, nil
}

func (p *edition) run(ctx context.Context, w writer, in schema.Namespace) (int64, error) {
	return int64(len(p.changes)), changeEach(ctx, w, in, p.changes...)
}
