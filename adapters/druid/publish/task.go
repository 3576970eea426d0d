package publish

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
)

type object = map[string]any

// task is a task that does nothing. Druid gives locks only to tasks, and takes them back when
// the task's time is up, so none outlives a killed pgweave for long.
type task struct {
	Type       string `json:"type"`
	ID         string `json:"id"`
	DataSource string `json:"dataSource"`
	RunTime    int64  `json:"runTime"`

	overlord *api.Client
	ends     time.Time // at the earliest
	pass     func()
}

// turns lets the process have one task at a time in each cluster. An indexer keeps a task's
// worker slot until its time is up, even after a shutdown, so the turn lasts as long.
var turns sync.Map // of chan struct{}, by the overlord's address

const startupTime = 300 * time.Millisecond

func (t Target) newTask() *task {
	return &task{Type: "noop", ID: "pgweave_" + uuid.NewString(), DataSource: t.Datasource, overlord: t.Overlord}
}

// start waits for the turn and submits the task. The caller calls stop, also after an error.
func (t *task) start(ctx context.Context, runTime time.Duration) error {
	stored, _ := turns.LoadOrStore(t.overlord.Address(), make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	t.RunTime, t.ends = runTime.Milliseconds(), time.Now().Add(runTime)
	err := t.overlord.Post(ctx, "/druid/indexer/v1/task", t, nil)
	slotFree := time.Now().Add(runTime + startupTime)
	t.pass = sync.OnceFunc(func() { time.AfterFunc(time.Until(slotFree), func() { <-turn }) })
	return err
}

// stop frees the task's locks. Once it has succeeded, the task can commit nothing more.
func (t *task) stop(ctx context.Context) error {
	if t.pass == nil {
		return nil
	}
	defer t.pass()
	err := t.overlord.Post(ctx, "/druid/indexer/v1/task/"+url.PathEscape(t.ID)+"/shutdown", nil, nil)
	if api.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// act calls the overlord as Druid's own tasks do. No public call registers segments.
func (t *task) act(ctx context.Context, action object, result any) error {
	return t.overlord.Post(ctx, "/druid/indexer/v1/action", object{"task": t, "action": action}, &struct{ Result any }{result})
}

// Timeline reads the datasource's timeline from the overlord.
func (t Target) Timeline(ctx context.Context) (*timeline.Timeline, error) {
	used, err := t.used(ctx, []timeline.Interval{timeline.Eternity})
	if err != nil {
		return nil, err
	}
	return timeline.New(used)
}

// used asks in the name of a task that holds no lock, since one that does is shown less.
func (t Target) used(ctx context.Context, intervals []timeline.Interval) ([]*timeline.Segment, error) {
	var list json.RawMessage
	action := object{"type": "segmentListUsed", "dataSource": t.Datasource, "intervals": intervals, "visibility": "INCLUDING_OVERSHADOWED"}
	if err := t.newTask().act(ctx, action, &list); err != nil {
		return nil, err
	}
	segments, err := timeline.Parse(list)
	if err != nil {
		return nil, t.Overlord.Garbled(err)
	}
	return segments, nil
}

// Drop marks all the datasource's segments as unused. Their files stay until Druid kills them.
func (t Target) Drop(ctx context.Context) error {
	return t.Overlord.Call(ctx, http.MethodDelete, "/druid/indexer/v1/datasources/"+url.PathEscape(t.Datasource), nil, nil)
}
