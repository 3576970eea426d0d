package harness

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Cable forwards connections to a source, and can make one fail at a chosen byte.
type Cable struct {
	Address string // host:port, in place of the source's

	open     atomic.Int64
	bothWays atomic.Bool
	mu       sync.Mutex
	carried  int64
	at       int64
	fault    Fault
}

// Fault is what happens to a connection. It gives false to end it, and may block to stall it.
type Fault func(*net.TCPConn) (goOn bool)

// Cut closes a connection in good order, as if its result were whole.
func Cut(*net.TCPConn) bool { return false }

// Reset ends a connection as the death of its peer does.
func Reset(conn *net.TCPConn) bool {
	_ = conn.SetLinger(0) // fails if it has ended anyway
	return false
}

// NewCable listens until the test ends.
func NewCable(t testing.TB, source string) *Cable {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	c := &Cable{Address: listener.Addr().String()}
	go func() {
		for client, err := listener.AcceptTCP(); err == nil; client, err = listener.AcceptTCP() {
			go c.forward(client, source)
		}
	}()
	return c
}

// FailAfter plans one fault, for the connection that is in use when the source has sent so many more bytes.
func (c *Cable) FailAfter(bytes int64, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.carried, c.at, c.fault = 0, bytes, fault
}

// CountBothWays makes new connections count what the source receives too, so that a fault can come within a write.
func (c *Cable) CountBothWays() { c.bothWays.Store(true) }

// Mend forgets a planned fault. It gives the bytes that the source has sent since the last call or plan.
func (c *Cable) Mend() (carried int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	carried, c.carried, c.fault = c.carried, 0, nil
	return carried
}

// Open counts the connections that neither end has closed.
func (c *Cable) Open() int { return int(c.open.Load()) }

// carry counts n bytes, and tells how many of them come before a fault.
func (c *Cable) carry(n int) (before int, fault Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.carried += int64(n); c.fault == nil || c.carried <= c.at {
		return n, nil
	}
	fault, c.fault = c.fault, nil
	return n - int(c.carried-c.at), fault
}

func (c *Cable) forward(client *net.TCPConn, source string) {
	c.open.Add(1)
	defer c.open.Add(-1)
	defer client.Close()
	server, err := net.Dial("tcp", source)
	if err != nil {
		return
	}
	// With a small buffer, the source is still at work when the fault comes.
	_ = server.(*net.TCPConn).SetReadBuffer(256 << 10)
	go func() {
		defer server.Close()
		c.pump(server, client, client, c.bothWays.Load())
	}()
	c.pump(client, server, client, true)
}

func (c *Cable) pump(to io.Writer, from io.Reader, client *net.TCPConn, counted bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		before, fault := n, Fault(nil)
		if counted {
			before, fault = c.carry(n)
		}
		_, err = to.Write(buffer[:before])
		if fault != nil {
			if !fault(client) {
				return
			}
			_, err = to.Write(buffer[before:n])
		}
		if err != nil {
			return
		}
	}
}
