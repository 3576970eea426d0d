package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
)

// Writer writes to the primary, at once or within one transaction. One goroutine uses it at a time.
type Writer struct {
	client  *Client
	conn    *connection
	session *mongo.Session // nil outside a transaction
}

// Writer gives one whose writes take effect at once.
func (c *Client) Writer() (*Writer, error) {
	conn, err := c.connect(false)
	return &Writer{client: c, conn: conn}, err
}

// Begin gives a writer whose transaction the first request starts. It must be committed or aborted.
func (w *Writer) Begin(ctx context.Context) (*Writer, error) {
	session, err := w.conn.StartSession()
	if err == nil {
		err = session.StartTransaction(options.Transaction().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local()))
	}
	if err != nil {
		return nil, w.client.explain(ctx, err)
	}
	return &Writer{w.client, w.conn, session}, nil
}

// Commit ends the transaction.
func (w *Writer) Commit(ctx context.Context) error {
	defer w.Abort()
	err := w.session.CommitTransaction(ctx)
	if err != nil && (ctx.Err() != nil || hasLabel(err, "UnknownTransactionCommitResult")) {
		return w.client.report(pgerrcode.TransactionResolutionUnknown, "it is not known whether the commit reached", err)
	}
	return w.explain(ctx, err)
}

// Abort ends the transaction. A server that cannot be told ends it in time by itself.
func (w *Writer) Abort() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	w.session.EndSession(ctx)
}

func (w *Writer) within(ctx context.Context) context.Context {
	if w.session == nil {
		return ctx
	}
	return mongo.NewSessionContext(ctx, w.session)
}

func (w *Writer) collection(in schema.Namespace) *mongo.Collection {
	return w.conn.Database(in.Database).Collection(in.Collection)
}

// Insert stores documents. Those without an _id get one.
func (w *Writer) Insert(ctx context.Context, into schema.Namespace, documents []bson.Raw) error {
	if array, ok := w.asOneCommand(documents); ok {
		return w.Run(ctx, into.Database, bson.D{{Key: "insert", Value: into.Collection}, {Key: "ordered", Value: false}, {Key: "documents", Value: array}})
	}
	_, err := w.collection(into).InsertMany(w.within(ctx), documents, options.InsertMany().SetOrdered(false))
	return w.explain(ctx, err)
}

// asOneCommand packs a bulk of documents, which InsertMany would take through its codecs one by one.
// Such a command is not retried, and has no write concern but its transaction's or the server's default.
func (w *Writer) asOneCommand(documents []bson.Raw) (_ bson.RawValue, ok bool) {
	const fewest, most, mostBytes, keyBytes = 100, 100_000, 15 << 20, 8
	size := 0
	for _, doc := range documents {
		size += len(doc) + keyBytes
	}
	if len(documents) < fewest || len(documents) > most || size > mostBytes || w.session == nil && w.conn.hasWriteConcern {
		return bson.RawValue{}, false
	}
	start, array := bsoncore.AppendArrayStart(make([]byte, 0, size+keyBytes))
	for i, doc := range documents {
		array = append(append(strconv.AppendInt(append(array, byte(bson.TypeEmbeddedDocument)), int64(i), 10), 0), doc...)
	}
	array, err := bsoncore.AppendArrayEnd(array, start)
	return bson.RawValue{Type: bson.TypeArray, Value: array}, err == nil
}

// Change updates the documents that match by a pipeline, or without one deletes them.
type Change struct {
	Filter bson.D
	Update []Stage
	Many   bool
	Binary bool // as in a Request
}

// Describe spells the change as the MongoDB shell would.
func (c Change) Describe(in schema.Namespace) string {
	if c.Update == nil {
		return fmt.Sprintf("%s.deleteMany(%s)", in, shellForm(c.Filter))
	}
	return fmt.Sprintf("%s.updateMany(%s, %s)", in, shellForm(c.Filter), shellForm(Pipeline(c.Update)))
}

