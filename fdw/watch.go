package fdw

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgweave/pgweave/fdw/types"
)

func sourceCounter(name, help string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Name: "pgweave_source_" + name + "_total", Help: help}, []string{"server"})
}

var (
	sourceQueries = sourceCounter("queries", "Queries sent to a source.")
	sourceRows    = sourceCounter("rows", "Rows read from a source.")
	sourceBytes   = sourceCounter("bytes", "The size of the rows read from a source, as decoded.")
	sourceSeconds = sourceCounter("wait_seconds", "Time spent waiting for a source's rows, and decoding them.")
	sourceErrors  = sourceCounter("errors", "Queries to a source that failed, and were not cancelled.")
	sourceRetries = sourceCounter("retries", "Queries sent again, because the connection was lost before the first row.")

	countsByServer sync.Map
)

type sourceCounts struct{ queries, rows, bytes, seconds, errors, retries prometheus.Counter }

func countsOf(server string) *sourceCounts {
	counts, ok := countsByServer.Load(server)
	if !ok {
		counts = &sourceCounts{
			sourceQueries.WithLabelValues(server), sourceRows.WithLabelValues(server), sourceBytes.WithLabelValues(server),
			sourceSeconds.WithLabelValues(server), sourceErrors.WithLabelValues(server), sourceRetries.WithLabelValues(server),
		}
		countsByServer.Store(server, counts)
	}
	return counts.(*sourceCounts)
}

// IsLost reports whether an error tells of a connection that failed while in use.
func IsLost(err error) bool {
	coded, ok := errors.AsType[*types.Error](err)
	return ok && coded.Code == pgerrcode.ConnectionFailure
}

// Watch opens a result of a foreign server, and counts what it yields. If the connection is
// lost before the first row, it opens the result once more. After that row a second run
// could repeat or miss rows, so the error stands. If open gives no reader, neither does Watch.
func Watch(ctx context.Context, server string, open func(context.Context) (Reader, error)) (Reader, error) {
	if server == "" {
		return open(ctx)
	}
	w := &watched{ctx: ctx, counts: countsOf(server), reopen: open}
	began := time.Now()
	reader, err := open(ctx)
	if reader == nil && err == nil {
		return nil, nil
	}
	w.counts.queries.Inc()
	if err == nil {
		w.reader = reader
	}
	if err = w.settle(began, w.retry(err)); err != nil {
		return nil, err
	}
	return w, nil
}

type watched struct {
	ctx    context.Context
	counts *sourceCounts
	reader Reader
	reopen func(context.Context) (Reader, error) // nil once it is too late
	err    error
}

// retry gives nil if it has replaced the reader that failed.
func (w *watched) retry(failure error) error {
	open := w.reopen
	if open == nil || !IsLost(failure) || w.ctx.Err() != nil {
		return failure
	}
	w.Close()
	w.reopen = nil
	w.counts.retries.Inc()
	reader, err := open(w.ctx)
	if err != nil {
		return err
	}
	if w.reader = reader; reader == nil {
		return failure
	}
	return nil
}

func (w *watched) settle(began time.Time, err error) error {
	w.counts.seconds.Add(time.Since(began).Seconds())
	if err != nil && !errors.Is(err, io.EOF) && w.ctx.Err() == nil {
		w.counts.errors.Inc()
	}
	w.err = err
	return err
}

func (w *watched) Next() (arrow.RecordBatch, error) {
	if w.err != nil {
		return nil, w.err
	}
	began := time.Now()
	batch, err := w.reader.Next()
	if err != nil {
		if err = w.retry(err); err == nil {
			batch, err = w.reader.Next()
		}
	}
	if w.settle(began, err) != nil {
		return nil, err
	}
	if batch.NumRows() > 0 {
		w.reopen = nil
		w.counts.rows.Add(float64(batch.NumRows()))
		w.counts.bytes.Add(float64(types.BatchBytes(batch)))
	}
	return batch, nil
}

func (w *watched) Close() {
	if w.reader != nil {
		w.reader.Close()
		w.reader = nil
	}
}
