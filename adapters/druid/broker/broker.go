// Package broker answers fragments with Druid's native queries.
//
// What may be sent depends on how the segments store each column, which a layout
// remembers. Each query checks, while it runs, that its layout still holds and that no
// segment is missing. It gives no row before that is known.
package broker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/druid/where"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const queryPath = "/druid/v2"

type object = map[string]any

var always = []timeline.Interval{timeline.Eternity}

// Broker is the broker of one foreign server. It is safe for concurrent use.
type Broker struct {
	client    *api.Client
	tracker   *timeline.Tracker
	published *published // nil if the tracker has a lister of its own
	patience  time.Duration
	server    string
	// free counts queries, not calls: queries that each held a call while their checks needed another would never end.
	free *semaphore.Weighted

	layouts  sync.Map // by datasource
	standard atomic.Bool
}

// New does not use the network. Without a lister, the broker itself is asked which
// segments are published. A query waits for those that are not served as long as patience.
func New(server fdw.Server, client *api.Client, lister timeline.Lister, patience time.Duration) *Broker {
	b := &Broker{client: client, patience: patience, server: server.Name, free: semaphore.NewWeighted(int64(relational.MaxConnections(server)))}
	if lister == nil {
		b.published = &published{client: client}
		lister = b.published
	}
	b.tracker = timeline.NewTracker(lister, client)
	return b
}

// Tracker is the one that the broker's checks use. Its owner closes it. Its segments
// have load specs only if New was given a lister.
func (b *Broker) Tracker() *timeline.Tracker { return b.tracker }

// Forget makes the next plan look at every segment again.
func (b *Broker) Forget() { b.layouts.Clear() }

// Datasources names, in order, those that have a segment on some server.
func (b *Broker) Datasources(ctx context.Context) ([]string, error) {
	var names []string
	err := b.client.Get(ctx, queryPath+"/datasources", &names)
	slices.Sort(names)
	return names, err
}

// Judge is fdw.Source's.
func (b *Broker) Judge(ctx context.Context, scan *plan.Scan, cond plan.Expr) (fdw.Verdict, error) {
	l, err := b.current(ctx, schema.Datasource(scan.Table))
	if err == nil {
		_, err = l.accept(where.ColumnsOf(scan), cond)
	}
	return relational.Judge(err)
}

// Compile is fdw.Source's.
func (b *Broker) Compile(ctx context.Context, env *types.Env, node plan.Node) (*Query, error) {
	scan, err := scanBeneath(node)
	if err != nil {
		return nil, err
	}
	q := Query{broker: b, datasource: schema.Datasource(scan.Table), zone: env.Zone, node: node, within: always}
	l, err := b.current(ctx, q.datasource)
	if err != nil {
		return nil, err
	}
	return q.over(l)
}

// checkNulls refuses a cluster that takes ” for NULL, or lets NULL pass a negated
// filter. Only an administrator may ask for its version.
func (b *Broker) checkNulls(ctx context.Context) error {
	if b.standard.Load() {
		return nil
	}
	var batches []struct{ Events [][]any }
	err := b.client.Post(ctx, queryPath, object{
		"queryType": "scan", "intervals": always, "columns": []string{"s"}, "resultFormat": "compactedList",
		"dataSource": object{"type": "inline", "columnNames": []string{"s"}, "columnTypes": []string{"STRING"}, "rows": [][]any{{""}, {nil}, {"a"}}},
		"filter":     not(object{"type": "selector", "dimension": "s", "value": "a"}),
	}, &batches)
	if err != nil {
		return err
	}
	if len(batches) != 1 || len(batches[0].Events) != 1 || !slices.Equal(batches[0].Events[0], []any{""}) {
		return types.Errorf(pgerrcode.FeatureNotSupported, "this Druid does not treat NULL as SQL does").
			WithHint("Use Druid 32 or later.")
	}
	b.standard.Store(true)
	return nil
}
