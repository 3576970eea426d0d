package druid

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// overlordCall is one of pgweave's requests on its way to the overlord.
type overlordCall struct {
	step    string // the action's type, "task" or "shutdown"
	body    []byte
	forward func() // passes it on, and keeps the answer
}

// relayOverlord shows each call to see, which says whether pgweave gets an answer or loses the connection.
func (w *writer) relayOverlord(see func(overlordCall) (answer bool)) {
	relay := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct{ Action struct{ Type string } }
		_ = json.Unmarshal(body, &request) // a shutdown has no body
		var status int
		var answer []byte
		forward := sync.OnceFunc(func() {
			if response, err := http.Post(w.cluster.Coordinator+r.RequestURI, "application/json", bytes.NewReader(body)); err == nil {
				defer response.Body.Close()
				status = response.StatusCode
				answer, _ = io.ReadAll(response.Body)
			}
		})
		step := request.Action.Type
		if step == "" {
			step = r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		}
		if !see(overlordCall{step, body, forward}) {
			panic(http.ErrAbortHandler)
		}
		forward()
		reply.WriteHeader(status)
		_, _ = reply.Write(answer)
	}))
	w.t.Cleanup(relay.Close)
	w.Exec(w.Ours, "ALTER SERVER web OPTIONS (ADD overlord_url '"+relay.URL+"')")
}

// writeFault is a point in a write: before or after Druid has got the first call of a step.
type writeFault struct {
	step           string
	after, written bool
}

var (
	appendFaults = []writeFault{
		{"task", true, false}, {"segmentAllocate", true, false},
		{"segmentTransactionalAppend", false, false}, {"segmentTransactionalAppend", true, true}, {"shutdown", false, true},
	}
	replaceFaults = []writeFault{
		{"task", false, false}, {"lockTryAcquire", true, false},
		{"segmentTransactionalReplace", false, false}, {"segmentTransactionalReplace", true, true},
	}
)

// interrupt meets each fault once, and checks that two days are then as before or both written.
func (w *writer) interrupt(strike func(), verify func(fault writeFault, result harness.Result)) {
	var armed atomic.Pointer[writeFault]
	w.relayOverlord(func(call overlordCall) bool {
		fault := armed.Load()
		if fault == nil || fault.step != call.step || !armed.CompareAndSwap(fault, nil) {
			return true
		}
		if fault.after {
			call.forward()
		}
		strike()
		return false
	})
	w.both(hours(1, 48, -100))
	for i, fault := range append(appendFaults, replaceFaults...) {
		sql := hours(1, 48, 100*i)
		if i >= len(appendFaults) {
			sql = "BEGIN; DELETE FROM t;" + sql + "; COMMIT"
		}
		if fault.written {
			w.Exec(w.Oracle, sql)
		}
		armed.Store(&fault)
		_, err := w.Ours.PgConn().Exec(w.t.Context(), sql).ReadAll()
		if armed.Load() != nil {
			w.t.Fatalf("%+v was not reached: %v", fault, err)
		}
		verify(fault, harness.Result{Err: err})
		w.Check(everyRow)
	}
}

func TestCutLinkLeavesAWriteUndoneOrWhole(t *testing.T) {
	w := newWriter(t, "n bigint")
	w.interrupt(func() {}, func(fault writeFault, result harness.Result) {
		if want := map[bool]string{false: "08006"}[fault.written]; result.Code() != want {
			t.Errorf("%+v: got %q, want %q: %s", fault, result.Code(), want, result.Message())
		}
	})
	w.check(everyRow)
}

func TestCommitOfUnknownOutcomeKeepsItsFiles(t *testing.T) {
	w := newWriter(t, "n bigint")
	var cut atomic.Bool
	w.relayOverlord(func(call overlordCall) bool {
		if call.step == "segmentTransactionalAppend" {
			call.forward()
			cut.Store(len(w.published()) > 0) // the task may have run out of time
		}
		return !cut.Load()
	})
	w.refuses(w.Ours, hours(1, 5, 0), "08007", "not known whether")
	cut.Store(false)
	w.Exec(w.Oracle, hours(1, 5, 0))
	w.both("DELETE FROM t WHERE __time < '2020-01-01'") // which sweeps
	w.check(everyRow)
}

