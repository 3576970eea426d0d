// Package files shows CSV, JSON Lines and Parquet files as tables, in a folder or an object store.
package files

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/pgweave/pgweave/adapters/files/csv"
	"github.com/pgweave/pgweave/adapters/files/folder"
	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	pathOption      = "path"
	formatOption    = "format"
	partitionOption = "partition_by"
	// rootSchema is the remote schema of the root. Every other is a folder in it.
	rootSchema = "public"
)

// readOptions may be given to a table, or to all the tables of an import.
var readOptions = []fdw.Option{
	{Name: format.OnErrorOption, Check: fdw.OneOf("stop", "ignore")},
	{Name: format.MismatchOption, Check: fdw.OneOf("error", "null")},
	{Name: format.MissingOption, Check: fdw.OneOf("error", "null")},
	{Name: format.DateOrderOption, Check: fdw.OneOf("DMY", "MDY")},
	{Name: format.SampleOption, Check: fdw.CheckCount},
	{Name: format.EncodingOption, Check: func(name string) error {
		if _, err := htmlindex.Get(name); err != nil {
			return errors.New("it must be an encoding such as utf-8, windows-1252 or shift_jis")
		}
		return nil
	}},
	{Name: csv.DelimiterOption, Check: func(value string) error {
		if len(value) != 1 || strings.ContainsAny(value, "\"\r\n") {
			return errors.New(`it must be one ASCII character other than a quote or a line end, such as ';' or E'\t'`)
		}
		return nil
	}},
	{Name: csv.NullOption, Check: func(value string) error {
		if strings.ContainsAny(value, "\"\r\n,;\t|") {
			return errors.New("it cannot hold a quote, a line end or a delimiter")
		}
		return nil
	}},
	{Name: csv.HeaderOption, Check: fdw.OneOf("true", "false")},
	{Name: csv.SkipOption, Check: fdw.CheckCount},
	{Name: csv.DecimalOption, Check: fdw.OneOf(".", ",")},
	{Name: csv.ZerosOption, Check: fdw.OneOf("keep", "drop")},
	{Name: csv.EmptyOption, Check: fdw.OneOf("skip", "keep")},
}

// Wrapper is the foreign data wrapper files.
var Wrapper = fdw.Wrapper{
	Name:    "files",
	Schemes: objects.Schemes,
	Options: map[fdw.Object][]fdw.Option{
		fdw.ServerObject:  objects.ServerOptions,
		fdw.MappingObject: objects.MappingOptions,
		fdw.ImportObject:  readOptions,
		fdw.TableObject: slices.Concat(readOptions, []fdw.Option{
			{Name: pathOption, Check: checkPath},
			{Name: formatOption, Check: fdw.OneOf("csv", "jsonl", "parquet")},
			{Name: partitionOption},
			{Name: schema.UnwindOption, Check: fdw.ParsedBy(schema.ParseUnwind)},
		}),
		fdw.ColumnObject: {
			{Name: format.FieldOption},
			{Name: schema.PathOption, Check: fdw.ParsedBy(document.ParsePath)},
			{Name: schema.PositionOption, Check: fdw.CheckCount},
			{Name: schema.AnyScalarOption, Check: fdw.OneOf("true", "false")},
			{Name: schema.UntypedOption, Check: fdw.OneOf("true", "false")},
		},
	},
	RemoteSchema: func(address *url.URL) (string, error) {
		if err := objects.CheckURL(address); err != nil {
			return "", types.Errorf(pgerrcode.FDWInvalidAttributeValue, "invalid URL for files: %v", err)
		}
		return rootSchema, nil
	},
	Open: open,
}

func open(server fdw.Server) (fdw.Source, error) {
	address, err := url.Parse(server.URL)
	if err != nil || objects.CheckURL(address) != nil {
		return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "server %q needs the URL of a folder or a bucket", server.Name)
	}
	s := &source{name: server.Name, only: "."}
	if address.Scheme == objects.LocalScheme {
		address = &url.URL{Scheme: address.Scheme, Path: objects.Folder(address)}
	}
	if dir, name := path.Split(path.Clean(address.Path)); kindOf(name) != "" {
		s.only, address.Path, address.RawPath = name, cmp.Or(dir, "."), ""
	}
	login := objects.LoginOf(server.Options)
	login.Key, login.Secret = cmp.Or(login.Key, server.User), cmp.Or(login.Secret, server.Password)
	s.root, err = folder.Open(server.Name, address, login)
	return s, err
}
