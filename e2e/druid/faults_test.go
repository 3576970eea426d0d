package druid

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// addServer declares the table name, on a new server of that name.
func addServer(w *harness.World, name, address, options, mapping, datasource string) {
	w.Exec(w.Ours, fmt.Sprintf(`CREATE SERVER %s FOREIGN DATA WRAPPER druid OPTIONS (url '%s' %s);
		CREATE USER MAPPING FOR PUBLIC SERVER %[1]s %[4]s;
		CREATE FOREIGN TABLE %[1]s (__time timestamptz, n bigint) SERVER %[1]s OPTIONS (table '%[5]s')`, name, address, options, mapping, datasource))
}

func mustPost(t *testing.T, c *testserver.DruidCluster, address string, request any) {
	t.Helper()
	if err := c.Call(http.MethodPost, address, request, nil); err != nil {
		t.Fatal(err)
	}
}

const twoDays = `{"__time":"2026-01-01","n":1}` + "\n" + `{"__time":"2026-01-02","n":2}`

func TestUnavailableSegments(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "unavailable")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: twoDays})
	w := harness.New(t)
	w.Exec(w.Ours, "SET pgweave.druid_read = broker")
	listers := map[string]string{"alone": "", "coordinated": ", coordinator_url '" + c.Coordinator + "'", "stored": ", metadata_url '" + c.Metadata + "'"}
	for server, option := range listers {
		addServer(w, server, c.URL(), option+", segment_wait '0s'", "", name)
		wantLines(t, w, "SELECT sum(n) FROM "+server, "3")
	}
	addServer(w, "patient", c.URL(), ", segment_wait '4m'", "", name)
	w.Exec(w.Ours, fmt.Sprintf("IMPORT FOREIGN SCHEMA druid LIMIT TO (%s) FROM SERVER alone INTO public", name))
	metadata, _ := url.Parse(c.Metadata)
	password, _ := metadata.User.Password()
	wantLines(t, w, "SELECT count(*) FROM pg_foreign_server WHERE srvoptions::text LIKE '%"+password+"%'", "0")

	unload := func(interval string, left int) {
		mustPost(t, c, c.Coordinator+"/druid/coordinator/v1/rules/"+name, []testserver.JSON{
			{"type": "loadByInterval", "interval": interval, "tieredReplicants": testserver.JSON{}, "useDefaultTierForNull": false},
		})
		waitUntil(t, "the broker to lose segments", func() bool {
			var served []any
			return c.Call(http.MethodGet, c.Broker+"/druid/v2/datasources/"+name+"/candidates?intervals=2026/2027", nil, &served) == nil && len(served) == left
		})
	}
	unload("2026-01-02/2026-01-03", 1)
	for server := range listers {
		wantFailure(t, w, "SELECT sum(n) FROM "+server, pgerrcode.ObjectNotInPrerequisiteState, name+"_2026-01-02")
		wantFailure(t, w, "SELECT n FROM "+server, pgerrcode.ObjectNotInPrerequisiteState, name+"_2026-01-02")
		wantLines(t, w, "SELECT sum(n) FROM "+server+" WHERE __time < '2026-01-02'", "1")
	}
	unload("2026/2027", 0)
	w.Exec(w.Ours, "CALL pgweave.refresh('public')")
	wantFailure(t, w, "SELECT count(n) FROM "+name, pgerrcode.ObjectNotInPrerequisiteState, "unavailable")
	w.Exec(w.Ours, "SET pgweave.druid_read = auto")
	wantLines(t, w, "SELECT sum(n) FROM coordinated", "3")

	mustPost(t, c, c.Coordinator+"/druid/coordinator/v1/rules/"+name, []any{})
	wantLines(t, w, "SELECT sum(n) FROM patient", "3")
}

