package mongodb

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/mongodb/drdl"
	"github.com/pgweave/pgweave/adapters/mongodb/infer"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// A store holds collections: it is a deployment or a dump.
type store interface {
	Collections(ctx context.Context, database, name string) ([]schema.Collection, error)
	Version(ctx context.Context, collection schema.Collection) (string, error)
	Sample(ctx context.Context, collection schema.Collection, table *schema.Table, size int, visit func([]byte)) error
}

// catalog describes a store's collections as tables.
type catalog struct {
	store      store
	database   string // the URL's
	sampleSize int
	lessons    lessons
	tables     sync.Map // a table's OID to its parsedTable
	sightings  sync.Map // a viewpoint to its sighting
}

func newCatalog(s store, database string, sampleSize int) *catalog {
	return &catalog{store: s, database: database, sampleSize: sampleSize}
}

type parsedTable struct {
	from  *plan.Table
	table *schema.Table
}

func (c *catalog) table(from *plan.Table) (*schema.Table, error) {
	if cached, ok := c.tables.Load(from.OID); ok && cached.(parsedTable).from == from {
		return cached.(parsedTable).table, nil
	}
	table, err := c.parse(from)
	if err == nil {
		c.tables.Store(from.OID, parsedTable{from, table})
	}
	return table, err
}

func (c *catalog) parse(from *plan.Table) (*schema.Table, error) {
	table, err := schema.New(from, c.database)
	if err == nil && table.Database == "" {
		return nil, types.Errorf(pgerrcode.FDWOptionNameNotFound, "table %q is in no MongoDB database", from.Name).
			WithHint("Name one in the server's URL, or in the table's option database.")
	}
	return table, err
}

// CheckTable implements fdw.TableChecker.
func (c *catalog) CheckTable(table *plan.Table) error {
	_, err := c.parse(table)
	return err
}

// Untidy implements fdw.TableChecker.
func (c *catalog) Untidy(options plan.Options) bool { return !schema.NullsMisfits(options) }

// Describe implements fdw.Source.
func (c *catalog) Describe(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, err error) {
	if req.Table != nil {
		return c.describeTable(ctx, req.Table, req.Known)
	}
	if req.Wanted == nil {
		req.Wanted = func(string) bool { return true }
	}
	if text, ok := req.Options[drdlOption]; ok {
		out.Tables, err = drdl.Parse(text, req.Schema)
		out.Tables = slices.DeleteFunc(out.Tables, func(t fdw.TableDescription) bool { return !req.Wanted(t.Name) })
	} else {
		out, err = c.describeDatabase(ctx, req)
	}
	if mismatch, ok := req.Options[schema.MismatchOption]; ok {
		for _, table := range out.Tables {
			table.Options[schema.MismatchOption] = mismatch
		}
	}
	return out, err
}

// A family is a collection's table with its child tables.
type family struct {
	schema.Collection
	name      string
	known     []fdw.TableDescription
	viewpoint viewpoint
	version   string
	shape     *infer.Collection
	err       error
}

// families lists a database's collections, and gives each the name of its table.
func (c *catalog) families(ctx context.Context, database string, known []fdw.TableDescription) ([]*family, fdw.Names, error) {
	if database == "" {
		return nil, nil, types.Errorf(pgerrcode.FDWSchemaNotFound, "the MongoDB URL names no database").
			WithHint("Add one, as in mongodb://host/shop.")
	}
	collections, err := c.store.Collections(ctx, database, "")
	slices.SortFunc(collections, func(a, b schema.Collection) int { return strings.Compare(a.Collection, b.Collection) })
	names, byCollection := fdw.Names{}, map[string][]fdw.TableDescription{}
	for _, table := range known {
		collection := cmp.Or(table.Options[schema.CollectionOption], table.Name)
		names[table.Name], byCollection[collection] = true, append(byCollection[collection], table)
	}
	all := make([]*family, len(collections))
	for i, collection := range collections {
		f := &family{Collection: collection}
		for _, table := range byCollection[collection.Collection] {
			if table.Options[schema.UnwindOption] == "" {
				f.name = table.Name
			}
			if !table.Declared && table.Options[schema.PipelineOption] == "" {
				f.known = append(f.known, table)
			}
		}
		f.viewpoint = viewpointOf(f.Namespace, f.known)
		if all[i] = f; f.name == "" {
			f.name = names.Claim(collection.Collection)
		}
	}
	return all, names, err
}

// inferences is how many collections are read at once.
const inferences = 8

