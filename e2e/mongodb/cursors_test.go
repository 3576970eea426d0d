package mongodb_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// activity counts pgweave's idle cursors and running reads.
func (w world) activity() int {
	reply := w.admin(`{"aggregate": 1, "cursor": {}, "pipeline": [{"$currentOp": {"idleCursors": true}}, {"$match": {"ns": "shop.t"}}]}`)
	return len(must(reply.Lookup("cursor", "firstBatch").Array().Values()))
}

func TestCursors(t *testing.T) {
	t.Parallel()
	server := must(testserver.StartMongo(testserver.Mongo7, "--setParameter", "cursorTimeoutMillis=1", "--setParameter", "clientCursorMonitorFrequencySecs=1"))
	t.Cleanup(server.Stop)
	w := newWorld(t, server.URL("shop"))
	const documents = 12_000
	w.insert("t", documents, func(i int) bson.D { return d("_id", i, "pad", strings.Repeat("x", 4000)) })
	// One is slow to give its first batch, and one its second.
	slow := func(name, from string) string {
		return "CREATE FOREIGN TABLE " + name + ` (n int) SERVER mongodb OPTIONS (table 't', pipeline '[{"$project": {"n": {"$reduce": {
			"input": {"$range": [0, {"$cond": [{"$gt": ["$_id", ` + from + `]}, 150000, 0]}]}, "initialValue": 0, "in": "$$this"}}}}]');`
	}
	w.exec("CREATE FOREIGN TABLE t (_id int, pad text) SERVER mongodb;" + slow("first", "0") + slow("second", "3000"))
	busy, idle := func() bool { return w.activity() > 0 }, func() bool { return w.activity() == 0 }
	const open = "BEGIN; DECLARE c CURSOR FOR SELECT _id, pad FROM t; FETCH 1 FROM c"

	w.exec(open)
	time.Sleep(2500 * time.Millisecond) // two rounds of the server's search for idle cursors
	if !busy() {
		t.Error("a slow client's rows were all read ahead")
	}
	if rest := w.run("FETCH ALL FROM c"); len(rest.Rows) != documents-1 {
		t.Errorf("a slow client got %d more rows: %v", len(rest.Rows), rest.Err)
	}
	w.exec("COMMIT;" + open + "; ROLLBACK")
	eventually(t, "a closed cursor was killed", idle)

	other := testserver.Connect(t, w.URL)
	w.Exec(other, open)
	must(0, other.PgConn().Conn().Close())
	eventually(t, "a lost client's cursor was killed", idle)

	for _, table := range []string{"first", "second"} {
		answer := make(chan harness.Result)
		go func() { answer <- w.run("SELECT n FROM " + table) }()
		eventually(t, "the query started", busy)
		time.Sleep(300 * time.Millisecond)
		must(0, w.Ours.PgConn().CancelRequest(context.Background()))
		if got := <-answer; got.Code() != "57014" {
			t.Errorf("a cancelled query gave %s", got)
		}
		eventually(t, "the cancelled read of "+table+" stopped", idle)
	}

	w.exec(open)
	must(0, w.Mongo().Client().Disconnect(t.Context())) // later it would wait for the server
	server.Stop()
	if rest := w.run("FETCH ALL FROM c"); !strings.HasPrefix(rest.Code(), "08") {
		t.Errorf("after the server's end the result had %d rows and the error %v", len(rest.Rows), rest.Err)
	}
}
