package mongodb

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/encode"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// upsert reads the documents that have the proposed keys, computes their new values
// itself, and then inserts and updates in bulk.
type upsert struct {
	fdw.Conflict
	tx    *tx
	env   *types.Env
	rows  fdw.Rows
	table *schema.Table
	keys  []remote.UniqueIndex
	// proposed holds the keys that DO UPDATE has met.
	proposed map[rowKey]bool
}

// rowKey is a digest of an index and of a document's values in it.
type rowKey [16]byte

// rowKeyBytes is what one takes in a map.
const rowKeyBytes = 40

// Upsert implements fdw.Upserter.
func (t *tx) Upsert(ctx context.Context, env *types.Env, rows fdw.Rows, on fdw.Conflict) (_ int64, err error) {
	u := &upsert{Conflict: on, tx: t, env: env, rows: rows, proposed: map[rowKey]bool{}}
	if u.table, err = t.target(ctx, rows.Table); err != nil {
		return 0, err
	}
	if u.keys, err = u.arbiters(ctx); err != nil {
		return 0, err
	}
	defer func() { t.client.Host().Memory.Release(int64(len(u.proposed)) * rowKeyBytes) }()
	empty := t.newInsertion(ctx, u.table, rows)
	return t.stream(ctx, u.table.Namespace, rows.Reader, func() part { return &proposal{upsert: u, insertion: empty} })
}