func (c Change) model() mongo.WriteModel {
	var collation *options.Collation
	if c.Binary {
		collation = &options.Collation{Locale: "simple"}
	}
	switch {
	case c.Update == nil && c.Many:
		return &mongo.DeleteManyModel{Filter: c.Filter, Collation: collation}
	case c.Update == nil:
		return &mongo.DeleteOneModel{Filter: c.Filter, Collation: collation}
	case c.Many:
		return &mongo.UpdateManyModel{Filter: c.Filter, Update: Pipeline(c.Update), Collation: collation}
	}
	return &mongo.UpdateOneModel{Filter: c.Filter, Update: Pipeline(c.Update), Collation: collation}
}

// Change counts the documents that matched.
func (w *Writer) Change(ctx context.Context, in schema.Namespace, changes ...Change) (int64, error) {
	models := make([]mongo.WriteModel, len(changes))
	for i, change := range changes {
		models[i] = change.model()
	}
	result, err := w.collection(in).BulkWrite(w.within(ctx), models)
	if err != nil {
		return 0, w.explain(ctx, err)
	}
	return result.MatchedCount + result.DeletedCount, nil
}

// Run runs a command that has one reply.
func (w *Writer) Run(ctx context.Context, database string, command bson.D) error {
	return w.explain(ctx, w.conn.Database(database).RunCommand(w.within(ctx), command).Err())
}

// Read runs requests in turn, on the primary. They see the writer's own writes.
func (w *Writer) Read(ctx context.Context, requests ...Request) (document.Stream, error) {
	return &inTurn{writer: w, ctx: ctx, rest: requests}, nil
}

type inTurn struct {
	writer *Writer
	ctx    context.Context
	rest   []Request
	open   *mongo.Cursor
}

func (s *inTurn) Next() (document.Chunk, error) {
	w := s.writer
	for {
		if s.open == nil {
			if len(s.rest) == 0 {
				return document.Chunk{}, io.EOF
			}
			documents, err := w.conn.Database(s.rest[0].Database).RunCommandCursor(w.within(s.ctx), s.rest[0].command(""))
			if err != nil {
				return document.Chunk{}, w.explain(s.ctx, err)
			}
			s.open, s.rest = documents, s.rest[1:]
		}
		chunk, err := (&cursor{client: w.client, driver: batchesOf(s.open)}).fetch(s.ctx)
		if !errors.Is(err, io.EOF) {
			return chunk, err
		}
		s.Close()
	}
}

func (s *inTurn) Close() {
	if s.open != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = s.open.Close(ctx) // the server drops a cursor that it is not told of
		s.open = nil
	}
}

func hasLabel(err error, label string) bool {
	labeled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labeled.HasErrorLabel(label)
}

// The server's codes for a transaction that outgrew its time or its memory, or that it no longer knows.
const (
	CodeNoSuchTransaction = 251
	CodeLifetimeExceeded  = 290
	CodeTooLarge          = 334
	CodeTooLargeForCache  = 388
)

// writeStates gives the SQLSTATE for the server's codes.
var writeStates = map[int]string{
	11000: pgerrcode.UniqueViolation,
	121:   pgerrcode.CheckViolation, // the collection's validator
	48:    pgerrcode.DuplicateTable,
	66:    pgerrcode.FeatureNotSupported, // a change of _id
	73:    pgerrcode.InvalidName,
	10334: pgerrcode.ProgramLimitExceeded,
	17419: pgerrcode.ProgramLimitExceeded,

	codeUnauthorized: pgerrcode.InsufficientPrivilege,
}

func (w *Writer) explain(ctx context.Context, err error) error {
	refused, ok := errors.AsType[mongo.ServerError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil || !ok || mongo.IsNetworkError(err) || len(refused.ErrorCodes()) == 0:
		return w.client.explain(ctx, err)
	}
	code := refused.ErrorCodes()[0]
	if bulk, ok := errors.AsType[mongo.BulkWriteException](err); ok && len(bulk.WriteErrors) > 0 {
		err = errors.New(bulk.WriteErrors[0].Message)
	} else if plain, ok := errors.AsType[mongo.WriteException](err); ok && len(plain.WriteErrors) > 0 {
		err = errors.New(plain.WriteErrors[0].Message)
	}
	state, known := writeStates[code]
	switch {
	case known:
	case hasLabel(refused, "TransientTransactionError"):
		state = pgerrcode.SerializationFailure
	default:
		state = pgerrcode.FDWError
	}
	return &Failure{int32(code), w.client.report(state, "write refused by", err)}
}

