// Package dial opens the network connections to sources.
package dial

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

var open = promauto.NewGaugeVec(prometheus.GaugeOpts{
	Name: "pgweave_source_connections", Help: "Open TCP connections to a source, busy or idle.",
}, []string{"server"})

// A host that vanishes sends no reset. The probes end a wait for it after 25 seconds.
var dialer = net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}}

// Server dials for the foreign server of this name.
type Server string

// DialContext has the form that drivers and net/http ask for.
func (s Server) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, address)
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	gauge := open.WithLabelValues(string(s))
	gauge.Inc()
	return &counted{tcp, sync.OnceFunc(gauge.Dec)}, nil
}

// Within dials with a time limit, for net/http, which has none of its own.
func (s Server) Within(limit time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return s.DialContext(ctx, network, address)
	}
}

// counted keeps the socket's own methods, by which drivers check an idle connection.
type counted struct {
	*net.TCPConn
	closed func()
}

func (c *counted) Close() error {
	c.closed()
	return c.TCPConn.Close()
}