// arbiters finds the unique indexes that the clause names.
func (u *upsert) arbiters(ctx context.Context) (keys []remote.UniqueIndex, err error) {
	if made := u.tx.created[u.table.Namespace]; made != nil {
		keys = slices.Clone(made.keys)
	} else if keys, err = u.tx.direct.UniqueIndexes(ctx, u.table.Namespace); err != nil {
		return nil, err
	}
	wanted := slices.Sorted(slices.Values(u.Columns))
	keys = slices.DeleteFunc(keys, func(key remote.UniqueIndex) bool {
		switch columns := u.columnsIn(key); {
		case u.Constraint != "":
			return key.Name != u.Constraint && (u.Constraint != u.rows.Table.Name+"_pkey" || !slices.Equal(columns, slices.Sorted(slices.Values(u.rows.Table.PrimaryKey))))
		default:
			return len(wanted) > 0 && !slices.Equal(columns, wanted)
		}
	})
	if len(keys) == 0 && u.Constraint != "" {
		return nil, types.Errorf(pgerrcode.UndefinedObject, `constraint "%s" for table "%s" does not exist`, u.Constraint, u.rows.Table.Name)
	} else if len(keys) == 0 {
		return nil, types.Errorf(pgerrcode.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	for _, key := range keys {
		if !key.Plain {
			return nil, types.Unsupported("ON CONFLICT by the index %q, which has a collation or a filter,", key.Name)
		}
	}
	return keys, nil
}

// columnsIn lists the columns of an index. It is nil if one of its fields has none.
func (u *upsert) columnsIn(key remote.UniqueIndex) (columns []int) {
	for _, path := range key.Paths {
		before := len(columns)
		for i, c := range u.table.Columns {
			if c.Path.HasPrefix(path) {
				columns = append(columns, i)
			}
		}
		if len(columns) == before {
			return nil
		}
	}
	slices.Sort(columns)
	return columns
}

// keyOf is false for a document that lacks a field of the index, since NULL conflicts with nothing.
func keyOf(index remote.UniqueIndex, doc []byte) (rowKey, bool) {
	text := append([]byte(index.Name), 0)
	for _, path := range index.Paths {
		v := document.Of(doc).At(path)
		if v.Null() {
			return rowKey{}, false
		}
		text = appendComparable(text, v)
	}
	digest := sha256.Sum256(text)
	return rowKey(digest[:]), true
}

// appendComparable writes the same bytes for values that an index finds equal.
func appendComparable(dst []byte, v document.Value) []byte {
	if d, isNumber := document.Decimal(v); isNumber {
		d.Reduce(d)
		return append(d.Append(append(dst, byte(bson.TypeDouble)), 'e'), 0)
	}
	if dst = append(dst, byte(v.Type)); !v.Nested() {
		return append(dst, v.Data...)
	}
	for name, item := range v.All() {
		dst = appendComparable(append(append(append(dst, 1), name...), 0), item)
	}
	return append(dst, 0)
}

type proposal struct {
	*upsert
	insertion
	values [][]types.Value // of each row, for DO UPDATE
}

func (p *proposal) add(batch arrow.RecordBatch, row int) (int, error) {
	bytes, err := p.insertion.add(batch, row)
	if err != nil {
		return 0, err
	}
	const overhead = 500 // of the lookup and the update
	if len(p.Set) == 0 {
		return bytes + overhead, nil
	}
	if key, ok := keyOf(p.keys[0], p.documents[len(p.documents)-1]); ok {
		if p.proposed[key] {
			return 0, types.Errorf(pgerrcode.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		}
		if err := p.tx.client.Host().Memory.Take(rowKeyBytes); err != nil {
			return 0, err
		}
		p.proposed[key] = true
	}
	values := make([]types.Value, len(p.table.Columns))
	for i, column := range p.rows.Columns {
		values[column] = types.ValueAt(batch.Column(i), p.table.Columns[column].Type, row)
	}
	p.values = append(p.values, values)
	return bytes + overhead, nil
}

// stored reads the documents that have a proposed key.
func (p *proposal) stored(ctx context.Context, w writer, in schema.Namespace) (map[rowKey][]byte, error) {
	found := map[rowKey][]byte{}
	for _, index := range p.keys {
		// With several fields this finds more than is needed, but is one range for each value of the first.
		lists := make([]bson.A, len(index.Paths))
		for _, doc := range p.documents {
			if _, ok := keyOf(index, doc); !ok {
				continue
			}
			for i, path := range index.Paths {
				v := document.Of(doc).At(path)
				if v.Type == bson.TypeArray || v.Type == bson.TypeRegex {
					return nil, types.Unsupported("ON CONFLICT by a key that holds an array or a regular expression")
				}
				lists[i] = append(lists[i], v.Raw())
			}
		}
		if lists[0] == nil {
			continue
		}
		var filter bson.D
		for i, path := range index.Paths {
			filter = append(filter, bson.E{Key: path.Dotted(), Value: bson.M{"$in": lists[i], "$exists": true}})
		}
		wanted := map[rowKey]bool{}
		for _, doc := range p.documents {
			key, _ := keyOf(index, doc)
			wanted[key] = true
		}
		stream, err := w.Read(ctx, remote.Request{Namespace: in, Stages: []remote.Stage{{Key: "$match", Value: filter}}})
		if err != nil {
			return nil, err
		}
		err = document.Each(stream, func(doc []byte) bool {
			if key, ok := keyOf(index, doc); ok && wanted[key] {
				found[key] = slices.Clone(doc)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (p *proposal) run(ctx context.Context, w writer, in schema.Namespace) (int64, error) {
	taken, err := p.stored(ctx, w, in)
	if err != nil {
		return 0, err
	}
	var fresh []bson.Raw
	updates := newUpdates(p.upsert, p.tx.encoder(ctx))
	for i, doc := range p.documents {
		var keys []rowKey
		var old []byte
		for _, index := range p.keys {
			if key, ok := keyOf(index, doc); ok && old == nil {
				keys, old = append(keys, key), taken[key]
			}
		}
		if old == nil {
			for _, key := range keys {
				taken[key] = doc
			}
			fresh = append(fresh, doc)
		} else if len(p.Set) > 0 {
			if err := updates.resolve(old, p.values[i]); err != nil {
				return 0, err
			}
		}
	}
	if err := changeEach(ctx, w, in, updates.changes...); err != nil || fresh == nil {
		return int64(len(updates.changes)), err
	}
	return int64(len(updates.changes) + len(fresh)), w.Insert(ctx, in, fresh)
}

// updates computes DO UPDATE.
type updates struct {
	*upsert
	edition
	used   []int // the columns of the stored row that the clause reads
	reader *reader
}

func newUpdates(u *upsert, encoder *encode.Encoder) *updates {
	out, exprs := &updates{upsert: u, edition: edition{encoder: encoder}}, []plan.Expr{u.Where}
	for _, a := range u.Set {
		out.columns, exprs = append(out.columns, u.table.Columns[a.Column]), append(exprs, a.Expr)
	}
	var layout decode.Layout
	for i, column := range u.Existing {
		if slices.ContainsFunc(exprs, func(e plan.Expr) bool {
			return e != nil && plan.Contains(e, func(e plan.Expr) bool { return plan.Equal(e, column) })
		}) {
			out.used, layout.Fields = append(out.used, i), append(layout.Fields, decode.Stored(u.table.Columns[i], plan.RaiseMisfit))
		}
	}
	out.reader = u.tx.newReader(u.env, nil, layout)
	return out
}

func (u *updates) resolve(old []byte, proposed []types.Value) error {
	var chunk document.Chunk
	chunk.Add(old)
	u.reader.stream = document.Held(chunk)
	existing, err := u.reader.Next()
	if err != nil {
		return err
	}
	known := map[plan.ColumnID]plan.Expr{}
	for i, c := range u.Excluded {
		known[c.ID] = &plan.Const{T: c.T, Value: proposed[i]}
	}
	for at, i := range u.used {
		c := u.Existing[i]
		known[c.ID] = &plan.Const{T: c.T, Value: types.ValueAt(existing.Column(at), u.table.Columns[i].Type, 0)}
	}
	if u.Where != nil {
		if holds, err := u.Evaluate(plan.Substitute(u.Where, known)); err != nil || holds != true {
			return err
		}
	}
	values := make([]types.Value, len(u.Set))
	for i, a := range u.Set {
		if a.Expr != nil {
			if values[i], err = u.Evaluate(plan.Substitute(a.Expr, known)); err != nil {
				return err
			}
		}
		if values[i] == nil && u.rows.Table.Columns[a.Column].NotNull {
			return fdw.NullViolation(u.rows.Table.Name, u.columns[i].Name)
		}
	}
	_, err = u.edit(old, values)
	return err
}
