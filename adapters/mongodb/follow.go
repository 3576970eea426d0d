package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// within is the wrapper's Within.
func within(child, parent *plan.Table) bool {
	if child.Options[schema.UnwindOption] == "" || parent.Options[schema.UnwindOption] != "" {
		return false
	}
	c, childErr := schema.New(&plan.Table{Name: child.Name, Options: child.Options}, "")
	p, parentErr := schema.New(&plan.Table{Name: parent.Name, Options: parent.Options}, "")
	return childErr == nil && parentErr == nil && c.Namespace == p.Namespace && c.Pipeline == nil && p.Pipeline == nil
}

// CheckFollow implements fdw.Followable.
func (s *liveSource) CheckFollow(ctx context.Context, table *plan.Table) error {
	_, err := s.followed(ctx, table)
	return err
}

func (s *liveSource) followed(ctx context.Context, from *plan.Table) (none schema.Collection, _ error) {
	refuse := func(reason string) *types.Error {
		return types.Errorf(pgerrcode.FeatureNotSupported, "table %q cannot be accelerated: %s", from.Name, reason).WithHint("Use a materialized view.")
	}
	table, err := s.parse(from)
	if err != nil {
		return none, err
	}
	if table.Pipeline != nil {
		return none, refuse("the result of a pipeline has no change stream")
	}
	kind, err := s.client.Deployment(ctx)
	if err != nil {
		return none, err
	}
	if kind == remote.Standalone {
		return none, refuse("a standalone MongoDB server has no change streams").
			WithHint("Run the server as a replica set, which may have one member, or use a materialized view.")
	}
	found, err := s.client.Collections(ctx, table.Database, table.Collection)
	switch {
	case err != nil:
		return none, err
	case len(found) == 0:
		return none, types.Errorf(pgerrcode.FDWTableNotFound, "collection %q does not exist", table.Namespace)
	case found[0].Kind != schema.Ordinary:
		return none, refuse(fmt.Sprintf("a %s has no change stream", found[0].Kind))
	}
	return found[0], nil
}

// Now implements fdw.Followable.
func (s *liveSource) Now(ctx context.Context, from *plan.Table) (fdw.Moment, error) {
	table, err := s.table(from)
	if err != nil {
		return 0, err
	}
	return s.client.Latest(ctx, table.Namespace)
}

// Prefers implements fdw.Followable.
func (s *liveSource) Prefers(ctx context.Context, env *types.Env, scan *plan.Scan) string {
	switch {
	case s.at != nil || s.tx != nil:
		return "the transaction reads its own view of the source"
	case s.translator(ctx, env).LooksUp(scan):
		return "an index at the source is faster"
	}
	return ""
}

// position is stored with a copy.
type position struct {
	Version    int
	Collection []byte // its UUID
	Token      bson.Raw
}

// positionVersion changes with the form of a position, of a key, or of a decoded value.
const positionVersion = 1

func cannotResume(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fdw.ErrCannotResume, fmt.Sprintf(format, args...))
}

// feed reads again each document that the change stream names. So an update, a replacement, a move to
// another shard and a change that comes twice are all one case, and many changes of a document cost one read.
type feed struct {
	source     *liveSource
	collection schema.Collection
	rows       *rowMaker
	stream     *remote.ChangeStream // nil until the first copy is made
	start      position
	sharded    bool
	advanced   fdw.Moment // that the shards have been moved past
}

// Follow implements fdw.Followable.
func (s *liveSource) Follow(ctx context.Context, tables []*plan.Table, stored []byte) (fdw.Feed, error) {
	collection, err := s.followed(ctx, tables[0])
	if report, ok := errors.AsType[*types.Error](err); ok && stored != nil && (report.Code == pgerrcode.FDWTableNotFound || report.Code == pgerrcode.FeatureNotSupported) {
		return nil, cannotResume("%v", err)
	} else if err != nil {
		return nil, err
	}
	kind, err := s.client.Deployment(ctx)
	if err != nil {
		return nil, err
	}
	f := &feed{source: s, collection: collection, sharded: kind == remote.Sharded}
	if f.rows, err = s.newRowMaker(tables); err != nil || stored == nil {
		return f, err
	}
	if bson.Unmarshal(stored, &f.start) != nil || f.start.Version != positionVersion {
		return nil, cannotResume("another version of pgweave made the copy")
	}
	latest, err := s.client.Latest(ctx, collection.Namespace)
	if err != nil {
		return nil, err
	}
	if at, _ := remote.MomentOf(f.start.Token); at > latest || !bytes.Equal(f.start.Collection, collection.ID) {
		return nil, cannotResume("collection %q was replaced, or restored from a backup", collection.Namespace)
	}
	return f, nil
}

func (f *feed) Close() {
	if f.stream != nil {
		f.stream.Close()
	}
}

func (f *feed) changes(token bson.Raw) (fdw.Changes, error) {
	stored, err := bson.Marshal(position{positionVersion, f.collection.ID, token})
	return fdw.Changes{Position: stored}, err
}

