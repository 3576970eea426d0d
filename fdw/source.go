// Package fdw is the contract between pgweave and its adapters.
//
// An adapter is a Wrapper and the Source that it opens. Errors that reach a
// client are *types.Error, and never hold a secret.
package fdw

import (
	"context"
	"net/url"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Wrapper is a kind of source: what CREATE SERVER names as FOREIGN DATA WRAPPER.
type Wrapper struct {
	Name    string
	Schemes []string // of the URLs that it takes
	// Options lists the wrapper's own options. The catalog refuses others, and itself
	// handles url, user, password, password_env and password_file.
	Options map[Object][]Option
	// RemoteSchema checks a server's URL, and names the schema that --source imports from it.
	RemoteSchema func(*url.URL) (string, error)
	// Open makes a source. It does not wait for the network, so a source that is
	// down fails only its own queries.
	Open func(Server) (Source, error)
	// Within, if set, reports whether a table's rows are parts of another's, so that both are accelerated together.
	Within func(child, parent *plan.Table) bool
}

// Object is a kind of thing that has options.
type Object uint8

// The things that have options.
const (
	ServerObject Object = iota
	MappingObject
	TableObject
	ColumnObject
	ImportObject
)

// Option is one valid option. Check, if set, refuses a bad value.
type Option struct {
	Name  string
	Check func(value string) error
}

// Server is a foreign server as one user mapping sees it.
type Server struct {
	Name           string
	URL            string // without user and password
	User, Password string
	Options        plan.Options // of the server and the mapping
	Host           *Host
}

// Source is one server, with its connections. It is safe for concurrent use.
type Source interface {
	// Describe lists the tables of a remote schema, with their columns.
	Describe(ctx context.Context, req DescribeRequest) (Description, error)

	// Judge tells whether a scan can apply a condition over its own columns. The
	// condition is one conjunct, its constants are folded, and a comparison has its
	// constant on the right.
	Judge(ctx context.Context, env *types.Env, scan *plan.Scan, cond plan.Expr) (Verdict, error)

	// Compile translates a plan over this source's tables, and reads no rows. A Scan
	// alone must succeed, for Filters that Judge accepted. Anything larger is offered
	// only over exact filters, and is answered exactly or with a *Refusal, which is
	// also the answer when pushing would be slower.
	Compile(ctx context.Context, env *types.Env, node plan.Node) (Query, error)

	Close()
}

// Support is how well a source applies a filter.
type Support uint8

// The degrees of support.
const (
	No      Support = iota
	Inexact         // extra rows may come back, so the filter is checked again
	Exact
)

// Verdict is Judge's answer. Unless it is Exact, EXPLAIN prints its reason.
type Verdict struct {
	Support Support
	Reason  string
}

// Query is a compiled fragment.
type Query interface {
	// Native is the query as the source receives it, for EXPLAIN.
	Native() string
	// Rows estimates the size of the result from cheap statistics.
	Rows(ctx context.Context) float64
	// Open starts reading. Cancelling ctx stops the work at the source too.
	Open(ctx context.Context) (Reader, error)
}

// Annotated is a Query with more lines for EXPLAIN, each as "Label: text". With
// ANALYZE they are asked for after the query has run.
type Annotated interface {
	Notes() []string
}

// Ranker is a Query that cannot sort, but can rule out rows that come late in an order.
type Ranker interface {
	// First lets the query leave out each row that at least so many others precede by the key.
	First(key plan.SortKey, rows int64)
}

// Reader yields the batches of one result: a column for each of the node's
// outputs, of the type's Arrow type. One goroutine uses it at a time.
type Reader interface {
	// Next returns io.EOF only after the whole result.
	Next() (arrow.RecordBatch, error)
	// Close frees what the result holds at the source. It may come before the end.
	Close()
}

// Snapshotter is a Source that can serve a REPEATABLE READ transaction.
type Snapshotter interface {
	// Snapshot returns a source whose queries all see one state, until it is closed.
	Snapshot(ctx context.Context) (Source, error)
}

// Finder is a Source that runs lookups without planning each execution.
type Finder interface {
	// Find runs SELECT columns FROM table WHERE column = $1, for a key that is not NULL.
	// The plan is as it was bound, and the same pointer each time. A nil Reader without
	// an error leaves the query to be planned.
	Find(ctx context.Context, env *types.Env, lookup plan.Node, key types.Value) (Reader, error)
}

// PartialAggregator is a Source that cheaply groups each piece of a table on its own.
// When it refuses an Aggregate, it is offered a Partial one, over a Scan whose filters
// may be inexact. That has columns, plan.SameUnit or plan.MemberText as keys, and calls over columns.
type PartialAggregator interface {
	AggregatesInParts()
}

// StatisticsKeeper is a Source that remembers sizes, indexes or samples for a while.
type StatisticsKeeper interface {
	// ForgetStatistics makes the next plan ask the source again. ANALYZE calls it.
	ForgetStatistics()
}

// Resolver finds the source of a table, for the client that is asking.
type Resolver func(context.Context, *plan.Table) (Source, error)
