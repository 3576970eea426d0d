package fdwtest

import (
	"io"
	"math"
	"net"
	"sync/atomic"
	"testing"
)

// cable forwards connections to a source, and can cut them.
type cable struct {
	address string
	limit   atomic.Int64 // for the bytes that one connection carries from the source
	epoch   atomic.Int64 // changes when the counting starts again
}

func newCable(t *testing.T, source string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{address: listener.Addr().String()}
	c.mend()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.forward(client, source)
		}
	}()
	return c
}

// cutAfter ends each connection that carries so many more bytes from the source.
func (c *cable) cutAfter(bytes int64) {
	c.epoch.Add(1)
	c.limit.Store(bytes)
}

func (c *cable) mend() { c.cutAfter(math.MaxInt64) }

func (c *cable) forward(client net.Conn, source string) {
	defer client.Close()
	server, err := net.Dial("tcp", source)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	var carried, epoch int64
	for buffer := make([]byte, 32<<10); ; {
		n, err := server.Read(buffer)
		limit := c.limit.Load()
		if now := c.epoch.Load(); now != epoch {
			carried, epoch = 0, now
		}
		if carried += int64(n); err != nil || carried > limit {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}
