package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Open implements fdw.Query.
func (q *query) Open(ctx context.Context) (fdw.Reader, error) {
	conn, err := q.source.acquire(ctx)
	if err != nil {
		return nil, err
	}
	r := &result{query: q, conn: conn}
	r.ctx, r.cancel = context.WithCancel(ctx)
	if r.rows, err = conn.Value().QueryContext(r.ctx, q.sql, nil); err != nil {
		err = r.failure(err)
		r.Release(false)
		return nil, err
	}
	output := q.node.Output()
	reader := relational.NewReader(q.node)
	reader.Rows, r.values = r, make([]driver.Value, len(r.rows.Columns()))
	for i, c := range output {
		r.decoders = append(r.decoders, newDecoder(c.T, q.sent[i], reader.Builders[i]))
	}
	return reader, nil
}

// result implements relational.Rows.
type result struct {
	*query
	ctx      context.Context
	cancel   context.CancelFunc
	conn     *lease
	rows     driver.Rows
	values   []driver.Value
	decoders []decoder
	rejected bool // the server ended the query with an error, and is ready for the next
}

func (r *result) Append() (bytes int, err error) {
	if err := r.rows.Next(r.values); errors.Is(err, io.EOF) {
		return 0, io.EOF
	} else if err != nil {
		return 0, r.failure(err)
	}
	for i, decode := range r.decoders {
		if err := decode(r.values[i]); err != nil {
			return 0, r.unreadable(i, err)
		}
		text, _ := r.values[i].([]byte)
		bytes += len(text) + 8
	}
	return bytes, nil
}

func (r *result) Release(finished bool) {
	if !finished && !r.rejected {
		r.cancel() // the driver closes the socket
		r.source.release(r.conn, true)
		return
	}
	if r.rows != nil {
		_ = r.rows.Close() // nothing is left to read, and a broken connection is found when it is next taken
	}
	r.cancel()
	r.source.release(r.conn, false)
}

func (r *result) unreadable(column int, err error) error {
	if failure, ok := errors.AsType[*types.Error](err); ok {
		return failure.WithDetail("The value is in column %q, from server %q.", r.node.Output()[column].Name, r.source.name)
	}
	return err
}

func (r *result) failure(err error) error {
	const overflow = 1690
	remote, rejected := errors.AsType[*mysql.MySQLError](err)
	r.rejected = rejected
	// All arithmetic is signed, but for the test for misfits.
	if rejected && remote.Number == overflow && strings.HasPrefix(remote.Message, "BIGINT UNSIGNED") && len(r.raising) > 0 {
		return types.Errorf(pgerrcode.DataException, "%s holds a zero or invalid date, or a time outside a day", strings.Join(r.raising, " or ")).
			WithHint("To read such values as NULL, give the table or server %q the option on_mismatch 'null'. To see them, declare the column as text.", r.source.name)
	}
	return r.source.failure(r.ctx, err)
}

// errorCodes holds the SQLSTATE for the server's error numbers that have one.
var errorCodes = map[uint16]string{
	1044: pgerrcode.InsufficientPrivilege, 1142: pgerrcode.InsufficientPrivilege, 1143: pgerrcode.InsufficientPrivilege,
	1049: pgerrcode.UndefinedTable, 1146: pgerrcode.UndefinedTable, 1054: pgerrcode.UndefinedColumn,
	1242: pgerrcode.CardinalityViolation, 1690: pgerrcode.NumericValueOutOfRange,
	1317: pgerrcode.QueryCanceled, 1969: pgerrcode.QueryCanceled, 3024: pgerrcode.QueryCanceled,
	1062: pgerrcode.UniqueViolation, 1048: pgerrcode.NotNullViolation, 1263: pgerrcode.NotNullViolation, 1364: pgerrcode.NotNullViolation,
	1451: pgerrcode.ForeignKeyViolation, 1452: pgerrcode.ForeignKeyViolation, 3819: pgerrcode.CheckViolation, 4025: pgerrcode.CheckViolation,
	1406: pgerrcode.StringDataRightTruncationDataException, 1264: pgerrcode.NumericValueOutOfRange, 1292: pgerrcode.InvalidDatetimeFormat,
	1265: pgerrcode.InvalidTextRepresentation, 1366: pgerrcode.InvalidTextRepresentation, 3140: pgerrcode.InvalidTextRepresentation,
	1213: pgerrcode.DeadlockDetected, 1205: pgerrcode.LockNotAvailable, 1290: pgerrcode.ReadOnlySQLTransaction,
	1050: pgerrcode.DuplicateTable, 1060: pgerrcode.DuplicateColumn, 1906: pgerrcode.GeneratedAlways, 3105: pgerrcode.GeneratedAlways,
}

// With these errors, the server ends the connection.
const (
	serverShutdown   = 1053
	connectionKilled = 1927
)

// failure words an error for the client.
func (s *source) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	remote, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || remote.Number == serverShutdown || remote.Number == connectionKilled {
		return relational.Lost(s.name, err)
	}
	code, known := errorCodes[remote.Number]
	if !known {
		code = pgerrcode.FDWError
	}
	return types.Errorf(code, "%s", strings.ToValidUTF8(remote.Message, "?")).WithDetail("Reported by server %q as error %d.", s.name, remote.Number)
}

// collect runs one of the adapter's own queries.
func (s *source) collect(ctx context.Context, sql string) ([]record, error) {
	conn, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	all, err := conn.Value().collect(ctx, sql)
	if s.release(conn, breaks(err)); err != nil {
		return nil, s.failure(ctx, err)
	}
	return all, nil
}
