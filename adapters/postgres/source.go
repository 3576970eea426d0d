// Package postgres reads and writes PostgreSQL servers. Whole subtrees of a plan become one
// query, whose result arrives in binary.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pgweave/pgweave/adapters/internal/dial"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Wrapper is the foreign data wrapper "postgres".
var Wrapper = fdw.Wrapper{
	Name:         "postgres",
	Schemes:      []string{"postgres", "postgresql"},
	Options:      relational.Options,
	RemoteSchema: remoteSchema,
	Open:         open,
}

func remoteSchema(u *url.URL) (string, error) {
	return cmp.Or(u.Query().Get("schema"), "public"), relational.RefuseSecrets(u)
}

// pinnedSettings make the meaning of a query independent of the server's and the role's
// defaults. With this search path, no user's function or operator stands in for a built-in one.
const pinnedSettings = `SET search_path = pg_catalog; SET default_transaction_read_only = on; SET client_encoding = UTF8;
	SET TimeZone = UTC; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex;
	SET standard_conforming_strings = on; SET array_nulls = on; SET transform_null_equals = off`

// server is what a source shares with its snapshots.
type server struct {
	name, schema string
	pool         *pgxpool.Pool
	writing      *pgxpool.Conn // the connection of a tx, for a server that is its own
	shapes       *relational.Cache[relational.Name, *shape]
	estimates    relational.Cache[string, estimate]
	lookups      relational.Cache[plan.Node, *lookupText]
}

type source struct {
	*server
	// A snapshot lasts as long as the transaction that exported it, which holder keeps open.
	snapshot string
	holder   lease
}

func open(s fdw.Server) (fdw.Source, error) {
	u, err := url.Parse(s.URL)
	if err != nil {
		return nil, types.Errorf(pgerrcode.InvalidParameterValue, "server %q has an invalid URL", s.Name)
	}
	schema, err := remoteSchema(u)
	if err != nil {
		return nil, err
	}
	parameters := u.Query()
	parameters.Del("schema")
	// libpq's URLs do not read + as a space.
	if u.RawQuery = strings.ReplaceAll(parameters.Encode(), "+", "%20"); s.User != "" {
		u.User = url.User(s.User)
	}
	config, err := pgxpool.ParseConfig(u.String())
	if err != nil {
		return nil, types.Errorf(pgerrcode.InvalidParameterValue, "server %q has an invalid URL", s.Name).WithDetail("%v", err)
	}
	config.MaxConns, config.MaxConnIdleTime = int32(relational.MaxConnections(s)), relational.IdleTimeout
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, pinnedSettings).Close()
	}
	config.PingTimeout = relational.PingTimeout
	conn := config.ConnConfig
	conn.DialFunc = dial.Server(s.Name).DialContext
	conn.Password, conn.ConnectTimeout = cmp.Or(s.Password, conn.Password), cmp.Or(conn.ConnectTimeout, relational.ConnectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "pgweave")
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &source{server: &server{name: s.Name, schema: schema, pool: pool, shapes: new(relational.Cache[relational.Name, *shape])}}, err
}

// ForgetStatistics implements fdw.StatisticsKeeper.
func (s *source) ForgetStatistics() { s.forget() }

func (s *server) forget() {
	s.shapes.Clear()
	s.estimates.Clear()
	s.lookups.Clear()
}

// Close implements fdw.Source.
func (s *source) Close() {
	if s.holder.Conn != nil {
		s.holder.end()
		return
	}
	go s.pool.Close() // it waits for the queries that are still being read
}

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "

// Snapshot implements fdw.Snapshotter. Queries import the snapshot on connections of
// their own, so that they can be read at the same time.
func (s *source) Snapshot(ctx context.Context) (fdw.Source, error) {
	conn, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	results, err := conn.pg().Exec(ctx, beginSnapshot+"SELECT pg_export_snapshot()").ReadAll()
	if err != nil {
		conn.end()
		return nil, s.failure(ctx, err)
	}
	return &source{server: s.server, snapshot: string(results[1].Rows[0][0]), holder: conn}, nil
}

// lease is a connection in use. One that is borrowed from a tx stays in its transaction.
type lease struct {
	*pgxpool.Conn
	borrowed bool
}

func (s *server) acquire(ctx context.Context) (lease, error) {
	if s.writing != nil {
		return lease{s.writing, true}, nil
	}
	conn, err := relational.Acquire(ctx, s.name, s.pool.Acquire)
	return lease{Conn: conn}, err
}

func (l lease) pg() *pgconn.PgConn { return l.Conn.Conn().PgConn() }

// end rolls back the connection's transaction. The pool drops a connection on which that fails.
func (l lease) end() {
	if l.borrowed {
		return
	}
	if pg := l.pg(); pg.TxStatus() != 'I' && !pg.IsClosed() {
		ctx, cancel := context.WithTimeout(context.Background(), relational.ConnectTimeout)
		defer cancel()
		_ = pg.Exec(ctx, "ROLLBACK").Close()
	}
	l.Release()
}

// failure words an error for the client. The server's own errors keep their SQLSTATE.
func (s *server) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	remote, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || remote.SeverityUnlocalized != "ERROR" {
		s.pool.Reset() // after a restart, the idle connections are dead too
		return relational.Lost(s.name, err)
	}
	detail := strings.TrimSpace(fmt.Sprintf("%s Reported by server %q.", remote.Detail, s.name))
	return &types.Error{Code: remote.Code, Message: remote.Message, Detail: detail, Hint: remote.Hint}
}

// collect runs one of the adapter's own queries.
func collect[T any](ctx context.Context, s *server, sql string, args ...any) ([]T, error) {
	conn, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.end()
	rows, _ := conn.Query(ctx, sql, args...)
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[T])
	if err != nil {
		return nil, s.failure(ctx, err)
	}
	return all, nil
}
