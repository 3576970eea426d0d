package remote_test

import (
	"net/url"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw"
)

// The server drops a session, with its cursors, after 30 idle minutes.
func TestWaitingCursorRenewsItsSession(t *testing.T) {
	address := testserver.MongoDB(t)
	db := testserver.ConnectMongo(t, address)
	const count = 3000
	if _, err := db.Collection("t").InsertOne(t.Context(), bson.M{"xs": make([]int, count)}); err != nil {
		t.Fatal(err)
	}
	parsed, _ := url.Parse(address)
	client := remote.NewClient(fdw.Server{}, parsed)
	client.KeepAlive = 10 * time.Millisecond
	defer client.Close()
	stream, err := client.Read(t.Context(), remote.Request{
		Namespace: schema.Namespace{Database: db.Name(), Collection: "t"}, Stages: []remote.Stage{{Key: "$unwind", Value: "$xs"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for renewals, deadline := int64(0), time.Now().Add(time.Minute); renewals < 2; time.Sleep(client.KeepAlive) {
		status, err := db.RunCommand(t.Context(), bson.M{"serverStatus": 1}).Raw()
		if err != nil || time.Now().After(deadline) {
			t.Fatal("the session was not renewed: ", err)
		}
		counters := status.Lookup("metrics", "commands", "refreshSessions").Document()
		renewals = counters.Lookup("total").AsInt64() - counters.Lookup("failed").AsInt64()
	}
	if all, err := document.Collect(stream); err != nil || all.Count != count {
		t.Errorf("got %d documents, %v", all.Count, err)
	}
}
