package session

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/spool"
	"github.com/pgweave/pgweave/wire"
)

// cursor is a place in a result, which streams unless it is kept in a spool.
type cursor struct {
	columns []wire.Column
	source  fdw.Reader        // nil once it has ended
	pending arrow.RecordBatch // rows from source that are not passed or kept yet
	err     error             // that source failed with

	kept    *spool.Spool
	dropped int64 // rows that were passed before kept began

	passed  int64 // the number of the present row, from 1
	pastEnd bool  // then passed is the number of rows
}

// keep starts keeping the rows, so that the cursor can go back to them.
func (c *cursor) keep(host *fdw.Host) {
	if c.kept != nil {
		return
	}
	columns := make([]types.Type, len(c.columns))
	for i, column := range c.columns {
		columns[i] = column.Type.Bare()
	}
	c.kept, c.dropped = spool.New(host, columns), c.passed
}

// keepRest reads the source to its end, so that the cursor no longer needs it.
func (c *cursor) keepRest(host *fdw.Host) error {
	c.keep(host)
	for {
		if err := c.keepMore(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *cursor) keepMore() error {
	batch, err := c.read(allRows)
	if err != nil {
		return err
	}
	c.err = c.kept.Append(batch)
	return c.err
}

// read takes at least one row from the source, and at most limit.
func (c *cursor) read(limit int64) (arrow.RecordBatch, error) {
	for c.err == nil && (c.pending == nil || c.pending.NumRows() == 0) {
		if c.source == nil {
			return nil, io.EOF
		}
		if c.pending, c.err = c.source.Next(); errors.Is(c.err, io.EOF) {
			c.err = nil
			c.closeSource()
		}
	}
	if c.err != nil {
		return nil, c.err
	}
	batch := c.pending
	if c.pending = nil; batch.NumRows() > limit {
		batch, c.pending = batch.NewSlice(0, limit), batch.NewSlice(limit, batch.NumRows())
	}
	return batch, nil
}

func (c *cursor) next(limit int64) (batch arrow.RecordBatch, err error) {
	if c.kept == nil {
		batch, err = c.read(limit)
	} else {
		batch, err = c.nextKept(limit)
	}
	if c.pastEnd = errors.Is(err, io.EOF); err == nil {
		c.passed += batch.NumRows()
	}
	return batch, err
}

func (c *cursor) nextKept(limit int64) (arrow.RecordBatch, error) {
	from := c.passed - c.dropped
	if from == c.kept.Len() {
		if err := c.keepMore(); err != nil {
			return nil, err
		}
	}
	return c.kept.Slice(from, from+min(limit, c.kept.Len()-from))
}

// position counts the place past the end as one more row.
func (c *cursor) position() int64 {
	if c.pastEnd {
		return c.passed + 1
	}
	return c.passed
}

// stepBack moves back, and returns the number of rows that it came upon.
func (c *cursor) stepBack(count int64) int64 {
	if count == 0 {
		return 0
	}
	from := c.position()
	c.passed, c.pastEnd = max(from-count, 0), false
	return max(min(count, from-1), 0)
}

// forward yields the next rows.
func (c *cursor) forward(count int64) fdw.Reader { return &steps{count, c.next} }

// backward yields the rows before the present one, nearest first.
func (c *cursor) backward(count int64) fdw.Reader {
	return &steps{count, func(int64) (arrow.RecordBatch, error) {
		if c.stepBack(1) == 0 {
			return nil, io.EOF
		}
		return c.kept.Slice(c.passed-1, c.passed)
	}}
}

type steps struct {
	left int64
	take func(limit int64) (arrow.RecordBatch, error)
}

func (s *steps) Next() (arrow.RecordBatch, error) {
	if s.left == 0 {
		return nil, io.EOF
	}
	batch, err := s.take(s.left)
	if err == nil {
		s.left -= batch.NumRows()
	}
	return batch, err
}

func (s *steps) Close() {}

func (c *cursor) closeSource() {
	if source := c.source; source != nil {
		c.source, c.pending = nil, nil
		source.Close()
	}
}

func (c *cursor) close() {
	c.closeSource()
	if c.kept != nil {
		c.kept.Close()
	}
}
