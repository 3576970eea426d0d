package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// localCopy is an attached file. It is detached once its owner and its last query have let go.
type localCopy struct {
	store             *store
	name, path, alias string
	tables            [][]types.Type
	detached          chan struct{}
	damaged, removed  atomic.Bool
	writing           sync.Mutex

	mu      sync.Mutex
	holders int
	closed  bool
	note    []byte
	rows    []int64
}

func (c *localCopy) table(i int) string { return fmt.Sprintf("%s.t%d", c.alias, i) }

func (c *localCopy) load(ctx context.Context) error {
	about, err := c.store.query(ctx, "SELECT format, types, note FROM "+c.alias+".about", types.Int8.Type(), types.Text.Type(), types.Bytea.Type())
	if err != nil {
		return err
	}
	if len(about) != 1 || about[0][0] != int64(copyFormat) {
		return fmt.Errorf("its format is not %d", copyFormat)
	}
	described, _ := about[0][1].(string)
	if err := json.Unmarshal([]byte(described), &c.tables); err != nil {
		return err
	}
	c.note, _ = about[0][2].([]byte)
	c.rows, err = c.verify(ctx)
	return err
}

// verify counts each table's rows. It reads every value, so that DuckDB checks each block.
func (c *localCopy) verify(ctx context.Context) (rows []int64, _ error) {
	for i := range c.tables {
		sql := fmt.Sprintf("SELECT count(*), max(hash(*COLUMNS(*)) %% 2)::BIGINT FROM %s", c.table(i))
		counted, err := c.store.query(ctx, sql, types.Int8.Type(), types.Int8.Type())
		if err != nil {
			return nil, err
		}
		rows = append(rows, counted[0][0].(int64))
	}
	return rows, nil
}

func (c *localCopy) hold() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.holders++
	}
	return !c.closed
}

func (c *localCopy) release() {
	c.mu.Lock()
	c.holders--
	last := c.holders == 0
	c.mu.Unlock()
	if last {
		c.store.detach(c)
	}
}

func (c *localCopy) Close() {
	c.mu.Lock()
	first := !c.closed
	c.closed = true
	c.mu.Unlock()
	if first {
		c.release()
	}
}

func (c *localCopy) Note() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.note
}

func (c *localCopy) Rows(table int) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rows[table]
}

func (c *localCopy) Bytes() int64  { return c.store.size(c.name) }
func (c *localCopy) Damaged() bool { return c.damaged.Load() }

var errClosed = types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "the local copy was dropped")

func (c *localCopy) Distinct(ctx context.Context, table, column int) (values []string, _ error) {
	if !c.hold() {
		return nil, errClosed
	}
	defer c.release()
	rows, err := c.store.query(ctx, fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %[1]s IS NOT NULL", duck.FieldName(column), c.table(table)), types.Text.Type())
	for _, row := range rows {
		values = append(values, row[0].(string))
	}
	return values, err
}

func (c *localCopy) Write(ctx context.Context, change func(fdw.CopyWriter) ([]byte, error)) error {
	if !c.hold() {
		return errClosed
	}
	defer c.release()
	c.writing.Lock()
	defer c.writing.Unlock()
	session, err := c.store.engine.db.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	w := &copyWriter{localCopy: c, ctx: ctx, session: session, counts: slices.Clone(c.rows)}
	if _, err := session.Exec(ctx, "BEGIN"); err != nil {
		return writeError(err)
	}
	note, err := change(w)
	if err != nil {
		return err
	}
	if _, err := session.Exec(context.WithoutCancel(ctx), fmt.Sprintf("UPDATE %s.about SET note = from_hex('%x'); COMMIT", c.alias, note)); err != nil {
		return writeError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.note, c.rows = note, w.counts
	return nil
}

type copyWriter struct {
	*localCopy
	ctx     context.Context
	session *duck.Session
	counts  []int64
	pending int64 // the bytes inserted
}

func (w *copyWriter) Insert(table int, rows arrow.RecordBatch) error {
	if rows.NumRows() == 0 {
		return nil
	}
	count, err := w.session.ExecOver(w.ctx, w.tables[table], rows, func(batch string) string { return "INSERT INTO " + w.table(table) + " FROM " + batch })
	if err != nil {
		return writeError(err)
	}
	w.counts[table] += count
	w.pending += types.BatchBytes(rows)
	return w.store.checkRoom(min(w.pending, heldBack))
}

func (w *copyWriter) Delete(table int, keys arrow.RecordBatch) error {
	if keys.NumRows() == 0 {
		return nil
	}
	var same []string
	for i := range int(keys.NumCols()) {
		same = append(same, fmt.Sprintf("stored.%s = gone.%[1]s", duck.FieldName(i)))
	}
	count, err := w.session.ExecOver(w.ctx, w.tables[table][:keys.NumCols()], keys, func(batch string) string {
		return fmt.Sprintf("DELETE FROM %s stored USING %s gone WHERE %s", w.table(table), batch, strings.Join(same, " AND "))
	})
	w.counts[table] -= count
	return writeError(err)
}

func (w *copyWriter) Clear(table int) error {
	_, err := w.session.Exec(w.ctx, "DELETE FROM "+w.table(table))
	w.counts[table] = 0
	return writeError(err)
}

const (
	// heldBack is about the most that DuckDB keeps of a transaction's rows until it commits.
	heldBack = 32 << 20
	// diskReserve is left free for the catalog and the log.
	diskReserve = 64 << 20
)

// checkRoom fails unless so many more bytes fit.
func (s *store) checkRoom(more int64) error {
	if s.Bytes()+more > s.Limit() {
		return types.Errorf(pgerrcode.DiskFull, "the local copies need more than the %s that --copy-limit allows", humanize.IBytes(uint64(s.Limit())))
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(s.Dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < uint64(more+diskReserve) {
		return errDiskFull
	}
	return nil
}

var errDiskFull = types.Errorf(pgerrcode.DiskFull, "the disk that holds the local copies is full")

func writeError(err error) error {
	if _, coded := errors.AsType[*types.Error](err); err == nil || coded || errors.Is(err, context.Canceled) {
		return err
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	switch {
	case strings.Contains(strings.ToLower(line), syscall.ENOSPC.Error()):
		return errDiskFull
	case strings.HasPrefix(line, "Out of Memory Error"):
		return types.Errorf(pgerrcode.OutOfMemory, "writing a local copy needs more memory than --memory-limit allows")
	}
	return types.Errorf(pgerrcode.IOError, "could not write a local copy: %s", line)
}

func isOutOfMemory(err error) bool {
	coded, ok := errors.AsType[*types.Error](err)
	return ok && coded.Code == pgerrcode.OutOfMemory
}

// damage is a client's error that holds fdw.ErrDamaged.
func damage(cause error) error {
	text := cause.Error()
	if coded, ok := errors.AsType[*types.Error](cause); ok && coded.Detail != "" {
		text = coded.Detail
	}
	text, _, _ = strings.Cut(text, "\n")
	return damageError{types.Errorf(pgerrcode.DataCorrupted, "%v: %s", fdw.ErrDamaged, text)}
}

type damageError struct{ report *types.Error }

func (e damageError) Error() string   { return e.report.Message }
func (e damageError) Unwrap() []error { return []error{e.report, fdw.ErrDamaged} }
