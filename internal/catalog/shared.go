package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// A shared catalog has a row for each object. A commit locks the one row of head, and puts
// a random stamp there and on what it writes, by which the other replicas find the changes.
const sharedSchema = `
	CREATE SCHEMA IF NOT EXISTS pgweave;
	CREATE TABLE pgweave.head (format int NOT NULL, stamp text NOT NULL, settings text NOT NULL);
	CREATE TABLE pgweave.objects (oid bigint PRIMARY KEY, stamp text NOT NULL, body text NOT NULL);
	CREATE SEQUENCE pgweave.oids START %d INCREMENT %d MAXVALUE %d`

const (
	// oidBlock is how many OIDs a replica takes at a time.
	oidBlock = 1024
	// From firstLocalOID on, OIDs are handed out while the database is away. They do for
	// temporary tables, and are never stored.
	firstLocalOID = 0x7000_0000

	sharedTimeout = 10 * time.Second
	// The keys of advisory locks.
	creationLock = 0x7067_7765_6176_6500
	initLock     = creationLock + 1
)

// shared is a catalog in PostgreSQL.
type shared struct {
	pool *pgxpool.Pool
	// away is set while the database does not answer.
	away atomic.Bool

	// The store's writing lock guards these, which describe its state.
	stamp  atomic.Value
	stamps map[uint32]string

	oidMu             sync.Mutex
	nextOID, oidsLeft uint32
	localOIDs         uint32

	forwarding chan struct{} // holds a token while a cancel request is passed on
	onCancel   atomic.Pointer[func(pid uint32, key []byte)]
}

func (s *Store) openShared(address string, create bool) error {
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		// The parser's message may quote a password.
		return errors.New("--catalog is not a valid PostgreSQL URL")
	}
	config.MaxConns, config.ConnConfig.RuntimeParams["application_name"] = 5, "pgweave catalog"
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	pool, err := pgxpool.NewWithConfig(s.closing, config)
	if err != nil {
		return err
	}
	s.shared = &shared{pool: pool, forwarding: make(chan struct{}, 1)}
	if create {
		err = s.inTransaction(pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, createShared)
	}
	if err == nil {
		err = s.readShared()
	}
	if err != nil {
		return fmt.Errorf("--catalog: %w", err)
	}
	return nil
}

