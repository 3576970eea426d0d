package remote

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/pgweave/pgweave/adapters/internal/dial"
)

// link dials the driver's connections, and times the large replies on them.
type link struct {
	server dial.Server

	mu       sync.Mutex
	loopback bool
	speed    float64 // bytes a second; 0 until a reply has been timed
}

// The speeds assumed before any has been seen.
const (
	gigabit       = 125e6
	loopbackSpeed = 2e9
)

// timedReply is the least reply whose time is more transfer than noise.
const timedReply = 256 << 10

// Below compressBelow, Snappy spares more time than it takes. It shrinks projected
// documents, which repeat their field names, by about compressionRatio.
const (
	compressBelow    = 250e6
	compressionRatio = 3
)

func (l *link) isSlow() bool { return l.bytesPerSecond() < compressBelow }

// LinkSpeed is how many bytes of documents can come from the server in a second.
func (c *Client) LinkSpeed() float64 {
	if c.link.isSlow() {
		return c.link.bytesPerSecond() * compressionRatio
	}
	return c.link.bytesPerSecond()
}

func (l *link) bytesPerSecond() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.speed > 0:
		return l.speed
	case l.loopback:
		return loopbackSpeed
	}
	return gigabit
}

// DialContext implements the driver's dialer.
func (l *link) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := l.server.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	peer, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loopback = !isTCP || peer.IP.IsLoopback()
	return &timedConn{Conn: conn, link: l}, nil
}

func (l *link) observe(speed float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.speed == 0 {
		l.speed = speed
	}
	l.speed += (speed - l.speed) / 4
}

// timedConn times a reply from its first byte, so the server's own work is not counted.
type timedConn struct {
	net.Conn
	link *link

	mu          sync.Mutex
	first, last time.Time
	bytes       int
}

func (c *timedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last = time.Now(); c.bytes == 0 {
		c.first = c.last
	}
	c.bytes += n
	return n, err
}

// Write begins the next request, so the reply before it is complete.
func (c *timedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	if elapsed := c.last.Sub(c.first); c.bytes >= timedReply && elapsed > 0 {
		c.link.observe(float64(c.bytes) / elapsed.Seconds())
	}
	c.bytes = 0
	c.mu.Unlock()
	return c.Conn.Write(p)
}
