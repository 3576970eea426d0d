package mongodb_test

import (
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// slowLink gives an address at which a server's replies arrive at 5 MB a second at most.
func slowLink(t *testing.T, address string) string {
	target, listener := must(url.Parse(address)), must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	host := target.Host
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", host)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		for ; err == nil; time.Sleep(12 * time.Millisecond) {
			_, err = io.CopyN(client, server, 64<<10)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	target.Host, target.RawQuery = listener.Addr().String(), "directConnection=true"
	return target.String()
}

func TestSlowLinkChangesThePlan(t *testing.T) {
	t.Parallel()
	address := testserver.MongoDB(t)
	direct := testserver.ConnectMongo(t, address)
	documents := make([]bson.D, 101_000)
	for i := range documents {
		documents[i] = d("_id", i, "g", i%3, "items", bson.A{d("n", i, "pad", strings.Repeat("x", 50)), nil})
	}
	documents[7][0].Value = "an _id outside both ranges"
	must(direct.Collection("t").InsertMany(t.Context(), documents))
	w := newWorld(t, slowLink(t, address))
	w.exec(`CREATE FOREIGN TABLE t (_id text, g int) SERVER mongodb;
		CREATE FOREIGN TABLE items (i int OPTIONS (position '1'), "items.n" int) SERVER mongodb OPTIONS (table 't', unwind 'items')`)
	const scan, grouped = "SELECT count(DISTINCT _id) FROM t WHERE random() < 2", "SELECT g, max(_id) FROM t GROUP BY g ORDER BY g"
	w.expectRemote(scan, " beside ", false)
	w.expectRemote(grouped, "$group", false)
	w.expectRemote("SELECT * FROM items", "$unwind", false)
	w.exec(scan)

	w.expectRemote(scan, " beside ", true)
	w.expectRemote(grouped, "$group", true)
	w.expectRemote("SELECT * FROM items", "$unwind", true)
	for sql, want := range map[string]string{
		scan:    "101000",
		grouped: "0|99999 1|an _id outside both ranges 2|99998",
		`SELECT sum(i), count("items.n") FROM items WHERE random() < 2`: "101000|101000",
	} {
		if got := w.run(sql); strings.Join(got.Lines(), " ") != want {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
	status := must(direct.RunCommand(t.Context(), d("serverStatus", 1)).Raw())
	if packed := status.Lookup("network", "compression", "snappy", "compressor", "bytesIn").AsInt64(); packed < 1<<20 {
		t.Errorf("the server compressed only %d bytes for the slow link", packed)
	}
}
