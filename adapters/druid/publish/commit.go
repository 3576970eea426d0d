package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	// A task's time is a guess from the size of the commit. It doubles whenever it runs out.
	baseRunTime       = 700 * time.Millisecond
	runTimePerSegment = 15 * time.Millisecond
	maxExpiries       = 6

	lockTimeout   = 5 * time.Minute // as for Druid's own tasks
	maxLockPause  = 10 * time.Second
	commitTimeout = 2 * time.Minute
	// So long is the overlord asked what became of a commit whose answer was lost.
	resolveTimeout = 15 * time.Second
)

var (
	errBusy    = errors.New("another task holds a lock")
	errExpired = errors.New("the task ended before its commit")
)

// payload is a segment as the overlord takes it.
type payload struct {
	DataSource    string            `json:"dataSource"`
	Interval      timeline.Interval `json:"interval"`
	Version       string            `json:"version"`
	LoadSpec      timeline.LoadSpec `json:"loadSpec"`
	Dimensions    string            `json:"dimensions"`
	Metrics       string            `json:"metrics"`
	Shard         any               `json:"shardSpec"`
	BinaryVersion int               `json:"binaryVersion"`
	Size          int64             `json:"size"`
}

func (w *Write) payloadOf(b built) payload {
	return payload{
		DataSource: w.Datasource, Interval: b.chunk, LoadSpec: b.spec, BinaryVersion: 9, Size: b.Size,
		Dimensions: strings.Join(b.Dimensions, ","), Metrics: strings.Join(b.Metrics, ","),
	}
}

// Commit publishes the changes, all or none. After an error it removes the stored segments,
// unless the error is 08007: then it is not known whether Druid has them.
func (w *Write) Commit(ctx context.Context) error {
	err := w.flush(ctx)
	if err == nil {
		err = w.publish(ctx)
	}
	if err != nil && codeOf(err) != pgerrcode.TransactionResolutionUnknown {
		w.Abort()
	}
	return err
}

func codeOf(err error) string {
	if failure, ok := errors.AsType[*types.Error](err); ok {
		return failure.Code
	}
	return ""
}

func (w *Write) publish(ctx context.Context) error {
	size := len(w.built) + len(w.emptied())
	if size == 0 {
		return nil
	}
	// Appending takes a call for each segment. Where there are none yet, replacing is the same and takes one.
	mustReplace := w.chunker.replaced != nil
	replace := mustReplace || size > 1 && w.fillsNewChunks()
	runTime, pause, expiries := baseRunTime+time.Duration(size)*runTimePerSegment, baseRunTime, 0
	for giveUp := time.Now().Add(lockTimeout); ; {
		switch err := w.attempt(ctx, runTime, replace); {
		case replace && !mustReplace && (errors.Is(err, errBusy) || codeOf(err) == pgerrcode.SerializationFailure):
			replace = false
		case errors.Is(err, errExpired) && expiries < maxExpiries:
			runTime, expiries = 2*runTime, expiries+1
		case errors.Is(err, errBusy) && time.Now().Before(giveUp):
			select {
			case <-time.After(pause):
				pause = min(2*pause, maxLockPause)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		case errors.Is(err, errBusy) || errors.Is(err, errExpired):
			return types.Errorf(pgerrcode.LockNotAvailable, "could not lock datasource %q in Druid", w.Datasource).WithDetail("At the last try, %v.", err).
				WithHint("An ingestion that sets useConcurrentLocks lets others write beside it.")
		default:
			return err
		}
	}
}

// attempt locks and commits in the name of one task.
func (w *Write) attempt(ctx context.Context, runTime time.Duration, replace bool) error {
	t, action, lock := w.newTask(), "segmentTransactionalAppend", w.allocate
	if replace {
		action, lock = "segmentTransactionalReplace", w.lockReplaced
	}
	// A client's cancel must not cut a commit short, nor leave the locks taken.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout+runTime)
	defer cancel()
	var segments []payload
	err := t.start(ctx, runTime)
	if err == nil {
		segments, err = lock(ctx, t)
	}
	if err == nil {
		err = cmp.Or(context.Cause(ctx), w.journal.forget())
	}
	if err != nil {
		err = t.blame(err)
		stopping, cancel := context.WithTimeout(lasting, resolveTimeout)
		defer cancel()
		_ = t.stop(stopping) // the locks go with the task's time anyway
		return err
	}

	var result struct {
		Success  bool
		ErrorMsg string
		Segments []struct{}
	}
	err = t.act(lasting, object{"type": action, "segments": segments}, &result)
	if err == nil && result.Success && len(result.Segments) >= len(segments) {
		_ = t.stop(lasting)
		return nil
	}
	if err == nil && strings.Contains(result.ErrorMsg, "locks") { // a task of a higher priority took them
		err = errBusy
	} else if err == nil {
		err = types.Errorf(pgerrcode.FDWError, "Druid did not publish the segments of datasource %q", w.Datasource).WithDetail("%s", result.ErrorMsg)
	}
	return w.resolve(context.WithoutCancel(ctx), t, segments, t.blame(err))
}

// blame tells the refusals that come from the task's end, or from a lock that was taken away.
func (t *task) blame(err error) error {
	refused := api.Status(err) == http.StatusInternalServerError || api.Status(err) == http.StatusBadRequest
	switch {
	case (refused || errors.Is(err, errBusy)) && time.Now().After(t.ends):
		return fmt.Errorf("%w: %s", errExpired, err.Error())
	case refused && (strings.Contains(err.Error(), "preempted") || strings.Contains(err.Error(), "not covered by locks")):
		return errBusy
	}
	return err
}

// resolve finds out whether a commit that seemed to fail took place.
func (w *Write) resolve(ctx context.Context, t *task, segments []payload, failure error) error {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	for {
		var used []*timeline.Segment
		err := t.stop(ctx)
		if err == nil {
			used, err = w.used(ctx, []timeline.Interval{timeline.Eternity})
		}
		if err == nil {
			return w.judge(used, segments, failure)
		}
		select {
		case <-time.After(250 * time.Millisecond):
		case <-ctx.Done():
			return w.unknown(failure)
		}
	}
}

func (w *Write) judge(used []*timeline.Segment, segments []payload, failure error) error {
	found := 0
	for _, ours := range segments {
		if slices.ContainsFunc(used, func(s *timeline.Segment) bool {
			return s.LoadSpec == ours.LoadSpec && s.Interval == ours.Interval && s.Version == ours.Version
		}) {
			found++
		}
	}
	switch found {
	case len(segments):
		return nil
	case 0:
		return failure
	}
	return w.unknown(failure)
}

func (w *Write) unknown(cause error) error {
	return types.Errorf(pgerrcode.TransactionResolutionUnknown, "it is not known whether Druid published the write to datasource %q", w.Datasource).
		WithDetail("%v", cause).WithHint("Look for its rows before you repeat it. Its files stay in deep storage.")
}
