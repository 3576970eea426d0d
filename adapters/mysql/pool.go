package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/puddle/v2"

	"github.com/pgweave/pgweave/adapters/internal/relational"
)

// driverConn is what is used of the driver's connection. Package database/sql is left
// out, because it reads a result to its end when it is closed early.
type driverConn interface {
	driver.Conn
	driver.QueryerContext
	driver.ExecerContext
	driver.SessionResetter
}

// session is a connection with pinned settings.
type session struct {
	driverConn
	flavor
	id, host  string
	loadsData bool // the server takes LOAD DATA LOCAL, and shows its warnings
	writing   bool
}

// flavor tells MariaDB from MySQL.
type flavor struct{ mariaDB bool }

func flavorOf(version string) flavor { return flavor{mariaDB: strings.Contains(version, "MariaDB")} }

// bytewise names the collation that compares as C.UTF-8 does, trailing spaces included.
func (f flavor) bytewise() string {
	if f.mariaDB {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

// longestKey is the most characters that text may have where the server sorts or groups
// it. The server compares only the first max_sort_length bytes.
const longestKey = 1024

// pinnedSettings make the meaning of a query independent of the server's defaults.
// A slow client gets a day.
const pinnedSettings = `time_zone = '+00:00', lc_messages = 'en_US', sql_notes = 0, sql_safe_updates = 0,
	sql_auto_is_null = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615, net_write_timeout = 86400, net_read_timeout = 86400,
	max_sort_length = 8192, sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 2097152) AS UNSIGNED)`

// Without these, MariaDB joins by nested loops where it has no index, and reuses a
// subquery's result for any text that the outer column's collation calls equal.
const mariaDBSettings = `, optimizer_switch = 'subquery_cache=off',
	join_cache_level = CAST(GREATEST(@@join_cache_level, 4) AS UNSIGNED),
	join_buffer_size = CAST(GREATEST(@@join_buffer_size, 8388608) AS UNSIGNED)`

func connect(ctx context.Context, connector driver.Connector) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, relational.ConnectTimeout)
	defer cancel()
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{driverConn: conn.(driverConn)}
	if err := s.pin(ctx); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (s *session) pin(ctx context.Context) error {
	rows, err := s.collect(ctx, "SELECT CONNECTION_ID() id, CONCAT(@@hostname, ':', @@port) host, VERSION() version, "+
		"@@local_infile AND @@max_error_count loads LIMIT 1")
	if err != nil {
		return err
	}
	s.id, s.host, s.flavor = rows[0]["id"], rows[0]["host"], flavorOf(rows[0]["version"])
	s.loadsData = rows[0]["loads"] == "1"
	settings := "SET NAMES utf8mb4 COLLATE " + s.bytewise() + ", " + pinnedSettings
	if s.mariaDB {
		settings += mariaDBSettings
	}
	if _, err := s.ExecContext(ctx, settings, nil); err != nil {
		return fmt.Errorf("version %s refuses the settings, which need MySQL 8.0.17 or MariaDB 10.3: %w", rows[0]["version"], err)
	}
	return s.setMode(ctx, false)
}

// modes holds the settings for reading and for writing. Bad dates are seen as they are
// stored, and a value that does not fit its column is an error.
var modes = map[bool][]string{
	false: {"SET autocommit = 1, sql_mode = 'ALLOW_INVALID_DATES'", "SET SESSION TRANSACTION READ ONLY"},
	true: {
		"SET autocommit = 0, sql_mode = 'ALLOW_INVALID_DATES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE",
	},
}

func (s *session) setMode(ctx context.Context, writing bool) error {
	s.writing = writing
	for _, sql := range modes[writing] {
		if _, err := s.ExecContext(ctx, sql, nil); err != nil {
			return err
		}
	}
	return nil
}

// record is a row of text by lower-case column name. NULL is empty.
type record map[string]string

func (s *session) collect(ctx context.Context, sql string) (all []record, err error) {
	rows, err := s.QueryContext(ctx, sql, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(values); err == nil; err = rows.Next(values) {
		row := record{}
		for i, name := range rows.Columns() {
			row[strings.ToLower(name)] = textOf(values[i])
		}
		all = append(all, row)
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return nil, err
}

func textOf(value driver.Value) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []byte:
		return string(v)
	}
	return fmt.Sprint(value)
}

type pool struct {
	sessions  *puddle.Pool[*session]
	connector driver.Connector
	closed    chan struct{}
}

type lease = puddle.Resource[*session]

func newPool(connector driver.Connector, size int) (p *pool, err error) {
	p = &pool{connector: connector, closed: make(chan struct{})}
	p.sessions, err = puddle.NewPool(&puddle.Config[*session]{
		Constructor: func(ctx context.Context) (*session, error) { return connect(ctx, connector) },
		Destructor:  func(s *session) { _ = s.Close() },
		MaxSize:     int32(size),
	})
	if err == nil {
		go p.tend()
	}
	return p, err
}

func (p *pool) close() { close(p.closed) }

// tend drops idle connections, and in the end waits for those that are still being read.
func (p *pool) tend() {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-p.closed:
			p.sessions.Close()
			return
		case <-ticks:
		}
		for _, conn := range p.sessions.AcquireAllIdle() {
			if conn.IdleDuration() > relational.IdleTimeout {
				conn.Destroy()
			} else {
				conn.ReleaseUnused()
			}
		}
	}
}

// acquire passes over connections that the server has closed.
func (p *pool) acquire(ctx context.Context, writing bool) (*lease, error) {
	for {
		conn, err := p.sessions.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		s := conn.Value()
		if s.ResetSession(ctx) != nil {
			conn.Destroy()
			continue
		}
		if s.writing != writing {
			if err := s.setMode(ctx, writing); err != nil {
				conn.Destroy()
				return nil, err
			}
		}
		return conn, nil
	}
}

// abort drops a connection and ends its query, which the server would otherwise run until it has a row to send.
func (p *pool) abort(conn *lease) {
	victim := conn.Value()
	conn.Destroy()
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), relational.ConnectTimeout)
		defer cancel()
		killer, err := connect(ctx, p.connector)
		if err != nil {
			return
		}
		defer killer.Close()
		// Behind a load balancer, the number may be another client's.
		if killer.host == victim.host {
			_, _ = killer.ExecContext(ctx, "KILL "+victim.id, nil) // fails if it has already ended
		}
	}()
}
