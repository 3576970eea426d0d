package postgres

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Open implements fdw.Query. If the server rejects the query as it would after a table
// was altered, the query is written again for the tables as they are now.
func (q *query) Open(ctx context.Context) (fdw.Reader, error) {
	reader, err := q.start(ctx, !q.dialect.replan && q.source.writing == nil)
	if !mayBeAltered(err) {
		return reader, err
	}
	if q.source.shapes.Clear(); q.source.writing != nil {
		return nil, err
	}
	again, rewriting := q.source.write(ctx, q.dialect.env, q.node)
	if _, refused := fdw.Refused(rewriting); refused {
		return nil, err
	} else if rewriting != nil {
		return nil, rewriting
	}
	return again.start(ctx, false)
}

func mayBeAltered(err error) bool {
	failure, ok := errors.AsType[*types.Error](err)
	return ok && (strings.HasPrefix(failure.Code, "42") || failure.Code == pgerrcode.FeatureNotSupported)
}

func (q *query) start(ctx context.Context, prepared bool) (fdw.Reader, error) {
	conn, err := q.source.acquire(ctx)
	if err != nil {
		return nil, err
	}
	r := &result{server: q.source.server, conn: conn}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if r.rows, err = q.send(r.ctx, conn.pg(), prepared); err != nil {
		r.Release(true)
		return nil, r.server.failure(ctx, err)
	}
	columns := plan.Types(q.node.Output())
	reader := relational.NewReader(q.node)
	reader.Rows = r
	for i, t := range columns {
		// Bytes of one type must never be read as another's.
		if got := types.OID(r.rows.FieldDescriptions()[i].DataTypeOID); got != t.OID {
			reader.Close()
			return nil, types.Errorf(pgerrcode.DatatypeMismatch, "server %q returned %s in place of %s", r.server.name, got.SQLName(), t.Bare())
		}
		r.decoders = append(r.decoders, types.NewBinaryDecoder(t, reader.Builders[i]))
	}
	return reader, nil
}

var binaryResults = []int16{pgtype.BinaryFormatCode}

func (q *query) send(ctx context.Context, conn *pgconn.PgConn, prepared bool) (*pgconn.ResultReader, error) {
	if snapshot := q.source.snapshot; snapshot != "" {
		if err := conn.Exec(ctx, beginSnapshot+"SET TRANSACTION SNAPSHOT '"+snapshot+"'").Close(); err != nil {
			return nil, err
		}
	}
	values, oids := q.dialect.bound()
	var rows *pgconn.ResultReader
	if !prepared {
		rows = conn.ExecParams(ctx, q.sql, values, oids, nil, binaryResults)
	} else if statement, err := statementsOf(conn).prepare(ctx, conn, q.sql, oids); err != nil {
		return nil, err
	} else {
		rows = conn.ExecStatement(ctx, statement, values, nil, binaryResults)
	}
	if len(rows.FieldDescriptions()) > 0 {
		return rows, nil
	}
	_, err := rows.Close()
	statementsOf(conn).forget(q.sql)
	if err == nil {
		err = errors.New("the result has no columns")
	}
	return nil, err
}

// statements are a connection's prepared statements. Each has a slot, and a new one
// takes the place of the oldest.
type statements struct {
	slots [128]*pgconn.StatementDescription
	bySQL map[string]*pgconn.StatementDescription
	next  int
}

func statementsOf(conn *pgconn.PgConn) *statements {
	s, ok := conn.CustomData()["statements"].(*statements)
	if !ok {
		s = &statements{bySQL: map[string]*pgconn.StatementDescription{}}
		conn.CustomData()["statements"] = s
	}
	return s
}

func (s *statements) prepare(ctx context.Context, conn *pgconn.PgConn, sql string, oids []uint32) (*pgconn.StatementDescription, error) {
	if known := s.bySQL[sql]; known != nil && slices.Equal(known.ParamOIDs, oids) {
		return known, nil
	}
	if old := s.slots[s.next]; old != nil {
		s.forget(old.SQL)
		if err := conn.Deallocate(ctx, old.Name); err != nil {
			return nil, err
		}
	}
	made, err := conn.Prepare(ctx, "pgweave"+strconv.Itoa(s.next), sql, oids)
	if err != nil {
		return nil, err
	}
	s.slots[s.next], s.bySQL[sql], s.next = made, made, (s.next+1)%len(s.slots)
	return made, nil
}

func (s *statements) forget(sql string) { delete(s.bySQL, sql) }

// result implements relational.Rows.
type result struct {
	ctx      context.Context
	cancel   context.CancelFunc
	server   *server
	conn     lease
	rows     *pgconn.ResultReader
	decoders []func([]byte) error
}

func (r *result) Append() (bytes int, err error) {
	if !r.rows.NextRow() {
		if _, err := r.rows.Close(); err != nil {
			return 0, r.server.failure(r.ctx, err)
		}
		return 0, io.EOF
	}
	values := r.rows.Values()
	for i, decode := range r.decoders {
		if err := decode(values[i]); err != nil {
			return 0, err
		}
		bytes += len(values[i])
	}
	return bytes, nil
}

// Release relies on pgconn, which sends the server a cancel request and drops the
// connection when a context ends in the middle of a result.
func (r *result) Release(finished bool) {
	r.cancel()
	if !finished {
		_, _ = r.rows.Close()
	}
	r.conn.end()
}
