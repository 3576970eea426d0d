package infer

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
)

var kindsByAlias = map[string]kinds{
	"int": integer, "long": integer, "double": double, "number": double, "decimal": decimal,
	"string": text, "objectId": text, "symbol": text, "date": date, "bool": boolean, "boolean": boolean,
	"binData": binary, "object": object, "array": array, "regex": rare, "timestamp": rare, "javascript": rare,
	"javascriptWithScope": rare, "dbPointer": rare, "minKey": rare, "maxKey": rare,
}

// ApplyValidator adds the fields and types of a $jsonSchema validator. It follows
// the documents, since a validator does not bind those that are older than it.
func (c *Collection) ApplyValidator(validator document.Value) {
	c.root.declare(validator.Field("$jsonSchema"))
	for _, part := range oneOrMany(validator.Field("$and")) {
		c.ApplyValidator(part)
	}
}

func (s *shape) declare(rule document.Value) {
	if rule.Type != bson.TypeEmbeddedDocument {
		return
	}
	for _, alias := range append(oneOrMany(rule.Field("bsonType")), oneOrMany(rule.Field("type"))...) {
		// A validator has no word for a UUID but binData.
		if k := kindsByAlias[alias.Text()]; k != binary || s.kinds&uuid == 0 {
			s.kinds |= k
		}
	}
	for _, v := range oneOrMany(rule.Field("enum")) {
		s.observe(v)
	}
	if description := rule.Field("description").Text(); description != "" {
		s.comment = description
	}
	if properties := rule.Field("properties"); properties.Type == bson.TypeEmbeddedDocument {
		s.kinds, s.record = s.kinds|object, true
		for name, property := range properties.All() {
			s.field(string(name)).declare(property)
		}
	} else if !s.record && (rule.Field("patternProperties").Nested() || rule.Field("additionalProperties").Nested()) {
		s.kinds |= opaque
	}
	for _, item := range oneOrMany(rule.Field("items")) {
		s.kinds |= array
		s.element().declare(item)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, choice := range oneOrMany(rule.Field(keyword)) {
			s.declare(choice)
		}
	}
}

func oneOrMany(v document.Value) []document.Value {
	var values []document.Value
	if v.Type == bson.TypeArray {
		for _, item := range v.All() {
			values = append(values, item)
		}
	} else if !v.Null() {
		values = append(values, v)
	}
	return values
}