// Historicals drop a segment some time after it was marked as unused.
func TestDeletedRowsAreGoneAtOnce(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "deleted")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: twoDays})
	w := harness.New(t)
	w.Exec(w.Ours, "SET pgweave.druid_read = broker")
	addServer(w, "t", c.URL(), ", coordinator_url '"+c.Coordinator+"', max_connections '1'", "", name) // checks need no place of their own
	wantLines(t, w, "SELECT count(*), sum(n) FROM t", "2|3")
	for _, step := range []struct{ interval, left string }{{"2026-01-02/2026-01-03", "1|1"}, {"2026/2027", "0|NULL"}} {
		mustPost(t, c, c.DatasourceURL(name)+"/markUnused", testserver.JSON{"interval": step.interval})
		wantLines(t, w, "SELECT count(*), sum(n) FROM t", step.left)
		wantLines(t, w, "SELECT n FROM t WHERE __time = '2026-01-02'")
	}
}

func TestLoginAndTLS(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name, other := c.Datasource(t, "guarded"), c.Datasource(t, "other")
	security := c.Coordinator + "/druid-ext/basic-security/"
	for _, call := range []struct {
		path    string
		request any
	}{
		{"authentication/db/basic/users/" + name, nil},
		{"authentication/db/basic/users/" + name + "/credentials", testserver.JSON{"password": "sésame 1"}},
		{"authorization/db/basic/users/" + name, nil},
		{"authorization/db/basic/roles/" + name, nil},
		{"authorization/db/basic/roles/" + name + "/permissions", []testserver.JSON{{"resource": testserver.JSON{"type": "DATASOURCE", "name": name}, "action": "READ"}}},
		{"authorization/db/basic/users/" + name + "/roles/" + name, nil},
	} {
		mustPost(t, c, security+call.path, call.request)
	}
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: twoDays})
	w := harness.New(t)
	w.Exec(w.Ours, "SET pgweave.druid_read = broker")
	secure, login := strings.Replace(c.TLSBroker, "https", "druids", 1), "OPTIONS (user '"+name+"', password 'sésame 1')"
	addServer(w, "reader", secure+"?tls_ca="+c.CAFile, "", login, name)
	addServer(w, "coordinated", c.URL(), ", coordinator_url '"+c.Coordinator+"'", login, name)
	addServer(w, "forbidden", c.URL(), "", login, other)
	addServer(w, "mistaken", c.URL(), "", "OPTIONS (user '"+name+"', password 'wrong')", name)
	addServer(w, "untrusted", secure, "", login, name)
	waitUntil(t, "the broker to learn of the user", func() bool {
		code := ask(w, "SELECT FROM reader").Code()
		return code != pgerrcode.InvalidPassword && code != pgerrcode.InsufficientPrivilege
	})
	wantLines(t, w, "SELECT sum(n) FROM reader", "3")
	wantLines(t, w, "SELECT sum(n) FROM coordinated", "3")
	w.Exec(w.Ours, "IMPORT FOREIGN SCHEMA druid FROM SERVER reader INTO public")
	wantLines(t, w, "SELECT n FROM "+name+" ORDER BY 1", "1", "2")
	wantFailure(t, w, "SELECT * FROM forbidden", pgerrcode.InsufficientPrivilege, "forbidden")
	wantFailure(t, w, "SELECT * FROM mistaken", pgerrcode.InvalidPassword, "mistaken")
	wantFailure(t, w, "SELECT * FROM untrusted", pgerrcode.SQLClientUnableToEstablishSQLConnection, "certificate")
}

// relay passes calls to the broker. It lets a test change the body of each scan and group query, and the answer.
type relay struct {
	request   atomic.Pointer[func(query testserver.JSON)]
	response  atomic.Pointer[func(body []byte) []byte]
	cancelled sync.Map // by query ID, the status of its DELETE
}