// inTransaction bounds the time of work, also on the server, so that a replica that hangs holds no lock for good.
func (s *Store) inTransaction(options pgx.TxOptions, work func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
	defer cancel()
	tx, err := s.shared.pool.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	_, err = tx.Exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', $1, true),
		set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`, fmt.Sprint(sharedTimeout.Milliseconds()))
	if err == nil {
		err = work(ctx, tx)
	}
	if err != nil {
		return err
	}
	if err = tx.Commit(ctx); err != nil && options.AccessMode != pgx.ReadOnly && !pgconn.SafeToRetry(err) {
		return types.Errorf(pgerrcode.TransactionResolutionUnknown, "the catalog's database did not confirm the change: %v", err).
			WithHint("Look whether it took effect before you repeat it.")
	}
	return err
}

func createShared(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(creationLock)); err != nil {
		return err
	}
	var exists bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'pgweave' AND tablename = 'head')").Scan(&exists)
	if err != nil || exists {
		return err
	}
	if _, err := tx.Exec(ctx, fmt.Sprintf(sharedSchema, model.FirstOID, oidBlock, firstLocalOID-oidBlock)); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "INSERT INTO pgweave.head VALUES ($1, '', '')", fileFormat); err != nil {
		return err
	}
	first := firstContents()
	return writeShared(ctx, tx, rand.Text(), model.All[model.Object](first.state()), nil, &first.settings)
}

func (s *Store) readShared() error {
	defer s.pool.sweep()
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.inTransaction(pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(ctx context.Context, tx pgx.Tx) error {
		return s.load(ctx, tx, "")
	})
}

// load brings the store up to date. Objects that have not changed keep their identity.
func (s *Store) load(ctx context.Context, tx pgx.Tx, locking string) error {
	var format int
	var stamp string
	var with settings
	if err := tx.QueryRow(ctx, "SELECT format, stamp, settings::json FROM pgweave.head "+locking).Scan(&format, &stamp, &with); err != nil {
		return err
	}
	if format > fileFormat {
		return fmt.Errorf("the catalog has format %d, and this pgweave reads format %d: use a newer pgweave", format, fileFormat)
	}
	if stamp == s.shared.stamp.Load() {
		return nil
	}
	var knownOIDs []int64
	var knownStamps []string
	for oid, stamp := range s.shared.stamps {
		knownOIDs, knownStamps = append(knownOIDs, int64(oid)), append(knownStamps, stamp)
	}
	rows, _ := tx.Query(ctx, `SELECT oid, stamp, CASE WHEN known.oid IS NULL THEN body END
		FROM pgweave.objects LEFT JOIN unnest($1::bigint[], $2::text[]) known (oid, stamp) USING (oid, stamp)`, knownOIDs, knownStamps)
	var oid uint32
	var written string
	var body []byte
	var objects []model.Object
	stamps := map[uint32]string{}
	_, err := pgx.ForEachRow(rows, []any{&oid, &written, &body}, func() (err error) {
		object := model.Get[model.Object](s.State(), oid)
		if stamps[oid] = written; body != nil {
			object, err = decodeObject(body)
		}
		if object == nil {
			return fmt.Errorf("the object %d of the catalog is damaged: %w", oid, err)
		}
		objects = append(objects, object)
		return nil
	})
	if err == nil {
		s.shared.stamps = stamps
		s.current.Store(model.New(objects...))
		s.settings.Store(&with)
		s.shared.stamp.Store(stamp)
	}
	return err
}

// An object is stored as the contents of a file that holds nothing else.
func decodeObject(body []byte) (model.Object, error) {
	var stored contents
	if err := json.Unmarshal(body, &stored); err != nil {
		return nil, err
	}
	if objects := stored.objects(); len(objects) == 1 {
		return objects[0], nil
	}
	return nil, errors.New("its kind is unknown")
}

func writeShared(ctx context.Context, tx pgx.Tx, stamp string, put, removed []model.Object, with *settings) error {
	var batch pgx.Batch
	for _, object := range put {
		if object.ID() >= firstLocalOID {
			return errors.New("its database was away during the transaction")
		}
		body, err := json.Marshal(contentsOf([]model.Object{object}))
		if err != nil {
			return err
		}
		batch.Queue(`INSERT INTO pgweave.objects VALUES ($1, $2, $3) ON CONFLICT (oid) DO UPDATE SET stamp = $2, body = $3`, object.ID(), stamp, body)
	}
	for _, object := range removed {
		batch.Queue("DELETE FROM pgweave.objects WHERE oid = $1", object.ID())
	}
	batch.Queue("UPDATE pgweave.head SET stamp = $1, settings = $2::json", stamp, with)
	batch.Queue("NOTIFY " + changeChannel)
	return tx.SendBatch(ctx, &batch).Close()
}

// commitShared makes a revision of the latest catalog, while other replicas wait.
func (s *Store) commitShared(revise revision) error {
	var state *model.State
	var with *settings
	var put, removed []model.Object
	var refusal error
	stamp := rand.Text()
	err := s.inTransaction(pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(ctx context.Context, tx pgx.Tx) error {
		if err := s.load(ctx, tx, "FOR UPDATE"); err != nil {
			return err
		}
		if state, with, refusal = revise(); state == nil {
			return nil
		}
		put, removed = state.Changes(s.State())
		return writeShared(ctx, tx, stamp, put, removed, with)
	})
	if err != nil || state == nil {
		return cmp.Or(refusal, unreachable(err))
	}
	for _, object := range put {
		s.shared.stamps[object.ID()] = stamp
	}
	for _, object := range removed {
		delete(s.shared.stamps, object.ID())
	}
	s.shared.stamp.Store(stamp)
	s.current.Store(state)
	s.settings.Store(with)
	return nil
}

func (s *shared) newOID() uint32 {
	s.oidMu.Lock()
	defer s.oidMu.Unlock()
	if s.oidsLeft == 0 && !s.away.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), sharedTimeout)
		defer cancel()
		if s.pool.QueryRow(ctx, "SELECT nextval('pgweave.oids')").Scan(&s.nextOID) == nil {
			s.oidsLeft = oidBlock
		} else {
			s.away.Store(true)
		}
	}
	if s.oidsLeft == 0 {
		s.localOIDs++
		return firstLocalOID + s.localOIDs
	}
	s.oidsLeft--
	s.nextOID++
	return s.nextOID - 1
}
