// Package faults cuts, stalls and kills a source at successive points of a scan. Each result
// must be whole or an error, the next query must work, and nothing may be left behind.
package faults

import (
	"cmp"
	"flag"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

var count = flag.Int("faults", 30, "the `number` of faults for each kind of source")

// Subject is a source behind a cable.
type Subject struct {
	Proxy *harness.Proxy
	Cable *harness.Cable
	// Table has a bigint id, from 1 to Rows, and a text pad. Together they should fill several batches.
	Server, Table string
	Rows          int
	Setup         string // run on the client's connection, if set
	// Kill ends pgweave's queries from within the source, and Busy counts those queries and their
	// cursors. A source may have neither.
	Kill func()
	Busy func() int
	// Goroutines is their number before the server was first used.
	Goroutines int
}

// The first skips the engine, and the last holds its rows back for their keys.
var queries = []string{
	"SELECT id, pad FROM %s",
	"SELECT count(*), sum(id), max(pad) FROM %s WHERE reverse(pad) <> random()::text",
	"SELECT id, reverse(pad) FROM %s WHERE random() < 2",
	"SELECT count(*), sum(a.id), min(a.pad), max(b.pad) FROM %[1]s a JOIN (SELECT * FROM %[1]s WHERE random() < 2) b USING (id)",
}

type query struct {
	sql   string
	want  []string
	bytes int64
}

type run struct {
	Subject
	t    *testing.T
	conn *pgconn.PgConn
}

// Run injects the faults, and then drops the server.
func Run(t *testing.T, s Subject) {
	r := &run{s, t, testserver.Connect(t, s.Proxy.URL("faults")).PgConn()}
	r.succeed(cmp.Or(s.Setup, "SELECT"))
	if got, want := r.succeed("SELECT count(DISTINCT id), max(id) FROM "+s.Table), fmt.Sprintf("%d|%[1]d", s.Rows); got[0] != want {
		t.Fatalf("%s has %s", s.Table, got)
	}
	var all []query
	for _, format := range queries {
		q := query{sql: fmt.Sprintf(format, s.Table)}
		r.succeed(q.sql) // so that planning has what it caches
		s.Cable.Mend()
		q.want = r.succeed(q.sql)
		if q.bytes = s.Cable.Mend(); q.bytes < int64(s.Rows) {
			t.Fatalf("%s reads only %d bytes from the source", q.sql, q.bytes)
		}
		all = append(all, q)
	}
	outcomes, kinds := map[string]int{}, []string{"cut", "reset", "stall", "stall and cancel", "kill"}
	for i := range *count {
		q, kind := all[i%len(all)], kinds[i%len(kinds)]
		// The square puts more of the points near the start, where the protocol has more states.
		at := q.bytes * int64(i*i) / int64(*count**count)
		outcomes[kind+": "+r.inject(q, kind, at)]++
		if got := r.succeed("SELECT id FROM " + s.Table + " WHERE id = 7"); !slices.Equal(got, []string{"7"}) {
			t.Fatalf("after a %s at byte %d of %s, a lookup gives %s", kind, at, q.sql, got)
		}
	}
	t.Log(outcomes)
	if outcomes["stall and cancel: "+pgerrcode.QueryCanceled] == 0 {
		t.Error("no stall has held up a query")
	}
	r.checkNothingIsLeft()
}

func sortedLines(result harness.Result) []string { return slices.Sorted(slices.Values(result.Lines())) }

func (r *run) succeed(sql string) []string {
	r.t.Helper()
	result := harness.Run(r.conn, sql, nil, false)
	if result.Err != nil {
		r.t.Fatalf("%s: %s %s", sql, result.Code(), result.Message())
	}
	return sortedLines(result)
}

// inject gives the SQLSTATE that the query ends with, or "whole".
func (r *run) inject(q query, kind string, at int64) string {
	answered := make(chan struct{})
	// A late cancel or kill must not hit the next query.
	var acting sync.Mutex
	act := func(action func()) {
		acting.Lock()
		defer acting.Unlock()
		select {
		case <-answered:
		default:
			action()
		}
	}
	r.Cable.FailAfter(at, func(conn *net.TCPConn) bool {
		switch {
		case kind == "cut":
			return harness.Cut(conn)
		case kind == "stall":
			time.Sleep(30 * time.Millisecond)
		case kind == "stall and cancel":
			act(func() { _ = r.conn.CancelRequest(r.t.Context()) }) // if it is lost, the query times out
			<-answered
		case kind == "kill" && r.Kill != nil:
			act(r.Kill)
		default:
			return harness.Reset(conn)
		}
		return true
	})
	result := harness.Run(r.conn, q.sql, nil, false)
	r.Cable.Mend()
	act(func() { close(answered) })

	code := result.Code()
	fromSource := (pgerrcode.IsConnectionException(code) || pgerrcode.IsForeignDataWrapperError(code)) && strings.Contains(result.Message(), r.Server)
	switch {
	case code == "" && slices.Equal(sortedLines(result), q.want):
		return "whole"
	case code == "" || kind == "stall" || !fromSource && (kind != "stall and cancel" || code != pgerrcode.QueryCanceled):
		r.t.Errorf("%s at byte %d of %d\n%s\ngot %.300s %s", kind, at, q.bytes, q.sql, result, result.Message())
	}
	return code
}

func (r *run) checkNothingIsLeft() {
	if r.Busy != nil {
		harness.Await(r.t, "queries and cursors at the source", r.Busy, 0, 0)
	}
	r.Proxy.AwaitMetric(r.t, "pgweave_heavy_queries_running", 0, 0)
	r.Proxy.AwaitMetric(r.t, `pgweave_memory_used_bytes{by="buffers"}`, 0, 0)
	r.Proxy.AwaitNoSpill(r.t)
	// A pool does not close while one of its connections is still lent.
	r.succeed("DROP SERVER " + r.Server + " CASCADE")
	if err := r.conn.Close(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	harness.Await(r.t, "connections to the source", r.Cable.Open, 0, 0)
	const scraping = 3 // the goroutines of a scrape come and go
	r.Proxy.AwaitMetric(r.t, "go_goroutines", 0, r.Goroutines+scraping)
}
