package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
)

// lookupTimeout bounds what a mistyped table name costs when a source hangs.
const lookupTimeout = 5 * time.Second

// Catalog is a place where a refresh can happen: a client's transaction, or the store.
type Catalog interface {
	State() *model.State
	Update(change func(*model.State) (*model.State, error)) error
}

// Refresher brings imported and inferred tables up to date with their sources.
type Refresher struct {
	store  *Store
	target Catalog
	warn   func(*types.Error)
}

// Refresher commits each refresh at once, and logs the tables that it skips.
func (s *Store) Refresher() Refresher {
	return Refresher{s, s, func(warning *types.Error) {
		if _, repeated := s.warned.LoadOrStore(warning.Message, true); !repeated {
			s.Log.Warn(warning.Message)
		}
	}}
}

// Refresher refreshes within the client's transaction if that has run DDL, since the
// tables may exist only there. Otherwise it commits at once, as the background does.
func (c *Client) Refresher(warn func(*types.Error)) Refresher {
	if c.pending.changed != nil {
		return Refresher{c.Store, c, warn}
	}
	return Refresher{c.Store, c.Store, warn}
}

// alone runs work while no other refresh of the same object does, so that an older
// description never replaces a newer one.
func alone[T model.Object](ctx context.Context, r Refresher, oid uint32, work func(context.Context, *model.State, T) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done, err := r.store.takeTurn(ctx, oid)
	if err != nil {
		return err
	}
	defer done()
	state := r.target.State()
	object, exists := model.Get[model.Object](state, oid).(T)
	if !exists {
		return nil
	}
	return work(ctx, state, object)
}

func (r Refresher) source(ctx context.Context, state *model.State, imp *model.Import) (fdw.Source, error) {
	server := model.Get[*model.Server](state, imp.Server)
	if !state.Rights(imp.Owner).Has(server, model.Usage) {
		return nil, types.Errorf(pgerrcode.InsufficientPrivilege, `role "%s" may no longer import from server "%s"`, state.RoleName(imp.Owner), server.Name)
	}
	return r.store.SourceAs(ctx, state, server, imp.Owner)
}

// update is Catalog.Update, after which views show the types that their tables have now.
func (r Refresher) update(change func(*model.State) *model.State) error {
	return r.target.Update(func(before *model.State) (*model.State, error) {
		after := change(before)
		if after != before && r.store.Retype != nil {
			after = r.store.Retype(after)
		}
		return after, nil
	})
}

// Import describes anew the tables of an import that wanted picks, or all if it is nil.
func (r Refresher) Import(ctx context.Context, oid uint32, wanted func(name string) bool) error {
	return alone(ctx, r, oid, func(ctx context.Context, state *model.State, imp *model.Import) error {
		return r.describeImport(ctx, state, imp, wanted)
	})
}

// Changes describes anew what a source reports as changed, and all of a pending
// import. Of a source that reports nothing, it describes what otherwise picks, if set.
func (r Refresher) Changes(ctx context.Context, oid uint32, otherwise func(name string) bool) error {
	return alone(ctx, r, oid, func(ctx context.Context, state *model.State, imp *model.Import) error {
		source, err := r.source(ctx, state, imp)
		if err != nil {
			return err
		}
		detector, detects := source.(fdw.ChangeDetector)
		switch {
		case imp.Pending:
			return r.describeImport(ctx, state, imp, nil)
		case !detects && otherwise != nil:
			return r.describeImport(ctx, state, imp, otherwise)
		case !detects:
			return nil
		}
		known := importedTables(state, imp)
		names, err := detector.Changed(ctx, imp.Remote, descriptions(known))
		names = slices.DeleteFunc(names, func(name string) bool {
			if table := known[name]; table != nil {
				return table.Declared
			}
			return !imp.Wants(name) || state.Relation(imp.Schema, name) != nil
		})
		if err != nil || len(names) == 0 {
			return err
		}
		return r.describeImport(ctx, state, imp, func(name string) bool { return slices.Contains(names, name) })
	})
}

func descriptions(tables map[string]*model.Relation) []fdw.TableDescription {
	var known []fdw.TableDescription
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		known = append(known, descriptionOf(tables[name]))
	}
	return known
}