// eachFamily notes a failure in its family, unless the whole store is out of reach.
func eachFamily(ctx context.Context, families []*family, work func(context.Context, *family) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inferences)
	for _, f := range families {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			f.err = work(ctx, f)
			if report, ok := errors.AsType[*types.Error](f.err); ok && pgerrcode.IsConnectionException(report.Code) {
				return f.err
			}
			return context.Cause(ctx)
		})
	}
	return group.Wait()
}

func (c *catalog) describeDatabase(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, err error) {
	families, names, err := c.families(ctx, req.Schema, req.Known)
	if err != nil {
		return out, err
	}
	families = slices.DeleteFunc(families, func(f *family) bool {
		c.sightings.LoadOrStore(f.viewpoint, sighting{})
		return !req.Wanted(f.name) &&
			!slices.ContainsFunc(slices.Concat(f.known, c.sighting(f).news), func(t fdw.TableDescription) bool { return req.Wanted(t.Name) }) &&
			!slices.ContainsFunc(req.Named, func(name string) bool { return strings.HasPrefix(name, f.name+"_") && !names[name] })
	})
	err = eachFamily(ctx, families, func(ctx context.Context, f *family) (err error) {
		if f.version, err = c.version(ctx, f); err != nil {
			return err
		}
		// A new sample may miss the rare field that made Changed report this collection.
		f.known = slices.Concat(c.sighting(f).news, f.known)
		c.sightings.Store(f.viewpoint, sighting{})
		return c.learn(ctx, f, &schema.Table{Namespace: f.Namespace})
	})
	if err != nil {
		return out, err
	}
	for _, f := range families {
		if f.err == nil {
			tables := slices.DeleteFunc(f.tables(names), func(t fdw.TableDescription) bool { return !req.Wanted(t.Name) })
			c.sightings.Store(viewpointOf(f.Namespace, tables), sighting{version: f.version})
			out.Tables = append(out.Tables, tables...)
			continue
		}
		out.Skipped = append(out.Skipped, fdw.SkippedTable{Name: f.name, Err: f.err})
		for _, table := range f.known {
			if table.Name != f.name {
				out.Skipped = append(out.Skipped, fdw.SkippedTable{Name: table.Name, Err: f.err})
			}
		}
	}
	return out, nil
}

// learn infers a family's shape from what was known, a sample, the misfits that queries met, and the validator.
func (c *catalog) learn(ctx context.Context, f *family, table *schema.Table) (err error) {
	if f.shape, err = infer.NewCollection(f.known); err != nil {
		return err
	}
	if err := c.store.Sample(ctx, f.Collection, table, c.sampleSize, f.shape.Observe); err != nil {
		return err
	}
	c.lessons.recall(table, f.shape.Observe)
	if table.Pipeline == nil {
		f.shape.ApplyValidator(f.Validator)
	}
	return nil
}

func (f *family) tables(names fdw.Names) []fdw.TableDescription {
	options := plan.Options{schema.DatabaseOption: f.Database, schema.CollectionOption: f.Namespace.Collection}
	return f.shape.Tables(f.name, options, f.Kind == schema.Ordinary, names)
}

func (c *catalog) describeTable(ctx context.Context, from *plan.Table, known []fdw.TableDescription) (out fdw.Description, err error) {
	table, err := c.parse(from)
	if err != nil {
		return out, err
	}
	found, err := c.store.Collections(ctx, table.Database, table.Collection)
	if err != nil {
		return out, err
	}
	if len(found) == 0 {
		return out, types.Errorf(pgerrcode.FDWTableNotFound, "collection %q does not exist", table.Namespace).
			WithHint("Name the collection in the option table, or declare the columns.")
	}
	f := &family{Collection: found[0], known: known}
	// Taking the version renews the size by which the sample is drawn.
	if _, err := c.version(ctx, f); err != nil {
		return out, err
	}
	if err := c.learn(ctx, f, table); err != nil {
		return out, err
	}
	options := plan.Options{}
	maps.Copy(options, from.Options)
	delete(options, schema.UnwindOption)
	options[schema.DatabaseOption], options[schema.CollectionOption] = table.Database, table.Collection
	for _, inferred := range f.shape.Tables(from.Name, options, f.Kind == schema.Ordinary && table.Pipeline == nil, fdw.Names{}) {
		if inferred.Options[schema.UnwindOption] == table.UnwindOption() {
			inferred.Name, inferred.ForeignKeys = from.Name, nil
			return fdw.Description{Tables: []fdw.TableDescription{inferred}}, nil
		}
	}
	return out, types.Errorf(pgerrcode.FDWTableNotFound, "collection %q has no array %s", table.Namespace, table.UnwindOption())
}
