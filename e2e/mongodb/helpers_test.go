// Package mongodb_test checks the MongoDB adapter through the built binary, on real servers.
package mongodb_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/pgweave/pgweave/e2e/harness"
)

type world struct {
	*harness.World
	t *testing.T
}

// newWorld uses the database at address, or one on the shared standalone server.
func newWorld(t *testing.T, address ...string) world {
	w := world{harness.New(t), t}
	if address != nil {
		w.UseSource(harness.MongoDB, address[0])
	}
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func command(t *testing.T, db *mongo.Database, text string) bson.Raw {
	t.Helper()
	var d bson.D
	if err := bson.UnmarshalExtJSON([]byte(text), false, &d); err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	reply, err := db.RunCommand(t.Context(), d).Raw()
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return reply
}

func (w world) command(text string) bson.Raw {
	w.t.Helper()
	return command(w.t, w.Mongo(), text)
}

func (w world) admin(text string) bson.Raw {
	w.t.Helper()
	return command(w.t, w.Mongo().Client().Database("admin"), text)
}

func (w world) insert(collection string, count int, document func(i int) bson.D) {
	documents := make([]bson.D, count)
	for i := range documents {
		documents[i] = document(i)
	}
	must(w.Mongo().Collection(collection).InsertMany(w.t.Context(), documents))
}

// d builds a document from keys and values.
func d(pairs ...any) (document bson.D) {
	for pair := range slices.Chunk(pairs, 2) {
		document = append(document, bson.E{Key: pair[0].(string), Value: pair[1]})
	}
	return document
}

func (w world) exec(sql string) {
	w.t.Helper()
	w.Exec(w.Ours, sql)
}

func (w world) importAll() {
	w.t.Helper()
	w.exec("IMPORT FOREIGN SCHEMA " + w.Mongo().Name() + " FROM SERVER mongodb INTO public")
}

func (w world) run(sql string) harness.Result { return harness.Run(w.Ours.PgConn(), sql, nil, false) }

// expect checks the rows, with pushdown on and off.
func (w world) expect(sql string, want ...string) {
	w.t.Helper()
	got, difference := w.Diff(harness.Query{SQL: sql, NoOracle: true})
	if difference != nil {
		w.t.Error(difference)
	} else if got.Err != nil || !slices.Equal(got.Lines(), want) {
		w.t.Errorf("%s\n got %s\nwant %q", sql, got, want)
	}
}

func (w world) expectError(sql, code, part string) {
	w.t.Helper()
	if got := w.run(sql); got.Code() != code || !strings.Contains(got.Message(), part) {
		w.t.Errorf("%s\n got %s\nwant error %s with %q", sql, got, code, part)
	}
}

func (w world) expectColumns(table, want string) {
	w.t.Helper()
	got := w.run("SELECT * FROM " + table + " LIMIT 0")
	if header := strings.NewReplacer("timestamp with time zone", "timestamptz", "double precision", "float8").Replace(got.Header()); header != want {
		w.t.Errorf("%s has\n     %s %v\nwant %s", table, header, got.Err, want)
	}
}

func (w world) expectRemote(sql, part string, wanted bool) {
	w.t.Helper()
	if got := strings.Join(w.Remote(sql), "\n"); strings.Contains(got, part) != wanted {
		w.t.Errorf("%s\nwant %q in the plan: %v\n%.1500s", sql, part, wanted, got)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}
