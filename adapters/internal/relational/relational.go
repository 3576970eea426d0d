// Package relational holds what the adapters for SQL databases share.
package relational

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Options are the options of a wrapper.
var Options = map[fdw.Object][]fdw.Option{
	fdw.ServerObject: {{Name: "max_connections", Check: func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 16); err != nil || n < 1 {
			return types.Errorf(pgerrcode.InvalidParameterValue, "max_connections must be a number from 1 to 32767, not %q", value)
		}
		return nil
	}}},
	fdw.TableObject:  {{Name: "schema"}, {Name: "table"}},
	fdw.ColumnObject: {{Name: "column"}},
}

// The limits of a connection pool.
const (
	ConnectTimeout = 10 * time.Second
	IdleTimeout    = 5 * time.Minute
	PingTimeout    = 2 * time.Second
	// PoolTimeout ends a wait for a free connection: queries that each hold one and
	// need another would wait for ever.
	PoolTimeout = 30 * time.Second
)

// MaxConnections is the size of a server's pool.
func MaxConnections(server fdw.Server) int {
	n, _ := strconv.Atoi(server.Options["max_connections"])
	return cmp.Or(n, 50)
}

// Acquire takes a connection from a pool, and words the reason if it cannot.
func Acquire[C any](ctx context.Context, server string, acquire func(context.Context) (C, error)) (C, error) {
	waiting, cancel := context.WithTimeout(ctx, PoolTimeout)
	defer cancel()
	conn, err := acquire(waiting)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(waiting.Err(), context.DeadlineExceeded):
		err = types.Errorf(pgerrcode.TooManyConnections, "all connections to server %q are in use", server).
			WithHint("Raise the server's option max_connections.")
	default:
		err = types.Errorf(pgerrcode.SQLClientUnableToEstablishSQLConnection, "could not connect to server %q", server).WithDetail("%v", err)
	}
	return conn, err
}

// Lost is the error for a connection that failed while in use.
func Lost(server string, cause error) error {
	return types.Errorf(pgerrcode.ConnectionFailure, "the connection to server %q failed", server).WithDetail("%v", cause)
}

// RefuseSecrets keeps passwords out of a URL's parameters, which the catalog shows.
func RefuseSecrets(u *url.URL) error {
	for _, name := range []string{"password", "sslpassword"} {
		if u.Query().Has(name) {
			return types.Errorf(pgerrcode.InvalidParameterValue, "a URL must not have the parameter %s", name).
				WithHint("Give the password in a user mapping.")
		}
	}
	return nil
}

// Name identifies a remote table.
type Name struct{ Schema, Table string }

// NameOf finds a table's remote name.
func NameOf(table *plan.Table, defaultSchema string) Name {
	return Name{cmp.Or(table.Options["schema"], defaultSchema), cmp.Or(table.Options["table"], table.Name)}
}

func (n Name) String() string { return fmt.Sprintf("%q.%q", n.Schema, n.Table) }

// Missing is the error for a remote table that does not exist.
func (n Name) Missing(server string) error {
	return types.Errorf(pgerrcode.UndefinedTable, "table %s does not exist on server %q", n, server)
}

// Description starts the description of a remote table.
func (n Name) Description() fdw.TableDescription {
	return fdw.TableDescription{Name: n.Table, Options: plan.Options{"schema": n.Schema, "table": n.Table}}
}

// Scope gives the schema that a request describes, and its one table or "".
func Scope(req fdw.DescribeRequest, defaultSchema string) Name {
	if req.Table != nil {
		return NameOf(req.Table, defaultSchema)
	}
	return Name{Schema: req.Schema}
}

// Select keeps the tables that a request wants.
func Select(req fdw.DescribeRequest, all fdw.Description) fdw.Description {
	unwanted := func(name string) bool { return req.Wanted != nil && !req.Wanted(name) }
	all.Skipped = slices.DeleteFunc(all.Skipped, func(t fdw.SkippedTable) bool { return unwanted(t.Name) })
	all.Tables = slices.DeleteFunc(all.Tables, func(t fdw.TableDescription) bool { return unwanted(t.Name) })
	return all
}

// Column describes a remote column.
func Column(name string, t types.Type, notNull bool, comment string) plan.TableColumn {
	return plan.TableColumn{Name: name, Type: t, NotNull: notNull, Comment: comment, Options: plan.Options{"column": name}}
}

// ColumnName finds a column's remote name.
func ColumnName(column plan.TableColumn) string { return cmp.Or(column.Options["column"], column.Name) }

// MissingColumn is the error for a remote column that does not exist.
func MissingColumn(server string, table Name, column string) error {
	return types.Errorf(pgerrcode.UndefinedColumn, "column %q of table %s does not exist on server %q", column, table, server).
		WithHint("If the table has changed, CALL pgweave.refresh with its name.")
}

// Judge turns the outcome of writing a condition into a verdict.
func Judge(err error) (fdw.Verdict, error) {
	if reason, ok := fdw.Refused(err); ok {
		return fdw.Verdict{Support: fdw.No, Reason: reason}, nil
	}
	return fdw.Verdict{Support: fdw.Exact}, err
}

// Filtered is a scan with one condition in place of its own, and only that condition's
// columns: another may be gone from the source without the query needing it.
func Filtered(scan *plan.Scan, cond plan.Expr) *plan.Scan {
	fields := slices.DeleteFunc(slices.Concat(scan.Fields, scan.Tested), func(field plan.ScanField) bool {
		return !plan.Contains(cond, func(e plan.Expr) bool {
			column, ok := e.(*plan.Column)
			return ok && column.ID == field.Column.ID
		})
	})
	return &plan.Scan{Table: scan.Table, Fields: fields, Filters: []plan.Expr{cond}}
}

// WithHints makes filters of the hints that apply says to.
func WithHints(node plan.Node, apply func(*plan.Scan, plan.Expr) bool) plan.Node {
	hinted := false
	plan.Walk(node, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		hinted = hinted || ok && len(scan.Hints) > 0
	})
	if !hinted {
		return node
	}
	scan, ok := node.(*plan.Scan)
	if !ok {
		return plan.MapChildren(node, func(child plan.Node) plan.Node { return WithHints(child, apply) })
	}
	out := &plan.Scan{Table: scan.Table, Fields: scan.Fields, Tested: scan.Tested, Filters: slices.Clone(scan.Filters)}
	for _, hint := range scan.Hints {
		if apply(scan, hint) {
			out.Filters = append(out.Filters, hint)
		}
	}
	return out
}

// Pays tells whether a hint is worth sending to a table of about that many rows. A key
// costs about as much to send and look up as a row costs to read.
func Pays(hint plan.Expr, rows float64) bool {
	in, ok := hint.(*plan.In)
	return !ok || len(in.List) <= 1000 || float64(len(in.List)) < rows/3
}

// AddKey adds a foreign key to a table, or its primary key if the key refers to nothing.
func AddKey(table *fdw.TableDescription, key fdw.ForeignKey) {
	if key.Table == "" {
		table.PrimaryKey = &key.Key
	} else {
		table.ForeignKeys = append(table.ForeignKeys, key)
	}
}

// HasSubquery reports whether any expression of a plan has a subquery.
func HasSubquery(node plan.Node) bool {
	return plan.NodeContains(node, func(e plan.Expr) bool {
		_, ok := e.(*plan.Subquery)
		return ok
	})
}
