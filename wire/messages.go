package wire

import (
	"io"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/fdw/types"
)

// answerMessages serves a client that has logged in, until it leaves.
func (s *Server) answerMessages(c *Conn) error {
	c.messages.SetMaxBodyLen(s.Limits.MessageBytes)
	idle, err := c.ready()
	skipping := false // from an error in an extended query to the next Sync
	for err == nil {
		if idle && s.draining.Load() {
			return ErrTerminated
		}
		c.idle.Store(idle)
		var message pgproto3.FrontendMessage
		if message, err = c.receive(); err != nil {
			return err
		}
		if c.idle.Swap(false) != idle {
			return ErrTerminated
		}
		idle = false
		last := false // of its query
		switch message.(type) {
		case *pgproto3.Terminate:
			return nil
		case *pgproto3.Sync:
			skipping, last = false, true
		case *pgproto3.Query, *pgproto3.FunctionCall:
			last = true
		}
		if skipping {
			continue
		}
		err = guard(func() error { return c.answer(message) })
		if c.ctx.Err() != nil {
			return c.ctx.Err()
		}
		if err != nil {
			c.session.Abort()
			c.sendError(err)
			skipping = !last
		}
		switch {
		case last:
			idle, err = c.ready()
		case err != nil:
			err = c.flush()
		default:
			err = c.flushIfFull()
		}
	}
	return err
}

func (c *Conn) ready() (idle bool, err error) {
	status := c.session.Ready()
	c.sendNotices()
	c.out = append(c.out, 'Z', 0, 0, 0, 5, byte(status))
	err = c.flush()
	if cap(c.out) > 4*flushBytes {
		c.out = nil // one wide row should not cost an idle client its memory for good
	}
	return status == Idle, err
}

func (c *Conn) answer(message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Query:
		return c.session.Query(m.String)
	case *pgproto3.Parse:
		return c.parse(m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		return c.describe(m)
	case *pgproto3.Execute:
		return c.session.Execute(m.Portal, int64(max(int32(m.MaxRows), 0)))
	case *pgproto3.Close:
		return c.closeObject(m)
	case *pgproto3.Sync:
		return c.session.Sync()
	case *pgproto3.Flush:
		return c.flush()
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		return nil // the rest of a COPY that has failed
	case *pgproto3.FunctionCall:
		return types.Unsupported("the fast-path function call")
	}
	c.cancel(violation("unexpected password message"))
	return nil
}

func (c *Conn) parse(m *pgproto3.Parse) error {
	params := make([]types.OID, len(m.ParameterOIDs))
	for i, oid := range m.ParameterOIDs {
		params[i] = types.OID(oid)
	}
	if err := c.session.Parse(m.Name, m.Query, params); err != nil {
		return err
	}
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *Conn) bind(m *pgproto3.Bind) error {
	for _, codes := range [][]int16{m.ParameterFormatCodes, m.ResultFormatCodes} {
		if i := slices.IndexFunc(codes, func(code int16) bool { return code != 0 && code != 1 }); i >= 0 {
			return types.Errorf(pgerrcode.InvalidParameterValue, "unsupported format code: %d", codes[i])
		}
	}
	binding := Binding{m.DestinationPortal, m.PreparedStatement, m.Parameters, m.ParameterFormatCodes, m.ResultFormatCodes}
	if !binding.ParamFormats.Fits(len(binding.Params)) {
		return violation("bind message has %d parameter formats but %d parameters", len(binding.ParamFormats), len(binding.Params))
	}
	if err := c.session.Bind(binding); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *Conn) describe(m *pgproto3.Describe) error {
	var columns []Column
	var err error
	switch m.ObjectType {
	case 'S':
		columns, err = c.describeParameters(m.Name)
	case 'P':
		columns, err = c.session.DescribePortal(m.Name)
	default:
		err = violation("invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	switch {
	case err != nil:
		return err
	case columns == nil:
		c.send(&pgproto3.NoData{})
	default:
		c.SendColumns(columns)
	}
	return nil
}

func (c *Conn) describeParameters(statement string) ([]Column, error) {
	params, columns, err := c.session.DescribeStatement(statement)
	if err != nil && params == nil {
		return nil, err
	}
	oids := make([]uint32, len(params))
	for i, oid := range params {
		oids[i] = uint32(oid)
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	return columns, err
}

func (c *Conn) closeObject(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.session.CloseStatement(m.Name)
	case 'P':
		c.session.ClosePortal(m.Name)
	default:
		return violation("invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

// StartCopyIn asks the client for the data of COPY FROM STDIN.
func (c *Conn) StartCopyIn(columns int, binary bool) (io.Reader, error) {
	c.send((*pgproto3.CopyInResponse)(copyResponse(columns, binary)))
	return &copyInput{conn: c}, c.flush()
}

type copyInput struct {
	conn *Conn
	rest []byte
	err  error
}

func (in *copyInput) Read(p []byte) (int, error) {
	for len(in.rest) == 0 && in.err == nil {
		in.rest, in.err = in.receive()
	}
	if len(in.rest) == 0 {
		return 0, in.err
	}
	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

func (in *copyInput) receive() ([]byte, error) {
	message, err := in.conn.receive()
	if err != nil {
		return nil, types.Errorf(pgerrcode.ConnectionFailure, "the connection was lost during COPY from stdin")
	}
	switch m := message.(type) {
	case *pgproto3.CopyData:
		return m.Data, nil
	case *pgproto3.CopyDone:
		return nil, io.EOF
	case *pgproto3.CopyFail:
		return nil, types.Errorf(pgerrcode.QueryCanceled, "COPY from stdin failed: %s", m.Message)
	case *pgproto3.Flush, *pgproto3.Sync:
		return nil, nil // drivers send these before they know that the statement is a COPY
	}
	unexpected := violation("unexpected message during COPY from stdin")
	in.conn.cancel(unexpected)
	return nil, unexpected
}