func TestKilledProxyLeavesAWriteUndoneOrWhole(t *testing.T) {
	w := newWriter(t, "n bigint")
	var running atomic.Pointer[harness.Proxy]
	running.Store(w.Proxy)
	dataDir := w.Proxy.DataDir
	w.interrupt(func() { running.Load().Stop() }, func(writeFault, harness.Result) {
		running.Store(harness.Start(t, "--data-dir", dataDir))
		w.Ours = testserver.Connect(t, running.Load().URL(w.Oracle.Config().Database)+"&TimeZone=UTC")
	})
	w.check(everyRow)
}

func TestNextWriteRemovesTheFilesOfAKilledOne(t *testing.T) {
	w := newWriter(t, "n bigint", "--memory-limit", "512MB")
	const large = "BEGIN; INSERT INTO t SELECT timestamptz '2026-01-01 00:00Z' + i * interval '1 second', i FROM generate_series(1, 150000) i"
	w.Exec(w.Ours, large)
	staged := w.strays()
	w.Exec(testserver.Connect(t, w.URL), "DELETE FROM t")
	if now := w.strays(); len(staged) == 0 || len(now) != len(staged) {
		t.Fatalf("a running write had %d files, and has %d after another write", len(staged), len(now))
	}
	w.Proxy.Stop()
	w.Ours = testserver.Connect(t, harness.Start(t, "--data-dir", w.Proxy.DataDir).URL("any")+"&TimeZone=UTC")
	w.both(hours(1, 1, 0))
	w.wantNoStrays()
	w.Check(everyRow)
}

func TestWriteOutlastsItsTask(t *testing.T) {
	w := newWriter(t, "n bigint")
	delayed := map[string]bool{}
	var mutex sync.Mutex
	w.relayOverlord(func(call overlordCall) bool {
		mutex.Lock()
		defer mutex.Unlock()
		if call.step != "task" && call.step != "shutdown" && call.step != "segmentListUsed" && !delayed[call.step] {
			delayed[call.step] = true
			var request struct{ Task struct{ ID string } }
			if err := json.Unmarshal(call.body, &request); err != nil || w.awaitEnd(request.Task.ID) != nil {
				return false
			}
		}
		return true
	})
	w.both(hours(1, 24, 0), "BEGIN", "DELETE FROM t WHERE __time >= '2026-01-02'", hours(2, 24, 100), "COMMIT")
	w.Check(everyRow)
	w.wantNoStrays()
}

func (w *writer) awaitEnd(task string) error {
	return testserver.Poll("the end of "+task, func() (bool, error) {
		var reply struct{ Status struct{ Status string } }
		err := w.cluster.Call(http.MethodGet, w.cluster.Coordinator+"/druid/indexer/v1/task/"+url.PathEscape(task)+"/status", nil, &reply)
		return reply.Status.Status != "RUNNING", err
	})
}

