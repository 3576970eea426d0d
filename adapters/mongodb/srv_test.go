package mongodb_test

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/pgweave/pgweave/adapters/mongodb"
	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/fdw"
)

// serveDNS makes every name of this process lead to one port on loopback, until the test ends.
func serveDNS(t *testing.T, port uint16) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	records := map[dnsmessage.Type]dnsmessage.ResourceBody{
		dnsmessage.TypeSRV: &dnsmessage.SRVResource{Target: dnsmessage.MustNewName("node.cluster.test."), Port: port},
		dnsmessage.TypeA:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
	}
	go func() {
		for buffer := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, peer, err := socket.ReadFrom(buffer)
			if err != nil || m.Unpack(buffer[:n]) != nil {
				return
			}
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			if q := m.Questions[0]; records[q.Type] != nil {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: records[q.Type]}}
			}
			reply, _ := m.Pack()
			_, _ = socket.WriteTo(reply, peer)
		}
	}()
	usual := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}}
	t.Cleanup(func() {
		net.DefaultResolver = usual
		socket.Close()
	})
}

func TestSRV(t *testing.T) {
	direct := testserver.MongoDB(t)
	db := testserver.ConnectMongo(t, direct)
	if _, err := db.Collection("t").InsertOne(t.Context(), bson.M{"n": 1}); err != nil {
		t.Fatal(err)
	}
	serveDNS(t, netip.MustParseAddrPort(strings.Split(direct, "/")[2]).Port())
	address := &url.URL{Scheme: "mongodb+srv", Host: "db.cluster.test", Path: "/" + db.Name(), RawQuery: "tls=false&srvServiceName=shop"}
	name, err := mongodb.Wrapper.RemoteSchema(address)
	if err != nil {
		t.Fatal(err)
	}
	source, err := mongodb.Wrapper.Open(fdw.Server{Name: "shop", URL: address.String()})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	if found, err := source.Describe(t.Context(), fdw.DescribeRequest{Schema: name}); err != nil || len(found.Tables) != 1 {
		t.Errorf("got %v, %v; want the table t", found, err)
	}
}
