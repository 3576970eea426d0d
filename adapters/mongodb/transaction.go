package mongodb

import (
	"context"
	"errors"
	"math/rand/v2"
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

// tx is all or nothing because it commits in one step. That step is MongoDB's own
// transaction, or else a single command that is put off until Commit.
type tx struct {
	*liveSource
	options    fdw.TxOptions
	standalone bool
	direct     *remote.Writer

	open  *remote.Writer // the transaction, if there is one
	began time.Time
	bytes int
	last  *lastStep
	// unbounded is set once a partial load has been accepted.
	unbounded bool
	created   map[schema.Namespace]*creation
}

// lastStep is a command that is atomic by itself, and cannot be part of a transaction.
type lastStep struct {
	what string // for an error, such as "dropping a collection"
	on   schema.Namespace
	run  func(context.Context) error
	// staging, if set, is a hidden collection that stands for on until then.
	staging *schema.Namespace
	drops   bool
}

// A writer is where writes go: *remote.Writer, or loneWriter.
type writer interface {
	Insert(context.Context, schema.Namespace, []bson.Raw) error
	Change(context.Context, schema.Namespace, ...remote.Change) (int64, error)
	Read(context.Context, ...remote.Request) (document.Stream, error)
}

// work is a part of a statement, which may be run again after a conflict.
type work struct {
	bytes int
	more  bool // the statement has further parts
	run   func(context.Context, writer, schema.Namespace) (int64, error)
}

const (
	// maxTransactionBytes spares the server's cache, which holds a transaction until it commits.
	maxTransactionBytes = 256 << 20
	// transactionLife is MongoDB's default for transactionLifetimeLimitSeconds.
	transactionLife = time.Minute
	noTransactions  = "A standalone MongoDB server has no transactions, and is atomic for one document only."
)

// Begin implements fdw.Sink.
func (s *liveSource) Begin(ctx context.Context, options fdw.TxOptions) (fdw.Tx, error) {
	if options.Snapshot != nil {
		return nil, types.Unsupported("writing to MongoDB under REPEATABLE READ").WithHint("Use READ COMMITTED.")
	}
	kind, err := s.client.Deployment(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{liveSource: s, options: options, standalone: kind == remote.Standalone, created: map[schema.Namespace]*creation{}}
	if t.standalone && options.Block {
		return nil, fdw.NoRollback(s.client.Name(), noTransactions)
	}
	t.direct, err = s.client.Writer()
	return t, err
}

func (t *tx) mayBePartial() bool { return t.options.Partial && !t.options.Block }

func (t *tx) refuse(reason string) error {
	if t.options.Block && t.options.Partial {
		return fdw.NoRollback(t.client.Name(), reason)
	}
	return fdw.NotAtomic(t.client.Name(), reason)
}

// makeWay precedes a write that cannot commit together with the earlier ones.
func (t *tx) makeWay(ctx context.Context, what string) error {
	switch {
	case t.open == nil && t.last == nil:
		return nil
	case t.mayBePartial():
		return t.finish(ctx)
	case t.standalone:
		return t.refuse(noTransactions)
	case t.last != nil:
		what = t.last.what
	}
	return t.refuse("MongoDB cannot commit " + what + " together with another write. Run it on its own.")
}

func (t *tx) putOff(ctx context.Context, step *lastStep) error {
	err := t.makeWay(ctx, step.what)
	if err == nil {
		t.last = step
	}
	return err
}

// place is where a collection's documents are for this transaction.
func (t *tx) place(in schema.Namespace) schema.Namespace {
	if t.last != nil && t.last.on == in && t.last.staging != nil {
		return *t.last.staging
	}
	return in
}

func (t *tx) do(ctx context.Context, in schema.Namespace, w work) (int64, error) {
	if err := t.makeCollection(ctx, in, w.more); err != nil {
		return 0, err
	}
	if staging := t.place(in); staging != in {
		return w.run(ctx, t.direct, staging)
	}
	t.unbounded = t.unbounded || t.mayBePartial() && (t.standalone || w.more)
	if t.unbounded || t.last != nil {
		if err := t.makeWay(ctx, ""); err != nil {
			return 0, err
		}
	}
	switch {
	case t.unbounded:
		return w.run(ctx, t.direct, in)
	case t.standalone:
		return w.run(ctx, loneWriter{t}, in)
	}
	return t.transact(ctx, in, w)
}

// transact runs work in the transaction. MongoDB fails a write that meets another
// transaction's, where PostgreSQL waits. So the first work is tried until that one has ended.
func (t *tx) transact(ctx context.Context, in schema.Namespace, w work) (rows int64, err error) {
	if t.bytes += w.bytes; t.bytes > maxTransactionBytes {
		return 0, t.refuse("One MongoDB transaction is given at most 256 MB.")
	}
	first, start := t.open == nil, time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if first {
			if t.open, err = t.direct.Begin(ctx); err != nil {
				return 0, err
			}
			t.began = time.Now()
		}
		if rows, err = w.run(ctx, t.open, in); err == nil {
			return rows, nil
		}
		outgrown := t.outgrown(err)
		if t.Rollback(); outgrown && first && t.mayBePartial() {
			t.unbounded = true
			return w.run(ctx, t.direct, in)
		} else if outgrown {
			return 0, t.refuse(outgrownReason)
		}
		// The other transaction may be that of a client that died, which the server ends in its own time.
		if !first || !isConflict(err) || time.Since(start) > 2*transactionLife {
			return 0, err
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

const outgrownReason = "The transaction needs more time or cache than MongoDB gives it (transactionLifetimeLimitSeconds, and the size of its cache)."

func (t *tx) outgrown(err error) bool {
	switch remote.FailureCode(err) {
	case remote.CodeLifetimeExceeded, remote.CodeTooLarge, remote.CodeTooLargeForCache:
		return true
	case remote.CodeNoSuchTransaction:
		return time.Since(t.began) > transactionLife
	}
	return false
}

var errChangedMeanwhile = types.Errorf(pgerrcode.SerializationFailure, "could not serialize access due to concurrent update").
	WithHint("The transaction might succeed if retried.")

func isConflict(err error) bool {
	report, ok := errors.AsType[*types.Error](err)
	return ok && report.Code == pgerrcode.SerializationFailure && !errors.Is(err, errChangedMeanwhile)
}

// Commit implements fdw.Tx.
func (t *tx) Commit(ctx context.Context) error {
	defer t.Rollback()
	for in := range t.created {
		if err := t.makeCollection(ctx, in, false); err != nil {
			return err
		}
	}
	return t.finish(ctx)
}

func (t *tx) finish(ctx context.Context) (err error) {
	if open := t.open; open != nil {
		t.open, t.bytes = nil, 0
		if err = open.Commit(ctx); t.outgrown(err) {
			return t.refuse(outgrownReason)
		}
	} else if t.last != nil {
		if err = t.last.run(ctx); err == nil {
			t.last = nil
		}
	}
	return err
}

// Rollback implements fdw.Tx.
func (t *tx) Rollback() {
	if t.open != nil {
		t.open.Abort()
	}
	if t.last != nil && t.last.staging != nil {
		t.discard(*t.last.staging)
	}
	t.open, t.last = nil, nil
}

// View implements fdw.Viewer.
func (t *tx) View() fdw.Source { return &liveSource{catalog: t.catalog, client: t.client, tx: t} }

// table is catalog.table, with the documents in their place.
func (t *tx) table(from *plan.Table) (*schema.Table, error) {
	table, err := t.catalog.table(from)
	if err != nil || t.place(table.Namespace) == table.Namespace {
		return table, err
	}
	if table, err = t.parse(from); err == nil {
		table.Namespace = t.place(table.Namespace)
	}
	return table, err
}

func (t *tx) read(ctx context.Context, requests ...remote.Request) (document.Stream, error) {
	switch in := requests[0].Namespace; {
	case t.isUnmade(in):
		return document.Held(document.Chunk{}), nil
	case t.last != nil && t.last.on == in:
		if err := t.makeWay(ctx, ""); err != nil {
			return nil, err
		}
	case t.open != nil:
		return t.open.Read(ctx, requests...)
	}
	return t.direct.Read(ctx, requests...)
}

// loneWriter lets a standalone server change one document, at Commit.
type loneWriter struct{ tx *tx }

func (w loneWriter) Read(ctx context.Context, requests ...remote.Request) (document.Stream, error) {
	return w.tx.direct.Read(ctx, requests...)
}

func (w loneWriter) Insert(ctx context.Context, into schema.Namespace, documents []bson.Raw) error {
	if len(documents) > 1 {
		return w.tx.refuse(noTransactions)
	}
	return w.tx.putOff(ctx, &lastStep{on: into, run: func(ctx context.Context) error { return w.tx.direct.Insert(ctx, into, documents) }})
}

func (w loneWriter) Change(ctx context.Context, in schema.Namespace, changes ...remote.Change) (int64, error) {
	change := changes[0]
	found, err := collect(ctx, w, remote.Request{Namespace: in, Binary: change.Binary, Stages: []remote.Stage{
		{Key: "$match", Value: change.Filter}, {Key: "$limit", Value: 2}, {Key: "$project", Value: bson.M{"_id": 1}},
	}})
	if len(changes) > 1 || found.Count > 1 {
		return 0, w.tx.refuse(noTransactions)
	}
	if err != nil || found.Count == 0 {
		return 0, err
	}
	change.Many = false
	return 1, w.tx.putOff(ctx, &lastStep{on: in, run: func(ctx context.Context) error { return changeEach(ctx, w.tx.direct, in, change) }})
}

func collect(ctx context.Context, from writer, request remote.Request) (document.Chunk, error) {
	stream, err := from.Read(ctx, request)
	if err != nil {
		return document.Chunk{}, err
	}
	return document.Collect(stream)
}

// changeEach runs changes that must each find their one document.
func changeEach(ctx context.Context, w writer, in schema.Namespace, changes ...remote.Change) error {
	if len(changes) == 0 {
		return nil
	}
	matched, err := w.Change(ctx, in, changes...)
	if err == nil && matched != int64(len(changes)) {
		return errChangedMeanwhile
	}
	return err
}