// An indexer keeps the slot of a task that was shut down until the task's time is up.
func TestWritesTakeOneWorkerSlotForAMoment(t *testing.T) {
	w := newWriter(t, "n bigint")
	var mutex sync.Mutex
	var busyUntil time.Time
	w.relayOverlord(func(call overlordCall) bool {
		var task struct{ RunTime time.Duration }
		if call.step == "task" && json.Unmarshal(call.body, &task) == nil {
			mutex.Lock()
			defer mutex.Unlock()
			if time.Now().Before(busyUntil) || busyUntil.IsZero() && task.RunTime*time.Millisecond > time.Second {
				t.Errorf("a task of %d ms comes %v before the last one's time is up", task.RunTime, time.Until(busyUntil))
			}
			busyUntil = time.Now().Add(task.RunTime * time.Millisecond)
		}
		return true
	})
	var clients sync.WaitGroup
	for i := range 4 {
		conn := testserver.Connect(t, w.URL+"&TimeZone=UTC")
		w.Exec(w.Oracle, hours(1, 2, 10*i))
		clients.Go(func() {
			if _, err := conn.Exec(t.Context(), hours(1, 2, 10*i)); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	w.Check(everyRow)
	start := time.Now()
	w.must(testserver.Poll("the worker's slots", func() (bool, error) {
		var workers []struct{ RunningTasks []string }
		var ours []struct{ ID string }
		err := errors.Join(w.cluster.Call(http.MethodGet, w.cluster.Coordinator+"/druid/indexer/v1/workers", nil, &workers),
			w.cluster.Call(http.MethodGet, w.cluster.Coordinator+"/druid/indexer/v1/tasks?datasource="+w.datasource, nil, &ours))
		return err == nil && !slices.ContainsFunc(ours, func(task struct{ ID string }) bool { return slices.Contains(workers[0].RunningTasks, task.ID) }), err
	}))
	if took := time.Since(start); took > 2*time.Minute {
		t.Errorf("a slot was kept for %v", took)
	}
}

func TestWriteWaitsForAnotherTasksLock(t *testing.T) {
	w := newWriter(t, "n bigint")
	holder := testserver.JSON{"type": "noop", "id": "holder_" + w.datasource, "dataSource": w.datasource, "runTime": 30_000}
	tasks := w.cluster.Coordinator + "/druid/indexer/v1/"
	w.must(w.cluster.Call(http.MethodPost, tasks+"task", holder, nil))
	w.must(w.cluster.Call(http.MethodPost, tasks+"action", testserver.JSON{"task": holder, "action": testserver.JSON{"type": "lockTryAcquire", "lockType": "EXCLUSIVE", "interval": "2026-01-01/2026-01-02"}}, nil))
	refused := make(chan struct{}, 100)
	w.relayOverlord(func(call overlordCall) bool {
		if call.step == "shutdown" {
			refused <- struct{}{}
		}
		return true
	})
	done := make(chan error)
	run := func() {
		_, err := w.Ours.Exec(context.WithoutCancel(t.Context()), hours(1, 48, 0))
		done <- err
	}
	go run()
	<-refused
	w.must(w.Ours.PgConn().CancelRequest(t.Context()))
	if result := (harness.Result{Err: <-done}); result.Code() != "57014" || len(w.published()) > 0 {
		t.Fatalf("a cancelled write gave %q, and published %v", result.Code(), w.published())
	}
	w.wantNoStrays()
	go run()
	<-refused
	w.must(w.cluster.Call(http.MethodPost, tasks+"task/holder_"+w.datasource+"/shutdown", nil, nil))
	w.must(<-done)
	w.Exec(w.Oracle, hours(1, 48, 0))
	w.Check(everyRow)
}

func (w *writer) compaction(interval string) testserver.JSON {
	return testserver.JSON{
		"type": "compact", "dataSource": w.datasource,
		"ioConfig": testserver.JSON{"type": "compact", "inputSpec": testserver.JSON{"type": "interval", "interval": interval}},
	}
}

// A write takes the locks of a compaction away, unless that has concurrent locks.
func TestWritesWhileDruidCompacts(t *testing.T) {
	for _, concurrent := range []bool{false, true} {
		t.Run(fmt.Sprint("concurrent locks ", concurrent), func(t *testing.T) {
			w := newWriter(t, "n bigint")
			w.both(hours(1, 48, 0), hours(1, 48, 100))
			task := w.compaction("2026-01-01/2026-01-02") // one chunk, as in automatic compaction
			task["id"], task["context"] = "compact_"+w.datasource, testserver.JSON{"useConcurrentLocks": concurrent}
			compacted := make(chan error, 1)
			go func() { compacted <- w.cluster.RunTasks(task) }()
			for i := 2; len(compacted) == 0 && (concurrent || i < 12); i++ {
				w.both(hours(1, 48, 100*i))
				w.Check(everyRow)
			}
			if len(compacted) == 0 { // a compaction that has lost its locks tries to publish for minutes before it fails
				_ = w.cluster.Call(http.MethodPost, w.cluster.Coordinator+"/druid/indexer/v1/task/compact_"+w.datasource+"/shutdown", nil, nil)
			}
			if err := <-compacted; concurrent {
				w.must(err)
			} else {
				w.must(w.cluster.RunTasks(w.compaction("2026-01-01/2026-01-03")))
			}
			w.check(everyRow)
		})
	}
}
