package schema

import (
	"bytes"
	"strings"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
)

// Kind is a kind of collection, as listCollections names it.
type Kind string

// The kinds of collection. A capped collection is an ordinary one.
const (
	Ordinary   Kind = "collection"
	View       Kind = "view"
	TimeSeries Kind = "timeseries"
)

// StagingPrefix starts the name of a collection that is being loaded.
const StagingPrefix = "pgweave.staging."

// Reserved reports whether a collection is the server's or pgweave's own, and so is no table.
func Reserved(name string) bool {
	return strings.HasPrefix(name, "system.") || strings.HasPrefix(name, StagingPrefix)
}

// Collection is a collection's definition.
type Collection struct {
	Namespace
	ID        []byte // its UUID, where the user may see it
	Kind      Kind
	Collated  bool // strings are not compared by their bytes
	TimeField string
	Validator document.Value
}

// NewCollection reads a definition in the form that listCollections and mongodump share.
func NewCollection(namespace Namespace, definition []byte) Collection {
	doc := document.Of(bytes.Clone(definition))
	options := doc.Field("options")
	locale := options.Field("collation").Field("locale").Text()
	c := Collection{
		Namespace: namespace, ID: doc.Field("info").Field("uuid").Data, Kind: Kind(doc.Field("type").Text()), Collated: locale != "" && locale != "simple",
		TimeField: options.Field("timeseries").Field("timeField").Text(), Validator: options.Field("validator"),
	}
	if c.Kind == "" {
		c.Kind = Ordinary
	}
	return c
}
