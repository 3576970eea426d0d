package files

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	defaultSampleRows = 100_000
	sampleFiles       = 16
	maxColumns        = 1598 // PostgreSQL's limit, less the system columns
)

// A group is a file or a folder of a schema, which makes a table and its child tables.
type group struct {
	name, path string
	entries    []folder.Entry
	known      []fdw.TableDescription
}

func folderOf(remoteSchema string) string {
	if remoteSchema == rootSchema {
		return "."
	}
	return path.Clean(remoteSchema)
}

// groups lists what a schema holds. A known table keeps its name.
func (s *source) groups(ctx context.Context, remoteSchema string, known []fdw.TableDescription) (groups []group, _ error) {
	dir := folderOf(remoteSchema)
	entries, err := s.list(ctx, dir)
	if err == nil && entries == nil && dir != "." {
		return nil, types.Errorf(pgerrcode.FDWSchemaNotFound, "server %q has no folder %q", s.name, dir).
			WithHint("The schema of the server's own folder is called %s.", rootSchema)
	}
	places := map[string]int{}
	for _, e := range entries {
		first, _, _ := strings.Cut(strings.TrimPrefix(e.Name, dir+"/"), "/")
		at := path.Join(dir, first)
		if strings.Contains(first, "=") && at != e.Name { // the schema's own folder is partitioned
			at = dir
		}
		if kindOf(e.Name) == "" && e.Err == nil {
			continue
		}
		if places[at] == 0 {
			groups = append(groups, group{path: at})
			places[at] = len(groups)
		}
		g := &groups[places[at]-1]
		g.entries = append(g.entries, e)
	}
	names := namesOf(known)
	for _, table := range known {
		if at := places[path.Clean(table.Options[pathOption])]; at > 0 {
			g := &groups[at-1]
			if g.known = append(g.known, table); table.Options[schema.UnwindOption] == "" {
				g.name = table.Name
			}
		}
	}
	for i := range groups {
		if g := &groups[i]; g.name == "" {
			g.name = names.Claim(cmp.Or(strings.TrimSuffix(stem(g.path), "."), s.name))
		}
	}
	return groups, err
}

func namesOf(tables []fdw.TableDescription) fdw.Names {
	names := fdw.Names{}
	for _, table := range tables {
		names[table.Name] = true
	}
	return names
}

// Describe implements fdw.Source.
func (s *source) Describe(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, err error) {
	if req.Table != nil {
		return s.describeTable(ctx, req)
	}
	if req.Wanted == nil {
		req.Wanted = func(string) bool { return true }
	}
	return s.describeSchema(ctx, req, func(group) plan.Options { return req.Options })
}

func (s *source) describeSchema(ctx context.Context, req fdw.DescribeRequest, optionsOf func(group) plan.Options) (out fdw.Description, err error) {
	groups, err := s.groups(ctx, req.Schema, req.Known)
	names := namesOf(req.Known)
	for _, g := range groups {
		names[g.name] = true
	}
	for _, g := range groups {
		if i := slices.IndexFunc(g.known, func(t fdw.TableDescription) bool { return t.Declared && t.Name == g.name }); i >= 0 {
			out.Tables = append(out.Tables, g.known[i])
			continue
		}
		l := &location{path: g.path, exists: true}
		err := l.choose(s.root, g.entries, "")
		if !req.Wanted(g.name) && l.kind != "jsonl" { // which alone has child tables
			continue
		}
		var tables []fdw.TableDescription
		if err == nil {
			tables, err = s.inferOnce(ctx, l, format.Sample{Name: g.name, Options: optionsOf(g), Known: g.known, Names: names})
		}
		if report, ok := errors.AsType[*types.Error](err); ctx.Err() != nil || ok && pgerrcode.IsConnectionException(report.Code) {
			return out, cmp.Or(context.Cause(ctx), err)
		} else if err != nil {
			for name := range namesOf(append(g.known, fdw.TableDescription{Name: g.name})) {
				out.Skipped = append(out.Skipped, fdw.SkippedTable{Name: name, Err: err})
			}
		}
		out.Tables = append(out.Tables, tables...)
	}
	out.Tables = slices.DeleteFunc(out.Tables, func(t fdw.TableDescription) bool { return !req.Wanted(t.Name) })
	out.Skipped = slices.DeleteFunc(out.Skipped, func(t fdw.SkippedTable) bool { return !req.Wanted(t.Name) })
	return out, err
}

// Changed implements fdw.ChangeDetector.
func (s *source) Changed(ctx context.Context, remoteSchema string, known []fdw.TableDescription) (changed []string, _ error) {
	req := fdw.DescribeRequest{Schema: remoteSchema, Known: known, Wanted: func(string) bool { return true }}
	now, err := s.describeSchema(ctx, req, func(g group) plan.Options {
		if len(g.known) == 0 {
			return nil
		}
		options := maps.Clone(g.known[0].Options)
		delete(options, schema.UnwindOption)
		return options
	})
	if err != nil {
		return nil, err
	}
	before := map[string]fdw.TableDescription{}
	for _, table := range known {
		before[table.Name] = table
	}
	for _, table := range now.Tables {
		old := before[table.Name]
		if !maps.Equal(old.Options, table.Options) || !maps.Equal(typesOf(old), typesOf(table)) {
			changed = append(changed, table.Name)
		}
		delete(before, table.Name)
	}
	for _, skipped := range now.Skipped {
		if _, isKnown := before[skipped.Name]; !isKnown {
			changed = append(changed, skipped.Name)
		}
		delete(before, skipped.Name)
	}
	return slices.AppendSeq(changed, maps.Keys(before)), nil
}