func (r Refresher) describeImport(ctx context.Context, state *model.State, imp *model.Import, picked func(string) bool) error {
	source, err := r.source(ctx, state, imp)
	if err != nil {
		return err
	}
	wanted := func(name string) bool { return imp.Wants(name) && (picked == nil || picked(name)) }
	known := importedTables(state, imp)
	described, err := source.Describe(ctx, fdw.DescribeRequest{
		Schema: imp.Remote, Options: imp.Options, Wanted: wanted, Named: imp.LimitTo, Known: descriptions(known),
	})
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, table := range described.Tables {
		exists[table.Name] = true
	}
	for _, skipped := range described.Skipped {
		exists[skipped.Name] = true
		r.warn(SkipWarning(skipped))
	}
	err = r.update(func(latest *model.State) *model.State {
		if model.Get[*model.Import](latest, imp.OID) != imp {
			return latest
		}
		var gone []model.Object
		for name, table := range importedTables(latest, imp) {
			inUse := table.Declared || table.Customized || len(model.Dependents[model.Object](latest, table.OID)) > 0
			if wanted(name) && !exists[name] && !inUse {
				gone = append(gone, table)
			}
		}
		next, _ := r.store.AddTables(latest.Without(gone...), imp, source, described.Tables)
		done := *imp
		done.Pending = false
		return WithChanged(next, &done)
	})
	for name, table := range known {
		if err == nil && table.Customized && wanted(name) && exists[name] {
			err = r.describeTable(ctx, table.OID)
		}
	}
	return err
}

// Table describes one foreign table anew, unless it is declared.
func (r Refresher) Table(ctx context.Context, table *model.Relation) error {
	if table.Customized || model.Get[*model.Import](r.target.State(), table.Import) == nil {
		return r.describeTable(ctx, table.OID)
	}
	return r.Import(ctx, table.Import, func(name string) bool { return name == table.Remote })
}

func (r Refresher) describeTable(ctx context.Context, oid uint32) error {
	return alone(ctx, r, oid, func(ctx context.Context, state *model.State, table *model.Relation) error {
		if table.Declared {
			return nil
		}
		next, err := r.store.Infer(ctx, state, table)
		if err != nil {
			return err
		}
		return r.update(func(latest *model.State) *model.State {
			if model.Get[*model.Relation](latest, oid) != table {
				return latest
			}
			return WithChanged(latest, next)
		})
	})
}

// Infer returns a copy of a foreign table with the columns that its source finds.
func (s *Store) Infer(ctx context.Context, state *model.State, table *model.Relation) (*model.Relation, error) {
	source, err := s.SourceAs(ctx, state, model.Get[*model.Server](state, table.Server), table.Owner)
	if err != nil {
		return nil, err
	}
	request := fdw.DescribeRequest{Table: state.TableOf(table)}
	if len(table.Columns) > 0 {
		known := descriptionOf(table)
		known.Name = table.Name
		request.Known = []fdw.TableDescription{known}
	}
	described, err := source.Describe(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case len(described.Tables) > 0:
		found := described.Tables[0]
		options := map[string]string{}
		maps.Copy(options, found.Options)
		maps.Copy(options, table.Options)
		found.Options = options
		return s.Adopt(state, table, source, found), nil
	case len(described.Skipped) > 0:
		return nil, described.Skipped[0].Err
	}
	return nil, types.Errorf(pgerrcode.FDWTableNotFound, `server "%s" has no table for "%s"`, request.Table.Server, table.Name)
}

// lookFor asks the sources of some schemas for a table that the catalog lacks. It
// fails only for a source whose tables are not known at all yet.
func (s *Store) lookFor(ctx context.Context, schemas []uint32, name string) error {
	var failure error
	for _, schema := range schemas {
		for _, imp := range model.Dependents[*model.Import](s.State(), schema) {
			if imp.Pending {
				if err := s.Refresher().Changes(ctx, imp.OID, nil); err != nil {
					failure = err
				}
			} else if imp.Wants(name) {
				brief, cancel := context.WithTimeout(ctx, lookupTimeout)
				// Whatever goes wrong here, the name is simply not found.
				_ = s.Refresher().Changes(brief, imp.OID, func(remote string) bool { return strings.EqualFold(remote, name) })
				cancel()
			}
		}
	}
	return failure
}
