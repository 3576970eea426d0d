package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/adapters/internal/relational"
)

// shape is a remote table as it is now, which a foreign table's declaration need not match.
type shape struct {
	database
	rows    float64 // from the last ANALYZE; negative if there was none
	columns map[string]columnRow
	// stored is set for a table with rows of its own, and rewritten unless COPY does to it what INSERT does.
	stored, rewritten, triggered bool
}

// database holds the facts that decide which operations are exact.
type database struct {
	version int // the major version
	utf8    bool
	// bytewise is set if the default collation orders text as C.UTF-8 does, and
	// unicode if it also classifies letters and maps their case that way.
	bytewise, unicode bool
}

// collation is a row of pg_collation or pg_database. Their columns vary by version, so
// they are read as JSON.
type collation struct {
	Provider      string `json:"collprovider"`
	Collate       string `json:"collcollate"`
	Deterministic *bool  `json:"collisdeterministic"`

	DatabaseProvider string `json:"datlocprovider"`
	DatabaseCollate  string `json:"datcollate"`
	DatabaseCType    string `json:"datctype"`
}

func (c *collation) provider() string { return cmp.Or(c.Provider, c.DatabaseProvider, "c") }

func localeIn(locale string, names ...string) bool {
	return slices.Contains(names, strings.ReplaceAll(strings.ToLower(locale), "-", ""))
}

func (c *collation) bytewise() bool {
	const builtin, libc = "b", "c"
	return c.provider() == builtin || c.provider() == libc && localeIn(cmp.Or(c.Collate, c.DatabaseCollate), "c", "posix", "c.utf8")
}

// deterministic reports whether only equal bytes are equal.
func (c *collation) deterministic() bool { return c.Deterministic == nil || *c.Deterministic }

const shapeQuery = `WITH ` + relations + `
	SELECT r.reltuples::float8, current_setting('server_version_num')::int / 10000, current_setting('server_encoding') = 'UTF8', to_jsonb(d),
		r.relkind IN ('r', 'p'), r.rewritten, EXISTS (SELECT FROM pg_trigger g JOIN pg_class c ON c.oid = g.tgrelid
			WHERE NOT g.tgisinternal AND (c.oid = r.oid OR r.relkind = 'p' AND c.relispartition))
	FROM relations r, pg_database d WHERE d.datname = current_database()`

type shapeRow struct {
	Rows    float64
	Version int
	UTF8    bool
	Locale  *collation

	Stored, Rewritten, Triggered bool
}

func (s *server) shape(ctx context.Context, name relational.Name) (*shape, error) {
	return s.shapes.Get(name, func() (*shape, error) {
		found, err := collect[shapeRow](ctx, s, shapeQuery, name.Schema, name.Table)
		if err != nil || len(found) == 0 {
			return nil, cmp.Or(err, name.Missing(s.name))
		}
		row := found[0]
		out := &shape{rows: row.Rows, columns: map[string]columnRow{}, database: database{
			version: row.Version, utf8: row.UTF8, bytewise: row.UTF8 && row.Locale.bytewise(),
			unicode: row.Locale.provider() == "c" && localeIn(row.Locale.DatabaseCType, "c.utf8", "en_us.utf8", "en_gb.utf8"),
		}}
		columns, err := collect[columnRow](ctx, s, columnsQuery, name.Schema, name.Table)
		out.stored, out.rewritten, out.triggered = row.Stored, row.Rewritten || !row.Stored, row.Triggered
		if out.stored {
			columns = append(columns, location...)
		}
		for _, c := range columns {
			out.columns[c.Name] = c
		}
		return out, err
	})
}
