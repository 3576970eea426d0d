package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/csv"
	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/files/jsonl"
	"github.com/pgweave/pgweave/adapters/files/parquet"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

var (
	formats = map[string]format.Format{"csv": csv.Format{}, "jsonl": jsonl.Format{}, "parquet": parquet.Format{}}
	endings = map[string]string{".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}
)

// The columns that every table may have.
const (
	fileColumn = "_file"
	lineColumn = "_line"
)

// kindOf names the format that a file's name shows, if any.
func kindOf(name string) string {
	name, _ = format.Compression(name)
	return endings[strings.ToLower(path.Ext(name))]
}

// stem is a name without its folders, and without the endings that show its format.
func stem(name string) string {
	if name = path.Base(name); kindOf(name) != "" {
		name, _ = format.Compression(name)
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// isPart tells the names that Hive and Trino give to data files, which have no ending, from a README or a LICENSE.
func isPart(name string) bool {
	return path.Ext(name) == "" && strings.ContainsAny(path.Base(name), "0123456789")
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[{") }

func checkPath(name string) error {
	if !fs.ValidPath(path.Clean(name)) || name == "" || slices.Contains(strings.Split(name, "/"), "..") {
		return errors.New("it must be a file, a folder or a glob within the server's URL, without .. or a leading /")
	}
	return nil
}

// location is the files of a table, as they are at one moment.
type location struct {
	path   string
	kind   string
	files  []format.File // in the order of their names
	exists bool          // there is such a file or folder, or a match of the glob
	glob   bool
}

// single reports whether the table is one file, which need not exist yet.
func (l *location) single() bool {
	if l.exists {
		return len(l.files) == 1 && l.files[0].Name == l.path
	}
	return kindOf(l.path) != ""
}

func (s *source) list(ctx context.Context, name string) ([]folder.Entry, error) {
	if name == "." {
		name = s.only
	}
	if err := checkPath(name); err != nil || name != s.only && !folder.Within(name, s.only) {
		return nil, types.Errorf(pgerrcode.InsufficientPrivilege, "%q lies outside the URL of server %q", name, s.name)
	}
	entries, err := s.root.List(ctx, name)
	slices.SortFunc(entries, func(a, b folder.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// locate lists a table's files. Without the option path, they have the table's name.
func (s *source) locate(ctx context.Context, name string, options plan.Options) (*location, error) {
	l := &location{path: path.Clean(cmp.Or(options[pathOption], name))}
	if options[pathOption] == "" {
		groups, err := s.groups(ctx, rootSchema, nil)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(groups, func(g group) bool { return g.name == name }); i >= 0 {
			l.path = groups[i].path
		}
	}
	entries, err := s.list(ctx, l.path)
	if l.glob = entries == nil && isGlob(l.path); l.glob {
		base, _ := doublestar.SplitPattern(l.path)
		entries, err = s.list(ctx, base)
		entries = slices.DeleteFunc(entries, func(e folder.Entry) bool { return !l.matches(e) })
	}
	if err != nil {
		return nil, err
	}
	l.exists = len(entries) > 0 || entries != nil && !l.glob
	return l, l.choose(s.root, entries, options[formatOption])
}

// matches takes a file if the glob matches it or a folder above it. It takes any folder that cannot be read.
func (l *location) matches(e folder.Entry) bool {
	for name := e.Name; name != "."; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(l.path, name) {
			return true
		}
	}
	return e.Err != nil && kindOf(e.Name) == ""
}

// choose settles the format, and leaves out the files of a folder that are not data.
func (l *location) choose(root folder.Root, entries []folder.Entry, kind string) error {
	l.kind = cmp.Or(kind, kindOf(l.path))
	chosen := l.kind != ""
	for _, e := range entries {
		own := kindOf(e.Name)
		bare, _ := format.Compression(e.Name)
		named := e.Name == l.path || l.glob && own == "" && doublestar.MatchUnvalidated(l.path, e.Name)
		switch {
		case e.Err != nil && (named || own != "" || path.Ext(bare) == ""):
			return e.Err
		case named && !chosen:
			return types.Errorf(pgerrcode.FDWOptionNameNotFound, "the name of file %q does not show its format", e.Name).
				WithHint("Set the table's option %s to csv, jsonl or parquet.", formatOption)
		case !chosen && own != "" && l.kind != "" && own != l.kind:
			return types.Errorf(pgerrcode.FDWOptionNameNotFound, "%q holds files of two formats, %s and %s", l.path, l.kind, own).
				WithHint("Make a table with the option %s, or import the folder as a schema.", formatOption)
		case named, own != "" && own == cmp.Or(l.kind, own), chosen && isPart(bare) && e.Size > 0:
			l.kind, l.files = cmp.Or(l.kind, own), append(l.files, format.File{Entry: e, Root: root})
		}
	}
	l.kind = cmp.Or(l.kind, "parquet")
	return nil
}

func (s *source) missing(l *location) error {
	return types.Errorf(pgerrcode.UndefinedFile, "server %q has no %s file at %q", s.name, l.kind, l.path)
}

// nullPartition is Hive's name for NULL.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

type partition struct {
	key, value string
	null       bool
}

// partitionsOf reads the folders named key=value above a file.
func partitionsOf(name string) (all []partition) {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			return plain
		}
		return text
	}
	for part := range strings.SplitSeq(path.Dir(name), "/") {
		if key, value, ok := strings.Cut(part, "="); ok && key != "" {
			all = append(all, partition{unescape(key), unescape(value), value == nullPartition})
		}
	}
	return all
}

func (p partition) folder() string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	value := escape(p.value)
	if p.null {
		value = nullPartition
	} else if value == nullPartition {
		value = "%5F" + value[1:]
	}
	return escape(p.key) + "=" + value
}

// layout tells where each column of a table comes from.
type layout struct {
	*plan.Table
	stored     format.Table
	inFiles    []int // for each column, its index among the stored ones, or -1
	partitions []int // the columns that folders name, from the top
}

func isSystem(column plan.TableColumn) bool {
	return (column.Name == fileColumn || column.Name == lineColumn) && len(column.Options) == 0
}

// newLayout takes the partition columns from the option, or else from the first file's folders.
func newLayout(table *plan.Table, files []format.File) (*layout, error) {
	l := &layout{Table: table, stored: format.Table{Name: table.Name, Options: table.Options}}
	named := func(key string) int {
		return slices.IndexFunc(table.Columns, func(c plan.TableColumn) bool { return format.FieldName(c) == key })
	}
	if keys, ok := table.Options[partitionOption]; ok {
		for key := range strings.FieldsFuncSeq(keys, func(r rune) bool { return r == ',' }) {
			column := named(strings.TrimSpace(key))
			if column < 0 || slices.Contains(l.partitions, column) {
				return nil, types.Errorf(pgerrcode.UndefinedColumn, "option %s names %q twice, or table %q has no such column", partitionOption, key, table.Name)
			}
			l.partitions = append(l.partitions, column)
		}
	} else if len(files) > 0 {
		for _, p := range partitionsOf(files[0].Name) {
			if column := named(p.key); column >= 0 && !slices.Contains(l.partitions, column) {
				l.partitions = append(l.partitions, column)
			}
		}
	}
	for i, column := range table.Columns {
		if isSystem(column) || slices.Contains(l.partitions, i) {
			l.inFiles = append(l.inFiles, -1)
		} else {
			l.inFiles, l.stored.Columns = append(l.inFiles, len(l.stored.Columns)), append(l.stored.Columns, column)
		}
	}
	return l, nil
}

// constants gives the values of the columns that a file's name settles.
func (l *layout) constants(env *types.Env, file string) (map[int]types.Value, error) {
	values, partitions := map[int]types.Value{}, partitionsOf(file)
	for i, column := range l.Columns {
		p := partition{value: strings.ToValidUTF8(file, "\uFFFD")}
		if key := format.FieldName(column); slices.Contains(l.partitions, i) {
			at := slices.IndexFunc(partitions, func(p partition) bool { return p.key == key })
			if p = (partition{null: true}); at >= 0 {
				p = partitions[at]
			} else if l.Options[format.MissingOption] != "null" {
				return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q lies in no folder named %s=...", file, key).
					WithHint("Move it, or set the table's option %s 'null'.", format.MissingOption)
			}
		} else if !isSystem(column) || column.Name != fileColumn {
			continue
		}
		var err error
		if values[i] = nil; p.null || p.value == "NULL" && column.Type.Layout() != types.LayoutString {
			continue
		}
		if values[i], err = (format.Style{Env: env, BlankIsNull: true}).Parse(column.Type, p.value); err != nil {
			return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, "the name of file %q does not fit column %q: %v", file, column.Name, err)
		}
	}
	return values, nil
}

// CheckTable implements fdw.TableChecker.
func (s *source) CheckTable(table *plan.Table) error {
	l, err := newLayout(table, nil)
	if err != nil {
		return err
	}
	for _, column := range table.Columns {
		if isSystem(column) && column.Name == lineColumn && column.Type.OID != types.Int8 {
			return types.Errorf(pgerrcode.DatatypeMismatch, "column %s holds each row's line, and must be a bigint", lineColumn).
				WithHint("To read a field of that name, add OPTIONS (%s '%s').", format.FieldOption, lineColumn)
		}
	}
	_, err = jsonl.Paths(l.stored)
	return err
}

// Untidy implements fdw.TableChecker. A value that does not fit fails any scan that reads its column.
func (s *source) Untidy(plan.Options) bool { return false }