func typesOf(table fdw.TableDescription) map[string]types.Type {
	all := map[string]types.Type{}
	for _, column := range table.Columns {
		all[column.Name] = column.Type
	}
	return all
}

func (s *source) describeTable(ctx context.Context, req fdw.DescribeRequest) (out fdw.Description, _ error) {
	l, err := s.locate(ctx, req.Table.Name, req.Table.Options)
	if err != nil {
		return out, err
	}
	options := maps.Clone(req.Table.Options)
	delete(options, schema.UnwindOption)
	tables, err := s.infer(ctx, l, format.Sample{Name: req.Table.Name, Options: options, Known: req.Known, Names: fdw.Names{}})
	if err != nil {
		return out, err
	}
	unwind := req.Table.Options[schema.UnwindOption]
	for _, table := range tables {
		if table.Options[schema.UnwindOption] == unwind {
			table.Name = req.Table.Name
			return fdw.Description{Tables: []fdw.TableDescription{table}}, nil
		}
	}
	return out, types.Errorf(pgerrcode.FDWTableNotFound, "%q has no array %s", l.path, unwind)
}

type inference struct {
	tables []fdw.TableDescription
	err    error
}

var seed = maphash.MakeSeed()

// inferOnce reads no file again while nothing changes, since the catalog keeps asking.
func (s *source) inferOnce(ctx context.Context, l *location, sample format.Sample) ([]fdw.TableDescription, error) {
	var key maphash.Hash
	key.SetSeed(seed)
	if err := json.MarshalWrite(&key, []any{sample.Name, sample.Options, sample.Known}, json.Deterministic(true)); err != nil {
		return nil, err
	}
	for _, f := range l.files {
		fmt.Fprintln(&key, f.Name, f.Size, f.Modified.UnixNano())
	}
	if found, ok := s.inferences.get(key.Sum64()); ok {
		maps.Copy(sample.Names, namesOf(found.tables))
		return found.tables, found.err
	}
	tables, err := s.infer(ctx, l, sample)
	if report, ok := errors.AsType[*types.Error](err); err == nil || ok && pgerrcode.IsDataException(report.Code) {
		s.inferences.put(key.Sum64(), inference{tables, err})
	}
	return tables, err
}

func (s *source) infer(ctx context.Context, l *location, sample format.Sample) ([]fdw.TableDescription, error) {
	if len(l.files) == 0 {
		return nil, s.missing(l)
	}
	options := plan.Options{}
	maps.Copy(options, sample.Options)
	options[pathOption], options[formatOption] = l.path, l.kind
	sample.Options, sample.Files, sample.Rows = options, l.files, math.MaxInt
	rows, err := strconv.Atoi(options[format.SampleOption])
	if err != nil {
		rows = defaultSampleRows
	}
	if n := min(len(l.files), sampleFiles); rows > 0 {
		sample.Files, sample.Rows = make([]format.File, n), max(1, rows/n)
		for i := range n {
			sample.Files[i] = l.files[i*(len(l.files)-1)/max(1, n-1)]
		}
	}
	partitions := partitionColumns(l)
	sample.Known = slices.Clone(sample.Known)
	for i, table := range sample.Known {
		sample.Known[i].Columns = slices.DeleteFunc(withoutFields(table.Columns, partitions), isSystem)
	}
	tables, err := formats[l.kind].Infer(ctx, sample)
	for i := range tables {
		if len(tables[i].Columns)+len(partitions) > maxColumns {
			return nil, types.Errorf(pgerrcode.TooManyColumns, "%q has more than %d columns", l.path, maxColumns)
		}
		complete(&tables[i], partitions)
	}
	return tables, err
}

func withoutFields(columns, unwanted []plan.TableColumn) []plan.TableColumn {
	return slices.DeleteFunc(slices.Clone(columns), func(c plan.TableColumn) bool {
		return slices.ContainsFunc(unwanted, func(u plan.TableColumn) bool { return format.FieldName(u) == format.FieldName(c) })
	})
}

// partitionColumns infers the columns of the folders named key=value within a table's own.
func partitionColumns(l *location) (columns []plan.TableColumn) {
	var keys []string
	guesses := map[string]format.Guess{}
	for _, f := range l.files {
		for _, p := range partitionsOf(strings.TrimPrefix(f.Name, l.path+"/")) {
			guess, seen := guesses[p.key]
			if !seen && !strings.Contains(p.key, ",") {
				keys = append(keys, p.key)
			}
			if !p.null && p.value != "NULL" {
				guess.Observe(p.value)
			}
			guesses[p.key] = guess
		}
	}
	names := fdw.Names{}
	for _, key := range keys {
		columns = append(columns, format.NewColumn(key, cmp.Or(guesses[key].Type(), types.Text).Type(), names))
	}
	return columns
}

// complete adds the partition and system columns to those that files hold.
func complete(table *fdw.TableDescription, partitions []plan.TableColumn) {
	table.Columns = append(withoutFields(table.Columns, partitions), partitions...)
	if len(partitions) > 0 {
		keys := make([]string, len(partitions))
		for i, column := range partitions {
			keys[i] = format.FieldName(column)
		}
		table.Options[partitionOption] = strings.Join(keys, ",")
	}
	for _, system := range []plan.TableColumn{{Name: fileColumn, Type: types.Text.Type()}, {Name: lineColumn, Type: types.Int8.Type()}} {
		if i := slices.IndexFunc(table.Columns, func(c plan.TableColumn) bool { return c.Name == system.Name }); i < 0 {
			system.Hidden = true
			table.Columns = append(table.Columns, system)
		} else if isSystem(table.Columns[i]) {
			table.Columns[i].Options = plan.Options{format.FieldOption: system.Name}
		}
	}
}
