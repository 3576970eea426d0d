package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// Mongo connects to the World's MongoDB database.
func (w *World) Mongo() *mongo.Database {
	w.t.Helper()
	if w.mongo == nil {
		client, err := mongo.Connect(options.Client().ApplyURI(w.Source(MongoDB)))
		w.must(err)
		w.t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
		w.mongo = client.Database(w.remoteSchema(MongoDB))
	}
	return w.mongo
}

// Documents stores documents, written in Extended JSON, in MongoDB alone. It does not import them.
func (w *World) Documents(collection string, documents ...string) {
	w.t.Helper()
	parsed := make([]any, len(documents))
	for i, text := range documents {
		parsed[i] = w.document(text)
	}
	w.insert(collection, parsed)
}

func (w *World) document(text string) bson.D {
	w.t.Helper()
	var document bson.D
	if err := bson.UnmarshalExtJSON([]byte(text), false, &document); err != nil {
		w.t.Fatalf("%s\n%v", text, err)
	}
	return document
}

func (w *World) insert(collection string, documents []any) {
	w.t.Helper()
	if len(documents) == 0 {
		w.must(w.Mongo().CreateCollection(w.t.Context(), collection))
		return
	}
	_, err := w.Mongo().Collection(collection).InsertMany(w.t.Context(), documents)
	w.must(err)
}

// copyToMongoDB stores NULL as null and as a missing field by turns, and nests the
// columns whose names have dots.
func (w *World) copyToMongoDB(t table) {
	w.t.Helper()
	var documents []any
	for n, row := range w.rows(t, "time", "interval", "json", "jsonb") {
		document := bson.D{}
		for i, c := range t.columns {
			if text, ok := row[i].(string); ok && strings.HasPrefix(c.TypeName, "json") {
				row[i] = w.document(`{"v":` + text + `}`)[0].Value
			}
			if row[i] != nil || (n+i)%2 == 0 {
				document = withField(document, c.Name, w.bsonValue(row[i]))
			}
		}
		documents = append(documents, document)
	}
	w.insert(t.name, documents)
	for _, index := range t.indexes {
		var keys bson.D
		for _, column := range index {
			keys = append(keys, bson.E{Key: column, Value: 1})
		}
		_, err := w.Mongo().Collection(t.name).Indexes().CreateOne(w.t.Context(), mongo.IndexModel{Keys: keys})
		w.must(err)
	}
	columns := make([]string, len(t.columns))
	for i, c := range t.columns {
		columns[i] = identifier(c.Name) + " " + c.Type
	}
	w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE %s (%s) SERVER mongodb OPTIONS (table %s)",
		identifier(t.name), strings.Join(columns, ", "), Literal(t.name)))
}

func withField(document bson.D, path string, value any) bson.D {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return append(document, bson.E{Key: key, Value: value})
	}
	if i := slices.IndexFunc(document, func(e bson.E) bool { return e.Key == key }); i >= 0 {
		document[i].Value = withField(document[i].Value.(bson.D), rest, value)
		return document
	}
	return append(document, bson.E{Key: key, Value: withField(nil, rest, value)})
}

func (w *World) bsonValue(value any) any {
	w.t.Helper()
	switch v := value.(type) {
	case pgtype.Numeric:
		text, err := v.Value()
		w.must(err)
		decimal, err := bson.ParseDecimal128(text.(string))
		w.must(err)
		return decimal
	case time.Time:
		if v.Nanosecond()%1e6 != 0 {
			w.t.Fatalf("MongoDB cannot store %v: it keeps milliseconds", v)
		}
	case pgtype.InfinityModifier:
		w.t.Fatalf("MongoDB cannot store the date %v", v)
	case [16]byte:
		return bson.Binary{Subtype: bson.TypeBinaryUUID, Data: v[:]}
	case []any:
		for i := range v {
			v[i] = w.bsonValue(v[i])
		}
	}
	return value
}
