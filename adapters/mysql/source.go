// Package mysql reads and writes MySQL and MariaDB servers. Whole subtrees of a plan become one
// query, written so that it means what it means in PostgreSQL.
package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/dial"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Wrapper is the foreign data wrapper "mysql".
var Wrapper = fdw.Wrapper{
	Name:         "mysql",
	Schemes:      []string{"mysql", "mariadb"},
	Options:      options(),
	RemoteSchema: remoteSchema,
	Open:         open,
}

const onMismatch = "on_mismatch"

func options() map[fdw.Object][]fdw.Option {
	mismatch := []fdw.Option{{Name: onMismatch, Check: func(value string) error {
		if value != "error" && value != "null" {
			return invalid("%s must be 'error' or 'null', not %q", onMismatch, value)
		}
		return nil
	}}}
	all := maps.Clone(relational.Options)
	all[fdw.ServerObject] = slices.Concat(all[fdw.ServerObject], mismatch)
	all[fdw.TableObject] = slices.Concat(all[fdw.TableObject], mismatch)
	return all
}

func invalid(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}

var tlsModes = []string{"preferred", "true", "skip-verify", "false"}

func remoteSchema(u *url.URL) (string, error) {
	parameters := u.Query()
	for name := range parameters {
		if name != "tls" && name != "tls_ca" {
			return "", invalid("a MySQL URL has no parameter %q", name).WithHint("Its parameters are tls and tls_ca.")
		}
	}
	database := strings.Trim(u.Path, "/")
	switch mode := parameters.Get("tls"); {
	case parameters.Has("tls") && !slices.Contains(tlsModes, mode):
		return "", invalid("tls must be one of %s, not %q", strings.Join(tlsModes, ", "), mode)
	case parameters.Has("tls_ca") && cmp.Or(mode, "true") != "true":
		return "", invalid("tls_ca needs tls=true")
	case database == "" || u.Hostname() == "":
		return "", invalid("a MySQL URL must name a host and a database").WithHint("Write it as mysql://host:3306/database.")
	}
	return database, nil
}

type source struct {
	name, schema string
	onMismatch   string
	pool         *pool
	host         *fdw.Host
	writing      *held // set in the source of a tx
	keys         *relational.Cache[relational.Name, map[string][]string]
	shapes       *relational.Cache[relational.Name, *shape]
	estimates    *relational.Cache[string, estimate]
}

func open(s fdw.Server) (fdw.Source, error) {
	u, err := url.Parse(s.URL)
	if err != nil {
		return nil, invalid("server %q has an invalid URL", s.Name)
	}
	schema, err := remoteSchema(u)
	if err != nil {
		return nil, err
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.User, config.Passwd = s.User, s.Password
	config.TLSConfig, config.Logger = cmp.Or(u.Query().Get("tls"), "preferred"), &mysql.NopLogger{}
	config.ConnectionAttributes, config.DialFunc = "program_name:pgweave", dial.Server(s.Name).DialContext
	config.ClientFoundRows = true // an UPDATE counts the rows that it leaves as they were
	if file := u.Query().Get("tls_ca"); file != "" {
		pem, err := os.ReadFile(file)
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return nil, invalid("tls_ca of server %q is not a readable file of PEM certificates", s.Name).WithDetail("%v", cmp.Or[any](err, file))
		}
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	pool, err := newPool(connector, relational.MaxConnections(s))
	return &source{
		name: s.Name, schema: schema, onMismatch: s.Options[onMismatch], pool: pool, host: s.Host,
		keys: new(relational.Cache[relational.Name, map[string][]string]), shapes: new(relational.Cache[relational.Name, *shape]),
		estimates: new(relational.Cache[string, estimate]),
	}, err
}

// ForgetStatistics implements fdw.StatisticsKeeper.
func (s *source) ForgetStatistics() {
	s.shapes.Clear()
	s.keys.Clear()
	s.estimates.Clear()
}

// Close implements fdw.Source.
func (s *source) Close() { s.pool.close() }
