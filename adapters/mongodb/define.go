package mongodb

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// creation is a table that the transaction has created. Its collection is made once it is
// known how much is written to it.
type creation struct {
	keys []remote.UniqueIndex // that on _id first
	made bool
}

func (t *tx) isUnmade(in schema.Namespace) bool { return t.created[in] != nil && !t.created[in].made }

func (t *tx) isDropped(in schema.Namespace) bool {
	return t.last != nil && t.last.on == in && t.last.drops
}

// Create implements fdw.Definer.
func (t *tx) Create(ctx context.Context, _ *types.Env, database string, wanted fdw.NewTable) (fdw.TableDescription, error) {
	out := fdw.TableDescription{
		Name: wanted.Name, Columns: storedColumns(wanted.Columns), PrimaryKey: wanted.PrimaryKey, Declared: true,
		Options: plan.Options{schema.DatabaseOption: database, schema.CollectionOption: wanted.Name},
	}
	maps.Copy(out.Options, wanted.Options)
	table, err := t.parse(&plan.Table{Name: out.Name, Options: out.Options, Columns: out.Columns})
	if err != nil {
		return out, err
	}
	in := table.Namespace
	if table.Unwind != nil || table.Pipeline != nil {
		return out, types.Unsupported("CREATE TABLE with the option unwind or pipeline")
	}
	if schema.Reserved(in.Collection) || strings.Contains(in.Collection, "$") {
		return out, types.Errorf(pgerrcode.InvalidName, "%q cannot be the name of a collection", in.Collection)
	}
	found, err := t.client.Collections(ctx, in.Database, in.Collection)
	if err != nil {
		return out, err
	}
	if t.created[in] != nil || len(found) > 0 && !t.isDropped(in) {
		return out, types.Errorf(pgerrcode.DuplicateTable, `relation "%s" already exists`, wanted.Name).WithDetail("MongoDB has the collection %q.", in)
	}
	made, keys := &creation{keys: []remote.UniqueIndex{remote.IDIndex}}, wanted.Unique
	if wanted.PrimaryKey != nil {
		keys = append([]fdw.Key{*wanted.PrimaryKey}, keys...)
	}
	for _, key := range keys {
		index := remote.UniqueIndex{Name: key.Name, Plain: true}
		for _, name := range key.Columns {
			at := slices.IndexFunc(table.Columns, func(c *schema.Column) bool { return c.Name == name })
			c := table.Columns[at]
			if !c.Path.Plain() || c.Type.OID.Elem() != 0 || c.Type.OID == types.JSONB {
				return out, types.Unsupported("a key on column %q of a MongoDB table", name)
			}
			index.Paths, index.Nullable = append(index.Paths, c.Path), index.Nullable || !out.Columns[at].NotNull
		}
		index.Name = cmp.Or(index.Name, document.FormatPaths(index.Paths))
		if !slices.ContainsFunc(made.keys, func(other remote.UniqueIndex) bool { return slices.EqualFunc(other.Paths, index.Paths, slices.Equal) }) {
			made.keys = append(made.keys, index)
		}
	}
	t.created[in] = made
	return out, nil
}

// storedColumns gives each column a type that MongoDB holds and a field of its own, and adds _doc.
func storedColumns(wanted []plan.TableColumn) []plan.TableColumn {
	columns := slices.Clone(wanted)
	has := func(name string) bool {
		return slices.ContainsFunc(wanted, func(c plan.TableColumn) bool { return c.Name == name })
	}
	for i := range columns {
		c := &columns[i]
		switch oid := c.Type.OID; {
		case oid == types.JSON:
			c.Type = types.JSONB.Type()
		case oid == types.JSON.Array():
			c.Type = types.JSONB.Array().Type()
		case !schema.Readable(oid):
			c.Type = types.Text.Type()
		}
		path := document.Path(strings.Split(c.Name, "."))
		whole := c.Name == schema.DocumentColumn || !path.Plain() || path[0] == "_id" && len(path) > 1
		for end := 1; end < len(path); end++ {
			whole = whole || has(path[:end].Dotted())
		}
		if whole {
			c.Options = plan.Options{schema.PathOption: document.Path{c.Name}.String()}
		}
	}
	if !has(schema.DocumentColumn) {
		columns = append(columns, plan.TableColumn{Name: schema.DocumentColumn, Type: types.JSONB.Type(), Hidden: true})
	}
	return columns
}

