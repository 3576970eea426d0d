package remote

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
)

// Facts is what planning knows of a collection. All of it may be some seconds old.
type Facts struct {
	schema.Collection
	Documents float64 // 0 if unknown
	Bytes     float64
	Shards    int
	// ShardBounds are values of the field ShardKey at which the owning shard changes.
	ShardKey    document.Path
	ShardBounds []bson.RawValue
	indexes     map[string]Index

	loaded   time.Time
	renewing atomic.Bool
}

// Index tells how a field can be looked up.
type Index struct {
	Leads  bool // an index starts with it
	Member bool // it is any part of an index
	Unique bool
	Sparse bool // only a test for the wanted values can use the index, and not a negation
}

// Index describes the indexes on a field.
func (f *Facts) Index(path document.Path) Index { return f.indexes[path.Dotted()] }

// Facts are renewed in the background after factsLife, and not used after factsLimit.
const (
	factsLife  = 5 * time.Second
	factsLimit = time.Minute
)

type cache struct {
	facts   sync.Map // schema.Namespace to *Facts
	sizes   sync.Map // schema.Namespace to the measurement of its last Version
	samples sync.Map // sampleKey to *Sample
}

func (c *cache) forget(namespace schema.Namespace) { c.facts.Delete(namespace) }

// Forget drops the facts of a collection that was made, dropped or replaced.
func (c *Client) Forget(namespace schema.Namespace) {
	c.cache.forget(namespace)
	c.cache.sizes.Delete(namespace)
}

// ForgetStatistics drops all facts and samples.
func (c *Client) ForgetStatistics() {
	c.cache.facts.Clear()
	c.cache.sizes.Clear()
	c.cache.samples.Clear()
}

// Facts waits for the server only if no query has used the collection lately.
func (c *Client) Facts(ctx context.Context, namespace schema.Namespace) (*Facts, error) {
	cached, _ := c.cache.facts.Load(namespace)
	facts, ok := cached.(*Facts)
	if !ok || time.Since(facts.loaded) > factsLimit {
		return c.loadFacts(ctx, namespace)
	}
	if time.Since(facts.loaded) > factsLife && facts.renewing.CompareAndSwap(false, true) {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			if _, err := c.loadFacts(ctx, namespace); err != nil {
				c.cache.forget(namespace) // so the next query meets the error
			}
		}()
	}
	return facts, nil
}

func (c *Client) loadFacts(ctx context.Context, namespace schema.Namespace) (*Facts, error) {
	found, err := c.Collections(ctx, namespace.Database, namespace.Collection)
	if err != nil {
		return nil, err
	}
	facts := &Facts{Collection: schema.Collection{Namespace: namespace, Kind: schema.Ordinary}, loaded: time.Now(), indexes: map[string]Index{}}
	if len(found) > 0 {
		facts.Collection = found[0]
	}
	total, err := c.size(ctx, facts.Collection)
	if err != nil {
		return nil, err
	}
	facts.Documents, facts.Bytes, facts.Shards = total.documents, total.bytes, total.shards
	if facts.Kind != schema.View {
		err = c.each(ctx, namespace.Database, bson.D{{Key: "listIndexes", Value: namespace.Collection}}, facts.addIndex)
	}
	if err == nil && facts.Shards > 1 && facts.Kind == schema.Ordinary {
		err = c.loadShardBounds(ctx, facts)
	}
	if code := FailureCode(err); err != nil && code != codeUnauthorized && code != codeNamespaceNotFound {
		return nil, err
	}
	c.cache.facts.Store(namespace, facts)
	return facts, nil
}

func isSet(v document.Value) bool {
	return v.Type == bson.TypeBoolean && v.Data[0] != 0 || v.Number() != 0
}

func (f *Facts) addIndex(definition document.Value) {
	set := func(name string) bool { return isSet(definition.Field(name)) }
	if set("hidden") || definition.Field("collation").Nested() != f.Collated {
		return
	}
	var keys []string
	for name, direction := range definition.Field("key").All() {
		if direction.IsString() { // hashed, text or geospatial
			break
		}
		keys = append(keys, string(name))
	}
	partial := definition.Field("partialFilterExpression").Nested()
	for i, key := range keys {
		index := f.indexes[key]
		index.Member = true
		index.Leads = index.Leads || i == 0 && !partial
		index.Unique = index.Unique || len(keys) == 1 && !partial && (set("unique") || key == "_id")
		index.Sparse = index.Sparse || set("sparse") || partial
		f.indexes[key] = index
	}
}

// loadShardBounds needs the right to read the database config. Without it, mongos reads the shards through one cursor.
func (c *Client) loadShardBounds(ctx context.Context, facts *Facts) error {
	var id bson.RawValue
	find := func(collection string, stages ...Stage) bson.D {
		return Request{Namespace: schema.Namespace{Collection: collection}, Stages: stages}.command("")
	}
	err := c.each(ctx, "config", find("collections", Stage{Key: "$match", Value: bson.M{"_id": facts.String()}}), func(entry document.Value) {
		if name, direction, _ := document.Next(entry.Field("key").Elements()); !direction.IsString() {
			facts.ShardKey, _ = document.ParsePath(string(name))
			id = kept(entry.Field("uuid"))
		}
	})
	if err != nil || !facts.ShardKey.Plain() {
		return err
	}
	owner := ""
	return c.each(ctx, "config", find("chunks", Stage{Key: "$match", Value: bson.M{"uuid": id}}, Stage{Key: "$sort", Value: bson.M{"min": 1}}), func(chunk document.Value) {
		shard := chunk.Field("shard").Text()
		if owner != "" && shard != owner {
			facts.ShardBounds = append(facts.ShardBounds, kept(chunk.Field("min").Field(facts.ShardKey.Dotted())))
		}
		owner = shard
	})
}

func kept(v document.Value) bson.RawValue {
	return bson.RawValue{Type: v.Type, Value: slices.Clone(v.Data)}
}

// Now is a moment at which a replica set or a cluster can be read again and again.
// A standalone server has none.
func (c *Client) Now(ctx context.Context) (*bson.Timestamp, error) {
	reply, err := c.command(ctx, "admin", bson.D{{Key: "hello", Value: 1}})
	if err != nil {
		return nil, err
	}
	if t, i, ok := reply.Field("operationTime").Raw().TimestampOK(); ok {
		return &bson.Timestamp{T: t, I: i}, nil
	}
	return nil, nil
}
