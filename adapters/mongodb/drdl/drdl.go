// Package drdl reads the schema files of MongoDB's BI Connector.
package drdl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"go.yaml.in/yaml/v3"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

type file struct {
	Schema []struct {
		DB     string
		Tables []yaml.Node
	}
}

type table struct {
	Table, Collection string
	Pipeline          yaml.Node
	Columns           []yaml.Node
}

type column struct {
	Name      string `yaml:"Name"`
	MongoType string `yaml:"MongoType"`
	SQLName   string `yaml:"SqlName"`
	SQLType   string `yaml:"SqlType"`
}

var sqlTypes = map[string]types.OID{
	"varchar": types.Text, "string": types.Text, "objectid": types.Text, "uuid": types.Text,
	"int": types.Int8, "int32": types.Int8, "int64": types.Int8, "uint": types.Int8, "uint64": types.Int8,
	"numeric": types.Float8, "float": types.Float8, "float64": types.Float8, "numeric[]": types.Float8.Array(),
	"decimal": types.Numeric, "decimal128": types.Numeric, "boolean": types.Bool,
	"date": types.Date, "timestamp": types.Timestamp,
}

// numericTypes refines the SqlType numeric by the MongoType.
var numericTypes = map[string]types.OID{
	"int": types.Int8, "int64": types.Int8, "bson.Decimal128": types.Numeric, "number": types.Numeric,
}

// Parse gives the tables that a file defines for one database. A fault anywhere in the file refuses it whole.
func Parse(text, database string) ([]fdw.TableDescription, error) {
	tables, err := parse(text, database)
	if err != nil {
		return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "invalid DRDL: %s",
			strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n ", ";").Replace(err.Error()))
	}
	return tables, nil
}

func parse(text, database string) ([]fdw.TableDescription, error) {
	var parsed file
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, err
	}
	var wanted []fdw.TableDescription
	var databases []string
	names := map[[2]string]bool{}
	for _, db := range parsed.Schema {
		databases = append(databases, db.DB)
		for _, node := range db.Tables {
			description, err := parseTable(&node, db.DB)
			if err != nil {
				return nil, err
			}
			if names[[2]string{db.DB, description.Name}] {
				return nil, faultAt(&node, "table %q is defined twice", description.Name)
			}
			if names[[2]string{db.DB, description.Name}] = true; db.DB == database {
				wanted = append(wanted, description)
			}
		}
	}
	if !slices.Contains(databases, database) {
		return nil, fmt.Errorf("line 1: its schema has no db %q, only %q", database, databases)
	}
	return wanted, nil
}

func faultAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

func parseTable(node *yaml.Node, database string) (fdw.TableDescription, error) {
	var t table
	if err := node.Decode(&t); err != nil {
		return fdw.TableDescription{}, err
	}
	out := fdw.TableDescription{Name: fdw.Clip(t.Table), Declared: true, Options: plan.Options{
		schema.DatabaseOption: database, schema.CollectionOption: cmp.Or(t.Collection, t.Table),
	}}
	if t.Table == "" || len(t.Columns) == 0 {
		return out, faultAt(node, "a table needs the keys table and columns")
	}
	if len(t.Pipeline.Content) > 0 || t.Pipeline.Kind == yaml.AliasNode || t.Pipeline.ShortTag() == "!!str" {
		var expanded any // decoding refuses aliases that loop or multiply
		if err := t.Pipeline.Decode(&expanded); err != nil {
			return out, faultAt(&t.Pipeline, "%v", err)
		}
		text := toJSON(&t.Pipeline)
		if _, err := schema.ParsePipeline(text); err != nil {
			return out, faultAt(&t.Pipeline, "the pipeline: %v", err)
		}
		out.Options[schema.PipelineOption] = text
	}
	names := map[string]bool{}
	var paths []document.Path
	for _, node := range t.Columns {
		var c column
		if err := node.Decode(&c); err != nil {
			return out, err
		}
		if c.MongoType == "mongo.Filter" { // not data, but a way to pass a raw $match
			continue
		}
		name, oid := fdw.Clip(cmp.Or(c.SQLName, c.Name)), sqlTypes[strings.ToLower(c.SQLType)]
		switch {
		case c.Name == "":
			return out, faultAt(&node, "a column of table %q has no Name", t.Table)
		case oid == 0:
			return out, faultAt(&node, "column %q has the unknown SqlType %q", name, c.SQLType)
		case names[name]:
			return out, faultAt(&node, "table %q has two columns named %q", t.Table, name)
		case c.SQLType == "numeric":
			oid = cmp.Or(numericTypes[c.MongoType], oid)
		}
		path := document.Path(strings.Split(c.Name, "."))
		options := plan.Options{schema.PathOption: path.String()}
		if oid == types.Text && c.MongoType != "string" && c.MongoType != "bson.ObjectId" {
			options[schema.AnyScalarOption] = "true"
		}
		names[name], paths = true, append(paths, path)
		out.Columns = append(out.Columns, plan.TableColumn{Name: name, Type: oid.Type(), Options: options})
	}
	// Columns for both a and a.x mean that each is NULL where the other applies.
	for _, outer := range paths {
		if slices.ContainsFunc(paths, func(inner document.Path) bool { return len(inner) > len(outer) && inner.HasPrefix(outer) }) {
			out.Options[schema.MismatchOption] = "null"
		}
	}
	return out, nil
}

// toJSON keeps the order of keys, on which stages such as $sort depend.
func toJSON(node *yaml.Node) string {
	var parts []string
	switch node.Kind {
	case yaml.AliasNode:
		return toJSON(node.Alias)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			parts = append(parts, toJSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			parts = append(parts, marshal(pair[0].Value)+": "+toJSON(pair[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return marshal(node.Value)
	}
	if _, isTime := value.(time.Time); isTime {
		value = node.Value
	}
	return marshal(value)
}

// marshal gives "" for what JSON cannot hold, and the pipeline then fails to parse.
func marshal(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