// makeCollection makes the collection of a created table, unless that is done. A bulk load
// goes to a hidden collection that Commit renames, which is atomic at any size.
func (t *tx) makeCollection(ctx context.Context, in schema.Namespace, bulk bool) error {
	if !t.isUnmade(in) {
		return nil
	}
	c, replaces := t.created[in], t.isDropped(in)
	c.made = true
	defer t.client.Forget(in)
	if !t.standalone && !replaces && (!bulk || t.open != nil && !t.mayBePartial()) {
		if t.last != nil {
			if err := t.makeWay(ctx, ""); err != nil {
				return err
			}
		}
		_, err := t.transact(ctx, in, work{run: func(ctx context.Context, _ writer, in schema.Namespace) (int64, error) {
			return 0, cmp.Or(t.open, t.direct).Create(ctx, in, c.keys[1:])
		}})
		return err
	}
	if replaces {
		t.last = nil
	}
	t.discardAbandoned(ctx, in.Database)
	staging := schema.Namespace{Database: in.Database, Collection: schema.StagingPrefix + bson.NewObjectID().Hex()}
	err := t.putOff(ctx, &lastStep{what: "a large or replaced table", on: in, staging: &staging, drops: replaces, run: func(ctx context.Context) error {
		defer t.client.Forget(in)
		return t.direct.Run(ctx, "admin", bson.D{{Key: "renameCollection", Value: staging.String()}, {Key: "to", Value: in.String()}, {Key: "dropTarget", Value: replaces}})
	}})
	if err != nil {
		return err
	}
	return t.direct.Create(ctx, staging, c.keys[1:])
}

// discard drops a hidden collection. One that stays is found by discardAbandoned.
func (t *tx) discard(staging schema.Namespace) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_ = t.direct.Drop(ctx, staging)
}

// discardAbandoned drops the hidden collections that loads began more than a week ago.
func (t *tx) discardAbandoned(ctx context.Context, database string) {
	const longestLoad = 7 * 24 * time.Hour
	for _, name := range t.direct.StagingCollections(ctx, database) {
		if id, err := bson.ObjectIDFromHex(strings.TrimPrefix(name, schema.StagingPrefix)); err == nil && time.Since(id.Timestamp()) > longestLoad {
			t.discard(schema.Namespace{Database: database, Collection: name})
		}
	}
}

// Drop implements fdw.Definer.
func (t *tx) Drop(ctx context.Context, from *plan.Table) error {
	table, err := t.target(ctx, from)
	if err != nil {
		return err
	}
	in := table.Namespace
	unmade := t.isUnmade(in)
	if delete(t.created, in); unmade {
		return nil
	}
	if t.last != nil && t.last.on == in { // what was put off no longer matters
		existed := t.last.staging == nil || t.last.drops
		if t.Rollback(); !existed {
			return nil
		}
	}
	return t.putOff(ctx, &lastStep{what: "the drop of a collection", on: in, drops: true, run: func(ctx context.Context) error {
		defer t.client.Forget(in)
		return t.direct.Drop(ctx, in)
	}})
}

// Truncate implements fdw.Truncater. Where no transaction can delete the documents, an empty
// $out replaces the collection in one step, and keeps its indexes and options.
func (t *tx) Truncate(ctx context.Context, from *plan.Table) error {
	table, err := t.target(ctx, from)
	if err != nil || t.isUnmade(table.Namespace) {
		return err
	}
	in := table.Namespace
	t.client.Forget(in)
	facts, err := t.client.Facts(ctx, in)
	if err != nil {
		return err
	}
	const mostDeleted = 100_000
	if t.place(in) == in && t.open == nil && (t.standalone || facts.Documents > mostDeleted && facts.Shards <= 1 && !t.options.Block) {
		return t.putOff(ctx, &lastStep{what: "the truncation of a large collection", on: in, run: func(ctx context.Context) error {
			defer t.client.Forget(in)
			stages := remote.Pipeline([]remote.Stage{{Key: "$limit", Value: 1}, {Key: "$skip", Value: 1}, {Key: "$out", Value: in.Collection}})
			return t.direct.Run(ctx, in.Database, bson.D{{Key: "aggregate", Value: in.Collection}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.D{}}})
		}})
	}
	_, err = t.do(ctx, in, work{run: func(ctx context.Context, w writer, in schema.Namespace) (int64, error) {
		return w.Change(ctx, in, remote.Change{Filter: bson.D{}, Many: true})
	}})
	return err
}
