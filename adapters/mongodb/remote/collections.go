package remote

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
)

// each visits the documents of a command's cursor.
func (c *Client) each(ctx context.Context, database string, command bson.D, visit func(document.Value)) error {
	cur, err := c.openCursor(ctx, database, func(*connection) bson.D { return command })
	if err != nil {
		return err
	}
	stream, err := cur.stream(ctx)
	if err != nil {
		return err
	}
	return document.Each(stream, func(doc []byte) bool {
		visit(document.Of(doc))
		return true
	})
}

// Collections lists a database's collections and views, or with a name only that one.
func (c *Client) Collections(ctx context.Context, database, name string) ([]schema.Collection, error) {
	command := bson.D{{Key: "listCollections", Value: 1}}
	if name != "" {
		command = append(command, bson.E{Key: "filter", Value: bson.D{{Key: "name", Value: name}}})
	}
	var all []schema.Collection
	add := func(definition document.Value) {
		if found := definition.Field("name").Text(); name != "" || !schema.Reserved(found) {
			all = append(all, schema.NewCollection(schema.Namespace{Database: database, Collection: found}, definition.Data))
		}
	}
	err := c.each(ctx, database, command, add)
	if FailureCode(err) == codeUnauthorized { // a user with rights on some collections may see their names
		err = c.each(ctx, database, append(command, bson.E{Key: "nameOnly", Value: true}, bson.E{Key: "authorizedCollections", Value: true}), add)
	}
	return all, err
}

// size is a collection's size, from the server's own counters.
type size struct {
	documents, bytes float64
	shards           int // 0 unless it is read through mongos
}

type measurement struct {
	size
	taken time.Time
}

// size spares the server a second measurement, which takes it longer than reading a small collection.
func (c *Client) size(ctx context.Context, collection schema.Collection) (size, error) {
	if last, ok := c.cache.sizes.Load(collection.Namespace); ok && time.Since(last.(measurement).taken) < factsLife {
		return last.(measurement).size, nil
	}
	return c.measure(ctx, collection)
}

// measure gives zero for a view, or for a user who may not ask.
func (c *Client) measure(ctx context.Context, collection schema.Collection) (total size, err error) {
	if collection.Kind == schema.View {
		return total, nil
	}
	request := Request{Namespace: collection.Namespace, Stages: []Stage{
		{Key: "$collStats", Value: bson.M{"storageStats": bson.M{}}},
		{Key: "$project", Value: bson.M{"shard": 1, "storageStats.count": 1, "storageStats.size": 1}},
	}}
	err = c.each(ctx, collection.Database, request.command(""), func(shard document.Value) {
		stats := shard.Field("storageStats")
		total.bytes += stats.Field("size").Number()
		total.documents += stats.Field("count").Number()
		if shard.Field("shard").IsString() {
			total.shards++
		}
	})
	if collection.Kind == schema.TimeSeries { // only its buckets are counted
		const measurementBytes = 10
		total.documents = total.bytes / measurementBytes
	}
	if FailureCode(err) != 0 {
		return size{}, nil
	}
	return total, err
}

// Version changes when a collection's documents do, unless their number and size stay the same.
// It is "" where that cannot be told.
func (c *Client) Version(ctx context.Context, collection schema.Collection) (string, error) {
	total, err := c.measure(ctx, collection)
	if err != nil || collection.Kind == schema.View {
		return "", err
	}
	c.cache.sizes.Store(collection.Namespace, measurement{total, time.Now()})
	return fmt.Sprint(total, collection.Validator), nil
}

// How much inference reads.
const (
	wholeDocuments = 5000
	endDocuments   = 250
	sampleBytes    = 32 << 20
	// $sample picks at random from the storage engine only below 5% of a collection. Above it scans.
	randomShare = 21
	// viewPatience bounds the search for a view's later documents.
	viewPatience = 2 * time.Second
)

// Sample visits the documents that inference learns from. That is all of a small
// table, and else its oldest, about size others at random, and its newest. A size of 0 reads all.
func (c *Client) Sample(ctx context.Context, collection schema.Collection, table *schema.Table, size int, visit func([]byte)) error {
	c.cache.forget(collection.Namespace)
	read := func(ctx context.Context, stages ...Stage) (count int, err error) {
		stream, err := c.Read(ctx, Request{Namespace: collection.Namespace, Stages: append(UserStages(table), stages...)})
		if err != nil {
			return 0, err
		}
		bytes := 0
		err = document.Each(stream, func(doc []byte) bool {
			visit(doc)
			count, bytes = count+1, bytes+len(doc)
			return size == 0 || bytes < sampleBytes*max(1, size/1000)
		})
		return count, err
	}
	limit := func(n int) Stage { return Stage{Key: "$limit", Value: n} }
	random := func(n int) Stage { return Stage{Key: "$sample", Value: bson.M{"size": n}} }
	if size == 0 {
		_, err := read(ctx)
		return err
	}
	whole := max(wholeDocuments, size)
	if collection.Kind != schema.Ordinary || table.Pipeline != nil {
		if count, err := read(ctx, limit(whole)); err != nil || count < whole {
			return err
		}
		// The rest can be reached only by running the whole pipeline, which may take hours.
		brief, cancel := context.WithTimeout(ctx, viewPatience)
		defer cancel()
		_, err := read(brief, random(size))
		if err == nil && collection.TimeField != "" {
			_, err = read(brief, Stage{Key: "$sort", Value: bson.M{collection.TimeField: -1}}, limit(endDocuments))
		}
		if brief.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	total, err := c.size(ctx, collection)
	if err != nil {
		return err
	}
	if total.documents <= float64(whole) && total.bytes <= sampleBytes {
		// The counters may lag, or be hidden from this user.
		if count, err := read(ctx, limit(whole+1)); err != nil || count <= whole {
			return err
		}
	}
	order := "$natural"
	if total.shards > 1 {
		order = "_id"
	}
	if size <= DefaultSample {
		size = min(size, max(endDocuments, int(total.documents)/randomShare))
	}
	for _, stages := range [][]Stage{
		{{Key: "$sort", Value: bson.M{order: 1}}, limit(endDocuments)},
		{random(size)},
		{{Key: "$sort", Value: bson.M{order: -1}}, limit(endDocuments)},
	} {
		if _, err := read(ctx, stages...); err != nil {
			return err
		}
	}
	return nil
}

// DefaultSample is how many documents are drawn at random.
const DefaultSample = 1000
