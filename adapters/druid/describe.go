package druid

import (
	"context"
	"slices"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const describedAtOnce = 4

// Describe implements fdw.Source. Druid has one schema, whatever the request calls it.
func (s *source) Describe(ctx context.Context, req fdw.DescribeRequest) (fdw.Description, error) {
	return s.describe(ctx, req, true)
}

// Changed implements fdw.ChangeDetector. It looks only at the segments that are new.
func (s *source) Changed(ctx context.Context, _ string, known []fdw.TableDescription) ([]string, error) {
	changed, err := s.datasources(ctx)
	if err != nil {
		return nil, err
	}
	isKnown := func(name string) bool { return named(known, name) != nil }
	now, err := s.describe(ctx, fdw.DescribeRequest{Known: known, Wanted: isKnown}, false)
	changed = slices.DeleteFunc(changed, isKnown)
	for _, old := range known {
		same := func(a, b plan.TableColumn) bool { return a.Type.OID == b.Type.OID }
		skipped := slices.ContainsFunc(now.Skipped, func(t fdw.SkippedTable) bool { return t.Name == old.Name })
		if table := named(now.Tables, old.Name); !skipped && (table == nil || !slices.EqualFunc(table.Columns, old.Columns, same)) {
			changed = append(changed, old.Name)
		}
	}
	return changed, err
}

func named(tables []fdw.TableDescription, name string) *fdw.TableDescription {
	if i := slices.IndexFunc(tables, func(t fdw.TableDescription) bool { return t.Name == name }); i >= 0 {
		return &tables[i]
	}
	return nil
}

func (s *source) datasources(ctx context.Context) ([]string, error) {
	if s.broker == nil {
		return s.list.Datasources()
	}
	return s.broker.Datasources(ctx)
}

// candidates names the datasources that a request may be about. The broker does not list one of which no segment is loaded.
func (s *source) candidates(ctx context.Context, req fdw.DescribeRequest) ([]string, error) {
	if req.Table != nil {
		return []string{schema.Datasource(req.Table)}, nil
	}
	names, err := s.datasources(ctx)
	for _, table := range req.Known {
		names = append(names, table.Name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, req.Named...))))
	return slices.DeleteFunc(names, func(name string) bool { return req.Wanted != nil && !req.Wanted(name) }), err
}

func (s *source) describe(ctx context.Context, req fdw.DescribeRequest, anew bool) (all fdw.Description, _ error) {
	names, err := s.candidates(ctx, req)
	if err != nil {
		return all, err
	}
	columns, failures := make([][]plan.TableColumn, len(names)), make([]error, len(names))
	var reads errgroup.Group
	reads.SetLimit(describedAtOnce)
	for i, name := range names {
		var known []plan.TableColumn
		if req.Table != nil && len(req.Known) > 0 {
			known = req.Known[0].Columns
		} else if table := named(req.Known, name); table != nil {
			known = table.Columns
		}
		reads.Go(func() error {
			columns[i], failures[i] = s.columns(ctx, name, known, anew)
			return nil
		})
	}
	if _ = reads.Wait(); ctx.Err() != nil {
		return all, context.Cause(ctx)
	}
	for i, name := range names {
		if failures[i] != nil {
			all.Skipped = append(all.Skipped, fdw.SkippedTable{Name: name, Err: failures[i]})
		} else if columns[i] != nil {
			all.Tables = append(all.Tables, fdw.TableDescription{Name: name, Options: plan.Options{schema.TableOption: name}, Columns: columns[i]})
		}
	}
	return all, nil
}

// columns gives nil for a datasource that does not exist. It only widens the known columns:
// the segments that had them may be unavailable just now.
func (s *source) columns(ctx context.Context, datasource string, known []plan.TableColumn, anew bool) ([]plan.TableColumn, error) {
	found, always := &columnSet{kinds: map[string]schema.Kind{}}, []timeline.Interval{timeline.Eternity}
	for _, column := range known {
		found.add(relational.ColumnName(column), schema.KindFor(column.Type))
	}
	if s.broker != nil {
		served, err := s.broker.Columns(ctx, datasource, anew)
		if err != nil {
			return nil, err
		}
		whole := len(s.tracker.Last(datasource).Unserved(always)) == 0
		for _, column := range served {
			if whole && len(column.Stored) > 0 && found.kinds[column.Name] == schema.String {
				found.kinds[column.Name] = schema.None // it may have been text for want of values
			}
			found.add(column.Name, column.Stored...)
		}
		if len(served) > 1 {
			return found.describe(), nil
		}
	}
	view, err := s.tracker.Fresh(ctx, datasource, always)
	switch {
	case err != nil || len(view.Used()) == 0 && len(view.Realtime(always)) == 0:
		return nil, err
	case s.broker != nil && (known != nil || len(view.Unserved(always)) == 0):
		return found.describe(), nil
	case !s.hasFiles:
		return nil, types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "no Druid server has loaded a segment of datasource %q", datasource)
	case !anew:
		return found.describe(), nil // the files are not fetched at each poll
	}
	stored, err := s.store.Columns(ctx, view.Pieces(always))
	for _, column := range stored {
		found.add(column.Name, schema.KindFor(column.Type))
	}
	return found.describe(), err
}

// columnSet merges columns, and keeps the order in which they came.
type columnSet struct {
	names []string
	kinds map[string]schema.Kind
}

func (c *columnSet) add(name string, kinds ...schema.Kind) {
	if _, seen := c.kinds[name]; !seen {
		c.names, c.kinds[name] = append(c.names, name), schema.None
	}
	for _, kind := range kinds {
		c.kinds[name] = schema.Merge(c.kinds[name], kind)
	}
}

func (c *columnSet) describe() (columns []plan.TableColumn) {
	for _, name := range c.names {
		columns = append(columns, schema.Describe(name, c.kinds[name]))
	}
	return columns
}
