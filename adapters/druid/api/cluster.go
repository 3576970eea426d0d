// Package api calls the HTTP services of a Druid cluster.
package api

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/dial"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// The server options that name services.
const (
	CoordinatorOption = "coordinator_url"
	OverlordOption    = "overlord_url"
)

const (
	caParameter     = "tls_ca"
	idleConnections = 64
	// Jetty drops a connection that is idle for five minutes, and a load balancer often after one.
	idleTimeout  = 50 * time.Second
	maxRedirects = 5
)

// Cluster holds the services of one foreign server. They share credentials and connections.
type Cluster struct {
	Name   string // of the foreign server
	Broker *Client
	// Coordinator is nil without coordinator_url. Without overlord_url, Overlord is
	// the coordinator, which passes such calls on.
	Coordinator, Overlord *Client
}

// Open does not use the network.
func Open(server fdw.Server) (*Cluster, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, invalid("server %q has an invalid URL", server.Name)
	}
	if err := CheckURL(address); err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:         dial.Server(server.Name).Within(relational.ConnectTimeout),
		TLSHandshakeTimeout: relational.ConnectTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true, // gzip would halve the rate at which a broker sends rows
		ReadBufferSize:      64 << 10,
	}
	if file := address.Query().Get(caParameter); file != "" {
		pem, err := os.ReadFile(file)
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalid("%s of server %q is not a readable file of PEM certificates", caParameter, server.Name).WithDetail("%v", cmp.Or[any](err, file))
		}
	}
	web := &http.Client{Transport: transport, CheckRedirect: followLeader}
	client := func(role, base string) *Client {
		if base == "" {
			return nil
		}
		return &Client{server: server.Name, role: role, base: strings.TrimRight(base, "/"), user: server.User, password: server.Password, http: web}
	}
	coordinator := server.Options[CoordinatorOption]
	return &Cluster{
		Name:        server.Name,
		Broker:      client("broker", brokerURL(address)),
		Coordinator: client("coordinator", coordinator),
		Overlord:    client("overlord", cmp.Or(server.Options[OverlordOption], coordinator)),
	}, nil
}

// Close drops the idle connections.
func (c *Cluster) Close() { c.Broker.http.CloseIdleConnections() }

func brokerURL(address *url.URL) string {
	scheme, port := "http", "8082"
	if address.Scheme == "druids" {
		scheme, port = "https", "8282"
	}
	return scheme + "://" + net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), port)) + address.EscapedPath()
}

// followLeader lets a coordinator or overlord on standby send a call to the leader, which needs the credentials too.
func followLeader(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return errors.New("too many redirects")
	case via[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("refused a redirect to an address without TLS")
	case next.Response.StatusCode != http.StatusTemporaryRedirect:
		return http.ErrUseLastResponse // not Druid's, but perhaps a login page's
	}
	if user, password, ok := via[0].BasicAuth(); ok {
		next.SetBasicAuth(user, password)
	}
	return nil
}

// CheckURL checks the URL of a foreign server.
func CheckURL(address *url.URL) error {
	for name := range address.Query() {
		if name != caParameter {
			return invalid("a Druid URL has no parameter %q", name).WithHint("Its only parameter is %s.", caParameter)
		}
	}
	if address.Hostname() == "" {
		return invalid("a Druid URL must name a broker or a router").WithHint("Write it as druid://host:8082, or with TLS as druids://host:8282.")
	}
	return nil
}

// CheckServiceURL checks the value of an option that names a service.
func CheckServiceURL(value string) error {
	switch address, err := url.Parse(value); {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return errors.New("it must be a URL such as http://host:8081")
	case address.User != nil || address.RawQuery != "":
		return errors.New("it must have no credentials or parameters: those of the user mapping are used")
	}
	return nil
}

func invalid(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}
