package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
)

// batchBytes is the size asked of a batch: small enough to stay in the processor's
// cache and to end soon after the server does, and large enough to hide round trips.
const batchBytes = 4 << 20

// A cursor reads one request's batches, in a session of its own.
type cursor struct {
	client  *Client
	conn    *connection
	session *mongo.Session
	driver  *driver.BatchCursor
}

var independent = options.Session().SetCausalConsistency(false)

func (c *Client) openCursor(ctx context.Context, database string, command func(*connection) bson.D) (*cursor, error) {
	conn, err := c.connect(c.link.isSlow())
	if err != nil {
		return nil, err
	}
	session, err := conn.StartSession(independent)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	cur := &cursor{client: c, conn: conn, session: session}
	documents, err := awaitPool(ctx, func() (*mongo.Cursor, error) {
		return conn.Database(database).RunCommandCursor(mongo.NewSessionContext(ctx, session), command(conn), options.RunCmd().SetReadPreference(conn.preference))
	})
	if err != nil {
		if ctx.Err() != nil && mongo.IsNetworkError(err) {
			cur.sessionCommand("killSessions")
		}
		session.EndSession(ctx)
		return nil, c.explain(ctx, err)
	}
	cur.driver = batchesOf(documents)
	return cur, nil
}

func batchesOf(documents *mongo.Cursor) *driver.BatchCursor {
	//nolint:staticcheck // The stable cursor steps through each document, while the server waits for the next request.
	return mongo.BatchCursorFromCursor(documents)
}

func (c *Client) openRequest(ctx context.Context, request Request) (*cursor, error) {
	return c.openCursor(ctx, request.Database, func(conn *connection) bson.D { return request.command(conn.readConcern) })
}

// sessionCommand is a courtesy to the server, which tidies up in time by itself; a
// session that was not renewed fails its cursor's next read.
func (c *cursor) sessionCommand(name string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _ = c.client.command(ctx, "admin", bson.D{{Key: name, Value: bson.A{c.session.ID()}}})
}

// failure is the error, if any, that the last batch ended with.
func (c *cursor) failure(ctx context.Context) error {
	err := c.driver.Err()
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[driver.Error](err); ok {
		err = mongo.CommandError{Code: failed.Code, Name: failed.Name, Message: failed.Error(), Labels: failed.Labels}
	}
	return c.client.explain(ctx, err)
}

// fetch reads the next batch, and returns io.EOF after the last.
func (c *cursor) fetch(ctx context.Context) (document.Chunk, error) {
	for !c.driver.Next(ctx) {
		if err := c.failure(ctx); err != nil {
			return document.Chunk{}, err
		}
		if c.driver.ID() == 0 {
			return document.Chunk{}, io.EOF
		}
	}
	chunk := document.ChunkOf(c.driver.Batch().List)
	c.driver.SetBatchSize(int32(min(1<<16, 1+batchBytes*chunk.Count/len(chunk.Bytes))))
	return chunk, nil
}

// close kills the server's cursor, and the operation that may be running on it.
func (c *cursor) close() {
	ctx := context.Background()
	if c.driver.ID() != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	_ = c.driver.Close(ctx) // a server that cannot be told drops the cursor with its session
	c.session.EndSession(ctx)
}

// Read runs requests at once, and yields the documents of them all. A single
// request keeps its order, and if one batch answers it no goroutine is started.
func (c *Client) Read(ctx context.Context, requests ...Request) (document.Stream, error) {
	if len(requests) > 1 {
		s := newReadAhead(ctx)
		for _, request := range requests {
			s.workers.Go(func() {
				if cur, err := c.openRequest(s.ctx, request); err != nil {
					s.cancel(err)
				} else {
					s.pump(cur)
				}
			})
		}
		return s.start(), nil
	}
	cur, err := c.openRequest(ctx, requests[0])
	if err != nil {
		return nil, err
	}
	return cur.stream(ctx)
}

func (c *cursor) stream(ctx context.Context) (document.Stream, error) {
	if c.driver.ID() != 0 {
		s := newReadAhead(ctx)
		s.workers.Go(func() { s.pump(c) })
		return s.start(), nil
	}
	defer c.close()
	chunk, err := c.fetch(ctx)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return document.Held(chunk), nil
}

// readAhead fetches the next batch while the last one is decoded, and no more than that.
type readAhead struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	chunks  chan document.Chunk
}

func newReadAhead(ctx context.Context) *readAhead {
	s := &readAhead{chunks: make(chan document.Chunk, 1)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

func (s *readAhead) start() *readAhead {
	go func() {
		s.workers.Wait()
		close(s.chunks)
	}()
	return s
}

func (s *readAhead) pump(cur *cursor) {
	defer cur.close()
	renew := time.NewTicker(cur.client.KeepAlive)
	defer renew.Stop()
	for {
		chunk, err := cur.fetch(s.ctx)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.cancel(err)
			}
			return
		}
		for waiting := true; waiting; {
			select {
			case s.chunks <- chunk:
				waiting = false
			case <-renew.C:
				cur.sessionCommand("refreshSessions")
			case <-s.ctx.Done():
				return
			}
		}
	}
}

func (s *readAhead) Next() (document.Chunk, error) {
	chunk, more := <-s.chunks
	if s.ctx.Err() != nil {
		return chunk, context.Cause(s.ctx)
	}
	if !more {
		return chunk, io.EOF
	}
	return chunk, nil
}

func (s *readAhead) Close() {
	s.cancel(nil)
	s.workers.Wait()
}
