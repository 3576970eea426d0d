package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// Kind is a kind of source, and the name of its foreign server in a World.
type Kind string

// The kinds of source.
const (
	Postgres Kind = "postgres"
	MongoDB  Kind = "mongodb"
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	// Druid is read through its broker, and DruidSegments from its files.
	Druid         Kind = "druid"
	DruidSegments Kind = "druid_segments"
)

var kinds = map[Kind]struct {
	wrapper     string
	newDatabase func(testing.TB) string
}{
	Postgres: {"postgres", testserver.Postgres},
	MongoDB:  {"mongodb", testserver.MongoDB},
	MySQL:    {"mysql", testserver.MySQL},
	MariaDB:  {"mysql", testserver.MariaDB},
	CSV:      {"files", newFolder},
	JSONL:    {"files", newFolder},
	Parquet:  {"files", newFolder},

	Druid:         {"druid", druidURL},
	DruidSegments: {"druid", druidURL},
}

// Source gives the URL of the World's database at a source. The first call makes it,
// and its foreign server.
func (w *World) Source(kind Kind) string {
	w.t.Helper()
	if w.sources[kind] == "" {
		w.UseSource(kind, kind.NewDatabase(w.t))
	}
	return w.sources[kind]
}

// NewDatabase gives the URL of an empty database on a server of this kind.
func (kind Kind) NewDatabase(t testing.TB) string {
	t.Helper()
	if _, ok := kinds[kind]; !ok {
		t.Fatalf("unknown source %q", kind)
	}
	return kinds[kind].newDatabase(t)
}

// UseSource makes the foreign server for a database of the caller's, such as one on a sharded cluster.
func (w *World) UseSource(kind Kind, address string) {
	w.t.Helper()
	w.sources[kind] = address
	u := w.parseURL(address)
	var credentials string
	if password, ok := u.User.Password(); ok {
		credentials = fmt.Sprintf("OPTIONS (user %s, password %s)", Literal(u.User.Username()), Literal(password))
	}
	u.User = nil
	w.Exec(w.Ours, fmt.Sprintf("CREATE SERVER %s FOREIGN DATA WRAPPER %s OPTIONS (url %s)", kind, kinds[kind].wrapper, Literal(u.String())))
	w.Exec(w.Ours, fmt.Sprintf("CREATE USER MAPPING FOR PUBLIC SERVER %s %s", kind, credentials))
	if kind.IsDruid() {
		w.useDruid(kind)
	}
}

// Allow turns an option on, such as writable, for the servers that the World has so far.
func (w *World) Allow(option string) {
	w.t.Helper()
	for kind := range w.sources {
		w.Exec(w.Ours, fmt.Sprintf("ALTER SERVER %s OPTIONS (ADD %s 'true')", kind, option))
	}
}

func (w *World) remoteSchema(kind Kind) string {
	if kind == Postgres || kind.IsFiles() {
		return "public"
	}
	if kind.IsDruid() {
		w.Source(kind)
		return "druid"
	}
	return strings.TrimPrefix(w.parseURL(w.Source(kind)).Path, "/")
}

// Import brings tables of a source into pgweave's schema public.
func (w *World) Import(kind Kind, tables ...string) {
	w.t.Helper()
	if len(tables) == 0 {
		return
	}
	quoted := make([]string, len(tables))
	for i, table := range tables {
		quoted[i] = identifier(table)
	}
	w.Exec(w.Ours, fmt.Sprintf("IMPORT FOREIGN SCHEMA %s LIMIT TO (%s) FROM SERVER %s INTO public",
		identifier(w.remoteSchema(kind)), strings.Join(quoted, ", "), kind))
}

// Load runs PostgreSQL statements on the oracle, and gives pgweave the tables that
// they made, with the same types and rows, stored at the source.
func (w *World) Load(kind Kind, sql string) {
	w.t.Helper()
	before := w.tables(w.Oracle)
	w.Exec(w.Oracle, sql)
	if kind == Postgres {
		w.Native(kind, sql)
		return
	}
	w.Copy(kind, added(before, w.tables(w.Oracle))...)
}

// Copy stores tables of the oracle in MongoDB, MySQL, MariaDB, Druid or files, and gives them to pgweave.
func (w *World) Copy(kind Kind, tables ...string) {
	w.t.Helper()
	if kind.IsDruid() {
		w.copyToDruid(kind, tables)
		return
	}
	for _, name := range tables {
		switch {
		case kind == MongoDB:
			w.copyToMongoDB(w.describe(name))
		case kind.IsFiles():
			w.CopyToFiles(kind, name, 1, "")
		default:
			w.copyToMySQL(kind, w.describe(name))
		}
	}
}

// Native runs statements on a relational source alone, in its own dialect, and imports the tables that they made.
func (w *World) Native(kind Kind, sql string) {
	w.t.Helper()
	var list func() []string
	var run func()
	if kind == Postgres {
		conn := testserver.Connect(w.t, w.Source(kind))
		defer conn.Close(w.t.Context())
		list, run = func() []string { return w.tables(conn) }, func() { w.Exec(conn, sql) }
	} else {
		db := testserver.ConnectMySQL(w.t, w.Source(kind))
		defer db.Close()
		list, run = func() []string { return w.mysqlTables(db) }, func() { w.execMySQL(db, sql) }
	}
	before := list()
	run()
	w.Import(kind, added(before, list())...)
}

func added(before, after []string) []string {
	return slices.DeleteFunc(after, func(name string) bool { return slices.Contains(before, name) })
}

func collect[T any](w *World, conn *pgx.Conn, row pgx.RowToFunc[T], sql string, args ...any) []T {
	w.t.Helper()
	rows, _ := conn.Query(w.t.Context(), sql, args...)
	all, err := pgx.CollectRows(rows, row)
	w.must(err)
	return all
}

func (w *World) tables(conn *pgx.Conn) []string {
	return collect(w, conn, pgx.RowTo[string], `SELECT relname FROM pg_class
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'm', 'p') AND NOT relispartition ORDER BY oid`)
}

// table is a table of the oracle.
type table struct {
	name    string
	columns []tableColumn
	indexes [][]string
}

type tableColumn struct {
	Name, Type, TypeName string
	NotNull              bool
}

func (w *World) describe(name string) table {
	return table{
		name: name,
		columns: collect(w, w.Oracle, pgx.RowToStructByPos[tableColumn], `
			SELECT attname, format_type(atttypid, atttypmod), typname, attnotnull FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
			WHERE attrelid = $1::text::regclass AND attnum > 0 ORDER BY attnum`, identifier(name)),
		indexes: collect(w, w.Oracle, pgx.RowTo[[]string], `
			SELECT array_agg(attname::text ORDER BY place)
			FROM pg_index, unnest(indkey) WITH ORDINALITY k(number, place), pg_attribute
			WHERE indrelid = $1::text::regclass AND attrelid = indrelid AND attnum = number GROUP BY indexrelid`, identifier(name)),
	}
}

// rows reads a table through pgx's codecs, and as text the columns of the named types.
func (w *World) rows(t table, asText ...string) [][]any {
	list := make([]string, len(t.columns))
	for i, c := range t.columns {
		if list[i] = identifier(c.Name); slices.Contains(asText, c.TypeName) {
			list[i] += "::text"
		}
	}
	return collect(w, w.Oracle, pgx.CollectableRow.Values, fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), identifier(t.name)))
}
