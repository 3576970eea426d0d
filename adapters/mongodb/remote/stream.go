package remote

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
)

// Timestamp is the cluster time that a moment stands for.
func Timestamp(m fdw.Moment) *bson.Timestamp {
	return &bson.Timestamp{T: uint32(m >> 32), I: uint32(m)}
}

// onPrimary runs a command, and gives the time of the latest write that its servers had.
func (c *Client) onPrimary(ctx context.Context, database string, command bson.D) (fdw.Moment, error) {
	conn, err := c.connect(false)
	if err != nil {
		return 0, err
	}
	reply, err := conn.Database(database).RunCommand(ctx, command, options.RunCmd().SetReadPreference(readpref.Primary())).Raw()
	if err != nil {
		return 0, c.explain(ctx, err)
	}
	t, i, ok := reply.Lookup("operationTime").TimestampOK()
	if !ok {
		return 0, errors.New("MongoDB did not tell its cluster time")
	}
	return fdw.Moment(t)<<32 | fdw.Moment(i), nil
}

// Latest is the time of the latest write on the primaries that hold a collection. A router's own
// clock misses the writes through other routers, so this asks by a read that goes to each shard.
func (c *Client) Latest(ctx context.Context, in schema.Namespace) (fdw.Moment, error) {
	return c.onPrimary(ctx, in.Database, bson.D{
		{Key: "find", Value: in.Collection}, {Key: "projection", Value: bson.M{"_id": 1}}, {Key: "limit", Value: 1}, {Key: "singleBatch", Value: true},
		{Key: "readConcern", Value: bson.M{"level": "local"}},
	})
}

// Advance moves the log of every shard, and of the config servers, past a moment. A router holds
// back each change until all of them have passed it, which takes an idle one up to ten seconds.
// A read that must follow a time makes a server that is behind log an empty entry, and any user may send
// listDatabases to them all. The second round is for the server that was at exactly that time.
func (c *Client) Advance(ctx context.Context, past fdw.Moment) (err error) {
	for range 2 {
		past, err = c.onPrimary(ctx, "admin", bson.D{
			{Key: "listDatabases", Value: 1}, {Key: "nameOnly", Value: true},
			{Key: "readConcern", Value: bson.D{{Key: "level", Value: "local"}, {Key: "afterClusterTime", Value: Timestamp(past)}}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ChangeStream tells which documents of a collection have changed, once a majority has the change.
type ChangeStream struct {
	cursor  *cursor
	sharded bool
	// Token resumes after the last batch, and Through is a moment up to which all changes have been told.
	Token   bson.Raw
	Through fdw.Moment
}

// Watch starts after a token, or without one at a moment.
func (c *Client) Watch(ctx context.Context, in schema.Namespace, token bson.Raw, at fdw.Moment) (*ChangeStream, error) {
	kind, err := c.Deployment(ctx)
	if err != nil {
		return nil, err
	}
	start := bson.M{"startAtOperationTime": Timestamp(at)}
	if token != nil {
		start = bson.M{"resumeAfter": token}
	}
	cur, err := c.openCursor(ctx, in.Database, func(*connection) bson.D {
		return bson.D{{Key: "aggregate", Value: in.Collection}, {Key: "cursor", Value: bson.M{"batchSize": 0}}, {Key: "pipeline", Value: Pipeline([]Stage{
			{Key: "$changeStream", Value: start}, {Key: "$project", Value: bson.M{"operationType": 1, "documentKey": 1}},
		})}}
	})
	if err != nil {
		return nil, err
	}
	const batchEvents = 10_000
	cur.driver.SetBatchSize(batchEvents)
	cur.driver.Next(ctx) // the first batch, which is empty
	s := &ChangeStream{cursor: cur, sharded: kind == Sharded, Token: token}
	if token == nil {
		s.Token = slices.Clone(bson.Raw(cur.driver.PostBatchResumeToken()))
	}
	return s, nil
}

// Next gives the events that the server has, or that come within the wait.
func (s *ChangeStream) Next(ctx context.Context, wait time.Duration) (events document.Chunk, _ error) {
	batches := s.cursor.driver
	if batches.SetMaxAwaitTime(max(wait, time.Millisecond)); batches.Next(ctx) {
		events = document.ChunkOf(batches.Batch().List)
	} else if err := s.cursor.failure(ctx); err != nil {
		return events, err
	} else if batches.ID() == 0 {
		return events, errors.New("MongoDB closed the change stream")
	}
	s.Token = slices.Clone(bson.Raw(batches.PostBatchResumeToken()))
	at, ok := MomentOf(s.Token)
	if !ok {
		return events, errors.New("MongoDB sent a resume token of an unknown form")
	}
	// More events may share the token's time: those of one transaction, or of other shards.
	if s.Through = at; events.Count > 0 || s.sharded {
		s.Through--
	}
	return events, nil
}

// Close ends the stream.
func (s *ChangeStream) Close() { s.cursor.close() }

// MomentOf reads the cluster time that a resume token starts with.
func MomentOf(token bson.Raw) (fdw.Moment, bool) {
	const timestampMark = 0x82
	text, _ := token.Lookup("_data").StringValueOK()
	data, err := hex.DecodeString(text)
	if err != nil || len(data) < 9 || data[0] != timestampMark {
		return 0, false
	}
	return fdw.Moment(binary.BigEndian.Uint64(data[1:])), true
}

// HistoryLost reports whether a stream cannot go on from its token.
func HistoryLost(err error) bool {
	const cappedPositionLost, invalidResumeToken, changeStreamFatal, changeStreamHistoryLost = 136, 260, 280, 286
	return slices.Contains([]int32{cappedPositionLost, invalidResumeToken, changeStreamFatal, changeStreamHistoryLost}, FailureCode(err))
}
