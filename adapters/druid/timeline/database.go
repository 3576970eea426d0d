package timeline

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw/types"
)

const metadataConnections = 8

// The times in the table are text, which sorts right only for years of four digits.
const listQuery = `SELECT payload FROM %s WHERE dataSource = %s AND used = true
	AND (start < %s OR start NOT LIKE '____-%%') AND (%[5]s > %[4]s OR %[5]s NOT LIKE '____-%%')`

var tableName = regexp.MustCompile(`^\w+(\.\w+)?$`)

type database struct {
	server, query string
	pool          *sql.DB
}

// OpenDatabase lists segments from Druid's metadata database, on PostgreSQL or MySQL. The
// URL's parameter table names the table of segments. A user and a password that are given
// go before the URL's. It does not use the network, and its errors do not quote the URL.
func OpenDatabase(server, location, user, password string) (Lister, error) {
	address, err := url.Parse(location)
	if err != nil || address.Host == "" {
		return nil, errors.New("it must be a URL such as postgres://user@host/druid or mysql://user@host/druid")
	}
	parameters := address.Query()
	table := cmp.Or(parameters.Get("table"), "druid_segments")
	if !tableName.MatchString(table) {
		return nil, errors.New("its parameter table must be a plain name")
	}
	parameters.Del("table")
	address.RawQuery = strings.ReplaceAll(parameters.Encode(), "+", "%20")
	inURL, _ := address.User.Password()
	user, password = cmp.Or(user, address.User.Username()), cmp.Or(password, inURL)

	d := &database{server: server}
	switch address.Scheme {
	case "postgres", "postgresql":
		d.query = fmt.Sprintf(listQuery, table, "$1", "$2", "$3", `"end"`)
		d.pool, err = openPostgres(address, user, password)
	case "mysql":
		d.query = fmt.Sprintf(listQuery, table, "?", "?", "?", "`end`")
		d.pool, err = openMySQL(address, user, password)
	default:
		err = errors.New("its scheme must be postgres or mysql")
	}
	if err != nil {
		return nil, err
	}
	d.pool.SetMaxOpenConns(metadataConnections)
	d.pool.SetMaxIdleConns(metadataConnections)
	d.pool.SetConnMaxIdleTime(relational.IdleTimeout)
	return d, nil
}

func openPostgres(address *url.URL, user, password string) (*sql.DB, error) {
	address.User = nil
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, errors.New("it is not a valid PostgreSQL URL")
	}
	config.User, config.Password = cmp.Or(user, config.User), cmp.Or(password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, relational.ConnectTimeout)
	return stdlib.OpenDB(*config), nil
}

func openMySQL(address *url.URL, user, password string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "3306"))
	config.User, config.Passwd, config.DBName = user, password, strings.Trim(address.Path, "/")
	config.TLSConfig, config.Logger = cmp.Or(address.Query().Get("tls"), "preferred"), &mysql.NopLogger{}
	config.Timeout, config.InterpolateParams = relational.ConnectTimeout, true
	config.Params = map[string]string{"autocommit": "1"} // or a connection would keep its first snapshot
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.New("its parameter tls must be true, false, preferred or skip-verify")
	}
	return sql.OpenDB(connector), nil
}

func (d *database) List(ctx context.Context, datasource string, within Interval) ([]byte, error) {
	list, err := d.read(ctx, datasource, within)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, types.Errorf(pgerrcode.ConnectionFailure, "could not read the metadata database of server %q", d.server).WithDetail("%v", err)
	}
	return list, nil
}

func (d *database) read(ctx context.Context, datasource string, within Interval) ([]byte, error) {
	const day = 24 * 3600 * 1000 // more than any zone's offset
	rows, err := d.pool.QueryContext(ctx, d.query, datasource, comparableTime(within.End+day), comparableTime(within.Start-day))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	list := []byte{'['}
	for rows.Next() {
		var payload sql.RawBytes
		if err := rows.Scan(&payload); err != nil {
			return nil, err
		}
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(list, payload...)
	}
	return append(list, ']'), rows.Err()
}

// comparableTime gives text that sorts among the times with four-digit years as ms does.
func comparableTime(ms int64) string {
	switch year := time.UnixMilli(ms).UTC().Year(); {
	case year < 0:
		return "0000"
	case year > 9999:
		return "9999-99"
	}
	return FormatTime(ms)
}

func (d *database) Close() { go d.pool.Close() } // it waits for running queries