// everything is the first copy. The stream starts before the scan, and mends what changes meanwhile.
func (f *feed) everything(ctx context.Context) (fdw.Changes, error) {
	client, in := f.source.client, f.collection.Namespace
	start, err := client.Latest(ctx, in)
	if err != nil {
		return fdw.Changes{}, err
	}
	// Only its token is kept, since the server drops a cursor that idles through a long scan.
	stream, err := client.Watch(ctx, in, nil, start)
	if err != nil {
		return fdw.Changes{}, err
	}
	stream.Close()
	f.start.Token = stream.Token
	// The collection may have been replaced before that moment.
	found, err := client.Collections(ctx, in.Database, in.Collection)
	if err == nil && (len(found) == 0 || !bytes.Equal(found[0].ID, f.collection.ID)) {
		err = cannotResume("collection %q was replaced", in)
	}
	if err != nil {
		return fdw.Changes{}, err
	}
	facts, err := client.Facts(ctx, in)
	if err != nil {
		return fdw.Changes{}, err
	}
	all, err := f.changes(stream.Token)
	all.Rows = facts.Documents
	all.Apply = func(w fdw.CopyWriter) error {
		return f.copyInto(ctx, w, nil, remote.Request{Namespace: in, After: remote.Timestamp(start), Stages: f.rows.projection(facts)})
	}
	return all, err
}

// Bounds on the changes that are stored at once.
const (
	mostChanged   = 100_000
	mostGathering = 500 * time.Millisecond
	lookupBytes   = 1 << 20
)

func (f *feed) Next(ctx context.Context, wanted fdw.Moment) (_ fdw.Changes, err error) {
	if f.start.Token == nil {
		return f.everything(ctx)
	}
	changed := map[documentKey]document.Value{}
	if err = f.gather(ctx, wanted, changed); remote.HistoryLost(err) {
		err = cannotResume("%v", err)
	}
	if err != nil {
		return fdw.Changes{}, err
	}
	out, err := f.changes(f.stream.Token)
	if out.Through = f.stream.Through; len(changed) > 0 {
		after, _ := remote.MomentOf(f.stream.Token)
		out.Apply = func(w fdw.CopyWriter) error { return f.refresh(ctx, w, changed, after) }
	}
	return out, err
}

// gather collects the _id of each changed document.
func (f *feed) gather(ctx context.Context, wanted fdw.Moment, changed map[documentKey]document.Value) (err error) {
	if f.stream == nil {
		if f.stream, err = f.source.client.Watch(ctx, f.collection.Namespace, f.start.Token, 0); err != nil {
			return err
		}
	}
	if f.sharded && wanted > max(f.advanced, f.stream.Through) {
		if err := f.source.client.Advance(ctx, wanted); err != nil && remote.FailureCode(err) == 0 {
			return err // if the server refuses, the logs move by themselves in time
		}
		f.advanced = wanted
	}
	for began := time.Now(); len(changed) < mostChanged && time.Since(began) < mostGathering; {
		// The server answers at the end of the wait, unless this collection changes. So the wait grows only slowly.
		events, err := f.stream.Next(ctx, time.Since(began)/8)
		if err != nil {
			return err
		}
		for event := range events.All() {
			id := document.Of(event).Field("documentKey").Field("_id")
			if id.Type == 0 {
				return cannotResume("MongoDB reported %q for collection %q", document.Of(event).Field("operationType").Text(), f.collection.Namespace)
			}
			changed[keyOfID(id)] = document.Value{Type: id.Type, Data: slices.Clone(id.Data)}
		}
		if f.stream.Through >= wanted && (wanted != 0 || events.Count == 0) {
			break
		}
	}
	return nil
}

// refresh replaces the rows of some documents by those that they have at a moment or later.
func (f *feed) refresh(ctx context.Context, w fdw.CopyWriter, changed map[documentKey]document.Value, after fdw.Moment) error {
	if err := f.rows.delete(w, changed); err != nil {
		return err
	}
	facts, err := f.source.client.Facts(ctx, f.collection.Namespace)
	if err != nil {
		return err
	}
	ids, keys, size := bson.A{}, map[documentKey]bool{}, 0
	left := len(changed)
	for key, id := range changed {
		const overhead = 8 // of an array's element
		ids, keys[key], size = append(ids, id.Raw()), true, size+len(id.Data)+overhead
		if left--; left > 0 && size < lookupBytes {
			continue
		}
		stages := append([]remote.Stage{{Key: "$match", Value: bson.M{"_id": bson.M{"$in": ids}}}}, f.rows.projection(facts)...)
		if err := f.copyInto(ctx, w, keys, remote.Request{Namespace: f.collection.Namespace, After: remote.Timestamp(after), Stages: stages}); err != nil {
			return err
		}
		ids, keys, size = bson.A{}, map[documentKey]bool{}, 0
	}
	return nil
}

// copyInto inserts what a request finds, while the next documents are fetched and decoded.
func (f *feed) copyInto(ctx context.Context, w fdw.CopyWriter, keys map[documentKey]bool, request remote.Request) error {
	// Storing pauses for each row group, and the server should work on meanwhile.
	const chunksAhead = 16
	decoded := make(chan []arrow.RecordBatch, chunksAhead)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for batches := range decoded {
			for table, batch := range batches {
				if err := w.Insert(table, batch); err != nil {
					return err
				}
			}
		}
		return nil
	})
	group.Go(func() error {
		defer close(decoded)
		return f.decode(ctx, keys, request, decoded)
	})
	return group.Wait()
}

// decode leaves out a document that only the collection's collation finds among the
// keys, if there are any, since that one has a change of its own.
func (f *feed) decode(ctx context.Context, keys map[documentKey]bool, request remote.Request, out chan<- []arrow.RecordBatch) error {
	stream, err := f.source.client.Read(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		chunk, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if keys != nil && f.collection.Collated {
			var kept document.Chunk
			for doc := range chunk.All() {
				if keys[keyOfID(document.Of(doc).Field("_id"))] {
					kept.Add(doc)
				}
			}
			chunk = kept
		}
		batches, err := f.rows.batches(chunk)
		if err != nil {
			return err
		}
		select {
		case out <- batches:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
