package wire

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	flushBytes        = 64 << 10
	maxWaitingNotices = 10_000
)

func (c *Conn) send(message pgproto3.BackendMessage) {
	c.sendNotices()
	c.encode(message)
}

func (c *Conn) encode(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.out)
	if err != nil {
		c.cancel(violation("cannot encode a message: %v", err))
		return
	}
	c.out = out
}

// flush blocks while the client does not read, which is what slows its scan.
func (c *Conn) flush() error {
	if c.writeErr == nil && len(c.out) > 0 {
		if _, c.writeErr = c.stream.Write(c.out); c.writeErr != nil {
			c.cancel(c.writeErr)
		}
	}
	c.out = c.out[:0]
	return c.writeErr
}

func (c *Conn) flushIfFull() error {
	if len(c.out) < flushBytes {
		return nil
	}
	return c.flush()
}

// ClientError is err as a client sees it. An error without a SQLSTATE is a bug.
func ClientError(err error) *types.Error {
	if known, ok := errors.AsType[*types.Error](err); ok {
		return known
	}
	return types.Errorf(pgerrcode.InternalError, "%v", err)
}

func (c *Conn) sendError(err error) {
	reason := ClientError(err)
	if reason.Code == pgerrcode.InternalError {
		slog.Error("internal error", "pid", c.pid, "error", reason.Message)
	}
	c.send(response("ERROR", reason))
}

func response(severity string, e *types.Error) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: e.Code, Position: e.Position,
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
	}
}

// printable makes text that may quote stored bytes fit a field that ends at NUL.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", `\0`), "\uFFFD")
}

// Notice sends a notice ahead of the next message.
func (c *Conn) Notice(notice *types.Error) { c.queueNotice("NOTICE", notice) }

// Warn is Notice for a warning.
func (c *Conn) Warn(warning *types.Error) { c.queueNotice("WARNING", warning) }

func (c *Conn) queueNotice(severity string, notice *types.Error) {
	c.noticeMu.Lock()
	defer c.noticeMu.Unlock()
	if len(c.notices) < maxWaitingNotices {
		c.notices = append(c.notices, (*pgproto3.NoticeResponse)(response(severity, notice)))
	}
}

func (c *Conn) sendNotices() {
	c.noticeMu.Lock()
	notices := c.notices
	c.notices = nil
	c.noticeMu.Unlock()
	for _, notice := range notices {
		c.encode(notice)
	}
}

// SendParameter tells the client the value of a setting.
func (c *Conn) SendParameter(name, value string) {
	c.send(&pgproto3.ParameterStatus{Name: name, Value: value})
}

// SendColumns describes a result.
func (c *Conn) SendColumns(columns []Column) {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(column.Name), TableOID: column.Table, TableAttributeNumber: uint16(column.Number),
			DataTypeOID: uint32(column.Type.OID), DataTypeSize: column.Type.OID.Size(), TypeModifier: column.Type.Mod,
		}
		if column.Binary {
			fields[i].Format = pgproto3.BinaryFormat
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

// SendComplete ends a statement's result with its tag, such as "SELECT 3".
func (c *Conn) SendComplete(tag string) { c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)}) }

// SendSuspended ends an Execute that has reached its row limit.
func (c *Conn) SendSuspended() { c.send(&pgproto3.PortalSuspended{}) }

// SendEmpty answers a query that holds no statement.
func (c *Conn) SendEmpty() { c.send(&pgproto3.EmptyQueryResponse{}) }

// SendRows sends a batch of a result.
func (c *Conn) SendRows(env *types.Env, columns []Column, batch arrow.RecordBatch) error {
	return c.sendEach('D', int(batch.NumRows()), NewTupleEncoder(env, columns, batch))
}

// StartCopyOut begins the data of COPY TO STDOUT.
func (c *Conn) StartCopyOut(columns int, binary bool) { c.send(copyResponse(columns, binary)) }

// SendCopyRows sends one message for each row, as clients expect.
func (c *Conn) SendCopyRows(rows int, encode RowEncoder) error { return c.sendEach('d', rows, encode) }

// SendCopyData sends a header or a trailer.
func (c *Conn) SendCopyData(data []byte) { c.send(&pgproto3.CopyData{Data: data}) }

// EndCopyOut ends the data of COPY TO STDOUT.
func (c *Conn) EndCopyOut() { c.send(&pgproto3.CopyDone{}) }

func copyResponse(columns int, binary bool) *pgproto3.CopyOutResponse {
	message := &pgproto3.CopyOutResponse{ColumnFormatCodes: make([]uint16, columns)}
	if binary {
		message.OverallFormat = pgproto3.BinaryFormat
		for i := range columns {
			message.ColumnFormatCodes[i] = pgproto3.BinaryFormat
		}
	}
	return message
}

// sendEach encodes rows straight into the output. A row joins c.out only when it is
// whole, so an encoder that fails leaves no half message there.
func (c *Conn) sendEach(kind byte, rows int, encode RowEncoder) error {
	c.sendNotices()
	for row := range rows {
		start := len(c.out) + 1
		out := encode(append(c.out, kind, 0, 0, 0, 0), row)
		binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start))
		c.out = out
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

// RowEncoder appends one row of a batch.
type RowEncoder = func(dst []byte, row int) []byte

// NewTupleEncoder writes rows as a count and values with their lengths, which is the
// form of both DataRow and binary COPY.
func NewTupleEncoder(env *types.Env, columns []Column, batch arrow.RecordBatch) RowEncoder {
	type field struct {
		encode   RowEncoder
		nullable arrow.Array // nil if the column has no NULL
	}
	fields := make([]field, len(columns))
	for i, column := range columns {
		values := batch.Column(i)
		fields[i].encode = types.NewEncoder(env, column.Type, column.Binary, values)
		if values.NullN() > 0 {
			fields[i].nullable = values
		}
	}
	return func(dst []byte, row int) []byte {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(fields)))
		for _, f := range fields {
			dst = append(dst, 0xff, 0xff, 0xff, 0xff)
			if f.nullable != nil && f.nullable.IsNull(row) {
				continue
			}
			start := len(dst)
			dst = f.encode(dst, row)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
		return dst
	}
}