// UniqueIndex is a key that the server enforces.
type UniqueIndex struct {
	Name  string
	Paths []document.Path
	// Plain is false if it has a collation, or leaves out documents that have all its fields.
	Plain    bool
	Nullable bool // for Create
}

// IDIndex is the index that every collection has.
var IDIndex = UniqueIndex{Name: "_id_", Paths: []document.Path{document.ID}, Plain: true}

// UniqueIndexes lists a collection's keys, with that on _id first.
func (w *Writer) UniqueIndexes(ctx context.Context, in schema.Namespace) ([]UniqueIndex, error) {
	all := []UniqueIndex{IDIndex}
	err := w.client.each(ctx, in.Database, bson.D{{Key: "listIndexes", Value: in.Collection}}, func(definition document.Value) {
		index := UniqueIndex{Name: definition.Field("name").Text(), Plain: !definition.Field("collation").Nested()}
		for name := range definition.Field("key").All() {
			index.Paths = append(index.Paths, strings.Split(string(name), "."))
		}
		if filter := definition.Field("partialFilterExpression"); filter.Nested() {
			for name, test := range filter.All() {
				index.Plain = index.Plain && isSet(test.Field("$exists")) && !definition.Field("key").Field(string(name)).Null()
			}
		}
		if index.Name == all[0].Name {
			all[0] = index
		} else if isSet(definition.Field("unique")) {
			all = append(all, index)
		}
	})
	if FailureCode(err) == codeNamespaceNotFound {
		err = nil
	}
	return all, err
}

// Deployment is a kind of MongoDB deployment.
type Deployment int32

// The kinds of deployment. A standalone server has neither transactions nor change streams.
const (
	Standalone Deployment = iota
	ReplicaSet
	Sharded
)

// Deployment asks the server, unless that is known to be more than a standalone one.
func (c *Client) Deployment(ctx context.Context) (Deployment, error) {
	kind := Deployment(c.deployment.Load())
	if kind != Standalone {
		return kind, nil
	}
	reply, err := c.command(ctx, "admin", bson.D{{Key: "hello", Value: 1}})
	if reply.Field("setName").IsString() {
		kind = ReplicaSet
	} else if reply.Field("msg").Text() == "isdbgrid" {
		kind = Sharded
	}
	c.deployment.Store(int32(kind))
	return kind, err
}

// Create makes a collection with unique indexes. A nullable one leaves out the documents that lack
// one of their fields, since NULL conflicts with nothing.
func (w *Writer) Create(ctx context.Context, in schema.Namespace, keys []UniqueIndex) error {
	if err := w.Run(ctx, in.Database, bson.D{{Key: "create", Value: in.Collection}}); err != nil || len(keys) == 0 {
		return err
	}
	var indexes []bson.M
	for _, key := range keys {
		var fields, present bson.D
		for _, path := range key.Paths {
			fields, present = append(fields, bson.E{Key: path.Dotted(), Value: 1}), append(present, bson.E{Key: path.Dotted(), Value: bson.M{"$exists": true}})
		}
		index := bson.M{"name": key.Name, "key": fields, "unique": true}
		if key.Nullable {
			index["partialFilterExpression"] = present
		}
		indexes = append(indexes, index)
	}
	return w.Run(ctx, in.Database, bson.D{{Key: "createIndexes", Value: in.Collection}, {Key: "indexes", Value: indexes}})
}

// Drop removes a collection, if it exists.
func (w *Writer) Drop(ctx context.Context, in schema.Namespace) error {
	return w.explain(ctx, w.collection(in).Drop(ctx))
}

// StagingCollections lists the hidden collections of loads, as far as it can.
func (w *Writer) StagingCollections(ctx context.Context, database string) []string {
	names, _ := w.conn.Database(database).ListCollectionNames(ctx, bson.M{"name": bson.Regex{Pattern: "^" + regexp.QuoteMeta(schema.StagingPrefix)}})
	return names
}