func startRelay(t *testing.T, c *testserver.DruidCluster) (*relay, string) {
	r := &relay{}
	broker, _ := url.Parse(c.Broker)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		var query testserver.JSON
		_ = json.Unmarshal(body, &query) // not every call has one
		ours := query["batchSize"] != nil || query["aggregations"] != nil
		if change := r.request.Load(); ours && change != nil {
			(*change)(query)
			body, _ = json.Marshal(query)
		}
		in.Body, in.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy := httputil.NewSingleHostReverseProxy(broker)
		proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
		proxy.ModifyResponse = func(answer *http.Response) error {
			if in.Method == http.MethodDelete {
				r.cancelled.Store(path.Base(in.URL.Path), answer.StatusCode)
			}
			change := r.response.Load()
			if !ours || change == nil {
				return nil
			}
			whole, err := io.ReadAll(answer.Body)
			answer.Body, answer.Trailer = io.NopCloser(bytes.NewReader((*change)(whole))), nil
			answer.Header.Del("Content-Length")
			return err
		}
		proxy.ServeHTTP(out, in)
	}))
	t.Cleanup(server.Close)
	return r, strings.Replace(server.URL, "http", "druid", 1)
}

func TestBrokenReplies(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "broken")
	const rows = 30000
	var lines strings.Builder
	for n := range rows {
		fmt.Fprintf(&lines, `{"__time":%d,"n":%d}`+"\n", 1767225600000+n, n)
	}
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: lines.String()})
	r, address := startRelay(t, c)
	w := harness.New(t)
	addServer(w, "t", address, "", "", name)
	compute := func(expression string) *func(testserver.JSON) {
		return new(func(query testserver.JSON) {
			query["virtualColumns"] = []testserver.JSON{{"type": "expression", "name": "n", "expression": expression, "outputType": "LONG"}}
		})
	}

	t.Run("Druid fails after status 200", func(t *testing.T) {
		r.request.Store(compute(fmt.Sprintf("1 / (__time - %d)", 1767225600000+rows-1)))
		defer r.request.Store(nil)
		wantFailure(t, w, "SELECT __time, n FROM t", pgerrcode.ConnectionFailure, "incomplete")
	})

	t.Run("a reply that ends at any bracket", func(t *testing.T) {
		defer r.response.Store(nil)
		for _, sql := range []string{"SELECT n FROM t WHERE n < 3", "SELECT n, count(*) FROM t WHERE n < 3 GROUP BY 1", "SELECT count(*) FROM t"} {
			var whole atomic.Bool
			for brackets := 0; !whole.Load(); brackets++ {
				r.response.Store(new(func(body []byte) []byte {
					end := 0
					for range brackets {
						end += bytes.IndexAny(body[end:], "[]{}") + 1
					}
					whole.Store(end == len(bytes.TrimSpace(body)))
					return body[:end]
				}))
				if got := ask(w, sql); whole.Load() != (got.Err == nil) || got.Err != nil && got.Code() != pgerrcode.ConnectionFailure {
					t.Fatalf("%s, cut after %d brackets: %s", sql, brackets, got)
				}
			}
		}
	})

	t.Run("cancel", func(t *testing.T) {
		var id atomic.Value
		r.request.Store(new(func(query testserver.JSON) {
			id.Store(query["context"].(testserver.JSON)["queryId"])
		}))
		defer r.request.Store(nil)
		r.response.Store(new(func(body []byte) []byte {
			<-t.Context().Done() // the reply is held back, as if the query were slow
			return body
		}))
		answer := make(chan harness.Result)
		go func() { answer <- ask(w, "SELECT max(n) FROM t") }()
		waitUntil(t, "the query to reach Druid", func() bool { return id.Load() != nil })
		if err := w.Ours.PgConn().CancelRequest(t.Context()); err != nil {
			t.Error(err)
		}
		if got := <-answer; got.Code() != pgerrcode.QueryCanceled {
			t.Errorf("got %s", got)
		}
		waitUntil(t, "Druid to accept the cancellation", func() bool {
			status, _ := r.cancelled.Load(id.Load())
			return status == http.StatusAccepted
		})
	})
}
