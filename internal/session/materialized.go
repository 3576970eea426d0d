package session

import (
	"context"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/materialize"
)

func (x *execution) createMaterializedView(stmt *pg_query.CreateTableAsStmt) (tag string, err error) {
	const command = "CREATE MATERIALIZED VIEW"
	if err := x.checkWritable(command); err != nil {
		return "", err
	}
	if len(x.statement.bound.query.Params) > 0 {
		return "", types.Errorf(pgerrcode.FeatureNotSupported, "materialized views may not be defined using bound parameters")
	}
	view, err := ddl.CreateMaterializedView(x.ctx, x.catalog, ddl.Request{Statement: x.statement.Statement, Env: x.env})
	if view == nil || stmt.Into.SkipData {
		return command, err
	}
	rows, err := x.refresh(view, x.openAsOwner)
	return countedTag("SELECT", rows), err
}

func (x *execution) refreshMaterializedView(stmt *pg_query.RefreshMatViewStmt) (tag string, err error) {
	const command = "REFRESH MATERIALIZED VIEW"
	if err := x.checkWritable(command); err != nil {
		return "", err
	}
	view, err := ddl.Refreshable(x.catalog, stmt.Relation)
	switch {
	case err != nil:
	case stmt.Concurrent && view.Materialized.Generation == "":
		err = types.Errorf(pgerrcode.FeatureNotSupported, "CONCURRENTLY cannot be used when the materialized view is not populated")
	case stmt.Concurrent && stmt.SkipData:
		err = types.Errorf(pgerrcode.SyntaxError, "CONCURRENTLY and WITH NO DATA options cannot be used together")
	case stmt.SkipData:
		_, err = x.refresh(view, nil)
	default:
		_, err = x.refresh(view, x.openAsOwner)
	}
	return command, err
}

func (x *execution) refresh(view *model.Relation, open materialize.Opener) (rows int64, _ error) {
	if x.tx.refreshes == nil {
		x.tx.refreshes = x.hub.Views.Begin()
	}
	if err := x.tx.refreshes.Lock(x.ctx, view.OID); err != nil {
		return 0, err
	}
	x.hub.Catalog.CatchUp(x.ctx)
	return x.tx.refreshes.Refresh(x.ctx, x.catalog, view.OID, open)
}

// openAsOwner reads within the client's transaction, but without the functions of its session.
func (x *execution) openAsOwner(ctx context.Context, view *catalog.View, bound *plan.Query) (fdw.Reader, error) {
	owner := *x
	owner.view, owner.env = view, x.Session.env(view)
	request, err := owner.request(bound)
	if err != nil {
		return nil, err
	}
	request.Kernels = materialize.Kernels(view)
	// Whoever may refresh a view need not be allowed to see what it is made from.
	if x.view.ReadsInPart(bound) || view.ReadsInPart(bound) {
		request.Env = withoutNotices(request.Env)
		reader, err := x.hub.Runner.Open(ctx, request)
		return concealingReader{reader}, concealMisfit(err)
	}
	return x.hub.Runner.Open(ctx, request)
}

// storedRows finds the rows of a materialized view. With snapshots, a transaction keeps
// reading those that it saw first, unless it has refreshed the view itself.
func (x *execution) storedRows(ctx context.Context, table *plan.Table, held *snapshots, own *materialize.Tx) (fdw.Source, error) {
	if held == nil || own.Made(model.Get[*model.Relation](x.view.State, table.OID)) {
		return x.hub.Views.Source(ctx, x.view.State, table)
	}
	return held.source(ctx, login{mapping: table.OID}, table, func(ctx context.Context, table *plan.Table) (fdw.Source, error) {
		source, err := x.hub.Views.Source(ctx, x.view.State, table)
		return unchanging{source}, err
	})
}

// unchanging is a source that is its own snapshot.
type unchanging struct{ fdw.Source }

func (u unchanging) Snapshot(context.Context) (fdw.Source, error) { return u.Source, nil }
