// Package mongodb shows the collections of a MongoDB deployment, or of a
// mongodump folder, as tables.
package mongodb

import (
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/dump"
	"github.com/pgweave/pgweave/adapters/mongodb/remote"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	dumpScheme   = "mongodump"
	sampleOption = "sample_size"
	drdlOption   = "drdl"
)

// Wrapper is the foreign data wrapper mongodb.
var Wrapper = fdw.Wrapper{
	Name:    "mongodb",
	Schemes: []string{"mongodb", "mongodb+srv", dumpScheme},
	Options: map[fdw.Object][]fdw.Option{
		fdw.ServerObject: {{Name: sampleOption, Check: fdw.CheckCount}},
		fdw.ImportObject: {{Name: drdlOption}, mismatchOption},
		fdw.TableObject: {
			{Name: schema.DatabaseOption},
			{Name: schema.CollectionOption},
			{Name: schema.PipelineOption, Check: fdw.ParsedBy(schema.ParsePipeline)},
			{Name: schema.UnwindOption, Check: fdw.ParsedBy(schema.ParseUnwind)},
			{Name: fdw.AccelerateOption, Check: fdw.ParsedBy(types.ParseBool)},
			{Name: fdw.StalenessOption, Check: fdw.ParsedBy(fdw.ParseStaleness)},
			mismatchOption,
		},
		fdw.ColumnObject: {
			{Name: schema.PathOption, Check: fdw.ParsedBy(document.ParsePath)},
			{Name: schema.PositionOption, Check: fdw.CheckCount},
			{Name: schema.AnyScalarOption, Check: fdw.OneOf("true", "false")},
			{Name: schema.UntypedOption, Check: fdw.OneOf("true", "false")},
			{Name: schema.LegacyUUIDOption, Check: fdw.OneOf("python", "java", "csharp")},
		},
	},
	RemoteSchema: remoteSchema,
	Open:         open,
	Within:       within,
}

var mismatchOption = fdw.Option{Name: schema.MismatchOption, Check: fdw.OneOf("error", "null")}

// folderOf takes mongodump://dir as a relative path, and mongodump:///dir as an absolute one.
func folderOf(address *url.URL) dump.Folder {
	return dump.Folder(filepath.FromSlash(address.Opaque + address.Host + address.Path))
}

func databaseOf(address *url.URL) string { return strings.TrimPrefix(address.Path, "/") }

func remoteSchema(address *url.URL) (string, error) {
	if address.Scheme == dumpScheme {
		return folderOf(address).Database()
	}
	if err := remote.CheckURL(address); err != nil {
		return "", types.Errorf(pgerrcode.FDWInvalidAttributeValue, "invalid MongoDB URL: %v", err)
	}
	return databaseOf(address), nil
}

func open(server fdw.Server) (fdw.Source, error) {
	address, err := url.Parse(server.URL)
	if err != nil {
		return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "server %q has an invalid URL", server.Name)
	}
	sampleSize := remote.DefaultSample
	if size, err := strconv.Atoi(server.Options[sampleOption]); err == nil {
		sampleSize = size
	}
	if address.Scheme == dumpScheme {
		folder := folderOf(address)
		database, _ := folder.Database() // reading a table reports what is wrong with the folder
		return &dumpSource{newCatalog(folder, database, sampleSize), folder}, nil
	}
	client := remote.NewClient(server, address)
	return &liveSource{catalog: newCatalog(client, databaseOf(address), sampleSize), client: client}, nil
}
