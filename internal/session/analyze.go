package session

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// analyze makes the next plan read the sources' statistics again. It has nothing to do
// for a temporary table, whose size is always known.
func (x *execution) analyze(stmt *pg_query.VacuumStmt) error {
	if stmt.IsVacuumcmd {
		return types.Unsupported("VACUUM")
	}
	wanted := map[string]bool{}
	for _, node := range stmt.Rels {
		table, err := x.findTable(node.GetVacuumRelation().Relation)
		if err != nil {
			return err
		}
		if _, err := distinctColumns(table, names(node.GetVacuumRelation().VaCols)); err != nil {
			return err
		}
		wanted[table.Server] = true
	}
	for _, server := range model.All[*model.Server](x.view.State) {
		if stmt.Rels != nil && !wanted[server.Name] || !x.view.Rights().Has(server, model.Usage) {
			continue
		}
		source, err := x.hub.Catalog.SourceAs(x.ctx, x.view.State, server, x.view.Role)
		if err != nil {
			return err
		}
		if keeper, ok := source.(fdw.StatisticsKeeper); ok {
			keeper.ForgetStatistics()
		}
	}
	return nil
}
