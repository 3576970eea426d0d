// Package remote talks to a MongoDB deployment: connections, cursors and cached statistics.
package remote

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/pgweave/pgweave/adapters/internal/dial"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// patience is how long a server may take to be found, or to tidy up. The URL's
// serverSelectionTimeoutMS and connectTimeoutMS override it.
const patience = 4 * time.Second

// Client is one deployment, as one user sees it.
type Client struct {
	server  fdw.Server
	address *url.URL
	link    link
	cache   cache
	// KeepAlive is how often an idle cursor's session is renewed. The server drops one after 30 minutes.
	KeepAlive time.Duration

	deployment atomic.Int32
	connecting sync.Mutex
	// The driver compresses all of a pool's traffic or none, so there may be two pools.
	plain, compressed atomic.Pointer[connection]
}

type connection struct {
	*mongo.Client
	preference      *readpref.ReadPref
	readConcern     string
	hasWriteConcern bool
}

// NewClient does not use the network.
func NewClient(server fdw.Server, address *url.URL) *Client {
	return &Client{server: server, address: address, link: link{server: dial.Server(server.Name)}, KeepAlive: 5 * time.Minute}
}

// Name is the foreign server's.
func (c *Client) Name() string { return c.server.Name }

// Host is what the process lends.
func (c *Client) Host() *fdw.Host { return c.server.Host }

// connect waits for DNS at most. It is put off until the first use, and tried again after a failure.
func (c *Client) connect(compress bool) (*connection, error) {
	pool := &c.plain
	if compress {
		pool = &c.compressed
	}
	if conn := pool.Load(); conn != nil {
		return conn, nil
	}
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if conn := pool.Load(); conn != nil {
		return conn, nil
	}
	settings := options.Client().SetAppName("pgweave").SetDialer(&c.link).
		SetServerSelectionTimeout(patience).SetConnectTimeout(patience).ApplyURI(c.secretURL())
	if compress && settings.Compressors == nil {
		settings.SetCompressors([]string{"snappy"})
	}
	if !settings.WriteConcern.Acknowledged() {
		settings.SetWriteConcern(writeconcern.W1()) // a write must report its count and its errors
	}
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, c.unreachable(err)
	}
	conn := &connection{Client: client, preference: settings.ReadPreference, hasWriteConcern: settings.WriteConcern != nil}
	if conn.preference == nil {
		conn.preference = readpref.Primary()
	}
	// The level "available" would return orphaned documents.
	if concern := settings.ReadConcern; concern != nil && concern.Level != "available" {
		conn.readConcern = concern.Level
	}
	pool.Store(conn)
	return conn, nil
}

func (c *Client) secretURL() string {
	address := *c.address
	if address.Path == "" {
		address.Path = "/"
	}
	switch certificate := strings.Contains(strings.ToUpper(address.RawQuery), "MONGODB-X509"); {
	case certificate && c.server.Password != "":
		address.RawQuery += "&tlsCertificateKeyFilePassword=" + url.QueryEscape(c.server.Password)
	case !certificate && c.server.User != "":
		escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
		return strings.Replace(address.String(), "://", "://"+escape(c.server.User)+":"+escape(c.server.Password)+"@", 1)
	}
	return address.String()
}

// Close ends the connections.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, conn := range []*connection{c.plain.Load(), c.compressed.Load()} {
		if conn != nil {
			_ = conn.Disconnect(ctx) // the sockets are closed whatever it reports
		}
	}
}

// command runs a command that has one reply.
func (c *Client) command(ctx context.Context, database string, command bson.D) (document.Value, error) {
	conn, err := c.connect(false)
	if err != nil {
		return document.Value{}, err
	}
	reply, err := awaitPool(ctx, func() (bson.Raw, error) {
		return conn.Database(database).RunCommand(ctx, command, options.RunCmd().SetReadPreference(conn.preference)).Raw()
	})
	if err != nil {
		return document.Value{}, c.explain(ctx, err)
	}
	return document.Of(reply), nil
}

// awaitPool waits as long for a free connection as other sources do. The driver gives up
// after the time for finding a server, which is short so that one that is down is soon reported.
func awaitPool[T any](ctx context.Context, send func() (T, error)) (T, error) {
	for began := time.Now(); ; {
		if reply, err := send(); !poolIsBusy(err) || ctx.Err() != nil || time.Since(began) > relational.PoolTimeout {
			return reply, err
		}
	}
}

func poolIsBusy(err error) bool {
	_, busy := errors.AsType[topology.WaitQueueTimeoutError](err)
	return busy
}

// Failure is a command that the server refused or could not finish.
type Failure struct {
	Code   int32 // MongoDB's own
	Report *types.Error
}

func (f *Failure) Error() string { return f.Report.Message }
func (f *Failure) Unwrap() error { return f.Report }

// The server's error codes that pgweave acts on.
const (
	codeUnauthorized      = 13
	codeNamespaceNotFound = 26
)

// failoverCodes are the errors of a member that is shutting down, or is no longer the primary.
var failoverCodes = []int32{91, 189, 10107, 11600, 11602, 13435, 13436}

// FailureCode is the server's code for an error, or 0 if the error is not the server's answer.
func FailureCode(err error) int32 {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Code
	}
	return 0
}

// explain turns the driver's error into a client's.
func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	refused, ok := errors.AsType[mongo.CommandError](err)
	switch {
	case poolIsBusy(err):
		return types.Errorf(pgerrcode.TooManyConnections, "all connections to server %q are in use", c.server.Name).WithHint("Raise maxPoolSize in its URL.")
	case mongo.IsNetworkError(err) || slices.Contains(failoverCodes, refused.Code):
		return c.report(pgerrcode.ConnectionFailure, "lost the connection to", err)
	case !ok || refused.Code == 0:
		return c.unreachable(err)
	case refused.Code == codeUnauthorized:
		return &Failure{refused.Code, c.report(pgerrcode.InsufficientPrivilege, "permission denied by", err)}
	}
	return &Failure{refused.Code, c.report(pgerrcode.FDWError, "error from", err)}
}

func (c *Client) unreachable(err error) *types.Error {
	// The driver's own text lists its whole view of the deployment.
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		err = errors.New("no member answers that suits the read preference")
		for _, member := range selection.Desc.Servers {
			if member.LastError != nil {
				err = member.LastError
			}
		}
	}
	return c.report(pgerrcode.SQLClientUnableToEstablishSQLConnection, "could not connect to", err)
}

// secretInURL finds a password by its place. A search for its text would show it, where it is also a word of the message.
var secretInURL = regexp.MustCompile(`(://[^:@/ ]*:)[^@ ]*(@)|(Password=)[^& ]*`)

func (c *Client) report(code, what string, err error) *types.Error {
	cause := secretInURL.ReplaceAllString(err.Error(), "${1}${3}***$2")
	return types.Errorf(code, "%s server %q (MongoDB at %s): %s", what, c.server.Name, c.address.Host, strings.ToValidUTF8(cause, "?"))
}
