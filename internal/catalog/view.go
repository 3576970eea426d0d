package catalog

import (
	"context"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

// View is the catalog as one statement sees it. Only Table may change it, while the
// statement is bound; after that it is safe for concurrent use.
type View struct {
	*system.Scope
	ctx    context.Context
	client *Client
}

// Table finds a relation, or returns nil. Without a schema it uses the search path.
// Before it gives up on a name, it asks the sources whose tables could have it.
func (v *View) Table(schema, name string) (*plan.Table, error) {
	if err := v.CheckSchema(schema, model.Usage); err != nil {
		return nil, err
	}
	if table := v.Find(schema, name); table != nil || len(v.TablesNamedLike(schema, name)) > 0 {
		return table, nil
	}
	err := v.client.Store.lookFor(v.ctx, v.Schemas(schema), name)
	v.Scope = v.client.Scope(v.client.State())
	if table := v.Find(schema, name); table != nil {
		return table, nil
	}
	return nil, err
}

// Source is the client's fdw.Resolver. The source stays open at least until ctx ends.
func (v *View) Source(ctx context.Context, table *plan.Table) (fdw.Source, error) {
	switch {
	case table.Server != "":
		server := v.State.Server(table.Server)
		if server == nil {
			return nil, types.Errorf(pgerrcode.UndefinedObject, `server "%s" does not exist`, table.Server)
		}
		return v.client.Store.SourceAs(ctx, v.State, server, v.ReaderOf(table))
	case table.Schema == TempSchema:
		return v.client.session.TempSource(), nil
	default:
		return v.Tables(), nil
	}
}
