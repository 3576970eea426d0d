package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/fdw/types"
)

const goodbyeTimeout = time.Second

// Conn is a client's connection. Any goroutine may describe it, or call Terminate, Notice
// and Warn; the rest belongs to the one that calls the Session.
type Conn struct {
	socket    net.Conn
	stream    net.Conn // the socket, or TLS over it
	in        *input
	messages  *pgproto3.Backend
	out       []byte
	writeErr  error
	ctx       context.Context
	cancel    context.CancelCauseFunc
	pid       uint32
	cancelKey [4]byte
	session   Session
	// idle is set between transactions. Whoever clears it, the next message or a drain, has the connection.
	idle atomic.Bool

	noticeMu sync.Mutex
	notices  []*pgproto3.NoticeResponse
}

func newConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.use(socket)
	return c
}

// use switches to a stream. Bytes that came ahead of a TLS handshake are dropped
// with the old buffer, so they cannot pass for encrypted ones.
func (c *Conn) use(stream net.Conn) {
	c.stream, c.in = stream, newInput(stream)
	c.messages = pgproto3.NewBackend(c.in, nil)
	c.messages.SetMaxBodyLen(maxLoginMessageBytes)
}

// PID is the number that identifies the client to itself and to others.
func (c *Conn) PID() uint32 { return c.pid }

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// LocalAddr is the address that the client connected to.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// TLS describes the connection's encryption, if it has any.
func (c *Conn) TLS() (state tls.ConnectionState, ok bool) {
	if stream, ok := c.stream.(*tls.Conn); ok {
		return stream.ConnectionState(), true
	}
	return state, false
}

// Context is done when the client has left or the connection was terminated.
func (c *Conn) Context() context.Context { return c.ctx }

// Terminate ends the connection, and tells the client why if it is listening.
func (c *Conn) Terminate(reason *types.Error) {
	c.cancel(reason)
	_ = c.socket.SetReadDeadline(time.Now())
	_ = c.socket.SetWriteDeadline(time.Now().Add(goodbyeTimeout))
}

func (c *Conn) close() {
	c.cancel(net.ErrClosed)
	_ = c.stream.Close()
}

// receive returns a message that is valid until the next call. After an error the
// connection is over, since the next message's start is unknown.
func (c *Conn) receive() (pgproto3.FrontendMessage, error) {
	message, err := c.messages.Receive()
	if err != nil {
		c.cancel(readError(err))
	}
	return message, context.Cause(c.ctx)
}

func readError(err error) error {
	if long, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return types.Errorf(pgerrcode.ProgramLimitExceeded, "message of %d bytes exceeds the limit of %d",
			long.ActualBodyLen, long.MaxExpectedBodyLen)
	}
	if _, ok := errors.AsType[net.Error](err); ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return violation("invalid frontend message: %v", err)
}

func violation(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.ProtocolViolation, format, args...)
}

// sayGoodbye sends the error that ends the connection, unless it is the network's.
func (c *Conn) sayGoodbye(err error) {
	if cause := context.Cause(c.ctx); cause != nil {
		err = cause
	}
	if reason, ok := errors.AsType[*types.Error](err); ok {
		_ = c.socket.SetWriteDeadline(time.Now().Add(goodbyeTimeout))
		c.send(response("FATAL", reason))
		_ = c.flush()
	}
}

// guard keeps a bug that one client meets from stopping the server for all.
func guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("panic while serving a client", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = types.Errorf(pgerrcode.InternalError, "internal error: %v", cause)
		}
	}()
	return work()
}
