package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
)

// A sighting is the last look at a collection.
type sighting struct {
	version string                 // empty if it was only listed
	news    []fdw.TableDescription // what Changed found, until Describe hands it over
}

// A viewpoint is a collection with the tables that an import has of it. Several imports may watch one collection.
type viewpoint struct {
	schema.Namespace
	tables uint64 // a checksum
}

var checksumSeed = maphash.MakeSeed()

func viewpointOf(namespace schema.Namespace, tables []fdw.TableDescription) viewpoint {
	v := viewpoint{Namespace: namespace}
	for _, table := range tables {
		for _, column := range table.Columns {
			v.tables += maphash.Comparable(checksumSeed, [3]string{table.Name, column.Name, column.Type.OID.Name()})
		}
	}
	return v
}

func (c *catalog) sighting(f *family) sighting {
	stored, _ := c.sightings.Load(f.viewpoint)
	last, _ := stored.(sighting)
	return last
}

// viewLife is how long a collection that has no version is taken to be the same.
const viewLife = 10 * time.Minute

func (c *catalog) version(ctx context.Context, f *family) (string, error) {
	version, err := c.store.Version(ctx, f.Collection)
	return cmp.Or(version, time.Now().Truncate(viewLife).String()), err
}

// Changed implements fdw.ChangeDetector. It samples only the collections that are
// new, or whose size has changed.
func (c *catalog) Changed(ctx context.Context, database string, known []fdw.TableDescription) ([]string, error) {
	families, names, err := c.families(ctx, database, known)
	if err != nil {
		return nil, err
	}
	err = eachFamily(ctx, families, func(ctx context.Context, f *family) error {
		if _, seen := c.sightings.LoadOrStore(f.viewpoint, sighting{}); seen && len(f.known) == 0 {
			return nil // no import wanted it
		}
		version, err := c.version(ctx, f)
		if err != nil || version == c.sighting(f).version {
			return err
		}
		if err := c.learn(ctx, f, &schema.Table{Namespace: f.Namespace}); err != nil {
			return err
		}
		c.sightings.Store(f.viewpoint, sighting{version: version})
		return nil
	})
	if err != nil {
		return nil, err
	}
	changed, exists := map[string]bool{}, map[string]bool{}
	for _, f := range families {
		exists[f.Namespace.Collection] = true
		last := c.sighting(f)
		if f.shape != nil && f.err == nil {
			last.news = f.tables(names)
		}
		differs := false
		for _, table := range last.news {
			if !slices.ContainsFunc(f.known, func(old fdw.TableDescription) bool { return sameTable(old, table) }) {
				changed[table.Name], differs = true, true
			}
		}
		if differs {
			c.sightings.Store(f.viewpoint, last)
		}
		if len(f.known) == 0 {
			changed[f.name] = true
		}
	}
	for _, table := range known {
		if !exists[table.Options[schema.CollectionOption]] {
			changed[table.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(changed)), nil
}

func sameTable(a, b fdw.TableDescription) bool {
	return a.Name == b.Name && (a.PrimaryKey == nil) == (b.PrimaryKey == nil) &&
		slices.EqualFunc(a.Columns, b.Columns, func(a, b plan.TableColumn) bool {
			return a.Name == b.Name && a.Type == b.Type && maps.Equal(a.Options, b.Options)
		})
}

// lessons keeps the latest misfit of each field and type, since a sample is unlikely to hold it.
type lessons struct {
	mu       sync.Mutex
	examples map[origin]map[lesson][]byte
}

// An origin is a set of documents.
type origin struct {
	schema.Namespace
	pipeline string
}

type lesson struct {
	path string
	kind bson.Type
}

func originOf(table *schema.Table) origin { return origin{table.Namespace, fmt.Sprint(table.Pipeline)} }

func (l *lessons) add(m *decode.Misfit) {
	from := originOf(m.Column.Table)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.examples == nil {
		l.examples = map[origin]map[lesson][]byte{}
	}
	if l.examples[from] == nil {
		l.examples[from] = map[lesson][]byte{}
	}
	l.examples[from][lesson{m.Path.String(), m.Value.Type}] = m.Example()
}

func (l *lessons) recall(table *schema.Table, visit func([]byte)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, example := range l.examples[originOf(table)] {
		visit(example)
	}
}
