package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/fdw/types"
)

// This file holds what replicas tell each other through the catalog's database.
const (
	changeChannel = "pgweave_change"
	cancelChannel = "pgweave_cancel"
	// checkInterval is how soon a replica notices that its connection is gone.
	checkInterval = 500 * time.Millisecond
	cancelTimeout = 2 * time.Second
)

// follow applies the other replicas' changes until the store is closed.
func (s *Store) follow(ctx context.Context) {
	for logged := false; ; {
		err := s.listen(ctx, func() {
			if s.shared.away.Store(false); logged {
				s.Log.Info("the catalog's database is back")
			}
			logged = false
		})
		if s.shared.away.Store(true); !logged && ctx.Err() == nil {
			s.Log.Warn("cannot follow the catalog; serving it as it last was", "error", err)
		}
		if logged = true; !Sleep(ctx, checkInterval) {
			return
		}
	}
}

func (s *Store) listen(ctx context.Context, upToDate func()) error {
	brief, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(brief, s.shared.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(brief, "LISTEN "+changeChannel+"; LISTEN "+cancelChannel)
	for err == nil {
		if err = s.catchUp(ctx, conn); err == nil {
			upToDate()
			err = s.shared.awaitNews(ctx, conn)
		}
	}
	return err
}

func (s *shared) awaitNews(ctx context.Context, conn *pgx.Conn) error {
	brief, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	news, err := conn.WaitForNotification(brief)
	switch {
	case pgconn.Timeout(err):
		return ctx.Err()
	case err != nil:
		return err
	}
	var pid uint32
	var key []byte
	if _, err := fmt.Sscanf(news.Payload, "%d %x", &pid, &key); err == nil && s.onCancel.Load() != nil {
		(*s.onCancel.Load())(pid, key)
	}
	return nil
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func (s *Store) catchUp(ctx context.Context, conn querier) error {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	var stamp string
	if err := conn.QueryRow(ctx, "SELECT stamp FROM pgweave.head").Scan(&stamp); err != nil || stamp == s.shared.stamp.Load() {
		return err
	}
	return s.readShared()
}

// CatchUp reads what other replicas have just committed. If that fails, so will a commit.
func (s *Store) CatchUp(ctx context.Context) {
	if s.shared != nil && !s.shared.away.Load() {
		_ = s.catchUp(ctx, s.shared.pool)
	}
}

// Exclusively runs work while no other replica is in this function.
func (s *Store) Exclusively(ctx context.Context, work func()) error {
	if s.shared == nil {
		work()
		return nil
	}
	conn, err := pgx.ConnectConfig(ctx, s.shared.pool.Config().ConnConfig)
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, "SELECT pg_advisory_lock($1)", int64(initLock))
	}
	if err == nil {
		err = s.catchUp(ctx, conn)
	}
	if err != nil {
		return unreachable(err)
	}
	work()
	return nil
}

func unreachable(err error) error {
	if _, hasCode := errors.AsType[*types.Error](err); hasCode || err == nil {
		return err
	}
	return types.Errorf(pgerrcode.SQLClientUnableToEstablishSQLConnection, "could not store the catalog: %v", err)
}

// RelayCancels has the cancel requests that other replicas pass on given to a function, and
// gives the function that passes one on. That is nil without a shared catalog.
func (s *Store) RelayCancels(receive func(pid uint32, key []byte)) func(pid uint32, key []byte) {
	if s.shared == nil {
		return nil
	}
	s.shared.onCancel.Store(&receive)
	return func(pid uint32, key []byte) {
		ctx, cancel := context.WithTimeout(s.closing, cancelTimeout)
		defer cancel()
		// Anyone may send cancel requests, so they get one connection between them.
		select {
		case s.shared.forwarding <- struct{}{}:
			_, _ = s.shared.pool.Exec(ctx, "SELECT pg_notify($1, $2)", cancelChannel, fmt.Sprintf("%d %x", pid, key))
			<-s.shared.forwarding
		case <-ctx.Done():
		}
	}
}
